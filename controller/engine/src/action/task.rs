//! What an action knows of a task that needs its host.

use std::path::PathBuf;
use std::time::Instant;

use base::collections::Catalog;
use base::config::settings::base::INJECT_INVOCATION;
use base::config::settings::connection::ASYNC_DIR;
use base::config::settings::module::{DEFAULT_NO_TARGET_SYSLOG, DEFAULT_SYSLOG_FACILITY};
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use jinja::Templar;
use protocol::{HINT_KEY, JobOptions, Json, JsonMap, ModuleRequest, PARAMETER_KEY, Syslog};
use sdk::Failure;
use sdk::params::{self, Params};
use transport::connection::HostSettings;
use transport::session::{Call, Endpoint};

/// The number of `LOG_USER`.
const USER_FACILITY: u8 = 1;

/// One task for one host and loop item, with everything rendered.
pub struct HostTask<'a> {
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
    /// Gives the endpoint of the task's own host, if `endpoint` is a delegate's.
    pub delegator: &'a dyn Fn() -> Result<Option<Endpoint>>,
    /// It is being prepared ahead of its turn, which must be cheap.
    pub is_early: bool,
    pub environment: Vec<(String, String)>,
    /// The playbook's folder for a local endpoint.
    pub cwd: Option<String>,
    /// From the `timeout` keyword.
    pub deadline: Option<Instant>,
    /// The seconds of the `async` keyword, for a task that is to run in the background.
    pub async_limit: Option<u64>,
}

impl HostTask<'_> {
    /// A request for `module` under this task's modes and environment.
    pub fn request(&self, module: &str, args: JsonMap) -> ModuleRequest {
        ModuleRequest {
            module: module.into(),
            invoked_as: (module == self.module && module != self.invoked_as).then(|| self.invoked_as.into()),
            args,
            check: self.check,
            diff: self.diff,
            environment: self.environment.clone(),
            cwd: self.cwd.clone(),
            ..ModuleRequest::default()
        }
    }

    /// That request with the task's time limits, and with its line for the host's syslog.
    pub fn call(&self, module: &str, args: &Map) -> Result<Call<'static>> {
        let mut call = Call::new(self.request(module, args.to_json()?));
        call.request.syslog = self.syslog(args)?;
        call.deadline = self.deadline;
        call.holds_secret = self.no_log || args.named().any(|(_, value)| value.holds_secret());
        if let Some(timeout) = self.async_limit {
            call.job = Some(JobOptions { timeout, folder: self.job_folder()? });
        }
        Ok(call)
    }

    pub fn job_folder(&self) -> Result<String> {
        let configured = self.templar.environment().config.value(&ASYNC_DIR);
        Ok(self.target_templar.resolve(ASYNC_DIR.vars[0])?.as_ref().unwrap_or(configured).to_string())
    }

    /// Whether the result is to have the module's arguments, under `invocation`.
    pub fn returns_arguments(&self) -> Result<bool> {
        let config = &self.templar.environment().config;
        HostSettings { variable: &|name| self.templar.resolve(name), config }.get(&INJECT_INVOCATION)?.flag()
    }

    /// The name of the facility, unless the task is to leave no line in its host's syslog.
    pub fn syslog_facility(&self) -> Result<Option<String>> {
        let config = &self.templar.environment().config;
        let settings = HostSettings { variable: &|name| self.target_templar.resolve(name), config };
        if self.no_log || settings.get(&DEFAULT_NO_TARGET_SYSLOG)?.flag()? {
            return Ok(None);
        }
        let facility = settings.get(&DEFAULT_SYSLOG_FACILITY)?;
        if sdk::syslog::facility(facility.as_str()).is_none() {
            self.templar.control().warn(
                facility.refuse("a facility such as LOG_LOCAL0").hint("LOG_USER is used instead, as in Ansible."),
            );
        }
        Ok(Some(facility.as_str().into()))
    }

    /// The arguments that came from the vault stay out of the line.
    fn syslog(&self, args: &Map) -> Result<Option<Syslog>> {
        let Some(name) = self.syslog_facility()? else { return Ok(None) };
        let vaulted = args.named().filter(|(_, value)| value.reveals_secret());
        let hidden = vaulted.map(|(name, _)| name.to_owned()).collect();
        Ok(Some(Syslog { facility: sdk::syslog::facility(&name).unwrap_or(USER_FACILITY), hidden }))
    }

    /// Whether an argument has a value that is not empty. Some actions have words of their own for one that is missing.
    pub fn is_given(&self, name: &str) -> bool {
        self.args.get(name).is_some_and(|value| !value.is_none() && value.as_str() != Some(""))
    }

    /// The arguments, validated against the module's declaration.
    pub fn params<P: Params>(&self) -> Result<P> {
        params::parse(self.invoked_as, self.args.to_json()?).map_err(|failure| self.diagnose(failure))
    }

    /// The arguments without those that are no options. Ansible passes over them where it runs no module.
    pub fn known_arguments<P: Params>(&self) -> Map {
        let (mut args, options) = (self.args.clone(), P::SPEC.options());
        args.retain(|key, _| {
            let name = key.to_string();
            let is_known = options.iter().any(|option| option.names().any(|known| known == name));
            if !is_known {
                self.templar.control().warn(self.refuse(&name, format!("'{name}' has no effect on {}.", self.module)));
            }
            is_known
        });
        args
    }

    pub fn diagnose(&self, failure: Failure) -> Diagnostic {
        diagnose(failure, &self.args)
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

/// The arguments that are none of the module's options.
pub(super) fn unknown_options<P: Params>(args: &Map) -> Vec<String> {
    let options = P::SPEC.options();
    let is_known = |key: &String| options.iter().any(|option| option.names().any(|name| name == key));
    args.keys().map(Value::to_string).filter(|key| !is_known(key)).collect()
}

/// The first unknown option, and the words that Ansible has for them in an action that runs no module.
pub(super) fn invalid_options<P: Params>(action: &str, args: &Map) -> Option<(String, Diagnostic)> {
    let unknown = unknown_options::<P>(args);
    let (first, names) = (unknown.first()?, Vec::from_iter(P::SPEC.options().iter().map(|option| option.name)));
    let error = Diagnostic::new(format!("Invalid options for {action}: {}", unknown.join(",")));
    let error = error.at(args.key_origin(first)).suggest(first, &names);
    Some((first.clone(), error.hint(format!("It takes {}.", names.join(", ")))))
}

/// A module's kind of failure as an error that points at the argument which it blames.
pub(super) fn diagnose(failure: Failure, args: &Map) -> Diagnostic {
    let result = failure.into_result();
    let text = |key| result.get(key).and_then(Json::as_str);
    let error =
        Diagnostic::new(text("msg").unwrap_or_default()).at(text(PARAMETER_KEY).and_then(|name| args.key_origin(name)));
    match text(HINT_KEY) {
        Some(hint) => error.hint(hint),
        None => error,
    }
}
