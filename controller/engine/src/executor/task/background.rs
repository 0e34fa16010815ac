//! `async` and `poll`: the host runs the module as a job, and `async_status` asks how that stands.

use base::config::settings::base::DEFAULT_POLL_INTERVAL;
use base::diagnostic::Diagnostic;
use base::value::{Map, Value};
use sdk::Feature;
use transport::session::Endpoint;

use super::action_call::{self, Abort, report_progress};
use super::context::TaskContext;
use super::prepare::{Invocation, ReadyTask};
use crate::action::local::Done;
use crate::action::plugin::ORDINARY_ACTION;
use crate::executor::event::{Progress, Status};
use crate::executor::interrupt::seconds;
use crate::executor::results::TaskResult;
use crate::playbook::declares;

/// The host ends a job whose time is up, and says so. That takes a moment, in which it is asked this often.
const LAST_LOOKS: u32 = 8;

/// `limit` is the seconds that the job may take.
pub fn run(context: &TaskContext, ready: &ReadyTask, limit: i64) -> Result<TaskResult, Abort> {
    let keywords = &context.task.keywords;
    let refuse = |message: &str| Ok(Done::failure(Diagnostic::new(message).at(keywords.r#async.origin())).into());
    let (Some(endpoint), false) = (ready.endpoint(), declares(&ready.module, Feature::NoAsync)) else {
        return refuse(&format!("This action ({}) does not support async.", ready.call.written));
    };
    let by_default = context.run().config().integer(&DEFAULT_POLL_INTERVAL);
    let interval = keywords.poll.get(&ready.templar)?.or(by_default).unwrap_or(0);
    let invocation = Invocation { async_limit: Some(limit.unsigned_abs()), ..ready.invocation(endpoint) };
    let started = match &ready.action_plugin {
        Some(name) => super::plugin_call::run(context, ready, invocation, name)?,
        None => action_call::on_host(context, ready, invocation, None)?,
    };
    match started.fields.get("ansible_job_id") {
        Some(job) if interval > 0 && !started.flag("failed") => poll(context, ready, endpoint, job, interval, limit),
        _ => Ok(started),
    }
}

fn poll(
    context: &TaskContext,
    ready: &ReadyTask,
    endpoint: &Endpoint,
    id: &Value,
    interval: i64,
    limit: i64,
) -> Result<TaskResult, Abort> {
    let ask = |mode: &str| {
        let args = Map::new().with("jid", id.clone()).with("mode", mode);
        let invocation = Invocation { endpoint, module: "async_status", args, async_limit: None, time_limit: None };
        if endpoint.needs_core() {
            return super::plugin_call::run(context, ready, invocation, ORDINARY_ACTION);
        }
        action_call::on_host(context, ready, invocation, None)
    };
    let (mut left, mut last_looks) = (limit, LAST_LOOKS);
    let mut result = loop {
        // The job has begun, so it is awaited after an interrupt too.
        let is_due = left <= 0;
        _ = context.run().sessions.sleep(endpoint, seconds(if is_due { 0.25 } else { interval as f64 }), None);
        left -= interval;
        let mut result = match ask("status") {
            // The job may be restarting the very service that the connection needs.
            Err(Abort::With(lost)) if lost.status() == Status::Unreachable && left > 0 => continue,
            other => other?,
        };
        if result.flag("finished") || result.flag("failed") {
            // The job's result stands, whether or not its file could be removed.
            _ = ask("cleanup");
            break result;
        }
        if is_due {
            last_looks -= 1;
        } else {
            report_progress(context, ready, &mut result, Progress::JobRunning);
        }
        if last_looks == 0 {
            let error = Diagnostic::new(format!("async task did not complete within the requested time - {limit}s"));
            let mut late = TaskResult::from(Done::failure(error.hint("Raise the task's 'async'.")));
            late.fields.insert("ansible_job_id", id.clone());
            late.fields.insert("async_result", result.fields);
            break late;
        }
    };
    report_progress(context, ready, &mut result, Progress::JobEnded);
    Ok(result)
}
