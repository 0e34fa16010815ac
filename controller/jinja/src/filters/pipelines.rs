//! Filters that map, select, sort and sum up the items of a sequence, often by one attribute.

use std::cmp::Ordering;

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use foldhash::HashSet;

use crate::call::{Arg, FunctionCall};
use crate::context::BoundPlugin;
use crate::data::{self, Items, objects::NamedTuple};
use crate::operator::Operator;
use crate::plugin_kind::PluginKind;
use crate::plugins::{Function, on_lazy};
use crate::stdlib::containers::sort_by_keys;
use crate::stdlib::methods;
use crate::stdlib::operators;
use crate::stdlib::strings;
use crate::{limits, tracking};

pub const FILTERS: &[Function] = &[
    on_lazy("map", map),
    on_lazy("select", |input, call| select(&input, call, false, true)),
    on_lazy("reject", |input, call| select(&input, call, false, false)),
    on_lazy("selectattr", |input, call| select(&input, call, true, true)),
    on_lazy("rejectattr", |input, call| select(&input, call, true, false)),
    on_lazy("join", join),
    on_lazy("sum", sum),
    on_lazy("sort", sort),
    on_lazy("dictsort", dictsort),
    on_lazy("groupby", groupby),
    on_lazy("unique", unique),
    on_lazy("min", |input, call| extreme(&input, call, Ordering::Less)),
    on_lazy("max", |input, call| extreme(&input, call, Ordering::Greater)),
];

/// A way into an item, such as `address.0.port`.
struct Path(Vec<Value>);

impl Path {
    fn new(attribute: Option<&Value>) -> Self {
        let key = |part: &str| match part.parse::<u64>() {
            Ok(index) if !part.starts_with('+') => Value::from(index),
            _ => part.into(),
        };
        Self(match attribute.and_then(data::as_text) {
            Some(dotted) => dotted.split('.').map(key).collect(),
            None => attribute.into_iter().cloned().collect(),
        })
    }

    fn follow(&self, item: &Value) -> Result<Value> {
        self.0.iter().try_fold(item.clone(), |value, key| methods::item(&value, key))
    }

    /// Plain, for comparing.
    fn key(&self, item: &Value, case_sensitive: &Arg) -> Result<Value> {
        tracking::check_memory()?;
        Ok(fold_case(data::settle(&self.follow(item)?)?, case_sensitive))
    }
}

fn fold_case(key: Value, case_sensitive: &Arg) -> Value {
    match key.as_str() {
        Some(text) if !case_sensitive.flag() => text.to_lowercase().into(),
        _ => key,
    }
}

/// Jinja takes any false value for an empty sequence here.
fn lenient_elements(input: &Value) -> Result<Items> {
    let items = if data::truthy(input)? { data::elements(input)? } else { Items::default() };
    tracking::spend(items.len() / 4)?;
    Ok(items)
}

/// The filter or test named by the first argument, with the other arguments.
fn named_function<'a>(kind: PluginKind, call: &mut FunctionCall<'a>) -> Result<BoundPlugin<'a>> {
    let name = data::text(&call.positional.remove(0))?;
    let (positional, named) = (call.take_positional(), std::mem::take(&mut call.named));
    Ok(call.context.bind_plugin(kind, name, positional, named))
}

fn or_default(value: Value, default: &Arg) -> Value {
    match default.given() {
        Some(default) if data::is_undefined(&value) => default.clone(),
        _ => value,
    }
}

fn map(input: Value, call: &mut FunctionCall) -> Result<Value> {
    // `map('map', 'map', ...)` recurses once for each argument.
    let _level = tracking::descend()?;
    if !call.positional.is_empty() {
        let filter = named_function(PluginKind::Filter, call)?;
        return lenient_elements(&input)?.iter().map(filter).collect();
    }
    if call.named.iter().all(|(name, _)| &**name != "attribute") {
        return Err(Diagnostic::new("map requires a filter argument").hint("Name a filter, or pass attribute=."));
    }
    let [attribute, default] = call.bind(["attribute", "default?"])?;
    let path = Path::new(attribute.given());
    lenient_elements(&input)?.iter().map(|item| Ok(or_default(path.follow(item)?, &default))).collect()
}

