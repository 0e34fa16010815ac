//! How a filter or a test is declared, and how one is called.
//!
//! Each file of filters or tests has a table of [`Function`]s. A row gives the names, the function, and how far the
//! input is rendered before the function gets it. `registry` finds them by name.

use base::diagnostic::{Diagnostic, DiagnosticKind, Result};
use base::value::Value;

use crate::call::{Callee, FunctionCall};
use crate::context::{ExternalPlugins, RenderContext};
use crate::plugin_kind::PluginKind;
use crate::secrecy::SecretWatch;
use crate::{data, limits, tracking};

pub const BUILTIN: &str = "ansible.builtin";

/// What a function is given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    /// Plain data, rendered to its full depth.
    Data,
    /// Containers as they are, so that the parts it does not read are not rendered.
    Lazy,
    /// Like `Lazy`, for a function whose result holds only parts of its arguments.
    Rearranged,
    /// Undefined values too. For all others an undefined argument is the result.
    Undefined,
}

type PluginFn = fn(Value, &mut FunctionCall) -> Result<Value>;

/// A filter or a test.
#[derive(Debug)]
pub struct Function {
    /// Separated by spaces.
    names: &'static str,
    input: Input,
    run: PluginFn,
}

impl Function {
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.split(' ')
    }
}

pub const fn on_data(names: &'static str, run: PluginFn) -> Function {
    Function { names, input: Input::Data, run }
}

pub const fn on_lazy(names: &'static str, run: PluginFn) -> Function {
    Function { names, input: Input::Lazy, run }
}

pub const fn rearranging(names: &'static str, run: PluginFn) -> Function {
    Function { names, input: Input::Rearranged, run }
}

pub const fn on_undefined(names: &'static str, run: PluginFn) -> Function {
    Function { names, input: Input::Undefined, run }
}

/// Plugins of one kind that belong to one collection, and answer to the same prefixes.
pub struct PluginSet<Row: 'static = Function> {
    pub collection: &'static str,
    /// Other prefixes that lead here. An empty one stands for the short name.
    pub aliases: &'static [&'static str],
    pub tables: &'static [&'static [Row]],
}

impl<Row> PluginSet<Row> {
    pub fn answers_to(&self, prefix: &str) -> bool {
        self.collection == prefix || self.aliases.contains(&prefix)
    }

    pub fn rows(&self) -> impl Iterator<Item = &'static Row> + use<Row> {
        self.tables.iter().copied().flatten()
    }
}

pub const BUILTIN_ALIASES: &[&str] = &["", "ansible.legacy"];
/// For plugins that have moved from Ansible into a collection, to which Ansible redirects their former names.
pub const REDIRECTED_ALIASES: &[&str] = &["", BUILTIN, "ansible.legacy", "ansible.netcommon"];

#[derive(Clone, Copy, Debug)]
pub struct Plugin {
    collection: &'static str,
    name: &'static str,
    function: &'static Function,
}

pub fn external<'a>(context: &'a dyn RenderContext, kind: PluginKind, name: &str) -> Option<&'a dyn ExternalPlugins> {
    context.external_plugins().filter(|plugins| plugins.provides(kind, name))
}

pub fn is_overridden(context: &dyn RenderContext, kind: PluginKind, name: &str) -> bool {
    context.external_plugins().is_some_and(|plugins| plugins.overrides(kind, name))
}

pub fn obstacle(context: &dyn RenderContext, kind: PluginKind, name: &str) -> Option<Diagnostic> {
    context.external_plugins()?.obstacle(kind, name)
}

/// Ansible's words for a plugin that is not there, with errand's reason beside them.
pub fn absent(message: String, obstacle: &Diagnostic) -> Diagnostic {
    obstacle.advice().into_iter().fold(Diagnostic::new(message).note(obstacle.to_string(), None), Diagnostic::hint)
}

/// Calls a filter or test that is not built in.
pub fn call_external(
    plugins: &dyn ExternalPlugins,
    kind: PluginKind,
    name: &str,
    input: Value,
    mut call: FunctionCall,
) -> Result<Value> {
    let watch = SecretWatch::over_call(&input, &call);
    call.positional.insert(0, input);
    if let Some(undefined) = call.undefined_argument() {
        return Ok(undefined);
    }
    let named = call.take_named();
    let result = tracking::with_effects(|| plugins.call(kind, name, &call.positional, &named, call.context));
    watch.follow(data::catch_undefined(result)).map_err(|error| failed(error, kind, name))
}

pub fn failed(error: Diagnostic, kind: PluginKind, name: &str) -> Diagnostic {
    // What went wrong in another plugin or in a variable's template is not laid at this one's door.
    let leads =
        ["The filter plugin '", "The test plugin '", "The lookup plugin '", "Error rendering", "Recursive loop"];
    match error.kind() {
        DiagnosticKind::Undefined => error,
        _ if error.ciphertext().is_some() || leads.iter().any(|lead| error.outermost().starts_with(lead)) => error,
        _ => error.context(format!("The {} plugin '{name}' failed", kind.noun())),
    }
}

impl Plugin {
    pub fn new(collection: &'static str, name: &'static str, function: &'static Function) -> Self {
        Self { collection, name, function }
    }

    pub fn full_name(&self) -> String {
        format!("{}.{}", self.collection, self.name)
    }

    pub fn picks_an_argument(&self) -> bool {
        matches!(self.name, "default" | "d" | "ternary")
    }

    pub fn takes_undefined(&self) -> bool {
        self.function.input == Input::Undefined
    }

    pub fn call(&self, kind: PluginKind, input: Value, mut call: FunctionCall) -> Result<Value> {
        if self.function.input != Input::Undefined {
            if matches!(input, Value::Undefined(_)) {
                return Ok(input);
            }
            if let Some(undefined) = call.undefined_argument() {
                return Ok(undefined);
            }
        }
        call.callee = Callee { name: self.name, has_input: true };
        let watch = SecretWatch::over_call(&input, &call);
        let result = data::catch_undefined(self.run(input, &mut call));
        let marked = match self.function.input {
            Input::Rearranged => watch.follow_except_containers(result),
            _ => watch.follow(result),
        };
        marked.map_err(|error| failed(error, kind, &self.full_name()))
    }

    fn run(&self, mut input: Value, call: &mut FunctionCall) -> Result<Value> {
        if self.function.input == Input::Data {
            input = data::settle(&input)?;
            call.settle()?;
        }
        tracking::spend(input.as_str().map_or(0, str::len) / 16384)?;
        let result = (self.function.run)(input, call)?;
        // A function that takes no arguments does not bind any, so those that are left over are refused here.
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
