//! What the journal keeps of a task, to know it again in a playbook that may have been edited.

use base::value::Value;
use sha2::{Digest, Sha256};

use crate::playbook::Task;

/// Adding one of these to a finished task changes nothing that it did, and is a usual fix.
const LEFT_OUT: [&str; 3] = ["register", "notify", "tags"];

pub struct Signature {
    pub path: String,
    /// As it is written, with its role's name.
    pub title: String,
    pub is_named: bool,
    pub is_handler: bool,
    pub action: String,
    /// Of all that is written in the task.
    pub digest: u64,
    /// Whether it is a `fail` without a condition, by which a `rescue` passes its block's failure on.
    pub always_fails: bool,
}

impl Signature {
    pub fn of(task: &Task) -> Self {
        Self {
            path: task.path.to_string(),
            title: task.written_title(),
            is_named: task.name.is_some(),
            is_handler: task.inherited.in_handler,
            action: task.module().unwrap_or(&task.written_action).into(),
            digest: digest(task),
            always_fails: task.module() == Some("fail") && !task.entry.contains("when"),
        }
    }

    /// A handler goes by its name, since its path depends on which include has brought it in last.
    pub fn has_place_of(&self, other: &Self) -> bool {
        let is_same_handler = self.is_handler && other.is_handler && self.title == other.title;
        self.path == other.path || (is_same_handler && (self.is_named || self.digest == other.digest))
    }

    /// Whether the task is inside the include, block or section at `path`.
    pub fn is_below(&self, path: &str) -> bool {
        self.path.strip_prefix(path).is_some_and(|rest| rest.starts_with(" > "))
    }
}

fn digest(task: &Task) -> u64 {
    let mut hasher = Sha256::new();
    for (key, value) in task.entry.named().filter(|(key, _)| !LEFT_OUT.contains(key)) {
        hasher.update(key);
        add(&mut hasher, value);
    }
    hasher.finalize()[..8].iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

/// Each value ends in a byte that no text holds.
fn add(hasher: &mut Sha256, value: &Value) {
    match value {
        Value::Str(text) => hasher.update(text.as_bytes()),
        Value::Vaulted(value) => hasher.update(value.ciphertext()),
        Value::List(items) => items.iter().for_each(|item| add(hasher, item)),
        Value::Map(map) => map.iter().flat_map(|(key, value)| [key, value]).for_each(|part| add(hasher, part)),
        other => hasher.update(other.repr()),
    }
    hasher.update([0xff]);
}
