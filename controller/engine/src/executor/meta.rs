//! The `meta` actions.

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::Map;

use super::batch::Batch;
use super::execution::judge_conditions;
use super::flow::Recovery;
use super::member::BatchHost;
use super::target::Destination;
use super::{Event, HostResult, Status, TaskInfo};
use crate::playbook::{Meta, Task};

impl Batch<'_> {
    pub fn run_meta(
        &self,
        meta: Meta,
        task: &Task,
        info: &TaskInfo,
        hosts: &[&BatchHost],
        place: Recovery,
    ) -> Result<()> {
        use Meta::*;
        let is_per_host = matches!(meta, Noop | ResetConnection | EndHost | EndRole | FlushHandlers);
        let is_unconditional = matches!(meta, Noop | RefreshInventory | ResetConnection);
        if is_unconditional && !task.keywords.when.is_empty() {
            warn(Diagnostic::new(format!("{} task does not support when conditional", meta.name())).at(task.origin));
        }
        let mut flushing = Vec::new();
        for host in if is_per_host { hosts } else { &hosts[..1] } {
            self.run.emit(Event::TaskStarted(info));
            let scope = self.scope(&task.inherited, Some(&host.name))?;
            if !is_unconditional && judge_conditions(&task.keywords.when, &scope.templar())?.is_some() {
                self.report_skipped_meta(meta, info, host);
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
                    self.run.refresh_inventory(self.plan)?;
                    self.drop_unlisted_hosts();
                }
                ClearFacts => self.members.iter().for_each(|member| self.run.store.forget_facts(&member.name)),
                ClearHostErrors => self.members.iter().for_each(|member| self.clear_errors(member)),
                EndRole => host.state().leaving_role = task.inherited.role().map(|role| role.identity.clone()),
                EndHost => {
                    let mut state = host.state();
                    (state.ended, state.removed) = (true, true);
                    self.note_hosts_changed();
                }
                EndBatch | EndPlay => {
                    self.end_for_all();
                    self.ending.lock().ends_play |= meta == EndPlay;
                }
                ResetConnection => {
                    let target = Destination::new(self, task, &host.name, &scope, &Map::new())?;
                    self.run.sessions.reset(&target.endpoint(self, task)?);
                }
            }
        }
        self.flush_handlers(&flushing, place)
    }

    /// A failed host goes on after the `always` that it is in or waits for. Without one it is out for this play.
    fn clear_errors(&self, host: &BatchHost) {
        self.run.failed.lock().remove(&host.name);
        let was_unreachable = self.run.unreachable.lock().remove(&host.name);
        let mut state = host.state();
        state.resumes |= was_unreachable;
        state.forgiven = true;
        if state.failing && state.finished_failing {
            (state.failing, state.finished_failing, state.ended) = (false, false, true);
        }
    }

    /// It is shown, but not counted.
    fn report_skipped_meta(&self, meta: Meta, info: &TaskInfo, host: &BatchHost) {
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
        self.run.emit(Event::Result(&HostResult {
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
        }));
    }
}
