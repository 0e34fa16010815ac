//! The items of a list or tuple.
//!
//! A list reads as a slice. Playbooks build long ones with `all + [item]`, a turn at a time, so [`List::joined`] shares
//! the long side and costs only as much as the short one.

mod buffer;
mod positions;

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use buffer::Window;
use parking_lot::Mutex;
use positions::Positions;

use super::{LONG, Summary, Value};

/// Clones share their items until one of them is changed.
#[derive(Clone)]
pub struct List(Arc<Body>);

struct Body {
    content: Content,
    summary: OnceLock<Summary>,
    positions: OnceLock<Box<Mutex<Positions>>>,
}

enum Content {
    Own(Vec<Value>),
    Shared(Window),
    Halves(Box<Halves>),
}

/// A long list that is finished, and a short one that is not. Most such lists are never read before they are finished,
/// which joins the two anew, so their items must not take the room at the long one's end.
struct Halves {
    first: List,
    second: List,
    together: OnceLock<Vec<Value>>,
}

impl List {
    fn of(content: Content, summary: OnceLock<Summary>) -> Self {
        Self(Arc::new(Body { content, summary, positions: OnceLock::new() }))
    }

    pub fn len(&self) -> usize {
        self.halves().map_or_else(|| self.deref().len(), |(first, second)| first.len() + second.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the two are clones of one list.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether something else holds most of its items too, so that it has cost little to make.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
            || match &self.0.content {
                Content::Own(_) => false,
                Content::Shared(window) => window.is_shared(),
                Content::Halves(_) => true,
            }
    }

    pub fn summary(&self) -> Summary {
        *self.0.summary.get_or_init(|| Summary::of_list(self))
    }

    /// Its items, followed by those of `second`.
    pub fn joined(&self, second: &Self) -> Self {
        if self.is_empty() || second.is_empty() {
            return if self.is_empty() { second } else { self }.clone();
        }
        let (long, short) = if self.len() >= second.len() { (self, second) } else { (second, self) };
        if long.len() < LONG {
            return [&self[..], second].concat().into();
        }
        let halves = |first: &Self, second| {
            Content::Halves(Box::new(Halves { first: first.clone(), second, together: OnceLock::new() }))
        };
        let content = match &long.0.content {
            Content::Halves(old) if long.is_same(self) && old.first.summary().is_finished() => {
                halves(&old.first, old.second.joined(second))
            }
            _ if long.summary().is_finished() && !short.summary().is_finished() => halves(self, second.clone()),
            Content::Shared(window) => {
                let grown = if long.is_same(self) { window.extended(&[], short) } else { window.extended(short, &[]) };
                Content::Shared(grown.unwrap_or_else(|| Window::new(self, second)))
            }
            _ => Content::Shared(Window::new(self, second)),
        };
        Self::of(content, self.summary().with(second.summary()).into())
    }

    /// The lists that this was joined from, if only one of them is finished.
    pub fn halves(&self) -> Option<(&Self, &Self)> {
        if let Content::Halves(halves) = &self.0.content { Some((&halves.first, &halves.second)) } else { None }
    }

    /// Whether an item equals `wanted`. `None` if the list is too short or too seldom searched to have an index.
    pub fn indexed_contains(&self, wanted: &Value) -> Option<bool> {
        let (positions, start) = self.positions()?;
        positions.lock().contains(self, start, wanted)
    }

    /// Whether it is long, and no item occurs twice. Such a list has an index from now on.
    pub fn is_long_set(&self) -> bool {
        self.positions().is_some_and(|(positions, start)| positions.lock().are_distinct(self, start))
    }

    fn positions(&self) -> Option<(&Mutex<Positions>, usize)> {
        match &self.0.content {
            _ if self.len() < LONG => None,
            Content::Shared(window) => Some(window.positions()),
            _ => Some((self.0.positions.get_or_init(Box::default), 0)),
        }
    }

    pub fn change<T>(&mut self, change: impl FnOnce(&mut Vec<Value>) -> T) -> T {
        if let Some(Body { content: Content::Own(items), summary, positions }) = Arc::get_mut(&mut self.0) {
            (*summary, *positions) = Default::default();
            return change(items);
        }
        let mut items = self.to_vec();
        let result = change(&mut items);
        *self = items.into();
        result
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        match &self.0.content {
            Content::Own(items) => items,
            Content::Shared(window) => window.items(),
            Content::Halves(halves) => halves.together.get_or_init(|| [&halves.first[..], &halves.second].concat()),
        }
    }
}

impl Default for List {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl From<Vec<Value>> for List {
    fn from(items: Vec<Value>) -> Self {
        Self::of(Content::Own(items), OnceLock::new())
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        self.is_same(other) || **self == **other
    }
}

impl fmt::Debug for List {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.deref().fmt(formatter)
    }
}
