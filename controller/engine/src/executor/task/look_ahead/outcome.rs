//! What a rehearsed task is expected to end with, and what that means for the tasks after it.

use std::ops::ControlFlow::Continue;

use base::value::{Map, Value};
use jinja::RenderControl;
use protocol::UsualOutcome;

use super::expected::{Expected, Part};
use super::rehearsal::{Flow, Rehearsal};
use crate::executor::event::Status;
use crate::executor::results::Inclusion;
use crate::executor::task::conditions::first_unmet;
use crate::executor::task::context::TaskContext;
use crate::executor::task::prepare::ReadyTask;
use crate::inventory::{Layer, Level};
use crate::playbook::Task;
use crate::vars::VarUpdate;

/// What the items of a task have come to so far. A task without a loop has one.
#[derive(Default)]
pub struct Outcome {
    /// For each item that is not skipped.
    pub results: Vec<Expected>,
    /// The whole result of the last item, if it is known.
    pub whole: Option<Map>,
    pub var_updates: Vec<VarUpdate>,
    pub inclusions: Vec<Inclusion>,
    pub is_conditional: bool,
    /// Whether a failure would take the host another way.
    pub must_succeed: bool,
    /// Whether no later task can be sure, though later items can.
    pub ends_certainty: bool,
    /// Whether some item has run before the rehearsal began, or could not be foreseen.
    pub is_incomplete: bool,
}

impl Rehearsal<'_> {
    /// For the requests from `first_request` on.
    pub fn expected(&self, first_request: usize, part: Part) -> Expected {
        let requests = first_request..self.plan.len();
        Expected { questions: self.plan.questions.clone(), requests, part, known: Map::new() }
    }

    /// Applies `changed_when`, `failed_when` and `until`. Anything but a success at the first attempt is a doubt.
    pub fn judge(
        &mut self,
        context: &TaskContext,
        ready: &ReadyTask,
        mut result: Expected,
        updates: &[VarUpdate],
        outcome: &mut Outcome,
    ) {
        let (task, keywords) = (context.task, &context.task.keywords);
        let verdict = |_: &Self, control: &RenderControl| {
            let holds = |conditions: &[Value], result: &Expected| {
                let mut scope = ready.scope.clone().with_control(control);
                scope.push(registered(task, &result.value()));
                updates.iter().for_each(|update| scope.preview(update));
                first_unmet(conditions, &scope.into_templar()).map(|unmet| unmet.is_none())
            };
            if !keywords.changed_when.is_empty() || !keywords.failed_when.is_empty() {
                // A task that its module skips is not judged.
                result.questions.assume(&result.requests, UsualOutcome::IsNotSkipped);
            }
            for (field, conditions) in [("changed", &keywords.changed_when), ("failed", &keywords.failed_when)] {
                if !conditions.is_empty() {
                    let verdict = holds(conditions, &result)?;
                    result.known.insert(field, verdict);
                }
            }
            let is_done = match ready.schedule.clone()?.retries > 0 {
                true if keywords.until.is_empty() => result.flag("failed") == Some(false),
                true => holds(&keywords.until, &result)?,
                false => true,
            };
            let templar = ready.templar.clone().with_control(control.clone());
            Ok((is_done, context.ignores(Status::Failed, &templar), context.ignores(Status::Unreachable, &templar)))
        };
        let (is_done, ignores_failure, ignores_loss) = self.attempt(verdict).unwrap_or_default();
        if !is_done || ready.notifications.iter().any(|it| !self.knows_handler(it)) {
            self.plan.doubt();
        }
        if !ready.notifications.is_empty() {
            self.notifiers.push(result.clone());
        }
        outcome.must_succeed |= !ignores_failure;
        // A host that goes on after it was lost would get a second time what it may have run.
        outcome.ends_certainty |= ignores_loss;
        outcome.results.push(result);
    }

    pub fn end_task(&mut self, task: &Task, outcome: Outcome, first_request: usize) -> Flow {
        // The items of a loop go on after one has failed, so this is assumed only for what follows them.
        let may_fail = |result: &Expected| result.flag("failed") != Some(false);
        if outcome.ends_certainty || (outcome.must_succeed && outcome.results.iter().any(may_fail)) {
            self.plan.doubt();
        }
        outcome.var_updates.iter().for_each(|update| self.set_vars(update));
        if !task.register.is_empty() {
            let result = self.result_of(task, &outcome, first_request);
            let mut vars = Map::new();
            for (name, projection) in &task.register {
                if projection.is_some() {
                    self.plan.doubt();
                }
                vars.insert(name.clone(), if projection.is_some() { jinja::unknown_yet() } else { result.clone() });
            }
            self.set_vars(&VarUpdate::Set(vars));
        }
        if outcome.inclusions.is_empty() {
            return Continue(());
        }
        self.include(task, &outcome.inclusions, outcome.is_conditional || self.is_conditional)
    }

    /// What `register` will store.
    fn result_of(&self, task: &Task, outcome: &Outcome, first_request: usize) -> Value {
        let opaque = self.expected(self.plan.len(), Part::Opaque);
        let keywords = &task.keywords;
        match (&task.repetition, &outcome.whole, &outcome.results[..]) {
            _ if outcome.is_incomplete => opaque.value(),
            (None, Some(whole), _) => whole.clone().into(),
            (None, None, [only]) => only.value(),
            (Some(_), _, []) => {
                let known = Map::new().with("changed", false).with("failed", false).with("skipped", true);
                Expected { known, ..opaque }.value()
            }
            (Some(_), ..) if keywords.changed_when.is_empty() && keywords.failed_when.is_empty() => {
                self.expected(first_request, Part::Summary).value()
            }
            _ => opaque.value(),
        }
    }
}

pub fn is_judged(ready: &ReadyTask, task: &Task) -> bool {
    let is_repeated = ready.schedule.as_ref().is_ok_and(|schedule| schedule.retries > 0);
    is_repeated || !task.keywords.changed_when.is_empty() || !task.keywords.failed_when.is_empty()
}

/// The variables by which a task's own keywords see its result.
pub fn registered(task: &Task, result: &Value) -> Layer {
    let value = |is_projection: bool| if is_projection { jinja::unknown_yet() } else { result.clone() };
    let vars: Map =
        task.register.iter().map(|(name, projection)| (name.clone(), value(projection.is_some()))).collect();
    Layer::new(Level::Loop, vars.with("_task", jinja::unknown_yet()))
}
