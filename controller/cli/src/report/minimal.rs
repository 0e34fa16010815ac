//! The output of `ansible`: one block for each host.

use std::sync::Arc;

use base::config::Config;
use base::value::Value;
use engine::executor::{Event, EventListener, HostResult, Status};
use parking_lot::Mutex;

use super::diff::{has_diff, print_diff};
use super::dump::{Layout, abridged, safe_result, shown_part};
use super::{Screen, Tone};

pub struct MinimalReport {
    /// Holding the lock keeps one host's lines together.
    screen: Mutex<Arc<Screen>>,
    config: Config,
    layout: Layout,
}

impl MinimalReport {
    pub fn new(screen: Arc<Screen>, config: &Config, layout: Layout) -> Self {
        Self { screen: Mutex::new(screen), layout, config: config.clone() }
    }
}

impl EventListener for MinimalReport {
    fn observe(&self, event: &Event) {
        let screen = self.screen.lock();
        match event {
            Event::Result(report) | Event::Including(report) => {
                if let Some(error) = &report.error {
                    screen.error(error, false);
                }
                if has_diff(report) {
                    print_diff(&screen, report, &self.config);
                }
                let (tone, text) = describe(report, &self.layout);
                screen.say(tone, &format!("{} | {text}", report.host));
            }
            Event::Item(report) | Event::Diff(report) if has_diff(report) => print_diff(&screen, report, &self.config),
            _ => {}
        }
    }
}

fn describe(report: &HostResult, layout: &Layout) -> (Tone, String) {
    let (tone, word, mark) = match report.status {
        Status::Skipped => return (Tone::Skip, "SKIPPED".into()),
        Status::Unreachable => return (Tone::Unreachable, format!("UNREACHABLE! => {}", layout.dump(report, true))),
        Status::Failed => (Tone::Error, "FAILED", "!"),
        // Ansible has taken `changed` out of a debug result by now.
        Status::Changed if !report.task.declares(sdk::Feature::PrintsValues) => (Tone::Changed, "CHANGED", ""),
        Status::Ok | Status::Changed => (Tone::Ok, "SUCCESS", ""),
    };
    let is_command = report.task.declares(sdk::Feature::ShowsOutput);
    if !is_command || (report.status != Status::Failed && report.result.contains("ansible_job_id")) {
        let shown = if report.status == Status::Failed { abridged(report) } else { shown_part(report) };
        return (tone, format!("{word}{mark} => {}", layout.lay_out(shown, true)));
    }
    let result = safe_result(report);
    let output: String =
        ["stdout", "stderr", "msg"].iter().filter_map(|name| result.get(name)).map(Value::to_string).collect();
    (tone, format!("{word} | rc={} >>\n{output}\n", report.result.get("rc").unwrap_or(&Value::Int(-1))))
}
