//! How rsync, which makes its own connection, follows a route.

use protocol::Secret;

/// What the task says about rsync's ssh.
pub struct RsyncOptions<'a> {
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

/// ssh as Ansible starts it for rsync, with none of a host's settings yet.
pub fn plain_ssh(program: &str, key: Option<&str>, port: Option<i64>, options: &RsyncOptions) -> Vec<String> {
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
