//! Tests on the registered result of a task.

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::Value;

use crate::data::{self, access};
use crate::plugins::{Function, on_lazy};
use crate::stdlib::methods;

pub const TESTS: &[Function] = &[
    on_lazy("failed failure", |result, _| flag(&result, "failed").map(Value::Bool)),
    on_lazy("succeeded success successful", |result, _| flag(&result, "failed").map(|failed| Value::Bool(!failed))),
    on_lazy("unreachable", |result, _| flag(&result, "unreachable").map(Value::Bool)),
    on_lazy("reachable", |result, _| flag(&result, "unreachable").map(|lost| Value::Bool(!lost))),
    on_lazy("skipped skip", |result, _| flag(&result, "skipped").map(Value::Bool)),
    on_lazy("changed change", |result, _| changed(&result).map(Value::Bool)),
    on_lazy("timedout", |result, _| {
        Ok((flag(&result, "timedout")? && flag(&methods::item(&result, &"timedout".into())?, "period")?).into())
    }),
    on_lazy("started", |result, _| progress(&result, "started")),
    on_lazy("finished", |result, _| progress(&result, "finished")),
];

fn field(result: &Value, name: &str) -> Result<Option<Value>> {
    if !data::is_mapping(result) {
        return Err(
            Diagnostic::new(format!("The '{name}' test expects a dictionary")).hint("Apply it to a registered result.")
        );
    }
    Ok(access::lookup(result, &name.into()))
}

fn flag(result: &Value, name: &str) -> Result<bool> {
    field(result, name)?.map_or(Ok(false), |value| data::truthy(&value))
}

fn changed(result: &Value) -> Result<bool> {
    match if field(result, "changed")?.is_some() { None } else { field(result, "results")? } {
        Some(items) if data::is_list(&items) => data::items(&items)?
            .iter()
            .filter(|item| data::is_mapping(item))
            .try_fold(false, |any, item| Ok(any || flag(item, "changed")?)),
        _ => flag(result, "changed"),
    }
}

fn progress(result: &Value, stage: &str) -> Result<Value> {
    let Some(reached) = field(result, stage)? else {
        warn(Diagnostic::new(format!("The '{stage}' test expects an async task, but a non-async task was tested")));
        return Ok(true.into());
    };
    data::truthy(&reached).map(Value::Bool)
}
