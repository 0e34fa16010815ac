//! One run of a task's action: its condition, its arguments, and the way to its host.

use std::time::Instant;

use base::config::settings::base::{DEFAULT_NO_LOG, TASK_TIMEOUT};
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use jinja::Templar;
use transport::session::{Endpoint, OutputSink, SessionError};

use super::Status;
use super::arguments::{render_call, render_defaults, render_environment};
use super::includes::{IncludeArgs, Inclusion};
use super::interrupt::seconds;
use super::job::TaskContext;
use super::live::LiveLines;
use super::rehearsal::is_foreseeable;
use super::results::{NO_TRACEBACK, TaskResult, from_host};
use super::target::Destination;
use crate::action::local::{Done, Halt, LocalTask};
use crate::action::{self};
use crate::playbook::keywords::Keyword;
use crate::playbook::{Action, ModuleCall, RoleArgs, TaskFileArgs, keywords};
use crate::vars::Scope;

/// The first of `conditions` that does not hold.
pub fn judge_conditions<'a>(conditions: &'a [Value], templar: &Templar) -> Result<Option<&'a Value>> {
    for condition in conditions {
        if !templar.condition(condition)? {
            return Ok(Some(condition));
        }
    }
    Ok(None)
}

impl TaskResult {
    pub fn skipped(condition: &Value) -> Self {
        let result = Map::new().with("skipped", true).with("skip_reason", "Conditional result was False");
        Done::from(result.with("false_condition", condition.inert())).into()
    }
}

/// Why an action gave no result to judge.
pub enum Abort {
    With(Box<TaskResult>),
    Interrupted,
}

impl From<Diagnostic> for Abort {
    fn from(error: Diagnostic) -> Self {
        Self::With(TaskResult::aborted(error).into())
    }
}

/// A task that is ready to run, perhaps several times.
pub struct Prepared<'a> {
    pub call: &'a ModuleCall,
    pub module: String,
    pub args: Map,
    pub scope: &'a Scope,
    pub templar: &'a Templar,
    pub target: &'a Destination,
    /// `None` for a task that stays on the controller.
    pub endpoint: Option<Endpoint>,
    pub check: bool,
    pub diff: bool,
    pub no_log: bool,
    pub timeout: i64,
}

impl Prepared<'_> {
    fn deadline(&self) -> Option<Instant> {
        (self.timeout > 0).then(|| Instant::now() + seconds(self.timeout as f64))
    }

    fn timed_out(&self) -> Abort {
        let error = Diagnostic::new(format!("Timed out after {} second(s).", self.timeout));
        let mut outcome = TaskResult::aborted(error.hint("Raise the task's 'timeout'."));
        outcome.result.insert("timedout", Map::new().with("frame", NO_TRACEBACK).with("period", self.timeout));
        Abort::With(outcome.into())
    }
}

