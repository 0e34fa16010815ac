//! The second step: carries a prepared task out until `until` holds, and applies `changed_when` and `failed_when`.
//!
//! Those keywords belong here and not to the last step, because their verdict decides whether there is another attempt.

use base::collections::with_removal;
use base::diagnostic::{Diagnostic, Origin, Result, deprecate, warn};
use base::value::Map;
use base::value::Value;
use sdk::Feature;
use transport::session::{SessionError, has_lost_runner};

use super::action_call::{self, Abort, report_progress};
use super::conditions::first_unmet;
use super::context::TaskContext;
use super::items::LoopPosition;
use super::loop_summary::with_item;
use super::prepare::{Preparation, ReadyTask, Schedule, Site};
use super::recording::{self, Ending};
use super::{background, gathering, missing_facts, plugin_call, register};
use crate::action;
use crate::action::local::Console;
use crate::executor::event::{Progress, Status};
use crate::executor::interrupt::seconds;
use crate::executor::results::TaskResult;
use crate::playbook::{declares, keywords};
use crate::vars::Scope;

/// The first two steps. `item` holds the loop's variables, which `scope` has already.
pub fn prepare_and_send(
    context: &TaskContext,
    scope: &Scope,
    item: &Map,
    position: Option<&LoopPosition>,
) -> Option<TaskResult> {
    let (preparation, notices) = jinja::collect_notices(|| super::prepare::prepare(context, scope, item));
    let mut result = send(context, preparation, position)?;
    result.add_notices(notices);
    Some(result)
}

/// `None` if the run was interrupted before there was a result.
pub fn send(context: &TaskContext, preparation: Preparation, position: Option<&LoopPosition>) -> Option<TaskResult> {
    let mut result = match preparation {
        Preparation::Settled(result) => result,
        Preparation::Ready(ready) => send_ready(context, ready, position)?,
    };
    result.error = result.error.map(|error| missing_facts::explain(context, error));
    Some(result)
}

fn send_ready(context: &TaskContext, ready: ReadyTask, position: Option<&LoopPosition>) -> Option<TaskResult> {
    if ready.endpoint().is_some() {
        recording::begin(context, position);
    }
    // What a connection warns of is not about the task.
    let (attempted, notices) = match ready.site {
        Site::Controller(_) => jinja::collect_notices(|| attempt_until_done(context, &ready, position)),
        Site::Host(_) => (attempt_until_done(context, &ready, position), Default::default()),
    };
    let ending = match &attempted {
        Err(Abort::With(result)) if leaves_doubt(result) => Ending::Unknown,
        Err(Abort::Interrupted) => Ending::Interrupted,
        _ => Ending::Answered,
    };
    if ready.endpoint().is_some() {
        recording::end(context, ending, attempted.is_ok());
    }
    let mut result = match attempted {
        Ok(result) => result,
        Err(Abort::With(result)) => TaskResult { is_in_doubt: ending == Ending::Unknown, ..*result },
        Err(Abort::Interrupted) => return None,
    };
    let is_foreign = ready.action_plugin.is_some() || sdk::find(&ready.module).is_none();
    if is_foreign && result.flag("failed") && !result.fields.contains("msg") {
        let culprit = if ready.action_plugin.is_some() { "Action failed" } else { "Module failed" };
        let unknown = Diagnostic::new("Unknown error.").context(culprit).context("Task failed");
        result.fields.insert("msg", unknown.to_string());
        result.error.get_or_insert(unknown);
    }
    let (host, status) = (&context.host.name, result.status());
    if ready.destination.is_delegate() {
        result.delegate = delegate_label(context, &ready, status);
    }
    if ready.check && ready.endpoint().is_some() && status == Status::Skipped {
        let task = (context.task.origin, context.info.title.clone());
        context.run().stats.lock().coverage.note_skip(task, host, &ready.args, &result.fields);
    }
    if ready.delegates_facts {
        for (receiver, _) in &mut result.var_updates {
            *receiver = Some(ready.destination.name.clone());
        }
    }
    result.no_log |= ready.no_log;
    let is_locked_out = context.run().locking.as_ref().is_some_and(|locking| locking.refusal(host).is_some());
    result.was_stopped |= is_locked_out;
    result.ignored = !is_locked_out && context.ignores(status, &ready.templar);
    result.details = ready.details(context);
    result.diff |= ready.diff;
    result.notifications = ready.notifications;
    // A warning could quote an argument.
    if !result.no_log {
        pass_on_warnings(&result, context.task.origin);
    }
    result.add_notices(notices);
    Some(result)
}

