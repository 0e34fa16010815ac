//! The user's line in the password file, and its groups.

use std::collections::BTreeSet;

use sdk::prelude::*;
use sdk::target::{Group, User};

use super::{Params, change, option};

pub fn find_group(name: &str, target: &Target) -> Result<Group> {
    let found = name.parse().ok().and_then(|gid| target.group_by_id(gid)).or_else(|| target.group_by_name(name));
    found.ok_or_else(|| failure!("Group {name} does not exist").hint("Make it first, with the group module."))
}

pub fn wanted_groups(params: &Params, target: &Target) -> Result<Option<BTreeSet<String>>> {
    let Some(listed) = &params.groups else { return Ok(None) };
    let names = listed.iter().flat_map(|names| names.split(',')).map(str::trim).filter(|name| !name.is_empty());
    names.map(|name| Ok(find_group(name, target)?.name)).collect::<Result<_>>().map(Some)
}

fn joined(names: &BTreeSet<String>) -> String {
    names.iter().map(String::as_str).collect::<Vec<_>>().join(",")
}

pub fn create(params: &Params, target: &mut Target) -> Result {
    let primary = params.group.as_deref().map(|group| find_group(group, target)).transpose()?;
    let groups = wanted_groups(params, target)?.filter(|groups| !groups.is_empty());
    let defaults = [
        ("UID_MIN", params.uid_min.map(|id| id.to_string())),
        ("UID_MAX", params.uid_max.map(|id| id.to_string())),
        ("UMASK", params.umask.clone()),
    ];
    let command = Command::new([target.require_program("useradd")?])
        .args(option("-u", params.uid))
        .arg_if(params.uid.is_some() && params.non_unique, "-o")
        .args(option("-Z", params.seuser.as_ref()))
        .args(option("-g", primary.as_ref().map(|group| group.gid)))
        .arg_if(primary.is_none() && target.group_by_name(&params.name).is_some(), "-N")
        .args(option("-G", groups.as_ref().map(joined)))
        .args(option("-c", params.comment.as_ref()))
        .args(option("-d", params.home.as_ref()))
        .args(option("-s", params.shell.as_ref()))
        .args([if params.create_home { "-m" } else { "-M" }])
        .args(option("-k", params.skeleton.as_ref().filter(|_| params.create_home)))
        .arg_if(params.system, "-r")
        .args(
            defaults
                .iter()
                .flat_map(|(name, value)| option("-K", value.as_ref().map(|value| format!("{name}={value}")))),
        );
    if let Some(home) = params.home.as_ref()
        && params.create_home
    {
        super::home::make_parent(home, target)?;
    }
    change(target, command, &params.name)
}

pub fn modify(params: &Params, user: &User, new_home: Option<&str>, target: &mut Target) -> Result {
    let differing = |wanted: Option<&str>, present: &str| wanted.filter(|wanted| *wanted != present).map(String::from);
    let primary = params.group.as_deref().map(|group| find_group(group, target)).transpose()?;
    let (uid, home) = (params.uid.filter(|uid| *uid != i64::from(user.uid)), super::home::differing(params, user));
    let switch = |flag: &str, is_on: bool| if is_on { vec![flag.to_owned()] } else { Vec::new() };
    let flags = [
        option("-u", uid),
        switch("-o", uid.is_some() && params.non_unique),
        option("-g", primary.map(|group| group.gid).filter(|gid| *gid != user.gid)),
        membership_flags(params, user, target)?,
        option("-c", differing(params.comment.as_deref(), &user.gecos)),
        switch("-m", new_home.is_some()),
        option("-d", home),
        option("-s", differing(params.shell.as_deref(), &user.shell)),
    ]
    .concat();
    if flags.is_empty() {
        return Ok(JsonMap::new());
    }
    change(target, Command::new([target.require_program("usermod")?]).args(flags), &user.name)
}

fn membership_flags(params: &Params, user: &User, target: &Target) -> Result<Vec<String>> {
    let Some(wanted) = wanted_groups(params, target)? else { return Ok(Vec::new()) };
    let is_member = |name: &&String| target.group_by_name(name).is_some_and(|group| group.members.contains(&user.name));
    // usermod changes only the local file, so a directory's groups count only where the task names them.
    let present: BTreeSet<String> =
        wanted.iter().filter(is_member).cloned().chain(memberships(user, target)?).collect();
    Ok(match params.append {
        true if !wanted.is_subset(&present) => vec!["-a".into(), "-G".into(), joined(&wanted)],
        false if wanted != present => vec!["-G".into(), joined(&wanted)],
        _ => Vec::new(),
    })
}

/// The groups in /etc/group that list the user.
pub fn memberships(user: &User, target: &Target) -> Result<Vec<String>> {
    let lists_user = |line: &&str| line.rsplit(':').next().unwrap_or_default().split(',').any(|name| name == user.name);
    let groups = String::from_utf8_lossy(&target.read("/etc/group")?).into_owned();
    Ok(groups.lines().filter(lists_user).filter_map(|line| Some(line.split_once(':')?.0.to_owned())).collect())
}
