//! Keeps the values of `Secret` parameters out of results and log lines.

use protocol::Json;

pub const CENSORED_VALUE: &str = "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER";

pub fn censor(value: &mut Json, secrets: &[String]) {
    match value {
        _ if secrets.is_empty() => {}
        Json::String(text) if secrets.contains(text) => *text = CENSORED_VALUE.into(),
        Json::String(text) => secrets.iter().for_each(|secret| *text = text.replace(secret, "********")),
        Json::Number(number) if secrets.iter().any(|secret| number.to_string().contains(secret)) => {
            *value = CENSORED_VALUE.into();
        }
        Json::Array(items) => items.iter_mut().for_each(|item| censor(item, secrets)),
        Json::Object(map) => map.values_mut().for_each(|item| censor(item, secrets)),
        _ => {}
    }
}
