//! `value.name` and `value[key]`, which find an item or else a method or attribute of one of Python's built-in types.

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use num_bigint::{BigInt, Sign};

use super::format::{self, Accessors};
use super::{bytes_methods, containers, datetime_methods, numbers, strings};
use crate::call::{Arg, FunctionCall};
use crate::callable::{Callable, Method};
use crate::data::access;
use crate::data::timedelta::TimeDelta;
use crate::secrecy::SecretWatch;
use crate::{data, limits};

pub fn mutates(method: &str) -> bool {
    containers::MUTATING.contains(&method)
}

/// `value.name`: a method comes before an item.
pub fn attribute(value: &Value, name: &Value) -> Result<Value> {
    if matches!(value, Value::Undefined(_)) {
        return Ok(value.clone());
    }
    let found = name.as_text().and_then(|name| built_in_attribute(value, name)).or_else(|| access::lookup(value, name));
    found.map_or_else(|| access::missing(value, name), Ok)
}

/// `value[key]`: an item comes before a method.
pub fn item(value: &Value, key: &Value) -> Result<Value> {
    if matches!(value, Value::Undefined(_)) {
        return Ok(value.clone());
    }
    let key = match data::defined(key)? {
        Value::Object(_) | Value::Tuple(_) => &data::hashable(key).or_else(|_| data::settle(key))?,
        plain => plain,
    };
    let found = access::lookup(value, key).or_else(|| built_in_attribute(value, key.as_text()?));
    found.map_or_else(|| access::missing(value, key), Ok)
}

/// A method bound to `value`, or one of the few data attributes that built-in types have.
pub fn built_in_attribute(value: &Value, name: &str) -> Option<Value> {
    if let Some(found) = datetime_methods::attribute(value, name).or_else(|| number_attribute(value, name)) {
        return Some(found);
    }
    let method = match value.type_name() {
        "dict" => containers::dict_method(name),
        "list" => containers::list_method(name),
        "tuple" | "range" => containers::sequence_method(name),
        "str" | "Markup" => strings::method(name).or_else(|| format_method(name)),
        "bytes" => bytes_methods::method(name),
        "int" | "bool" => integer_method(name),
        "float" => float_method(name),
        "time" => datetime_methods::time_method(name),
        "date" => datetime_methods::date_method(name),
        "datetime" => datetime_methods::datetime_method(name),
        "timedelta" => (name == "total_seconds").then_some(total_seconds as Method),
        _ => match containers::mapping_method(name) {
            Some(method) if data::is_mapping(value) => Some(method),
            _ => None,
        },
    }?;
    let receiver = value.clone();
    Some(Callable::value(move |mut call| {
        let result = SecretWatch::over_call(&receiver, &call).follow(method(&receiver, &mut call))?;
        call.no_arguments()?;
        limits::check_text(result.as_str().map_or(0, str::len))?;
        Ok(result)
    }))
}

fn number_attribute(value: &Value, name: &str) -> Option<Value> {
    match (value, name) {
        (Value::Int(_) | Value::BigInt(_), "real" | "numerator") | (Value::Float(_), "real") => Some(value.clone()),
        (Value::Int(_) | Value::BigInt(_), "denominator") => Some(1.into()),
        (Value::Int(_) | Value::BigInt(_), "imag") => Some(0.into()),
        _ => None,
    }
}

fn total_seconds(span: &Value, _: &mut FunctionCall) -> Result<Value> {
    Ok(data::downcast::<TimeDelta>(span).map(|span| span.microseconds as f64 / 1e6).into())
}

/// These two methods of `str` are here because a field such as `{0.name}` leads back to `attribute`.
fn format_method(name: &str) -> Option<Method> {
    fn fill(receiver: &Value, positional: &[Value], named: &Value) -> Result<Value> {
        let pattern = data::as_text(receiver).map_or("", |text| text.as_str());
        format::format(pattern, positional, named, Accessors { attribute, item }).map(Value::from)
    }
    Some(match name {
        "format" => |text, call| fill(text, &call.take_positional(), &call.take_named().into()),
        "format_map" => |text, call| fill(text, &[], &call.bind(["mapping"])?[0].or(Map::new())),
        _ => return None,
    })
}

