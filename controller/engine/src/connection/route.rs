//! The way to a host through a connection plugin, and one task's use of it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base::config::settings::connection::*;
use base::diagnostic::{self, Diagnostic};
use base::value::{Map, Value};
use bridge::{Caller, Request, Wire, Worker, Workers};
use protocol::{Escalation, Json, Method};
use pycompat::shlex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use transport::connection::rsync::{RemoteShell, RsyncOptions};
use transport::connection::{
    Connection, Error, PluginLogin, PythonConnection, RawOutput, Result, Route, RouteProperties, Stop, Stream,
    WholeCommand, Wiring,
};

use super::call::call;
use super::{Description, HostPlugins, defaults};

/// How long a plugin gets to close its connection.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct PluginRoute {
    workers: Arc<Workers>,
    description: Arc<Description>,
    name: String,
    /// As connections.py reads them. They may hold passwords.
    settings: Json,
    address: String,
    user: Option<String>,
    timeout: Duration,
    needs_core: bool,
}

impl PluginRoute {
    pub(super) fn new(
        plugins: &HostPlugins,
        name: &str,
        description: Arc<Description>,
        needs_core: bool,
    ) -> diagnostic::Result<Self> {
        let (host, config) = (plugins.variables.host, plugins.config());
        let variables = plugins.variables.of_plugin(&description)?;
        let first = |variables: &Map, names: &[&str]| {
            names.iter().find_map(|name| variables.get(name).filter(|value| !value.is_none())).map(Value::to_string)
        };
        let address = first(&variables, &["ansible_ssh_host", "ansible_host"]);
        let remote_user = plugins.keywords.remote_user.as_deref().or(config.text(&DEFAULT_REMOTE_USER));
        let user = match &description.user_variables {
            Some(names) => first(&variables, &Vec::from_iter(names.iter().rev().map(String::as_str))),
            None => first(&variables, &["ansible_ssh_user", "ansible_user"]),
        };
        let keywords = defaults(config).with("remote_user", remote_user).with("port", plugins.keywords.port);
        Ok(Self {
            workers: plugins.plugins.workers.clone(),
            name: name.into(),
            settings: json!({"name": name, "host": host, "variables": Wire(variables.into()), "keywords": Wire(keywords.into())}),
            address: address.filter(|_| description.has_address).unwrap_or_else(|| host.into()),
            user: user.or(remote_user.map(str::to_owned)),
            timeout: Duration::from_secs(config.integer(&DEFAULT_TIMEOUT).unwrap_or_default().unsigned_abs()),
            description,
            needs_core,
        })
    }

    fn open(&self, is_quiet: bool) -> Login<'_> {
        let mut settings = self.settings.clone();
        settings["keywords"]["timeout"] = self.timeout.as_secs().into();
        Login { route: self, settings, worker: None, is_quiet }
    }
}

/// The time limit is left out, so that the runner's file is still known while a host is waited for.
impl PartialEq for PluginRoute {
    fn eq(&self, other: &Self) -> bool {
        (&self.settings, self.needs_core) == (&other.settings, other.needs_core)
    }
}

impl Hash for PluginRoute {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.name, &self.address).hash(hasher);
    }
}

impl fmt::Debug for PluginRoute {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} to {}", self.name, self.address)
    }
}

impl Route for PluginRoute {
    fn connection(self: Arc<Self>, _: Arc<str>) -> Box<dyn Connection> {
        Box::new(NoStream(self.name.clone()))
    }

    fn address(&self) -> Option<&str> {
        (!self.description.is_local).then_some(&self.address)
    }

    fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    fn timeout(&self) -> Duration {
        self.timeout
    }

    fn with_timeouts(&self, connect: Option<Duration>, _: Option<Duration>) -> Arc<dyn Route> {
        Arc::new(Self { timeout: connect.unwrap_or(self.timeout), ..self.clone() })
    }

    fn properties(&self) -> RouteProperties {
        RouteProperties { needs_core: self.needs_core, ..RouteProperties::default() }
    }

    fn plugin(&self) -> Option<&dyn PythonConnection> {
        Some(self)
    }

    fn remote_shell(&self, _: &RsyncOptions, _: Option<&str>, _: bool) -> diagnostic::Result<Option<RemoteShell>> {
        if self.is_local() {
            return Ok(None);
        }
        let error =
            Diagnostic::new(format!("rsync cannot reach a host through the connection plugin '{}'.", self.name));
        Err(error.hint("Use copy, or the ssh connection for this task."))
    }
}

struct NoStream(String);

impl Connection for NoStream {
    fn open(&self, _: &str, _: &str, _: Wiring, _: &Stop) -> Result<Box<dyn Stream>> {
        Err(Diagnostic::new(format!("The connection plugin '{}' offers no stream to a command.", self.0)).into())
    }

