//! All that the controller and the runner agree on: frames, requests, responses and effects.
//!
//! Both sides are built from one tree and the runner is uploaded on every run, so nothing here is versioned
//! beyond [`VERSION`], which catches a stale prebuilt runner.

mod action_data;
mod batch;
mod effect;
mod envelope;
mod escalation;
mod frame;
mod lock;
mod pack;
pub mod passwords;
mod program;
mod receipt;
mod request;
mod response;
pub mod undo;

pub use action_data::{ActionData, CopyEntry, CopyManifest, Rsync, ScriptData, Want};
pub use batch::{Assumption, BatchItem, BatchRequest, BatchUser, UsualOutcome};
pub use effect::{Effect, EffectLog, EffectStatus};
pub use envelope::{Envelope, Request};
pub use escalation::{Escalation, Method, PluginCommand, Refusal, Relay, Secret, TempFolders, Unserved};
pub use frame::{CHUNK_SIZE, Frame, FrameKind, MAX_PAYLOAD};
pub use lock::{LOCK_HEARTBEAT, LOCK_SILENCE, LockHolder};
pub use pack::{Pack, PackOffer};
pub use program::{
    Convention, INLINE_MARK, Layer, LentPython, Loan, Program, PythonModule, UnpackedPython, join_blobs, split_blobs,
};
pub use receipt::{Recall, Recalled, Receipt};
pub use request::{Attachment, JobOptions, JobRequest, ModuleRequest, Syslog, SyslogLine};
pub use response::{Answer, Reply, Response};

/// Sent in the `Ready` frame. Raise it whenever a frame or a request changes meaning.
pub const VERSION: u32 = 9;

pub type Json = serde_json::Value;
pub type JsonMap = serde_json::Map<String, Json>;

/// Result key with advice for the diagnostic. It is removed before a playbook sees the result. This and the next are
/// keys, and not fields of a [`Response`], because a module that is a program of its own can print only a result.
pub const HINT_KEY: &str = "_errand_hint";
/// Result key that names the parameter at fault, so that the diagnostic can point at its line.
pub const PARAMETER_KEY: &str = "_errand_parameter";

/// Fields with their default value are left off the wire.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
