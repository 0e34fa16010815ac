//! Guarding a play: a watcher on the host takes the play back unless the controller stays in touch and then confirms.

use serde::{Deserialize, Serialize};

use super::Item;

/// Each gives a [`GuardState`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum GuardOrder {
    /// Makes sure that a watcher guards this user's record of the run.
    Arm(Arming),
    /// Counts as a sign of life, and starts a watcher again that has died. It sets up no new guard.
    Check { run: String },
    /// Any user who has the ticket may send it, so it needs no become.
    Signal(Ticket, Signal),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arming {
    pub run: String,
    /// Tells the run's batches apart, and is never 0. What earlier ones changed has been confirmed.
    pub round: u32,
    /// The silence after which the watcher rolls back.
    pub seconds: u32,
    /// Whether to refuse while another run guards the host.
    pub is_exclusive: bool,
}

/// The way to a watcher.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    /// It is another after each start.
    pub socket: String,
    /// It stays the same, and so also tells which inventory names share a watcher.
    pub secret: String,
    pub uid: u32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Signal {
    Alive,
    /// The host may be out of touch for so long, as for a reboot. Zero ends that.
    AllowSilence {
        seconds: u32,
    },
    /// Has sshd read a configuration that the play has changed, so that the next login puts that to the test.
    LoadSshConfig,
    RollBack,
    Confirm {
        keeps_records: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum GuardState {
    /// After a signal, this says only that no watcher has answered.
    Absent,
    Watching(Ticket),
    /// It goes on watching, and the logins so far have met an older configuration.
    SshReloaded,
    Confirmed,
    RollingBack,
    RolledBack(Rollback),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rollback {
    pub items: Vec<Item>,
    /// The titles of the tasks that could not be reversed.
    pub irreversible: Vec<String>,
    /// Set if the host has found a reason of its own.
    pub reason: Option<String>,
}
