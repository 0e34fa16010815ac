//! Connection and become plugins in Python: which names they take, and the options that a task gives them.
//!
//! A plugin is loaded once to learn which variables it documents. errand renders those for each task, and the plugin
//! itself puts them together with keywords, the environment and ansible.cfg. As in Ansible, each task has a
//! fork of its own, so that nothing that a plugin keeps for one host can reach another.

mod call;
mod escalation;
mod route;
mod written;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base::collections::{BUILTIN, Catalog, PluginType, split_name, without_legacy};
use base::config::settings::connection::*;
use base::config::{Config, Provenance};
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use bridge::{Caller, Request, Workers};
use call::{as_diagnostic, call};
use jinja::Templar;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use transport::connection::{self, HostSettings, Route, Stop};
use transport::session::{ConnectionKeywords, FoundBecome, PythonPlugins, is_native_become};
pub use written::{WrittenPlugins, keyword};

use crate::vars::Scope;

/// The short names that ansible-core has or passes on to a collection. Without it, they could not be told from a typo.
const NAMES_OF_CORE: [&str; 10] =
    ["winrm", "psrp", "paramiko", "paramiko_ssh", "network_cli", "httpapi", "netconf", "persistent", "runas", "enable"];

/// What a run knows of these plugins. It starts nothing until a task names one.
pub struct ConnectionPlugins {
    workers: Arc<Workers>,
    described: Mutex<HashMap<(PluginType, String), Arc<Description>>>,
    /// The user and password that a become plugin has made of these settings.
    credentials: Mutex<HashMap<protocol::Json, escalation::Credentials>>,
    /// Whether there may be persistent connections.
    has_used_executor: AtomicBool,
}

/// What a plugin says of itself. A become plugin has only the first two.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Description {
    path: PathBuf,
    variables: Vec<String>,
    /// It also takes every variable that starts with this.
    prefix: Option<String>,
    /// The variables of its `remote_user` option, weakest first, if it has that option.
    user_variables: Option<Vec<String>>,
    /// Whether it documents `ansible_host`, which the report then shows beside a delegate's name.
    has_address: bool,
    takes_input: bool,
    is_local: bool,
    needs_core: bool,
}

impl Description {
    fn caller(&self) -> Caller<'_> {
        Caller { plugin: Some(&self.path), ..Caller::default() }
    }
}

#[derive(Serialize)]
struct Describe<'a> {
    kind: &'a str,
    name: &'a str,
}

impl Request for Describe<'_> {
    const FUNCTION: &'static str = "connections.describe";
    type Reply = Option<Description>;
}

#[derive(Serialize)]
struct PreloadExecutor {}

impl Request for PreloadExecutor {
    const FUNCTION: &'static str = "executor.preload";
    type Reply = ();
}

#[derive(Serialize)]
struct EndPersistent {}

impl Request for EndPersistent {
    const FUNCTION: &'static str = "persistent.end_all";
    type Reply = ();
}

impl ConnectionPlugins {
    pub fn new(workers: &Arc<Workers>) -> Self {
        Self {
            workers: workers.clone(),
            described: Mutex::default(),
            credentials: Mutex::default(),
            has_used_executor: false.into(),
        }
    }

    /// As in Ansible, a persistent connection lasts until its batch of hosts has finished the play.
    pub fn end_persistent_connections(&self) -> Result<()> {
        if !self.has_used_executor.swap(false, Ordering::Relaxed) {
            return Ok(());
        }
        self.workers.fork()?.call(&EndPersistent {}, Caller::default())
    }

    /// `None` if there is no plugin of that name.
    fn describe(&self, kind: PluginType, name: &str, stop: &Stop) -> Result<Option<Arc<Description>>> {
        // The lock is held throughout, or each host of a play would start a worker to ask the same.
        let (mut described, key) = (self.described.lock(), (kind, name.to_owned()));
        if let Some(known) = described.get(&key) {
            return Ok(Some(known.clone()));
        }
        let request = Describe { kind: kind.noun(), name };
        let found = call(&self.workers.fork()?, &request, Caller::default(), stop).map_err(as_diagnostic)?;
        self.workers.preload(&request);
        Ok(found.map(|found| described.entry(key).or_insert(found.into()).clone()))
    }
}

/// A host's variables as the user has set them. Facts are left out, since a host could otherwise steer its connection.
#[derive(Clone, Copy)]
pub struct ConnectionVariables<'a> {
    pub host: &'a str,
    pub is_delegate: bool,
    pub scope: &'a Scope,
    pub templar: &'a Templar,
}

impl ConnectionVariables<'_> {
    pub fn get(&self, name: &str) -> Result<Option<Value>> {
        let stored = self.scope.stored_unless_fact(name);
        // A delegate's variables are rendered under the name of the task's own host, which must not be connected to.
        if name == "inventory_hostname" || name == "ansible_host" && self.is_delegate && stored.is_none() {
            return Ok(Some(self.host.into()));
        }
        let rendered = stored.map(|value| self.templar.render(&value)).transpose()?;
        Ok(rendered.filter(|value| *value != Value::Omit).as_ref().map(Value::inert))
    }

    /// Some of them may have no value.
    pub fn names(&self) -> Vec<String> {
        self.templar.variables().names()
    }

    /// Those that the plugin documents.
    fn of_plugin(&self, description: &Description) -> Result<Map> {
        let has_prefix = |name: &&String| description.prefix.as_ref().is_some_and(|prefix| name.starts_with(prefix));
        let all = if description.prefix.is_some() { self.names() } else { Vec::new() };
        let mut variables = Map::new();
        for name in description.variables.iter().chain(all.iter().filter(has_prefix)) {
            if let Some(value) = self.get(name)? {
                variables.insert(name.as_str(), value);
            }
        }
        Ok(variables)
    }
}

