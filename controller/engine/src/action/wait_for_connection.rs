//! wait_for_connection, and the patient reconnecting that reboot shares with it.

use std::time::{Duration, Instant};

use action_params::wait_for_connection::Params;
use base::diagnostic::Diagnostic;
use base::value::Map;
use protocol::JsonMap;
use transport::session::{Call, Endpoint, SessionError};

use super::files::parse;
use super::{Outcome, Task};

pub fn run(task: &Task) -> Outcome {
    let params: Params = parse(task)?;
    if task.check {
        return Ok(Map::new().with("skipped", true));
    }
    let started = Instant::now();
    task.sessions.sleep(task.endpoint, seconds(params.delay), task.deadline)?;
    let ping = |endpoint: &Endpoint, deadline| {
        let result =
            task.sessions.call(endpoint, Call { deadline, ..Call::new(task.request("ping", JsonMap::new())) })?;
        require(result.get("ping").is_some_and(|answer| answer == "pong"), "ping test failed")
    };
    let vigil = Vigil {
        limit: seconds(params.timeout),
        pause: seconds(params.sleep),
        connect_timeout: Some(params.connect_timeout),
    };
    let last_failure = vigil.keep(task, ping)?;
    let result = Map::new().with("elapsed", started.elapsed().as_secs());
    Ok(match last_failure {
        Some(why) => result.with("failed", true).with("msg", format!("timed out waiting for ping module test: {why}")),
        None => result,
    })
}

/// Negative numbers count as zero.
pub(super) fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.clamp(0, u32::MAX.into()).unsigned_abs())
}

pub(super) fn require(holds: bool, otherwise: &str) -> Result<(), SessionError> {
    if holds { Ok(()) } else { Err(Diagnostic::new(otherwise).into()) }
}

/// Tries something on a fresh connection, again and again.
pub(super) struct Vigil {
    pub limit: Duration,
    pub pause: Duration,
    pub connect_timeout: Option<i64>,
}

impl Vigil {
    /// `None` once an attempt succeeds, or why the last one failed when the time is up.
    pub fn keep(
        &self,
        task: &Task,
        attempt: impl Fn(&Endpoint, Option<Instant>) -> Result<(), SessionError>,
    ) -> Result<Option<Diagnostic>, SessionError> {
        let endpoint = match self.connect_timeout.filter(|count| *count > 0) {
            Some(count) => task.endpoint.for_restart().with_connect_timeout(seconds(count)),
            None => task.endpoint.for_restart(),
        };
        let end = Instant::now() + self.limit;
        let deadline = task.deadline.into_iter().chain([end]).min();
        let mut last_failure = Diagnostic::new("the host did not answer");
        loop {
            task.sessions.reset(&endpoint);
            let paused = match attempt(&endpoint, deadline) {
                Ok(()) => {
                    // A connection with timeouts of its own would serve no later task.
                    task.sessions.reset(&endpoint);
                    return Ok(None);
                }
                Err(SessionError::Unreachable(why) | SessionError::Failed(why)) => {
                    last_failure = why;
                    task.sessions.sleep(task.endpoint, self.pause.max(Duration::from_millis(50)), deadline)
                }
                Err(other) => Err(other),
            };
            match paused {
                Err(SessionError::TimedOut) if deadline == Some(end) => return Ok(Some(last_failure)),
                other => other?,
            }
        }
    }
}
