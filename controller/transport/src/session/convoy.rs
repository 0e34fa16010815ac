//! Several calls in one round trip. The results of those that are carried out arrive one by one, as each ends.

use std::sync::Arc;

use base::diagnostic::trace;
use protocol::{CONVOY_KEY, Json, JsonMap, Request};

use super::dispatch::{Dispatched, Served};
use super::exchange::Answer;
use super::pipe::misbehaved;
use super::seat::explain;
use super::{Call, Endpoint, Link, Sessions};
use crate::connection::Result;

/// A convoy that is under way. It must be followed to its end.
pub struct Convoy {
    link: Arc<Link>,
    endpoint: Endpoint,
    served: Box<Served>,
    /// Whether its members change nothing, whatever their results say.
    only_reads: bool,
    observed_count: usize,
}

pub enum ConvoyAnswer {
    /// The result of the next member that was carried out, and the rest of the convoy.
    Applied(JsonMap, Convoy),
    /// The answers to the first so many members that were to be observed. All others have done nothing.
    Ended(Vec<JsonMap>),
}

impl Sessions {
    /// `None` if the host has no runner, and nothing was sent.
    pub fn start_convoy(&self, endpoint: &Endpoint, members: Vec<Call>) -> Result<Option<ConvoyAnswer>> {
        let module = members.first().map(|lead| lead.request.module.clone()).unwrap_or_default();
        let (mut call, mut folder) = (Call::new(Request { module, ..Request::default() }), None);
        for mut member in members {
            member.request.attachments.iter_mut().for_each(|it| it.inline &= !member.request.observe_only);
            folder = member.request.cwd.take_if(|_| endpoint.becomes().is_some());
            call.request.attachments.extend(member.request.attachments.iter().cloned());
            call.bodies.extend(member.bodies);
            call.request.convoy.push(member.request);
        }
        let (endpoint, link) = (endpoint.starting_in(&mut folder).into_owned(), self.link(endpoint));
        let dispatched =
            self.with_link(&link, &endpoint, None, |launcher| self.dispatch(&link, &endpoint, launcher, &mut call));
        let Dispatched::ToRunner(served, first) = dispatched.inspect_err(|_| self.note_change())? else {
            return Ok(None);
        };
        let observed_count = call.request.convoy.iter().filter(|member| member.observe_only).count();
        let convoy = Convoy { link, endpoint, served, only_reads: sdk::only_reads(&call.request), observed_count };
        self.take_answer(convoy, first).map(Some)
    }

    pub fn follow_convoy(&self, mut convoy: Convoy) -> Result<ConvoyAnswer> {
        let answer = self.with_link(&convoy.link, &convoy.endpoint, None, |launcher| {
            let answer = convoy.served.exchange.next(&mut Call::new(Request::default()), &launcher.stop);
            answer.map_err(|loss| explain(loss, launcher))
        });
        self.take_answer(convoy, answer.inspect_err(|_| self.note_change())?)
    }

    fn take_answer(&self, convoy: Convoy, answer: Answer) -> Result<ConvoyAnswer> {
        if let Answer::Part(result) = answer {
            if !convoy.only_reads && Request::default().may_have_written(&result) {
                self.note_change();
            }
            return Ok(ConvoyAnswer::Applied(result, convoy));
        }
        let Convoy { link, endpoint, served, observed_count, .. } = convoy;
        let mut last = self.with_link(&link, &endpoint, None, |launcher| served.finish(answer, launcher))?;
        let object = |result| if let Json::Object(result) = result { Some(result) } else { None };
        let observed: Option<Vec<JsonMap>> = match (last.remove(CONVOY_KEY), last.get("msg")) {
            (Some(Json::Array(results)), _) => results.into_iter().map(object).collect(),
            // The runner itself failed, before it began.
            (_, Some(Json::String(message))) => return Err(base::diagnostic::Diagnostic::new(message).into()),
            _ => None,
        };
        let observed = observed.filter(|results| results.len() <= observed_count);
        let observed = observed.ok_or_else(|| misbehaved("results that do not fit the requests"))?;
        trace(&endpoint.host, || format!("AHEAD {} of {observed_count} requests were answered early", observed.len()));
        Ok(ConvoyAnswer::Ended(observed))
    }
}

impl Convoy {
    /// Has the runner start no further member.
    pub fn wind_down(&mut self) {
        self.served.exchange.wind_down();
    }
}
