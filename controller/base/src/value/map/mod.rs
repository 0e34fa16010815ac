//! The mapping of a `Value`, which keeps its keys in order as Python's `dict` does.

mod patch;

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use foldhash::fast::RandomState;
use indexmap::map::{MutableKeys, RawEntryApiV1};
use indexmap::{Equivalent, IndexMap};
use patch::Patch;

use super::{LONG, Summary, Value};
use crate::diagnostic::Origin;

type Entries = IndexMap<Value, Value, SharedSeed>;

/// Random for each run, and the same for all mappings, so that a [`HashedName`] fits them all.
#[derive(Clone, Copy, Default)]
struct SharedSeed;

impl BuildHasher for SharedSeed {
    type Hasher = <RandomState as BuildHasher>::Hasher;

    fn build_hasher(&self) -> Self::Hasher {
        static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        SEED.build_hasher()
    }
}

/// A name that is looked up in many mappings.
pub struct HashedName<'a>(&'a str, u64);

impl<'a> HashedName<'a> {
    pub fn new(name: &'a str) -> Self {
        Self(name, SharedSeed.hash_one(name))
    }
}

/// An ordered map. Clones share their entries. A short one is copied when it is changed, and a long one is patched.
#[derive(Clone, Default)]
pub struct Map(Option<Arc<Body>>);

struct Body {
    content: Content,
    summary: OnceLock<Summary>,
}

enum Content {
    Own(Entries),
    Patched(Box<Patch>),
}

/// Finds a string key without building a `Value`.
struct StrKey<'a>(&'a str);

