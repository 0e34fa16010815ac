//! Values to and from a worker. `values.py` is the other end.
//!
//! What JSON lacks travels as an object with the key `$`. That includes a string with marks, so text that the author
//! wrote and text from the vault are still known as such when they come back, and text from a host has neither. A
//! mapping that has that key itself travels as a list of pairs, so no data can pose as marked text.

use std::sync::OnceLock;

use base::diagnostic::{Diagnostic, Result, secrets};
use base::value::{DateTime, Map, Text, Value};
use base::vault::Vault;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use protocol::{Json, JsonMap};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::json;

pub const KIND: &str = "$";

/// Opens the `!vault` values that come from a worker, when they are used. A process has one set of passwords, and serde
/// cannot hand one down.
pub static VAULT: OnceLock<Vault> = OnceLock::new();

/// A value in a request, a reply or a question, with its marks. It cannot hold a template's lazy containers.
#[derive(Clone, Debug, Default)]
pub struct Wire(pub Value);

impl Wire {
    /// The mapping that it holds, or an empty one.
    pub fn into_map(self) -> Map {
        if let Value::Map(map) = self.0 { map } else { Map::new() }
    }
}

impl<T: Into<Value>> From<T> for Wire {
    fn from(value: T) -> Self {
        Self(value.into())
    }
}

impl Serialize for Wire {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        encode(&self.0).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Wire {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        decode(Json::deserialize(deserializer)?).map(Self).map_err(de::Error::custom)
    }
}

pub fn encode(value: &Value) -> Result<Json> {
    encode_with(value, &mut encode)
}

/// `part` encodes what a container holds.
pub fn encode_with(value: &Value, part: &mut dyn FnMut(&Value) -> Result<Json>) -> Result<Json> {
    let special = |kind: &str, content: Json| json!({KIND: kind, "content": content});
    Ok(match value {
        Value::Str(text) if text.is_trusted() || text.is_vaulted() => {
            json!({KIND: "text", "content": text.as_str(), "trusted": text.is_trusted(), "vaulted": text.is_vaulted()})
        }
        Value::Int(number) if i64::try_from(*number).is_err() => special("int", value.to_string().into()),
        Value::BigInt(_) => special("int", value.to_string().into()),
        Value::Float(number) if !number.is_finite() => special("float", value.to_string().into()),
        Value::Bytes(bytes) => special("bytes", BASE64_STANDARD.encode(bytes).into()),
        Value::List(items) => items.iter().map(part).collect::<Result<_>>()?,
        Value::Tuple(items) => special("tuple", items.iter().map(part).collect::<Result<_>>()?),
        Value::Map(map) => {
            mapping(map.iter().map(|(key, item)| Ok((encode_key(key)?, part(item)?))).collect::<Result<_>>()?)
        }
        Value::Date(_) => special("date", value.to_json()?),
        Value::DateTime(_) => special("datetime", value.to_json()?),
        Value::Vaulted(secret) => special("encrypted", secret.ciphertext().into()),
        Value::Omit => special("omit", Json::Null),
        _ => value.to_json()?,
    })
}

/// A key is only a name, and has no marks unless it is a template.
pub fn encode_key(key: &Value) -> Result<Json> {
    match key {
        Value::Str(text) if !text.is_template() => Ok(text.as_str().into()),
        _ => encode(key),
    }
}

pub fn mapping(pairs: Vec<(Json, Json)>) -> Json {
    if pairs.iter().any(|(key, _)| key.as_str().is_none_or(|name| name == KIND)) {
        return json!({KIND: "dict", "content": pairs});
    }
    let name = |key: Json| if let Json::String(name) = key { name } else { String::new() };
    Json::Object(pairs.into_iter().map(|(key, item)| (name(key), item)).collect())
}

