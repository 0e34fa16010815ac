//! One attempt to log in, with either client: what it needs, and how it can fail.

use std::sync::Arc;

use base::diagnostic::Diagnostic;

use super::options::SshOptions;
use super::route::SshRoute;
use crate::connection::silence::KeepAlive;
use crate::connection::{Error, Stop};

/// Why one attempt to connect failed, by what may help.
pub enum LoginFailure {
    /// Another attempt may succeed, if `retries` allows one.
    Transient(Diagnostic),
    /// The server is turning connections away for now, so another attempt follows soon.
    Busy(Diagnostic),
    /// OpenSSH may succeed where ssh2 did not, for this reason.
    Unsupported(String, Diagnostic),
    /// No other attempt or client would help.
    Final(Error),
}

impl From<Error> for LoginFailure {
    fn from(error: Error) -> Self {
        if let Error::Unreachable(report) = error { Self::Transient(report) } else { Self::Final(error) }
    }
}

impl From<LoginFailure> for Error {
    fn from(refusal: LoginFailure) -> Self {
        match refusal {
            LoginFailure::Transient(report) | LoginFailure::Busy(report) => Self::Unreachable(report),
            LoginFailure::Unsupported(reason, report) => {
                Self::Unreachable(report.hint(format!("OpenSSH's ssh may succeed: {reason}.")))
            }
            LoginFailure::Final(error) => error,
        }
    }
}

impl LoginFailure {
    pub fn lasting(report: Diagnostic) -> Self {
        Self::Final(Error::Unreachable(report))
    }
}

pub fn failure(message: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("Failed to connect to the host via ssh: {message}"))
}

/// What both clients need in order to connect.
pub struct Attempt<'a> {
    pub host: &'a Arc<str>,
    pub route: &'a SshRoute,
    pub options: &'a SshOptions,
    pub keep_alive: KeepAlive,
    /// False when the user's own master connection may be what has gone silent.
    pub may_share_master: bool,
    pub stop: &'a Stop<'a>,
}