    fn descriptors(&self, _: usize) -> usize {
        0
    }
}

impl PythonConnection for PluginRoute {
    fn login(&self, is_quiet: bool) -> Box<dyn PluginLogin + '_> {
        Box::new(self.open(is_quiet))
    }

    fn reset(&self, stop: &Stop) -> Result<()> {
        self.open(false).step(Step::Reset, stop)
    }

    fn takes_input(&self) -> bool {
        self.description.takes_input
    }
}

struct Login<'a> {
    route: &'a PluginRoute,
    settings: Json,
    /// `None` at first, and after a failure, which may have ended it. The next step then connects in another.
    worker: Option<Worker>,
    is_quiet: bool,
}

#[derive(Serialize)]
#[serde(tag = "step", rename_all = "snake_case")]
enum Step<'a> {
    Run { line: &'a str, input: Wire, is_raw: bool, user: Option<Json> },
    Put { source: &'a Path, destination: &'a str },
    Fetch { source: &'a str, destination: &'a Path },
    Reset,
}

#[derive(Serialize)]
struct TakeStep<'a, T> {
    settings: &'a Json,
    #[serde(flatten)]
    step: Step<'a>,
    #[serde(skip)]
    reply: std::marker::PhantomData<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum StepOutcome<T> {
    Done(T),
    Unreachable(String),
}

impl<T: DeserializeOwned> Request for TakeStep<'_, T> {
    const FUNCTION: &'static str = "connections.take_step";
    type Reply = StepOutcome<T>;
}

#[derive(Serialize)]
struct Close {}

impl Request for Close {
    const FUNCTION: &'static str = "connections.close";
    type Reply = ();
}

impl Login<'_> {
    fn caller(&self) -> Caller<'_> {
        Caller { is_quiet: self.is_quiet, ..self.route.description.caller() }
    }

    fn step<T: DeserializeOwned>(&mut self, step: Step, stop: &Stop) -> Result<T> {
        let worker = self.worker.take().map_or_else(|| self.route.workers.fork(), Ok)?;
        let request = TakeStep { settings: &self.settings, step, reply: std::marker::PhantomData };
        let outcome = call(&worker, &request, self.caller(), stop)?;
        self.worker = Some(worker);
        match outcome {
            StepOutcome::Done(value) => Ok(value),
            StepOutcome::Unreachable(message) => Err(Error::Unreachable(Diagnostic::new(message))),
        }
    }
}

impl PluginLogin for Login<'_> {
    fn run(&mut self, command: &WholeCommand, stop: &Stop) -> Result<RawOutput> {
        let user = match command.become_plugin {
            Some(plugin) => Some(plugin.settings().clone()),
            None => command.escalation.map(settings_of_native),
        };
        let input = Wire(command.input.map_or(Value::None, |bytes| Value::Bytes(bytes.into())));
        let step = Step::Run { line: command.line, input, is_raw: command.is_raw, user };
        let (rc, Wire(stdout), Wire(stderr)) = self.step(step, stop)?;
        let bytes = |value| if let Value::Bytes(bytes) = value { bytes.to_vec() } else { Vec::new() };
        Ok(RawOutput { rc, stdout: bytes(stdout), stderr: bytes(stderr) })
    }

    fn put(&mut self, source: &Path, destination: &str, stop: &Stop) -> Result<()> {
        self.step(Step::Put { source, destination }, stop)
    }

    fn fetch(&mut self, source: &str, destination: &Path, stop: &Stop) -> Result<()> {
        self.step(Step::Fetch { source, destination }, stop)
    }
}

impl Drop for Login<'_> {
    fn drop(&mut self) {
        if let Some(worker) = &self.worker {
            _ = call(worker, &Close {}, self.caller(), &Stop::after(CLOSE_TIMEOUT));
        }
    }
}

/// errand's settings for sudo, su or doas, for Ansible's plugin of that name.
fn settings_of_native(escalation: &Escalation) -> Json {
    let name = if escalation.method == Method::Doas {
        "community.general.doas".into()
    } else {
        format!("ansible.builtin.{}", escalation.name())
    };
    let mut words = escalation.words.iter().map(String::as_str);
    let direct = json!({
        "become_user": escalation.user,
        "become_exe": shlex::join(words.next()),
        "become_flags": shlex::join(words),
        "become_pass": escalation.password,
        "prompt_l10n": escalation.prompts,
        "sudo_chdir": escalation.folders.last(),
    });
    json!({"name": name, "variables": {}, "keywords": {"become_pass": null}, "direct": direct})
}
