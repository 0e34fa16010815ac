//! All that a module can do to a host, and all that it can ask of the controller.
//!
//! The calls are few and coarse so that a remote POSIX shell can stand behind them. Errors should carry the
//! system's error number, since modules tell "not there" from "not allowed" by it.

pub mod janitor;
mod native;
pub mod own_files;
mod process;
mod terminal;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use native::{Native, prepare_process};
pub use native::{abstract_address, peer_uid};
pub use process::{Pipes, end_group_of, exit_code, is_readable, prepare, supervise};
use protocol::{ModuleRequest, Pack, Response};
pub use terminal::{Terminal, TerminalEvent, open_terminal, start_session};

use crate::target::digest::{Algorithm, Hasher};
use crate::undo::StepRecorder;

/// The controller, as a running module sees it.
pub trait Peer: Send + Sync {
    /// Feeds `sink` the bodies of these attachments, in this order and in chunks. It costs one round trip at most.
    fn receive(&self, attachments: &[usize], sink: &mut dyn FnMut(usize, &[u8]) -> io::Result<()>) -> io::Result<()>;
    /// Sends the next bytes of a file to the controller.
    fn send_data(&self, chunk: &[u8]) -> io::Result<()>;
    /// Shows a running command's output.
    fn output(&self, stderr: bool, chunk: &[u8]);
    /// Whether the task is to stop at once, as when its time is up. Losing the controller is no such reason.
    fn cancelled(&self) -> bool;

    /// Whether `receive` may still be called. It may not once a transfer was given up halfway.
    fn can_receive(&self) -> bool {
        true
    }

    /// Has a pack run the module, with `peer` as its controller. `None` if no pack can be had this way.
    fn run_in_pack(&self, _pack: Pack, _request: &ModuleRequest, _peer: &dyn Peer) -> Option<Response> {
        None
    }
}

/// The peer of a module that runs with no controller listening.
pub struct NoPeer;

impl Peer for NoPeer {
    fn receive(&self, _: &[usize], _: &mut dyn FnMut(usize, &[u8]) -> io::Result<()>) -> io::Result<()> {
        Err(io::ErrorKind::NotConnected.into())
    }

    fn send_data(&self, _: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::NotConnected.into())
    }

    fn output(&self, _: bool, _: &[u8]) {}

    fn cancelled(&self) -> bool {
        false
    }
}

/// A host's files and processes. All paths are absolute.
pub trait System: Send + Sync {
    /// Whether this process runs on the host, so that a module may also use sockets and system calls.
    fn is_native(&self) -> bool {
        false
    }

    /// Tells this host from others whose modules run on the same machine. `None` if nothing can be written to it.
    fn machine(&self) -> Option<&str> {
        None
    }

    /// Whether it refuses every change, because a task is being tried ahead of its turn.
    fn is_read_only(&self) -> bool {
        false
    }

    /// Set if changes are being recorded, so that they can be taken back.
    fn recorder(&self) -> Option<&dyn StepRecorder> {
        None
    }

    fn login(&self) -> io::Result<&Login>;
    fn stat(&self, path: &Path, follow: bool) -> io::Result<Stat>;
    /// Whether the user may read, write and execute it.
    fn access(&self, path: &Path) -> io::Result<[bool; 3]>;
    fn read(&self, path: &Path, sink: &mut dyn Write) -> io::Result<()>;
    fn read_link(&self, path: &Path) -> io::Result<PathBuf>;
    /// The names in a folder, without `.` and `..`.
    fn list(&self, path: &Path) -> io::Result<Vec<OsString>>;
    fn open(&self, path: &Path, how: Open) -> io::Result<Box<dyn FileWriter + '_>>;
    fn change(&self, path: &Path, change: Change) -> io::Result<()>;
    /// Runs a program to its end. When `peer` cancels, or the time is up, its whole process group is ended, and the
    /// error is `Interrupted` or `TimedOut`. It is `FileTooLarge` when the output would not fit in a result. A program that
    /// cannot be started is an error too, not an exit code.
    fn run(&self, process: &Process, peer: &dyn Peer) -> io::Result<Exit>;

    /// Says how to remove `path` should the task be cut off, or with `None` that there is no more need.
    fn note_temporary(&self, _path: &Path, _removal: Option<Change>) {}

    /// The place in the list of the first path that is a file with an executable bit.
    fn first_program(&self, paths: &[PathBuf]) -> Option<usize> {
        paths.iter().position(|path| self.stat(path, true).is_ok_and(|stat| stat.is_file() && stat.mode & 0o111 != 0))
    }

    /// A file's checksum, in lower-case hex.
    fn digest(&self, path: &Path, algorithm: Algorithm) -> io::Result<String> {
        let mut hasher = Hasher::new(algorithm);
        self.read(path, &mut hasher)?;
        Ok(hasher.finish())
    }

