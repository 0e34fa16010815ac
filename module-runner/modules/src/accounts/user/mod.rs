mod account;
mod home;
mod other_tools;
mod password;
mod ssh_key;

use sdk::prelude::*;

use sdk::target::User;

use crate::shared::account_tools::Tools;
use crate::shared::{affected, system_file};

module! {
    /// Add, change or remove a user
    ///
    /// It uses useradd and its siblings. Where BusyBox has only adduser and deluser, it edits /etc/passwd and
    /// /etc/shadow for the rest; the tests have only stand-ins for those two.
    /// A password or passphrase never appears on a command line.
    name: "user",
    params: Params,
    run: run,
    features: [Check, OverShell, LookAhead],
    returns: {
        /// The user's name.
        name: str,
        /// The user's number.
        uid: int,
        /// The number of the primary group.
        group: int,
        /// The other groups that the user is in, joined by commas.
        groups: str,
        /// The full name.
        comment: str,
        /// The home folder.
        home: str,
        /// The login shell.
        shell: str,
        /// The private key's path, with `generate_ssh_key`.
        ssh_key_file: str,
        /// The public key, with `generate_ssh_key`.
        ssh_public_key: str,
        /// Its fingerprint, with `generate_ssh_key`.
        ssh_fingerprint: str,
    },
    examples: "
- name: Make the deploy user, and let it read logs
  user:
    name: deploy
    shell: /bin/bash
    groups: adm
    append: true
",
}

choices! { State { Absent = "absent", Present = "present" } }
choices! { UpdatePassword { Always = "always", OnCreate = "on_create" } }

params! {
    Params {
        /// The user's name.
        name["user"]: String,
        /// Whether the user is to exist.
        state: State = "present",
        /// Go by the local files alone, and use libuser's luseradd and its siblings.
        local: bool = false,
        /// The user's number.
        uid: Option<i64>,
        /// The highest number to pick for a new user.
        uid_max: Option<i64>,
        /// The lowest number to pick for a new user.
        uid_min: Option<i64>,
        /// Allow a `uid` that another user has.
        non_unique: bool = false,
        /// Number a new user among the system's.
        system: bool = false,
        /// The primary group, by name or number.
        group: Option<String>,
        /// The other groups. The user leaves those that are not listed, unless `append` is set.
        groups: Option<Vec<String>>,
        /// Only add the user to `groups`.
        append: bool = false,
        /// The full name.
        comment: Option<String>,
        /// The login shell.
        shell: Option<Path>,
        /// The SELinux user that a new user logs in as.
        seuser: Option<String>,
        /// The home folder.
        home: Option<Path>,
        /// Make the home folder if it is missing.
        create_home["createhome"]: bool = true,
        /// Take the files along when `home` changes. The new folder must not exist yet.
        move_home: bool = false,
        /// The folder whose files a new home starts with.
        skeleton: Option<String>,
        /// The umask that a new home is made under.
        umask: Option<String>,
        /// The password's hash, as the `password_hash` filter gives it.
        password: Option<Secret>,
        /// Whether `password` is also set for a user that exists.
        update_password: UpdatePassword = "always",
        /// Lock or unlock the password. Keys still log in.
        password_lock: Option<bool>,
        /// The days after which a password must be changed.
        password_expire_max: Option<i64>,
        /// The days before a password may be changed again.
        password_expire_min: Option<i64>,
        /// The days of warning before a password expires.
        password_expire_warn: Option<i64>,
        /// The days after a password has expired at which the account is disabled.
        password_expire_account_disable: Option<i64>,
        /// When the account expires, in seconds since 1970. A negative number means never.
        expires: Option<f64>,
        /// With `state: absent`, remove the home folder and the mail too.
        remove: bool = false,
        /// Remove a user who is logged in. With `generate_ssh_key`, replace a key that exists.
        force: bool = false,
        /// Make an SSH key for the user, if there is none.
        generate_ssh_key: bool = false,
        /// The key's size.
        ssh_key_bits: Option<i64>,
        /// The key's comment. By default it is "ansible-generated on" and the host's name.
        ssh_key_comment: Option<String>,
        /// The private key's path. A relative one starts at the home folder, and the default is `.ssh/id_TYPE`.
        ssh_key_file: Option<Path>,
        /// The key's passphrase.
        ssh_key_passphrase: Option<Secret>,
        /// The key's type.
        ssh_key_type: String = "rsa",
        /// For Solaris. It has no effect on Linux.
        authorization: Option<String>,
        /// For Solaris. It has no effect on Linux.
        profile: Option<String>,
        /// For Solaris. It has no effect on Linux.
        role: Option<String>,
        /// For macOS. It has no effect on Linux.
        hidden: Option<bool>,
        /// For the BSDs. It has no effect on Linux.
        login_class: Option<String>,
    }
    rules [Rule::RequiredIf("append", "True", &["groups"])]
}

