//! errand as its users see it: the subcommands, and the reports that turn a run's events into text.

mod commands;
mod galaxy;
mod lint;
mod report;

pub use commands::main;
pub use engine::modules;
