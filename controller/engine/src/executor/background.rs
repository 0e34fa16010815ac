//! `async` and `poll`.

use base::config::settings::base::DEFAULT_POLL_INTERVAL;
use base::diagnostic::Diagnostic;
use base::value::{Map, Value};
use transport::session::Endpoint;

use super::execution::{Abort, Prepared};
use super::interrupt::seconds;
use super::job::TaskContext;
use super::results::TaskResult;
use super::{Progress, Status};
use crate::action::local::Done;
use crate::playbook::declares;

impl TaskContext<'_> {
    pub fn attempt_in_background(&self, prepared: &Prepared, limit: i64) -> Result<TaskResult, Abort> {
        let refuse =
            |message: &str| Ok(Done::failure(Diagnostic::new(message).at(self.task.keywords.r#async.origin())).into());
        let endpoint = prepared.endpoint.as_ref().filter(|_| !declares(&prepared.module, sdk::Feature::NoAsync));
        let Some(endpoint) = endpoint else {
            return refuse(&format!("This action ({}) does not support async.", prepared.call.written));
        };
        if prepared.check {
            return refuse("Check mode and async cannot be used on same task.");
        }
        let by_default = self.batch.run.config().integer(&DEFAULT_POLL_INTERVAL);
        let poll = self.task.keywords.poll.get(prepared.templar)?.or(by_default).unwrap_or(0);
        let started =
            self.attempt_on_host(prepared, &prepared.module, prepared.args.clone(), Some(limit.unsigned_abs()))?;
        match started.result.get("ansible_job_id").filter(|_| poll > 0 && !started.flag("failed")) {
            Some(id) => self.poll(prepared, endpoint, id, poll, limit),
            None => Ok(started),
        }
    }

    fn poll(
        &self,
        prepared: &Prepared,
        endpoint: &Endpoint,
        id: &Value,
        poll: i64,
        limit: i64,
    ) -> Result<TaskResult, Abort> {
        let ask = |mode: &str| {
            self.attempt_on_host(prepared, "async_status", Map::new().with("jid", id.clone()).with("mode", mode), None)
        };
        let mut left = limit;
        let mut outcome = loop {
            // The job has begun, so it is awaited after an interrupt too.
            _ = self.batch.run.sessions.sleep(endpoint, seconds(poll as f64), None);
            left -= poll;
            let mut outcome = match ask("status") {
                // The job may be restarting the very service that the connection needs.
                Err(Abort::With(lost)) if lost.status() == Status::Unreachable && left > 0 => continue,
                other => other?,
            };
            if outcome.flag("finished") || outcome.flag("failed") {
                // The job's result stands, whether or not its file could be removed.
                _ = ask("cleanup");
                break outcome;
            }
            self.report_progress(prepared, &mut outcome, Progress::JobRunning);
            if left <= 0 {
                let error =
                    Diagnostic::new(format!("async task did not complete within the requested time - {limit}s"));
                let mut late = TaskResult::from(Done::failure(error.hint("Raise the task's 'async'.")));
                late.result.insert("ansible_job_id", id.clone());
                late.result.insert("async_result", outcome.result);
                break late;
            }
        };
        self.report_progress(prepared, &mut outcome, Progress::JobEnded);
        Ok(outcome)
    }
}
