//! Takes a batch through its play: facts, then `pre_tasks`, roles and `tasks`, and `post_tasks`, with handlers after each.

use std::sync::atomic::Ordering;

use base::config::settings::base::DEFAULT_GATHERING;
use base::diagnostic::{Result, warn};
use pycompat::fnmatch;

use super::batch::{Batch, Sequel};
use super::event::Event;
use super::host::{BatchHost, Cursor, Ending, Reachability, Recovery, hosts_where};
use super::resume::{batches, repeating};
use super::strategy::Strategy;
use super::upcoming::Upcoming;
use super::{flow, notifications};
use crate::playbook::{Iterations, Step, Task};

pub fn run_batch(batch: &Batch) -> Result<Sequel> {
    batch.play.sections.iter().try_for_each(|steps| super::blocks::check(batch, steps))?;
    notifications::add_handlers(batch, &batch.play.handlers)?;
    let (run, hosts) = (batch.run, batch.all_hosts());
    if !run.has_started() && !find_start(batch) {
        return Ok(Sequel::NextBatch);
    }
    repeating::go_back(batch)?;
    let run_alone = |host: &&BatchHost| {
        let result = run_whole_play(batch, &[host]);
        if result.is_err() {
            batch.end_for_all();
        }
        run.emit(Event::HostFinished);
        result
    };
    let walked = match batch.strategy {
        Strategy::Linear => run_whole_play(batch, &hosts),
        Strategy::Free => batch.turns.run_all(&hosts, run_alone),
        Strategy::HostPinned => batch.workers.map(&hosts, usize::MAX, run_alone).map(drop),
    };
    let walked = walked.and_then(|()| resume_cleared_hosts(batch));
    let settled = hosts.iter().try_for_each(|host| host.prefetch.lock().settle(run));
    if let (Err(_), Err(unreported)) = (&walked, &settled) {
        warn(unreported.clone());
    }
    let outcome = walked.and(settled);
    let ended = batches::end_batch(batch, outcome.is_ok() && !run.interrupt.is_raised());
    outcome.and(ended)?;
    if run.interrupt.is_raised() {
        notifications::warn_of_pending_handlers(batch);
    }
    run.failed.lock().extend(hosts_where(&hosts, |state| state.is_failing()).iter().map(|host| host.name.clone()));
    Ok(*batch.sequel.lock())
}

/// Sets every host to start at the task of `--start-at-task`, and says whether this play has it.
fn find_start(batch: &Batch) -> bool {
    let wanted = batch.run.options.start_at_task.as_deref().unwrap_or_default();
    let is_start = |task: &Task| {
        let names = [task.name.as_deref().unwrap_or_default(), &task.written_title()];
        batch.admits(task) && names.iter().any(|name| *name == wanted || fnmatch::matches(name, wanted))
    };
    let Some(start) = batch.play.sections.iter().find_map(|steps| Step::find(steps, &is_start)) else {
        return false;
    };
    for host in &batch.hosts {
        host.state().cursor = Some(Cursor::At(start.path.clone()));
    }
    batch.run.started.store(true, Ordering::Relaxed);
    true
}

fn run_whole_play(batch: &Batch, hosts: &[&BatchHost]) -> Result<()> {
    if !batch.in_lockstep() && batch.settings.max_fail_percentage.is_some() {
        let warning = batch.strategy.lacks("max_fail_percentage");
        warn(warning.at(batch.play.keywords.max_fail_percentage.origin()));
    }
    gather_facts(batch, hosts)?;
    if batch.play.validates_arguments {
        // The others come to it in its place.
        let starting_later = hosts_where(hosts, |state| state.cursor.is_some());
        run_before_start(batch, &batch.play.sections[0][..1], &starting_later)?;
    }
    run_sections(batch, hosts)
}

