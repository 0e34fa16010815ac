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
use std::time::Duration;

pub use channel::join;
use executable::Executable;
use protocol::{Envelope, Relay, Unserved};
use runner::BecomeRunner;

use super::in_flight::InFlight;
use super::lock;

/// What others do to a host, such as editing sudoers by hand, goes unnoticed for no longer than this.
const MAX_AGE: Duration = Duration::from_millis(500);

pub struct Relays {
    executable: Executable,
    /// Root's runners that wait for a request, each with the `Relay` that it was started for.
    idle: Mutex<Vec<(Relay, BecomeRunner)>>,
}

impl Relays {
    pub fn new(is_uploaded: bool) -> Self {
        Self { executable: Executable::claim(is_uploaded), idle: Mutex::default() }
    }

    /// The result as JSON.
    pub fn forward(&self, relay: &Relay, envelope: &Envelope, task: &InFlight) -> Result<Vec<u8>, Unserved> {
        self.end_runners(|started_for, runner| {
            started_for.changes != relay.changes || runner.age() > MAX_AGE || runner.has_left()
        });
        let kept = lock(&self.idle).extract_if(.., |(started_for, _)| started_for == relay).next();
        let mut runner = match kept {
            Some((_, runner)) => runner,
            None => start::start(relay, &self.executable, task)?,
        };
        let result = runner.serve(envelope, task, relay.silence_limit);
        if runner.is_root && result.is_ok() {
            lock(&self.idle).push((relay.clone(), runner));
        } else {
            // The runner is ended before the answer is sent, since the next task may remove its user.
            runner.end();
        }
        result
    }

    /// Ends the runners, and removes the copy, that have not been needed of late.
    pub fn tidy(&self) {
        self.executable.remove_copy_unused_for(MAX_AGE);
        self.end_runners(|_, runner| runner.age() > MAX_AGE);
    }

    pub fn end_all_runners(&self) {
        for (_, runner) in std::mem::take(&mut *lock(&self.idle)) {
            runner.end();
        }
    }

    /// Nothing depends on root's runners being gone, so nobody waits for them.
    fn end_runners(&self, is_due: impl Fn(&Relay, &BecomeRunner) -> bool) {
        for (_, runner) in lock(&self.idle).extract_if(.., |(started_for, runner)| is_due(started_for, runner)) {
            _ = std::thread::Builder::new().spawn(|| runner.end());
        }
    }
}