fn select(input: &Value, call: &mut FunctionCall, by_attribute: bool, keeps: bool) -> Result<Value> {
    if by_attribute && call.positional.is_empty() {
        return Err(Diagnostic::new("Missing parameter for attribute name"));
    }
    let path = Path::new(by_attribute.then(|| call.positional.remove(0)).as_ref());
    let test = (!call.positional.is_empty()).then(|| named_function(PluginKind::Test, call)).transpose()?;
    let mut kept = Vec::new();
    for item in lenient_elements(input)?.iter() {
        let subject = path.follow(item)?;
        let verdict = test.as_ref().map_or_else(|| Ok(subject.clone()), |test| test(&subject))?;
        if data::truthy(&verdict)? == keeps {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

fn join(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [separator, attribute] = call.bind(["d?", "attribute?"])?;
    let (path, mut size) = (Path::new(attribute.given()), 0);
    let part = |item: &Value| {
        let text = data::text(&path.follow(item)?)?;
        size += text.len();
        limits::check_text(size).map(|()| text)
    };
    strings::join(&data::elements(&input)?.iter().map(part).collect::<Result<Vec<_>>>()?, &separator.text_or("")?)
        .map(Value::from)
}

fn sum(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [attribute, start] = call.bind(["attribute?", "start?"])?;
    let (path, start) = (Path::new(attribute.given()), start.or(0));
    let terms = data::elements(&input)?.iter().map(|item| path.follow(item)).collect::<Result<Vec<_>>>()?;
    if start.as_str().is_some() {
        return Err(Diagnostic::new("sum() can't sum strings [use ''.join(seq) instead]").hint("Use 'join'."));
    }
    if data::is_list(&start) && terms.iter().all(data::is_list) {
        let mut joined = Vec::new();
        for list in [&start].into_iter().chain(&terms) {
            joined.extend_from_slice(&data::elements(list)?);
            limits::check_items(joined.len())?;
        }
        return Ok(joined.into());
    }
    // Python keeps what each addition of floats rounds away, and adds it at the end.
    let mut lost = 0.0;
    let total = terms.iter().try_fold(start, |total, term| {
        let next = operators::arithmetic(Operator::Add, &total, term)?;
        if let (Value::Float(total), Value::Float(term), Value::Float(next)) = (&total, term, &next) {
            lost += if total.abs() >= term.abs() { (total - next) + term } else { (term - next) + total };
        }
        Ok::<_, Diagnostic>(next)
    })?;
    Ok(match total {
        Value::Float(total) if lost.is_finite() => Value::Float(total + lost),
        other => other,
    })
}

fn sort(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [reverse, case_sensitive, attribute] = call.bind(["reverse?", "case_sensitive?", "attribute?"])?;
    let paths: Vec<Path> = match attribute.str() {
        Ok(names) => names.split(',').map(|name| Path::new(Some(&name.into()))).collect(),
        Err(_) => vec![Path::new(attribute.given())],
    };
    let items = data::items(&input)?;
    if items.len() < 2 {
        return Ok(Value::List(items));
    }
    let keyed = |item: &Value| {
        Ok((paths.iter().map(|path| path.key(item, &case_sensitive)).collect::<Result<Value>>()?, item.clone()))
    };
    sort_by_keys(items.iter().map(keyed).collect::<Result<_>>()?, reverse.flag()).map(Value::from)
}

fn dictsort(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [case_sensitive, by, reverse] = call.bind(["case_sensitive?", "by?", "reverse?"])?;
    let by_value = match by.str_or("key")? {
        "key" => false,
        "value" => true,
        _ => return Err(Diagnostic::new("You can only sort by either \"key\" or \"value\"")),
    };
    let refuse = || Diagnostic::new(format!("'{}' object has no attribute 'items'", input.type_name()));
    let keyed = |(key, value): (&Value, &Value)| {
        let order = fold_case(data::settle(if by_value { value } else { key })?, &case_sensitive);
        Ok((order, data::tuple([key.clone(), value.clone()])))
    };
    sort_by_keys(data::entries(&input)?.ok_or_else(refuse)?.iter().map(keyed).collect::<Result<_>>()?, reverse.flag())
        .map(Value::from)
}

fn groupby(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [attribute, default, case_sensitive] = call.bind(["attribute", "default?", "case_sensitive?"])?;
    let path = Path::new(attribute.given());
    let mut groups = indexmap::IndexMap::<Value, (Value, Vec<Value>)>::new();
    for item in data::items(&input)?.iter() {
        let name = data::settle(&or_default(path.follow(item)?, &default))?;
        groups.entry(fold_case(name.clone(), &case_sensitive)).or_insert((name, Vec::new())).1.push(item.clone());
    }
    let keyed = groups.into_iter().map(|(key, (name, members))| {
        (key, data::object(NamedTuple { names: &["grouper", "list"], items: vec![name, members.into()] }))
    });
    sort_by_keys(keyed.collect(), false).map(Value::from)
}

fn unique(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [case_sensitive, attribute] = call.bind(["case_sensitive?", "attribute?"])?;
    let (path, items) = (Path::new(attribute.given()), data::items(&input)?);
    let keys = items.iter().map(|item| path.key(item, &case_sensitive)).collect::<Result<Vec<_>>>();
    let unhashable = keys.iter().flatten().find(|key| matches!(key, Value::List(_) | Value::Map(_)));
    // With a list or mapping among the keys, Ansible falls back to comparing whole items exactly.
    let keys = match unhashable {
        None => keys?,
        Some(_) if attribute.given().is_none() && case_sensitive.given().is_none_or(Value::is_truthy) => {
            items.iter().map(data::settle).collect::<Result<_>>()?
        }
        Some(key) => {
            return Err(Diagnostic::new(format!("unhashable type: '{}'", key.type_name())).context(
                "Jinja2's unique filter failed and we cannot fall back to Ansible's version as it does not support \
                 the parameters supplied",
            ));
        }
    };
    let mut seen = HashSet::default();
    Ok(items.iter().zip(keys).filter_map(|(item, key)| seen.insert(key).then(|| item.clone())).collect())
}

fn extreme(input: &Value, call: &mut FunctionCall, wanted: Ordering) -> Result<Value> {
    let [case_sensitive, attribute] = call.bind(["case_sensitive?", "attribute?"])?;
    let (path, symbol) = (Path::new(attribute.given()), if wanted.is_lt() { "<" } else { ">" });
    let mut best: Option<(Value, Value)> = None;
    for item in data::items(input)?.iter() {
        let key = path.key(item, &case_sensitive)?;
        if best.as_ref().map_or(Ok(Some(wanted)), |(best, _)| operators::order(&key, best, symbol))? == Some(wanted) {
            best = Some((key, item.clone()));
        }
    }
    Ok(best.map_or_else(|| data::undefined("No aggregated item, sequence was empty."), |(_, item)| item))
}
