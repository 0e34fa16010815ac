//! A process beside the runner that cleans up after it, however it ends.
//!
//! It is told of each command and temporary path, and removes what is left when its pipe closes. The commands of a
//! runner that was killed go on to their end first, since one may be halfway through an upgrade. As the one process
//! without threads it also forks async jobs, which the runner could not start: its executable is gone.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The signals that are meant for the runner, but reach every process of its name or terminal.
const OUTLIVED_SIGNALS: [libc::c_int; 3] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];
const GRACE_BEFORE_KILL: Duration = Duration::from_secs(1);

/// Work that goes on in a process of its own, after the runner has ended.
pub trait Job: Serialize + DeserializeOwned {
    /// The body of a freshly forked process.
    fn run(&self) -> !;

    fn report_unstarted(&self, error: &io::Error);

    /// A [shared folder](watch_shared_folder) that has to stay until the job has ended.
    fn needed_folder(&self) -> Option<PathBuf>;
}

#[derive(Serialize, Deserialize)]
enum Message<J = ()> {
    /// A process group has started. With it come the runner's descriptors for its output, each with its inode.
    Running(i32, Vec<(RawFd, u64)>),
    Ended(i32),
    Temporary {
        path: Vec<u8>,
        is_tree: bool,
    },
    SharedFolder(Vec<u8>),
    Settled(Vec<u8>),
    Job(J),
    EndCommands,
}

static JANITOR: Mutex<Option<(PipeWriter, Pid)>> = Mutex::new(None);

fn janitor() -> MutexGuard<'static, Option<(PipeWriter, Pid)>> {
    JANITOR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Call it before the process has threads. If the host has no process to spare, the runner works without one.
pub fn start<J: Job>() {
    let Ok((reader, writer)) = io::pipe() else { return };
    // SAFETY: the process has one thread, so the child inherits no held lock.
    match unsafe { libc::fork() } {
        0 => {
            drop(writer);
            attend::<J>(reader)
        }
        pid => *janitor() = Pid::from_raw(pid.max(0)).map(|pid| (writer, pid)),
    }
}

/// Has the janitor clean up now, and waits for that. A command that still runs was told to stop, and is ended.
pub fn finish() {
    _ = tell(|| Message::EndCommands);
    let running = janitor().take();
    if let Some((writer, pid)) = running {
        drop(writer);
        _ = rustix::process::waitpid(Some(pid), WaitOptions::empty());
    }
}

fn tell(message: impl FnOnce() -> Message) -> io::Result<()> {
    send(message)
}

fn send<J: Serialize>(message: impl FnOnce() -> Message<J>) -> io::Result<()> {
    let mut running = janitor();
    let (writer, _) = running.as_mut().ok_or(io::ErrorKind::NotConnected)?;
    let mut line = serde_json::to_vec(&message())?;
    line.push(b'\n');
    writer.write_all(&line)
}

/// While this lives, the janitor knows that the process group is at work.
pub struct WatchedGroup(i32);

pub fn watch_group(leader: Pid, outputs: &[Option<OwnedFd>]) -> WatchedGroup {
    let describe = |pipe: &OwnedFd| Some((pipe.as_raw_fd(), rustix::fs::fstat(pipe).ok()?.st_ino));
    _ = tell(|| Message::Running(leader.as_raw_pid(), outputs.iter().flatten().filter_map(describe).collect()));
    WatchedGroup(leader.as_raw_pid())
}

impl Drop for WatchedGroup {
    fn drop(&mut self) {
        _ = tell(|| Message::Ended(self.0));
    }
}

/// Has the janitor remove the path if the runner ends before the path is declared settled.
pub fn watch_path(path: &Path, is_tree: bool) {
    _ = tell(|| Message::Temporary { path: path.as_os_str().as_bytes().into(), is_tree });
}

/// Has the janitor remove the folder when the runner has ended and nobody [holds](hold) it any longer.
pub fn watch_shared_folder(path: &Path) {
    _ = tell(|| Message::SharedFolder(path.as_os_str().as_bytes().into()));
}

/// Keeps a shared folder from being removed for as long as the file is open, also in forks.
pub fn hold(folder: &Path) -> io::Result<File> {
    let handle = open_folder(folder)?;
    handle.try_lock_shared()?;
    Ok(handle)
}

