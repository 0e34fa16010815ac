//! Runs each item of a batch as its user, and sends its answer.
//!
//! The runner that got the batch stays in charge of it, so an item has as fresh a login as a request of its own would.

use std::io;
use std::sync::atomic::Ordering;

use protocol::{
    Answer, BatchItem, BatchRequest, BatchUser, Envelope, FrameKind, ModuleRequest, Pack, Relay, Reply, Request,
    Response, Unserved,
};
use sdk::Peer;
use sdk::system::Native;

use super::in_flight::InFlight;
use super::login::LoginState;
use super::packs::WithPacks;
use super::relay::{Lease, Relays};
use super::{encode_reply, run_module};
use crate::batch::{self, Worker};
use crate::read_only::observe;

/// The controller holds all answers that it has not reported yet, and refuses one that is very large.
const MAX_BYTES: usize = 4 << 20;

struct BatchWorker<'a> {
    batch: &'a BatchRequest,
    envelope: &'a Envelope,
    task: &'a InFlight<'a>,
    relays: &'a Relays,
    login: &'a LoginState,
    /// Serves the next item too, if that is for the same user and nothing has changed a login.
    become_runner: Option<Lease>,
    /// How many items may have changed a login. The controller adds the same to its count.
    login_changes: u64,
    /// Those whom an item has been carried out as. To become another for a task that is then skipped would show in the log.
    reached: Vec<BatchUser>,
    answered: usize,
    attachments_passed: usize,
    bytes_sent: usize,
    failure: Option<Unserved>,
}

/// An error is about the first item that has no answer.
pub fn serve(
    batch: &BatchRequest,
    envelope: &Envelope,
    task: &InFlight,
    relays: &Relays,
    login: &LoginState,
) -> Result<(), Unserved> {
    let mut worker = BatchWorker {
        batch,
        envelope,
        task,
        relays,
        login,
        become_runner: None,
        login_changes: 0,
        reached: vec![BatchUser::First, BatchUser::Login],
        answered: 0,
        attachments_passed: 0,
        bytes_sent: 0,
        failure: None,
    };
    batch::run(batch, &mut worker);
    worker.release_become_runner();
    worker.failure.map_or(Ok(()), Err)
}

impl Worker for BatchWorker<'_> {
    fn answer(&mut self, item: &BatchItem, carries_out: bool) -> Option<Answer> {
        if self.answered > 0 && !self.may_start(item) {
            return None;
        }
        let (task, mut fresh) = (self.task, None);
        let json = task.with_receipt(self.answered, &item.module.module, || {
            let (json, answer) = self.run(item, carries_out)?;
            fresh = Some(answer);
            Ok(json)
        });
        let (json, answer) = match json {
            // The controller sends nothing in a batch that is to be recalled.
            Ok(json) => (json, fresh?),
            // The controller has another way to that user, which it takes at the item's turn.
            Err(Unserved::NoBecomeRunner(_)) if self.answered > 0 => return None,
            Err(reason) => {
                self.failure = Some(reason);
                return None;
            }
        };
        if matches!(&answer, Answer::Response(response) if response.has_touched_host() && !response.spares_logins) {
            self.login_changes += 1;
            self.release_become_runner();
        }
        self.answered += 1;
        self.attachments_passed += item.module.attachments.len();
        self.bytes_sent += json.len();
        self.task.send(FrameKind::Part, &json).ok().map(|()| answer)
    }
}

impl<'a> BatchWorker<'a> {
    fn may_start(&self, item: &BatchItem) -> bool {
        // Where the controller has started this runner through become, it can neither leave that user nor log in afresh.
        let is_become_runner = self.batch.becomes && self.envelope.relay.is_none();
        let needs_other_login = is_become_runner && (item.user != BatchUser::First || self.login_changes > 0);
        let is_stopped = self.task.signals.wind_down.load(Ordering::Relaxed) || self.task.cancelled();
        !is_stopped
            && !needs_other_login
            && self.task.can_receive()
            && self.bytes_sent <= MAX_BYTES
            && !self.login.has_changed()
    }

    fn relay_for(&self, item: &BatchItem) -> Result<Option<&'a Relay>, Unserved> {
        match item.user {
            BatchUser::First => Ok(self.envelope.relay.as_deref()),
            BatchUser::Login => Ok(None),
            BatchUser::Other(index) => {
                let unknown = || Unserved::NoBecomeRunner("The batch does not name the user.".into());
                self.batch.other_users.get(index).ok_or_else(unknown).map(Some)
            }
        }
    }

    /// The answer as a `Reply` in JSON, and as it is.
    fn run(&mut self, item: &BatchItem, carries_out: bool) -> Result<(Vec<u8>, Answer), Unserved> {
        let supplier = WithPacks::offered_in(self.envelope, self.task);
        let files = Shifted { peer: &supplier, first_attachment: self.attachments_passed };
        if carries_out && !self.reached.contains(&item.user) {
            self.reached.push(item.user);
        }
        let may_be_observed = sdk::may_be_observed(&item.module) && self.reached.contains(&item.user);
        if !carries_out && !may_be_observed {
            return Ok((encode_reply(&Answer::Observed(None), 0), Answer::Observed(None)));
        }
        let Some(relay) = self.relay_for(item)? else {
            self.release_become_runner();
            let (answer, micros) = self.task.timed(|| match carries_out {
                true => Answer::Response(run_module(&item.module, &files)),
                false => Answer::Observed(observe(&item.module, &Native)),
            });
            return Ok((encode_reply(&answer, micros), answer));
        };
        let relay = Relay { changes: relay.changes + self.login_changes, ..relay.clone() };
        let mut runner = self.relays.lend(&relay, self.become_runner.take(), self.task)?;
        let request = if carries_out { Request::Module } else { Request::Observe }(item.module.clone());
        let json = runner.serve(request, &supplier, &files, self.task);
        self.become_runner = Some(runner);
        let json = json?;
        let reply: Reply = serde_json::from_slice(&json)
            .map_err(|error| Unserved::BecomeRunnerEnded { status: 255, output: error.to_string() })?;
        Ok((json, reply.answer))
    }

    fn release_become_runner(&mut self) {
        if let Some(runner) = self.become_runner.take() {
            self.relays.take_back(runner);
        }
    }
}

/// Gives an item its own attachments, which the controller numbers through the whole batch.
struct Shifted<'a> {
    peer: &'a dyn Peer,
    first_attachment: usize,
}

impl Peer for Shifted<'_> {
    fn receive(&self, attachments: &[usize], sink: &mut dyn FnMut(usize, &[u8]) -> io::Result<()>) -> io::Result<()> {
        let shifted: Vec<usize> = attachments.iter().map(|index| index + self.first_attachment).collect();
        self.peer.receive(&shifted, &mut |index, chunk| sink(index - self.first_attachment, chunk))
    }

    fn send_data(&self, chunk: &[u8]) -> io::Result<()> {
        self.peer.send_data(chunk)
    }

    fn output(&self, stderr: bool, chunk: &[u8]) {
        self.peer.output(stderr, chunk);
    }

    fn cancelled(&self) -> bool {
        self.peer.cancelled()
    }

    fn run_in_pack(&self, pack: Pack, request: &ModuleRequest, peer: &dyn Peer) -> Option<Response> {
        self.peer.run_in_pack(pack, request, peer)
    }
}
