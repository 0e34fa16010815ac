//! The controller's users and groups.

use std::path::PathBuf;
use std::sync::OnceLock;

use nix::unistd::{Group, Uid, User};

pub struct Account {
    pub name: String,
    pub home: PathBuf,
}

/// The user who runs errand. `None` without a passwd entry, as in some containers.
pub fn local_user() -> Option<&'static Account> {
    static ACCOUNT: OnceLock<Option<Account>> = OnceLock::new();
    let find = || User::from_uid(Uid::effective()).ok()?.map(|user| Account { name: user.name, home: user.dir });
    ACCOUNT.get_or_init(find).as_ref()
}

pub fn user_name(uid: u32) -> Option<String> {
    Some(User::from_uid(uid.into()).ok()??.name)
}

pub fn group_name(gid: u32) -> Option<String> {
    Some(Group::from_gid(gid.into()).ok()??.name)
}

/// An empty name is the current user.
pub fn home_of(name: &str) -> Option<String> {
    let home = if name.is_empty() { std::env::home_dir()? } else { User::from_name(name).ok()??.dir };
    Some(home.to_string_lossy().into())
}
