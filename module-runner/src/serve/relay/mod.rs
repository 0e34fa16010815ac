//! `become`: the login user's runner starts a runner as the other user, and passes the request on to it.
//!
//! Ansible goes through sudo afresh for each task, and plays rely on that: new groups, profiles and sudoers count at
//! once, and no process of the user stands in the way of `usermod`. Starting a runner from here costs neither a round
//! trip nor an upload, so errand can do the same. Only root's runner serves a further request, and only while
//! nothing can have changed a login.

mod bytecode;
mod channel;
mod executable;
mod program;
mod runner;
mod start;

use std::sync::Mutex;
use std::time::{Duration, Instant};

pub use channel::join;
use executable::Executable;
use protocol::{Relay, Request, Unserved};
use runner::BecomeRunner;
use sdk::Peer;

use super::in_flight::InFlight;
use super::lock;
use super::packs::WithPacks;

/// What others do to a host, such as editing sudoers by hand, goes unnoticed for no longer than this.
const MAX_AGE: Duration = Duration::from_secs(2);
/// A longer time from the start of one task to the next is a wait, and a play that waits expects something to happen.
const LONGEST_STEP: Duration = Duration::from_millis(500);

pub struct Relays {
    executable: Executable,
    /// Root's runners that wait for a request.
    idle: Mutex<Vec<Lease>>,
}

/// A become user's runner, with what decides whether it may serve again. It must be taken back.
pub struct Lease {
    runner: BecomeRunner,
    started_for: Relay,
    last_asked: Instant,
    is_broken: bool,
}

impl Lease {
    /// The `Reply` as JSON. `files` has the request's attachments.
    pub fn serve(
        &mut self,
        request: Request,
        packs: &WithPacks,
        files: &dyn Peer,
        task: &InFlight,
    ) -> Result<Vec<u8>, Unserved> {
        self.last_asked = Instant::now();
        let reply = self.runner.serve(request, packs, files, task, self.started_for.silence_limit);
        self.is_broken = reply.is_err();
        reply
    }

    fn is_out_of_date(&self) -> bool {
        self.runner.age() > MAX_AGE || self.last_asked.elapsed() > LONGEST_STEP || self.runner.has_left()
    }
}

impl Relays {
    pub fn new(is_uploaded: bool) -> Self {
        Self { executable: Executable::claim(is_uploaded), idle: Mutex::default() }
    }

    /// `previous` is the one that served the item before, in a batch.
    pub fn lend(&self, relay: &Relay, previous: Option<Lease>, task: &InFlight) -> Result<Lease, Unserved> {
        match previous {
            Some(previous) if previous.started_for == *relay && !previous.is_out_of_date() => return Ok(previous),
            Some(previous) => self.take_back(previous),
            None => {}
        }
        self.end_runners(|kept| kept.started_for.changes != relay.changes || kept.is_out_of_date());
        if let Some(kept) = lock(&self.idle).extract_if(.., |kept| kept.started_for == *relay).next() {
            return Ok(kept);
        }
        let runner = start::start(relay, &self.executable, task)?;
        Ok(Lease { runner, started_for: relay.clone(), last_asked: Instant::now(), is_broken: false })
    }

    /// Another user's runner is gone when this returns, since the next task may remove that user.
    pub fn take_back(&self, lease: Lease) {
        if lease.runner.is_root && !lease.is_broken { lock(&self.idle).push(lease) } else { lease.runner.end() }
    }

    pub fn has_idle_runner(&self) -> bool {
        !lock(&self.idle).is_empty()
    }

    /// Ends the runners, and removes the copy, that have not been needed of late.
    pub fn tidy(&self) {
        self.executable.remove_copy_unused_for(LONGEST_STEP);
        self.end_runners(Lease::is_out_of_date);
    }

    pub fn end_all_runners(&self) {
        for kept in std::mem::take(&mut *lock(&self.idle)) {
            kept.runner.end();
        }
    }

    /// Nothing depends on root's runners being gone, so nobody waits for them.
    fn end_runners(&self, is_due: impl Fn(&Lease) -> bool) {
        for kept in lock(&self.idle).extract_if(.., |kept| is_due(kept)) {
            _ = std::thread::Builder::new().spawn(|| kept.runner.end());
        }
    }
}
