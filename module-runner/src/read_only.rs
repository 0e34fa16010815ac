//! The view of the host on which a task is tried ahead of its turn.
//!
//! It refuses every change, and whatever else might not hold until that turn. It sits below the module, so a module
//! that would change something is stopped whether or not it meant to report that.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use protocol::{JsonMap, ModuleRequest};
use sdk::system::{Change, Exit, FileWriter, Login, NoPeer, Open, Peer, Process, Stat, System};

const LARGEST_FILE: u64 = 8 << 20;
/// Folders whose content changes without being written to.
const VOLATILE: [&str; 3] = ["/proc", "/sys", "/dev"];
/// What is in those, and yet is a setting that stays as it is.
const STEADY: [&str; 6] =
    ["/proc/1/comm", "/proc/modules", "/proc/sys/kernel/hostname", "/proc/sys/net", "/proc/sys/vm", "/sys/fs/selinux"];
/// A walk through a large tree is given up, since its task may never get its turn.
const LONGEST_WALK: Duration = Duration::from_millis(250);

/// The module runs as it would for real, so its result is the real one. There is none if it tries to change anything.
pub fn observe(request: &ModuleRequest, system: &dyn System) -> Option<JsonMap> {
    if !sdk::may_be_observed(request) {
        return None;
    }
    let host = ReadOnly { system, has_refused: AtomicBool::new(false), started: Instant::now() };
    // The task may never get its turn, so it logs nothing. If it does, the controller sends its line.
    let response = sdk::execute(&ModuleRequest { syslog: None, ..request.clone() }, &host, &NoPeer);
    let holds = !host.has_refused.into_inner() && !response.has_touched_host();
    Some(response.result).filter(|result| holds && !result.contains_key("failed"))
}

/// It remembers a refusal, since a module may take an error for an answer.
struct ReadOnly<'a> {
    system: &'a dyn System,
    has_refused: AtomicBool,
    started: Instant,
}

impl ReadOnly<'_> {
    fn refuse<T>(&self) -> io::Result<T> {
        self.has_refused.store(true, Ordering::Relaxed);
        Err(io::ErrorKind::Unsupported.into())
    }

    fn admit(&self, path: &Path) -> io::Result<&dyn System> {
        let is_volatile = |path: &Path| {
            VOLATILE.iter().any(|folder| path.starts_with(folder)) && !STEADY.iter().any(|it| path.starts_with(it))
        };
        let real = path.ancestors().take(2).find_map(|path| path.canonicalize().ok());
        if is_volatile(path) || real.as_deref().is_some_and(is_volatile) { self.refuse() } else { Ok(self.system) }
    }
}

impl System for ReadOnly<'_> {
    fn is_native(&self) -> bool {
        self.system.is_native()
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn login(&self) -> io::Result<&Login> {
        self.system.login()
    }

    fn stat(&self, path: &Path, follow: bool) -> io::Result<Stat> {
        self.admit(path)?.stat(path, follow)
    }

    fn access(&self, path: &Path) -> io::Result<[bool; 3]> {
        self.admit(path)?.access(path)
    }

    /// Refuses large files, and all that are not regular: reading a pipe would take its content away.
    fn read(&self, path: &Path, sink: &mut dyn Write) -> io::Result<()> {
        let stat = self.stat(path, true)?;
        if stat.is_file() && stat.size <= LARGEST_FILE { self.system.read(path, sink) } else { self.refuse() }
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        self.admit(path)?.read_link(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        if self.started.elapsed() > LONGEST_WALK { self.refuse() } else { self.admit(path)?.list(path) }
    }

    fn open(&self, _: &Path, _: Open) -> io::Result<Box<dyn FileWriter + '_>> {
        self.refuse()
    }

    fn change(&self, _: &Path, _: Change) -> io::Result<()> {
        self.refuse()
    }

    fn run(&self, process: &Process, peer: &dyn Peer) -> io::Result<Exit> {
        if process.is_query { self.system.run(process, peer) } else { self.refuse() }
    }

    fn extended_attributes(&self, path: &Path) -> io::Result<Vec<(OsString, Vec<u8>)>> {
        self.admit(path)?.extended_attributes(path)
    }
}
