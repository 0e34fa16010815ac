//! Reads values the way Python would, whether they are plain, lazy, mutable or undefined.
//!
//! Inside a template a `Value` may be more than plain data: a container that renders its parts as they are read (`lazy`),
//! one that is changed in place (`mutable`), or an error that is raised only when it is used (`Value::Undefined`). The
//! functions here hide those differences, and `finish` makes plain data of a result before it leaves the template.

pub mod access;
pub mod finish;
pub mod lazy;
pub mod mutable;
pub mod objects;
pub mod outline;
pub mod position;
pub mod timedelta;

use std::any::Any;
use std::sync::Arc;

use base::diagnostic::secrets::{self, WordMatch};
use base::diagnostic::{Diagnostic, DiagnosticKind, Result};
use base::value::{List, Map, Object, Text, Value};

pub use self::finish::settle;
use self::lazy::Lazy;
use self::mutable::Mutable;
use self::objects::{Blank, Markup, NamedTuple, Range, TimeOfDay};
use self::timedelta::TimeDelta;
use super::tracking;

pub type Items = List;

/// What `undef()` says unless it is given a hint.
pub const NO_HINT: &str = "Mandatory variable has not been overridden";

pub fn object(object: impl Object) -> Value {
    Value::Object(Arc::new(object))
}

pub fn downcast<T: Object>(value: &Value) -> Option<&T> {
    let Value::Object(object) = value else { return None };
    (object.as_ref() as &dyn Any).downcast_ref()
}

pub fn tuple(items: impl IntoIterator<Item = Value>) -> Value {
    Value::Tuple(items.into_iter().collect())
}

pub fn undefined_error(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(message).with_kind(DiagnosticKind::Undefined)
}

pub fn undefined(message: impl Into<String>) -> Value {
    deferred_error(undefined_error(message))
}

/// A value that raises `error` when it is used. Unless that is of `DiagnosticKind::Undefined`, `default` does not cure it.
pub fn deferred_error(error: Diagnostic) -> Value {
    Value::Undefined(Arc::new(error))
}

/// Whether `default` applies.
pub fn is_undefined(value: &Value) -> bool {
    matches!(value, Value::Undefined(error) if error.kind() == DiagnosticKind::Undefined)
}

pub fn defined(value: &Value) -> Result<&Value> {
    if let Value::Undefined(error) = value { Err((**error).clone()) } else { Ok(value) }
}

pub fn into_defined(value: Value) -> Result<Value> {
    if let Value::Undefined(error) = value { Err(Arc::unwrap_or_clone(error)) } else { Ok(value) }
}

/// A call that trips over an undefined value gives an undefined value.
pub fn catch_undefined(result: Result<Value>) -> Result<Value> {
    result
        .or_else(|error| if error.kind() == DiagnosticKind::Undefined { Ok(deferred_error(error)) } else { Err(error) })
}

/// Whether rendering would change nothing.
pub fn is_plain(value: &Value) -> bool {
    match value {
        Value::Omit => true,
        _ => value.summary().is_plain(),
    }
}

/// A string, or the string inside safe markup.
pub fn as_text(value: &Value) -> Option<&Text> {
    value.as_text().or_else(|| downcast::<Markup>(value).map(|markup| &markup.0))
}

/// Python's `str()`.
pub fn text(value: &Value) -> Result<Text> {
    if let Some(text) = as_text(value) {
        if text.is_vaulted() {
            tracking::note_secret();
        }
        return Ok(text.clone());
    }
    Ok(if downcast::<Blank>(value).is_some() {
        "".into()
    } else if let Some(time) = downcast::<TimeOfDay>(value) {
        time.text.clone()
    } else if let Some(span) = downcast::<TimeDelta>(value) {
        span.to_string().into()
    } else {
        let plain = settle(value)?;
        Text::from(plain.to_string()).with_vault_mark(secrets::in_use() && remember_written(&plain))
    })
}

