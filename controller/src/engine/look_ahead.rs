//! Saves round trips: a request takes along those of later loop items, and those of later tasks to be observed.
//!
//! An observed answer is used once, for the very same request, and only if nothing can have changed since.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use protocol::{Json, JsonMap, Request};

use super::job::Job;
use super::strategy::Strategy;
use crate::diagnostic::trace;
use crate::session::{Call, Endpoint, SessionError};
use crate::template;

/// What others do to a host goes unnoticed for no longer than this.
const MAX_AGE: Duration = Duration::from_secs(2);
const FIRST_WINDOW: usize = 16;
const MAX_WINDOW: usize = 256;
const MAX_REST: usize = 16;

type Answered = Result<JsonMap, SessionError>;

/// Counts all that may have changed any host. Two names may be one machine, or share a disk.
#[derive(Default)]
pub struct Epoch(AtomicU64);

impl Epoch {
    pub fn advance(&self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }

    fn now(&self) -> u64 {
        self.0.load(Ordering::SeqCst) + template::effects()
    }
}

/// What one host has answered early.
#[derive(Default)]
pub struct Foresight {
    observed: Option<Observed>,
    /// The items of the current loop that have been carried out, by index.
    applied: HashMap<usize, (Request, Answered)>,
    /// How many requests were last sent to be observed, and how many of those answers were used.
    sent: usize,
    used: usize,
    misses: u32,
    /// How many requests are still to go alone.
    rest: usize,
}

struct Observed {
    endpoint: Endpoint,
    epoch: u64,
    asked: Instant,
    /// Each with its task's id.
    answers: VecDeque<(usize, Request, JsonMap)>,
}

impl Foresight {
    fn take_observed(&mut self, task: usize, endpoint: &Endpoint, request: &Request, epoch: u64) -> Option<JsonMap> {
        self.observed.take_if(|observed| observed.epoch != epoch || observed.asked.elapsed() > MAX_AGE);
        let observed = self.observed.as_mut().filter(|observed| observed.endpoint.shares_runner_with(endpoint))?;
        let index = observed.answers.iter().position(|(id, early, _)| *id == task && early == request)?;
        self.used += 1;
        observed.answers.drain(..=index).next_back().map(|(.., result)| result)
    }

    /// How many requests to take along. It grows while all answers are used, and is none for a while after a miss.
    fn next_window(&mut self) -> usize {
        let (sent, used) = (std::mem::take(&mut self.sent), std::mem::take(&mut self.used));
        if used > 0 {
            self.misses = 0;
        } else if sent > 0 {
            self.rest = MAX_REST.min((1 << self.misses.min(8)) - 1);
            self.misses += 1;
        }
        if self.rest > 0 {
            self.rest -= 1;
            return 0;
        }
        (4 * used).clamp(FIRST_WINDOW, MAX_WINDOW)
    }

    pub fn begin_loop(&mut self) {
        self.applied.clear();
    }
}

