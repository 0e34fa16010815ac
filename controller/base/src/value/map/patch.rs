//! A long mapping as the changes to another, whose entries it shares.
//!
//! The changes are in persistent containers, so each version also shares most of those with the one before.

use std::hash::{BuildHasher, Hash};

use indexmap::Equivalent;
use rpds::{HashTrieMapSync, RedBlackTreeMapSync, VectorSync};

use super::{Map, SharedSeed, replace};
use crate::value::Value;

type Entry = (Value, Value);

pub struct Patch {
    /// It is no patch itself.
    base: Map,
    /// By their position in `base`.
    replaced: RedBlackTreeMapSync<usize, Entry>,
    added: VectorSync<Entry>,
    /// The position of each added key, by its hash or else the next free number. A `&str` can be looked up so.
    positions: HashTrieMapSync<u64, usize>,
    /// How often this very version has been changed.
    edits: usize,
    /// See [`Map::halves`].
    pub halves: Option<(Map, Map)>,
}

impl Patch {
    /// A new version of `map`.
    pub fn over(map: &Map) -> Self {
        let (base, replaced, added, positions) = match map.patch() {
            Some(old) => (old.base.clone(), old.replaced.clone(), old.added.clone(), old.positions.clone()),
            None => (map.clone(), Default::default(), Default::default(), Default::default()),
        };
        Self { base, replaced, added, positions, edits: 0, halves: None }
    }

    pub fn len(&self) -> usize {
        self.base.len() + self.added.len()
    }

    /// Whether changing it has cost more by now than a copy would have.
    pub fn is_worn(&self) -> bool {
        self.edits > self.len() / 8
    }

    pub fn entry(&self, position: usize) -> Option<(&Value, &Value)> {
        let own = match position.checked_sub(self.base.len()) {
            Some(index) => self.added.get(index),
            None => self.replaced.get(&position),
        };
        own.map(|(key, value)| (key, value)).or_else(|| self.base.entry(position))
    }

    /// The key's position, or else the number that it would get in `positions`.
    pub fn find(&self, key: &(impl Hash + Equivalent<Value>)) -> Result<usize, u64> {
        if let Some(position) = self.base.entries().and_then(|entries| entries.get_index_of(key)) {
            return Ok(position);
        }
        let mut number = SharedSeed.hash_one(key);
        while let Some(&position) = self.positions.get(&number) {
            if self.entry(position).is_some_and(|(other, _)| key.equivalent(other)) {
                return Ok(position);
            }
            number = number.wrapping_add(1);
        }
        Err(number)
    }

    pub fn insert(&mut self, key: Value, value: Value) -> Option<Value> {
        (self.edits, self.halves) = (self.edits + 1, None);
        let position = match self.find(&key) {
            Ok(position) => position,
            Err(number) => {
                self.positions.insert_mut(number, self.len());
                self.added.push_back_mut((key, value));
                return None;
            }
        };
        let mut entry = self.entry(position).map(|(key, value)| (key.clone(), value.clone()))?;
        let old = replace((&mut entry.0, &mut entry.1), key, value);
        match position.checked_sub(self.base.len()) {
            Some(index) => _ = self.added.set_mut(index, entry),
            None => self.replaced.insert_mut(position, entry),
        }
        Some(old)
    }
}
