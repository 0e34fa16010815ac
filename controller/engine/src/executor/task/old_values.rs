//! Tells the user when a check fails on a value that an earlier run has registered, since no fix on the host can change that.

use base::diagnostic::Diagnostic;
use base::value::Value;

use super::context::TaskContext;
use super::replay::{Recorded, as_template};
use crate::executor::results::TaskResult;
use crate::journal::Kind;
use crate::playbook::keywords;
use crate::vars::Scope;

pub fn note_replayed(context: &TaskContext, recorded: &Recorded) {
    let (task, old_values) = (&recorded.entry.task, &mut context.host.journal.lock().old_values);
    for (name, _) in context.task.register.iter().filter(|_| task.kind != Kind::Local) {
        old_values.insert(name.to_string(), task.title.clone());
    }
}

/// For each task that really runs.
pub fn explain_failure(context: &TaskContext, result: &TaskResult, scope: &Scope) -> Option<Diagnostic> {
    let (task, mut journal) = (context.task, context.host.journal.lock());
    task.register.iter().for_each(|(name, _)| _ = journal.old_values.shift_remove(&name.to_string()));
    if journal.old_values.is_empty() || !result.flag("failed") || result.ignored || Kind::of(task) != Kind::Local {
        return None;
    }
    let that = keywords::list(&task.call()?.args, "that");
    let conditions: Value = task.keywords.when.iter().chain(&that).map(as_template).collect();
    let (name, title) =
        journal.old_values.iter().find(|(name, _)| scope.may_use(&conditions, &|word| word == *name))?;
    let message = format!("'{name}' is what [{title}] registered before the run stopped. It is not read again.");
    let hint = "If the host has changed since, put a copy of that task just before this one, or run the playbook from its start.";
    Some(Diagnostic::new(message).at(task.origin).hint(hint))
}
