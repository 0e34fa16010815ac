//! Values that a template can call: bound methods, and what `cycler()` and `joiner()` give.

use std::fmt;

use base::diagnostic::{Diagnostic, Result};
use base::value::{Object, Value};

use crate::call::FunctionCall;
use crate::data;

/// Gets the value that it is called on. If it binds no arguments, any that were passed are refused afterwards.
pub type Method = fn(&Value, &mut FunctionCall) -> Result<Value>;

type Body = dyn Fn(FunctionCall) -> Result<Value> + Send + Sync;

/// A bound method, or anything else that can be called and needs no access to the template.
pub struct Callable(Box<Body>);

impl Callable {
    pub fn value(body: impl Fn(FunctionCall) -> Result<Value> + Send + Sync + 'static) -> Value {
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

pub fn call(callee: &Value, call: FunctionCall) -> Result<Value> {
    match data::downcast::<Callable>(callee) {
        Some(callable) => callable.0(call),
        None => Err(Diagnostic::new(format!("'{}' object is not callable", callee.type_name()))),
    }
}
