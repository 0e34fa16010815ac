//! Notices a callback plugin that hangs.
//!
//! It counts ticks, and not the time on the clock: a plugin is not to blame while errand is suspended, or while a pager
//! leaves its output unread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base::diagnostic::Result;
use parking_lot::Mutex;

use crate::report::Screen;

const TICK: Duration = Duration::from_millis(100);
/// After Ctrl-C. It is shorter than the time after which errand leaves without waiting for its tasks.
const HURRIED_LIMIT: Duration = Duration::from_secs(2);

/// The first call imports ansible-core, and lets the plugin set itself up.
const LEAST_FOR_LOADING: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Watchdog {
    /// Of the call in progress, the time so far and the part of it since Ctrl-C.
    spent: Mutex<Option<(Duration, Duration)>>,
    is_loaded: AtomicBool,
    pub has_run_out: AtomicBool,
}

impl Watchdog {
    /// Its thread ends with it.
    pub fn start(screen: Arc<Screen>, seconds: i64) -> Arc<Self> {
        let limit = if seconds > 0 { Duration::from_secs(seconds.unsigned_abs()) } else { Duration::MAX };
        let watchdog = Arc::<Self>::default();
        let weak = Arc::downgrade(&watchdog);
        std::thread::spawn(move || {
            while let Some(watchdog) = weak.upgrade() {
                std::thread::sleep(TICK);
                if let Some((total, hurried)) = &mut *watchdog.spent.lock()
                    && !screen.is_blocked()
                {
                    let limit =
                        if watchdog.is_loaded.load(Ordering::Relaxed) { limit } else { limit.max(LEAST_FOR_LOADING) };
                    *total += TICK;
                    *hurried += if screen.is_hurried() { TICK } else { Duration::ZERO };
                    watchdog.has_run_out.store(*total > limit || *hurried > HURRIED_LIMIT, Ordering::Relaxed);
                }
            }
        });
        watchdog
    }

    /// `call` must end once `has_run_out` is raised.
    pub fn watch<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        *self.spent.lock() = Some(Default::default());
        let outcome = call();
        self.is_loaded.store(true, Ordering::Relaxed);
        let (total, hurried) = self.spent.lock().take().unwrap_or_default();
        match self.has_run_out.swap(false, Ordering::Relaxed) && hurried.is_zero() {
            true => outcome.map_err(|error| {
                let error = error.context(format!("It gave no answer for {} s", total.as_secs()));
                error.hint("If it needs longer, raise callback_timeout in [errand], or ERRAND_CALLBACK_TIMEOUT.")
            }),
            false => outcome,
        }
    }
}
