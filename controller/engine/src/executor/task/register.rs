//! `register`, and `_task`: how templates see a task's result.
//!
//! `register: name` stores the whole result. `register: {name: expression}` stores what the expression makes of `_task`,
//! which Ansible calls a projection.

use base::diagnostic::{Diagnostic, DiagnosticKind};
use base::value::{Map, Text, Value};

use super::context::TaskContext;
use crate::executor::event::Status;
use crate::executor::results::TaskResult;
use crate::inventory::{Layer, Level};
use crate::playbook::Task;
use crate::vars::Scope;
use crate::vars::unavailable;

pub fn has_projections(task: &Task) -> bool {
    task.register.iter().any(|(_, expression)| expression.is_some())
}

/// Whether the summary of a loop has to be made anew for each item, which takes time.
pub fn reads_loop_result(task: &Task) -> bool {
    let (keywords, breaks) = (&task.keywords, task.repetition.iter().flat_map(|it| it.control.break_when.iter()));
    let own = [&keywords.when, &keywords.changed_when, &keywords.failed_when, &keywords.until];
    let mut conditions = own.into_iter().flat_map(|list| list.iter()).chain(breaks).filter_map(Value::as_str);
    has_projections(task) || conditions.any(|condition| condition.contains("_task"))
}

/// `scope` with `_task` and the registered variables, for the keywords that judge a result before it is stored.
pub fn with_result(task: &Task, scope: &Scope, result: &Map, loop_so_far: Option<Map>) -> Scope {
    let mut current = Map::new().with("result", result.clone()).with("polymorphic_result", result.clone());
    if let Some(summary) = loop_so_far {
        current.insert("polymorphic_result", summary.clone());
        current.insert("loop_result", summary);
    }
    expose(task, scope.clone(), current, result)
}

/// The variables that the task registers. A projection that fails makes the task fail.
pub fn variables(context: &TaskContext, result: &mut TaskResult, mut scope: Scope) -> Map {
    let (task, whole) = (context.task, result.fields.clone());
    if !has_projections(task) {
        return task.register.iter().map(|(name, _)| (name.clone(), whole.clone())).collect();
    }
    let latest = match whole.get("results").and_then(Value::as_list) {
        Some([.., last_item]) if result.is_summary => last_item.clone(),
        _ => whole.clone().into(),
    };
    if result.is_summary {
        scope.push(Layer::new(Level::Loop, loop_variables(&latest)));
    }
    let mut current = Map::new().with("result", latest);
    let no_loop = || unavailable("loop_result", "The current task is not a loop.");
    current.insert("loop_result", if task.repetition.is_some() { whole.clone().into() } else { no_loop() });
    let templar = expose(task, scope, current.with("polymorphic_result", whole.clone()), &whole).into_templar();
    let (mut registered, mut errors) = (Map::new(), Vec::new());
    for (name, expression) in &task.register {
        let Some(expression) = expression else { continue };
        let refuse_omit = |value| match value {
            Value::Omit => Err(Diagnostic::new("A template was resolved to an Omit scalar.").at(expression.origin())),
            value => Ok(value),
        };
        // The variable must not keep the value that an earlier task gave it.
        let value = templar.expression(expression).and_then(refuse_omit).unwrap_or_else(|error| {
            // The error may quote the result, and a later task that reads the variable would show it.
            let cause = if result.no_log { ".".into() } else { format!(": {error}") };
            let why = format!("The variable '{name}' is undefined because its register expression failed{cause}");
            errors.push(error.context(format!("Register projection '{name}' failed")));
            Value::Undefined(Diagnostic::new(why).with_kind(DiagnosticKind::Undefined).into())
        });
        registered.insert(name.clone(), value);
    }
    if let Some(first) = errors.first() {
        let summary = format!(
            "Task failed due to errors in {} out of {} register projections.",
            errors.len(),
            task.register.len()
        );
        result.is_summary = false;
        result.overrule(first.clone());
        result.error = Some(
            errors.iter().fold(Diagnostic::new(summary), |all, error| all.note(error.to_string(), error.origin())),
        );
        result.ignored = context.ignores(Status::Failed, &templar);
    }
    registered
}

/// Those that an item had, which its result repeats.
fn loop_variables(result: &Value) -> Map {
    let own_names = ["ansible_loop_var", "ansible_index_var"].map(|key| result.get(key).and_then(Value::as_str));
    let names = own_names.into_iter().flatten().chain(["ansible_loop", "ansible_loop_var", "ansible_index_var"]);
    names.filter_map(|name| Some((name, result.get(name)?.clone()))).collect()
}

/// Each projection becomes a variable that is rendered when it is used. `current` becomes `_task`.
fn expose(task: &Task, mut scope: Scope, current: Map, whole: &Map) -> Scope {
    let variable = |(name, expression): &(Value, Option<Text>)| match expression {
        Some(expression) => (name.clone(), Value::from(expression.derive(&format!("{{{{ {expression} }}}}")))),
        None => (name.clone(), whole.clone().into()),
    };
    let vars: Map = task.register.iter().map(variable).collect();
    scope.push(Layer::new(Level::Loop, vars.with("_task", current)));
    scope
}
