//! `--guard` at the end of a batch: errand proves that it can still get into each host, and then confirms or rolls back.
//!
//! All hosts are tried before any is confirmed, since several inventory names may lead to one machine.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use base::config::settings::base::ANY_ERRORS_FATAL;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use protocol::undo::guard::{GuardState, Rollback, Signal};
use transport::session::{Endpoint, Guard, SessionError};

use super::batch::{Batch, Sequel};
use super::event::Event;
use super::own_task::OwnTask;
use super::results::TaskResult;
use super::run::Run;
use super::strategy::{Forks, Workers};
use crate::action::local::Done;
use crate::inventory::Name;
use crate::journal::Record;

/// A server that has just been restarted gets this many tries. They are few, since hosts count failed logins.
const TRIES_BEFORE_ROLLBACK: u32 = 3;
/// How long after a rollback was due, or was last seen under way, a host is still waited for.
const PATIENCE: Duration = Duration::from_secs(30);

/// How it stands with one guard.
#[derive(Clone)]
struct Standing {
    guard: Arc<Guard>,
    host: Name,
    /// Any that leads to the guard counts as a way in.
    ways: Vec<Endpoint>,
    /// What the host last said. `None` if it could not be asked.
    state: Option<GuardState>,
    /// Why errand first failed to get in, and when.
    obstacle: Option<(Diagnostic, Instant)>,
    /// Whether the latest try got in.
    is_in: bool,
    /// Whether sshd has been asked to read what the play has changed.
    is_ssh_current: bool,
    /// The host whose rollback takes this one along.
    follows: Option<Name>,
}

impl Standing {
    fn is_safe(&self) -> bool {
        let is_intact =
            matches!(self.state, Some(GuardState::Watching(_) | GuardState::Absent | GuardState::Confirmed));
        self.is_in && is_intact && self.follows.is_none()
    }
}

/// A host that has rolled back counts as failed for `any_errors_fatal` and `max_fail_percentage`.
pub fn settle(batch: &Batch) -> Result<Sequel> {
    let guards = batch.run.sessions.take_guards();
    let settled = if guards.is_empty() { Ok(HashSet::new()) } else { settle_all(batch, &guards) };
    guards.iter().for_each(|guard| guard.close());
    let (guarded, lost) = (std::mem::take(&mut *batch.run.guarded.lock()), settled?);
    guarded.difference(&lost).for_each(|host| batch.run.resumption().note(|| Record::Confirmed(host.clone())));
    if lost.is_empty() {
        return Ok(Sequel::NextBatch);
    }
    batch.run.resumption().rolled_back.lock().extend(lost.iter().cloned());
    let (templar, config) = (batch.vars.read().scope(None, None)?.into_templar(), batch.run.config());
    let is_fatal = batch
        .play
        .keywords
        .any_errors_fatal
        .get(&templar)
        .unwrap_or(Some(true))
        .unwrap_or(config.flag(&ANY_ERRORS_FATAL));
    let failed = batch.hosts.iter().filter(|host| lost.contains(&host.name) || host.state().is_failing()).count();
    let is_too_many = |percentage: f64| failed as f64 / batch.hosts.len() as f64 > percentage / 100.0;
    Ok(if is_fatal || batch.settings.max_fail_percentage.is_some_and(is_too_many) {
        Sequel::Nothing
    } else {
        Sequel::NextBatch
    })
}

/// A host that has rolled back no longer has what the journal's finished tasks did.
pub fn refuse_resuming_unconfirmed(run: &Run) -> Result<()> {
    let Some(past) = &run.resumption().past else { return Ok(()) };
    let mut hosts = BTreeSet::from_iter(&past.history.unconfirmed);
    if let Some(limit) = past.limit.as_ref().filter(|_| !hosts.is_empty()) {
        let allowed = run.store.select_unlimited(limit)?;
        hosts.retain(|host| allowed.contains(*host));
    }
    if hosts.is_empty() {
        return Ok(());
    }
    let hosts = Vec::from_iter(hosts.iter().map(|host| host.to_string())).join(", ");
    Err(Diagnostic::new(format!(
        "Cannot resume on {hosts}: the guard was not confirmed, and rolls finished tasks back."
    ))
    .hint("Run the playbook from its start there. With --limit, the other hosts can go on."))
}

