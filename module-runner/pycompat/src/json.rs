//! JSON values as Python prints them.

use std::fmt::Write;

use protocol::Json;

use super::text::{float_repr, string_repr};

pub fn type_name(value: &Json) -> &'static str {
    match value {
        Json::Null => "NoneType",
        Json::Bool(_) => "bool",
        Json::Number(number) if number.is_f64() => "float",
        Json::Number(_) => "int",
        Json::String(_) => "str",
        Json::Array(_) => "list",
        Json::Object(_) => "dict",
    }
}

/// `str(value)`.
pub fn to_str(value: &Json) -> String {
    value.as_str().map_or_else(|| repr(value), str::to_owned)
}

pub fn repr(value: &Json) -> String {
    format(value, ["None", "True", "False"], string_repr)
}

/// `json.dumps(value)`.
pub fn dumps(value: &Json) -> String {
    format(value, ["null", "true", "false"], |text| {
        let mut ascii = String::new();
        for unit in Json::from(text).to_string().encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte) if byte.is_ascii() => ascii.push(byte.into()),
                _ => _ = write!(ascii, "\\u{unit:04x}"),
            }
        }
        ascii
    })
}

fn format(value: &Json, words: [&str; 3], quote: fn(&str) -> String) -> String {
    let inner = |value| format(value, words, quote);
    match value {
        Json::Null => words[0].into(),
        Json::Bool(true) => words[1].into(),
        Json::Bool(false) => words[2].into(),
        Json::Number(number) if number.is_f64() => float_repr(number.as_f64().unwrap_or_default()),
        Json::Number(number) => number.to_string(),
        Json::String(text) => quote(text),
        Json::Array(items) => format!("[{}]", items.iter().map(inner).collect::<Vec<_>>().join(", ")),
        Json::Object(map) => {
            let entries: Vec<_> = map.iter().map(|(key, value)| format!("{}: {}", quote(key), inner(value))).collect();
            format!("{{{}}}", entries.join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn containers_are_spaced_and_quoted_as_in_python() {
        let value = serde_json::json!({"é": [1, 2.0, null, true, "😀"]});
        assert_eq!(repr(&value), "{'é': [1, 2.0, None, True, '😀']}");
        assert_eq!(dumps(&value), r#"{"\u00e9": [1, 2.0, null, true, "\ud83d\ude00"]}"#);
    }
}
