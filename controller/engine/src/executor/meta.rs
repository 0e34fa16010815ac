//! The `meta` actions, which steer the run itself and never reach a host.

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::Map;
use transport::session::SessionError;

use super::batch::{Batch, Sequel};
use super::event::{Event, HostResult, Status, TaskInfo};
use super::host::{BatchHost, Ending};
use super::resume::arrivals::Arrival;
use super::resume::{batches, passing};
use super::task::{Destination, first_unmet};
use crate::journal::Outcome;
use crate::playbook::Meta;

/// Gives the hosts that are to flush their handlers now.
pub fn run<'a>(batch: &Batch, meta: Meta, info: &TaskInfo, arrivals: &[Arrival<'a>]) -> Result<Vec<&'a BatchHost>> {
    use Meta::*;
    let task = &*info.source;
    let is_per_host = matches!(meta, Noop | ResetConnection | EndHost | EndRole | FlushHandlers);
    let is_unconditional = matches!(meta, Noop | RefreshInventory | ResetConnection);
    if is_unconditional && !task.keywords.when.is_empty() {
        warn(Diagnostic::new(format!("{} task does not support when conditional", meta.name())).at(task.origin));
    }
    let mut flushing = Vec::new();
    let all = Vec::from_iter(arrivals.iter().map(|it| it.host));
    for Arrival { host, recorded } in if is_per_host { arrivals } else { &arrivals[..1] } {
        let scope = batch.scope(&task.inherited, Some(&host.name))?;
        let is_skipped = match recorded {
            Some(recorded) => recorded.entry.outcome.is_passed_over,
            None => {
                batch.run.emit(Event::TaskStarted(info));
                let is_skipped = !is_unconditional && first_unmet(&task.keywords.when, &scope.templar())?.is_some();
                let outcome = Outcome { is_passed_over: is_skipped, ..Outcome::default() };
                let hosts = if is_per_host { std::slice::from_ref(host) } else { &all };
                passing::note_passed(&info.source, hosts, !is_per_host, outcome);
                if is_skipped {
                    report_skipped(batch, meta, info, host);
                }
                is_skipped
            }
        };
        if is_skipped {
            continue;
        }
        if recorded.is_none()
            && let Some(outcome) = outcome_of(meta, &host.name)
        {
            batch.run.emit(Event::Verbose(&format!("META: {outcome}")));
        }
        match meta {
            Noop => {}
            FlushHandlers if task.inherited.in_handler => {
                let error = Diagnostic::new("flush_handlers cannot be used as a handler");
                return Err(error.at(task.origin).hint("Move it to the tasks."));
            }
            FlushHandlers => flushing.push(*host),
            RefreshInventory => {
                batch.settings.refresh_inventory(batch.run)?;
                batch.end_hosts_gone_from_inventory();
            }
            ClearFacts if recorded.is_some() => {
                batch.hosts.iter().for_each(|host| batch.run.store.restore_vars(&host.name, |it| it.forget_facts()))
            }
            ClearFacts => batch.hosts.iter().for_each(|host| batch.run.store.forget_facts(&host.name)),
            ClearHostErrors => {
                for host in &batch.hosts {
                    batches::note_cleared(batch, host);
                    batch.run.failed.lock().remove(&host.name);
                    batch.run.unreachable.lock().remove(&host.name);
                    host.state().clear_errors();
                }
            }
            EndRole => host.state().leaving_role = task.inherited.role().map(|role| role.identity.clone()),
            EndHost => {
                host.state().ending = Ending::Ended;
                batch.note_hosts_changed();
            }
            EndBatch => batch.end_for_all(),
            EndPlay => {
                batch.end_for_all();
                let mut sequel = batch.sequel.lock();
                *sequel = Sequel::NextPlay.max(*sequel);
            }
            ResetConnection if recorded.is_some() => {}
            ResetConnection => {
                let destination = Destination::new(batch, task, &host.name, &scope, &Map::new())?;
                // The host's next task fails if its connection plugin is at fault, and the other hosts go on.
                if let Err(SessionError::Failed(error) | SessionError::Unreachable(error)) =
                    batch.run.sessions.reset(&destination.endpoint(batch, task)?)
                {
                    warn(error.context(format!("Could not reset the connection to {}", host.name)));
                }
            }
        }
    }
    Ok(flushing)
}

fn outcome_of(meta: Meta, host: &str) -> Option<String> {
    Some(match meta {
        Meta::ClearFacts => "facts cleared".into(),
        Meta::ClearHostErrors => "cleared host errors".into(),
        Meta::EndBatch => "ending batch".into(),
        Meta::EndHost => format!("ending play for {host}"),
        Meta::EndPlay => "ending play".into(),
        Meta::EndRole => return None,
        Meta::FlushHandlers => format!("triggered running handlers for {host}"),
        Meta::Noop => "noop".into(),
        Meta::RefreshInventory => "inventory successfully refreshed".into(),
        Meta::ResetConnection => "reset connection".into(),
    })
}

/// A skipped `meta` task is shown, but not counted.
fn report_skipped(batch: &Batch, meta: Meta, info: &TaskInfo, host: &BatchHost) {
    let (action, name) = (meta.name(), &host.name);
    let consequence = match meta {
        Meta::FlushHandlers => format!("not running handlers for {name}"),
        Meta::EndHost | Meta::EndRole => format!("continuing execution for {name}"),
        Meta::EndBatch => "continuing current batch".into(),
        Meta::ClearFacts => format!("not clearing facts and fact cache for {name}"),
        Meta::ClearHostErrors => format!("not clearing host error state for {name}"),
        _ => "continuing play".into(),
    };
    let reason = format!("{action} conditional evaluated to False, {consequence}");
    batch.run.emit(Event::Verbose(&format!("META: {reason}")));
    let message = if meta == Meta::EndHost { reason.replacen("False", "false", 1) } else { action.into() };
    batch.run.emit(Event::Result(&HostResult {
        task: info,
        host: &host.name,
        delegate: None,
        status: Status::Skipped,
        result: Map::new().with("changed", false).with("msg", message).with("skip_reason", reason),
        error: None,
        label: None,
        is_summary: false,
        ignored: false,
        is_rescued: false,
        always_shown: false,
        diff: false,
        details: None,
        is_censored: false,
    }));
}
