//! The mapping of a `Value`, which keeps its keys in order as Python's `dict` does.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::{Equivalent, IndexMap};

use super::Value;
use crate::diagnostic::Origin;

type Entries = IndexMap<Value, Value, foldhash::fast::RandomState>;

/// An ordered map. Clones share their entries until one of them is changed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Map(Arc<Entries>);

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

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(&StrKey(name))
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Value> {
        self.entries_mut().get_mut(&StrKey(name))
    }

    pub fn get_by_value(&self, key: &Value) -> Option<&Value> {
        self.0.get(key)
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
        self.0.get_key_value(&StrKey(name))?.0.origin()
    }

    /// A key that is already there keeps its position, as in Python, but takes the new key's origin.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        use indexmap::map::MutableKeys;
        let (key, value, entries) = (key.into(), value.into(), self.entries_mut());
        match entries.get_full_mut2(&key) {
            Some((_, old_key, old_value)) => {
                if matches!(key, Value::Str(_)) {
                    *old_key = key;
                }
                Some(std::mem::replace(old_value, value))
            }
            None => entries.insert(key, value),
        }
    }

    pub fn with(mut self, key: impl Into<Value>, value: impl Into<Value>) -> Self {
        self.insert(key, value);
        self
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        let index = self.0.get_index_of(&StrKey(name))?;
        self.entries_mut().shift_remove_index(index).map(|(_, value)| value)
    }

    pub fn remove_by_value(&mut self, key: &Value) -> Option<Value> {
        self.entries_mut().shift_remove(key)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Value, &Value) -> bool) {
        self.entries_mut().retain(|key, value| keep(key, value));
    }

    pub fn iter(&self) -> indexmap::map::Iter<'_, Value, Value> {
        self.0.iter()
    }

    pub fn keys(&self) -> indexmap::map::Keys<'_, Value, Value> {
        self.0.keys()
    }

    pub fn values(&self) -> indexmap::map::Values<'_, Value, Value> {
        self.0.values()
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
            self.insert(key.clone(), value.clone());
        }
    }

    /// Like [`Map::update`], but two maps under one key are merged too.
    pub fn merge(&mut self, other: &Self) {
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

    fn entries_mut(&mut self) -> &mut Entries {
        Arc::make_mut(&mut self.0)
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self(Arc::new(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect()))
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = indexmap::map::Iter<'a, Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
