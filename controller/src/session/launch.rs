//! Starts a script on a host, as the become user if there is one.
//!
//! The command line is the same short loader every time, and the script follows on stdin. So no login shell has to
//! quote it, and neither sudo's log nor a process list shows it.

use std::time::Duration;

use super::endpoint::Startup;
use super::escalation::Escalation;
use super::pipe::{Pipe, find, tail};
use super::script::{new_marker, one_line, quote};
use crate::connection::meter::{self, Phase};
use crate::connection::{Connection, Error, Patience, Result, Route, Stop, TICK, Wiring};
use crate::diagnostic::{Diagnostic, trace};

/// How long a line that looks like a prompt must stay unfinished to count as one.
const PROMPT_PAUSE: Duration = Duration::from_millis(50);

/// A become program that has not let us in by then is waiting at a prompt that we do not know.
const BECOME_TIMEOUT: Duration = Duration::from_secs(45);

/// One host, one user, and the reasons to give up.
#[derive(Clone, Copy)]
pub struct Launcher<'a> {
    pub connection: &'a Connection,
    pub startup: &'a Startup,
    pub stop: Stop<'a>,
}

enum Attempt {
    Started(Pipe),
    /// The loader was never reached.
    Ended {
        output: String,
        password_sent: bool,
    },
}

