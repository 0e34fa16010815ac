//! Plays, and how they run. [`playbook`] loads them, [`inventory`] and [`vars`] say what each host knows, [`executor`]
//! takes the hosts through the tasks, and [`action`] is the controller's half of a task. It prints nothing, and knows
//! modules only by their declarations.

pub mod action;
pub mod connection;
pub mod executor;
pub mod inventory;
pub mod journal;
mod names;
pub mod playbook;
pub mod vars;

/// The modules that the runner has no part of. A program installs them in the registry along with the runner's.
pub fn modules() -> impl Iterator<Item = &'static sdk::Module> {
    action::modules().chain(playbook::statements::MODULES.iter().copied())
}
