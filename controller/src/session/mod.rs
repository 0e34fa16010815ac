//! Runs requests on hosts: connecting, become, the runner's bootstrap and its frames.

mod binaries;
mod bootstrap;
mod call;
mod convoy;
mod crowding;
mod endpoint;
mod escalation;
mod exchange;
mod launch;
mod pipe;
mod raw;
mod runner;
mod script;
mod seat;
mod shell;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use binaries::Binaries;
pub use call::{Body, Call, DataSink, OutputSink, RawCommand, RawOutput};
use endpoint::Startup;
pub use endpoint::{Endpoint, Keywords, is_connection_variable};
use launch::Launcher;
use parking_lot::Mutex;
use protocol::JsonMap;
use seat::Seat;

use crate::config::Config;
use crate::config::settings::connection::{FETCH_LIMIT, RUNNERS_DIR};
pub use crate::connection::Error as SessionError;
use crate::connection::meter::{self, Phase};
use crate::connection::{self, Connection, Result, Route, Stop};
use crate::diagnostic::{Diagnostic, trace, warn};

/// How long a runner or a script that was told to end is waited for.
const FAREWELL: Duration = Duration::from_secs(3);

/// Does not return if this process was started as a local runner, or by ssh to answer a prompt.
pub fn run_as_runner_if_asked() {
    if std::env::args_os().nth(1).is_some_and(|word| word == bootstrap::RUNNER_FLAG) {
        module_runner::serve::serve();
    }
    connection::answer_prompt_if_asked();
}

/// One host's connection, and what runs over it for each user.
struct Link {
    seats: Mutex<HashMap<Arc<Startup>, Arc<Seat>>>,
    connection: Connection,
    last_used: Mutex<Instant>,
}

/// Inventory names for one server get a link each, so that a fault stays with its host. Local hosts share one.
type LinkKey = (Option<Arc<str>>, Arc<Route>);

/// The connections of one run. Calls may overlap, also to one host.
pub struct Sessions {
    links: Mutex<HashMap<LinkKey, Arc<Link>>>,
    binaries: Binaries,
    /// In bytes.
    fetch_limit: u64,
    interrupted: Arc<AtomicBool>,
    warned_hosts: Mutex<HashSet<Arc<str>>>,
}

impl Sessions {
    pub fn new(config: &Config) -> Self {
        Self {
            links: Mutex::default(),
            binaries: Binaries::new(config.text(&RUNNERS_DIR).map(Into::into)),
            fetch_limit: config.integer(&FETCH_LIMIT).unwrap_or_default().max(0).unsigned_abs().saturating_mul(1 << 20),
            interrupted: Arc::default(),
            warned_hosts: Mutex::default(),
        }
    }

    /// Runs a module. A request that may have started is never sent again.
    pub fn call(&self, endpoint: &Endpoint, mut call: Call) -> Result<JsonMap> {
        self.with_link(endpoint, call.deadline, |link, launcher| {
            let is_new = !link.seats.lock().contains_key(&endpoint.startup);
            let seat = link.seats.lock().entry(endpoint.startup.clone()).or_default().clone();
            if is_new {
                self.make_room();
            }
            seat.call(self, &endpoint.host, launcher, &mut call)
        })
    }

    /// This opens nothing.
    pub fn has_resident_runner(&self, endpoint: &Endpoint) -> bool {
        let link = self.links.lock().get(&key(endpoint)).cloned();
        link.is_some_and(|link| link.seats.lock().get(&endpoint.startup).is_some_and(|seat| seat.has_resident()))
    }

    pub fn raw(&self, endpoint: &Endpoint, command: RawCommand, deadline: Option<Instant>) -> Result<RawOutput> {
        self.with_link(endpoint, deadline, |link, launcher| {
            if link.seats.lock().is_empty() {
                self.make_room();
            }
            raw::raw(launcher, command)
        })
    }

    fn with_link<T>(
        &self,
        endpoint: &Endpoint,
        deadline: Option<Instant>,
        work: impl FnOnce(&Link, &Launcher) -> Result<T>,
    ) -> Result<T> {
        let stop = Stop { interrupted: &self.interrupted, deadline };
        stop.check()?;
        let connect = || {
            let (host, route) = (endpoint.host.clone(), endpoint.route.clone());
            let connection = Connection::new(host, route);
            Arc::new(Link { connection, seats: Mutex::default(), last_used: Instant::now().into() })
        };
        let link = self.links.lock().entry(key(endpoint)).or_insert_with(connect).clone();
        let launcher = Launcher { connection: &link.connection, startup: &endpoint.startup, stop };
        let outcome = meter::span(Phase::Call, || work(&link, &launcher));
        *link.last_used.lock() = Instant::now();
        if matches!(outcome, Err(SessionError::Unreachable(_))) {
            let mut links = self.links.lock();
            if links.get(&key(endpoint)).is_some_and(|current| Arc::ptr_eq(current, &link)) {
                links.remove(&key(endpoint));
            }
        }
        outcome
    }

    /// Sleeps, unless Ctrl-C or `deadline` comes first.
    pub fn sleep(&self, duration: Duration, deadline: Option<Instant>) -> Result<()> {
        meter::span(Phase::Wait, || Stop { interrupted: &self.interrupted, deadline }.sleep(duration))
    }

    /// Ends the host's runners and connections, for every user, so that the next task logs in afresh.
    pub fn reset(&self, endpoint: &Endpoint) {
        trace(&endpoint.host, || "RESET the connection".into());
        let (host, _) = key(endpoint);
        let links: Vec<_> =
            self.links.lock().extract_if(|(other, _), _| *other == host).map(|(_, link)| link).collect();
        dismiss(&links);
        links.iter().for_each(|link| link.connection.reset());
    }

    pub fn close_all(&self) {
        let links: Vec<_> = self.links.lock().drain().map(|(_, link)| link).collect();
        dismiss(&links);
    }

    /// Makes every call, now or later, stop its commands and return `Interrupted`.
    pub fn interrupt(&self) {
        self.interrupted.store(true, Ordering::Relaxed);
    }

    fn warn_of_shell_mode(&self, host: &Arc<str>, reason: Diagnostic) {
        if self.warned_hosts.lock().insert(host.clone()) {
            warn(reason.context(format!("Using --exec-mode shell for {host}, which is slower and has fewer modules")));
        }
    }
}

impl Drop for Sessions {
    fn drop(&mut self) {
        self.close_all();
    }
}

fn key(endpoint: &Endpoint) -> LinkKey {
    ((!endpoint.is_local()).then(|| endpoint.host.clone()), endpoint.route.clone())
}

/// All are told before any is waited for, so that it takes one round trip.
fn dismiss(links: &[Arc<Link>]) {
    let seats = links.iter().flat_map(|link| std::mem::take(&mut *link.seats.lock()).into_values());
    let mut pipes: Vec<_> = seats.flat_map(|seat| seat.dismiss()).collect();
    let stop = Stop::after(FAREWELL);
    pipes.iter_mut().for_each(|pipe| pipe.await_exit(&stop));
}
