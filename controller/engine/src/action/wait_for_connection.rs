//! wait_for_connection, and the repeated reconnecting that reboot shares with it.

use std::time::{Duration, Instant};

use base::diagnostic::{Diagnostic, Result};
use base::value::Map;
use protocol::JsonMap;
use sdk::{module, params};
use transport::session::{Call, Endpoint, SessionError};

use super::files::refuse_with;
use super::prepared::{Answered, Sender};
use super::task::invalid_options;
use super::{Action, ActionKind, HostTask, Prepared};

module! {
    /// Wait until a host can be reached and can run modules
    ///
    /// Every attempt logs in afresh. If the time runs out the task fails, and the host does not count as unreachable.
    name: "wait_for_connection",
    params: Params,
    features: [AwaitsHost, OverShell, NoAsync, Irreplaceable],
    returns: {
        /// The seconds that it took.
        elapsed: int,
    },
    examples: "
- name: Wait for the new machine
  wait_for_connection:
    delay: 10
    timeout: 300
",
}

params! {
    Params {
        /// Seconds to allow each attempt to connect.
        connect_timeout: i64 = 5,
        /// Seconds to wait before the first attempt.
        delay: i64 = 0,
        /// Seconds between attempts.
        sleep: i64 = 1,
        /// Seconds to keep trying, after the delay.
        timeout: i64 = 600,
    }
}

pub static ACTION: Action = Action::whole(&MODULE, ActionKind::ForHost(prepare));

fn prepare(task: &HostTask) -> Result<Prepared> {
    if let Some((option, error)) = invalid_options::<Params>(task.invoked_as, &task.args) {
        return Ok(Prepared::Done(refuse_with(&option, &error)));
    }
    let params: Params = task.params()?;
    Ok(Prepared::dialogue(move |task, sender| run(&params, task, sender)))
}

fn run(params: &Params, task: &HostTask, sender: &Sender) -> Answered {
    if task.check {
        return Ok(Map::new().with("skipped", true));
    }
    let started = Instant::now();
    sender.sessions.sleep(task.endpoint, seconds(params.delay), task.deadline)?;
    let ping = |endpoint: &Endpoint, deadline| {
        let result = sender
            .sessions
            .call(endpoint, Call { deadline, ..Call::new(task.request("ping", JsonMap::new())) })?
            .result;
        require(result.get("ping").is_some_and(|answer| answer == "pong"), "ping test failed")
    };
    let retry = Retry {
        limit: seconds(params.timeout),
        pause: seconds(params.sleep),
        connect_timeout: Some(params.connect_timeout),
    };
    let last_failure = retry.until_success(task, sender, ping)?;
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
pub(super) struct Retry {
    pub limit: Duration,
    pub pause: Duration,
    pub connect_timeout: Option<i64>,
}

impl Retry {
    /// `None` once an attempt succeeds, or why the last one failed when the time is up.
    pub fn until_success(
        &self,
        task: &HostTask,
        sender: &Sender,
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
            // A plugin may fail to reset a connection that is down, and the attempt then says why.
            _ = sender.sessions.reset(&endpoint);
            let paused = match attempt(&endpoint, deadline) {
                Ok(()) => {
                    // A connection with timeouts of its own would serve no later task.
                    _ = sender.sessions.reset(&endpoint);
                    return Ok(None);
                }
                Err(SessionError::Unreachable(why) | SessionError::Failed(why)) => {
                    last_failure = why;
                    sender.sessions.sleep(task.endpoint, self.pause.max(Duration::from_millis(50)), deadline)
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
