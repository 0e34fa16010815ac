//! Commands that need no runner.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use base::diagnostic::{Diagnostic, trace};
use launch::find;
use launch::script::{escaped, new_marker, without_comments};
use protocol::MAX_PAYLOAD;
use pycompat::shlex::quote;

use super::call::RawCommand;
use super::endpoint::Endpoint;
use super::launch::Launcher;
use super::pipe::{Pipe, protocol_error};
use crate::connection::meter::{self, Phase};
use crate::connection::{Error, PythonConnection, RawOutput, Result, Stop, WholeCommand, Wiring};

/// Takes whether the chunk is from stderr, and the chunk. An error stops the command.
pub type Sink<'a> = &'a mut dyn FnMut(bool, &[u8]) -> Result<()>;

/// `begin` gives the launcher for the command itself, once that may start.
pub fn raw<'a>(
    launcher: &Launcher,
    command: RawCommand,
    takes_traps: &OnceLock<bool>,
    begin: &dyn Fn() -> Result<Launcher<'a>>,
) -> Result<RawOutput> {
    let RawCommand { line: command, executable, input, cwd, on_output } = command;
    trace(launcher.connection.host(), || format!("RAW a command of {} bytes", command.len()));
    if command.contains('\0') {
        return Err(Error::Failed(Diagnostic::new("The command holds a NUL character.")));
    }
    let in_shell = |shell| launch::in_shell(shell, command);
    let mut output = RawOutput::default();
    let mut collect = |is_stderr: bool, chunk: &[u8]| {
        if let Some(sink) = on_output {
            sink(is_stderr, chunk);
        }
        if is_stderr { &mut output.stderr } else { &mut output.stdout }.extend_from_slice(chunk);
        if output.stdout.len() + output.stderr.len() > MAX_PAYLOAD {
            return Err(protocol_error(format!("over {} MiB of output", MAX_PAYLOAD >> 20)));
        }
        Ok(())
    };
    let wants_terminal = launcher.connection.route().properties().runs_raw_on_terminal && input.is_none();
    let rc = if wants_terminal && launcher.startup.escalation.is_none() && cwd.is_none() {
        // Straight to the login shell, which need not be a POSIX one.

        let mut line = executable.map_or_else(|| command.into(), in_shell);
        // A lost terminal hangs up on the shell alone, and on its commands only once the shell has gone.
        if login_shell_takes_traps(launcher, takes_traps)? {
            line.insert_str(0, "trap : HUP; ");
        }
        run_on_terminal(&begin()?, &line, &mut collect)?
    } else {
        let words = in_shell(executable.unwrap_or(&launcher.startup.shell));
        let enter = cwd.map(|folder| format!("cd -- {} 2>&-; ", quote(folder))).unwrap_or_default();
        run_supervised(&begin()?, format!("{enter}set -- {words}").as_bytes(), input.unwrap_or_default(), &mut collect)?
    };
    Ok(RawOutput { rc, ..output })
}

/// As in Ansible, the line goes to the plugin as it is, and the plugin answers a become prompt.
pub fn through_plugin(
    plugin: &dyn PythonConnection,
    endpoint: &Endpoint,
    command: RawCommand,
    stop: &Stop,
) -> Result<RawOutput> {
    trace(endpoint.host(), || format!("RAW a command of {} bytes", command.line.len()));
    let mut line =
        command.executable.map_or_else(|| command.line.into(), |shell| launch::in_shell(shell, command.line));
    if let Some(folder) = command.cwd {
        line = format!("cd -- {} 2>&-; {line}", quote(folder));
    }
    let whole = WholeCommand {
        line: &line,
        input: command.input.filter(|input| !input.is_empty()),
        is_raw: true,
        escalation: endpoint.startup.escalation.as_ref(),
        become_plugin: endpoint.become_plugin.as_deref(),
    };
    let output = plugin.login(endpoint.is_quiet).run(&whole, stop)?;
    if let Some(sink) = command.on_output {
        sink(false, &output.stdout);
        sink(true, &output.stderr);
    }
    Ok(output)
}

/// Asks once for each connection. A device without a shell refuses the question, and gets its commands bare.
fn login_shell_takes_traps(launcher: &Launcher, known: &OnceLock<bool>) -> Result<bool> {
    if let Some(answer) = known.get() {
        return Ok(*answer);
    }
    let question = "(trap : HUP) && echo traps-$((1+1))";
    let stream = launcher.connection.open(&launcher.startup.shell, question, Wiring::Pipes, &launcher.stop)?;
    let (mut pipe, end) = (Pipe::new(stream, false), Instant::now() + launcher.connection.route().timeout());
    pipe.close_input();
    let has_answered = |pipe: &mut Pipe| {
        pipe.limit_noise()?;
        let is_yes = find(&pipe.received.stdout, "traps-2").is_some();
        Ok((is_yes || Instant::now() > end).then_some(is_yes))
    };
    let answer = pipe.pump_until(Duration::MAX, &launcher.stop, has_answered)? == Some(true);
    Ok(*known.get_or_init(|| answer))
}

