//! Filters that pick from, cut up and combine sequences.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;

use crate::call::{Arg, FunctionCall};
use crate::data::{self, Items, access, objects::Range};
use crate::plugins::{Function, on_lazy};
use crate::stdlib::numbers;
use crate::stdlib::random::Random;
use crate::{limits, tracking};

pub const FILTERS: &[Function] = &[
    on_lazy("length count", |input, _| data::length(&input).map(Value::from)),
    on_lazy("list", |input, _| data::items(&input).map(Value::List)),
    on_lazy("first", |input, _| end(&input, 0, "No first item, sequence was empty.")),
    on_lazy("last", |input, _| end(&input, -1, "No last item, sequence was empty.")),
    on_lazy("reverse", reverse),
    on_lazy("batch", batch),
    on_lazy("slice", slice),
    on_lazy("flatten", flatten_filter),
    on_lazy("zip", zip),
    on_lazy("zip_longest", |input, call| {
        let filler = call.keyword("fillvalue").value();
        Ok(zip_longest(&columns(input, call)?, &filler).into())
    }),
    on_lazy("product", product_filter),
    on_lazy("permutations", |input, call| arrangements(&input, &call.bind(["r?"])?[0], true)),
    on_lazy("combinations", |input, call| arrangements(&input, &call.bind(["r"])?[0], false)),
    on_lazy("random", random),
    on_lazy("shuffle", shuffle),
];

fn end(input: &Value, index: i32, when_empty: &str) -> Result<Value> {
    let is_indexed = data::is_sequence(input) || data::downcast::<Range>(input).is_some() || input.as_str().is_some();
    let sequence = if is_indexed { input } else { &Value::List(data::elements(input)?) };
    Ok(access::lookup(sequence, &index.into()).unwrap_or_else(|| data::undefined(when_empty)))
}

fn reverse(input: Value, _: &mut FunctionCall) -> Result<Value> {
    Ok(match data::as_text(&input) {
        Some(text) => text.chars().rev().collect::<String>().into(),
        None if !data::is_iterable(&input) => {
            return Err(Diagnostic::new(format!(
                "argument must be iterable: '{}' object is not iterable",
                input.type_name()
            )));
        }
        None => data::items(&input)?.iter().rev().cloned().collect(),
    })
}

fn positive(count: &Arg) -> Result<usize> {
    let count = Some(count.size_or(0)?)
        .filter(|count| *count > 0)
        .ok_or_else(|| Diagnostic::new("the count must be at least 1"))?;
    limits::check_items(count)?;
    Ok(count)
}

fn batch(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [size, filler] = call.bind(["linecount", "fill_with?"])?;
    let size = positive(&size)?;
    let row =
        |items: &[Value]| items.iter().chain(filler.given().into_iter().cycle()).take(size).cloned().collect::<Value>();
    data::items(&input)?.chunks(size).map(|items| tracking::check_memory().map(|()| row(items))).collect()
}

fn slice(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [count, filler] = call.bind(["slices", "fill_with?"])?;
    let (items, count) = (data::items(&input)?, positive(&count)?);
    let (size, longer) = (items.len() / count, items.len() % count);
    let start = |column: usize| column * size + column.min(longer);
    let column =
        |column| items[start(column)..start(column + 1)].iter().chain(filler.given().filter(|_| column >= longer));
    Ok((0..count).map(|index| column(index).cloned().collect::<Value>()).collect())
}

/// `levels` of `None` means all.
pub fn flatten(input: &Value, levels: Option<i64>, skips_nulls: bool) -> Result<Vec<Value>> {
    fn add(flat: &mut Vec<Value>, input: &Value, levels: Option<i64>, skips_nulls: bool, depth: usize) -> Result<()> {
        limits::check_nesting(depth)?;
        tracking::spend(1)?;
        for item in data::items(input)?.iter() {
            if data::is_spread(item) && levels.is_none_or(|levels| levels > depth as i64) {
                add(flat, item, levels, skips_nulls, depth + 1)?;
            } else if !skips_nulls || !(item.is_none() || matches!(item.as_str(), Some("None" | "null"))) {
                flat.push(item.clone());
            }
        }
        limits::check_items(flat.len())
    }
    let mut flat = Vec::new();
    add(&mut flat, input, levels, skips_nulls, 0)?;
    Ok(flat)
}

fn flatten_filter(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [levels, skips_nulls] = call.bind(["levels?", "skip_nulls?"])?;
    let levels =
        levels.given().map(|given| given.to_int().ok_or_else(|| levels.wrong_type("an integer"))).transpose()?;
    flatten(&input, levels, skips_nulls.flag_or(true)).map(Value::from)
}

fn columns(input: Value, call: &mut FunctionCall) -> Result<Vec<Items>> {
    [input].iter().chain(&call.take_positional()).map(data::items).collect()
}

