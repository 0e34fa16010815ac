//! One host's place in a batch.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base::diagnostic::Origin;
use parking_lot::{Mutex, MutexGuard};

use super::look_ahead::Prefetch;
use crate::inventory::Name;
use crate::playbook::{Iterations, Loaded, NodePath, TaskInstance};

pub struct BatchHost {
    pub name: Name,
    pub prefetch: Mutex<Prefetch>,
    state: Mutex<State>,
}

/// The task at which a host joins in. Until then it skips every task.
#[derive(Clone, PartialEq)]
pub enum Cursor {
    At(NodePath),
    After(NodePath),
}

#[derive(Default)]
pub struct State {
    /// It has failed, and runs nothing until a `rescue` or an `always`.
    pub failing: bool,
    /// It no longer counts among `ansible_play_hosts`.
    pub removed: bool,
    /// It has failed with no `rescue` or `always` left to run. Only such hosts count for `max_fail_percentage`.
    pub finished_failing: bool,
    /// `clear_host_errors` has run since it last failed.
    pub forgiven: bool,
    pub unreachable: bool,
    pub ended: bool,
    /// The role that `end_role` was called in.
    pub leaving_role: Option<Arc<str>>,
    pub roles_begun: HashSet<Arc<str>>,
    pub roles_done: HashSet<Arc<str>>,
    pub notifications: Vec<String>,
    pub handlers_due: HashSet<TaskInstance>,
    pub iterations: Iterations,
    pub cursor: Option<Cursor>,
    /// Where it became unreachable: the includes that it left unfinished, innermost first, and the play's own task.
    pub unfinished: Vec<(Arc<Loaded>, Iterations, Option<Cursor>)>,
    pub lost_at: Option<Cursor>,
    /// `clear_host_errors` has made it reachable again.
    pub resumes: bool,
    /// The winning definition that was last reported for each explained variable.
    pub explained: HashMap<String, Option<(String, Option<Origin>)>>,
}

impl BatchHost {
    pub fn new(name: Name) -> Self {
        Self { name, prefetch: Mutex::default(), state: Mutex::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn is_active(&self) -> bool {
        let state = self.state();
        !state.failing && state.is_present()
    }
}

impl State {
    /// Whether a `rescue` or an `always` would still run for it.
    pub fn is_present(&self) -> bool {
        !self.unreachable && !self.ended && self.leaving_role.is_none()
    }

    /// Moves the cursor past `task`, and says whether the host runs it.
    pub fn reaches(&mut self, task: &NodePath) -> bool {
        match self.cursor.take_if(|cursor| cursor.path() == task) {
            Some(reached) => matches!(reached, Cursor::At(_)),
            None => self.cursor.is_none(),
        }
    }
}

impl Cursor {
    pub fn path(&self) -> &NodePath {
        let (Self::At(path) | Self::After(path)) = self;
        path
    }
}

pub fn hosts_where<'a>(hosts: &[&'a BatchHost], is_wanted: impl Fn(&mut State) -> bool) -> Vec<&'a BatchHost> {
    hosts.iter().copied().filter(|host| is_wanted(&mut host.state())).collect()
}