fn open_folder(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW).open(path)
}

pub fn settle_path(path: &Path) {
    _ = tell(|| Message::Settled(path.as_os_str().as_bytes().into()));
}

/// The job must be of the type that the janitor was started for.
pub fn launch(job: &impl Job) -> io::Result<()> {
    send(|| Message::Job(job))
}

fn set_signals(action: libc::sighandler_t) {
    for signal in OUTLIVED_SIGNALS.into_iter().chain([libc::SIGCHLD]) {
        // SAFETY: `action` is SIG_IGN or SIG_DFL, and not a function.
        unsafe { libc::signal(signal, action) };
    }
}

fn attend<J: Job>(pipe: PipeReader) -> ! {
    _ = rustix::process::setsid();
    set_signals(libc::SIG_IGN);
    let (mut groups, mut paths, mut shared) = (HashMap::new(), HashMap::new(), Vec::new());
    let mut lines = BufReader::new(pipe).split(b'\n');
    while let Some(message) = lines.next().and_then(|line| serde_json::from_slice::<Message<J>>(&line.ok()?).ok()) {
        match message {
            Message::Running(group, outputs) => _ = groups.insert(group, hold_open(&outputs)),
            Message::Ended(group) => _ = groups.remove(&group),
            Message::Temporary { path, is_tree } => _ = paths.insert(path, is_tree),
            Message::SharedFolder(path) => shared.push(path),
            Message::Settled(path) => _ = paths.remove(&path),
            Message::EndCommands => end_groups(groups.drain().filter_map(|(group, _)| Pid::from_raw(group)).collect()),
            Message::Job(job) => {
                // It is taken before the fork, or the run could end before the job has it.
                let _held = job.needed_folder().map(|folder| hold(&folder));
                // SAFETY: this process has one thread.
                match unsafe { libc::fork() } {
                    0 => {
                        drop((lines, groups));
                        set_signals(libc::SIG_DFL);
                        job.run()
                    }
                    -1 => job.report_unstarted(&io::Error::last_os_error()),
                    _ => {}
                }
            }
        }
    }
    if !groups.is_empty() {
        detach();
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
    shared.retain(|folder| !remove_shared(OsStr::from_bytes(folder).as_ref(), false));
    // The runner waits for this process, so a fork waits for the jobs.
    // SAFETY: any other thread only copies output, and holds no lock that the fork needs.
    if !shared.is_empty() && unsafe { libc::fork() } == 0 {
        detach();
        for folder in shared {
            remove_shared(OsStr::from_bytes(&folder).as_ref(), true);
        }
    }
    std::process::exit(0)
}

/// False if somebody holds it.
pub fn remove_shared(folder: &Path, waits: bool) -> bool {
    let Ok(handle) = open_folder(folder) else { return true };
    let is_free = if waits { handle.lock().is_ok() } else { handle.try_lock().is_ok() };
    if is_free {
        _ = std::fs::remove_dir_all(folder);
    }
    is_free
}

/// A command is killed if it prints to a pipe that nobody has open. The descriptors may have been reused by now.
fn hold_open(outputs: &[(RawFd, u64)]) -> Vec<File> {
    let open = |(descriptor, inode): &(RawFd, u64)| {
        let path = format!("/proc/{}/fd/{descriptor}", std::os::unix::process::parent_id());
        let is_that_pipe = |found: Metadata| found.file_type().is_fifo() && found.ino() == *inode;
        if !std::fs::metadata(&path).is_ok_and(is_that_pipe) {
            return None;
        }
        File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path).ok()
    };
    outputs.iter().filter_map(open).collect()
}

/// A zombie does not count as running, since in a container nobody may come to reap it.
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

/// Lets go of the connection, which would otherwise stay open for as long as this process runs.
pub fn detach() {
    _ = rustix::process::setsid();
    if let Ok(nothing) = File::open("/dev/null").or_else(|_| File::open("/")) {
        _ = rustix::stdio::dup2_stdin(&nothing);
        _ = rustix::stdio::dup2_stdout(&nothing);
        _ = rustix::stdio::dup2_stderr(&nothing);
    }
}
