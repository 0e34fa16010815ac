//! The first step: a task's variables, condition, arguments and keywords become a value that says what is to be done.
//!
//! It reaches no host, emits no event and stores nothing, so it may also be called ahead of the task's turn.

use std::time::Instant;

use base::config::settings::base::TASK_TIMEOUT;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use jinja::Templar;
use transport::session::Endpoint;

use super::arguments::{render_call, render_defaults, render_environment};
use super::conditions::first_unmet;
use super::context::TaskContext;
use super::destination::Destination;
use crate::action::local::{Done, LocalAction};
use crate::action::{self, HostTask};
use crate::executor::details::{Details, rendered_keywords};
use crate::executor::interrupt::seconds;
use crate::executor::recording::{self, RecordedTask};
use crate::executor::results::{IncludeArgs, Inclusion, TaskResult};
use crate::playbook::{Action, ModuleCall, RoleArgs, Task, TaskFileArgs, keywords};
use crate::vars::Scope;

const DEFAULT_RETRIES: i64 = 3;
const DEFAULT_DELAY: f64 = 5.0;
const LONGEST_TIMEOUT: i64 = 100_000_000;

#[allow(clippy::large_enum_variant, reason = "it goes straight to the next step, and a box would cost every task")]
pub enum Preparation<'a> {
    /// Nothing is to run: the task is skipped, is an include, or cannot be rendered.
    Settled(TaskResult),
    Ready(ReadyTask<'a>),
}

/// A task, or one item of it, with everything rendered. It may be sent several times.
pub struct ReadyTask<'a> {
    pub call: &'a ModuleCall,
    pub module: String,
    pub args: Map,
    /// With the connection's variables.
    pub scope: Scope,
    pub templar: Templar,
    pub destination: Destination,
    pub site: Site,
    /// The full name of the Python action that runs it.
    pub action_plugin: Option<String>,
    pub check: bool,
    pub diff: bool,
    pub no_log: bool,
    /// In seconds. Zero is none.
    pub timeout: i64,
    pub notifications: Vec<Value>,
    pub delegates_facts: bool,
    /// An error in these keywords is reported like a failure of the action, under the delegate's address.
    pub schedule: Result<Schedule>,
}

/// Where a module runs.
#[allow(clippy::large_enum_variant, reason = "the large variant is the usual one")]
pub enum Site {
    Controller(LocalAction),
    Host(Endpoint),
}

#[derive(Clone, Copy, Default)]
pub struct Schedule {
    pub retries: i64,
    /// The seconds between two attempts.
    pub delay: f64,
    /// The seconds that `async` gives it in the background.
    pub async_limit: Option<i64>,
}

/// `item` holds the loop's variables, which `scope` has already.
pub fn prepare<'a>(context: &TaskContext<'a>, scope: &Scope, item: &Map) -> Preparation<'a> {
    prepare_if(context.task.conditions(), context, scope, item)
}

/// With `conditions` in place of the task's own.
pub fn prepare_if<'a>(conditions: &[Value], context: &TaskContext<'a>, scope: &Scope, item: &Map) -> Preparation<'a> {
    let (batch, task, host) = (context.batch, context.task, &context.host.name);
    let destination = Destination::new(batch, task, host, scope, item);
    let (scope, delegate) = match &destination {
        Ok(destination) => {
            (destination.with_connection_vars(scope.clone(), batch, task), destination.label(host, None))
        }
        Err(_) => (scope.clone(), task.keywords.delegate_to.written().map(Value::to_string)),
    };
    let templar = scope.templar().for_module(&context.info.module);
    let no_log = context.hides_output(&templar);
    let render = |destination| match first_unmet(conditions, &templar) {
        Ok(None) => render(context, destination, scope, &templar, item, no_log),
        Ok(Some(condition)) => {
            let has_unread_no_log = context.has_text_for_no_log();
            Ok(Preparation::Settled(TaskResult { has_unread_no_log, ..TaskResult::skipped(condition) }))
        }
        Err(error) => Err(error.context("A 'when' expression failed")),
    };
    let mut result = match destination.and_then(render) {
        Ok(Preparation::Settled(result)) => result,
        Ok(ready) => return ready,
        Err(error) => TaskResult::aborted(error),
    };
    result.ignored = context.ignores(result.status(), &templar);
    Preparation::Settled(TaskResult { no_log, delegate, ..result })
}

