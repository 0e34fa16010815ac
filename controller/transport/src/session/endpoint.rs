//! Everything needed to reach one host as one user.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use base::config::Config;
use base::config::settings::connection::*;
use base::diagnostic::Result;
use base::value::Value;
use launch::loader_for_plugin;
use launch::script::new_marker;
use protocol::undo::Recording;
use protocol::{Escalation, TempFolders};

use super::keywords::{ConnectionKeywords, PythonPlugins};
use super::{Claim, escalation};
use crate::connection::{self, HostSettings, LoginKeywords, PLUGINS, PythonBecome, Route, Stop, silence};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum ExecMode {
    Resident,
    Oneshot,
    Shell,
}

/// How commands are started once a host is reached. Tasks that agree on this share a runner.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Startup {
    pub mode: ExecMode,
    pub escalation: Option<Escalation>,
    pub shell: String,
    pub temp_folders: TempFolders,
    pub caches_runner: bool,
    /// Only if the user set it. `Launcher::silence_limit` has the limit in force.
    pub silence_timeout: Option<Duration>,
}

impl Startup {
    /// A runner that the controller starts under become serves one request, as the next must go through sudo afresh.
    pub fn keeps_runner(&self) -> bool {
        self.mode == ExecMode::Resident && self.escalation.is_none()
    }
}

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub(super) host: Arc<str>,
    pub(super) connection_name: Arc<str>,
    pub(super) route: Arc<dyn Route>,
    pub(super) startup: Arc<Startup>,
    pub(super) become_plugin: Option<Arc<dyn PythonBecome>>,
    pub looks_ahead: bool,
    /// Its task has `no_log`, so what a plugin prints is not shown.
    pub is_quiet: bool,
    /// The fork that its task needs before it changes anything.
    pub claim: Option<Arc<Claim>>,
    /// Set if its host is to record changes: the most bytes that a record may take.
    pub record_limit: Option<u64>,
    /// Whether the record is to stay, and not only to serve a guard.
    pub is_undoable: bool,
    /// Set if its host is guarded: the silence after which that rolls back.
    pub guard_seconds: Option<u32>,
    /// What its task's requests tell the host to record.
    pub recording: Option<Arc<Recording>>,
}

impl Endpoint {
    /// A variable beats a keyword, which beats what `config` holds. Without `plugins`, only errand's own are known.
    pub fn resolve(
        host: &str,
        keywords: &ConnectionKeywords,
        variable: &dyn Fn(&str) -> Result<Option<Value>>,
        config: &Config,
        plugins: Option<&dyn PythonPlugins>,
    ) -> Result<Self> {
        let settings = HostSettings { variable, config };
        let login = LoginKeywords { host, user: keywords.remote_user.as_deref(), port: keywords.port };
        let in_python = |name: &str| plugins.map_or(Ok(None), |plugins| plugins.connection(name));
        let (connection_name, route) =
            connection::resolve(keywords.connection.as_deref(), login, &settings, in_python)?;
        if !route.properties().needs_core {
            // Read only to refuse the Windows shells: one command line serves all the others.
            settings.get(&SHELL_TYPE)?;
        }
        let (escalation, become_plugin) = escalation::resolve(keywords, &*route, &settings, plugins)?.unzip();
        let become_plugin = become_plugin.flatten();
        let startup = Startup {
            mode: match settings.get(&EXEC_MODE)?.as_str() {
                "oneshot" => ExecMode::Oneshot,
                "shell" => ExecMode::Shell,
                _ => ExecMode::Resident,
            },
            escalation,
            shell: settings.get(&DEFAULT_EXECUTABLE)?.operand()?.unwrap_or_else(|| "/bin/sh".into()),
            temp_folders: TempFolders {
                remote_tmp: settings.get(&REMOTE_TMP)?.text()?,
                system: settings.get(&SYSTEM_TMPDIRS)?.list()?,
            },
            caches_runner: settings.get(&RUNNER_CACHE)?.flag()?,
            silence_timeout: silence::chosen_limit(&settings)?,
        };
        // Through a local pipe, a round trip costs no more than rendering a task twice.
        let wish = settings.get(&LOOK_AHEAD)?;
        let looks_ahead = wish.as_str() == "always" || (wish.flag()? && !route.is_local());
        let is_undoable = settings.get(&UNDOABLE)?.flag()?;
        let guard_seconds = Some(settings.get(&GUARD)?.count()?).filter(|seconds| *seconds > 0);
        let record_limit = match is_undoable || guard_seconds.is_some() {
            true => Some(u64::from(settings.get(&UNDO_LIMIT)?.count()?) << 20),
            false => None,
        };
        Ok(Self {
            looks_ahead: looks_ahead && route.plugin().is_none() && become_plugin.is_none(),
            host: host.into(),
            connection_name: connection_name.into(),
            route,
            startup: startup.into(),
            become_plugin,
            is_quiet: false,
            claim: None,
            record_limit,
            is_undoable,
            guard_seconds,
            recording: None,
        })
    }

