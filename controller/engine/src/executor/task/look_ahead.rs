//! Saves round trips: a request takes along those of later loop items, and those of later tasks.
//!
//! Every task is still prepared at its own turn. Only then is its request compared with what the host has answered early,
//! so a wrong guess about a later task costs time but never changes a result.

use base::diagnostic::{Diagnostic, trace};
use protocol::Json;
use transport::session::{Call, Endpoint};

use super::context::TaskContext;
use super::items::LoopPosition;
use super::upcoming;
use crate::executor::prefetch::{CallResult, MAX_WINDOW, Prefetch};

/// Sends the request of a task that may go ahead, unless it has been answered already.
pub fn send(context: &TaskContext, endpoint: &Endpoint, call: Call, position: Option<&LoopPosition>) -> CallResult {
    let (run, mut prefetch) = (context.run(), context.host.prefetch.lock());
    match position.and_then(|position| prefetch.take_applied(run, position.index)) {
        Some((request, answer)) if request == call.request || answer.is_err() => return answer,
        // Somebody has changed a source meanwhile. This item and the later ones go again, in order, and what the first
        // requests changed is still reported.
        Some((_, first)) => {
            prefetch.stop(run);
            prefetch.invalidate_applied();
            let mut response = run.sessions.call(endpoint, call)?;
            if first.is_ok_and(|first| first.result.get("changed") == Some(&Json::Bool(true))) {
                response.result.insert("changed".into(), true.into());
            }
            return Ok(response);
        }
        None => prefetch.stop(run),
    }
    prefetch.drop_stale(run);
    if let Some(response) = prefetch.take_observed(run, context.id, endpoint, &call.request) {
        trace(endpoint.host(), || format!("KNOWN {} changes nothing, as was observed", call.request.module));
        return Ok(response);
    }
    // Later items that have been carried out already must not go a second time.
    if endpoint.looks_ahead && !prefetch.has_unreported_items() && run.sessions.has_resident_runner(endpoint) {
        send_with_later(context, &mut prefetch, endpoint, call, position)
    } else {
        run.sessions.call(endpoint, call)
    }
}

fn send_with_later(
    context: &TaskContext,
    prefetch: &mut Prefetch,
    endpoint: &Endpoint,
    call: Call,
    position: Option<&LoopPosition>,
) -> CallResult {
    let run = context.run();
    let (items, reaches_next_task) = match position {
        Some(position) if context.batch.in_lockstep() => {
            upcoming::later_items(context, position, &call, endpoint, MAX_WINDOW)
        }
        // Where hosts run freely, another's task could change the variables that a later item reads.
        Some(position) => (Vec::new(), position.is_last()),
        None => (Vec::new(), true),
    };
    let window = if reaches_next_task { prefetch.window.next_size() } else { 0 };
    let tasks = if window > 0 { upcoming::later_tasks(context, endpoint, window) } else { Vec::new() };
    if context.claim.would_wait() && !sdk::module_only_reads(&call.request) {
        // Finding out that there is nothing to change needs no fork.
        let mut all = vec![(context.id.clone(), call.duplicate())];
        all.extend(items.iter().map(|(_, call)| (context.id.clone(), call.duplicate())));
        all.extend(tasks.iter().map(|(id, call)| (id.clone(), call.duplicate())));
        prefetch.send(run, endpoint, Vec::new(), all)?;
        if let Some(response) = prefetch.take_observed(run, context.id, endpoint, &call.request) {
            return Ok(response);
        }
    }
    if items.is_empty() && tasks.is_empty() {
        return run.sessions.call(endpoint, call);
    }
    let index = position.map_or(0, |position| position.index);
    let applied = [(index, call.duplicate())].into_iter().chain(items).collect();
    if !prefetch.send(run, endpoint, applied, tasks)? {
        return run.sessions.call(endpoint, call);
    }
    match prefetch.take_applied(run, index) {
        Some((_, answer)) => answer,
        None => Err(Diagnostic::new("The host sent no result.").into()),
    }
}
