//! One host's SSH connection over a run.
//!
//! It logs in when the first command is started, and again whenever the link turns out to be gone. A command is never
//! started twice, so a link that has been idle is tried first, and replaced if a new login gets through sooner.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use base::config::paths::is_installed;
use base::diagnostic::{Diagnostic, trace};
use parking_lot::Mutex;

use super::attempt::{Attempt, LoginFailure};
use super::channel::ChannelStream;
use super::link::SshLink;
use super::openssh::{self, OpenSsh};
use super::route::{ClientChoice, SshRoute};
use super::{config_file, fallback, handshake, handshake_limit, support};
use crate::connection::meter::{self, Phase};
use crate::connection::route::descriptors_of_processes;
use crate::connection::silence::{self, DEFAULT_LIMIT};
use crate::connection::{Connection, Error, Received, Result, Stop, Stream, TICK, Timeout, Wiring};

/// How often to come back to a server that hangs up before its greeting, as sshd does beyond `MaxStartups`.
const BUSY_ATTEMPTS: u32 = 8;

/// How long such a try goes unanswered before a new login is attempted.
const ANSWER_TIME: Duration = Duration::from_secs(4);

#[derive(Clone)]
enum SshClient {
    Library(Arc<SshLink>),
    OpenSsh(Arc<OpenSsh>),
}

pub struct SshConnection {
    host: Arc<str>,
    route: Arc<SshRoute>,
    silence_limit: Mutex<Duration>,
    client: Mutex<Option<SshClient>>,
    may_share_master: AtomicBool,
}

impl SshConnection {
    pub fn new(host: Arc<str>, route: Arc<SshRoute>) -> Self {
        Self {
            host,
            route,
            silence_limit: Mutex::new(DEFAULT_LIMIT),
            client: Mutex::default(),
            may_share_master: true.into(),
        }
    }

    fn start(&self, line: &str, wiring: Wiring, stop: &Stop) -> Result<Box<dyn Stream>> {
        let route = &*self.route;
        let mut is_fresh = false;
        loop {
            let client = {
                let mut slot = self.client.lock();
                is_fresh |= slot.is_none();
                match &*slot {
                    Some(client) => client.clone(),
                    None => slot.insert(meter::span(Phase::Login, || self.connect(route, true, stop))?).clone(),
                }
            };
            let started = Instant::now();
            // Until it has its command a channel has done nothing, so a stale or full link can be replaced.
            let error = match client {
                SshClient::OpenSsh(client) if is_fresh || !client.may_be_stale() => {
                    return Ok(Box::new(client.open(line, wiring)?));
                }
                SshClient::OpenSsh(client) => self.try_master(client, route, stop).err(),
                SshClient::Library(link) => match self.open_channel(&link, route, wiring, is_fresh, stop) {
                    Ok(Some(mut stream)) => return stream.execute(line, stop).map(|()| Box::new(stream) as _),
                    Ok(None) => None,
                    Err(error) => Some(error),
                },
            };
            let Some(error) = error else {
                is_fresh = true;
                continue;
            };
            self.disconnect();
            // A frozen host has used up its time limit, and a retry would only wait for it again.
            if is_fresh || !matches!(error, Error::Unreachable(_)) || started.elapsed() >= self.silence_limit() {
                return Err(error);
            }
        }
    }

    /// `None` if the link has been replaced.
    fn open_channel(
        &self,
        link: &Arc<SshLink>,
        route: &SshRoute,
        wiring: Wiring,
        is_fresh: bool,
        stop: &Stop,
    ) -> Result<Option<ChannelStream>> {
        let mut stream = self.wait_for((!is_fresh).then_some(route), stop, || ChannelStream::try_open(link))?;
        if let Some(stream) = &mut stream {
            stream.prepare(wiring != Wiring::Pipes, stop)?;
        }
        Ok(stream)
    }

    /// Succeeds if the master connection answers, or has been replaced.
    fn try_master(&self, client: Arc<OpenSsh>, route: &SshRoute, stop: &Stop) -> Result<()> {
        let (mut probe, mut received) = (client.open("exit 0", Wiring::Pipes)?, Received::default());
        probe.close_input();
        let poll = || {
            received.stdout.clear();
            probe.transfer(&[], &mut received, TICK.into()).map(|_| received.exit)
        };
        self.wait_for(Some(route), stop, poll).map(drop)
    }

    /// With a route, a new login may take the place of a silent link.
    fn wait_for<T>(
        &self,
        route: Option<&SshRoute>,
        stop: &Stop,
        mut poll: impl FnMut() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let limit = self.silence_limit();
        let (mut timeout, mut next_login) = (Timeout::new(limit), Timeout::new(ANSWER_TIME.min(limit / 2)));
        loop {
            if let Some(answer) = poll()? {
                return Ok(Some(answer));
            }
            stop.check()?;
            if timeout.has_run_out() {
                return Err(silence::exceeded(limit));
            }
            let Some(route) = route else { continue };
            if !next_login.has_run_out() {
                continue;
            }
            trace(&self.host, || "SILENT: the idle link does not answer, so a new one is tried".into());
            let started = Instant::now();
            match meter::span(Phase::Login, || self.connect(route, false, stop)) {
                Ok(client) => {
                    let silent = self.client.lock().replace(client);
                    drop(silent);
                    return Ok(None);
                }
                // The host may only have stalled, and then answers on the old link once it is back.
                Err(LoginFailure::Transient(_) | LoginFailure::Busy(_)) => timeout.count(started.elapsed()),
                Err(refusal) => return Err(refusal.into()),
            }
            // Less and less often, since sshd will hold each attempt that was given up against this address.
            next_login = Timeout::new(next_login.limit * 2);
        }
    }

