//! One task for one host: runs it, and records what came of it.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Text, Value};
use jinja::RenderControl;
use transport::session::Claim;

use super::batch::Batch;
use super::flow::Recovery;
use super::includes::Inclusion;
use super::loops::Position;
use super::member::{BatchHost, Cursor};
use super::rehearsal::Stage;
use super::results::{CENSORED_LABEL, TaskResult};
use super::{Event, Status, TaskInfo};
use crate::inventory::{Layer, Level, Name};
use crate::playbook::{Action, Task, TaskId};
use crate::vars::{Scope, VarUpdate};

#[derive(Clone, Copy)]
pub struct TaskContext<'a> {
    pub batch: &'a Batch<'a>,
    pub task: &'a Task,
    pub id: &'a TaskId,
    pub info: &'a TaskInfo,
    pub member: &'a BatchHost,
    pub place: Recovery,
    pub claim: &'a Arc<Claim>,
    /// Ends a long render when the run is interrupted.
    pub control: &'a RenderControl,
    /// Whether every host learns what this one does.
    pub run_once: bool,
    /// Within a loop, the item that it is at.
    pub position: Option<&'a Position<'a>>,
    /// Set while it is only rehearsed.
    pub stage: Option<&'a Stage>,
}

#[derive(Default)]
pub struct Finished {
    pub inclusions: Vec<Inclusion>,
}