impl TaskContext<'_> {
    /// `None` if the run was interrupted. `item` holds the loop's variables, which `scope` has already.
    pub fn execute(&self, scope: &Scope, item: &Map) -> Option<TaskResult> {
        let target = Destination::new(self.batch, self.task, self.host(), scope, item);
        let scope = match &target {
            Ok(target) => target.with_connection_vars(scope.clone(), self.batch, self.task),
            Err(_) => scope.clone(),
        };
        let templar = scope.templar().for_module(&self.info.module);
        let no_log = self.hides_output(&templar);
        let outcome = match &target {
            Ok(target) => self.execute_on(target, &scope, &templar, item, no_log),
            Err(error) => Err(error.clone().into()),
        };
        let mut outcome = match outcome {
            Ok(outcome) => outcome,
            Err(Abort::With(outcome)) => *outcome,
            Err(Abort::Interrupted) => return None,
        };
        outcome.no_log |= no_log;
        outcome.delegate = match &target {
            Ok(target) => outcome.delegate.take().or_else(|| target.label(self.host(), None)),
            Err(_) => self.task.keywords.delegate_to.written().map(Value::to_string),
        };
        outcome.ignored = match outcome.status() {
            Status::Failed => self.ignores(&self.task.keywords.ignore_errors, &templar),
            Status::Unreachable => self.ignores(&self.task.keywords.ignore_unreachable, &templar),
            _ => false,
        };
        if !scope.control().is_ahead() {
            self.pass_on_warnings(&outcome);
        }
        Some(outcome)
    }

    /// In doubt, it does.
    pub fn hides_output(&self, templar: &Templar) -> bool {
        let by_default = self.batch.run.config().flag(&DEFAULT_NO_LOG);
        self.task.keywords.no_log.get(templar).unwrap_or(Some(true)).unwrap_or(by_default)
    }

    /// Ansible takes any text for true where it has not read the keyword: for a skipped task, and for an include.
    pub fn has_text_for_no_log(&self) -> bool {
        self.task.keywords.no_log.written().is_some_and(|written| written.as_str().is_some())
    }

    /// In doubt, it does not.
    pub fn ignores(&self, keyword: &Keyword<bool>, templar: &Templar) -> bool {
        keyword.get(templar).is_ok_and(|flag| flag == Some(true))
    }

    fn execute_on(
        &self,
        target: &Destination,
        scope: &Scope,
        templar: &Templar,
        item: &Map,
        no_log: bool,
    ) -> Result<TaskResult, Abort> {
        let (inherited, run) = (&self.task.inherited, self.batch.run);
        let unmet = judge_conditions(&self.task.keywords.when, templar)
            .map_err(|error| error.context("A 'when' expression failed"))?;
        if let Some(condition) = unmet {
            return Ok(TaskResult { has_unread_no_log: self.has_text_for_no_log(), ..TaskResult::skipped(condition) });
        }
        let own = &self.task.keywords;
        for keyword in [&own.no_log, &own.ignore_errors, &own.ignore_unreachable] {
            keyword.get(templar)?;
        }
        let call = self.task.call().ok_or_else(|| Diagnostic::new("A meta task has no module."))?;
        // A lookup's warnings quote its terms.
        let quiet = no_log.then(|| templar.clone().with_control(templar.control().quiet()));
        let (module, args) = render_call(call, inherited, quiet.as_ref().unwrap_or(templar))?;
        let request = match self.task.action {
            Action::IncludeTasks(_) => {
                Some(IncludeArgs::Tasks(TaskFileArgs::new(&args, inherited, &self.batch.play.vars.dir)?))
            }
            Action::IncludeRole(_) => Some(IncludeArgs::Role(RoleArgs::new(&args, &self.task.keywords)?)),
            _ => None,
        };
        if let Some(request) = request {
            return Ok(TaskResult {
                inclusions: vec![Inclusion { request, item: item.clone(), index: None, label: None, no_log }],
                ..Done::default().into()
            });
        }
        let mut endpoint =
            action::find_local(&module).is_none().then(|| target.endpoint(self.batch, self.task)).transpose()?;
        if let Some(endpoint) = &mut endpoint {
            endpoint.claim = Some(self.claim.clone());
        }
        let prepared = Prepared {
            endpoint,
            check: self.task.keywords.check_mode.get(templar)?.unwrap_or(run.options.check),
            diff: self.task.keywords.diff.get(templar)?.unwrap_or(run.options.diff),
            timeout: self.task.keywords.timeout.get(templar)?.or(run.config().integer(&TASK_TIMEOUT)).unwrap_or(0),
            call,
            module,
            args,
            scope,
            templar,
            target,
            no_log,
        };
        let notifications = keywords::items(&self.task.keywords.notify.get(templar)?.unwrap_or_default());
        let learns_for_delegate = target.is_delegate() && self.task.keywords.delegate_facts.get(templar)? == Some(true);
        let mut outcome = match self.attempt_until_done(&prepared) {
            Err(Abort::With(outcome)) => *outcome,
            other => other?,
        };
        if target.is_delegate() && outcome.status() != Status::Unreachable {
            let endpoint = prepared.endpoint.clone().or_else(|| target.endpoint(self.batch, self.task).ok());
            outcome.delegate = target.label(self.host(), endpoint.as_ref());
        }
        if prepared.check && prepared.endpoint.is_some() && self.stage.is_none() && outcome.status() == Status::Skipped
        {
            run.stats.lock().coverage.note_skip(self.info, self.host(), &prepared.args, &outcome.result);
        }
        (outcome.diff, outcome.notifications) = (prepared.diff, notifications);
        outcome
            .var_updates
            .iter_mut()
            .for_each(|(learner, _)| *learner = learns_for_delegate.then(|| target.name.clone()));
        Ok(outcome)
    }

    /// Runs the action once.
    pub fn attempt(&self, prepared: &Prepared) -> Result<TaskResult, Abort> {
        let background = self.task.keywords.r#async.get(prepared.templar)?.filter(|limit| *limit > 0);
        if let Some(limit) = background {
            return self.attempt_in_background(prepared, limit);
        }
        let Some(action) = action::find_local(&prepared.module) else {
            if action::is_gather_facts(&prepared.module) {
                return self.gather_facts(prepared);
            }
            return self.attempt_on_host(prepared, &prepared.module, prepared.args.clone(), None);
        };
        let deadline = prepared.deadline();
        let control = prepared.templar.control().with_deadline(deadline);
        let task = LocalTask {
            invoked_as: &prepared.call.written,
            title: &self.info.title,
            args: prepared.args.clone(),
            host: self.host(),
            templar: &prepared.templar.clone().with_control(control.clone()),
            inherited: &self.task.inherited,
            store: &self.batch.run.store,
            console: self.batch.run,
            deadline,
        };
        let done = action(&task);
        let done = if control.timed_out() { Err(Halt::TimedOut) } else { done };
        // Somebody may be changing a host by hand meanwhile.
        if crate::playbook::declares(&prepared.module, sdk::Feature::Waits) {
            self.batch.run.epoch.advance();
        }
        done.map(TaskResult::from).map_err(|halt| match halt {
            Halt::Refused(error) => Abort::With(TaskResult::from(Done::failure(error)).into()),
            Halt::Failed(error) => error.into(),
            Halt::TimedOut => prepared.timed_out(),
            Halt::Interrupted => Abort::Interrupted,
        })
    }

    pub fn attempt_on_host(
        &self,
        prepared: &Prepared,
        module: &str,
        args: Map,
        async_limit: Option<u64>,
    ) -> Result<TaskResult, Abort> {
        let endpoint =
            prepared.endpoint.as_ref().ok_or_else(|| Diagnostic::new("async is not supported for this task."))?;
        let run = self.batch.run;
        if prepared.timeout > 0 && self.stage.is_none() {
            run.sessions.take_fork_early(endpoint).map_err(|_| Abort::Interrupted)?;
        }
        let is_foreseeable = is_foreseeable(self.task) && self.task.module() == Some(module) && prepared.timeout <= 0;
        let lines = LiveLines::new(self);
        let take = |is_stderr: bool, chunk: &[u8]| lines.take(is_stderr, chunk);
        let on_output = (run.options.live && !prepared.no_log).then_some(&take as OutputSink);
        let sender = action::Sender { sessions: run.sessions, on_output };
        let environment = render_environment(&self.task.keywords.environment, module, prepared.templar)?;
        let deadline = prepared.deadline();
        let control = prepared.templar.control().with_deadline(deadline);
        let templar = &prepared.templar.clone().with_control(control.clone());
        let task = action::HostTask {
            module,
            invoked_as: if module == prepared.module && prepared.call.module.is_some() {
                &prepared.call.written
            } else {
                module
            },
            args,
            host: self.host(),
            check: prepared.check,
            diff: prepared.diff,
            no_log: prepared.no_log,
            templar,
            target_templar: &prepared.target.templar().clone().with_control(control.clone()),
            defaults_of: &|module| render_defaults(module, prepared.call, &self.task.inherited, templar),
            endpoint,
            delegator: &|| prepared.target.delegator(self.host(), self.batch, self.task),
            is_early: self.stage.is_some(),
            environment,
            cwd: endpoint.is_local().then(|| self.batch.play.vars.dir.to_string_lossy().into_owned()),
            deadline,
            async_limit,
        };
        let void_early_answers = || (!is_foreseeable && self.stage.is_none()).then(|| run.epoch.advance());
        void_early_answers();
        let carry_out = || match (action::prepare(&task)?, self.stage) {
            (action::Prepared::Request(call, _), Some(stage)) => {
                *stage.borrow_mut() = is_foreseeable.then(|| (endpoint.clone(), *call));
                Err(SessionError::Interrupted)
            }
            (action::Prepared::Dialogue(_), Some(_)) => Err(SessionError::Interrupted),
            (action::Prepared::Request(call, completion), None) if is_foreseeable => {
                Ok(completion.apply(&task, self.send_or_recall(endpoint, *call)?)?)
            }
            (other, _) => sender.carry_out(&task, other),
        };
        let outcome = carry_out();
        let outcome = if control.timed_out() { Err(SessionError::TimedOut) } else { outcome };
        lines.finish();
        void_early_answers();
        match outcome {
            Ok(result) => Ok(from_host(result, &task.args).into()),
            Err(SessionError::Failed(error)) => Err(error.into()),
            Err(SessionError::Unreachable(error)) => Err(Abort::With(TaskResult::unreachable(error).into())),
            Err(SessionError::Interrupted) => Err(Abort::Interrupted),
            Err(SessionError::TimedOut) => Err(prepared.timed_out()),
        }
    }
}
