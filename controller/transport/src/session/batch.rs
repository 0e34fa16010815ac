//! Several calls in one round trip.
//!
//! The items are carried out, and their responses arrive one by one. Then the runner tries the later tasks that were
//! sent ahead, and gives the results of those that change nothing all together.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, trace};
use base::effects;
use protocol::{Answer, BatchRequest, Envelope, Json, JsonMap, Request, Response};

use super::call::{Outgoing, Sinks};
use super::dispatch::{Routed, Served};
use super::exchange::Incoming;
use super::pipe::protocol_error;
use super::pool::explain;
use super::{Call, Endpoint, HostLink, Sessions};
use crate::connection::Result;

/// A batch that a runner is at work on. It must be followed to its end.
pub struct RunningBatch {
    link: Arc<HostLink>,
    endpoint: Endpoint,
    served: Box<Served>,
    ahead_count: usize,
}

#[expect(clippy::large_enum_variant, reason = "it is matched at once and never stored, so a box would gain nothing")]
pub enum BatchProgress {
    /// The response to the next item, and the rest of the batch.
    Item(Response, RunningBatch),
    /// The results of the first so many tasks that were sent ahead. Whatever has no answer by now has done nothing.
    Ended(Vec<JsonMap>),
}

impl Sessions {
    /// The calls are for native modules. `None` if the host has no runner, and nothing was sent.
    pub fn start_batch(
        &self,
        endpoint: &Endpoint,
        items: Vec<Call>,
        ahead: Vec<Call>,
    ) -> Result<Option<BatchProgress>> {
        let (mut bodies, mut folder) = (Vec::new(), None);
        let mut unpack = |mut call: Call| {
            if endpoint.becomes().is_some() {
                folder = call.request.cwd.take();
            }
            bodies.extend(call.bodies);
            call.request
        };
        let items = items.into_iter().map(&mut unpack).collect();
        let mut batch = BatchRequest { items, ahead: ahead.into_iter().map(unpack).collect() };
        for request in &mut batch.ahead {
            // No file bodies go along, since a task that needs one would change something and so cannot run ahead.
            for attachment in request.attachments.iter_mut() {
                attachment.inline = false;
            }
            // A task that is sent ahead may never get its turn, so it logs nothing. If it does, `log_early_answer`
            // sends its line.
            request.syslog = None;
        }
        let ahead_count = batch.ahead.len();
        let envelope = Envelope::from(Request::Batch(batch));
        let mut call = Outgoing { envelope, bodies, sinks: Sinks::default() };
        let (endpoint, link) = (endpoint.starting_in(&mut folder).into_owned(), self.link(endpoint));
        let dispatched =
            self.with_link(&link, &endpoint, None, |launcher| self.dispatch(&link, &endpoint, launcher, &mut call));
        let Routed::ToRunner(served, first) = dispatched.inspect_err(|_| effects::note())? else {
            return Ok(None);
        };
        self.progress(RunningBatch { link, endpoint, served, ahead_count }, *first).map(Some)
    }

    pub fn follow_batch(&self, mut batch: RunningBatch) -> Result<BatchProgress> {
        let received = self.with_link(&batch.link, &batch.endpoint, None, |launcher| {
            let received = batch.served.exchange.next(&mut Sinks::default(), &launcher.stop);
            received.map_err(|loss| explain(loss, launcher))
        });
        self.progress(batch, received.inspect_err(|_| effects::note())?)
    }

    fn progress(&self, batch: RunningBatch, received: Incoming) -> Result<BatchProgress> {
        if let Incoming::Part(response) = received {
            if response.has_touched_host() {
                effects::note();
            }
            return Ok(BatchProgress::Item(response, batch));
        }
        let RunningBatch { link, endpoint, served, ahead_count } = batch;
        let answer = self.with_link(&link, &endpoint, None, |launcher| served.finish(received, launcher));
        match answer.inspect_err(|_| effects::note())? {
            Answer::Ahead(results) if results.len() <= ahead_count => {
                trace(&endpoint.host, || {
                    format!("AHEAD {} of {ahead_count} requests were answered early", results.len())
                });
                Ok(BatchProgress::Ended(results))
            }
            Answer::Ahead(_) => Err(protocol_error("results that do not fit the requests")),
            // The runner itself failed, before it began.
            Answer::Response(response) => match response.result.get("msg") {
                Some(Json::String(message)) => Err(Diagnostic::new(message).into()),
                _ => Err(protocol_error("results that do not fit the requests")),
            },
        }
    }
}

impl RunningBatch {
    /// Has the runner start no further item.
    pub fn wind_down(&mut self) {
        self.served.exchange.wind_down();
    }
}