fn decode(json: Json) -> Result<Value> {
    match json {
        Json::Array(items) => items.into_iter().map(decode).collect(),
        Json::Object(object) if object.contains_key(KIND) => decode_special(object),
        Json::Object(object) => {
            object.into_iter().map(|(key, item)| Ok((key, decode(item)?))).collect::<Result<Map>>().map(Value::from)
        }
        scalar => Ok(scalar.into()),
    }
}

fn decode_special(mut fields: JsonMap) -> Result<Value> {
    let content = fields.swap_remove("content").unwrap_or_default();
    let is = |flag: &str| fields.get(flag) == Some(&Json::Bool(true));
    let all = |items: Vec<Json>| items.into_iter().map(decode).collect::<Result<Vec<_>>>();
    let kind = fields[KIND].as_str().unwrap_or_default();
    let decoded = match (kind, content) {
        ("text", Json::String(text)) => {
            // A plugin may have decrypted it by other means than the vault.
            if is("vaulted") && !secrets::is_secret(&text) && secrets::find(&text, secrets::WordMatch::Words).is_empty()
            {
                secrets::remember(text.as_bytes());
            }
            Some(Text::from(text).with_trust(is("trusted")).with_vault_mark(is("vaulted")).into())
        }
        ("tuple", Json::Array(items)) => Some(Value::Tuple(all(items)?.into())),
        ("dict", Json::Array(pairs)) => {
            let entry = |pair: &Value| Some((pair.as_list()?.first()?.clone(), pair.as_list()?.get(1)?.clone()));
            all(pairs)?.iter().map(entry).collect::<Option<Map>>().map(Value::from)
        }
        ("int", Json::String(digits)) => digits.parse::<num_bigint::BigInt>().ok().map(Value::from),
        ("float", Json::String(text)) => text.parse().ok().map(Value::Float),
        ("bytes", Json::String(text)) => BASE64_STANDARD.decode(text).ok().map(|bytes| Value::Bytes(bytes.into())),
        ("date", Json::String(text)) => text.parse().ok().map(Value::Date),
        ("datetime", Json::String(text)) => {
            let zoned = chrono::DateTime::parse_from_rfc3339(&text).ok();
            let local = zoned.map(|time| time.naive_local()).or_else(|| text.parse().ok());
            local.map(|local| Value::DateTime(DateTime::new(local, zoned.map(|time| *time.offset()))))
        }
        ("encrypted", Json::String(ciphertext)) => Some(VAULT.get_or_init(Vault::default).inline(&ciphertext, None)),
        ("omit", _) => Some(Value::Omit),
        ("unknown", Json::String(name)) => return Err(cannot_hold(&name)),
        _ => None,
    };
    decoded.ok_or_else(|| cannot_hold(kind))
}

fn cannot_hold(kind: &str) -> Diagnostic {
    Diagnostic::new(format!("Python gave a value of type '{kind}' that errand cannot hold."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn there_and_back(value: &Value) -> Value {
        decode(encode(value).unwrap()).unwrap()
    }

    #[test]
    fn what_json_lacks_comes_back_the_same() {
        let text = "{1: [.inf, 1.0, 99999999999999999999], $: !!binary /w==, 2020-01-02: 2020-01-02T03:04:05+01:00}";
        let value = base::yaml::parse_data(text).unwrap();
        assert_eq!(there_and_back(&value).repr(), value.repr());
    }

    #[test]
    fn text_keeps_its_marks_and_gains_none() {
        for (trusted, vaulted) in [(false, false), (true, false), (false, true), (true, true)] {
            let back = there_and_back(&Text::from("{{ a }}").with_trust(trusted).with_vault_mark(vaulted).into());
            assert_eq!(back.as_text().map(|text| (text.is_trusted(), text.is_vaulted())), Some((trusted, vaulted)));
        }
        let lookalike = Value::from(json!({KIND: "text", "content": "{{ a }}", "trusted": true, "vaulted": false}));
        assert_eq!(there_and_back(&lookalike), lookalike);
    }
}
