//! Has a host record a task's changes, and notes there what its runner cannot see.

use std::collections::HashSet;
use std::sync::Arc;

use base::diagnostic::secrets;
use parking_lot::Mutex;
use protocol::undo::{NOTE_HELPER, Order, Privacy};
use protocol::{Json, JsonMap};
use sdk::fields;
use serde::de::DeserializeOwned;

use super::helpers::{answer_in, helper_call, order_call, unless_failed};
use super::{Call, Endpoint, Sessions};
use crate::connection::{Error, Result};

/// The users as whom the run has been about to change a host, in that order.
#[derive(Default)]
pub(super) struct RecordedUsers {
    all: Mutex<Vec<Arc<RecordedUser>>>,
    /// The hosts whose records are to stay.
    undoable_hosts: Mutex<HashSet<Arc<str>>>,
}

struct RecordedUser {
    endpoint: Endpoint,
    /// Whether the login user's record names this one, so that undo finds it without being told.
    is_noted: Mutex<bool>,
    /// The titles of the tasks that have been noted as irreversible, each with its guard's round.
    irreversible: Mutex<HashSet<(u32, String)>>,
}

impl RecordedUsers {
    fn of(&self, endpoint: &Endpoint) -> Arc<RecordedUser> {
        let mut all = self.all.lock();
        if let Some(known) = all.iter().rev().find(|known| known.endpoint.is_same_user(endpoint)) {
            return known.clone();
        }
        let endpoint = endpoint.without_task();
        let new = Arc::new(RecordedUser { endpoint, is_noted: false.into(), irreversible: Mutex::default() });
        all.push(new.clone());
        new
    }
}

impl Sessions {
    /// Call it before a request is sent. `may_change` is false for one that is only tried.
    pub(super) fn record(&self, endpoint: &Endpoint, call: &mut Call, may_change: bool) -> Result<()> {
        let Some(recording) = endpoint.recording.as_deref().filter(|_| !call.request.check) else { return Ok(()) };
        let mut recording = Box::new(recording.clone());
        // Undo will not have the vault, and could not tell what came from it.
        if secrets::in_use() {
            recording.privacy = recording.privacy.max(Privacy::NoContents);
        }
        if endpoint.guard_seconds.is_some() {
            recording.round = self.guard_round();
            self.note_way_for_guards(endpoint);
        }
        call.request.recording = Some(recording);
        let only_reads = call.program.is_none() && sdk::module_only_reads(&call.request);
        if may_change && !only_reads && !call.request.is_helper { self.before_change(endpoint) } else { Ok(()) }
    }

    fn before_change(&self, endpoint: &Endpoint) -> Result<()> {
        self.guard(endpoint)?;
        if !endpoint.is_undoable {
            return Ok(());
        }
        self.recorded_users.undoable_hosts.lock().insert(endpoint.host.clone());
        let user = self.recorded_users.of(endpoint);
        let mut is_noted = user.is_noted.lock();
        if let Some((_, name)) = endpoint.becomes().filter(|_| !*is_noted) {
            match self.call_helper(&endpoint.without_become(), NOTE_HELPER, fields! { user: name }) {
                // The login user may have nowhere to write. Root still finds every record.
                Ok(_) | Err(Error::Failed(_)) => *is_noted = true,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// For a task that changes its host without a module, such as `raw`.
    pub fn note_irreversible(&self, endpoint: &Endpoint) -> Result<()> {
        let Some(recording) = &endpoint.recording else { return Ok(()) };
        let (user, task) = (self.recorded_users.of(endpoint), (self.guard_round(), recording.task.clone()));
        if !user.irreversible.lock().contains(&task) {
            self.before_change(endpoint)?;
            self.call_helper(endpoint, NOTE_HELPER, JsonMap::new()).map_err(|error| match error {
                Error::Failed(error) => error.hint(Self::WITHOUT_RECORD).into(),
                other => other,
            })?;
            user.irreversible.lock().insert(task);
        }
        Ok(())
    }

    pub const WITHOUT_RECORD: &str =
        "To run it unrecorded, set errand_undoable to false and errand_guard to 0 for this task or host.";

    /// Whether the run has recorded anything on the host for `errand undo`.
    pub fn is_undoable(&self, host: &str) -> bool {
        self.recorded_users.undoable_hosts.lock().contains(host)
    }

    /// Removes the run's records where they hold nothing to take back, so that undo still finds the run before.
    pub fn discard_idle_records(&self, run: &str) {
        let mut all = std::mem::take(&mut *self.recorded_users.all.lock());
        all.retain(|user| self.is_undoable(user.endpoint.host()));
        let discard = |endpoint: &Endpoint| {
            self.call_helper(endpoint, NOTE_HELPER, fields! { discard: run })
                .is_ok_and(|it| it.get("is_gone") == Some(&Json::Bool(true)))
        };
        let mut by_host = std::collections::HashMap::<_, Vec<_>>::new();
        all.iter().for_each(|user| by_host.entry(user.endpoint.host()).or_default().push(&user.endpoint));
        let discard_all = |users: &[&Endpoint]| {
            // A login user's record names the others, so it stays if any of theirs does.
            if users.iter().filter(|it| it.becomes().is_some()).all(|it| discard(it)) {
                let logins = Vec::from_iter(users.iter().map(|it| it.without_become()));
                for (index, login) in logins.iter().enumerate() {
                    _ = logins[..index].iter().any(|other| other.is_same_user(login)) || discard(login);
                }
            }
        };
        for hosts in Vec::from_iter(by_host.into_values()).chunks(64) {
            std::thread::scope(|scope| {
                for users in hosts {
                    _ = std::thread::Builder::new().spawn_scoped(scope, || discard_all(users));
                }
            });
        }
    }

    /// Gives an order to the undo pack, as the endpoint's user.
    pub fn order<A: DeserializeOwned>(&self, endpoint: &Endpoint, order: &Order) -> Result<A> {
        answer_in(self.call(endpoint, order_call(order)?)?.result)
    }

    fn call_helper(&self, endpoint: &Endpoint, name: &str, args: JsonMap) -> Result<JsonMap> {
        unless_failed(self.call(endpoint, helper_call(name, args))?.result)
    }
}
