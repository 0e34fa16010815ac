//! Finds and calls the methods and attributes of Python's built-in types.

use std::fmt;

use base::diagnostic::{Diagnostic, Result};
use base::value::{Object, Value};
use num_bigint::BigInt;

use super::datetime::TimeDelta;
use super::{codecs, containers, datetime_methods, numbers, strings};
use crate::call::Call;
use crate::secrecy::Watch;
use crate::{data, limits};

/// One that takes no arguments need not say so.
pub type Method = fn(&Value, &mut Call) -> Result<Value>;

type Body = dyn Fn(Call) -> Result<Value> + Send + Sync;

/// A bound method, or anything else that can be called and needs no access to the template.
pub struct Callable(Box<Body>);

impl Callable {
    pub fn value(body: impl Fn(Call) -> Result<Value> + Send + Sync + 'static) -> Value {
        data::object(Self(Box::new(body)))
    }
}

impl Object for Callable {
    fn type_name(&self) -> &'static str {
        "builtin_function_or_method"
    }
}

impl fmt::Debug for Callable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Callable")
    }
}

pub fn mutates(method: &str) -> bool {
    containers::MUTATING.contains(&method)
}

/// A method bound to `value`, or one of the few data attributes that built-in types have.
pub fn attribute(value: &Value, name: &str) -> Option<Value> {
    if let Some(found) = datetime_methods::attribute(value, name).or_else(|| number_attribute(value, name)) {
        return Some(found);
    }
    let method = match value.type_name() {
        "dict" => containers::dict_method(name),
        "list" => containers::list_method(name),
        "tuple" | "range" => containers::sequence_method(name),
        "str" | "Markup" => strings::method(name),
        "bytes" => bytes_method(name),
        "int" | "bool" => integer_method(name),
        "float" => float_method(name),
        "date" => datetime_methods::date_method(name),
        "datetime" => datetime_methods::datetime_method(name),
        "timedelta" => (name == "total_seconds").then_some(total_seconds as Method),
        _ => containers::mapping_method(name).filter(|_| data::is_mapping(value)),
    }?;
    let receiver = value.clone();
    Some(Callable::value(move |mut call| {
        let result = Watch::over_call(&receiver, &call).follow(method(&receiver, &mut call))?;
        call.no_arguments()?;
        limits::check_text(result.as_str().map_or(0, str::len))?;
        Ok(result)
    }))
}

pub fn call(callee: &Value, call: Call) -> Result<Value> {
    match data::downcast::<Callable>(callee) {
        Some(callable) => callable.0(call),
        None => Err(Diagnostic::new(format!("'{}' object is not callable", callee.type_name()))),
    }
}

fn number_attribute(value: &Value, name: &str) -> Option<Value> {
    match (value, name) {
        (Value::Int(_) | Value::BigInt(_), "real" | "numerator") | (Value::Float(_), "real") => Some(value.clone()),
        (Value::Int(_) | Value::BigInt(_), "denominator") => Some(1.into()),
        (Value::Int(_) | Value::BigInt(_), "imag") => Some(0.into()),
        _ => None,
    }
}

fn total_seconds(span: &Value, _: &mut Call) -> Result<Value> {
    Ok(data::downcast::<TimeDelta>(span).map(|span| span.microseconds as f64 / 1e6).into())
}

fn bytes_method(name: &str) -> Option<Method> {
    fn own(receiver: &Value) -> &[u8] {
        if let Value::Bytes(bytes) = receiver { bytes } else { &[] }
    }
    Some(match name {
        "hex" => |bytes, _| Ok(hex::encode(own(bytes)).into()),
        "decode" => |bytes, call| {
            let [encoding, errors] = call.bind(["encoding?", "errors?"])?;
            codecs::decode(own(bytes), encoding.str_or("utf-8")?, errors.str_or("strict")?).map(Value::from)
        },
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

fn bitwise(receiver: &Value, call: &mut Call, combine: fn(BigInt, BigInt) -> BigInt) -> Result<Value> {
    let [other] = call.bind(["value"])?;
    Ok(combine(whole(receiver), numbers::as_big(&other.value()).ok_or_else(|| other.wrong_type("an integer"))?).into())
}

fn shift_count(call: &mut Call) -> Result<u64> {
    u64::try_from(call.bind(["value"])?[0].int()?).map_err(|_| Diagnostic::new("negative shift count"))
}

/// Jinja has no bit operators, so Ansible lets templates call the methods behind them.
fn integer_method(name: &str) -> Option<Method> {
    Some(match name {
        "bit_length" => |number, _| Ok(whole(number).bits().into()),
        "bit_count" => |number, _| Ok(whole(number).magnitude().count_ones().into()),
        "is_integer" => |_, _| Ok(true.into()),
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
