//! Records that hosts have come past a task, and deals with those that another host's failure takes along.

use std::sync::Arc;

use crate::executor::batch::Batch;
use crate::executor::host::{BatchHost, Ending, Recovery};
use crate::journal::{Entry, Outcome, Record, RecordedTask, TaskRecord};
use crate::playbook::Task;

/// The hosts have come past a task in another way than by running it.
pub fn note_passed(task: &Arc<Task>, hosts: &[&BatchHost], is_shared: bool, outcome: Outcome) {
    note(task, hosts, is_shared, false, outcome);
}

/// `stops` says that the outcome takes them out of the play.
pub fn note(task: &Arc<Task>, hosts: &[&BatchHost], is_shared: bool, stops: bool, outcome: Outcome) {
    let position = |host: &&BatchHost| {
        let state = host.state();
        let (iterations, is_stopped) = (state.iterations.clone(), state.is_stopped || stops);
        drop(state);
        host.journal.lock().advance(iterations, is_stopped)
    };
    let (task, positions) = (RecordedTask::Loaded(task.clone()), hosts.iter().map(position).collect());
    if let Some(mut journal) = hosts.first().map(|host| host.journal.lock()) {
        let record = Record::Task(journal.play.clone(), TaskRecord { task, hosts: positions, is_shared, outcome });
        journal.note(Some(record));
    }
}

/// The host does nothing more in this run, and keeps its place in the journal.
pub fn halt(batch: &Batch, host: &BatchHost) {
    host.state().ending = Ending::Ended;
    batch.note_hosts_changed();
    batch.run.resumption().halted.lock().insert(host.name.clone());
}

/// `any_errors_fatal` is about to fail the host along with another. Says whether it may: a host that is being replayed goes
/// the way that it went, as far as its record reaches.
pub fn may_drag_along(batch: &Batch, task: &Arc<Task>, host: &BatchHost, recovery: Recovery) -> bool {
    let is_behind = host.journal.lock().is_behind();
    match (is_behind, recovery.has_rescue) {
        (true, true) => {}
        (true, false) => halt(batch, host),
        (false, true) => note_passed(task, &[host], false, Outcome::dragged_along()),
        (false, false) => {}
    }
    !is_behind
}

/// Sends the hosts to their `rescue` that another's failure of this task had sent there.
pub fn replay_dragging(batch: &Batch, task: &Task, recovery: Recovery) {
    if batch.run.resumption().past.is_none() || !batch.in_lockstep() {
        return;
    }
    for host in &batch.hosts {
        let mut journal = host.journal.lock();
        let is_due = |next: &Entry| next.outcome.is_dragged_along() && next.task.path == task.path.to_string();
        if journal.ahead().first().is_some_and(is_due) {
            journal.index += 1;
            host.state().fail(recovery);
            batch.note_hosts_changed();
        }
    }
}
