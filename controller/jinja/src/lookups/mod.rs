//! Lookups: `lookup()`, `query()` and `with_*`.
//!
//! A lookup is a function and its row in the table `LOOKUPS` of the same file. A row is `pure`, `reading` or
//! `impure`. An impure lookup may have an effect, so it never runs ahead of its task's turn.

mod commands;
mod files;
mod first_found;
mod general;
mod lists;
mod options;
mod password;
mod sequence;
mod tables;
mod url;
mod variables;

use base::diagnostic::{Diagnostic, DiagnosticKind, Result, secrets, warn};
use base::value::Value;

use super::call::FunctionCall;
use super::filters::general::COLLECTION as GENERAL;
use super::plugin_kind::PluginKind;
use super::plugins::{self, BUILTIN, BUILTIN_ALIASES, PluginSet, REDIRECTED_ALIASES};
use super::secrecy::SecretWatch;
use super::{data, tracking};
use crate::context::RenderContext;

/// The terms are the call's positional arguments, and the options its named ones.
type LookupFn = fn(&mut FunctionCall) -> Result<Vec<Value>>;

struct Lookup {
    name: &'static str,
    kind: Kind,
    run: LookupFn,
}

enum Kind {
    /// The result depends on nothing but the arguments and variables.
    Pure,
    /// It also reads files, which it finds through the search path.
    Reading,
    Impure,
}

const fn pure(name: &'static str, run: LookupFn) -> Lookup {
    Lookup { name, kind: Kind::Pure, run }
}

const fn reading(name: &'static str, run: LookupFn) -> Lookup {
    Lookup { name, kind: Kind::Reading, run }
}

const fn impure(name: &'static str, run: LookupFn) -> Lookup {
    Lookup { name, kind: Kind::Impure, run }
}

const SETS: &[PluginSet<Lookup>] = &[
    PluginSet {
        collection: BUILTIN,
        aliases: BUILTIN_ALIASES,
        tables: &[
            commands::LOOKUPS,
            files::LOOKUPS,
            first_found::LOOKUPS,
            lists::LOOKUPS,
            password::LOOKUPS,
            sequence::LOOKUPS,
            tables::LOOKUPS,
            url::LOOKUPS,
            variables::LOOKUPS,
        ],
    },
    PluginSet { collection: GENERAL, aliases: REDIRECTED_ALIASES, tables: &[general::REDIRECTED_LOOKUPS] },
    PluginSet { collection: GENERAL, aliases: &[], tables: &[general::LOOKUPS] },
];

fn find(name: &str) -> Option<&'static Lookup> {
    find_with_collection(name).map(|(_, lookup)| lookup)
}

pub(super) fn full_name(name: &str) -> Option<String> {
    find_with_collection(name).map(|(collection, lookup)| format!("{collection}.{}", lookup.name))
}

fn find_with_collection(name: &str) -> Option<(&'static str, &'static Lookup)> {
    let (prefix, short) = name.rsplit_once('.').unwrap_or(("", name));
    let mut sets = SETS.iter().filter(|set| set.answers_to(prefix));
    sets.find_map(|set| Some((set.collection, set.rows().find(|lookup| lookup.name == short)?)))
}

/// Each lookup with its collection, sorted.
fn all() -> Vec<(&'static str, &'static str)> {
    let names = |set: &'static PluginSet<Lookup>| set.rows().map(|lookup| (set.collection, lookup.name));
    let mut all: Vec<_> = SETS.iter().flat_map(names).collect();
    all.sort();
    all
}

/// Whether this lookup is built in.
pub fn has_lookup(name: &str) -> bool {
    find(name).is_some()
}

/// Fully qualified and sorted.
pub fn lookup_names() -> Vec<String> {
    all().iter().map(|(collection, name)| format!("{collection}.{name}")).collect()
}

fn check_exists(context: &dyn RenderContext, name: &str) -> Result<()> {
    if has_lookup(name) || plugins::external(context, PluginKind::Lookup, name).is_some() {
        return Ok(());
    }
    Err(not_found(context, name))
}

fn not_found(context: &dyn RenderContext, name: &str) -> Diagnostic {
    if let Some(obstacle) = plugins::obstacle(context, PluginKind::Lookup, name) {
        return plugins::absent(format!("The lookup plugin '{name}' was not found."), &obstacle);
    }
    let known = all().into_iter().map(|(_, name)| name);
    Diagnostic::new(format!("The lookup plugin '{name}' was not found.")).suggest(name, known)
}

