//! How a run has ended, in the words that both kinds of report begin with.

use base::diagnostic::Diagnostic;
use base::scratch::INTERRUPTED;
use engine::executor::Counts;
use serde::Serialize;

use super::record::{Mark, Record, fit};
use crate::report::figures;

#[derive(Serialize)]
pub struct Verdict {
    pub headline: String,
    /// `failed`, `changed` or `ok`.
    pub tone: &'static str,
    /// What ran, when and for how long.
    pub facts: String,
    /// What has ended the run, if not its hosts.
    pub error: Option<String>,
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Verdict {
    pub fn of(record: &Record, exit_code: u8, error: Option<&Diagnostic>) -> Self {
        let hosts = |has: fn(&Counts) -> bool| record.counts.values().filter(|counts| has(counts)).count();
        let (lost, changed) = (hosts(|it| it.failed + it.unreachable > 0), hosts(|it| it.changed > 0));
        let all = counted(record.hosts.len(), "host");
        let has_failed = !matches!(exit_code, 0 | 6);
        let (mut headline, tone) = match () {
            () if exit_code == INTERRUPTED => ("Interrupted".into(), "failed"),
            () if error.is_some() => ("Stopped by an error".into(), "failed"),
            () if lost > 0 => (format!("Failed on {lost} of {all}"), "failed"),
            () if has_failed => ("Failed".into(), "failed"),
            () if changed > 0 && record.is_check => (format!("Would change {changed} of {all}"), "changed"),
            () if changed > 0 => (format!("Changed {changed} of {all}"), "changed"),
            () if record.rows.is_empty() => ("No task ran".into(), "changed"),
            () => (format!("No changes on {all}"), "ok"),
        };
        if has_failed && !record.stopped.is_empty() {
            headline += &format!("; {} more did not finish", record.stopped.len());
        }
        let unchecked = record.rows.iter().filter(|row| !row.hosts_marked(&[Mark::Unchecked]).is_empty()).count();
        if unchecked > 0 {
            headline += &format!("; {} could not be checked", counted(unchecked, "task"));
        }
        let facts = format!(
            "{} on {all}{}, {}, in {}, exit code {exit_code}",
            counted(record.rows.len(), "task"),
            if record.is_check { " in check mode" } else { "" },
            record.began.format("%F %T %:z"),
            figures::duration(record.length),
        );
        let tone = if tone == "ok" && unchecked > 0 { "changed" } else { tone };
        Self { headline, tone, facts, error: error.map(|error| fit(&error.render_without_source())) }
    }
}

pub const COUNTERS: [&str; 7] = ["ok", "changed", "unreachable", "failed", "skipped", "rescued", "ignored"];

pub fn columns(counts: &Counts) -> [usize; 7] {
    [counts.ok, counts.changed, counts.unreachable, counts.failed, counts.skipped, counts.rescued, counts.ignored]
}
