//! A become plugin with one task's options.

use std::fmt;
use std::sync::Arc;

use base::config::settings::connection::*;
use base::diagnostic;
use base::value::{Map, Value};
use bridge::{Request, Wire, Worker, Workers};
use parking_lot::Mutex;
use protocol::{Json, PluginCommand, Secret};
use serde::{Deserialize, Serialize};
use serde_json::json;
use transport::connection::{Judgement, PythonBecome, Result, Stop};
use transport::session::FoundBecome;

use super::call::{as_diagnostic, call};
use super::{Description, HostPlugins, defaults};

struct BecomePlugin {
    workers: Arc<Workers>,
    description: Arc<Description>,
    /// As become.py reads them. They may hold the password.
    settings: Json,
    /// Where the plugin built its last command, and so knows the prompt.
    worker: Mutex<Option<Worker>>,
}

#[derive(Serialize)]
struct AskCredentials<'a> {
    settings: &'a Json,
}

#[derive(Clone, Deserialize)]
pub struct Credentials {
    user: Option<String>,
    password: Option<Secret>,
}

impl Request for AskCredentials<'_> {
    const FUNCTION: &'static str = "become.credentials";
    type Reply = Credentials;
}

#[derive(Serialize)]
struct Wrap<'a> {
    settings: &'a Json,
    loader: &'a str,
}

#[derive(Deserialize)]
struct Wrapped {
    line: Secret,
    prompts: Vec<String>,
    judges_prompts: bool,
    failures: Vec<String>,
    needs_terminal: bool,
}

impl Request for Wrap<'_> {
    const FUNCTION: &'static str = "become.wrap";
    type Reply = Wrapped;
}

#[derive(Serialize)]
struct Judge<'a> {
    output: &'a str,
}

impl Request for Judge<'_> {
    const FUNCTION: &'static str = "become.judge";
    type Reply = Judgement;
}

pub(super) fn find(
    plugins: &HostPlugins,
    name: &str,
    description: Arc<Description>,
) -> diagnostic::Result<FoundBecome> {
    let (config, written) = (plugins.config(), plugins.keywords);
    let given = |name| defaults(config).get(name).cloned();
    let keywords = Map::new()
        .with("become_user", written.become_user.as_deref().map(Value::from).or_else(|| given("become_user")))
        .with("become_exe", written.become_exe.as_deref())
        .with("become_flags", written.become_flags.as_deref())
        .with("become_pass", given("become_pass"));
    let shell =
        plugins.variables.get("ansible_shell_executable")?.unwrap_or_else(|| config.value(&DEFAULT_EXECUTABLE).clone());
    let settings = json!({
        "name": name,
        "shell": shell.to_string(),
        "variables": Wire(plugins.variables.of_plugin(&description)?.into()),
        "keywords": Wire(keywords.into()),
    });
    let workers = plugins.plugins.workers.clone();
    // The lock is held throughout, since all hosts of a play come here at once.
    let mut known = plugins.plugins.credentials.lock();
    let Credentials { user, password } = match known.get(&settings) {
        Some(credentials) => credentials.clone(),
        None => {
            let asked =
                call(&workers.fork()?, &AskCredentials { settings: &settings }, description.caller(), &plugins.stop);
            known.entry(settings.clone()).or_insert(asked.map_err(as_diagnostic)?).clone()
        }
    };
    let plugin = BecomePlugin { workers, description, settings, worker: Mutex::default() };
    Ok(FoundBecome { plugin: Arc::new(plugin), user, password })
}

impl PythonBecome for BecomePlugin {
    fn wrap(&self, loader: &str, marker: &str, stop: &Stop) -> Result<(PluginCommand, Vec<String>)> {
        let mut worker = self.worker.lock();
        let worker = worker.insert(self.workers.fork()?);
        let Wrapped { line, prompts, judges_prompts, failures, needs_terminal } =
            call(worker, &Wrap { settings: &self.settings, loader }, self.description.caller(), stop)?;
        let (marker, other_lines) = (marker.into(), Vec::new());
        Ok((PluginCommand { marker, line, needs_terminal, failures, judges_prompts, other_lines }, prompts))
    }

    fn judge(&self, output: &str, stop: &Stop) -> Result<Judgement> {
        let worker = self.worker.lock();
        worker.as_ref().map_or(Ok(Judgement::Other), |it| call(it, &Judge { output }, self.description.caller(), stop))
    }

    fn settings(&self) -> &Json {
        &self.settings
    }
}

impl fmt::Debug for BecomePlugin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.description.path.fmt(formatter)
    }
}
