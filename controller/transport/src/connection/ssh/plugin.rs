//! `ssh` as a kind of connection.

use std::sync::Arc;
use std::time::Duration;

use base::diagnostic::{Diagnostic, Result};

use super::connection::SshConnection;
use super::route::{SshRoute, refuse_shell_syntax};
use crate::connection::rsync::{self, RemoteShell, plain_ssh};
use crate::connection::{Connection, ConnectionPlugin, Route, RouteProperties};

pub static PLUGIN: ConnectionPlugin = ConnectionPlugin {
    collection: "ansible.builtin",
    name: "ssh",
    aliases: &["smart"],
    summary: "Reaches an SSH server",
    resolve: |login, settings| Ok(Arc::new(SshRoute::resolve(login, settings)?)),
};

impl Route for SshRoute {
    fn connection(self: Arc<Self>, host: Arc<str>) -> Box<dyn Connection> {
        Box::new(SshConnection::new(host, self))
    }

    fn address(&self) -> Option<&str> {
        Some(&self.address)
    }

    fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    fn port(&self) -> Option<u16> {
        self.port
    }

    fn timeout(&self) -> Duration {
        self.timeout
    }

    fn with_timeouts(&self, connect: Option<Duration>, silence: Option<Duration>) -> Arc<dyn Route> {
        let (timeout, silence_timeout) = (connect.unwrap_or(self.timeout), silence.or(self.silence_timeout));
        Arc::new(Self { timeout, silence_timeout, ..self.clone() })
    }

    fn properties(&self) -> RouteProperties {
        RouteProperties {
            needs_core: false,
            logs_in_afresh: !self.asks_for_lasting_master(),
            is_remote: true,
            offers_terminal: true,
            runs_raw_on_terminal: self.use_tty,
            // SSH has keepalives of its own.
            needs_probing: false,
            holds_local_mounts: false,
        }
    }

    fn remote_shell(
        &self,
        options: &rsync::RsyncOptions,
        _: Option<&str>,
        on_controller: bool,
    ) -> Result<Option<RemoteShell>> {
        if on_controller && self.key.is_some() && self.key_file.is_none() && options.private_key.is_none() {
            return Err(Diagnostic::new("synchronize cannot use ansible_private_key, since rsync starts OpenSSH.")
                .hint("Name a key file in the task's `private_key`."));
        }
        let user = if options.passes_user { self.user.as_deref() } else { None };
        refuse_shell_syntax(&self.address, user.unwrap_or_default())?;
        let (program, key) = if on_controller { (&*self.executable, self.key_file.as_deref()) } else { ("ssh", None) };
        let mut words = plain_ssh(program, key, self.port.map(i64::from), options);
        if options.passes_ssh_args {
            words.extend(self.leading_arguments.iter().chain(&self.trailing_arguments).cloned());
        }
        let address = if self.address.contains(':') { format!("[{}]", self.address) } else { self.address.clone() };
        let host = user.map_or(address.clone(), |user| format!("{user}@{address}"));
        Ok(Some(RemoteShell {
            words,
            host,
            password: if on_controller { self.password.clone() } else { None },
            has_become: false,
        }))
    }
}
