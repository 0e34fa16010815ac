//! SSH, through the ssh2 crate where it can honour every option, and through the system's OpenSSH otherwise.

mod askpass;
mod authentication;
mod channel;
mod config_file;
mod gate;
mod handshake;
mod host_key;
pub mod known_hosts;
mod link;
mod openssh;
mod options;
mod pacing;
mod route;
mod support;
mod terminal;

use std::sync::Arc;
use std::time::Duration;

pub use askpass::answer_prompt_if_asked;
use link::Link;
use openssh::OpenSsh;
use options::Options;
use parking_lot::Mutex;
use route::Client;
pub use route::SshRoute;

use super::meter::{self, Phase};
use super::{Error, Result, Stop, Stream, Wiring};
use crate::config::paths::is_installed;
use crate::diagnostic::{Diagnostic, trace};

/// How often to come back to a server that hangs up before its greeting, as sshd does beyond `MaxStartups`.
const BUSY_ATTEMPTS: u32 = 8;

/// Why one attempt to connect failed, by what may help.
enum Refusal {
    /// Another attempt, if `retries` allows it.
    Passing(Diagnostic),
    /// Another attempt, soon.
    Busy(Diagnostic),
    /// OpenSSH, for this reason.
    Unsupported(String, Diagnostic),
    /// Nothing.
    Final(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        if let Error::Unreachable(report) = error { Self::Passing(report) } else { Self::Final(error) }
    }
}

impl Refusal {
    fn lasting(report: Diagnostic) -> Self {
        Self::Final(Error::Unreachable(report))
    }
}

fn failure(message: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("Failed to connect to the host via ssh: {message}"))
}

/// What both clients need in order to connect.
struct Dial<'a> {
    host: &'a Arc<str>,
    route: &'a SshRoute,
    options: &'a Options,
    silence_timeout: Duration,
    stop: &'a Stop<'a>,
}

#[derive(Clone)]
enum Transport {
    Library(Arc<Link>),
    OpenSsh(Arc<OpenSsh>),
}

pub struct Dialer {
    host: Arc<str>,
    silence_timeout: Duration,
    transport: Mutex<Option<Transport>>,
}

impl Dialer {
    pub fn new(host: Arc<str>, silence_timeout: Duration) -> Self {
        Self { host, silence_timeout, transport: Mutex::default() }
    }

    pub fn open(&self, route: &SshRoute, line: &str, wiring: Wiring, stop: &Stop) -> Result<Box<dyn Stream>> {
        loop {
            let (transport, is_fresh) = {
                let mut slot = self.transport.lock();
                match &*slot {
                    Some(transport) => (transport.clone(), false),
                    None => (slot.insert(meter::span(Phase::Login, || self.connect(route, stop))?).clone(), true),
                }
            };
            let link = match transport {
                Transport::OpenSsh(client) => return Ok(Box::new(client.open(line, wiring)?)),
                Transport::Library(link) => link,
            };
            // Until it has its command a channel has done nothing, so a stale or full link can be replaced.
            match channel::ChannelStream::open(link, wiring != Wiring::Pipes, stop) {
                Ok(mut stream) => return stream.execute(line, stop).map(|()| Box::new(stream) as _),
                Err(Error::Unreachable(_)) if !is_fresh => self.disconnect(),
                Err(error) => {
                    self.disconnect();
                    return Err(error);
                }
            }
        }
    }

    /// In doubt, it is not.
    pub fn is_one_socket(&self) -> bool {
        matches!(self.transport.try_lock().as_deref(), Some(Some(Transport::Library(_))))
    }

    fn disconnect(&self) {
        let transport = self.transport.lock().take();
        drop(transport);
    }

    /// Also retires a master connection that the user's own `ControlPath` names, since its login is as old as ours.
    pub fn reset(&self) {
        if let Some(Transport::OpenSsh(client)) = &*self.transport.lock() {
            client.control("stop");
        }
        self.disconnect();
    }

    fn connect(&self, route: &SshRoute, stop: &Stop) -> Result<Transport> {
        let options = Options::read(route).map_err(Error::Failed)?;
        let dial = Dial { host: &self.host, route, options: &options, silence_timeout: self.silence_timeout, stop };
        let mut reason_for_openssh = match (route.client, support::obstacle(route, &options)) {
            (Client::OpenSsh, _) => Some("errand_ssh_client says so".into()),
            (Client::Ssh2, Some(obstacle)) => {
                let report = Diagnostic::new(format!("errand_ssh_client is ssh2, but {obstacle}."));
                return Err(Error::Failed(report.hint("Set errand_ssh_client to auto or openssh.")));
            }
            (_, obstacle) => obstacle,
        };
        let (mut failures, mut busy_answers) = (0, 0);
        loop {
            trace(&self.host, || {
                let target = format!("{}@{} port {}", options.user, options.host_name, options.port);
                match (&reason_for_openssh, route.client) {
                    (Some(reason), _) => format!("CONNECT {target} with OpenSSH: {reason}"),
                    (None, Client::Ssh2) => format!("CONNECT {target} with ssh2: errand_ssh_client says so"),
                    (None, _) => format!("CONNECT {target} with ssh2: it supports every option in use"),
                }
            });
            let turn = gate::enter(options.first_hop(), stop)?;
            let attempt = match reason_for_openssh {
                Some(_) => OpenSsh::connect(&dial).map(Transport::OpenSsh),
                None => handshake::connect(&dial).map(Transport::Library),
            };
            drop(turn);
            match attempt {
                Ok(transport) => return Ok(transport),
                Err(Refusal::Unsupported(reason, _))
                    if route.client == Client::Auto && is_installed(&route.executable) =>
                {
                    reason_for_openssh = Some(reason);
                }
                Err(Refusal::Unsupported(reason, report)) => {
                    return Err(Error::Unreachable(report.hint(format!("OpenSSH's ssh may succeed: {reason}."))));
                }
                Err(Refusal::Busy(_)) if busy_answers < BUSY_ATTEMPTS => {
                    busy_answers += 1;
                    stop.sleep(Duration::from_millis(fastrand::u64(20..200) * u64::from(busy_answers)))?;
                }
                Err(Refusal::Passing(report) | Refusal::Busy(report)) if failures < options.retries(route) => {
                    trace(&self.host, || format!("RETRY after: {report}"));
                    stop.sleep(Duration::from_secs(((1 << failures.min(5)) - 1).min(30)))?;
                    failures += 1;
                }
                Err(Refusal::Passing(report) | Refusal::Busy(report)) => return Err(Error::Unreachable(report)),
                Err(Refusal::Final(error)) => return Err(error),
            }
        }
    }
}
