//! Gives a pack's bytes a path to be executed from, where nobody else can change them.
//!
//! That is sealed memory where the host allows it. Otherwise it is a file in a private folder, which goes as soon as the
//! program has started.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use launch::script::new_marker;
use sdk::system::janitor;
use sdk::system::own_files::keeps_others_out;

/// Calls `start` with one path after another, until it succeeds or finds the bytes themselves invalid. The error is
/// that of the first that ran and ended, or else the last one's.
pub fn start_from_somewhere<T>(name: &str, bytes: &[u8], start: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    let mut outcome = from_memory(name, bytes, &start);
    for base in folders() {
        if !outcome.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::InvalidData) {
            break;
        }
        let has_run = outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::UnexpectedEof);
        let next = from_folder(&base, name, bytes, &start);
        if next.is_ok() || !has_run {
            outcome = next;
        }
    }
    outcome
}

#[cfg(target_os = "linux")]
fn from_memory<T>(name: &str, bytes: &[u8], start: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    // Kernels before 6.3 do not know `EXEC`, and later ones can be set to demand it.
    let mut file = File::from(memfd_create(name, flags | MemfdFlags::EXEC).or_else(|_| memfd_create(name, flags))?);
    file.write_all(bytes)?;
    fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL)?;
    start(format!("/proc/self/fd/{}", file.as_raw_fd()).as_ref())
}

#[cfg(not(target_os = "linux"))]
fn from_memory<T>(_: &str, _: &[u8], _: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}

/// First the one that the runner was uploaded to, which follows `remote_tmp` and is known to allow execution.
fn folders() -> impl Iterator<Item = PathBuf> {
    let runner = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let usual = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
    let all = runner.ancestors().nth(2).map(PathBuf::from).into_iter();
    let all = all.chain(variable("TMPDIR")).chain(usual).chain(variable("HOME"));
    all.filter_map(|folder| folder.canonicalize().ok()).filter(|folder| keeps_others_out(folder))
}

fn from_folder<T>(base: &Path, name: &str, bytes: &[u8], start: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    let folder = base.join(new_marker());
    let path = folder.join(name);
    DirBuilder::new().mode(0o700).create(&folder)?;
    janitor::watch_path(&folder, true);
    let file = File::options().write(true).create_new(true).mode(0o700).open(&path);
    let started = file.and_then(|mut file| file.write_all(bytes)).and_then(|()| {
        // A command that another thread is just starting holds the file open for a moment.
        for _ in 0..100 {
            match start(&path) {
                Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                    std::thread::sleep(std::time::Duration::from_millis(5))
                }
                outcome => return outcome,
            }
        }
        start(&path)
    });
    _ = fs::remove_dir_all(&folder);
    janitor::settle_path(&folder);
    started
}