fn run(name: &str, call: &mut FunctionCall) -> Result<Vec<Value>> {
    let _level = tracking::descend()?;
    tracking::spend(10)?;
    let lookup = match find(name) {
        Some(_) if plugins::is_overridden(call.context, PluginKind::Lookup, name) => None,
        built_in => built_in,
    };
    let watch = SecretWatch::over_call(&Value::None, call);
    let found = match lookup.map(|lookup| &lookup.kind) {
        Some(Kind::Pure) => run_found(lookup, name, call),
        Some(Kind::Reading) => {
            // Ahead of a task's turn, the search path notes the files for the caller, who sees that they stay the same.
            if !tracking::is_ahead() {
                tracking::note_impure();
            }
            run_found(lookup, name, call)
        }
        Some(Kind::Impure) | None => tracking::with_effects(|| run_found(lookup, name, call)),
    };
    // These two only render templates, and rendering has already set the vault marks on their results.
    if !secrets::in_use() || lookup.is_some_and(|lookup| matches!(lookup.name, "template" | "vars")) {
        return found;
    }
    Ok(watch.follow(found.map(Value::from))?.as_list().unwrap_or_default().to_vec())
}

fn run_found(lookup: Option<&Lookup>, name: &str, call: &mut FunctionCall) -> Result<Vec<Value>> {
    // `default=undef()` is how a missing value is made an error.
    let options = call.named.iter().filter(|(name, _)| &**name != "default").map(|(_, value)| value);
    call.positional.iter().chain(options).try_for_each(|value| data::defined(value).map(drop))?;
    let found = if let Some(lookup) = lookup {
        (lookup.run)(call)?
    } else if let Some(plugins) = plugins::external(call.context, PluginKind::Lookup, name) {
        let named = call.take_named();
        data::elements(&plugins.call(PluginKind::Lookup, name, &call.positional, &named, call.context)?)?.to_vec()
    } else {
        return Err(not_found(call.context, name));
    };
    // Ansible ignores unknown options, so roles in use have some, and they cannot be an error.
    for (option, _) in &call.named {
        warn(Diagnostic::new(format!("The lookup '{name}' has no option '{option}'. It has no effect.")));
    }
    Ok(found)
}

/// `with_NAME: terms`
pub(super) fn run_for_loop(context: &dyn RenderContext, name: &str, terms: &Value) -> Result<Vec<Value>> {
    check_exists(context, name)?;
    let as_list = |terms: Value| terms.as_list().map_or_else(|| vec![terms.clone()], <[Value]>::to_vec);
    let found = if find(name).is_some_and(|lookup| lookup.name == "first_found") {
        let terms = first_found::without_undefined(terms, 0)?.map(as_list).unwrap_or_default();
        let call = &mut FunctionCall::new(context, terms);
        if plugins::is_overridden(context, PluginKind::Lookup, name) {
            run(name, call)
        } else {
            first_found::search(call)
        }
    } else {
        run(name, &mut FunctionCall::new(context, as_list(data::finish::finish(terms)?)))
    };
    found.map_err(|error| plugins::failed(error, PluginKind::Lookup, name))
}

/// `lookup(name, ...)`, or `query(name, ...)` with `wants_list`.
pub(super) fn run_for_template(call: &mut FunctionCall, wants_list: bool) -> Result<Value> {
    if call.positional.is_empty() {
        return Err(Diagnostic::new("A lookup needs the name of its plugin as the first argument."));
    }
    let name = data::text(&call.positional.remove(0))?;
    check_exists(call.context, &name)?;
    let wants_list = call.keyword("wantlist").flag() || wants_list;
    let errors = call.keyword("errors").text_or("strict")?;
    // Ansible takes this and no longer acts on it: a lookup's result is never rendered.
    call.keyword("allow_unsafe");
    call.positional = call.positional.iter().map(|term| call.context.open_embedded(term)).collect();
    // `errors` is about the lookup, and not about a term that could not be rendered.
    call.positional.iter().try_for_each(|term| data::defined(term).map(drop))?;
    let mut found = match run(&name, call) {
        Ok(found) => found,
        // `errors` does not hide what goes wrong inside a template that was found.
        Err(error) if error.origin().is_some() && find(&name).is_some_and(|lookup| lookup.name == "template") => {
            return Err(error);
        }
        Err(error) if error.kind() == DiagnosticKind::Undefined || !matches!(&*errors, "warn" | "ignore") => {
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
    match texts.map(|texts| texts.join(",")) {
        Some(joined) => SecretWatch::over(&found).follow(Ok(joined.into())),
        None => Ok(found.into()),
    }
}
