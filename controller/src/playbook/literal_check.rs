//! Warns at load time of arguments that will fail their task, before anything has changed.

use protocol::JsonMap;

use super::{Inherited, ModuleCall};
use crate::diagnostic::{Diagnostic, warn};
use crate::value::Value;
use crate::value::key_value::RAW_PARAMS;

/// Any key is an argument for these.
const TAKE_ANY_KEY: [&str; 3] = ["set_fact", "add_host", "gather_facts"];

pub fn warn_of_bad_arguments(call: &ModuleCall, inherited: &Inherited) {
    let Some(name) = call.module.as_deref().filter(|name| !TAKE_ANY_KEY.contains(name)) else { return };
    let Some(module) = module_runner::find(name) else { return };
    let defaults = inherited.module_defaults.get(name);
    let mut is_complete = call.splats.is_empty() && defaults.is_none();
    let (mut literal, mut unknown) = (JsonMap::new(), Vec::new());
    for (key, value) in &call.args {
        match (key.as_text(), Some(value).filter(|value| is_literal(value)).and_then(|value| value.to_json().ok())) {
            (Some(key), _) if key.is_template() => is_complete = false,
            (Some(key), _) if key.as_str() == RAW_PARAMS && !module.takes_free_form => is_complete = false,
            (Some(key), Some(json)) => _ = literal.insert(key.to_string(), json),
            (Some(key), None) => unknown.push(key.as_str()),
            (None, _) => {}
        }
    }
    for problem in module.check_literal(&literal, &unknown) {
        let place = problem.parameter.as_deref().and_then(|parameter| call.args.key_origin(parameter));
        if place.is_some() || is_complete {
            let warning = Diagnostic::new(problem.message).at(place.or(call.written.origin()));
            warn(problem.hint.into_iter().fold(warning, Diagnostic::hint));
        }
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
