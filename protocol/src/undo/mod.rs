//! Recording a run on its hosts, and taking it back.
//!
//! A request with a [`Recording`] has the host note how to reverse each change, in a folder of the user who makes it.
//! All that reads those records is in the undo pack, which is given an [`Order`] as that same user.

pub mod guard;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use guard::GuardOrder;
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
    /// The [round](guard::Arming::round) of the guard that may take it back, or 0.
    pub round: u32,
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
    /// Gives a [`Survey`], of the steps from the first of a guard's round on. With 0, that is all.
    Survey {
        run: String,
        since_round: u32,
    },
    /// Gives a [`Progress`].
    Replay(Replay),
    /// Before a guard's rollback: no task may add to the record from now on.
    Close {
        run: String,
    },
    /// Removes one run's record, or all. Gives the ids.
    Forget {
        run: Option<String>,
        check: bool,
    },
    Guard(GuardOrder),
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
    /// Whether its guard has taken it back.
    pub is_rolled_back: bool,
    /// The users whom this one became.
    pub users: Vec<String>,
    /// Why the record cannot be read.
    pub fault: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    /// How many earlier steps are left out.
    pub first: usize,
    /// When each step began, by the host's clock.
    pub times: Vec<u64>,
    /// The tasks that cannot be reversed, each with its time.
    pub irreversible: Vec<(u64, String)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Replay {
    pub run: String,
    /// Indexes into the record's steps. They are taken back last first.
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

/// The titles of the tasks that cannot be reversed, each once and in the order in which they ran.
pub fn irreversible_titles(surveys: &[(u32, Survey)]) -> Vec<String> {
    let mut tasks = Vec::from_iter(surveys.iter().flat_map(|(_, survey)| &survey.irreversible));
    tasks.sort();
    let mut seen = BTreeSet::new();
    tasks.into_iter().map(|(_, title)| title).filter(|title| seen.insert(*title)).cloned().collect()
}

/// Takes a host's steps back, and then has its services brought up to date. Each survey comes with its user's id, and `give`
/// hands an order to the user with that index.
pub fn take_turns<E>(
    surveys: &[(u32, Survey)],
    mut order: Replay,
    mut give: impl FnMut(usize, &Replay) -> Result<Progress, E>,
) -> Result<Vec<Item>, E> {
    let times = Vec::from_iter(surveys.iter().map(|(_, survey)| &survey.times[..]));
    let steps = turns(&times).into_iter().map(|(user, steps)| (user, steps, false));
    let ends = times.iter().enumerate().filter(|it| !it.1.is_empty()).map(|(user, times)| (user, 0..times.len(), true));
    let (mut pretended, mut removed, mut items) = (BTreeMap::<_, Pretended>::new(), Vec::new(), Vec::new());
    for (index, steps, finishes) in steps.chain(ends) {
        let (uid, Survey { first, .. }) = &surveys[index];
        if removed.contains(uid) {
            continue;
        }
        let may_know = |it: &(&String, &Pretended)| it.1.private_to.is_none_or(|only| only == *uid);
        order.pretended = pretended.iter().filter(may_know).map(|(key, it)| (key.clone(), it.clone())).collect();
        (order.steps, order.finishes) =
            (steps.start.saturating_add(*first)..steps.end.saturating_add(*first), finishes);
        let progress = give(index, &order)?;
        order.has_changed |= !finishes && progress.items.iter().any(|item| item.obstacle.is_none());
        order.left.extend(progress.left);
        pretended.extend(progress.pretended);
        removed.extend(progress.removed_users);
        items.extend(progress.items);
    }
    Ok(items)
}

/// The order in which several users take back their steps, so that the newest goes first: each turn is an index into
/// `times` with a range of that user's steps. A user's own order holds even where the clock has jumped.
fn turns(times: &[&[u64]]) -> Vec<(usize, Range<usize>)> {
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
