//! Remembers the logins for which OpenSSH had to take over from ssh2.
//!
//! That a server shares no algorithm with ssh2 shows only on trying, and sshd holds each such try against its source
//! address. So later hosts and later runs go straight to OpenSSH, for longer than sshd remembers.

use std::path::PathBuf;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::options::SshOptions;

const LIFETIME: Duration = Duration::from_secs(3600);

fn note(options: &SshOptions) -> PathBuf {
    let login = format!("{}@{}:{}", options.user, options.host_name, options.port);
    options.home.join(".ansible/errand/needs-openssh").join(hex::encode(&Sha256::digest(login)[..16]))
}

pub fn remember(options: &SshOptions, reason: &str) {
    let path = note(options);
    // Without the note, the next run merely tries ssh2 again.
    _ = std::fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| std::fs::write(&path, reason));
}

/// The reason, if OpenSSH took over lately.
pub fn recall(options: &SshOptions) -> Option<String> {
    let path = note(options);
    if path.metadata().and_then(|metadata| metadata.modified()).ok()?.elapsed().is_ok_and(|age| age < LIFETIME) {
        return Some(format!("{}, less than an hour ago", std::fs::read_to_string(path).ok()?));
    }
    _ = std::fs::remove_file(path);
    None
}
