//! Gives a task the result that it had in an earlier run, without reaching its host.
//!
//! The user may have fixed a variable since. So what only defines things on the controller is evaluated again, provided that
//! nothing but such a fix can make it come out differently: not the clock, chance, a lookup or the state of other hosts.

use std::collections::{HashMap, HashSet};

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{Map, Text, Value};
use jinja::RenderControl;

use super::context::TaskContext;
use super::items::LoopItems;
use super::prepare::{Preparation, prepare, prepare_if};
use super::steady::{is_steady, steady_items, without_effects};
use super::{loops, recording, send};
use crate::action;
use crate::action::local::LocalTask;
use crate::executor::batch::Batch;
use crate::executor::event::Status;
use crate::executor::host::BatchHost;
use crate::executor::results::{Inclusion, TaskResult};
use crate::executor::resume::shape;
use crate::inventory::{Layer, Level};
use crate::journal::{Entry, Position, Record, RecordedInclusion, RecordedTask, Signature, TaskRecord};
use crate::playbook::{Iterations, Task, keywords};
use crate::vars::{Scope, VarUpdate};

pub struct Recorded {
    pub entry: Entry,
    /// Its place among the tasks that the host has come past.
    pub index: usize,
    pub is_edited: bool,
}

/// `None` for a task that had no result.
pub fn result(context: &TaskContext, recorded: &Recorded, scope: &Scope) -> Result<Option<TaskResult>> {
    let (task, outcome) = (context.task, &recorded.entry.outcome);
    if outcome.is_passed_over {
        return Ok(None);
    }
    if shape::is_definition(task) && !outcome.went_wrong() {
        if let Some(result) = evaluate_again(context, recorded, scope) {
            if recorded.is_edited {
                record_again(context, recorded, &result);
            }
            return Ok(Some(result));
        }
        change_inventory(context, &outcome.fields, scope)?;
    }
    let mut result = TaskResult::recorded(outcome);
    // The run may have ended over a handler's name that has been corrected since.
    if let Some(notify) = task.keywords.notify.written().filter(|notify| notify.summary().is_plain()) {
        result.notifications = keywords::items(notify);
    }
    if !outcome.inclusions.is_empty() {
        let is_changed = include_again(context, recorded, scope, &mut result)?;
        if is_changed {
            record_again(context, recorded, &result);
        }
    }
    Ok(Some(result))
}

fn record_again(context: &TaskContext, recorded: &Recorded, result: &TaskResult) {
    let mut journal = context.host.journal.lock();
    let (host, iterations) = (context.host.name.clone(), context.id.iterations.clone());
    let record = TaskRecord {
        task: RecordedTask::Loaded(context.info.source.clone()),
        hosts: vec![Position { host, iterations, index: recorded.index, is_stopped: false }],
        is_shared: recorded.entry.shared_by.is_some(),
        outcome: recording::outcome(context.task, result),
    };
    let record = Record::Task(journal.play.clone(), record);
    journal.note(Some(record));
}

pub fn as_template(condition: &Value) -> Value {
    Text::authored(&format!("{{{{ {condition} }}}}"), None).into()
}

fn evaluate_again(context: &TaskContext, recorded: &Recorded, scope: &Scope) -> Option<TaskResult> {
    let (task, resumption) = (context.task, context.run().resumption());
    let evaluate = |control: &RenderControl| {
        let (context, mut scope) = (&TaskContext { control, ..*context }, scope.clone().with_control(control));
        let result = match &task.repetition {
            Some(repetition) => loops::run(context, repetition, &mut scope),
            None => send::send(context, prepare(context, &scope, &Map::new()), None),
        };
        result.filter(|result| result.status() != Status::Failed && !result.is_cut_short)
    };
    if recorded.is_edited && !resumption.is_check {
        return evaluate(context.control);
    }
    let reads_files = task.module() == Some("include_vars");
    let written = task.keywords.when.iter().map(as_template).chain([task.entry.clone().into()]).collect();
    // A cacheable fact may be computed from its own value, which the cache has by now.
    let is_cached = task.call().is_some_and(|call| call.args.contains("cacheable"));
    let is_cached = is_cached && context.run().store.has_lasting_facts();
    if !recorded.is_edited && (is_cached || !is_steady(context.batch, task, scope, &written, reads_files)) {
        return None;
    }
    if matches!(task.module(), Some("add_host" | "group_by")) && !has_steady_arguments(context, scope) {
        return None;
    }
    let (result, paths) = without_effects(evaluate)?;
    let history = resumption.history()?;
    match paths.iter().find(|path| !reads_files || history.was_written_meanwhile(path)) {
        None => result,
        Some(path) => {
            let vars =
                |updates: &[(_, VarUpdate)]| Vec::from_iter(updates.iter().map(|(_, update)| update.vars().clone()));
            if reads_files && vars(&result?.var_updates) != vars(&recorded.entry.outcome.var_updates) {
                let message = format!("{} was changed during the run, so its values from then count.", path.display());
                warn(Diagnostic::new(message).at(task.origin).hint("Touch the file to have it loaded anew."));
            }
            None
        }
    }
}

