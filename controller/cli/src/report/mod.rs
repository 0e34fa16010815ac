//! Turns the engine's events into text.
//!
//! Each report is an `EventListener` of the executor's events, and most match one of Ansible's callbacks. `callbacks.rs`
//! chooses them. Results are stripped of secrets in `dump.rs`, and all printing goes through `screen.rs`.

mod callbacks;
mod color;
mod default;
mod diff;
mod dump;
pub mod figures;
mod files;
mod job_events;
mod json;
mod junit;
mod minimal;
mod oneline;
mod profile;
mod recap;
mod screen;
mod status;
mod timings;
mod trace;

use base::config::Config;
use base::config::settings::base::DEFAULT_NO_LOG;
pub use callbacks::{Callbacks, Choice};
use engine::executor::TaskInfo;
pub use json::JsonReport;
pub use screen::{Screen, Tone};
pub use timings::Timings;
pub use trace::Trace;

/// A task's arguments as they were written, unless `no_log` may hold for it.
fn shown_arguments(task: &TaskInfo, config: &Config) -> Option<String> {
    if task.source.keywords.may_hide_output(config.flag(&DEFAULT_NO_LOG)) {
        return None;
    }
    let Some(call) = task.source.call() else {
        return task
            .source
            .entry
            .get(&task.source.written_action)
            .map(|action| format!("_raw_params={}", action.hidden()));
    };
    Some(call.args.iter().map(|(name, value)| format!("{name}={}", value.hidden())).collect::<Vec<_>>().join(", "))
}

fn new_uuid() -> String {
    let digits = format!("{:032x}", fastrand::u128(..));
    format!("{}-{}-4{}-a{}-{}", &digits[..8], &digits[8..12], &digits[13..16], &digits[17..20], &digits[20..])
}
