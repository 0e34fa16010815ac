//! Lookups: `lookup()`, `query()` and `with_*`.

use super::call::Call;
use super::plugins::{self, BUILTIN, BUILTIN_ALIASES, PluginKind};
use super::{Templar, data, tracking};
use crate::diagnostic::{Diagnostic, Kind, Result, warn};
use crate::value::Value;

/// The terms are the call's positional arguments, and the options its named ones.
type Run = fn(&mut Call) -> Result<Vec<Value>>;

struct Lookup {
    name: &'static str,
    /// Whether the result depends on nothing but the arguments and variables.
    is_pure: bool,
    /// Whether it is given undefined and unrendered arguments.
    is_tolerant: bool,
    run: Run,
}

const BUILT_IN: &[Lookup] =
    &[Lookup { name: "list", is_pure: true, is_tolerant: false, run: |call| Ok(call.take_positional()) }];

const FAMILIES: &[(&str, &[&str], &[Lookup])] = &[(BUILTIN, BUILTIN_ALIASES, BUILT_IN)];

fn find(name: &str) -> Option<&'static Lookup> {
    let (prefix, short) = name.rsplit_once('.').unwrap_or(("", name));
    let families =
        FAMILIES.iter().filter(|(collection, aliases, _)| *collection == prefix || aliases.contains(&prefix));
    families.flat_map(|(.., lookups)| *lookups).find(|lookup| lookup.name == short)
}

/// Whether this lookup is built in.
pub fn has_lookup(name: &str) -> bool {
    find(name).is_some()
}

/// Fully qualified.
pub fn lookup_names() -> Vec<String> {
    let names = |(collection, _, lookups): &(&'static str, _, &'static [Lookup])| {
        lookups.iter().map(|lookup| format!("{collection}.{}", lookup.name)).collect::<Vec<_>>()
    };
    FAMILIES.iter().flat_map(names).collect()
}

fn check_exists(templar: &Templar, name: &str) -> Result<()> {
    if has_lookup(name) || plugins::external(templar, PluginKind::Lookup, name).is_some() {
        return Ok(());
    }
    let known = FAMILIES.iter().flat_map(|(.., lookups)| *lookups).map(|lookup| lookup.name);
    Err(Diagnostic::new(format!("The lookup plugin '{name}' was not found.")).suggest(name, known))
}

fn run(name: &str, call: &mut Call) -> Result<Vec<Value>> {
    let _level = tracking::descend()?;
    let lookup = find(name);
    if !lookup.is_some_and(|lookup| lookup.is_pure) {
        tracking::note_impure();
    }
    if !lookup.is_some_and(|lookup| lookup.is_tolerant) {
        call.settle()?;
    }
    match (lookup, plugins::external(call.templar, PluginKind::Lookup, name)) {
        (Some(lookup), _) => (lookup.run)(call).and_then(|found| call.no_arguments().map(|()| found)),
        (None, Some(plugins)) => {
            let named = call.take_named();
            let found = plugins.call(PluginKind::Lookup, name, &call.positional, &named, call.templar)?;
            Ok(data::elements(&found)?.to_vec())
        }
        (None, None) => Ok(Vec::new()),
    }
}

/// `with_NAME: terms`
pub(super) fn run_for_loop(templar: &Templar, name: &str, terms: Value) -> Result<Vec<Value>> {
    check_exists(templar, name)?;
    let terms = if data::is_sequence(&terms) { data::elements(&terms)?.to_vec() } else { vec![terms] };
    run(name, &mut Call::new(templar, terms)).map_err(|error| plugins::failed(error, PluginKind::Lookup, name))
}

/// `lookup(name, ...)`, or `query(name, ...)` with `wants_list`.
pub(super) fn run_for_template(call: &mut Call, wants_list: bool) -> Result<Value> {
    if call.positional.is_empty() {
        return Err(Diagnostic::new("A lookup needs the name of its plugin as the first argument."));
    }
    let name = data::text(&call.positional.remove(0))?;
    check_exists(call.templar, &name)?;
    let wants_list = call.keyword("wantlist").flag() || wants_list;
    let errors = call.keyword("errors").text_or("strict")?;
    // Ansible takes this and no longer acts on it: a lookup's result is never rendered.
    call.keyword("allow_unsafe");
    let mut found = match run(&name, call) {
        Ok(found) => found,
        Err(error) if error.kind() == Kind::Undefined || !matches!(&*errors, "warn" | "ignore") => {
            return Err(plugins::failed(error, PluginKind::Lookup, &name));
        }
        Err(error) => {
            if &*errors == "warn" {
                warn(error.context(format!("An error occurred while running the lookup plugin '{name}'")));
            }
            return Ok(if wants_list { Vec::new().into() } else { Value::None });
        }
    };
    if wants_list || found.is_empty() {
        return Ok(found.into());
    }
    if found.len() == 1 {
        return Ok(found.remove(0));
    }
    let texts: Option<Vec<&str>> = found.iter().map(Value::as_str).collect();
    Ok(texts.map(|texts| texts.join(",")).map_or_else(|| found.into(), Value::from))
}
