//! The names that every template has.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use base::diagnostic::{Diagnostic, DiagnosticKind, Result};
use base::value::{Object, Value};
use parking_lot::Mutex;

use super::call::FunctionCall;
use super::callable::Callable;
use super::data::objects::{Namespace, Range};
use super::stdlib::{containers, datetime, filler};
use super::{data, lookups, tracking};
use crate::stdlib::strftime;

#[derive(Debug)]
pub struct Global {
    name: &'static str,
    run: fn(&mut FunctionCall) -> Result<Value>,
}

impl Object for Global {
    fn type_name(&self) -> &'static str {
        "function"
    }
}

const GLOBALS: &[Global] = &[
    Global { name: "lookup", run: |call| lookups::run_for_template(call, false) },
    Global { name: "query", run: |call| lookups::run_for_template(call, true) },
    Global { name: "q", run: |call| lookups::run_for_template(call, true) },
    Global { name: "range", run: range },
    Global { name: "dict", run: |call| containers::dict(call).map(Value::Map) },
    Global { name: "namespace", run: |call| Ok(data::object(Namespace(Mutex::new(containers::dict(call)?)))) },
    Global { name: "now", run: now },
    Global { name: "undef", run: undef },
    Global { name: "cycler", run: cycler },
    Global { name: "joiner", run: joiner },
    Global { name: "lipsum", run: filler::lipsum },
];

pub fn find(name: &str) -> Option<Value> {
    if name == "omit" {
        return Some(Value::Omit);
    }
    GLOBALS.iter().find(|function| function.name == name).map(|function| data::object(Global { ..*function }))
}

impl Global {
    pub fn call(&self, mut call: FunctionCall) -> Result<Value> {
        let is_lookup = matches!(self.name, "lookup" | "query" | "q");
        call.callee.name = self.name;
        match call.undefined_argument() {
            _ if is_lookup => (self.run)(&mut call),
            Some(undefined) => Ok(undefined),
            _ => (self.run)(&mut call).map_err(|error| match error.kind() {
                DiagnosticKind::Undefined => error,
                _ => error.context("Error rendering template"),
            }),
        }
    }
}

fn range(call: &mut FunctionCall) -> Result<Value> {
    let numbers = call.take_positional().iter().map(data::index).collect::<Result<Vec<_>>>()?;
    call.no_arguments()?;
    let (start, stop, step) = match numbers[..] {
        [_, _, 0] => return Err(Diagnostic::new("range() arg 3 must not be zero")),
        [stop] => (0, stop, 1),
        [start, stop] => (start, stop, 1),
        [start, stop, step] => (start, stop, step),
        [] => return Err(Diagnostic::new("range expected at least 1 argument, got 0")),
        _ => return Err(Diagnostic::new(format!("range expected at most 3 arguments, got {}", numbers.len()))),
    };
    Ok(data::object(Range { start, stop, step }))
}

fn now(call: &mut FunctionCall) -> Result<Value> {
    let [utc, format] = call.bind(["utc?", "fmt?"])?;
    tracking::note_impure();
    let now = datetime::now(utc.flag());
    Ok(if format.flag() { strftime::strftime(format.str()?, &now).into() } else { Value::DateTime(now) })
}

fn undef(call: &mut FunctionCall) -> Result<Value> {
    let [hint] = call.bind(["hint?"])?;
    let refuse = |_| {
        let kind = hint.value().type_name();
        Diagnostic::new(format!("The 'hint' argument must be of type 'str' or 'NoneType', not '{kind}'."))
    };
    let hint = hint.optional_str().map_err(refuse)?.filter(|hint| !hint.is_empty());
    Ok(data::undefined(hint.unwrap_or(data::NO_HINT)))
}

#[derive(Debug)]
struct Cycler(Arc<(Vec<Value>, AtomicUsize)>);

impl Object for Cycler {
    fn type_name(&self) -> &'static str {
        "Cycler"
    }

    fn get(&self, key: &Value) -> Result<Option<Value>> {
        let state = self.0.clone();
        let position = state.1.load(Ordering::Relaxed) % state.0.len();
        Ok(Some(match key.as_str().unwrap_or_default() {
            "current" => state.0[position].clone(),
            "pos" => position.into(),
            "items" => data::tuple(state.0.iter().cloned()),
            "next" => Callable::value(move |mut call| {
                call.no_arguments()?;
                Ok(state.0[state.1.fetch_add(1, Ordering::Relaxed) % state.0.len()].clone())
            }),
            "reset" => Callable::value(move |mut call| {
                state.1.store(0, Ordering::Relaxed);
                call.no_arguments()?;
                Ok(Value::None)
            }),
            _ => return Ok(None),
        }))
    }
}

fn cycler(call: &mut FunctionCall) -> Result<Value> {
    let items = call.take_positional();
    call.no_arguments()?;
    if items.is_empty() {
        return Err(Diagnostic::new("at least one item has to be provided"));
    }
    Ok(data::object(Cycler(Arc::new((items, AtomicUsize::new(0))))))
}

fn joiner(call: &mut FunctionCall) -> Result<Value> {
    let [separator] = call.bind(["sep?"])?;
    let (separator, used) = (separator.or(", "), AtomicBool::new(false));
    Ok(Callable::value(move |mut call| {
        call.no_arguments()?;
        Ok(if used.swap(true, Ordering::Relaxed) { separator.clone() } else { "".into() })
    }))
}
