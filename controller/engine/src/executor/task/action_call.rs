//! Runs a module once, on the controller or on its host.

use base::diagnostic::Diagnostic;
use base::value::Map;
use base::value::Value;
use sdk::Feature;
use sdk::params::{Kind, coerce};
use transport::session::{OutputSink, SessionError};

use super::context::TaskContext;
use super::items::LoopPosition;
use super::live::LiveLines;
use super::prepare::{Invocation, ReadyTask};
use super::{inputs, look_ahead, recording};
use crate::action::local::{Done, Halt, LocalAction, LocalTask};
use crate::action::{self, HostTask, Prepared, Sender};
use crate::executor::event::{Event, Progress};
use crate::executor::results::{TaskResult, from_host};
use crate::playbook::declares;

/// Why a module gave no result that `failed_when` or `until` could judge.
pub enum Abort {
    With(Box<TaskResult>),
    Interrupted,
}

impl Abort {
    pub fn from_session(error: SessionError, ready: &ReadyTask) -> Self {
        match error {
            SessionError::Failed(error) => error.into(),
            SessionError::Unreachable(error) => TaskResult::unreachable(error).into(),
            SessionError::TimedOut => TaskResult::timed_out(ready.timeout).into(),
            SessionError::Interrupted => Self::Interrupted,
        }
    }
}

impl From<TaskResult> for Abort {
    fn from(result: TaskResult) -> Self {
        Self::With(result.into())
    }
}

impl From<Diagnostic> for Abort {
    fn from(error: Diagnostic) -> Self {
        TaskResult::aborted(error).into()
    }
}

pub fn on_controller(
    context: &TaskContext,
    ready: &ReadyTask,
    action: LocalAction,
    args: Map,
) -> Result<TaskResult, Abort> {
    let (run, deadline) = (context.run(), ready.deadline());
    let control = ready.templar.control().with_deadline(deadline);
    let done = action(&LocalTask {
        invoked_as: &ready.call.written,
        title: &context.info.title,
        args,
        host: &context.host.name,
        templar: &ready.templar.clone().with_control(control.clone()),
        inherited: &context.task.inherited,
        store: &run.store,
        console: run,
        conceals: ready.no_log && (run.store.inputs.explaining || run.listener.wants_details()),
        deadline,
    });
    // Somebody may have changed a host by hand meanwhile.
    if declares(&ready.module, Feature::Waits) {
        run.epoch.advance();
    }
    match if control.timed_out() { Err(Halt::TimedOut) } else { done } {
        Ok(done) => Ok(done.into()),
        Err(Halt::Refused(error)) => Err(TaskResult::from(Done::failure(error)).into()),
        Err(Halt::Failed(error)) => Err(error.into()),
        Err(Halt::TimedOut) => Err(TaskResult::timed_out(ready.timeout).into()),
        Err(Halt::Interrupted) => Err(Abort::Interrupted),
    }
}

/// `position` is where the task's loop stands, so that later items can go along.
pub fn on_host(
    context: &TaskContext,
    ready: &ReadyTask,
    invocation: Invocation,
    position: Option<&LoopPosition>,
) -> Result<TaskResult, Abort> {
    let run = context.run();
    // The wait for a fork must not use up the task's time.
    if ready.timeout > 0 {
        run.sessions.take_fork_early(invocation.endpoint).map_err(|_| Abort::Interrupted)?;
    }
    let lines = LiveLines::new(context);
    let take_output = |is_stderr: bool, chunk: &[u8]| lines.take(is_stderr, chunk);
    let on_output = (run.options.live && !ready.no_log).then_some(&take_output as OutputSink);
    let carry_out = |task: &HostTask, prepared| match prepared {
        Prepared::Request(call, completion) if ready.may_share_a_trip(context) && call.program.is_none() => {
            Ok(completion.apply(task, look_ahead::send(context, ready, task.endpoint, *call, position)?)?)
        }
        other => {
            context.host.prefetch.lock().settle(run)?;
            if !ready.check && !declares(&ready.module, Feature::OnlyReads) && !action::is_gather_facts(&ready.module) {
                recording::announce(context);
            }
            // It voids the early answers, those from before it and those that other hosts get while it runs.
            run.epoch.advance();
            let answer = Sender { sessions: run.sessions, on_output, receipts: Some(context) }.carry_out(task, other);
            run.epoch.advance();
            answer
        }
    };
    ready.with_host_task(context, invocation, |task| {
        let prepared = action::prepare(task);
        let input = prepared.as_ref().ok().and_then(|prepared| inputs::to_record(context, ready, task, prepared));
        let answer = prepared.map_err(SessionError::from).and_then(|prepared| carry_out(task, prepared));
        lines.finish();
        match if task.templar.control().timed_out() { Err(SessionError::TimedOut) } else { answer } {
            Ok(mut result) => {
                if task.returns_arguments().unwrap_or_default() && !result.contains("invocation") {
                    result.insert("invocation", Map::new().with("module_args", called_with(task)));
                }
                Ok(TaskResult { inputs: Vec::from_iter(input), ..from_host(result, &task.args).into() })
            }
            Err(error) => Err(Abort::from_session(error, ready)),
        }
    })?
}

/// Shows a result that is not the task's last.
pub fn report_progress(context: &TaskContext, ready: &ReadyTask, result: &mut TaskResult, progress: Progress) {
    result.no_log = ready.no_log;
    result.details = ready.details(context);
    result.delegate = ready.destination.label(&context.host.name, ready.endpoint());
    context.run().emit(Event::Progress(&result.report(context.info, &context.host.name), progress));
}

/// A native module's arguments with its defaults. Nobody knows here which of another module's are secret.
fn called_with(task: &HostTask) -> Map {
    let Some(module) = sdk::find(task.module) else { return Map::new() };
    let mut args = task.args.clone();
    for option in module.spec.options() {
        let given = option.names().filter_map(|name| task.args.get(name)).last().cloned();
        let default = || option.default.and_then(|text| base::yaml::parse_data(text).ok()).unwrap_or_default();
        args.insert(option.name, converted(given.unwrap_or_else(default), &option.kind));
    }
    if module.name == "copy" {
        // As in Ansible, whose module is sent a file.
        args.insert("content", Value::None);
    }
    let Ok(json) = task.args.to_json() else { return Map::new() };
    let secrets = sdk::params::secrets(module.spec, &json);
    args.iter().map(|(name, value)| (name.clone(), without_secrets(value, &secrets))).collect()
}

/// As the module gets it. What came from the vault stays as it is, since JSON would lose the mark.
fn converted(value: Value, kind: &Kind) -> Value {
    let json = value.to_json().ok().filter(|json| !json.is_null() && !value.holds_secret());
    json.and_then(|json| coerce(kind, json, &str::to_owned).ok()).map_or(value, Value::from)
}

fn without_secrets(value: &Value, secrets: &[String]) -> Value {
    match value {
        Value::List(items) => items.iter().map(|item| without_secrets(item, secrets)).collect(),
        Value::Map(map) => {
            Value::Map(map.iter().map(|(key, item)| (key.clone(), without_secrets(item, secrets))).collect())
        }
        _ if secrets.iter().any(|secret| !secret.is_empty() && value.to_string().contains(secret)) => {
            "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER".into()
        }
        _ => value.clone(),
    }
}