/// Renders the task without running it. A change to the inventory could not be taken back if its result were then discarded.
fn has_steady_arguments(context: &TaskContext, scope: &Scope) -> bool {
    let items = match (&context.task.repetition, steady_items(context.batch, context.task, scope)) {
        (None, _) => vec![Map::new()],
        (_, Some(items)) => (0..items.len()).map(|index| items.vars(index)).collect(),
        (_, None) => return false,
    };
    let render = |control: &RenderControl| {
        for item in &items {
            let mut scope = scope.clone().with_control(control);
            scope.push(Layer::new(Level::Loop, item.clone()));
            _ = prepare(&TaskContext { control, ..*context }, &scope, item);
        }
    };
    without_effects(render).is_some_and(|((), paths)| paths.is_empty())
}

/// Repeats what `add_host` or `group_by` has done, from its result.
fn change_inventory(context: &TaskContext, fields: &Map, scope: &Scope) -> Result<()> {
    if let Some(items) = fields.get("results").and_then(Value::as_list) {
        return items.iter().filter_map(Value::as_map).try_for_each(|item| change_inventory(context, item, scope));
    }
    let args = match (fields.get("add_host"), fields.get("add_group")) {
        (Some(added), _) => {
            let vars = added.get("host_vars").and_then(Value::as_map).cloned().unwrap_or_default();
            vars.with("name", added.get("host_name").cloned()).with("groups", added.get("groups").cloned())
        }
        (_, Some(key)) => Map::new().with("key", key.clone()).with("parents", fields.get("parent_groups").cloned()),
        _ => return Ok(()),
    };
    let (run, templar) = (context.run(), &scope.templar());
    let task = LocalTask {
        invoked_as: &context.task.written_action,
        title: &context.info.title,
        args,
        host: &context.host.name,
        templar,
        inherited: &context.task.inherited,
        store: &run.store,
        console: run,
        conceals: context.hides_output(templar) && (run.store.inputs.explaining || run.listener.wants_details()),
        deadline: None,
    };
    match action::find_local(&context.info.module).map(|action| action(&task)) {
        Some(Ok(_)) => Ok(()),
        _ => Err(shape::refusal(format!("[{}] no longer fits the inventory.", context.info.title))),
    }
}

/// Refuses a loop that has lost one of its finished items, since that may be among them in another spelling.
pub fn check_items(batch: &Batch, task: &Task, host: &BatchHost) -> Result<()> {
    let (journal, iterations) = (host.journal.lock(), host.state().iterations.clone());
    let begun = journal.earlier.unfinished.iter().find(|it| it.is_at(&task.path.to_string(), &iterations));
    let Some(begun) = begun.filter(|it| !it.items.is_empty()) else { return Ok(()) };
    let items = steady_items(batch, task, &batch.scope(&task.inherited, Some(&host.name))?);
    let is_lost = |items: &LoopItems| {
        let all: HashSet<&Value> = (0..items.len()).map(|index| items.item(index)).collect();
        begun.items.iter().any(|item| !all.contains(&item.value))
    };
    if task.repetition.is_none() || items.as_ref().is_some_and(is_lost) {
        let problem =
            format!("{} has finished an item that {} no longer has.", host.name, shape::describe(&begun.task));
        return Err(shape::refusal(problem).at(task.origin));
    }
    Ok(())
}

