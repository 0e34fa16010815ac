mod account;
mod home;
mod password;
mod ssh_key;

use crate::prelude::*;

module! {
    /// Add, change or remove a user
    ///
    /// It needs useradd and its siblings, which on Alpine are in the shadow package. A password or passphrase never
    /// appears on a command line.
    name: "user",
    params: Params,
    run: run,
    features: [Check, OverShell],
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
        /// Take the files along when `home` changes.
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
    }
    refuse {
        local: bool = false => "errand does not drive libuser's tools.",
        authorization: String => "It is for Solaris.",
        profile: String => "It is for Solaris.",
        role: String => "It is for Solaris.",
        hidden: bool => "It is for macOS.",
        login_class: String => "It is for the BSDs.",
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    let mut result = fields! { name: params.name, state: params.state.to_string() };
    let present = target.user_by_name(&params.name);
    if params.state == State::Absent {
        if present.is_some() {
            let userdel = Command::new([target.require_program("userdel")?]).arg_if(params.force, "-f");
            result.extend(change(target, userdel.arg_if(params.remove, "-r"), &params.name)?);
            result.extend(fields! { force: params.force, remove: params.remove });
        }
        return Ok(result);
    }
    if params.append && params.groups.is_none() {
        bail!("append is True but all of the following are missing: groups");
    }
    password::check(&params, target)?;
    if let Some(user) = &present {
        result.extend(account::modify(&params, user, target)?);
        result.extend(fields! { append: params.append, move_home: params.move_home });
    } else {
        result.extend(account::create(&params, target)?);
        result.extend(fields! { system: params.system, create_home: params.create_home });
    }
    if params.password.is_some() {
        result.extend(fields! { password: "NOT_LOGGING_PASSWORD" });
    }
    // In check mode, a new user is still not there.
    let Some(user) = target.user_by_name(&params.name) else { return Ok(result) };
    password::apply(&params, present.is_none(), target)?;
    result.extend(fields! { uid: user.uid, group: user.gid, comment: user.gecos, home: user.home, shell: user.shell });
    result.extend(fields! { groups: account::memberships(&user, target)?.join(",") });
    if params.create_home && !target.exists(&user.home) {
        home::create(&params, &user, target)?;
    }
    if params.generate_ssh_key {
        result.extend(ssh_key::generate(&params, &user, target)?);
    }
    Ok(result)
}

/// Runs one of the account tools on the user, and gives what it said.
fn change(target: &mut Target, command: Command, name: &str) -> Result {
    let output = target.apply(&command.args(["--", name]))?;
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
