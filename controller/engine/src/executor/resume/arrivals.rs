//! Sorts the hosts that have come to a task into those that replay it and those that run it.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result, warn};

use super::host_journal::HostJournal;
use super::passing::{self, halt};
use super::repeating;
use super::shape::{self, Likeness};
use crate::executor::batch::Batch;
use crate::executor::host::BatchHost;
use crate::executor::task::{Recorded, replay};
use crate::executor::upcoming::Upcoming;
use crate::journal::{Entry, History, Kind, Outcome, Signature};
use crate::playbook::{Step, Task};

pub struct Arrival<'a> {
    pub host: &'a BatchHost,
    /// `None` if it is to run the task.
    pub recorded: Option<Recorded>,
}

struct Place<'a> {
    batch: &'a Batch<'a>,
    history: &'a History,
    task: &'a Arc<Task>,
    signature: Signature,
    upcoming: &'a Upcoming<'a>,
}

/// Leaves out the hosts that do neither: they are held back, have finished the play, or share another's result.
pub fn sort<'a>(
    batch: &Batch,
    task: &Arc<Task>,
    hosts: &[&'a BatchHost],
    upcoming: &Upcoming,
) -> Result<Vec<Arrival<'a>>> {
    let Some(history) = batch.run.resumption().history() else {
        return Ok(hosts.iter().map(|host| Arrival { host, recorded: None }).collect());
    };
    let place = Place { batch, history, task, signature: Signature::of(task), upcoming };
    let mut arrivals = Vec::new();
    for host in hosts {
        arrivals.push(Arrival { host, recorded: place.take_record(host)? });
    }
    place.share_result(&mut arrivals);
    let mut kept = Vec::new();
    for arrival in arrivals {
        arrival.host.state().is_replaying = arrival.recorded.is_some();
        if arrival.recorded.is_some() || place.may_run(arrival.host)? {
            kept.push(arrival);
        }
    }
    Ok(kept)
}

