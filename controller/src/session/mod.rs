//! Runs requests on hosts: connecting, become, the runner's bootstrap and its frames.

mod call;
mod endpoint;
mod escalation;

use std::time::Instant;

pub use call::{Body, Call, RawOutput, SessionError};
pub use endpoint::{Endpoint, Keywords, is_connection_variable};
use protocol::JsonMap;

use crate::config::Config;
use crate::diagnostic::Diagnostic;

pub fn run_as_runner_if_asked() {}

pub struct Sessions;

impl Sessions {
    pub fn new(_config: &Config) -> Self {
        Self
    }

    pub fn call(&self, _endpoint: &Endpoint, _call: Call) -> Result<JsonMap, SessionError> {
        Err(SessionError::Unreachable(Diagnostic::new("No transport is built in.")))
    }

    pub fn raw(&self, _: &Endpoint, _: &str, _: Option<&str>, _: Option<Instant>) -> Result<RawOutput, SessionError> {
        Err(SessionError::Unreachable(Diagnostic::new("No transport is built in.")))
    }

    pub fn reset(&self, _endpoint: &Endpoint) {}

    pub fn close_all(&self) {}

    pub fn interrupt(&self) {}
}
