use serde::{Deserialize, Serialize};

use crate::{JsonMap, Relay};

/// One task for one host. The runner keeps nothing between requests, so all context travels here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// The native module's short name.
    pub module: String,
    /// The name that the task used, where it differs. Error messages quote it.
    #[serde(skip_serializing_if = "is_default")]
    pub invoked_as: Option<String>,
    pub args: JsonMap,
    /// What the controller's half of a task tells the module. Authors cannot set it.
    #[serde(skip_serializing_if = "is_default")]
    pub internal: JsonMap,
    #[serde(skip_serializing_if = "is_default")]
    pub check: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub diff: bool,
    /// Added to the runner's own environment.
    #[serde(skip_serializing_if = "is_default")]
    pub environment: Vec<(String, String)>,
    /// Where relative paths start, if not in the folder that the runner started in.
    #[serde(skip_serializing_if = "is_default")]
    pub cwd: Option<String>,
    /// Whether commands stream their output as `Output` frames.
    #[serde(skip_serializing_if = "is_default")]
    pub live_output: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub attachments: Vec<Attachment>,
    /// Without it, the task leaves no line in the host's syslog.
    #[serde(skip_serializing_if = "is_default")]
    pub syslog: Option<Syslog>,
    /// Requests to answer in this one's place, in order. Its attachments are theirs, one after another.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub convoy: Vec<Request>,
    /// Within a convoy: it is answered only if it changes nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub observe_only: bool,
    /// Set under `become`.
    #[serde(skip_serializing_if = "is_default")]
    pub relay: Option<Box<Relay>>,
}

impl Request {
    pub fn may_have_written(&self, result: &JsonMap) -> bool {
        !self.check && (result.contains_key("failed") || result.get("changed").is_none_or(|changed| *changed != false))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Syslog {
    pub facility: u8,
    /// The arguments whose values stay out of the line, since they came from the vault.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hidden: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SyslogLine {
    pub facility: u8,
    pub tag: String,
    pub text: String,
}

/// A file body that the controller offers with a request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub size: u64,
    /// Lower-case hex. It tells whether the body is needed, and then whether it arrived whole.
    pub sha1: String,
    /// Small bodies follow the request unasked, which saves a round trip. The others wait for a `Want`.
    pub inline: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
