//! The host's half of `--guard`.
//!
//! Arming puts a copy of this program and a plan into the user's record of the run, and starts it as a `watcher` that
//! belongs to no login (`service`). The controller's signals reach that over a socket. If they stop before one confirms,
//! it takes the play back (`rollback`). Root's watcher does so for all users.

mod plan;
mod rollback;
mod service;
mod socket;
mod sshd;
mod watcher;

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use plan::Plan;
use protocol::undo::guard::{Arming, GuardOrder, GuardState, Signal};
use sdk::undo::store;
pub use watcher::watch;

/// How long a watcher gets to come up.
const START_TIMEOUT: Duration = Duration::from_secs(10);

pub fn carry_out(order: GuardOrder) -> io::Result<GuardState> {
    match order {
        GuardOrder::Arm(arming) => arm(arming),
        GuardOrder::Check { run } => store::find(&run).map_or(Ok(GuardState::Absent), |it| check(&it, None)),
        GuardOrder::Signal(ticket, signal) => Ok(socket::send(&ticket, signal).unwrap_or(GuardState::Absent)),
    }
}

/// Another run's rollback would take away what this one has found to be in order.
fn arm(arming: Arming) -> io::Result<GuardState> {
    let is_other = |(run, folder): &(String, std::path::PathBuf)| *run != arming.run && plan::is_watched(folder);
    if let Some((run, folder)) = super::runs::folders().into_iter().find(is_other).filter(|_| arming.is_exclusive) {
        let seconds = Plan::read(&folder)?.arming.seconds;
        return Err(io::Error::other(format!(
            "The run {run} guards this host, and may yet be rolled back. That is settled when its play ends, or \
             {seconds} s after its controller has gone."
        )));
    }
    check(&store::find_or_make(&arming.run)?, Some(arming))
}

fn check(folder: &Path, arming: Option<Arming>) -> io::Result<GuardState> {
    // Several inventory names may lead here at once.
    let turn = File::open(folder)?;
    turn.lock()?;
    if let Some(state) = ask(folder) {
        return Ok(state);
    }
    let is_new = !plan::path(folder).exists();
    let plan = match (Plan::read(folder), arming) {
        (Ok(plan), _) => plan,
        (Err(_), Some(arming)) => {
            Plan::create(folder, arming, service::ssh_units()).inspect_err(|_| abandon(folder))?
        }
        (Err(_), None) => return Ok(plan::outcome(folder).unwrap_or(GuardState::Absent)),
    };
    if service::start_unit(&plan, folder) {
        if let Some(state) = await_watcher(folder) {
            return Ok(state);
        }
        service::stop_unit(&plan);
    }
    let started = service::start_process(folder)
        .and_then(|()| await_watcher(folder).ok_or_else(|| io::Error::other("its watcher did not start")));
    if started.is_err() && is_new {
        watcher::end_guard(folder, &plan);
        abandon(folder);
    }
    started
}

/// Leaves nothing of a guard that could not be set up, and that has nothing to guard.
fn abandon(folder: &Path) {
    if !folder.join(store::LOG).exists() {
        _ = store::remove(folder);
    }
}

/// `None` if a watcher has to be started.
fn ask(folder: &Path) -> Option<GuardState> {
    match plan::outcome(folder) {
        Some(GuardState::RollingBack) if !plan::is_watched(folder) => None,
        Some(state) => Some(state),
        None => socket::send(&plan::ticket(folder).ok()?, Signal::Alive).ok(),
    }
}

fn await_watcher(folder: &Path) -> Option<GuardState> {
    let started = Instant::now();
    while started.elapsed() < START_TIMEOUT {
        if let Some(state) = ask(folder) {
            return Some(state);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    None
}