/// What flags, the environment and ansible.cfg say of the login and of become, under the names of Ansible's keywords.
pub fn defaults(config: &Config) -> Map {
    let settings = [
        ("remote_user", &DEFAULT_REMOTE_USER),
        ("password", &CONNECTION_PASSWORD),
        ("private_key_file", &DEFAULT_PRIVATE_KEY_FILE),
        ("timeout", &DEFAULT_TIMEOUT),
        ("become", &DEFAULT_BECOME),
        ("become_method", &DEFAULT_BECOME_METHOD),
        ("become_pass", &BECOME_PASSWORD),
    ];
    // A become plugin has a default of its own, and reads the environment and ansible.cfg itself.
    let is_flag = matches!(config.provenance(&DEFAULT_BECOME_USER), Provenance::CommandLine);
    Map::from_iter(settings.map(|(name, setting)| (name, config.value(setting).clone())))
        .with("become_user", config.text(&DEFAULT_BECOME_USER).filter(|_| is_flag))
}

/// The plugins as one task sees them from one host.
pub struct HostPlugins<'a> {
    pub plugins: &'a ConnectionPlugins,
    pub keywords: &'a ConnectionKeywords,
    pub variables: ConnectionVariables<'a>,
    /// False where the run is kept inside a container, which a plugin could lead out of.
    pub allows_connections: bool,
    pub stop: Stop<'a>,
}

impl HostPlugins<'_> {
    fn catalog(&self) -> &Catalog {
        &self.variables.templar.environment().catalog
    }

    fn config(&self) -> &Config {
        &self.variables.templar.environment().config
    }

    /// Loads the plugin, or says how to install ansible-core.
    fn load(&self, kind: PluginType, name: &str) -> Result<Option<Arc<Description>>> {
        if self.variables.templar.control().is_ahead() {
            return Err(Diagnostic::new("A plugin in Python runs only at its task's turn."));
        }
        self.plugins.workers.require_core(&format!("The {} plugin '{name}'", kind.noun()))?;
        self.plugins.describe(kind, name, &self.stop)
    }
}

/// Whether errand's own command lines serve for this `ansible_shell_type`.
pub fn is_posix_shell(shell: &Value) -> bool {
    shell.as_str().is_none_or(|shell| ["sh", "csh", "fish"].contains(&shell))
}

/// Whether a connection or become plugin of this name is one in Python. The project's own beats errand's.
pub fn is_in_python(catalog: &Catalog, kind: PluginType, name: &str) -> bool {
    let is_native = if kind == PluginType::Become { is_native_become(name) } else { connection::find(name).is_some() };
    catalog.local_plugins(kind).contains_key(without_legacy(name)) || !is_native && is_installed(catalog, kind, name)
}

fn is_installed(catalog: &Catalog, kind: PluginType, name: &str) -> bool {
    let short = without_legacy(name);
    let full = if split_name(short).is_some() { short.to_owned() } else { format!("{BUILTIN}.{short}") };
    NAMES_OF_CORE.iter().any(|known| full.strip_prefix(BUILTIN).and_then(|it| it.strip_prefix('.')) == Some(known))
        || catalog
            .follow_and_report(kind, &full, |_| false, drop)
            .map_or(true, |last| catalog.file(kind, &last).is_some())
}

impl PythonPlugins for HostPlugins<'_> {
    fn connection(&self, name: &str) -> Result<Option<Arc<dyn Route>>> {
        let (kind, shell) = (PluginType::Connection, self.variables.get(SHELL_TYPE.vars[0])?);
        let has_posix_shell = shell.as_ref().is_none_or(is_posix_shell);
        if !self.allows_connections || has_posix_shell && !is_in_python(self.catalog(), kind, name) {
            return Ok(None);
        }
        let Some(description) = self.load(kind, name)? else { return Ok(None) };
        let settings = HostSettings { variable: &|name| self.variables.get(name), config: self.config() };
        // errand's shell mode needs a stream, so ansible-core stands in for it.
        let needs_core = description.needs_core || !has_posix_shell || settings.get(&EXEC_MODE)?.as_str() == "shell";
        if needs_core {
            self.plugins.workers.preload(&PreloadExecutor {});
            self.plugins.has_used_executor.store(true, Ordering::Relaxed);
        }
        Ok(Some(Arc::new(route::PluginRoute::new(self, name, description, needs_core)?)))
    }

    fn become_method(&self, name: &str) -> Result<Option<FoundBecome>> {
        if !is_in_python(self.catalog(), PluginType::Become, name) {
            return Ok(None);
        }
        let description = self.load(PluginType::Become, name)?;
        description.map(|description| escalation::find(self, name, description)).transpose()
    }
}
