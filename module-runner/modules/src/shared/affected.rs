//! What the programs that several modules run may change, so that a recorded run can take it back.

use sdk::prelude::*;
use sdk::undo::VERB;
use sdk::undo::format::StateKind;

/// Each has a line for an account, which starts with its name and a colon.
pub const ACCOUNT_FILES: [&str; 6] =
    ["/etc/passwd", "/etc/shadow", "/etc/group", "/etc/gshadow", "/etc/subuid", "/etc/subgid"];
pub const ACCOUNTS_LOCK: &str = "/etc/.pwd.lock";

pub fn accounts() -> Affects {
    let with_backup = |affects: Affects, file: &&str| affects.and_paths(&[file, &format!("{file}-")]);
    let files = ACCOUNT_FILES.iter().fold(Affects::paths(&[ACCOUNTS_LOCK]), with_backup);
    files.and_state(StateKind::Accounts, "", &[], &[], "")
}

/// A package's scripts make users, links and caches in /etc that its removal leaves behind.
pub fn packages(manager: &str) -> Affects {
    let list = Command::new(match manager {
        "dpkg" => &["dpkg-query", "-W", "-f", "${binary:Package} ${db:Status-Status} ${Version}\\n"][..],
        "rpm" => &["rpm", "-qa", "--qf", "%{NAME}.%{ARCH} %{EVR}\\n"],
        "pacman" => &["pacman", "-Q"],
        _ => &["sed", "-n", "/^P:/{N;s/^P://;s/\\nV:/ /p;}", "/lib/apk/db/installed"],
    });
    Affects::paths(&["/etc"]).and_state(StateKind::Packages, manager, list.words(), &[], "")
}

/// What says whether services start at boot, under any init system.
pub fn boot_links() -> Affects {
    let folders = Affects::paths(&["/etc/systemd", "/etc/runlevels", "/etc/rc.d"]);
    "0123456S".chars().fold(folders, |affects, level| affects.and_paths(&[&format!("/etc/rc{level}.d")]))
}

/// `control` makes the command for a verb. With the verb `ask`, it succeeds if the service is running.
pub fn service(name: &str, verb: &str, ask: &str, control: impl Fn(&str) -> Command) -> Affects {
    Affects::default().and_state(StateKind::Service, name, control(ask).words(), control(VERB).words(), verb)
}

/// Adds a folder that a program may make along with its missing parents.
pub fn new_folder(target: &Target, affects: Affects, folder: &str) -> Affects {
    let mut top = target.absolute(folder);
    while target.is_recorded() && !target.exists(parent(&top)) {
        top = parent(&top).into();
    }
    affects.and_paths(&[&top])
}
