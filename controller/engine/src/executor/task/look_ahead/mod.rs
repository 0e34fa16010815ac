//! Saves round trips: a request takes along those of later loop items, and those of later tasks.
//!
//! [`rehearsal`] goes through what follows without doing anything, and makes a [`plan`] of the requests. Those that are
//! sure to get their turn are carried out, and the others only observed. Every task is still prepared at its own turn, and
//! takes an early answer only if that was for the very same request.

mod expected;
mod outcome;
mod plan;
mod rehearsal;
mod rehearsed_task;
mod resend;

use base::diagnostic::{Diagnostic, trace};
use transport::session::{Call, Endpoint};

use super::context::TaskContext;
use super::items::LoopPosition;
use super::prepare::ReadyTask;
use super::recording;
use crate::action::Receipts;
use crate::executor::prefetch::{CallResult, Prefetch, may_have_changed};

/// Sends the request of a task that may share a round trip, unless it has been answered already.
pub fn send(
    context: &TaskContext,
    ready: &ReadyTask,
    endpoint: &Endpoint,
    call: Call<'static>,
    position: Option<&LoopPosition>,
) -> CallResult {
    let (run, prefetch) = (context.run(), &mut *context.host.prefetch.lock());
    let early = early_answer(context, prefetch, endpoint, &call, position);
    let mut journal = context.host.journal.lock();
    journal.settle(prefetch.take_not_run());
    let looks_ahead = endpoint.looks_ahead && !journal.forbids_look_ahead();
    drop(journal);
    let answer = match early {
        Some(answer) => {
            trace(endpoint.host(), || format!("KNOWN {} was answered ahead of its turn", call.request.module));
            prefetch.window.used += 1;
            answer
        }
        None if looks_ahead && run.sessions.has_resident_runner(endpoint) => {
            send_with_later(context, prefetch, ready, endpoint, call, position)
        }
        None => send_alone(context, endpoint, call),
    };
    prefetch.finish_unless_alone(run);
    answer
}

/// After `None`, no batch is running.
fn early_answer(
    context: &TaskContext,
    prefetch: &mut Prefetch,
    endpoint: &Endpoint,
    call: &Call<'static>,
    position: Option<&LoopPosition>,
) -> Option<CallResult> {
    let run = context.run();
    while let Some((sent, answer)) = prefetch.take_carried_out(run) {
        let is_own = sent.turn.task == context.task.path && sent.turn.item == position.map_or(0, |it| it.index);
        if is_own {
            recording::take_over(context, &sent.turn);
        }
        if is_own && (answer.is_err() || sent.is_same_as(endpoint, &call.request)) {
            return Some(answer);
        }
        prefetch.stop(run);
        if is_own || may_have_changed(&answer) {
            return Some(resend::send_again(context, prefetch, (sent, answer), is_own, endpoint, call));
        }
    }
    let observed = prefetch.take_observed(run, endpoint, &call.request);
    if observed.is_none() {
        prefetch.stop(run);
    }
    observed.map(Ok)
}

fn send_alone(context: &TaskContext, endpoint: &Endpoint, mut call: Call) -> CallResult {
    let (run, may_be_observed) = (context.run(), sdk::may_be_observed(&call.request));
    context.give(&mut call.request);
    let answer = run.sessions.call(endpoint, call).inspect(|response| context.note(response));
    // It may have waited, or done what its log cannot show.
    if !may_be_observed {
        run.epoch.advance();
    }
    answer
}

fn send_with_later(
    context: &TaskContext,
    prefetch: &mut Prefetch,
    ready: &ReadyTask,
    endpoint: &Endpoint,
    call: Call<'static>,
    position: Option<&LoopPosition>,
) -> CallResult {
    let (run, host) = (context.run(), &context.host.name);
    let plan = rehearsal::plan(context, ready, endpoint, call.duplicate(), position, &mut prefetch.window);
    prefetch.window.sent = plan.len() - 1;
    if context.claim.would_wait() && sdk::may_be_observed(&call.request) && !sdk::module_only_reads(&call.request) {
        // Finding out that there is nothing to change needs no fork.
        let (turns, calls) = plan.to_observe();
        prefetch.send(run, turns, calls, host)?;
        if let Some(response) = prefetch.take_observed(run, endpoint, &call.request) {
            return Ok(response);
        }
        prefetch.stop(run);
    }
    let (mut turns, calls) = plan.into_batch();
    if turns.len() > 1 {
        recording::announce_batch(context, &mut turns, &calls);
    }
    if turns.len() == 1 || !prefetch.send(run, turns, calls, host)? {
        return send_alone(context, endpoint, call);
    }
    match prefetch.take_carried_out(run) {
        Some((_, answer)) => answer,
        None => Err(Diagnostic::new("The host sent no result.").into()),
    }
}