/// Gives the hosts that were not confirmed.
fn settle_all(batch: &Batch, guards: &[Arc<Guard>]) -> Result<HashSet<Name>> {
    let task = OwnTask::new(batch, "guard", "Prove that errand can still get in")?;
    let workers =
        Workers::new(Forks::new(batch.run.config(), None).wanted.min(guards.len())).or_else(|_| Workers::new(1))?;
    let tried = workers.map(guards, usize::MAX, |guard| Ok(try_to_get_in(batch, describe(batch, &task, guard))))?;
    let mut all = workers.map(&tried, usize::MAX, |it| Ok(pursue(batch, it.clone())))?;
    spread_rollbacks(&mut all);
    let was_undoable = |host| batch.run.resumption().history().is_some_and(|it| it.undoable.contains(host));
    let kept = all.iter().filter(|it| batch.run.sessions.is_undoable(&it.host) || was_undoable(&it.host));
    let kept: HashSet<_> = kept.map(|it| it.guard.identity()).collect();
    let conclude = |it: &Standing| match it.is_safe() {
        true => Ok(confirm(batch, it.clone(), kept.contains(&it.guard.identity()))),
        false if it.follows.is_some() => Ok(pursue(batch, it.clone())),
        false => Ok(it.clone()),
    };
    let all = workers.map(&all, usize::MAX, conclude)?;
    report(batch, &task, &all);
    Ok(all.iter().filter(|it| !it.is_safe()).map(|it| it.host.clone()).collect())
}

/// The play may have set a new port, user or password, so the host's variables as they are now come first.
fn describe(batch: &Batch, task: &OwnTask, guard: &Arc<Guard>) -> Standing {
    let used = guard.way();
    let (host, mut ways) = (Name::from(used.host()), Vec::<Endpoint>::new());
    let overrides = match used.becomes() {
        Some((_, user)) => vec![Map::new().with("ansible_become", true).with("ansible_become_user", user)],
        None => vec![Map::new().with("ansible_become", false), Map::new()],
    };
    let is_own = batch.hosts.iter().any(|own| own.name == host);
    let current = overrides.into_iter().filter(|_| is_own).filter_map(|it| task.endpoint(&host, it).ok());
    for way in current.chain([used]) {
        if !ways.iter().any(|other| other.shares_runner_with(&way)) {
            ways.push(way);
        }
    }
    Standing {
        guard: guard.clone(),
        host,
        ways,
        state: None,
        obstacle: None,
        is_in: false,
        is_ssh_current: false,
        follows: None,
    }
}

fn try_to_get_in(batch: &Batch, mut standing: Standing) -> Standing {
    let (guard, mut error) = (&standing.guard, None);
    standing.is_in = false;
    for (place, way) in standing.ways.iter().enumerate() {
        match batch.run.sessions.check_guard(guard, way) {
            // It leads to another user or machine. Only the last is known to be the guard's own.
            Ok(GuardState::Absent) if place + 1 < standing.ways.len() => {}
            Ok(state) => {
                guard.set_way(way.clone());
                (standing.state, standing.is_in) = (Some(state), true);
                break;
            }
            Err(failure) => _ = error.get_or_insert(explain(failure)),
        }
    }
    if let Some(error) = error.filter(|_| !standing.is_in) {
        standing.obstacle.get_or_insert((error, Instant::now()));
    }
    guard.set_silent(!standing.is_safe());
    let is_watched = standing.is_in && matches!(standing.state, Some(GuardState::Watching(_)));
    if is_watched && guard.is_root() && !std::mem::replace(&mut standing.is_ssh_current, true) {
        let state = batch.run.sessions.signal_guard(guard, Signal::LoadSshConfig);
        if !matches!(state, Ok(GuardState::Watching(_))) {
            return try_to_get_in(batch, standing);
        }
    }
    standing
}

fn explain(error: SessionError) -> Diagnostic {
    match error {
        SessionError::Failed(error) | SessionError::Unreachable(error) => error,
        SessionError::TimedOut | SessionError::Interrupted => Diagnostic::new("The host did not answer in time."),
    }
}

/// Keeps trying until errand gets in, whether the host has rolled back by then or not.
fn pursue(batch: &Batch, mut standing: Standing) -> Standing {
    let (run, guard) = (batch.run, standing.guard.clone());
    let since = standing.obstacle.as_ref().filter(|_| standing.follows.is_none()).map_or_else(Instant::now, |it| it.1);
    let mut end = since + guard.limit() + PATIENCE;
    for tries in 1.. {
        let is_rolled_back = |it: &Standing| matches!(it.state, Some(GuardState::RolledBack(_)));
        if standing.is_safe() || (standing.is_in && is_rolled_back(&standing)) {
            break;
        }
        let is_due = tries >= TRIES_BEFORE_ROLLBACK || standing.follows.is_some() || run.interrupt.is_raised();
        if is_due && !is_rolled_back(&standing) {
            guard.set_silent(true);
            if let Some(state) = run.sessions.signal_guard_at_once(&guard, Signal::RollBack) {
                (standing.state, end) = (Some(state), Instant::now() + PATIENCE / 6);
            }
        }
        let pause = if is_rolled_back(&standing) { 1 } else { u64::from(tries).min(guard.limit().as_secs() / 8 + 2) };
        if Instant::now() >= end {
            break;
        }
        let is_interrupted = !run.interrupt.sleep(Duration::from_secs(pause));
        standing = try_to_get_in(batch, standing);
        if is_interrupted {
            break;
        }
        if standing.is_in && matches!(standing.state, Some(GuardState::RollingBack)) {
            end = Instant::now() + PATIENCE;
        }
    }
    standing
}

