//! How far one host has come in one play, by all the runs in a journal together.

use std::sync::Arc;

use base::value::Value;

use super::record::{HostRecord, ItemRecord, Outcome, Position, SentRequest};
use super::signature::Signature;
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
    stop: Option<usize>,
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
    /// What a task that failed had done by then.
    part_done: Option<Box<Unfinished>>,
}

#[derive(Clone)]
pub struct Unfinished {
    pub task: Arc<Signature>,
    pub follower: Option<Arc<Signature>>,
    pub iterations: Iterations,
    /// Whether it is the task that the host goes on from.
    pub is_next: bool,
    pub items: Vec<(Value, Outcome)>,
    /// The items that reported a change, and yet have to run again. `None` stands for a task without a loop.
    pub changed_in_vain: Vec<Option<Value>>,
}

impl Unfinished {
    fn new(task: &Arc<Signature>, iterations: &Iterations) -> Self {
        let (task, iterations) = (task.clone(), iterations.clone());
        Self { task, iterations, follower: None, is_next: false, items: Vec::new(), changed_in_vain: Vec::new() }
    }

    pub fn is_at(&self, path: &str, iterations: &Iterations) -> bool {
        self.task.path == path && self.iterations == *iterations
    }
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
        let entry = Entry { task, iterations: at.iterations, outcome, shared_by: by, notified_since, part_done };
        if let Some(older) = self.passed.get_mut(at.index) {
            // A later run has evaluated it anew.
            return *older = entry;
        }
        let taken_over = taken_over.map(|index| self.after_stop.remove(index));
        if entry.outcome.fields.flag("changed") && taken_over.is_none_or(|it| it.outcome.fields != entry.outcome.fields)
        {
            self.note_notifications(&entry.outcome.notifications);
        }
        self.cause_of_stop = None;
        self.changed_after_stop.clear();
        self.stop = self.stop.or(at.is_stopped.then_some(self.passed.len()));
        self.passed.push(entry);
    }

    /// A task that was not replayed has notified these.
    pub fn note_notifications(&mut self, notifications: &[Value]) {
        for entry in &mut self.after_stop {
            entry.notified_since.extend(notifications.iter().map(Value::to_string));
        }
    }

    /// A task from `after_stop` is to run again. What it changed then has yet to notify its handlers.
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
            begun.items.push((record.item, record.outcome));
        }
    }

    /// The playbook has dealt with the failure, which so becomes a task like any other.
    pub(super) fn clear_stop(&mut self) {
        self.stop = None;
    }

    /// Called after the last record of each run.
    pub(super) fn end_run(&mut self) {
        let Some(mut stop) = self.stop.take() else { return };
        while self.passed[stop].task.always_fails
            && let Some(cause) = self.cause_of(stop)
        {
            stop = cause;
        }
        let cause = self.cause_of(stop);
        self.rewind(stop);
        self.cause_of_stop = cause;
    }

    /// The failure that led to the innermost `rescue` around the task at `index`.
    fn cause_of(&self, index: usize) -> Option<usize> {
        let body = format!("{} > block[", self.passed[index].task.path.rsplit_once(" > rescue[")?.0);
        self.passed[..index].iter().rposition(|it| it.outcome.went_wrong() && it.task.path.starts_with(&body))
    }

    /// Has the host go on from the task at `index`. What has finished since then still does not run again.
    pub fn rewind(&mut self, index: usize) {
        self.cause_of_stop = None;
        let index = index.min(self.passed.len());
        // A `rescue` belongs to one failure, so another failure needs it anew.
        let is_rescue = |place| self.cause_of(place).is_some_and(|cause| cause >= index);
        let rescues = Vec::from_iter((index..self.passed.len()).map(is_rescue));
        let later = self.passed.split_off(index);
        let has_changed = |it: &&Entry| it.outcome.fields.flag("changed") && !it.task.is_handler;
        self.changed_after_stop = later.iter().skip(1).filter(has_changed).map(|it| it.task.title.clone()).collect();
        if !later.is_empty() && later[0].part_done.is_some() {
            self.unfinished.iter_mut().for_each(|it| it.is_next = false);
        }
        let mut finished = Vec::new();
        for (offset, entry) in later.into_iter().enumerate() {
            let has_run = !entry.outcome.is_passed_over && !entry.outcome.fields.flag("skipped");
            match entry.part_done {
                _ if rescues[offset] => {}
                Some(part) => self.unfinished.push(Unfinished { is_next: offset == 0, ..*part }),
                None if has_run => finished.push(entry),
                None => {}
            }
        }
        self.after_stop.splice(..0, finished);
    }
}
