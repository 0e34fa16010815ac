//! This runner's own executable, and the paths under which another user may be able to run it.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use launch::PROGRAM;
use launch::script::new_marker;
use protocol::{CHUNK_SIZE, TempFolders};
use rustix::fs::Access;
use sdk::system::janitor;

use crate::serve::{lock, packs};

pub struct Executable {
    /// Stays open, since an uploaded runner deletes its file.
    file: Option<File>,
    path: PathBuf,
    /// With the time when it was last used.
    copy: Mutex<Option<(Arc<SharedCopy>, Instant)>>,
}

/// A copy that everybody may run. It is removed when this is dropped.
pub struct SharedCopy {
    pub path: PathBuf,
    /// Held open, its inode cannot pass to another file.
    file: File,
}

impl Drop for SharedCopy {
    fn drop(&mut self) {
        let Some(folder) = self.path.parent() else { return };
        if is_at(&self.file, &self.path) {
            _ = fs::remove_dir_all(folder);
        }
        janitor::settle_path(folder);
    }
}

impl Executable {
    /// An uploaded runner has a folder of its own, which goes along with the file.
    pub fn claim(is_uploaded: bool) -> Self {
        let started_as = PathBuf::from(std::env::args_os().next().unwrap_or_default());
        let path = if started_as.is_absolute() { started_as } else { std::env::current_exe().unwrap_or(started_as) };
        let file = File::open(&path).ok().inspect(packs::remember_runner);
        if is_uploaded {
            _ = fs::remove_file(&path);
            _ = path.parent().map(fs::remove_dir);
        }
        Self { file, path, copy: Mutex::default() }
    }

    /// Where it is installed or cached.
    pub fn lasting_path(&self) -> Option<PathBuf> {
        is_at(self.file.as_ref()?, &self.path).then(|| self.path.clone())
    }

    /// It is made again if it has gone, as somebody else could take its name.
    pub fn shared_copy(&self, folders: &TempFolders) -> Option<Arc<SharedCopy>> {
        let mut slot = lock(&self.copy);
        let intact = slot.take().map(|(copy, _)| copy).filter(|copy| is_at(&copy.file, &copy.path));
        let own_folder = self.path.ancestors().nth(2);
        let mut bases = folders.system.iter().map(Path::new).chain([Path::new("/dev/shm")]).chain(own_folder);
        let copy = intact.or_else(|| bases.find_map(|base| self.copy_into(base).ok()).map(Arc::new))?;
        *slot = Some((copy.clone(), Instant::now()));
        Some(copy)
    }

    /// Removes the shared copy once it is idle, or a host that loses power would be left with it.
    pub fn remove_copy_unused_for(&self, time: Duration) {
        lock(&self.copy).take_if(|(_, last_used)| last_used.elapsed() > time);
    }

    fn copy_into(&self, base: &Path) -> io::Result<SharedCopy> {
        let mode = fs::metadata(base)?.mode();
        let lets_others_replace = mode & 0o022 != 0 && mode & 0o1000 == 0;
        if lets_others_replace || !base.is_absolute() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let folder = base.join(new_marker());
        let path = folder.join(PROGRAM);
        DirBuilder::new().mode(0o700).create(&folder)?;
        janitor::watch_path(&folder, true);
        let fill = || {
            let mut file = File::options().write(true).create_new(true).mode(0o700).open(&path)?;
            // This fails on a mount that is noexec.
            rustix::fs::access(&path, Access::EXEC_OK)?;
            self.write_to(&mut file)?;
            file.set_permissions(Permissions::from_mode(0o755))?;
            fs::set_permissions(&folder, Permissions::from_mode(0o711))?;
            File::open(&path)
        };
        let file = fill().inspect_err(|_| {
            _ = fs::remove_dir_all(&folder);
            janitor::settle_path(&folder);
        })?;
        Ok(SharedCopy { path, file })
    }

    pub fn size(&self) -> io::Result<u64> {
        Ok(self.file.as_ref().ok_or(io::ErrorKind::NotFound)?.metadata()?.len())
    }

    pub fn write_to(&self, sink: &mut dyn Write) -> io::Result<()> {
        let file = self.file.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let (mut buffer, mut offset) = (vec![0; CHUNK_SIZE], 0);
        while let length @ 1.. = file.read_at(&mut buffer, offset)? {
            sink.write_all(&buffer[..length])?;
            offset += length as u64;
        }
        Ok(())
    }
}

/// Whether `path` is this very file, in a folder of the same owner or of root.
fn is_at(file: &File, path: &Path) -> bool {
    let folder = path.parent().and_then(|folder| fs::symlink_metadata(folder).ok());
    let (Ok(open), Ok(named), Some(folder)) = (file.metadata(), fs::symlink_metadata(path), folder) else {
        return false;
    };
    (open.dev(), open.ino()) == (named.dev(), named.ino()) && [open.uid(), 0].contains(&folder.uid())
}
