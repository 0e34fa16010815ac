//! Notices when a new login would get other groups or another environment than this runner has.
//!
//! Ansible opens a session for each task, so what one task adds to `~/.bashrc` holds for the next. In a container, a
//! new group does too. A runner that is out of date has the controller replace it.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use sdk::system::own_files::{Stamp, stamp};

/// What each shell reads before it runs a command for sshd. Relative paths start at home.
const READ_BY: [(&[&str], &[&str]); 4] = [
    (&["bash"], &[".bashrc", ".bashrc.d", "/etc/bash.bashrc", "/etc/bashrc", "/etc/profile.d"]),
    (&["zsh"], &[".zshenv", "/etc/zshenv", "/etc/zsh/zshenv"]),
    (&["csh", "tcsh"], &[".cshrc", ".tcshrc", "/etc/csh.cshrc"]),
    (&["fish"], &[".config/fish/config.fish", ".config/fish/conf.d", "/etc/fish/config.fish", "/etc/fish/conf.d"]),
];

const ACCOUNT_FILES: [&str; 2] = ["/etc/passwd", "/etc/group"];

#[derive(Default)]
pub struct LoginState {
    startup_files: Vec<(PathBuf, Stamp)>,
    /// The lines about this user, and the stamps of the files that last had just those.
    account: Option<(Vec<String>, Mutex<[Stamp; 2]>)>,
    has_been_asked: AtomicBool,
}

impl LoginState {
    pub fn now() -> Self {
        let stamps = Mutex::new(account_stamps());
        let startup_files = startup_files().into_iter().map(|path| (path.clone(), stamp(&path))).collect();
        Self { startup_files, account: Some((account_lines(), stamps)), ..Self::default() }
    }

    /// Never for the first request, or files that change all the time would have the controller log in for ever.
    pub fn has_changed(&self) -> bool {
        self.has_been_asked.swap(true, Ordering::Relaxed)
            && (self.startup_files.iter().any(|(path, old)| stamp(path) != *old) || self.has_account_changed())
    }

    fn has_account_changed(&self) -> bool {
        let Some((lines, checked)) = &self.account else { return false };
        let (stamps, mut checked) = (account_stamps(), super::lock(checked));
        if *checked != stamps && account_lines() == *lines {
            *checked = stamps;
        }
        *checked != stamps
    }
}

fn startup_files() -> Vec<PathBuf> {
    let [Some(_), Some(home), Some(shell)] = ["SSH_CONNECTION", "HOME", "SHELL"].map(std::env::var_os) else {
        return Vec::new();
    };
    let (home, shell) = (PathBuf::from(home), PathBuf::from(shell));
    let of_shell = READ_BY.iter().filter(|(names, _)| names.iter().any(|name| shell.ends_with(name)));
    of_shell.flat_map(|(_, files)| *files).chain(&[".ssh/environment"]).map(|file| home.join(file)).collect()
}

fn account_stamps() -> [Stamp; 2] {
    ACCOUNT_FILES.map(|path| stamp(path.as_ref()))
}

/// The user's own line, and the number of each group that names the user.
fn account_lines() -> Vec<String> {
    let [users, groups] = ACCOUNT_FILES.map(|path| std::fs::read(path).unwrap_or_default());
    let (users, groups) = (String::from_utf8_lossy(&users), String::from_utf8_lossy(&groups));
    let uid = rustix::process::getuid().as_raw().to_string();
    let own = users.lines().find(|line| line.split(':').nth(2) == Some(&uid)).unwrap_or_default();
    let name = own.split(':').next().filter(|name| !name.is_empty());
    let names_user =
        |line: &&str| line.split(':').nth(3).is_some_and(|all| all.split(',').any(|member| Some(member) == name));
    let numbers = groups.lines().filter(names_user).filter_map(|line| line.split(':').nth(2));
    [own].into_iter().chain(numbers).map(str::to_owned).collect()
}