fn render<'a>(
    context: &TaskContext<'a>,
    destination: Destination,
    scope: Scope,
    templar: &Templar,
    item: &Map,
    no_log: bool,
) -> Result<Preparation<'a>> {
    let (task, keywords, run) = (context.task, &context.task.keywords, context.run());
    // These have a safe answer if they cannot be rendered, but the task must not run with such a mistake.
    for keyword in [&keywords.no_log, &keywords.ignore_errors, &keywords.ignore_unreachable] {
        keyword.get(templar)?;
    }
    let timeout = keywords.timeout.get(templar)?.or(run.config().integer(&TASK_TIMEOUT)).unwrap_or(0);
    if !(0..=LONGEST_TIMEOUT).contains(&timeout) {
        let message = format!("Timeout {timeout} is invalid, it must be between 0 and {LONGEST_TIMEOUT}.");
        return Err(Diagnostic::new(message).at(keywords.timeout.origin()).hint("0 means that there is no limit."));
    }
    super::debugger::Trigger::read(context, templar)?;
    if timeout > 0 && !context.is_replay {
        // It is never sent ahead, and loading one of its plugins now would have no limit.
        if templar.control().is_ahead() {
            return Err(Diagnostic::new("A task with a time limit waits for its turn."));
        }
        run.store.inputs.workers.limit_task(seconds(timeout as f64));
    }
    let call = task.call().ok_or_else(|| Diagnostic::new("A meta task has no module."))?;
    let (module, args) = if no_log {
        // A lookup's warnings quote its terms.
        render_call(call, &task.inherited, &templar.clone().with_control(templar.control().quiet()))?
    } else {
        render_call(call, &task.inherited, templar)?
    };
    if let Some(args) = include_args(context, &args)? {
        let inclusions = vec![Inclusion { args, item: item.clone(), index: None, label: None, no_log }];
        return Ok(Preparation::Settled(TaskResult { inclusions, ..Done::default().into() }));
    }
    let mut action_plugin = action::plugin::find(&task.inherited.catalog, &module);
    let check = keywords.check_mode.get(templar)?.unwrap_or(run.options.check);
    let site = match action::find_local(&module) {
        Some(action) => {
            keywords.check_connection(templar)?;
            Site::Controller(action)
        }
        None => {
            let mut endpoint = destination.endpoint(context.batch, task)?;
            (endpoint.claim, endpoint.is_quiet) = (Some(context.claim.clone()), no_log);
            // Nothing that a play hands to the controller can lock it out.
            if destination.is_delegate() && endpoint.is_local() {
                endpoint.drop_guard();
            }
            if endpoint.record_limit.is_some() && !check && !context.is_replay {
                let forbids_diff = keywords.diff.get(templar)? == Some(false);
                let task = RecordedTask { title: &context.info.title, args: &args, no_log, forbids_diff };
                recording::apply(&mut endpoint, &run.options.record, task)?;
                if endpoint.guard_seconds.is_some() {
                    run.note_guarded(endpoint.host());
                }
                if endpoint.is_undoable {
                    run.resumption().note_undoable(endpoint.host());
                }
            }
            if endpoint.needs_core() {
                action_plugin.get_or_insert_with(|| action::plugin::ORDINARY_ACTION.into());
            }
            Site::Host(endpoint)
        }
    };
    Ok(Preparation::Ready(ReadyTask {
        check,
        diff: keywords.diff.get(templar)?.unwrap_or(run.options.diff),
        notifications: keywords::items(&keywords.notify.get(templar)?.unwrap_or_default()),
        delegates_facts: destination.is_delegate() && keywords.delegate_facts.get(templar)? == Some(true),
        schedule: Schedule::read(task, templar),
        templar: templar.clone(),
        call,
        module,
        args,
        scope,
        destination,
        site,
        action_plugin,
        no_log,
        timeout,
    }))
}

fn include_args(context: &TaskContext, args: &Map) -> Result<Option<IncludeArgs>> {
    let (task, playbook_dir) = (context.task, &context.batch.play.vars.dir);
    Ok(match task.action {
        _ if task.heads_block => Some(IncludeArgs::Block),
        Action::IncludeTasks(_) => Some(IncludeArgs::Tasks(TaskFileArgs::new(args, &task.inherited, playbook_dir)?)),
        Action::IncludeRole(_) => Some(IncludeArgs::Role(RoleArgs::new(args, &task.keywords)?)),
        Action::Module(_) | Action::Meta(_) => None,
    })
}

