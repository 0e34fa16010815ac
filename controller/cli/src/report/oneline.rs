//! The `oneline` callback.

use std::sync::Arc;

use base::value::Value;
use engine::executor::{Event, EventListener, HostResult, Status};

use super::dump::{in_lines, safe_result};
use super::{Screen, Tone};

pub struct OnelineReport(pub Arc<Screen>);

impl EventListener for OnelineReport {
    fn observe(&self, event: &Event) {
        if let Event::Result(report) | Event::Including(report) = event {
            let (tone, text) = describe(report);
            self.0.say(tone, &text);
        }
    }
}

fn describe(report: &HostResult) -> (Tone, String) {
    let (host, result) = (report.host, safe_result(report));
    let field =
        |name| result.get(name).map(Value::to_string).unwrap_or_default().replace('\n', "\\n").replace('\r', "\\r");
    let as_json = |word| format!("{host} | {word} => {}", in_lines(report).replace('\n', ""));
    let as_command = |word| {
        let errors = Some(field("stderr")).filter(|text| !text.is_empty()).map(|text| format!(" (stderr) {text}"));
        let code = result.get("rc").unwrap_or(&Value::Int(-1));
        format!("{host} | {word} | rc={code} | (stdout) {}{}", field("stdout"), errors.unwrap_or_default())
    };
    let is_command = report.task.declares(sdk::Feature::ShowsOutput);
    let success =
        |word| if is_command && !result.contains("ansible_job_id") { as_command(word) } else { as_json(word) };
    match report.status {
        Status::Skipped => (Tone::Skip, format!("{host} | SKIPPED")),
        Status::Unreachable => (Tone::Unreachable, format!("{host} | UNREACHABLE!: {}", field("msg"))),
        Status::Changed => (Tone::Changed, success("CHANGED")),
        Status::Ok => (Tone::Ok, success("SUCCESS")),
        Status::Failed if !result.contains("exception") => (Tone::Error, as_json("FAILED!")),
        Status::Failed if is_command => (Tone::Error, format!("{}\n{}", as_command("FAILED"), as_json("FAILED!"))),
        Status::Failed => {
            let lead = "An exception occurred during task execution. To see the full traceback, use -vvv.";
            (Tone::Error, format!("{lead} The error was: {}\n{}", field("exception"), as_json("FAILED!")))
        }
    }
}
