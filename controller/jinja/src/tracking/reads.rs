//! Counts the reads of secrets, and of things that may differ next time.
//!
//! The counts only grow. Comparing them before and after some work tells what its result depends on.

use super::RENDER;

#[derive(Clone, Copy, Default)]
pub struct Reads {
    impure: u64,
    secret: u64,
}

impl Reads {
    pub fn now() -> Self {
        RENDER.with_borrow(|render| render.reads)
    }

    pub fn has_impure_since(self, before: Self) -> bool {
        self.impure != before.impure
    }

    pub fn has_secret_since(self, before: Self) -> bool {
        self.secret != before.secret
    }
}

/// The result may differ next time: it is random, or comes from the clock, a file or a command.
pub fn note_impure() {
    RENDER.with_borrow_mut(|render| render.reads.impure += 1);
}

/// Something from the vault was read, so what is being computed may reveal it.
pub fn note_secret() {
    RENDER.with_borrow_mut(|render| render.reads.secret += 1);
}
