//! `serial` on a block.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::Value;

use super::{apart, is_skipped, items};
use crate::executor::batch::Batch;
use crate::executor::event::Event;
use crate::executor::host::{BatchHost, Recovery, hosts_where};
use crate::executor::play_settings::batch_size;
use crate::executor::{failures, flow};
use crate::inventory::name_value;
use crate::playbook::{Block, Task, keywords};

pub fn run(batch: &Batch, block: &Block, head: &Arc<Task>, hosts: &[&BatchHost], recovery: Recovery) -> Result<()> {
    require_lockstep(batch, head)?;
    batch.refresh_host_lists();
    let (serial, mut first) = (&head.keywords.serial, None);
    for host in hosts {
        if first.is_none() && !is_skipped(batch, head, host)? {
            first = Some(host);
        }
    }
    let read = |host: &&BatchHost| serial.get(&batch.scope(&head.inherited, Some(&host.name))?.into_templar());
    let sizes = keywords::items(&first.map_or(Ok(None), read)?.unwrap_or_default());
    let mut done = 0;
    for index in 0.. {
        let size = batch_size(&sizes, index, hosts.len()).map_err(|error| error.at(serial.origin()))?;
        let (earlier, rest) = hosts.split_at(done);
        let now = hosts_where(&rest[..size.min(rest.len())], |state| state.is_active());
        let mut judged = Vec::new();
        for host in &now {
            judged.extend((!is_skipped(batch, head, host)?).then_some(*host));
        }
        let names: Value = now.iter().map(|host| name_value(host.name.clone())).collect();
        let own = block.changed(&|inherited| inherited.set_batch(&names));
        apart(batch, head, &now, None, || items::run(batch, &own, &now, recovery))?;
        done += size;
        if batch.run.interrupt.is_raised() {
            break;
        } else if has_failed(batch, &judged) || now.iter().any(|host| host.state().has_fatal_failure) {
            return stop(batch, head, earlier, &now, recovery);
        } else if done >= hosts.len() {
            break;
        }
    }
    Ok(())
}

/// It is also asked before a play starts, for the blocks that are known by then.
pub fn require_lockstep(batch: &Batch, head: &Task) -> Result<()> {
    if head.keywords.serial.written().is_some() && !batch.in_lockstep() {
        let error =
            Diagnostic::parse("'serial' on a block needs the linear strategy.").at(head.keywords.serial.origin());
        return Err(error.hint("'throttle' limits the hosts in each task."));
    }
    Ok(())
}

fn stop(batch: &Batch, head: &Arc<Task>, earlier: &[&BatchHost], now: &[&BatchHost], recovery: Recovery) -> Result<()> {
    // As on a play, the batches that have succeeded get their handlers.
    if !recovery.has_rescue {
        let well = hosts_where(earlier, |state| state.is_active());
        apart(batch, head, &well, None, || flow::flush_handlers(batch, &well, recovery))?;
    }
    if batch.hosts.iter().any(|host| host.is_active()) {
        let names = Vec::from_iter(now.iter().map(|host| &*host.name)).join(", ");
        let warning = Diagnostic::new(format!("The batch of {names} has failed, so no other host goes on."));
        warn(warning.at(head.keywords.serial.origin()));
        if !recovery.has_rescue && !recovery.has_always {
            batch.run.emit(Event::NoHostsRemaining);
        }
    }
    now.iter()
        .find(|host| !host.is_active())
        .map_or(Ok(()), |failed| failures::drag_along(batch, head, failed, recovery))
}

/// As on a play: all its hosts are lost, or more have failed than `max_fail_percentage` allows.
fn has_failed(batch: &Batch, hosts: &[&BatchHost]) -> bool {
    let failed = hosts_where(hosts, |state| state.is_failing()).len();
    let is_too_many = |percentage: f64| failed as f64 / hosts.len() as f64 > percentage / 100.0;
    let lost = hosts_where(hosts, |state| state.is_failing() || !state.is_reachable()).len();
    lost > 0 && (lost == hosts.len() || batch.settings.max_fail_percentage.is_some_and(is_too_many))
}