/// A host goes back whole, whichever of its guards or names has failed.
fn spread_rollbacks(all: &mut [Standing]) {
    let mut due =
        Vec::from_iter(all.iter().filter(|it| !it.is_safe()).map(|it| (it.host.clone(), it.guard.identity())));
    while let Some((host, identity)) = due.pop() {
        for other in all.iter_mut().filter(|it| it.is_safe() && (it.host == host || it.guard.identity() == identity)) {
            other.follows = Some(host.clone());
            due.push((other.host.clone(), other.guard.identity()));
        }
    }
}

fn confirm(batch: &Batch, mut standing: Standing, keeps_records: bool) -> Standing {
    standing.obstacle = None;
    match batch.run.sessions.signal_guard(&standing.guard, Signal::Confirm { keeps_records }) {
        Ok(state) => standing.state = Some(state),
        Err(error) => {
            standing.guard.set_silent(true);
            (standing.is_in, standing.obstacle) = (false, Some((explain(error), Instant::now())));
        }
    }
    standing
}

fn report(batch: &Batch, task: &OwnTask, all: &[Standing]) {
    let mut lost = BTreeMap::<&Name, Vec<&Standing>>::new();
    all.iter().filter(|it| !it.is_safe()).for_each(|it| lost.entry(&it.host).or_default().push(it));
    if !lost.is_empty() {
        task.start(&Vec::from_iter(lost.keys().copied()));
    }
    for (host, guards) in &lost {
        task.report(host, Ok(failure(batch, host, guards)));
    }
    let confirmed =
        indexmap::IndexSet::<_>::from_iter(all.iter().map(|it| &it.host).filter(|it| !lost.contains_key(it)));
    if !confirmed.is_empty() {
        let names = Vec::from_iter(confirmed.iter().map(|host| host.to_string())).join(", ");
        batch
            .run
            .emit(Event::Message(&format!("Guard: a new login got through, so the play is confirmed on {names}.")));
    }
}

fn failure(batch: &Batch, host: &Name, guards: &[&Standing]) -> TaskResult {
    let (mut rollback, mut is_rolled_back) = (Rollback::default(), true);
    for standing in guards {
        match standing.state.clone() {
            Some(GuardState::RolledBack(done)) => {
                rollback.items.extend(done.items);
                rollback.irreversible.extend(done.irreversible);
                rollback.reason = rollback.reason.or(done.reason);
            }
            _ => is_rolled_back = false,
        }
    }
    let (is_in, seconds) = (guards.iter().all(|it| it.is_in), guards[0].guard.limit().as_secs());
    let reason =
        match (guards.iter().find_map(|it| it.obstacle.as_ref()), guards.iter().find_map(|it| it.follows.as_ref())) {
            (Some((error, _)), _) => {
                format!("errand could not get in again: {}", error.to_string().trim_end_matches('.'))
            }
            (_, Some(other)) if other != host => format!("it is the same machine as {other}"),
            _ => format!("it had not heard from errand for {seconds} s"),
        };
    let reason = rollback.reason.take().unwrap_or(reason);
    let left = rollback.items.iter().filter_map(|item| Some(format!("{}: {}", item.what, item.obstacle.as_ref()?)));
    let (left, undone) = (Vec::from_iter(left), rollback.items.iter().filter(|item| item.obstacle.is_none()));
    let mut message = match is_rolled_back {
        true => format!("The guard rolled back the play on this host, since {reason}."),
        false => format!(
            "The guard was not confirmed, since {reason}. The host rolls back by itself after {seconds} s without errand, \
             but errand has not seen that happen."
        ),
    };
    if is_rolled_back {
        message += if is_in { " errand can get in now." } else { " errand still cannot get in." };
    }
    if !left.is_empty() || !rollback.irreversible.is_empty() {
        message += " Not everything could be taken back.";
    }
    let error = Diagnostic::new(message).hint("`errand undo --list` shows the host's record of the run.");
    // A host that is lost already stays what it is.
    let run = batch.run;
    let is_unreachable = run.unreachable.lock().contains(host) || (!is_in && !run.failed.lock().contains(host));
    let mut result = if is_unreachable { TaskResult::unreachable(error) } else { Done::failure(error).into() };
    if is_rolled_back {
        let fields = Map::new().with("undone", Value::from_iter(undone.map(|item| &item.what)));
        let fields = fields.with("left", Value::from_iter(left));
        result.fields.update(&fields.with("irreversible", Value::from_iter(&rollback.irreversible)));
    }
    result
}
