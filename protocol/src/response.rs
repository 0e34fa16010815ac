//! What a runner answers.

use serde::{Deserialize, Serialize};

use crate::{EffectLog, JsonMap, Recalled, is_default};

/// The payload of a `Result` frame, which ends a request, or of a `Part` frame.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply<A = Answer> {
    pub answer: A,
    /// How long the runner worked on the request, without its waits for the link.
    pub micros: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    /// Also the answer to a batch that the runner could not begin.
    Response(Response),
    /// The result of a module that was only tried. `None` if it would have changed something, or has failed.
    Observed(Option<JsonMap>),
    EndOfBatch,
    /// The description of the other run that holds the lock. `None` if the run that asked has it.
    LockedBy(Option<String>),
}

/// What came of one module.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Response {
    /// What a playbook sees, and perhaps a [`HINT_KEY`](crate::HINT_KEY) and a [`PARAMETER_KEY`](crate::PARAMETER_KEY).
    pub result: JsonMap,
    #[serde(skip_serializing_if = "is_default")]
    pub effects: EffectLog,
    /// What a program printed before its result.
    #[serde(skip_serializing_if = "is_default")]
    pub noise: Option<String>,
    /// The Python that was found for a program.
    #[serde(skip_serializing_if = "is_default")]
    pub discovered_python: Option<String>,
    /// Set if nothing was done, for want of a Python that the controller could lend: the host's architecture.
    #[serde(skip_serializing_if = "is_default")]
    pub wants_python: Option<String>,
    /// Whatever the effects were, they have left every login as it was.
    #[serde(skip_serializing_if = "is_default")]
    pub spares_logins: bool,
    /// For a request that an earlier run may have sent, if the host has a record of that run.
    #[serde(skip_serializing_if = "is_default")]
    pub recalled: Option<Recalled>,
}

/// A response with a result and no effects.
impl From<JsonMap> for Response {
    fn from(result: JsonMap) -> Self {
        Self { result, ..Self::default() }
    }
}

impl Response {
    /// Whether what was known of the host before may be out of date.
    pub fn has_touched_host(&self) -> bool {
        self.effects.has_touched_host()
    }
}