pub fn zip_longest(columns: &[Items], filler: &Value) -> Vec<Value> {
    let row = |index| data::tuple(columns.iter().map(|column| column.get(index).unwrap_or(filler)).cloned());
    (0..columns.iter().map(|column| column.len()).max().unwrap_or(0)).map(row).collect()
}

fn zip(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let (is_strict, columns) = (call.keyword("strict").flag(), columns(input, call)?);
    if is_strict && let Some(index) = columns.iter().position(|column| column.len() != columns[0].len()) {
        let size = if columns[index].len() > columns[0].len() { "longer" } else { "shorter" };
        let earlier = if index == 1 { "argument 1".into() } else { format!("arguments 1-{index}") };
        return Err(Diagnostic::new(format!("zip() argument {} is {size} than {earlier}", index + 1)));
    }
    let row = |index| data::tuple(columns.iter().map(|column: &Items| &column[index]).cloned());
    Ok((0..columns.iter().map(|column| column.len()).min().unwrap_or(0)).map(row).collect())
}

pub fn product(columns: &[Items]) -> Result<Vec<Vec<Value>>> {
    let count = columns.iter().fold(1_usize, |count, column| count.saturating_mul(column.len()));
    limits::check_items(count.saturating_mul(columns.len()))?;
    let row = |mut number: usize| {
        let mut row = vec![Value::None; columns.len()];
        for (cell, column) in row.iter_mut().zip(columns).rev() {
            *cell = column[number % column.len()].clone();
            number /= column.len();
        }
        row
    };
    Ok((0..count).map(row).collect())
}

fn product_filter(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let refuse = |_| Diagnostic::new("repeat argument cannot be negative");
    let (repeat, columns) =
        (usize::try_from(call.keyword("repeat").int_or(1)?).map_err(refuse)?, columns(input, call)?);
    let width = columns.len().saturating_mul(repeat);
    limits::check_items(width)?;
    Ok(product(&columns.iter().cycle().take(width).cloned().collect::<Vec<_>>())?
        .into_iter()
        .map(data::tuple)
        .collect())
}

fn arrangements(input: &Value, size: &Arg, order_matters: bool) -> Result<Value> {
    let items = data::items(input)?;
    let size =
        usize::try_from(size.int_or(items.len() as i64)?).map_err(|_| Diagnostic::new("r must be non-negative"))?;
    let mut rows = vec![Vec::<usize>::new(); usize::from(size <= items.len())];
    for filled in 0..size.min(items.len()) {
        let mut longer = Vec::new();
        for row in &rows {
            let choices = if order_matters {
                0..items.len()
            } else {
                row.last().map_or(0, |last| last + 1)..items.len() + filled + 1 - size
            };
            longer.extend(choices.filter(|next| !row.contains(next)).map(|next| [row, &[next][..]].concat()));
            limits::check_items(longer.len() * (filled + 1))?;
        }
        tracking::spend(longer.len() * filled / 8)?;
        rows = longer;
    }
    Ok(rows.iter().map(|row| data::tuple(row.iter().map(|index| items[*index].clone()))).collect())
}

fn random(input: Value, call: &mut FunctionCall) -> Result<Value> {
    call.settle()?;
    let [start, step, seed] = call.bind(["start?", "step?", "seed?"])?;
    let mut random = Random::new(seed.given())?;
    if let Some(end) = numbers::as_big(&input) {
        let (start, step) = (start.int_or(0)?, Some(step.int_or(1)?).filter(|step| *step != 0).unwrap_or(1));
        let count = num_integer::Integer::div_ceil(&(&end - start), &step.into());
        if count <= 0.into() {
            let step = if step == 1 { String::new() } else { format!(", {step}") };
            return Err(Diagnostic::new(format!("empty range in randrange({start}, {end}{step})")));
        }
        return Ok((random.below(&count)? * step + start).into());
    }
    if !data::is_iterable(&input) || data::is_mapping(&input) {
        return Err(Diagnostic::new("random can only be used on sequences and integers"));
    }
    if start.flag() || step.flag() {
        return Err(Diagnostic::new("start and step can only be used with integer values"));
    }
    match data::downcast::<Range>(&input).filter(|range| range.len() > 0) {
        Some(range) => Ok(range.nth(usize::try_from(random.below(&range.len().into())?).unwrap_or(0))),
        None => random.choice(&data::elements(&input)?).cloned(),
    }
}

fn shuffle(input: Value, call: &mut FunctionCall) -> Result<Value> {
    call.settle()?;
    let [seed] = call.bind(["seed?"])?;
    if !data::is_iterable(&input) {
        return Ok(input);
    }
    let mut items = data::items(&input)?.to_vec();
    Random::new(seed.given().filter(|seed| seed.is_truthy()))?.shuffle(&mut items)?;
    Ok(items.into())
}