/// Asks again for what an include had asked for. Says whether its items are other ones now, which they can be only for a
/// host that has stopped inside it.
fn include_again(context: &TaskContext, recorded: &Recorded, scope: &Scope, result: &mut TaskResult) -> Result<bool> {
    let (task, earlier) = (context.task, &recorded.entry.outcome.inclusions);
    let (begun, has_stopped_inside) = begun_items(context);
    let items = steady_items(context.batch, task, scope).filter(|_| has_stopped_inside);
    let now = items.iter().flat_map(|items| (0..items.len()).map(|index| (items.vars(index), Some(index))));
    let now: Vec<_> = now.map(|(item, index)| RecordedInclusion { item, index, label: None }).collect();
    let mut is_changed = items.is_some() && now.len() < earlier.len();
    let by_index: HashMap<_, _> = earlier.iter().map(|it| (it.index, it)).collect();
    for wanted in if items.is_some() { &now } else { earlier } {
        let then = by_index.get(&wanted.index).filter(|then| item_of(then) == item_of(wanted));
        let mut scope = scope.clone();
        scope.push(Layer::new(Level::Loop, wanted.item.clone()));
        let conditions = if then.is_some() { &[] } else { task.conditions() };
        let Preparation::Settled(asked) = prepare_if(conditions, context, &scope, &wanted.item) else { continue };
        if let Some(error) = asked.error.filter(|_| !asked.no_log) {
            return Err(error.context(format!("Cannot resume inside [{}]", context.info.title)).at(task.origin));
        }
        is_changed |= then.is_none() && !asked.inclusions.is_empty();
        let label = match then {
            Some(then) => then.label.clone(),
            None => new_label(task, wanted, asked.no_log),
        };
        let placed = |it| Inclusion { index: wanted.index, label: label.clone(), ..it };
        result.inclusions.extend(asked.inclusions.into_iter().map(placed));
    }
    for then in earlier.iter().filter(|then| items.is_some() && begun.contains_key(&then.index)) {
        if !is_same_or_corrected(then, earlier, &now) {
            let problem =
                format!("{} has begun an item that [{}] no longer has.", context.host.name, context.info.title);
            return Err(shape::refusal(problem).at(task.origin));
        }
    }
    // Hosts go through their items in an order that they share, which another host's coming back could change.
    result.inclusions.sort_by_key(|it| begun.get(&it.index).copied().unwrap_or(usize::MAX));
    Ok(is_changed || recorded.is_edited)
}

fn item_of(inclusion: &RecordedInclusion) -> Option<&Value> {
    inclusion.item.get(inclusion.item.get("ansible_loop_var")?.as_str()?)
}

/// A label of the author's is there to keep the item itself out of the output.
fn new_label(task: &Task, inclusion: &RecordedInclusion, no_log: bool) -> Option<String> {
    let is_shown = !no_log && task.repetition.as_ref()?.control.label.written().is_none();
    item_of(inclusion).filter(|_| is_shown).map(|item| item.hidden().without_passwords().to_string())
}

/// An item that is a mapping may be corrected in some of its values. Any other change makes it another item.
fn is_same_or_corrected(then: &RecordedInclusion, earlier: &[RecordedInclusion], now: &[RecordedInclusion]) -> bool {
    let has = |all: &[RecordedInclusion], item| all.iter().any(|it| item_of(it) == Some(item));
    match (item_of(then), then.index.and_then(|index| item_of(now.get(index)?))) {
        (old, new) if old == new => true,
        (Some(old @ Value::Map(old_map)), Some(new @ Value::Map(new_map))) => {
            let kept = old_map.iter().filter(|(key, value)| new_map.get_by_value(key) == Some(value)).count();
            let keeps_name = old_map.get("name") == new_map.get("name") && old_map.get("key") == new_map.get("key");
            kept > 0 && keeps_name && !has(now, old) && !has(earlier, new)
        }
        _ => false,
    }
}

/// The order in which the host has begun the include's items, by their index, and whether its record ends inside them.
fn begun_items(context: &TaskContext) -> (HashMap<Option<usize>, usize>, bool) {
    let (journal, path, outer) = (context.host.journal.lock(), context.task.path.to_string(), &context.id.iterations);
    let index_in = |task: &Signature, iterations: &Iterations| {
        let inner = iterations.indexes().strip_prefix(outer.indexes()).filter(|_| task.is_below(&path))?;
        Some(inner.first().copied().filter(|_| context.task.repetition.is_some()))
    };
    let is_inside = |entry: &&Entry| !entry.task.is_handler || index_in(&entry.task, &entry.iterations).is_some();
    let passed = journal.ahead().iter().filter(is_inside).map(|it| index_in(&it.task, &it.iterations));
    let passed: Vec<_> = passed.map_while(|index| index).collect();
    let ends_inside = passed.len() == journal.ahead().iter().filter(is_inside).count() && !journal.earlier.is_done;
    let partly = journal.earlier.unfinished.iter().filter(|it| !it.items.is_empty());
    let mut order = HashMap::new();
    for index in passed.into_iter().chain(partly.filter_map(|it| index_in(&it.task, &it.iterations))) {
        let next = order.len();
        order.entry(index).or_insert(next);
    }
    (order, ends_inside)
}
