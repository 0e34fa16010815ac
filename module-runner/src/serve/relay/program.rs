//! A running sudo, su or doas: its input, its output and its end.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use launch::{self, PROMPT_PAUSE};
use rustix::process::{Pid, Signal};
use sdk::system::{exit_code, is_readable, open_terminal, start_session};

/// The most that login scripts may print.
const NOISE_LIMIT: usize = 1 << 20;
/// How long a program whose input has closed is waited for.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

/// The become program, with all that runs behind it.
pub struct BecomeProgram {
    child: Child,
    pub input: File,
    /// stdout and stderr, until they end. A terminal has only the first.
    pub outputs: [Option<File>; 2],
    pub said: [Vec<u8>; 2],
}

impl BecomeProgram {
    pub fn spawn(shell: &str, line: &str, terminal: bool) -> io::Result<Self> {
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
    pub fn listen(&mut self, wait: Duration) -> bool {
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
    pub fn answer(&mut self, name: &str, gives_up: &dyn Fn() -> bool) -> io::Result<String> {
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

    pub fn is_noisy(&self) -> bool {
        self.said.iter().any(|said| said.len() > NOISE_LIMIT)
    }

    pub fn status(&mut self) -> Option<i32> {
        self.child.try_wait().map_or(Some(255), |status| status.map(exit_code))
    }

    pub fn terminate(&mut self) {
        if self.status().is_none() {
            _ = rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::TERM);
        }
    }

    /// Waits a little for it to exit by itself.
    pub fn await_exit(&mut self) -> Option<i32> {
        let asked = Instant::now();
        while self.status().is_none() && asked.elapsed() < EXIT_TIMEOUT && !self.is_noisy() {
            self.listen(Duration::from_millis(1));
        }
        self.status()
    }

    pub fn unread_output(&mut self) -> String {
        while !self.is_noisy() && self.listen(Duration::ZERO) {}
        launch::unread_output(&self.said[0], &self.said[1])
    }

    /// Closes its input, or hangs up its terminal, and waits a little for it to go.
    pub fn end(self) {
        let Self { mut child, input, outputs, .. } = self;
        drop((input, outputs));
        let (sender, ended) = std::sync::mpsc::channel();
        // One that stays is still reaped when it ends.
        _ = std::thread::Builder::new().spawn(move || _ = sender.send(child.wait()));
        _ = ended.recv_timeout(EXIT_TIMEOUT);
    }
}
