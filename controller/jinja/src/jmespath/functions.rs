//! JMESPath's functions.

use base::diagnostic::{Diagnostic, Result};
use base::value::{JsonStyle, Map, Value};

use super::parser::Query;
use crate::data;
use crate::operator::Operator;
use crate::stdlib::containers::sort_by_keys;
use crate::stdlib::operators;
use crate::stdlib::{numbers, strings};

const NAMES: &str = "abs avg ceil contains ends_with floor join keys length map max max_by merge min min_by not_null \
    reverse sort sort_by starts_with sum to_array to_number to_string type values";

pub fn kind(value: &Value) -> &'static str {
    match value.type_name() {
        "NoneType" => "null",
        "bool" => "boolean",
        "int" | "float" => "number",
        "str" | "Markup" => "string",
        "list" | "tuple" => "array",
        _ if data::is_mapping(value) => "object",
        other => other,
    }
}

/// `evaluate` is how an argument is worked out, and it may call functions in turn.
pub fn call(
    name: &str,
    arguments: &[Query],
    current: &Value,
    evaluate: fn(&Query, &Value) -> Result<Value>,
) -> Result<Value> {
    if !NAMES.split(' ').any(|known| known == name) {
        return Err(Diagnostic::new(format!("Unknown function: {name}()")).suggest(name, NAMES.split(' ')));
    }
    if let ("map", [Query::Reference(each), list]) | ("sort_by" | "min_by" | "max_by", [list, Query::Reference(each)]) =
        (name, arguments)
    {
        let list = evaluate(list, current)?;
        let items = data::items(if kind(&list) == "array" { &list } else { return Err(misuse(&[list])) })?;
        let keys = items.iter().map(|item| evaluate(each, item)).collect::<Result<Vec<_>>>()?;
        return if name == "map" { Ok(keys.into()) } else { by_keys(name, keys, &items) };
    }
    let values =
        arguments.iter().map(|argument| data::shallow(&evaluate(argument, current)?)).collect::<Result<Vec<_>>>()?;
    apply(name, &values)?.ok_or_else(|| misuse(&values))
}

fn misuse(values: &[Value]) -> Diagnostic {
    Diagnostic::new(format!(
        "invalid type or number of arguments: ({})",
        values.iter().map(kind).collect::<Vec<_>>().join(", ")
    ))
}

fn all_are(wanted: &str, items: &[Value]) -> bool {
    items.iter().all(|item| kind(item) == wanted)
}

/// `sort`, `min` and `max`, and their `_by` forms.
fn by_keys(name: &str, keys: Vec<Value>, items: &[Value]) -> Result<Value> {
    if !all_are("number", &keys) && !all_are("string", &keys) {
        return Err(Diagnostic::new("invalid type for value: expected all numbers or all strings"));
    }
    let pairs = keys.iter().zip(items).map(|(key, item)| Ok((data::settle(key)?, item.clone())));
    let sorted = sort_by_keys(pairs.collect::<Result<_>>()?, name.starts_with("max"))?;
    Ok(if name.starts_with("sort") { sorted.into() } else { sorted.first().cloned().into() })
}

fn apply(name: &str, values: &[Value]) -> Result<Option<Value>> {
    use Value::{List, Str, Tuple};
    let total = |items: &[Value]| {
        items.iter().try_fold(Value::Int(0), |sum, item| operators::arithmetic(Operator::Add, &sum, item))
    };
    Ok(Some(match (name, values) {
        ("type", [value]) => kind(value).into(),
        ("not_null", [_, ..]) => values.iter().find(|value| !value.is_none()).cloned().into(),
        ("to_array", [value]) => {
            if kind(value) == "array" {
                value.clone()
            } else {
                vec![value.clone()].into()
            }
        }
        ("to_string", [text @ Str(_)]) => text.clone(),
        ("to_string", [value]) => {
            let style = JsonStyle {
                item_separator: ",",
                key_separator: ":",
                sort_keys: false,
                ensure_ascii: true,
                most_bytes: crate::limits::TEXT_BYTES,
                indent: None,
            };
            data::settle(value)?.json_text(&style).into()
        }
        ("to_number", [Str(text)]) => {
            numbers::parse_int(text, 10).or_else(|| numbers::parse_float(text).map(Value::Float)).into()
        }
        ("to_number", [value]) => Some(value.clone()).filter(|value| kind(value) == "number").into(),
        ("abs", [Value::Float(number)]) => number.abs().into(),
        ("abs", [Value::Int(number)]) => number.saturating_abs().into(),
        ("ceil", [Value::Float(number)]) => numbers::truncate(number.ceil())?,
        ("floor", [Value::Float(number)]) => numbers::truncate(number.floor())?,
        ("ceil" | "floor", [whole @ Value::Int(_)]) => whole.clone(),
        ("length", [value @ (Str(_) | List(_) | Tuple(_) | Value::Map(_))]) => data::length(value)?.into(),
        ("contains", [subject @ (Str(_) | List(_) | Tuple(_)), wanted]) => operators::contains(subject, wanted)?.into(),
        ("starts_with", [Str(text), Str(prefix)]) => text.starts_with(prefix.as_str()).into(),
        ("ends_with", [Str(text), Str(suffix)]) => text.ends_with(suffix.as_str()).into(),
        ("reverse", [Str(text)]) => text.chars().rev().collect::<String>().into(),
        ("reverse", [List(items) | Tuple(items)]) => items.iter().rev().cloned().collect(),
        ("join", [Str(separator), List(items) | Tuple(items)]) if all_are("string", items) => {
            strings::join(&items.iter().filter_map(data::as_text).collect::<Vec<_>>(), separator)?.into()
        }
        ("sort" | "min" | "max", [List(items) | Tuple(items)]) => by_keys(name, items.to_vec(), items)?,
        ("sum", [List(items) | Tuple(items)]) if all_are("number", items) => total(items)?,
        ("avg", [List(items) | Tuple(items)]) if all_are("number", items) => {
            total(items)?.to_float().filter(|_| !items.is_empty()).map(|sum| sum / items.len() as f64).into()
        }
        ("keys", [Value::Map(map)]) => map.keys().cloned().collect(),
        ("values", [Value::Map(map)]) => map.values().cloned().collect(),
        ("merge", [_, ..]) if all_are("object", values) => values
            .iter()
            .filter_map(Value::as_map)
            .flatten()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect::<Map>()
            .into(),
        _ => return Ok(None),
    }))
}
