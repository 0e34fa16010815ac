//! Loads what `include_tasks` and `include_role` ask for, once for all hosts that ask for the same.

use std::collections::HashMap;
use std::sync::Arc;

use base::diagnostic::{Kind, Result};
use base::value::{Map, Value};

use super::batch::Batch;
use super::flow::Recovery;
use super::job::Finished;
use super::member::{BatchHost, Cursor};
use super::results::TaskResult;
use super::strategy::Strategy;
use super::{Event, TaskInfo};
use crate::action::local::Done;
use crate::inventory::Name;
use crate::playbook::Step;
use crate::playbook::{Loaded, Loader, RoleArgs, Task, TaskFileArgs};

#[derive(Clone, PartialEq)]
pub enum IncludeArgs {
    Tasks(TaskFileArgs),
    Role(RoleArgs),
}

#[derive(Clone)]
pub struct Inclusion {
    pub request: IncludeArgs,
    /// The loop's variables.
    pub item: Map,
    /// Of its item, in this host's list.
    pub index: Option<usize>,
    pub label: Option<String>,
    pub no_log: bool,
}

/// A host that asked for an include, with the index of its item.
type Asker<'a> = (&'a BatchHost, Option<usize>);
pub type Included<'a> = Vec<(Arc<Loaded>, Vec<Asker<'a>>)>;

/// A host that asks for the same thing twice gets it twice.
fn group<'a, 'b>(hosts: &[&'a BatchHost], finished: &'b [Finished]) -> Vec<(&'b Inclusion, Vec<Asker<'a>>)> {
    let mut groups: Vec<(&Inclusion, Vec<Asker>)> = Vec::new();
    let mut by_item: HashMap<Value, Vec<usize>> = HashMap::new();
    for (host, finished) in hosts.iter().zip(finished) {
        for inclusion in &finished.inclusions {
            let candidates = by_item.entry(inclusion.item.clone().into()).or_default();
            let fits = |(known, members): &(&Inclusion, Vec<Asker>)| {
                known.request == inclusion.request && !members.last().is_some_and(|last| std::ptr::eq(last.0, *host))
            };
            match candidates.iter().find(|index| fits(&groups[**index])) {
                Some(index) => groups[*index].1.push((host, inclusion.index)),
                None => {
                    candidates.push(groups.len());
                    groups.push((inclusion, vec![(host, inclusion.index)]));
                }
            }
        }
    }
    groups
}

impl Batch<'_> {
    pub fn load_includes<'a>(
        &self,
        task: &Task,
        info: &TaskInfo,
        hosts: &[&'a BatchHost],
        finished: &[Finished],
        place: Recovery,
    ) -> Result<Included<'a>> {
        let mut included = Vec::new();
        for (inclusion, hosts) in group(hosts, finished) {
            let loader = Loader::new(self.vars.read().clone());
            let (what, loaded, rescuable) = match &inclusion.request {
                IncludeArgs::Tasks(request) => {
                    (request.path.to_string_lossy(), loader.include_tasks(task, request, &inclusion.item), true)
                }
                IncludeArgs::Role(request) => {
                    (request.name().into(), loader.include_role(task, request, &inclusion.item), request.rescuable)
                }
            };
            match loaded.and_then(|loaded| Step::require_tags(&loaded.steps).map(|()| loaded)) {
                Ok(loaded) => {
                    self.run.note_tags(&loaded.steps);
                    let names: Vec<Name> = hosts.iter().map(|(host, _)| host.name.clone()).collect();
                    names.iter().for_each(|name| self.run.stats.lock().of(name).ok += 1);
                    self.run.emit(Event::Included {
                        task: info,
                        what: &base::diagnostic::secrets::hide_distinct(&what),
                        hosts: &names,
                        label: inclusion.label.as_deref(),
                    });
                    loaded.roles.iter().for_each(|(role, public)| self.vars.write().add_role(role, *public));
                    self.add_handlers(&loaded.handlers)?;
                    included.push((Arc::new(loaded), hosts));
                }
                Err(error) if error.kind() == Kind::Parse || !rescuable => return Err(error.with_kind(Kind::Parse)),
                Err(error) => {
                    let outcome =
                        TaskResult { no_log: inclusion.no_log, ..Done::failure(error.at(task.origin)).into() };
                    for (host, _) in hosts {
                        self.fail(host, task, &outcome.result, place);
                        // Ansible counts this as a failure even where a rescue follows.
                        self.run.stats.lock().of(&host.name).failed += 1;
                        self.run.emit(Event::Result(&outcome.report(info, &host.name)));
                    }
                }
            }
        }
        if self.strategy == Strategy::Free && !included.is_empty() {
            self.turns.pass();
        }
        Ok(included)
    }

    pub fn run_included(&self, task: &Task, included: Included, place: Recovery) -> Result<()> {
        let after_include = Cursor::After(task.path.clone());
        for (loaded, askers) in &included {
            let hosts: Vec<&BatchHost> = askers.iter().map(|(host, _)| *host).collect();
            let outer: Vec<_> = hosts.iter().map(|host| host.state().iterations.clone()).collect();
            for ((host, index), outer) in askers.iter().zip(&outer) {
                if let Some(index) = index {
                    host.state().iterations = outer.enter(*index);
                }
            }
            self.run_steps(&loaded.steps, &hosts, place)?;
            for (host, outer) in hosts.iter().zip(outer) {
                let mut state = host.state();
                let inner = std::mem::replace(&mut state.iterations, outer);
                if state.unreachable {
                    let cursor = state.lost_at.replace(after_include.clone()).filter(|cursor| *cursor != after_include);
                    state.unfinished.push((loaded.clone(), inner, cursor));
                }
            }
        }
        Ok(())
    }
}
