//! One host of a batch, and how the play stands for it.
//!
//! Three things are independent of each other, and each has its enum: whether the host has failed, whether it can be
//! reached, and whether its play has ended. A host runs the next task only if all three are well.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base::diagnostic::Origin;
use parking_lot::{Mutex, MutexGuard};

use super::prefetch::Prefetch;
use super::resume::host_journal::HostJournal;
use crate::inventory::Name;
use crate::playbook::{Iterations, Loaded, NodePath, TaskInstance};

pub struct BatchHost {
    pub name: Name,
    /// Only the thread that runs this host's task takes it, so it is held while that waits for the host.
    pub prefetch: Mutex<Prefetch>,
    pub journal: Mutex<HostJournal>,
    state: Mutex<HostState>,
}

/// What the blocks around a task still hold for a host that fails it.
#[derive(Clone, Copy, Default)]
pub struct Recovery {
    pub has_rescue: bool,
    pub has_always: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FailureState {
    #[default]
    None,
    /// The host waits for a `rescue` or an `always`, and runs nothing else.
    Pending,
    /// The same, but `clear_host_errors` has run since, so it will go on after that section.
    PendingButCleared,
    /// It is running, and `clear_host_errors` has run since it last failed. The end of an `always` lets it go on.
    Cleared,
    /// No `rescue` or `always` is left for it. Only such hosts count for `max_fail_percentage`.
    Final,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reachability {
    #[default]
    Reachable,
    Unreachable,
    /// `clear_host_errors` has run since it was lost. It goes on from there once the other hosts are done.
    Resumable,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    InPlay,
    /// It has left `ansible_play_hosts` by failing or being lost. It may still run tasks, as in an `always`, but only a
    /// `rescue` lists it again.
    Unlisted,
    /// It runs nothing more in this play.
    Ended,
}

/// The task at which a host joins in. Until then it skips every task.
#[derive(Clone, PartialEq)]
pub enum Cursor {
    At(NodePath),
    After(NodePath),
}

/// An include that a host was lost in.
pub struct UnfinishedInclude {
    pub loaded: Arc<Loaded>,
    pub iterations: Iterations,
    pub cursor: Option<Cursor>,
}

#[derive(Default)]
pub struct HostState {
    pub failure: FailureState,
    pub reachability: Reachability,
    pub ending: Ending,
    /// It was lost, or has failed with no `rescue` ahead. A resumed run takes it up from there.
    pub is_stopped: bool,
    /// Whether its latest task has its result from an earlier run.
    pub is_replaying: bool,
    /// Whether other hosts are having their turn at a block that loops, retries or rolls.
    pub is_waiting: bool,
    /// Whether its failure is to take all hosts along, once no `rescue` of such a block can deal with it.
    pub has_fatal_failure: bool,
    /// The role that `end_role` was called in.
    pub leaving_role: Option<Arc<str>>,
    pub roles_begun: HashSet<Arc<str>>,
    pub roles_done: HashSet<Arc<str>>,
    /// The names and topics that it has notified. A flush turns them into `handlers_due`.
    pub notifications: Vec<String>,
    pub handlers_due: HashSet<TaskInstance>,
    /// Those that a flush has started, in order. Another attempt at a block needs them again.
    pub handlers_started: Vec<TaskInstance>,
    pub iterations: Iterations,
    pub cursor: Option<Cursor>,
    /// If it is unreachable: the includes that it was in, innermost first.
    pub unfinished: Vec<UnfinishedInclude>,
    /// If it is unreachable: where it would go on in the steps around those includes.
    pub lost_at: Option<Cursor>,
    /// The winning definition that was last reported for each variable of `--explain`.
    pub explained: HashMap<String, Option<(String, Option<Origin>)>>,
}

impl BatchHost {
    pub fn new(name: Name, prefetch: Prefetch, journal: HostJournal) -> Self {
        Self { name, prefetch: prefetch.into(), journal: journal.into(), state: Mutex::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, HostState> {
        self.state.lock()
    }

    pub fn is_active(&self) -> bool {
        self.state().is_active()
    }
}

impl Recovery {
    /// The state of a host that fails here.
    fn failure(self) -> FailureState {
        if self.has_rescue || self.has_always { FailureState::Pending } else { FailureState::Final }
    }
}

impl Cursor {
    pub fn path(&self) -> &NodePath {
        let (Self::At(path) | Self::After(path)) = self;
        path
    }
}

impl HostState {
    /// Whether it runs the next task.
    pub fn is_active(&self) -> bool {
        !self.is_failing() && self.is_present()
    }

    /// Whether a `rescue` or an `always` would still run for it.
    pub fn is_present(&self) -> bool {
        self.is_reachable() && !self.has_ended() && self.leaving_role.is_none()
    }

    pub fn is_failing(&self) -> bool {
        !matches!(self.failure, FailureState::None | FailureState::Cleared)
    }

    pub fn is_reachable(&self) -> bool {
        self.reachability == Reachability::Reachable
    }

    pub fn has_ended(&self) -> bool {
        self.ending == Ending::Ended
    }

    pub fn fail(&mut self, recovery: Recovery) {
        self.failure = recovery.failure();
        if !recovery.has_rescue {
            self.unlist();
        }
    }

    pub fn lose(&mut self, at: Option<Cursor>) {
        (self.reachability, self.lost_at) = (Reachability::Unreachable, at);
        self.unlist();
    }

    pub fn enter_rescue(&mut self) {
        self.suspend_failure();
        (self.ending, self.has_fatal_failure) = (Ending::InPlay, false);
    }

    /// Lets it run tasks again, and says whether it had failed.
    pub fn suspend_failure(&mut self) -> bool {
        self.failure = match self.failure {
            FailureState::None | FailureState::Cleared => return false,
            FailureState::PendingButCleared => FailureState::Cleared,
            FailureState::Pending | FailureState::Final => FailureState::None,
        };
        true
    }

    /// Brings back the failure that an `always` suspended, unless it has been cleared. Says whether it did.
    pub fn restore_failure(&mut self, recovery: Recovery) -> bool {
        let is_cleared = matches!(self.failure, FailureState::Cleared | FailureState::PendingButCleared);
        if !is_cleared {
            self.failure = recovery.failure();
        }
        !is_cleared
    }

    /// `clear_host_errors`. A host with no `rescue` or `always` left is out for this play, and back for the next.
    pub fn clear_errors(&mut self) {
        self.has_fatal_failure = false;
        self.is_stopped = false;
        if self.reachability == Reachability::Unreachable {
            self.reachability = Reachability::Resumable;
        }
        self.failure = match self.failure {
            FailureState::Pending | FailureState::PendingButCleared => FailureState::PendingButCleared,
            FailureState::None | FailureState::Cleared => FailureState::Cleared,
            FailureState::Final => {
                self.ending = Ending::Ended;
                FailureState::Cleared
            }
        };
    }

    /// Moves the cursor past `task`, and says whether the host runs it.
    pub fn reaches(&mut self, task: &NodePath) -> bool {
        match self.cursor.take_if(|cursor| cursor.path() == task) {
            Some(reached) => matches!(reached, Cursor::At(_)),
            None => self.cursor.is_none(),
        }
    }

    fn unlist(&mut self) {
        self.is_stopped = true;
        if self.ending == Ending::InPlay {
            self.ending = Ending::Unlisted;
        }
    }
}

/// The hosts for which `is_wanted` holds. It may change their state on the way.
pub fn hosts_where<'a>(hosts: &[&'a BatchHost], is_wanted: impl Fn(&mut HostState) -> bool) -> Vec<&'a BatchHost> {
    hosts.iter().copied().filter(|host| is_wanted(&mut host.state())).collect()
}
