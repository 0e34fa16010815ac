//! Filters on lists, and on lists of mappings.

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use pycompat::regex::Flags;

use crate::call::{Arg, FunctionCall};
use crate::data::{self, access};
use crate::filters::mappings::Merge;
use crate::filters::regex::{compile, describe};
use crate::filters::{sets, string_input};
use crate::operator::Operator;
use crate::plugins::{Function, on_data, on_lazy};
use crate::stdlib::containers::{from_pairs, sort_by_keys};
use crate::stdlib::operators;
use crate::test_plugins::version;
use crate::tracking;

pub const FILTERS: &[Function] = &[
    on_lazy("dict", |input, _| data::entries(&input)?.map_or_else(|| from_pairs(&input), Ok).map(Value::Map)),
    on_lazy("dict_kv", |input, call| {
        Ok(Map::new().with(data::hashable(&call.bind(["key"])?[0].value())?, input).into())
    }),
    on_lazy("groupby_as_dict", groupby_as_dict),
    on_lazy("lists_mergeby", lists_mergeby),
    on_data("counter", counter),
    on_data("accumulate", accumulate),
    on_data("version_sort", |input, call| {
        let keyed = data::items(&input)?
            .iter()
            .map(|item| Ok((version::loose(string_input(item)?), item.clone())))
            .collect::<Result<_>>()?;
        sort_by_keys(keyed, call.bind(["reverse?"])?[0].flag()).map(Value::from)
    }),
    on_data("lists_union", |input, call| fold_lists(input, call, |left, right| left || right)),
    on_data("lists_intersect", |input, call| fold_lists(input, call, |left, right| left && right)),
    on_data("lists_difference", |input, call| fold_lists(input, call, |left, right| left && !right)),
    on_data("lists_symmetric_difference", |input, call| fold_lists(input, call, |left, right| left != right)),
    on_data("keep_keys", |input, call| select_keys(&input, call, true)),
    on_data("remove_keys", |input, call| select_keys(&input, call, false)),
    on_data("replace_keys", replace_keys),
];

fn mappings(input: &Value) -> Result<Vec<Map>> {
    let refuse =
        || Diagnostic::new(format!("expected a list of dictionaries, got a {} that is not one", input.type_name()));
    let items = data::items(Some(input).filter(|input| data::is_sequence(input)).ok_or_else(refuse)?)?;
    items.iter().map(|item| data::shallow(item)?.as_map().cloned().ok_or_else(refuse)).collect()
}

fn groupby_as_dict(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let (attribute, mut grouped) = (data::hashable(&call.bind(["attribute"])?[0].value())?, Map::new());
    for (index, record) in mappings(&input)?.into_iter().enumerate() {
        let refuse = || Diagnostic::new(format!("Attribute not contained in element #{index} of sequence"));
        let key = data::hashable(record.get_by_value(&attribute).ok_or_else(refuse)?)?;
        if grouped.insert(key.clone(), record).is_some() {
            return Err(Diagnostic::new(format!("Multiple sequence entries have attribute value {}", key.repr())));
        }
    }
    Ok(grouped.into())
}

fn lists_mergeby(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let merge = Merge::new(&call.keyword("recursive"), &call.keyword("list_merge"))?;
    let mut terms = call.take_positional();
    let index = terms.pop().filter(|index| index.as_str().is_some());
    let index = index.ok_or_else(|| Diagnostic::new("the last argument must name the attribute to merge by"))?;
    let mut lists = Vec::new();
    for term in [input].into_iter().chain(terms) {
        let items = data::items(&term)?;
        if items.iter().all(data::is_sequence) { lists.extend_from_slice(&items) } else { lists.push(term) }
    }
    if let [only] = &lists[..] {
        return Ok(only.clone());
    }
    let mut merged = Map::new();
    for record in lists.iter().map(mappings).collect::<Result<Vec<_>>>()?.into_iter().flatten().map(Value::Map) {
        let Some(key) = access::lookup(&record, &index).as_ref().map(data::hashable).transpose()? else { continue };
        let record =
            merged.get_by_value(&key).map_or_else(|| Ok(record.clone()), |older| merge.mappings(older, &record))?;
        merged.insert(key, record);
    }
    sort_by_keys(merged.iter().map(|(key, record)| (key.clone(), record.clone())).collect(), false).map(Value::from)
}

