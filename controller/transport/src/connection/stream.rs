//! A running command's input and output, and the ways in which reaching it can fail.

use std::cell::RefCell;
use std::io;
use std::time::Duration;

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

/// What a command's standard descriptors lead to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wiring {
    Pipes,
    /// A terminal that will be typed at.
    Terminal,
    /// A terminal with the usual settings, at which nothing is typed.
    Screen,
}

/// What a command has said so far.
#[derive(Default)]
pub struct Received {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Set once it has ended and all its output is here. Death by a signal is 128 plus its number, or 255.
    pub exit: Option<i32>,
}

impl Received {
    /// Changes whenever anything arrives.
    pub fn progress(&self) -> usize {
        self.stdout.len() + self.stderr.len() + usize::from(self.exit.is_some())
    }
}

/// Dropping it ends the command's input and gives up on its output.
pub trait Stream: Send {
    /// Sends what it can of `outgoing`, and returns how much that was. Appends a bounded amount to `received`.
    /// If neither is possible at once, it waits for at most `wait`, or until this thread's waker is woken.
    fn transfer(&mut self, outgoing: &[u8], received: &mut Received, wait: Duration) -> Result<usize>;

    fn close_input(&mut self);
}

/// Appends one read to `buffer`. The scratch space belongs to the thread, so that an idle host holds none.
pub(super) fn read_once(source: &mut impl io::Read, buffer: &mut Vec<u8>) -> io::Result<usize> {
    thread_local!(static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; 256 << 10]));
    SCRATCH.with_borrow_mut(|scratch| {
        let count = source.read(scratch)?;
        buffer.extend_from_slice(&scratch[..count]);
        Ok(count)
    })
}

impl From<Diagnostic> for Error {
    fn from(error: Diagnostic) -> Self {
        Self::Failed(error)
    }
}
