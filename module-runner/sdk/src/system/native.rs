//! [`System`] by system calls, for the runner.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use pycompat::bytes::decode;
use rustix::fs::{Access, AtFlags, CWD, Timespec, Timestamps, XattrFlags};

use super::{Change, Exit, FileWriter, Login, Open, Peer, Process, Stat, System, Time, process};
use crate::system::janitor;

pub struct Native;

static LOGIN: LazyLock<Login> = LazyLock::new(|| {
    let umask = rustix::process::umask(rustix::fs::Mode::RWXG | rustix::fs::Mode::RWXO);
    rustix::process::umask(umask);
    let text = |value: &OsStr| decode(value.as_bytes()).into_owned();
    Login {
        uid: rustix::process::geteuid().as_raw(),
        gid: rustix::process::getegid().as_raw(),
        umask: umask.bits() as _,
        pid: std::process::id(),
        cwd: std::env::current_dir().map_or_else(|_| "/".into(), |cwd| text(cwd.as_os_str())),
        environment: std::env::vars_os().map(|(name, value)| (text(&name), text(&value))).collect(),
        selinux: ["/sys/fs/selinux/enforce", "/etc/selinux/config"].iter().all(|path| Path::new(path).exists()),
    }
});

/// Call once when the process starts, before it has threads.
pub fn prepare_process() {
    // Reading the umask means setting it for a moment.
    LazyLock::force(&LOGIN);
}

/// A socket's name that needs no file, and is free again once its last user has gone. Only Linux has them.
pub fn abstract_address(name: &str) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    return <SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(name);
    #[cfg(not(target_os = "linux"))]
    return Err(io::Error::new(io::ErrorKind::Unsupported, name));
}

/// Who is at the other end of such a socket. Any user can connect to one, or take its name.
pub fn peer_uid(stream: &UnixStream) -> io::Result<u32> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::net::sockopt::socket_peercred(stream)?.uid.as_raw());
    #[cfg(not(target_os = "linux"))]
    return Err(io::Error::new(io::ErrorKind::Unsupported, format!("{stream:?}")));
}

impl System for Native {
    fn machine(&self) -> Option<&str> {
        Some("")
    }

    fn is_native(&self) -> bool {
        true
    }

    fn login(&self) -> io::Result<&Login> {
        Ok(&LOGIN)
    }

    fn stat(&self, path: &Path, follow: bool) -> io::Result<Stat> {
        let metadata = if follow { fs::metadata(path) } else { fs::symlink_metadata(path) }?;
        let time = |seconds, nanoseconds| Time { seconds, nanoseconds: nanoseconds as u32 };
        Ok(Stat {
            mode: metadata.mode(),
            uid: metadata.uid(),
            gid: metadata.gid(),
            size: metadata.size(),
            inode: metadata.ino(),
            device: metadata.dev(),
            links: metadata.nlink(),
            device_type: metadata.rdev(),
            blocks: metadata.blocks(),
            block_size: metadata.blksize(),
            accessed: time(metadata.atime(), metadata.atime_nsec()),
            modified: time(metadata.mtime(), metadata.mtime_nsec()),
            changed: time(metadata.ctime(), metadata.ctime_nsec()),
        })
    }

    fn access(&self, path: &Path) -> io::Result<[bool; 3]> {
        Ok([Access::READ_OK, Access::WRITE_OK, Access::EXEC_OK].map(|access| rustix::fs::access(path, access).is_ok()))
    }

