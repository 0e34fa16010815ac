//! Takes the guarded steps back with no controller, as `errand undo` would, and then sees to it that sshd runs.

use std::io;
use std::path::Path;

use protocol::SyslogLine;
use protocol::undo::guard::Rollback;
use protocol::undo::{Force, Item, Order, Progress, Replay, Survey, irreversible_titles, take_turns};
use sdk::target::User;
use sdk::undo::store;
use serde::de::DeserializeOwned;

use super::super::program::{order_as, with_target};
use super::super::record::Record;
use super::super::{carry_out, runs};
use super::plan::Plan;
use super::sshd;

const AUTH_FACILITY: u8 = 4;

/// `None` stands for the watcher's own user, who comes last.
fn users_with_records(run: &str) -> Vec<Option<User>> {
    let others = with_target(|target| {
        let names = runs::other_users(target).into_iter().filter(|(_, runs)| runs.iter().any(|it| it == run));
        Ok(Vec::from_iter(names.filter_map(|(name, _)| target.user_by_name(&name))))
    });
    others.unwrap_or_default().into_iter().map(Some).chain([None]).collect()
}

fn give<A: DeserializeOwned>(user: &Option<User>, order: Order) -> io::Result<A> {
    match user {
        Some(user) => order_as(user, &order),
        None => Ok(serde_json::from_value(with_target(|target| carry_out(order, target))?)?),
    }
}

pub fn forget(run: &str) {
    for user in users_with_records(run) {
        _ = give::<Vec<String>>(&user, Order::Forget { run: Some(run.into()), check: false });
    }
}

/// One user's fault does not keep the others' steps from going back.
pub fn roll_back(folder: &Path, plan: &Plan, reason: Option<String>) -> Rollback {
    let (run, mut items) = (&plan.arming.run, Vec::new());
    log(format!("The run {run} was not confirmed, and is being rolled back."));
    let fault = |user: &Option<User>, error: io::Error| Item {
        what: format!("take back the changes of {}", user.as_ref().map_or("the guard's user", |user| &user.name)),
        obstacle: Some(sdk::describe_io_error(&error)),
        diff: None,
    };
    let (mut users, mut surveys) = (Vec::new(), Vec::new());
    // A task that is still on its way must not add a step that the surveys have missed.
    for user in users_with_records(run) {
        _ = give::<()>(&user, Order::Close { run: run.clone() });
    }
    for user in users_with_records(run) {
        match give::<Survey>(&user, Order::Survey { run: run.clone(), since_round: plan.arming.round }) {
            Ok(survey) => {
                surveys.push((user.as_ref().map_or_else(store::own_uid, |user| user.uid), survey));
                users.push(user);
            }
            Err(error) => items.push(fault(&user, error)),
        }
    }
    let is_ssh_changed = Record::open(folder).is_ok_and(|record| {
        record.steps.iter().any(|step| step.step.round == plan.arming.round && sshd::may_have_changed(step))
    });
    let order = Replay { run: run.clone(), force: Force::ForAccess, ..Replay::default() };
    let Ok(done) = take_turns(&surveys, order, |index, order| {
        let progress = give(&users[index], Order::Replay(order.clone()));
        let failed = |error| Progress { items: vec![fault(&users[index], error)], ..Progress::default() };
        Ok::<_, std::convert::Infallible>(progress.unwrap_or_else(failed))
    });
    items.extend(done);
    sshd::restore(plan, is_ssh_changed);
    let left = items.iter().filter(|item| item.obstacle.is_some()).count();
    log(format!("The run {run} has been rolled back: {} changes went back, {left} did not.", items.len() - left));
    Rollback { items, irreversible: irreversible_titles(&surveys), reason }
}

fn log(text: String) {
    sdk::syslog::send(&SyslogLine { facility: AUTH_FACILITY, tag: "errand-guard".into(), text });
}
