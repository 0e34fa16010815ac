//! Loads what `include_tasks` and `include_role` ask for, once for all hosts that ask for the same.

use std::collections::HashMap;
use std::sync::Arc;

use base::diagnostic::{DiagnosticKind, Result, secrets};
use base::value::Value;

use super::batch::Batch;
use super::event::{Event, TaskInfo};
use super::host::{BatchHost, Recovery};
use super::results::{IncludeArgs, Inclusion, TaskResult};
use super::strategy::Strategy;
use super::{failures, notifications};
use crate::action::local::Done;
use crate::inventory::Name;
use crate::playbook::{Loaded, Loader, Step};

/// Steps that were loaded, and the hosts that are to run them.
pub struct Included<'a> {
    pub loaded: Arc<Loaded>,
    pub hosts: Vec<&'a BatchHost>,
    /// For each host, the index that the item has in its own loop.
    pub indexes: Vec<Option<usize>>,
}

/// The hosts that ask for the same file or role with the same item.
struct SharedInclusion<'a, 'b> {
    inclusion: &'b Inclusion,
    hosts: Vec<&'a BatchHost>,
    indexes: Vec<Option<usize>>,
}

/// `inclusions` holds what each of `hosts` asks for. A host whose include cannot be loaded fails.
pub fn load<'a>(
    batch: &Batch,
    info: &TaskInfo,
    hosts: &[&'a BatchHost],
    inclusions: &[Vec<Inclusion>],
    recovery: Recovery,
) -> Result<Vec<Included<'a>>> {
    let (run, task, mut included) = (batch.run, &*info.source, Vec::new());
    for SharedInclusion { inclusion, hosts, indexes } in group(hosts, inclusions) {
        let loader = Loader::new(batch.vars.read().clone());
        let (what, loaded, rescuable) = match &inclusion.args {
            IncludeArgs::Tasks(args) => {
                (args.path.to_string_lossy(), loader.include_tasks(task, args, &inclusion.item), true)
            }
            IncludeArgs::Block => continue,
            IncludeArgs::Role(args) => {
                (args.name().into(), loader.include_role(task, args, &inclusion.item), args.rescuable)
            }
        };
        match loaded.and_then(|loaded| Step::require_tags(&loaded.steps).map(|()| loaded)) {
            Ok(loaded) => {
                run.note_tags(&loaded.steps);
                let fresh = hosts.iter().filter(|host| !host.state().is_replaying);
                let names: Vec<Name> = fresh.map(|host| host.name.clone()).collect();
                for name in &names {
                    run.stats.lock().of(name).ok += 1;
                }
                let (what, label) = (&secrets::hide_distinct(&what), inclusion.label.as_deref());
                let item = (!inclusion.no_log).then_some(&inclusion.item);
                if !names.is_empty() {
                    run.emit(Event::Included { task: info, what, hosts: &names, label, item, steps: &loaded.steps });
                }
                for (role, public) in &loaded.roles {
                    batch.vars.write().add_role(role, *public);
                }
                notifications::add_handlers(batch, &loaded.handlers)?;
                included.push(Included { loaded: Arc::new(loaded), hosts, indexes });
            }
            Err(error) if !rescuable => {
                return Err(error.with_kind(DiagnosticKind::Parse).context("Could not include role"));
            }
            Err(error) if error.kind() == DiagnosticKind::Parse || error.is_past_limit() => {
                return Err(error.with_kind(DiagnosticKind::Parse));
            }
            Err(error) => {
                let failure = TaskResult { no_log: inclusion.no_log, ..Done::failure(error.at(task.origin)).into() };
                for host in hosts {
                    failures::fail(batch, host, task, &failure.fields, recovery);
                    // Ansible counts this as a failure even where a rescue follows.
                    run.stats.lock().of(&host.name).failed += 1;
                    run.emit(Event::Result(&failure.report(info, &host.name)));
                }
            }
        }
    }
    if batch.strategy == Strategy::Free && !included.is_empty() {
        batch.turns.pass();
    }
    Ok(included)
}

/// A host that asks for the same thing twice gets it twice.
fn group<'a, 'b>(hosts: &[&'a BatchHost], inclusions: &'b [Vec<Inclusion>]) -> Vec<SharedInclusion<'a, 'b>> {
    let mut groups: Vec<SharedInclusion> = Vec::new();
    let mut by_item: HashMap<Value, Vec<usize>> = HashMap::new();
    for (host, inclusions) in hosts.iter().zip(inclusions) {
        // A host that is being replayed keeps to the order in which it ran them.
        let (keeps_order, mut earliest) = (host.state().is_replaying, 0);
        for inclusion in inclusions {
            let candidates = by_item.entry(inclusion.item.clone().into()).or_default();
            let fits = |group: &SharedInclusion| {
                group.inclusion.args == inclusion.args
                    && !group.hosts.last().is_some_and(|last| std::ptr::eq(*last, *host))
            };
            let found = candidates.iter().copied().find(|index| *index >= earliest && fits(&groups[*index]));
            let found = found.unwrap_or(groups.len());
            earliest = if keeps_order { found } else { 0 };
            if found == groups.len() {
                candidates.push(found);
                groups.push(SharedInclusion { inclusion, hosts: Vec::new(), indexes: Vec::new() });
            }
            groups[found].hosts.push(host);
            groups[found].indexes.push(inclusion.index);
        }
    }
    groups
}
