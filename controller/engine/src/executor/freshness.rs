//! When an answer that a host gave ahead of its task's turn no longer counts.
//!
//! It is void once the run has done anything that may have changed a host, and once the run has waited, for whatever
//! reason: a play that waits expects something to happen meanwhile.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// What others do to a host goes unnoticed for no longer than this, however briskly the run moves.
pub const MAX_AGE: Duration = Duration::from_secs(2);
/// A longer time in which no answer arrives and none is used counts as a wait.
const LONGEST_GAP: Duration = Duration::from_millis(100);

/// Counts all that may have changed a host. There is one count for all hosts, since two names may be one machine.
#[derive(Default)]
pub struct Epoch(AtomicU64);

impl Epoch {
    pub fn advance(&self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }

    pub fn now(&self) -> u64 {
        self.0.load(Ordering::SeqCst) + base::effects::count()
    }
}

/// Since when the observed answers of one batch hold.
pub struct Freshness {
    epoch: u64,
    /// Moved on by the time that the host has taken, so that a slow answer is not old when it arrives.
    asked: Instant,
    last_received: Instant,
}

impl Freshness {
    pub fn now(epoch: &Epoch) -> Self {
        Self { epoch: epoch.now(), asked: Instant::now(), last_received: Instant::now() }
    }

    pub fn holds(&self, epoch: &Epoch, pace: &Pace) -> bool {
        let last_gap = pace.note_answer();
        self.epoch == epoch.now() && self.asked.elapsed() <= MAX_AGE && self.last_received >= last_gap
    }

    /// Waiting for the batch itself voids nothing. With `epoch`, neither do the effects meanwhile, which came before all
    /// that it observes.
    pub fn excuse_wait(&mut self, since: Instant, epoch: Option<&Epoch>) {
        self.asked += since.elapsed();
        self.last_received = Instant::now();
        self.epoch = epoch.map_or(self.epoch, Epoch::now);
    }
}

/// Finds the waits that no task announces, such as a slow template or output that nobody reads.
pub struct Pace(Mutex<Moments>);

struct Moments {
    last_answer: Instant,
    end_of_last_gap: Instant,
}

impl Default for Pace {
    fn default() -> Self {
        Self(Mutex::new(Moments { last_answer: Instant::now(), end_of_last_gap: Instant::now() }))
    }
}

impl Pace {
    /// Notes that an answer has arrived or is about to be used. Those that arrived before the returned time are void.
    pub fn note_answer(&self) -> Instant {
        let mut moments = self.0.lock();
        let now = Instant::now();
        if now - std::mem::replace(&mut moments.last_answer, now) > LONGEST_GAP {
            moments.end_of_last_gap = now;
        }
        moments.end_of_last_gap
    }
}
