//! A count of all that this run has done that may have changed a host: a module's effects, a bare command, a request
//! whose fate is unknown, or a lookup that ran a program on the controller.
//!
//! Whatever is cached about any host holds only while the count stands still. It is one count for all hosts, since two
//! names may be one machine, or share a disk.

use std::sync::atomic::{AtomicU64, Ordering};

static COUNT: AtomicU64 = AtomicU64::new(0);
static COUNT_FOR_LOGINS: AtomicU64 = AtomicU64::new(0);

pub fn count() -> u64 {
    COUNT.load(Ordering::SeqCst)
}

/// Leaves out what is known to have changed no login.
pub fn count_for_logins() -> u64 {
    COUNT_FOR_LOGINS.load(Ordering::SeqCst)
}

pub fn note() {
    COUNT_FOR_LOGINS.fetch_add(1, Ordering::SeqCst);
    note_sparing_logins();
}

pub fn note_sparing_logins() {
    COUNT.fetch_add(1, Ordering::SeqCst);
}

/// Counts before `work` and after it, so that nothing that was cached meanwhile holds either.
pub fn during<T>(work: impl FnOnce() -> T) -> T {
    note();
    let result = work();
    note();
    result
}
