//! The answers that one host has given ahead of their turn, and those that are still on their way.
//!
//! They are of two kinds. A request that was *carried out* may have changed the host, so its result must be reported,
//! whatever else happens. One that was only *observed* has changed nothing, and is a cache entry that may go unused.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use base::diagnostic::{Diagnostic, warn};
use base::value::Value;
use indexmap::IndexSet;
use protocol::{JsonMap, ModuleRequest, Receipt, Response};
use transport::session::{BatchCalls, BatchProgress, Endpoint, RunningBatch, RunningTask, SessionError};

use super::freshness::{Freshness, Pace};
use super::run::Run;
use super::window::Window;
use crate::playbook::{NodePath, Task};

pub type CallResult = Result<Response, SessionError>;

/// Whose request it is: a task, and the index of its item.
#[derive(Clone)]
pub struct Turn {
    pub task: NodePath,
    pub item: usize,
    pub title: Arc<str>,
    /// For the journal: the task itself, and its item.
    pub source: Arc<Task>,
    pub value: Option<Value>,
    pub receipt: Option<Receipt>,
}

pub struct Sent {
    pub turn: Turn,
    endpoint: Endpoint,
    pub request: ModuleRequest,
}

#[derive(Default)]
pub struct Prefetch {
    running: Option<RunningBatch>,
    awaited: VecDeque<Sent>,
    /// How many of `awaited`, from the first, the host may be carrying out.
    sure: usize,
    carried_out: VecDeque<(Sent, CallResult)>,
    observed: VecDeque<(Sent, JsonMap)>,
    /// `None` once the observed answers are void, also those that have yet to arrive.
    freshness: Option<Freshness>,
    /// Whether no other host is at work, so that all effects meanwhile are the batch's own.
    is_alone: bool,
    lost_items: bool,
    /// The receipts' numbers of the requests that were to be carried out, and have done nothing.
    not_run: Vec<u64>,
    /// `None` in lockstep, where all hosts share the run's: the time that others take over the same tasks is no wait.
    own_pace: Option<Pace>,
    pub window: Window,
}

impl Sent {
    pub fn is_same_as(&self, endpoint: &Endpoint, request: &ModuleRequest) -> bool {
        self.request == *request && self.endpoint.shares_runner_with(endpoint)
    }
}

impl Prefetch {
    pub fn new(in_lockstep: bool) -> Self {
        Self { own_pace: (!in_lockstep).then(Pace::default), ..Self::default() }
    }

