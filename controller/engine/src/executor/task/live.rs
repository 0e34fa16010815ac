//! `--live`: a command's output becomes an event for each line.

use std::cell::RefCell;

use super::context::TaskContext;
use crate::executor::event::Event;

/// A line that never ends is shown in pieces of this size.
const LONGEST_LINE: usize = 1 << 20;

pub struct LiveLines<'a> {
    context: &'a TaskContext<'a>,
    /// What stdout and stderr have said since their last line ended.
    begun: RefCell<[Vec<u8>; 2]>,
}

impl<'a> LiveLines<'a> {
    pub fn new(context: &'a TaskContext<'a>) -> Self {
        Self { context, begun: RefCell::default() }
    }

    pub fn take(&self, is_stderr: bool, chunk: &[u8]) {
        let line = &mut self.begun.borrow_mut()[usize::from(is_stderr)];
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if line.ends_with(b"\n") || line.len() >= LONGEST_LINE {
                self.emit(is_stderr, &std::mem::take(line));
            }
        }
    }

    pub fn finish(&self) {
        for (is_stderr, line) in [false, true].into_iter().zip(self.begun.take()).filter(|(_, line)| !line.is_empty()) {
            self.emit(is_stderr, &line);
        }
    }

    fn emit(&self, is_stderr: bool, line: &[u8]) {
        let line = String::from_utf8_lossy(line);
        let line = line.trim_end_matches(['\r', '\n']);
        self.context.run().emit(Event::Output {
            task: self.context.info,
            host: &self.context.host.name,
            is_stderr,
            line,
        });
    }
}
