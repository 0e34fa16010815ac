//! The `meta` actions, which steer the run itself and never reach a host.

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::Map;
use transport::session::SessionError;

use super::batch::{Batch, Sequel};
use super::event::{Event, HostResult, Status, TaskInfo};
use super::host::{BatchHost, Ending};
use super::task::{Destination, first_unmet};
use crate::playbook::Meta;

/// Gives the hosts that are to flush their handlers now.
pub fn run<'a>(batch: &Batch, meta: Meta, info: &TaskInfo, hosts: &[&'a BatchHost]) -> Result<Vec<&'a BatchHost>> {
    use Meta::*;
    let task = &*info.source;
    let is_per_host = matches!(meta, Noop | ResetConnection | EndHost | EndRole | FlushHandlers);
    let is_unconditional = matches!(meta, Noop | RefreshInventory | ResetConnection);
    if is_unconditional && !task.keywords.when.is_empty() {
        warn(Diagnostic::new(format!("{} task does not support when conditional", meta.name())).at(task.origin));
    }
    let mut flushing = Vec::new();
    for host in if is_per_host { hosts } else { &hosts[..1] } {
        batch.run.emit(Event::TaskStarted(info));
        let scope = batch.scope(&task.inherited, Some(&host.name))?;
        if !is_unconditional && first_unmet(&task.keywords.when, &scope.templar())?.is_some() {
            report_skipped(batch, meta, info, host);
            continue;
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
            ClearFacts => batch.hosts.iter().for_each(|host| batch.run.store.forget_facts(&host.name)),
            ClearHostErrors => {
                for host in &batch.hosts {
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
        always_shown: false,
        diff: false,
        details: None,
        is_censored: false,
    }));
}