fn gather_facts(batch: &Batch, hosts: &[&BatchHost]) -> Result<()> {
    let policy = batch.run.config().text(&DEFAULT_GATHERING);
    let needs_facts = |host: &&BatchHost| match (policy, batch.settings.gather_facts) {
        _ if batches::has_gathered(batch, host) => true,
        (_, Some(false)) | (Some("explicit"), None) => false,
        (Some("smart"), _) => {
            let store = &batch.run.store;
            // A cache that errand 0.1 wrote has only the fact of `setup` itself.
            let is_cached = store.has_lasting_facts() && store.has_fact(&host.name, "module_setup");
            !is_cached && !store.has_fact(&host.name, crate::vars::FACTS_GATHERED)
        }
        _ => true,
    };
    // A host that is locked fails here. In a task with `run_once` it would take the others along.
    let is_locked = |host: &&BatchHost| batch.run.locking.as_ref().is_some_and(|it| it.refusal(&host.name).is_some());
    let hosts: Vec<&BatchHost> = hosts.iter().copied().filter(|host| needs_facts(host) || is_locked(host)).collect();
    run_before_start(batch, &batch.play.fact_gathering, &hosts)
}

/// For the steps that run even where `--start-at-task` skips all that comes before its task.
fn run_before_start(batch: &Batch, steps: &[Step], hosts: &[&BatchHost]) -> Result<()> {
    let cursors: Vec<_> = hosts.iter().map(|host| host.state().cursor.take()).collect();
    flow::run_steps(batch, steps, hosts, Recovery::default(), &Upcoming::Unknown)?;
    for (host, cursor) in hosts.iter().zip(cursors) {
        host.state().cursor = cursor;
    }
    Ok(())
}

/// `force_handlers` makes each flush the `always` of its section.
fn run_sections(batch: &Batch, hosts: &[&BatchHost]) -> Result<()> {
    let (forced, outermost) = (batch.settings.force_handlers, Recovery::default());
    let flushes = batch.run.tags.admits(&[&batch.play.inherited.tags[..], &["always".into()]].concat());
    let [_, tasks, post_tasks] = &batch.play.sections;
    let after_post_tasks = Upcoming::Unknown;
    let after_tasks = Upcoming::Handlers(&Upcoming::Steps(post_tasks, &after_post_tasks));
    let after_pre_tasks = Upcoming::Handlers(&Upcoming::Steps(tasks, &after_tasks));
    for (steps, then) in batch.play.sections.iter().zip([&after_pre_tasks, &after_tasks, &after_post_tasks]) {
        let entered = hosts_where(hosts, |state| state.is_active());
        flow::run_steps(batch, steps, &entered, Recovery { has_always: forced, ..outermost }, then)?;
        let flush = || {
            flow::flush_handlers(batch, &hosts_where(&entered, |state| flushes && state.cursor.is_none()), outermost)
        };
        if forced { flow::run_always(batch, &entered, outermost, flush)? } else { flush()? }
    }
    Ok(())
}

/// A host that `clear_host_errors` made reachable goes on where it was lost, once the others are done.
fn resume_cleared_hosts(batch: &Batch) -> Result<()> {
    let hosts =
        hosts_where(&batch.all_hosts(), |state| state.reachability == Reachability::Resumable && !state.has_ended());
    for host in &hosts {
        let (unfinished, lost_at) = {
            let mut state = host.state();
            state.reachability = Reachability::Reachable;
            (std::mem::take(&mut state.unfinished), state.lost_at.take())
        };
        for include in unfinished {
            host.state().cursor = include.cursor;
            host.state().iterations = include.iterations;
            flow::run_steps(batch, &include.loaded.steps, &[host], Recovery::default(), &Upcoming::Unknown)?;
        }
        let mut state = host.state();
        state.iterations = Iterations::default();
        state.cursor = lost_at.filter(|cursor| !Step::contains(&batch.play.fact_gathering, cursor.path()));
        // A host that was lost in a handler has no place to go on from.
        let is_in_play = |cursor: &Cursor| batch.play.sections.iter().any(|steps| Step::contains(steps, cursor.path()));
        if state.cursor.as_ref().is_some_and(|cursor| !is_in_play(cursor)) {
            state.ending = Ending::Ended;
        }
    }
    run_sections(batch, &hosts)
}
