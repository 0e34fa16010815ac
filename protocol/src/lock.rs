//! The lock by which a run keeps a host to itself.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How often the controller shows a runner that holds a lock that it is still there.
pub const LOCK_HEARTBEAT: Duration = Duration::from_secs(10);
/// A controller that has lost its power or its network closes no connection. Its lock is free after this long.
pub const LOCK_SILENCE: Duration = Duration::from_secs(45);

/// A run that holds a lock, or wants one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockHolder {
    /// Tells runs apart. Two inventory names of one run may be the same machine.
    pub id: String,
    /// Who runs what, where, and since when.
    pub description: String,
}
