//! Waiting on descriptors, a short time at once, so that Ctrl-C and deadlines are noticed.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec};

use super::error::{Error, Result};

/// The longest that anything sleeps without looking at its [`Stop`].
pub const TICK: Duration = Duration::from_millis(100);

/// The reasons to give up on a call.
#[derive(Clone, Copy)]
pub struct Stop<'a> {
    pub interrupted: &'a Arc<AtomicBool>,
    pub deadline: Option<Instant>,
    /// Work that has begun to change a host goes on after an interrupt.
    pub must_finish: bool,
}

impl Stop<'_> {
    /// For cleaning up, which goes on after an interrupt.
    pub fn after(limit: Duration) -> Self {
        static NEVER: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
        Self { interrupted: &NEVER, deadline: Instant::now().checked_add(limit), must_finish: true }
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_interrupted() && !self.must_finish {
            return Err(Error::Interrupted);
        }
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) { Err(Error::TimedOut) } else { Ok(()) }
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let start = Instant::now();
        while let Some(left) = duration.checked_sub(start.elapsed()) {
            self.check()?;
            std::thread::sleep(left.min(TICK));
        }
        Ok(())
    }
}

/// A time limit that counts only time spent watching. A suspended controller or an open prompt is no host's fault.
pub struct Timeout {
    pub limit: Duration,
    waited: Duration,
    last_look: Instant,
}

impl Timeout {
    pub fn new(limit: Duration) -> Self {
        Self { limit, waited: Duration::ZERO, last_look: Instant::now() }
    }

    pub fn renew(&mut self) {
        *self = Self::new(self.limit);
    }

    /// Adds time that was spent waiting for the host in another way.
    pub fn count(&mut self, time: Duration) {
        self.waited += time;
        self.last_look = Instant::now();
    }

    pub fn has_run_out(&mut self) -> bool {
        let now = Instant::now();
        self.waited += (now - std::mem::replace(&mut self.last_look, now)).min(5 * TICK);
        self.waited >= self.limit
    }
}

/// Ends one thread's wait from another.
pub struct Waker(Option<(UnixStream, UnixStream)>);

/// The wakers that nobody waits with. Each costs two descriptors, so there are only as many as were ever needed at
/// once.
static SPARE_WAKERS: Mutex<Vec<Arc<Waker>>> = Mutex::new(Vec::new());

impl Waker {
    /// Without descriptors to spare it does nothing, and the wait ends with its tick.
    fn new() -> Self {
        let is_nonblocking = |socket: &UnixStream| socket.set_nonblocking(true).is_ok();
        Self(UnixStream::pair().ok().filter(|(writer, reader)| is_nonblocking(writer) && is_nonblocking(reader)))
    }

    /// Lends a spare waker to `wait`.
    pub fn with<T>(wait: impl FnOnce(&Arc<Self>) -> T) -> T {
        let spare = SPARE_WAKERS.lock().pop();
        let waker = spare.unwrap_or_else(|| Self::new().into());
        let outcome = wait(&waker);
        if waker.0.is_some() {
            SPARE_WAKERS.lock().push(waker);
        }
        outcome
    }

    pub fn wake(&self) {
        if let Some((writer, _)) = &self.0 {
            _ = (&*writer).write(&[0]);
        }
    }
}

/// How long to wait at most, and what may end the wait sooner.
#[derive(Clone, Copy)]
pub struct Wait<'a> {
    pub limit: Duration,
    pub waker: Option<&'a Waker>,
}

impl From<Duration> for Wait<'_> {
    fn from(limit: Duration) -> Self {
        Self { limit, waker: None }
    }
}

impl Wait<'_> {
    pub(super) fn at_most(self, limit: Duration) -> Self {
        Self { limit: self.limit.min(limit), ..self }
    }
}

/// Waits until one of `watched` is ready or `wait` is over. Returns the events of each.
pub(super) fn poll<'a>(watched: &[PollFd], wait: impl Into<Wait<'a>>) -> Vec<PollFlags> {
    let wait = wait.into();
    let woken = wait.waker.and_then(|waker| waker.0.as_ref()).map(|(_, reader)| reader);
    let mut all = watched.to_vec();
    all.extend(woken.map(|reader| PollFd::new(reader, PollFlags::IN)));
    // A signal only ends the wait early.
    _ = rustix::event::poll(&mut all, Timespec::try_from(wait.limit).ok().as_ref());
    if let Some(mut reader) = woken
        && all.last().is_some_and(|entry| !entry.revents().is_empty())
    {
        _ = reader.read(&mut [0; 256]);
    }
    all.iter().take(watched.len()).map(PollFd::revents).collect()
}
