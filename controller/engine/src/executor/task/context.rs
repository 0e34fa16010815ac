//! Which task runs on which host, and in what surroundings.

use std::sync::Arc;

use base::config::settings::base::DEFAULT_NO_LOG;
use base::diagnostic::Diagnostic;
use jinja::{RenderControl, Templar};
use transport::session::Claim;

use crate::executor::batch::Batch;
use crate::executor::event::{Status, TaskInfo};
use crate::executor::host::{BatchHost, Recovery};
use crate::executor::run::Run;
use crate::executor::upcoming::Upcoming;
use crate::playbook::{Task, TaskId};

#[derive(Clone, Copy)]
pub struct TaskContext<'a> {
    pub batch: &'a Batch<'a>,
    pub task: &'a Task,
    pub id: &'a TaskId,
    pub info: &'a TaskInfo,
    pub host: &'a BatchHost,
    pub recovery: Recovery,
    pub upcoming: &'a Upcoming<'a>,
    /// Its place in the queue for the `forks`.
    pub claim: &'a Arc<Claim>,
    /// Ends a long render when the run is interrupted.
    pub control: &'a RenderControl,
    /// Whether every host of the batch gets the variables that it sets, as under `run_once`.
    pub shares_result: bool,
    /// If it runs once for several hosts: its own, and then the others.
    pub shared_with: Option<&'a [&'a BatchHost]>,
    /// Whether its result is from an earlier run. It is then neither shown nor counted.
    pub is_replay: bool,
    /// Whether no other host had a task left to run when this one began.
    pub is_alone: bool,
}

impl<'a> TaskContext<'a> {
    pub fn run(&self) -> &'a Run<'a> {
        self.batch.run
    }

    /// A `no_log` that cannot be rendered counts as true, so that a mistake in it shows no secret.
    pub fn hides_output(&self, templar: &Templar) -> bool {
        match self.task.keywords.no_log.get(templar) {
            Ok(Some(hides)) => hides,
            Ok(None) => self.run().config().flag(&DEFAULT_NO_LOG),
            Err(_) => {
                // The reason could quote a value.
                let warning = Diagnostic::new(
                    "Invalid no_log value for task, output will be masked: Error processing keyword 'no_log'",
                );
                templar.control().warn(warning.at(self.task.keywords.no_log.origin()));
                true
            }
        }
    }

    /// Ansible does not render `no_log` for a skipped task or an include, and there takes any text for true.
    pub fn has_text_for_no_log(&self) -> bool {
        self.task.keywords.no_log.written().is_some_and(|written| written.as_str().is_some())
    }

    /// Whether the host goes on after a result of this status. A keyword that cannot be rendered ignores nothing.
    pub fn ignores(&self, status: Status, templar: &Templar) -> bool {
        let keyword = match status {
            Status::Failed => &self.task.keywords.ignore_errors,
            Status::Unreachable => &self.task.keywords.ignore_unreachable,
            _ => return false,
        };
        matches!(keyword.get(templar), Ok(Some(true)))
    }
}
