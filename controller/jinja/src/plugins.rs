//! Finds filters and tests by name, and calls them.

use std::sync::LazyLock;

use base::diagnostic::{Diagnostic, Kind, Result};
use base::value::{Map, Value};
use foldhash::HashMap;

use super::call::Call;
use super::secrecy::Watch;
use super::{Templar, data, filters, limits, predicates, tracking};

pub const BUILTIN: &str = "ansible.builtin";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PluginKind {
    Filter,
    Test,
    Lookup,
}

/// Supplies the filters, tests and lookups that are not built in.
pub trait ExternalPlugins: Send + Sync {
    fn provides(&self, kind: PluginKind, name: &str) -> bool;

    /// Why it does not provide this one, if that is more than that nobody has it.
    fn obstacle(&self, _kind: PluginKind, _name: &str) -> Option<Diagnostic> {
        None
    }

    /// Whether it has one that takes the place of errand's own.
    fn overrides(&self, _kind: PluginKind, _name: &str) -> bool {
        false
    }

    /// The arguments are plain data, with a filter's or test's input first. A lookup returns a list.
    fn call(&self, kind: PluginKind, name: &str, positional: &[Value], named: &Map, templar: &Templar)
    -> Result<Value>;
}

/// What a function is given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    /// Plain data, rendered to its full depth.
    Data,
    /// Containers as they are, so that the parts it does not read are not rendered.
    Lazy,
    /// Undefined values too. For all others an undefined argument is the result.
    Undefined,
}

type Run = fn(Value, &mut Call) -> Result<Value>;

/// A filter or a test.
#[derive(Debug)]
pub struct Function {
    /// Separated by spaces.
    names: &'static str,
    input: Input,
    run: Run,
}

pub const fn on_data(names: &'static str, run: Run) -> Function {
    Function { names, input: Input::Data, run }
}

pub const fn on_lazy(names: &'static str, run: Run) -> Function {
    Function { names, input: Input::Lazy, run }
}

pub const fn on_undefined(names: &'static str, run: Run) -> Function {
    Function { names, input: Input::Undefined, run }
}

/// The functions of one collection.
pub struct Family {
    pub collection: &'static str,
    /// Other prefixes that lead here. An empty one stands for the short name.
    pub aliases: &'static [&'static str],
    pub tables: &'static [&'static [Function]],
}

pub const BUILTIN_ALIASES: &[&str] = &["", "ansible.legacy"];
/// For what has moved from Ansible into a collection.
pub const REDIRECTED_ALIASES: &[&str] = &["", BUILTIN, "ansible.legacy", "ansible.netcommon"];

#[derive(Clone, Copy, Debug)]
pub struct Plugin {
    collection: &'static str,
    name: &'static str,
    function: &'static Function,
}

type Registry = HashMap<&'static str, Vec<(&'static Family, Plugin)>>;

fn register(families: &'static [Family]) -> Registry {
    let mut registry = Registry::default();
    for family in families {
        for function in family.tables.iter().copied().flatten() {
            for name in function.names.split(' ') {
                registry
                    .entry(name)
                    .or_default()
                    .push((family, Plugin { collection: family.collection, name, function }));
            }
        }
    }
    registry
}

fn registry(kind: PluginKind) -> &'static Registry {
    static FILTERS: LazyLock<Registry> = LazyLock::new(|| register(filters::FAMILIES));
    static TESTS: LazyLock<Registry> = LazyLock::new(|| register(predicates::FAMILIES));
    if kind == PluginKind::Filter { &FILTERS } else { &TESTS }
}

pub fn find(kind: PluginKind, name: &str) -> Option<Plugin> {
    let (prefix, short) = name.rsplit_once('.').unwrap_or(("", name));
    let matches = |family: &Family| family.collection == prefix || family.aliases.contains(&prefix);
    registry(kind).get(short)?.iter().find(|(family, _)| matches(family)).map(|(_, plugin)| *plugin)
}

/// The full name of the plugin that errand has under this name.
pub fn native_name(kind: PluginKind, name: &str) -> Option<String> {
    match kind {
        PluginKind::Lookup => super::lookups::full_name(name),
        _ => find(kind, name).map(|plugin| plugin.full_name()),
    }
}

fn full_names(kind: PluginKind) -> Vec<String> {
    let mut names: Vec<_> = registry(kind).values().flatten().map(|(_, plugin)| plugin.full_name()).collect();
    names.sort();
    names
}