impl TaskContext<'_> {
    pub fn host(&self) -> &Name {
        &self.member.name
    }

    pub fn emit(&self, event: Event) {
        self.batch.run.emit(event);
    }

    pub fn run(&self) -> Result<Finished> {
        if self.batch.run.interrupt.is_raised() {
            return Ok(Finished::default());
        }
        self.emit(Event::HostStarted { task: self.info, id: self.id, host: self.host() });
        let scope = self.batch.scope(&self.task.inherited, Some(self.host()))?;
        self.explain(&scope);
        let mut scope = scope.with_control(self.control);
        let outcome = match &self.task.repetition {
            Some(repetition) => self.run_loop(repetition, &mut scope),
            None => self.execute(&scope, &Map::new()),
        };
        if self.control.was_interrupted() {
            return Ok(Finished::default());
        }
        let Some(mut outcome) = outcome else { return Ok(Finished::default()) };
        // A task that has run gets its verdict, even if the run is interrupted from here on.
        let scope = scope.with_control(&RenderControl::default());
        let is_secret = self.batch.run.store.inputs.explaining && (outcome.no_log || self.may_use_secret(&scope));
        let registered = self.register(&mut outcome, scope);
        let mut registered = (!registered.is_empty()).then_some(VarUpdate::Set(registered));
        if is_secret {
            outcome
                .var_updates
                .iter_mut()
                .map(|(_, update)| update)
                .chain(&mut registered)
                .for_each(VarUpdate::conceal);
        }
        self.record(outcome, registered)
    }

    fn may_use_secret(&self, scope: &Scope) -> bool {
        let environment = self.task.keywords.environment.to_vec().into();
        [self.task.entry.clone().into(), environment].iter().any(|written| scope.may_use_secret(written))
    }

    fn explain(&self, scope: &Scope) {
        for name in &self.batch.run.options.explain {
            let explanation = scope.explain(name);
            let winner = explanation.winner();
            if self.member.state().explained.insert(name.clone(), winner.clone()) != Some(winner) {
                self.emit(Event::Explained { task: self.info, host: self.host(), explanation: &explanation });
            }
        }
    }

    /// `scope` with `_task` and the registered variables, for the keywords that judge a result.
    pub fn with_result(&self, scope: &Scope, result: &Map, so_far: Option<Map>) -> Scope {
        let mut scope = scope.clone();
        let mut current = Map::new().with("result", result.clone()).with("polymorphic_result", result.clone());
        so_far.map(|summary| current.insert("loop_result", summary));
        self.expose(&mut scope, current, result);
        scope
    }

    /// Each expression of `register` becomes a variable that is rendered when it is used.
    fn expose(&self, scope: &mut Scope, current: Map, whole: &Map) {
        let variable = |(name, expression): &(Value, Option<Text>)| match expression {
            Some(expression) => (name.clone(), Value::from(expression.derive(&format!("{{{{ {expression} }}}}")))),
            None => (name.clone(), whole.clone().into()),
        };
        let vars: Map = self.task.register.iter().map(variable).collect();
        scope.push(Layer::new(Level::Loop, vars.with("_task", current)));
    }

    /// The variables of `register`. An expression that fails fails the task.
    fn register(&self, outcome: &mut TaskResult, mut scope: Scope) -> Map {
        let whole = outcome.result.clone();
        if self.task.register.iter().all(|(_, expression)| expression.is_none()) {
            return self.task.register.iter().map(|(name, _)| (name.clone(), whole.clone())).collect();
        }
        let last_item =
            whole.get("results").and_then(Value::as_list).and_then(<[Value]>::last).filter(|_| outcome.is_summary);
        let mut current = Map::new().with("result", last_item.cloned().unwrap_or_else(|| whole.clone().into()));
        self.task.repetition.as_ref().map(|_| current.insert("loop_result", whole.clone()));
        self.expose(&mut scope, current.with("polymorphic_result", whole.clone()), &whole);
        let (templar, mut registered) = (scope.into_templar(), Map::new());
        for (name, expression) in &self.task.register {
            match expression.as_ref().map_or(Ok(Value::Omit), |expression| templar.expression(expression)) {
                Ok(Value::Omit) => {}
                Ok(value) => _ = registered.insert(name.clone(), value),
                Err(error) => {
                    outcome.is_summary = false;
                    outcome.overrule(error.context(format!("Register projection '{name}' failed")));
                    outcome.ignored = self.ignores(&self.task.keywords.ignore_errors, &templar);
                }
            }
        }
        registered
    }

    fn record(&self, mut outcome: TaskResult, registered: Option<VarUpdate>) -> Result<Finished> {
        let (batch, run, status) = (self.batch, self.batch.run, outcome.status());
        let everyone = || batch.members.iter().filter(|member| !member.state().unreachable).map(|member| &member.name);
        let learners: Vec<&Name> = if self.run_once { everyone().collect() } else { vec![self.host()] };
        let succeeded = matches!(status, Status::Ok | Status::Changed);
        if status == Status::Changed {
            outcome.notifications.iter().try_for_each(|notification| batch.notify(self.member, notification))?;
        }
        for (delegate, update) in std::mem::take(&mut outcome.var_updates).iter().filter(|_| succeeded) {
            match delegate {
                Some(delegate) => run.store.update_vars(delegate, update),
                None => learners.iter().for_each(|host| run.store.update_vars(host, update)),
            }
        }
        for stats in outcome.stats.iter().filter(|_| succeeded) {
            let hosts = if stats.per_host { &learners[..] } else { &learners[..1] };
            hosts.iter().for_each(|host| run.stats.lock().add_custom(host, stats));
        }
        if let Some(update) = registered {
            learners.iter().for_each(|host| run.store.update_vars(host, &update));
        }
        if let Some(role) =
            self.task.inherited.role().filter(|_| !matches!(status, Status::Skipped | Status::Unreachable))
        {
            self.member.state().roles_begun.insert(role.identity.clone());
        }
        // An include that goes ahead is counted and shown once for each file that it loads.
        if succeeded && matches!(self.task.action, Action::IncludeTasks(_) | Action::IncludeRole(_)) {
            if outcome.no_log && !outcome.is_summary {
                outcome.inclusions.iter_mut().for_each(|inclusion| inclusion.label = Some(CENSORED_LABEL.into()));
            }
            self.emit(Event::Including(&outcome.report(self.info, self.host())));
            return Ok(Finished { inclusions: outcome.inclusions });
        }
        self.count(&outcome);
        self.emit(Event::Result(&outcome.report(self.info, self.host())));
        Ok(Finished { inclusions: if outcome.ignored { outcome.inclusions } else { Vec::new() } })
    }

    fn count(&self, outcome: &TaskResult) {
        let (run, status) = (self.batch.run, outcome.status());

        let mut stats = run.stats.lock();
        let counts = stats.of(self.host());
        if outcome.is_cut_short && !outcome.ignored {
            counts.changed += usize::from(outcome.flag("changed"));
            if !matches!(status, Status::Failed | Status::Unreachable) {
                return;
            }
        }
        if status == Status::Skipped {
            counts.skipped += 1;
        } else if status == Status::Failed && !outcome.ignored {
            *(if self.place.has_rescue { &mut counts.rescued } else { &mut counts.failed }) += 1;
            drop(stats);
            self.batch.fail(self.member, self.task, &outcome.result, self.place);
        } else if status == Status::Unreachable && !outcome.ignored {
            counts.unreachable += 1;
            drop(stats);
            run.unreachable.lock().insert(self.host().clone());
            let mut state = self.member.state();
            (state.unreachable, state.removed, state.lost_at) =
                (true, true, Some(Cursor::After(self.task.path.clone())));
            self.batch.note_hosts_changed();
        } else {
            counts.ok += 1;
            counts.changed += usize::from(outcome.flag("changed") && status != Status::Unreachable);
            counts.ignored += usize::from(matches!(status, Status::Failed | Status::Unreachable));
        }
    }

    /// Shows the warnings in a result. Under `no_log` they could quote an argument.
    pub fn pass_on_warnings(&self, outcome: &TaskResult) {
        for warning in crate::playbook::keywords::list(&outcome.result, "warnings").iter().filter(|_| !outcome.no_log) {
            base::diagnostic::warn(Diagnostic::new(warning.to_string()).at(self.task.origin));
        }
        for notice in
            crate::playbook::keywords::list(&outcome.result, "deprecations").iter().filter(|_| !outcome.no_log)
        {
            let mut message = notice.get("msg").unwrap_or(notice).to_string();
            if let Some(end) = notice.get("version").or(notice.get("date")) {
                message = format!("{}. It will be removed in {end}.", message.trim_end_matches('.'));
            }
            base::diagnostic::deprecate(Diagnostic::new(message).at(self.task.origin));
        }
    }
}
