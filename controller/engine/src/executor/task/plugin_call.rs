//! Runs a task's action plugin once, in a Python worker, and answers what that asks of the host. On a connection without a
//! POSIX shell every task comes here, and ansible-core's executor finds its action and reaches the host.

use std::path::Path;
use std::time::{Duration, Instant};

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use bridge::{Caller, Following, Request, Wire, Work};
use serde::{Deserialize, Serialize};
use transport::session::{Endpoint, SessionError};

use super::action_call::{self, Abort};
use super::context::TaskContext;
use super::definition;
use super::description::{PluginOutcome, TaskDescription};
use super::prepare::{Invocation, ReadyTask};
use crate::action::plugin::{self, HostAccess, HostQuestion};
use crate::action::{self, HostTask, Sender};
use crate::connection;
use crate::executor::results::{TaskResult, from_host};
use crate::executor::run::Run;

#[derive(Serialize)]
struct AskTraits<'a> {
    name: &'a str,
}

#[derive(Deserialize)]
struct Traits {
    runs_once: bool,
}

impl Request for AskTraits<'_> {
    const FUNCTION: &'static str = "action.traits";
    type Reply = Traits;
}

#[derive(Serialize)]
struct PreloadAction<'a> {
    name: &'a str,
}

impl Request for PreloadAction<'_> {
    const FUNCTION: &'static str = "action.preload";
    type Reply = ();
}

#[derive(Serialize)]
struct RunAction<'a> {
    name: &'a str,
    file: Option<&'a Path>,
    task: TaskDescription<'a>,
    connection: ConnectionDescription<'a>,
}

impl Request for RunAction<'_> {
    const FUNCTION: &'static str = "action.run";
    type Reply = PluginOutcome;
}

#[derive(Serialize)]
struct RunInExecutor<'a> {
    task: TaskDescription<'a>,
    connection: &'a str,
    /// What flags, the environment and ansible.cfg say.
    defaults: Wire,
    /// Those that a connection may read.
    variable_names: Vec<String>,
}

impl Request for RunInExecutor<'_> {
    const FUNCTION: &'static str = "executor.run";
    type Reply = PluginOutcome;
}

#[derive(Serialize)]
struct ConnectionDescription<'a> {
    name: &'a str,
    address: &'a str,
    user: Option<&'a str>,
    port: Option<u16>,
    is_local: bool,
    /// The method and the user.
    r#become: Option<(&'a str, &'a str)>,
}

impl<'a> ConnectionDescription<'a> {
    fn of(endpoint: &'a Endpoint) -> Self {
        Self {
            name: endpoint.connection_name(),
            address: endpoint.address(),
            user: endpoint.user(),
            port: endpoint.port(),
            is_local: endpoint.is_local(),
            r#become: endpoint.becomes(),
        }
    }
}

/// Whether one host runs the action for all. A plugin that cannot be loaded says why when its task runs.
pub fn runs_once(run: &Run, name: &str, time_limit: Option<Duration>) -> bool {
    let (workers, interrupt) = (&run.store.inputs.workers, run.interrupt.flag());
    let file = plugin::file(workers.catalog(), name);
    let caller = Caller { plugin: file.as_deref(), interrupt: Some(&interrupt), ..Caller::default() };
    let traits = workers.require_core("").and_then(|()| workers.call_once(&AskTraits { name }, caller, time_limit));
    traits.inspect(|_| workers.preload(&PreloadAction { name })).is_ok_and(|traits| traits.runs_once)
}

pub fn run(context: &TaskContext, ready: &ReadyTask, invocation: Invocation, name: &str) -> Result<TaskResult, Abort> {
    let (run, workers) = (context.run(), &context.run().store.inputs.workers);
    workers.require_core(&plugin::subject(name))?;
    if let Some(error) = workers.overdue_reply(&AskTraits { name }).filter(|_| ready.timeout > 0) {
        return Err(timed_out(ready, &error));
    }
    // Nobody knows what a plugin changes, so it counts as a change from its start.
    run.sessions.take_fork_early(invocation.endpoint).map_err(|_| Abort::Interrupted)?;
    super::recording::announce(context);
    run.epoch.advance();
    let outcome = workers.for_task(Work::Task, |worker, _| {
        ready.with_host_task(context, invocation, |task| {
            base::effects::during(|| call(context, ready, task, name, worker))
        })?
    });
    run.epoch.advance();
    outcome?
}

fn timed_out(ready: &ReadyTask, place: &Diagnostic) -> Abort {
    let mut result = TaskResult::timed_out(ready.timeout);
    result.error = result.error.map(|timed_out| timed_out.note(place.to_string(), None));
    result.into()
}

