//! Takes each item of a loop through prepare and send, reports it, and sums all of them up as the task's result.

use base::diagnostic::{Diagnostic, DiagnosticKind, warn};
use base::value::{Map, Value};
use jinja::Notices;
use jinja::Templar;

use super::conditions::first_unmet;
use super::context::TaskContext;
use super::finished_items::{self, FinishedItems};
use super::items::LoopPosition;
use super::loop_summary::LoopSummary;
use super::loop_summary::with_item;
use super::send::prepare_and_send;
use super::{missing_facts, recording, register};
use crate::action::local::{Console, Done};
use crate::executor::event::{Event, Status};
use crate::executor::interrupt::seconds;
use crate::executor::results::{CENSORED_LABEL, TaskResult};
use crate::inventory::{Layer, Level};
use crate::playbook::Loop;
use crate::vars::Scope;

/// A loop that appends to a fact has another copy of it in each result, which adds up to the square of its length.
const ITEMS_KEPT_WHOLE: usize = 1000;

/// `None` if the run was interrupted before any item ended. `scope` gains the variables that the items set.
pub fn run(context: &TaskContext, repetition: &Loop, scope: &mut Scope) -> Option<TaskResult> {
    let (task, templar) = (context.task, scope.templar().for_module(&context.info.module));
    let items = match finished_items::read_list(context, repetition, scope, &templar) {
        Ok(items) => items,
        Err(error) => return Some(without_items(context, error, &templar)),
    };
    if items.names_one_variable_twice() {
        warn(
            Diagnostic::new(format!("The variable '{}' is used more than once.", items.variable)).at(repetition.origin),
        );
    }
    if scope.stored(&items.variable).is_some() {
        let warning = Diagnostic::new(format!("The variable '{}' is already in use.", items.variable));
        warn(warning.at(repetition.origin).hint("Give this loop another 'loop_var' under 'loop_control'."));
    }
    let (mut summary, mut is_cut_short) = (LoopSummary::new(context.hides_output(&templar)), false);
    // Still held, it would force a copy of the variables that the items change.
    drop(templar);
    let mut finished = FinishedItems::take(context, &items);
    let gone = finished.add_those_that_are_gone(context, &items, &mut summary);
    context.host.journal.lock().has_finished_items = !finished.is_empty();
    for index in 0..items.len() {
        let earlier = finished.result(context, scope, &items, index);
        let context = &TaskContext { is_replay: context.is_replay || earlier.is_some(), ..*context };
        if !await_item(context, if index > 0 && !context.is_replay { items.pause } else { 0.0 }) {
            is_cut_short = true;
            break;
        }
        if index > 0 {
            context.run().refresh_hostvars();
        }
        let vars = items.vars(index);
        let so_far = register::reads_loop_result(task).then(|| summary.fields());
        let mut item_scope = match summary.latest() {
            Some(previous) => register::with_result(task, scope, previous, so_far.clone()),
            None => scope.clone(),
        };
        item_scope.push(Layer::new(Level::Loop, vars.clone()));
        let has_unstored_outcome = summary.has_failed_item() || summary.sets_variables();
        let position = LoopPosition { items: &items, index, scope, has_unstored_outcome, summary: so_far.as_ref() };
        let Some(mut item) = earlier.or_else(|| prepare_and_send(context, &item_scope, &vars, Some(&position))) else {
            is_cut_short = true;
            break;
        };
        if !context.is_replay && !context.control.was_interrupted() {
            recording::item(context, index, items.item(index), &item);
        }
        drop(item_scope);
        item.fields.update(&vars);
        for (_, update) in item.var_updates.iter().filter(|(delegate, _)| delegate.is_none()) {
            scope.preview(update);
        }
        let position = LoopPosition { items: &items, index, scope, has_unstored_outcome, summary: so_far.as_ref() };
        let breaks = finish_item(context, repetition, &position, &vars, &mut item);
        if index >= ITEMS_KEPT_WHOLE && task.register.is_empty() {
            summary.drop_large_facts();
        }
        // Later items must not overtake one that the link was lost under, since a resumed run could no longer keep their order.
        let is_lost = item.is_in_doubt && item.flag("unreachable") && !item.ignored;
        summary.add(item);
        if is_lost && index + 1 < items.len() && task.keywords.delegate_to.written().is_none() {
            is_cut_short = true;
            break;
        }
        if breaks {
            break;
        }
    }
    context.host.prefetch.lock().end_loop();
    context.host.journal.lock().has_finished_items = false;
    let done = summary.len() - gone;
    let mut result = TaskResult { is_cut_short, ..summary.into_result() };
    if is_cut_short {
        if done == 0 {
            return None;
        }
        let message = format!("The loop was stopped after {done} of {} items", items.len());
        warn(Diagnostic::new(format!("{message} on {}.", context.host.name)).at(repetition.origin));
        result.fields.insert("msg", message);
    }
    Some(result)
}

