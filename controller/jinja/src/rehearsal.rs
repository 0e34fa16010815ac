//! Rendering ahead of time, which must have no effect.

use std::cell::Cell;

use base::diagnostic::{self, Diagnostic, Result};
use base::value::{Text, Value};

use super::tracking::{self, Reads};

thread_local! {
    static IS_REHEARSING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` without its warnings. `None` if it rendered something that could turn out otherwise next time.
pub fn rehearse<T>(work: impl FnOnce() -> T) -> Option<T> {
    let (before, was_rehearsing) = (Reads::now(), IS_REHEARSING.replace(true));
    let result = diagnostic::silently(work);
    IS_REHEARSING.set(was_rehearsing);
    (!before.impure_since()).then_some(result)
}

/// Stands for a value that is not known ahead of time. A rehearsal that reads it gives up, as it does at the clock.
pub fn unknown_yet() -> Value {
    Text::authored("{{ now() }}", None).into()
}

pub(super) fn is_rehearsing() -> bool {
    IS_REHEARSING.get()
}

/// Makes a call that could change the world, except in a rehearsal.
pub(super) fn with_effects<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    tracking::note_impure();
    if IS_REHEARSING.get() {
        return Err(Diagnostic::new("This cannot be done ahead of time."));
    }
    base::effects::during(call)
}
