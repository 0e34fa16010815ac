//! A home folder for a user who exists without one.

use super::Params;
use crate::prelude::*;
use crate::target::User;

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

pub fn create(params: &Params, user: &User, target: &mut Target) -> Result<()> {
    let mode = home_mode(params, &target.peek("/etc/login.defs").unwrap_or_default());
    let skeleton = params.skeleton.as_deref().unwrap_or("/etc/skel");
    target.apply(step::Directories(parent(&user.home), &FileAttributes::default()))?;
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