    /// The extended attributes of the path itself, which hold ACLs and the SELinux context.
    fn extended_attributes(&self, _path: &Path) -> io::Result<Vec<(OsString, Vec<u8>)>> {
        Ok(Vec::new())
    }
}

/// What stays the same for as long as a session lasts.
#[derive(Clone, Debug, Default)]
pub struct Login {
    pub uid: u32,
    pub gid: u32,
    pub umask: u32,
    pub pid: u32,
    pub cwd: String,
    pub environment: Vec<(String, String)>,
    /// Whether SELinux is on. As for libselinux, that takes its configuration file too, which a container lacks.
    pub selinux: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time {
    pub seconds: i64,
    pub nanoseconds: u32,
}

impl Time {
    pub fn now() -> Self {
        let now = chrono::Utc::now();
        Self { seconds: now.timestamp(), nanoseconds: now.timestamp_subsec_nanos() }
    }

    pub fn from_seconds(seconds: i64) -> Self {
        Self { seconds, nanoseconds: 0 }
    }

    pub fn as_float(self) -> f64 {
        self.seconds as f64 + f64::from(self.nanoseconds) * 1e-9
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stat {
    /// `st_mode`: the kind and the permissions.
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub size: u64,
    pub inode: u64,
    pub device: u64,
    pub links: u64,
    pub device_type: u64,
    pub blocks: u64,
    pub block_size: u64,
    pub accessed: Time,
    pub modified: Time,
    pub changed: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Directory,
    Link,
    Fifo,
    Socket,
    CharacterDevice,
    BlockDevice,
}

impl Stat {
    pub fn kind(&self) -> FileKind {
        match self.mode & 0o170000 {
            0o040000 => FileKind::Directory,
            0o120000 => FileKind::Link,
            0o010000 => FileKind::Fifo,
            0o140000 => FileKind::Socket,
            0o020000 => FileKind::CharacterDevice,
            0o060000 => FileKind::BlockDevice,
            _ => FileKind::File,
        }
    }

    pub fn is_file(&self) -> bool {
        self.kind() == FileKind::File
    }

    pub fn is_dir(&self) -> bool {
        self.kind() == FileKind::Directory
    }

    pub fn is_link(&self) -> bool {
        self.kind() == FileKind::Link
    }

    pub fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }

    pub fn is_same_file(&self, other: &Stat) -> bool {
        (self.device, self.inode) == (other.device, other.inode)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Open {
    /// A new file with mode 0600. It is an error if the path exists.
    Private,
    /// Empties the file, or creates it as the umask allows.
    Overwrite,
}

pub trait FileWriter: Write {
    /// Adds zeros, as a hole where that is possible.
    fn write_hole(&mut self, length: u64) -> io::Result<()> {
        io::copy(&mut io::Read::take(io::repeat(0), length), self).map(drop)
    }

    /// Completes the file. With `durable`, its content is on the disk before this returns.
    fn finish(self: Box<Self>, durable: bool) -> io::Result<()>;
}

#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    /// Makes one folder, without its parents. The umask applies to `mode`.
    MakeDirectory {
        mode: u32,
    },
    RemoveFile,
    RemoveEmptyDirectory,
    /// Never follows a link.
    RemoveTree,
    /// Replaces `to` itself, even if it is a link to a folder. Fails where rename(2) would; it never copies.
    Rename {
        to: &'a Path,
    },
    Symlink {
        to: &'a Path,
    },
    HardLink {
        to: &'a Path,
    },
    Mode(u32),
    /// Sets the owner of the path itself, not of what it links to.
    Owner {
        uid: Option<u32>,
        gid: Option<u32>,
    },
    Times {
        accessed: Time,
        modified: Time,
    },
    /// Sets both times to the present, which needs only write permission.
    Touch,
    /// Sets an extended attribute of the path itself. `None` removes it.
    ExtendedAttribute {
        name: &'a OsStr,
        value: Option<&'a [u8]>,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Process<'a> {
    /// The first is looked up in the `PATH` that the process gets, unless it has a slash.
    pub argv: Vec<OsString>,
    pub cwd: PathBuf,
    /// Added to the login's environment; later entries win.
    pub environment: Vec<(String, String)>,
    /// Without it, standard input is empty.
    pub stdin: Option<&'a [u8]>,
    pub umask: Option<u32>,
    pub timeout: Option<Duration>,
    /// Whether output also goes to [`Peer::output`] as it comes.
    pub live: bool,
    /// The module vouches that it changes nothing.
    pub is_query: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exit {
    /// The exit code, or the negated number of the signal that ended it.
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}
