//! Looking at files. Nothing here changes the host, so all of it also runs in check mode.
//!
//! Methods named `try_...` give the system's error, those that return a `Result` word it as a failure, and those that
//! return a plain value take any error for "no".

use std::io::{self, Write};

use pycompat::path::{dirname, join};
use pycompat::{bytes, glob};

use super::digest::Algorithm;
use super::{Target, path_text};
use crate::system::Stat;
use crate::{Failure, Result};

/// As many links as the kernel follows in one path.
pub const LINK_LIMIT: usize = 40;

/// Ansible's word for what a path is.
pub fn state_name(stat: &Stat) -> &'static str {
    match stat {
        _ if stat.is_link() => "link",
        _ if stat.is_dir() => "directory",
        _ if stat.links > 1 => "hard",
        _ => "file",
    }
}

fn unless_missing<T>(result: io::Result<T>, action: &str, path: &str) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(Failure::io(action, path, &error)),
    }
}

impl Target<'_> {
    pub fn try_stat(&self, path: &str, follow: bool) -> io::Result<Stat> {
        self.system.stat(&self.system_path(path), follow)
    }

    /// `None` only if it is surely not there. A path that may not be looked at is a failure.
    pub fn stat(&self, path: &str) -> Result<Option<Stat>> {
        unless_missing(self.try_stat(path, true), "examine", path)
    }

    /// The same for the path itself, when it is a link.
    pub fn lstat(&self, path: &str) -> Result<Option<Stat>> {
        unless_missing(self.try_stat(path, false), "examine", path)
    }

    /// `os.path.exists`: false on any error.
    pub fn exists(&self, path: &str) -> bool {
        self.try_stat(path, true).is_ok()
    }

    pub fn is_dir(&self, path: &str) -> bool {
        self.try_stat(path, true).is_ok_and(|stat| stat.is_dir())
    }

    pub fn is_file(&self, path: &str) -> bool {
        self.try_stat(path, true).is_ok_and(|stat| stat.is_file())
    }

    pub fn is_link(&self, path: &str) -> bool {
        self.try_stat(path, false).is_ok_and(|stat| stat.is_link())
    }

    /// Whether the user may read, write and execute it.
    pub fn access(&self, path: &str) -> Result<[bool; 3]> {
        self.system.access(&self.system_path(path)).map_err(|error| Failure::io("examine", path, &error))
    }

    /// Streams a file's content.
    pub fn try_read_into(&self, path: &str, sink: &mut dyn Write) -> io::Result<()> {
        self.system.read(&self.system_path(path), sink)
    }

    pub fn try_read(&self, path: &str) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        self.try_read_into(path, &mut content).map(|()| content)
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        self.try_read(path).map_err(|error| Failure::io("read", path, &error))
    }

    pub fn read_if_exists(&self, path: &str) -> Result<Option<Vec<u8>>> {
        unless_missing(self.try_read(path), "read", path)
    }

    /// A file's text, or `None` on any error. For facts and other things that are merely nice to know.
    pub fn peek(&self, path: &str) -> Option<String> {
        Some(bytes::decode(&self.try_read(path).ok()?).into_owned())
    }

    /// An extended attribute of the path itself. A host that is driven through its shell shows none.
    pub fn extended_attribute(&self, path: &str, name: &str) -> Result<Option<Vec<u8>>> {
        let all = self.system.extended_attributes(&self.system_path(path));
        let all = all.map_err(|error| Failure::io("read the attributes of", path, &error))?;
        Ok(all.into_iter().find(|(known, _)| known == name).map(|(_, value)| value))
    }

    pub fn read_link(&self, path: &str) -> Result<String> {
        let link = self.system.read_link(&self.system_path(path));
        link.map(path_text).map_err(|error| Failure::io("read the link", path, &error))
    }

    /// The names in a folder, in the system's order, as Ansible would meet them.
    pub fn try_list(&self, path: &str) -> io::Result<Vec<String>> {
        Ok(self.system.list(&self.system_path(path))?.iter().map(path_text).collect())
    }

    pub fn list(&self, path: &str) -> Result<Vec<String>> {
        self.try_list(path).map_err(|error| Failure::io("list", path, &error))
    }

    /// Everything below `folder`, each folder's own entries before those of its subfolders. Links are not followed.
    pub fn walk(&self, folder: &str) -> Result<Vec<(String, Stat)>> {
        let (mut entries, mut pending) = (Vec::new(), vec![folder.to_owned()]);
        while let Some(folder) = pending.pop() {
            self.keep_going()?;
            let start = entries.len();
            for path in self.list(&folder)?.iter().map(|name| join(&folder, name)) {
                entries.extend(self.lstat(&path)?.map(|stat| (path, stat)));
            }
            pending
                .extend(entries[start..].iter().rev().filter(|(_, stat)| stat.is_dir()).map(|(path, _)| path.clone()));
        }
        Ok(entries)
    }

    pub fn glob(&self, pattern: &str) -> Vec<String> {
        let list = |folder: &str| self.try_list(folder).unwrap_or_default();
        glob::glob(pattern, &list, &|path| self.try_stat(path, false).is_ok())
    }

    /// `os.path.realpath`: resolves the links that exist, and takes the rest as written.
    pub fn real_path(&self, path: &str) -> String {
        let reversed = |path: &str| path.rsplit('/').map(str::to_owned).collect::<Vec<_>>();
        let (mut resolved, mut pending, mut followed) = (String::from("/"), reversed(&join(&self.cwd, path)), 0);
        while let Some(part) = pending.pop() {
            match part.as_str() {
                "" | "." => {}
                ".." => resolved.truncate(dirname(&resolved).len()),
                _ => {
                    let candidate = join(&resolved, &part);
                    match self.read_link(&candidate) {
                        Ok(link) if followed < LINK_LIMIT => {
                            followed += 1;
                            if link.starts_with('/') {
                                resolved.truncate(1);
                            }
                            pending.extend(reversed(&link));
                        }
                        _ => resolved = candidate,
                    }
                }
            }
        }
        resolved
    }

    /// Where a write through `path` lands: `path` as written, unless it is itself a link.
    pub fn through_link(&self, path: &str) -> String {
        if self.is_link(path) { self.real_path(path) } else { path.into() }
    }

    pub fn digest(&self, path: &str, algorithm: Algorithm) -> Result<String> {
        self.system.digest(&self.system_path(path), algorithm).map_err(|error| Failure::io("read", path, &error))
    }

    pub fn sha1(&self, path: &str) -> Result<String> {
        self.digest(path, Algorithm::Sha1)
    }
}
