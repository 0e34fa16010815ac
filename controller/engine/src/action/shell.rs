//! `shell`: as in Ansible, a `command` of the user's own serves it too.

use super::{Outcome, Task, run_module};
use crate::playbook::local_module;

pub fn run(task: &Task) -> Outcome {
    match local_module(task.catalog(), "command") {
        Some(own) => run_module(task, &own, &task.args.clone().with("_uses_shell", true)),
        None => run_module(task, task.module, &task.args),
    }
}
