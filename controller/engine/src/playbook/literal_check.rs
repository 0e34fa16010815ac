//! Warns at load time, before anything has changed, of what will fail a task or do nothing.

use base::collections::{Catalog, PluginType};
use base::diagnostic::{Diagnostic, warn};
use base::value::key_value::RAW_PARAMS;
use base::value::{Map, Value};
use protocol::JsonMap;
use sdk::Feature;

use super::keywords::needs_a_result;
use super::{Files, Inherited, ModuleCall};

pub fn warn_of_bad_arguments(call: &ModuleCall, inherited: &Inherited, files: &Files) {
    // Those that stay on the controller have words of their own for a bad argument.
    let Some(name) = call.module.as_deref().filter(|_| !call.declares(Feature::Local)) else { return };
    let has_defaults = inherited.module_defaults.of(name).next().is_some();
    // A role's tasks are loaded again for each use, and a warning is shown only once.
    if let Some(origin) = call.written.origin().filter(|_| !jinja::is_rendering_quietly()) {
        let earlier = files.checked.lock().insert(origin, (call.args.clone(), has_defaults));
        if earlier.is_some_and(|(args, had_defaults)| args.is_same(&call.args) && had_defaults == has_defaults) {
            return;
        }
    }
    bad_arguments(call, has_defaults, &inherited.catalog).into_iter().for_each(warn);
}

/// What a native module will refuse among the arguments that are no templates. With `module_defaults`, none is missing.
pub fn bad_arguments(call: &ModuleCall, has_defaults: bool, catalog: &Catalog) -> Vec<Diagnostic> {
    let module = call.module.as_deref().filter(|name| !name.contains('.')).and_then(sdk::find);
    let Some(module) = module.filter(|module| !module.has(Feature::AnyKey)) else { return Vec::new() };
    let (mut is_complete, mut errors) = (call.splats.is_empty() && !has_defaults, Vec::new());
    let (mut literal, mut unknown) = (JsonMap::new(), Vec::new());
    let is_option = |key: &str| module.spec.options().iter().any(|option| option.names().any(|name| name == key));
    for (key, value) in &call.args {
        match (key.as_text(), Some(value).filter(|value| is_literal(value)).and_then(|value| value.to_json().ok())) {
            (Some(key), _) if key.is_template() => is_complete = false,
            (Some(key), _) if key.as_str() == RAW_PARAMS && !module.has(Feature::FreeForm) => is_complete = false,
            (Some(key), _) if module.has(Feature::IgnoresOtherKeys) && !is_option(key) => {}
            (Some(key), Some(json)) => _ = literal.insert(key.to_string(), json),
            (Some(key), None) if may_be_omitted(value) && !is_option(key) => {}
            (Some(key), None) => unknown.push(key.as_str()),
            (None, _) => {}
        }
    }
    for problem in module.check_literal(&literal, &unknown) {
        // For arguments that errand's own module refuses, the installed collection's module runs in its place.
        if problem.is_refusal && module.run.is_some() && catalog.file(PluginType::Module, &module.full_name()).is_some()
        {
            break;
        }
        let origin = problem.parameter.as_deref().and_then(|parameter| call.args.key_origin(parameter));
        if origin.is_some() || is_complete {
            let error = Diagnostic::new(problem.message).at(origin.or(call.written.origin()));
            errors.push(problem.hint.into_iter().fold(error, Diagnostic::hint));
        }
    }
    errors
}

/// An import or a `meta` task has no result, so Ansible passes over the keywords that need one.
pub fn warn_of_idle_keywords(entry: &Map, call: &ModuleCall) {
    for (keyword, _) in entry.named().filter(|(name, _)| needs_a_result(name) || name.starts_with("with_")) {
        let warning = Diagnostic::new(format!("'{keyword}' has no effect on {}.", call.written));
        warn(warning.at(entry.key_origin(keyword)).hint("Remove it, or put it on the tasks that need it."));
    }
}

/// A secret counts as unknown, so that no warning can show it.
fn is_literal(value: &Value) -> bool {
    match value {
        Value::Str(text) => !text.is_template() && !text.is_vaulted(),
        Value::List(items) => items.iter().all(is_literal),
        Value::Map(map) => map.iter().all(|(key, item)| is_literal(key) && is_literal(item)),
        Value::Vaulted(_) => false,
        _ => true,
    }
}

/// Roles pass a parameter that only some versions of a module have in this way.
fn may_be_omitted(value: &Value) -> bool {
    let is_separator = |character: char| !character.is_alphanumeric() && character != '_';
    value.as_text().is_some_and(|text| text.is_template() && text.split(is_separator).any(|word| word == "omit"))
}
