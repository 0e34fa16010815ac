//! The request to stop a run, which also ends every wait.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::connection::meter::{self, Phase};

#[derive(Default)]
pub struct Interrupt {
    raised: Mutex<bool>,
    changed: Condvar,
}

impl Interrupt {
    pub fn raise(&self) {
        *self.raised.lock() = true;
        self.changed.notify_all();
    }

    pub fn is_raised(&self) -> bool {
        *self.raised.lock()
    }

    /// False if the run was interrupted first.
    pub fn sleep(&self, duration: Duration) -> bool {
        let mut raised = self.raised.lock();
        if !duration.is_zero() {
            meter::span(Phase::Wait, || self.changed.wait_while_for(&mut raised, |raised| !*raised, duration));
        }
        !*raised
    }
}

/// A keyword's number of seconds. Less than none is none.
pub fn seconds(count: f64) -> Duration {
    const A_CENTURY: f64 = 3.2e9;
    Duration::try_from_secs_f64(count.min(A_CENTURY)).unwrap_or_default()
}
