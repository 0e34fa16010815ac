//! A running pack, as the runner sees it. It serves one request at a time, and is kept for the next.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use protocol::{EffectLog, Frame, FrameKind, ModuleRequest, Pack, Request, Response};
use sdk::system::is_readable;
use sdk::system::{Native, exit_code};
use sdk::{Peer, Result, System, describe_io_error, failure};

use super::executable::start_from_somewhere;
use super::{FLAG, REQUEST_ID, WithPacks, unavailable};
use crate::serve::lock;

/// How soon a cancellation is passed on.
const TICK: Duration = Duration::from_millis(10);
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// Many hosts can delegate to one at once, and each of their tasks gets a process.
const MOST_IDLE: usize = 8;

/// Each with the hash of its executable.
static IDLE: Mutex<Vec<(String, PackProcess)>> = Mutex::new(Vec::new());

/// `packs` supplies executables, and `peer` is the module's. The error means that the module has not begun.
pub fn run(pack: Pack, request: &ModuleRequest, packs: &WithPacks, peer: &dyn Peer) -> Result<Response> {
    let position = packs.position(pack)?;
    let hash = &packs.offers[position].sha256;
    let kept = lock(&IDLE).extract_if(.., |(of, _)| of == hash).next();
    let mut process = match kept {
        // An idle pack says nothing, so whatever can be read is its end.
        Some((_, process)) if !is_readable([&process.frames], Duration::ZERO) => process,
        _ => start(pack, &packs.obtain(position).map_err(|error| unavailable(pack, &error))?)?,
    };
    let Ok(response) = process.serve(request, packs, peer) else {
        let failure = failure!("The {} pack on the host ended unexpectedly, {}", pack.name(), process.describe_end())
            .hint("The task may have been partly done, and was not repeated. Look for what killed the process.");
        return Ok(Response { effects: EffectLog::unknown("ran a pack that ended"), ..failure.into_result().into() });
    };
    let mut idle = lock(&IDLE);
    if !process.is_leaving && idle.len() < MOST_IDLE {
        idle.push((hash.clone(), process));
    }
    Ok(response)
}

/// Returns once the idle packs are gone. A busy one finishes its request when this process has ended, and then exits.
pub fn end_all() {
    lock(&IDLE).clear();
}

fn start(pack: Pack, executable: &[u8]) -> Result<PackProcess> {
    start_from_somewhere(&pack.program(), executable, |path| PackProcess::spawn(pack, path)).map_err(|error| {
        let hint = match error.kind() {
            io::ErrorKind::InvalidData => "Rebuild the runners in ERRAND_RUNNERS_DIR.",
            io::ErrorKind::UnexpectedEof => "Look for what killed it, such as a limit on memory or a security policy.",
            _ => "It runs from memory, or else from a folder. Set remote_tmp to one with room that is not noexec.",
        };
        failure!("Could not start errand's {} pack: {}", pack.name(), describe_io_error(&error)).hint(hint)
    })
}

struct PackProcess {
    child: Child,
    frames: File,
    /// It has been told to exit after its request.
    is_leaving: bool,
}

impl PackProcess {
    fn spawn(pack: Pack, path: &Path) -> io::Result<Self> {
        let (near, far) = UnixStream::pair().map(|(near, far)| (OwnedFd::from(near), OwnedFd::from(far)))?;
        let mut command = Command::new(path);
        // Under the runner's name, it finds the same folders should it have to start a pack itself.
        command.arg0(std::env::args_os().next().unwrap_or_default()).args([FLAG, pack.name()]);
        command.stdin(far.try_clone()?).stdout(far).stderr(Stdio::piped()).process_group(0);
        // The folder that the runner started in may have been moved since, and its path is what counts.
        if let Ok(login) = Native.login()
            && rustix::fs::access(&login.cwd, rustix::fs::Access::EXEC_OK).is_ok()
        {
            command.current_dir(&login.cwd);
        }
        let mut process = Self { child: command.spawn()?, frames: near.into(), is_leaving: false };
        drop(command);
        let first = is_readable([&process.frames], START_TIMEOUT).then(|| Frame::read(&mut process.frames));
        match first {
            Some(Ok(Some(Frame { kind: FrameKind::Ready, id: protocol::VERSION, payload })))
                if payload == pack.name().as_bytes() =>
            {
                Ok(process)
            }
            Some(Ok(Some(_))) => {
                _ = process.child.kill();
                Err(io::Error::new(io::ErrorKind::InvalidData, "it is another pack, or of another version of errand"))
            }
            _ => Err(io::Error::new(io::ErrorKind::UnexpectedEof, format!("it ended {}", process.describe_end()))),
        }
    }

    fn serve(&mut self, request: &ModuleRequest, packs: &WithPacks, peer: &dyn Peer) -> io::Result<Response> {
        let envelope = packs.envelope_to_hand_on(Request::Module(request.clone()));
        self.send(FrameKind::Request, &serde_json::to_vec(&envelope)?)?;
        let (mut is_cut_off, mut is_cancelled) = (false, false);
        loop {
            if !is_cancelled && (is_cut_off || peer.cancelled()) {
                is_cancelled = true;
                self.send(FrameKind::Cancel, &[])?;
            }
            if !is_readable([&self.frames], TICK) {
                continue;
            }
            let frame = Frame::read(&mut self.frames)?.ok_or(io::ErrorKind::UnexpectedEof)?;
            match (frame.kind, frame.payload.split_first()) {
                (FrameKind::Result, _) => return Ok(serde_json::from_slice(&frame.payload)?),
                (FrameKind::Want, _) => {
                    let wanted: Vec<usize> = serde_json::from_slice(&frame.payload)?;
                    let sent = packs.hand_on(&envelope, &wanted, peer, &mut |chunk| self.send(FrameKind::Data, chunk));
                    // The controller is gone, or has given the transfer up. The module must not wait for it.
                    if sent.is_err() {
                        self.is_leaving = true;
                        self.send(FrameKind::Quit, &[])?;
                    }
                }
                (FrameKind::Data, _) => is_cut_off |= peer.send_data(&frame.payload).is_err(),
                (FrameKind::Output, Some((descriptor, chunk))) => peer.output(*descriptor == 2, chunk),
                _ => return Err(io::ErrorKind::InvalidData.into()),
            }
        }
    }

    fn send(&mut self, kind: FrameKind, payload: &[u8]) -> io::Result<()> {
        let mut frame = Vec::with_capacity(payload.len() + 16);
        Frame::encode(&mut frame, kind, REQUEST_ID, payload)?;
        self.frames.write_all(&frame)
    }

    /// For one that no longer speaks frames: its status, and its last words.
    fn describe_end(&mut self) -> String {
        _ = self.child.kill();
        let status = self.child.wait().map_or(255, exit_code);
        let mut said = Vec::new();
        // Its janitor may still hold the pipe.
        if let Some(stderr) = self.child.stderr.take().filter(|pipe| rustix::io::ioctl_fionbio(pipe, true).is_ok()) {
            _ = stderr.take(64 << 10).read_to_end(&mut said);
        }
        format!("with status {status}. {}", launch::tail(&said)).trim_end().into()
    }
}

/// No process of a become user may outlive its task, so this waits.
impl Drop for PackProcess {
    fn drop(&mut self) {
        _ = self.send(FrameKind::Quit, &[]);
        // Its end of the socket closes as it exits. One that has been stopped is not waited for.
        if !is_readable([&self.frames], crate::serve::GRACE) {
            _ = self.child.kill();
        }
        _ = self.child.wait();
    }
}
