//! Tells whether files have changed, without reading them.

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sdk::system::own_files::{Stamp, stamp};

/// The folders with what sudo, su and PAM read to make a login.
const MAKE_A_LOGIN: &str =
    "/etc /etc/sudoers.d /etc/pam.d /etc/security /etc/security/limits.d /etc/default /etc/profile.d /root";

pub struct Stamps(Vec<(PathBuf, Stamp)>);

impl Stamps {
    pub fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self(paths.into_iter().map(|path| (path.clone(), stamp(&path))).collect())
    }

    pub fn is_current(&self) -> bool {
        self.0.iter().all(|(path, before)| stamp(path) == *before)
    }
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
