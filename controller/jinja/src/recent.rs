//! What was last made of long texts, so that hosts that all read and parse one file share one value.

use std::collections::VecDeque;
use std::ops::Range;

use base::diagnostic::Result;
use base::value::{Text, Value};
use parking_lot::Mutex;

/// A shorter text is not worth the search, and a longer one would keep too much memory.
const BYTES: Range<usize> = 2 << 10..2 << 20;
const KEPT: usize = 8;

pub struct Recent(Mutex<VecDeque<(Text, Value)>>);

impl Recent {
    pub const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    /// `make` must depend on nothing but the characters of the text.
    pub fn get(&self, text: &Text, make: impl FnOnce() -> Result<Value>) -> Result<Value> {
        if !BYTES.contains(&text.len()) {
            return make();
        }
        // Hosts that ask at the same time wait for the first.
        let mut recent = self.0.lock();
        if let Some((_, value)) = recent.iter().find(|(known, _)| known.as_str() == text.as_str()) {
            return Ok(value.clone());
        }
        let value = make()?;
        recent.truncate(KEPT - 1);
        recent.push_front((text.clone(), value.clone()));
        Ok(value)
    }
}
