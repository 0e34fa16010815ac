//! What serves the requests of one user on one host: runners or shells, started when they are needed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use protocol::{Frame, JsonMap, Kind, Request};

use super::bootstrap::{self, Outcome};
use super::endpoint::Mode;
use super::exchange::Exchange;
use super::launch::Launcher;
use super::pipe::Pipe;
use super::runner::{Loss, Runner};
use super::shell::Shell;
use super::{Call, FAREWELL, Sessions};
use crate::connection::{Error, Result, Route, STALE_AFTER, Stop, TICK, meter};
use crate::diagnostic::trace;

#[derive(Default)]
pub struct Seat {
    state: Mutex<State>,
    has_resident: AtomicBool,
}

#[derive(Default)]
struct State {
    runners: Vec<Arc<Runner>>,
    idle_shells: Vec<Shell>,
    can_run_no_runner: bool,
    /// The calls that queued behind a failed start share its error, and do not each wait for their own.
    failed_start: Option<(Instant, Error)>,
}

impl Seat {
    pub fn call(&self, sessions: &Sessions, host: &Arc<str>, launcher: &Launcher, call: &mut Call) -> Result<JsonMap> {
        let Some(runner) = self.runner(sessions, host, launcher)? else {
            let idle = self.lock(&launcher.stop)?.idle_shells.pop();
            let idle = idle.map(|shell| shell.if_alive(launcher)).transpose()?.flatten();
            let shell = idle.map_or_else(|| Shell::start(launcher), Ok)?;
            trace(host, || format!("RUN {} on the controller, through the host's shell", call.request.module));
            let (outcome, shell) = shell.execute(launcher, call, sessions.fetch_limit);
            self.state.lock().idle_shells.extend(shell);
            return outcome;
        };
        let outcome = Exchange::new(&runner, host, call, sessions.fetch_limit).run(&launcher.stop);
        self.has_resident.store(launcher.startup.mode == Mode::Resident && outcome.is_ok(), Ordering::Relaxed);
        meter::note(|it| it.mode = Some(if launcher.startup.mode == Mode::Oneshot { "oneshot" } else { "resident" }));
        if launcher.startup.mode == Mode::Oneshot
            && let Some(mut pipe) = Arc::into_inner(runner).and_then(Runner::dismiss)
        {
            trace(host, || "END the runner".into());
            pipe.await_exit(&Stop::after(FAREWELL));
        }
        outcome.map_err(|loss| explain(loss, launcher))
    }

    /// Whether a resident runner answered the last request.
    pub fn has_resident(&self) -> bool {
        self.has_resident.load(Ordering::Relaxed)
    }

    /// `None` if the host is driven through its shell.
    fn runner(&self, sessions: &Sessions, host: &Arc<str>, launcher: &Launcher) -> Result<Option<Arc<Runner>>> {
        let arrived = Instant::now();
        let mut state = self.lock(&launcher.stop)?;
        if launcher.startup.mode == Mode::Shell || state.can_run_no_runner {
            return Ok(None);
        }
        // A local runner costs little, and one for each task in flight keeps a fault to its own host.
        let is_shared = *launcher.connection.route() != Route::Local;
        while let Some(index) = state.runners.iter().position(|runner| is_shared || Arc::strong_count(runner) == 1) {
            if is_alive(&state.runners[index], launcher)? {
                return Ok(Some(state.runners[index].clone()));
            }
            trace(host, || "LOST the idle runner".into());
            state.runners.swap_remove(index);
        }
        if let Some((_, error)) = state.failed_start.as_ref().filter(|(time, _)| *time > arrived && is_shared) {
            return Err(error.clone());
        }
        let started = start(sessions, host, launcher);
        match &started {
            Ok(None) => state.can_run_no_runner = true,
            Ok(Some(runner)) if launcher.startup.mode == Mode::Resident => state.runners.push(runner.clone()),
            Err(error @ (Error::Unreachable(_) | Error::Failed(_))) => {
                state.failed_start = Some((Instant::now(), error.clone()));
            }
            _ => {}
        }
        started
    }

    fn lock(&self, stop: &Stop) -> Result<MutexGuard<'_, State>> {
        loop {
            if let Some(state) = self.state.try_lock_for(TICK) {
                return Ok(state);
            }
            stop.check()?;
        }
    }

    /// Tells all that is idle to exit. What is in use ends with its last call.
    pub fn dismiss(&self) -> Vec<Pipe> {
        let state = std::mem::take(&mut *self.state.lock());
        let runners = state.runners.into_iter().filter_map(Arc::into_inner).filter_map(Runner::dismiss);
        runners.chain(state.idle_shells.into_iter().map(Shell::dismiss)).collect()
    }
}

fn start(sessions: &Sessions, host: &Arc<str>, launcher: &Launcher) -> Result<Option<Arc<Runner>>> {
    match bootstrap::start(launcher, &sessions.binaries)? {
        Outcome::Started(pipe) => {
            let runner = Runner::greet(pipe, launcher.silence_limit(), &launcher.stop);
            let runner = runner.map_err(|loss| explain(loss, launcher))?;
            let aside = if launcher.startup.caches_runner { "" } else { ", and no file of it is on the host" };
            trace(host, || format!("READY: the runner is up{aside}"));
            Ok(Some(runner.into()))
        }
        Outcome::Impossible(reason) => {
            sessions.warn_of_shell_mode(host, reason);
            Ok(None)
        }
    }
}

fn is_alive(runner: &Runner, launcher: &Launcher) -> Result<bool> {
    match runner.idle_time() {
        Some(idle) if idle >= STALE_AFTER => {}
        idle => return Ok(idle.is_some()),
    }
    let request = Request { module: "ping".into(), ..Request::default() };
    let (id, mut frame, asked) = (runner.register(), Vec::new(), Instant::now());
    let encoded = serde_json::to_vec(&request).map_err(Into::into);
    encoded
        .and_then(|json| Frame::encode(&mut frame, Kind::Request, id, &json))
        .map_err(|it| Error::Failed(it.into()))?;
    runner.send(&frame);
    let answer = launcher.connection.await_answer(&launcher.stop, || match runner.receive(id) {
        Ok(frame) => Ok(frame.map(|frame| frame.kind == Kind::Result)),
        // A frozen host has had its time, and would only be waited for again.
        Err(Loss::Other(error)) if asked.elapsed() >= launcher.silence_limit() / 2 => Err(error),
        Err(_) => Ok(Some(false)),
    })?;
    // Otherwise the inbox stays, since the answer may yet come while another call is reading.
    if answer == Some(true) {
        runner.unregister(id);
    }
    Ok(answer == Some(true))
}

fn explain(loss: Loss, launcher: &Launcher) -> Error {
    match loss {
        Loss::Exited(report) => launcher.blame(report),
        Loss::Other(error) => error,
    }
}
