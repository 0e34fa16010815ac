//! The way to a host, resolved from its settings.

use std::time::Duration;

use base::config::settings::connection::DEFAULT_TRANSPORT;
use base::diagnostic::{Diagnostic, Result};

use super::exec::ExecRoute;
use super::ssh::SshRoute;
use super::{Found, HostSettings};

/// What a play or task says about the login.
#[derive(Clone, Copy)]
pub struct Login<'a> {
    pub host: &'a str,
    pub user: Option<&'a str>,
    pub port: Option<i64>,
}

impl Login<'_> {
    /// The inventory name stands in where no address is set.
    pub(super) fn address(&self, found: Found) -> Result<String> {
        match found.operand()? {
            Some(address) => Ok(address),
            None if self.host.starts_with('-') => {
                Err(Diagnostic::new(format!("The host name '{}' looks like an option.", self.host))
                    .hint("Rename the host, or give it an ansible_host."))
            }
            None => Ok(self.host.into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    Local,
    Ssh(Box<SshRoute>),
    Exec(Box<ExecRoute>),
}

impl Route {
    /// Also returns the connection's name as it was written.
    pub fn resolve(connection: Option<&str>, login: Login, settings: &HostSettings) -> Result<(String, Self)> {
        let found = settings.first(&[&DEFAULT_TRANSPORT], connection)?;
        let name = found.text()?.unwrap_or_else(|| "ssh".into());
        let route = match name.trim_start_matches("ansible.builtin.").trim_start_matches("ansible.legacy.") {
            "local" => Self::Local,
            "ssh" | "smart" => Self::Ssh(SshRoute::resolve(login, settings)?.into()),
            "docker" | "community.docker.docker" => Self::Exec(ExecRoute::docker(login, settings)?.into()),
            "podman" | "containers.podman.podman" => Self::Exec(ExecRoute::podman(login, settings)?.into()),
            "kubectl" | "kubernetes.core.kubectl" => Self::Exec(ExecRoute::kubectl(login, settings)?.into()),
            "chroot" | "community.general.chroot" => Self::Exec(ExecRoute::chroot(login, settings)?.into()),
            other => {
                let names = ["ssh", "local", "docker", "podman", "kubectl", "chroot"];
                let error = found.error(format!("the connection plugin '{name}' was not found")).suggest(other, names);
                return Err(error
                    .hint(format!("Python connection plugins are not supported. errand has {}.", names.join(", "))));
            }
        };
        Ok((name, route))
    }

    pub fn address(&self) -> Option<&str> {
        match self {
            Self::Local => None,
            Self::Ssh(route) => Some(&route.address),
            Self::Exec(route) => Some(&route.target),
        }
    }

    pub fn user(&self) -> Option<&str> {
        match self {
            Self::Local => None,
            Self::Ssh(route) => route.user.as_deref(),
            Self::Exec(route) => route.user.as_deref(),
        }
    }

    /// Whether Ansible would log in for each task, so that new groups count at once.
    pub fn logs_in_afresh(&self) -> bool {
        match self {
            Self::Local => false,
            Self::Ssh(route) => !route.asks_for_lasting_master(),
            Self::Exec(_) => true,
        }
    }

    pub fn is_chroot(&self) -> bool {
        matches!(self, Self::Exec(route) if route.is_chroot)
    }

    /// How long connecting may take.
    pub fn timeout(&self) -> Duration {
        match self {
            Self::Local => Duration::from_secs(10),
            Self::Ssh(route) => route.timeout,
            Self::Exec(route) => route.timeout,
        }
    }
}
