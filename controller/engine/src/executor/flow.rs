//! Walks a play's steps with the set of hosts that have come that far.
//!
//! Blocks, roles, includes and flushes of handlers are plain recursion, so no host needs a position of its own in the
//! tree. A host that fails drops out of the set, and the nearest block with a `rescue` or an `always` picks it up again.
//! `linear` makes one walk with all hosts, and the other strategies one for each host.

use std::sync::Arc;

use base::diagnostic::Result;
use indexmap::IndexSet;

use super::batch::Batch;
use super::dispatch::{self, Dispatched};
use super::host::{BatchHost, Cursor, Recovery, UnfinishedInclude, hosts_where};
use super::includes::Included;
use super::resume::undone::Work;
use super::upcoming::Upcoming;
use super::{blocks, failures, notifications};
use crate::playbook::{Block, Role, Step, Task, TaskInstance};

/// `then` is what follows the steps.
pub fn run_steps(
    batch: &Batch,
    steps: &[Step],
    hosts: &[&BatchHost],
    recovery: Recovery,
    then: &Upcoming,
) -> Result<()> {
    let mut hosts = hosts.to_vec();
    for (index, step) in steps.iter().enumerate() {
        let then = &Upcoming::Steps(&steps[index + 1..], then);
        hosts.retain(|host| host.is_active());
        if hosts.is_empty() || batch.must_stop(&hosts) {
            break;
        }
        match step {
            Step::Task(task) if batch.admits(task) => {
                run_task(batch, task, &hosts_where(&hosts, |state| state.reaches(&task.path)), recovery, then)?
            }
            Step::Task(_) => {}
            Step::Block(block @ Block { head: Some(head), .. }) => blocks::run(batch, block, head, &hosts, recovery)?,
            Step::Block(block) => run_block(batch, block, &hosts, recovery, then)?,
            Step::Role(role, steps) => run_role(batch, role, steps, &hosts, recovery, then)?,
        }
    }
    Ok(())
}

pub fn run_block(batch: &Batch, block: &Block, hosts: &[&BatchHost], outer: Recovery, then: &Upcoming) -> Result<()> {
    // A section whose tasks are all left out by tags is no section: it rescues nothing.
    let has_tasks = |steps: &[Step]| Step::find(steps, &|task| batch.admits(task)).is_some();
    let (has_rescue, has_always) = (has_tasks(&block.rescue), has_tasks(&block.always));
    let in_rescue = Recovery { has_always: outer.has_always || has_always, ..outer };
    let in_body = Recovery { has_rescue: outer.has_rescue || has_rescue, ..in_rescue };
    let always = &Upcoming::Steps(&block.always, then);
    let (undone, owed) = (&batch.run.resumption().undone, has_always.then(|| always_name(batch, block)));
    if let Some(name) = &owed {
        hosts.iter().for_each(|host| undone.add(&host.name, Work::Always, name));
    }
    if !blocks::repeat_body(batch, block, hosts, in_body)? {
        run_steps(batch, &block.body, hosts, in_body, always)?;
    }
    if has_rescue {
        let starts_inside = |cursor: &Cursor| Step::contains(&block.rescue, cursor.path());
        let caught = hosts_where(hosts, |state| {
            state.is_present() && (state.is_failing() || state.cursor.as_ref().is_some_and(starts_inside))
        });
        for host in &caught {
            host.state().enter_rescue();
            batch.note_hosts_changed();
        }
        run_steps(batch, &block.rescue, &caught, in_rescue, always)?;
    }
    if has_always {
        // A host that has failed goes no further than this section.
        let then = if hosts.iter().any(|host| host.state().is_failing()) { &Upcoming::Unknown } else { then };
        run_always(batch, hosts, outer, || run_steps(batch, &block.always, hosts, outer, then))?;
    }
    if let Some(name) = owed.filter(|_| !batch.run.interrupt.is_raised()) {
        let has_run = hosts_where(hosts, |state| state.is_reachable() && !state.has_ended());
        has_run.iter().for_each(|host| undone.remove(&host.name, Work::Always, &name));
    }
    Ok(())
}

/// The section goes by its first task.
fn always_name(batch: &Batch, block: &Block) -> Arc<str> {
    let Some(task) = Step::find(&block.always, &|task| batch.admits(task)) else { return Arc::default() };
    let place = task.origin.map(|origin| format!(" at {}", origin.file_and_line())).unwrap_or_default();
    format!("[{}]{place}", task.written_title()).into()
}

