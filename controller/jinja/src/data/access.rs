//! The items and slices of a container. `value.name` and `value[key]` may also mean a method, so they build on this.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result};
use base::value::{Object, Value};

use super::lazy::Lazy;
use super::objects::Blank;
use super::position::{position, slice_positions};
use super::{as_text, deferred_error, defined, downcast, index, shallow, undefined, undefined_error};
use crate::tracking;

pub(super) fn foreign_item(object: &Arc<dyn Object>, key: &Value) -> Option<Value> {
    object.get(key).unwrap_or_else(|error| Some(deferred_error(error)))
}

/// Python's `container[key]`, or `None` where that raises. `key` is plain.
pub fn lookup(container: &Value, key: &Value) -> Option<Value> {
    if let Some(text) = as_text(container) {
        return text.chars().nth(position(key, text.chars().count())?).map(|character| character.to_string().into());
    }
    match container {
        Value::Map(map) => map.get_by_value(key).cloned(),
        Value::List(items) | Value::Tuple(items) => position(key, items.len()).map(|index| items[index].clone()),
        Value::Bytes(bytes) => position(key, bytes.len()).map(|index| i32::from(bytes[index]).into()),
        Value::Object(object) => foreign_item(object, key),
        _ => None,
    }
}

/// The undefined value that stands for a key or attribute that `container` does not have.
pub fn missing(container: &Value, key: &Value) -> Result<Value> {
    if downcast::<Blank>(container).is_some() {
        return Err(undefined_error(Blank::MISUSE));
    }
    let (kind, shown) = (container.type_name(), key.repr());
    if key.as_str().is_some_and(|name| name.starts_with("__") && name.ends_with("__")) {
        return Ok(undefined(format!("access to attribute {shown} of '{kind}' object is unsafe.")));
    }
    let error = Arc::new(match kind {
        "HostVars" => undefined_error(format!("hostvars[{shown}]")).note("The inventory has no such host.", None),
        "dict" | "int" | "float" | "bool" if key.as_str().is_none() && !matches!(key, Value::Tuple(_)) => {
            undefined_error(format!("{kind} object has no element {shown}"))
        }
        _ => undefined_error(format!("object of type '{kind}' has no attribute {shown}")),
    });
    tracking::remember_missing_key(&error, container, key);
    Ok(Value::Undefined(error))
}

pub fn slice(value: &Value, bounds: &[Value; 3]) -> Result<Value> {
    if matches!(value, Value::Undefined(_)) {
        return Ok(value.clone());
    }
    let mut numbers = [None; 3];
    for (number, bound) in numbers.iter_mut().zip(bounds) {
        if !defined(bound)?.is_none() {
            *number = Some(index(bound).map_err(|_| Diagnostic::new("slice indices must be integers or None"))?);
        }
    }
    if let Some(text) = as_text(value) {
        let characters: Vec<char> = text.chars().collect();
        return Ok(slice_positions(characters.len(), numbers)?
            .map(|index| characters[index])
            .collect::<String>()
            .into());
    }
    if let Some(lazy) = downcast::<Lazy>(value)
        && let Value::List(items) = lazy.stored()
    {
        return Ok(slice_positions(items.len(), numbers)?
            .map(|index| lazy.part(&index.into(), &items[index]))
            .collect());
    }
    let pick = |items: &[Value]| -> Result<Vec<Value>> {
        Ok(slice_positions(items.len(), numbers)?.map(|index| items[index].clone()).collect())
    };
    match shallow(value)? {
        Value::List(items) => pick(&items).map(Value::from),
        Value::Tuple(items) => pick(&items).map(super::tuple),
        Value::Bytes(bytes) => {
            Ok(Value::Bytes(slice_positions(bytes.len(), numbers)?.map(|index| bytes[index]).collect()))
        }
        range if range.type_name() == "range" => pick(&super::elements(&range)?).map(Value::from),
        other => Err(Diagnostic::new(format!("'{}' object is not subscriptable", other.type_name()))),
    }
}
