//! Memory that the versions of a growing list share.
//!
//! Each version sees a range of the slots. The longest may take free slots at either end, which no other version sees, so
//! nothing that can be read is ever written. A crate's persistent vector could not be read as a slice, and would keep a
//! few KB for each version that `register` holds.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::positions::Positions;
use crate::value::Value;

struct Buffer {
    slots: Box<[UnsafeCell<Value>]>,
    /// The slots that have been written. It only grows.
    taken: Mutex<Range<usize>>,
    positions: Mutex<Positions>,
}

// SAFETY: a slot is written only under the lock of `taken` and while it is outside that range, and read only through a
// `Window`, whose range is inside it.
unsafe impl Sync for Buffer {}

/// One version of the list.
pub struct Window {
    buffer: Arc<Buffer>,
    range: Range<usize>,
}

impl Window {
    /// Both parts, with room to grow by a quarter at each end.
    pub fn new(first: &[Value], second: &[Value]) -> Self {
        let length = first.len() + second.len();
        let room = || std::iter::repeat_n(Value::None, length / 4);
        let slots = room().chain(first.iter().chain(second).cloned()).chain(room()).map(UnsafeCell::new).collect();
        let range = length / 4..length / 4 + length;
        Self { buffer: Arc::new(Buffer { slots, taken: range.clone().into(), positions: Mutex::default() }), range }
    }

    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.buffer) > 1
    }

    pub fn items(&self) -> &[Value] {
        let slots = &self.buffer.slots[self.range.clone()];
        // SAFETY: these slots are taken, so they are never written again, and a cell has the layout of its content.
        unsafe { std::slice::from_raw_parts(slots.as_ptr().cast(), slots.len()) }
    }

    /// `None` if there is no room, or another version has taken it.
    pub fn extended(&self, before: &[Value], after: &[Value]) -> Option<Self> {
        let range = self.range.start.checked_sub(before.len())?..self.range.end + after.len();
        let mut taken = self.buffer.taken.lock();
        let is_free = (before.is_empty() || taken.start == self.range.start)
            && (after.is_empty() || taken.end == self.range.end)
            && range.end <= self.buffer.slots.len();
        if !is_free {
            return None;
        }
        for (index, item) in (range.start..).zip(before).chain((self.range.end..).zip(after)) {
            // SAFETY: the slot is outside `taken`, whose lock is held, so nothing else refers to it.
            unsafe { *self.buffer.slots[index].get() = item.clone() };
        }
        *taken = taken.start.min(range.start)..taken.end.max(range.end);
        Some(Self { buffer: self.buffer.clone(), range })
    }

    /// The index that all versions share, and the position of this one's first item.
    pub fn positions(&self) -> (&Mutex<Positions>, usize) {
        (&self.buffer.positions, self.range.start)
    }
}
