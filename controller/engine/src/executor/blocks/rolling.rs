//! `serial` on a block.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::Value;

use super::{apart, items};
use crate::executor::batch::Batch;
use crate::executor::event::Event;
use crate::executor::failures;
use crate::executor::host::{BatchHost, Recovery, hosts_where};
use crate::executor::play_settings::batch_size;
use crate::inventory::name_value;
use crate::playbook::{Block, Task, keywords};

pub fn run(batch: &Batch, block: &Block, head: &Arc<Task>, hosts: &[&BatchHost], recovery: Recovery) -> Result<()> {
    let serial = &head.keywords.serial;
    if !batch.in_lockstep() {
        let error = Diagnostic::parse("'serial' on a block needs the linear strategy.").at(serial.origin());
        return Err(error.hint("'throttle' limits the hosts in each task."));
    }
    let Some(first) = hosts.first() else { return Ok(()) };
    batch.refresh_host_lists();
    let sizes = keywords::items(
        &serial.get(&batch.scope(&head.inherited, Some(&first.name))?.into_templar())?.unwrap_or_default(),
    );
    let mut rest = hosts;
    for index in 0.. {
        let size = batch_size(&sizes, index, hosts.len()).map_err(|error| error.at(serial.origin()))?;
        let (now, later) = rest.split_at(size.min(rest.len()));
        let now = hosts_where(now, |state| state.is_active());
        let names: Value = now.iter().map(|host| name_value(host.name.clone())).collect();
        let own = block.changed(&|inherited| inherited.set_batch(&names));
        apart(batch, head, &now, Some(recovery), || items::run(batch, &own, &now, recovery))?;
        let has_failed = !batch.run.interrupt.is_raised() && has_failed(batch, &now);
        if has_failed && batch.hosts.iter().any(|host| host.is_active()) {
            let names = Vec::from_iter(now.iter().map(|host| &*host.name)).join(", ");
            warn(
                Diagnostic::new(format!("The batch of {names} has failed, so no other host goes on."))
                    .at(serial.origin()),
            );
            if !recovery.has_rescue && !recovery.has_always {
                batch.run.emit(Event::NoHostsRemaining);
            }
        }
        failures::drag_along(batch, head, has_failed, recovery);
        rest = later;
        if rest.is_empty() || has_failed || batch.run.interrupt.is_raised() {
            break;
        }
    }
    Ok(())
}

/// As on a play: all its hosts are lost, or more have failed than `max_fail_percentage` allows.
fn has_failed(batch: &Batch, hosts: &[&BatchHost]) -> bool {
    let failed = hosts_where(hosts, |state| state.is_failing()).len();
    let is_too_many = |percentage: f64| failed as f64 / hosts.len() as f64 > percentage / 100.0;
    let lost = hosts_where(hosts, |state| state.is_failing() || !state.is_reachable()).len();
    lost > 0 && (lost == hosts.len() || batch.settings.max_fail_percentage.is_some_and(is_too_many))
}
