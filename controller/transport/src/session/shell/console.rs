//! The long-lived shell on the host, which runs one short script at a time.

use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base::diagnostic::Diagnostic;
use launch::script::{new_marker, one_line, without_comments};
use launch::tail;
use protocol::CHUNK_SIZE;

use crate::connection::{Error, Result, Stop, TICK, Timeout};
use crate::session::EXIT_TIMEOUT;
use crate::session::launch::Launcher;
use crate::session::pipe::{NOISE_LIMIT, Pipe, protocol_error};
use crate::session::raw::drain_to;

pub struct ShellProcess {
    pipe: Pipe,
    /// Starts every line that the shell is to evaluate.
    key: String,
}

/// A script, and what it works with.
pub struct ShellScript<'a> {
    pub script: &'a [u8],
    /// Follows the script on the stream. The script must read exactly this.
    pub input: &'a mut dyn Read,
    pub temporary: &'a [PathBuf],
    /// Whether it may work in silence for long, on a large file or tree.
    pub is_slow: bool,
}

pub struct ScriptOutput {
    pub status: i32,
    pub stderr: String,
}

/// Any bytes but NUL as one word.
pub fn word(text: impl AsRef<Path>) -> Vec<u8> {
    let pieces: Vec<_> = text.as_ref().as_os_str().as_bytes().split(|byte| *byte == b'\'').collect();
    [b"'", &pieces.join(&b"'\\''"[..])[..], b"'"].concat()
}

impl ShellProcess {
    /// Also returns its greeting.
    pub fn start(launcher: &Launcher) -> Result<(Self, Vec<u8>)> {
        let marker = new_marker();
        let script = format!("_marker={marker}\n{}", without_comments(include_str!("console.sh")));
        let mut console = Self { pipe: launcher.launch(&|_| script.clone().into())?, key: marker.clone() };
        let greeting = console.collect(launcher, &marker)?;
        Ok((console, greeting))
    }

    pub fn is_alive(&mut self, launcher: &Launcher, should_ask: bool) -> Result<bool> {
        if self.pipe.pump(Duration::ZERO).is_err() || self.pipe.received.exit.is_some() {
            return Ok(false);
        }
        if !should_ask {
            return Ok(true);
        }
        let mut timeout = Timeout::new(launcher.silence_limit());
        let marker = new_marker();
        self.pipe.queue(format!("{} {}", self.key, one_line(format!("set --\nprintf {marker}").as_bytes())).as_bytes());
        let answer = launcher.connection.await_value(&launcher.stop, || {
            if self.pipe.pump(TICK).is_err() || self.pipe.received.exit.is_some() || timeout.has_run_out() {
                return Ok(Some(false));
            }
            Ok(drain_to(&mut self.pipe.received.stdout, &marker, &mut |_| Ok(()))?.then_some(true))
        })?;
        Ok(answer == Some(true))
    }

    pub fn run(
        &mut self,
        launcher: &Launcher,
        command: ShellScript,
        sink: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<ScriptOutput> {
        // A module that was stopped still gets to remove its temporary files.
        let stop = launcher.stop.check().map_or_else(|_| Stop::after(EXIT_TIMEOUT), |()| launcher.stop);
        let launcher = &Launcher { stop, ..*launcher };
        let marker = new_marker();
        let temporary: Vec<u8> = command.temporary.iter().flat_map(|path| [b" ".into(), word(path)].concat()).collect();
        let ending = format!("\n}} 2>&1 >&3 3>&-)\nprintf '%s%d %s%s' {marker} $? \"$_error\" {marker}");
        let script = [b"set --", &temporary[..], b"\n_error=$({ ", command.script, ending.as_bytes()].concat();
        self.pipe.received.stderr.clear();
        self.pipe.queue(format!("{} {}", self.key, one_line(&script)).as_bytes());
        self.send(launcher, command.input)?;

        self.relay(launcher, command.is_slow, &marker, sink)?;
        let report = String::from_utf8_lossy(&self.collect(launcher, &marker)?).into_owned();
        let reply = report
            .split_once(' ')
            .and_then(|(status, stderr)| Some(ScriptOutput { status: status.parse().ok()?, stderr: stderr.into() }));
        reply.ok_or_else(|| protocol_error("an exit status that is not a number"))
    }

    fn send(&mut self, launcher: &Launcher, input: &mut dyn Read) -> Result<()> {
        loop {
            let mut chunk = Vec::new();
            if input.take(CHUNK_SIZE as u64).read_to_end(&mut chunk).map_err(|error| Error::Failed(error.into()))? == 0
            {
                return Ok(());
            }
            self.pipe.queue(&chunk);
            let is_sent = |pipe: &mut Pipe| pipe.limit_noise().map(|()| (pipe.backlog() == 0).then_some(()));
            self.pipe
                .pump_until(launcher.silence_limit(), &launcher.stop, is_sent)?
                .ok_or_else(|| self.ended(launcher))?;
        }
    }

    fn relay(
        &mut self,
        launcher: &Launcher,
        is_slow: bool,
        marker: &str,
        sink: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let find = |pipe: &mut Pipe| {
            let is_reached = drain_to(&mut pipe.received.stdout, marker, sink)?;
            pipe.limit_noise().map(|()| is_reached.then_some(()))
        };
        let reached = if is_slow {
            launcher.pump_while_alive(&mut self.pipe, find)
        } else {
            self.pipe.pump_until(launcher.silence_limit(), &launcher.stop, find)
        };
        reached?.ok_or_else(|| self.ended(launcher))
    }

    /// The few bytes up to `marker`.
    fn collect(&mut self, launcher: &Launcher, marker: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.relay(launcher, false, marker, &mut |chunk| {
            bytes.extend_from_slice(chunk);
            if bytes.len() > NOISE_LIMIT { Err(protocol_error("an endless answer")) } else { Ok(()) }
        })?;
        Ok(bytes)
    }

    fn ended(&self, launcher: &Launcher) -> Error {
        let stderr = tail(&self.pipe.received.stderr);
        launcher.explain_exit(Diagnostic::new(format!("The shell on the host ended unexpectedly. {stderr}").trim_end()))
    }

    pub fn shut_down(mut self) -> Pipe {
        // A terminal cannot pass on the end of the input, but a line without the key ends the shell too.
        if self.pipe.is_terminal {
            self.pipe.queue(b"\n");
            _ = self.pipe.pump(Duration::ZERO);
        }
        self.pipe.close_input();
        self.pipe
    }
}
