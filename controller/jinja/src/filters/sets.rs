//! Lists taken as sets.

use base::diagnostic::Result;
use base::value::Value;
use foldhash::HashSet;

use crate::call::FunctionCall;
use crate::data;
use crate::plugins::{Function, on_data};
use crate::stdlib::set_order::IntegerSet;

pub const FILTERS: &[Function] = &[
    on_data("union", |input, call| combine(&input, call, IntegerSet::union, |left, right| left || right)),
    on_data("intersect", |input, call| combine(&input, call, IntegerSet::intersection, |left, right| left && right)),
    on_data("difference", |input, call| combine(&input, call, IntegerSet::difference, |left, right| left && !right)),
    on_data("symmetric_difference", |input, call| {
        combine(&input, call, IntegerSet::symmetric_difference, |left, right| left != right)
    }),
];

fn integers(items: &[Value]) -> Option<IntegerSet> {
    items.iter().map(|item| if let Value::Int(number) = item { i64::try_from(*number).ok() } else { None }).collect()
}

/// Integers come in Python's order. For strings that changes from run to run, so all else keeps the order of the input.
fn combine(
    input: &Value,
    call: &mut FunctionCall,
    on_integers: fn(&IntegerSet, &IntegerSet) -> IntegerSet,
    keeps: fn(bool, bool) -> bool,
) -> Result<Value> {
    let (left, right) = (data::items(input)?, data::items(&call.bind(["b"])?[0].value())?);
    if let (Some(left), Some(right)) = (integers(&left), integers(&right)) {
        return Ok(on_integers(&left, &right).members().collect());
    }
    // A loop that adds to a set gives a long left side, which is shared and not read again.
    if keeps(true, true) && keeps(true, false) && left.len() > 8 * right.len() && left.is_long_set() {
        let is_new = |item: &&Value| !left.indexed_contains(item).unwrap_or_else(|| left.contains(item));
        let new: indexmap::IndexSet<&Value> = right.iter().filter(is_new).collect();
        return Ok(left.joined(&new.into_iter().cloned().collect()).into());
    }
    Ok(in_input_order(&left, &right, keeps))
}

/// The items, each once, for which `keeps` holds, given whether they are in the left and in the right list.
pub fn in_input_order(left: &[Value], right: &[Value], keeps: fn(bool, bool) -> bool) -> Value {
    let [in_left, in_right] = [left, right].map(|items| items.iter().collect::<HashSet<_>>());
    let mut seen = HashSet::default();
    let is_kept = |item: &&Value| keeps(in_left.contains(item), in_right.contains(item));
    left.iter().chain(right).filter(is_kept).filter(|item| seen.insert(*item)).cloned().collect()
}
