//! `--fail-on-change`. Its exit code 0 is taken to mean that the hosts are as described, so a run that has looked at
//! nothing must not give it.

use std::sync::atomic::{AtomicBool, Ordering};

use base::diagnostic::{Diagnostic, Result, warn};
use engine::executor::{Coverage, Event, EventListener};
use engine::playbook::TagFilter;
use engine::vars::Store;
use parking_lot::Mutex;

use super::{CommandStatus, bad_options};

const CHANGED: CommandStatus = 6;

/// How many of a task's hosts are named.
const NAMED_HOSTS: usize = 5;

#[derive(Default)]
pub struct Drift {
    has_changed: AtomicBool,
    coverage: Mutex<Coverage>,
}

impl EventListener for Drift {
    fn observe(&self, event: &Event) {
        match event {
            Event::Result(report) if report.has_changed() => self.has_changed.store(true, Ordering::Relaxed),
            Event::Recap(stats) => self.coverage.lock().clone_from(&stats.coverage),
            _ => {}
        }
    }
}

impl Drift {
    /// The exit code of a run that would otherwise end with `status`.
    pub fn conclude(self, status: CommandStatus, store: &Store) -> Result<CommandStatus> {
        let coverage = self.coverage.into_inner();
        warn_of_unjudged(&coverage);
        if status != 0 {
            return Ok(status);
        }
        require_hosts(&coverage, store)?;
        require_tasks(&coverage, store)?;
        Ok(if self.has_changed.into_inner() { CHANGED } else { 0 })
    }
}

fn unmatched(what: impl std::fmt::Display) -> Diagnostic {
    bad_options(format!("--fail-on-change cannot vouch for this run: {what}."))
}

fn require_hosts(coverage: &Coverage, store: &Store) -> Result<()> {
    let inventory = store.inventory();
    let limit = store.inputs.limit.clone().unwrap_or_default();
    for (mut terms, place) in [(limit, "--limit"), (Vec::from_iter(coverage.host_terms.clone()), "a play's 'hosts'")] {
        terms.retain(|term| !term.starts_with('!'));
        if let Some(term) = inventory.select(&terms)?.unmatched.first() {
            let error = unmatched(format!("no host matched '{term}' in {place}"));
            return Err(error.suggest(term, inventory.group_names().chain(inventory.host_names())));
        }
    }
    // A play for localhost runs without an inventory, and says nothing of the hosts that `all` was meant for.
    let lacks_inventory = coverage.has_play_without_hosts && inventory.host_names().next().is_none();
    if lacks_inventory || !coverage.has_play_with_hosts {
        return Err(unmatched("no host matched").hint("Check the inventory, the plays' 'hosts' and --limit."));
    }
    Ok(())
}

fn require_tasks(coverage: &Coverage, store: &Store) -> Result<()> {
    if let Some(tag) = TagFilter::new(store.config()).named().find(|tag| !coverage.tags.contains(*tag)) {
        return Err(unmatched(format!("no task matched the tag '{tag}'")).suggest(tag, &coverage.tags));
    }
    if !coverage.has_selected_task {
        return Err(unmatched("no task matched").hint("Check --tags, --skip-tags and --start-at-task."));
    }
    Ok(())
}

fn warn_of_unjudged(coverage: &Coverage) {
    if coverage.unjudged.is_empty() {
        return;
    }
    let mut message = "Check mode could not judge these tasks, so a real run may change more:".to_owned();
    for ((origin, title), hosts) in &coverage.unjudged {
        let place = origin.map(|origin| format!(" ({})", origin.file_and_line())).unwrap_or_default();
        let named: Vec<&str> = hosts.iter().take(NAMED_HOSTS).map(|host| &**host).collect();
        message += &format!("\n  {title}{place} on {}", named.join(", "));
        if hosts.len() > NAMED_HOSTS {
            message += &format!(" and {} more", hosts.len() - NAMED_HOSTS);
        }
    }
    warn(
        Diagnostic::new(message)
            .hint("Give a command 'creates' or 'removes', or 'check_mode: false' if it only reads."),
    );
}
