//! Turns the engine's events into text.
//!
//! Each report is an `EventListener` of the executor's events, and most match one of Ansible's callbacks. `callbacks.rs`
//! chooses them, and `python` hands the events to callback plugins.
//! Results are stripped of secrets in `dump.rs`, and all printing goes through `screen.rs`.

mod callbacks;
mod color;
mod default;
mod diff;
mod document;
mod dump;
pub mod figures;
mod files;
mod job_events;
mod json;
mod junit;
mod minimal;
mod oneline;
mod profile;
mod python;
mod recap;
mod screen;
mod status;
mod timings;
mod trace;

use base::config::Config;
use base::config::settings::base::DEFAULT_NO_LOG;
pub use callbacks::{Callbacks, Choice};
pub use document::Documents;
use engine::executor::TaskInfo;
use engine::playbook::Task;
pub use json::JsonReport;
pub use python::callback_plugins;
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

/// The full name of a task's module.
fn resolved_action(module: &str, written: &str) -> String {
    let plain = written.strip_prefix("ansible.legacy.").unwrap_or(written);
    [module, plain]
        .into_iter()
        .find(|name| name.contains('.'))
        .map_or_else(|| format!("ansible.builtin.{plain}"), Into::into)
}

fn without_role<'a>(title: &'a str, task: &Task) -> &'a str {
    task.inherited.role().and_then(|role| title.strip_prefix(&format!("{} : ", role.name))).unwrap_or(title)
}

fn new_uuid() -> String {
    let digits = format!("{:032x}", fastrand::u128(..));
    format!("{}-{}-4{}-a{}-{}", &digits[..8], &digits[8..12], &digits[13..16], &digits[17..20], &digits[20..])
}
