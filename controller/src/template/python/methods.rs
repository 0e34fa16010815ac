//! Finds and calls the methods and attributes of Python's built-in types.

use std::fmt;

use super::containers;
use crate::diagnostic::{Diagnostic, Result};
use crate::template::call::Call;
use crate::template::{data, limits};
use crate::value::{Object, Value};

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

pub fn attribute(value: &Value, name: &str) -> Option<Value> {
    let method = match value.type_name() {
        "dict" => containers::dict_method(name),
        "list" => containers::list_method(name),
        "tuple" | "range" => containers::sequence_method(name),
        _ => containers::mapping_method(name).filter(|_| data::is_mapping(value)),
    }?;
    let receiver = value.clone();
    Some(Callable::value(move |mut call| {
        let result = method(&receiver, &mut call)?;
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
