//! A template's value for a plugin outside: what is known already, and which parts are rendered only if it reads them.

use base::diagnostic::Result;
use base::value::Value;

use super::lazy::Lazy;
use super::mutable::Mutable;
use super::objects::Range;
use super::{access, downcast, into_defined, is_plain, settle};

/// One level of a value. A part is `None` if reading it takes a render, or fails: [`part`] does that.
pub enum Outline {
    /// Plain data, to its full depth.
    Data(Value),
    Mapping(Vec<(Value, Option<Value>)>),
    List(Vec<Option<Value>>),
}

pub fn outline(value: &Value) -> Result<Outline> {
    if let Some(lazy) = downcast::<Lazy>(value).filter(|lazy| !is_plain(lazy.stored())) {
        // Opening a container renders nothing yet.
        let is_at_hand =
            |stored: &Value| stored.as_list().is_some() || stored.as_map().is_some() || !Lazy::defers(stored);
        return Ok(level(lazy.stored(), |slot, stored| is_at_hand(stored).then(|| lazy.part(slot, stored))));
    }
    if let Some(range) = downcast::<Range>(value) {
        return Ok(Outline::Data(range.items()?.into()));
    }
    if let Some(mutable) = downcast::<Mutable>(value) {
        return outline(&mutable.snapshot());
    }
    match value {
        Value::List(_) | Value::Map(_) if !is_plain(value) => {
            Ok(level(value, |_, part| (!matches!(part, Value::Undefined(_))).then(|| part.clone())))
        }
        Value::Object(object) if downcast::<Lazy>(value).is_none() => match object.keys() {
            Some(keys) => Ok(Outline::Mapping(keys.into_iter().map(|key| (key, None)).collect())),
            None => settle(value).map(Outline::Data),
        },
        _ => settle(value).map(Outline::Data),
    }
}

fn level(container: &Value, known: impl Fn(&Value, &Value) -> Option<Value>) -> Outline {
    match container {
        Value::Map(map) => Outline::Mapping(map.iter().map(|(key, item)| (key.clone(), known(key, item))).collect()),
        _ => {
            let items = container.as_list().unwrap_or_default().iter().enumerate();
            Outline::List(items.map(|(index, item)| known(&index.into(), item)).collect())
        }
    }
}

/// `container[key]`, which may have an outline of its own. `None` if there is no such key.
pub fn part(container: &Value, key: &Value) -> Result<Option<Value>> {
    access::lookup(container, key).map(into_defined).transpose()
}
