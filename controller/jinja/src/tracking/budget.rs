//! How much work and memory one render may use, and whether it must stop now.

use std::time::Instant;

use base::diagnostic::{Diagnostic, Result};

use super::{RENDER, Render};
use crate::memory;

/// Calls, and the work on large values.
const MAX_STEPS: usize = 5_000_000;
/// How many turns of a loop count as one step. Joining two lists takes millions of turns that do next to nothing.
pub(super) const STEP: usize = 8;
/// All that one render holds at a time.
const MAX_MEMORY_BYTES: isize = 640 << 20;

#[derive(Default)]
pub(super) struct Budget {
    turns: usize,
    /// What the thread held that does not count.
    memory_base: isize,
    /// When an interrupt ends this render.
    end_of_grace: Option<Instant>,
    /// Once a limit is passed nothing more is rendered, since errors can be held back and the work retried.
    exhausted: Option<Diagnostic>,
}

impl Budget {
    pub(super) fn start(&mut self) {
        self.memory_base = memory::held();
    }

    /// Fails the rest of the render, with the first error that did so.
    pub(super) fn exhaust(&mut self, error: Diagnostic) -> Diagnostic {
        self.turns = usize::MAX;
        self.exhausted.get_or_insert(error).clone()
    }
}

impl Render {
    pub(super) fn spend(&mut self, turns: usize) -> Result<()> {
        if self.control.must_stop(&mut self.budget.end_of_grace) {
            return Err(Diagnostic::new("The render was cut short."));
        }
        self.budget.turns = self.budget.turns.saturating_add(turns);
        if self.budget.turns <= MAX_STEPS * STEP {
            return self.check_memory();
        }
        let message = format!("The template takes more than the limit of {MAX_STEPS} steps.");
        Err(self.budget.exhaust(Diagnostic::new(message).hint("Look for loops inside loops over large lists.")))
    }

    fn check_memory(&mut self) -> Result<()> {
        if self.depth == 0 || memory::held().wrapping_sub(self.budget.memory_base) <= MAX_MEMORY_BYTES {
            return Ok(());
        }
        let message = format!("The template takes more than the limit of {} MiB of memory.", MAX_MEMORY_BYTES >> 20);
        let hint = "Look for variables or loops that multiply a large value.";
        Err(self.budget.exhaust(Diagnostic::new(message).hint(hint)))
    }
}

/// Counts work. Fails if the render is past a limit, or has to stop.
pub fn spend(steps: usize) -> Result<()> {
    spend_turns(steps.saturating_mul(STEP))
}

/// Like [`spend`], for work that costs no more than a turn of a loop.
pub fn spend_turns(turns: usize) -> Result<()> {
    RENDER.with_borrow_mut(|render| render.spend(turns))
}

/// A lookup with `errors='ignore'` swallows any error, which must not leave a partial result that passes for whole.
pub fn check_complete() -> Result<()> {
    spend(0)
}

pub fn check_memory() -> Result<()> {
    RENDER.with_borrow_mut(Render::check_memory)
}

/// For what is kept for the whole run, and grows only with the author's text.
pub fn outside_memory_limit<T>(work: impl FnOnce() -> T) -> T {
    let before = memory::held();
    let result = work();
    let kept = memory::held().wrapping_sub(before);
    RENDER.with_borrow_mut(|render| render.budget.memory_base = render.budget.memory_base.wrapping_add(kept));
    result
}
