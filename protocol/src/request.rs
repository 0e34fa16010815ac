//! The request for one module.

use serde::{Deserialize, Serialize};

use crate::undo::Recording;
use crate::{ActionData, JsonMap, Program, Receipt, is_default};

/// One module with its arguments, for one host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModuleRequest {
    /// The module's short name.
    pub module: String,
    /// The name that the task used, where it differs. Error messages quote it.
    #[serde(skip_serializing_if = "is_default")]
    pub invoked_as: Option<String>,
    pub args: JsonMap,
    #[serde(skip_serializing_if = "is_default")]
    pub action_data: ActionData,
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
    /// Set if the host is to note how to reverse each change.
    #[serde(skip_serializing_if = "is_default")]
    pub recording: Option<Box<Recording>>,
    /// Whether `module` names a helper, which the controller may call and a task may not.
    #[serde(skip_serializing_if = "is_default")]
    pub is_helper: bool,
    /// For the runner that the controller talks to, which takes it off.
    #[serde(skip_serializing_if = "is_default")]
    pub receipt: Option<Receipt>,
}

/// A task with `async`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobRequest {
    pub module: ModuleRequest,
    /// Set if the module is not native.
    pub program: Option<Program>,
    pub options: JobOptions,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobOptions {
    /// In seconds.
    pub timeout: u64,
    /// Where the file with the job's state goes.
    pub folder: String,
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
    /// Lower-case hex. It tells whether the body is needed, and then whether it arrived whole. A pack has none.
    pub sha1: String,
    /// Small bodies follow the request unasked, which saves a round trip. The others wait for a `Want`.
    pub inline: bool,
}
