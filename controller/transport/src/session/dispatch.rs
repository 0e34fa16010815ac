//! Finds what serves a request, and takes the request there.
//!
//! Under become that is the login user's runner, which starts the become user's on the host. Where it cannot, the
//! controller starts one for each request. A host without any runner is driven through its shell.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, trace};
use protocol::{Answer, Relay, Unserved};

use super::call::Outgoing;
use super::endpoint::{ExecMode, Startup};
use super::exchange::{Exchange, Incoming};
use super::launch::Launcher;
use super::pipe::protocol_error;
use super::pool::{RunnerPool, explain, is_alive};
use super::runner::{Runner, RunnerLoss, ended_unexpectedly};
use super::{EXIT_TIMEOUT, Endpoint, HostLink, Sessions};
use crate::connection::{Error, Result, Stop, meter, silence};

/// Each reason to send a request again arises about once. Only a host that makes them up reaches this limit.
pub const MAX_ATTEMPTS: usize = 8;

pub enum Routed {
    /// A runner has the request, and this is its first answer.
    ToRunner(Box<Served>, Box<Incoming>),
    /// The host is driven through its shell. Nothing has been sent yet.
    ToShell(Arc<RunnerPool>),
}

/// A request that a runner has taken on.
pub struct Served {
    pub exchange: Exchange,
    keeps_runner: bool,
}

impl Served {
    /// Takes the answer that ends the request.
    pub fn finish(self, answer: Incoming, launcher: &Launcher) -> Result<Answer> {
        self.end(launcher);
        match answer {
            Incoming::Last(answer) => Ok(answer),
            Incoming::Unserved(reason) => Err(explain_unserved(reason, launcher)),
            Incoming::Part(_) => Err(protocol_error("an answer that does not fit the request")),
        }
    }

    fn end(self, launcher: &Launcher) {
        if !self.keeps_runner
            && let Some(mut pipe) = Arc::into_inner(self.exchange.into_runner()).and_then(Runner::shut_down)
        {
            trace(launcher.connection.host(), || "END the runner".into());
            pipe.await_exit(&Stop::after(EXIT_TIMEOUT));
        }
    }
}

pub fn explain_unserved(reason: Unserved, launcher: &Launcher) -> Error {
    match reason {
        Unserved::BecomeRefused(refusal) => launcher.explain(launcher.startup.escalation.as_ref(), &refusal, false),
        Unserved::BecomeRunnerEnded { status, output } => ended_unexpectedly(status, &output).into(),
        Unserved::BecomeRunnerSilent => silence::exceeded(launcher.silence_limit()),
        Unserved::NoBecomeRunner(reason) => Diagnostic::new(reason.trim_end())
            .context("Could not start the runner as the become user")
            .hint(
                "The become command must pass its input on, and the user needs a temporary folder that is not noexec.",
            )
            .into(),
        Unserved::StaleLogin => protocol_error("an answer that does not fit the request"),
    }
}

impl HostLink {
    /// How the runner starts that passes this endpoint's requests on, if one does.
    pub(super) fn login_to_relay(&self, endpoint: &Endpoint) -> Option<Arc<Startup>> {
        let escalation = endpoint.startup.escalation.as_ref()?;
        // The host cannot ask the plugin what is a prompt.
        let needs_plugin =
            escalation.password.is_some() && escalation.command.as_ref().is_some_and(|it| it.judges_prompts);
        let is_relayed = endpoint.startup.mode != ExecMode::Shell
            && !needs_plugin
            && !self.unrelayed_users.lock().contains(&escalation.user);
        is_relayed.then(|| endpoint.without_become().startup)
    }
}