    fn read(&self, path: &Path, sink: &mut dyn Write) -> io::Result<()> {
        let mut file = File::open(path)?;
        // Most files are small, so the buffer grows only once it has been filled.
        let mut buffer = vec![0; 8 << 10];
        loop {
            match file.read(&mut buffer) {
                Ok(0) => return Ok(()),
                Ok(length) => {
                    sink.write_all(&buffer[..length])?;
                    if length == buffer.len() {
                        buffer.resize(protocol::CHUNK_SIZE, 0);
                    }
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        fs::read_link(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn open(&self, path: &Path, how: Open) -> io::Result<Box<dyn FileWriter + '_>> {
        let named = |file| Writer { file, future_name: None };
        Ok(Box::new(match how {
            Open::Overwrite => named(File::create(path)?),
            Open::Private => match open_nameless(path) {
                Some(file) => Writer { file, future_name: Some(path.into()) },
                None => named(OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?),
            },
        }))
    }

    fn change(&self, path: &Path, change: Change) -> io::Result<()> {
        let set_times = |last_access, last_modification| {
            Ok(rustix::fs::utimensat(CWD, path, &Timestamps { last_access, last_modification }, AtFlags::empty())?)
        };
        let timespec = |time: Time| Timespec { tv_sec: time.seconds, tv_nsec: time.nanoseconds as _ };
        let now = Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW };
        match change {
            Change::MakeDirectory { mode } => DirBuilder::new().mode(mode).create(path),
            Change::RemoveFile => fs::remove_file(path),
            Change::RemoveEmptyDirectory => fs::remove_dir(path),
            Change::RemoveTree => fs::remove_dir_all(path),
            Change::Rename { to } => fs::rename(path, to),
            Change::Symlink { to } => std::os::unix::fs::symlink(to, path),
            Change::HardLink { to } => fs::hard_link(to, path),
            Change::Mode(mode) => fs::set_permissions(path, Permissions::from_mode(mode)),
            Change::Owner { uid, gid } => std::os::unix::fs::lchown(path, uid, gid),
            Change::Times { accessed, modified } => set_times(timespec(accessed), timespec(modified)),
            Change::Touch => set_times(now, now),
            Change::ExtendedAttribute { name, value: Some(value) } => {
                Ok(rustix::fs::lsetxattr(path, name, value, XattrFlags::empty())?)
            }
            Change::ExtendedAttribute { name, value: None } => Ok(rustix::fs::lremovexattr(path, name)?),
        }
    }

    fn run(&self, process: &Process, peer: &dyn Peer) -> io::Result<Exit> {
        process::run(process, peer)
    }

    fn note_temporary(&self, path: &Path, removal: Option<Change>) {
        match removal {
            Some(removal) => janitor::watch_path(path, matches!(removal, Change::RemoveTree)),
            None => janitor::settle_path(path),
        }
    }

    fn extended_attributes(&self, path: &Path) -> io::Result<Vec<(OsString, Vec<u8>)>> {
        let mut buffer = vec![0_u8; 64 << 10];
        let length = match rustix::fs::llistxattr(path, buffer.as_mut_slice()) {
            Err(rustix::io::Errno::NOTSUP) => 0,
            other => other?,
        };
        let names = buffer[..length].to_vec();
        let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(OsStr::from_bytes);
        let read = |name: &OsStr| {
            let length = rustix::fs::lgetxattr(path, name, buffer.as_mut_slice()).ok()?;
            Some((name.to_owned(), buffer[..length].to_vec()))
        };
        Ok(names.filter_map(read).collect())
    }
}

/// A file that has no name until it is complete leaves nothing behind, even if the runner is killed.
#[cfg(target_os = "linux")]
fn open_nameless(path: &Path) -> Option<File> {
    static CAN_NAME_LATER: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/self/fd").is_dir());
    let folder = path.parent().filter(|_| *CAN_NAME_LATER)?;
    OpenOptions::new().write(true).mode(0o600).custom_flags(libc::O_TMPFILE).open(folder).ok()
}

#[cfg(not(target_os = "linux"))]
fn open_nameless(_: &Path) -> Option<File> {
    None
}

struct Writer {
    file: File,
    future_name: Option<PathBuf>,
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter for Writer {
    fn write_hole(&mut self, length: u64) -> io::Result<()> {
        let end = self.file.seek(SeekFrom::Current(length.try_into().map_err(io::Error::other)?))?;
        self.file.set_len(end)
    }

    fn finish(self: Box<Self>, durable: bool) -> io::Result<()> {
        match if durable { self.file.sync_data() } else { Ok(()) } {
            // Files in /proc and on some network file systems cannot be synced.
            Err(error) if matches!(error.raw_os_error(), Some(libc::EINVAL | libc::ENOTSUP)) => {}
            other => other?,
        }
        if let Some(name) = &self.future_name {
            let descriptor = format!("/proc/self/fd/{}", self.file.as_raw_fd());
            rustix::fs::linkat(CWD, descriptor, CWD, name, AtFlags::SYMLINK_FOLLOW)?;
        }
        Ok(())
    }
}