    pub fn temp_folders(&self) -> &TempFolders {
        &self.startup.temp_folders
    }

    /// Where on the host things may be kept for later runs.
    pub fn cache_folder(&self) -> Option<&'static str> {
        self.startup.caches_runner.then_some("~/.cache/errand")
    }

    pub fn shares_runner_with(&self, other: &Self) -> bool {
        (&self.host, &self.route, &self.startup) == (&other.host, &other.route, &other.startup)
    }

    pub(super) fn is_same_user(&self, other: &Self) -> bool {
        (&self.host, &self.route, self.becomes()) == (&other.host, &other.route, other.becomes())
    }

    /// For work that is no part of the task that it was made for.
    pub(super) fn without_task(&self) -> Self {
        Self { claim: None, recording: None, ..self.clone() }
    }

    pub fn drop_guard(&mut self) {
        self.guard_seconds = None;
        self.record_limit.take_if(|_| !self.is_undoable);
    }

    pub fn with_connect_timeout(&self, timeout: Duration) -> Self {
        Self { route: self.route.with_timeouts(Some(timeout), None), ..self.clone() }
    }

    /// For a host that is expected to vanish, whose silence is not worth minutes of waiting.
    pub fn for_restart(&self) -> Self {
        let silence_timeout = self.startup.silence_timeout.or(Some(Duration::from_secs(25)));
        let route = self.route.with_timeouts(None, silence_timeout);
        let startup = Startup { silence_timeout, ..Startup::clone(&self.startup) };
        Self { route, startup: startup.into(), ..self.clone() }
    }

    /// The controller itself, as the user who runs errand.
    pub fn controller(config: &Config) -> Result<Self> {
        let keywords = ConnectionKeywords {
            connection: Some("local".into()),
            escalate: Some(false),
            ..ConnectionKeywords::default()
        };
        Self::resolve("localhost", &keywords, &|_| Ok(None), config, None)
    }

    pub fn without_become(&self) -> Self {
        let startup = Startup { escalation: None, ..Startup::clone(&self.startup) };
        Self { startup: startup.into(), become_plugin: None, ..self.clone() }
    }

    /// Has the become plugin, if there is one, build its command. As in Ansible, it does so each time.
    pub(super) fn with_become_command(&self, stop: &Stop) -> connection::Result<Cow<'_, Self>> {
        let Some(plugin) = &self.become_plugin else { return Ok(Cow::Borrowed(self)) };
        let (mut startup, marker) = (Startup::clone(&self.startup), new_marker());
        let (command, prompts) = plugin.wrap(&loader_for_plugin(&startup.shell, &marker), &marker, stop)?;
        if let Some(escalation) = &mut startup.escalation {
            (escalation.command, escalation.prompts) = (Some(command), prompts);
        }
        Ok(Cow::Owned(Self { startup: startup.into(), ..self.clone() }))
    }

    /// Whether its tasks are for ansible-core's own executor.
    pub fn needs_core(&self) -> bool {
        self.route.properties().needs_core
    }

    /// Whether a plugin in Python builds its become command.
    pub fn has_become_plugin(&self) -> bool {
        self.become_plugin.is_some()
    }

    /// Under become, the task's folder is entered before the become program runs, which may then go elsewhere.
    /// This takes that folder over.
    pub(super) fn starting_in(&self, folder: &mut Option<impl AsRef<str>>) -> Cow<'_, Self> {
        let Some(folder) = folder.take_if(|_| self.startup.escalation.is_some()) else { return Cow::Borrowed(self) };
        let mut startup = Startup::clone(&self.startup);
        if let Some(escalation) = &mut startup.escalation {
            escalation.folders.insert(0, folder.as_ref().into());
        }
        Cow::Owned(Self { startup: startup.into(), ..self.clone() })
    }

    /// The become method and its user.
    pub fn becomes(&self) -> Option<(&str, &str)> {
        self.startup.escalation.as_ref().map(|escalation| (escalation.name(), escalation.user.as_str()))
    }

    pub fn route(&self) -> &dyn Route {
        &*self.route
    }

    pub fn connection_name(&self) -> &str {
        &self.connection_name
    }

    /// Its name in the inventory.
    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn is_local(&self) -> bool {
        self.route.is_local()
    }

    pub fn address(&self) -> &str {
        self.route.address().unwrap_or(&self.host)
    }

    /// The user who logs in, if one is named.
    pub fn user(&self) -> Option<&str> {
        self.route.user()
    }

    pub fn port(&self) -> Option<u16> {
        self.route.port()
    }
}

