//! The limit on open files: raised for errand, and as it was for the programs that errand starts.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Set only if the limit was raised.
static ORIGINAL: OnceLock<Rlimit> = OnceLock::new();

pub fn raise_limit() {
    let original = getrlimit(Resource::Nofile);
    // Some systems allow less than their hard limit says.
    for wanted in [1 << 20, 10_240] {
        let current = Some(original.maximum.unwrap_or(wanted).min(wanted));
        if original.current.is_none() || current <= original.current {
            return;
        }
        if setrlimit(Resource::Nofile, Rlimit { current, ..original }).is_ok() {
            _ = ORIGINAL.set(original);
            return;
        }
    }
}

pub fn limit() -> usize {
    getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}

/// A command that runs under the original limit. Programs that use `select` break under a higher one.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    if let Some(&original) = ORIGINAL.get() {
        // SAFETY: the closure makes one system call.
        unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Nofile, original)?)) };
    }
    command
}