impl Place<'_> {
    fn is_implicit_gathering(&self) -> bool {
        Step::contains(&self.batch.play.fact_gathering, &self.task.path)
    }

    fn take_record(&self, host: &BatchHost) -> Result<Option<Recorded>> {
        let (mut journal, iterations) = (host.journal.lock(), host.state().iterations.clone());
        let Some(entry) = journal.ahead().first().cloned() else {
            let entry = self.take_from_after_stop(&mut journal, host);
            drop(journal);
            return Ok(entry.map(|entry| self.adopt(host, entry)));
        };
        let likeness = shape::compare(self.history, &entry.task, &self.signature, self.task, self.upcoming);
        if likeness == Likeness::Other || entry.iterations != iterations || entry.outcome.is_dragged_along() {
            // Facts that were not gathered then, or came from a cache, can be gathered now.
            let may_be_new = self.is_implicit_gathering();
            return if may_be_new { Ok(None) } else { Err(shape::changed(&host.name, &entry.task, Some(self.task))) };
        }
        let (index, is_edited) = (journal.index, likeness == Likeness::Edited);
        if is_edited && journal.earlier.cause_of_stop == Some(index) {
            // Its rescue did not get the host any further, and the user has fixed the task itself.
            if let Some(past) = &self.batch.run.resumption().past {
                past.fixed_failures.lock().insert((journal.play.clone(), host.name.clone()), index);
            }
            journal.rewind(index);
            return Ok(None);
        }
        drop(journal);
        if repeating::begin(self.batch, self.task, host, &entry, is_edited)? {
            return Ok(None);
        }
        // The check does not know yet which of the converging ones run again.
        let is_known = entry.outcome.inputs.is_empty() || !self.batch.run.resumption().is_check;
        if is_edited && is_known && !self.task.is_include() && !shape::is_definition(self.task) {
            let message = format!("[{}] has been edited, and does not run again where it has run.", entry.task.title);
            let hint = "Run the playbook from its start afterwards, to bring the edit to those hosts.";
            warn(Diagnostic::new(message).at(self.task.origin).hint(hint));
        }
        host.journal.lock().index += 1;
        Ok(Some(Recorded { entry, index, is_edited }))
    }

    /// A task that the host finished in an `always` or as a forced handler, after it had stopped.
    fn take_from_after_stop(&self, journal: &mut HostJournal, host: &BatchHost) -> Option<Entry> {
        let (now, iterations) = (&self.signature, host.state().iterations.clone());
        let is_same = |entry: &Entry| {
            let is_alike = entry.task.digest == now.digest || (now.is_named && entry.task.title == now.title);
            entry.task.has_place_of(now) && entry.iterations == iterations && is_alike
        };
        let index = journal.earlier.after_stop.iter().position(is_same)?;
        let entry = journal.earlier.after_stop.remove(index);
        if self.is_notified_anew(&entry.notified_since) {
            return None;
        }
        if entry.is_outdated || (!now.is_handler && matches!(now.kind, Kind::Converges | Kind::Reads)) {
            journal.earlier.take_up_again(&entry);
            return None;
        }
        if !now.is_handler && now.kind == Kind::Acts && !self.batch.run.resumption().is_check {
            let message = format!("[{}] ran when its block had failed, and does not run again.", now.title);
            warn(Diagnostic::new(message).at(self.task.origin).hint("Do it by hand if it must follow the rest."));
        }
        Some(entry)
    }

    /// Whether one of these notifications means the task, or the handler that has included it.
    fn is_notified_anew(&self, notifications: &[String]) -> bool {
        let handlers = self.batch.handlers.read_recursive();
        let mut meant = notifications.iter().flat_map(|name| handlers.meant_by(name));
        self.signature.is_handler
            && meant.any(|handler| {
                Arc::ptr_eq(&handler.task, self.task) || self.signature.is_below(&handler.task.path.to_string())
            })
    }

    /// Records the entry as the host's next.
    fn adopt(&self, host: &BatchHost, entry: Entry) -> Recorded {
        let index = host.journal.lock().index;
        passing::note_passed(self.task, &[host], entry.shared_by.is_some(), Outcome::clone(&entry.outcome));
        Recorded { entry, index, is_edited: false }
    }

    /// A task that has run once for all does not run for a host that comes to it only now. One host replays it.
    fn share_result(&self, arrivals: &mut Vec<Arrival>) {
        let is_shared = |entry: &&Entry| entry.shared_by.is_some();
        let shared = arrivals.iter().find_map(|it| it.recorded.as_ref().map(|it| &it.entry).filter(is_shared));
        let Some(entry) = shared.cloned() else { return };
        for arrival in arrivals.iter_mut().filter(|it| it.recorded.is_none()) {
            let journal = arrival.host.journal.lock();
            // What has notified a handler now was not there when that ran.
            let is_due = self.signature.is_handler || journal.is_behind();
            drop(journal);
            arrival.recorded = (!is_due).then(|| self.adopt(arrival.host, entry.clone()));
        }
        let has_record = |it: &&Arrival| it.recorded.is_some();
        let ran = arrivals.iter().filter(has_record).find(|it| Some(&it.host.name) == entry.shared_by.as_ref());
        let chosen = ran.or(arrivals.iter().find(has_record)).map(|it| it.host.name.clone());
        arrivals.retain(|it| it.recorded.is_none() || Some(&it.host.name) == chosen.as_ref());
    }

    /// For a host that has no record of the task.
    fn may_run(&self, host: &BatchHost) -> Result<bool> {
        let mut journal = host.journal.lock();
        if journal.is_repeating || (self.is_implicit_gathering() && journal.is_behind()) {
            return Ok(journal.may_run());
        }
        if journal.earlier.is_done {
            let message = format!("[{}] does not run on the hosts that had finished its play.", self.signature.title);
            warn(Diagnostic::new(message).at(self.task.origin).hint("Run the playbook from its start for those."));
            return Ok(false);
        }
        if !self.is_implicit_gathering() {
            self.check_begun_work(host, &mut journal)?;
        }
        let is_held_back = journal.is_held_back;
        drop(journal);
        if is_held_back {
            replay::check_items(self.batch, self.task, host)?;
            halt(self.batch, host);
        }
        Ok(!is_held_back)
    }

    /// The task where a host goes on may be rewritten, but not replaced while a part of it has run or may have.
    fn check_begun_work(&self, host: &BatchHost, journal: &mut HostJournal) -> Result<()> {
        let (now, iterations) = (&self.signature, host.state().iterations.clone());
        let is_other = |then: &Signature| {
            let is_alike = then.is_named && then.title == now.title || then.action == now.action && !then.is_named;
            !is_alike || shape::has_moved(then, now, self.upcoming)
        };
        let refuse = |then: &Signature| Err(shape::changed(&host.name, then, Some(self.task)));
        for begun in journal.earlier.unfinished.iter_mut().filter(|it| !it.items.is_empty()) {
            let (is_next, is_here) = (std::mem::take(&mut begun.is_next), begun.is_at(&now.path, &iterations));
            let has_moved_up = begun.task.digest != now.digest
                && begun.follower.as_ref().is_some_and(|follower| follower.digest == now.digest);
            if is_here && (is_other(&begun.task) || has_moved_up) || is_next && !is_here {
                return refuse(&begun.task);
            }
        }
        let mut replaced = Vec::new();
        for request in &journal.earlier.in_doubt {
            let then = request.task.signature();
            if then.path == now.path && is_other(&then) {
                if shape::has_moved(&then, now, self.upcoming) {
                    return refuse(&then);
                }
                replaced.push(request.number);
            }
        }
        journal.settle(replaced);
        Ok(())
    }
}
