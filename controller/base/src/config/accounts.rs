//! The controller's users, groups and host names. A static errand reads them from /etc and DNS, and asks `getent` for
//! those of any other name service.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::OnceLock;

use nix::unistd::{Group, Uid, User};
use parking_lot::Mutex;
use pycompat::name_services::{self, is_static};

use crate::open_files;

pub struct Account {
    pub name: String,
    pub home: PathBuf,
}

fn getent(arguments: &[&str]) -> Option<(i32, String)> {
    let program = ["/usr/bin/getent", "/bin/getent"].into_iter().find(|path| std::path::Path::new(path).is_file());
    let output = open_files::command(program.unwrap_or("getent")).args(arguments).stdin(Stdio::null()).output().ok()?;
    Some((output.status.code()?, String::from_utf8_lossy(&output.stdout).into()))
}

/// The fields of an entry that the C library cannot have seen. A template asks for the owner of its file each time.
fn other_entry(database: &'static str, key: &str) -> Option<Vec<String>> {
    type Answers = BTreeMap<(&'static str, String), Option<Vec<String>>>;
    static ANSWERS: Mutex<Answers> = Mutex::new(BTreeMap::new());
    let ask = || {
        let (_, line) = is_static().then(|| getent(&[database, "--", key]))?.filter(|(code, _)| *code == 0)?;
        Some(line.trim_end().split(':').map(String::from).collect())
    };
    ANSWERS.lock().entry((database, key.into())).or_insert_with(ask).clone()
}

fn account(found: nix::Result<Option<User>>, key: &str) -> Option<Account> {
    found.ok().flatten().map(|user| Account { name: user.name, home: user.dir }).or_else(|| {
        let fields = other_entry("passwd", key)?;
        Some(Account { name: fields.first()?.clone(), home: fields.get(5)?.into() })
    })
}

/// The user who runs errand. `None` without a passwd entry, as in some containers.
pub fn local_user() -> Option<&'static Account> {
    static ACCOUNT: OnceLock<Option<Account>> = OnceLock::new();
    ACCOUNT.get_or_init(|| account(User::from_uid(Uid::effective()), &Uid::effective().to_string())).as_ref()
}

pub fn user_name(uid: u32) -> Option<String> {
    Some(account(User::from_uid(uid.into()), &uid.to_string())?.name)
}

pub fn group_name(gid: u32) -> Option<String> {
    let found = Group::from_gid(gid.into()).ok().flatten().map(|group| group.name);
    found.or_else(|| other_entry("group", &gid.to_string())?.into_iter().next())
}

/// An empty name is the current user.
pub fn home_of(name: &str) -> Option<String> {
    let home = match name {
        "" => std::env::home_dir().or_else(|| Some(local_user()?.home.clone()))?,
        name => account(User::from_name(name), name).filter(|found| found.name.eq_ignore_ascii_case(name))?.home,
    };
    Some(home.to_string_lossy().into())
}

/// In the order in which to try them. There is at least one.
pub fn addresses(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let nsswitch = || is_static().then(|| std::fs::read_to_string("/etc/nsswitch.conf").ok())?;
    name_services::addresses(host, port, nsswitch, getent)
}
