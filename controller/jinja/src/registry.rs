//! Finds filters and tests by name, among the built-in ones and the user's own.

use std::sync::LazyLock;

use base::diagnostic::{Diagnostic, Result};
use base::value::{Text, Value};
use foldhash::HashMap;

use crate::call::FunctionCall;
use crate::context::{BoundPlugin, RenderContext};
use crate::plugin_kind::PluginKind;
use crate::plugins::{Plugin, PluginSet, absent, call_external, external, is_overridden, obstacle};
use crate::{filters, lookups, test_plugins};

type Registry = HashMap<&'static str, Vec<(&'static PluginSet, Plugin)>>;

fn register(sets: &'static [PluginSet]) -> Registry {
    let mut registry = Registry::default();
    for set in sets {
        for function in set.rows() {
            for name in function.names() {
                registry.entry(name).or_default().push((set, Plugin::new(set.collection, name, function)));
            }
        }
    }
    registry
}

fn registry(kind: PluginKind) -> &'static Registry {
    static FILTERS: LazyLock<Registry> = LazyLock::new(|| register(filters::SETS));
    static TESTS: LazyLock<Registry> = LazyLock::new(|| register(test_plugins::SETS));
    if kind == PluginKind::Filter { &FILTERS } else { &TESTS }
}

pub fn find(kind: PluginKind, name: &str) -> Option<Plugin> {
    let (prefix, short) = name.rsplit_once('.').unwrap_or(("", name));
    registry(kind).get(short)?.iter().find(|(set, _)| set.answers_to(prefix)).map(|(_, plugin)| *plugin)
}

/// The full name of the plugin that errand has under this name.
pub fn native_name(kind: PluginKind, name: &str) -> Option<String> {
    match kind {
        PluginKind::Lookup => lookups::full_name(name),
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

pub fn unknown(context: &dyn RenderContext, kind: PluginKind, name: &str) -> Diagnostic {
    if let Some(obstacle) = obstacle(context, kind, name) {
        return absent(format!("No {} named '{name}'.", kind.noun()), &obstacle);
    }
    let error = Diagnostic::new(format!("No {} named '{name}'.", kind.noun()));
    let short = name.rsplit('.').next().unwrap_or(name);
    match registry(kind).get(short).and_then(|found| found.first()) {
        Some((_, plugin)) => error.hint(format!("Did you mean '{}'?", plugin.full_name())),
        None => error.suggest(short, registry(kind).keys()),
    }
}

/// Calls a filter or test that is named at run time, or is not built in.
pub fn call_by_name(kind: PluginKind, name: &str, input: Value, call: FunctionCall) -> Result<Value> {
    if let Some(plugin) = find_in_force(call.context, kind, name) {
        return plugin.call(kind, input, call);
    }
    let plugins = external(call.context, kind, name).ok_or_else(|| unknown(call.context, kind, name))?;
    call_external(plugins, kind, name, input, call)
}

/// Looks the name up once, for a filter or test that is applied to many items.
pub fn bind<'a>(kind: PluginKind, name: Text, call: FunctionCall<'a>) -> BoundPlugin<'a> {
    let plugin = find_in_force(call.context, kind, &name);
    Box::new(move |item| match &plugin {
        Some(plugin) => plugin.call(kind, item.clone(), call.clone()),
        None => call_by_name(kind, &name, item.clone(), call.clone()),
    })
}

/// The built-in plugin of this name, unless one of the user's takes its place.
fn find_in_force(context: &dyn RenderContext, kind: PluginKind, name: &str) -> Option<Plugin> {
    let plugin = find(kind, name)?;
    if is_overridden(context, kind, name) { None } else { Some(plugin) }
}
