//! Python's operators.

use std::cmp::Ordering;

use base::diagnostic::{Diagnostic, Result};
use base::value::{List, Value};

use super::{datetime, numbers, percent};
use crate::data::lazy::Lazy;
use crate::data::mutable::Mutable;
use crate::data::objects::{Blank, Markup, Range, TimeOfDay};
use crate::data::timedelta::TimeDelta;
use crate::data::{access, as_text, defined, downcast, elements, hashable, is_sequence, length, settle, whole};
use crate::operator::{Comparison, Operator};
use crate::{limits, tracking};

fn symbol(operator: Operator) -> &'static str {
    match operator {
        Operator::Add => "+",
        Operator::Subtract => "-",
        Operator::Multiply => "*",
        Operator::Divide => "/",
        Operator::FloorDivide => "//",
        Operator::Remainder => "%",
        Operator::Power => "** or pow()",
    }
}

pub fn arithmetic(operator: Operator, left: &Value, right: &Value) -> Result<Value> {
    let (left, right) = (defined(left)?, defined(right)?);
    if let Some(result) =
        numbers::arithmetic(operator, left, right).or_else(|| datetime::arithmetic(operator, left, right))
    {
        return result;
    }
    Blank::refuse(left)?;
    let result = match operator {
        Operator::Add => join(left, right)?,
        Operator::Multiply if numbers::is_number(left) => repeat(right, left)?,
        Operator::Multiply => repeat(left, right)?,
        Operator::Remainder => {
            as_text(left).map(|pattern| percent::format(pattern, right)).transpose()?.map(Value::from)
        }
        _ => None,
    };
    result.ok_or_else(|| {
        let (symbol, left, right) = (symbol(operator), left.type_name(), right.type_name());
        Diagnostic::new(format!("unsupported operand type(s) for {symbol}: '{left}' and '{right}'"))
    })
}

fn join(left: &Value, right: &Value) -> Result<Option<Value>> {
    if let (Some(first), Some(second)) = (as_text(left), as_text(right)) {
        limits::check_text(first.len() + second.len())?;
        return Ok(Some(match (left, right) {
            (Value::Str(_), Value::Str(_)) => [first.as_str(), second].concat().into(),
            _ => Markup::value([Markup::escape(left)?.as_str(), &Markup::escape(right)?].concat()),
        }));
    }
    let kind = left.type_name();
    if kind != right.type_name() && matches!(kind, "str" | "list" | "tuple") {
        let error = Diagnostic::new(format!("can only concatenate {kind} (not \"{}\") to {kind}", right.type_name()));
        return Err(if kind == "str" {
            error.hint("Join text with '~', or convert it with '| int' to add.")
        } else {
            error
        });
    }
    let both =
        |first: &List, second: &List| limits::check_items(first.len() + second.len()).map(|()| first.joined(second));
    Ok(match (whole(left)?, whole(right)?) {
        (Value::List(first), Value::List(second)) => Some(Value::List(both(&first, &second)?)),
        (Value::Tuple(first), Value::Tuple(second)) => Some(Value::Tuple(both(&first, &second)?)),
        (Value::Bytes(first), Value::Bytes(second)) => {
            limits::check_text(first.len() + second.len())?;
            Some(Value::Bytes([first, second].concat().into()))
        }
        _ => None,
    })
}

fn repeat(sequence: &Value, count: &Value) -> Result<Option<Value>> {
    if as_text(sequence).is_none() && !is_sequence(sequence) {
        return Ok(None);
    }
    let refuse = |_| Diagnostic::new(format!("can't multiply sequence by non-int of type '{}'", count.type_name()));
    let count = usize::try_from(crate::data::index(count).map_err(refuse)?).unwrap_or(0);
    if let Some(text) = as_text(sequence) {
        limits::check_text(text.len().saturating_mul(count))?;
        return Ok(Some(text.repeat(count).into()));
    }
    let items = elements(sequence)?;
    let total = items.len().saturating_mul(count);
    limits::check_items(total)?;
    let repeated = items.iter().cycle().take(total).cloned();
    Ok(Some(if crate::data::is_list(sequence) { repeated.collect() } else { crate::data::tuple(repeated) }))
}

pub fn negate(value: &Value) -> Result<Value> {
    match defined(value)? {
        Value::Float(number) => Ok(Value::Float(-number)),
        _ => arithmetic(Operator::Multiply, value, &Value::Int(-1))
            .ok()
            .filter(|result| numbers::is_number(result) || downcast::<TimeDelta>(result).is_some())
            .ok_or_else(|| Diagnostic::new(format!("bad operand type for unary -: '{}'", value.type_name()))),
    }
}

pub fn equal(left: &Value, right: &Value) -> Result<bool> {
    let is_scalar =
        |value: &Value| !matches!(value, Value::Object(_) | Value::List(_) | Value::Tuple(_) | Value::Map(_));
    let (left, right) = (defined(left)?, defined(right)?);
    if is_scalar(left) && is_scalar(right) {
        return Ok(left == right);
    }
    if let (Some(left), Some(right)) = (downcast::<TimeDelta>(left), downcast::<TimeDelta>(right)) {
        return Ok(left == right);
    }
    match (left.type_name(), right.type_name()) {
        ("time", "time") => Ok(order(left, right, "==").ok() == Some(Some(Ordering::Equal))),
        ("Undefined", "Undefined") => Ok(true),
        ("range", "range") => Ok(elements(left)? == elements(right)?),
        // Comparing sizes first leaves the parts unrendered in `x == []` and `x != ''`.
        _ if length(left).ok() != length(right).ok() => Ok(false),
        _ if (is_scalar(left) || is_scalar(right)) && as_text(left).and(as_text(right)).is_none() => Ok(false),
        _ => Ok(settle(left)? == settle(right)?),
    }
}

