//! Recording a run on its hosts, and taking it back.
//!
//! A request with a [`Recording`] has the host note how to reverse each change, in a folder of the user who makes it.
//! All that reads those records is in the undo pack, which is given an [`Order`] as that same user.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Json;

/// The helper in the runner that adds a note to a record.
pub const NOTE_HELPER: &str = "undo_note";
/// The helper in the undo pack. Its one parameter is an [`Order`] as JSON, and its result has the `answer`.
pub const UNDO_HELPER: &str = "undo";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    /// The run's id. Ids sort by time.
    pub run: String,
    pub playbook: String,
    /// The task's title.
    pub task: String,
    pub privacy: Privacy,
    /// The most bytes that one user's record of the run may take.
    pub limit: u64,
    /// Whether the record must be on the disk before each change.
    pub is_durable: bool,
}

/// What may be shown of a task's changes when they are taken back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Privacy {
    #[default]
    Open,
    NoContents,
    /// Only the task's title.
    NoNames,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    /// Gives a [`Listing`].
    List,
    /// Gives a [`Survey`].
    Survey { run: String },
    /// Gives a [`Progress`].
    Replay(Replay),
    /// Removes one run's record, or all. Gives the ids.
    Forget { run: Option<String>, check: bool },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub uid: u32,
    pub user: String,
    pub runs: Vec<RunSummary>,
    /// From root: the other users who have records, each with the ids of those.
    pub others: Vec<(String, Vec<String>)>,
}

/// One user's share of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunSummary {
    pub id: String,
    pub playbook: String,
    /// How many changes there are to take back, and how many of them have been.
    pub changes: usize,
    pub undone: usize,
    pub irreversible: usize,
    pub bytes: u64,
    /// The users whom this one became.
    pub users: Vec<String>,
    /// Why the record cannot be read.
    pub fault: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    /// When each step began, by the host's clock.
    pub times: Vec<u64>,
    /// The tasks that cannot be reversed, each with its time.
    pub irreversible: Vec<(u64, String)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Replay {
    pub run: String,
    /// Indexes into [`Survey::times`]. They are taken back last first.
    pub steps: Range<usize>,
    /// Whether to bring the services of these steps up to date instead, which comes last of all.
    pub finishes: bool,
    /// Whether any earlier turn has changed something.
    pub has_changed: bool,
    pub force: Force,
    pub check: bool,
    pub diff: bool,
    /// [`Progress::left`] of the earlier turns.
    pub left: BTreeSet<String>,
    /// [`Progress::pretended`] of the earlier turns.
    pub pretended: BTreeMap<String, Pretended>,
}

/// What becomes of something that is not as the run left it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Force {
    /// It is left alone.
    #[default]
    Never,
    /// It is left alone, unless the run was cut off while changing it, or it is a service.
    ForAccess,
    Always,
}

/// What a preview takes something to be by now.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pretended {
    pub state: Json,
    /// The only user who may be told.
    pub private_to: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub items: Vec<Item>,
    /// What was left alone, so that its older changes are too. These keys are hashes, since other users get them.
    pub left: BTreeSet<String>,
    pub pretended: BTreeMap<String, Pretended>,
    pub removed_users: Vec<u32>,
}

/// One line of the report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub what: String,
    /// Why it was not done.
    pub obstacle: Option<String>,
    pub diff: Option<Json>,
}

/// The order in which several users take back their steps, so that the newest goes first: each turn is an index into
/// `times` with a range of that user's steps. A user's own order holds even where the clock has jumped.
pub fn turns(times: &[&[u64]]) -> Vec<(usize, Range<usize>)> {
    let mut left: Vec<usize> = times.iter().map(|steps| steps.len()).collect();
    let mut turns: Vec<(usize, Range<usize>)> = Vec::new();
    while let Some(user) = (0..times.len()).filter(|it| left[*it] > 0).max_by_key(|it| times[*it][left[*it] - 1]) {
        left[user] -= 1;
        match turns.last_mut() {
            Some((last, steps)) if *last == user => steps.start -= 1,
            _ => turns.push((user, left[user]..left[user] + 1)),
        }
    }
    turns
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_newest_step_goes_first_and_each_user_keeps_their_order() {
        assert_eq!(super::turns(&[&[1, 5, 6], &[], &[2, 9]]), [(2, 1..2), (0, 1..3), (2, 0..1), (0, 0..1)]);
        assert_eq!(super::turns(&[&[8, 2], &[5]]), [(1, 0..1), (0, 0..2)]);
    }
}
