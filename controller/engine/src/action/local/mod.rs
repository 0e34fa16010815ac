//! The modules that run on the controller and never reach a host, one file each.

mod add_host;
mod assert;
mod debug;
mod fail;
mod group_by;
mod include_vars;
mod pause;
mod set_fact;
mod set_stats;
mod task;
mod validate_argument_spec;

pub use task::{Console, CustomStats, Done, Halt, LocalAction, LocalTask};
pub use validate_argument_spec::argument_faults;

use super::Action;

pub(super) static ACTIONS: &[&Action] = &[
    &add_host::ACTION,
    &assert::ACTION,
    &debug::ACTION,
    &fail::ACTION,
    &group_by::ACTION,
    &include_vars::ACTION,
    &pause::ACTION,
    &set_fact::ACTION,
    &set_stats::ACTION,
    &validate_argument_spec::ACTION,
];

/// What nearly every file here needs.
mod prelude {
    pub use base::value::{Map, Value};
    pub use sdk::params::Rule;
    pub use sdk::{module, params};

    pub use super::task::{Done, Halt, LocalTask, Verbatim};
    pub(super) use crate::action::{Action, ActionKind};
}
