//! Bounds, far above real use, that turn a runaway template into an error.
//!
//! These hold for one value or one template. Those for a whole render (depth, steps and memory) are in `tracking`.

use base::diagnostic::{Diagnostic, Result};

use super::tracking;

/// Operators and filters applied to each other in one expression, and containers inside each other.
pub const NESTING: usize = 1000;
pub const TOKENS_PER_TAG: usize = 100_000;
pub const ELIF_TAGS: usize = 20_000;
pub const TEXT_BYTES: usize = 128 << 20;
/// One list or mapping, written out.
const HELD_TEXT_BYTES: usize = 256 << 20;
pub const ITEMS: usize = 4_000_000;

/// Call this before building a string of that size.
pub fn check_text(bytes: usize) -> Result<()> {
    if bytes <= TEXT_BYTES {
        return tracking::check_memory();
    }
    Err(Diagnostic::new(format!("The template builds text beyond the limit of {} MiB.", TEXT_BYTES >> 20)))
}

pub fn check_held_text(bytes: usize) -> Result<()> {
    if bytes <= HELD_TEXT_BYTES {
        return Ok(());
    }
    Err(Diagnostic::new(format!(
        "A list or mapping is larger as text than the limit of {} MiB.",
        HELD_TEXT_BYTES >> 20
    )))
}

/// Call this before building a list of that size.
pub fn check_items(count: usize) -> Result<()> {
    if count <= ITEMS {
        return tracking::check_memory();
    }
    Err(Diagnostic::new(format!("The template builds a list beyond the limit of {ITEMS} items.")))
}

pub fn check_nesting(depth: usize) -> Result<()> {
    if depth <= NESTING {
        return Ok(());
    }
    Err(Diagnostic::new("maximum recursion depth exceeded")
        .context("Recursive loop detected in template")
        .note(format!("The nesting goes beyond the limit of {NESTING} levels."), None)
        .hint("Look for a list or mapping that contains itself, or split the expression."))
}
