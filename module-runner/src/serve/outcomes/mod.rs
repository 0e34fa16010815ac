//! Keeps the answers that the controller may not have got, so that a resumed run does not run their tasks again.
//!
//! The answers to a host's latest task, or batch, are held in memory until its next one comes. A runner that is told to
//! quit drops them. One that loses its controller finishes what it is at. It then writes them to the disk if they may stay,
//! or if the runner of a resumed run is waiting to take them.

mod orphans;
mod store;

use std::collections::HashMap;
use std::sync::{Condvar, LazyLock, Mutex, PoisonError};

use protocol::{Answer, Recall, Recalled, Receipt, Reply, Unserved};
use store::Kept;

use super::lock;

/// The answers for one host, in bytes. Beyond that, only the fact that a request has run is kept.
const MAX_BYTES: usize = 16 << 20;

static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
static ENDED: Condvar = Condvar::new();

#[derive(Default)]
struct State {
    /// By their key. A runner serves several when tasks are delegated to it.
    hosts: HashMap<String, Host>,
    running: usize,
    is_closed: bool,
    is_asked: bool,
}

#[derive(Default)]
struct Host {
    kept: Vec<Kept>,
    /// Whether an earlier runner has left a record, in which a request that is missing has not begun.
    has_record: bool,
    /// Whether that must stay on the disk.
    leaves_record: bool,
    is_watched: bool,
    may_stay: bool,
}

/// A request has come, with these receipts for its modules.
pub fn receive(receipts: &[Option<Receipt>]) {
    let Some(first) = receipts.iter().flatten().next() else { return };
    let is_new = !lock(&STATE).hosts.contains_key(&first.key);
    if is_new {
        orphans::listen(first, hand_over);
    }
    let recalls = first.recall.is_some() && first.step == 0;
    if recalls {
        orphans::await_all(first);
    }
    let found = (is_new || recalls).then(|| store::read(&first.key)).flatten();
    let mut state = lock(&STATE);
    let host = state.hosts.entry(first.key.clone()).or_default();
    let is_on_disk = found.is_some() || host.leaves_record;
    if let Some(found) = found {
        (host.kept, host.has_record) = (found, true);
    }
    host.leaves_record = first.has_others_in_doubt || first.recall == Some(Recall::Preview);
    host.is_watched = receipts.iter().flatten().any(|receipt| receipt.is_watched);
    host.may_stay = first.may_stay;
    host.kept.retain(|kept| kept.number == first.number);
    if is_on_disk && !host.leaves_record {
        store::remove(&first.key);
    }
}

/// Gives the `Reply` from an earlier run, if the receipt asks for one and there is one. Otherwise `run` makes it.
/// `was_cut_off` says afterwards whether that has failed for want of the controller, which is no outcome of the task.
pub fn answer(
    receipt: Option<&Receipt>,
    module: &str,
    was_cut_off: impl FnOnce() -> bool,
    run: impl FnOnce() -> Result<Vec<u8>, Unserved>,
) -> Result<Vec<u8>, Unserved> {
    let Some(receipt) = receipt else { return run() };
    let mut state = lock(&STATE);
    if state.is_closed {
        return Err(Unserved::StaleLogin);
    }
    let host = state.hosts.entry(receipt.key.clone()).or_default();
    let earlier = host.kept.iter().position(|kept| (kept.number, kept.step) == (receipt.number, receipt.step));
    let has_not_started = receipt.recall.is_some() && host.has_record && earlier.is_none();
    if let Some(index) = earlier {
        let kept = Some(&host.kept[index]).filter(|kept| receipt.recall.is_some() && kept.module == module);
        if let Some(reply) = kept.and_then(|kept| marked(kept.reply.as_bytes(), Recalled::Finished)) {
            return Ok(reply);
        }
        host.kept.remove(index);
    }
    state.running += 1;
    drop(state);
    let _running = Running;
    let reply = run();
    if receipt.recall != Some(Recall::Preview) {
        hold(receipt, module, reply.as_deref().ok().filter(|_| !was_cut_off()));
    }
    reply.map(|reply| has_not_started.then(|| marked(&reply, Recalled::NotStarted)).flatten().unwrap_or(reply))
}

/// Counts a request until its answer is held.
struct Running;

impl Drop for Running {
    fn drop(&mut self) {
        let mut state = lock(&STATE);
        state.running -= 1;
        if state.is_closed {
            ENDED.notify_all();
        }
    }
}

fn hold(receipt: &Receipt, module: &str, reply: Option<&[u8]>) {
    let mut state = lock(&STATE);
    let host = state.hosts.entry(receipt.key.clone()).or_default();
    let room = MAX_BYTES.saturating_sub(host.kept.iter().map(|kept| kept.reply.len()).sum());
    let reply = reply.filter(|reply| reply.len() <= room).and_then(|reply| String::from_utf8(reply.into()).ok());
    let (number, step, module, reply) = (receipt.number, receipt.step, module.into(), reply.unwrap_or_default());
    host.kept.push(Kept { number, step, module, reply });
}

fn marked(reply: &[u8], recalled: Recalled) -> Option<Vec<u8>> {
    let Reply { answer: Answer::Response(mut response), micros } = serde_json::from_slice(reply).ok()? else {
        return None;
    };
    response.recalled = Some(recalled);
    Some(super::encode_reply(&Answer::Response(response), micros))
}

impl Host {
    /// What has changed nothing, and has no handler or later task waiting on it, can simply run again.
    fn is_worth_saving(&self) -> bool {
        let has_touched_host = |kept: &Kept| match serde_json::from_str(&kept.reply) {
            Ok(Reply { answer: Answer::Response(response), .. }) => response.has_touched_host(),
            _ => false,
        };
        !self.kept.is_empty() && (self.is_watched || self.kept.iter().any(has_touched_host))
    }
}

/// Whether the loss of the controller would now leave something on the disk.
pub fn holds_any() -> bool {
    lock(&STATE).hosts.values().any(|host| host.may_stay && host.is_worth_saving())
}

fn hand_over() {
    lock(&STATE).is_asked = true;
    save();
}

/// The controller is gone. Nothing more starts, and this returns when all that had started has ended and is saved.
pub fn save() {
    let mut state = lock(&STATE);
    state.is_closed = true;
    let mut state = ENDED.wait_while(state, |state| state.running > 0).unwrap_or_else(PoisonError::into_inner);
    let is_asked = state.is_asked;
    for (key, host) in state.hosts.drain().filter(|(_, host)| (is_asked || host.may_stay) && host.is_worth_saving()) {
        // A host that has no room for it has no record, and the task runs again.
        _ = store::write(&key, &host.kept);
    }
}

/// The controller has all its answers. Another runner that it has dropped meanwhile may have thought otherwise.
pub fn forget() {
    for (key, _) in lock(&STATE).hosts.drain().filter(|(_, host)| !host.leaves_record) {
        store::remove(&key);
    }
}
