//! All that the controller and the runner agree on: frames, requests and the reserved keys of a result.
//!
//! Both sides are built from one tree and the runner is uploaded on every run, so nothing here is versioned
//! beyond [`VERSION`], which catches a stale prebuilt runner.

mod effect;
mod escalation;
mod frame;
pub mod passwords;
mod request;

pub use effect::{Effect, EffectLog, Status};
pub use escalation::{Escalation, Method, Refusal, Relay, Secret, TempFolders, Unserved};
pub use frame::{CHUNK_SIZE, Frame, Kind, MAX_PAYLOAD};
pub use request::{Attachment, Request, Syslog, SyslogLine};

/// Sent in the `Ready` frame. Raise it whenever a frame or a request changes meaning.
pub const VERSION: u32 = 3;

pub type Json = serde_json::Value;
pub type JsonMap = serde_json::Map<String, Json>;

/// The result of a convoy lists, under this key, the answers to the members that were only observed.
pub const CONVOY_KEY: &str = "_errand_convoy";
/// Result key with advice for the diagnostic. It is removed before a playbook sees the result.
pub const HINT_KEY: &str = "_errand_hint";
/// Result key with the microseconds that the runner worked on the request. It is removed on arrival.
pub const MICROS_KEY: &str = "_errand_us";
/// Result key that names the parameter at fault, so that the diagnostic can point at its line.
pub const PARAMETER_KEY: &str = "_errand_parameter";
