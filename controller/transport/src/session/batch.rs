//! Several calls in one round trip, whose answers arrive one by one. [`protocol::BatchRequest`] has the rules.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, trace};
use base::effects;
use protocol::{Answer, Assumption, BatchItem, BatchRequest, BatchUser, Envelope, Json, JsonMap, Request, Response};

use super::call::{Outgoing, Sinks};
use super::dispatch::{Routed, Served};
use super::exchange::Incoming;
use super::pipe::protocol_error;
use super::pool::explain;
use super::{Call, Endpoint, HostLink, Sessions, note_effects};
use crate::connection::Result;

/// Calls for native modules, to endpoints that [share a batch](Sessions::share_a_batch).
#[derive(Default)]
pub struct BatchCalls {
    pub calls: Vec<BatchCall>,
    /// How many of them are to be carried out. The rest are only observed.
    pub sure: usize,
    /// The same, for a host that has any of `controller_files`.
    pub sure_if_shared: usize,
    pub controller_files: Vec<String>,
    pub observes_after_effects: bool,
}

pub struct BatchCall {
    pub call: Call<'static>,
    pub endpoint: Endpoint,
    pub assumptions: Vec<Assumption>,
    pub is_conditional: bool,
}

/// A batch that a runner is at work on. It must be followed to its end.
pub struct RunningBatch {
    link: Arc<HostLink>,
    /// One for each item.
    endpoints: Vec<Endpoint>,
    answered: usize,
    sure: usize,
    served: Box<Served>,
}

pub enum BatchProgress {
    /// The next item was carried out.
    CarriedOut(Box<Response>, RunningBatch),
    /// The next item was tried, and has this result unless it would have changed something.
    Observed(Option<JsonMap>, RunningBatch),
    /// Whatever has no answer by now has done nothing.
    Ended,
}

impl Sessions {
    /// Whether a call to `other` can travel in a batch that begins with one to `first`.
    pub fn share_a_batch(&self, first: &Endpoint, other: &Endpoint) -> bool {
        let login = |endpoint: &Endpoint| endpoint.without_become();
        let is_relayed = |link: &Arc<HostLink>| {
            [first, other].iter().all(|it| it.becomes().is_none() || link.login_to_relay(it).is_some())
        };
        other.looks_ahead
            && (first.shares_runner_with(other)
                || (login(first).shares_runner_with(&login(other))
                    && self.links.lock().get(&super::key(first)).is_some_and(is_relayed)))
    }

    /// `None` if the host has no runner, and nothing was sent.
    pub fn start_batch(&self, calls: BatchCalls) -> Result<Option<BatchProgress>> {
        let BatchCalls { calls, sure, sure_if_shared, controller_files, observes_after_effects } = calls;
        let mut batch =
            BatchRequest { sure, sure_if_shared, controller_files, observes_after_effects, ..BatchRequest::default() };
        let (mut bodies, mut endpoints, mut other_users) = (Vec::new(), Vec::new(), Vec::new());
        for BatchCall { mut call, endpoint, assumptions, is_conditional } in calls {
            self.record(&endpoint, &mut call, batch.items.len() < sure)?;
            let endpoint = endpoint.starting_in(&mut call.request.cwd).into_owned();
            let user = user_of(&endpoint, endpoints.first().unwrap_or(&endpoint), &mut other_users);
            // An item that needs its file would change something, which an observed one cannot.
            if batch.items.len() >= sure {
                call.request.attachments.iter_mut().for_each(|attachment| attachment.inline = false);
            }
            batch.items.push(BatchItem { module: call.request, user, assumptions, is_conditional });
            bodies.extend(call.bodies);
            endpoints.push(endpoint);
        }
        let Some(first) = endpoints.first() else { return Ok(None) };
        let link = self.link(first);
        // A container may have the controller's folders under any name.
        if !first.route.properties().is_remote {
            batch.sure = sure.min(sure_if_shared);
        }
        batch.becomes = first.becomes().is_some();
        let sure = batch.sure;
        trace(first.host(), || format!("AHEAD {} requests go along, {sure} to be carried out", endpoints.len() - 1));
        let dispatched = self.with_link(&link, first, None, |launcher| {
            batch.other_users = other_users.iter().filter_map(|user| Some(*self.relay(user, launcher)?)).collect();
            let envelope = Envelope::from(Request::Batch(batch));
            self.dispatch(&link, first, launcher, &mut Outgoing { envelope, bodies, sinks: Sinks::default() })
        });
        let Routed::ToRunner(served, answer) = dispatched.inspect_err(|_| effects::note())? else {
            return Ok(None);
        };
        self.progress(RunningBatch { link, endpoints, answered: 0, sure, served }, *answer).map(Some)
    }

    pub fn follow_batch(&self, mut batch: RunningBatch) -> Result<BatchProgress> {
        let RunningBatch { link, endpoints, served, .. } = &mut batch;
        let received = self.with_link(link, &endpoints[0], None, |launcher| {
            served.exchange.next(&mut Sinks::default(), &launcher.stop).map_err(|loss| explain(loss, launcher))
        });
        self.progress(batch, received.inspect_err(|_| effects::note())?)
    }

    fn progress(&self, mut batch: RunningBatch, received: Incoming) -> Result<BatchProgress> {
        batch.answered += 1;
        let last = match received {
            Incoming::Part(Answer::Response(response)) if batch.answered <= batch.sure => {
                note_effects(&response);
                return Ok(BatchProgress::CarriedOut(response.into(), batch));
            }
            Incoming::Part(Answer::Observed(result)) => return Ok(BatchProgress::Observed(result, batch)),
            last => last,
        };
        let RunningBatch { link, endpoints, answered, served, .. } = batch;
        // A refusal is about the user of the item that is due.
        let endpoint = endpoints.get(answered - 1).unwrap_or(&endpoints[0]);
        let answer = self.with_link(&link, endpoint, None, |launcher| served.finish(last, launcher));
        match answer.inspect_err(|_| effects::note())? {
            Answer::EndOfBatch => Ok(BatchProgress::Ended),
            // The runner itself failed, before it began.
            Answer::Response(response) => {
                Err(Diagnostic::new(response.result.get("msg").and_then(Json::as_str).unwrap_or_default()).into())
            }
            Answer::Observed(_) | Answer::LockedBy(_) => Err(protocol_error("results that do not fit the requests")),
        }
    }
}

/// Adds the endpoint to `others` if it is a new one among them.
fn user_of(endpoint: &Endpoint, first: &Endpoint, others: &mut Vec<Endpoint>) -> BatchUser {
    if endpoint.shares_runner_with(first) {
        return BatchUser::First;
    }
    if endpoint.becomes().is_none() {
        return BatchUser::Login;
    }
    BatchUser::Other(others.iter().position(|other| other.shares_runner_with(endpoint)).unwrap_or_else(|| {
        others.push(endpoint.clone());
        others.len() - 1
    }))
}

impl RunningBatch {
    /// Has the runner start no further item.
    pub fn wind_down(&mut self) {
        self.served.exchange.wind_down();
    }
}
