//! The controller's half of `--guard`: it starts a watcher before a host's first change, and keeps in touch with it.
//!
//! Each guard has a link of its own, since those of tasks are reset and closed for many reasons, and may be busy. Its signs
//! of life go as the user who logs in, so they get through while the play has broken sudo or new logins for a time.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use base::diagnostic::{Diagnostic, trace};
use parking_lot::{Condvar, Mutex};
use protocol::Answer;
use protocol::undo::Order;
use protocol::undo::guard::{Arming, GuardOrder, GuardState, Signal, Ticket};

use super::call::Outgoing;
use super::dispatch::Routed;
use super::endpoint::{ExecMode, Startup};
use super::helpers::{answer_in, order_call};
use super::launch::Launcher;
use super::pipe::protocol_error;
use super::pool::lock_unless_stopped;
use super::{Endpoint, HostLink, Sessions, shut_down};
use crate::connection::{Error, Result, Stop};

/// For a login, with the runner's upload over a slow link. A host that is gone fails sooner, by the connection's timeout.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(120);
/// For an answer on a link that is open.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);

/// Locked while one is being set up.
type HostGuards = Mutex<Vec<Arc<Guard>>>;

#[derive(Default)]
pub(super) struct Guards {
    by_host: Mutex<HashMap<Arc<str>, Arc<HostGuards>>>,
    round: Round,
    /// Leads to the thread that gives each new guard one of its own.
    keeper: Mutex<Option<mpsc::Sender<Arc<Guard>>>>,
}

/// It starts anywhere, since a resumed run adds to the record of the run before.
struct Round(AtomicU32);

impl Default for Round {
    fn default() -> Self {
        Self(fastrand::u32(1..1 << 31).into())
    }
}

/// One watcher on a host.
pub struct Guard {
    run: String,
    limit: Duration,
    ticket: Mutex<Ticket>,
    /// The logins and become users whose changes it covers.
    covered: Mutex<Vec<Endpoint>>,
    /// The latest way to its own user. One through become is preferred, since it has more that can break.
    way: Mutex<Endpoint>,
    /// The latest way by which any task went to its host.
    last_used: Mutex<Endpoint>,
    link: Mutex<Option<(Endpoint, Arc<HostLink>)>>,
    /// Set once it is known that the watcher has gone.
    ending: Mutex<Option<GuardState>>,
    is_silent: AtomicBool,
    is_over: (Mutex<bool>, Condvar),
}

impl Guard {
    pub fn way(&self) -> Endpoint {
        self.way.lock().clone()
    }

    pub fn set_way(&self, way: Endpoint) {
        *self.way.lock() = way;
    }

    pub fn limit(&self) -> Duration {
        self.limit
    }

    /// The same for all inventory names that lead to one watcher.
    pub fn identity(&self) -> String {
        self.ticket.lock().secret.clone()
    }

    /// While it is silent, the watcher's time runs.
    pub fn set_silent(&self, is_silent: bool) {
        self.is_silent.store(is_silent, Ordering::Relaxed);
    }

    /// Stops the signs of life for good.
    pub fn close(&self) {
        *self.is_over.0.lock() = true;
        self.is_over.1.notify_all();
    }

    pub fn is_root(&self) -> bool {
        self.ticket.lock().uid == 0
    }

    /// Root's watcher takes back every user's changes. Only another way to root is news, as it has to be proved.
    fn covers(&self, endpoint: &Endpoint) -> bool {
        let is_for_all = self.is_root() && endpoint.becomes().is_none_or(|(_, user)| user != "root");
        let is_same =
            |other: &Endpoint| is_same_login(other, endpoint) && (is_for_all || other.becomes() == endpoint.becomes());
        self.covered.lock().iter().any(is_same)
    }

    fn note(&self, state: &GuardState) {
        match state {
            GuardState::Watching(ticket) => *self.ticket.lock() = ticket.clone(),
            GuardState::SshReloaded => {}
            other => *self.ending.lock() = Some(other.clone()),
        }
    }
}

