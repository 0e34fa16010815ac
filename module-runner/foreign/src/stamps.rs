//! Tells whether files have changed, without reading them.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The folders with what sudo, su and PAM read to make a login.
const MAKE_A_LOGIN: &str =
    "/etc /etc/sudoers.d /etc/pam.d /etc/security /etc/security/limits.d /etc/default /etc/profile.d /root";

/// A file's device, inode and time of its last change of any kind. `None` if it is not there.
type Stamp = Option<(u64, u64, i64, i64)>;

pub struct Stamps(Vec<(PathBuf, Stamp)>);

impl Stamps {
    pub fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self(paths.into_iter().map(|path| (path.clone(), stamp(&path))).collect())
    }

    pub fn is_current(&self) -> bool {
        self.0.iter().all(|(path, before)| stamp(path) == *before)
    }
}

fn stamp(path: &Path) -> Stamp {
    std::fs::metadata(path).ok().map(|file| (file.dev(), file.ino(), file.ctime(), file.ctime_nsec()))
}

/// Whether a file that makes a login may have changed since then.
pub fn logins_changed_since(start: SystemTime) -> bool {
    // The clock that stamps files lags by up to one tick of the kernel.
    let start = start.duration_since(UNIX_EPOCH).unwrap_or_default().saturating_sub(Duration::from_millis(10));
    let is_new = |path: PathBuf| {
        stamp(&path).is_some_and(|(.., seconds, nanos)| {
            (seconds, nanos) >= (start.as_secs() as i64, start.subsec_nanos().into())
        })
    };
    let with_children = |path: &'static str| {
        std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()).chain([path.into()])
    };
    MAKE_A_LOGIN.split(' ').flat_map(with_children).any(is_new)
}