fn run_on_terminal(launcher: &Launcher, line: &str, sink: Sink) -> Result<i32> {
    let mut pipe =
        Pipe::new(launcher.connection.open(&launcher.startup.shell, line, Wiring::Screen, &launcher.stop)?, true);
    let pass_on = |pipe: &mut Pipe| {
        sink(false, &std::mem::take(&mut pipe.received.stdout))?;
        sink(true, &std::mem::take(&mut pipe.received.stderr)).map(|()| None::<()>)
    };
    let outcome = meter::span(Phase::Module, || launcher.pump_while_alive(&mut pipe, pass_on));
    // Ctrl-C, and Ctrl-\ for a command that shrugs that off.
    for key in [b"\x03", b"\x1c"] {
        if matches!(outcome, Err(Error::TimedOut | Error::Failed(_))) && pipe.received.exit.is_none() {
            pipe.queue(key);
            pipe.await_exit(&Stop::after(Duration::from_secs(1)));
        }
    }
    outcome?;
    Ok(pipe.received.exit.unwrap_or(255))
}

/// Runs the command that the script `setup` leaves in `$@`. It is stopped if the call is, and goes on to its end if
/// the link breaks. Gives its exit code, or the negated number of the signal that ended it.
pub fn run_supervised(launcher: &Launcher, setup: &[u8], input: &[u8], sink: Sink) -> Result<i32> {
    let marker = new_marker();
    let mut pipe = launcher.launch(&|is_terminal| {
        let [supervise, carry] = [include_str!("supervise.sh"), include_str!("carry.sh")].map(without_comments);
        let head = format!(
            "_shell={} _detach=$(command -v setsid) _marker={marker} _terminal={} _input={}\n_run() (\n",
            quote(&launcher.startup.shell),
            if is_terminal { "yes" } else { "" },
            escaped(input)
        );
        [head.as_bytes(), setup, format!("\n{supervise})\n{carry}").as_bytes()].concat()
    })?;
    let outcome = meter::span(Phase::Module, || relay(&mut pipe, launcher, &marker, sink));
    if matches!(outcome, Err(Error::TimedOut | Error::Interrupted | Error::Failed(_))) {
        pipe.queue(b"\n");
        pipe.await_exit(&Stop::after(super::EXIT_TIMEOUT));
    } else if outcome.is_ok() && launcher.startup.escalation.is_some() {
        // The next task may remove the user. Only a daemon that holds the output keeps the shell for longer.
        pipe.await_exit(&Stop::after(Duration::from_secs(1)));
    }
    outcome?
        .ok_or_else(|| launcher.explain_exit(Diagnostic::new("The shell on the host ended before the command did.")))
}

/// Passes output on up to the markers. `None` means that the stream ended before them.
fn relay(pipe: &mut Pipe, launcher: &Launcher, marker: &str, sink: Sink) -> Result<Option<i32>> {
    let (mut stdout_ended, mut stderr_began, mut stderr_ended, mut status) = (false, pipe.is_terminal, false, None);
    launcher.pump_while_alive(pipe, |pipe| {
        let received = &mut pipe.received;
        stdout_ended = stdout_ended || drain_to(&mut received.stdout, marker, &mut |chunk| sink(false, chunk))?;
        if let Some(end) = find(&received.stdout, "\n")
            && stdout_ended
            && status.is_none()
        {
            let line: Vec<u8> = received.stdout.drain(..=end).collect();
            // supervise.sh puts a marker and a minus sign first if a signal has ended the command.
            let number = String::from_utf8_lossy(&line).replace(marker, "").trim().parse::<i32>();
            let number = number.map_err(|_| protocol_error("an exit status that is not a number"))?;
            status = Some(if number < 0 { number + 128 } else { number });
        }
        let errors = if pipe.is_terminal && status.is_some() { &mut received.stdout } else { &mut received.stderr };
        // What comes before the first marker is from login scripts.
        if let Some(start) = find(errors, marker)
            && !stderr_began
        {
            errors.drain(..start + marker.len());
            stderr_began = true;
        }
        if stderr_began && !stderr_ended {
            stderr_ended = drain_to(errors, marker, &mut |chunk| sink(true, chunk))?;
        }
        pipe.limit_noise()?;
        Ok(if stderr_ended { status } else { None })
    })
}

/// Hands over the bytes that are certain to precede `marker`, and says whether it was reached and removed.
pub fn drain_to(buffer: &mut Vec<u8>, marker: &str, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<bool> {
    let found = find(buffer, marker);
    let begun = || (0..marker.len()).rev().find(|length| buffer.ends_with(&marker.as_bytes()[..*length])).unwrap_or(0);
    let end = found.unwrap_or_else(|| buffer.len() - begun());
    if end > 0 {
        sink(&buffer[..end])?;
    }
    buffer.drain(..end + found.map_or(0, |_| marker.len()));
    Ok(found.is_some())
}
