//! `--live`: a command's output becomes an event for each line.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use super::context::TaskContext;
use crate::executor::event::Event;

/// A line that never ends is shown in pieces of this size.
const LONGEST_LINE: usize = 1 << 20;
/// A line that a program rewrites, after a carriage return, is shown at most this often.
const PROGRESS_PAUSE: Duration = Duration::from_millis(100);

pub struct LiveLines<'a> {
    context: &'a TaskContext<'a>,
    /// For stdout and stderr.
    streams: RefCell<[Stream; 2]>,
}

#[derive(Default)]
struct Stream {
    /// What has come since the last line ended.
    begun: Vec<u8>,
    /// Set after a carriage return, to the text before it if that has not been shown.
    rewritten: Option<Option<Vec<u8>>>,
    progress_shown: Option<Instant>,
}

impl Stream {
    /// Takes text with no line end but at its end, and gives the line to show.
    fn take(&mut self, piece: &[u8]) -> Option<Vec<u8>> {
        let end = piece.last().filter(|byte| matches!(byte, b'\r' | b'\n'));
        self.begun.extend_from_slice(&piece[..piece.len() - usize::from(end.is_some())]);
        match end {
            Some(b'\r') if self.begun.is_empty() => None,
            Some(b'\r') => {
                let line = Some(std::mem::take(&mut self.begun));
                if self.progress_shown.is_some_and(|time| time.elapsed() < PROGRESS_PAUSE) {
                    self.rewritten = Some(line);
                    return None;
                }
                (self.rewritten, self.progress_shown) = (Some(None), Some(Instant::now()));
                line
            }
            None if self.begun.len() < LONGEST_LINE => None,
            _ => self.end_line(),
        }
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        match self.rewritten.take() {
            Some(last) if self.begun.is_empty() => last,
            _ => Some(std::mem::take(&mut self.begun)),
        }
    }
}

impl<'a> LiveLines<'a> {
    pub fn new(context: &'a TaskContext<'a>) -> Self {
        Self { context, streams: RefCell::default() }
    }

    pub fn take(&self, is_stderr: bool, chunk: &[u8]) {
        let stream = &mut self.streams.borrow_mut()[usize::from(is_stderr)];
        for line in chunk.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')).filter_map(|piece| stream.take(piece)) {
            self.emit(is_stderr, &line);
        }
    }

    pub fn finish(&self) {
        for (is_stderr, mut stream) in [false, true].into_iter().zip(self.streams.take()) {
            stream.end_line().iter().filter(|line| !line.is_empty()).for_each(|line| self.emit(is_stderr, line));
        }
    }

    fn emit(&self, is_stderr: bool, line: &[u8]) {
        let line = &String::from_utf8_lossy(line);
        self.context.run().emit(Event::Output {
            task: self.context.info,
            host: &self.context.host.name,
            is_stderr,
            line,
        });
    }
}
