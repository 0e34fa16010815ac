//! The controller's half of a task.

mod back_end;
mod files;
pub mod foreign;
pub mod local;
mod package;
mod pip;
mod raw;
mod reboot;
mod service;
mod shell;
mod syslog;
mod task;
mod wait_for_connection;

use base::value::Map;
pub use task::Task;
use transport::session::SessionError;

/// A task's result, which may say `failed`, or why there is none.
pub type Outcome = Result<Map, SessionError>;

type Action = fn(&Task) -> Outcome;

/// The modules that have more to do on the controller than to pass their arguments on, by short name.
static ACTIONS: &[(&str, Action)] = &[
    ("assemble", files::assemble::run),
    ("copy", files::copy::run),
    ("fetch", files::fetch::run),
    ("package", package::run),
    ("pip", pip::run),
    ("raw", raw::run),
    ("reboot", reboot::run),
    ("script", files::script::run),
    ("service", service::run),
    ("shell", shell::run),
    ("synchronize", files::synchronize::run),
    ("template", files::template::run),
    ("unarchive", files::unarchive::run),
    ("uri", files::uri::run),
    ("wait_for_connection", wait_for_connection::run),
];

/// Runs a task that needs its host.
pub fn run(task: &Task) -> Outcome {
    match ACTIONS.iter().find(|(name, _)| *name == task.module) {
        Some((_, action)) => action(task),
        None => run_module(task, task.module, &task.args),
    }
}

/// Runs a module without its controller half. `module` is a native one's short name, or another's full name.
fn run_module(task: &Task, module: &str, args: &Map) -> Outcome {
    if module.contains('.') {
        return foreign::run(task, module, args);
    }
    match foreign::twin_for(task, module, args) {
        Some(twin) => foreign::run(task, &twin, args),
        None => task.call(module, args),
    }
}
