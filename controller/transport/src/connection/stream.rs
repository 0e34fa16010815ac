//! A running command's input and output.

use std::io;

use parking_lot::Mutex;

use super::error::Result;
use super::wait::Wait;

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
    /// If neither is possible at once, it waits.
    fn transfer(&mut self, outgoing: &[u8], received: &mut Received, wait: Wait) -> Result<usize>;

    fn close_input(&mut self);
}

/// Appends one read to `buffer`. The space for it is borrowed from a pool, so that an idle host holds none.
pub(super) fn read_once(source: &mut impl io::Read, buffer: &mut Vec<u8>) -> io::Result<usize> {
    static SPARE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());
    let spare = SPARE.lock().pop();
    let mut space = spare.unwrap_or_else(|| vec![0; 256 << 10]);
    let count = source.read(&mut space).inspect(|count| buffer.extend_from_slice(&space[..*count]));
    SPARE.lock().push(space);
    count
}
