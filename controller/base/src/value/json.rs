//! Values to and from JSON: the wire's form, and text laid out as Python's `json` module does.

use std::cmp::Ordering;
use std::fmt::Write;

use num_bigint::BigInt;
use protocol::{Json, JsonMap};
use pycompat::json::large_integer;
use pycompat::text::float_repr;

use super::{Map, Value};
use crate::diagnostic::{Diagnostic, Result};

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        if let Some(number) = large_integer(&json).and_then(|digits| digits.parse::<BigInt>().ok()) {
            return number.into();
        }
        match json {
            Json::Null => Self::None,
            Json::Bool(flag) => flag.into(),
            Json::Number(number) => match number.as_i128() {
                Some(whole) => whole.into(),
                None => number.as_f64().into(),
            },
            Json::String(text) => text.into(),
            Json::Array(items) => items.into_iter().collect(),
            Json::Object(entries) => Self::Map(entries.into_iter().collect()),
        }
    }
}

impl Map {
    pub fn to_json(&self) -> Result<JsonMap> {
        self.iter().map(|(key, value)| Ok((key_text(key), value.to_json()?))).collect()
    }
}

impl Value {
    /// The wire's form, without marks. Vaulted values are decrypted.
    pub fn to_json(&self) -> Result<Json> {
        Ok(match self {
            Self::None => Json::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Int(number) => {
                serde_json::Number::from_i128(*number).map_or_else(|| self.to_string().into(), Json::from)
            }
            Self::Float(number) if number.is_finite() => (*number).into(),
            Self::BigInt(_) | Self::Float(_) | Self::Date(_) => self.to_string().into(),
            Self::Str(text) => text.as_str().into(),
            Self::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => text.into(),
                Err(_) => return Err(Diagnostic::new("bytes that are not UTF-8 cannot be passed as text")),
            },
            Self::List(items) | Self::Tuple(items) => {
                Json::Array(items.iter().map(Self::to_json).collect::<Result<_>>()?)
            }
            Self::Map(map) => Json::Object(map.to_json()?),
            Self::DateTime(time) => time.iso_format('T').into(),
            Self::Vaulted(secret) => secret.reveal()?.as_str().into(),
            Self::Undefined(error) => return Err((**error).clone()),
            Self::Omit | Self::Object(_) => {
                return Err(Diagnostic::new(format!("a value of type '{}' has no JSON form", self.type_name())));
            }
        })
    }

    /// JSON text. What JSON cannot hold is written as its `str()`, and a vaulted value stays encrypted.
    pub fn json_text(&self, style: &JsonStyle) -> String {
        let mut text = String::new();
        style.write(&mut text, self, 0);
        text
    }
}

/// The options of Python's `json.dumps`.
#[derive(Clone, Debug)]
pub struct JsonStyle<'a> {
    pub indent: Option<&'a str>,
    pub item_separator: &'a str,
    pub key_separator: &'a str,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
    /// Past this size the text is cut short, for a caller that will refuse it.
    pub most_bytes: usize,
}

