//! An index of a list that is searched often, as by `host in groups.web` for every host.

use std::ops::Range;

use foldhash::HashMap;

use crate::value::Value;

/// Making the index costs about as much as reading the list this often.
const SEARCHES_WITHOUT_INDEX: usize = 4;

#[derive(Default)]
pub struct Positions {
    searches: usize,
    /// The positions that have been entered.
    covered: Range<usize>,
    /// Where each item is first and last.
    of_item: HashMap<Value, (usize, usize)>,
}

impl Positions {
    /// `items` begin at position `start`, and overlap those of every earlier call. `None` if they have to be read.
    pub fn contains(&mut self, items: &[Value], start: usize, wanted: &Value) -> Option<bool> {
        self.searches += 1;
        if self.searches <= SEARCHES_WITHOUT_INDEX {
            return None;
        }
        self.cover(items, start);
        let range = start..start + items.len();
        match self.of_item.get(wanted) {
            Some((first, last)) if *first < range.start && *last >= range.end => None,
            Some((first, last)) => Some(range.contains(first) || range.contains(last)),
            None => Some(false),
        }
    }

    /// False if an item may occur twice. From now on the index answers every search.
    pub fn are_distinct(&mut self, items: &[Value], start: usize) -> bool {
        self.searches = self.searches.max(SEARCHES_WITHOUT_INDEX);
        self.cover(items, start);
        self.of_item.len() == self.covered.len()
    }

    fn cover(&mut self, items: &[Value], start: usize) {
        let range = start..start + items.len();
        let covered = if self.covered.is_empty() { start..start } else { self.covered.clone() };
        for position in (range.start..covered.start).chain(covered.end..range.end) {
            let (first, last) = self.of_item.entry(items[position - start].clone()).or_insert((position, position));
            (*first, *last) = (position.min(*first), position.max(*last));
        }
        self.covered = covered.start.min(range.start)..covered.end.max(range.end);
    }
}
