//! Runs requests on hosts: connecting, become, the runner's bootstrap and its frames.
//!
//! `Sessions` keeps one `HostLink` for each host and route. A link holds the connection, and a pool of runners for each
//! way of starting them, such as each become user. A call takes its link, is dispatched to a runner there
//! (`dispatch.rs`), and exchanges frames with it until the response comes (`exchange.rs`). A connection plugin in Python
//! offers no stream, so there each request goes as one command (`parcel.rs`).

mod batch;
mod binaries;
mod bootstrap;
mod call;
mod dispatch;
mod endpoint;
mod escalation;
mod exchange;
mod forks;
mod fresh_logins;
mod guards;
mod helpers;
mod host_locks;
mod keywords;
mod launch;
mod open_file_limit;
mod packs;
mod parcel;
mod pipe;
mod placement;
mod pool;
mod raw;
mod recording;
mod runner;
mod shell;
mod syslog;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use base::config::Config;
use base::config::settings::connection::{FETCH_LIMIT, RUNNERS_DIR};
use base::diagnostic::{Diagnostic, trace, warn};
use base::effects;
pub use batch::{BatchCall, BatchCalls, BatchProgress, RunningBatch};
use binaries::Binaries;
pub use binaries::{EmbeddedProgram, embed_runners};
use call::Outgoing;
pub use call::{Body, Call, DataSink, OutputSink, RawCommand};
use dispatch::Routed;
use endpoint::Startup;
pub use endpoint::{Endpoint, is_connection_variable};
pub use escalation::is_native_become;
pub use forks::{Claim, ForkPool, RunningTask};
pub use guards::Guard;
use host_locks::HostLocks;
pub use keywords::{ConnectionKeywords, FoundBecome, PythonPlugins};
use launch::Launcher;
use parking_lot::Mutex;
use placement::Placements;
use pool::RunnerPool;
use protocol::{Answer, Request, Response};
pub use runner::has_lost_runner;

use crate::connection::meter::{self, Phase};
pub use crate::connection::{Error as SessionError, RawOutput};
use crate::connection::{HostConnection, Result, Route, Stop};

/// How long a runner or a script that was told to end is waited for.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

/// How long a connection plugin gets for what is no part of a task.
const PLUGIN_TIMEOUT: Duration = Duration::from_secs(30);

/// One host's connection, and what runs over it for each user.
struct HostLink {
    pools: Mutex<HashMap<Arc<Startup>, Arc<RunnerPool>>>,
    /// The become users to whom the login user's runner cannot pass requests on. The controller starts theirs.
    unrelayed_users: Mutex<HashSet<String>>,
    /// Whether a command on a terminal can be kept from being hung up on.
    takes_traps: OnceLock<bool>,
    connection: HostConnection,
    last_used: Mutex<Instant>,
}

impl HostLink {
    fn new(endpoint: &Endpoint) -> Arc<Self> {
        Arc::new(Self {
            connection: HostConnection::new(endpoint.host.clone(), endpoint.route.clone()),
            pools: Mutex::default(),
            unrelayed_users: Mutex::default(),
            takes_traps: OnceLock::new(),
            last_used: Instant::now().into(),
        })
    }
}

/// Inventory names for one server get a link each, so that a fault stays with its host. Local hosts share one.
type LinkKey = (Option<Arc<str>>, Arc<dyn Route>);

/// The connections of one run. Calls may overlap, also to one host.
pub struct Sessions {
    links: Mutex<HashMap<LinkKey, Arc<HostLink>>>,
    /// The way by which each host was last reached, if Ansible would not have kept it open.
    fresh_logins: Mutex<HashMap<Arc<str>, Arc<dyn Route>>>,
    locks: HostLocks,
    placements: Placements,
    binaries: Binaries,
    /// In bytes.
    fetch_limit: u64,
    interrupted: Arc<AtomicBool>,
    warned_hosts: Mutex<HashSet<String>>,
    recorded_users: recording::RecordedUsers,
    guards: guards::Guards,
}

impl Sessions {
    /// Once `interrupted` is set, no task begins to change a host. Those that have begun go on to their end.
    pub fn new(config: &Config, interrupted: Arc<AtomicBool>) -> Self {
        Self {
            links: Mutex::default(),
            fresh_logins: Mutex::default(),
            locks: HostLocks::default(),
            placements: Placements::default(),
            binaries: Binaries::new(config.text(&RUNNERS_DIR).map(Into::into)),
            fetch_limit: config.integer(&FETCH_LIMIT).unwrap_or_default().max(0).unsigned_abs().saturating_mul(1 << 20),
            interrupted,
            warned_hosts: Mutex::default(),
            recorded_users: Default::default(),
            guards: Default::default(),
        }
    }

