//! A crash in a static runner or pack, which is built without unwinding to keep it small.
//!
//! A panic there ends the process. That fails the task as a killed runner does: the janitor cleans up, and the next
//! task gets a new runner.

use std::io::{IsTerminal, Write, stderr};
use std::panic::PanicHookInfo;

use sdk::{Failure, failure};

/// Sets what a panic does. `before_exit` is for other tasks that are under way.
pub fn set_hook(before_exit: impl Fn(Failure) + Send + Sync + 'static) {
    std::panic::set_hook(Box::new(move |panic| {
        // Where a panic unwinds, it becomes the task's result.
        if cfg!(panic = "abort") {
            sdk::note_crash();
            before_exit(describe(panic));
            // On a terminal, it would corrupt the stream.
            if !stderr().is_terminal() {
                _ = writeln!(stderr(), "{}", describe(panic).message());
            }
            // SAFETY: it only ends the process. An abort could leave a core file, with the task's secrets in it.
            unsafe { libc::_exit(101) }
        }
    }));
}

/// The panic's own message is left out, since it may quote a secret.
fn describe(panic: &PanicHookInfo) -> Failure {
    let place = panic.location().map(ToString::to_string).unwrap_or_default();
    failure!("The module crashed at {place}. This is a bug in errand. Please report it with the task's arguments.")
}

/// build.rs puts this in place of glibc's, which brings all of `scanf` with it. std calls it only in order to tell a
/// stack overflow from other faults.
#[cfg(all(panic = "abort", target_env = "gnu"))]
#[unsafe(no_mangle)]
extern "C" fn __wrap_pthread_getattr_np(_: libc::pthread_t, _: *mut libc::pthread_attr_t) -> libc::c_int {
    libc::ENOSYS
}
