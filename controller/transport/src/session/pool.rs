//! What serves the requests of one user on one host: runners or shells, started when they are needed.
//!
//! A runner is kept for later requests unless its mode or become forbids that. One that has been idle is pinged before
//! it gets a request. If no runner can execute on the host, the pool remembers why and uses shells from then on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use base::diagnostic::{Diagnostic, trace};
use parking_lot::{Mutex, MutexGuard};
use protocol::{Envelope, Frame, FrameKind, Request, Response};

use super::bootstrap::{self, Bootstrapped};
use super::call::Outgoing;
use super::endpoint::ExecMode;
use super::launch::Launcher;
use super::pipe::Pipe;
use super::runner::{Runner, RunnerLoss};
use super::shell::Shell;
use super::{EXIT_TIMEOUT, Sessions};
use crate::connection::{Error, Result, STALE_AFTER, Stop, TICK};

#[derive(Default)]
pub struct RunnerPool {
    state: Mutex<PoolState>,
    has_resident: AtomicBool,
}

#[derive(Default)]
struct PoolState {
    runners: Vec<Arc<Runner>>,
    idle_shells: Vec<Shell>,
    /// Set once it is known that no runner can execute.
    obstacle: Option<Diagnostic>,
    /// Set once a runner that was sent in a hurry has not started. The next start finds out why.
    needs_care: bool,
    /// The calls that queued behind a failed start share its error, and do not each wait for their own.
    failed_start: Option<(Instant, Error)>,
}

impl RunnerPool {
    /// For a host that has no runner.
    pub fn call_shell(&self, sessions: &Sessions, launcher: &Launcher, call: &mut Outgoing) -> Result<Response> {
        let host = launcher.connection.host();
        let mut state = self.lock(&launcher.stop)?;
        let (idle, obstacle) = (state.idle_shells.pop(), state.obstacle.clone());
        drop(state);
        if let Some(reason) = obstacle {
            sessions.warn_of_shell_mode(host, reason);
        }
        let shell = idle
            .map(|shell| shell.if_alive(launcher))
            .transpose()?
            .flatten()
            .map_or_else(|| Shell::start(launcher), Ok)?;
        trace(host, || format!("RUN {} on the controller, through the host's shell", call.name()));
        let (outcome, shell) = shell.execute(launcher, call, sessions.fetch_limit);
        match shell {
            // Each task becomes its user afresh.
            Some(shell) if launcher.startup.escalation.is_some() => {
                shell.shut_down().await_exit(&Stop::after(EXIT_TIMEOUT))
            }
            shell => self.state.lock().idle_shells.extend(shell),
        }
        outcome
    }

    /// Whether a runner has been started that stays for later requests.
    pub fn has_resident(&self) -> bool {
        self.has_resident.load(Ordering::Relaxed)
    }

    /// `None` if the host is driven through its shell. For a request that `only_reads`, it may still be on its way.
    pub fn runner(&self, sessions: &Sessions, launcher: &Launcher, only_reads: bool) -> Result<Option<Arc<Runner>>> {
        let (arrived, host) = (Instant::now(), launcher.connection.host());
        let mut state = self.lock(&launcher.stop)?;
        if launcher.startup.mode == ExecMode::Shell || state.obstacle.is_some() {
            return Ok(None);
        }
        // A local runner costs little, and one for each task in flight keeps a fault to its own host.
        let is_shared = !launcher.connection.route().is_local();
        while let Some(index) = state.runners.iter().position(|runner| is_shared || Arc::strong_count(runner) == 1) {
            if is_alive(&state.runners[index], launcher, false)? {
                return Ok(Some(state.runners[index].clone()));
            }
            trace(host, || "LOST the idle runner".into());
            state.runners.swap_remove(index);
        }
        if let Some((_, error)) = state.failed_start.as_ref().filter(|(time, _)| *time > arrived && is_shared) {
            return Err(error.clone());
        }
        self.has_resident.store(false, Ordering::Relaxed);
        match start(sessions, launcher, only_reads && !state.needs_care) {
            Ok(Ok(runner)) => {
                if launcher.startup.keeps_runner() {
                    state.runners.push(runner.clone());
                    self.has_resident.store(true, Ordering::Relaxed);
                }
                Ok(Some(runner))
            }
            Ok(Err(obstacle)) => {
                state.obstacle = Some(obstacle);
                Ok(None)
            }
            Err(error) => {
                if matches!(error, Error::Unreachable(_) | Error::Failed(_)) {
                    state.failed_start = Some((Instant::now(), error.clone()));
                }
                Err(error)
            }
        }
    }

