//! Notices when a new SSH session would get another environment than this runner has.
//!
//! Ansible opens a session for each task, so what one task adds to `~/.bashrc` holds for the next. A runner whose
//! startup files have changed has the controller replace it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

/// What each shell reads before it runs a command for sshd. Relative paths start at home.
const READ_BY: [(&[&str], &[&str]); 4] = [
    (&["bash"], &[".bashrc", ".bashrc.d", "/etc/bash.bashrc", "/etc/bashrc", "/etc/profile.d"]),
    (&["zsh"], &[".zshenv", "/etc/zshenv", "/etc/zsh/zshenv"]),
    (&["csh", "tcsh"], &[".cshrc", ".tcshrc", "/etc/csh.cshrc"]),
    (&["fish"], &[".config/fish/config.fish", ".config/fish/conf.d", "/etc/fish/config.fish", "/etc/fish/conf.d"]),
];

/// A file's inode, size and time of change. `None` if it is not there.
type Stamp = Option<(u64, u64, i64, i64)>;

#[derive(Default)]
pub struct StartupFiles {
    stamps: Vec<(PathBuf, Stamp)>,
    has_been_asked: AtomicBool,
}

impl StartupFiles {
    pub fn of_login() -> Self {
        let [Some(_), Some(home), Some(shell)] = ["SSH_CONNECTION", "HOME", "SHELL"].map(std::env::var_os) else {
            return Self::default();
        };
        let (home, shell) = (PathBuf::from(home), PathBuf::from(shell));
        let of_shell = READ_BY.iter().filter(|(names, _)| names.iter().any(|name| shell.ends_with(name)));
        let paths = of_shell.flat_map(|(_, files)| *files).chain(&[".ssh/environment"]).map(|file| home.join(file));
        Self { stamps: paths.map(|path| (path.clone(), stamp(&path))).collect(), ..Self::default() }
    }

    /// Never for the first request, or files that change all the time would have the controller log in for ever.
    pub fn have_changed(&self) -> bool {
        self.has_been_asked.swap(true, Ordering::Relaxed) && self.stamps.iter().any(|(path, old)| stamp(path) != *old)
    }
}

fn stamp(path: &Path) -> Stamp {
    std::fs::metadata(path).ok().map(|it| (it.ino(), it.size(), it.mtime(), it.mtime_nsec()))
}