/// Fully qualified and sorted.
pub fn filter_names() -> Vec<String> {
    full_names(PluginKind::Filter)
}

/// Fully qualified and sorted.
pub fn test_names() -> Vec<String> {
    full_names(PluginKind::Test)
}

impl PluginKind {
    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Filter => "filter",
            Self::Test => "test",
            Self::Lookup => "lookup",
        }
    }
}

pub fn external<'a>(templar: &'a Templar, kind: PluginKind, name: &str) -> Option<&'a dyn ExternalPlugins> {
    templar.environment().external_plugins().filter(|plugins| plugins.provides(kind, name))
}

pub fn is_overridden(templar: &Templar, kind: PluginKind, name: &str) -> bool {
    templar.environment().external_plugins().is_some_and(|plugins| plugins.overrides(kind, name))
}

pub fn obstacle(templar: &Templar, kind: PluginKind, name: &str) -> Option<Diagnostic> {
    templar.environment().external_plugins()?.obstacle(kind, name)
}

pub fn unknown(templar: &Templar, kind: PluginKind, name: &str) -> Diagnostic {
    if let Some(obstacle) = obstacle(templar, kind, name) {
        return obstacle.context(format!("No {} named '{name}'", kind.noun()));
    }
    let error = Diagnostic::new(format!("No {} named '{name}'.", kind.noun()));
    let short = name.rsplit('.').next().unwrap_or(name);
    match registry(kind).get(short).and_then(|found| found.first()) {
        Some((_, plugin)) => error.hint(format!("Did you mean '{}'?", plugin.full_name())),
        None => error.suggest(short, registry(kind).keys()),
    }
}

/// Calls a filter or test that is named at run time, or is not built in.
pub fn call_by_name(kind: PluginKind, name: &str, input: Value, mut call: Call) -> Result<Value> {
    if let Some(plugin) = find(kind, name).filter(|_| !is_overridden(call.templar, kind, name)) {
        return plugin.call(kind, input, call);
    }
    let plugins = external(call.templar, kind, name).ok_or_else(|| unknown(call.templar, kind, name))?;
    let watch = Watch::over_call(&input, &call);
    call.positional.insert(0, input);
    let result = call.settle().and_then(|()| {
        let named = call.take_named();
        for range in call.positional.iter_mut().filter(|value| value.type_name() == "range") {
            *range = data::elements(range)?.to_vec().into();
        }
        tracking::with_effects(|| plugins.call(kind, name, &call.positional, &named, call.templar))
    });
    watch.follow(data::catch_undefined(result)).map_err(|error| failed(error, kind, name))
}

pub fn failed(error: Diagnostic, kind: PluginKind, name: &str) -> Diagnostic {
    match error.kind() {
        Kind::Undefined => error,
        _ => error.context(format!("The {} plugin '{name}' failed", kind.noun())),
    }
}

impl Plugin {
    fn full_name(&self) -> String {
        format!("{}.{}", self.collection, self.name)
    }

    pub fn call(&self, kind: PluginKind, input: Value, mut call: Call) -> Result<Value> {
        if self.function.input != Input::Undefined {
            if matches!(input, Value::Undefined(_)) {
                return Ok(input);
            }
            if let Some(undefined) = call.undefined_argument() {
                return Ok(undefined);
            }
        }
        let watch = Watch::over_call(&input, &call);
        watch
            .follow(data::catch_undefined(self.run(input, &mut call)))
            .map_err(|error| failed(error, kind, &self.full_name()))
    }

    fn run(&self, mut input: Value, call: &mut Call) -> Result<Value> {
        if self.function.input == Input::Data {
            input = data::settle(&input)?;
            call.settle()?;
        }
        tracking::spend(input.as_str().map_or(0, str::len) / 16384)?;
        let result = (self.function.run)(input, call)?;
        // A function that takes no arguments need not say so.
        if !call.positional.is_empty() || !call.named.is_empty() {
            call.no_arguments()?;
        }
        match &result {
            Value::Str(text) => limits::check_text(text.len())?,
            Value::List(items) => limits::check_items(items.len())?,
            _ => {}
        }
        Ok(result)
    }
}

impl From<PluginKind> for base::collections::Kind {
    fn from(kind: PluginKind) -> Self {
        match kind {
            PluginKind::Filter => Self::Filter,
            PluginKind::Test => Self::Test,
            PluginKind::Lookup => Self::Lookup,
        }
    }
}
