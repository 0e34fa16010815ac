//! What a run knows of its journal: where it writes, what earlier runs have done, and which hosts are to wait.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base::diagnostic::Result;
use parking_lot::Mutex;

use super::undone::Undone;
use crate::inventory::Name;
use crate::journal::{History, Journal, PlayName, Record, Token};
use crate::vars::Store;

/// The default neither records nor resumes.
#[derive(Default)]
pub struct Resumption {
    pub journal: Option<Arc<Journal>>,
    pub past: Option<Arc<Past>>,
    pub undone: Undone,
    /// Whether a host that loses its controller may write its last outcomes to its disk.
    pub keeps_outcomes: bool,
    /// Whether this is the walk that only compares the playbook with the journal.
    pub(in crate::executor) is_check: bool,
    pub(in crate::executor) plays_begun: Mutex<HashSet<PlayName>>,
    /// The hosts that have more to do, but not in this run.
    pub(in crate::executor) halted: Mutex<BTreeSet<Name>>,
    /// The hosts whose guard this run could not confirm.
    pub(in crate::executor) rolled_back: Mutex<BTreeSet<Name>>,
    undoable: Mutex<HashSet<Name>>,
    has_begun: AtomicBool,
}

pub struct Past {
    pub token: Token,
    pub history: History,
    /// The terms of the `--limit` that came with `--resume`. The other hosts are still replayed, for their variables.
    pub limit: Option<Vec<String>>,
    /// What the check has found: the rescued failures that hosts go back to, since the user has fixed their tasks.
    pub(in crate::executor) fixed_failures: Mutex<HashMap<(PlayName, Name), usize>>,
}

impl Past {
    pub fn new(token: Token, history: History, limit: Option<Vec<String>>) -> Self {
        Self { token, history, limit, fixed_failures: Mutex::default() }
    }
}

impl Resumption {
    pub fn new(journal: Option<Arc<Journal>>, past: Option<Arc<Past>>) -> Self {
        Self { journal, past, ..Self::default() }
    }

    pub fn for_check(past: Arc<Past>) -> Self {
        Self { is_check: true, ..Self::new(None, Some(past)) }
    }

    /// Whether a play has started, in this run or an earlier one.
    pub fn has_begun(&self) -> bool {
        self.past.is_some() || self.has_begun.load(Ordering::Relaxed)
    }

    pub fn halted_hosts(&self) -> Vec<Name> {
        self.halted.lock().iter().cloned().collect()
    }

    pub fn rolled_back_hosts(&self) -> Vec<Name> {
        self.rolled_back.lock().iter().cloned().collect()
    }

    /// Whether the journal has a play that this run has not come to.
    pub fn has_plays_left(&self) -> bool {
        self.history().is_some_and(|history| history.plays.keys().any(|play| !self.plays_begun.lock().contains(play)))
    }

    pub(in crate::executor) fn history(&self) -> Option<&History> {
        self.past.as_ref().map(|past| &past.history)
    }

    pub(in crate::executor) fn note(&self, record: impl FnOnce() -> Record) {
        if let Some(journal) = &self.journal {
            self.has_begun.store(true, Ordering::Relaxed);
            journal.note([record()]);
        }
    }

    pub(in crate::executor) fn note_undoable(&self, host: &str) {
        if self.undoable.lock().insert(host.into()) {
            self.note(|| Record::Undoable(host.into()));
        }
    }

    /// Those of `hosts` that may run nothing. It is asked for each batch, since `group_by` can change what a limit means.
    pub(in crate::executor) fn held_back(&self, store: &Store, hosts: &[Name]) -> Result<HashSet<Name>> {
        if self.is_check { Ok(hosts.iter().cloned().collect()) } else { self.beyond_limit(store, hosts) }
    }

    pub(in crate::executor) fn beyond_limit(&self, store: &Store, hosts: &[Name]) -> Result<HashSet<Name>> {
        match self.past.as_ref().and_then(|past| past.limit.as_ref()) {
            Some(limit) => {
                let allowed = store.select_unlimited(limit)?;
                Ok(hosts.iter().filter(|host| !allowed.contains(*host)).cloned().collect())
            }
            None => Ok(HashSet::new()),
        }
    }
}
