//! Temporary folders that are removed even if a signal ends the process, and work that a signal must not cut in two.
//!
//! One thread takes the signals. It waits for any `uninterrupted` work, removes the folders, and exits.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus};
use std::sync::Once;
use std::time::Duration;
use std::{fs, io, thread};

use parking_lot::{Condvar, Mutex};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

/// The exit code after a signal.
pub const INTERRUPTED: u8 = 99;
const GRACE: Duration = Duration::from_secs(5);

static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
static UNINTERRUPTED: Mutex<()> = Mutex::new(());
static FOREGROUND: Mutex<Option<Pid>> = Mutex::new(None);
static FOREGROUND_ENDED: Condvar = Condvar::new();

/// A folder that only its owner can enter. From the first one on, a signal removes them all and ends the process.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn within(parent: &Path) -> io::Result<Self> {
        watch_signals();
        let mut folders = FOLDERS.lock();
        let private = fs::Permissions::from_mode(0o700);
        let path = tempfile::Builder::new().prefix(".errand-").permissions(private).tempdir_in(parent)?.keep();
        folders.push(path.clone());
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut folders = FOLDERS.lock();
        _ = fs::remove_dir_all(&self.0);
        folders.retain(|folder| *folder != self.0);
    }
}

/// A signal takes effect before `work` or after it.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    watch_signals();
    let _held = UNINTERRUPTED.lock();
    work()
}

/// Runs a program that has the terminal. Ctrl-C is then the program's to answer, and other signals are passed on to it.
pub fn in_foreground(start: impl FnOnce() -> io::Result<Child>) -> io::Result<ExitStatus> {
    watch_signals();
    let mut foreground = FOREGROUND.lock();
    let mut child = start()?;
    *foreground = Some(Pid::from_child(&child));
    drop(foreground);
    let status = child.wait();
    *FOREGROUND.lock() = None;
    FOREGROUND_ENDED.notify_all();
    // If a signal is ending the process, this waits for that.
    uninterrupted(|| status)
}

fn watch_signals() {
    static WATCH: Once = Once::new();
    WATCH.call_once(|| {
        let watched = [SIGINT, SIGQUIT, SIGTERM].into_iter().chain((!ignores_hangups()).then_some(SIGHUP));
        if let Ok(mut signals) = signal_hook::iterator::Signals::new(watched) {
            thread::spawn(move || signals.forever().for_each(answer));
        }
    });
}

/// Whether the process was started with SIGHUP ignored, as under `nohup`.
pub fn ignores_hangups() -> bool {
    // SAFETY: sigaction is plain data, and without a new action the call only fills it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

fn answer(signal: i32) {
    let _held = UNINTERRUPTED.lock();
    let mut foreground = FOREGROUND.lock();
    if let Some(child) = *foreground {
        if matches!(signal, SIGINT | SIGQUIT) {
            return;
        }
        _ = kill_process(child, Signal::TERM);
        // With nothing to clean up, the program takes its time, as a playbook must to finish its running task.
        if FOLDERS.lock().is_empty() {
            return;
        }
        FOREGROUND_ENDED.wait_while_for(&mut foreground, |child| child.is_some(), GRACE);
    }
    let folders = FOLDERS.lock();
    for folder in folders.iter() {
        // Tried repeatedly, since the main thread may still be adding files to the folder.
        _ = (0..100).any(|_| fs::remove_dir_all(folder).is_ok());
    }
    std::process::exit(INTERRUPTED.into());
}