/// For a container that is written out as text: remembers its secrets as they stand there, and says whether it has any.
fn remember_written(container: &Value) -> bool {
    let any = |parts: &mut dyn Iterator<Item = &Value>| parts.filter(|part| remember_written(part)).count() > 0;
    match container {
        Value::Str(text) if text.is_vaulted() && !text.trim().is_empty() => {
            if secrets::find(text, WordMatch::Distinct).is_empty() {
                let written = container.repr();
                secrets::remember_within(&written, 1..written.len() - 1);
            }
            true
        }
        Value::List(items) | Value::Tuple(items) => any(&mut items.iter()),
        Value::Map(map) => any(&mut map.values()),
        _ => false,
    }
}

pub fn repr(value: &Value) -> Result<String> {
    Ok(settle(value)?.repr())
}

/// An integer where Python takes nothing else.
pub fn index(value: &Value) -> Result<i64> {
    match defined(value)? {
        Value::Bool(flag) => Ok(i64::from(*flag)),
        Value::Int(number) => Ok((*number).clamp(i64::MIN.into(), i64::MAX.into()) as i64),
        other => Err(Diagnostic::new(format!("'{}' object cannot be interpreted as an integer", other.type_name()))),
    }
}

/// A list or a tuple.
pub fn is_sequence(value: &Value) -> bool {
    matches!(value.type_name(), "list" | "tuple")
}

/// A sequence, or a range: what is spread out where lists are flattened.
pub fn is_spread(value: &Value) -> bool {
    matches!(value.type_name(), "list" | "tuple" | "range")
}

pub fn is_list(value: &Value) -> bool {
    value.type_name() == "list"
}

pub fn is_mapping(value: &Value) -> bool {
    value.type_name() == "dict" || matches!(value, Value::Object(object) if object.keys().is_some())
}

pub fn is_iterable(value: &Value) -> bool {
    is_sequence(value)
        || as_text(value).is_some()
        || matches!(value, Value::Bytes(_))
        || downcast::<Range>(value).is_some()
        || downcast::<Blank>(value).is_some()
        || is_mapping(value)
}

pub fn truthy(value: &Value) -> Result<bool> {
    Ok(match defined(value)? {
        Value::Object(_) => match downcast::<TimeDelta>(value) {
            Some(span) => span.microseconds != 0,
            None => length(value).map_or(true, |length| length > 0),
        },
        other => other.is_truthy(),
    })
}

pub fn length(value: &Value) -> Result<usize> {
    let refuse = || Diagnostic::new(format!("object of type '{}' has no len()", value.type_name()));
    match defined(value)? {
        Value::Str(text) => Ok(text.chars().count()),
        Value::Bytes(bytes) => Ok(bytes.len()),
        Value::List(items) | Value::Tuple(items) => Ok(items.len()),
        Value::Map(map) => Ok(map.len()),
        Value::Object(object) => {
            if let Some(lazy) = downcast::<Lazy>(value) {
                length(lazy.stored())
            } else if let Some(mutable) = downcast::<Mutable>(value) {
                mutable.inspect(length)
            } else if let Some(range) = downcast::<Range>(value) {
                Ok(range.len())
            } else if let Some(text) = as_text(value) {
                Ok(text.chars().count())
            } else if let Some(group) = downcast::<NamedTuple>(value) {
                Ok(group.items.len())
            } else if downcast::<Blank>(value).is_some() {
                Ok(0)
            } else {
                object.keys().map(|keys| keys.len()).ok_or_else(refuse)
            }
        }
        _ => Err(refuse()),
    }
}

/// The keys of a mapping, which are never rendered.
pub fn keys(value: &Value) -> Option<Vec<Value>> {
    match value {
        Value::Map(map) => Some(map.keys().cloned().collect()),
        Value::Object(object) => object.keys(),
        _ => None,
    }
}

