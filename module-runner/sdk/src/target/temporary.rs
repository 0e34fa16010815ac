//! Every temporary file and folder is named, and removed again, here.
//!
//! Each is removed when its value is dropped. It is also made known to the [`System`], which removes it if the task is
//! killed. Temporary paths are not effects, so they are not logged.

use std::io::{self, Write};
use std::path::PathBuf;

use pycompat::path::{join, parent, splitext};

use super::Target;
use crate::system::own_files::is_mounted_noexec;
use crate::system::{Change, FileWriter, Open};
use crate::{Failure, Result, System, failure};

/// A path that is removed when this is dropped, whatever is there by then.
pub(super) struct Temporary<'a> {
    pub path: String,
    system: &'a dyn System,
    /// `None` once there is nothing left to remove.
    removal: Option<(PathBuf, Change<'static>)>,
}

impl Temporary<'_> {
    /// Cancels the removal, since the path has been renamed or is meant to stay.
    pub fn keep(&mut self) {
        if let Some((path, _)) = self.removal.take() {
            self.system.note_temporary(&path, None);
        }
    }
}

impl Drop for Temporary<'_> {
    fn drop(&mut self) {
        if let Some((path, removal)) = &self.removal {
            _ = self.system.change(path, *removal);
        }
        self.keep();
    }
}

/// New content on its way to a path. Nobody else can read it, and it vanishes unless a step puts it in place.
pub struct Staged<'a> {
    writer: Box<dyn FileWriter + 'a>,
    temporary: Temporary<'a>,
}

impl<'a> Staged<'a> {
    pub(super) fn folder(&self) -> &str {
        parent(&self.temporary.path)
    }

    /// Adds zeros that take no room on the disk.
    pub fn write_hole(&mut self, length: u64) -> io::Result<()> {
        self.writer.write_hole(length)
    }

    pub(super) fn finish(self, durable: bool) -> io::Result<Temporary<'a>> {
        self.writer.finish(durable).map(|()| self.temporary)
    }
}

impl Write for Staged<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

pub fn random_name(length: usize) -> String {
    use std::hash::{BuildHasher, RandomState};
    // Seeded by the system, unlike fastrand's default: others must not be able to guess the name.
    let mut random = fastrand::Rng::with_seed(RandomState::new().hash_one(0));
    (0..length).map(|_| random.digit(36)).collect()
}

impl<'a> Target<'a> {
    pub(super) fn temporary(&self, path: String, removal: Change<'static>) -> Temporary<'a> {
        self.system.note_temporary(&self.system_path(&path), Some(removal));
        Temporary { removal: Some((self.system_path(&path), removal)), path, system: self.system }
    }

    /// An unused name beside `path`. It is hidden, and keeps the extension, which some validators go by.
    pub(super) fn sibling(&self, path: &str) -> Temporary<'a> {
        let is_plain = |extension: &&str| {
            extension.len() < 16 && extension.bytes().skip(1).all(|byte| byte.is_ascii_alphanumeric())
        };
        let extension = Some(splitext(path).1).filter(is_plain).unwrap_or_default();
        let name = format!(".errand_tmp{}{extension}", random_name(10));
        self.temporary(join(&self.cwd, &join(parent(path), &name)), Change::RemoveFile)
    }

    pub(super) fn stage_beside(&self, path: &str) -> io::Result<Staged<'a>> {
        let temporary = self.sibling(path);
        Ok(Staged { writer: self.system.open(&self.system_path(&temporary.path), Open::Private)?, temporary })
    }

    /// Starts the new content of `path`, in the same folder so that one rename can put it in place.
    pub fn stage(&self, path: &str, unsafe_writes: bool) -> Result<Staged<'a>> {
        let in_scratch = || {
            let folder = self.scratch()?;
            self.stage_beside(&join(folder, pycompat::path::basename(path)))
                .map_err(|error| Failure::io("write in", folder, &error))
        };
        if self.check_mode() {
            return in_scratch();
        }
        self.stage_beside(path).or_else(|error| match error.kind() {
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::NotFound
                if unsafe_writes && self.exists(path) =>
            {
                in_scratch()
            }
            io::ErrorKind::NotFound if !self.exists(parent(path)) => {
                Err(failure!("Destination directory {} does not exist", parent(path)))
            }
            io::ErrorKind::PermissionDenied => Err(failure!("Destination {} not writable", parent(path))
                .hint("If the task needs more privileges, set `become: true`.")),
            _ => Err(Failure::io("write in", parent(path), &error)),
        })
    }

    /// The folders that may hold temporary files, best first.
    pub fn temp_folders(&self) -> impl Iterator<Item = &str> {
        let named = ["TMPDIR", "TEMP", "TMP"].into_iter().filter_map(|name| self.env(name));
        named.chain(["/tmp", "/var/tmp", "/dev/shm"]).chain(self.env("HOME")).filter(|folder| !folder.is_empty())
    }

    fn allows_execution(&self, folder: &str) -> bool {
        !self.is_native() || is_mounted_noexec(&self.system_path(folder)).is_ok_and(|is_noexec| !is_noexec)
    }

    /// A private folder that lasts as long as the task. Writing there is not a change, and check mode may too.
    pub fn scratch(&self) -> Result<&str> {
        if let Some(scratch) = self.scratch.get() {
            return Ok(&scratch.path);
        }
        let mut folders: Vec<_> = self.temp_folders().collect();
        folders.sort_by_cached_key(|folder| !self.allows_execution(folder));
        for folder in &folders {
            let path = self.absolute(&join(folder, &format!("errand-{}", random_name(10))));
            let mut scratch = self.temporary(path, Change::RemoveTree);
            if self.change_temporary(&scratch.path, Change::MakeDirectory { mode: 0o700 }).is_ok() {
                return Ok(&self.scratch.get_or_init(|| scratch).path);
            }
            scratch.keep();
        }
        Err(failure!("Could not make a temporary folder in any of {}.", folders.join(", "))
            .hint("Set TMPDIR to a writable folder, with `environment`."))
    }

    /// Makes a file in the scratch folder, and returns its path.
    pub fn scratch_file(
        &self,
        name: &str,
        mode: u32,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<String> {
        self.scratch_file_in(self.scratch()?, name, mode, fill)
    }

    /// The same for a helper, which is given the scratch folder of the module that called it.
    pub fn scratch_file_in(
        &self,
        scratch: &str,
        name: &str,
        mode: u32,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<String> {
        let path = join(scratch, pycompat::path::basename(name));
        let (system_path, failed) = (self.system_path(&path), |error| Failure::io("write", &path, &error));
        let mut writer = self.system.open(&system_path, Open::Overwrite).map_err(failed)?;
        fill(&mut writer)?;
        writer.finish(false).and_then(|()| self.system.change(&system_path, Change::Mode(mode))).map_err(failed)?;
        Ok(path)
    }
}
