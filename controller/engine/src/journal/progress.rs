//! How far one host has come in one play, by all the runs in a journal together.

use std::collections::HashSet;
use std::sync::Arc;

use base::value::Value;

use super::record::{HostRecord, ItemRecord, ListRecord, Outcome, Position, SentRequest};
use super::signature::{Kind, Signature};
use crate::inventory::Name;
use crate::playbook::Iterations;

#[derive(Clone, Default)]
pub struct Progress {
    /// The tasks that it has come past, in order. A failure that went to a `rescue` is among them.
    pub passed: Vec<Entry>,
    /// The tasks that it finished after it had stopped: in an `always`, or as forced handlers.
    pub after_stop: Vec<Entry>,
    /// The titles of the tasks that a `rescue` or `always` ran over its latest failure, and that changed something.
    pub changed_after_stop: Vec<String>,
    /// The tasks that it has begun and not finished.
    pub unfinished: Vec<Unfinished>,
    /// The requests that may have run, and have no result.
    pub in_doubt: Vec<SentRequest>,
    /// The rescued failure in whose `rescue` it stopped, as an index into `passed`.
    pub cause_of_stop: Option<usize>,
    pub is_done: bool,
    /// While a run's records are read: where in `passed` that run stopped for it.
    pub(super) stop: Option<usize>,
    pub(super) taken_back: Option<TakenBack>,
}

#[derive(Clone)]
pub struct Entry {
    pub task: Arc<Signature>,
    pub iterations: Iterations,
    pub outcome: Arc<Outcome>,
    /// The host that ran it for the others too.
    pub shared_by: Option<Name>,
    /// For one in `after_stop`: what has been notified since. A handler that this means has to run again.
    pub notified_since: Vec<String>,
    /// Whether it has to run again, since something that it must follow has run after it.
    pub is_outdated: bool,
    /// What a task that failed had done by then.
    pub(super) part_done: Option<Box<Unfinished>>,
}

#[derive(Clone)]
pub struct Unfinished {
    pub task: Arc<Signature>,
    pub follower: Option<Arc<Signature>>,
    pub iterations: Iterations,
    /// Whether it is the task that the host goes on from.
    pub is_next: bool,
    pub items: Vec<FinishedItem>,
    pub list: Option<ListRecord>,
    /// The items that reported a change, and yet have to run again. `None` stands for a task without a loop.
    pub changed_in_vain: Vec<Option<Value>>,
}

#[derive(Clone)]
pub struct FinishedItem {
    pub index: Option<usize>,
    pub value: Value,
    pub outcome: Outcome,
}

impl Unfinished {
    fn new(task: &Arc<Signature>, iterations: &Iterations) -> Self {
        let (task, iterations) = (task.clone(), iterations.clone());
        Self {
            task,
            iterations,
            follower: None,
            is_next: false,
            items: Vec::new(),
            list: None,
            changed_in_vain: Vec::new(),
        }
    }

    /// Has its finished items run again.
    pub(super) fn start_over(&mut self) {
        let changed = self.items.drain(..).filter(|item| item.outcome.has_changed());
        self.changed_in_vain.extend(changed.map(|item| Some(item.value)));
    }

    pub fn is_at(&self, path: &str, iterations: &Iterations) -> bool {
        self.task.path == path && self.iterations == *iterations
    }
}

/// A block whose `rescue` changed the host, and did not get it any further.
#[derive(Clone)]
pub(super) struct TakenBack {
    pub block: String,
    /// The index of its first task in `passed`.
    pub start: usize,
}

impl Progress {
    pub(super) fn add_task(&mut self, task: &Arc<Signature>, at: Position, outcome: &Arc<Outcome>, by: Option<Name>) {
        let begun = self.unfinished.iter().position(|it| it.is_at(&task.path, &at.iterations));
        let begun = begun.map(|index| self.unfinished.remove(index));
        let part_done = outcome.went_wrong().then(|| {
            let mut part = begun.unwrap_or_else(|| Unfinished::new(task, &at.iterations));
            if outcome.fields.flag("changed") && !outcome.is_summary {
                part.changed_in_vain.push(None);
            }
            Box::new(Unfinished { task: task.clone(), ..part })
        });
        let is_same = |it: &Entry| it.task.has_place_of(task) && it.iterations == at.iterations;
        let taken_over = self.after_stop.iter().position(is_same).filter(|_| !outcome.went_wrong());
        let (task, outcome, notified_since) = (task.clone(), outcome.clone(), Vec::new());
        let entry = Entry {
            task,
            iterations: at.iterations,
            outcome,
            shared_by: by,
            notified_since,
            is_outdated: false,
            part_done,
        };
        if let Some(older) = self.passed.get_mut(at.index) {
            // A later run has evaluated it anew.
            let outcome = entry.outcome.clone();
            *older = entry;
            if !outcome.inputs.is_empty() {
                self.note_repeated(at.index, &outcome);
            }
            return;
        }
        let taken_over = taken_over.map(|index| self.after_stop.remove(index));
        if taken_over.is_none_or(|it| it.outcome.fields != entry.outcome.fields) {
            self.note_work(&entry.task.path, entry.task.kind, &entry.outcome);
        }
        (self.cause_of_stop, self.taken_back) = (None, None);
        self.changed_after_stop.clear();
        self.stop = self.stop.or(at.is_stopped.then_some(self.passed.len()));
        self.passed.push(entry);
    }

