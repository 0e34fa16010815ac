//! Hands one task to the hosts that have reached it, and weighs their failures.
//!
//! What is the same for all of them is settled here, with the first host's variables: the title, `run_once` and `throttle`.

use std::sync::Arc;
use std::time::Duration;

use base::config::settings::base::TASK_TIMEOUT;
use base::diagnostic::{Diagnostic, Result, warn};
use jinja::{RenderControl, Templar};
use sdk::Feature;
use transport::session::Claim;

use super::batch::Batch;
use super::event::Event;
use super::host::{BatchHost, Recovery, hosts_where};
use super::includes::{self, Included};
use super::results::Inclusion;
use super::resume::arrivals::{self, Arrival};
use super::resume::{passing, repeating};
use super::strategy::Strategy;
use super::task::{self, TaskContext};
use super::upcoming::Upcoming;
use super::{failures, meta, stepping};
use crate::action::plugin;
use crate::journal::Outcome;
use crate::playbook::{Action, Meta, Step, Task, TaskId};

/// What a task leaves for the walk to do before the next one.
pub enum Dispatched<'a> {
    Done,
    /// These hosts run their handlers.
    Flush(Vec<&'a BatchHost>),
    Includes(Vec<Included<'a>>),
    /// For the head of a block: each host's items.
    Items(Vec<(&'a BatchHost, Vec<Inclusion>)>),
}

pub fn run_task<'a>(
    batch: &Batch,
    task: &Arc<Task>,
    hosts: &[&'a BatchHost],
    recovery: Recovery,
    upcoming: &Upcoming,
) -> Result<Dispatched<'a>> {
    if hosts.is_empty() {
        return Ok(Dispatched::Done);
    }
    let dispatched = dispatch(batch, task, arrivals::sort(batch, task, hosts, upcoming)?, recovery, upcoming)?;
    repeating::end(batch, hosts);
    passing::replay_dragging(batch, task, recovery);
    Ok(dispatched)
}

fn dispatch<'a>(
    batch: &Batch,
    task: &Arc<Task>,
    mut arrivals: Vec<Arrival<'a>>,
    recovery: Recovery,
    upcoming: &Upcoming,
) -> Result<Dispatched<'a>> {
    // Those that are to run the task. The others replay it.
    let mut live = Vec::from_iter(arrivals.iter().filter(|it| it.recorded.is_none()).map(|it| it.host));
    let first = live.first().copied().or(arrivals.first().map(|it| it.host));
    let (run, Some(first)) = (batch.run, first) else { return Ok(Dispatched::Done) };
    batch.refresh_host_lists();
    let names = Vec::from_iter(arrivals.iter().map(|it| &it.host.name));
    let prepared = run.store.prepare_for(&names, run.epoch.now(), Some(&run.interrupt.flag()));
    if prepared.is_err() && run.interrupt.is_raised() {
        return Ok(Dispatched::Done);
    }
    prepared?;
    let templar = batch.scope(&task.inherited, Some(&first.name))?.into_templar();
    let info = task::describe(batch, task, &templar);
    match &task.action {
        Action::Meta(Ok(action)) => {
            if !matches!(action, Meta::Noop | Meta::FlushHandlers) {
                run.epoch.advance();
                live.iter().try_for_each(|host| host.prefetch.lock().settle(run))?;
            }
            return meta::run(batch, *action, &info, &arrivals).map(Dispatched::Flush);
        }
        Action::Meta(Err(error)) => {
            run.emit(Event::TaskStarted(&info));
            return Err(error.clone());
        }
        _ => {}
    }
    let run_once = runs_once(batch, task, &templar)?;
    let shares_result = run_once && task.keywords.run_once.get(&templar)? == Some(true);
    let throttle = task
        .keywords
        .throttle
        .get(&templar)
        .map_err(|error| error.context("Failed to convert the throttle value to an integer"))?;
    let throttle = throttle.filter(|limit| *limit > 0);
    // Still held, it would force a copy of the variables that the task changes.
    drop(templar);
    if run.options.step && !live.is_empty() && !stepping::confirm(run, &info, &first.name)? {
        if !run.interrupt.is_raised() {
            passing::note_passed(task, &live, false, Outcome::passed_over());
        }
        live.clear();
        arrivals.retain(|it| it.recorded.is_some());
    }
    if arrivals.is_empty() {
        return Ok(Dispatched::Done);
    }
    note_selected(batch, task);
    if run_once && !live.is_empty() {
        // The host that has finished some of its items in an earlier run does the rest.
        let begun = live.iter().position(|host| host.journal.lock().has_begun_next_task()).unwrap_or(0);
        live[..=begun].rotate_right(1);
        arrivals.retain(|it| it.recorded.is_some() || std::ptr::eq(it.host, live[0]));
    }
    if !live.is_empty() {
        run.emit(Event::TaskStarted(&info));
        if info.in_lockstep {
            run.emit(Event::HostsDue { count: if run_once { 1 } else { live.len() } });
        }
    }
    if run_once {
        for host in &batch.hosts {
            host.state().handlers_due.remove(&info.instance());
        }
    }

    // Asked later, it would be true for a host whose last peer has failed in this very task, which may yet end the play.
    let is_alone = batch.is_only_host(arrivals[0].host);
    // In lockstep all hosts queue for a fork at once, which keeps them in order. A host that runs freely queues only
    // when the throttle has let it through, or it would hold up those behind it.
    let title = info.title.as_str().into();
    let claim_fork = || run.forks.claim(&title);
    let queued: Vec<_> =
        arrivals.iter().map(|it| (it, (info.in_lockstep && it.recorded.is_none()).then(claim_fork))).collect();
    let work = |(Arrival { host, recorded }, early_claim): &(&Arrival, Option<Arc<Claim>>)| {
        within_throttle(batch, task, throttle, || {
            let claim = &early_claim.clone().unwrap_or_else(claim_fork);
            let control = &RenderControl::interruptible(run.interrupt.flag());
            let id = &TaskId { path: task.path.clone(), iterations: host.state().iterations.clone() };
            let recovery = if host.journal.lock().is_repeating { Recovery::default() } else { recovery };
            let context = &TaskContext {
                batch,
                task,
                id,
                info: &info,
                host,
                recovery,
                upcoming,
                claim,
                control,
                shares_result: shares_result && recorded.as_ref().is_none_or(|it| it.entry.shared_by.is_some()),
                shared_with: run_once.then_some(&live[..]),
                is_replay: recorded.is_some(),
                is_alone,
            };
            let inclusions = match recorded {
                Some(recorded) => task::run_recorded(context, recorded),
                None => task::run(context),
            };
            claim.release();
            inclusions
        })
    };
    let inclusions = batch.workers.map(&queued, throttle.map_or(usize::MAX, |limit| limit as usize), work);
    // After an error, some hosts have not been started and still hold their claim.
    queued.iter().flat_map(|(_, claim)| claim).for_each(|claim| claim.release());
    let inclusions = inclusions?;
    run.store.check_plugins()?;

    if batch.strategy == Strategy::Free && !task.is_include() {
        batch.turns.pass();
    }
    let hosts = &Vec::from_iter(arrivals.iter().map(|it| it.host));
    let dispatched = match task.heads_block {
        true => Dispatched::Items(hosts.iter().copied().zip(inclusions).collect()),
        false => Dispatched::Includes(includes::load(batch, &info, hosts, &inclusions, recovery)?),
    };
    let failed = hosts_where(hosts, |state| !state.is_active() && !state.has_ended());
    failures::weigh(batch, task, &failed, run_once, recovery)?;
    Ok(dispatched)
}

