//! How rsync, which makes its own connection, follows a route.

use base::diagnostic::Result;
use pycompat::shlex;

use super::exec::ExecRoute;
use super::{Route, Secret};

/// What the task says about rsync's ssh.
pub struct Options<'a> {
    pub private_key: Option<&'a str>,
    pub port: Option<i64>,
    pub multiplexes: bool,
    pub verifies_host: bool,
    /// Whether ssh gets the host's user, and its other settings.
    pub passes_user: bool,
    pub passes_ssh_args: bool,
}

#[derive(Default)]
pub struct RemoteShell {
    /// The command that rsync adds the host and a command line to.
    pub words: Vec<String>,
    /// What goes before the colon of a path on the host.
    pub host: String,
    pub password: Option<Secret>,
    /// Whether the command enters as the become user already.
    pub has_become: bool,
}

impl Route {
    /// `None` for the controller itself. Its keys and passwords are used only `on_controller`.
    pub fn remote_shell(
        &self,
        options: &Options,
        become_user: Option<&str>,
        on_controller: bool,
    ) -> Result<Option<RemoteShell>> {
        Ok(match self {
            Self::Local => None,
            Self::Ssh(route) => Some(route.remote_shell(options, on_controller)?),
            Self::Exec(route) => Some(enter(route, become_user)),
        })
    }
}

/// Behaves as ssh does: drops the host's name, and gives the rest to a shell on the host.
fn enter(route: &ExecRoute, become_user: Option<&str>) -> RemoteShell {
    let mut words: Vec<String> = route.environment.iter().map(|(name, value)| format!("{name}={value}")).collect();
    words.push(route.program.clone());
    words.extend(route.arguments.iter().cloned());
    let is_container = !route.is_chroot && words.last() == Some(&route.target);
    let user = become_user.filter(|_| is_container);
    if let Some(user) = user {
        words.insert(words.len() - 1, format!("--user={user}"));
    }
    let script = format!("shift; exec env {} /bin/sh -c \"$*\"", shlex::join(words));
    let words = ["/bin/sh", "-c", &script, "sh"].map(String::from).into();
    RemoteShell { words, host: "host".into(), password: None, has_become: user.is_some() }
}

/// ssh as Ansible starts it for rsync, with none of a host's settings yet.
pub fn plain_ssh(program: &str, key: Option<&str>, port: Option<i64>, options: &Options) -> Vec<String> {
    let mut words = vec![program.to_owned()];
    let mut add = |flag: &str, value: &str| words.extend([flag.into(), value.into()]);
    if !options.multiplexes {
        add("-S", "none");
    }
    if let Some(key) = options.private_key.or(key) {
        add("-i", key);
    }
    if let Some(port) = options.port.or(port) {
        add("-o", &format!("Port={port}"));
    }
    if !options.verifies_host {
        add("-o", "StrictHostKeyChecking=no");
        add("-o", "UserKnownHostsFile=/dev/null");
    }
    words
}
