//! `shell`: as in Ansible, a `command` of the user's own serves it too.

use base::diagnostic::Result;

use super::files::refuse;
use super::{Action, HostTask, Prepared, module};
use crate::playbook::local_module;

pub static ACTION: Action = Action::half_of("shell", prepare).relying_on("command");

fn prepare(task: &HostTask) -> Result<Prepared> {
    if task.args.contains("expand_argument_vars") {
        return refuse("expand_argument_vars", "Unsupported parameters for (shell) module: expand_argument_vars");
    }
    match local_module(task.catalog(), "command") {
        Some(own) => module::prepare(task, &own, &task.args.clone().with("_uses_shell", true)),
        None => module::prepare(task, task.module, &task.args),
    }
}
