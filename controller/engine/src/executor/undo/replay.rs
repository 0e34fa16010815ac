//! Takes one run back on each host: its users take turns, so that the newest step goes first whoever made it.

use std::collections::BTreeMap;

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use parking_lot::Mutex;
use protocol::undo::{Force, Item, Order, Pretended, Progress, Replay, Survey, turns};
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
    users: Vec<(RecordUser, Survey)>,
}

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
fn survey(
    task: &OwnTask,
    run: &Run,
    host: &HostRecords,
    id: &str,
) -> Result<(Vec<(RecordUser, Survey)>, TaskResult), SessionError> {
    let mut users = Vec::new();
    for user in host.users_of(task, run, Some(id))? {
        let survey: Survey = run.sessions.order(&user.endpoint, &Order::Survey { run: id.into() })?;
        users.push((user, survey));
    }
    let mut tasks = Vec::from_iter(users.iter().flat_map(|(_, survey)| &survey.irreversible));
    tasks.sort();
    let titles = indexmap::IndexSet::<_>::from_iter(tasks.into_iter().map(|(_, title)| title));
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
    Ok((users, result))
}

fn replay(task: &OwnTask, run: &Run, host: &SurveyedHost, mut order: Replay) -> Outcome {
    let times = Vec::from_iter(host.users.iter().map(|(_, survey)| &survey.times[..]));
    let steps = turns(&times).into_iter().map(|(user, steps)| (user, steps, false));
    let ends = times.iter().enumerate().filter(|it| !it.1.is_empty()).map(|(user, times)| (user, 0..times.len(), true));
    let (mut pretended, mut removed, mut items) = (BTreeMap::<_, Pretended>::new(), Vec::new(), Vec::new());
    for (index, steps, finishes) in steps.chain(ends) {
        let user = &host.users[index].0;
        if removed.contains(&user.listing.uid) {
            continue;
        }
        let may_know = |it: &(&String, &Pretended)| it.1.private_to.is_none_or(|uid| uid == user.listing.uid);
        order.pretended = pretended.iter().filter(may_know).map(|(key, it)| (key.clone(), it.clone())).collect();
        (order.steps, order.finishes) = (steps, finishes);
        let progress: Progress = run.sessions.order(&user.endpoint, &Order::Replay(order.clone()))?;
        progress.items.iter().for_each(|item| task.report_item(&host.records.name, &label(item), fields(item)));
        order.has_changed |= !finishes && progress.items.iter().any(|item| item.obstacle.is_none());
        order.left.extend(progress.left);
        pretended.extend(progress.pretended);
        removed.extend(progress.removed_users);
        items.extend(progress.items);
    }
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
