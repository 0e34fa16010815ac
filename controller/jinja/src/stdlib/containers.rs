//! The methods of lists, tuples and mappings.

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};

use super::operators;
use crate::call::FunctionCall;
use crate::callable::Method;
use crate::data::position;
use crate::data::{
    self, access,
    mutable::{self, Mutable},
};
use crate::limits;

pub const MUTATING: [&str; 11] =
    ["append", "extend", "insert", "pop", "remove", "clear", "sort", "reverse", "update", "setdefault", "popitem"];

/// Python's `dict(...)`: a mapping or a list of pairs, and then the keyword arguments.
pub fn dict(call: &mut FunctionCall) -> Result<Map> {
    let named = call.take_named();
    let [source] = call.bind(["iterable?"])?;
    let mut map = match source.passed().map(data::shallow).transpose()? {
        None => Map::new(),
        Some(Value::Map(map)) => map,
        Some(pairs) => from_pairs(&pairs)?,
    };
    map.update(&named);
    Ok(map)
}

pub fn from_pairs(pairs: &Value) -> Result<Map> {
    let entry = |(index, pair): (usize, &Value)| match &data::elements(pair)?[..] {
        [key, value] => Ok((data::hashable(key)?, value.clone())),
        other => Err(Diagnostic::new(format!(
            "dictionary update sequence element #{index} has length {}; 2 is required",
            other.len()
        ))),
    };
    data::elements(pairs)?.iter().enumerate().map(entry).collect()
}

/// Python's stable sort of `(key, item)` pairs, whose keys are plain. Keys without an order are an error.
pub fn sort_by_keys(mut pairs: Vec<(Value, Value)>, reverse: bool) -> Result<Vec<Value>> {
    if reverse {
        pairs.reverse();
    }
    let mut sorted: Vec<Value> = merge_sort(pairs)?.into_iter().map(|(_, item)| item).collect();
    if reverse {
        sorted.reverse();
    }
    Ok(sorted)
}

/// The standard sort cannot stop at an error, and panics when the order is not total.
fn merge_sort(mut left: Vec<(Value, Value)>) -> Result<Vec<(Value, Value)>> {
    if left.len() < 2 {
        return Ok(left);
    }
    let mut merged = Vec::with_capacity(left.len());
    let right = left.split_off(left.len() / 2);
    let mut left = merge_sort(left)?.into_iter().peekable();
    let mut right = merge_sort(right)?.into_iter().peekable();
    while let (Some(first), Some(second)) = (left.peek(), right.peek()) {
        let second_is_less = operators::order(&second.0, &first.0, "<")?.is_some_and(|order| order.is_lt());
        merged.extend(if second_is_less { right.next() } else { left.next() });
    }
    merged.extend(left.chain(right));
    Ok(merged)
}

fn frozen(receiver: &Value) -> Diagnostic {
    Diagnostic::new(format!("this {} cannot be changed in place here", receiver.type_name()))
        .hint("Call the method with a dot, in the template that sets the value.")
}

fn change_list<T>(list: &Value, change: impl FnOnce(&mut Vec<Value>) -> T) -> Result<T> {
    let result =
        data::downcast::<Mutable>(list).and_then(|list| list.change_list(change)).ok_or_else(|| frozen(list))?;
    limits::check_items(data::length(list)?)?;
    Ok(result)
}

fn change_map<T>(map: &Value, change: impl FnOnce(&mut Map) -> T) -> Result<T> {
    let result = data::downcast::<Mutable>(map).and_then(|map| map.change_map(change)).ok_or_else(|| frozen(map))?;
    limits::check_items(data::length(map)?)?;
    Ok(result)
}

fn nothing<T>(_: T) -> Value {
    Value::None
}

/// How many values `extend` and `update` take, and what they return. As in Ansible, an undefined one ends the call.
fn until_undefined<'v>(values: impl Iterator<Item = &'v Value>) -> (usize, Value) {
    let mut count = 0;
    for value in values {
        if data::is_undefined(value) {
            return (count, value.clone());
        }
        count += 1;
    }
    (count, Value::None)
}