fn call(
    context: &TaskContext,
    ready: &ReadyTask,
    task: &HostTask,
    name: &str,
    worker: &bridge::Worker,
) -> Result<Result<TaskResult, Abort>> {
    let file = plugin::file(task.catalog(), name);
    let caller = Caller {
        plugin: file.as_deref(),
        context: Some(task.templar),
        deadline: task.deadline,
        interrupt: None,
        is_quiet: task.no_log,
        following: match name {
            // It only hands a module its arguments.
            plugin::ORDINARY_ACTION => Following::Nothing,
            _ if task.endpoint.needs_core() => Following::Arguments,
            _ => Following::Everything,
        },
    };
    let sender = Sender { sessions: context.run().sessions, on_output: None, receipts: None };
    let host = HostAccess { task, sender, search: context.task.inherited.module_search() };
    let mut answers = Answers { context, ready, host, folders: Vec::new() };
    let described = TaskDescription::new(context, ready, task)?;
    let answer = &mut |question| {
        if let HostQuestion::PutFile { local, .. } = &question {
            worker.examine_file(local, caller);
        }
        answers.answer(question)
    };
    let outcome = if task.endpoint.needs_core() {
        let request = RunInExecutor {
            task: described,
            connection: task.endpoint.connection_name(),
            defaults: connection::defaults(context.run().config()).into(),
            variable_names: ready.destination.connection_variables().names(),
        };
        worker.call_answering(&request, caller, answer)
    } else {
        let request = RunAction {
            name,
            file: file.as_deref(),
            task: described,
            connection: ConnectionDescription::of(task.endpoint),
        };
        worker.call_answering(&request, caller, answer)
    };
    if worker.has_ended() {
        answers.folders.iter().for_each(|folder| answers.host.remove_folder(folder));
    }
    let mut outcome = match outcome {
        Err(error) if task.deadline.is_some_and(|deadline| Instant::now() >= deadline) => {
            return Ok(Err(timed_out(ready, &error)));
        }
        other => other?,
    };
    let Some(raised) = outcome.error.take() else { return Ok(Ok(outcome.into_result(&task.args, None))) };
    let error = worker.diagnose(raised, caller);
    Ok(Err(match outcome.result.0.get("unreachable") {
        Some(_) => TaskResult::unreachable(error).into(),
        None => outcome.into_result(&task.args, Some(error.context("Task failed"))).into(),
    }))
}

struct Answers<'a> {
    context: &'a TaskContext<'a>,
    ready: &'a ReadyTask<'a>,
    host: HostAccess<'a>,
    /// The temporary folders that the plugin has made on the host.
    folders: Vec<String>,
}

impl Answers<'_> {
    /// A lost host is no refusal, since a plugin such as one that reboots may expect it.
    fn answer(&mut self, question: HostQuestion) -> Result<Wire> {
        Ok(match self.carry_out(question) {
            Ok(value) => Map::new().with("value", value).into(),
            Err(SessionError::Unreachable(error)) => Map::new().with("unreachable", error.to_string()).into(),
            Err(SessionError::Failed(error)) => return Err(error),
            Err(SessionError::TimedOut | SessionError::Interrupted) => {
                return Err(Diagnostic::new("The task was stopped."));
            }
        })
    }

    fn carry_out(&mut self, question: HostQuestion) -> Result<Value, SessionError> {
        let host = &self.host;
        match question {
            HostQuestion::Module(asked) => return Ok(as_a_plugin_gets_it(host.module(asked)?).into()),
            HostQuestion::IsNative { name } => return Ok(host.is_native(&name).into()),
            HostQuestion::Command { line, stdin, executable, becomes } => {
                let stdin = if let Value::Bytes(bytes) = &stdin.0 { &bytes[..] } else { &[] };
                return Ok(host.command(&line, stdin, executable.as_deref(), becomes)?.into());
            }
            HostQuestion::ControllerModule { name, args } => {
                return Ok(self.on_controller(&name, args.into_map())?.into());
            }
            HostQuestion::ConnectionVariable { name } => {
                return Ok(self.ready.destination.connection_variables().get(&name)?.into_iter().collect());
            }
            HostQuestion::Definition { wanted } => return Ok(definition::answer(self.context, self.ready, wanted)?),
            HostQuestion::ModuleDefaults { name } => return Ok(host.defaults(&name)?.into()),
            HostQuestion::IsPowershell { name } => return Ok(host.is_powershell(&name).into()),
            HostQuestion::PutFile { local, remote } => host.put_file(local, &remote)?,
            HostQuestion::FetchFile { remote, local } => host.fetch_file(&remote, local)?,
            HostQuestion::ResetConnection => host.sender.sessions.reset(host.task.endpoint)?,
            HostQuestion::TemporaryFolder { path } => self.folders.push(path),
        }
        Ok(Value::None)
    }

    fn on_controller(&self, module: &str, args: Map) -> Result<Map> {
        let action =
            action::find_local(module).ok_or_else(|| Diagnostic::new(format!("There is no module '{module}'.")))?;
        match action_call::on_controller(self.context, self.ready, action, args) {
            Ok(result) => Ok(result.fields),
            Err(Abort::With(result)) => {
                Err(result.error.unwrap_or_else(|| Diagnostic::new(format!("{module} failed."))))
            }
            Err(Abort::Interrupted) => Err(Diagnostic::new("The task was stopped.")),
        }
    }
}

/// Without what a host must not set, and with `changed` and the lines of its output.
fn as_a_plugin_gets_it(result: Map) -> Map {
    let had_verdict = result.contains("failed");
    let mut fields = TaskResult::from(from_host(result, &Map::new())).fields;
    fields.remove("exception");
    if !had_verdict {
        fields.remove("failed");
    }
    fields
}