/// Pauses, and says whether the next item is to be taken up.
fn await_item(context: &TaskContext, pause: f64) -> bool {
    context.run().sleep(seconds(pause));
    let is_in_doubt = context.host.prefetch.lock().has_items_in_doubt();
    !is_in_doubt && !context.batch.must_stop(&[context.host])
}

/// Labels and reports an item, and says whether `break_when` ends the loop with it.
fn finish_item(
    context: &TaskContext,
    repetition: &Loop,
    position: &LoopPosition,
    vars: &Map,
    item: &mut TaskResult,
) -> bool {
    let templar = |item: &TaskResult| {
        let mut scope = register::with_result(
            context.task,
            position.scope,
            &item.fields,
            position.summary.map(|it| with_item(it, &item.fields, vars)),
        );
        scope.push(Layer::new(Level::Loop, vars.clone()));
        scope.into_templar()
    };
    let label = match (repetition.control.label.given(), vars.get(&position.items.variable)) {
        (Some(label), _) if label.as_str() != Some("") => Some(render_label(label, &templar(item), item)),
        // A lookup may hand on the author's keys, which are rendered only when they are used.
        (_, Some(value)) if repetition.lookup.is_some() => {
            Some(templar(item).render(value).unwrap_or_else(|_| value.clone()))
        }
        (_, value) => value.cloned(),
    };
    let label = label.map(|label| label.hidden().without_passwords());
    item.label = label.as_ref().map(Value::to_string);
    // An include leaves out a label that is empty, null or zero.
    let has_label = label.as_ref().is_some_and(Value::is_truthy);
    if context.run().listener.wants_details() {
        item.details.get_or_insert_default().label = label;
    }
    let mut breaks = false;
    if !repetition.control.break_when.is_empty() {
        let templar = templar(item);
        match first_unmet(&repetition.control.break_when, &templar) {
            Ok(unmet) => {
                breaks = unmet.is_none();
                item.fields.insert("break_when_result", breaks);
            }
            Err(error) => {
                breaks = true;
                item.ignored = context.ignores(Status::Failed, &templar);
                item.fields.insert("break_when_result", error.to_string());
                item.overrule(error.context("A 'break_when' expression failed"));
            }
        }
    }
    let label = item
        .shown_label()
        .filter(|_| has_label || item.no_log || context.has_text_for_no_log())
        .map(|label| if context.has_text_for_no_log() { CENSORED_LABEL.into() } else { label });
    for inclusion in &mut item.inclusions {
        (inclusion.index, inclusion.label) = (Some(position.index), label.clone());
    }
    if context.is_replay {
        return breaks;
    }
    let report = item.report(context.info, &context.host.name);
    context.run().emit(if item.inclusions.is_empty() { Event::Item(&report) } else { Event::ItemIncluding(&report) });
    breaks
}

/// A label is often there to keep the item out of the output, so one that fails is shown as it is written.
fn render_label(label: &Value, templar: &Templar, item: &mut TaskResult) -> Value {
    templar.render(label).unwrap_or_else(|error| {
        let warning = error.context("Failed to template loop_control label");
        item.add_notices(Notices { warnings: vec![warning.clone()], ..Notices::default() });
        if !item.no_log {
            warn(warning);
        }
        label.clone()
    })
}

/// The result of a loop whose items cannot be read.
fn without_items(context: &TaskContext, error: Diagnostic, templar: &Templar) -> TaskResult {
    // A list that is undefined does no harm where the task's condition is false without it.
    let mut result = if error.kind() == DiagnosticKind::Undefined
        && let Ok(Some(condition)) = first_unmet(&context.task.keywords.when, templar)
    {
        TaskResult::skipped(condition)
    } else if error.kind() != DiagnosticKind::Undefined {
        Done::failure(error).into()
    } else {
        TaskResult::aborted(missing_facts::explain(context, error))
    };
    result.no_log = context.hides_output(templar);
    result.ignored = context.ignores(result.status(), templar);
    result
}
