//! Runs the become program, answers its prompt, and has the shell behind it start this runner's executable.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use protocol::{Refusal, Relay, Unserved};
use rustix::process::{Pid, Signal};

use super::channel;
use super::executable::Executable;
use super::runner::{BecomeRunner, is_readable};
use crate::launch::script::{new_marker, one_line};
use crate::launch::{self, Bootstrap, Launch, Next, PROMPT_PAUSE};
use crate::python::shlex::quote;
use crate::serve::task::Task;
use crate::system::{exit_code, open_terminal, start_session};
use crate::{Peer, describe_io_error};

/// The most that login scripts may print.
const NOISE_LIMIT: usize = 1 << 20;
/// How long a program whose input has closed is waited for.
const FAREWELL: Duration = Duration::from_secs(3);

pub fn start(relay: &Relay, executable: &Executable, task: &Task) -> Result<BecomeRunner, Unserved> {
    let started = Instant::now();
    let gives_up = || {
        started.elapsed() > relay.become_timeout || task.cancelled() || task.orders.is_orphan.load(Ordering::Relaxed)
    };
    let is_on_terminal = launch::starts_on_terminal(&relay.escalation);
    let mut program = match reach_shell(relay, is_on_terminal, &gives_up) {
        Err(Unserved::BecomeRefused(refusal)) if !is_on_terminal && launch::asks_for_terminal(&refusal) => {
            reach_shell(relay, true, &gives_up)
        }
        first => first,
    }?;
    match start_runner(&mut program, relay, executable, &gives_up) {
        Ok((frames_in, frames_out, is_root)) => Ok(BecomeRunner { program, frames_in, frames_out, is_root, started }),
        Err(error) => {
            let reason = format!("{}. {}", describe_io_error(&error), program.last_words());
            program.end();
            Err(no_runner(reason))
        }
    }
}

fn no_runner(reason: impl ToString) -> Unserved {
    Unserved::NoBecomeRunner(reason.to_string())
}

/// Leaves a shell of the become user that evaluates one line after another.
fn reach_shell(relay: &Relay, terminal: bool, gives_up: &dyn Fn() -> bool) -> Result<Program, Unserved> {
    let mut launch = Launch::new(Some(&relay.escalation));
    let mut program =
        Program::spawn(&relay.shell, &launch.command_line(&relay.shell, terminal), terminal).map_err(no_runner)?;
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
            Ok(Next::Wait) => {}
            Err(refusal) => break refusal,
        }
        is_quiet = !program.listen(PROMPT_PAUSE);
        if (is_quiet && program.status().is_some()) || program.is_noisy() {
            break launch.ended(&program.said[0], &program.said[1]);
        } else if gives_up() {
            break Refusal::Stalled;
        }
    };
    // It may be asking again, and would count the end of its input as another wrong password.
    if program.status().is_none() {
        _ = rustix::process::kill_process_group(Pid::from_child(&program.child), Signal::TERM);
    }
    program.end();
    Err(Unserved::BecomeRefused(refusal))
}

