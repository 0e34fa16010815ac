//! One host's place in a batch.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base::diagnostic::Origin;
use parking_lot::{Mutex, MutexGuard};

use super::look_ahead::Foresight;
use crate::inventory::Name;
use crate::playbook::Loaded;

pub struct Member {
    pub name: Name,
    pub foresight: Mutex<Foresight>,
    state: Mutex<State>,
}

/// The task at which a host joins in. Until then it skips every task.
#[derive(Clone, Copy, PartialEq)]
pub enum Cursor {
    At(usize),
    After(usize),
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
    /// By task id.
    pub handlers_due: HashSet<usize>,
    pub cursor: Option<Cursor>,
    /// Where it became unreachable: the includes that it left unfinished, innermost first, and the play's own task.
    pub unfinished: Vec<(Arc<Loaded>, Option<Cursor>)>,
    pub lost_at: Option<Cursor>,
    /// `clear_host_errors` has made it reachable again.
    pub resumes: bool,
    /// The winning definition that was last reported for each explained variable.
    pub explained: HashMap<String, Option<(String, Option<Origin>)>>,
}

impl Member {
    pub fn new(name: Name) -> Self {
        Self { name, foresight: Mutex::default(), state: Mutex::default() }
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
    pub fn reaches(&mut self, task: usize) -> bool {
        let reached = self.cursor.take_if(|cursor| matches!(*cursor, Cursor::At(id) | Cursor::After(id) if id == task));
        self.cursor.is_none() && reached != Some(Cursor::After(task))
    }
}

pub fn those<'a>(hosts: &[&'a Member], is_wanted: impl Fn(&mut State) -> bool) -> Vec<&'a Member> {
    hosts.iter().copied().filter(|host| is_wanted(&mut host.state())).collect()
}