/// The order of two plain values. `None` if one is NaN.
pub fn order(left: &Value, right: &Value, symbol: &str) -> Result<Option<Ordering>> {
    if let Some(ordering) = left.compare(right) {
        return Ok(Some(ordering));
    }
    if let (Some(left), Some(right)) = (downcast::<TimeDelta>(left), downcast::<TimeDelta>(right)) {
        return Ok(Some(left.microseconds.cmp(&right.microseconds)));
    }
    if let (Some(left), Some(right)) = (downcast::<TimeOfDay>(left), downcast::<TimeOfDay>(right)) {
        return order(&Value::DateTime(left.moment), &Value::DateTime(right.moment), symbol);
    }
    match (left, right) {
        _ if numbers::is_number(left) && numbers::is_number(right) => Ok(None),
        (Value::List(first), Value::List(second)) | (Value::Tuple(first), Value::Tuple(second)) => {
            let differing = first.iter().zip(second.iter()).find(|(left, right)| left != right);
            differing.map_or(Ok(None), |(left, right)| order(left, right, symbol))
        }
        (Value::DateTime(_), Value::DateTime(_)) => {
            Err(Diagnostic::new("can't compare offset-naive and offset-aware datetimes"))
        }
        _ => {
            let (left, right) = (left.type_name(), right.type_name());
            let error =
                Diagnostic::new(format!("'{symbol}' not supported between instances of '{left}' and '{right}'"));
            let mixes_text =
                [left, right].contains(&"str") && [left, right].iter().any(|kind| matches!(*kind, "int" | "float"));
            Err(if mixes_text {
                error.hint("Convert the text with '| int' or '| float', or use 'is version'.")
            } else {
                error
            })
        }
    }
}

pub fn compare(comparison: Comparison, left: &Value, right: &Value) -> Result<bool> {
    let ordered =
        |symbol, accept: fn(Ordering) -> bool| Ok(order(&settle(left)?, &settle(right)?, symbol)?.is_some_and(accept));
    match comparison {
        Comparison::Equal => equal(left, right),
        Comparison::NotEqual => equal(left, right).map(|equal| !equal),
        Comparison::Less => ordered("<", Ordering::is_lt),
        Comparison::LessOrEqual => ordered("<=", Ordering::is_le),
        Comparison::Greater => ordered(">", Ordering::is_gt),
        Comparison::GreaterOrEqual => ordered(">=", Ordering::is_ge),
        Comparison::In => contains(right, left),
        Comparison::NotIn => contains(right, left).map(|found| !found),
    }
}

/// `None` if the items have to be compared one by one.
fn indexed_contains(list: &Value, wanted: &Value) -> Option<bool> {
    let as_data = |value: &Value| {
        let content = match (downcast::<Lazy>(value), downcast::<Mutable>(value)) {
            (Some(lazy), _) => Some(lazy.stored().clone()).filter(crate::data::is_plain)?,
            (_, Some(mutable)) => mutable.inspect(Value::clone),
            _ => value.clone(),
        };
        content.summary().is_finished().then_some(content)
    };
    let (Value::List(items), wanted) = (as_data(list)?, as_data(wanted)?) else { return None };
    let found = items.indexed_contains(&wanted)?;
    if items.summary().holds_secret_value() || wanted.holds_secret() {
        tracking::note_secret();
    }
    Some(found)
}

pub fn contains(container: &Value, wanted: &Value) -> Result<bool> {
    if let Some(text) = as_text(defined(container)?) {
        let refuse =
            || Diagnostic::new(format!("'in <string>' requires string as left operand, not {}", wanted.type_name()));
        return Ok(text.contains(as_text(defined(wanted)?).ok_or_else(refuse)?.as_str()));
    }
    if is_sequence(container) {
        if let Some(found) = indexed_contains(container, wanted) {
            return Ok(found);
        }
        let items = elements(container)?;
        for (index, item) in items.iter().enumerate() {
            if equal(item, wanted)? {
                tracking::spend(index / 100)?;
                return Ok(true);
            }
        }
        tracking::spend(items.len() / 100)?;
        return Ok(false);
    }
    if let Some(range) = downcast::<Range>(container) {
        return Ok(defined(wanted)?.to_int().is_some_and(|number| wanted.as_str().is_none() && range.contains(number)));
    }
    let has_key = |map: &Value, key: &Value| map.as_map().is_some_and(|map| map.get_by_value(key).is_some());
    match container {
        Value::Map(_) => Ok(has_key(container, &hashable(wanted)?)),
        Value::Bytes(bytes) => Ok(match defined(wanted)? {
            Value::Bytes(part) => part.is_empty() || bytes.windows(part.len()).any(|window| window == &**part),
            other => bytes.iter().any(|byte| Value::from(i32::from(*byte)) == *other),
        }),
        Value::Object(_) if downcast::<Blank>(container).is_some() => Ok(false),
        Value::Object(_) => {
            let key = hashable(wanted)?;
            Ok(match (downcast::<Lazy>(container), downcast::<Mutable>(container)) {
                (Some(lazy), _) => has_key(lazy.stored(), &key),
                (_, Some(mutable)) => mutable.inspect(|content| has_key(content, &key)),
                _ => access::lookup(container, &key).is_some(),
            })
        }
        other => Err(Diagnostic::new(format!("argument of type '{}' is not iterable", other.type_name()))),
    }
}