impl Hash for StrKey<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl Equivalent<Value> for StrKey<'_> {
    fn equivalent(&self, key: &Value) -> bool {
        key.as_str() == Some(self.0)
    }
}

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    /// With room for this many entries.
    pub fn with_capacity(capacity: usize) -> Self {
        Self::of(Content::Own(Entries::with_capacity_and_hasher(capacity, SharedSeed)))
    }

    fn of(content: Content) -> Self {
        Self(Some(Arc::new(Body { content, summary: OnceLock::new() })))
    }

    fn entries(&self) -> Option<&Entries> {
        if let Content::Own(entries) = &self.0.as_ref()?.content { Some(entries) } else { None }
    }

    fn patch(&self) -> Option<&Patch> {
        if let Content::Patched(patch) = &self.0.as_ref()?.content { Some(patch) } else { None }
    }

    fn entry(&self, position: usize) -> Option<(&Value, &Value)> {
        match &self.0.as_ref()?.content {
            Content::Own(entries) => entries.get_index(position),
            Content::Patched(patch) => patch.entry(position),
        }
    }

    fn find(&self, key: &(impl Hash + Equivalent<Value>)) -> Option<(&Value, &Value)> {
        match &self.0.as_ref()?.content {
            Content::Own(entries) => entries.get_key_value(key),
            Content::Patched(patch) => patch.entry(patch.find(key).ok()?),
        }
    }

    pub fn len(&self) -> usize {
        self.entries().map_or_else(|| self.patch().map_or(0, Patch::len), Entries::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the two are clones of one mapping.
    pub fn is_same(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    pub fn summary(&self) -> Summary {
        let count = || Summary::of_map(self.iter(), |key| self.is_shared_by_hosts(key));
        self.0.as_ref().map_or_else(count, |body| *body.summary.get_or_init(count))
    }

    /// All hosts have the same `groups`. Counted for each, a list of their variables would grow with their number squared.
    pub fn is_shared_by_hosts(&self, key: &Value) -> bool {
        key.as_str() == Some("groups") && self.contains("inventory_hostname")
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        Some(self.find(&StrKey(name))?.1)
    }

    pub fn get_hashed(&self, HashedName(name, hash): &HashedName) -> Option<&Value> {
        let Some(entries) = self.entries() else { return self.get(name) };
        Some(entries.raw_entry_v1().from_hash(*hash, |key| key.as_str() == Some(name))?.1)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Value> {
        self.get(name)?;
        self.entries_mut().get_mut(&StrKey(name))
    }

    pub fn get_by_value(&self, key: &Value) -> Option<&Value> {
        Some(self.find(key)?.1)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Whether the entry is there and true, as Python sees it.
    pub fn flag(&self, name: &str) -> bool {
        self.get(name).is_some_and(Value::is_truthy)
    }

    /// Where the author wrote the key `name`.
    pub fn key_origin(&self, name: &str) -> Option<Origin> {
        self.find(&StrKey(name))?.0.origin()
    }

    /// A key that is already there keeps its position, as in Python, but takes the new key's origin.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        self.insert_values(key.into(), value.into())
    }

    fn insert_values(&mut self, key: Value, value: Value) -> Option<Value> {
        if self.len() < LONG {
            return insert_into(self.entries_mut(), key, value);
        }
        let summary = self.summary_with(&key, &value);
        if self.0.as_mut().and_then(Arc::get_mut).is_none() {
            *self = Self::of(Content::Patched(Patch::over(self).into()));
        } else if self.patch().is_some_and(Patch::is_worn) {
            self.entries_mut();
        }
        let body = self.0.as_mut().and_then(Arc::get_mut)?;
        body.summary = summary.map_or_else(OnceLock::new, OnceLock::from);
        match &mut body.content {
            Content::Own(entries) => insert_into(entries, key, value),
            Content::Patched(patch) => patch.insert(key, value),
        }
    }

    /// The summary that it has after an insertion, if that follows from the one that it has now.
    fn summary_with(&self, key: &Value, value: &Value) -> Option<Summary> {
        let changes_what_is_shared = matches!(key.as_str(), Some("groups" | "inventory_hostname"));
        let summary = self.0.as_ref()?.summary.get().filter(|_| !changes_what_is_shared)?;
        let new = Summary::of_entry(key, value);
        match self.find(key) {
            Some((key, value)) => summary.replacing(Summary::of_entry(key, value), new),
            None => Some(summary.with(new)),
        }
    }

    pub fn with(mut self, key: impl Into<Value>, value: impl Into<Value>) -> Self {
        self.insert(key, value);
        self
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.get(name)?;
        self.entries_mut().shift_remove(&StrKey(name))
    }

    pub fn remove_by_value(&mut self, key: &Value) -> Option<Value> {
        self.entries_mut().shift_remove(key)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Value, &Value) -> bool) {
        if !self.is_empty() {
            self.entries_mut().retain(|key, value| keep(key, value));
        }
    }

    pub fn iter(&self) -> Iter<'_> {
        Iter { map: self, positions: 0..self.len() }
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator + Clone {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator + Clone {
        self.iter().map(|(_, value)| value)
    }

    /// The entries whose key is a string.
    pub fn named(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.iter().filter_map(|(key, value)| Some((key.as_str()?, value)))
    }

    /// Python's `dict.update`.
    pub fn update(&mut self, other: &Self) {
        if self.is_empty() {
            *self = other.clone();
            return;
        }
        for (key, value) in other {
            self.insert_values(key.clone(), value.clone());
        }
    }

    /// A copy that is updated with `changes`, and has [`Map::halves`] where that helps.
    pub fn updated(&self, changes: &Self) -> Self {
        let halves = match self.halves() {
            Some((old, earlier)) => Some((old.clone(), earlier.updated(changes))),
            None if self.len() >= LONG && self.summary().is_finished() && !changes.summary().is_finished() => {
                Some((self.clone(), changes.clone()))
            }
            None => None,
        };
        let mut updated = self.clone();
        updated.update(changes);
        if let Some(Body { content: Content::Patched(patch), .. }) = updated.0.as_mut().and_then(Arc::get_mut) {
            patch.halves = halves;
        }
        updated
    }

    /// The long, finished mapping that this was made from, and the changes to it. Only those need to be finished.
    pub fn halves(&self) -> Option<(&Self, &Self)> {
        self.patch()?.halves.as_ref().map(|(old, changes)| (old, changes))
    }

    /// Like [`Map::update`], but two maps under one key are merged too.
    pub fn merge(&mut self, other: &Self) {
        if self.is_empty() {
            return self.update(other);
        }
        for (key, value) in other {
            let merged = match (self.get_by_value(key), value) {
                (Some(Value::Map(old)), Value::Map(new)) => {
                    let mut merged = old.clone();
                    merged.merge(new);
                    Value::Map(merged)
                }
                _ => value.clone(),
            };
            self.insert(key.clone(), merged);
        }
    }

    /// Entries that no other mapping shares.
    fn entries_mut(&mut self) -> &mut Entries {
        if !matches!(self.0.as_mut().and_then(Arc::get_mut), Some(Body { content: Content::Own(_), .. })) {
            let copy = || self.iter().map(|(key, value)| (key.clone(), value.clone())).collect();
            *self = Self::of(Content::Own(self.entries().map_or_else(copy, Entries::clone)));
        }
        let Some(Body { content: Content::Own(entries), summary }) = self.0.as_mut().and_then(Arc::get_mut) else {
            unreachable!("they have just been copied")
        };
        summary.take();
        entries
    }
}

fn insert_into(entries: &mut Entries, key: Value, value: Value) -> Option<Value> {
    match entries.get_full_mut2(&key) {
        Some((_, old_key, old_value)) => Some(replace((old_key, old_value), key, value)),
        None => entries.insert(key, value),
    }
}

/// Gives the old value.
fn replace((old_key, old_value): (&mut Value, &mut Value), key: Value, value: Value) -> Value {
    if matches!(key, Value::Str(_)) {
        *old_key = key;
    }
    std::mem::replace(old_value, value)
}

#[derive(Clone)]
pub struct Iter<'a> {
    map: &'a Map,
    positions: Range<usize>,
}

impl<'a> Iterator for Iter<'a> {
    type Item = (&'a Value, &'a Value);

    fn next(&mut self) -> Option<Self::Item> {
        self.map.entry(self.positions.next()?)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.positions.size_hint()
    }
}

impl DoubleEndedIterator for Iter<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.map.entry(self.positions.next_back()?)
    }
}

impl ExactSizeIterator for Iter<'_> {}

/// The order does not count.
impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.is_same(other)
            || (self.len() == other.len() && self.iter().all(|(key, value)| other.get_by_value(key) == Some(value)))
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_map().entries(self).finish()
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let entries: Entries = entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        if entries.is_empty() { Self::new() } else { Self::of(Content::Own(entries)) }
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
