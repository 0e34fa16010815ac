//! The lookups behind the old loop forms. They only rearrange their terms.

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};

use super::{Lookup, impure, pure};
use crate::call::FunctionCall;
use crate::data::{self, Items, access};
use crate::filters::sequences::{product, zip_longest};
use crate::limits;
use crate::stdlib::random::Random;

pub(super) const LOOKUPS: &[Lookup] = &[
    pure("dict", dict),
    pure("indexed_items", indexed_items),
    pure("items", items),
    pure("list", |call| Ok(call.take_positional())),
    pure("nested", nested),
    impure("random_choice", random_choice),
    pure("subelements", subelements),
    pure("together", together),
];

fn flatten_once(terms: &[Value]) -> Result<Vec<Value>> {
    let mut flat = Vec::new();
    for term in terms {
        if data::is_spread(term) {
            flat.extend_from_slice(&data::items(term)?)
        } else {
            flat.push(term.clone())
        }
        limits::check_items(flat.len())?;
    }
    Ok(flat)
}

pub fn items(call: &mut FunctionCall) -> Result<Vec<Value>> {
    flatten_once(&call.take_positional())
}

fn indexed_items(call: &mut FunctionCall) -> Result<Vec<Value>> {
    Ok(items(call)?.into_iter().enumerate().map(|(index, item)| data::tuple([index.into(), item])).collect())
}

fn random_choice(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let terms = call.take_positional();
    if terms.is_empty() { Ok(terms) } else { Ok(vec![Random::new(None)?.choice(&terms)?.clone()]) }
}

fn dict(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let mut pairs = Vec::new();
    for term in call.take_positional() {
        let refuse = || {
            Diagnostic::new(format!(
                "the 'dict' lookup plugin expects a dictionary, got '{}' of type {})",
                data::text(&term).unwrap_or("".into()),
                term.class()
            ))
        };
        let entries = data::entries(&term)?.ok_or_else(refuse)?;
        pairs.extend(
            entries.iter().map(|(key, value)| Map::new().with("key", key.clone()).with("value", value.clone()).into()),
        );
    }
    Ok(pairs)
}

pub fn columns(call: &mut FunctionCall, name: &str) -> Result<Vec<Items>> {
    if call.positional.is_empty() {
        let place = if name == "nested" { "the nested list" } else { "each list" };
        return Err(Diagnostic::new(format!("with_{name} requires at least one element in {place}")));
    }
    call.take_positional().iter().map(data::items).collect()
}

fn together(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let rows = zip_longest(&columns(call, "together")?, &Value::None);
    rows.iter().map(|row| flatten_once(row.as_list().unwrap_or_default()).map(Value::from)).collect()
}

/// Every combination, with the lists in it spread out by one level.
pub fn combinations(columns: &[Items]) -> Result<Vec<Value>> {
    product(columns)?.iter().map(|row| flatten_once(row).map(Value::from)).collect()
}

fn nested(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let columns = columns(call, "nested")?;
    // Ansible joins one list at a time, and spreads out the rows after each, and once more at the end.
    let mut rows = columns[0].to_vec();
    for column in &columns[1..] {
        rows = combinations(&[rows.into(), column.clone()])?;
    }
    rows.iter().map(|row| flatten_once(&data::items(row)?).map(Value::from)).collect()
}

fn was_skipped(record: &Value) -> bool {
    access::lookup(record, &"skipped".into()).is_some_and(|flag| !matches!(flag, Value::Bool(false)))
}

fn subelements(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let misuse =
        |detail: &str| Diagnostic::new(format!("subelements lookup expects a list of two or three items, {detail}"));
    let terms = call.take_positional();
    let (records, path, flags) = match &terms[..] {
        [records, Value::Str(path), flags @ ..]
            if flags.len() < 2 && (data::is_list(records) || data::is_mapping(records)) =>
        {
            (records, path, flags.first().map(data::settle).transpose()?.unwrap_or_else(|| Map::new().into()))
        }
        [] | [_] | [_, _, _, _, ..] => {
            return Err(Diagnostic::new("subelements lookup expects a list of two or three items,"));
        }
        _ => return Err(misuse("first a dict or a list, second a string pointing to the subkey")),
    };
    if flags.as_map().is_none() {
        return Err(misuse("the optional third item must be a dict with flags skip_missing"));
    }
    let skips_missing = flags.get("skip_missing").and_then(Value::to_bool).unwrap_or(false);
    let records = match data::entries(records)? {
        Some(_) if was_skipped(records) => Vec::new(),
        Some(map) => map.values().cloned().collect(),
        None => data::items(records)?.to_vec(),
    };
    let (keys, mut pairs): (Vec<&str>, _) = (path.split('.').collect(), Vec::new());
    for record in records.iter().filter(|record| !was_skipped(record)) {
        if let Some((rest, list)) = take_out(record, &keys, skips_missing)? {
            pairs.extend(data::items(&list)?.iter().map(|item| data::tuple([rest.clone(), item.clone()])));
            limits::check_items(pairs.len())?;
        }
    }
    Ok(pairs)
}

/// The record without the list that `keys` lead to, and that list.
fn take_out(record: &Value, keys: &[&str], skips_missing: bool) -> Result<Option<(Value, Value)>> {
    let (Value::Map(mut rest), [key, deeper @ ..]) = (data::shallow(record)?, keys) else {
        return Err(Diagnostic::new(format!("subelements lookup expects a dictionary, got '{}'", data::text(record)?)));
    };
    let problem = match rest.get(key).map(data::defined).transpose()?.cloned() {
        Some(list) if deeper.is_empty() && data::is_list(&list) => {
            rest.remove(key);
            return Ok(Some((rest.into(), list)));
        }
        Some(other) if deeper.is_empty() => {
            format!("the key {key} should point to a list, got '{}'", data::text(&other)?)
        }
        Some(inner) if data::is_mapping(&inner) => {
            return Ok(
                take_out(&inner, deeper, skips_missing)?.map(|(inner, list)| (rest.with(*key, inner).into(), list))
            );
        }
        _ if skips_missing => return Ok(None),
        Some(other) => format!("the key {key} should point to a dictionary, got '{}'", data::text(&other)?),
        None => format!("could not find '{key}' key in iterated item '{}'", data::text(record)?),
    };
    Err(Diagnostic::new(problem))
}
