//! Filters that merge mappings, and turn them into lists and back.

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};

use super::sequences::flatten;
use crate::call::{Arg, FunctionCall};
use crate::data::{self, access};
use crate::limits;
use crate::plugins::{Function, on_lazy, rearranging};
use crate::stdlib::operators;

pub const FILTERS: &[Function] = &[
    rearranging("combine", combine),
    on_lazy("items", items),
    on_lazy("dict2items", dict2items),
    on_lazy("items2dict", items2dict),
    on_lazy("rekey_on_member", rekey_on_member),
    on_lazy("subelements", subelements),
];

#[derive(Clone, Copy, PartialEq)]
enum ListMerge {
    Replace,
    Keep,
    /// `without_repeats` drops the old items that the new list has too.
    Join {
        new_first: bool,
        without_repeats: bool,
    },
}

/// The rules of `combine`.
pub struct Merge {
    recursive: bool,
    lists: ListMerge,
}

impl Merge {
    pub fn new(recursive: &Arg, lists: &Arg) -> Result<Self> {
        let lists = match &*lists.text_or("replace")? {
            "replace" => ListMerge::Replace,
            "keep" => ListMerge::Keep,
            name @ ("append" | "prepend" | "append_rp" | "prepend_rp") => {
                ListMerge::Join { new_first: name.starts_with("prepend"), without_repeats: name.ends_with("_rp") }
            }
            _ => {
                return Err(Diagnostic::new(
                    "merge_hash: 'list_merge' argument can only be equal to 'replace', 'keep', 'append', 'prepend', 'append_rp' or 'prepend_rp'",
                ));
            }
        };
        Ok(Self { recursive: recursive.flag(), lists })
    }

    pub fn mappings(&self, old: &Value, new: &Value) -> Result<Value> {
        self.nested(old, new, 0)
    }

    fn nested(&self, old: &Value, new: &Value, depth: usize) -> Result<Value> {
        limits::check_nesting(depth)?;
        let (Some(base), Some(entries)) = (data::entries(&data::whole(old)?)?, data::entries(new)?) else {
            let (old, new) = (old.type_name(), new.type_name());
            return Err(Diagnostic::new(format!(
                "failed to combine variables, expected dicts but got a '{old}' and a '{new}'."
            )));
        };
        // Ansible does not join the lists of two mappings that are equal.
        if matches!(self.lists, ListMerge::Join { .. }) && operators::equal(old, new).unwrap_or(false) {
            return Ok(entries.into());
        }
        let mut changes = entries.clone();
        for (key, new) in &entries {
            let value = match base.get_by_value(key) {
                Some(old) if self.recursive && data::is_mapping(old) && data::is_mapping(new) => {
                    self.nested(old, new, depth + 1)?
                }
                Some(old) if data::is_list(old) && data::is_list(new) => self.join(old, new)?,
                _ => continue,
            };
            changes.insert(key.clone(), value);
        }
        Ok(base.updated(&changes).into())
    }

    fn join(&self, old: &Value, new: &Value) -> Result<Value> {
        let ListMerge::Join { new_first, without_repeats } = self.lists else {
            return Ok(if self.lists == ListMerge::Keep { old } else { new }.clone());
        };
        let mut kept = data::elements(&data::whole(old)?)?;
        if without_repeats {
            let is_new = |item: &Value| operators::contains(new, item);
            let others =
                kept.iter().filter_map(|item| is_new(item).map(|is_new| (!is_new).then(|| item.clone())).transpose());
            kept = others.collect::<Result<_>>()?;
        }
        let new = data::elements(new)?;
        limits::check_items(kept.len() + new.len())?;
        Ok(if new_first { new.joined(&kept) } else { kept.joined(&new) }.into())
    }
}

fn combine(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let merge = Merge::new(&call.keyword("recursive"), &call.keyword("list_merge"))?;
    if !call.named.is_empty() {
        return Err(Diagnostic::new("'recursive' and 'list_merge' are the only valid keyword arguments"));
    }
    let all = flatten(&[input].into_iter().chain(call.take_positional()).collect(), Some(1), true)?;
    // From the right, as in Ansible. It shows when a later mapping is not recursive where an earlier one is.
    let mut rest = all.iter().rev();
    let last = rest.next().cloned().unwrap_or_else(|| Map::new().into());
    rest.try_fold(last, |newer, older| merge.mappings(older, &newer))
}

fn items(input: Value, _: &mut FunctionCall) -> Result<Value> {
    let entries = data::entries(&input)?.ok_or_else(|| Diagnostic::new("Can only get item pairs from a mapping."))?;
    Ok(entries.iter().map(|(key, value)| data::tuple([key.clone(), value.clone()])).collect())
}

