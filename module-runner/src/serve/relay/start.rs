//! Runs the become program, answers its prompt, and has the shell behind it start this runner's executable.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering;
use std::time::Instant;

use launch::script::{new_marker, one_line};
use launch::{self, Bootstrap, Launch, Next, PROMPT_PAUSE};
use protocol::{Refusal, Relay, Unserved};
use pycompat::shlex::quote;
use sdk::{Peer, describe_io_error};

use super::bytecode::UsersBytecode;
use super::channel;
use super::executable::Executable;
use super::program::BecomeProgram;
use super::runner::BecomeRunner;
use crate::serve::in_flight::InFlight;

pub fn start(relay: &Relay, executable: &Executable, task: &InFlight) -> Result<BecomeRunner, Unserved> {
    let started = Instant::now();
    let gives_up = || {
        started.elapsed() > relay.become_timeout || task.cancelled() || task.signals.is_orphan.load(Ordering::Relaxed)
    };
    let is_on_terminal = launch::starts_on_terminal(&relay.escalation);
    let mut program = match reach_shell(relay, is_on_terminal, &gives_up) {
        Err(Unserved::BecomeRefused(refusal)) if !is_on_terminal && launch::asks_for_terminal(&refusal) => {
            reach_shell(relay, true, &gives_up)
        }
        first => first,
    }?;
    match start_runner(&mut program, relay, executable, &gives_up) {
        Ok((frames_in, frames_out, is_root)) => {
            let bytecode = UsersBytecode::of(&relay.escalation);
            Ok(BecomeRunner { program, frames_in, frames_out, is_root, started, bytecode })
        }
        Err(error) => {
            let reason = format!("{}. {}", describe_io_error(&error), program.unread_output());
            program.end();
            Err(no_runner(reason))
        }
    }
}

fn no_runner(reason: impl ToString) -> Unserved {
    Unserved::NoBecomeRunner(reason.to_string())
}

/// Leaves a shell of the become user that evaluates one line after another.
fn reach_shell(relay: &Relay, terminal: bool, gives_up: &dyn Fn() -> bool) -> Result<BecomeProgram, Unserved> {
    let mut launch = Launch::new(Some(&relay.escalation));
    let mut program = BecomeProgram::spawn(&relay.shell, &launch.command_line(&relay.shell, terminal), terminal)
        .map_err(no_runner)?;
    let mut is_quiet = false;
    let refusal = loop {
        let [stdout, stderr] = &mut program.said;
        match launch.advance(stdout, stderr, is_quiet) {
            Ok(Next::Started) => {
                // A failure to write shows as the program's end.
                _ = program.input.write_all(launch.input(b"while read -r _e; do eval \"$_e\"; done").as_bytes());
                return Ok(program);
            }
            Ok(Next::TypePassword(line)) => _ = program.input.write_all(line.as_bytes()),
            Ok(Next::Judge(output)) if launch.is_before_password() => break Refusal::Unjudged { output },
            Ok(Next::Wait | Next::Judge(_)) => {}
            Err(refusal) => break refusal,
        }
        is_quiet = !program.listen(PROMPT_PAUSE);
        if (is_quiet && program.status().is_some()) || program.is_noisy() {
            break launch.ended(&program.said[0], &program.said[1]);
        } else if gives_up() {
            break launch.stalled(&program.said[0], &program.said[1]);
        }
    };
    // It may be asking again, and would count the end of its input as another wrong password.
    program.terminate();
    program.end();
    Err(Unserved::BecomeRefused(refusal))
}

/// Returns where the new runner's frames come from and go to, and whether it is root's.
fn start_runner(
    program: &mut BecomeProgram,
    relay: &Relay,
    executable: &Executable,
    gives_up: &dyn Fn() -> bool,
) -> io::Result<(File, File, bool)> {
    let name = new_marker();
    let listener = channel::listen(&name);
    // The copy must stay in place until the new runner has started from it.
    let copy = OnceCell::new();
    let copy_path =
        || copy.get_or_init(|| executable.shared_copy(&relay.temp_folders)).as_ref().map(|it| it.path.clone());
    let mut answer = None;
    for path in executable.lasting_path().into_iter().chain(std::iter::once_with(copy_path).flatten()) {
        let path = path.to_string_lossy();
        let script = format!("[ -x {0} ] && exec {0} --serve {name}; echo {name} closed", quote(&path));
        program.input.write_all(one_line(script.as_bytes()).as_bytes())?;
        answer = Some(program.answer(&name, gives_up)?).filter(|answer| answer != "closed");
        if answer.is_some() {
            break;
        }
    }
    let answer = answer.map_or_else(|| send_executable(program, &name, relay, executable, gives_up), Ok)?;
    match answer.split(' ').collect::<Vec<_>>()[..] {
        ["joined", uid, theirs, ours] => {
            let socket = File::from(OwnedFd::from(channel::accept(&listener?, theirs, ours)?));
            Ok((socket.try_clone()?, socket, uid == "0"))
        }
        ["joined", uid] => {
            let stdout = program.outputs[0].take().ok_or(io::ErrorKind::BrokenPipe)?;
            Ok((stdout, program.input.try_clone()?, uid == "0"))
        }
        _ => Err(io::Error::other(answer)),
    }
}

/// For a user who can run none of the login user's files, as when every shared folder is noexec.
fn send_executable(
    program: &mut BecomeProgram,
    name: &str,
    relay: &Relay,
    executable: &Executable,
    gives_up: &dyn Fn() -> bool,
) -> io::Result<String> {
    let bootstrap =
        Bootstrap { name, folders: &relay.temp_folders, folders_to_skip: 0, uses_cache: false, is_relayed: true };
    program.input.write_all(one_line(bootstrap.script().as_bytes()).as_bytes())?;
    let expect = |program: &mut BecomeProgram, word| match program.answer(name, gives_up)? {
        answer if answer.starts_with(word) => Ok(()),
        answer => Err(io::Error::other(answer)),
    };
    expect(program, "ready")?;
    writeln!(program.input, "{}", executable.size()?)?;
    executable.write_to(&mut program.input)?;
    expect(program, "started")?;
    program.answer(name, gives_up)
}
