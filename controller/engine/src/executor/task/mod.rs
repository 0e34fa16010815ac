//! One task on one host, in three steps with plain values between them.
//!
//! 1. [`prepare`] renders the condition, the arguments and the keywords. It reaches no host and changes nothing, and gives
//!    either a result at once (a skip, an include, an error) or a `ReadyTask`.
//! 2. [`send`] carries a `ReadyTask` out, as often as `until` asks, and gives a `TaskResult`.
//! 3. [`finish()`] turns a `TaskResult` into variables, notifications, counts and events. It does not care where that came from.
//!
//! A loop takes each item through the first two, and finishes once with their summary. Look-ahead calls only the first,
//! for items and tasks whose turn has not come.

mod action_call;
mod arguments;
mod background;
mod conditions;
mod context;
mod debugger;
mod definition;
mod description;
mod destination;
mod finish;
mod finished_items;
mod gathering;
mod info;
pub mod inputs;
mod items;
mod live;
mod look_ahead;
mod loop_summary;
mod loops;
mod missing_facts;
mod old_values;
pub mod plugin_call;
mod prepare;
pub mod recording;
mod register;
pub mod replay;
mod send;
mod steady;

use std::time::Instant;

pub use arguments::render_call;
use base::diagnostic::{Result, warn};
use base::value::Map;
pub use conditions::first_unmet;
pub use context::TaskContext;
pub use destination::Destination;
pub use finish::finish;
pub use info::describe;
pub use items::LoopItems;
use jinja::RenderControl;
pub use prepare::Schedule;
pub use replay::Recorded;
use transport::connection::meter;

use super::event::Event;
use super::results::Inclusion;
use super::timing::Timing;
use crate::vars::Scope;

/// Gives what the task includes for this host.
pub fn run(context: &TaskContext) -> Result<Vec<Inclusion>> {
    let run = context.run();
    if context.batch.must_stop(&[context.host]) {
        return Ok(Vec::new());
    }
    if !run.options.timed {
        return run_in_own_worker(context);
    }
    let start = Instant::now();
    let (inclusions, reading) = meter::measure(|| run_in_own_worker(context));
    let timing = Timing { start, length: start.elapsed(), reading, written_title: context.task.written_title() };
    run.emit(Event::Timed { task: context.info, host: &context.host.name, timing: &timing });
    inclusions
}

/// The same for a task that the host has come past in an earlier run.
pub fn run_recorded(context: &TaskContext, recorded: &Recorded) -> Result<Vec<Inclusion>> {
    let scope = context.batch.scope(&context.task.inherited, Some(&context.host.name))?;
    old_values::note_replayed(context, recorded);
    let result = replay::result(context, recorded, &scope);
    context.run().store.inputs.workers.end_task();
    result?.map_or(Ok(Vec::new()), |result| finish(context, result, scope))
}

/// The task's plugins share one Python worker, which no other task gets.
fn run_in_own_worker(context: &TaskContext) -> Result<Vec<Inclusion>> {
    let workers = &context.run().store.inputs.workers;
    workers.end_task();
    let inclusions = run_steps(context);
    workers.end_task();
    inclusions
}

fn run_steps(context: &TaskContext) -> Result<Vec<Inclusion>> {
    let host = &context.host.name;
    context.run().emit(Event::HostStarted { task: context.info, id: context.id, host });
    let scope = context.batch.scope(&context.task.inherited, Some(host))?;
    explain(context, &scope);
    jinja::take_noted_hosts();
    let mut scope = scope.with_control(context.control);
    let attempt = |context: &TaskContext, scope: &mut Scope| match &context.task.repetition {
        Some(repetition) => loops::run(context, repetition, scope),
        None => send::prepare_and_send(context, scope, &Map::new(), None),
    };
    let result = match attempt(context, &mut scope) {
        Some(result) if debugger::may_stop(context) => debugger::review(context, &mut scope, result, attempt)?,
        result => result,
    };
    match result {
        // A task that has run is finished in full, even if the run is interrupted from here on.
        Some(result) if !context.control.was_interrupted() => {
            let warning = old_values::explain_failure(context, &result, &scope);
            let inclusions = finish(context, result, scope.with_control(&RenderControl::default()));
            warning.into_iter().for_each(warn);
            inclusions
        }
        Some(_) => {
            context.host.journal.lock().keep_in_doubt();
            Ok(Vec::new())
        }
        None => Ok(Vec::new()),
    }
}

/// Reports each variable of `--explain` whose winning definition has changed for this host.
fn explain(context: &TaskContext, scope: &Scope) {
    for name in &context.run().options.explain {
        let explanation = scope.explain(name);
        let winner = explanation.winner();
        if context.host.state().explained.insert(name.clone(), winner.clone()) != Some(winner) {
            context.run().emit(Event::Explained {
                task: context.info,
                host: &context.host.name,
                explanation: &explanation,
            });
        }
    }
}
