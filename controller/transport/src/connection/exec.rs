//! The route to a host that a program on the controller enters, such as `docker exec` or `chroot`.
//!
//! The plugins of this kind differ only in that program's command line.

use std::sync::Arc;
use std::time::Duration;

use base::config::Setting;
use base::diagnostic::{Context, Diagnostic, Result, trace};
use base::open_files;
use pycompat::shlex;

use super::private_file::PrivateFile;
use super::rsync::{self, RemoteShell};
use super::{Connection, Error, HostSettings, ProcessStream, Route, RouteProperties, Stop, Stream, Wiring};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ExecRoute {
    pub program: String,
    /// Everything between the program and the command.
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// Files whose paths go in front of a variable's, a list separated by colons.
    pub private_files: Vec<(&'static str, PrivateFile)>,
    /// The container, pod or folder.
    pub target: String,
    pub user: Option<String>,
    pub timeout: Duration,
    pub is_chroot: bool,
    /// Whether the program reaches the host over a network.
    pub is_remote: bool,
}

impl ExecRoute {
    pub fn new(program: String, target: String, timeout: &[&'static Setting], settings: &HostSettings) -> Result<Self> {
        let timeout = settings.first(timeout, None::<i64>)?.seconds()?;
        let (arguments, environment, private_files, user) = Default::default();
        let (is_chroot, is_remote) = (false, false);
        Ok(Self { program, arguments, environment, private_files, target, user, timeout, is_chroot, is_remote })
    }

    pub fn enter_container(
        mut self,
        environment: &'static Setting,
        folder: &'static Setting,
        settings: &HostSettings,
    ) -> Result<Self> {
        self.arguments.push("-i".into());
        self.option("user", self.user.clone());
        self.option("workdir", settings.get(folder)?.text()?);
        for (name, value) in settings.get(environment)?.environment()? {
            self.option("env", Some(format!("{name}={value}")));
        }
        self.arguments.push(self.target.clone());
        Ok(self)
    }

    fn variables(&self) -> Result<Vec<(String, String)>> {
        let mut variables = self.environment.clone();
        for (name, file) in &self.private_files {
            let path = file.path().context(|| format!("Unable to write the {name} for {}", self.program))?;
            let others = variables.iter().rfind(|(other, _)| other == name).map(|(_, paths)| format!(":{paths}"));
            variables.push((name.to_string(), path + &others.unwrap_or_default()));
        }
        Ok(variables)
    }

    /// The command line, without the values of environment variables.
    fn describe(&self) -> String {
        let shown = self.arguments.iter().map(|word| if word.starts_with("--env=") { "--env=..." } else { word });
        shlex::join([self.program.as_str()].into_iter().chain(shown))
    }

    /// Joined by `=`, so that no value can pass for an option.
    pub fn option(&mut self, name: &str, value: Option<String>) {
        self.arguments.extend(value.map(|value| format!("--{name}={value}")));
    }
}

impl Route for ExecRoute {
    fn connection(self: Arc<Self>, host: Arc<str>) -> Box<dyn Connection> {
        Box::new(ExecConnection { host, route: self })
    }

    fn address(&self) -> Option<&str> {
        Some(&self.target)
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
        RouteProperties {
            needs_core: false,
            logs_in_afresh: true,
            is_remote: self.is_remote,
            // Only chroot gets a terminal: a container's client would watch it for its detach keys.
            offers_terminal: self.is_chroot,
            runs_raw_on_terminal: false,
            needs_probing: true,
            holds_local_mounts: self.is_chroot,
        }
    }

    /// Behaves as ssh does: drops the host's name, and gives the rest to a shell on the host.
    fn remote_shell(&self, _: &rsync::RsyncOptions, become_user: Option<&str>, _: bool) -> Result<Option<RemoteShell>> {
        let mut words: Vec<String> = self.variables()?.iter().map(|(name, value)| format!("{name}={value}")).collect();
        words.push(self.program.clone());
        words.extend(self.arguments.iter().cloned());
        let is_container = !self.is_chroot && words.last() == Some(&self.target);
        let user = if is_container { become_user } else { None };
        if let Some(user) = user {
            words.insert(words.len() - 1, format!("--user={user}"));
        }
        let script = format!("shift; exec env {} /bin/sh -c \"$*\"", shlex::join(words));
        let words = ["/bin/sh", "-c", &script, "sh"].map(String::from).into();
        Ok(Some(RemoteShell { words, host: "host".into(), password: None, has_become: user.is_some() }))
    }

    fn explain_failed_start(&self, shell: &str, output: &str) -> Diagnostic {
        Diagnostic::new(format!("Failed to connect to the host via {}: {output}", self.program))
            .hint(format!("Check that '{}' exists, is running and has {shell}.", self.target))
    }
}

struct ExecConnection {
    host: Arc<str>,
    route: Arc<ExecRoute>,
}

impl Connection for ExecConnection {
    fn open(&self, shell: &str, line: &str, wiring: Wiring, _: &Stop) -> Result<Box<dyn Stream>, Error> {
        trace(&self.host, || format!("EXEC {}", self.route.describe()));
        let mut command = open_files::command(&self.route.program);
        command
            .args(&self.route.arguments)
            .args([shell, "-c", line])
            .envs(self.route.variables().map_err(Error::Failed)?);
        Ok(Box::new(ProcessStream::spawn(command, wiring)?))
    }
}