/// Whether a variable steers a connection, and so may never come from a host.
pub fn is_connection_variable(name: &str) -> bool {
    // The starts of the names that become methods, shells and connections use, such as `ssh` in `ansible_ssh_port`.
    let is_plugin = |word: &str| {
        ["become", "sudo", "su", "doas", "shell", "winrm"].contains(&word)
            || PLUGINS.iter().any(|plugin| plugin.name == word)
    };
    let is_in_family = |rest: &str| rest.split_once('_').is_some_and(|(word, _)| is_plugin(word));
    // The host's public keys are ordinary facts.
    let is_host_key = name.starts_with("ansible_ssh_host_key_") && name.contains("_public");
    let is_interpreter = name.starts_with("ansible_") && name.ends_with("_interpreter");
    name.starts_with("errand_")
        || ["ansible_network_os", "ansible_connection_user", "ansible_module_compression"].contains(&name)
        || is_interpreter
        || ALL.iter().any(|setting| setting.vars.contains(&name))
        || (name.strip_prefix("ansible_").is_some_and(is_in_family) && !is_host_key)
}

#[cfg(test)]
mod tests {
    use base::value::Map;

    use super::*;

    fn resolve(keywords: &ConnectionKeywords, variables: &Map, config: &Config) -> Result<Endpoint> {
        Endpoint::resolve("web", keywords, &|name| Ok(variables.get(name).cloned()), config, None)
    }

    #[test]
    fn a_variable_beats_a_keyword_which_beats_a_flag() {
        let mut config = Config::default();
        config.set(&DEFAULT_REMOTE_USER, "flag");
        let keywords = ConnectionKeywords { remote_user: Some("keyword".into()), ..ConnectionKeywords::default() };
        let user = |keywords, variables| resolve(keywords, &variables, &config).unwrap().user().map(str::to_owned);
        let none = ConnectionKeywords::default();
        assert_eq!(user(&none, Map::new()).unwrap(), "flag");
        assert_eq!(user(&keywords, Map::new()).unwrap(), "keyword");
        assert_eq!(user(&keywords, Map::new().with("ansible_user", "new")).unwrap(), "new");
        let both = Map::new().with("ansible_user", "new").with("ansible_ssh_user", "old");
        assert_eq!(user(&keywords, both).unwrap(), "old");
    }

    #[test]
    fn bad_values_are_refused_by_name() {
        for (name, value) in [
            ("ansible_port", "ssh"),
            ("ansible_port", "70000"),
            ("ansible_host", "-oProxyCommand=x"),
            ("ansible_user", "-x"),
            ("ansible_ssh_common_args", "-o 'open"),
            ("ansible_become", "perhaps"),
            ("ansible_shell_type", "powershell"),
            ("errand_exec_mode", "fast"),
        ] {
            let error =
                resolve(&ConnectionKeywords::default(), &Map::new().with(name, value), &Config::default()).unwrap_err();
            assert!(error.to_string().starts_with(&format!("{name} is ")), "{error}");
        }
    }

    #[test]
    fn passwords_do_not_show_in_debug_output() {
        let variables = Map::new()
            .with("ansible_password", "hunter2")
            .with("ansible_become", true)
            .with("ansible_become_pass", "hunter2");
        let endpoint = resolve(&ConnectionKeywords::default(), &variables, &Config::default()).unwrap();
        assert!(!format!("{endpoint:?}").contains("hunter2"));
    }

    #[test]
    fn facts_cannot_steer_a_connection() {
        for name in ["ansible_host", "ansible_ssh_host_key_checking", "ansible_become_x", "errand_ssh_client"] {
            assert!(is_connection_variable(name), "{name}");
        }
        for name in ["ansible_hostname", "ansible_local", "ansible_user_id", "ansible_ssh_host_key_rsa_public"] {
            assert!(!is_connection_variable(name), "{name}");
        }
    }
}
