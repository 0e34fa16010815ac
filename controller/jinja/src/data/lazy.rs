//! A stored list or mapping whose parts are rendered when they are first read.
//!
//! As in Ansible, a template may read `users[0].name` even if another part of `users` is undefined, costly or secret.

use std::fmt;
use std::sync::Arc;

use base::diagnostic::Result;
use base::value::{Object, Value};
use foldhash::HashMap;
use parking_lot::Mutex;

use super::position::position;
use crate::tracking::Memo;

/// A larger part stays lazy even if it is only data, since a lazy container passes the limit on size at any size.
const LARGEST_OPEN_PART: usize = 1 << 20;

const MANY_ITEMS: usize = 10_000;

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
}

impl Lazy {
    pub fn wrap(opener: Arc<dyn Opener>, name: Option<&Arc<str>>, stored: &Value) -> Value {
        super::object(Self { stored: stored.clone(), opener, name: name.cloned(), memos: Mutex::default() })
    }

    /// Whether opening this stored value is work, or gives something else than the value.
    pub fn defers(stored: &Value) -> bool {
        match stored {
            Value::Str(text) => text.is_vaulted() || text.is_template(),
            Value::List(_) | Value::Map(_) => {
                !is_only_data(stored) || stored.summary().text_bytes(0) > LARGEST_OPEN_PART
            }
            Value::Tuple(_) | Value::Vaulted(_) => true,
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
        self.remembered(Some(slot.clone()), || {
            // A random part is the same however the template reads it.
            let all = self.memos.lock().get(&None).cloned();
            let known = all.and_then(Memo::recall).and_then(|all| part_of(&all, slot).cloned());
            known.unwrap_or_else(|| self.opener.clone().open_part(self.name.as_ref(), stored))
        })
    }

    pub fn item(&self, key: &Value) -> Option<Value> {
        let slot = match self.stored.as_list() {
            Some(items) => &position(key, items.len())?.into(),
            None => key,
        };
        Some(self.part(slot, part_of(&self.stored, slot)?))
    }

    /// A plain container of all the parts.
    pub fn opened(&self) -> Value {
        if is_only_data(&self.stored) {
            return self.stored.clone();
        }
        self.remembered(None, || self.map_parts(|slot, stored| self.part(slot, stored)))
    }

    /// Like [`Lazy::opened`], for one who reads all of it. A large one is opened to its full depth at once, since a lazy
    /// container for each of its parts would take several times its own memory.
    pub fn opened_in_full(&self) -> Value {
        if self.stored.summary().items() < MANY_ITEMS || !self.memos.lock().is_empty() || self.stored.holds_secret() {
            return self.opened();
        }
        self.remembered(None, || self.in_full(&self.stored))
    }

    fn in_full(&self, stored: &Value) -> Value {
        match stored {
            Value::List(_) | Value::Map(_) if is_only_data(stored) => stored.clone(),
            Value::List(_) | Value::Map(_) => replace_parts(stored, |_, part| self.in_full(part)),
            _ => self.opener.clone().open_part(self.name.as_ref(), stored),
        }
    }

    /// A plain container in which each part that is not plain has been replaced.
    pub fn map_parts(&self, replace: impl Fn(&Value, &Value) -> Value) -> Value {
        replace_parts(&self.stored, replace)
    }
}

fn part_of<'a>(container: &'a Value, slot: &Value) -> Option<&'a Value> {
    match container.as_list() {
        Some(items) => items.get(position(slot, items.len())?),
        None => container.as_map()?.get_by_value(slot),
    }
}

fn replace_parts(container: &Value, replace: impl Fn(&Value, &Value) -> Value) -> Value {
    let convert =
        |slot: &Value, stored: &Value| if Lazy::defers(stored) { replace(slot, stored) } else { stored.clone() };
    let all = |items: &[Value]| items.iter().enumerate().map(|(index, item)| convert(&index.into(), item)).collect();
    match container {
        Value::Map(map) if map.values().any(Lazy::defers) => {
            Value::Map(map.iter().map(|(key, item)| (key.clone(), convert(key, item))).collect())
        }
        Value::List(items) if items.iter().any(Lazy::defers) => Value::List(all(items)),
        Value::Tuple(items) if items.iter().any(Lazy::defers) => Value::Tuple(all(items)),
        unchanged => unchanged.clone(),
    }
}

/// Whether reading it neither changes any part nor meets a secret.
fn is_only_data(stored: &Value) -> bool {
    let summary = stored.summary();
    summary.is_plain() && summary.is_finished() && !summary.holds_secret()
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
