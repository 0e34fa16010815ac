//! The request to stop a run, which also ends every wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use transport::connection::meter::{self, Phase};

#[derive(Default)]
pub struct Interrupt {
    raised: Arc<AtomicBool>,
    /// Held around a change of `raised`, so that no sleeper misses it.
    sleepers: Mutex<()>,
    changed: Condvar,
}

impl Interrupt {
    pub fn raise(&self) {
        let _sleepers = self.sleepers.lock();
        self.raised.store(true, Ordering::SeqCst);
        self.changed.notify_all();
    }

    pub fn is_raised(&self) -> bool {
        self.raised.load(Ordering::SeqCst)
    }

    pub fn flag(&self) -> Arc<AtomicBool> {
        self.raised.clone()
    }

    /// False if the run was interrupted first.
    pub fn sleep(&self, duration: Duration) -> bool {
        if !duration.is_zero() {
            let mut sleepers = self.sleepers.lock();
            meter::span(Phase::Wait, || self.changed.wait_while_for(&mut sleepers, |()| !self.is_raised(), duration));
        }
        !self.is_raised()
    }
}

/// A keyword's number of seconds. A negative one counts as zero.
pub fn seconds(count: f64) -> Duration {
    const A_CENTURY: f64 = 3.2e9;
    Duration::try_from_secs_f64(count.min(A_CENTURY)).unwrap_or_default()
}
