//! What the steps of one task have done: the effects, and the differences that `--diff` shows.
//!
//! The task's `changed` and `diff` come from here and nowhere else. The effects also go to the controller. The
//! differences hold file contents, so they leave only as part of the result.

use protocol::{Effect, EffectLog, Json, JsonMap, Status};

use crate::{Result, fields};

/// The properties of a path that steps have changed, for a diff.
#[derive(Clone, Debug, Default)]
pub struct PropertyDiff {
    pub before: JsonMap,
    pub after: JsonMap,
}

impl PropertyDiff {
    pub fn record(&mut self, name: &str, before: impl Into<Json>, after: impl Into<Json>) {
        self.before.insert(name.into(), before.into());
        self.after.insert(name.into(), after.into());
    }

    /// The diff that Ansible shows for a path's state and attributes.
    pub fn into_diff(mut self, path: &str) -> JsonMap {
        self.record("path", path, path);
        fields! { before: self.before, after: self.after }
    }
}

#[derive(Default)]
pub(super) struct StepLog {
    pub effects: EffectLog,
    pub content_diffs: Vec<JsonMap>,
    pub properties: PropertyDiff,
}

impl StepLog {
    /// Gives a result the `changed` and `diff` that the module has not set itself. A failure gets neither.
    pub fn complete(&mut self, returned: Result, check_mode: bool) -> JsonMap {
        let result = match returned {
            Ok(mut result) => {
                result.entry("changed").or_insert(self.effects.changed().into());
                if !self.content_diffs.is_empty() {
                    result.entry("diff").or_insert(std::mem::take(&mut self.content_diffs).into());
                }
                result
            }
            Err(failure) => failure.into_result(),
        };
        // A module that says it has changed something is believed, even though no step shows it.
        if result.get("changed").is_some_and(|changed| *changed != false) && !self.effects.changed() {
            let status = if check_mode { Status::Predicted } else { Status::Changed };
            self.effects.push(status, || Effect::Other { what: "a change that the module reported".into() });
        }
        result
    }
}
