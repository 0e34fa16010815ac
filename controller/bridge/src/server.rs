//! The Python process that forks the workers. `server.py` is its program.
//!
//! Importing ansible-core takes a second, and a fork a thousandth of that. The server ends, and takes every worker with
//! it, when its socket closes, so nothing is left even if errand is killed.

use std::fs::File;
use std::io::{IoSlice, Read, Seek, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant};

use base::diagnostic::{Context, Diagnostic, Result};
use base::open_files;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use super::message::{ServerSettings, ToServer};

/// The server's command line. It takes the working folder off the import path, and reads its program from its socket.
const START: &str = "import sys; sys.path[:] = filter(None, sys.path); import json, os, socket; \
    control = socket.socket(fileno=os.dup(0)); os.dup2(os.open(os.devnull, os.O_RDONLY), 0); \
    settings = json.loads(control.recv(int(sys.argv.pop()), socket.MSG_WAITALL)); \
    exec(compile(settings['files']['start.py'], 'start.py', 'exec'), {'control': control, 'settings': settings})";
/// For its workers to end, and for ansible-core to remove its temporary folder.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(3);
/// From when a killed process closes its socket.
const TIME_TO_END: Duration = Duration::from_secs(1);

pub struct Server {
    process: Child,
    control: UnixStream,
    /// What it has printed.
    log: File,
    /// That of the `Places` that it knows.
    pub revision: usize,
}

impl Server {
    /// It does not wait for the import. Messages queue up meanwhile.
    pub fn start(python: &Path, settings: &ServerSettings) -> Result<Self> {
        let start = || {
            let text = serde_json::to_vec(settings)?;
            let ((mut control, far_end), log) = (UnixStream::pair()?, tempfile::tempfile()?);
            let mut command = open_files::command(python);
            command.args(["-B", "-c", START, &text.len().to_string()]);
            // In a group of its own, Ctrl-C reaches errand alone.
            command.stdin(OwnedFd::from(far_end)).stdout(log.try_clone()?).stderr(log.try_clone()?).process_group(0);
            let process = command.spawn()?;
            drop(command);
            control.write_all(&text)?;
            std::io::Result::Ok(Self { process, control, log, revision: settings.places.revision })
        };
        start().context(|| format!("Could not start {}", python.display()))
    }

    pub fn send(&mut self, message: &ToServer, descriptors: &[BorrowedFd]) -> Result<()> {
        let mut line = serde_json::to_vec(message).map_err(std::io::Error::from)?;
        line.push(b'\n');
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
        let mut extras = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() {
            extras.push(SendAncillaryMessage::ScmRights(descriptors));
        }
        let sent = sendmsg(&self.control, &[IoSlice::new(&line)], &mut extras, SendFlags::empty());
        let sent = sent.map_err(std::io::Error::from).and_then(|length| self.control.write_all(&line[length..]));
        sent.map_err(|_| self.ended())
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    /// Whether something has stopped it, as opposed to a Python that does not run. It waits for an end that has begun.
    pub fn was_stopped(&mut self) -> bool {
        self.await_end(TIME_TO_END);
        matches!(self.process.try_wait(), Ok(Some(status)) if status.code().is_none_or(|code| code == 0))
    }

    fn await_end(&mut self, limit: Duration) {
        let start = Instant::now();
        while start.elapsed() < limit && self.is_running() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn ended(&mut self) -> Diagnostic {
        let mut said = Vec::new();
        _ = self.log.rewind().and_then(|()| self.log.read_to_end(&mut said));
        let said = String::from_utf8_lossy(&said);
        let last_words = said.trim_end().lines().last().map(|line| format!(" It said: {line}")).unwrap_or_default();
        Diagnostic::new(format!("The Python that runs plugins has ended.{last_words}"))
            .hint("Check that ERRAND_ANSIBLE_CORE_PYTHON, or the Python behind ansible-playbook, runs.")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.control.shutdown(Shutdown::Both);
        self.await_end(TIME_TO_CLEAN_UP);
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