/// Lets failed hosts take part in `work`. They stay failed, unless `clear_host_errors` has run.
pub fn run_always(
    batch: &Batch,
    hosts: &[&BatchHost],
    outer: Recovery,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let had_failed = hosts_where(hosts, |state| state.suspend_failure());
    let result = work();
    let still_failed = hosts_where(&had_failed, |state| state.restore_failure(outer));
    if !still_failed.is_empty() && result.is_ok() {
        failures::apply_max_fail_percentage(batch);
    }
    result
}

fn run_role(
    batch: &Batch,
    role: &Role,
    steps: &[Step],
    hosts: &[&BatchHost],
    recovery: Recovery,
    then: &Upcoming,
) -> Result<()> {
    let hosts = hosts_where(hosts, |state| role.allows_duplicates || !state.roles_done.contains(&role.identity));
    run_steps(batch, steps, &hosts, recovery, &Upcoming::EndOfRole(role, then))?;
    for host in hosts {
        let mut state = host.state();
        state.leaving_role.take_if(|leaving| *leaving == role.identity);
        if state.is_active() && state.roles_begun.contains(&role.identity) {
            state.roles_done.insert(role.identity.clone());
        }
    }
    Ok(())
}

fn run_task(batch: &Batch, task: &Arc<Task>, hosts: &[&BatchHost], recovery: Recovery, then: &Upcoming) -> Result<()> {
    match dispatch::run_task(batch, task, hosts, recovery, then)? {
        Dispatched::Done | Dispatched::Items(_) => Ok(()),
        Dispatched::Flush(hosts) => flush_handlers(batch, &hosts, recovery),
        Dispatched::Includes(all) => all.iter().enumerate().try_for_each(|(index, included)| {
            run_included(batch, task, included, recovery, &Upcoming::Includes(&all[index + 1..], then))
        }),
    }
}

pub fn run_included(
    batch: &Batch,
    include: &Task,
    included: &Included,
    recovery: Recovery,
    then: &Upcoming,
) -> Result<()> {
    let mut outer_iterations = Vec::new();
    for (host, index) in included.hosts.iter().zip(&included.indexes) {
        let mut state = host.state();
        outer_iterations.push(state.iterations.clone());
        if let Some(index) = index {
            state.iterations = state.iterations.enter(*index);
        }
    }
    run_steps(batch, &included.loaded.steps, &included.hosts, recovery, then)?;
    let after_include = Cursor::After(include.path.clone());
    for (host, outer) in included.hosts.iter().zip(outer_iterations) {
        let mut state = host.state();
        let iterations = std::mem::replace(&mut state.iterations, outer);
        if !state.is_reachable() {
            // A host that was lost in an earlier item of the loop would run this one from its start.
            let cursor = state.lost_at.replace(after_include.clone()).filter(|cursor| *cursor != after_include);
            state.unfinished.push(UnfinishedInclude { loaded: included.loaded.clone(), iterations, cursor });
        }
    }
    Ok(())
}

/// One pass in the order of definition. A handler that notifies an earlier one leaves it for the next flush.
pub fn flush_handlers(batch: &Batch, hosts: &[&BatchHost], recovery: Recovery) -> Result<()> {
    let hosts = hosts_where(hosts, |state| !state.notifications.is_empty() || !state.handlers_due.is_empty());
    for host in &hosts {
        let notified: IndexSet<String> = host.state().notifications.drain(..).collect();
        notified.iter().for_each(|notification| notifications::make_due(batch, host, notification));
    }
    // A handler may include more handlers, so the list is looked at anew each time.
    for position in 0.. {
        let handlers = batch.handlers.read_recursive();
        let Some(task) = handlers.all().get(position).map(|handler| handler.task.clone()) else { break };
        let instance = TaskInstance::of(&task);
        let due = hosts_where(&hosts, |state| state.is_active() && state.handlers_due.remove(&instance));
        let name = (!due.is_empty()).then(|| notifications::bracketed_title(&handlers.all()[position]));
        drop(handlers);
        due.iter().for_each(|host| host.state().handlers_started.push(instance.clone()));
        if !batch.run.interrupt.is_raised() {
            run_task(batch, &task, &due, recovery, &Upcoming::Unknown)?;
        }
        if batch.run.interrupt.is_raised() {
            // It may not have run, so the warning about pending handlers must name it.
            for host in due {
                host.state().handlers_due.insert(instance.clone());
            }
            break;
        }
        for (host, name) in due.iter().filter(|host| host.is_active()).zip(name.iter().cycle()) {
            batch.run.resumption().undone.remove(&host.name, Work::Handler, name);
        }
    }
    Ok(())
}
