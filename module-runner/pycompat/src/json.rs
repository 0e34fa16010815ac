//! JSON as Python reads it, and JSON values as it prints them.

use std::fmt::Write;

use protocol::Json;

use super::text::{float_repr, string_repr};

/// The only key of a mapping that stands for an integer beyond 64 bits, such as a key's modulus. Its value is the digits.
const LARGE_INTEGER: &str = "__errand_integer";
/// Any integer with fewer fits.
const MANY_DIGITS: usize = 19;

/// `json.loads(text)`. An integer that is too large for [`Json`] is kept for [`large_integer`]. NaN and Infinity become text.
pub fn loads(text: &str) -> serde_json::Result<Json> {
    let read = serde_json::from_str(text);
    let is_in_doubt = match read {
        Ok(_) => text.as_bytes().split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() >= MANY_DIGITS),
        Err(_) => text.trim_start().starts_with(['{', '[']),
    };
    if is_in_doubt { serde_json::from_str(&respell(text)) } else { read }
}

/// The digits, if [`loads`] has put this in the place of an integer.
pub fn large_integer(value: &Json) -> Option<&str> {
    value.as_object().filter(|entries| entries.len() == 1)?.get(LARGE_INTEGER)?.as_str()
}

/// Rewrites the words outside strings that serde_json would refuse or round.
fn respell(json: &str) -> String {
    let is_in_word = |it: char| it.is_ascii_alphanumeric() || "+-.".contains(it);
    let (mut respelt, mut rest, mut in_string) = (String::new(), json, false);
    while let Some(next) = rest.chars().next() {
        let length = match next {
            '\\' => 1 + rest[1..].chars().next().map_or(0, char::len_utf8),
            _ if !in_string && is_in_word(next) => rest.find(|it| !is_in_word(it)).unwrap_or(rest.len()),
            _ => next.len_utf8(),
        };
        let (word, after) = rest.split_at(length);
        let is_large = length >= MANY_DIGITS
            && word.strip_prefix('-').unwrap_or(word).bytes().all(|byte| byte.is_ascii_digit())
            && word.parse::<i64>().is_err()
            && word.parse::<u64>().is_err();
        match word {
            "NaN" | "Infinity" | "-Infinity" => respelt.extend(["\"", word, "\""]),
            _ if is_large => respelt.extend(["{\"", LARGE_INTEGER, "\":\"", word, "\"}"]),
            _ => respelt.push_str(word),
        }
        (rest, in_string) = (after, in_string ^ (next == '"'));
    }
    respelt
}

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
    fn only_an_integer_that_does_not_fit_is_set_apart() {
        let digits = "9".repeat(400);
        let text = format!(r#"[-{digits}, 18446744073709551615, 0.12345678901234567890123, "\" {digits}", NaN]"#);
        let read = loads(&text).unwrap();
        assert_eq!(large_integer(&read[0]), Some(&*format!("-{digits}")));
        assert_eq!(read[1], u64::MAX);
        assert!(read[2].is_f64() && read[3] == format!("\" {digits}") && read[4] == "NaN");
    }

    #[test]
    fn containers_are_spaced_and_quoted_as_in_python() {
        let value = serde_json::json!({"é": [1, 2.0, null, true, "😀"]});
        assert_eq!(repr(&value), "{'é': [1, 2.0, None, True, '😀']}");
        assert_eq!(dumps(&value), r#"{"\u00e9": [1, 2.0, null, true, "\ud83d\ude00"]}"#);
    }
}
