//! The home folder of a user who exists: making one that is missing, and moving one.

use sdk::prelude::*;
use sdk::target::User;

use super::{Params, change};
use crate::shared::account_tools::{Tools, set_fields};

pub fn owned_by(user: &User, mode: u32) -> FileAttributes {
    let (owner, group) = (Some(user.uid.to_string()), Some(user.gid.to_string()));
    FileAttributes { owner, group, mode: Some(mode.into()), ..FileAttributes::default() }
}

fn octal(text: &str) -> Option<u32> {
    u32::from_str_radix(text.trim(), 8).ok()
}

fn under(umask: u32) -> u32 {
    0o777 & !umask
}

pub fn mode_under_umask(params: &Params) -> Option<u32> {
    params.umask.as_deref().and_then(octal).map(under)
}

fn home_mode(params: &Params, login_defs: &str) -> u32 {
    let defined = |name: &str| login_defs.lines().rev().find_map(|line| octal(line.strip_prefix(name)?));
    let by_default = || defined("HOME_MODE").or(defined("UMASK").map(under));
    mode_under_umask(params).or_else(by_default).unwrap_or(0o755)
}

/// The wanted home, unless it is the user's in another spelling. usermod drops a trailing slash.
pub fn differing<'p>(params: &'p Params, user: &User) -> Option<&'p str> {
    params.home.as_deref().filter(|home| std::path::Path::new(home) != std::path::Path::new(&user.home))
}

pub fn make_parent(home: &str, target: &mut Target) -> Result<()> {
    let folder = std::path::Path::new(home).parent().and_then(|folder| folder.to_str()).unwrap_or("/");
    target.apply(step::Directories(folder, &FileAttributes::default())).map(drop)
}

pub fn create(params: &Params, user: &User, target: &mut Target) -> Result<()> {
    let mode = home_mode(params, &target.peek("/etc/login.defs").unwrap_or_default());
    let skeleton = params.skeleton.as_deref().unwrap_or("/etc/skel");
    make_parent(&user.home, target)?;
    // The folder becomes the user's last, so that the user cannot plant a link while it is filled.
    target.apply(step::Directories(&user.home, &FileAttributes::of_mode(0o700)))?;
    if target.check_mode() {
        return Ok(());
    }
    for (source, stat) in if target.is_dir(skeleton) { target.walk(skeleton)? } else { Vec::new() } {
        let path = join(&user.home, source[skeleton.len()..].trim_start_matches('/'));
        let attributes = owned_by(user, stat.permissions());
        if stat.is_dir() {
            target.apply(step::Directories(&path, &attributes))?;
        } else if stat.is_link() {
            target.apply(step::Link { path: &path, to: &target.read_link(&source)?, hard: false })?;
            target.apply(step::Attributes(&path, &attributes.ownership()))?;
        } else {
            target.apply(step::Write::new(&path, step::Content::File(&source), &attributes))?;
        }
    }
    target.apply(step::Attributes(&user.home, &owned_by(user, mode))).map(drop)
}

/// Gives the new home if the user's files are to move there, after checking that they can.
///
/// The tools record the new home before they move the files. After a failure, a repeat would find nothing to do.
pub fn prepare_move<'p>(params: &'p Params, user: &User, target: &mut Target) -> Result<Option<&'p str>> {
    let is_elsewhere = |home: &&str| target.real_path(home) != target.real_path(&user.home);
    let wanted = params.home.as_deref().filter(|_| params.move_home && target.exists(&user.home));
    let Some(home) = wanted.filter(is_elsewhere) else { return Ok(None) };
    if target.lstat(home)?.is_some() {
        return Err(failure!("Could not move the home folder {}: {home} exists", user.home)
            .hint("Remove it first. Or move the files yourself, and leave out `move_home`.")
            .parameter("home"));
    }
    make_parent(home, target)?;
    Ok(Some(home))
}

/// After a move that failed, makes the account name the folder that still has the files.
pub fn restore_home_field(user: &User, tools: Tools, target: &mut Target) -> Result<()> {
    if target.check_mode() || !target.exists(&user.home) {
        return Ok(());
    }
    if tools == Tools::BusyBox {
        set_fields("/etc/passwd", (0, &user.name), &[(5, user.home.clone())], target)?;
    } else if target.user_by_name(&user.name).is_some_and(|now| now.home != user.home) {
        change(target, tools.command("usermod", target)?.args(["-d", &user.home]), &user.name)?;
    }
    Ok(())
}

/// Gives the user's files at home to the user's new number, as usermod does.
pub fn chown_home(user: &User, uid: i64, target: &mut Target) -> Result<()> {
    // A shared folder, such as / or /var, is not searched.
    let Some(stat) = target.lstat(&user.home)?.filter(|stat| stat.is_dir() && stat.uid == user.uid) else {
        return Ok(());
    };
    // A process of the user could put a link in the place of a folder meanwhile, and so gain others' files.
    let is_own = |pid: &String| target.try_stat(&join("/proc", pid), false).is_ok_and(|stat| stat.uid == user.uid);
    if let Some(pid) = target.try_list("/proc").unwrap_or_default().into_iter().find(is_own) {
        return Err(failure!("user {} is currently used by process {pid}", user.name).parameter("uid"));
    }
    let owner = FileAttributes { owner: Some(uid.to_string()), ..FileAttributes::default() };
    for (path, stat) in target.walk(&user.home)?.into_iter().chain([(user.home.clone(), stat)]) {
        if stat.uid == user.uid {
            target.apply(step::Attributes(&path, &owner))?;
        }
    }
    Ok(())
}