    fn disconnect(&self) {
        let client = self.client.lock().take();
        drop(client);
    }

    fn connect(&self, route: &SshRoute, may_share_master: bool, stop: &Stop) -> Result<SshClient, LoginFailure> {
        let may_share_master = may_share_master && self.may_share_master.load(Ordering::Relaxed);
        let options = config_file::read_options(route).map_err(Error::Failed)?;
        let by_ssh = options.unreadable.as_ref().and_then(|_| openssh::effective_options(route, &options));
        let keep_alive = by_ssh.as_ref().unwrap_or(&options).keep_alive(route);
        *self.silence_limit.lock() = keep_alive.limit;
        let attempt = Attempt { host: &self.host, route, options: &options, keep_alive, may_share_master, stop };
        // Only ssh2 takes a key that is not in a file.
        let may_switch =
            || route.client == ClientChoice::Auto && route.key.is_none() && is_installed(&route.executable);
        let mut reason_for_openssh = match (route.client, support::obstacle(route, &options)) {
            (ClientChoice::OpenSsh, _) => Some("errand_ssh_client says so".into()),
            (ClientChoice::Ssh2, Some(obstacle)) => {
                let report = Diagnostic::new(format!("errand_ssh_client is ssh2, but {obstacle}."));
                return Err(Error::Failed(report.hint("Set errand_ssh_client to auto or openssh.")).into());
            }
            (_, None) if may_switch() => support::reason_to_prefer_openssh(route, &options),
            (_, obstacle) => obstacle,
        };
        let (mut failures, mut busy_answers, mut has_fallen_back) = (0, 0, false);
        loop {
            trace(&self.host, || {
                let target = format!("{}@{} port {}", options.user, options.host_name, options.port);
                match (&reason_for_openssh, route.client) {
                    (Some(reason), _) => format!("CONNECT {target} with OpenSSH: {reason}"),
                    (None, ClientChoice::Ssh2) => format!("CONNECT {target} with ssh2: errand_ssh_client says so"),
                    (None, _) => format!("CONNECT {target} with ssh2: it supports every option in use"),
                }
            });
            let turn = handshake_limit::enter(options.first_hop(), stop)?;
            let outcome = match reason_for_openssh {
                Some(_) => OpenSsh::connect(&attempt).map(SshClient::OpenSsh),
                None => handshake::connect(&attempt).map(SshClient::Library),
            };
            drop(turn);
            match outcome {
                Ok(client) => {
                    if let Some(reason) = reason_for_openssh
                        && has_fallen_back
                    {
                        fallback::remember(&options, &reason);
                    }
                    return Ok(client);
                }
                Err(LoginFailure::Unsupported(reason, _)) if may_switch() => {
                    (reason_for_openssh, has_fallen_back) = (Some(reason), true);
                }
                Err(LoginFailure::Busy(_)) if busy_answers < BUSY_ATTEMPTS => {
                    busy_answers += 1;
                    stop.sleep(Duration::from_millis(fastrand::u64(20..200) * u64::from(busy_answers)))?;
                }
                Err(LoginFailure::Transient(report) | LoginFailure::Busy(report))
                    if failures < options.retries(route) =>
                {
                    trace(&self.host, || format!("RETRY after: {report}"));
                    stop.sleep(Duration::from_secs(((1 << failures.min(5)) - 1).min(30)))?;
                    failures += 1;
                }
                Err(refusal) => return Err(refusal),
            }
        }
    }
}

impl Connection for SshConnection {
    fn open(&self, _: &str, line: &str, wiring: Wiring, stop: &Stop) -> Result<Box<dyn Stream>> {
        self.start(line, wiring, stop)
    }

    fn is_near(&self) -> bool {
        matches!(&*self.client.lock(), Some(SshClient::Library(link)) if link.distance.is_near())
    }

    /// The host's own options count from the first login on.
    fn silence_limit(&self) -> Duration {
        *self.silence_limit.lock()
    }

    /// After a few seconds of silence, a new login tells a link that a gateway forgot from a host that stalls. A
    /// stalled host is waited for.
    fn await_answer(&self, stop: &Stop, has_answer: &mut dyn FnMut() -> Result<bool>) -> Result<bool> {
        Ok(self.wait_for(Some(&self.route), stop, || Ok(has_answer()?.then_some(())))?.is_some())
    }

    /// While a login holds the lock, the client is not known yet, and the larger number is assumed.
    fn descriptors(&self, commands: usize) -> usize {
        match self.client.try_lock().as_deref() {
            Some(Some(SshClient::Library(_))) => 1,
            _ => descriptors_of_processes(commands),
        }
    }

    fn avoid_shared_login(&self) {
        self.may_share_master.store(false, Ordering::Relaxed);
    }

    /// Also retires a master connection that the user's own `ControlPath` names, since its login is as old as ours.
    fn reset(&self) {
        if let Some(SshClient::OpenSsh(client)) = &*self.client.lock() {
            client.control("stop");
        }
        self.disconnect();
    }
}
