//! Ansible's conversions from what an author wrote to the declared type.

use protocol::{Json, JsonMap};
use pycompat::json::{repr, to_str, type_name};
use pycompat::text::string_repr;

use super::{Kind, parse_bool};

/// Converts one level: a list's elements are left to the caller. The error says why it cannot be done.
pub fn coerce(kind: &Kind, value: Json, expand: &dyn Fn(&str) -> String) -> Result<Json, String> {
    let impossible = |value: &Json| format!("<class '{}'> cannot be converted to a {}", type_name(value), kind.name());
    Ok(match (kind, value) {
        (Kind::Raw | Kind::Mode, value) => value,
        (Kind::Str | Kind::Secret, value) => text(value).into(),
        (Kind::Choice(choices), value) => choice(choices, text(value)).into(),
        (Kind::Path, value) => expand(&text(value)).into(),
        (Kind::Bool, value @ (Json::Null | Json::Array(_) | Json::Object(_))) => return Err(impossible(&value)),
        (Kind::Bool, value) => boolean(&value)?.into(),
        (Kind::Int, value) => {
            integer(&value).ok_or_else(|| format!("\"{}\" cannot be converted to an int", repr(&value)))?.into()
        }
        (Kind::Float, value) => float(&value).ok_or_else(|| impossible(&value))?.into(),
        (Kind::List(_), value @ Json::Array(_)) | (Kind::Dict | Kind::Nested(_), value @ Json::Object(_)) => value,
        (Kind::List(_), Json::String(text)) => text.split(',').collect(),
        (Kind::List(_), value @ (Json::Number(_) | Json::Bool(_))) => vec![to_str(&value)].into(),
        (Kind::Dict | Kind::Nested(_), Json::String(text)) => dictionary(&text)?.into(),
        (Kind::List(_) | Kind::Dict | Kind::Nested(_), value) => return Err(impossible(&value)),
    })
}

fn text(value: Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::String(text) => text,
        other => to_str(&other),
    }
}

/// YAML turns an unquoted `no` into a boolean, which stands for the one choice that spells it.
fn choice(choices: &[&str], text: String) -> String {
    if !matches!(text.as_str(), "True" | "False") {
        return text;
    }
    match choices.iter().filter(|choice| parse_bool(choice) == parse_bool(&text)).collect::<Vec<_>>()[..] {
        [only] => (*only).into(),
        _ => text,
    }
}

fn boolean(value: &Json) -> Result<bool, String> {
    let word = value.as_f64().map_or_else(|| to_str(value), |number| number.to_string());
    parse_bool(&word).ok_or_else(|| {
        format!(
            "The value {} is not a valid boolean. Valid booleans include: \
             0, 1, '0', '1', 'n', 'y', 'no', 'yes', 'f', 't', 'false', 'true', 'off', 'on'",
            string_repr(&to_str(value))
        )
    })
}

fn float(value: &Json) -> Option<f64> {
    match value {
        Json::Bool(flag) => Some(f64::from(*flag)),
        Json::String(text) => text.trim().replace('_', "").parse().ok().filter(|number: &f64| number.is_finite()),
        _ => value.as_f64(),
    }
}

fn integer(value: &Json) -> Option<i64> {
    let exact = value.as_i64().or_else(|| value.as_str()?.trim().parse().ok());
    exact.or_else(|| {
        float(value).filter(|number| number.fract() == 0.0 && number.abs() < 9e15).map(|number| number as i64)
    })
}

/// JSON, a simple Python literal, or `key=value` pairs.
fn dictionary(text: &str) -> Result<JsonMap, String> {
    if text.starts_with('{') {
        return serde_json::from_str(text)
            .or_else(|_| serde_json::from_str(&python_literal_as_json(text)))
            .map_err(|_| "unable to evaluate string as dictionary".into());
    }
    if !text.contains('=') {
        return Err("dictionary requested, could not parse JSON or key=value".into());
    }
    let (mut fields, mut field, mut quote) = (Vec::new(), String::new(), None);
    let mut characters = text.trim().chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (_, '\\') => field.extend(characters.next()),
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None, ',' | ' ') => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    let pairs = fields.iter().filter(|field| !field.is_empty()).map(|field| field.split_once('='));
    pairs
        .map(|pair| pair.map(|(key, value)| (key.to_owned(), value.into())))
        .collect::<Option<_>>()
        .ok_or_else(|| "unable to evaluate string in the \"key=value\" format as dictionary".into())
}

fn python_literal_as_json(text: &str) -> String {
    let (mut json, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(['\'', '"']) {
        json += &rest[..start].replace("True", "true").replace("False", "false").replace("None", "null");
        let mut characters = rest[start..].chars();
        let quote = characters.next();
        json.push('"');
        while let Some(character) = characters.next().filter(|character| Some(*character) != quote) {
            match character {
                '"' => json += "\\\"",
                '\\' => match characters.next() {
                    Some('\'') => json.push('\''),
                    escaped => json.extend(Some('\\').into_iter().chain(escaped)),
                },
                _ => json.push(character),
            }
        }
        json.push('"');
        rest = characters.as_str();
    }
    json + &rest.replace("True", "true").replace("False", "false").replace("None", "null")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_convert_as_in_ansible() {
        for (kind, given, expected) in [
            (Kind::Str, json!([1, "a"]), json!("[1, 'a']")),
            (Kind::Str, json!(null), json!("")),
            (Kind::Bool, json!(" Yes"), json!(true)),
            (Kind::Bool, json!(0.0), json!(false)),
            (Kind::Int, json!("2.0"), json!(2)),
            (Kind::Choice(&["no", "safe"]), json!(false), json!("no")),
            (Kind::List(&Kind::Str), json!("a, b"), json!(["a", " b"])),
            (Kind::Dict, json!("a=1, b='x y'"), json!({"a": "1", "b": "x y"})),
            (Kind::Dict, json!(r#"{'a': True, "it's": 'None "'}"#), json!({"a": true, "it's": "None \""})),
        ] {
            assert_eq!(coerce(&kind, given, &str::to_owned), Ok(expected));
        }
        for (kind, given, reason) in [
            (Kind::Int, json!(1.5), "cannot be converted to an int"),
            (Kind::Bool, json!(2), "is not a valid boolean"),
            (Kind::Dict, json!("a=1 b"), "unable to evaluate string"),
        ] {
            let error = coerce(&kind, given, &str::to_owned).unwrap_err();
            assert!(error.contains(reason), "{error}");
        }
    }
}
