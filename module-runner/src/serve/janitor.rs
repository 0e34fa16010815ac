//! A process beside the runner that cleans up after it, however it ends.
//!
//! It is told of each command and temporary path, and removes what is left when its pipe closes. As the one process
//! without threads it also forks async jobs, which the runner could not start: its executable is gone.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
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
    Running(i32),
    Ended(i32),
    Temporary { path: Vec<u8>, is_tree: bool },
    Settled(Vec<u8>),
    Job(Box<Job>),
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

/// Has the janitor clean up now, and waits for that.
pub(super) fn finish() {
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

/// While this lives, the process group is ended along with the runner.
pub struct Watch(i32);

pub fn watch_group(leader: u32) -> Watch {
    _ = tell(|| Message::Running(leader as i32));
    Watch(leader as i32)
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
    let (mut groups, mut paths) = (HashSet::new(), HashMap::new());
    let mut lines = BufReader::new(pipe).split(b'\n');
    while let Some(message) = lines.next().and_then(|line| serde_json::from_slice(&line.ok()?).ok()) {
        match message {
            Message::Running(group) => _ = groups.insert(group),
            Message::Ended(group) => _ = groups.remove(&group),
            Message::Temporary { path, is_tree } => _ = paths.insert(path, is_tree),
            Message::Settled(path) => _ = paths.remove(&path),
            // SAFETY: this process has one thread.
            Message::Job(job) => match unsafe { libc::fork() } {
                0 => {
                    drop(lines);
                    set_signals(libc::SIG_DFL);
                    job::run(&job)
                }
                -1 => job::report_unstarted(&job, &io::Error::last_os_error()),
                _ => {}
            },
        }
    }
    end_groups(groups.into_iter().filter_map(Pid::from_raw).collect());
    for (path, is_tree) in paths {
        let path = OsStr::from_bytes(&path);
        _ = if is_tree { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) };
    }
    std::process::exit(0)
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