fn note_selected(batch: &Batch, task: &Task) {
    let is_implicit = || Step::contains(&batch.play.fact_gathering, &task.path);
    if matches!(task.action, Action::Module(_)) && batch.run.tags.asks_for(&task.inherited.tags) && !is_implicit() {
        batch.run.stats.lock().coverage.has_selected_task = true;
    }
}

fn runs_once(batch: &Batch, task: &Task, templar: &Templar) -> Result<bool> {
    let by_module = match task.module().and_then(|module| plugin::find(&task.inherited.catalog, module)) {
        Some(name) => {
            let timeout =
                task.keywords.timeout.get(templar).ok().flatten().or(batch.run.config().integer(&TASK_TIMEOUT));
            let limit = timeout.filter(|limit| *limit > 0).map(|limit| super::interrupt::seconds(limit as f64));
            task::plugin_call::runs_once(batch.run, &name, limit)
        }
        None => task.declares(Feature::RunsOnce),
    };
    let by_keyword = task.keywords.run_once.get(templar)? == Some(true);
    if batch.in_lockstep() {
        return Ok(by_module || by_keyword);
    }
    if by_module {
        let message = format!(
            "The '{}' module bypasses the host loop, which is currently not supported in the free strategy and would \
             instead execute for every host in the inventory list.",
            task.written_action
        );
        return Err(Diagnostic::new(message).at(task.origin).hint("Move the task to a play of its own."));
    }
    if by_keyword {
        let warning = Diagnostic::new(format!(
            "Using run_once with the {} strategy is not currently supported. This task will still be executed for \
 every host in the inventory list.",
            batch.strategy.name()
        ));
        warn(warning.at(task.origin));
    }
    Ok(false)
}

/// In lockstep the workers keep to the limit. Otherwise hosts arrive one by one, and wait here.
fn within_throttle<T>(batch: &Batch, task: &Task, throttle: Option<i64>, work: impl FnOnce() -> T) -> T {
    let (Some(limit), false) = (throttle, batch.in_lockstep()) else { return work() };
    let key = task.origin.map_or_else(|| task.path.to_string(), |origin| origin.to_string());
    let try_to_add = |hosts: i64| {
        let mut throttled = batch.throttled.lock();
        let inside = throttled.entry(key.clone()).or_default();
        let fits = *inside + hosts <= limit;
        if fits {
            *inside += hosts;
        }
        fits
    };
    while !try_to_add(1) {
        std::thread::sleep(Duration::from_millis(2));
    }
    let result = work();
    try_to_add(-1);
    result
}
