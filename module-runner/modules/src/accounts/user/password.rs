//! The user's line in the shadow file: the hash, its lock, and when things expire.

use sdk::prelude::*;

use super::{Params, UpdatePassword, change, option};
use crate::shared::account_tools::{Tools, entry, set_fields};

const SHADOW: &str = "/etc/shadow";
const SECONDS_A_DAY: f64 = 86_400.0;

pub fn check(params: &Params, target: &Target) -> Result<()> {
    let Some(password) = params.password.as_deref() else { return Ok(()) };
    if password.contains([':', '\n']) {
        return Err(failure!("A password's hash cannot hold a colon or a line break.")
            .hint("Give the hash, as in \"{{ password | password_hash('sha512') }}\".")
            .parameter("password"));
    }
    let is_classic = password.len() == 13 && !password.contains(['$', '*', '!']);
    let is_lock = password.starts_with(['!', '*']) || ["", "x", "NP"].contains(&password);
    // It would lie in the shadow file as plain text, and nobody could log in with it.
    if !(is_lock || password.starts_with('$') || is_classic) {
        return Err(failure!("The input password appears not to have been hashed.")
            .hint("Give \"{{ password | password_hash('sha512') }}\", or '!' for an account without a password.")
            .parameter("password"));
    }
    let is_cut = match password.split('$').collect::<Vec<_>>()[..] {
        ["", "1", .., digest] => digest.len() != 22,
        ["", "5", .., digest] => digest.len() != 43,
        ["", "6", .., digest] => digest.len() != 86,
        _ => false,
    };
    if is_cut {
        target.warn(
            "The input password appears not to have been hashed. \
             The 'password' argument must be encrypted for this module to work properly.",
        );
    }
    Ok(())
}

/// Whether it only bars a login by password, as `!!` and `*LK*` do. chpasswd refuses most of these, and none is a secret.
fn is_marker(hash: &str) -> bool {
    ["", "x", "NP", "LK", "LOCK", "locked"].contains(&hash.trim_matches(['!', '*']))
}

/// The hash that the shadow file is to hold. A lock is a `!` before it.
fn wanted_hash(present: &str, new: Option<&str>, lock: Option<bool>) -> String {
    let hash = new.filter(|new| new.trim_start_matches('!') != present.trim_start_matches('!')).unwrap_or(present);
    match (lock, hash.strip_prefix('!')) {
        (Some(true), None) => format!("!{hash}"),
        // Unlocking an account that has no hash would let anyone in.
        (Some(false), Some(unlocked)) if !unlocked.is_empty() && hash == present => unlocked.into(),
        _ => hash.into(),
    }
}

pub fn apply(params: &Params, is_new: bool, tools: Tools, target: &mut Target) -> Result<()> {
    let new = params.password.as_deref().filter(|_| is_new || params.update_password == UpdatePassword::Always);
    // A new account without a password is locked. An sshd without PAM, as these hosts have, then refuses its keys too.
    let is_busybox = tools == Tools::BusyBox;
    let new = new.or((is_new && (is_busybox || target.exists("/etc/alpine-release"))).then_some("*"));
    let expiry = params.expires.map(|seconds| (seconds / SECONDS_A_DAY).floor().max(-1.0) as i64);
    let periods = [
        ("-m", 3, params.password_expire_min),
        ("-M", 4, params.password_expire_max),
        ("-W", 5, params.password_expire_warn),
        ("-I", 6, params.password_expire_account_disable),
        ("-E", 7, expiry),
    ];
    if new.is_none() && params.password_lock.is_none() && periods.iter().all(|(.., wanted)| wanted.is_none()) {
        return Ok(());
    }
    let file = if is_busybox && !target.exists(SHADOW) { "/etc/passwd" } else { SHADOW };
    if file != SHADOW && periods.iter().any(|(.., wanted)| wanted.is_some()) {
        bail!("Nothing can expire on this host, since it has no {SHADOW}.");
    }
    let fields = match if target.exists(file) { entry(file, &params.name, target)? } else { None } {
        Some(fields) => fields,
        None if is_busybox => bail!("{} has no line in {file}.", params.name),
        // The hash is then in the password file, and the tools add the line when they need it.
        None => entry("/etc/passwd", &params.name, target)?.into_iter().flatten().take(2).collect(),
    };
    let present = fields.get(1).map_or("", String::as_str);
    let hash = match new {
        Some(new) if is_new => wanted_hash(new, None, params.password_lock.filter(|lock| *lock)),
        _ => wanted_hash(present, new, params.password_lock),
    };
    let only_locks = hash.trim_start_matches('!') == present.trim_start_matches('!') && !is_new;
    let days = |column: usize| fields.get(column).and_then(|field| field.parse().ok()).unwrap_or(-1);
    let differing = periods.iter().filter_map(|(flag, column, wanted)| {
        wanted.filter(|wanted| *wanted != days(*column)).map(|wanted| (*flag, *column, wanted))
    });
    if is_busybox {
        let shown = |days: i64| if days < 0 { String::new() } else { days.to_string() };
        let mut changes: Vec<_> = differing.map(|(_, column, days)| (column, shown(days))).collect();
        if hash != present && !only_locks && file == SHADOW {
            changes.push((2, (sdk::system::Time::now().seconds / SECONDS_A_DAY as i64).to_string()));
        }
        changes.push((1, hash));
        return set_fields(file, (0, &params.name), &changes, target);
    }
    if hash != present && is_marker(&hash) && !only_locks {
        change(target, Command::new([&target.require_program("usermod")?, "-p", &hash]), &params.name)?;
    } else if hash != present && only_locks {
        // This leaves the date of the last change alone.
        let flag = if hash.len() > present.len() { "-L" } else { "-U" };
        change(target, Command::new([&target.require_program("usermod")?, flag]), &params.name)?;
    } else if hash != present {
        let chpasswd = Command::new([&target.require_program("chpasswd")?, "-e"]);
        let output = target.apply(&chpasswd.stdin(format!("{}:{hash}\n", params.name)))?;
        if output.stderr.contains("invalid password hash") {
            // Since shadow 4.19 it refuses some that work, such as one behind `!!`. usermod would show it to every user,
            // so that only makes the line and sets its date.
            change(target, Command::new([&target.require_program("usermod")?, "-p", "*"]), &params.name)?;
            let has_line = target.exists(SHADOW) && entry(SHADOW, &params.name, target)?.is_some();
            set_fields(if has_line { SHADOW } else { "/etc/passwd" }, (0, &params.name), &[(1, hash)], target)?;
        } else {
            output.checked()?;
        }
    }
    let flags: Vec<String> = differing.flat_map(|(flag, _, days)| option(flag, Some(days))).collect();
    if !flags.is_empty() {
        change(target, Command::new([target.require_program("chage")?]).args(flags), &params.name)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::wanted_hash;

    #[test]
    fn a_lock_outlasts_the_same_password_and_never_opens_an_empty_one() {
        assert_eq!(wanted_hash("!$a", Some("$a"), None), "!$a");
        assert_eq!(wanted_hash("!$a", Some("$b"), None), "$b");
        assert_eq!(wanted_hash("$a", Some("$b"), Some(true)), "!$b");
        assert_eq!(wanted_hash("!$a", None, Some(false)), "$a");
        assert_eq!(wanted_hash("!", None, Some(false)), "!");
    }
}