    /// The task at `path` has run, and was not replayed. The handlers that it notifies and the `always` of its block must follow.
    pub fn note_work(&mut self, path: &str, kind: Kind, outcome: &Outcome) {
        if outcome.has_changed() {
            for entry in &mut self.after_stop {
                entry.notified_since.extend(outcome.notifications.iter().map(Value::to_string));
            }
        }
        if outcome.has_run() && (kind == Kind::Acts || (kind == Kind::Converges && outcome.has_changed())) {
            self.after_stop.iter_mut().filter(|it| it.task.cleans_up_after(path)).for_each(|it| it.is_outdated = true);
            self.unfinished.iter_mut().filter(|it| it.task.cleans_up_after(path)).for_each(Unfinished::start_over);
        }
    }

    /// The task at `index` of `passed` has run again, and so has overwritten what later ones did to the same file.
    pub fn note_repeated(&mut self, index: usize, outcome: &Outcome) {
        let Some([own, later @ ..]) = self.passed.get_mut(index..) else { return };
        let targets: HashSet<u64> = outcome.inputs.iter().filter_map(|input| input.target).collect();
        for entry in later {
            entry.is_outdated |= entry.outcome.inputs.iter().filter_map(|it| it.target).any(|it| targets.contains(&it));
        }
        let task = own.task.clone();
        self.note_work(&task.path, task.kind, outcome);
    }

    /// A finished task is to run again. What it changed then has yet to notify its handlers.
    pub fn take_up_again(&mut self, entry: &Entry) {
        let changed_item = |result: &Value| {
            let result = result.as_map().filter(|it| it.flag("changed"))?;
            Some(result.get(result.get("ansible_loop_var")?.as_str()?).cloned())
        };
        let (fields, begun) = (&entry.outcome.fields, self.begun(entry.task.clone(), &entry.iterations));
        match fields.get("results").and_then(Value::as_list).filter(|_| entry.outcome.is_summary) {
            Some(results) => begun.changed_in_vain.extend(results.iter().filter_map(changed_item)),
            None => begun.changed_in_vain.extend(fields.flag("changed").then_some(None)),
        }
    }

    fn begun(&mut self, task: Arc<Signature>, iterations: &Iterations) -> &mut Unfinished {
        let known = self.unfinished.iter().position(|it| it.is_at(&task.path, iterations));
        let index = known.unwrap_or_else(|| {
            self.unfinished.push(Unfinished::new(&task, iterations));
            self.unfinished.len() - 1
        });
        self.unfinished[index].task = task;
        &mut self.unfinished[index]
    }

    pub fn first_task(&self) -> Option<&Signature> {
        self.passed.first().map(|entry| &*entry.task).or(self.unfinished.first().map(|begun| &*begun.task))
    }

    pub(super) fn add(&mut self, record: HostRecord) {
        match record {
            HostRecord::Item(item) => self.add_item(item),
            HostRecord::List(list) => {
                let begun = self.begun(list.task.signature(), &list.iterations);
                begun.list = Some(list);
            }
            HostRecord::Sent(requests) => self.in_doubt.extend(requests),
            HostRecord::Settled(numbers) => self.in_doubt.retain(|request| !numbers.contains(&request.number)),
            HostRecord::Rewound(index) => self.rewind(index),
            HostRecord::Done => {
                self.is_done = true;
                self.in_doubt.clear();
            }
        }
    }

    fn add_item(&mut self, record: ItemRecord) {
        let begun = self.begun(record.task.signature(), &record.iterations);
        begun.is_next = !record.is_stopped;
        begun.follower = record.follower.map(|follower| follower.signature());
        if record.outcome.went_wrong() {
            begun.changed_in_vain.push(Some(record.item));
        } else {
            begun.items.push(FinishedItem { index: record.index, value: record.item, outcome: record.outcome });
        }
    }

    /// The playbook has dealt with the failure, which so becomes a task like any other.
    pub(super) fn clear_stop(&mut self) {
        self.stop = None;
    }
}
