//! One task in a rehearsal: prepare as at its turn, and a request for the plan in place of send.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use jinja::RenderControl;
use sdk::Feature;
use transport::session::{Call, Endpoint};

use super::expected::{Expected, Part};
use super::outcome::{Outcome, is_judged, registered};
use super::rehearsal::{Flow, Rehearsal};
use crate::action::{self, Prepared};
use crate::executor::event::Status;
use crate::executor::prefetch::Turn;
use crate::executor::results::TaskResult;
use crate::executor::task::conditions::first_unmet;
use crate::executor::task::context::TaskContext;
use crate::executor::task::items::{LoopItems, LoopPosition};
use crate::executor::task::prepare::{Preparation, ReadyTask, Site, prepare_if};
use crate::executor::task::{action_call, describe};
use crate::inventory::{Layer, Level};
use crate::playbook::{Action, Meta, Task, declares};
use crate::vars::Scope;

/// What a task, or one item of it, would do at its turn.
enum Foreseen<'a> {
    /// It is skipped, or is an include.
    Settled(TaskResult),
    Local(ReadyTask<'a>, TaskResult),
    Request(ReadyTask<'a>, Endpoint, Box<Call<'static>>),
    /// It goes elsewhere, and leaves the early answers as they are if it changes nothing.
    Elsewhere,
    /// It can be done only at its turn, and voids the early answers.
    Waits,
}

