//! The part of a result that is shown.

use crate::diagnostic::verbosity;
use crate::engine::{HostResult, Status};
use crate::value::{JsonStyle, Map, Value};

/// The line around the result says these already, or they are shown apart.
const NEVER_SHOWN: [&str; 5] = ["failed", "skipped", "exception", "warnings", "deprecations"];
const HIDDEN_BY_DEBUG: [&str; 6] =
    ["changed", "skip_reason", "invocation", "ansible_loop_var", "ansible_index_var", "ansible_loop"];

pub fn shown_part(report: &HostResult) -> Map {
    let is_debug = report.task.module == "debug";
    let only_message = is_debug && report.result.contains("msg");
    let mut shown = report.result.clone();
    shown.retain(|key, value| match key.as_str().unwrap_or_default() {
        key if only_message => key == "msg" && !value.is_none(),
        "results" if report.status == Status::Skipped => false,
        "diff" => is_debug || verbosity() >= 3,
        key => !(NEVER_SHOWN.contains(&key) || (is_debug && HIDDEN_BY_DEBUG.contains(&key))),
    });
    shown
}

pub fn dump(report: &HostResult, indented: bool) -> String {
    let indented = indented || report.always_shown || verbosity() >= 3;
    Value::Map(shown_part(report)).json_text(if indented { &JsonStyle::BLOCK } else { &JsonStyle::LINE })
}
