//! What an action knows of its task, and its way to the host.

use std::path::PathBuf;
use std::time::Instant;

use base::collections::Catalog;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use jinja::Templar;
use protocol::{JsonMap, Request};
use transport::session::{Call, Endpoint, OutputSink, RawCommand, RawOutput, SessionError, Sessions};

use super::Outcome;

/// One task for one host and loop item, with everything rendered.
pub struct Task<'a> {
    /// A native module's short name, or another's full name.
    pub module: &'a str,
    /// The module's name as the author wrote it.
    pub invoked_as: &'a str,
    /// With `module_defaults` applied. A command line is under `_raw_params`.
    pub args: Map,
    /// `inventory_hostname`, also when the task is delegated.
    pub host: &'a str,
    pub check: bool,
    pub diff: bool,
    pub no_log: bool,
    pub templar: &'a Templar,
    /// Over the variables of the host that the task runs on, which is the delegate if there is one.
    pub target_templar: &'a Templar,
    /// Renders the `module_defaults` that this task has for the module of that short name.
    pub defaults_of: &'a dyn Fn(&str) -> Result<Map>,
    pub endpoint: &'a Endpoint,
    pub sessions: &'a Sessions,
    /// Takes a call to the endpoint, or knows its result already.
    pub courier: &'a dyn Fn(Call) -> Result<JsonMap, SessionError>,
    /// Takes what `raw` prints, as it comes.
    pub on_output: Option<OutputSink<'a>>,
    /// The task is only being rendered ahead of time, which must be cheap.
    pub is_rehearsal: bool,
    pub environment: Vec<(String, String)>,
    /// The playbook's folder for a local endpoint.
    pub cwd: Option<String>,
    /// From the `timeout` keyword.
    pub deadline: Option<Instant>,
    /// Goes into every request's `internal`: `async` for a background job, and `async_dir`.
    pub internal: JsonMap,
}

impl Task<'_> {
    /// A request for `module` under this task's modes and environment.
    pub fn request(&self, module: &str, args: JsonMap) -> Request {
        Request {
            module: module.into(),
            invoked_as: (module == self.module && module != self.invoked_as).then(|| self.invoked_as.into()),
            args,
            internal: self.internal.clone(),
            check: self.check,
            diff: self.diff,
            environment: self.environment.clone(),
            cwd: self.cwd.clone(),
            ..Request::default()
        }
    }

    /// One round trip.
    pub fn send(&self, call: Call) -> Outcome {
        self.send_made_of(&self.args, call)
    }

    fn send_made_of(&self, args: &Map, mut call: Call) -> Outcome {
        call.request.syslog = self.syslog(args)?;
        call.deadline = call.deadline.into_iter().chain(self.deadline).min();
        Ok((self.courier)(call)?.into_iter().collect())
    }

    /// Runs a module that needs no file from the controller.
    pub fn call(&self, module: &str, args: &Map) -> Outcome {
        self.send_made_of(args, Call::new(self.request(module, args.to_json()?)))
    }

    /// Runs a command line through the connection alone.
    pub fn raw(&self, command: &str, executable: Option<&str>) -> Result<RawOutput, SessionError> {
        self.sessions.raw(
            self.endpoint,
            RawCommand { line: command, executable, cwd: self.cwd.as_deref(), on_output: self.on_output },
            self.deadline,
        )
    }

    /// Looks for `name` in the role's and the playbook's `folder`, such as `files`.
    pub fn find_file(&self, folder: &str, name: &str) -> Result<PathBuf> {
        self.templar.find_file(folder, name)
    }

    pub fn catalog(&self) -> &Catalog {
        &self.templar.environment().catalog
    }

    pub fn variable(&self, name: &str) -> Result<Option<Value>> {
        self.templar.resolve(name)
    }

    /// An error that points at the argument `name`.
    pub fn refuse(&self, name: &str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).at(self.args.key_origin(name))
    }
}