fn find(sequence: &Value, wanted: &Value, bounds: [Option<i64>; 3]) -> Result<Option<usize>> {
    let items = data::elements(sequence)?;
    for index in position::slice_positions(items.len(), bounds)? {
        if operators::equal(&items[index], wanted)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

pub fn sequence_method(name: &str) -> Option<Method> {
    Some(match name {
        "index" => |sequence, call| {
            let [wanted, start, stop] = call.bind(["value", "start?", "stop?"])?;
            match find(sequence, &wanted.value(), [start.optional_int()?, stop.optional_int()?, None])? {
                Some(index) => Ok(index.into()),
                None => Err(Diagnostic::new(format!("{} is not in list", data::repr(&wanted.value())?))),
            }
        },
        "count" => |sequence, call| {
            let [wanted] = call.bind(["value"])?;
            let matches = |item| operators::equal(item, &wanted.value()).map(usize::from);
            data::elements(sequence)?.iter().map(matches).sum::<Result<usize>>().map(Value::from)
        },
        _ => return None,
    })
}

pub fn list_method(name: &str) -> Option<Method> {
    Some(match name {
        "copy" => |list, _| data::shallow(list),
        "append" => |list, call| {
            let [item] = call.bind(["object"])?;
            change_list(list, |items| items.push(item.value())).map(nothing)
        },
        "extend" => |list, call| {
            let [more] = call.bind(["iterable"])?;
            let more = data::elements(&more.value())?;
            let (count, outcome) = until_undefined(more.iter());
            change_list(list, |items| items.extend_from_slice(&more[..count]))?;
            Ok(outcome)
        },
        "insert" => |list, call| {
            let [index, item] = call.bind(["index", "object"])?;
            let index = position::slice_positions(data::length(list)?, [None, Some(index.int()?), None])?.count();
            change_list(list, |items| items.insert(index, item.value())).map(nothing)
        },
        "pop" => |list, call| {
            let ([index], length) = (call.bind(["index?"])?, data::length(list)?);
            let refuse = || Diagnostic::new(if length == 0 { "pop from empty list" } else { "pop index out of range" });
            let index = position::position(&index.int_or(-1)?.into(), length).ok_or_else(refuse)?;
            change_list(list, |items| items.remove(index)).map(mutable::released)
        },
        "remove" => |list, call| {
            let [wanted] = call.bind(["value"])?;
            let index = find(list, &wanted.value(), [None; 3])?
                .ok_or_else(|| Diagnostic::new("list.remove(x): x not in list"))?;
            change_list(list, |items| items.remove(index)).map(nothing)
        },
        "clear" => |list, _| change_list(list, Vec::clear).map(nothing),
        "reverse" => |list, _| change_list(list, |items| items.reverse()).map(nothing),
        "sort" => |list, call| {
            let reverse = call.keyword("reverse").flag();
            call.no_arguments()?;
            let keyed =
                data::items(list)?.iter().map(|item| Ok((data::settle(item)?, item.clone()))).collect::<Result<_>>()?;
            let sorted = sort_by_keys(keyed, reverse)?;
            change_list(list, |items| *items = sorted).map(nothing)
        },
        _ => return sequence_method(name),
    })
}

fn open_entries(map: &Value) -> Result<Map> {
    Ok(data::shallow(map)?.as_map().cloned().unwrap_or_default())
}

/// A mapping that the template spells out hands on its undefined values, where a variable's fails on them.
fn viewed_entries(map: &Value) -> Result<Map> {
    let is_spelled_out = matches!(map, Value::Map(_)) || mutable::is_literal(map);
    if is_spelled_out { open_entries(map) } else { Ok(data::entries(map)?.unwrap_or_default()) }
}

/// The methods of every mapping, `hostvars` included.
pub fn mapping_method(name: &str) -> Option<Method> {
    Some(match name {
        "keys" => |map, _| Ok(data::keys(map).unwrap_or_default().into()),
        "values" => |map, _| Ok(viewed_entries(map)?.values().cloned().collect()),
        "items" => |map, _| {
            Ok(viewed_entries(map)?.iter().map(|(key, value)| data::tuple([key.clone(), value.clone()])).collect())
        },
        "get" => |map, call| {
            let [key, default] = call.bind(["key", "default?"])?;
            Ok(access::lookup(map, &data::hashable(&key.value())?).unwrap_or_else(|| default.value()))
        },
        _ => return None,
    })
}

pub fn dict_method(name: &str) -> Option<Method> {
    Some(match name {
        "copy" => |map, _| open_entries(map).map(Value::Map),
        "fromkeys" => |_, call| {
            let [keys, value] = call.bind(["iterable", "value?"])?;
            data::items(&keys.value())?
                .iter()
                .map(|key| Ok((data::hashable(key)?, value.value())))
                .collect::<Result<Map>>()
                .map(Value::Map)
        },
        "update" => |map, call| {
            let more = dict(call)?;
            let (count, outcome) = until_undefined(more.values());
            let more = more.iter().take(count).map(|(key, value)| (key.clone(), value.clone())).collect();
            change_map(map, |entries| entries.update(&more))?;
            Ok(outcome)
        },
        "setdefault" => |map, call| {
            let [key, default] = call.bind(["key", "default?"])?;
            let key = data::hashable(&key.value())?;
            access::lookup(map, &key).map_or_else(
                || change_map(map, |entries| entries.insert(key, default.value())).map(|_| default.value()),
                Ok,
            )
        },
        "pop" => |map, call| {
            let [key, default] = call.bind(["key", "default?"])?;
            let key = data::hashable(&key.value())?;
            let removed = change_map(map, |entries| entries.remove_by_value(&key))?.map(mutable::released);
            removed
                .or_else(|| default.passed().cloned())
                .ok_or_else(|| Diagnostic::new(format!("the mapping has no key {}", key.repr())))
        },
        "popitem" => |map, _| {
            let pop = |entries: &mut Map| {
                let key = entries.keys().next_back()?.clone();
                Some((entries.remove_by_value(&key)?, key))
            };
            let (value, key) =
                change_map(map, pop)?.ok_or_else(|| Diagnostic::new("popitem(): dictionary is empty"))?;
            Ok(data::tuple([key, mutable::released(value)]))
        },
        "clear" => |map, _| change_map(map, |entries| *entries = Map::new()).map(nothing),
        _ => return mapping_method(name),
    })
}
