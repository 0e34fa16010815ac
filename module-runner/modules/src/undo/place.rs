//! Reaches a path without following any link, so that one which was swapped in since the run leads nowhere.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, openat};
use rustix::io::Errno;

#[cfg(target_os = "linux")]
const HOLD: OFlags = OFlags::PATH.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);
#[cfg(not(target_os = "linux"))]
const HOLD: OFlags = OFlags::NONBLOCK.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// A file or folder that stays the same one, whatever happens to its name.
pub struct Held {
    pub descriptor: OwnedFd,
    /// Leads to it for as long as this lives. Without /proc, it is the plain path.
    pub path: PathBuf,
}

impl Held {
    pub fn new(descriptor: OwnedFd, plain: &Path) -> Self {
        let own = PathBuf::from(format!("/proc/self/fd/{}", descriptor.as_raw_fd()));
        Self { path: if own.is_symlink() { own } else { plain.into() }, descriptor }
    }

    /// What is at `path` itself, which may be a link.
    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self::new(openat(CWD, path, HOLD, Mode::empty())?, path))
    }
}

/// A name in a folder that is held.
pub struct Place {
    folder: Held,
    pub path: PathBuf,
}

impl Place {
    /// `None` if the folder is not there, or is something else by now.
    pub fn find(path: &Path) -> io::Result<Option<Self>> {
        let (parent, name) = (path.parent().unwrap_or(path), path.file_name().unwrap_or(".".as_ref()));
        let mut folder = openat(CWD, "/", HOLD, Mode::empty())?;
        for part in parent.components().filter(|part| *part != Component::RootDir) {
            folder = match openat(&folder, part.as_os_str(), HOLD | OFlags::DIRECTORY, Mode::empty()) {
                Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Ok(None),
                opened => opened?,
            };
        }
        let folder = Held::new(folder, parent);
        Ok(Some(Self { path: folder.path.join(name), folder }))
    }

    pub fn beside(&self, name: &str) -> PathBuf {
        self.folder.path.join(name)
    }
}
