//! The controller's half of a task.
//!
//! Most modules have none: their arguments go to the host as they are. An action is for a module that needs something
//! from the controller, such as `template`, or that stays there altogether, such as `debug`. Each action is one file,
//! which also declares its module if there is no half on the host.

mod async_status;
mod back_end;
mod files;
pub mod foreign;
mod gather_facts;
pub mod local;
mod module;
mod package;
mod pip;
pub mod plugin;
mod prepared;
mod raw;
mod reboot;
mod service;
mod setup;
mod shell;
mod task;
mod wait_for_connection;

use base::diagnostic::Result;
use local::LocalAction;
pub use prepared::{Completion, Prepared, Receipts, Sender};
use sdk::Module;
pub use task::HostTask;

struct Action {
    /// The short name of the module that it belongs to.
    module: &'static str,
    /// Set where the runner has no part of the module.
    declaration: Option<&'static Module>,
    kind: ActionKind,
    /// The action that Ansible's hands its work on to, which a project may have replaced.
    relies_on: Option<&'static str>,
}

enum ActionKind {
    ForHost(fn(&HostTask) -> Result<Prepared>),
    Local(LocalAction),
    /// The executor runs the modules that gather facts.
    GatherFacts,
}

impl Action {
    /// The controller's half of one of the runner's modules.
    const fn half_of(module: &'static str, prepare: fn(&HostTask) -> Result<Prepared>) -> Self {
        Self { module, declaration: None, kind: ActionKind::ForHost(prepare), relies_on: None }
    }

    /// An action for a module that has no part on the host.
    const fn whole(module: &'static Module, kind: ActionKind) -> Self {
        Self { module: module.name, declaration: Some(module), kind, relies_on: None }
    }

    const fn relying_on(self, action: &'static str) -> Self {
        Self { relies_on: Some(action), ..self }
    }
}

fn actions() -> impl Iterator<Item = &'static Action> {
    static OTHERS: &[&Action] = &[
        &async_status::ACTION,
        &gather_facts::ACTION,
        &package::ACTION,
        &pip::ACTION,
        &raw::ACTION,
        &reboot::ACTION,
        &service::ACTION,
        &setup::ACTION,
        &shell::ACTION,
        &wait_for_connection::ACTION,
    ];
    local::ACTIONS.iter().chain(files::ACTIONS).chain(OTHERS).copied()
}

fn kind_of(module: &str) -> Option<&'static ActionKind> {
    actions().find(|action| action.module == module).map(|action| &action.kind)
}

/// The modules that exist only as actions.
pub fn modules() -> impl Iterator<Item = &'static Module> {
    actions().filter_map(|action| action.declaration)
}

/// The action of a module that never reaches a host.
pub fn find_local(module: &str) -> Option<LocalAction> {
    match kind_of(module)? {
        ActionKind::Local(action) => Some(*action),
        _ => None,
    }
}

/// Whether the module stands for those that gather facts.
pub fn is_gather_facts(module: &str) -> bool {
    matches!(kind_of(module), Some(ActionKind::GatherFacts))
}

/// Works out what a task asks of its host. This reads files on the controller, but sends nothing and changes nothing.
pub fn prepare(task: &HostTask) -> Result<Prepared> {
    // This is used only when the result is there, and by then a mistake in it would cost the report of a change.
    task.returns_arguments()?;
    match kind_of(task.module) {
        Some(ActionKind::ForHost(prepare)) => prepare(task),
        _ => module::prepare(task, task.module, &task.args),
    }
}
