//! What the hosts have yet to do that a new run would not do for them. It is kept up as the run goes, since a second Ctrl-C
//! leaves no time to work it out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::inventory::Name;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// A task that was sent, and has no result.
    UnderWay,
    Handler,
    /// The `always` of a block that the host has entered.
    Always,
}

/// By host. Each piece of work goes by the text that names it for the user.
#[derive(Default)]
pub struct Undone(Mutex<BTreeMap<Name, BTreeSet<Piece>>>);

type Piece = (Work, Arc<str>);

impl Undone {
    pub fn add(&self, host: &Name, work: Work, name: &Arc<str>) {
        self.0.lock().entry(host.clone()).or_default().insert((work, name.clone()));
    }

    pub fn remove(&self, host: &Name, work: Work, name: &Arc<str>) {
        if let Some(pieces) = self.0.lock().get_mut(host) {
            pieces.remove(&(work, name.clone()));
        }
    }

    pub fn forget(&self, host: &Name) {
        self.0.lock().remove(host);
    }

    /// Each piece of that kind, with its hosts.
    pub fn list(&self, kind: Work) -> BTreeMap<Arc<str>, Vec<Name>> {
        let mut list: BTreeMap<_, Vec<Name>> = BTreeMap::new();
        for (host, pieces) in self.0.lock().iter() {
            for (_, name) in pieces.iter().filter(|(work, _)| *work == kind) {
                list.entry(name.clone()).or_default().push(host.clone());
            }
        }
        list
    }
}
