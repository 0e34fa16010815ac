//! A byte stream to a command on a host. Nothing here knows of tasks.

mod exec;
pub mod meter;
mod process;
mod route;
pub mod rsync;
mod settings;
mod ssh;
mod stream;
mod wait;

use std::sync::Arc;
use std::time::Duration;

pub use process::ProcessStream;
pub use route::{Login, Route};
pub use settings::{Found, HostSettings, Secret};
pub use ssh::{answer_prompt_if_asked, known_hosts};
pub use stream::{Error, Received, Result, Stream, Wiring};
pub use wait::{Patience, Stop, TICK, Waker};

use crate::diagnostic::trace;
use crate::open_files;

/// The way to one host. It connects when first used, and again if the link has gone since.
pub struct Connection {
    host: Arc<str>,
    route: Arc<Route>,
    ssh: ssh::Dialer,
}

impl Connection {
    pub fn new(host: Arc<str>, route: Arc<Route>, silence_timeout: Duration) -> Self {
        Self { ssh: ssh::Dialer::new(host.clone(), silence_timeout), host, route }
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn route(&self) -> &Route {
        &self.route
    }

    pub fn offers_terminal(&self) -> bool {
        !matches!(&*self.route, Route::Exec(route) if !route.passes_terminal)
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

    /// Makes the next command log in afresh, with the user's present groups. Open streams keep their link.
    pub fn reset(&self) {
        self.ssh.reset();
    }
}
