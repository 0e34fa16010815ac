//! Lets a resumed run ask a host what came of a request whose answer the controller never got.
//!
//! A runner holds its latest answers in memory. It writes them to the host's disk when the runner of a resumed run asks
//! for them, or when it loses its controller and the user has allowed that.

use serde::{Deserialize, Serialize};

use crate::is_default;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Receipt {
    /// A secret for one inventory host in one journal. It names the host's file, and encrypts it.
    pub key: String,
    /// Together they tell the runners that an earlier run of the same journal has left behind.
    pub journal: u32,
    pub run: u32,
    /// Stands for the task or loop item. The answers for all others are in the journal by now, those of a batch aside.
    pub number: u64,
    /// Counts the requests of a task that makes several.
    #[serde(skip_serializing_if = "is_default")]
    pub step: u32,
    /// Whether the answer may stay on the host after its runner has gone.
    #[serde(skip_serializing_if = "is_default")]
    pub may_stay: bool,
    /// Whether the play acts on the result, so that it is worth keeping even if nothing was changed.
    #[serde(skip_serializing_if = "is_default")]
    pub is_watched: bool,
    /// Whether the host's record of other requests is still needed.
    #[serde(skip_serializing_if = "is_default")]
    pub has_others_in_doubt: bool,
    /// Set if an earlier run may have sent this request. An answer from then is given in place of running it.
    #[serde(skip_serializing_if = "is_default")]
    pub recall: Option<Recall>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Recall {
    Collect,
    /// Under `--check`, which leaves the host's record for the real run.
    Preview,
}

/// What a host knows of a request that it was asked to recall.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Recalled {
    /// The response is the one from then.
    Finished,
    /// It had not begun, and so has no later one. The response is from now.
    NotStarted,
}