impl Rehearsal<'_> {
    /// The task whose turn it is, from the item that sends `call`.
    pub fn current_task(&mut self, ready: &ReadyTask, call: Call<'static>, position: Option<&LoopPosition>) -> Flow {
        let (context, endpoint, index) = (self.context, self.endpoint, position.map_or(0, |position| position.index));
        let mut outcome = Outcome { is_incomplete: index > 0, ..Outcome::default() };
        // Its diff is made from these when its answer has come.
        self.plan.note_reads(call.sources.clone());
        self.request(context, ready, endpoint, call, index, &mut outcome);
        if let Some(position) = position {
            // Where hosts run freely, another's task could change the variables that a later item reads.
            if !context.batch.in_lockstep() && !self.plan.is_alone {
                self.plan.doubt();
            }
            self.end_item(context, &ready.scope);
            self.items(context, position.scope.clone(), position.items, index + 1, &mut outcome)?;
            if position.has_unstored_outcome {
                self.plan.doubt();
            }
        }
        if index > 0 && context.task.keywords.notify.written().is_some() {
            self.notifiers.push(self.expected(0, Part::Opaque));
        }
        self.end_task(context.task, outcome, 0)
    }

    pub fn later_task(&mut self, task: &Arc<Task>) -> Flow {
        // Somebody may change or end the run at its prompt.
        if task.keywords.debugger.is_written() {
            return Flow::Break(());
        }
        self.take_step()?;
        let (batch, host) = (self.context.batch, &self.context.host.name);
        let begin = |this: &Self, control: &RenderControl| {
            let scope = this.vars.scope_under(control, Some(&task.inherited), Some(host))?;
            let templar = scope.templar();
            task.keywords.run_once.get(&templar)?;
            task.keywords.throttle.get(&templar)?;
            Ok((scope, describe(batch, task, &templar)))
        };
        let Some((scope, info)) = self.attempt(begin) else { return Break(()) };
        let context = &TaskContext { task, info: &info, ..*self.context };
        if let Action::Meta(meta) = &task.action {
            return self.meta(task, meta.as_ref().ok().copied(), &scope);
        }
        let (mut outcome, first_request) = (Outcome::default(), self.plan.len());
        let Some(repetition) = &task.repetition else {
            self.item(context, &scope, &Map::new(), 0, &mut outcome)?;
            return self.end_task(task, outcome, first_request);
        };
        let read = |_: &Self, control: &RenderControl| {
            let templar = scope.clone().with_control(control).into_templar().for_module(&info.module);
            match LoopItems::read(repetition, &templar) {
                // A list that is undefined does no harm where the task's condition is false without it.
                Err(error) if error.kind() == base::diagnostic::DiagnosticKind::Undefined => {
                    first_unmet(&task.keywords.when, &templar)?.map(|_| None).ok_or(error)
                }
                items => items.map(Some),
            }
        };
        match self.attempt(read) {
            Some(Some(items)) => self.items(context, scope, &items, 0, &mut outcome)?,
            Some(None) => {}
            None => self.unforeseen(task, &mut outcome)?,
        }
        self.end_task(task, outcome, first_request)
    }

    fn meta(&mut self, task: &Task, meta: Option<Meta>, scope: &Scope) -> Flow {
        let is_skipped = |_: &Self, control: &RenderControl| {
            Ok(first_unmet(&task.keywords.when, &scope.clone().with_control(control).into_templar())?.is_some())
        };
        match meta {
            Some(Meta::Noop) => {}
            Some(Meta::FlushHandlers) if !task.inherited.in_handler => {
                if self.attempt(is_skipped) != Some(true) {
                    self.flush_handlers();
                }
            }
            _ => return Break(()),
        }
        Continue(())
    }

    fn items(
        &mut self,
        context: &TaskContext,
        mut scope: Scope,
        items: &LoopItems,
        first: usize,
        outcome: &mut Outcome,
    ) -> Flow {
        let breaks = context.task.repetition.as_ref().is_some_and(|it| !it.control.break_when.is_empty());
        if breaks || items.pause > 0.0 {
            return Break(());
        }
        for index in first..items.len() {
            self.take_step()?;
            let (mut item_scope, vars) = (scope.clone(), items.vars(index));
            // At its turn an item sees the result of the one before.
            if index > 0 {
                item_scope.push(registered(context.task, &jinja::unknown_yet()));
            }
            item_scope.push(Layer::new(Level::Loop, vars.clone()));
            let earlier_updates = outcome.var_updates.len();
            self.item(context, &item_scope, &vars, index, outcome)?;
            self.end_item(context, &item_scope);
            outcome.var_updates[earlier_updates..].iter().for_each(|update| scope.preview(update));
        }
        Continue(())
    }

    /// An item's label is rendered after it, by when later ones may have been carried out.
    fn end_item(&mut self, context: &TaskContext, scope: &Scope) {
        let Some(label) = context.task.repetition.as_ref().and_then(|it| it.control.label.written()) else { return };
        self.attempt(|_, control| {
            let mut scope = scope.clone().with_control(control);
            scope.push(registered(context.task, &jinja::unknown_yet()));
            // A label that fails is only a warning.
            _ = scope.into_templar().render(label);
            Ok(())
        });
    }

    fn item(&mut self, context: &TaskContext, scope: &Scope, vars: &Map, index: usize, outcome: &mut Outcome) -> Flow {
        let conditions = &context.task.keywords.when[..];
        let mut foresee_if =
            |conditions| self.attempt(|this, control| this.foresee(conditions, context, scope, vars, control));
        let mut foreseen = foresee_if(conditions);
        if foreseen.is_none() && !conditions.is_empty() {
            outcome.is_conditional = true;
            foreseen = foresee_if(&[]);
        }
        let may_be_skipped = outcome.is_conditional || self.is_conditional;
        match foreseen {
            Some(Foreseen::Settled(result)) => {
                if !result.inclusions.is_empty() {
                    outcome.is_incomplete = true;
                }
                outcome.inclusions.extend(result.inclusions);
                outcome.whole = Some(result.fields).filter(|_| !outcome.is_incomplete);
            }
            Some(Foreseen::Local(ready, result)) => {
                let is_final = !is_judged(&ready, context.task);
                let expected =
                    Expected { known: result.fields.clone(), ..self.expected(self.plan.len(), Part::Opaque) };
                outcome.whole = Some(result.fields).filter(|_| is_final);
                let updates = Vec::from_iter(result.var_updates.into_iter().map(|(_, update)| update));
                self.judge(context, &ready, expected, &updates, outcome);
                outcome.var_updates.extend(updates);
            }
            Some(Foreseen::Request(ready, endpoint, call)) => {
                // A delegate's variables are not rehearsed.
                if ready.destination.is_delegate() && !std::ptr::eq(context.task, self.context.task) {
                    self.plan.doubt();
                }
                // A secret must not reach a host whose task is then skipped.
                let may_be_observed = sdk::may_be_observed(&call.request)
                    && !call.holds_secret
                    && !context.task.keywords.environment.iter().any(|written| scope.may_use_secret(written))
                    && self.plan.has_reached_user_of(&endpoint);
                if self.plan.is_sure() || may_be_observed {
                    self.request(context, &ready, &endpoint, *call, index, outcome);
                } else if may_be_skipped {
                    outcome.is_incomplete = true;
                } else {
                    return Break(());
                }
            }
            Some(Foreseen::Waits) if !may_be_skipped => return Break(()),
            Some(Foreseen::Waits | Foreseen::Elsewhere) => {
                self.plan.doubt();
                outcome.is_incomplete = true;
            }
            None => self.unforeseen(context.task, outcome)?,
        }
        Continue(())
    }

    /// A task that is sure to make a round trip of its own will take the later ones along, with more knowledge.
    fn unforeseen(&mut self, task: &Task, outcome: &mut Outcome) -> Flow {
        outcome.is_incomplete = true;
        let is_local = task.declares(Feature::Local) && !task.is_include();
        if is_local || self.is_conditional || !task.keywords.when.is_empty() { Continue(()) } else { Break(()) }
    }

    /// An error if the task would fail.
    fn foresee<'t>(
        &self,
        conditions: &[Value],
        context: &TaskContext<'t>,
        scope: &Scope,
        vars: &Map,
        control: &RenderControl,
    ) -> Result<Foreseen<'t>> {
        let fails = || Diagnostic::new("The task would fail.");
        let ready = match prepare_if(conditions, context, &scope.clone().with_control(control), vars) {
            Preparation::Settled(result) if result.status() == Status::Failed => return Err(fails()),
            Preparation::Settled(result) => return Ok(Foreseen::Settled(result)),
            Preparation::Ready(ready) => ready,
        };
        let is_awaited = ready.schedule.clone()?.async_limit.is_none();
        let endpoint = match &ready.site {
            Site::Controller(action) if is_awaited && declares(&ready.module, Feature::LookAhead) => {
                let result = action_call::on_controller(context, &ready, *action, ready.args.clone());
                let result = result.ok().filter(|result| result.status() != Status::Failed).ok_or_else(fails)?;
                return Ok(if ready.delegates_facts { Foreseen::Elsewhere } else { Foreseen::Local(ready, result) });
            }
            Site::Controller(_) if !declares(&ready.module, Feature::Waits) => return Ok(Foreseen::Elsewhere),
            Site::Host(endpoint) if ready.may_share_a_trip(context) => endpoint.clone(),
            _ => return Ok(Foreseen::Waits),
        };
        if !context.run().sessions.share_a_batch(self.endpoint, &endpoint) {
            return Ok(if declares(&ready.module, Feature::OnlyReads) { Foreseen::Elsewhere } else { Foreseen::Waits });
        }
        match ready.with_host_task(context, ready.invocation(&endpoint), action::prepare)?? {
            Prepared::Request(call, _) if call.program.is_none() => Ok(Foreseen::Request(ready, endpoint, call)),
            _ => Ok(Foreseen::Waits),
        }
    }

    fn request(
        &mut self,
        context: &TaskContext,
        ready: &ReadyTask,
        endpoint: &Endpoint,
        call: Call<'static>,
        item: usize,
        outcome: &mut Outcome,
    ) {
        let variable = context.task.repetition.as_ref().and_then(|_| ready.scope.stored("ansible_loop_var"));
        let turn = Turn {
            task: context.task.path.clone(),
            item,
            title: context.info.title.as_str().into(),
            source: context.info.source.clone(),
            value: variable.and_then(|name| ready.scope.stored(name.as_str()?)),
            receipt: None,
        };
        self.plan.add(turn, call, endpoint, outcome.is_conditional || self.is_conditional);
        outcome.whole = None;
        self.judge(context, ready, self.expected(self.plan.len() - 1, Part::Result), &[], outcome);
    }
}