impl Job<'_> {
    /// Sends a request of a foreseeable task, unless it has been answered already.
    pub fn send_or_recall(&self, endpoint: &Endpoint, call: Call) -> Answered {
        let epoch = &self.batch.run.epoch;
        let applied = self.position.and_then(|at| self.member.foresight.lock().applied.remove(&at.index));
        match applied {
            Some((request, answer)) if request == call.request || answer.is_err() => return answer,
            // Somebody has changed a source meanwhile. This item and the later ones go again, in order, and what the
            // first requests changed is still reported.
            Some((_, first)) => {
                self.member
                    .foresight
                    .lock()
                    .applied
                    .values_mut()
                    .for_each(|(request, _)| *request = Request::default());
                let has_changed = first.is_ok_and(|result| result.get("changed") == Some(&Json::Bool(true)));
                let mut result = self.send_alone(endpoint, call)?;
                result.extend(has_changed.then(|| ("changed".to_owned(), true.into())));
                return Ok(result);
            }
            None => {}
        }
        let observed = self.member.foresight.lock().take_observed(self.task.id, endpoint, &call.request, epoch.now());
        if let Some(result) = observed {
            trace(endpoint.host(), || format!("KNOWN {} changes nothing, as was observed", call.request.module));
            return Ok(result);
        }
        // Later items that have been carried out already must not go a second time.
        let is_catching_up = self.position.is_some() && !self.member.foresight.lock().applied.is_empty();
        if endpoint.looks_ahead && !is_catching_up && self.batch.run.sessions.has_resident_runner(endpoint) {
            self.send_with_later(endpoint, call)
        } else {
            self.send_alone(endpoint, call)
        }
    }

    fn send_alone(&self, endpoint: &Endpoint, call: Call) -> Answered {
        let mode = Request { check: call.request.check, ..Request::default() };
        let answer = self.batch.run.sessions.call(endpoint, call);
        if answer.as_ref().ok().is_none_or(|result| mode.may_have_written(result)) {
            self.batch.run.epoch.advance();
        }
        answer
    }

    fn send_with_later(&self, endpoint: &Endpoint, lead: Call) -> Answered {
        let (items, reaches_next_task) = match self.position {
            // Where hosts run freely, another's task could change the variables that a later item reads.
            Some(at) if self.batch.strategy == Strategy::Linear => self.later_items(at, &lead, endpoint, MAX_WINDOW),
            Some(at) => (Vec::new(), at.index + 1 == at.items.len()),
            None => (Vec::new(), true),
        };
        let window = if reaches_next_task { self.member.foresight.lock().next_window() } else { 0 };
        let tasks = if window > 0 { self.later_tasks(endpoint, window) } else { Vec::new() };
        if items.is_empty() && tasks.is_empty() {
            return self.send_alone(endpoint, lead);
        }
        let requests = |calls: &[(usize, Call)]| -> Vec<_> {
            calls.iter().map(|(key, call)| (*key, call.request.clone())).collect()
        };
        let (lead_request, item_requests, task_requests) = (lead.request.clone(), requests(&items), requests(&tasks));
        let mut members = vec![lead];
        members.extend(items.into_iter().map(|(_, call)| call.detach()));
        for (_, mut call) in tasks {
            call.request.observe_only = true;
            members.push(call.detach());
        }

        let run = self.batch.run;
        let (epoch, asked) = (run.epoch.now(), Instant::now());
        let answer = run.sessions.call_in_convoy(endpoint, members);
        let mut foresight = self.member.foresight.lock();
        let mut results = match answer {
            Ok(results) => results.into_iter(),
            // Any of the items may have started, so none is sent again.
            Err(error) => {
                run.epoch.advance();
                foresight.applied =
                    item_requests.into_iter().map(|(index, it)| (index, (it, Err(error.clone())))).collect();
                return Err(error);
            }
        };
        let first = results.next().unwrap_or_default();
        let mut has_written = lead_request.may_have_written(&first);
        for ((index, request), result) in item_requests.into_iter().zip(results.by_ref()) {
            has_written |= request.may_have_written(&result);
            foresight.applied.insert(index, (request, Ok(result)));
        }
        if has_written {
            run.epoch.advance();
        }
        foresight.sent = task_requests.len();
        let answers = task_requests.into_iter().zip(results).map(|((id, request), result)| (id, request, result));
        foresight.observed = Some(Observed { endpoint: endpoint.clone(), epoch, asked, answers: answers.collect() });
        Ok(first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_grows_with_use_and_rests_after_misses() {
        let mut foresight = Foresight::default();
        let mut after = |used| {
            let window = foresight.next_window();
            (foresight.sent, foresight.used) = (window, window.min(used));
            window
        };
        assert_eq!([usize::MAX, usize::MAX, 0].map(&mut after), [16, 64, 256]);
        assert_eq!([0; 8].map(&mut after), [16, 0, 16, 0, 0, 0, 16, 0]);
    }
}