/// Where a result only says that it has failed, the report adds who gave it.
fn say_what_has_failed(ready: &ReadyTask, result: &mut TaskResult) {
    if result.fields.get("msg").and_then(Value::as_str).is_some_and(|message| message.starts_with("Task failed")) {
        return;
    }
    let is_action = ready.action_plugin.is_some() || ready.endpoint().is_none();
    let lead = if is_action { "Task failed: Action failed" } else { "Task failed: Module failed" };
    result.error = result.error.take().map(|error| error.reword("Task failed", lead));
}

fn leaves_doubt(result: &TaskResult) -> bool {
    result.flag("unreachable")
        || result.fields.contains("timedout")
        || result.error.as_ref().is_some_and(has_lost_runner)
}

/// A delegate that was reached is named with its address, even by a task that stays on the controller.
fn delegate_label(context: &TaskContext, ready: &ReadyTask, status: Status) -> Option<String> {
    let (destination, host) = (&ready.destination, &context.host.name);
    match &ready.site {
        _ if status == Status::Unreachable => destination.label(host, None),
        Site::Host(endpoint) => destination.label(host, Some(endpoint)),
        Site::Controller(_) => destination.label(host, destination.endpoint(context.batch, context.task).ok().as_ref()),
    }
}

fn attempt_until_done(
    context: &TaskContext,
    ready: &ReadyTask,
    position: Option<&LoopPosition>,
) -> Result<TaskResult, Abort> {
    let Schedule { retries, delay, async_limit } = ready.schedule.clone()?;
    let (until, mut attempts) = (&context.task.keywords.until, 0);
    loop {
        attempts += 1;
        let mut result = attempt(context, ready, async_limit, position)?;
        say_what_has_failed(ready, &mut result);
        if ready.endpoint().is_some() {
            recording::recall_change(context, &mut result);
        }
        if retries > 0 {
            context.run().refresh_hostvars();
            result.fields.insert("attempts", attempts);
        }
        if !result.flag("skipped")
            && let Err(error) = judge(context, ready, position, &mut result)
        {
            result.overrule(error.context("Action failed"));
        }
        if retries <= 0 {
            return Ok(result);
        }
        let holds = holds(context, ready, position, until, &result)
            .map_err(|error| error.context("An 'until' expression failed"))?;
        if holds.unwrap_or(!result.flag("failed")) {
            return Ok(result);
        }
        if attempts > retries {
            give_up(&mut result, retries, until.origin());
            return Ok(result);
        }
        result.fields.insert("retries", retries + 1);
        // Ansible's report of a retry counts the attempt that comes next.
        result.fields.insert("attempts", attempts + 1);
        report_progress(context, ready, &mut result, Progress::Retrying { left: retries - attempts });
        if !context.run().sleep(seconds(if delay < 0.0 { 1.0 } else { delay })) {
            result.fields.insert("attempts", attempts);
            result.overrule(Diagnostic::new("The run was stopped before the task's next attempt."));
            result.was_stopped = true;
            return Ok(result);
        }
    }
}

fn attempt(
    context: &TaskContext,
    ready: &ReadyTask,
    async_limit: Option<i64>,
    position: Option<&LoopPosition>,
) -> Result<TaskResult, Abort> {
    require_lock(context, ready)?;
    if ready.endpoint().is_some() && !ready.may_share_a_trip(context) {
        context.host.prefetch.lock().settle(context.run())?;
    }
    if let Some(limit) = async_limit {
        return background::run(context, ready, limit);
    }
    match &ready.site {
        Site::Controller(action) => action_call::on_controller(context, ready, *action, ready.args.clone()),
        Site::Host(endpoint) => match &ready.action_plugin {
            Some(name) => plugin_call::run(context, ready, ready.invocation(endpoint), name),
            None if action::is_gather_facts(&ready.module) => gathering::run(context, ready, endpoint),
            None => action_call::on_host(context, ready, ready.invocation(endpoint), position),
        },
    }
}