fn float_method(name: &str) -> Option<Method> {
    (name == "is_integer")
        .then_some(|number, _| Ok(number.to_float().is_some_and(|number| number.fract() == 0.0).into()))
}

fn whole(receiver: &Value) -> BigInt {
    numbers::as_big(receiver).unwrap_or_default()
}

fn bitwise(receiver: &Value, call: &mut FunctionCall, combine: fn(BigInt, BigInt) -> BigInt) -> Result<Value> {
    let [other] = call.bind(["value"])?;
    Ok(combine(whole(receiver), numbers::as_big(&other.value()).ok_or_else(|| other.wrong_type("an integer"))?).into())
}

fn shift_count(call: &mut FunctionCall) -> Result<u64> {
    u64::try_from(call.bind(["value"])?[0].int()?).map_err(|_| Diagnostic::new("negative shift count"))
}

/// Between the order with the highest byte first and the one that `order` names.
fn in_order(mut bytes: Vec<u8>, order: &Arg) -> Result<Vec<u8>> {
    match order.str_or("big")? {
        "big" => {}
        "little" => bytes.reverse(),
        _ => return Err(Diagnostic::new("byteorder must be either 'little' or 'big'")),
    }
    Ok(bytes)
}

fn to_bytes(number: &Value, call: &mut FunctionCall) -> Result<Value> {
    let (number, is_signed) = (whole(number), call.keyword("signed").flag());
    let [length, order] = call.bind(["length?", "byteorder?"])?;
    let (length, is_negative) = (length.size_or(1)?, number.sign() == Sign::Minus);
    limits::check_text(length)?;
    if is_negative && !is_signed {
        return Err(Diagnostic::new("can't convert negative int to unsigned"));
    }
    let digits = if is_signed { number.to_signed_bytes_be() } else { number.to_bytes_be().1 };
    let padding = length.checked_sub(digits.len()).ok_or_else(|| Diagnostic::new("int too big to convert"))?;
    let padded = [vec![if is_negative { 0xff } else { 0 }; padding], digits].concat();
    Ok(Value::Bytes(in_order(padded, &order)?.into()))
}

/// Jinja has no bit operators, so Ansible lets templates call the methods behind them.
fn integer_method(name: &str) -> Option<Method> {
    Some(match name {
        "bit_length" => |number, _| Ok(whole(number).bits().into()),
        "bit_count" => |number, _| Ok(whole(number).magnitude().count_ones().into()),
        "is_integer" => |_, _| Ok(true.into()),
        "to_bytes" => to_bytes,
        "from_bytes" => |_, call| {
            let is_signed = call.keyword("signed").flag();
            let [bytes, order] = call.bind(["bytes", "byteorder?"])?;
            let byte = |item: &Value| u8::try_from(data::index(item)?).map_err(|_| bytes.wrong_type("bytes"));
            let bytes = in_order(data::items(&bytes.value())?.iter().map(byte).collect::<Result<_>>()?, &order)?;
            numbers::check_bits(8 * bytes.len() as u64)?;
            Ok(if is_signed { BigInt::from_signed_bytes_be(&bytes) } else { BigInt::from_bytes_be(Sign::Plus, &bytes) }
                .into())
        },
        "__and__" => |number, call| bitwise(number, call, |left, right| left & right),
        "__or__" => |number, call| bitwise(number, call, |left, right| left | right),
        "__xor__" => |number, call| bitwise(number, call, |left, right| left ^ right),
        "__rshift__" => |number, call| Ok((whole(number) >> shift_count(call)?).into()),
        "__lshift__" => |number, call| {
            let count = shift_count(call)?;
            numbers::check_bits(whole(number).bits() + count)?;
            Ok((whole(number) << count).into())
        },
        _ => return None,
    })
}
