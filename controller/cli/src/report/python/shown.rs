//! What a callback plugin may see of values that no other report prints: keywords, arguments and variables.

use base::diagnostic::secrets::MASK;
use base::value::{Map, Value};

use crate::report::dump::masked_map;

/// Without text from the vault and passwords in URLs. What holds neither stays as it is, so a template is still one.
pub fn shown(map: &Map) -> Map {
    let safe = masked_map(&without_ciphertext(map).hidden().without_passwords());
    let pick = |(name, safe): (&Value, &Value)| {
        (name.clone(), map.get_by_value(name).filter(|value| is_same(value, safe)).unwrap_or(safe).clone())
    };
    safe.iter().map(pick).collect()
}

fn is_same(value: &Value, safe: &Value) -> bool {
    !value.holds_secret() && value == safe
}

/// A `!vault` value could be opened in the worker.
fn without_ciphertext(map: &Map) -> Map {
    fn closed(value: &Value) -> Value {
        match value {
            Value::Vaulted(_) => MASK.into(),
            Value::List(items) | Value::Tuple(items) => items.iter().map(closed).collect(),
            Value::Map(map) => without_ciphertext(map).into(),
            Value::Undefined(_) | Value::Object(_) => Value::None,
            _ => value.clone(),
        }
    }
    map.iter().map(|(name, value)| (name.clone(), closed(value))).collect()
}

/// Also without the values of an encrypted file, of a task under `no_log` and of a private prompt, all of whose names
/// have the vault mark, and without the passwords of connections.
pub fn shown_variables(variables: &Map) -> Map {
    let value = |name: &Value, value: &Value| match (name.as_str().unwrap_or_default(), value) {
        _ if name.holds_secret() => MASK.into(),
        ("ansible_facts", Value::Map(facts)) => shown_variables(facts).into(),
        // They hold what a failed task was given and gave, whatever its `no_log` says.
        ("ansible_failed_result" | "ansible_failed_task", _) => MASK.into(),
        (name, _) if is_credential(name) => MASK.into(),
        _ => value.clone(),
    };
    let plain = |name: &Value| name.map_text(&|text| text.clone().with_vault_mark(false));
    shown(&variables.iter().map(|(name, stored)| (plain(name), value(name, stored))).collect())
}

fn is_credential(name: &str) -> bool {
    let endings =
        "_pass _password _passphrase _private_key _token _secret _secret_key _session_key _access_key _api_key";
    let is_declared = base::config::settings::connection::SECRETS.iter().any(|setting| setting.vars.contains(&name));
    is_declared || name.starts_with("ansible_") && endings.split(' ').any(|ending| name.ends_with(ending))
}

/// Also without the values of the parameters that the module declares secret.
pub fn shown_arguments(module: &str, arguments: &Map) -> Map {
    let holds_secret = |name: &Value, value: &Value| {
        let alone = Value::from(Map::new().with(name.clone(), value.clone())).to_json().ok()?;
        Some(!sdk::params::secrets(sdk::find(module)?.spec, alone.as_object()?).is_empty())
    };
    let value = |name: &Value, value: &Value| match holds_secret(name, value) {
        Some(true) => MASK.into(),
        _ => value.clone(),
    };
    shown(&without_ciphertext(arguments).iter().map(|(name, given)| (name.clone(), value(name, given))).collect())
}
