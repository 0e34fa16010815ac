//! A process beside the runner that cleans up after it, however it ends.
//!
//! It is told of each command and temporary path, and removes what is left when its pipe closes. The commands of a
//! runner that was killed go on to their end first, since one may be halfway through an upgrade. As the one process
//! without threads it also forks async jobs, which the runner could not start: its executable is gone.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::process::Child;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};

use super::job::{self, Job};
use super::lock;

/// The signals that are meant for the runner, but reach every process of its name or terminal.
const OUTLIVED_SIGNALS: [libc::c_int; 3] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];
const GRACE_BEFORE_KILL: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
enum Message {
    /// With the runner's descriptors for its output, each with its inode.
    Running(i32, Vec<(RawFd, u64)>),
    Ended(i32),
    Temporary {
        path: Vec<u8>,
        is_tree: bool,
    },
    Settled(Vec<u8>),
    Job(Box<Job>),
    EndCommands,
}

static JANITOR: Mutex<Option<(PipeWriter, Pid)>> = Mutex::new(None);

/// Call it before the process has threads. If the host has no process to spare, the runner works without one.
pub(super) fn start() {
    let Ok((reader, writer)) = io::pipe() else { return };
    // SAFETY: the process has one thread, so the child inherits no held lock.
    match unsafe { libc::fork() } {
        0 => {
            drop(writer);
            attend(reader)
        }
        pid => *lock(&JANITOR) = Pid::from_raw(pid.max(0)).map(|pid| (writer, pid)),
    }
}

/// Has the janitor clean up now, and waits for that. A command that still runs was told to stop, and is ended.
pub(super) fn finish() {
    _ = tell(|| Message::EndCommands);
    let janitor = lock(&JANITOR).take();
    if let Some((writer, pid)) = janitor {
        drop(writer);
        _ = rustix::process::waitpid(Some(pid), WaitOptions::empty());
    }
}

fn tell(message: impl FnOnce() -> Message) -> io::Result<()> {
    let mut janitor = lock(&JANITOR);
    let (writer, _) = janitor.as_mut().ok_or(io::ErrorKind::NotConnected)?;
    let mut line = serde_json::to_vec(&message())?;
    line.push(b'\n');
    writer.write_all(&line)
}

/// While this lives, the janitor knows that the process group is at work.
pub struct Watch(i32);

pub fn watch_group(leader: &Child) -> Watch {
    let outputs = [leader.stdout.as_ref().map(AsFd::as_fd), leader.stderr.as_ref().map(AsFd::as_fd)];
    let describe = |pipe: BorrowedFd| Some((pipe.as_raw_fd(), rustix::fs::fstat(pipe).ok()?.st_ino));
    _ = tell(|| Message::Running(leader.id() as i32, outputs.into_iter().flatten().filter_map(describe).collect()));
    Watch(leader.id() as i32)
}

impl Drop for Watch {
    fn drop(&mut self) {
        _ = tell(|| Message::Ended(self.0));
    }
}

/// Until it is settled, the path is removed along with the runner.
pub fn watch_path(path: &Path, is_tree: bool) {
    _ = tell(|| Message::Temporary { path: path.as_os_str().as_bytes().into(), is_tree });
}

pub fn settle_path(path: &Path) {
    _ = tell(|| Message::Settled(path.as_os_str().as_bytes().into()));
}

pub(super) fn launch(job: Job) -> io::Result<()> {
    tell(|| Message::Job(job.into()))
}

fn set_signals(action: libc::sighandler_t) {
    for signal in OUTLIVED_SIGNALS.into_iter().chain([libc::SIGCHLD]) {
        // SAFETY: `action` is SIG_IGN or SIG_DFL, and not a function.
        unsafe { libc::signal(signal, action) };
    }
}

fn attend(pipe: PipeReader) -> ! {
    _ = rustix::process::setsid();
    set_signals(libc::SIG_IGN);
    let (mut groups, mut paths) = (HashMap::new(), HashMap::new());
    let mut lines = BufReader::new(pipe).split(b'\n');
    while let Some(message) = lines.next().and_then(|line| serde_json::from_slice(&line.ok()?).ok()) {
        match message {
            Message::Running(group, outputs) => _ = groups.insert(group, hold_open(&outputs)),
            Message::Ended(group) => _ = groups.remove(&group),
            Message::Temporary { path, is_tree } => _ = paths.insert(path, is_tree),
            Message::Settled(path) => _ = paths.remove(&path),
            Message::EndCommands => end_groups(groups.drain().filter_map(|(group, _)| Pid::from_raw(group)).collect()),
            // SAFETY: this process has one thread.
            Message::Job(job) => match unsafe { libc::fork() } {
                0 => {
                    drop((lines, groups));
                    set_signals(libc::SIG_DFL);
                    job::run(&job)
                }
                -1 => job::report_unstarted(&job, &io::Error::last_os_error()),
                _ => {}
            },
        }
    }
    if !groups.is_empty() {
        job::detach();
        for mut output in groups.values_mut().flat_map(std::mem::take) {
            _ = rustix::io::ioctl_fionbio(&output, false);
            _ = std::thread::Builder::new().spawn(move || io::copy(&mut output, &mut io::sink()));
        }
        while groups.keys().copied().filter_map(Pid::from_raw).any(is_running) {
            std::thread::sleep(Duration::from_millis(50));
        }
    }
    for (path, is_tree) in paths {
        let path = OsStr::from_bytes(&path);
        _ = if is_tree { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) };
    }
    std::process::exit(0)
}

/// A command is killed if it prints to a pipe that nobody has open. The descriptors may have been reused by now.
fn hold_open(outputs: &[(RawFd, u64)]) -> Vec<File> {
    let open = |(descriptor, inode): &(RawFd, u64)| {
        let path = format!("/proc/{}/fd/{descriptor}", std::os::unix::process::parent_id());
        let is_that_pipe = |found: Metadata| found.file_type().is_fifo() && found.ino() == *inode;
        std::fs::metadata(&path).is_ok_and(is_that_pipe).then_some(())?;
        File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path).ok()
    };
    outputs.iter().filter_map(open).collect()
}

/// In a container, nobody may come to reap a process that has ended.
fn is_running(process: Pid) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.as_raw_pid())).unwrap_or_default();
    rustix::process::test_kill_process(process).is_ok() && !status.contains("\nState:\tZ")
}

fn end_groups(mut groups: Vec<Pid>) {
    groups.retain(|group| rustix::process::kill_process_group(*group, Signal::TERM).is_ok());
    let asked = Instant::now();
    while !groups.is_empty() && asked.elapsed() < GRACE_BEFORE_KILL {
        std::thread::sleep(Duration::from_millis(5));
        groups.retain(|group| rustix::process::test_kill_process_group(*group).is_ok());
    }
    for group in groups {
        _ = rustix::process::kill_process_group(group, Signal::KILL);
    }
}