impl Launcher<'_> {
    /// `script` is told whether it will run on a terminal. Its output starts at the beginning of the pipe's.
    pub fn launch(&self, script: &dyn Fn(bool) -> Vec<u8>) -> Result<Pipe> {
        meter::span(Phase::Launch, || self.launch_as_needed(script))
    }

    /// Tries again on a terminal if the become method asks for one.
    fn launch_as_needed(&self, script: &dyn Fn(bool) -> Vec<u8>) -> Result<Pipe> {
        let escalation = self.startup.escalation.as_ref();
        let offers_terminal = self.connection.offers_terminal();
        let mut terminal = offers_terminal && escalation.is_some_and(Escalation::wants_terminal);
        loop {
            let (output, password_sent) = match self.attempt(escalation, &script(terminal), terminal)? {
                Attempt::Started(pipe) => return Ok(pipe),
                Attempt::Ended { output, password_sent } => (output, password_sent),
            };
            let Some(escalation) = escalation else { return Err(self.unreachable(&output)) };
            let needs_terminal = !terminal && (output.contains("tty") || output.contains("terminal"));
            if needs_terminal && offers_terminal && !password_sent {
                terminal = true;
                continue;
            }
            let refusal = escalation.refusal(&output, password_sent, needs_terminal && !offers_terminal);
            return Err(if password_sent { Error::Failed(refusal) } else { self.blame(refusal) });
        }
    }

    /// How long the host may give no sign of life.
    pub fn silence_limit(&self) -> Duration {
        self.startup.silence_timeout.unwrap_or_else(|| self.connection.silence_limit())
    }

    /// How long one step of starting up may take. There are no heartbeats yet.
    pub fn step_timeout(&self) -> Duration {
        self.connection.route().timeout().max(self.silence_limit())
    }

    /// Something ended that should not have. That fails the task, unless the host itself is gone.
    pub fn blame(&self, report: Diagnostic) -> Error {
        if *self.connection.route() == Route::Local {
            return Error::Failed(report);
        }
        self.probe().err().unwrap_or(Error::Failed(report))
    }

    fn probe(&self) -> Result<()> {
        match self.attempt(None, b"exit 0", false)? {
            Attempt::Started(_) => Ok(()),
            Attempt::Ended { output, .. } => Err(self.unreachable(&output)),
        }
    }

    /// [`Pipe::pump_until`] for a script that may be silent for as long as the host is alive.
    pub fn pump_patiently<T>(
        &self,
        pipe: &mut Pipe,
        mut find: impl FnMut(&mut Pipe) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        if !matches!(self.connection.route(), Route::Exec(_)) {
            // An SSH link has keepalives of its own.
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
        let shell = &self.startup.shell;
        Error::Unreachable(match self.connection.route() {
            Route::Exec(route) => {
                Diagnostic::new(format!("Failed to connect to the host via {}: {output}", route.program))
                    .hint(format!("Check that '{}' exists, is running and has {shell}.", route.target))
            }
            _ => Diagnostic::new(format!("The host did not start {shell}: {output}"))
                .hint("Check that the user has a login shell, and that ansible_shell_executable is a POSIX shell."),
        })
    }

    fn attempt(&self, escalation: Option<&Escalation>, script: &[u8], terminal: bool) -> Result<Attempt> {
        let (marker, prompt) = (new_marker(), format!("[{}] password:", new_marker()));
        let line = self.command_line(escalation, &marker, &prompt, terminal);
        trace(self.connection.host(), || format!("START {line}{}", if terminal { " (on a terminal)" } else { "" }));
        let wiring = if terminal { Wiring::Terminal } else { Wiring::Pipes };
        let mut pipe = Pipe::new(self.connection.open(&self.startup.shell, &line, wiring, &self.stop)?, terminal);
        let input = format!("{marker}\n{}", one_line(script));
        if escalation.is_none() {
            pipe.queue(input.as_bytes());
        }

        let greeting = format!("\n{marker}\n");
        let mut patience = Patience::new(self.step_timeout());
        if escalation.is_some() && self.startup.silence_timeout.is_none() {
            patience.limit = self.connection.route().timeout().max(BECOME_TIMEOUT);
        }
        let mut password_sent = false;
        loop {
            if let Some(start) = find(&pipe.received.stdout, &greeting) {
                pipe.received.stdout.drain(..start + greeting.len());
                if escalation.is_some() {
                    pipe.received.stderr.clear();
                    pipe.queue(input.as_bytes());
                }
                return Ok(Attempt::Started(pipe));
            }
            if pipe.received.exit.is_some() {
                return Ok(Attempt::Ended { output: pipe.last_words(), password_sent });
            }
            self.stop.check()?;
            pipe.limit_noise()?;
            if patience.has_run_out() {
                return Err(stalled(escalation, patience.limit));
            }
            let said = [&pipe.received.stdout, &pipe.received.stderr].map(|bytes| tail(bytes));
            let is_open = [&pipe.received.stdout, &pipe.received.stderr].map(|bytes| !bytes.ends_with(b"\n"));
            let asker =
                escalation.filter(|it| said.iter().zip(is_open).any(|(text, open)| open && it.asks(text, &prompt)));
            let Some(asker) = asker else {
                pipe.pump(TICK)?;
                continue;
            };
            if !said.iter().any(|text| text.contains(&prompt)) && pipe.pump(PROMPT_PAUSE)? {
                continue;
            }
            let password = asker.password.as_ref().ok_or_else(|| Error::Failed(asker.missing_password()))?;
            if std::mem::replace(&mut password_sent, true) {
                return Err(Error::Failed(asker.wrong_password()));
            }
            trace(self.connection.host(), || format!("BECOME answering the password prompt of {}", asker.name()));
            pipe.received.stdout.clear();
            pipe.received.stderr.clear();
            pipe.queue(format!("{}\n", password.reveal()).as_bytes());
        }
    }

    /// It has no newline, `!` or backslash, which csh and fish would trip on, and no bare `$name`, which `sudo -i`
    /// would expand. The loader skips input up to the marker, so a password that nobody read is never evaluated.
    fn command_line(&self, escalation: Option<&Escalation>, marker: &str, prompt: &str, terminal: bool) -> String {
        let in_shell = |script: &str| format!("{} -c {}", quote(&self.startup.shell), quote(script));
        let mut line = in_shell(&format!(
            "echo; echo {marker}; until [ \"${{_e}}\" = {marker} ]; do read -r _e || exit; done; \
             read -r _e && eval \"${{_e}}\""
        ));
        if let Some(escalation) = escalation {
            line = escalation.wrap(&line, prompt);
        }
        if terminal {
            line = in_shell(&format!("stty raw -echo -iexten && exec {line}"));
        }
        format!("exec {line}")
    }
}

fn stalled(escalation: Option<&Escalation>, limit: Duration) -> Error {
    let seconds = limit.as_secs();
    match escalation {
        Some(escalation) => Error::Unreachable(
            Diagnostic::new(format!("Timeout ({seconds}s) waiting for privilege escalation prompt."))
                .hint(format!("Run {} on the host to see what it waits for.", escalation.name())),
        ),
        None => Error::Unreachable(
            Diagnostic::new(format!("The host did not start a shell within {seconds} seconds."))
                .hint("Check that no login script reads from stdin. If the host is only slow, raise the timeout."),
        ),
    }
}
