//! The ways in which reaching a host can fail.

use base::diagnostic::Diagnostic;

#[derive(Clone, Debug)]
pub enum Error {
    /// The host could not be reached, or was lost.
    Unreachable(Diagnostic),
    /// The host is there, but the task could not run or finish.
    Failed(Diagnostic),
    /// The call's deadline passed. Its commands were stopped.
    TimedOut,
    /// The run was interrupted before the call could change anything.
    Interrupted,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<Diagnostic> for Error {
    fn from(error: Diagnostic) -> Self {
        Self::Failed(error)
    }
}