fn field_names(call: &mut FunctionCall) -> Result<[Value; 2]> {
    let [key, value] = call.bind(["key_name?", "value_name?"])?;
    Ok([data::hashable(&key.or("key"))?, data::hashable(&value.or("value"))?])
}

fn dict2items(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let names = field_names(call)?;
    let refuse =
        || Diagnostic::new(format!("dict2items requires a dictionary, got <class '{}'> instead.", input.type_name()));
    let item =
        |(key, value): (&Value, &Value)| names.iter().cloned().zip([key.clone(), value.clone()]).collect::<Map>();
    Ok(data::entries(&input)?.ok_or_else(refuse)?.iter().map(item).collect())
}

fn items2dict(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [key, value] = field_names(call)?;
    if !data::is_sequence(&input) {
        return Err(Diagnostic::new(format!(
            "items2dict requires a list, got <class '{}'> instead.",
            input.type_name()
        )));
    }
    let entry = |item: &Value| match access::lookup(item, &key).zip(access::lookup(item, &value)) {
        Some((key, value)) => Ok((data::hashable(&key)?, data::into_defined(value)?)),
        None if !data::is_mapping(item) => Err(Diagnostic::new(format!(
            "items2dict requires a list of dictionaries, got {} instead.",
            data::repr(&input)?
        ))),
        None => Err(Diagnostic::new(format!(
            "items2dict requires each dictionary in the list to contain the keys '{key}' and '{value}', got {} instead.",
            data::repr(&input)?
        ))),
    };
    data::items(&input)?.iter().map(entry).collect::<Result<Map>>().map(Value::Map)
}

/// The items of a list, or the values of a mapping.
fn records(input: &Value, refusal: &str) -> Result<Vec<Value>> {
    match data::entries(input)? {
        Some(map) => Ok(map.values().cloned().collect()),
        None if data::is_sequence(input) => Ok(data::items(input)?.to_vec()),
        None => Err(Diagnostic::new(refusal)),
    }
}

fn rekey_on_member(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [member, duplicates] = call.bind(["key", "duplicates?"])?;
    let overwrites = match duplicates.str_or("error")? {
        "overwrite" => true,
        "error" => false,
        other => {
            return Err(Diagnostic::new(format!(
                "duplicates parameter to rekey_on_member has unknown value '{other}'"
            )));
        }
    };
    let (member, mut rekeyed) = (data::hashable(&member.value())?, Map::new());
    for record in records(&input, "Type is not a valid list, set, or dict")? {
        if !data::is_mapping(&record) {
            return Err(Diagnostic::new("List item is not a valid dict"));
        }
        let key = access::lookup(&record, &member)
            .ok_or_else(|| Diagnostic::new(format!("Key {} was not found.", member.repr())))?;
        let key = data::hashable(&key)?;
        if rekeyed.insert(key.clone(), record).is_some() && !overwrites {
            return Err(Diagnostic::new(format!("Key {} is not unique, cannot convert to dict.", key.repr())));
        }
    }
    Ok(rekeyed.into())
}

fn subelements(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [path, skips_missing] = call.bind(["subelements", "skip_missing?"])?;
    let keys: Vec<Value> = match data::settle(&path.value())? {
        Value::Str(dotted) => dotted.split('.').map(Value::from).collect(),
        Value::List(keys) => keys.to_vec(),
        _ => return Err(Diagnostic::new("subelements must be a list or a string")),
    };
    let mut pairs = Vec::new();
    'records: for record in records(&input, "obj must be a list of dicts or a nested dict")? {
        let mut found = record.clone();
        for key in &keys {
            found = match access::lookup(&found, key) {
                Some(inner) => data::into_defined(inner)?,
                None if !data::is_mapping(&found) => {
                    return Err(Diagnostic::new(format!(
                        "the key {key} should point to a dictionary, got '{}'",
                        data::text(&found)?
                    )));
                }
                None if skips_missing.flag() => continue 'records,
                None => {
                    return Err(Diagnostic::new(format!(
                        "could not find {} key in iterated item {}",
                        key.repr(),
                        data::repr(&found)?
                    )));
                }
            };
        }
        if !data::is_list(&found) {
            let key = keys.last().map(Value::repr).unwrap_or_default();
            return Err(Diagnostic::new(format!("the key {key} should point to a list, got {}", data::repr(&found)?)));
        }
        pairs.extend(data::items(&found)?.iter().map(|item| data::tuple([record.clone(), item.clone()])));
        limits::check_items(pairs.len())?;
    }
    Ok(pairs.into())
}
