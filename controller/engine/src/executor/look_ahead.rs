//! Saves round trips: a request takes along those of later loop items, and those of later tasks to be observed.
//!
//! An observed answer is used once, for the very same request, and only while [`super::freshness`] allows.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use base::diagnostic::{Diagnostic, trace};
use protocol::{Json, JsonMap, ModuleRequest, Response};
use transport::session::{BatchProgress, Call, Endpoint, RunningBatch, SessionError};

use super::freshness::{MAX_AGE, Pace};
use super::job::TaskContext;
use super::strategy::Strategy;
use crate::playbook::TaskId;

const FIRST_WINDOW: usize = 16;
const MAX_WINDOW: usize = 256;
const MAX_REST: usize = 16;

type Answered = Result<Response, SessionError>;
/// Each call with its item's index, or with its task's id.
type Calls<K> = Vec<(K, Call<'static>)>;

/// What one host has answered early.
#[derive(Default)]
pub struct Prefetch {
    observed: Option<Observed>,
    /// The items of the current loop that have been carried out and not yet reported, by index.
    applied: HashMap<usize, (ModuleRequest, Answered)>,
    under_way: Option<(RunningBatch, Expected)>,
    has_items_in_doubt: bool,
    /// Stands in for the run's own where hosts run freely.
    pace: Pace,
    /// How many requests were last sent to be observed, and how many of those answers were used.
    sent: usize,
    used: usize,
    misses: u32,
    /// How many requests are still to go alone.
    rest: usize,
}

/// What a convoy has yet to answer.
struct Expected {
    /// Each with its item's index.
    applied: VecDeque<(usize, ModuleRequest)>,
    /// Each with its task's id.
    observed: Vec<(TaskId, ModuleRequest)>,
    stamp: Stamp,
}

/// Where and when answers were asked for.
struct Stamp {
    endpoint: Endpoint,
    epoch: u64,
    asked: Instant,
    /// When the convoy's first answer came.
    arrived: Option<Instant>,
}

struct Observed {
    stamp: Stamp,
    /// Each with its task's id.
    answers: VecDeque<(TaskId, ModuleRequest, JsonMap)>,
}

impl Prefetch {
    fn take_observed(&mut self, task: &TaskId, endpoint: &Endpoint, request: &ModuleRequest) -> Option<JsonMap> {
        let observed =
            self.observed.as_mut().filter(|observed| observed.stamp.endpoint.shares_runner_with(endpoint))?;
        let index = observed.answers.iter().position(|(id, early, _)| id == task && early == request)?;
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
}

impl TaskContext<'_> {
    /// Sends a request of a foreseeable task, unless it has been answered already.
    pub fn send_or_recall(&self, endpoint: &Endpoint, call: Call) -> Answered {
        let applied = self.position.and_then(|at| self.take_applied(at.index));
        match applied {
            Some((request, answer)) if request == call.request || answer.is_err() => return answer,
            // Somebody has changed a source meanwhile. This item and the later ones go again, in order, and what the
            // first requests changed is still reported.
            Some((_, first)) => {
                self.stop_convoy();
                let mut prefetch = self.member.prefetch.lock();
                prefetch.applied.values_mut().for_each(|(request, _)| *request = ModuleRequest::default());
                drop(prefetch);
                let has_changed = first.is_ok_and(|first| first.result.get("changed") == Some(&Json::Bool(true)));
                let mut result = self.send_alone(endpoint, call)?;
                result.result.extend(has_changed.then(|| ("changed".to_owned(), true.into())));
                return Ok(result);
            }
            None => self.stop_convoy(),
        }
        if let Some(result) = self.recall(endpoint, &call.request) {
            trace(endpoint.host(), || format!("KNOWN {} changes nothing, as was observed", call.request.module));
            return Ok(result.into());
        }
        // Later items that have been carried out already must not go a second time.
        let is_catching_up = !self.member.prefetch.lock().applied.is_empty();
        if endpoint.looks_ahead && !is_catching_up && self.batch.run.sessions.has_resident_runner(endpoint) {
            self.send_with_later(endpoint, call)
        } else {
            self.send_alone(endpoint, call)
        }
    }

    /// Stops the loop's items on the host, and says whether any that were carried out are still to be reported.
    pub fn has_carried_out_more(&self) -> bool {
        self.stop_convoy();
        !self.member.prefetch.lock().applied.is_empty()
    }

    /// Whether later items were sent over a link that was then lost. They can neither be sent again nor left out.
    pub fn has_items_in_doubt(&self) -> bool {
        let prefetch = self.member.prefetch.lock();
        prefetch.has_items_in_doubt && prefetch.applied.is_empty()
    }

    pub fn end_loop(&self) {
        self.stop_convoy();
        let mut prefetch = self.member.prefetch.lock();
        prefetch.applied.clear();
        prefetch.has_items_in_doubt = false;
    }

    fn recall(&self, endpoint: &Endpoint, request: &ModuleRequest) -> Option<JsonMap> {
        let mut prefetch = self.member.prefetch.lock();
        prefetch.observed.as_ref()?;
        let (last_gap, epoch) = (self.pace(&prefetch).note_answer(), self.batch.run.epoch.now());
        prefetch.observed.take_if(|Observed { stamp, .. }| {
            stamp.epoch != epoch || stamp.asked.elapsed() > MAX_AGE || stamp.arrived < Some(last_gap)
        });
        drop(prefetch);
        self.use_observed(endpoint, request)
    }

    /// With this the task has run, so only now does it leave its line in the host's syslog.
    fn use_observed(&self, endpoint: &Endpoint, request: &ModuleRequest) -> Option<JsonMap> {
        let result = self.member.prefetch.lock().take_observed(self.id, endpoint, request)?;
        self.batch.run.sessions.log_early_answer(endpoint, request);
        Some(result)
    }

    /// In lockstep, the time that other hosts take over the same tasks is no wait.
    fn pace<'a>(&'a self, prefetch: &'a Prefetch) -> &'a Pace {
        if self.batch.strategy == Strategy::Linear { &self.batch.run.pace } else { &prefetch.pace }
    }

    fn send_alone(&self, endpoint: &Endpoint, call: Call) -> Answered {
        self.batch.run.sessions.call(endpoint, call)
    }

    fn send_with_later(&self, endpoint: &Endpoint, lead: Call) -> Answered {
        let (items, reaches_next_task) = match self.position {
            // Where hosts run freely, another's task could change the variables that a later item reads.
            Some(at) if self.batch.strategy == Strategy::Linear => self.later_items(at, &lead, endpoint, MAX_WINDOW),
            Some(at) => (Vec::new(), at.index + 1 == at.items.len()),
            None => (Vec::new(), true),
        };
        let window = if reaches_next_task { self.member.prefetch.lock().next_window() } else { 0 };
        let tasks = if window > 0 { self.later_tasks(endpoint, window) } else { Vec::new() };
        if self.claim.would_wait() && !sdk::module_only_reads(&lead.request) {
            // Finding out that there is nothing to change needs no fork.
            let mut all = vec![(self.id.clone(), lead.duplicate())];
            all.extend(items.iter().map(|(_, call)| (self.id.clone(), call.duplicate())));
            all.extend(tasks.iter().map(|(id, call)| (id.clone(), call.duplicate())));
            self.send_convoy(endpoint, Vec::new(), all)?;
            if let Some(result) = self.use_observed(endpoint, &lead.request) {
                return Ok(result.into());
            }
        }
        if items.is_empty() && tasks.is_empty() {
            return self.send_alone(endpoint, lead);
        }
        let index = self.position.map_or(0, |at| at.index);
        let applied = [(index, lead.duplicate())].into_iter().chain(items).collect();
        if !self.send_convoy(endpoint, applied, tasks)? {
            return self.send_alone(endpoint, lead);
        }
        self.take_applied(index).map_or_else(|| Err(Diagnostic::new("The host sent no result.").into()), |(_, it)| it)
    }

    /// Returns with the first answer. False if the host has lost its runner for good, and nothing was sent.
    fn send_convoy(
        &self,
        endpoint: &Endpoint,
        applied: Calls<usize>,
        observed: Calls<TaskId>,
    ) -> Result<bool, SessionError> {
        let run = self.batch.run;
        let stamp = Stamp { endpoint: endpoint.clone(), epoch: run.epoch.now(), asked: Instant::now(), arrived: None };
        let expected = Expected { applied: requests(&applied).into(), observed: requests(&observed), stamp };
        self.member.prefetch.lock().observed = None;
        match run
            .sessions
            .start_batch(
                endpoint,
                applied.into_iter().map(|(_, call)| call).collect(),
                observed.into_iter().map(|(_, call)| call).collect(),
            )
            .transpose()
        {
            None => return Ok(false),
            Some(Err(error)) if expected.applied.is_empty() => return Err(error),
            Some(answer) => self.note_answer(answer, expected),
        }
        Ok(true)
    }

    /// Waits for the item if it is under way. After the last one it waits for the observed answers too.
    fn take_applied(&self, index: usize) -> Option<(ModuleRequest, Answered)> {
        self.follow_convoy(|expected| expected.applied.front().is_none_or(|(next, _)| *next <= index));
        self.member.prefetch.lock().applied.remove(&index)
    }

    /// Has the host start no further item, and takes the results of those that it has started.
    fn stop_convoy(&self) {
        if let Some((convoy, _)) = &mut self.member.prefetch.lock().under_way {
            convoy.wind_down();
        }
        self.follow_convoy(|_| true);
    }

    fn follow_convoy(&self, goes_on: impl Fn(&Expected) -> bool) {
        let take = || self.member.prefetch.lock().under_way.take_if(|(_, expected)| goes_on(expected));
        while let Some((convoy, expected)) = take() {
            self.note_answer(self.batch.run.sessions.follow_batch(convoy), expected);
        }
    }

    fn note_answer(&self, answer: Result<BatchProgress, SessionError>, mut expected: Expected) {
        let mut prefetch = self.member.prefetch.lock();
        self.pace(&prefetch).note_answer();
        expected.stamp.arrived.get_or_insert_with(Instant::now);
        match answer {
            Ok(BatchProgress::Item(result, convoy)) => {
                if let Some((index, request)) = expected.applied.pop_front() {
                    prefetch.applied.insert(index, (request, Ok(result)));
                }
                prefetch.under_way = Some((convoy, expected));
            }
            Ok(BatchProgress::Ended(results)) => {
                prefetch.sent = expected.observed.len();
                let answers = expected.observed.into_iter().zip(results).map(|((id, it), result)| (id, it, result));
                prefetch.observed = Some(Observed { stamp: expected.stamp, answers: answers.collect() });
            }
            Err(error) => {
                let Some((index, request)) = expected.applied.pop_front() else { return };
                // A runner that died was at this item. Behind a lost link it may have been at any of the later ones.
                let error = match error {
                    SessionError::Unreachable(report) if !expected.applied.is_empty() => {
                        prefetch.has_items_in_doubt = true;
                        let count = expected.applied.len();
                        let doubt = format!("This item, and up to {count} after it, may have been carried out");
                        SessionError::Unreachable(report.context(doubt))
                    }
                    other => other,
                };
                prefetch.applied.insert(index, (request, Err(error)));
            }
        }
    }
}

fn requests<K: Clone>(calls: &Calls<K>) -> Vec<(K, ModuleRequest)> {
    calls.iter().map(|(key, call)| (key.clone(), call.request.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_grows_with_use_and_rests_after_misses() {
        let mut prefetch = Prefetch::default();
        let mut after = |used| {
            let window = prefetch.next_window();
            (prefetch.sent, prefetch.used) = (window, window.min(used));
            window
        };
        assert_eq!([usize::MAX, usize::MAX, 0].map(&mut after), [16, 64, 256]);
        assert_eq!([0; 8].map(&mut after), [16, 0, 16, 0, 0, 0, 16, 0]);
    }
}
