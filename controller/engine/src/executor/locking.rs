//! `--lock`: when a run takes its hosts, how long it waits for them, and what becomes of one that it does not get.
//!
//! A play takes all its hosts before its first task. While it waits for one it holds none that is new to it, or two runs
//! that start together would each get a part and wait for the other. A host that cannot be reached yet, as before
//! `wait_for_connection`, is locked by the first task that goes to it.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use base::config::settings::connection::LOCK;
use base::config::{Config, accounts};
use base::diagnostic::{Diagnostic, Result, relay};
use parking_lot::Mutex;
use protocol::LockHolder;
use transport::session::{Endpoint, SessionError, Sessions};

use super::interrupt::Interrupt;
use super::strategy::Workers;
use crate::inventory::Name;

/// Between two attempts, in milliseconds. It varies, so that runs that have met fall out of step.
const PAUSE: std::ops::Range<u64> = 100..600;

pub struct Locking<'a> {
    sessions: &'a Sessions,
    interrupt: &'a Interrupt,
    wait: Duration,
    started: String,
    /// Known from the first play on.
    holder: OnceLock<LockHolder>,
    refused: Mutex<HashMap<Name, Diagnostic>>,
}

impl<'a> Locking<'a> {
    /// `None` without `--lock`.
    pub fn new(config: &Config, sessions: &'a Sessions, interrupt: &'a Interrupt) -> Option<Self> {
        let wait = Duration::from_secs(config.integer(&LOCK)?.max(0).unsigned_abs());
        let started = chrono::Local::now().format("%F %T %:z").to_string();
        Some(Self { sessions, interrupt, wait, started, holder: OnceLock::new(), refused: Mutex::default() })
    }

    pub fn lock_all(&self, playbook: &str, hosts: &[(Name, Endpoint)], workers: &Workers) -> Result<()> {
        let holder = self.holder.get_or_init(|| self.describe(playbook));
        let is_new = |(name, endpoint): &&(Name, Endpoint)| {
            !self.sessions.has_locked(endpoint) && !self.refused.lock().contains_key(name)
        };
        let (mut wanted, asked) = (Vec::from_iter(hosts.iter().filter(is_new)), Instant::now());
        let mut has_said = false;
        loop {
            let answers = workers.map(&wanted, usize::MAX, |(_, to)| Ok(self.sessions.lock_host(to, holder)))?;
            let answered = || wanted.iter().copied().zip(&answers);
            let busy = answered().find_map(|(host, answer)| Some((host, answer.as_ref().ok()?.as_ref()?)));
            let Some(((name, endpoint), other)) = busy.filter(|_| asked.elapsed() < self.wait) else {
                for ((name, endpoint), answer) in answered() {
                    match answer {
                        Ok(Some(other)) => _ = self.refuse(name, other),
                        // Another host is asked again by its first task, which then reports the error.
                        Err(SessionError::Failed(error)) if endpoint.is_local() => {
                            self.refused.lock().insert(name.clone(), error.clone());
                        }
                        _ => {}
                    }
                }
                return Ok(());
            };
            let taken = answered().filter(|(_, answer)| matches!(answer, Ok(None)));
            self.sessions.unlock_hosts(&Vec::from_iter(taken.map(|((_, endpoint), _)| endpoint)));
            if !std::mem::replace(&mut has_said, true) {
                self.say_waiting(name, other);
            }
            if let Err(SessionError::Interrupted) = self.await_lock(endpoint, holder, asked) {
                return Ok(());
            }
            wanted =
                answered().filter(|((_, to), answer)| answer.is_ok() || to.is_local()).map(|(host, _)| host).collect();
        }
    }

    /// Why none of the host's tasks may run, if so. Not even one that is delegated may, a `rescue`, or one that
    /// another host delegates to it.
    pub fn refusal(&self, host: &Name) -> Option<Diagnostic> {
        self.refused.lock().get(host).cloned()
    }

    /// For a task that is about to go to its own host.
    pub fn ensure(&self, host: &Name, endpoint: &Endpoint) -> Result<(), SessionError> {
        let Some(holder) = self.holder.get() else { return Ok(()) };
        let Some(other) = self.sessions.lock_host(endpoint, holder)? else { return Ok(()) };
        if !self.wait.is_zero() {
            self.say_waiting(host, &other);
        }
        match self.await_lock(endpoint, holder, Instant::now())? {
            Some(other) => Err(self.refuse(host, &other).into()),
            None => Ok(()),
        }
    }

    /// The answer describes the run that has it when the time is up.
    fn await_lock(
        &self,
        endpoint: &Endpoint,
        holder: &LockHolder,
        asked: Instant,
    ) -> Result<Option<String>, SessionError> {
        loop {
            let left = self.wait.saturating_sub(asked.elapsed());
            if !self.interrupt.sleep(left.min(Duration::from_millis(fastrand::u64(PAUSE)))) {
                return Err(SessionError::Interrupted);
            }
            let other = self.sessions.lock_host(endpoint, holder)?;
            if other.is_none() || asked.elapsed() >= self.wait {
                return Ok(other);
            }
        }
    }

    fn say_waiting(&self, host: &Name, other: &str) {
        relay(&format!("Waiting up to {} s for {host}, which is locked by {other}.\n", self.wait.as_secs()), true);
    }

    fn refuse(&self, host: &Name, other: &str) -> Diagnostic {
        let refusal = Diagnostic::new(format!("{host} is locked by {other}."))
            .hint("Run again when that has ended, or let --lock=SECONDS wait for longer.");
        self.refused.lock().insert(host.clone(), refusal.clone());
        refusal
    }

    fn describe(&self, playbook: &str) -> LockHolder {
        let user = accounts::local_user().map_or("an unknown user", |user| &user.name);
        let (machine, process) = (rustix::system::uname(), std::process::id());
        let machine = machine.nodename().to_string_lossy();
        LockHolder {
            id: format!("{:x}", fastrand::u128(..)),
            description: format!("{user} on {machine} (process {process}), running {playbook} since {}", self.started),
        }
    }
}
