//! A stream with its buffers, and the blocking reads that scripts are driven by.

use std::time::Duration;

use base::diagnostic::Diagnostic;
use launch::unread_output;

use crate::connection::{Error, Received, Result, Stop, Stream, TICK, Timeout, Wait, meter, silence};

/// The most that a host may print where it has nothing to say: before a marker, or on the runner's stderr.
pub const NOISE_LIMIT: usize = 1 << 20;

pub struct Pipe {
    stream: Box<dyn Stream>,
    pub received: Received,
    outgoing: Vec<u8>,
    sent: usize,
    /// Whether the last bytes to move went to the host. Its next ones then complete a round trip.
    is_asking: bool,
    /// A terminal mixes stderr into stdout, and cannot pass on the end of the input.
    pub is_terminal: bool,
}

impl Pipe {
    pub fn new(stream: Box<dyn Stream>, is_terminal: bool) -> Self {
        Self { stream, received: Received::default(), outgoing: Vec::new(), sent: 0, is_asking: false, is_terminal }
    }

    pub fn queue(&mut self, bytes: &[u8]) {
        self.outgoing.drain(..std::mem::take(&mut self.sent));
        self.outgoing.extend_from_slice(bytes);
    }

    /// Bytes queued and not yet sent.
    pub fn backlog(&self) -> usize {
        self.outgoing.len() - self.sent
    }

    /// Moves bytes both ways, and says whether any moved.
    pub fn pump<'a>(&mut self, wait: impl Into<Wait<'a>>) -> Result<bool> {
        let before = self.received.progress();
        let sent = self.stream.transfer(&self.outgoing[self.sent..], &mut self.received, wait.into())?;
        self.sent += sent;
        let arrived = self.received.progress().saturating_sub(before);
        self.is_asking |= sent > 0;
        let is_answered = arrived > 0 && std::mem::take(&mut self.is_asking);
        meter::note(|reading| {
            reading.sent += sent as u64;
            reading.received += arrived as u64;
            reading.round_trips += u64::from(is_answered);
        });
        if sent > 0 && self.backlog() == 0 {
            // Freed, or each of a thousand hosts would keep room for a whole runner.
            (self.outgoing, self.sent) = (Vec::new(), 0);
        }
        Ok(sent > 0 || self.received.progress() != before)
    }

    /// Pumps until `find` has something. `None` means that the command ended first.
    pub fn pump_until<T>(
        &mut self,
        silence_timeout: Duration,
        stop: &Stop,
        mut find: impl FnMut(&mut Self) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut timeout = Timeout::new(silence_timeout);
        loop {
            let found = find(self)?;
            if found.is_some() || self.received.exit.is_some() {
                return Ok(found);
            }
            stop.check()?;
            if self.pump(TICK)? {
                timeout.renew();
            } else if timeout.has_run_out() {
                return Err(silence::exceeded(silence_timeout));
            }
        }
    }

    /// The next line of stdout, without its end.
    pub fn read_line(&mut self, silence_timeout: Duration, stop: &Stop) -> Result<Option<String>> {
        self.pump_until(silence_timeout, stop, |pipe| match take_line(&mut pipe.received.stdout) {
            None => pipe.limit_noise().map(|()| None),
            line => Ok(line),
        })
    }

    pub fn limit_noise(&self) -> Result<()> {
        if self.received.progress() > NOISE_LIMIT {
            return Err(protocol_error(format!("over {} MiB of unexpected output", NOISE_LIMIT >> 20)));
        }
        Ok(())
    }

    /// The end of what the command said and nobody read, for an error message.
    pub fn unread_output(&self) -> String {
        unread_output(&self.received.stdout, &self.received.stderr)
    }

    pub fn close_input(&mut self) {
        self.stream.close_input();
    }

    /// Waits for the command to end, ignoring its output.
    pub fn await_exit(&mut self, stop: &Stop) {
        while self.received.exit.is_none() && stop.check().is_ok() && self.pump(TICK).is_ok() {
            self.received.stdout.clear();
            self.received.stderr.clear();
        }
    }
}

/// The first line if it is whole, without its end.
pub fn take_line(output: &mut Vec<u8>) -> Option<String> {
    let end = output.iter().position(|byte| *byte == b'\n')?;
    Some(String::from_utf8_lossy(&output.drain(..=end).as_slice()[..end]).into_owned())
}

pub fn protocol_error(what: impl std::fmt::Display) -> Error {
    let report = Diagnostic::new(format!("The host sent {what}."));
    Error::Failed(report.hint("Check that its login scripts are quiet, and that it has not been tampered with."))
}
