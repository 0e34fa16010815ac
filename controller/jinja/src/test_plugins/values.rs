//! Tests of what a value is, and how it compares with another.

use base::diagnostic::Result;
use base::value::Value;
use foldhash::HashSet;

use crate::call::FunctionCall;
use crate::data;
use crate::data::objects::{Blank, Markup};
use crate::operator::{Comparison, Operator};
use crate::plugin_kind::PluginKind;
use crate::plugins::{Function, on_data, on_lazy, on_undefined};
use crate::stdlib::numbers;
use crate::stdlib::operators;

pub const TESTS: &[Function] = &[
    on_undefined("defined", |input, _| presence(input, true)),
    on_undefined("undefined", |input, _| presence(input, false)),
    on_lazy("none", |input, _| Ok(input.is_none().into())),
    on_lazy("true", |input, _| Ok(matches!(input, Value::Bool(true)).into())),
    on_lazy("false", |input, _| Ok(matches!(input, Value::Bool(false)).into())),
    on_lazy("boolean", |input, _| Ok(matches!(input, Value::Bool(_)).into())),
    on_lazy("integer", |input, _| Ok((input.type_name() == "int").into())),
    on_lazy("float", |input, _| Ok(matches!(input, Value::Float(_)).into())),
    on_lazy("number", |input, _| Ok(numbers::is_number(&input).into())),
    on_lazy("nan isnan", |input, _| Ok(matches!(input, Value::Float(number) if number.is_nan()).into())),
    on_lazy("string", |input, _| Ok(data::as_text(&input).is_some().into())),
    on_lazy("mapping", |input, _| Ok(data::is_mapping(&input).into())),
    on_lazy("sequence iterable", |input, _| Ok(data::is_iterable(&input).into())),
    on_lazy("escaped", |input, _| Ok(data::downcast::<Markup>(&input).is_some().into())),
    on_lazy("callable", |input, _| {
        Ok(matches!(
            input.type_name(),
            "function" | "builtin_function_or_method" | "Macro" | "BlockReference" | "LoopContext"
        )
        .into())
    }),
    on_data("filter", |name, call| exists(PluginKind::Filter, &name, call)),
    on_data("test", |name, call| exists(PluginKind::Test, &name, call)),
    on_lazy("truthy", |input, call| truthy(&input, call).map(Value::Bool)),
    on_lazy("falsy", |input, call| truthy(&input, call).map(|truthy| Value::Bool(!truthy))),
    on_lazy("all", |input, _| finds(&input, false).map(|found| Value::Bool(!found))),
    on_lazy("any", |input, _| finds(&input, true).map(Value::Bool)),
    on_data("even", |input, _| leaves(&input, &2.into(), 0)),
    on_data("odd", |input, _| leaves(&input, &2.into(), 1)),
    on_data("divisibleby", |input, call| leaves(&input, &call.bind(["num"])?[0].value(), 0)),
    on_lazy("eq equalto ==", |input, call| compare(Comparison::Equal, &input, call)),
    on_lazy("ne !=", |input, call| compare(Comparison::NotEqual, &input, call)),
    on_lazy("lt lessthan <", |input, call| compare(Comparison::Less, &input, call)),
    on_lazy("le <=", |input, call| compare(Comparison::LessOrEqual, &input, call)),
    on_lazy("gt greaterthan >", |input, call| compare(Comparison::Greater, &input, call)),
    on_lazy("ge >=", |input, call| compare(Comparison::GreaterOrEqual, &input, call)),
    on_lazy("in", |input, call| operators::contains(&call.bind(["seq"])?[0].value(), &input).map(Value::Bool)),
    on_lazy("contains", |input, call| operators::contains(&input, &call.bind(["value"])?[0].value()).map(Value::Bool)),
    on_lazy("sameas", same_as),
    on_data("subset issubset", |input, call| is_subset(&input, &call.bind(["b"])?[0].value())),
    on_data("superset issuperset", |input, call| is_subset(&call.bind(["b"])?[0].value(), &input)),
];

fn presence(input: Value, wanted: bool) -> Result<Value> {
    if !data::is_undefined(&input) && matches!(input, Value::Undefined(_)) {
        return Ok(input);
    }
    let is_absent = data::is_undefined(&input) || data::downcast::<Blank>(&input).is_some();
    Ok(Value::Bool(is_absent != wanted))
}

fn exists(kind: PluginKind, name: &Value, call: &FunctionCall) -> Result<Value> {
    Ok(name.as_str().is_some_and(|name| call.context.has_plugin(kind, name)).into())
}

fn truthy(input: &Value, call: &mut FunctionCall) -> Result<bool> {
    let [converts] = call.bind(["convert_bool?"])?;
    match input.to_bool() {
        Some(flag) if converts.flag() => Ok(flag),
        _ => data::truthy(input),
    }
}

fn finds(input: &Value, truth: bool) -> Result<bool> {
    for item in data::elements(input)?.iter() {
        if data::truthy(item)? == truth {
            return Ok(true);
        }
    }
    Ok(false)
}

fn leaves(input: &Value, divisor: &Value, remainder: i32) -> Result<Value> {
    Ok((operators::arithmetic(Operator::Remainder, input, divisor)? == remainder.into()).into())
}

fn compare(comparison: Comparison, input: &Value, call: &mut FunctionCall) -> Result<Value> {
    operators::compare(comparison, input, &call.bind(["b"])?[0].value()).map(Value::Bool)
}

fn same_as(input: Value, call: &mut FunctionCall) -> Result<Value> {
    Ok(Value::Bool(match (&input, &call.bind(["other"])?[0].value()) {
        (Value::Str(left), Value::Str(right)) => {
            std::ptr::eq(left.as_str(), right.as_str())
                || left.origin().or(right.origin()).is_none() && **left == **right
        }
        (Value::List(left), Value::List(right)) => left.is_same(right),
        (Value::Map(_), _) => false,
        (left, right) => left.type_name() == right.type_name() && left == right,
    }))
}

fn is_subset(part: &Value, whole: &Value) -> Result<Value> {
    let members = |value| data::items(value)?.iter().map(data::hashable).collect::<Result<HashSet<_>>>();
    Ok(members(part)?.is_subset(&members(whole)?).into())
}
