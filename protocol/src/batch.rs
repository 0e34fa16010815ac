//! Several native modules in one round trip: a task, the later items of its loop, and the tasks after it.
//!
//! The first so many items are *carried out*: the controller is sure that their turn would come, provided that the earlier
//! ones end as it has assumed. The rest are only *observed*, on a view of the host that refuses every change. The runner
//! may carry out fewer than it was asked to, and may stop after any item. What gets no answer has done nothing.

use serde::{Deserialize, Serialize};

use crate::{Json, JsonMap, ModuleRequest, Relay, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BatchRequest {
    /// Each is answered in a `Part` frame as soon as it ends.
    pub items: Vec<BatchItem>,
    /// How many of them are to be carried out.
    pub sure: usize,
    /// Replaces `sure` on a host that has any of `controller_files`, where an item could change what a later task reads.
    pub sure_if_shared: usize,
    pub controller_files: Vec<String>,
    /// Whether the controller has any use for what is observed after an item has touched the host.
    pub observes_after_effects: bool,
    /// Whether the first item is for a become user.
    pub becomes: bool,
    pub other_users: Vec<Relay>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BatchItem {
    pub module: ModuleRequest,
    #[serde(skip_serializing_if = "is_default")]
    pub user: BatchUser,
    #[serde(skip_serializing_if = "is_default")]
    pub assumptions: Vec<Assumption>,
    /// Its task may be skipped, so later items are worth observing even if this one would change something.
    #[serde(skip_serializing_if = "is_default")]
    pub is_conditional: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum BatchUser {
    /// The one that the batch itself is for.
    #[default]
    First,
    Login,
    /// An index into [`BatchRequest::other_users`].
    Other(usize),
}

/// Something about an item's result without which the items from `needed_from` on are no longer sure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assumption {
    pub that: UsualOutcome,
    pub needed_from: usize,
}

/// How a task ends on a host that is already as the play wants it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum UsualOutcome {
    Succeeds,
    IsNotSkipped,
    ChangesNothing,
    ExitsWithZero,
    /// `stat` has found its path.
    Exists,
}

impl UsualOutcome {
    pub fn holds_for(self, result: &JsonMap) -> bool {
        let is_unset = |key: &str| matches!(result.get(key), None | Some(Json::Bool(false)));
        let exit_code = result.get("rc");
        match self {
            // Unless the result says otherwise, the controller takes an exit code for a failure.
            Self::Succeeds => {
                is_unset("failed") && (result.contains_key("failed") || exit_code.is_none_or(|code| code == 0))
            }
            Self::IsNotSkipped => !result.contains_key("skipped"),
            Self::ChangesNothing => is_unset("changed"),
            Self::ExitsWithZero => exit_code.is_some_and(|code| code == 0),
            Self::Exists => result.get("stat").is_some_and(|stat| stat["exists"] == true),
        }
    }
}
