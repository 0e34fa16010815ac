//! A stream to a program on this machine: the command itself, or a client that carries it to the host.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use base::diagnostic::Diagnostic;
use pycompat::describe_io_error;
use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal};
use sdk::system::{open_terminal, start_session};

use super::stream::read_once;
use super::wait::{Wait, poll};
use super::{Error, Received, Result, Stream, Wiring};

/// How long a program gets to end by itself, and then again after each signal.
const GRACE: Duration = Duration::from_millis(300);

pub struct ProcessStream {
    child: Child,
    stdin: Option<File>,
    stdout: Option<File>,
    stderr: Option<File>,
}

impl ProcessStream {
    /// The program gets a session of its own, so that Ctrl-C reaches only the controller, which stops things in order.
    pub fn spawn(command: Command, wiring: Wiring) -> Result<Self> {
        let program = command.get_program().to_string_lossy().into_owned();
        Self::try_spawn(command, wiring).map_err(|error| {
            let report = Diagnostic::new(format!("Could not run '{program}': {}", describe_io_error(&error)));
            Error::Unreachable(match error.raw_os_error() {
                Some(libc::ENOENT) => report.hint(format!("Install {program} on the controller, or add it to PATH.")),
                Some(libc::EMFILE) => report.hint("Raise the limit with 'ulimit -n'."),
                _ => report,
            })
        })
    }

    fn try_spawn(mut command: Command, wiring: Wiring) -> io::Result<Self> {
        let (near, far) = (wiring != Wiring::Pipes).then(open_terminal).transpose()?.unzip();
        let has_terminal = wiring == Wiring::Terminal;
        let output = || match &far {
            Some(far) if has_terminal => far.try_clone().map(Stdio::from),
            _ => Ok(Stdio::piped()),
        };
        command.stdout(output()?).stderr(output()?);
        // ssh copies the settings of the terminal on its stdin to the one on the host.
        command.stdin(far.map_or_else(Stdio::piped, Into::into));
        start_session(&mut command, has_terminal);
        let mut child = command.spawn()?;
        let echo = match &near {
            Some(near) if has_terminal => Some(near.try_clone()?),
            _ => None,
        };
        let ends = [
            near.map(OwnedFd::from).or(child.stdin.take().map(Into::into)),
            echo.map(OwnedFd::from).or(child.stdout.take().map(Into::into)),
            child.stderr.take().map(Into::into),
        ];
        for end in ends.iter().flatten() {
            rustix::io::ioctl_fionbio(end, true)?;
        }
        let [stdin, stdout, stderr] = ends.map(|end| end.map(File::from));
        Ok(Self { child, stdin, stdout, stderr })
    }

    fn send(&mut self, outgoing: &[u8]) -> usize {
        if outgoing.is_empty() {
            return 0;
        }
        let Some(stdin) = self.stdin.as_mut() else { return 0 };
        match stdin.write(outgoing) {
            Ok(count) => return count,
            Err(error) if is_temporary(&error) => {}
            // It has stopped reading. Its output and its exit will say why.
            Err(_) => self.stdin = None,
        }
        0
    }

    fn receive(&mut self, received: &mut Received) -> bool {
        let before = received.progress();
        for (end, buffer) in [(&mut self.stdout, &mut received.stdout), (&mut self.stderr, &mut received.stderr)] {
            match end.as_mut().map(|file| read_once(file, buffer)) {
                Some(Ok(0)) => *end = None,
                Some(Err(error)) if !is_temporary(&error) => *end = None,
                _ => {}
            }
        }
        received.progress() != before
    }

    fn exit_code(&mut self) -> Option<i32> {
        match self.child.try_wait() {
            Ok(status) => status.map(|status| status.code().or(status.signal().map(|n| 128 + n)).unwrap_or(255)),
            Err(_) => Some(255),
        }
    }

    fn ends_within(&mut self, limit: Duration) -> bool {
        let start = Instant::now();
        while self.exit_code().is_none() {
            if start.elapsed() >= limit {
                return false;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }
}

impl Stream for ProcessStream {
    fn transfer(&mut self, outgoing: &[u8], received: &mut Received, wait: Wait) -> Result<usize> {
        let sent = self.send(outgoing);
        let mut watched: Vec<_> =
            [&self.stdout, &self.stderr].into_iter().flatten().map(|end| PollFd::new(end, PollFlags::IN)).collect();
        if let Some(stdin) = &self.stdin
            && sent < outgoing.len()
        {
            watched.push(PollFd::new(stdin, PollFlags::OUT));
        }
        // The exit follows the end of the output closely, and no descriptor announces it.
        let wait = if self.stdout.is_none() { wait.at_most(Duration::from_millis(1)) } else { wait };
        let events = poll(&watched, if sent > 0 { Duration::ZERO.into() } else { wait });
        let is_ready = events.iter().any(|events| !events.is_empty());
        if (is_ready && self.receive(received)) || sent > 0 {
            return Ok(sent);
        }
        // A daemon may hold the pipes open for ever, so the exit counts once they are empty.
        if let Some(code) = self.exit_code()
            && !self.receive(received)
        {
            received.exit = Some(code);
        }
        Ok(0)
    }

    fn close_input(&mut self) {
        self.stdin = None;
    }
}

impl Drop for ProcessStream {
    fn drop(&mut self) {
        (self.stdin, self.stdout, self.stderr) = (None, None, None);
        for signal in [Signal::TERM, Signal::KILL] {
            if self.ends_within(GRACE) {
                return;
            }
            _ = rustix::process::kill_process_group(Pid::from_child(&self.child), signal);
        }
        self.ends_within(GRACE);
    }
}

fn is_temporary(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