fn run(mut params: Params, target: &mut Target) -> Result {
    // As in Ansible, so that one task can serve several systems.
    _ = (&params.authorization, &params.profile, &params.role, params.hidden, &params.login_class);
    if let Some(name) = params.seuser.take_if(|_| !target.login().selinux) {
        target.warn(format!(
            "'seuser' is set to '{name}' but SELinux is not enabled on this system. \
             The 'seuser' parameter will be ignored."
        ));
    }
    let mut result = fields! { name: params.name, state: params.state.to_string() };
    target.lock_for_editing("/etc/passwd")?;
    let tools = choose_tools(&params, target)?;
    let is_visible = tools.can_see("/etc/passwd", &params.name, target)?;
    let present = target.user_by_name(&params.name).filter(|_| is_visible);
    if target.is_recorded() {
        target.set_affected(affected_by(&params, present.as_ref(), target));
    }
    if params.state == State::Absent {
        if present.is_some() {
            let userdel = tools.command("userdel", target)?.arg_if(params.force && tools == Tools::Shadow, "-f");
            let with_home = if tools == Tools::BusyBox { "--remove-home" } else { "-r" };
            result.extend(change(target, userdel.arg_if(params.remove, with_home), &params.name)?);
            result.extend(fields! { force: params.force, remove: params.remove });
        }
        return Ok(result);
    }
    password::check(&params, target)?;
    if let Some(user) = &present {
        let new_home = home::prepare_move(&params, user, target)?;
        let modified = match tools {
            Tools::Shadow => account::modify(&params, user, new_home, target),
            _ => other_tools::modify(&params, user, new_home, tools, target),
        };
        if modified.is_err() && new_home.is_some() {
            home::restore_home_field(user, tools, target)?;
        }
        result.extend(modified?);
        result.extend(fields! { append: params.append, move_home: params.move_home });
    } else {
        result.extend(match tools {
            // An earlier task may be about to make the groups, so a preview does not insist on them.
            _ if target.check_mode() => change(target, Command::default(), &params.name)?,
            Tools::Shadow => account::create(&params, target)?,
            _ => other_tools::create(&params, tools, target)?,
        });
        result.extend(fields! { system: params.system, create_home: params.create_home });
    }
    if params.password.is_some() {
        result.extend(fields! { password: "NOT_LOGGING_PASSWORD" });
    }
    // In check mode, a new user is still not there.
    let user = target.user_by_name(&params.name).filter(|_| present.is_some() || !target.check_mode());
    let Some(user) = user else { return Ok(result) };
    target.set_affected(affected::accounts());
    password::apply(&params, present.is_none(), tools, target)?;
    result.extend(fields! { uid: user.uid, group: user.gid, comment: user.gecos, home: user.home, shell: user.shell });
    let mut groups = account::memberships(&user, target)?;
    groups.retain(|name| target.group_by_name(name).is_none_or(|it| it.gid != user.gid));
    result.extend(fields! { groups: groups.join(",") });
    if params.create_home && !target.exists(&user.home) {
        home::create(&params, &user, target)?;
    }
    if params.generate_ssh_key {
        let key = ssh_key::generate(&params, &user, target);
        result.extend(key.map_err(|failure| failure.with(fields! { name: params.name, rc: 1 }))?);
    }
    Ok(result)
}

