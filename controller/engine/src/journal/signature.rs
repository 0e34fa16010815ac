//! What the journal keeps of a task, to know it again in a playbook that may have been edited.

use base::value::Value;
use sdk::Feature;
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
    pub kind: Kind,
}

/// What a task does to its host, and so whether it can run a second time. The numbers are part of the format.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    /// A command, or a module that errand knows nothing about.
    #[default]
    Acts,
    /// It says how things are to be, and does nothing where they are so.
    Converges,
    Reads,
    /// It stays on the controller.
    Local,
}

impl Kind {
    pub fn of(task: &Task) -> Self {
        let Some(call) = task.call().filter(|_| !task.is_include()) else { return Self::Local };
        let has = |features: &[Feature]| features.iter().any(|feature| call.declares(*feature));
        let is_guarded = || call.args.contains("creates") || call.args.contains("removes");
        match () {
            _ if has(&[Feature::Local]) => Self::Local,
            _ if has(&[Feature::OnlyReads, Feature::GathersFacts]) => Self::Reads,
            _ if task.module() == Some("reboot") || (has(&[Feature::LookAheadIfGuarded]) && !is_guarded()) => {
                Self::Acts
            }
            _ if has(&[Feature::Check, Feature::PartialCheck, Feature::Diff]) => Self::Converges,
            _ => Self::Acts,
        }
    }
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
            kind: Kind::of(task),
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

    /// The paths of the blocks that have the task in a `section`, such as `rescue`, outermost first.
    pub fn blocks_by(&self, section: &str) -> Vec<&str> {
        self.path.match_indices(&format!(" > {section}[")).map(|(end, _)| &self.path[..end]).collect()
    }

    /// Whether the task is in an `always` that cleans up after the one at `path`.
    pub fn cleans_up_after(&self, path: &str) -> bool {
        let is_inside = |block| is_in_section(path, block, "block") || is_in_section(path, block, "rescue");
        self.blocks_by("always").into_iter().any(is_inside)
    }
}

pub(super) fn is_in_section(path: &str, block: &str, section: &str) -> bool {
    path.strip_prefix(block).is_some_and(|rest| rest.starts_with(&format!(" > {section}[")))
}

pub fn digest_of(values: impl IntoIterator<Item = Value>) -> u64 {
    let mut hasher = Sha256::new();
    values.into_iter().for_each(|value| add(&mut hasher, &value));
    shorten(hasher)
}

fn digest(task: &Task) -> u64 {
    let mut hasher = Sha256::new();
    for (key, value) in task.entry.named().filter(|(key, _)| !LEFT_OUT.contains(key)) {
        hasher.update(key);
        add(&mut hasher, value);
    }
    shorten(hasher)
}

fn shorten(hasher: Sha256) -> u64 {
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
