//! Making and changing a user with BusyBox or libuser. Both add a user to one group at a time.

use sdk::prelude::*;
use sdk::target::User;

use super::account::{find_group, memberships, wanted_groups};
use super::{Params, change, option};
use crate::shared::account_tools::{Tools, set_fields};

pub fn create(params: &Params, tools: Tools, target: &mut Target) -> Result {
    let primary = params.group.as_deref().map(|group| find_group(group, target)).transpose()?;
    let primary = primary.or_else(|| target.group_by_name(&params.name));
    wanted_groups(params, target)?;
    let is_busybox = tools == Tools::BusyBox;
    let [group, comment, home, no_home, system] =
        if is_busybox { ["-G", "-g", "-h", "-H", "-S"] } else { ["-g", "-c", "-d", "-M", "-r"] };
    let command = (tools.command("useradd", target)?.arg_if(is_busybox, "-D"))
        .args(option("-u", params.uid))
        .args(option(group, primary.map(|group| group.name)))
        .args(option(comment, params.comment.as_ref()))
        .args(option(home, params.home.as_ref()))
        .args(option("-s", params.shell.as_ref()))
        .arg_if(!params.create_home, no_home)
        .args(option("-k", params.skeleton.as_ref().filter(|_| params.create_home)))
        .arg_if(params.system, system);
    if let Some(home) = params.home.as_ref()
        && params.create_home
    {
        super::home::make_parent(home, target)?;
    }
    let said = change(target, command, &params.name)?;
    if let Some(user) = target.user_by_name(&params.name) {
        if let Some(mode) = super::home::mode_under_umask(params)
            && params.create_home
        {
            target.apply(step::Attributes(&user.home, &FileAttributes::of_mode(mode)))?;
        }
        set_groups(params, &user, user.gid, tools, target)?;
    }
    Ok(said)
}

pub fn modify(params: &Params, user: &User, new_home: Option<&str>, tools: Tools, target: &mut Target) -> Result {
    let gid = params.group.as_deref().map(|group| find_group(group, target)).transpose()?.map(|group| group.gid);
    wanted_groups(params, target)?;
    let fields = [
        ("-u", params.uid.map(|uid| uid.to_string()), user.uid.to_string()),
        ("-g", gid.map(|gid| gid.to_string()), user.gid.to_string()),
        ("-c", params.comment.clone(), user.gecos.clone()),
        ("-d", super::home::differing(params, user).map(String::from), user.home.clone()),
        ("-s", params.shell.as_deref().map(String::from), user.shell.clone()),
    ];
    let differing = (2..).zip(fields).filter_map(|(column, (flag, wanted, present))| {
        wanted.filter(|wanted| *wanted != present).map(|wanted| (flag, (column, wanted)))
    });
    let (flags, changes): (Vec<_>, Vec<_>) = differing.unzip();
    let mut said = JsonMap::new();
    if tools == Tools::BusyBox {
        if let Some(uid) = params.uid
            && flags.contains(&"-u")
            && u32::try_from(uid).ok().is_none_or(|uid| target.user_by_id(uid).is_some())
        {
            return Err(failure!("UID '{uid}' is not valid, or already exists").parameter("uid"));
        }
        if let Some(uid) = params.uid
            && flags.contains(&"-u")
        {
            super::home::chown_home(user, uid, target)?;
        }
        set_fields("/etc/passwd", (0, &user.name), &changes, target)?;
        if let Some(home) = new_home {
            target.apply(&Command::new(["mv", "--", &user.home, home]))?.checked()?;
        }
    } else if !changes.is_empty() {
        let arguments = flags.iter().zip(&changes).flat_map(|(flag, (_, value))| [*flag, value]);
        let command = tools.command("usermod", target)?.args(arguments).arg_if(new_home.is_some(), "-m");
        said = change(target, command, &user.name)?;
    }
    set_groups(params, user, gid.unwrap_or(user.gid), tools, target).map(|()| said)
}

/// BusyBox also lists a user in its primary group, which is therefore left alone there.
fn set_groups(params: &Params, user: &User, gid: u32, tools: Tools, target: &mut Target) -> Result<()> {
    let Some(wanted) = wanted_groups(params, target)? else { return Ok(()) };
    let primary = target.group_by_id(gid).filter(|_| tools == Tools::BusyBox).map(|group| group.name);
    let present = memberships(user, target)?;
    let joining = wanted.iter().filter(|group| !present.contains(group)).map(|group| (group, true));
    let leaving = present.iter().filter(|group| !params.append && !wanted.contains(*group)).map(|group| (group, false));
    for (group, joins) in joining.chain(leaving).filter(|(group, _)| primary.as_ref() != Some(group)) {
        let command = match tools {
            Tools::BusyBox => {
                tools.command(if joins { "useradd" } else { "groupdel" }, target)?.args([&user.name, group])
            }
            _ => tools.command("groupmod", target)?.args([if joins { "-M" } else { "-m" }, &user.name, "--", group]),
        };
        target.apply(&command)?.checked()?;
    }
    Ok(())
}
