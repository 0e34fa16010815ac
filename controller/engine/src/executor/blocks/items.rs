//! A loop on a block. Hosts go through their first items, then their second, and share a run where the item is the same.

use std::sync::Arc;

use base::diagnostic::Result;
use base::value::Value;
use indexmap::IndexMap;

use super::{apart, fail, is_skipped};
use crate::action::local::Console;
use crate::executor::batch::Batch;
use crate::executor::dispatch::{self, Dispatched};
use crate::executor::event::{Event, TaskInfo};
use crate::executor::host::{BatchHost, Cursor, Recovery, hosts_where};
use crate::executor::includes::Included;
use crate::executor::interrupt::seconds;
use crate::executor::results::Inclusion;
use crate::executor::task::{describe, first_unmet};
use crate::executor::upcoming::Upcoming;
use crate::executor::{failures, flow};
use crate::playbook::{Block, BlockHead, Loaded, Step};

/// Runs the block once if it has no loop.
pub fn run(batch: &Batch, block: &Block, hosts: &[&BatchHost], recovery: Recovery) -> Result<()> {
    let Some(head) = block.head.as_ref().filter(|head| head.task.repetition.is_some()) else {
        return flow::run_block(batch, block, hosts, recovery, &Upcoming::Unknown);
    };
    // A host that is to join in at a task inside needs the items too.
    let is_inside = |cursor: &Cursor| block.sections().iter().any(|steps| Step::contains(steps, cursor.path()));
    let hosts =
        hosts_where(hosts, |state| state.cursor.as_ref().is_some_and(is_inside) || state.reaches(&head.task.path));
    let Dispatched::Items(mut lists) = dispatch::run_task(batch, &head.task, &hosts, recovery, &Upcoming::Unknown)?
    else {
        return Ok(());
    };
    for host in &hosts {
        host.state()
            .cursor
            .take_if(|_| !lists.iter().any(|(other, items)| std::ptr::eq(*other, *host) && !items.is_empty()));
    }
    for round in 0.. {
        // One that was lost goes through them without running anything, and so keeps them for `clear_host_errors`.
        lists.retain(|(host, items)| round < items.len() && (host.is_active() || !host.state().is_reachable()));
        if lists.is_empty() || batch.run.interrupt.is_raised() {
            break;
        }
        let mut groups: IndexMap<String, (&Inclusion, Vec<&BatchHost>)> = IndexMap::new();
        for (host, items) in &lists {
            // As text, 1 is not true, and the order of keys counts.
            groups
                .entry(Value::from(items[round].item.clone()).repr())
                .or_insert((&items[round], Vec::new()))
                .1
                .push(host);
        }
        let mut breaking = Vec::new();
        for (item, hosts) in groups.into_values() {
            let work = || run_item(batch, block, item, round, &hosts, recovery).map(|done| breaking.extend(done));
            apart(batch, &head.task, &hosts, Some(recovery), work)?;
        }
        lists.retain(|(host, _)| !breaking.iter().any(|other| std::ptr::eq(*other, *host)));
    }
    Ok(())
}

/// Gives the hosts for which `break_when` ends the loop.
fn run_item<'a>(
    batch: &Batch,
    block: &Block,
    item: &Inclusion,
    round: usize,
    hosts: &[&'a BatchHost],
    recovery: Recovery,
) -> Result<Vec<&'a BatchHost>> {
    let mut own = block.changed(&|inherited| inherited.add_item(&item.item));
    let Some(BlockHead { task: head, pause, break_when }) = own.head.as_mut().map(BlockHead::take_loop) else {
        return Ok(Vec::new());
    };
    let templar = |host: &BatchHost| batch.scope(&head.inherited, Some(&host.name)).map(|scope| scope.into_templar());
    let loaded = Arc::new(Loaded { steps: vec![Step::Block(own)], ..Loaded::default() });
    let fresh = Vec::from_iter(hosts.iter().filter(|host| host.is_active() && !host.journal.lock().is_behind()));
    if let Some(first) = fresh.first() {
        if round > 0 && !batch.run.sleep(seconds(pause.get(&templar(first)?)?.unwrap_or(0.0))) {
            return Ok(Vec::new());
        }
        let (task, names) =
            (&describe(batch, &head, &templar(first)?), Vec::from_iter(fresh.iter().map(|it| it.name.clone())));
        // Under the same banner as the head's own.
        let task = &TaskInfo { source: block.looped_head().unwrap_or(&head).clone(), ..task.clone() };
        let (label, item) = (item.label.as_deref(), (!item.no_log).then_some(&item.item));
        batch.run.emit(Event::Included { task, what: "block", hosts: &names, label, item, steps: &loaded.steps });
    }
    let included = Included { loaded, hosts: hosts.to_vec(), indexes: vec![item.index; hosts.len()] };
    flow::run_included(batch, &head, &included, recovery, &Upcoming::Unknown)?;
    let (mut breaking, mut failed) = (Vec::new(), Vec::new());
    for host in hosts_where(hosts, |state| state.is_active() && !break_when.is_empty()) {
        let templar = templar(host)?;
        match first_unmet(&break_when, &templar) {
            Ok(unmet) => breaking.extend(unmet.is_none().then_some(host)),
            // The tasks of an item that is skipped have left nothing to judge.
            Err(_) if is_skipped(batch, &head, host)? => {}
            Err(error) => {
                fail(batch, &head, host, error.context("A 'break_when' expression failed"), recovery)?;
                failed.push(host);
            }
        }
    }
    failures::weigh(batch, &head, &failed, false, recovery)?;
    Ok(breaking)
}
