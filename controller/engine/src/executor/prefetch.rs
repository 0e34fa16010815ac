//! The answers that one host has given ahead of their turn, and those that are still on their way.
//!
//! One request may take others along, of two kinds. Later items of the same loop are *applied*: the host really carries
//! them out, in order, so each of their results must be reported. Later tasks are only *observed*: the host tries them
//! on a view that refuses every change, and such an answer is a cache entry that may go unused.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use protocol::{JsonMap, ModuleRequest, Response};
use transport::session::{BatchProgress, Call, Endpoint, RunningBatch, SessionError};

use super::freshness::{MAX_AGE, Pace};
use super::run::Run;
use crate::playbook::TaskId;

const FIRST_WINDOW: usize = 16;
pub const MAX_WINDOW: usize = 256;
const MAX_BACKOFF: usize = 16;

pub type CallResult = Result<Response, SessionError>;
/// Each call with its item's index, or with its task's id.
pub type Calls<K> = Vec<(K, Call<'static>)>;

pub struct Prefetch {
    observed: Option<Observed>,
    /// The items of the current loop that have been carried out and not yet reported, by index.
    applied: HashMap<usize, (ModuleRequest, CallResult)>,
    in_flight: Option<(RunningBatch, Expected)>,
    lost_items: bool,
    /// `None` in lockstep, where all hosts share the run's: the time that others take over the same tasks is no wait.
    own_pace: Option<Pace>,
    pub window: Window,
}

/// What the host has yet to answer.
struct Expected {
    applied: VecDeque<(usize, ModuleRequest)>,
    observed: Vec<(TaskId, ModuleRequest)>,
    sending: Sending,
}

/// Where and when answers were asked for.
struct Sending {
    endpoint: Endpoint,
    epoch: u64,
    asked: Instant,
    first_answer: Option<Instant>,
}

struct Observed {
    sending: Sending,
    answers: VecDeque<(TaskId, ModuleRequest, JsonMap)>,
}

impl Prefetch {
    pub fn new(in_lockstep: bool) -> Self {
        Self {
            observed: None,
            applied: HashMap::new(),
            in_flight: None,
            lost_items: false,
            own_pace: if in_lockstep { None } else { Some(Pace::default()) },
            window: Window::default(),
        }
    }

    /// Sends the calls together, and returns with the first answer. False if the host has lost its runner for good, and
    /// nothing was sent.
    pub fn send(
        &mut self,
        run: &Run,
        endpoint: &Endpoint,
        applied: Calls<usize>,
        observed: Calls<TaskId>,
    ) -> Result<bool, SessionError> {
        let sending =
            Sending { endpoint: endpoint.clone(), epoch: run.epoch.now(), asked: Instant::now(), first_answer: None };
        let ((applied, to_apply), (observed, to_observe)) = (split(applied), split(observed));
        let expected = Expected { applied: applied.into(), observed, sending };
        self.observed = None;
        match run.sessions.start_batch(endpoint, to_apply, to_observe).transpose() {
            None => return Ok(false),
            Some(Err(error)) if expected.applied.is_empty() => return Err(error),
            Some(progress) => self.store(run, progress, expected),
        }
        Ok(true)
    }

    /// Forgets the observed answers if anything may have changed since they were given.
    pub fn drop_stale(&mut self, run: &Run) {
        let Some(Observed { sending, .. }) = &self.observed else { return };
        let (last_gap, epoch) = (self.pace(run).note_answer(), run.epoch.now());
        if sending.epoch != epoch || sending.asked.elapsed() > MAX_AGE || sending.first_answer < Some(last_gap) {
            self.observed = None;
        }
    }

    /// The observed answer to the very same request. With that the task has run, so only now does it leave its line in
    /// the host's syslog.
    pub fn take_observed(
        &mut self,
        run: &Run,
        task: &TaskId,
        endpoint: &Endpoint,
        request: &ModuleRequest,
    ) -> Option<Response> {
        let observed =
            self.observed.as_mut().filter(|observed| observed.sending.endpoint.shares_runner_with(endpoint))?;
        let index = observed.answers.iter().position(|(id, early, _)| id == task && early == request)?;
        let (.., result) = observed.answers.drain(..=index).next_back()?;
        self.window.used += 1;
        run.sessions.log_early_answer(endpoint, request);
        Some(result.into())
    }

    /// Waits for the item if it is on its way. After the last one it waits for the observed answers too.
    pub fn take_applied(&mut self, run: &Run, index: usize) -> Option<(ModuleRequest, CallResult)> {
        self.receive_while(run, |expected| expected.applied.front().is_none_or(|(next, _)| *next <= index));
        self.applied.remove(&index)
    }

    /// Has the host start no further item, and takes the results of those that it has started.
    pub fn stop(&mut self, run: &Run) {
        if let Some((running, _)) = &mut self.in_flight {
            running.wind_down();
        }
        self.receive_while(run, |_| true);
    }

    /// Makes each item that was carried out look like another request than its own, so that it goes again at its turn.
    pub fn invalidate_applied(&mut self) {
        for (request, _) in self.applied.values_mut() {
            *request = ModuleRequest::default();
        }
    }

    pub fn has_unreported_items(&self) -> bool {
        !self.applied.is_empty()
    }

    /// Whether the next items were sent over a link that was then lost. They can neither be sent again nor left out.
    pub fn has_items_in_doubt(&self) -> bool {
        self.lost_items && self.applied.is_empty()
    }

    pub fn end_loop(&mut self, run: &Run) {
        self.stop(run);
        self.applied.clear();
        self.lost_items = false;
    }

    fn pace<'a>(&'a self, run: &'a Run) -> &'a Pace {
        self.own_pace.as_ref().unwrap_or(&run.pace)
    }

    fn receive_while(&mut self, run: &Run, goes_on: impl Fn(&Expected) -> bool) {
        while let Some((running, expected)) = self.in_flight.take_if(|(_, expected)| goes_on(expected)) {
            self.store(run, run.sessions.follow_batch(running), expected);
        }
    }

    fn store(&mut self, run: &Run, progress: Result<BatchProgress, SessionError>, mut expected: Expected) {
        self.pace(run).note_answer();
        expected.sending.first_answer.get_or_insert_with(Instant::now);
        match progress {
            Ok(BatchProgress::Item(response, running)) => {
                if let Some((index, request)) = expected.applied.pop_front() {
                    self.applied.insert(index, (request, Ok(response)));
                }
                self.in_flight = Some((running, expected));
            }
            Ok(BatchProgress::Ended(results)) => {
                self.window.sent = expected.observed.len();
                let answers =
                    expected.observed.into_iter().zip(results).map(|((id, request), result)| (id, request, result));
                self.observed = Some(Observed { sending: expected.sending, answers: answers.collect() });
            }
            Err(error) => {
                let Some((index, request)) = expected.applied.pop_front() else { return };
                // A runner that died was at this item. Behind a lost link it may have been at any of the later ones.
                let error = match error {
                    SessionError::Unreachable(report) if !expected.applied.is_empty() => {
                        self.lost_items = true;
                        let count = expected.applied.len();
                        let doubt = format!("This item, and up to {count} after it, may have been carried out");
                        SessionError::Unreachable(report.context(doubt))
                    }
                    other => other,
                };
                self.applied.insert(index, (request, Err(error)));
            }
        }
    }
}

/// The requests to remember, and the calls to send.
fn split<K>(calls: Calls<K>) -> (Vec<(K, ModuleRequest)>, Vec<Call<'static>>) {
    calls.into_iter().map(|(key, call)| ((key, call.request.clone()), call)).unzip()
}

/// How many requests are sent to be observed. It grows while the answers are used, and backs off when none is.
#[derive(Default)]
pub struct Window {
    /// How many requests were sent last time, and how many of those answers were used.
    sent: usize,
    used: usize,
    misses: u32,
    /// How many requests are still to go alone.
    backoff: usize,
}

impl Window {
    pub fn next_size(&mut self) -> usize {
        let (sent, used) = (std::mem::take(&mut self.sent), std::mem::take(&mut self.used));
        if used > 0 {
            self.misses = 0;
        } else if sent > 0 {
            self.backoff = MAX_BACKOFF.min((1 << self.misses.min(8)) - 1);
            self.misses += 1;
        }
        if self.backoff > 0 {
            self.backoff -= 1;
            return 0;
        }
        (4 * used).clamp(FIRST_WINDOW, MAX_WINDOW)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_grows_with_use_and_backs_off_after_misses() {
        let mut window = Window::default();
        let mut after = |used| {
            let size = window.next_size();
            (window.sent, window.used) = (size, size.min(used));
            size
        };
        assert_eq!([usize::MAX, usize::MAX, 0].map(&mut after), [16, 64, 256]);
        assert_eq!([0; 8].map(&mut after), [16, 0, 16, 0, 0, 0, 16, 0]);
    }
}