impl Sessions {
    /// A request is sent again only if the host has said that it did nothing.
    pub(super) fn dispatch(
        &self,
        link: &HostLink,
        endpoint: &Endpoint,
        launcher: &Launcher,
        call: &mut Outgoing,
    ) -> Result<Routed> {
        launcher.stop.check()?;
        // There is no login to do meanwhile, and each waiting task would hold a runner of its own.
        if endpoint.is_local() {
            self.begin_unless_reading(endpoint, launcher, &call.envelope.request)?;
        }
        let host = endpoint.host();
        let stop_relaying = |reason: &str| {
            trace(host, || format!("BECOME needs an upload for each task: {reason}"));
            link.unrelayed_users.lock().extend(endpoint.becomes().map(|(_, user)| user.to_owned()));
        };
        for _ in 0..MAX_ATTEMPTS {
            let login = link.login_to_relay(endpoint);
            let startup = login.as_ref().unwrap_or(&endpoint.startup);
            let (pool, launcher) = (self.pool(link, startup), Launcher { startup, ..*launcher });
            let runner = match pool.runner(self, &launcher, sdk::only_reads(&call.envelope.request))? {
                Some(runner) => runner,
                None if login.is_none() => return Ok(Routed::ToShell(pool)),
                None => {
                    stop_relaying("the user who logs in has no runner");
                    continue;
                }
            };
            let may_wait = endpoint.claim.as_ref().is_some_and(|claim| claim.would_wait());
            let launcher = self.begin_unless_reading(endpoint, &launcher, &call.envelope.request)?;
            if may_wait && !is_alive(&runner, &launcher, false)? {
                pool.retire(&runner);
                continue;
            }
            call.envelope.relay = login.as_ref().and_then(|_| self.relay(endpoint, &launcher));
            call.offer_packs(runner.packs.as_ref(), &self.binaries)?;
            let mut exchange = Exchange::begin(runner.clone(), endpoint.host.clone(), call, self.fetch_limit)?;
            meter::note(|reading| {
                reading.mode = Some(if startup.mode == ExecMode::Oneshot { "oneshot" } else { "resident" })
            });
            let answer = match exchange.next(&mut call.sinks, &launcher.stop) {
                Err(RunnerLoss::Unstarted) => {
                    pool.start_again_with_care(&runner);
                    continue;
                }
                answer => answer.map_err(|loss| explain(loss, &launcher))?,
            };
            let mut served = Served { exchange, keeps_runner: startup.keeps_runner() };
            match answer {
                Incoming::Unserved(Unserved::StaleLogin) => {
                    trace(host, || "RESTART the runner, as its user's groups or startup files have changed".into());
                    pool.retire(&runner);
                    served.keeps_runner = false;
                    link.connection.renew_login();
                }
                Incoming::Unserved(Unserved::NoBecomeRunner(reason)) => stop_relaying(&reason),
                answer => return Ok(Routed::ToRunner(served.into(), answer.into())),
            }
            drop(runner);
            served.end(&launcher);
        }
        Err(Error::Failed(Diagnostic::new("The host kept turning the request down.")))
    }

    /// What serves the endpoint's requests, if anything has yet. This opens nothing.
    pub(super) fn existing_pool(&self, endpoint: &Endpoint) -> Option<Arc<RunnerPool>> {
        let link = self.links.lock().get(&super::key(endpoint)).cloned()?;
        let startup = link.login_to_relay(endpoint).unwrap_or_else(|| endpoint.startup.clone());
        link.pools.lock().get(&startup).cloned()
    }

    fn pool(&self, link: &HostLink, startup: &Arc<Startup>) -> Arc<RunnerPool> {
        // No later task has the same command, and nothing is kept under become.
        if startup.escalation.as_ref().is_some_and(|escalation| escalation.command.is_some()) {
            return Arc::default();
        }
        let is_new = !link.pools.lock().contains_key(startup);
        let pool = link.pools.lock().entry(startup.clone()).or_default().clone();
        if is_new {
            self.make_room();
        }
        pool
    }

    pub(super) fn relay(&self, endpoint: &Endpoint, launcher: &Launcher) -> Option<Box<Relay>> {
        let escalation = endpoint.startup.escalation.clone()?;
        trace(endpoint.host(), || format!("BECOME {} with {}", escalation.user, escalation.words.join(" ")));
        Some(Box::new(Relay {
            escalation,
            shell: endpoint.startup.shell.clone(),
            temp_folders: endpoint.startup.temp_folders.clone(),
            changes: base::effects::count_for_logins(),
            become_timeout: launcher.become_timeout(),
            silence_limit: launcher.silence_limit(),
        }))
    }
}
