//! The calls to Oracle's Compute service. Instances go in and come out under the names that a task uses.

use std::time::{Duration, Instant};

use http_client::Url;
use sdk::prelude::*;

use super::model::{PRESERVES_BOOT_VOLUME, for_api, from_api, text};
use crate::shared::rest::{ApiAnswer, ApiCall, ApiClient, Paging, below, segment, with_query};

const TOKEN_HEADER: Option<&str> = Some("opc-retry-token");
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub const AT_REST: &[&str] = &["RUNNING", "STOPPED"];
pub const TERMINATED: &[&str] = &["TERMINATED"];

pub struct Compute<'c> {
    pub client: ApiClient<'c>,
    pub timeout: Duration,
}

pub fn is_ending(instance: &JsonMap) -> bool {
    matches!(text(instance, "lifecycle_state").as_str(), "TERMINATING" | "TERMINATED")
}

/// The instance or interface that an answer is about.
pub fn resource_in(answer: &ApiAnswer) -> Result<JsonMap> {
    match answer.json()? {
        Json::Object(resource) if resource.contains_key("id") => Ok(from_api(&resource)),
        _ => bail!("The answer from {} is not a resource.", answer.url),
    }
}

impl Compute<'_> {
    fn url(&self, collection: &str, id: &str) -> Result<Url> {
        Ok(below(self.client.home, &format!("{collection}/{}", segment(id, "instance_id")?)))
    }

    fn list(&self, target: &Target, collection: &str, filters: &[(&str, String)]) -> Result<Vec<JsonMap>> {
        let mut url = below(self.client.home, collection);
        for (name, value) in filters.iter().filter(|(_, value)| !value.is_empty()) {
            url = with_query(&url, name, value);
        }
        let (next_header, token_parameter) = (Some("opc-next-page".into()), Some("page".into()));
        let paging = Paging { next_header, token_parameter, ..Paging::default() };
        Ok(paging.list(target, &self.client, &url)?.iter().map(from_api).collect())
    }

    /// The instances that are not terminated or on their way there. An empty name stands for any.
    pub fn not_terminated(&self, target: &Target, compartment: String, name: String) -> Result<Vec<JsonMap>> {
        let mut instances = self.list(target, "instances", &[("compartmentId", compartment), ("displayName", name)])?;
        instances.retain(|instance| !is_ending(instance));
        Ok(instances)
    }

    pub fn get(&self, target: &Target, id: &str) -> Result<ApiAnswer> {
        self.client.get(target, &self.url("instances", id)?)
    }

    pub fn primary_vnic(&self, target: &Target, instance: &JsonMap) -> Result<Option<JsonMap>> {
        let filters = [("compartmentId", text(instance, "compartment_id")), ("instanceId", text(instance, "id"))];
        for attachment in self.list(target, "vnicAttachments", &filters)? {
            if text(&attachment, "lifecycle_state") == "ATTACHED" {
                let url = self.url("vnics", &text(&attachment, "vnic_id"))?;
                let answer = self.client.get(target, &url)?;
                // That is also the answer for an interface that this user may not see.
                if answer.is_gone() {
                    continue;
                }
                let vnic = resource_in(&answer.succeeded()?)?;
                if vnic.get("is_primary") == Some(&Json::Bool(true)) {
                    return Ok(Some(vnic));
                }
            }
        }
        Ok(None)
    }

    pub fn launch(&self, attributes: &JsonMap) -> ApiCall {
        let mut attributes = attributes.clone();
        if let Some(Json::Object(source)) = attributes.get_mut("source_details") {
            source.shift_remove(PRESERVES_BOOT_VOLUME);
        }
        ApiCall::create(&below(self.client.home, "instances"), &for_api(&attributes)).with_token(TOKEN_HEADER)
    }

    pub fn update(&self, id: &str, attributes: &JsonMap) -> Result<ApiCall> {
        Ok(ApiCall::new("PUT", &self.url("instances", id)?, Some(&for_api(attributes))).with_token(TOKEN_HEADER))
    }

    pub fn terminate(&self, id: &str, flags: &[(&str, Option<bool>)]) -> Result<ApiCall> {
        let mut url = self.url("instances", id)?;
        for (name, flag) in flags {
            if let Some(flag) = flag {
                url = with_query(&url, name, if *flag { "true" } else { "false" });
            }
        }
        Ok(ApiCall::new("DELETE", &url, None))
    }

    /// Polls until the instance is in one of these states.
    pub fn await_state(&self, target: &Target, mut instance: JsonMap, states: &[&str]) -> Result<JsonMap> {
        let (id, started, mut pause) = (text(&instance, "id"), Instant::now(), FIRST_PAUSE);
        loop {
            let (state, left) = (text(&instance, "lifecycle_state"), self.timeout.saturating_sub(started.elapsed()));
            if states.contains(&state.as_str()) {
                return Ok(instance);
            }
            let is_lost = is_ending(&instance) && states != TERMINATED;
            if is_lost || left.is_zero() {
                let when = if is_lost { "" } else { " at the end of wait_timeout" };
                return Err(failure!("The instance {id} is {state}{when}, not {}.", states.join(" or "))
                    .with(fields! { instance: instance }));
            }
            target.sleep(pause.min(left))?;
            pause = LONGEST_PAUSE.min(pause * 2);
            match self.get(target, &id)? {
                answer if !answer.is_gone() => instance = resource_in(&answer.succeeded()?)?,
                _ if states == TERMINATED => instance.extend(fields! { lifecycle_state: "TERMINATED" }),
                // A new instance may not be visible at once.
                _ => {}
            }
        }
    }
}