/// The container as a plain one. What is in it may be lazy or undefined. Anything else is returned as it is.
pub fn shallow(value: &Value) -> Result<Value> {
    let Value::Object(object) = value else { return defined(value).cloned() };
    if let Some(lazy) = downcast::<Lazy>(value) {
        return Ok(lazy.opened());
    }
    if let Some(mutable) = downcast::<Mutable>(value) {
        return Ok(mutable.snapshot());
    }
    if let Some(group) = downcast::<NamedTuple>(value) {
        return Ok(tuple(group.items.iter().cloned()));
    }
    let Some(keys) = object.keys() else { return Ok(value.clone()) };
    tracking::spend(keys.len())?;
    let entry = |key: Value| Some((key.clone(), access::foreign_item(object, &key)?));
    Ok(Value::Map(keys.into_iter().filter_map(entry).collect()))
}

/// Like [`shallow`], for a container that is searched or becomes part of another. If nothing in it is to be rendered, it
/// is given as it is stored, which costs nothing however long it is.
pub fn whole(value: &Value) -> Result<Value> {
    match downcast::<Lazy>(value).map(Lazy::stored) {
        Some(stored) if is_plain(stored) => {
            if stored.holds_secret() {
                tracking::note_secret();
            }
            Ok(stored.clone())
        }
        _ => shallow(value),
    }
}

/// What a `for` loop walks. Some of it may be undefined.
pub fn elements(value: &Value) -> Result<Items> {
    if let Some(keys) = keys(value) {
        return Ok(keys.into());
    }
    if let Some(text) = as_text(value) {
        super::limits::check_items(text.len())?;
        let letter = |character: char| {
            Text::from(&*character.encode_utf8(&mut [0; 4])).with_vault_mark(text.is_vaulted()).into()
        };
        return Ok(text.chars().map(letter).collect());
    }
    if let Some(range) = downcast::<Range>(value) {
        return range.items().map(Items::from);
    }
    match shallow(value)? {
        Value::List(items) | Value::Tuple(items) => Ok(items),
        Value::Bytes(bytes) => Ok(bytes.iter().map(|byte| i32::from(*byte).into()).collect()),
        other if downcast::<Blank>(&other).is_some() => Ok(Items::default()),
        other => Err(Diagnostic::new(format!("'{}' object is not iterable", other.type_name()))),
    }
}

/// Like [`elements`], for `a, b = value`.
pub fn unpacked(value: &Value) -> Result<Items> {
    if !is_iterable(defined(value)?) {
        return Err(Diagnostic::new(format!("cannot unpack non-iterable {} object", value.type_name())));
    }
    elements(value)
}

pub fn unpacking_error(expected: usize, got: usize) -> Diagnostic {
    Diagnostic::new(match got < expected {
        true => format!("not enough values to unpack (expected {expected}, got {got})"),
        false => format!("too many values to unpack (expected {expected})"),
    })
}

/// Like [`elements`], but an undefined one is an error.
pub fn items(value: &Value) -> Result<Items> {
    let items = elements(value)?;
    if !items.summary().is_finished() {
        items.iter().try_for_each(|item| defined(item).map(drop))?;
    }
    Ok(items)
}

/// A mapping's entries, none of them undefined. `None` for any other value.
pub fn entries(value: &Value) -> Result<Option<Map>> {
    let Value::Map(map) = shallow(value)? else { return Ok(None) };
    let unfinished = map.halves().map_or(&map, |(_, changes)| changes);
    if !unfinished.summary().is_finished() {
        unfinished.values().try_for_each(|item| defined(item).map(drop))?;
    }
    Ok(Some(map))
}

/// A value fit to be a mapping's key.
pub fn hashable(value: &Value) -> Result<Value> {
    match settle(value)? {
        key @ (Value::List(_) | Value::Map(_)) => {
            Err(Diagnostic::new(format!("unhashable type: '{}'", key.type_name())))
        }
        key => Ok(key),
    }
}