/// The account files, and the home and the mail where the tools would make, move, remove or give them away.
fn affected_by(params: &Params, present: Option<&User>, target: &Target) -> Affects {
    let with_mail = affected::accounts().and_paths(&[&target.real_path(&join("/var/mail", &params.name))]);
    let Some(user) = present else {
        let defaults = target.peek("/etc/default/useradd").unwrap_or_default();
        let homes = system_file::variable(&defaults, "HOME").unwrap_or("/home");
        let home = params.home.as_deref().map_or_else(|| join(homes, &params.name), str::to_owned);
        return if target.exists(&home) { with_mail } else { affected::new_folder(target, with_mail, &home) };
    };
    let new_home = params.home.as_deref().filter(|home| params.move_home && *home != user.home);
    let has_new_uid = params.uid.is_some_and(|uid| uid != i64::from(user.uid));
    let has_new_gid =
        params.group.as_ref().is_some_and(|it| account::find_group(it, target).is_ok_and(|it| it.gid != user.gid));
    // The tools leave a home alone that is another's, such as / or /usr/sbin.
    let is_own = target.try_stat(&user.home, true).is_ok_and(|home| home.uid == user.uid) || params.force;
    match (params.state, new_home) {
        (State::Absent, _) if params.remove && is_own => with_mail.and_paths(&[&user.home]),
        (State::Present, Some(new_home)) => with_mail.and_paths(&[&user.home, new_home]),
        (State::Present, None) if (has_new_uid || has_new_gid) && is_own => with_mail.and_attributes(&user.home, true),
        _ => with_mail,
    }
}

fn choose_tools(params: &Params, target: &Target) -> Result<Tools> {
    let tools = Tools::choose(params.local, "useradd", "adduser", target)?;
    let shadow_only = [
        ("uid_min", params.uid_min.is_some()),
        ("uid_max", params.uid_max.is_some()),
        ("non_unique", params.non_unique),
        ("seuser", params.seuser.is_some()),
    ];
    tools.refuse_for(Tools::BusyBox, &shadow_only)?;
    tools.refuse_for(Tools::Libuser, &shadow_only)?;
    tools.refuse_for(Tools::Libuser, &[("umask", params.umask.is_some())])?;
    // Unlike useradd, these would write such a value into /etc/passwd.
    let fields = [Some(&*params.name), params.comment.as_deref(), params.home.as_deref(), params.shell.as_deref()];
    if tools != Tools::Shadow
        && (params.name.starts_with('-') || fields.iter().flatten().any(|it| it.contains([':', '\n'])))
    {
        bail!("A name cannot start with a dash, and no name, comment, home or shell can hold a colon or a line break.");
    }
    Ok(tools)
}

/// Runs one of the account tools on the user, and gives what it said. Not all of BusyBox's know `--`.
fn change(target: &mut Target, command: Command, name: &str) -> Result {
    let output = target.apply(&command.arg_if(name.starts_with('-'), "--").args([name]))?;
    if !output.succeeded() {
        return Err(Failure::new(output.stderr).with(fields! { name: name, rc: output.rc }));
    }
    let mut said = fields! { stdout: output.stdout, stderr: output.stderr };
    said.retain(|_, text| text != "");
    Ok(said)
}

/// A flag with its value, if there is one.
fn option(flag: &str, value: Option<impl ToString>) -> Vec<String> {
    value.map(|value| vec![flag.into(), value.to_string()]).unwrap_or_default()
}
