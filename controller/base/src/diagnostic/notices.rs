//! Warnings and verbose lines. Any layer may raise them, and the command line decides where they go.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

use parking_lot::Mutex;

use super::Diagnostic;

#[derive(Clone, Copy)]
pub enum Notice<'a> {
    Warning(&'a Diagnostic),
    Deprecation(&'a Diagnostic),
    Trace {
        host: &'a str,
        message: &'a str,
    },
    Verbose(&'a str),
    /// What a plugin has printed.
    Relayed {
        text: &'a str,
        is_stderr: bool,
    },
}

type NoticeHandler = Box<dyn Fn(Notice) + Send + Sync>;

static HANDLER: OnceLock<NoticeHandler> = OnceLock::new();
/// Warnings that came before the handler was set, while the settings that say how to show them were still being read.
static EARLY_WARNINGS: Mutex<Vec<Diagnostic>> = Mutex::new(Vec::new());
static WARNINGS_RAISED: AtomicU64 = AtomicU64::new(0);
static VERBOSITY: AtomicU8 = AtomicU8::new(0);

/// The first handler stays for the life of the process.
pub fn set_notice_handler(handler: impl Fn(Notice) + Send + Sync + 'static) {
    _ = HANDLER.set(Box::new(handler));
    for warning in std::mem::take(&mut *EARLY_WARNINGS.lock()) {
        warn(warning);
    }
}

pub fn set_verbosity(level: u8) {
    VERBOSITY.store(level, Ordering::Relaxed);
}

/// The number of `-v` flags.
pub fn verbosity() -> u8 {
    VERBOSITY.load(Ordering::Relaxed)
}

/// Counts those that are not shown too.
pub fn warnings_raised() -> u64 {
    WARNINGS_RAISED.load(Ordering::Relaxed)
}

pub fn warn(warning: Diagnostic) {
    WARNINGS_RAISED.fetch_add(1, Ordering::Relaxed);
    match HANDLER.get() {
        Some(handler) => handler(Notice::Warning(&warning)),
        None => EARLY_WARNINGS.lock().push(warning),
    }
}

/// A warning about something that Ansible is phasing out. `deprecation_warnings = false` silences it.
pub fn deprecate(warning: Diagnostic) {
    WARNINGS_RAISED.fetch_add(1, Ordering::Relaxed);
    if let Some(handler) = HANDLER.get() {
        handler(Notice::Deprecation(&warning));
    }
}

/// What stands between the message of one of ansible-core's own deprecations and the release that ends the feature.
pub const REMOVAL: &str = " This feature will be removed from ansible-core version ";

/// For [`deprecate`].
pub fn deprecation(message: impl std::fmt::Display, version: &str) -> Diagnostic {
    Diagnostic::new(format!("{message}{REMOVAL}{version}."))
}

/// Shows what a plugin has printed.
pub fn relay(text: &str, is_stderr: bool) {
    if let Some(handler) = HANDLER.get() {
        handler(Notice::Relayed { text, is_stderr });
    }
}

/// A line that is shown with at least `level` times `-v`.
pub fn verbose(level: u8, message: impl FnOnce() -> String) {
    if verbosity() >= level
        && let Some(handler) = HANDLER.get()
    {
        handler(Notice::Verbose(&message()));
    }
}

/// A step on the way to `host`, shown from `-vvv`. It must hold no password and no module argument.
pub fn trace(host: &str, message: impl FnOnce() -> String) {
    if verbosity() >= 3
        && let Some(handler) = HANDLER.get()
    {
        handler(Notice::Trace { host, message: &message() });
    }
}
