//! What one host's failure means for it and for the others.

use std::sync::Arc;

use base::config::settings::base::ANY_ERRORS_FATAL;
use base::config::settings::connection::{DEFAULT_BECOME_METHOD, DEFAULT_TRANSPORT};
use base::diagnostic::{Result, warn};
use base::value::{Map, Value};

use super::batch::{Batch, Sequel};
use super::event::Event;
use super::host::{BatchHost, Ending, FailureState, Recovery, hosts_where};
use super::resume::passing;
use crate::playbook::Task;
use crate::vars::VarUpdate;

const FAILED_TASK: &str = "ansible_failed_task";
const FAILED_RESULT: &str = "ansible_failed_result";

/// Sends a host that failed `task` on to the nearest `rescue` or `always`.
pub fn fail(batch: &Batch, host: &BatchHost, task: &Task, result: &Map, recovery: Recovery) {
    host.state().fail(recovery);
    batch.note_hosts_changed();
    if recovery.has_rescue {
        let vars = Map::new().with(FAILED_TASK, failed_task(batch, host, task)).with(FAILED_RESULT, result.clone());
        batch.run.store.update_vars(&host.name, &VarUpdate::Set(vars));
    }
}

/// `ansible_failed_task`. What cannot be rendered stays as it is written, as inert text.
fn failed_task(batch: &Batch, host: &BatchHost, task: &Task) -> Map {
    let templar = batch.scope(&task.inherited, Some(&host.name)).map(|scope| scope.into_templar());
    let render = |value: &Value| {
        templar.as_ref().ok().and_then(|templar| templar.render(value).ok()).unwrap_or_else(|| value.inert())
    };
    let mut keywords = Map::new()
        .with("name", task.name.clone().map_or_else(|| "".into(), |name| render(&name.into())))
        .with("action", task.written_action.as_str())
        .with("args", render(&task.call().map(|call| call.args.clone()).unwrap_or_default().into()))
        .with("tags", task.inherited.tags.iter().collect::<Value>())
        .with("when", Value::from(task.keywords.when.to_vec()).inert());
    let own = &task.keywords;
    for (name, conditions) in [
        ("environment", &own.environment),
        ("changed_when", &own.changed_when),
        ("failed_when", &own.failed_when),
        ("until", &own.until),
    ] {
        keywords.insert(name, Value::from(conditions.to_vec()).inert());
    }
    for (name, written) in [("retries", own.retries.written()), ("loop", own.r#loop.written())] {
        keywords.insert(name, written.map(Value::inert));
    }
    for (name, written) in [
        ("delegate_to", own.delegate_to.written()),
        ("become_user", own.become_user.written()),
        ("remote_user", own.remote_user.written()),
        ("notify", own.notify.written()),
        ("run_once", own.run_once.written()),
        ("port", own.port.written()),
        ("become_exe", own.become_exe.written()),
        ("become_flags", own.become_flags.written()),
        ("become_method", own.become_method.written()),
        ("connection", own.connection.written()),
        ("debugger", own.debugger.written()),
        ("delegate_facts", own.delegate_facts.written()),
        ("async", own.r#async.written()),
        ("delay", own.delay.written()),
        ("poll", own.poll.written()),
        ("throttle", own.throttle.written()),
        ("timeout", own.timeout.written()),
    ] {
        let default = match name {
            "async" | "throttle" | "timeout" => 0.into(),
            "become_method" => batch.run.config().value(&DEFAULT_BECOME_METHOD).clone(),
            "connection" => batch.run.config().value(&DEFAULT_TRANSPORT).clone(),
            "delay" => 5.0.into(),
            "poll" => 15.into(),
            _ => Value::None,
        };
        keywords.insert(name, written.map_or(default, render));
    }
    for (name, flag) in [
        ("become", &own.r#become),
        ("no_log", &own.no_log),
        ("ignore_errors", &own.ignore_errors),
        ("ignore_unreachable", &own.ignore_unreachable),
        ("any_errors_fatal", &own.any_errors_fatal),
        ("check_mode", &own.check_mode),
        ("diff", &own.diff),
    ] {
        keywords.insert(name, flag.written().map(render).and_then(|flag| flag.to_bool()).unwrap_or(false));
    }
    let projection = |(name, expression): &(Value, Option<base::value::Text>)| {
        (name.inert(), expression.as_deref().unwrap_or("_task.polymorphic_result").to_owned())
    };
    keywords
        .insert("register", (!task.register.is_empty()).then(|| task.register.iter().map(projection).collect::<Map>()));
    keywords.insert("async_val", keywords.get("async").cloned());
    keywords.insert("collections", task.inherited.collections.iter().collect::<Value>());
    keywords.insert("module_defaults", Value::from(own.module_defaults.to_vec()).inert());
    keywords.insert("loop_control", loop_control(own.loop_control.given()));
    let full_name = |module: &str| sdk::find(module).map_or_else(|| module.to_owned(), sdk::Module::full_name);
    keywords.insert("_resolved_action", task.module().map(full_name));
    keywords.insert("loop_with", task.repetition.as_ref().and_then(|it| it.lookup.as_ref()));
    keywords.with("vars", own.vars.written().map_or_else(|| Map::new().into(), Value::inert))
}

fn loop_control(written: Option<&Value>) -> Map {
    let unset = Map::from_iter(["extended", "index_var", "label"].map(|name| (name, Value::None)));
    let defaults = unset
        .with("break_when", Vec::new())
        .with("extended_allitems", true)
        .with("loop_var", "item")
        .with("pause", 0.0);
    defaults.updated(&written.and_then(|control| control.inert().as_map().cloned()).unwrap_or_default())
}

/// Applies `any_errors_fatal`, `run_once` and `max_fail_percentage` after a task.
pub fn weigh(batch: &Batch, task: &Arc<Task>, failed: &[&BatchHost], run_once: bool, recovery: Recovery) -> Result<()> {
    let by_default = batch.run.config().flag(&ANY_ERRORS_FATAL);
    if !batch.in_lockstep() && task.keywords.any_errors_fatal.literal().copied().unwrap_or(by_default) {
        warn(batch.strategy.lacks("any_errors_fatal").at(task.keywords.any_errors_fatal.origin()));
    }
    if let Some(first) = failed.first() {
        let templar = batch.scope(&task.inherited, Some(&first.name))?.into_templar();
        let fatal = task.keywords.any_errors_fatal.get(&templar)?.unwrap_or(by_default);
        if fatal && !batch.in_lockstep() {
            warn(batch.strategy.lacks("any_errors_fatal").at(task.keywords.any_errors_fatal.origin()));
        } else if fatal || run_once {
            let mut others = hosts_where(&batch.all_hosts(), |state| state.is_active() && !state.is_waiting);
            others.retain(|host| run_once || passing::may_drag_along(batch, task, host, recovery));
            for host in others.iter().chain(failed) {
                let mut state = host.state();
                state.fail(recovery);
                state.has_fatal_failure = true;
            }
            batch.note_hosts_changed();
            if run_once && recovery.has_rescue && first.state().is_present() {
                share_failure(batch, task, first, &others)?;
            }
        }
    }
    apply_max_fail_percentage(batch);
    Ok(())
}

/// At a block's `head`: fails all hosts that could go on, along with `failed`. A resumed run fails those that the earlier one did.
pub fn drag_along(batch: &Batch, head: &Arc<Task>, failed: &BatchHost, recovery: Recovery) -> Result<()> {
    let others = hosts_where(&batch.all_hosts(), |state| state.is_active() && !state.is_waiting);
    for host in others.iter().filter(|host| passing::may_drag_along(batch, head, host, recovery)) {
        let mut state = host.state();
        state.fail(recovery);
        state.has_fatal_failure = true;
    }
    batch.note_hosts_changed();
    passing::replay_dragging(batch, head, recovery);
    if recovery.has_rescue { share_failure(batch, head, failed, &others) } else { Ok(()) }
}

/// A `run_once` task has failed for the other hosts too, so a `rescue` sees the same failure on each.
fn share_failure(batch: &Batch, task: &Task, first: &BatchHost, others: &[&BatchHost]) -> Result<()> {
    let scope = batch.scope(&task.inherited, Some(&first.name))?;
    let vars = [FAILED_TASK, FAILED_RESULT].into_iter().filter_map(|name| Some((name, scope.stored(name)?)));
    let update = VarUpdate::Set(vars.collect());
    others.iter().for_each(|host| batch.run.store.update_vars(&host.name, &update));
    Ok(())
}

/// A host counts once it has no `rescue` or `always` left to run, so those are never cut short by its failure.
pub fn apply_max_fail_percentage(batch: &Batch) {
    let (Some(percentage), true) = (batch.settings.max_fail_percentage, batch.in_lockstep()) else { return };
    let failed = batch.hosts.iter().filter(|host| host.state().failure == FailureState::Final).count();
    if failed as f64 / batch.hosts.len() as f64 > percentage / 100.0 && *batch.sequel.lock() != Sequel::Nothing {
        for host in hosts_where(&batch.all_hosts(), |state| state.is_reachable()) {
            let mut state = host.state();
            (state.failure, state.ending) = (FailureState::Final, Ending::Ended);
        }
        *batch.sequel.lock() = Sequel::Nothing;
        // Ansible says it twice.
        batch.run.emit(Event::NoHostsRemaining);
        batch.run.emit(Event::NoHostsRemaining);
    }
}