    /// Hands a frame that gets no answer to a runner that is up, if there is one.
    pub fn queue(&self, frame: &[u8]) {
        if let Some(runner) = self.state.lock().runners.first() {
            runner.send(frame);
        }
    }

    /// Gives it no further request. It ends with the last call that holds it.
    pub fn retire(&self, runner: &Arc<Runner>) {
        self.state.lock().runners.retain(|other| !Arc::ptr_eq(other, runner));
    }

    /// For one that has turned out [`RunnerLoss::Unstarted`].
    pub fn start_again_with_care(&self, runner: &Arc<Runner>) {
        self.retire(runner);
        self.state.lock().needs_care = true;
    }

    fn lock(&self, stop: &Stop) -> Result<MutexGuard<'_, PoolState>> {
        lock_unless_stopped(&self.state, stop)
    }

    /// Tells all that is idle to exit. What is in use ends with its last call.
    pub fn shut_down(&self) -> Vec<Pipe> {
        let state = std::mem::take(&mut *self.state.lock());
        let runners = state.runners.into_iter().filter_map(Arc::into_inner).filter_map(Runner::shut_down);
        runners.chain(state.idle_shells.into_iter().map(Shell::shut_down)).collect()
    }
}

/// For a lock that is held while a host is waited for.
pub fn lock_unless_stopped<'a, T>(mutex: &'a Mutex<T>, stop: &Stop) -> Result<MutexGuard<'a, T>> {
    loop {
        if let Some(guard) = mutex.try_lock_for(TICK) {
            return Ok(guard);
        }
        stop.check()?;
    }
}

/// The inner error says why no runner can execute there.
fn start(sessions: &Sessions, launcher: &Launcher, may_hurry: bool) -> Result<Result<Arc<Runner>, Diagnostic>> {
    match bootstrap::start(launcher, &sessions.binaries, may_hurry)? {
        Bootstrapped::Started(pipe, packs) => {
            let runner = Runner::new(pipe, packs, None, launcher.silence_limit());
            runner.await_ready(&launcher.stop).map_err(|loss| explain(loss, launcher))?;
            let aside = if launcher.startup.caches_runner { "" } else { ", and no file of it is on the host" };
            trace(launcher.connection.host(), || format!("READY: the runner is up{aside}"));
            Ok(Ok(runner.into()))
        }
        Bootstrapped::Sent(pipe, packs, confirmation) => {
            Ok(Ok(Runner::new(pipe, Some(packs), Some(confirmation), launcher.silence_limit()).into()))
        }
        Bootstrapped::Impossible(reason) => Ok(Err(reason)),
    }
}

/// It is asked if it has been idle for a while, or `is_doubted`.
pub fn is_alive(runner: &Runner, launcher: &Launcher, is_doubted: bool) -> Result<bool> {
    match runner.idle_time() {
        Some(idle) if idle >= STALE_AFTER || is_doubted => {}
        idle => return Ok(idle.is_some()),
    }
    let request = Envelope::from(Request::Ping);
    let (id, mut frame, asked) = (runner.register(), Vec::new(), Instant::now());
    let encoded = serde_json::to_vec(&request).map_err(Into::into);
    encoded
        .and_then(|json| Frame::encode(&mut frame, FrameKind::Request, id, &json))
        .map_err(|error| Error::Failed(error.into()))?;
    runner.send(&frame);
    let answer = launcher.connection.await_value(&launcher.stop, || match runner.receive(id) {
        Ok(Some(Frame { kind: FrameKind::Unserved, .. })) => {
            launcher.connection.renew_login();
            Ok(Some(false))
        }
        Ok(frame) => Ok(frame.map(|frame| frame.kind == FrameKind::Result)),
        // A frozen host has used up its time limit, and a retry would only wait for it again.
        Err(RunnerLoss::Other(error)) if asked.elapsed() >= launcher.silence_limit() / 2 => Err(error),
        Err(_) => Ok(Some(false)),
    })?;
    // Without an answer the inbox stays registered, since one may yet come while another call is reading.
    if answer == Some(true) {
        runner.unregister(id);
    }
    Ok(answer == Some(true))
}

pub fn explain(loss: RunnerLoss, launcher: &Launcher) -> Error {
    match loss {
        RunnerLoss::Exited(report) => launcher.explain_exit(report),
        RunnerLoss::Unstarted => Diagnostic::new("The runner did not start on the host.").into(),
        RunnerLoss::Other(error) => error,
    }
}
