//! The frames of one running runner, shared by the calls in flight on it.
//!
//! There is no thread per host. Whichever caller needs a frame works the pipe for all of them, and a lone caller
//! never hands anything over.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use base::diagnostic::Diagnostic;
use launch::tail;
use parking_lot::{Condvar, Mutex, MutexGuard};
use protocol::{Frame, FrameKind};

use super::bootstrap::Confirmation;
use super::packs::PackSupply;
use super::pipe::{NOISE_LIMIT, Pipe, protocol_error};
use crate::connection::{Error, Result, Stop, TICK, Timeout, Wait, Waker, silence};

/// Reading pauses while this much waits for slow callers.
const UNREAD_LIMIT: usize = 16 << 20;

/// Why a runner is of no more use.
#[derive(Clone)]
pub enum RunnerLoss {
    /// Its process ended. Whether the host went with it is still to be found out.
    Exited(Diagnostic),
    /// It was sent in a hurry and did not start, so no request has been read.
    Unstarted,
    Other(Error),
}

impl From<Error> for RunnerLoss {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

pub struct Runner {
    pub packs: Option<PackSupply>,
    state: Mutex<RunnerState>,
    changed: Condvar,
}

struct RunnerState {
    /// Taken by the caller who is working it, and gone for good after a loss.
    pipe: Option<Pipe>,
    /// What has to come before any answer.
    confirmation: Option<Confirmation>,
    is_ready: bool,
    worker: Option<Arc<Waker>>,
    queued: Vec<u8>,
    /// The pipe's backlog when it was last put back.
    unsent: usize,
    inboxes: HashMap<u32, VecDeque<Frame>>,
    /// The checksums of the bodies that went along with a request.
    sent_inline: HashSet<String>,
    next_id: u32,
    loss: Option<RunnerLoss>,
    timeout: Timeout,
    last_heard: Instant,
    started: Instant,
    heartbeats: u64,
}

impl Runner {
    /// Requests may be sent before it [is ready](Self::await_ready).
    pub fn new(
        pipe: Pipe,
        packs: Option<PackSupply>,
        confirmation: Option<Confirmation>,
        silence_timeout: Duration,
    ) -> Self {
        let state = RunnerState {
            pipe: Some(pipe),
            confirmation,
            is_ready: false,
            worker: None,
            queued: Vec::new(),
            unsent: 0,
            inboxes: HashMap::new(),
            sent_inline: HashSet::new(),
            next_id: 0,
            loss: None,
            timeout: Timeout::new(silence_timeout),
            last_heard: Instant::now(),
            started: Instant::now(),
            heartbeats: 0,
        };
        Self { packs, state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Waits for the runner's first frame.
    pub fn await_ready(&self, stop: &Stop) -> Result<(), RunnerLoss> {
        let (mut state, mut wait) = (self.state.lock(), Duration::ZERO);
        while !state.is_ready {
            state.loss.clone().map_or(Ok(()), Err)?;
            stop.check()?;
            self.work(&mut state, std::mem::replace(&mut wait, TICK));
        }
        Ok(())
    }

    /// Passes on what is queued and takes what has arrived, unless a request that is under way does so.
    pub fn flush(&self) {
        let mut state = self.state.lock();
        if state.inboxes.is_empty() {
            state.timeout.renew();
            self.work(&mut state, Duration::ZERO);
        }
    }

    /// How long it has been silent, or `None` if it has gone. It is not asked.
    pub fn idle_time(&self) -> Option<Duration> {
        self.flush();
        let state = self.state.lock();
        state.loss.is_none().then(|| state.last_heard.elapsed())
    }

    /// A new request id, with an inbox.
    pub fn register(&self) -> u32 {
        let mut state = self.state.lock();
        state.next_id = state.next_id.wrapping_add(1);
        let id = state.next_id;
        state.inboxes.insert(id, VecDeque::new());
        id
    }

    /// Notes that a body is about to go unasked, and says whether that is the first time.
    pub fn is_new(&self, checksum: &str) -> bool {
        self.state.lock().sent_inline.insert(checksum.into())
    }

    pub fn unregister(&self, id: u32) {
        self.state.lock().inboxes.remove(&id);
    }

    /// Queues whole frames. They leave while somebody calls [`Self::receive`].
    pub fn send(&self, frames: &[u8]) {
        let mut state = self.state.lock();
        state.queued.extend_from_slice(frames);
        if let Some(worker) = &state.worker {
            worker.wake();
        }
    }

    pub fn backlog(&self) -> usize {
        let state = self.state.lock();
        state.queued.len() + state.unsent
    }

    /// The next frame for `id`, or `None` after one round of reading or waiting.
    pub fn receive(&self, id: u32) -> Result<Option<Frame>, RunnerLoss> {
        let mut state = self.state.lock();
        let take = |state: &mut RunnerState| state.inboxes.get_mut(&id)?.pop_front();
        // A queued frame, such as a cancellation, must not wait until all earlier answers have been taken.
        if !state.queued.is_empty() && state.inboxes.get(&id).is_some_and(|inbox| !inbox.is_empty()) {
            self.work(&mut state, Duration::ZERO);
        }
        if let Some(frame) = take(&mut state) {
            self.changed.notify_all();
            return Ok(Some(frame));
        }
        if let Some(loss) = &state.loss {
            return Err(loss.clone());
        }
        let unread: usize = state.inboxes.values().flatten().map(|frame| frame.payload.len()).sum();
        if state.pipe.is_some() && unread < UNREAD_LIMIT {
            self.work(&mut state, TICK);
        } else {
            self.changed.wait_for(&mut state, TICK);
        }
        Ok(take(&mut state))
    }

    fn work(&self, state: &mut MutexGuard<RunnerState>, wait: Duration) {
        let Some(mut pipe) = state.pipe.take() else { return };
        if !state.queued.is_empty() {
            pipe.queue(&std::mem::take(&mut state.queued));
        }
        state.unsent = pipe.backlog();
        let before = pipe.received.stdout.len();
        let pumped = Waker::with(|waker| {
            state.worker = Some(waker.clone());
            let pumped = MutexGuard::unlocked(state, || pipe.pump(Wait { limit: wait, waker: Some(waker) }));
            state.worker = None;
            pumped
        });
        state.unsent = pipe.backlog();
        if pipe.received.stdout.len() > before {
            state.timeout.renew();
            state.last_heard = Instant::now();
        }
        // Results that arrived whole still count when the link broke right after them.
        let outcome = state.deliver(&mut pipe).and(pumped.map_err(RunnerLoss::from));
        match outcome {
            Ok(_) if state.loss.is_none() => state.pipe = Some(pipe),
            outcome => {
                state.loss = state.loss.take().or(outcome.err());
                MutexGuard::unlocked(state, || drop(pipe));
            }
        }
        self.changed.notify_all();
    }

    /// Gives up on it, and on every call in flight.
    pub fn abandon(&self, reason: Error) {
        let mut state = self.state.lock();
        state.loss.get_or_insert(reason.into());
        let pipe = state.pipe.take();
        drop(state);
        drop(pipe);
        self.changed.notify_all();
    }

    /// Tells it to exit, and returns the pipe on which to await that.
    pub fn shut_down(self) -> Option<Pipe> {
        let RunnerState { pipe, mut queued, .. } = self.state.into_inner();
        let mut pipe = pipe?;
        Frame::encode(&mut queued, FrameKind::Quit, 0, &[]).ok()?;
        pipe.queue(&queued);
        pipe.pump(Duration::ZERO).ok()?;
        Some(pipe)
    }
}

impl RunnerState {
    /// Takes what precedes the answers, and says whether that is all here.
    fn take_greeting(&mut self, pipe: &mut Pipe) -> Result<bool, RunnerLoss> {
        pipe.limit_noise()?;
        match self.confirmation.as_ref().map_or(Some(true), |it| it.take_from(&mut pipe.received.stdout)) {
            None => return Ok(false),
            Some(false) => {
                // The script removes its folder as it ends.
                pipe.await_exit(&Stop::after(super::EXIT_TIMEOUT));
                return Err(RunnerLoss::Unstarted);
            }
            Some(true) => self.confirmation = None,
        }
        match Frame::take(&mut pipe.received.stdout).map_err(protocol_error)? {
            None => Ok(false),
            Some(Frame { kind: FrameKind::Ready, id: protocol::VERSION, .. }) => {
                pipe.received.stderr.clear();
                Ok(true)
            }
            Some(_) => Err(other_version().into()),
        }
    }

    fn deliver(&mut self, pipe: &mut Pipe) -> Result<(), RunnerLoss> {
        self.is_ready = self.is_ready || self.take_greeting(pipe)?;
        while self.is_ready
            && let Some(frame) = Frame::take(&mut pipe.received.stdout).map_err(protocol_error)?
        {
            if frame.kind == FrameKind::Heartbeat {
                self.heartbeats += 1;
                if self.heartbeats > 100 + 10 * self.started.elapsed().as_secs() || !frame.payload.is_empty() {
                    return Err(protocol_error("a flood of heartbeats").into());
                }
                continue;
            }
            self.inboxes.get_mut(&frame.id).ok_or_else(|| protocol_error("an answer to no request"))?.push_back(frame);
        }
        if pipe.received.stdout.is_empty() {
            pipe.received.stdout.shrink_to(4 << 10);
        }
        if pipe.received.exit.is_some() {
            return Err(exited(pipe));
        }
        if pipe.received.stderr.len() > NOISE_LIMIT {
            return Err(protocol_error(format!("over {} MiB on the runner's stderr", NOISE_LIMIT >> 20)).into());
        }
        if self.timeout.has_run_out() { Err(silence::exceeded(self.timeout.limit).into()) } else { Ok(()) }
    }
}

pub fn other_version() -> Error {
    let report = Diagnostic::new("The runner belongs to another version of errand.");
    Error::Failed(report.hint("Rebuild the runners in ERRAND_RUNNERS_DIR."))
}

fn exited(pipe: &Pipe) -> RunnerLoss {
    RunnerLoss::Exited(ended_unexpectedly(pipe.received.exit.unwrap_or_default(), &tail(&pipe.received.stderr)))
}

const ENDED_UNEXPECTEDLY: &str = "The runner on the host ended unexpectedly";

/// Whether the error leaves open how far the task has come.
pub fn has_lost_runner(error: &Diagnostic) -> bool {
    error.cause().starts_with(ENDED_UNEXPECTEDLY)
}

pub fn ended_unexpectedly(status: i32, unread_output: &str) -> Diagnostic {
    Diagnostic::new(format!("{ENDED_UNEXPECTEDLY}, with status {status}. {unread_output}").trim_end())
        .hint("The task may have been partly done, and was not repeated. Look for what killed the runner.")
}
