//! Ends a long render when the run is interrupted, or when the task's time is up.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Lets ordinary renders finish after an interrupt, so that a task that has run still gets its verdict.
const GRACE: Duration = Duration::from_millis(500);

thread_local! {
    static INTERRUPT: RefCell<Option<Arc<AtomicBool>>> = const { RefCell::new(None) };
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
    static END_OF_GRACE: Cell<Option<Instant>> = const { Cell::new(None) };
    static HAS_CUT: Cell<bool> = const { Cell::new(false) };
}

/// `None` if a render in `work` was ended because `interrupt` was raised.
pub fn unless_interrupted<T>(interrupt: &Arc<AtomicBool>, work: impl FnOnce() -> T) -> Option<T> {
    let outer = INTERRUPT.replace(Some(interrupt.clone()));
    let result = work();
    INTERRUPT.set(outer);
    (!HAS_CUT.replace(false)).then_some(result)
}

/// `None` if a render in `work` was ended by the deadline.
pub fn unless_late<T>(deadline: Option<Instant>, work: impl FnOnce() -> T) -> Option<T> {
    let outer = DEADLINE.replace(deadline);
    let result = work();
    let is_late = is_past(DEADLINE.replace(outer)) && HAS_CUT.replace(false);
    (!is_late).then_some(result)
}

fn is_past(moment: Option<Instant>) -> bool {
    moment.is_some_and(|moment| Instant::now() >= moment)
}

pub(super) fn begin_render() {
    END_OF_GRACE.set(None);
}

/// Whether the render must end now.
pub(super) fn is_due() -> bool {
    if END_OF_GRACE.get().is_none()
        && INTERRUPT.with_borrow(|flag| flag.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed)))
    {
        END_OF_GRACE.set(Some(Instant::now() + GRACE));
    }
    if is_past(END_OF_GRACE.get()) || is_past(DEADLINE.get()) {
        HAS_CUT.set(true);
    }
    HAS_CUT.get()
}
