//! Notices when a new login would get other groups or another environment than this runner has.
//!
//! Ansible opens a session for each task, so what one task adds to `~/.bashrc` holds for the next. In a container, a
//! new group does too. A runner that is out of date has the controller replace it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use protocol::EffectLog;
use sdk::system::own_files::{Stamp, stamp};

/// Where all is that sudo, su, PAM and a shell read or run to make a login, apart from a home elsewhere.
const MAKE_A_LOGIN: [&str; 11] =
    ["/etc", "/root", "/home", "/usr", "/bin", "/sbin", "/lib", "/lib64", "/run", "/var/lib", "/var/db"];

/// The folders among them with the settings of sudo, su and PAM.
const LOGIN_SETTINGS: &str =
    "/etc /etc/sudoers.d /etc/pam.d /etc/security /etc/security/limits.d /etc/default /etc/profile.d /root";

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

/// Whether these effects are known to have left every login as it was: they only wrote files, and none that makes a login.
pub fn is_spared_by(effects: &EffectLog) -> bool {
    let Some(paths) = effects.written_paths().filter(|paths| !paths.is_empty()) else { return false };
    // The working folder is among them, since a runner that is kept would stay in one that has been replaced.
    let own = [std::env::var_os("HOME").map(Into::into), std::env::current_dir().ok()]
        .into_iter()
        .flatten()
        .filter(|it| it != "/");
    let folders: Vec<PathBuf> = MAKE_A_LOGIN.iter().map(PathBuf::from).chain(own).collect();
    let is_apart = |path: &Path| !folders.iter().any(|folder| path.starts_with(folder) || folder.starts_with(path));
    paths.iter().map(Path::new).all(|path| {
        let real =
            path.canonicalize().ok().or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)));
        is_apart(path) && real.is_some_and(|real| is_apart(&real))
    })
}

/// Whether a file that makes a login may have changed since then. It is for a program whose effects are not known.
pub fn have_settings_changed_since(start: SystemTime) -> bool {
    // The clock that stamps files lags by up to one tick of the kernel.
    let start = start.duration_since(UNIX_EPOCH).unwrap_or_default().saturating_sub(Duration::from_millis(10));
    let start = (start.as_secs() as i64, i64::from(start.subsec_nanos()));
    let is_new = |file: std::io::Result<std::fs::Metadata>| file.is_ok_and(|it| (it.ctime(), it.ctime_nsec()) >= start);
    // An entry is quicker to look at than a path, but does not lead through a link.
    let look_at = |entry: std::fs::DirEntry| match entry.file_type() {
        Ok(kind) if !kind.is_symlink() => entry.metadata(),
        _ => entry.path().metadata(),
    };
    LOGIN_SETTINGS.split(' ').map(Path::new).any(|folder| {
        is_new(folder.metadata()) || folder.read_dir().into_iter().flatten().flatten().map(look_at).any(is_new)
    })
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
