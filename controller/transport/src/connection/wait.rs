//! Waiting on descriptors, in short spells, so that Ctrl-C and deadlines are noticed.

use std::cell::RefCell;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};

use super::{Error, Result};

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
pub struct Patience {
    pub limit: Duration,
    waited: Duration,
    last_look: Instant,
}

impl Patience {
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

thread_local!(static WAKER: RefCell<Option<Arc<Waker>>> = const { RefCell::new(None) });

impl Waker {
    /// Without descriptors to spare it does nothing, and the wait ends with its tick.
    fn new() -> Self {
        let is_nonblocking = |socket: &UnixStream| socket.set_nonblocking(true).is_ok();
        Self(UnixStream::pair().ok().filter(|(bell, ear)| is_nonblocking(bell) && is_nonblocking(ear)))
    }

    pub fn of_this_thread() -> Arc<Self> {
        WAKER.with_borrow_mut(|waker| waker.get_or_insert_with(|| Self::new().into()).clone())
    }

    /// Frees this thread's descriptors until it next waits for a host.
    pub fn release() {
        WAKER.take();
    }

    pub fn wake(&self) {
        if let Some((bell, _)) = &self.0 {
            _ = (&*bell).write(&[0]);
        }
    }
}

/// Waits until one of `watched` is ready, `wait` is over or this thread is woken. Returns the events of each.
pub(super) fn poll(watched: &[PollFd], wait: Duration) -> Vec<PollFlags> {
    let waker = Waker::of_this_thread();
    let ear = waker.0.as_ref().map(|(_, ear)| ear);
    let mut all = watched.to_vec();
    all.extend(ear.map(|ear| PollFd::new(ear, PollFlags::IN)));
    // A signal only ends the wait early.
    _ = rustix::event::poll(&mut all, Timespec::try_from(wait).ok().as_ref());
    if let Some(mut ear) = ear.filter(|_| all.last().is_some_and(|entry| !entry.revents().is_empty())) {
        _ = ear.read(&mut [0; 256]);
    }
    all.iter().take(watched.len()).map(PollFd::revents).collect()
}
