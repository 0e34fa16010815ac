//! Evaluates a JMESPath query. What does not apply to a value gives null.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;

use super::functions;
use super::parser::Query;
use crate::data::position;
use crate::data::{self, access};
use crate::stdlib::operators;
use crate::{limits, tracking};

/// Unlike in Python, 0 is true.
fn is_true(value: &Value) -> Result<bool> {
    Ok(functions::kind(value) == "number" || data::truthy(value)?)
}

pub fn evaluate(query: &Query, value: &Value) -> Result<Value> {
    let on_list = |work: &dyn Fn(&[Value]) -> Result<Vec<Value>>| {
        if data::is_sequence(value) { work(&data::items(value)?).map(Value::from) } else { Ok(Value::None) }
    };
    tracking::spend(1)?;
    match query {
        Query::Current => Ok(value.clone()),
        Query::Literal(literal) => Ok(literal.clone()),
        Query::Key(key) => {
            let applies = if key.as_str().is_some() {
                matches!(value, Value::Map(_) | Value::Object(_))
            } else {
                data::is_sequence(value)
            };
            data::into_defined(applies.then(|| access::lookup(value, key)).flatten().unwrap_or_default())
        }
        Query::Slice(bounds) => on_list(&|items| {
            Ok(position::slice_positions(items.len(), *bounds)?.map(|index| items[index].clone()).collect())
        }),
        Query::Values => Ok(data::entries(value)?.map(|map| map.values().cloned().collect::<Value>()).into()),
        Query::Flatten => on_list(&|items| {
            let mut flat = Vec::new();
            for item in items {
                if data::is_sequence(item) {
                    flat.extend_from_slice(&data::items(item)?)
                } else {
                    flat.push(item.clone())
                }
                limits::check_items(flat.len())?;
            }
            Ok(flat)
        }),
        Query::Filter(condition) => on_list(&|items| {
            let keep = |item: &Value| {
                evaluate(condition, item).and_then(|verdict| Ok(is_true(&verdict)?.then(|| item.clone())))
            };
            items.iter().filter_map(|item| keep(item).transpose()).collect()
        }),
        Query::Each(each) => on_list(&|items| {
            items.iter().map(|item| evaluate(each, item)).filter(|found| !matches!(found, Ok(Value::None))).collect()
        }),
        Query::Then(steps) => evaluate(&steps[1], &evaluate(&steps[0], value)?),
        Query::Binary(operator @ ("||" | "&&"), operands) => {
            let left = evaluate(&operands[0], value)?;
            if is_true(&left)? == (*operator == "||") { Ok(left) } else { evaluate(&operands[1], value) }
        }
        Query::Binary(operator, operands) => {
            compare(operator, &evaluate(&operands[0], value)?, &evaluate(&operands[1], value)?)
        }
        Query::Not(operand) => Ok((!is_true(&evaluate(operand, value)?)?).into()),
        Query::List(_) | Query::Object(_) if value.is_none() => Ok(Value::None),
        Query::List(items) => items.iter().map(|item| evaluate(item, value)).collect(),
        Query::Object(entries) => {
            entries.iter().map(|(key, item)| Ok((key, evaluate(item, value)?))).collect::<Result<_>>().map(Value::Map)
        }
        Query::Call(name, arguments) => functions::call(name, arguments, value, evaluate)
            .map_err(|error| error.context(format!("In function {name}()"))),
        Query::Reference(_) => {
            Err(Diagnostic::new("'&' is allowed only before the expression of map, sort_by, min_by or max_by"))
        }
    }
}

fn compare(operator: &str, left: &Value, right: &Value) -> Result<Value> {
    let kinds = [left, right].map(functions::kind);
    if matches!(operator, "==" | "!=") {
        return Ok(((kinds[0] == kinds[1] && operators::equal(left, right)?) == (operator == "==")).into());
    }
    if !kinds.iter().all(|kind| matches!(*kind, "number" | "string")) {
        return Ok(Value::None);
    }
    let holds = |order: std::cmp::Ordering| {
        operator.contains(if order.is_lt() {
            '<'
        } else if order.is_gt() {
            '>'
        } else {
            '='
        })
    };
    Ok(operators::order(&data::settle(left)?, &data::settle(right)?, operator)?.is_some_and(holds).into())
}
