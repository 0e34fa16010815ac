//! The last step: a task's result becomes variables, notifications, counts, the host's state and an event.
//!
//! It needs nothing from the earlier steps but the result, so one that was recorded does as well as a fresh one.

use base::diagnostic::Result;

use super::context::TaskContext;
use super::{recording, register};
use crate::executor::event::{Event, HostResult, Status};
use crate::executor::host::Cursor;
use crate::executor::results::{CENSORED_LABEL, Inclusion, TaskResult};
use crate::executor::{failures, notifications};
use crate::inventory::Name;
use crate::playbook::Task;
use crate::vars::{Scope, VarUpdate};

/// `scope` holds the task's variables, for the projections of `register`. Gives what the task includes.
pub fn finish(context: &TaskContext, mut result: TaskResult, scope: Scope) -> Result<Vec<Inclusion>> {
    let (run, task, host) = (context.run(), context.task, context.host);
    let conceals = match run.store.inputs.explaining {
        true => result.no_log || may_use_secret(task, &scope),
        false => result.no_log && run.listener.wants_details(),
    };
    // This takes `scope`, which would force a copy of the host's variables if it were held while they change.
    let registered = register::variables(context, &mut result, scope);
    if !context.is_replay {
        recording::task(context, &result);
    }
    let status = result.status();
    let succeeded = matches!(status, Status::Ok | Status::Changed);
    if status == Status::Changed {
        for notification in &result.notifications {
            notifications::notify(context.batch, host, notification, task.inherited.in_handler)?;
        }
    }

    let receivers = receivers(context);
    let mut updates = if succeeded { std::mem::take(&mut result.var_updates) } else { Vec::new() };
    if !registered.is_empty() {
        updates.push((None, VarUpdate::Set(registered)));
    }
    for (delegate, mut update) in updates {
        if conceals {
            update.conceal();
        }
        let store = |host: &Name| match context.is_replay {
            true => run.store.restore_vars(host, |vars| vars.update_vars(&update, run.config())),
            false => run.store.update_vars(host, &update),
        };
        match delegate {
            Some(delegate) => store(&delegate),
            None => receivers.iter().copied().for_each(store),
        }
    }
    if succeeded {
        for stats in &result.stats {
            for host in if stats.per_host { &receivers[..] } else { &receivers[..1] } {
                run.stats.lock().add_custom(host, stats, result.no_log);
            }
        }
    }
    if let Some(role) = task.inherited.role()
        && !matches!(status, Status::Skipped | Status::Unreachable)
    {
        host.state().roles_begun.insert(role.identity.clone());
    }

    // An include that goes ahead is counted and shown later, once for each file that it loads.
    if succeeded && task.is_include() {
        if result.no_log && !result.is_summary {
            for inclusion in &mut result.inclusions {
                inclusion.label = Some(CENSORED_LABEL.into());
            }
        }
        if !context.is_replay {
            run.emit(Event::Including(&result.report(context.info, &host.name)));
        }
        return Ok(result.inclusions);
    }
    if !result.ignored {
        apply_to_host(context, &result, status);
    }
    if !context.is_replay {
        count(context, &result, status);
    }
    if !context.is_replay && !result.is_reported {
        let report = HostResult { is_rescued: context.recovery.has_rescue, ..result.report(context.info, &host.name) };
        run.emit(Event::Result(&report));
    }
    Ok(if result.ignored { result.inclusions } else { Vec::new() })
}

/// Whether `--explain` must hide what the task sets, since it may have been computed from the vault.
fn may_use_secret(task: &Task, scope: &Scope) -> bool {
    [task.entry.clone().into(), task.keywords.environment.to_vec().into()]
        .iter()
        .any(|written| scope.may_use_secret(written))
}

/// The hosts that get the variables which the task sets.
fn receivers<'a>(context: &TaskContext<'a>) -> Vec<&'a Name> {
    if !context.shares_result {
        return vec![&context.host.name];
    }
    context.batch.hosts.iter().filter(|host| host.state().is_reachable()).map(|host| &host.name).collect()
}

fn count(context: &TaskContext, result: &TaskResult, status: Status) {
    let mut stats = context.run().stats.lock();
    let counts = stats.of(&context.host.name);
    let went_wrong = matches!(status, Status::Failed | Status::Unreachable);
    if result.is_cut_short && !result.ignored {
        counts.changed += usize::from(result.flag("changed"));
        if !went_wrong {
            return;
        }
    }
    match (status, result.ignored) {
        (Status::Skipped, _) => counts.skipped += 1,
        (Status::Failed, false) if context.recovery.has_rescue => counts.rescued += 1,
        (Status::Failed, false) => counts.failed += 1,
        (Status::Unreachable, false) => counts.unreachable += 1,
        _ => {
            counts.ok += 1;
            counts.changed +=
                usize::from(result.flag("changed") && status != Status::Unreachable && !result.was_raised);
            counts.ignored += usize::from(went_wrong);
        }
    }
}

/// Takes a host that has failed or is lost out of the walk.
fn apply_to_host(context: &TaskContext, result: &TaskResult, status: Status) {
    let TaskContext { batch, task, host, recovery, .. } = *context;
    match status {
        Status::Failed => failures::fail(batch, host, task, &result.fields, recovery),
        Status::Unreachable => {
            batch.run.unreachable.lock().insert(host.name.clone());
            host.state().lose(Some(Cursor::After(task.path.clone())));
            batch.note_hosts_changed();
        }
        _ => {}
    }
}