impl JsonStyle<'_> {
    /// One line with sorted keys, as after `fatal:`.
    pub const LINE: Self = Self {
        indent: None,
        item_separator: ", ",
        key_separator: ": ",
        sort_keys: true,
        ensure_ascii: false,
        most_bytes: usize::MAX,
    };
    /// Indented with sorted keys, as `debug` prints.
    pub const BLOCK: Self = Self { indent: Some("    "), item_separator: ",", ..Self::LINE };

    fn write(&self, out: &mut String, value: &Value, depth: usize) {
        match value {
            Value::None => out.push_str("null"),
            Value::Bool(flag) => _ = write!(out, "{flag}"),
            Value::Int(number) => _ = write!(out, "{number}"),
            Value::BigInt(number) => _ = write!(out, "{number}"),
            Value::Float(number) => out.push_str(&float_text(*number)),
            Value::Str(text) => self.write_string(out, text),
            Value::Bytes(bytes) => self.write_string(out, &String::from_utf8_lossy(bytes)),
            Value::DateTime(time) => self.write_string(out, &time.iso_format('T')),
            Value::List(items) | Value::Tuple(items) => {
                self.write_container(out, ['[', ']'], items, depth, |out, item| self.write(out, item, depth + 1));
            }
            Value::Map(map) => {
                let mut entries: Vec<_> = map.iter().collect();
                if self.sort_keys {
                    entries.sort_by(|(left, _), (right, _)| compare_keys(left, right));
                }
                self.write_container(out, ['{', '}'], &entries, depth, |out, (key, value)| {
                    self.write_string(out, &key_text(key));
                    out.push_str(self.key_separator);
                    self.write(out, value, depth + 1);
                });
            }
            Value::Vaulted(secret) => {
                self.write(out, &Map::new().with("__ansible_vault", secret.ciphertext()).into(), depth);
            }
            Value::Date(_) | Value::Undefined(_) | Value::Omit | Value::Object(_) => {
                self.write_string(out, &value.to_string());
            }
        }
    }

    fn write_container<T>(
        &self,
        out: &mut String,
        [open, close]: [char; 2],
        items: &[T],
        depth: usize,
        write_item: impl Fn(&mut String, &T),
    ) {
        out.push(open);
        for (index, item) in items.iter().enumerate() {
            if out.len() > self.most_bytes {
                return;
            }
            if index > 0 {
                out.push_str(self.item_separator);
            }
            self.start_line(out, depth + 1);
            write_item(out, item);
        }
        if !items.is_empty() {
            self.start_line(out, depth);
        }
        out.push(close);
    }

    fn start_line(&self, out: &mut String, depth: usize) {
        if let Some(indent) = self.indent
            && out.len() <= self.most_bytes
        {
            out.push('\n');
            out.extend(std::iter::repeat_n(indent, depth));
        }
    }

    fn write_string(&self, out: &mut String, text: &str) {
        out.push('"');
        for character in text.chars() {
            match character {
                _ if out.len() > self.most_bytes => break,
                '"' => out.push_str("\\\""),
                '\\' => out.push_str("\\\\"),
                '\n' => out.push_str("\\n"),
                '\r' => out.push_str("\\r"),
                '\t' => out.push_str("\\t"),
                '\u{8}' => out.push_str("\\b"),
                '\u{c}' => out.push_str("\\f"),
                ' '..='~' => out.push(character),
                '\u{7f}'.. if !self.ensure_ascii => out.push(character),
                _ => {
                    for unit in character.encode_utf16(&mut [0; 2]) {
                        _ = write!(out, "\\u{unit:04x}");
                    }
                }
            }
        }
        out.push('"');
    }
}

/// A total order: numbers by size, then everything else by its text.
fn compare_keys(left: &Value, right: &Value) -> Ordering {
    let number = |key: &Value| if key.as_str().is_none() { key.to_float() } else { None };
    match (left, right, number(left), number(right)) {
        (Value::Str(left), Value::Str(right), ..) => left.as_str().cmp(right),
        (.., Some(left), Some(right)) => left.total_cmp(&right),
        (.., Some(_), None) => Ordering::Less,
        (.., None, Some(_)) => Ordering::Greater,
        _ => key_text(left).cmp(&key_text(right)),
    }
}

fn key_text(key: &Value) -> String {
    match key {
        Value::None | Value::Bool(_) | Value::Float(_) => key.json_text(&JsonStyle::LINE),
        _ => key.to_string(),
    }
}

fn float_text(number: f64) -> String {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number.is_nan() => "NaN".into(),
        _ => float_repr(number),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_laid_out_as_python_does() {
        let value = Value::from(serde_json::json!({"b": [1.0, null, []], "a": "é😀\n"}));
        assert_eq!(value.json_text(&JsonStyle::LINE), r#"{"a": "é😀\n", "b": [1.0, null, []]}"#);
        let ascii = JsonStyle { ensure_ascii: true, sort_keys: false, ..JsonStyle::BLOCK };
        let expected = "{\n    \"b\": [\n        1.0,\n        null,\n        []\n    ],\n    \"a\": \"\\u00e9\\ud83d\\ude00\\n\"\n}";
        assert_eq!(value.json_text(&ascii), expected);
    }
}
