//! The seam for connections: what a kind of connection has to provide.
//!
//! A [`ConnectionPlugin`] turns a host's settings into a [`Route`], which is plain data and is made anew for each task.
//! Tasks with equal routes share one [`Connection`], which lives for the run and starts commands on the host.
//! Everything above, from become to the runner, needs only a byte stream to such a command. A plugin in
//! Python has none to give, and `plugin.rs` says what it offers instead.

use std::any::Any;
use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use base::diagnostic::{Diagnostic, Result};

use super::error::Error;
use super::plugin::PythonConnection;
use super::rsync::{self, RemoteShell};
use super::settings::{HostSettings, SettingValue};
use super::silence::DEFAULT_LIMIT;
use super::stream::{Stream, Wiring};
use super::wait::Stop;

pub struct ConnectionPlugin {
    pub collection: &'static str,
    pub name: &'static str,
    /// Other short names that `connection` may give it.
    pub aliases: &'static [&'static str],
    /// For `errand doc --type connection`.
    pub summary: &'static str,
    pub resolve: fn(LoginKeywords, &HostSettings) -> Result<Arc<dyn Route>>,
}

/// What a play or task says about the login.
#[derive(Clone, Copy)]
pub struct LoginKeywords<'a> {
    pub host: &'a str,
    pub user: Option<&'a str>,
    pub port: Option<i64>,
}

impl LoginKeywords<'_> {
    /// The inventory name stands in where no address is set.
    pub(super) fn address(&self, found: SettingValue) -> Result<String> {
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

/// The way to a host. Derive `PartialEq` and `Hash` for it.
pub trait Route: RouteKey + Debug + Send + Sync {
    /// This opens nothing yet. `host` is the name in the inventory.
    fn connection(self: Arc<Self>, host: Arc<str>) -> Box<dyn Connection>;

    /// `None` for the controller itself.
    fn address(&self) -> Option<&str>;

    fn is_local(&self) -> bool {
        self.address().is_none()
    }

    /// The user who logs in, if one is named.
    fn user(&self) -> Option<&str> {
        None
    }

    fn port(&self) -> Option<u16> {
        None
    }

    /// How long connecting may take.
    fn timeout(&self) -> Duration;

    /// The same route with other limits on connecting and on silence, where they are given.
    fn with_timeouts(&self, connect: Option<Duration>, silence: Option<Duration>) -> Arc<dyn Route>;

    fn properties(&self) -> RouteProperties;

    /// Set if a plugin in Python makes the connection.
    fn plugin(&self) -> Option<&dyn PythonConnection> {
        None
    }

    /// How rsync, which makes its own connection, follows this route. `None` for the controller itself. Keys and
    /// passwords are used only `on_controller`.
    fn remote_shell(
        &self,
        options: &rsync::RsyncOptions,
        become_user: Option<&str>,
        on_controller: bool,
    ) -> Result<Option<RemoteShell>>;

    /// Why `shell` did not start there, when all that came back was `output`.
    fn explain_failed_start(&self, shell: &str, output: &str) -> Diagnostic {
        Diagnostic::new(format!("The host did not start {shell}: {output}"))
            .hint("Check that the user has a login shell, and that ansible_shell_executable is a POSIX shell.")
    }
}

/// How one kind of connection differs from another, as far as a session cares.
#[derive(Clone, Copy, Default)]
pub struct RouteProperties {
    /// Ansible would log in for each task, so that new groups count at once.
    pub logs_in_afresh: bool,
    /// Its bytes cross a network, so the runner is worth compressing.
    pub is_remote: bool,
    /// A command can be given a terminal, which some become programs demand.
    pub offers_terminal: bool,
    /// `raw` goes straight to the login shell, on a terminal.
    pub runs_raw_on_terminal: bool,
    /// Nothing tells a quiet command from a host that is gone, so the session has to ask.
    pub needs_probing: bool,
    /// A process on the host keeps a mount on the controller busy.
    pub holds_local_mounts: bool,
    /// It leads to no POSIX shell, as with Windows or a network device, so ansible-core has to run the tasks.
    pub needs_core: bool,
}

/// The way to one host, in use. It connects when first used, and again if the link has gone since.
pub trait Connection: Send + Sync {
    /// Starts the command line `line`, with the login shell if there is one and otherwise with `shell`.
    fn open(&self, shell: &str, line: &str, wiring: Wiring, stop: &Stop) -> Result<Box<dyn Stream>, Error>;

    /// Whether a remote host has turned out to be on the controller's own machine, or as good as.
    fn is_near(&self) -> bool {
        false
    }

    /// How long the host may give no sign of life.
    fn silence_limit(&self) -> Duration {
        DEFAULT_LIMIT
    }

    /// Waits for the answer to a harmless question on a link that has been idle. `has_answer` waits for a moment at
    /// most. False if the link was found dead and has been replaced, so that no answer will come.
    fn await_answer(&self, stop: &Stop, has_answer: &mut dyn FnMut() -> Result<bool, Error>) -> Result<bool, Error> {
        while !has_answer()? {
            stop.check()?;
        }
        Ok(true)
    }

    /// About how many descriptors it holds, with this many commands running.
    fn descriptors(&self, commands: usize) -> usize {
        descriptors_of_processes(commands)
    }

    /// Makes the next command log in afresh, with the user's present groups. Open streams keep their link.
    fn reset(&self) {}

    /// Makes it log in by itself, even if another program has a login to share. Call it before the first command.
    fn avoid_shared_login(&self) {}
}

/// For a connection that starts a program on the controller for each command.
pub(super) fn descriptors_of_processes(commands: usize) -> usize {
    4 * commands.max(1)
}

/// Lets routes of any type be compared and hashed. Every type with `PartialEq` and `Hash` has it.
pub trait RouteKey: Any {
    fn equals(&self, other: &dyn Any) -> bool;
    fn hash_into(&self, hasher: &mut dyn Hasher);
}

impl<T: Route + PartialEq + Hash> RouteKey for T {
    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }

    fn hash_into(&self, mut hasher: &mut dyn Hasher) {
        self.hash(&mut hasher);
    }
}

impl PartialEq for dyn Route {
    fn eq(&self, other: &Self) -> bool {
        self.equals(other)
    }
}

impl Eq for dyn Route {}

impl Hash for dyn Route {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.hash_into(hasher);
    }
}