/// Unlike equal routes, it holds whatever the timeouts are.
fn is_same_login(one: &Endpoint, other: &Endpoint) -> bool {
    (one.address(), one.port(), one.user()) == (other.address(), other.port(), other.user())
}

fn rolled_back() -> Error {
    Diagnostic::new("The host's guard has rolled the play back, so nothing more is changed there.").into()
}

impl Sessions {
    /// Keeps in touch with the guards that are set up during `work`. Those that it leaves unconfirmed roll back.
    pub fn keeping_guards<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Closing<'a>(&'a Sessions);
        impl Drop for Closing<'_> {
            fn drop(&mut self) {
                *self.0.guards.keeper.lock() = None;
                self.0.take_guards().iter().for_each(|guard| guard.close());
            }
        }
        let (sender, new_guards) = mpsc::channel::<Arc<Guard>>();
        std::thread::scope(|scope| {
            let keep = move || {
                for guard in new_guards {
                    _ = std::thread::Builder::new().spawn_scoped(scope, move || self.keep_in_touch(&guard));
                }
            };
            *self.guards.keeper.lock() = std::thread::Builder::new().spawn_scoped(scope, keep).ok().map(|_| sender);
            let _closing = Closing(self);
            work()
        })
    }

    /// The guards that wait for a confirmation, by host. Each must be closed. Later changes get new ones.
    pub fn take_guards(&self) -> Vec<Arc<Guard>> {
        self.guards.round.0.fetch_add(1, Ordering::Relaxed);
        let mut hosts = Vec::from_iter(std::mem::take(&mut *self.guards.by_host.lock()));
        hosts.sort_by(|one, other| one.0.cmp(&other.0));
        hosts.iter().flat_map(|(_, guards)| guards.lock().clone()).collect()
    }

    pub(super) fn guard_round(&self) -> u32 {
        self.guards.round.0.load(Ordering::Relaxed)
    }

    fn guards_of(&self, endpoint: &Endpoint) -> Vec<Arc<Guard>> {
        let guards = self.guards.by_host.lock().get(&endpoint.host).cloned();
        guards.map(|guards| guards.lock().clone()).unwrap_or_default()
    }

    /// The play may have moved the host to another address or port, where a lost link has to follow it.
    pub(super) fn note_way_for_guards(&self, endpoint: &Endpoint) {
        self.guards_of(endpoint).iter().for_each(|guard| *guard.last_used.lock() = endpoint.without_task());
    }

    /// Makes sure that a watcher would take back what is about to be changed through `endpoint`.
    pub(super) fn guard(&self, endpoint: &Endpoint) -> Result<()> {
        let (Some(seconds), Some(recording)) = (endpoint.guard_seconds, &endpoint.recording) else { return Ok(()) };
        let (stop, endpoint) = (self.stop(endpoint, None), endpoint.without_task());
        let guards = self.guards.by_host.lock().entry(endpoint.host.clone()).or_default().clone();
        let mut guards = lock_unless_stopped(&guards, &stop)?;
        // The play may have removed a guard's folder.
        guards.retain(|guard| !matches!(*guard.ending.lock(), Some(GuardState::Absent)));
        if guards.iter().any(|guard| guard.ending.lock().is_some()) {
            return Err(rolled_back());
        }
        if let Some(guard) = guards.iter().find(|guard| guard.covers(&endpoint)) {
            let mut way = guard.way.lock();
            // It may have a new password or key.
            if is_same_login(&way, &endpoint) && way.becomes() == endpoint.becomes() {
                *way = endpoint;
            }
            return Ok(());
        }

        let open = guards.iter().find_map(|it| it.link.lock().clone().filter(|(to, _)| *to.route == *endpoint.route));
        let link = open.map_or_else(|| HostLink::new(&endpoint), |(_, link)| link);
        let run = recording.run.clone();
        let arming =
            Arming { run: run.clone(), round: self.guard_round(), seconds, is_exclusive: !endpoint.is_local() };
        let ticket = match self.order_guard(&link, &endpoint, GuardOrder::Arm(arming), stop) {
            Ok(GuardState::Watching(ticket)) => ticket,
            Ok(_) => return Err(rolled_back()),
            Err(Error::Failed(error)) => return Err(error.context("Could not guard the host").into()),
            Err(error) => return Err(error),
        };
        trace(endpoint.host(), || format!("GUARDED by a watcher of uid {}, for {seconds} s of silence", ticket.uid));
        if let Some(known) = guards.iter().find(|guard| guard.identity() == ticket.secret) {
            known.covered.lock().push(endpoint.clone());
            if endpoint.becomes().is_some() || known.way().becomes().is_none() {
                known.set_way(endpoint.clone());
            }
            // The play may go on to remove the user who logged in before.
            *known.link.lock() = Some((endpoint, link));
            return Ok(());
        }
        let guard = Arc::new(Guard {
            run,
            limit: Duration::from_secs(seconds.into()),
            ticket: ticket.into(),
            covered: vec![endpoint.clone()].into(),
            way: endpoint.clone().into(),
            last_used: endpoint.clone().into(),
            link: Some((endpoint.clone(), link)).into(),
            ending: Mutex::default(),
            is_silent: false.into(),
            is_over: Default::default(),
        });
        guards.push(guard.clone());
        if self.guards.keeper.lock().as_ref().is_none_or(|keeper| keeper.send(guard.clone()).is_err()) {
            return Err(Diagnostic::new("Could not start a thread to keep in touch with the host's guard.").into());
        }
        // Root's takes over, since it keeps the order among users, and their processes would be in the way of usermod.
        guards.retain(|other| {
            let is_replaced = guard.is_root() && !other.is_root() && is_same_login(&other.way(), &endpoint);
            let release = || self.signal_guard(other, Signal::Confirm { keeps_records: true });
            let is_released = is_replaced && matches!(release(), Ok(GuardState::Confirmed));
            if is_released {
                other.close();
            }
            !is_released
        });
        Ok(())
    }

    fn keep_in_touch(&self, guard: &Guard) {
        let pause = (guard.limit / 5).min(Duration::from_secs(10));
        loop {
            let mut is_over = guard.is_over.0.lock();
            guard.is_over.1.wait_while_for(&mut is_over, |is_over| !*is_over, pause);
            if *is_over || guard.ending.lock().is_some() || self.guards.keeper.lock().is_none() {
                break;
            }
            drop(is_over);
            if !guard.is_silent.load(Ordering::Relaxed) {
                _ = self.signal_guard(guard, Signal::Alive);
            }
        }
        let link = guard.link.lock().take().and_then(|(_, link)| Arc::into_inner(link));
        shut_down(&Vec::from_iter(link.map(Arc::new)));
    }

    /// Tells the host's guards how long it may be out of touch from now on.
    pub fn allow_silence(&self, endpoint: &Endpoint, time: Duration) -> Result<()> {
        let seconds = time.as_secs().try_into().unwrap_or(u32::MAX);
        self.guards_of(endpoint)
            .iter()
            .try_for_each(|it| self.signal_guard(it, Signal::AllowSilence { seconds }).map(drop))
    }

    /// Only over the link that is open. `None` if no watcher has answered.
    pub fn signal_guard_at_once(&self, guard: &Guard, signal: Signal) -> Option<GuardState> {
        let (endpoint, link) = guard.link.lock().clone()?;
        // A link that has died must leave time for a new one.
        let limit = if matches!(signal, Signal::Alive) { guard.limit / 3 } else { ANSWER_TIMEOUT };
        let stop = Stop::after(limit.clamp(Duration::from_secs(3), ANSWER_TIMEOUT));
        let order = GuardOrder::Signal(guard.ticket.lock().clone(), signal);
        match self.order_guard(&link, &endpoint.without_become(), order, stop) {
            Ok(GuardState::Absent) => None,
            Ok(state) => Some(state).inspect(|state| guard.note(state)),
            Err(_) => {
                guard.link.lock().take_if(|(_, current)| Arc::ptr_eq(current, &link));
                None
            }
        }
    }

    /// Logs in again if it has to, and starts a watcher again that has died.
    pub fn signal_guard(&self, guard: &Guard, signal: Signal) -> Result<GuardState> {
        if let Some(state) = self.signal_guard_at_once(guard, signal) {
            return Ok(state);
        }
        let check = |way: Endpoint| {
            let link = HostLink::new(&way);
            self.check_over(&link, guard, &way).map(|state| (state, way, link))
        };
        let (way, last_used) = (guard.way(), guard.last_used.lock().clone());
        let moved = (!is_same_login(&way, &last_used)).then(|| Endpoint { route: last_used.route, ..way.clone() });
        let found = moved.and_then(|way| check(way).ok()).filter(|(state, ..)| !matches!(state, GuardState::Absent));
        let (state, way, link) = found.map_or_else(|| check(way), Ok)?;
        guard.note(&state);
        *guard.link.lock() = Some((way, link));
        match (&state, signal) {
            (GuardState::Watching(_), Signal::Alive) => Ok(state),
            (GuardState::Watching(_), _) => self
                .signal_guard_at_once(guard, signal)
                .ok_or_else(|| Diagnostic::new("The guard's watcher does not answer.").into()),
            _ => Ok(state),
        }
    }

    /// Asks after the guard with a login and a become that owe nothing to any earlier one.
    pub fn check_guard(&self, guard: &Guard, endpoint: &Endpoint) -> Result<GuardState> {
        trace(endpoint.host(), || "PROVE that a new login gets through".into());
        let link = HostLink::new(endpoint);
        link.connection.avoid_shared_login();
        let state = self.check_over(&link, guard, endpoint);
        shut_down(&[link]);
        state.inspect(|state| {
            if matches!(state, GuardState::Watching(_)) {
                guard.note(state);
            }
        })
    }

    fn check_over(&self, link: &HostLink, guard: &Guard, endpoint: &Endpoint) -> Result<GuardState> {
        self.order_guard(link, endpoint, GuardOrder::Check { run: guard.run.clone() }, Stop::after(LOGIN_TIMEOUT))
    }

    fn order_guard(&self, link: &HostLink, endpoint: &Endpoint, order: GuardOrder, stop: Stop) -> Result<GuardState> {
        if endpoint.route.plugin().is_some() || endpoint.startup.mode == ExecMode::Shell {
            return Err(needs_runner());
        }
        let startup = Startup { mode: ExecMode::Resident, ..Startup::clone(&endpoint.startup) };
        let endpoint = Endpoint { startup: startup.into(), ..endpoint.without_task() };
        let endpoint = &*endpoint.with_become_command(&stop)?;
        let (connection, startup, become_plugin) =
            (&link.connection, &endpoint.startup, endpoint.become_plugin.as_deref());
        let launcher = Launcher { connection, startup, become_plugin, stop };
        let mut call = Outgoing::from(order_call(&Order::Guard(order))?);
        let Routed::ToRunner(served, first) = self.dispatch(link, endpoint, &launcher, &mut call)? else {
            return Err(needs_runner());
        };
        match served.finish(*first, &launcher)? {
            Answer::Response(response) => answer_in(response.result),
            _ => Err(protocol_error("an answer that does not fit the request")),
        }
    }
}

fn needs_runner() -> Error {
    Diagnostic::new("--guard needs errand's runner on the host, over one of errand's own connections.")
        .hint("To run this host unguarded, set errand_guard to 0 for it.")
        .into()
}
