//! Starts a script over a host's connection, as the become user if there is one.

use std::time::Duration;

use base::diagnostic::{Diagnostic, trace};
use launch::{self, Launch, Next, PROMPT_PAUSE};
use protocol::{Escalation, Method, Refusal};

use super::endpoint::Startup;
use super::escalation::{missing_password, refusal, wrong_password};
use super::pipe::Pipe;
use crate::connection::meter::{self, Phase};
use crate::connection::{Error, HostConnection, Judgement, PythonBecome, Result, Stop, Timeout, Wiring};

/// A become program that has not let us in by then is waiting at a prompt that we do not know.
const BECOME_TIMEOUT: Duration = Duration::from_secs(45);

/// One host, one user, and the reasons to give up.
#[derive(Clone, Copy)]
pub struct Launcher<'a> {
    pub connection: &'a HostConnection,
    pub startup: &'a Startup,
    pub become_plugin: Option<&'a dyn PythonBecome>,
    pub stop: Stop<'a>,
}

impl Launcher<'_> {
    /// `script` is told whether it will run on a terminal. Its output starts at the beginning of the pipe's.
    pub fn launch(&self, script: &dyn Fn(bool) -> Vec<u8>) -> Result<Pipe> {
        self.launch_with_opening("", script)
    }

    /// See [`Launch::opening_with`].
    pub fn launch_with_opening(&self, opening: &str, script: &dyn Fn(bool) -> Vec<u8>) -> Result<Pipe> {
        meter::span(Phase::Launch, || self.launch_as_needed(opening, script))
    }

    /// Tries again on a terminal if the become method asks for one.
    fn launch_as_needed(&self, opening: &str, script: &dyn Fn(bool) -> Vec<u8>) -> Result<Pipe> {
        let escalation = self.startup.escalation.as_ref();
        let offers_terminal = self.connection.route().properties().offers_terminal;
        let mut terminal = offers_terminal && escalation.is_some_and(launch::starts_on_terminal);
        loop {
            let refusal = match self.attempt(escalation, opening, &script(terminal), terminal)? {
                Ok(pipe) => return Ok(pipe),
                Err(refusal) => refusal,
            };
            let needs_terminal = escalation.is_some() && !terminal && launch::asks_for_terminal(&refusal);
            if needs_terminal && offers_terminal {
                terminal = true;
                continue;
            }
            return Err(match (self.explain(escalation, &refusal, needs_terminal), refusal) {
                (Error::Failed(report), Refusal::Ended { password_sent: false, .. }) => self.explain_exit(report),
                (error, _) => error,
            });
        }
    }

    pub fn explain(&self, escalation: Option<&Escalation>, reason: &Refusal, lacks_terminal: bool) -> Error {
        let reason = match reason {
            Refusal::Ended { output, .. } | Refusal::Stalled { output } if escalation.is_some() => {
                let has_password = escalation.is_some_and(|escalation| escalation.password.is_some());
                match self.judge(output) {
                    Err(error) => return error,
                    Ok(Judgement::WrongPassword) if has_password => &Refusal::WrongPassword,
                    Ok(Judgement::Other) => reason,
                    Ok(_) if has_password => reason,
                    Ok(_) => &Refusal::MissingPassword,
                }
            }
            _ => reason,
        };
        match (escalation, reason) {
            (Some(escalation), Refusal::MissingPassword) => missing_password(escalation).into(),
            (Some(escalation), Refusal::WrongPassword) => wrong_password(escalation).into(),
            (Some(escalation), Refusal::Ended { output, password_sent }) => {
                refusal(escalation, output, *password_sent, lacks_terminal).into()
            }
            (None, Refusal::Ended { output, .. }) => self.unreachable(output),
            (Some(_), Refusal::Stalled { output } | Refusal::Unjudged { output }) => {
                stalled(escalation, self.become_timeout(), output)
            }
            (None, _) => stalled(None, self.step_timeout(), ""),
        }
    }

    pub fn judge(&self, output: &str) -> Result<Judgement> {
        self.become_plugin.map_or(Ok(Judgement::Other), |plugin| plugin.judge(output, &self.stop))
    }

    /// How long the host may give no sign of life.
    pub fn silence_limit(&self) -> Duration {
        self.startup.silence_timeout.unwrap_or_else(|| self.connection.silence_limit())
    }

    pub fn become_timeout(&self) -> Duration {
        self.connection.route().timeout().max(self.startup.silence_timeout.unwrap_or(BECOME_TIMEOUT))
    }

    /// How long one step of starting up may take. There are no heartbeats yet.
    pub fn step_timeout(&self) -> Duration {
        self.connection.route().timeout().max(self.silence_limit())
    }

    /// Something ended that should not have. That fails the task, unless the host itself is gone.
    pub fn explain_exit(&self, report: Diagnostic) -> Error {
        if self.connection.route().is_local() {
            return Error::Failed(report);
        }
        self.probe().err().unwrap_or(Error::Failed(report))
    }

    pub fn probe(&self) -> Result<()> {
        self.attempt(None, "", b"exit 0", false)?.map(drop).map_err(|refusal| self.explain(None, &refusal, false))
    }

    /// [`Pipe::pump_until`] for a script that may be silent for as long as the host is alive.
    pub fn pump_while_alive<T>(
        &self,
        pipe: &mut Pipe,
        mut find: impl FnMut(&mut Pipe) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        if !self.connection.route().properties().needs_probing {
            return pipe.pump_until(Duration::MAX, &self.stop, find);
        }
        loop {
            match pipe.pump_until(self.silence_limit() / 2, &self.stop, &mut find) {
                Err(Error::Unreachable(_)) => self.probe()?,
                other => return other,
            }
        }
    }

    fn unreachable(&self, output: &str) -> Error {
        Error::Unreachable(self.connection.route().explain_failed_start(&self.startup.shell, output))
    }

    fn attempt(
        &self,
        escalation: Option<&Escalation>,
        opening: &str,
        script: &[u8],
        terminal: bool,
    ) -> Result<Result<Pipe, Refusal>> {
        let mut launch = Launch::new(escalation).opening_with(opening);
        let line = launch.command_line(&self.startup.shell, terminal);
        // A plugin may have put the password in its command.
        let shown = escalation.filter(|it| it.method == Method::Plugin).map_or(line.as_str(), Escalation::name);
        trace(self.connection.host(), || format!("START {shown}{}", if terminal { " (on a terminal)" } else { "" }));
        let wiring = if terminal { Wiring::Terminal } else { Wiring::Pipes };
        let mut pipe = Pipe::new(self.connection.open(&self.startup.shell, &line, wiring, &self.stop)?, terminal);
        if escalation.is_none() {
            pipe.queue(launch.input(script).as_bytes());
        }
        let limit = if escalation.is_some() { self.become_timeout() } else { self.step_timeout() };
        let (mut timeout, mut is_quiet) = (Timeout::new(limit), false);
        let mut judged = String::new();
        loop {
            match launch.advance(&mut pipe.received.stdout, &mut pipe.received.stderr, is_quiet) {
                Ok(Next::Started) => {
                    if escalation.is_some() {
                        pipe.queue(launch.input(script).as_bytes());
                    }
                    return Ok(Ok(pipe));
                }
                _ if pipe.received.exit.is_some() => {
                    return Ok(Err(launch.ended(&pipe.received.stdout, &pipe.received.stderr)));
                }
                Ok(Next::TypePassword(line)) => {
                    trace(self.connection.host(), || "BECOME answering the password prompt".into());
                    pipe.queue(line.as_bytes());
                }
                Ok(Next::Judge(output)) if output != judged => {
                    if self.judge(&output)? == Judgement::Prompt {
                        match launch.answer_prompt(&mut pipe.received.stdout, &mut pipe.received.stderr) {
                            Ok(line) => pipe.queue(line.as_bytes()),
                            Err(refusal) => return Ok(Err(refusal)),
                        }
                        judged.clear();
                    } else {
                        judged = output;
                    }
                }
                Ok(Next::Wait | Next::Judge(_)) => {}
                Err(refusal) => return Ok(Err(refusal)),
            }
            self.stop.check()?;
            pipe.limit_noise()?;
            if timeout.has_run_out() {
                return Ok(Err(launch.stalled(&pipe.received.stdout, &pipe.received.stderr)));
            }
            is_quiet = !pipe.pump(PROMPT_PAUSE)?;
        }
    }
}

fn stalled(escalation: Option<&Escalation>, limit: Duration, output: &str) -> Error {
    let seconds = limit.as_secs();
    match escalation {
        Some(escalation) => Error::Unreachable(
            Diagnostic::new(
                format!("Timeout ({seconds}s) waiting for privilege escalation prompt. {output}").trim_end(),
            )
            .hint(format!("Run {} on the host to see what it waits for.", escalation.name())),
        ),
        None => Error::Unreachable(
            Diagnostic::new(format!("The host did not start a shell within {seconds} seconds."))
                .hint("Check that no login script reads from stdin. If the host is only slow, raise the timeout."),
        ),
    }
}
