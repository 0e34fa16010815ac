//! The finished tasks that run again: those whose work a `rescue` may have taken back, and those that the user has fixed
//! before their handlers have run.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result, warn};
use jinja::RenderControl;

use super::passing::halt;
use crate::executor::batch::Batch;
use crate::executor::host::{BatchHost, Recovery};
use crate::executor::notifications;
use crate::executor::task::inputs::{self, Comparison};
use crate::executor::task::{TaskContext, describe};
use crate::executor::upcoming::Upcoming;
use crate::journal::{Entry, Signature};
use crate::playbook::{Task, TaskId};

/// At the start of a batch: sends hosts back to the first task that they have to put right.
pub fn go_back(batch: &Batch) -> Result<()> {
    let Some(past) = &batch.run.resumption().past else { return Ok(()) };
    for host in batch.hosts.iter().filter(|host| host.journal.lock().may_run()) {
        let mut journal = host.journal.lock();
        if let Some(index) = past.fixed_failures.lock().get(&(journal.play.clone(), host.name.clone())) {
            journal.rewind(*index);
        }
        drop(journal);
        require_way_back(batch, host)?;
        let mut journal = host.journal.lock();
        if let Some(index) = journal.earlier.task_to_put_right() {
            let title = &journal.earlier.passed[index].task.title;
            warn(Diagnostic::new(format!(
                "A rescue may have taken back [{title}], so its block runs again from there."
            )));
            journal.rewind(index);
        }
    }
    Ok(())
}

/// Refuses a host that could only be put right by running a command twice.
pub fn require_way_back(batch: &Batch, host: &BatchHost) -> Result<()> {
    let (run, journal, name) = (batch.run, host.journal.lock(), &host.name);
    let Some((first, command)) = journal.earlier.obstacle() else { return Ok(()) };
    if !run.resumption().beyond_limit(&run.store, std::slice::from_ref(name))?.is_empty() {
        return Ok(());
    }
    let message = format!(
        "Cannot resume {name}: a rescue may have taken back [{}], and [{}], which followed it, must not run twice.",
        first.title, command.title
    );
    Err(Diagnostic::new(message).hint("Run the playbook from its start for that host. --limit lets the others go on."))
}

/// Says whether the host runs the task of its next entry again, in its place. The later ones are still replayed.
pub fn begin(batch: &Batch, task: &Arc<Task>, host: &BatchHost, entry: &Entry, is_edited: bool) -> Result<bool> {
    if entry.outcome.inputs.is_empty() || entry.outcome.went_wrong() || batch.run.resumption().is_check {
        return Ok(false);
    }
    if entry.shared_by.as_ref().is_some_and(|other| *other != host.name) {
        return Ok(false);
    }
    let journal = host.journal.lock();
    let may_run = journal.may_run() && entry.shared_by.is_none() && !entry.task.is_handler && !batch.run.options.step;
    // The handlers at the end of its record can run again. Those of an earlier flush have had tasks after them.
    let last_handlers = journal.ahead().iter().rev().take_while(|it| it.task.is_handler).count();
    let end = journal.earlier.passed.len() - last_handlers;
    let is_pending = may_run && awaits_handler(batch, entry, &journal.earlier.passed[journal.index..end]);
    drop(journal);
    if !(may_run && entry.is_outdated) {
        let comparison = compare(batch, task, host, entry)?;
        let from_start = "Run the playbook from its start afterwards, to bring a change to those hosts.";
        let note = match comparison {
            Comparison::Differs if is_pending => Some((
                "has changed, and runs again where its handlers are pending",
                "Commands that ran after it do not run again.",
            )),
            Comparison::Differs if !is_edited => {
                Some(("would now come out differently, and does not run again where it has run", from_start))
            }
            Comparison::Unknown if is_pending && !is_edited => {
                Some(("cannot be compared with what it did then, and does not run again where it has run", from_start))
            }
            _ => None,
        };
        if let Some((what, hint)) = note {
            warn(Diagnostic::new(format!("[{}] {what}.", entry.task.title)).at(task.origin).hint(hint));
        }
        if !is_pending || comparison != Comparison::Differs {
            return Ok(false);
        }
    }
    let mut journal = host.journal.lock();
    if last_handlers > 0 {
        journal.rewind(end);
    }
    journal.earlier.take_up_again(entry);
    journal.is_repeating = true;
    drop(journal);
    // Its earlier change counts, whatever comes of it now.
    for notification in entry.outcome.notifications.iter().filter(|_| entry.outcome.has_changed()) {
        if batch.handlers.read_recursive().hears(&notification.to_string()) {
            notifications::notify(batch, host, notification, false)?;
        }
    }
    Ok(true)
}

/// A host that has not got through a repeated task keeps its place. Its record has no room for a `rescue` there.
pub fn end(batch: &Batch, hosts: &[&BatchHost]) {
    for host in hosts {
        if std::mem::take(&mut host.journal.lock().is_repeating) {
            halt(batch, host);
        }
    }
}

/// Whether the entry has notified handlers, and none of them is among the `later` entries.
fn awaits_handler(batch: &Batch, entry: &Entry, later: &[Entry]) -> bool {
    let handlers = batch.handlers.read_recursive();
    let mut meant = entry.outcome.notifications.iter().flat_map(|name| handlers.meant_by(&name.to_string())).peekable();
    let has_run = |handler: Signature| later.iter().any(|it| it.task.has_place_of(&handler));
    entry.outcome.has_changed() && meant.peek().is_some() && !meant.map(|it| Signature::of(&it.task)).any(has_run)
}

fn compare(batch: &Batch, task: &Arc<Task>, host: &BatchHost, entry: &Entry) -> Result<Comparison> {
    let run = batch.run;
    batch.refresh_host_lists();
    run.store.prepare_for(&[&host.name], run.epoch.now(), Some(&run.interrupt.flag()))?;
    let scope = batch.scope(&task.inherited, Some(&host.name))?;
    let info = &describe(batch, task, &scope.templar());
    let claim = &run.forks.claim(&info.title.as_str().into());
    claim.release();
    let context = &TaskContext {
        batch,
        task,
        id: &TaskId { path: task.path.clone(), iterations: entry.iterations.clone() },
        info,
        host,
        recovery: Recovery::default(),
        upcoming: &Upcoming::Unknown,
        claim,
        control: &RenderControl::default(),
        shares_result: false,
        shared_with: None,
        is_replay: true,
        is_alone: false,
    };
    let comparison = inputs::compare_task(context, &scope, &entry.outcome);
    run.store.inputs.workers.end_task();
    Ok(comparison)
}
