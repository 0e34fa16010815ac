//! Blocks with a head: `serial` takes the hosts through in batches, a loop repeats the whole block for each batch, and
//! `retries` repeat its body for each item.
//!
//! Each of these lets some hosts run while the others wait. [`apart`] keeps a failure that is dealt with from reaching those.

mod attempts;
mod items;
mod rolling;

use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result};

use super::batch::Batch;
use super::event::{Event, HostResult};
use super::host::{BatchHost, Recovery, hosts_where};
use super::results::TaskResult;
use super::{failures, task};
use crate::playbook::{Block, BlockHead, Step, Task};

pub fn run(batch: &Batch, block: &Block, head: &BlockHead, hosts: &[&BatchHost], recovery: Recovery) -> Result<()> {
    let is_selected = |steps| Step::find(steps, &|task| batch.admits(task)).is_some();
    match head.task.keywords.serial.written() {
        _ if !block.sections().into_iter().any(is_selected) => Ok(()),
        Some(_) => rolling::run(batch, block, &head.task, hosts, recovery),
        None => items::run(batch, block, hosts, recovery),
    }
}

/// Refuses what would otherwise stop the play half-way.
pub fn check(batch: &Batch, steps: &[Step]) -> Result<()> {
    steps.iter().try_for_each(|step| match step {
        Step::Task(_) => Ok(()),
        Step::Role(_, steps) => check(batch, steps),
        Step::Block(block) => {
            block.head.iter().try_for_each(|head| rolling::require_lockstep(batch, &head.task))?;
            block.sections().into_iter().try_for_each(|steps| check(batch, steps))
        }
    })
}

/// Runs the body as often as the head says. False if it is not one that is repeated, and has not run.
pub fn repeat_body(batch: &Batch, block: &Block, hosts: &[&BatchHost], recovery: Recovery) -> Result<bool> {
    let Some(head) = block.head.as_ref().filter(|head| attempts::is_repeated(&head.task)) else { return Ok(false) };
    attempts::run(batch, &head.task, &block.body, hosts, recovery).map(|()| true)
}

/// Runs `work`, which is for `hosts` alone. A failure under `any_errors_fatal` or `run_once` reaches the other hosts only
/// if it still stands afterwards, and `recovery` is given.
fn apart(
    batch: &Batch,
    head: &Arc<Task>,
    hosts: &[&BatchHost],
    recovery: Option<Recovery>,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if !batch.in_lockstep() {
        return work();
    }
    let mut waiting = hosts_where(&batch.all_hosts(), |state| state.is_active() && !state.is_waiting);
    waiting.iter().for_each(|host| host.state().is_waiting = true);
    hosts.iter().for_each(|host| host.state().is_waiting = false);
    waiting.retain(|host| host.state().is_waiting);
    let outcome = work();
    waiting.iter().for_each(|host| host.state().is_waiting = false);
    outcome?;
    match recovery.zip(hosts.iter().find(|host| host.state().has_fatal_failure)) {
        Some((recovery, failed)) => failures::drag_along(batch, head, failed, recovery),
        None => Ok(()),
    }
}

/// Whether the block's `when` is false now. One that needs an item, or fails, is left to the tasks.
fn is_skipped(batch: &Batch, head: &Task, host: &BatchHost) -> Result<bool> {
    let templar = batch.scope(&head.inherited, Some(&host.name))?.into_templar();
    Ok(task::first_unmet(&head.keywords.when, &templar).is_ok_and(|unmet| unmet.is_some()))
}

/// Fails a host over one of the head's own keywords.
fn fail(batch: &Batch, head: &Arc<Task>, host: &BatchHost, error: Diagnostic, recovery: Recovery) -> Result<()> {
    let templar = batch.scope(&head.inherited, Some(&host.name))?.into_templar();
    let no_log = head.keywords.may_hide_output(batch.run.config().flag(&base::config::settings::base::DEFAULT_NO_LOG));
    let (info, result) = (task::describe(batch, head, &templar), TaskResult { no_log, ..TaskResult::aborted(error) });
    drop(templar);
    failures::fail(batch, host, head, &result.fields, recovery);
    if host.journal.lock().is_behind() {
        return Ok(());
    }
    let mut stats = batch.run.stats.lock();
    let counts = stats.of(&host.name);
    *(if recovery.has_rescue { &mut counts.rescued } else { &mut counts.failed }) += 1;
    drop(stats);
    batch.run.emit(Event::TaskStarted(&info));
    batch.run.emit(Event::Result(&HostResult { is_rescued: recovery.has_rescue, ..result.report(&info, &host.name) }));
    Ok(())
}
