//! What a play or a task says about its connection, and who finds the plugins that it names.

use std::sync::Arc;

use base::diagnostic::Result;
use protocol::Secret;

use crate::connection::{PythonBecome, Route};

/// Rendered. Variables beat them, and they beat flags and ansible.cfg.
#[derive(Clone, Debug, Default)]
pub struct ConnectionKeywords {
    pub connection: Option<String>,
    pub remote_user: Option<String>,
    pub port: Option<i64>,
    /// The `become` keyword.
    pub escalate: Option<bool>,
    pub become_user: Option<String>,
    pub become_method: Option<String>,
    pub become_flags: Option<String>,
    pub become_exe: Option<String>,
}

/// The plugins in Python that one task on one host could use. `None` leaves a name to errand's own, or unknown.
pub trait PythonPlugins {
    fn connection(&self, name: &str) -> Result<Option<Arc<dyn Route>>>;
    fn become_method(&self, name: &str) -> Result<Option<FoundBecome>>;
}

pub struct FoundBecome {
    pub plugin: Arc<dyn PythonBecome>,
    /// Some methods leave the user to their program.
    pub user: Option<String>,
    pub password: Option<Secret>,
}
