//! `retries`, `delay` and `until` on a block, which repeat its body.
//!
//! A failure in any attempt but the last is handled like one that a `rescue` follows, and counts as rescued.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result};

use super::{apart, fail, is_skipped};
use crate::action::local::{Console, Done};
use crate::executor::batch::Batch;
use crate::executor::event::{Event, Progress};
use crate::executor::host::{BatchHost, HostState, Recovery, hosts_where};
use crate::executor::interrupt::seconds;
use crate::executor::results::TaskResult;
use crate::executor::task::{Schedule, describe, first_unmet};
use crate::executor::upcoming::Upcoming;
use crate::executor::{failures, flow};
use crate::playbook::{Step, Task};

struct Attempts<'a> {
    batch: &'a Batch<'a>,
    head: &'a Arc<Task>,
    body: &'a [Step],
    /// For a failure that stands.
    recovery: Recovery,
}

pub fn is_repeated(head: &Task) -> bool {
    head.keywords.retries.written().is_some() || !head.keywords.until.is_empty()
}

pub fn run(batch: &Batch, head: &Arc<Task>, body: &[Step], hosts: &[&BatchHost], recovery: Recovery) -> Result<()> {
    let attempts = Attempts { batch, head, body, recovery };
    let (mut pending, mut failed) = (Vec::new(), Vec::new());
    for host in hosts_where(hosts, |state| state.is_active()) {
        match Schedule::read(head, &attempts.templar(host)?) {
            Ok(schedule) => pending.push((host, schedule)),
            Err(_) if is_skipped(batch, head, host)? => pending.push((host, Schedule::default())),
            Err(error) => failed.push(fail(batch, head, host, error, recovery).map(|()| host)?),
        }
    }
    failures::weigh(batch, head, &failed, false, recovery)?;
    for attempt in 0.. {
        let mut again = Vec::new();
        for is_last in [false, true] {
            let own =
                pending.iter().filter(|(host, schedule)| host.is_active() && (attempt >= schedule.retries) == is_last);
            let hosts = Vec::from_iter(own.map(|(host, _)| *host));
            let work = || attempts.make(attempt as usize, &hosts, is_last).map(|hosts| again.extend(hosts));
            apart(batch, head, &hosts, is_last.then_some(recovery), work)?;
        }
        pending.retain(|(host, _)| again.iter().any(|other| std::ptr::eq(*other, *host)));
        let mut delay = 0.0;
        for (host, schedule) in pending.iter().filter(|(host, _)| !host.journal.lock().is_behind()) {
            let (info, result) = (describe(batch, head, &attempts.templar(host)?), TaskResult::from(Done::default()));
            let left = (schedule.retries - attempt - 1).max(0);
            batch.run.emit(Event::Progress(&result.report(&info, &host.name), Progress::Retrying { left }));
            delay = schedule.delay.max(delay);
        }
        if pending.is_empty() || !batch.run.sleep(seconds(delay)) {
            break;
        }
    }
    Ok(())
}

impl Attempts<'_> {
    fn templar(&self, host: &BatchHost) -> Result<jinja::Templar> {
        Ok(self.batch.scope(&self.head.inherited, Some(&host.name))?.into_templar())
    }

    /// Gives the hosts that are to make another one.
    fn make<'h>(&self, attempt: usize, hosts: &[&'h BatchHost], is_last: bool) -> Result<Vec<&'h BatchHost>> {
        let (batch, until) = (self.batch, &self.head.keywords.until);
        let (mut before, mut again, mut failed) = (Vec::new(), Vec::new(), Vec::new());
        for host in hosts {
            let is_skipped = is_skipped(batch, self.head, host)?;
            // An attempt in which every task is skipped would pass for a success.
            if is_skipped && attempt > 0 {
                let error =
                    Diagnostic::new("The block has not succeeded, and its 'when' now keeps it from another attempt.");
                fail(batch, self.head, host, error.at(self.head.keywords.when.origin()), self.recovery)?;
                failed.push(*host);
                continue;
            }
            let mut state = host.state();
            let inner = state.iterations.enter(attempt);
            before.push((
                *host,
                is_skipped,
                std::mem::replace(&mut state.iterations, inner),
                state.handlers_started.len(),
            ));
        }
        let recovery = Recovery { has_rescue: self.recovery.has_rescue || !is_last, ..self.recovery };
        flow::run_steps(batch, self.body, hosts, recovery, &Upcoming::Unknown)?;
        batch.run.refresh_hostvars();
        for (host, is_skipped, iterations, earlier_handlers) in before {
            // The tasks that have notified them will change nothing the next time.
            let mut repeat = |state: &mut HostState| {
                state.handlers_due.extend(state.handlers_started.drain(earlier_handlers..));
                again.push(host);
            };
            let mut state = host.state();
            state.iterations = iterations;
            if !is_last && state.is_present() && state.is_failing() {
                state.enter_rescue();
                batch.note_hosts_changed();
                repeat(&mut state);
                continue;
            } else if is_skipped || !state.is_active() || state.cursor.is_some() || batch.run.interrupt.is_raised() {
                continue;
            }
            drop(state);
            let error = match first_unmet(until, &self.templar(host)?) {
                Ok(None) => continue,
                Ok(Some(_)) if !is_last || self.is_resumed_here(host) => {
                    repeat(&mut host.state());
                    continue;
                }
                Ok(Some(_)) => Diagnostic::new(format!("The condition still did not hold after {attempt} retries."))
                    .at(until.origin()),
                Err(error) => error.context("An 'until' expression failed"),
            };
            fail(batch, self.head, host, error, self.recovery)?;
            failed.push(host);
        }
        failures::weigh(batch, self.head, &failed, false, self.recovery)?;
        Ok(again)
    }

    /// Whether an earlier run has given up here. A resumed run then makes one more attempt.
    fn is_resumed_here(&self, host: &BatchHost) -> bool {
        let (is_replaying, journal) = (host.state().is_replaying, host.journal.lock());
        let is_in_body = |path: &str| Step::find(self.body, &|task| task.path.to_string() == path).is_some();
        is_replaying
            && !journal.earlier.is_done
            && journal.ahead().first().is_none_or(|next| is_in_body(&next.task.path))
    }
}
