//! Carries a loop on: which list it goes through, and which of the items an earlier run has finished.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet, VecDeque};

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{Map, Value};
use jinja::Templar;

use super::context::TaskContext;
use super::inputs::{self, Comparison};
use super::items::LoopItems;
use super::loop_summary::LoopSummary;
use super::recording::stays_on_controller;
use super::steady::{UNSTEADY, without_effects};
use crate::executor::results::TaskResult;
use crate::journal::{FinishedItem, HostRecord, ListRecord, RecordedTask, Unfinished, digest_of};
use crate::playbook::Loop;
use crate::vars::Scope;

/// What an earlier run has done of the task, if anything.
fn with_begun<T>(context: &TaskContext, work: impl FnOnce(&mut Unfinished) -> T) -> Option<T> {
    let is_own = |it: &&mut Unfinished| it.is_at(&context.task.path.to_string(), &context.id.iterations);
    context.host.journal.lock().earlier.unfinished.iter_mut().find(is_own).map(work)
}

/// The loop's items. A computed list goes into the journal, since chance, the clock or a lookup may not give it again.
pub fn read_list(context: &TaskContext, repetition: &Loop, scope: &Scope, templar: &Templar) -> Result<LoopItems> {
    let resumption = context.run().resumption();
    let is_literal = repetition.lookup.is_none() && repetition.terms.summary().is_plain();
    if is_literal || stays_on_controller(context.task) || (resumption.journal.is_none() && resumption.past.is_none()) {
        return LoopItems::read(repetition, templar);
    }
    let source = source_digest(repetition, scope);
    if let Some(list) = list_to_keep(context, repetition, scope, source) {
        let message = format!("The loop of [{}] goes on with the items that it had.", context.info.title);
        let hint = "To have them computed anew, edit the loop or a variable that it names.";
        warn(Diagnostic::new(message).at(repetition.origin).hint(hint));
        return LoopItems::with_list(repetition, templar, list);
    }
    let items = LoopItems::read(repetition, templar)?;
    let mut journal = context.host.journal.lock();
    if items.len() > 0 && !journal.is_repeating {
        let (task, iterations) = (RecordedTask::Loaded(context.info.source.clone()), context.id.iterations.clone());
        let record = journal.own(HostRecord::List(ListRecord { task, iterations, source, items: items.all.clone() }));
        journal.note(Some(record));
    }
    Ok(items)
}

/// Of all that the user can edit to get another list.
fn source_digest(repetition: &Loop, scope: &Scope) -> u64 {
    let values = RefCell::new(vec![repetition.terms.clone(), repetition.lookup.as_ref().into()]);
    scope.may_use(&repetition.terms, &|word| {
        values.borrow_mut().extend((!UNSTEADY.contains(&word)).then(|| scope.stored(word)).flatten());
        false
    });
    digest_of(values.into_inner())
}

/// The list from then, if a new one could hold an item that has run in another spelling.
fn list_to_keep(context: &TaskContext, repetition: &Loop, scope: &Scope, source: u64) -> Option<Value> {
    let values = |items: &[FinishedItem]| Vec::from_iter(items.iter().map(|it| it.value.clone()));
    let (list, mut begun) = with_begun(context, |it| (it.list.clone(), values(&it.items)))?;
    let (list, path) = (list.filter(|list| list.source == source)?.items, context.task.path.to_string());
    let journal = context.host.journal.lock();
    let in_doubt = journal.earlier.in_doubt.iter().filter(|it| it.task.signature().path == path);
    begun.extend(in_doubt.filter_map(|it| it.item.clone()));
    drop(journal);
    if begun.is_empty() {
        return None;
    }
    let now = without_effects(|control| {
        LoopItems::read(repetition, &scope.clone().with_control(control).templar().for_module(&context.info.module))
    });
    let Some((Ok(now), _)) = now else { return Some(list) };
    let (then, now) = (list.as_list()?, now.all.as_list()?);
    let is_part = |part: &[Value], whole: &[Value]| {
        let whole: HashSet<&Value> = whole.iter().collect();
        part.iter().all(|item| whole.contains(item))
    };
    (!is_part(&begun, now) && !is_part(now, then)).then(|| list.clone())
}

#[derive(Default)]
pub struct FinishedItems {
    /// By their index in the list as it is now.
    placed: HashMap<usize, FinishedItem>,
    gone: Vec<FinishedItem>,
}

impl FinishedItems {
    /// An item keeps its place if that has the same value. Otherwise the list has changed, and it goes by its value alone.
    pub fn take(context: &TaskContext, items: &LoopItems) -> Self {
        let (mut this, mut moved) = (Self::default(), Vec::new());
        for item in with_begun(context, |it| std::mem::take(&mut it.items)).unwrap_or_default() {
            match item.index.filter(|index| *index < items.len() && *items.item(*index) == item.value) {
                // A converging item may have run twice, and its later result counts.
                Some(index) if !this.placed.contains_key(&index) || !item.outcome.inputs.is_empty() => {
                    this.placed.insert(index, item);
                }
                _ => moved.push(item),
            }
        }
        if moved.is_empty() {
            return this;
        }
        let mut free: HashMap<&Value, VecDeque<usize>> = HashMap::new();
        for index in 0..items.len() {
            free.entry(items.item(index)).or_default().extend((!this.placed.contains_key(&index)).then_some(index));
        }
        for item in moved {
            match free.get_mut(&item.value).map(VecDeque::pop_front) {
                Some(index) => this.placed.extend(index.map(|index| (index, item))),
                None => this.gone.push(item),
            }
        }
        this
    }

    pub fn is_empty(&self) -> bool {
        self.placed.is_empty()
    }

    /// A loop may use up what its lookup finds, as when it moves files away. The results and notifications of those items
    /// count all the same, and come first. Gives their number.
    pub fn add_those_that_are_gone(
        &self,
        context: &TaskContext,
        items: &LoopItems,
        summary: &mut LoopSummary,
    ) -> usize {
        for item in &self.gone {
            let mut result = TaskResult::recorded(&item.outcome);
            let vars = Map::new().with("ansible_loop_var", &items.variable).with(&items.variable, item.value.clone());
            result.fields.update(&vars);
            summary.add(result);
        }
        let count = self.gone.len();
        if count > 0 {
            let message = format!("The loop no longer has {count} items that had finished on {}.", context.host.name);
            warn(Diagnostic::new(message).at(context.task.origin).hint("Their results are kept."));
        }
        count
    }

    /// `None` if the item is to run. A converging one runs again if its template or a variable has been fixed.
    pub fn result(
        &mut self,
        context: &TaskContext,
        scope: &Scope,
        items: &LoopItems,
        index: usize,
    ) -> Option<TaskResult> {
        let item = self.placed.remove(&index)?;
        if inputs::compare(context, scope, &[items.vars(index)], &item.outcome) != Comparison::Differs {
            return Some(TaskResult::recorded(&item.outcome));
        }
        with_begun(context, |it| it.changed_in_vain.extend(item.outcome.has_changed().then_some(Some(item.value))));
        None
    }
}
