//! What the engine tells its listener. Every report, from the default text to JUnit, is made of these events.

use std::path::Path;
use std::sync::Arc;

use base::diagnostic::{Diagnostic, Origin};
use base::value::Map;

use super::details::Details;
use super::stats::Stats;
use super::timing::Timing;
use crate::inventory::Name;
use crate::playbook::{Play, PlayVars, Step, Task, TaskId, TaskInstance};
use crate::vars::Explanation;

/// Events come from several threads.
pub trait EventListener: Sync {
    fn observe(&self, event: &Event);

    /// Whether it reads a task's [`Details`] and variables, which cost time to provide.
    fn wants_details(&self) -> bool {
        false
    }

    /// The exit code with which it has asked to end the run.
    fn stop_status(&self) -> Option<u8> {
        None
    }
}

pub enum Event<'a> {
    PlaybookStarted {
        /// As the command line gave it.
        name: &'a str,
        path: &'a Path,
        plays: &'a [Play],
    },
    /// `vars_prompt` is about to ask. It has that entry's keywords, rendered.
    Prompting(&'a Map),
    PlayStarted {
        name: &'a str,
        pattern: &'a str,
        origin: Option<Origin>,
        check: bool,
        play: &'a Play,
        vars: &'a PlayVars,
        hosts: &'a [Name],
        /// Those of `hosts` that `serial` lets run now.
        batch: &'a [Name],
    },
    NoHostsMatched,
    NoHostsRemaining,
    TaskStarted(&'a TaskInfo),
    /// So many hosts are to run a task in lockstep, or else a whole play.
    HostsDue {
        count: usize,
    },
    HostStarted {
        task: &'a TaskInfo,
        id: &'a TaskId,
        host: &'a str,
    },
    /// A host that runs freely has come to the end of the play.
    HostFinished,
    /// A line from a running command. Never under `no_log`.
    Output {
        task: &'a TaskInfo,
        host: &'a str,
        is_stderr: bool,
        line: &'a str,
    },
    /// One loop item is done.
    Item(&'a HostResult<'a>),
    /// A task is done for one host.
    Result(&'a HostResult<'a>),
    /// In place of [`Event::Item`] for an include that goes ahead.
    ItemIncluding(&'a HostResult<'a>),
    /// For a report that shows a result's diff as a step of its own. The engine leaves it in the result.
    Diff(&'a HostResult<'a>),
    /// In place of the result of an include that goes ahead.
    Including(&'a HostResult<'a>),
    Notified {
        handler: &'a str,
        task: &'a Arc<Task>,
        host: &'a str,
    },
    Progress(&'a HostResult<'a>, Progress),
    Included {
        task: &'a TaskInfo,
        what: &'a str,
        hosts: &'a [Name],
        label: Option<&'a str>,
        /// The loop's variables. `None` under `no_log`.
        item: Option<&'a Map>,
        steps: &'a [Step],
    },
    Explained {
        task: &'a TaskInfo,
        host: &'a str,
        explanation: &'a Explanation,
    },
    /// Follows a task's result, if the run is timed.
    Timed {
        task: &'a TaskInfo,
        host: &'a str,
        timing: &'a Timing,
    },
    /// A line from `pause`.
    Message(&'a str),
    /// A line for `-vv`.
    Verbose(&'a str),
    /// From `--step` and the debugger.
    Question(&'a str),
    Answered(&'a str),
    Recap(&'a Stats),
    /// The counts so far of a run that ends without its recap.
    CutShort(&'a Stats),
    /// Nothing follows. A report finishes its work here, where Ctrl-C still counts.
    RunEnded,
    /// The process is about to exit without waiting for its tasks.
    Abandoned {
        exit_code: u8,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Progress {
    Retrying { left: i64 },
    JobRunning,
    JobEnded,
}

#[derive(Clone)]
pub struct TaskInfo {
    /// As it was written, whatever `no_log` says.
    pub source: Arc<Task>,

    pub title: String,
    /// The short name of its module.
    pub module: String,
    pub check: bool,
    /// Whether all hosts run it at the same point. Otherwise results of different tasks come mixed.
    pub in_lockstep: bool,
    /// The play's variables at this task, for a listener that wants details.
    pub play_vars: Option<Box<PlayVars>>,
}

impl TaskInfo {
    pub fn declares(&self, feature: sdk::Feature) -> bool {
        crate::playbook::declares(&self.module, feature)
    }

    pub fn instance(&self) -> TaskInstance {
        TaskInstance::of(&self.source)
    }

    pub fn origin(&self) -> Option<Origin> {
        self.source.origin
    }

    pub fn is_handler(&self) -> bool {
        self.source.inherited.in_handler
    }

    pub fn kind(&self) -> &'static str {
        if self.is_handler() { "HANDLER" } else { "TASK" }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok,
    Changed,
    Skipped,
    Failed,
    Unreachable,
}

/// Under `no_log`, everything in it is censored already. `result` still holds what came from the vault.
#[derive(Clone)]
pub struct HostResult<'a> {
    pub task: &'a TaskInfo,
    pub host: &'a str,
    /// The host that it was delegated to, with its address where that differs.
    pub delegate: Option<&'a str>,
    pub status: Status,
    pub result: Map,
    pub error: Option<Diagnostic>,
    /// The loop item's label.
    pub label: Option<String>,
    /// Whether it sums up items that were reported one by one.
    pub is_summary: bool,
    /// Whether the failure leaves the host in the play.
    pub ignored: bool,
    /// Whether a failure leads to a `rescue`. An item does not say.
    pub is_rescued: bool,
    pub always_shown: bool,
    pub diff: bool,
    /// For a listener that wants them. Never under `no_log`.
    pub details: Option<&'a Details>,
    pub is_censored: bool,
}

impl HostResult<'_> {
    /// Unlike the recap, it also counts a task that changed something, failed and was rescued.
    pub fn has_changed(&self) -> bool {
        self.status != Status::Skipped && self.result.flag("changed")
    }
}

impl<T: EventListener + Send> EventListener for std::sync::Arc<T> {
    fn observe(&self, event: &Event) {
        T::observe(self, event);
    }

    fn wants_details(&self) -> bool {
        T::wants_details(self)
    }

    fn stop_status(&self) -> Option<u8> {
        T::stop_status(self)
    }
}