    /// Runs a module. A request that may have started is never sent again.
    pub fn call(&self, endpoint: &Endpoint, mut call: Call) -> Result<Response> {
        self.record(endpoint, &mut call, true)?;
        let endpoint = &*endpoint.starting_in(&mut call.request.cwd);
        self.take_fork_for_plugins(endpoint)?;
        let endpoint = &*endpoint.with_become_command(&self.stop(endpoint, call.deadline))?;
        let (link, deadline, mut call) = (self.link(endpoint), call.deadline, Outgoing::from(call));
        let response = self.with_link(&link, endpoint, deadline, |launcher| {
            if let Some(plugin) = endpoint.route.plugin() {
                return self.send_parcel(plugin, endpoint, launcher, &mut call);
            }
            match self.dispatch(&link, endpoint, launcher, &mut call)? {
                Routed::ToRunner(served, first) => match served.finish(*first, launcher)? {
                    Answer::Response(response) => Ok(response),
                    _ => Err(pipe::protocol_error("an answer that does not fit the request")),
                },
                Routed::ToShell(pool) => {
                    let launcher = self.begin_unless_reading(endpoint, launcher, &call.envelope.request)?;
                    pool.call_shell(self, &launcher, &mut call)
                }
            }
        });
        match &response {
            Ok(response) => note_effects(response),
            // Without a response, nobody knows how far the module got.
            Err(_) => effects::note(),
        }
        response
    }

    /// Whether the endpoint's requests go to a runner that is up. This opens nothing.
    pub fn has_resident_runner(&self, endpoint: &Endpoint) -> bool {
        self.existing_pool(endpoint).is_some_and(|pool| pool.has_resident())
    }

    pub fn raw(&self, endpoint: &Endpoint, mut command: RawCommand, deadline: Option<Instant>) -> Result<RawOutput> {
        self.note_irreversible(endpoint)?;
        self.take_fork_for_plugins(endpoint)?;
        if let Some(plugin) = endpoint.route.plugin() {
            let outcome = meter::span(Phase::Call, || {
                raw::through_plugin(plugin, endpoint, command, &self.stop(endpoint, deadline))
            });
            effects::note();
            return outcome;
        }
        let endpoint = &*endpoint.starting_in(&mut command.cwd);
        let endpoint = &*endpoint.with_become_command(&self.stop(endpoint, deadline))?;
        let link = self.link(endpoint);
        let outcome = self.with_link(&link, endpoint, deadline, |launcher| {
            if link.pools.lock().is_empty() {
                self.make_room();
            }
            raw::raw(launcher, command, &link.takes_traps, &|| self.begin(endpoint, launcher))
        });
        effects::note();
        outcome
    }

    fn link(&self, endpoint: &Endpoint) -> Arc<HostLink> {
        self.close_blocking_logins(endpoint);
        self.links.lock().entry(key(endpoint)).or_insert_with(|| HostLink::new(endpoint)).clone()
    }

    fn with_link<T>(
        &self,
        link: &Arc<HostLink>,
        endpoint: &Endpoint,
        deadline: Option<Instant>,
        work: impl FnOnce(&Launcher) -> Result<T>,
    ) -> Result<T> {
        let launcher = Launcher {
            connection: &link.connection,
            startup: &endpoint.startup,
            become_plugin: endpoint.become_plugin.as_deref(),
            stop: self.stop(endpoint, deadline),
        };
        let outcome = meter::span(Phase::Call, || work(&launcher));
        *link.last_used.lock() = Instant::now();
        if matches!(outcome, Err(SessionError::Unreachable(_))) {
            let mut links = self.links.lock();
            if links.get(&key(endpoint)).is_some_and(|current| Arc::ptr_eq(current, link)) {
                links.remove(&key(endpoint));
            }
        }
        outcome
    }

