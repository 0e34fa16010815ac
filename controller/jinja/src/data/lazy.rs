//! A stored list or mapping whose parts are rendered when they are first read.
//!
//! As in Ansible, a template may read `users[0].name` even if another part of `users` is undefined, costly or secret.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use base::diagnostic::Result;
use base::value::{Object, Value};
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::position::position;
use crate::tracking::Memo;

/// What a lazy container needs from the templar that made it.
pub trait Opener: Send + Sync {
    /// A stored value as a template sees it. `name` is the variable that it is part of.
    fn open_part(self: Arc<Self>, name: Option<&Arc<str>>, stored: &Value) -> Value;
}

pub struct Lazy {
    stored: Value,
    opener: Arc<dyn Opener>,
    /// The variable that this is part of.
    name: Option<Arc<str>>,
    /// By key or position. `None` stands for all parts together.
    memos: Mutex<HashMap<Option<Value>, Memo>>,
    was_searched: AtomicBool,
    /// Present if the list holds nothing but plain scalars.
    index_of_items: OnceLock<Option<HashSet<Value>>>,
}

impl Lazy {
    pub fn wrap(opener: Arc<dyn Opener>, name: Option<&Arc<str>>, stored: &Value) -> Value {
        super::object(Self {
            stored: stored.clone(),
            opener,
            name: name.cloned(),
            memos: Mutex::default(),
            was_searched: AtomicBool::new(false),
            index_of_items: OnceLock::new(),
        })
    }

    /// Whether opening this stored value is work, or gives something else than the value.
    pub fn defers(stored: &Value) -> bool {
        match stored {
            Value::Str(text) => text.is_vaulted() || text.is_template(),
            Value::List(_) | Value::Tuple(_) | Value::Map(_) | Value::Vaulted(_) => true,
            _ => false,
        }
    }

    pub fn stored(&self) -> &Value {
        &self.stored
    }

    /// What is stored, and what has been rendered of it.
    pub fn parts_so_far(&self) -> Vec<Value> {
        self.memos.lock().values().map(Memo::value).chain([self.stored.clone()]).collect()
    }

    fn remembered(&self, slot: Option<Value>, compute: impl FnOnce() -> Value) -> Value {
        // The lock is not held while computing: a part may read its siblings.
        let known = self.memos.lock().get(&slot).cloned();
        known.and_then(Memo::recall).unwrap_or_else(|| {
            let memo = Memo::compute(compute);
            let value = memo.value();
            self.memos.lock().insert(slot, memo);
            value
        })
    }

    pub fn part(&self, slot: &Value, stored: &Value) -> Value {
        if !Self::defers(stored) {
            return stored.clone();
        }
        self.remembered(Some(slot.clone()), || self.opener.clone().open_part(self.name.as_ref(), stored))
    }

    pub fn item(&self, key: &Value) -> Option<Value> {
        if let Value::Map(map) = &self.stored {
            return Some(self.part(key, map.get_by_value(key)?));
        }
        let items = self.stored.as_list()?;
        let index = position(key, items.len())?;
        Some(self.part(&index.into(), &items[index]))
    }

    /// A plain container of all the parts.
    pub fn opened(&self) -> Value {
        self.remembered(None, || self.map_parts(|slot, stored| self.part(slot, stored)))
    }

    /// A plain container in which each part that is not plain has been replaced.
    pub fn map_parts(&self, replace: impl Fn(&Value, &Value) -> Value) -> Value {
        let convert =
            |slot: &Value, stored: &Value| if Self::defers(stored) { replace(slot, stored) } else { stored.clone() };
        let all = |items: &[Value]| {
            Arc::new(items.iter().enumerate().map(|(index, item)| convert(&index.into(), item)).collect())
        };
        match &self.stored {
            Value::Map(map) if map.values().any(Self::defers) => {
                Value::Map(map.iter().map(|(key, item)| (key.clone(), convert(key, item))).collect())
            }
            Value::List(items) if items.iter().any(Self::defers) => Value::List(all(items)),
            Value::Tuple(items) if items.iter().any(Self::defers) => Value::Tuple(all(items)),
            unchanged => unchanged.clone(),
        }
    }

    /// Answers `in` from an index, which keeps `host in groups.web` in a loop over all hosts linear.
    pub fn indexed_contains(&self, plain: &Value) -> Option<bool> {
        if !self.was_searched.swap(true, Ordering::Relaxed) {
            return None;
        }
        let index = || {
            let items = self.stored.as_list()?;
            items
                .iter()
                .all(|item| !Self::defers(item) && super::is_plain(item))
                .then(|| items.iter().cloned().collect())
        };
        Some(self.index_of_items.get_or_init(index).as_ref()?.contains(plain))
    }
}

impl Object for Lazy {
    fn type_name(&self) -> &'static str {
        self.stored.type_name()
    }

    fn keys(&self) -> Option<Vec<Value>> {
        super::keys(&self.stored)
    }

    fn get(&self, key: &Value) -> Result<Option<Value>> {
        Ok(self.item(key))
    }
}

impl fmt::Debug for Lazy {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Lazy").field(&self.stored).finish()
    }
}
