//! Values to and from a worker.
//!
//! JSON's objects are kept for what JSON lacks, as `{"TYPE": content}`. That includes a string with marks, so text that
//! the author wrote and text from the vault are still known as such when they come back, and text from a host has
//! neither.

use base::diagnostic::{Diagnostic, Result};
use base::value::{DateTime, Map, Text, Value};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use protocol::Json;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Serialize, Deserialize)]
pub struct WireValue(Json);

impl WireValue {
    pub fn of(value: &Value) -> Result<Self> {
        encode(value).map(Self)
    }

    pub fn into_value(self) -> Result<Value> {
        decode(self.0)
    }
}

#[derive(Serialize, Deserialize)]
struct MarkedText {
    content: String,
    trusted: bool,
    vaulted: bool,
}

fn encode(value: &Value) -> Result<Json> {
    let all = |items: &[Value]| items.iter().map(encode).collect::<Result<Vec<_>>>();
    Ok(match value {
        Value::Str(text) if text.is_trusted() || text.is_vaulted() => {
            json!({"text": MarkedText { content: text.as_str().into(), trusted: text.is_trusted(), vaulted: text.is_vaulted() }})
        }
        Value::Int(number) if i64::try_from(*number).is_err() => json!({"int": value.to_string()}),
        Value::BigInt(_) => json!({"int": value.to_string()}),
        Value::Float(number) if !number.is_finite() => json!({"float": value.to_string()}),
        Value::Bytes(bytes) => json!({"bytes": BASE64_STANDARD.encode(bytes)}),
        Value::List(items) => all(items)?.into(),
        Value::Tuple(items) => json!({"tuple": all(items)?}),
        Value::Map(map) => {
            let pairs = map.iter().map(|(key, item)| Ok([encode(key)?, encode(item)?]));
            json!({"dict": pairs.collect::<Result<Vec<_>>>()?})
        }
        Value::Date(_) => json!({"date": value.to_json()?}),
        Value::DateTime(_) => json!({"datetime": value.to_json()?}),
        Value::Omit => json!({"omit": null}),
        _ => value.to_json()?,
    })
}

fn decode(json: Json) -> Result<Value> {
    let all = |items: Vec<Json>| items.into_iter().map(decode).collect::<Result<Vec<_>>>();
    let (kind, content) = match json {
        Json::Array(items) => return Ok(all(items)?.into()),
        Json::Object(object) => object.into_iter().next().unwrap_or_default(),
        scalar => return Ok(scalar.into()),
    };
    let decoded = match (kind.as_str(), content) {
        ("text", text) => serde_json::from_value(text).ok().map(|text: MarkedText| {
            Text::from(text.content).with_trust(text.trusted).with_vault_mark(text.vaulted).into()
        }),
        ("tuple", Json::Array(items)) => Some(Value::Tuple(all(items)?.into())),
        ("dict", Json::Array(pairs)) => {
            let entry = |pair: &Value| Some((pair.as_list()?.first()?.clone(), pair.as_list()?.get(1)?.clone()));
            all(pairs)?.iter().map(entry).collect::<Option<Map>>().map(Value::from)
        }
        ("int", Json::String(digits)) => digits
            .parse()
            .map(Value::Int)
            .ok()
            .or_else(|| Some(Value::BigInt(digits.parse::<num_bigint::BigInt>().ok()?.into()))),
        ("float", Json::String(text)) => text.parse().ok().map(Value::Float),
        ("bytes", Json::String(text)) => BASE64_STANDARD.decode(text).ok().map(|bytes| Value::Bytes(bytes.into())),
        ("date", Json::String(text)) => text.parse().ok().map(Value::Date),
        ("datetime", Json::String(text)) => {
            let zoned = chrono::DateTime::parse_from_rfc3339(&text).ok();
            let local = zoned.map(|time| time.naive_local()).or_else(|| text.parse().ok());
            local.map(|local| Value::DateTime(DateTime::new(local, zoned.map(|time| *time.offset()))))
        }
        ("omit", _) => Some(Value::Omit),
        _ => None,
    };
    decoded.ok_or_else(|| Diagnostic::new(format!("Python gave a value of type '{kind}' that errand cannot hold.")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_json_lacks_comes_back_the_same() {
        let text = "{1: [.inf, 1.0, 99999999999999999999], dict: !!binary /w==, 2020-01-02: 2020-01-02T03:04:05+01:00}";
        let value = base::yaml::parse_data(text).unwrap();
        assert_eq!(decode(encode(&value).unwrap()).unwrap().repr(), value.repr());
    }

    #[test]
    fn text_keeps_its_marks_and_gains_none() {
        for (trusted, vaulted) in [(false, false), (true, false), (false, true), (true, true)] {
            let text = Text::from("{{ a }}").with_trust(trusted).with_vault_mark(vaulted);
            let back = WireValue::of(&text.into()).unwrap().into_value().unwrap();
            assert_eq!(back.as_text().map(|text| (text.is_trusted(), text.is_vaulted())), Some((trusted, vaulted)));
        }
        let lookalike = Value::from(json!({"text": {"content": "{{ a }}", "trusted": true, "vaulted": false}}));
        assert_eq!(WireValue::of(&lookalike).unwrap().into_value().unwrap(), lookalike);
    }
}