/// Returns where the new runner's frames come from and go to, and whether it is root's.
fn start_runner(
    program: &mut Program,
    relay: &Relay,
    executable: &Executable,
    gives_up: &dyn Fn() -> bool,
) -> io::Result<(File, File, bool)> {
    let name = new_marker();
    let listener = channel::listen(&name);
    let paths = executable.lasting_path().into_iter();
    let mut answer = None;
    for path in paths.chain(std::iter::once_with(|| executable.shared_copy(&relay.temp_folders)).flatten()) {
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
    program: &mut Program,
    name: &str,
    relay: &Relay,
    executable: &Executable,
    gives_up: &dyn Fn() -> bool,
) -> io::Result<String> {
    let bootstrap =
        Bootstrap { name, folders: &relay.temp_folders, folders_to_skip: 0, uses_cache: false, is_relayed: true };
    program.input.write_all(one_line(bootstrap.script().as_bytes()).as_bytes())?;
    let expect = |program: &mut Program, word| match program.answer(name, gives_up)? {
        answer if answer.starts_with(word) => Ok(()),
        answer => Err(io::Error::other(answer)),
    };
    expect(program, "ready")?;
    writeln!(program.input, "plain {0} {0}", executable.size()?)?;
    executable.write_to(&mut program.input)?;
    expect(program, "started")?;
    program.answer(name, gives_up)
}

/// The become program, with all that runs behind it.
pub struct Program {
    child: Child,
    input: File,
    /// stdout and stderr, until they end. A terminal has only the first.
    outputs: [Option<File>; 2],
    said: [Vec<u8>; 2],
}

impl Program {
    fn spawn(shell: &str, line: &str, terminal: bool) -> io::Result<Self> {
        let mut command = Command::new(shell);
        command.args(["-c", line]);
        let (input, outputs) = if terminal {
            let (near, far) = open_terminal()?;
            start_session(command.stdin(far.try_clone()?).stdout(far.try_clone()?).stderr(far), true);
            (near.try_clone()?, [Some(near), None])
        } else {
            let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
            command.stdin(Stdio::from(stdin.0)).stdout(stdout.1).stderr(stderr.1).process_group(0);
            (OwnedFd::from(stdin.1).into(), [stdout.0, stderr.0].map(|end| Some(OwnedFd::from(end).into())))
        };
        Ok(Self { child: command.spawn()?, input, outputs, said: Default::default() })
    }

    /// Reads what comes within `wait`, and says whether anything did.
    fn listen(&mut self, wait: Duration) -> bool {
        if self.outputs.iter().all(Option::is_none) {
            std::thread::sleep(Duration::from_micros(100));
        } else {
            is_readable(self.outputs.iter().flatten(), wait);
        }
        let (mut buffer, mut has_heard) = ([0; 4096], false);
        for (output, said) in self.outputs.iter_mut().zip(&mut self.said) {
            match output
                .as_mut()
                .filter(|file| is_readable([&**file], Duration::ZERO))
                .map(|file| file.read(&mut buffer))
            {
                Some(Ok(length @ 1..)) => {
                    said.extend_from_slice(&buffer[..length]);
                    has_heard = true;
                }
                Some(_) => *output = None,
                None => {}
            }
        }
        has_heard
    }

    /// The rest of the next line that starts with `name`. It is read bytewise, as frames may follow it.
    fn answer(&mut self, name: &str, gives_up: &dyn Fn() -> bool) -> io::Result<String> {
        let mut line = Vec::new();
        while !gives_up() && !self.is_noisy() {
            let mut stdout = self.outputs[0].as_ref().ok_or(io::ErrorKind::UnexpectedEof)?;
            if !is_readable([stdout], PROMPT_PAUSE) {
                continue;
            }
            let mut byte = [0];
            stdout.read_exact(&mut byte)?;
            line.push(byte[0]);
            if byte == *b"\n" {
                match String::from_utf8_lossy(&line).strip_prefix(name) {
                    Some(answer) => return Ok(answer.trim().into()),
                    None => self.said[0].append(&mut line),
                }
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    fn is_noisy(&self) -> bool {
        self.said.iter().any(|said| said.len() > NOISE_LIMIT)
    }

    fn status(&mut self) -> Option<i32> {
        self.child.try_wait().map_or(Some(255), |status| status.map(exit_code))
    }

    /// Waits a little for it to exit by itself.
    pub fn await_exit(&mut self) -> Option<i32> {
        let asked = Instant::now();
        while self.status().is_none() && asked.elapsed() < FAREWELL && !self.is_noisy() {
            self.listen(Duration::from_millis(1));
        }
        self.status()
    }

    pub fn last_words(&mut self) -> String {
        while !self.is_noisy() && self.listen(Duration::ZERO) {}
        launch::last_words(&self.said[0], &self.said[1])
    }

    /// Closes its input, or hangs up its terminal, and waits a little for it to go.
    pub fn end(self) {
        let Self { mut child, input, outputs, .. } = self;
        drop((input, outputs));
        let (sender, ended) = std::sync::mpsc::channel();
        // One that stays is still reaped when it ends.
        _ = std::thread::Builder::new().spawn(move || _ = sender.send(child.wait()));
        _ = ended.recv_timeout(FAREWELL);
    }
}
