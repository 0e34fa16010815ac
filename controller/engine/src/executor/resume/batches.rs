//! What the journal has to do with the start and the end of a play, and of each of its batches.

use std::collections::{BTreeMap, HashSet};

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::Map;

use super::undone::Work;
use super::{repeating, shape};
use crate::executor::batch::Batch;
use crate::executor::host::BatchHost;
use crate::executor::play_settings::PlaySettings;
use crate::executor::run::Run;
use crate::inventory::Name;
use crate::journal::{HostRecord, PlayHistory, Progress, Record, Signature};
use crate::playbook::{Play, Step, Task};

fn history<'a>(run: &'a Run, play: &Play) -> Option<&'a PlayHistory> {
    run.resumption().history()?.plays.get(play.path.to_string().as_str())
}

/// The answers that `vars_prompt` got in an earlier run. `None` if the play is not to start: the check ends with the journal.
pub fn begin_play(run: &Run, play: &Play) -> Option<Map> {
    let Some(history) = history(run, play) else { return (!run.resumption().is_check).then(Map::new) };
    run.resumption().plays_begun.lock().insert(play.path.to_string().into());
    Some(history.answers.clone())
}

/// The batches that have begun keep their hosts, whatever `order: shuffle` or `serial` would make of them now.
pub fn of_play(run: &Run, play: &Play, settings: &PlaySettings) -> Result<Vec<Vec<Name>>> {
    let Some(history) = history(run, play) else { return settings.batches(Vec::new()) };
    let present: HashSet<&Name> = settings.hosts.iter().collect();
    // The journal has them in the order in which they happened to answer.
    let gone = BTreeMap::from_iter(history.hosts.iter().filter(|(host, _)| !present.contains(host)));
    for (host, progress) in gone {
        require_same_play(play, host, progress)?;
        let message = format!("{host} is no longer among the hosts of the play [{}].", settings.name.hidden_name());
        warn(Diagnostic::new(message).hint("It does not go on, and the variables that the play gave it are gone."));
    }
    let still_there = |batch: &Vec<Name>| batch.iter().filter(|host| present.contains(host)).cloned().collect();
    settings.batches(history.batches.iter().map(still_there).collect())
}

/// For a host that is not replayed. If its play has only moved, it would run that again from the start.
fn require_same_play(play: &Play, host: &Name, progress: &Progress) -> Result<()> {
    let begun = progress.unfinished.iter().filter(|it| !it.items.is_empty()).map(|it| it.task.clone());
    let sent = progress.in_doubt.iter().map(|request| request.task.signature());
    let mut ran = progress.passed.iter().map(|entry| entry.task.clone()).chain(begun).chain(sent);
    let Some(then) = ran.find(|task| !is_gathering(play, task)) else { return Ok(()) };
    let is_it = |task: &Task| {
        let now = Signature::of(task);
        now.path == then.path && (now.digest == then.digest || (now.is_named && now.title == then.title))
    };
    match play.sections.iter().any(|steps| Step::find(steps, &is_it).is_some()) {
        true => Ok(()),
        false => {
            let problem = format!("{host} has run {}, but another play has that place now.", shape::describe(&then));
            Err(shape::refusal(problem).at(play.origin))
        }
    }
}

fn is_gathering(play: &Play, recorded: &Signature) -> bool {
    Step::find(&play.fact_gathering, &|task| task.path.to_string() == recorded.path).is_some()
}

/// Whether the host's next task to replay is the play's gathering of facts.
pub fn has_gathered(batch: &Batch, host: &BatchHost) -> bool {
    host.journal.lock().ahead().first().is_some_and(|next| is_gathering(batch.play, &next.task))
}

/// `is_complete` says that neither an error nor an interrupt has ended it.
pub fn end_batch(batch: &Batch, is_complete: bool) -> Result<()> {
    let (run, resumption) = (batch.run, batch.run.resumption());
    let mut refusal = None;
    for host in &batch.hosts {
        if resumption.is_check {
            repeating::require_way_back(batch, host)?;
        }
        let not_run = host.prefetch.lock().take_not_run();
        let mut journal = host.journal.lock();
        journal.settle(not_run);
        let is_out = run.failed.lock().contains(&host.name) || resumption.halted.lock().contains(&host.name);
        let is_well = !host.state().is_failing() && host.state().is_reachable();
        let is_done = is_complete && is_well && !is_out;
        if let Some(left) = journal.ahead().first().filter(|_| is_done) {
            refusal.get_or_insert(shape::changed(&host.name, &left.task, None));
        } else if is_done {
            resumption.undone.forget(&host.name);
            let done = (!journal.earlier.is_done).then(|| journal.own(HostRecord::Done));
            journal.note(done);
        } else {
            journal.note(None);
            for request in journal.in_doubt() {
                resumption.undone.add(&host.name, Work::UnderWay, &format!("[{}]", request.title).into());
            }
        }
        // A host that had nothing left to do still has its line in the recap.
        if journal.index > 0 && !journal.is_held_back && resumption.past.is_some() {
            run.stats.lock().of(&host.name);
        }
    }
    // Once hosts have run tasks, they may have ended the play sooner for one that is being replayed.
    refusal.filter(|_| resumption.is_check).map_or(Ok(()), Err)
}

/// `clear_host_errors` has run.
pub fn note_cleared(batch: &Batch, host: &BatchHost) {
    if host.state().is_stopped {
        host.journal.lock().settle_all();
    }
    batch.run.resumption().note(|| Record::Cleared(host.name.clone()));
}

/// Ends the check: each play that has run must have been found.
pub fn require_all_plays(run: &Run) -> Result<()> {
    let resumption = run.resumption();
    let plays = resumption.history().into_iter().flat_map(|history| &history.plays);
    let missing = plays.filter(|(play, _)| !resumption.plays_begun.lock().contains(*play));
    let mut ran = missing.flat_map(|(_, play)| &play.hosts).filter_map(|(host, it)| Some((host, it.first_task()?)));
    match ran.next() {
        Some((host, task)) => Err(shape::refusal(format!(
            "{host} has come to {}, and these playbooks have no such play.",
            shape::describe(task)
        ))),
        None => Ok(()),
    }
}
