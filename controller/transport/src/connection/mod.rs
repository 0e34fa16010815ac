//! A byte stream to a command on a host. Nothing here knows of tasks.

mod exec;
pub mod meter;
mod process;
mod route;
pub mod rsync;
mod settings;
pub mod silence;
mod ssh;
mod stream;
mod wait;

use std::sync::Arc;
use std::time::Duration;

use base::diagnostic::trace;
use base::open_files;
pub use process::ProcessStream;
pub use route::{Login, Route};
pub use settings::{Found, HostSettings, Secret};
pub use ssh::{STALE_AFTER, answer_prompt_if_asked, known_hosts};
pub use stream::{Error, Received, Result, Stream, Wiring};
pub use wait::{Patience, Stop, TICK, Waker};

/// The way to one host. It connects when first used, and again if the link has gone since.
pub struct Connection {
    host: Arc<str>,
    route: Arc<Route>,
    ssh: ssh::Dialer,
}

impl Connection {
    pub fn new(host: Arc<str>, route: Arc<Route>) -> Self {
        Self { ssh: ssh::Dialer::new(host.clone()), host, route }
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn route(&self) -> &Route {
        &self.route
    }

    /// Container clients have none to offer, since they watch a terminal for their detach keys.
    pub fn offers_terminal(&self) -> bool {
        !matches!(&*self.route, Route::Exec(route) if !route.is_chroot)
    }

    /// How long the host may give no sign of life. An SSH host's own options count from the first login on.
    pub fn silence_limit(&self) -> Duration {
        self.ssh.silence_limit()
    }

    /// Waits for the answer to a harmless question on a link that has been idle. `poll` waits for a moment at most.
    ///
    /// After a few seconds of silence a new login tells a link that a gateway forgot from a host that stalls.
    /// If it succeeds the result is `None`, and later commands use the new link. A stalled host is waited for.
    pub fn await_answer<T>(&self, stop: &Stop, mut poll: impl FnMut() -> Result<Option<T>>) -> Result<Option<T>> {
        if let Route::Ssh(route) = &*self.route {
            return self.ssh.await_answer(route, stop, poll);
        }
        loop {
            if let Some(answer) = poll()? {
                return Ok(Some(answer));
            }
            stop.check()?;
        }
    }

    /// Starts the command line `line`. SSH hands it to the login shell, and the others to `shell`.
    pub fn open(&self, shell: &str, line: &str, wiring: Wiring, stop: &Stop) -> Result<Box<dyn Stream>> {
        let mut command = match &*self.route {
            Route::Ssh(route) => return self.ssh.open(route, line, wiring, stop),
            Route::Local => open_files::command(shell),
            Route::Exec(route) => {
                trace(&self.host, || format!("EXEC {}", route.describe()));
                let mut command = open_files::command(&route.program);
                command.args(&route.arguments).arg(shell).envs(route.environment.iter().cloned());
                command
            }
        };
        command.args(["-c", line]);
        Ok(Box::new(ProcessStream::spawn(command, wiring)?))
    }

    /// About how many descriptors it holds, with this many commands running.
    pub fn descriptors(&self, commands: usize) -> usize {
        if self.ssh.is_one_socket() { 1 } else { 4 * commands.max(1) }
    }

    /// For a user whose groups have changed. Over a lasting master connection they count only after [`Self::reset`].
    pub fn renew_login(&self) {
        if self.route.logs_in_afresh() {
            self.reset();
        }
    }

    /// Makes the next command log in afresh, with the user's present groups. Open streams keep their link.
    pub fn reset(&self) {
        self.ssh.reset();
    }
}
