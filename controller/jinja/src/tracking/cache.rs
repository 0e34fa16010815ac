//! Keeps rendered values, so that a variable that is read many times in one render is rendered once.

use std::sync::Arc;

use base::value::Value;
use foldhash::HashMap;

use super::RENDER;
use super::reads::{Reads, note_impure, note_secret};
use crate::variables::Variables;

/// Past this many entries the cache starts afresh.
const CACHED_VARIABLES: usize = 50_000;

/// By the address of the variables, and the name.
pub(super) type VariableCache = HashMap<(usize, Arc<str>), Cached>;

pub(super) struct Cached {
    memo: Memo,
    /// Keeps the address in the key from being used again.
    _owner: Arc<dyn Variables>,
}

/// A computed value, with what it depended on.
#[derive(Clone, Debug)]
pub struct Memo {
    value: Value,
    secret: bool,
    /// An impure value holds only within the template that first read it, as in Ansible.
    only_within: Option<u64>,
}

impl Memo {
    pub fn compute(compute: impl FnOnce() -> Value) -> Self {
        let before = Reads::now();
        let value = compute();
        let after = Reads::now();
        let only_within = after.has_impure_since(before).then(current_template);
        Self { value, secret: after.has_secret_since(before), only_within }
    }

    pub fn value(&self) -> Value {
        self.value.clone()
    }

    /// The value if it still holds. Reading it counts as reading what it depended on.
    pub fn recall(self) -> Option<Value> {
        match self.only_within {
            Some(template) if template != current_template() => return None,
            Some(_) => note_impure(),
            None => {}
        }
        if self.secret {
            note_secret();
        }
        Some(self.value)
    }
}

fn current_template() -> u64 {
    RENDER.with_borrow(|render| render.templates.current())
}

/// A variable's value from earlier in this render, or else from `compute`.
pub fn cached(owner: &Arc<dyn Variables>, name: &Arc<str>, compute: impl FnOnce() -> Value) -> Value {
    let key = (Arc::as_ptr(owner).addr(), name.clone());
    let found = RENDER.with_borrow(|render| render.variables.get(&key).map(|entry| entry.memo.clone()));
    if let Some(value) = found.and_then(Memo::recall) {
        return value;
    }
    let memo = Memo::compute(compute);
    let value = memo.value();
    RENDER.with_borrow_mut(|render| {
        if render.depth == 0 || memo.only_within.is_some() {
            return;
        }
        if render.variables.len() >= CACHED_VARIABLES {
            render.variables.clear();
        }
        render.variables.insert(key, Cached { memo, _owner: owner.clone() });
    });
    value
}