    /// Sends the calls together, and returns with the first answer. False if the host has lost its runner for good, and
    /// nothing was sent. No earlier batch may be running.
    pub fn send(
        &mut self,
        run: &Run,
        turns: Vec<Turn>,
        mut batch: BatchCalls,
        host: &Arc<str>,
    ) -> Result<bool, SessionError> {
        let sent = turns.into_iter().zip(&batch.calls).map(|(turn, it)| Sent {
            turn,
            endpoint: it.endpoint.clone(),
            request: it.call.request.clone(),
        });
        (self.awaited, self.sure, self.is_alone) = (sent.collect(), batch.sure, batch.observes_after_effects);
        for (it, sent) in batch.calls.iter_mut().zip(&self.awaited) {
            it.call.request.receipt = sent.turn.receipt.clone();
        }
        self.observed.clear();
        if self.is_alone {
            let task = |sent: &Sent| RunningTask { title: sent.turn.title.clone(), host: host.clone() };
            *run.sent_ahead.lock() = self.awaited.iter().take(self.sure).map(task).collect();
        }
        self.freshness = Some(Freshness::now(&run.epoch));
        let asked = Instant::now();
        match run.sessions.start_batch(batch).transpose() {
            Some(Err(error)) if self.sure == 0 => {
                self.end(run);
                return Err(error);
            }
            Some(progress) => self.store(run, progress, asked),
            None => {
                self.not_run
                    .extend(self.awaited.iter().skip(1).filter_map(|it| Some(it.turn.receipt.as_ref()?.number)));
                self.end(run);
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether a request has been carried out and not yet reported. It waits if the next one may be under way.
    pub fn has_unreported(&mut self, run: &Run) -> bool {
        self.receive_while(run, |this| this.carried_out.is_empty() && this.sure > 0);
        !self.carried_out.is_empty()
    }

    /// The oldest request that has been carried out and not yet reported.
    pub fn take_carried_out(&mut self, run: &Run) -> Option<(Sent, CallResult)> {
        self.has_unreported(run);
        let next = self.carried_out.pop_front()?;
        if self.is_alone {
            run.sent_ahead.lock().pop_front();
        }
        Some(next)
    }

    /// Those that follow it. Call [`Self::stop`] first.
    pub fn unreported(&self) -> impl Iterator<Item = &(Sent, CallResult)> {
        self.carried_out.iter()
    }

    /// The observed answer to the very same request. With that the task has run, so only now does it leave its line in
    /// the host's syslog.
    pub fn take_observed(&mut self, run: &Run, endpoint: &Endpoint, request: &ModuleRequest) -> Option<Response> {
        self.drop_stale(run);
        let is_wanted = |sent: &Sent| sent.is_same_as(endpoint, request);
        let position = |this: &Self| this.observed.iter().position(|(sent, _)| is_wanted(sent));
        self.receive_while(run, |this| {
            this.freshness.is_some() && position(this).is_none() && this.awaited.iter().any(is_wanted)
        });
        let (_, result) = self.observed.drain(..=position(self)?).next_back()?;
        run.sessions.log_early_answer(endpoint, request);
        Some(result.into())
    }

    /// Has the host start nothing further.
    pub fn wind_down(&mut self) {
        if let Some(running) = &mut self.running {
            running.wind_down();
        }
    }

    /// The same, and takes the answers to all that it has started.
    pub fn stop(&mut self, run: &Run) {
        self.wind_down();
        self.receive_while(run, |_| true);
    }

    /// While other hosts are at work, a batch must not outlast its task: its become user could be in their next one's way.
    pub fn finish_unless_alone(&mut self, run: &Run) {
        self.receive_while(run, |this| !this.is_alone && this.sure == 0);
    }

    /// Ends the batch before anything that it has not foreseen. An error names what has changed the host in vain.
    pub fn settle(&mut self, run: &Run) -> Result<(), Diagnostic> {
        self.stop(run);
        let unreported = std::mem::take(&mut self.carried_out);
        self.end(run);
        match titles(unreported.iter().filter(|(_, answer)| may_have_changed(answer)).map(|(sent, _)| sent)) {
            Some(titles) => Err(went_astray(&titles)),
            None => Ok(()),
        }
    }

    /// Whether the next items were sent over a link that was then lost. They can neither be sent again nor left out.
    pub fn has_items_in_doubt(&self) -> bool {
        self.lost_items && self.carried_out.is_empty()
    }

    pub fn take_not_run(&mut self) -> Vec<u64> {
        std::mem::take(&mut self.not_run)
    }

    pub fn end_loop(&mut self) {
        self.lost_items = false;
    }

    fn pace<'a>(&'a self, run: &'a Run) -> &'a Pace {
        self.own_pace.as_ref().unwrap_or(&run.pace)
    }

    /// Forgets the observed answers if anything may have changed since they were given.
    fn drop_stale(&mut self, run: &Run) {
        if self.freshness.as_ref().is_some_and(|freshness| !freshness.holds(&run.epoch, self.pace(run))) {
            self.freshness = None;
            self.observed.clear();
        }
    }

    fn receive_while(&mut self, run: &Run, goes_on: impl Fn(&Self) -> bool) {
        while goes_on(self)
            && let Some(running) = self.running.take()
        {
            self.drop_stale(run);
            let asked = Instant::now();
            self.store(run, run.sessions.follow_batch(running), asked);
        }
    }

    fn store(&mut self, run: &Run, progress: Result<BatchProgress, SessionError>, asked: Instant) {
        let is_in_doubt = matches!(progress, Ok(BatchProgress::CarriedOut(..)) | Err(SessionError::Unreachable(_)));
        let sure = self.awaited.iter().take(if is_in_doubt { 0 } else { self.sure }).skip(progress.is_err().into());
        self.not_run.extend(sure.filter_map(|sent| Some(sent.turn.receipt.as_ref()?.number)));
        match (progress, self.awaited.pop_front()) {
            (Ok(BatchProgress::CarriedOut(response, running)), Some(sent)) => {
                // It may have waited, or done what its log cannot show.
                if !sdk::may_be_observed(&sent.request) {
                    run.epoch.advance();
                }
                self.carried_out.push_back((sent, Ok(*response)));
                (self.running, self.sure) = (Some(running), self.sure.saturating_sub(1));
            }
            (Ok(BatchProgress::Observed(result, running)), Some(sent)) => {
                self.observed.extend(result.filter(|_| self.freshness.is_some()).map(|result| (sent, result)));
                self.running = Some(running);
                self.expect_nothing_carried_out(run);
            }
            (Err(error), Some(sent)) if self.sure > 0 => {
                let error = self.with_doubts(error, &sent);
                self.carried_out.push_back((sent, Err(error)));
                self.end(run);
            }
            _ => self.end(run),
        }
        self.pace(run).note_answer();
        if let Some(freshness) = &mut self.freshness {
            freshness.excuse_wait(asked, self.is_alone.then_some(&run.epoch));
        }
    }

    /// A runner that died was at the request that is due. Behind a lost link it may have been at any of the later ones.
    fn with_doubts(&mut self, error: SessionError, due: &Sent) -> SessionError {
        let SessionError::Unreachable(report) = error else { return error };
        let later = || self.awaited.iter().take(self.sure - 1);
        let is_later_item = |sent: &&Sent| sent.turn.task == due.turn.task && sent.turn.item > due.turn.item;
        let items = later().take_while(is_later_item).count();
        if let Some(titles) = titles(later().skip(items)) {
            let host = due.endpoint.host();
            let message =
                format!("These later tasks had been sent to {host} when it was lost, and may have run:{titles}");
            warn(Diagnostic::new(message).hint("Any handlers that they would have notified have not run."));
        }
        self.lost_items = items > 0;
        SessionError::Unreachable(match items {
            0 => report,
            _ => report.context(format!("This item, and up to {items} after it, may have been carried out")),
        })
    }

    fn expect_nothing_carried_out(&mut self, run: &Run) {
        self.sure = 0;
        if self.is_alone {
            run.sent_ahead.lock().truncate(self.carried_out.len());
        }
    }

    fn end(&mut self, run: &Run) {
        self.awaited.clear();
        self.expect_nothing_carried_out(run);
    }
}

pub fn may_have_changed(answer: &CallResult) -> bool {
    match answer {
        Ok(response) => response.has_touched_host(),
        Err(error) => !matches!(error, SessionError::Interrupted),
    }
}

/// One line for each task. `None` if there is none.
pub fn titles<'a>(requests: impl Iterator<Item = &'a Sent>) -> Option<String> {
    let titles: IndexSet<&str> = requests.map(|sent| &*sent.turn.title).collect();
    (!titles.is_empty()).then(|| titles.iter().map(|title| format!("\n  [{title}]")).collect())
}

/// For tasks that were carried out ahead, when the play has then gone another way than was foreseen.
pub fn went_astray(titles: &str) -> Diagnostic {
    Diagnostic::new(format!("These tasks ran ahead of their turn, and the play has then gone another way:{titles}"))
        .hint(
            "That happens when its files change during the run. Run it again, if need be with errand_look_ahead=false.",
        )
}
