//! One Python process that forks on request, as its runner sees it.
//!
//! An order is one byte on the server's socket, and comes with the descriptors for the fork. The server ends when the socket
//! closes and its forks have ended.

use std::fs::File;
use std::io::{self, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Child;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use protocol::split_blobs;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{Pid, Signal};
use sdk::Peer;
use sdk::prelude::*;
use sdk::system::{Exit, Pipes, Process, is_readable, janitor, prepare, supervise};
use sdk::target::os_path;

use crate::bytecode;
use crate::files::Files;
use crate::launcher::{self, ESSENTIALS};

/// How soon a cancellation is noticed.
const TICK: Duration = Duration::from_millis(20);

/// The bases that have been started and not yet been seen to end.
static CHILDREN: Mutex<Vec<Child>> = Mutex::new(Vec::new());

pub struct Server {
    control: UnixStream,
}

pub enum Start {
    /// With the files that it has read.
    Ready(Server, Vec<PathBuf>),
    /// Python ran, and did not get that far.
    Failed,
    Impossible,
}

impl Server {
    /// Starts a base.
    pub fn start(
        words: &[String],
        environment: &[(&str, &str)],
        files: &Files,
        target: &Target,
        peer: &dyn Peer,
    ) -> Result<Start> {
        let (arguments, mut input) = launcher::start("serve", files)?;
        input.extend(launcher::load_message(&JsonMap::new(), files, ESSENTIALS)?);
        let process = Process {
            argv: words.iter().chain(&arguments).map(|word| os_path(word).into()).collect(),
            cwd: target.system_path("."),
            environment: environment.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            ..Process::default()
        };
        let spawn = || {
            // A chroot may have no /dev/null, and a file that is open for reading serves as well.
            let nothing = File::options().write(true).open("/dev/null").or_else(|_| File::open("/bin/sh"))?;
            let (control, far_end) = UnixStream::pair()?;
            let mut command = prepare(&process)?;
            command.process_group(0).stdin(OwnedFd::from(far_end)).stdout(nothing.try_clone()?).stderr(nothing);
            io::Result::Ok((control, command.spawn()?))
        };
        let Ok((control, mut child)) = spawn() else { return Ok(Start::Impossible) };
        let loaded = Self { control }.load(Pid::from_child(&child), &input, files, ESSENTIALS, peer);
        let start = loaded.map(|loaded| match loaded {
            Some((server, read_files)) => Start::Ready(server, read_files),
            // Being killed, as for want of memory, says nothing of the Python.
            None if has_exited_by_itself(&mut child) => Start::Failed,
            None => Start::Impossible,
        });
        CHILDREN.lock().unwrap_or_else(PoisonError::into_inner).push(child);
        start
    }

    /// Has a base fork a module's server. `None` if that did not come about.
    pub fn branch(&self, settings: &JsonMap, files: &Files, peer: &dyn Peer) -> Result<Option<(Self, Vec<PathBuf>)>> {
        let range = ESSENTIALS.end..files.attachments.len();
        let input = launcher::load_message(settings, files, range.clone())?;
        let fork = || {
            let (control, far_end) = UnixStream::pair()?;
            self.order(b'S', &[far_end.as_fd()])?;
            drop(far_end);
            io::Result::Ok((read_process(&control, peer)?, Self { control }))
        };
        match fork() {
            Ok((process, server)) => server.load(process, &input, files, range, peer),
            Err(_) => none_unless_cancelled(peer),
        }
    }

    fn load(
        self,
        process: Pid,
        input: &[u8],
        files: &Files,
        range: Range<usize>,
        peer: &dyn Peer,
    ) -> Result<Option<(Self, Vec<PathBuf>)>> {
        let _watch = janitor::watch_group(process, &[]);
        let exchange = || {
            let mut link = Cancellable::new(&self.control, peer)?;
            link.write_all(input)?;
            let mut reply = Vec::new();
            let length = read_number(&mut link)?;
            link.take(length.unsigned_abs().into()).read_to_end(&mut reply).map(|_| reply)
        };
        let Ok(reply) = exchange() else {
            // One that has closed its socket is ending by itself, and its id may already be another process's.
            if peer.cancelled() && self.is_running() {
                _ = rustix::process::kill_process_group(process, Signal::KILL);
            }
            return none_unless_cancelled(peer);
        };
        let mut blobs = split_blobs(&reply);
        let Some(read_files) = blobs.next() else { return Ok(None) };
        for (file, code) in files.attachments[range].iter().zip(blobs).filter(|(_, code)| !code.is_empty()) {
            bytecode::add_new(&file.sha1, code);
        }
        let paths =
            read_files.split(|byte| *byte == 0).map(|path| os_path(&pycompat::bytes::decode_owned(path.into())));
        Ok(Some((self, paths.collect())))
    }

    /// Runs a task in a fork. `None` if the server has gone, and nothing was done.
    pub fn run(&self, task: &[u8], peer: &dyn Peer) -> Result<Option<Exit>> {
        let fork = || {
            let (input, stdout, stderr, status) = (io::pipe()?, io::pipe()?, io::pipe()?, UnixStream::pair()?);
            self.order(b'T', &[status.1.as_fd(), input.0.as_fd(), stdout.1.as_fd(), stderr.1.as_fd()])?;
            let pipes = Pipes { input: Some(input.1.into()), outputs: [Some(stdout.0.into()), Some(stderr.0.into())] };
            io::Result::Ok((status.0, pipes))
        };
        let forked = fork().and_then(|(status, pipes)| Ok((read_process(&status, peer)?, status, pipes)));
        let Ok((group, mut status, pipes)) = forked else { return none_unless_cancelled(peer) };
        // The fork gives its exit code itself, and the server gives that of a fork which could not.
        let mut check = || {
            Ok(is_readable([&status], Duration::ZERO)
                .then(|| read_number(&mut status).unwrap_or(-Signal::KILL.as_raw())))
        };
        match supervise(group, pipes, &mut check, &Process { stdin: Some(task), ..Process::default() }, peer) {
            Ok(exit) => Ok(Some(exit)),
            Err(error) => none_unless_cancelled::<()>(peer).and(Err(error).context("Could not run the module")),
        }
    }

    fn order(&self, order: u8, descriptors: &[BorrowedFd]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
        let mut extras = SendAncillaryBuffer::new(&mut space);
        extras.push(SendAncillaryMessage::ScmRights(descriptors));
        rustix::net::sendmsg(&self.control, &[IoSlice::new(&[order])], &mut extras, SendFlags::empty())?;
        Ok(())
    }

    /// An idle server says nothing, so whatever can be read is its end.
    pub fn is_running(&self) -> bool {
        !is_readable([&self.control], Duration::ZERO)
    }
}

fn has_exited_by_itself(child: &mut Child) -> bool {
    let start = Instant::now();
    while matches!(child.try_wait(), Ok(None)) && start.elapsed() < Duration::from_secs(2) {
        std::thread::sleep(Duration::from_millis(1));
    }
    matches!(child.try_wait(), Ok(Some(status)) if status.code().is_some())
}

/// Waits for up to `patience` for the bases to end.
pub fn reap(patience: Duration) {
    let (start, mut children) = (Instant::now(), CHILDREN.lock().unwrap_or_else(PoisonError::into_inner));
    loop {
        children.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        if children.is_empty() || start.elapsed() >= patience {
            return;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
}

fn none_unless_cancelled<T>(peer: &dyn Peer) -> Result<Option<T>> {
    if peer.cancelled() { Err(failure!("The task was cancelled, and its command was ended.")) } else { Ok(None) }
}

fn read_number(mut source: impl Read) -> io::Result<i32> {
    let mut bytes = [0; 4];
    source.read_exact(&mut bytes).map(|()| i32::from_be_bytes(bytes))
}

/// Each fork first gives its id, which is also that of its process group.
fn read_process(socket: &UnixStream, peer: &dyn Peer) -> io::Result<Pid> {
    let id = read_number(Cancellable::new(socket, peer)?)?;
    Ok(Some(id).filter(|id| *id > 1).and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidData)?)
}

/// A socket that waits for as long as it takes, unless the task is cancelled.
struct Cancellable<'a> {
    socket: &'a UnixStream,
    peer: &'a dyn Peer,
}

impl<'a> Cancellable<'a> {
    fn new(socket: &'a UnixStream, peer: &'a dyn Peer) -> io::Result<Self> {
        socket.set_read_timeout(Some(TICK))?;
        socket.set_write_timeout(Some(TICK))?;
        Ok(Self { socket, peer })
    }

    fn retry(&self, mut step: impl FnMut(&UnixStream) -> io::Result<usize>) -> io::Result<usize> {
        loop {
            match step(self.socket) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock && !self.peer.cancelled() => {}
                done => return done,
            }
        }
    }
}

impl Read for Cancellable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(|mut socket| socket.read(buffer))
    }
}

impl Write for Cancellable<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(|mut socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