    fn stop(&self, endpoint: &Endpoint, deadline: Option<Instant>) -> Stop<'_> {
        let must_finish = endpoint.claim.as_ref().is_some_and(|claim| claim.has_fork());
        Stop { interrupted: &self.interrupted, deadline, must_finish }
    }

    /// For a task with a time limit, which must not count the wait for a fork.
    pub fn take_fork_early(&self, endpoint: &Endpoint) -> Result<()> {
        meter::span(Phase::Call, || self.take_fork(endpoint))
    }

    /// A plugin keeps a Python process busy, even for a task that only reads, and `forks` bounds their number.
    fn take_fork_for_plugins(&self, endpoint: &Endpoint) -> Result<()> {
        if endpoint.route.plugin().is_some() || endpoint.has_become_plugin() {
            self.take_fork_early(endpoint)
        } else {
            Ok(())
        }
    }

    /// Waits for a fork, unless the task has one. From then on an interrupt does not stop it.
    fn take_fork(&self, endpoint: &Endpoint) -> Result<()> {
        let stop = self.stop(endpoint, None);
        endpoint.claim.as_ref().map_or_else(|| stop.check(), |claim| claim.take_fork(&endpoint.host, &stop))
    }

    /// The launcher for a task that is about to change its host.
    fn begin<'a>(&self, endpoint: &Endpoint, launcher: &Launcher<'a>) -> Result<Launcher<'a>> {
        if !launcher.stop.must_finish {
            self.take_fork(endpoint)?;
        }
        Ok(Launcher { stop: Stop { must_finish: true, ..launcher.stop }, ..*launcher })
    }

    fn begin_unless_reading<'a>(
        &self,
        endpoint: &Endpoint,
        launcher: &Launcher<'a>,
        request: &Request,
    ) -> Result<Launcher<'a>> {
        if sdk::only_reads(request) { Ok(*launcher) } else { self.begin(endpoint, launcher) }
    }

    /// Sleeps until `deadline` at the latest. Ctrl-C ends it too, unless the task has begun to change its host.
    pub fn sleep(&self, endpoint: &Endpoint, duration: Duration, deadline: Option<Instant>) -> Result<()> {
        meter::span(Phase::Wait, || self.stop(endpoint, deadline).sleep(duration))
    }

    /// Ends the host's runners and connections, for every user, so that the next task logs in afresh.
    pub fn reset(&self, endpoint: &Endpoint) -> Result<()> {
        trace(&endpoint.host, || "RESET the connection".into());
        self.locks.note_reset(endpoint);
        let (host, _) = key(endpoint);
        let links: Vec<_> =
            self.links.lock().extract_if(|(other, _), _| *other == host).map(|(_, link)| link).collect();
        shut_down(&links);
        for link in links.iter() {
            link.connection.reset();
        }
        let deadline = Instant::now().checked_add(endpoint.route.timeout().max(PLUGIN_TIMEOUT));
        endpoint.route.plugin().map_or(Ok(()), |plugin| plugin.reset(&self.stop(endpoint, deadline)))
    }

    /// Removes the runners that connection plugins have put on hosts, but for the hosts that are still needed.
    pub fn remove_placed_runners(&self, is_needed: impl Fn(&str) -> bool) {
        self.placements.remove(is_needed);
    }

    pub fn close_all(&self) {
        self.placements.remove(|_| false);
        let links: Vec<_> = self.links.lock().drain().map(|(_, link)| link).collect();
        shut_down(&links);
        self.locks.release(|_| true);
    }

    fn warn_of_shell_mode(&self, host: &str, reason: Diagnostic) {
        if self.warned_hosts.lock().insert(host.into()) {
            warn(reason.context(format!("Using --exec-mode shell for {host}, which is slower and has fewer modules")));
        }
    }
}

impl Drop for Sessions {
    fn drop(&mut self) {
        self.close_all();
    }
}

fn note_effects(response: &Response) {
    match (response.has_touched_host(), response.spares_logins) {
        (false, _) => {}
        (true, true) => effects::note_sparing_logins(),
        (true, false) => effects::note(),
    }
}

fn key(endpoint: &Endpoint) -> LinkKey {
    ((!endpoint.is_local()).then(|| endpoint.host.clone()), endpoint.route.clone())
}

/// Ends the links' runners. All are told before any is waited for, so that it takes one round trip.
fn shut_down(links: &[Arc<HostLink>]) {
    let pools = links.iter().flat_map(|link| std::mem::take(&mut *link.pools.lock()).into_values());
    let mut pipes: Vec<_> = pools.flat_map(|pool| pool.shut_down()).collect();
    let stop = Stop::after(EXIT_TIMEOUT);
    for pipe in pipes.iter_mut() {
        pipe.await_exit(&stop);
    }
}
