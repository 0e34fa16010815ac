//! A count of what the controller itself has done that could change a host, such as a lookup that runs a command.
//!
//! Whatever is cached about a host holds only while the count stands still.

use std::sync::atomic::{AtomicU64, Ordering};

static COUNT: AtomicU64 = AtomicU64::new(0);

pub fn count() -> u64 {
    COUNT.load(Ordering::SeqCst)
}

/// Counts before `work` and after it, so that nothing that was cached meanwhile holds either.
pub fn during<T>(work: impl FnOnce() -> T) -> T {
    COUNT.fetch_add(1, Ordering::SeqCst);
    let result = work();
    COUNT.fetch_add(1, Ordering::SeqCst);
    result
}