fn require_lock(context: &TaskContext, ready: &ReadyTask) -> Result<(), Abort> {
    let (Some(locking), host) = (&context.run().locking, &context.host.name) else { return Ok(()) };
    let delegate = ready.endpoint().map(|_| &ready.destination.name);
    locking.refusal(host).or_else(|| locking.refusal(delegate?)).map_or(Ok(()), Err)?;
    // A task's own `connection: local` is a kind of delegation.
    let Some(endpoint) = ready.endpoint().filter(|to| ready.destination.name == *host && !to.is_local()) else {
        return Ok(());
    };
    match locking.ensure(host, endpoint) {
        Err(SessionError::Unreachable(_)) if declares(&ready.module, Feature::AwaitsHost) => Ok(()),
        outcome => outcome.map_err(|error| Abort::from_session(error, ready)),
    }
}

fn give_up(result: &mut TaskResult, retries: i64, until: Option<Origin>) {
    let error = result.error.take().unwrap_or_else(|| {
        Diagnostic::new(format!("The condition still did not hold after {retries} retries."))
            .at(until)
            .context("Task failed")
    });
    result.fields.insert("attempts", retries);
    // A `failed_when` that does not hold has the last word.
    if result.fields.get("failed_when_result") != Some(&false.into()) {
        result.fields.insert("failed", true);
        result.error = Some(error);
    }
}

/// Applies `changed_when` and then `failed_when`. An error is the reason for which the task fails.
fn judge(
    context: &TaskContext,
    ready: &ReadyTask,
    position: Option<&LoopPosition>,
    result: &mut TaskResult,
) -> Result<()> {
    let keywords = &context.task.keywords;
    let evaluate = |name: &str, conditions: &[Value], result: &mut TaskResult| match holds(
        context, ready, position, conditions, result,
    ) {
        Ok(None) => Ok(None),
        Ok(Some(holds)) => {
            result.fields.insert(format!("{name}_result"), holds);
            Ok(Some(holds))
        }
        Err(error) => {
            result.fields.insert(format!("{name}_result"), error.to_string());
            Err(error.context(format!("A '{name}' expression failed")))
        }
    };
    if let Some(changed) = evaluate("changed_when", &keywords.changed_when, result)? {
        result.fields.insert("changed", changed);
    }
    let fails = evaluate("failed_when", &keywords.failed_when, result)?;
    if fails.is_some() {
        result.note_overruled_exception();
    }
    match fails {
        Some(false) => result.suppress_failure(),
        Some(true) if !result.flag("failed") => {
            return Err(Diagnostic::new("A 'failed_when' expression evaluated to 'True'."));
        }
        _ => {}
    }
    Ok(())
}

/// The conditions see the result, and the variables that it sets. `None` if there are no conditions.
fn holds(
    context: &TaskContext,
    ready: &ReadyTask,
    position: Option<&LoopPosition>,
    conditions: &[Value],
    result: &TaskResult,
) -> Result<Option<bool>> {
    if conditions.is_empty() {
        return Ok(None);
    }
    let so_far = position.and_then(|it| Some(with_item(it.summary?, &result.fields, &it.items.vars(it.index))));
    let mut scope = register::with_result(context.task, &ready.scope, &result.fields, so_far);
    for (_, update) in &result.var_updates {
        scope.preview(update);
    }
    Ok(Some(first_unmet(conditions, &scope.into_templar())?.is_none()))
}

fn pass_on_warnings(result: &TaskResult, task: Option<Origin>) {
    for warning in keywords::list(&result.fields, "warnings") {
        warn(Diagnostic::new(warning.to_string()).at(task));
    }
    for notice in &keywords::list(&result.fields, "deprecations") {
        let mut message = notice.get("msg").unwrap_or(notice).to_string();
        let owner = notice.get("collection_name").and_then(Value::as_str);
        message = with_removal(&message, owner, notice.get("version"), notice.get("date"));
        deprecate(Diagnostic::new(message).at(task));
    }
}
