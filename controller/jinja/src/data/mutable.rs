//! Lists and mappings with an identity, for the templates that change them in place.
//!
//! A `Value` is copied on write, so `list.append(x)` would be lost. A template that names such a method therefore wraps
//! its containers in a `Mutable` (`thaw`), and its result is unwrapped again (`freeze`). Other templates pay nothing.

use base::diagnostic::Result;
use base::value::{Map, Object, Value};
use parking_lot::Mutex;

use super::lazy::Lazy;
use super::position::position;
use super::{downcast, object};
use crate::{limits, tracking};

/// Holds a `Value::List` or a `Value::Map`. A container inside it becomes mutable too when it is read.
#[derive(Debug)]
pub struct Mutable {
    content: Mutex<Value>,
    /// Written as `[...]` or `{...}`. Ansible copies such a container whenever it crosses a call, and no other.
    is_literal: bool,
}

/// A part of a lazy container that has not been read yet.
#[derive(Debug)]
struct Unread {
    container: Value,
    slot: Value,
}

impl Unread {
    fn read(&self) -> Option<Value> {
        downcast::<Lazy>(&self.container)?.item(&self.slot)
    }
}

impl Object for Unread {
    fn type_name(&self) -> &'static str {
        "object"
    }
}

/// A mutable copy of a list or mapping. Anything else, and a container that is mutable already, stays as it is.
pub fn thaw(value: Value) -> Value {
    let content = match downcast::<Lazy>(&value) {
        Some(lazy) if !matches!(lazy.stored(), Value::Tuple(_)) => {
            lazy.map_parts(|slot, _| object(Unread { container: value.clone(), slot: slot.clone() }))
        }
        _ if matches!(value, Value::List(_) | Value::Map(_)) => value,
        _ => return value,
    };
    object(Mutable { content: Mutex::new(content), is_literal: false })
}

/// A new list or mapping that the template spells out.
pub fn literal(content: Value) -> Value {
    object(Mutable { content: Mutex::new(content), is_literal: true })
}

pub fn is_literal(value: &Value) -> bool {
    downcast::<Mutable>(value).is_some_and(|mutable| mutable.is_literal)
}

/// The value as it arrives on the other side of a call, an include or a print.
pub fn passed(value: Value) -> Value {
    match (downcast::<Mutable>(&value), &value) {
        (Some(mutable), _) if mutable.is_literal => thaw(mutable.inspect(Value::clone)),
        (_, Value::Tuple(items)) if items.iter().any(is_literal) => super::tuple(items.iter().cloned().map(passed)),
        _ => value,
    }
}

/// A copy that later changes do not reach.
pub fn freeze(value: &Value, depth: usize) -> Result<Value> {
    if let Some(unread) = downcast::<Unread>(value) {
        return Ok(unread.read().unwrap_or_default());
    }
    let content = downcast::<Mutable>(value).map_or_else(|| value.clone(), |mutable| mutable.inspect(Value::clone));
    if !matches!(content, Value::List(_) | Value::Tuple(_) | Value::Map(_)) {
        return Ok(content);
    }
    limits::check_nesting(depth)?;
    tracking::spend(1 + super::length(&content)? / 4)?;
    if content.summary().is_finished() {
        return Ok(content);
    }
    let all = |items: &[Value]| items.iter().map(|item| freeze(item, depth + 1)).collect::<Result<Vec<_>>>();
    Ok(match &content {
        Value::Tuple(items) => super::tuple(all(items)?),
        Value::Map(map) => Value::Map(
            map.iter().map(|(key, item)| Ok((key.clone(), freeze(item, depth + 1)?))).collect::<Result<_>>()?,
        ),
        _ => all(content.as_list().unwrap_or_default())?.into(),
    })
}

/// The part as it is handed out, if that differs from what is stored.
fn as_handed_out(part: &Value) -> Option<Value> {
    if let Some(unread) = downcast::<Unread>(part) {
        return unread.read().map(thaw);
    }
    (matches!(part, Value::List(_) | Value::Map(_)) || downcast::<Lazy>(part).is_some()).then(|| thaw(part.clone()))
}

/// A part that was taken out of a mutable container.
pub fn released(part: Value) -> Value {
    as_handed_out(&part).unwrap_or(part)
}

impl Mutable {
    /// Like `as_handed_out`, and a container that is no literal holds its own copies of those that are.
    fn hand_out(&self, part: &Value) -> Option<Value> {
        let is_copied = !self.is_literal
            && (is_literal(part) || matches!(part, Value::Tuple(items) if items.iter().any(is_literal)));
        if is_copied { Some(passed(part.clone())) } else { as_handed_out(part) }
    }

    /// For what needs the shape only: the parts may be unread.
    pub fn inspect<T>(&self, look: impl FnOnce(&Value) -> T) -> T {
        look(&self.content.lock())
    }

    /// `change` must not read any container, since that could be this one.
    pub fn change_list<T>(&self, change: impl FnOnce(&mut Vec<Value>) -> T) -> Option<T> {
        if let Value::List(items) = &mut *self.content.lock() { Some(items.change(change)) } else { None }
    }

    pub fn change_map<T>(&self, change: impl FnOnce(&mut Map) -> T) -> Option<T> {
        if let Value::Map(map) = &mut *self.content.lock() { Some(change(map)) } else { None }
    }

    pub fn item(&self, key: &Value) -> Option<Value> {
        let (index, part) = self.inspect(|content| match content {
            Value::List(items) => position(key, items.len()).map(|index| (index, items[index].clone())),
            _ => Some((0, content.as_map()?.get_by_value(key)?.clone())),
        })?;
        let Some(handed_out) = self.hand_out(&part) else { return Some(part) };
        self.change_list(|items| items.get_mut(index).map(|slot| *slot = handed_out.clone()));
        self.change_map(|map| map.insert(key.clone(), handed_out.clone()));
        Some(handed_out)
    }

    /// The present content, as a plain container.
    pub fn snapshot(&self) -> Value {
        let mut content = self.content.lock().clone();
        match &mut content {
            Value::List(items) => {
                for index in 0..items.len() {
                    if let Some(handed_out) = self.hand_out(&items[index]) {
                        items.change(|items| items[index] = handed_out);
                    }
                }
            }
            Value::Map(map) => {
                let handed_out: Vec<_> =
                    map.iter().filter_map(|(key, part)| Some((key.clone(), self.hand_out(part)?))).collect();
                handed_out.into_iter().for_each(|(key, part)| _ = map.insert(key, part));
            }
            _ => {}
        }
        *self.content.lock() = content.clone();
        content
    }
}

impl Object for Mutable {
    fn type_name(&self) -> &'static str {
        self.inspect(Value::type_name)
    }

    fn keys(&self) -> Option<Vec<Value>> {
        self.inspect(super::keys)
    }

    fn get(&self, key: &Value) -> Result<Option<Value>> {
        Ok(self.item(key))
    }
}
