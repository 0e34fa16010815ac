//! Several calls in one round trip.

use protocol::{CONVOY_KEY, Json, JsonMap, Request};

use super::pipe::misbehaved;
use super::{Call, Endpoint, Sessions};
use crate::connection::Result;
use crate::diagnostic::trace;

impl Sessions {
    /// The results of the first so many calls, at least one. The others have done nothing.
    pub fn call_in_convoy(&self, endpoint: &Endpoint, members: Vec<Call>) -> Result<Vec<JsonMap>> {
        let module = members.first().map(|lead| lead.request.module.clone()).unwrap_or_default();
        let (mut convoy, count) = (Call::new(Request { module, ..Request::default() }), members.len());
        for mut member in members {
            member.request.attachments.iter_mut().for_each(|it| it.inline &= !member.request.observe_only);
            convoy.request.attachments.extend(member.request.attachments.iter().cloned());
            convoy.bodies.extend(member.bodies);
            convoy.request.convoy.push(member.request);
        }
        let mut answer = self.call(endpoint, convoy)?;
        let results = match answer.remove(CONVOY_KEY) {
            Some(Json::Array(results)) => results,
            // The runner itself failed, before it began.
            _ if answer.contains_key("failed") => vec![answer.into()],
            _ => Vec::new(),
        };
        let object = |result| if let Json::Object(result) = result { Some(result) } else { None };
        let results: Option<Vec<JsonMap>> = results.into_iter().map(object).collect();
        let results = results.filter(|results| (1..=count).contains(&results.len()));
        let results = results.ok_or_else(|| misbehaved("results that do not fit the requests"))?;
        trace(&endpoint.host, || format!("AHEAD {} of {} later requests were answered", results.len() - 1, count - 1));
        Ok(results)
    }
}
