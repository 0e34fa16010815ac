//! `errand undo`: finds the records on each host, picks a run, and has its users take their steps back in turn.

mod records;
mod replay;

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{Map, Value};
use protocol::undo::Order;
use records::HostRecords;
use transport::session::SessionError;

use super::batch::Batch;
use super::event::Event;
use super::own_task::OwnTask;
use super::play::lock_hosts;
use super::play_settings::PlaySettings;
use super::results::TaskResult;
use super::run::{Run, Verdict};
use super::strategy::Forks;
use crate::action::local::Done;
use crate::inventory::Name;
use crate::journal::Folder;
use crate::playbook::Play;

const MODULE: &str = "undo";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UndoMode {
    TakeBack { force: bool },
    List,
    Forget,
}

/// `play` names the hosts. Without `chosen`, the newest run is taken back, and all are listed or forgotten.
pub fn undo(run: &Run, play: &Play, mode: UndoMode, chosen: Option<&str>) -> Result<Verdict> {
    run.store.prepare_for(&[], run.epoch.now(), None)?;
    let settings = PlaySettings::read(run, play, &play.vars.scope(None, None)?.into_templar())?;
    let (hosts, vars, pattern) = (&settings.hosts, &play.vars, &settings.pattern);
    let (name, check) = (&settings.name.to_string(), run.options.check);
    run.emit(Event::PlayStarted { name, pattern, origin: None, check, play, vars, hosts, batch: hosts });
    let batch = Batch::new(run, play, &settings, vars.clone(), hosts)?;
    let names = Vec::from_iter(hosts);
    run.store.prepare_for(&names, run.epoch.now(), None)?;
    if let Some(locking) = &run.locking {
        lock_hosts(locking, &batch, "errand undo")?;
    }

    let task = OwnTask::new(&batch, MODULE, "Find the recorded runs")?;
    task.start(&names);
    let find = |host: &&Name| {
        let (found, outcome) = match HostRecords::find(&task, run, host) {
            Ok(found) => {
                let result = listing(run, &found, chosen, mode == UndoMode::List);
                (Some(found), Ok(result))
            }
            Err(error) => (None, Err(error)),
        };
        task.report(host, outcome);
        Ok(found)
    };
    let found = Vec::from_iter(batch.workers.map(&names, usize::MAX, find)?.into_iter().flatten());
    let ids = || found.iter().flat_map(|host| host.runs().into_keys());
    if let Some(id) = chosen.filter(|id| !found.is_empty() && ids().all(|known| known != *id)) {
        let error = Diagnostic::new(format!("None of these hosts has a record of the run '{id}'."));
        return Err(error.hint("`errand undo --list` shows the recorded runs."));
    }
    match (mode, chosen.or(ids().max())) {
        (UndoMode::Forget, _) => {
            on_each(&batch, "Forget the records", &found, |task, host| forget(task, run, host, chosen))?;
        }
        (UndoMode::TakeBack { force }, Some(id)) => {
            let is_last = chosen.is_some() || Folder::of(run.config()).last_recorded().is_some_and(|last| *last == *id);
            if found.len() < names.len() && !is_last && !check {
                let error = Diagnostic::new(
                    "Nothing was taken back, since a host that could not be asked may have a newer run.",
                );
                return Err(
                    error.hint(format!("The newest on the other hosts is {id}. To take that back, add --run {id}."))
                );
            }
            let playbook = found.iter().find_map(|host| Some(host.runs().remove(id)?.playbook)).unwrap_or_default();
            if !check && let Err(error) = Folder::of(run.config()).mark_undone(id) {
                warn(error.hint("Do not resume that run afterwards: it would take the undone tasks as finished."));
            }
            replay::take_back(&batch, &found, id, &playbook, force)?;
        }
        (UndoMode::TakeBack { .. }, None) if !found.is_empty() => {
            run.emit(Event::Message("No run is recorded on these hosts, so there is nothing to take back."));
        }
        _ => {}
    }
    run.stats.lock().is_interrupted = run.interrupt.is_raised();
    run.emit(Event::Recap(&run.stats.lock()));
    Ok(run.verdict())
}

type Outcome = Result<TaskResult, SessionError>;

/// Runs one task on the hosts, on as many at once as `forks` allows.
fn on_each<H: AsRef<HostRecords> + Sync>(
    batch: &Batch,
    title: &str,
    hosts: &[H],
    work: impl Fn(&OwnTask, &H) -> Outcome + Sync,
) -> Result<()> {
    if hosts.is_empty() || batch.run.interrupt.is_raised() {
        return Ok(());
    }
    let task = OwnTask::new(batch, MODULE, title)?;
    task.start(&Vec::from_iter(hosts.iter().map(|host| &host.as_ref().name)));
    let one = |host: &H| {
        task.report(&host.as_ref().name, work(&task, host));
        Ok(())
    };
    batch.workers.map(hosts, Forks::new(batch.run.config(), None).configured, one).map(drop)
}

/// A host's runs as a result, and with `is_shown` as a table too.
fn listing(run: &Run, host: &HostRecords, chosen: Option<&str>, is_shown: bool) -> TaskResult {
    let (mut table, mut entries) = (String::new(), Vec::new());
    for (id, found) in host.runs().into_iter().rev().filter(|(id, _)| chosen.is_none_or(|chosen| chosen == *id)) {
        let state = match found.undone {
            _ if found.fault.is_some() => "unreadable",
            undone if found.is_rolled_back && undone == found.changes => "rolled back by its guard",
            _ if found.is_rolled_back => "partly rolled back by its guard",
            0 => "recorded",
            undone if undone == found.changes => "undone",
            _ => "partly undone",
        };
        let (playbook, users) = (found.playbook.escape_debug(), found.users.join(", "));
        table += &format!(
            "\n  {}  {playbook}  {state}: {} changes, {} irreversible, {} KiB, by {users}",
            id.escape_debug(),
            found.changes,
            found.irreversible,
            found.bytes.div_ceil(1024)
        );
        let entry = Map::new().with("id", id).with("playbook", found.playbook.as_str()).with("state", state);
        let entry = entry.with("changes", found.changes).with("irreversible", found.irreversible);
        entries.push(Value::from(entry.with("bytes", found.bytes).with("users", Value::from_iter(&found.users))));
    }
    if is_shown {
        run.emit(Event::Message(&format!(
            "{}:{}",
            host.name,
            if table.is_empty() { " no recorded run" } else { &table }
        )));
    }
    Done::from(Map::new().with("runs", entries)).into()
}

fn forget(task: &OwnTask, run: &Run, host: &HostRecords, chosen: Option<&str>) -> Outcome {
    let (order, mut ids) = (Order::Forget { run: chosen.map(Into::into), check: run.options.check }, Vec::new());
    // The login user's record names the others, so it goes last.
    for user in host.users_of(task, run, chosen)?.iter().rev() {
        ids.extend(run.sessions.order::<Vec<String>>(&user.endpoint, &order)?);
    }
    ids.sort();
    ids.dedup();
    ids.iter().for_each(|id| task.report_item(&host.name, &format!("forget {id}"), Map::new().with("changed", true)));
    let fields = Map::new().with("changed", !ids.is_empty()).with("forgotten", Value::from_iter(&ids));
    Ok(TaskResult { is_summary: !ids.is_empty(), ..Done::from(fields).into() })
}
