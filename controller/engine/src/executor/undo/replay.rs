//! Takes one run back on each host: its users take turns, so that the newest step goes first whoever made it.

use std::collections::BTreeMap;

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use parking_lot::Mutex;
use protocol::undo::{Force, Item, Order, Progress, Replay, Survey, irreversible_titles, take_turns};
use transport::session::SessionError;

use super::records::{HostRecords, RecordUser};
use super::{Outcome, on_each};
use crate::action::local::Done;
use crate::executor::batch::Batch;
use crate::executor::event::Event;
use crate::executor::own_task::OwnTask;
use crate::executor::results::TaskResult;
use crate::executor::run::Run;

struct SurveyedHost<'h> {
    records: &'h HostRecords,
    users: Surveys,
}

/// The users with a record of the run, and in the same order their ids and surveys.
type Surveys = (Vec<RecordUser>, Vec<(u32, Survey)>);

impl AsRef<HostRecords> for SurveyedHost<'_> {
    fn as_ref(&self) -> &HostRecords {
        self.records
    }
}

pub fn take_back(batch: &Batch, hosts: &[HostRecords], id: &str, playbook: &str, force: bool) -> Result<()> {
    let (run, surveyed) = (batch.run, Mutex::new(BTreeMap::new()));
    let name = format!("{} of {}", id.escape_debug(), playbook.escape_debug());
    on_each(batch, &format!("Read the record of the run {name}"), hosts, |task, host| {
        let (users, result) = survey(task, run, host, id)?;
        surveyed.lock().insert(host.name.clone(), users);
        Ok(result)
    })?;
    let mut surveyed = surveyed.into_inner();
    let hosts = Vec::from_iter(
        hosts.iter().filter_map(|records| Some(SurveyedHost { records, users: surveyed.remove(&records.name)? })),
    );
    let order = Replay {
        run: id.into(),
        force: if force { Force::Always } else { Force::Never },
        check: run.options.check,
        diff: run.options.diff,
        ..Replay::default()
    };
    on_each(batch, &format!("Undo the run {name}"), &hosts, |task, host| replay(task, run, host, order.clone()))
}

/// Names the tasks that cannot be reversed.
fn survey(task: &OwnTask, run: &Run, host: &HostRecords, id: &str) -> Result<(Surveys, TaskResult), SessionError> {
    let (users, mut surveys) = (host.users_of(task, run, Some(id))?, Vec::new());
    for user in &users {
        let order = Order::Survey { run: id.into(), since_round: 0 };
        surveys.push((user.listing.uid, run.sessions.order(&user.endpoint, &order)?));
    }
    let titles = irreversible_titles(&surveys);
    if !titles.is_empty() {
        let lines: String =
            titles.iter().map(|title| format!("\n  {}", title.replace(char::is_control, " "))).collect();
        run.emit(Event::Message(&format!("{}: these tasks cannot be reversed:{lines}", host.name)));
    }
    if let Some((last, _)) = host.runs().last_key_value().filter(|_| !host.runs().contains_key(id)) {
        let (host, last) = (&host.name, last.escape_debug());
        run.emit(Event::Message(&format!(
            "{host}: this run changed nothing here. `--run {last}` takes back the last that did."
        )));
    }
    let result = Done::from(Map::new().with("irreversible", Value::from_iter(titles))).into();
    Ok(((users, surveys), result))
}

fn replay(task: &OwnTask, run: &Run, host: &SurveyedHost, order: Replay) -> Outcome {
    let (users, surveys) = &host.users;
    let items = take_turns(surveys, order, |index, order| -> Result<Progress, SessionError> {
        let progress: Progress = run.sessions.order(&users[index].endpoint, &Order::Replay(order.clone()))?;
        progress.items.iter().for_each(|item| task.report_item(&host.records.name, &label(item), fields(item)));
        Ok(progress)
    })?;
    let (done, left): (Vec<_>, Vec<_>) = items.iter().partition(|item| item.obstacle.is_none());
    let labels = |items: &[&Item]| Value::from_iter(items.iter().map(|item| label(item)));
    let mut result: TaskResult = match left.len() {
        0 => Done::default(),
        count => {
            let error =
                Diagnostic::new(format!("The run is not wholly undone: {count} of its changes are left alone."));
            Done::failure(
                error.hint("Look at them, and repeat the undo. With --force, it overwrites what has changed since."),
            )
        }
    }
    .into();
    result.fields.update(
        &Map::new().with("changed", !done.is_empty()).with("undone", labels(&done)).with("left", labels(&left)),
    );
    result.is_summary = !items.is_empty();
    Ok(result)
}

fn label(item: &Item) -> String {
    item.what.replace(char::is_control, " ")
}

fn fields(item: &Item) -> Map {
    let mut fields = match &item.obstacle {
        Some(reason) => sdk::fields! { failed: true, msg: format!("Left alone: {reason}.") },
        None => sdk::fields! { changed: true },
    };
    fields.extend(item.diff.clone().map(|diff| ("diff".to_owned(), diff)));
    fields.into_iter().collect()
}
