//! `--exec-mode shell`: a module runs on the controller, and its file and process calls go to a shell on the host.

mod console;
mod errors;
mod files;
mod peer;
mod process;

use std::io;
use std::path::PathBuf;
use std::time::Instant;

use base::diagnostic::Diagnostic;
use console::ShellProcess;
use parking_lot::Mutex;
use peer::DirectPeer;
use protocol::{Request, Response};
use pycompat::bytes::decode;
use sdk::Peer;
use sdk::system::Login;

use super::call::Outgoing;
use super::launch::Launcher;
use super::pipe::Pipe;
use crate::connection::meter::{self, Meter, Phase};
use crate::connection::{Error, Result, STALE_AFTER, Stop};

/// A shell that waits for the next task.
pub struct Shell {
    console: ShellProcess,
    login: Login,
    last_used: Instant,
}

/// A shell during one task: the module's `System`.
struct RemoteSystem<'a> {
    launcher: &'a Launcher<'a>,
    login: &'a Login,
    console: Mutex<ShellProcess>,
    /// What the shell removes if it is cut off.
    temporary: Mutex<Vec<PathBuf>>,
    /// Modules take some errors for "not there", so one that means more also fails all later calls, and the task.
    fatal_error: Mutex<Option<Error>>,
    /// The most that may be read of one file, in bytes.
    read_limit: u64,
}

impl Shell {
    pub fn start(launcher: &Launcher) -> Result<Self> {
        let (console, greeting) = ShellProcess::start(launcher)?;
        let login = parse_login(&greeting).ok_or_else(|| {
            Diagnostic::new("The host's shell could not say who is logged in.")
                .hint("It must be able to run `id` and `env`. Under become, sudo's `noexec` forbids that.")
        })?;
        Ok(Self { console, login, last_used: Instant::now() })
    }

    pub fn if_alive(mut self, launcher: &Launcher) -> Result<Option<Self>> {
        Ok(self.console.is_alive(launcher, self.last_used.elapsed() >= STALE_AFTER)?.then_some(self))
    }

    /// The shell comes back unless it is of no more use.
    pub fn execute(
        self,
        launcher: &Launcher,
        call: &mut Outgoing,
        fetch_limit: u64,
    ) -> (Result<Response>, Option<Self>) {
        let (request, program) = match &call.envelope.request {
            Request::Module(request) => (request, None),
            Request::Program(request, program) => (request, Some(program)),
            // Of these only a job comes here, since the others are sent only to a runner that is up.
            Request::Job(_) | Request::Batch(_) | Request::Observe(_) | Request::Lock(_) | Request::Ping => {
                let report = Diagnostic::new("async needs errand's runner, and this host is driven through its shell.");
                return (Err(Error::Failed(report.hint("Remove async, or use --exec-mode resident."))), Some(self));
            }
        };
        let Self { console, login, .. } = self;
        let system = RemoteSystem {
            launcher,
            login: &login,
            console: Mutex::new(console),
            temporary: Mutex::default(),
            fatal_error: Mutex::default(),
            read_limit: if call.sinks.data.is_some() { fetch_limit } else { protocol::MAX_PAYLOAD as u64 },
        };
        let meter = Meter::of_this_thread();
        let execute = |peer: &dyn Peer| match program {
            Some(program) => foreign::execute(request, program, &system, peer),
            None => sdk::execute(request, &system, peer),
        };
        let response = DirectPeer::serve(&call.bodies, &mut call.sinks, launcher.stop, |peer| {
            meter.run(|| meter::span(Phase::Module, || execute(peer)))
        });
        meter::note(|reading| reading.mode = Some("shell"));
        let (console, fatal_error) = (system.console.into_inner(), system.fatal_error.into_inner());
        if let Some(error) = fatal_error {
            // Its exit trap removes the temporary files that the module no longer could.
            if !matches!(error, Error::Unreachable(_)) {
                console.shut_down().await_exit(&Stop::after(super::EXIT_TIMEOUT));
            }
            return (Err(error), None);
        }
        let outcome = match launcher.stop.check() {
            Err(stopped) if response.result.contains_key("failed") => Err(stopped),
            _ => Ok(response),
        };
        (outcome, Some(Self { console, login, last_used: Instant::now() }))
    }

    pub fn shut_down(self) -> Pipe {
        self.console.shut_down()
    }
}

impl RemoteSystem<'_> {
    /// Remembers a failure of the connection, and passes it to the module as an error of no particular kind.
    fn guarded<T>(&self, work: impl FnOnce() -> Result<T>) -> io::Result<T> {
        let broken = || io::Error::other("the shell on the host is gone");
        if self.fatal_error.lock().is_some() {
            return Err(broken());
        }
        work().map_err(|error| {
            self.fatal_error.lock().get_or_insert(error);
            broken()
        })
    }
}

/// The fields that console.sh greets with, each ended by a NUL.
fn parse_login(greeting: &[u8]) -> Option<Login> {
    let text = decode(greeting);
    let mut fields = text.splitn(7, '\0');
    let mut number = |radix| u32::from_str_radix(fields.next()?, radix).ok();
    let (uid, gid, umask, pid, selinux) = (number(10)?, number(10)?, number(8)?, number(10)?, number(10)? == 0);
    let (cwd, variables) = (fields.next()?.into(), fields.next()?);
    let entries = variables.split(if variables.contains('\0') { '\0' } else { '\n' });
    let environment =
        entries.filter_map(|entry| entry.split_once('=')).map(|(name, value)| (name.into(), value.into()));
    Some(Login { uid, gid, umask, pid, selinux, cwd, environment: environment.collect() })
}