fn sequence(input: &Value) -> Result<data::Items> {
    if data::is_mapping(input) {
        Err(Diagnostic::new("the input must be a list or a string, not a mapping"))
    } else {
        data::items(input)
    }
}

fn counter(input: Value, _: &mut FunctionCall) -> Result<Value> {
    let mut counts = Map::new();
    for item in sequence(&input)?.iter() {
        let count = counts.get_by_value(item).and_then(Value::to_int).unwrap_or(0);
        counts.insert(data::hashable(item)?, count + 1);
    }
    Ok(counts.into())
}

fn accumulate(input: Value, _: &mut FunctionCall) -> Result<Value> {
    let mut totals: Vec<Value> = Vec::new();
    for item in sequence(&input)?.iter() {
        let total = totals
            .last()
            .map_or_else(|| Ok(item.clone()), |total| operators::arithmetic(Operator::Add, total, item))?;
        tracking::spend(data::length(&total).unwrap_or(0) / 4)?;
        totals.push(total);
    }
    Ok(totals.into())
}

fn fold_lists(input: Value, call: &mut FunctionCall, keeps: fn(bool, bool) -> bool) -> Result<Value> {
    let mut lists: Vec<Value> = [input].into_iter().chain(call.take_positional()).collect();
    if call.keyword("flatten").flag() {
        lists = lists
            .iter()
            .map(data::items)
            .collect::<Result<Vec<_>>>()?
            .iter()
            .flat_map(|items| items.to_vec())
            .collect();
    }
    let Some((first, rest)) = lists.split_first() else { return Ok(Vec::new().into()) };
    rest.iter().try_fold(first.clone(), |left, right| {
        Ok(sets::in_input_order(&data::items(&left)?, &data::items(right)?, keeps))
    })
}

fn key_matches(how: &Arg, key: &Value, target: &str) -> Result<bool> {
    let key = key.as_str().unwrap_or_default();
    match how.str_or("equal")? {
        "equal" => Ok(key == target),
        "starts_with" => Ok(key.starts_with(target)),
        "ends_with" => Ok(key.ends_with(target)),
        "regex" => Ok(compile(target, Flags::default())?.match_start(key).map_err(describe)?.is_some()),
        other => Err(Diagnostic::new(format!(
            "The matching_parameter must be one of equal, starts_with, ends_with, regex. Got {other}."
        ))),
    }
}

/// Each mapping with its keys renamed, or dropped where `rename` gives `None`.
fn map_keys(input: &Value, rename: impl Fn(&Value) -> Result<Option<Value>>) -> Result<Value> {
    let entry = |(key, value): (&Value, &Value)| rename(key).transpose().map(|key| Ok((key?, value.clone())));
    mappings(input)?.iter().map(|record| record.iter().filter_map(entry).collect::<Result<Map>>()).collect()
}

fn select_keys(input: &Value, call: &mut FunctionCall, keeps: bool) -> Result<Value> {
    let [target, how] = call.bind(["target", "matching_parameter?"])?;
    let targets = target.value().as_list().map_or_else(|| vec![target.value()], <[Value]>::to_vec);
    map_keys(input, |key| {
        let found = targets.iter().try_fold(false, |found, target| {
            Ok::<_, Diagnostic>(found || key_matches(&how, key, string_input(target)?)?)
        })?;
        Ok((found == keeps).then(|| key.clone()))
    })
}

fn replace_keys(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [target, how] = call.bind(["target", "matching_parameter?"])?;
    let rules = mappings(&target.value())?;
    map_keys(&input, |key| {
        for rule in &rules {
            let (Some(before), Some(after)) = (rule.get("before"), rule.get("after")) else {
                return Err(Diagnostic::new("All dictionaries in target must include attributes: after, before."));
            };
            if key_matches(&how, key, string_input(before)?)? {
                return data::hashable(after).map(Some);
            }
        }
        Ok(Some(key.clone()))
    })
}
