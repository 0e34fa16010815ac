//! Files that the runner keeps on a host for its own use.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use super::janitor;

/// Whether no other user can put something else in the place of what this one makes there. The path must have no links.
pub fn keeps_others_out(folder: &Path) -> bool {
    let is_safe = |found: fs::Metadata| {
        let (is_shared, is_sticky) = (found.mode() & 0o022 != 0, found.mode() & 0o1000 != 0);
        [0, rustix::process::geteuid().as_raw()].contains(&found.uid()) && (!is_shared || is_sticky)
    };
    folder.ancestors().all(|folder| fs::metadata(folder).is_ok_and(is_safe))
}

pub fn is_mounted_noexec(folder: &Path) -> io::Result<bool> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::statvfs(folder)?.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC));
    #[cfg(not(target_os = "linux"))]
    return fs::metadata(folder).map(|_| false);
}

/// A file's device, inode, size and time of its last change of any kind. `None` if it is not there.
pub type Stamp = Option<(u64, u64, u64, i64, i64)>;

pub fn stamp(path: &Path) -> Stamp {
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
}

/// A private file that gets its name only once it is whole.
pub fn write_whole(path: &Path, content: &[u8]) -> io::Result<()> {
    let draft = path.with_file_name(format!("errand-{:x}", fastrand::u64(..)));
    janitor::watch_path(&draft, false);
    let file = File::options().write(true).create_new(true).mode(0o600).open(&draft);
    let written = file.and_then(|mut file| file.write_all(content)).and_then(|()| fs::rename(&draft, path));
    _ = fs::remove_file(&draft);
    janitor::settle_path(&draft);
    written
}
