//! Why a request got no answer, in Python's words, since playbooks test them.

use std::io;

use sdk::prelude::*;

/// Ansible words each kind in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request did not get through.
    Unsent,
    /// It went out, and no answer came.
    Unanswered,
    /// A certificate, a key or the list of ciphers is of no use.
    Setup,
    /// HTTP cannot carry the URL.
    BadUrl,
    /// The request could not be made up. Modules fail with the bare reason.
    Invalid,
}

#[derive(Debug)]
pub struct HttpError {
    pub kind: ErrorKind,
    pub reason: String,
    pub hint: Option<String>,
}

pub type HttpResult<T> = std::result::Result<T, HttpError>;

impl HttpError {
    pub(crate) fn new(kind: ErrorKind, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into(), hint: None }
    }

    pub(crate) fn io(kind: ErrorKind, error: &io::Error) -> Self {
        Self::new(kind, describe(error))
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

/// As Python prints the exception.
impl std::fmt::Display for HttpError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.kind {
            ErrorKind::Unsent => write!(formatter, "<urlopen error {}>", self.reason),
            _ => formatter.write_str(&self.reason),
        }
    }
}

impl From<HttpError> for Failure {
    fn from(error: HttpError) -> Self {
        let failure = match error.kind {
            ErrorKind::Unsent => failure!("Request failed: {error}"),
            ErrorKind::Unanswered | ErrorKind::Setup => failure!("Connection failure: {error}"),
            ErrorKind::BadUrl => failure!("An unknown error occurred: {error}"),
            ErrorKind::Invalid => failure!("{error}").with(fields! { status: -1 }),
        };
        error.hint.into_iter().fold(failure, Failure::hint)
    }
}

pub fn describe(error: &io::Error) -> String {
    let text = sdk::describe_io_error(error);
    if let Some(why) = text.strip_prefix("failed to lookup address information: ") {
        let numbers = [("Temporary", -3), ("No address", -5)];
        let number = numbers.iter().find(|(start, _)| why.starts_with(start)).map_or(-2, |(_, number)| *number);
        return format!("[Errno {number}] {why}");
    }
    match (error.kind(), error.raw_os_error()) {
        (io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut, _) => "timed out".into(),
        (_, Some(number)) => format!("[Errno {number}] {text}"),
        _ => text,
    }
}
