//! Holds hosts for the length of a run.
//!
//! A runner holds its host's lock for as long as it lives. Each has a link of its own, since the links of tasks are
//! closed and opened again for many reasons, and another run could get in between.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use base::diagnostic::{Diagnostic, trace, warn};
use parking_lot::Mutex;
use protocol::{Answer, Frame, FrameKind, Json, LOCK_HEARTBEAT, LockHolder, Request};

use super::call::{Outgoing, Sinks};
use super::dispatch::Routed;
use super::endpoint::{ExecMode, Startup};
use super::pipe::protocol_error;
use super::pool::{is_alive, lock_unless_stopped};
use super::runner::Runner;
use super::{Endpoint, HostLink, Sessions, key, shut_down};
use crate::connection::{Error, Result};

/// An inventory name, and the address and port that it stands for, which a play may change. Local hosts share one.
type Place = (Option<Arc<str>>, Option<String>, Option<u16>);

#[derive(Default)]
pub struct HostLocks {
    table: Arc<Mutex<HashMap<Place, Arc<HostLock>>>>,
    has_heartbeats: Mutex<bool>,
}

#[derive(Default)]
struct HostLock {
    /// Held while the host is asked.
    link: Mutex<Option<Arc<HostLink>>>,
    /// The one that has the lock.
    runner: Mutex<Weak<Runner>>,
    /// The play has reset the connection or rebooted the host, so it is no surprise if the lock has gone.
    was_reset: AtomicBool,
}

fn place(endpoint: &Endpoint) -> Place {
    (key(endpoint).0, endpoint.route.address().map(String::from), endpoint.route.port())
}

impl HostLocks {
    pub fn note_reset(&self, endpoint: &Endpoint) {
        if let Some(lock) = self.table.lock().get(&place(endpoint)) {
            lock.was_reset.store(true, Ordering::Relaxed);
        }
    }

    pub fn release(&self, is_due: impl Fn(&Place) -> bool) {
        let locks = Vec::from_iter(self.table.lock().extract_if(|place, _| is_due(place)));
        shut_down(&Vec::from_iter(locks.iter().filter_map(|(_, lock)| lock.link.lock().take())));
    }

    /// From a thread, since a task or a pause may take any time.
    fn start_heartbeats(&self) -> Result<()> {
        let mut has_started = self.has_heartbeats.lock();
        if *has_started {
            return Ok(());
        }
        let (table, mut frame) = (Arc::downgrade(&self.table), Vec::new());
        _ = Frame::encode(&mut frame, FrameKind::Heartbeat, 0, &[]);
        let beat = move || {
            while let Some(table) = table.upgrade() {
                let runners = Vec::from_iter(table.lock().values().filter_map(|lock| lock.runner.lock().upgrade()));
                for runner in runners {
                    runner.send(&frame);
                    runner.flush();
                }
                drop(table);
                std::thread::sleep(LOCK_HEARTBEAT);
            }
        };
        std::thread::Builder::new().spawn(beat).map_err(|error| Error::Failed(error.into()))?;
        *has_started = true;
        Ok(())
    }
}

impl Sessions {
    /// Takes the host's lock, or makes sure that the run still has it. The answer describes another run that has it.
    pub fn lock_host(&self, endpoint: &Endpoint, holder: &LockHolder) -> Result<Option<String>> {
        if endpoint.route.plugin().is_some() || endpoint.startup.mode == ExecMode::Shell {
            return Err(needs_runner());
        }
        let startup = Startup { mode: ExecMode::Resident, escalation: None, ..Startup::clone(&endpoint.startup) };
        let endpoint = &Endpoint { startup: startup.into(), claim: None, ..endpoint.without_become() };
        let lock = self.locks.table.lock().entry(place(endpoint)).or_default().clone();
        let mut link = lock_unless_stopped(&lock.link, &self.stop(endpoint, None))?;
        let (runner, was_reset) = (lock.runner.lock().upgrade(), lock.was_reset.swap(false, Ordering::Relaxed));
        if let (Some(held), Some(runner)) = (link.clone(), runner) {
            match self.with_link(&held, endpoint, None, |launcher| is_alive(&runner, launcher, was_reset)) {
                Ok(true) => return Ok(None),
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                _ if was_reset => {}
                _ => warn(lost(endpoint)),
            }
            (*link, *lock.runner.lock()) = Default::default();
        }
        let asked = link.take().unwrap_or_else(|| HostLink::new(endpoint));
        let (runner, other) = self.ask_for_lock(&asked, endpoint, holder)?;
        *link = Some(asked);
        if other.is_none() {
            trace(endpoint.host(), || "LOCKED the host".into());
            self.locks.start_heartbeats()?;
            *lock.runner.lock() = runner;
        }
        Ok(other)
    }

    pub fn unlock_hosts(&self, endpoints: &[&Endpoint]) {
        self.locks.release(|held| endpoints.iter().any(|endpoint| place(endpoint) == *held));
    }

    pub fn has_locked(&self, endpoint: &Endpoint) -> bool {
        self.locks.table.lock().get(&place(endpoint)).is_some_and(|lock| lock.runner.lock().strong_count() > 0)
    }

    fn ask_for_lock(
        &self,
        link: &Arc<HostLink>,
        endpoint: &Endpoint,
        holder: &LockHolder,
    ) -> Result<(Weak<Runner>, Option<String>)> {
        let envelope = Request::Lock(holder.clone()).into();
        let mut call = Outgoing { envelope, bodies: Vec::new(), sinks: Sinks::default() };
        self.with_link(link, endpoint, None, |launcher| {
            let Routed::ToRunner(served, first) = self.dispatch(link, endpoint, launcher, &mut call)? else {
                return Err(needs_runner());
            };
            let runner = Arc::downgrade(served.exchange.runner());
            match served.finish(*first, launcher)? {
                Answer::LockedBy(other) => Ok((runner, other)),
                Answer::Response(failure) => {
                    Err(Diagnostic::new(failure.result.get("msg").and_then(Json::as_str).unwrap_or_default()).into())
                }
                _ => Err(protocol_error("an answer that does not fit the request")),
            }
        })
    }
}

fn needs_runner() -> Error {
    Diagnostic::new("--lock needs errand's runner on the host, over one of errand's own connections.")
        .hint("The shell mode and connection plugins cannot hold a lock. Run this host without --lock.")
        .into()
}

fn lost(endpoint: &Endpoint) -> Diagnostic {
    Diagnostic::new(format!("The connection that held the lock on {} was lost.", endpoint.host()))
        .hint("errand takes the lock again. Another run may have had the host in between.")
}