impl Schedule {
    pub fn read(task: &Task, templar: &Templar) -> Result<Self> {
        let keywords = &task.keywords;
        let by_default = if keywords.until.is_empty() { 0 } else { DEFAULT_RETRIES };
        Ok(Self {
            retries: keywords.retries.get(templar)?.unwrap_or(by_default),
            delay: keywords.delay.get(templar)?.unwrap_or(DEFAULT_DELAY),
            async_limit: keywords.r#async.get(templar)?.filter(|limit| *limit > 0),
        })
    }
}

/// One run of a module on the host. `async` and `gather_facts` run other modules than the task's own.
pub struct Invocation<'a> {
    pub endpoint: &'a Endpoint,
    pub module: &'a str,
    pub args: Map,
    pub async_limit: Option<u64>,
    /// The seconds that this run has, if the task's `timeout` is not shorter.
    pub time_limit: Option<i64>,
}

impl ReadyTask<'_> {
    pub fn endpoint(&self) -> Option<&Endpoint> {
        match &self.site {
            Site::Host(endpoint) => Some(endpoint),
            Site::Controller(_) => None,
        }
    }

    /// The task's own module with its own arguments.
    pub fn invocation<'a>(&'a self, endpoint: &'a Endpoint) -> Invocation<'a> {
        Invocation { endpoint, module: &self.module, args: self.args.clone(), async_limit: None, time_limit: None }
    }

    /// `None` unless the run's listener wants them.
    pub fn details(&self, context: &TaskContext) -> Option<Box<Details>> {
        if self.no_log || !context.run().listener.wants_details() {
            return None;
        }
        let mut keywords = rendered_keywords(&context.task.keywords, &self.templar).with("args", self.args.clone());
        if self.call.module.is_none() {
            keywords.insert("action", &self.module);
        }
        if let Some(connection) = self.scope.stored("ansible_connection").filter(|_| !self.destination.is_delegate())
            && connection.as_text().is_some_and(|name| !name.is_template())
        {
            keywords.insert("connection", connection);
        }
        Some(Box::new(Details { keywords, ..Details::default() }))
    }

    /// For an attempt that starts now.
    pub fn deadline(&self) -> Option<Instant> {
        (self.timeout > 0).then(|| Instant::now() + seconds(self.timeout as f64))
    }

    /// Whether its request may travel with others: nothing runs it but its module, for as long as that takes.
    pub fn may_share_a_trip(&self, context: &TaskContext) -> bool {
        let is_awaited = self.schedule.as_ref().is_ok_and(|schedule| schedule.async_limit.is_none());
        let is_plain = is_awaited && self.timeout <= 0 && self.action_plugin.is_none() && !context.run().options.live;
        is_plain
            && !super::debugger::may_stop(context)
            && !action::is_gather_facts(&self.module)
            && sdk::find(&self.module).is_some()
    }

    /// Lends `work` the task as an action sees it, from which [`action::prepare`] makes the request. Its time limit starts
    /// here, so each attempt needs its own.
    pub fn with_host_task<T>(
        &self,
        context: &TaskContext,
        invocation: Invocation,
        work: impl FnOnce(&HostTask) -> T,
    ) -> Result<T> {
        let Invocation { endpoint, module, args, async_limit, time_limit } = invocation;
        let (batch, task, host) = (context.batch, context.task, &context.host.name);
        let environment = render_environment(&task.keywords.environment, module, &self.templar)?;
        let own_deadline = time_limit.map(|limit| Instant::now() + seconds(limit as f64));
        let deadline = self.deadline().into_iter().chain(own_deadline).min();
        let control = self.templar.control().with_deadline(deadline);
        let templar = &self.templar.clone().with_control(control.clone());
        let is_as_written = module == self.module && self.call.module.is_some();
        Ok(work(&HostTask {
            module,
            invoked_as: if is_as_written { &self.call.written } else { module },
            args,
            host,
            check: self.check,
            diff: self.diff,
            no_log: self.no_log,
            templar,
            is_early: control.is_ahead(),
            target_templar: &self.destination.templar().clone().with_control(control),
            defaults_of: &|module| render_defaults(module, self.call, &task.inherited, templar),
            endpoint,
            delegator: &|| self.destination.delegator(host, batch, task),
            environment,
            cwd: endpoint.is_local().then(|| batch.play.vars.dir.to_string_lossy().into_owned()),
            deadline,
            async_limit,
        }))
    }
}
