use crypt::Sha;
use pycompat::bytes;
use pycompat::codec::BYTE_ORDER_MARK;
use sdk::prelude::*;

use crate::shared::text_file::{EditOptions, TextFile, join_lines, lines_of};

module! {
    /// Add, change or remove a user in a web server's password file
    ///
    /// An entry that has the password already is left as it is, whatever its scheme.
    name: "htpasswd",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, OverShell],
    returns: {},
    examples: "
- name: Let Ann see the reports
  community.general.htpasswd:
    path: /etc/nginx/reports.htpasswd
    name: ann
    password: '{{ vault_ann_password }}'
    hash_scheme: bcrypt
    group: www-data
    mode: '0640'
",
}

choices! { State { Present = "present", Absent = "absent" } }
choices! {
    Scheme {
        ApacheMd5 = "apr_md5_crypt", Bcrypt = "bcrypt", Sha1 = "ldap_sha1", SaltedSha1 = "ldap_salted_sha1",
        Md5 = "md5_crypt", Sha256 = "sha256_crypt", Sha512 = "sha512_crypt", Plain = "plaintext",
        Portable = "portable", Apache22 = "portable_apache_22", Apache24 = "portable_apache_24",
    }
    refuse others => "`des_crypt` and passlib's rarer schemes are not built in."
}

params! {
    Params {
        /// The file.
        path["dest", "destfile"]: Path,
        /// The user.
        name["username"]: String,
        /// The password. A user who is there already needs none.
        password: Option<Secret>,
        /// How a new password is stored. `portable_apache_22` is `apr_md5_crypt`, and the other portable ones are
        /// `bcrypt`.
        hash_scheme["crypt_scheme"]: Scheme = "apr_md5_crypt",
        /// Whether the user is to be there.
        state: State = "present",
        /// Make the file, and its folder, if it is missing.
        create: bool = true,
    }
    include { attributes: FileAttributes }
}

fn hash(scheme: Scheme, password: &str) -> Result<String> {
    let (secret, salt) = (&bytes::encode(password), crypt::random_salt(22).context("Could not make a salt")?);
    if password.contains('\0') || (scheme == Scheme::Plain && password.contains([':', '\n', '\r'])) {
        return Err(failure!("The password has a character that {scheme} cannot store.").parameter("password"));
    }
    Ok(match scheme {
        Scheme::ApacheMd5 | Scheme::Apache22 => crypt::md5("apr1", secret, &salt[..8]),
        Scheme::Bcrypt | Scheme::Portable | Scheme::Apache24 => crypt::bcrypt("2y", secret, &salt, crypt::BCRYPT_COST)
            .ok_or_else(|| failure!("bcrypt refused its salt."))?,
        Scheme::Sha1 => crypt::ldap_sha1(secret, b""),
        Scheme::SaltedSha1 => crypt::ldap_sha1(secret, &salt.as_bytes()[..8]),
        Scheme::Md5 => crypt::md5("1", secret, &salt[..8]),
        Scheme::Sha256 => Sha::Sha256.hash(secret, &salt[..16], None),
        Scheme::Sha512 => Sha::Sha512.hash(secret, &salt[..16], None),
        Scheme::Plain => password.into(),
    })
}

fn has_password(stored: &str, password: &str, scheme: Scheme) -> bool {
    (scheme == Scheme::Plain && stored == password)
        || crypt::verify(&bytes::encode(password), stored.trim_end()).unwrap_or(stored.trim_end() == password)
}

fn is_remark(line: &str) -> bool {
    let line = line.trim_start_matches(BYTE_ORDER_MARK).trim();
    line.is_empty() || line.starts_with('#')
}

/// Gives whether the user's entry is new or different. Of several entries for one user, servers read the first.
fn set_password(lines: &mut Vec<String>, prefix: &str, params: &Params) -> Result<bool> {
    let line = lines.iter_mut().find(|line| line.starts_with(prefix));
    let Some(password) = params.password.as_deref() else {
        return line.map(|_| false).ok_or_else(|| failure!("{} is a new user, and needs a password.", params.name));
    };
    let Some(line) = line else {
        lines.push(format!("{prefix}{}\n", hash(params.hash_scheme, password)?));
        return Ok(true);
    };
    // nginx allows a comment as a third field.
    let rest = line[prefix.len()..].trim_end_matches('\n');
    let (stored, comment) = rest.split_at(rest.find(':').unwrap_or(rest.len()));
    if has_password(stored, password, params.hash_scheme) {
        return Ok(false);
    }
    *line = format!("{prefix}{}{comment}\n", hash(params.hash_scheme, password)?);
    Ok(true)
}

fn run(params: Params, target: &mut Target) -> Result {
    let (path, name) = (&params.path, &params.name);
    if name.contains([':', '\n', '\r', '\t', '\0']) || is_remark(name) || name.len() > 255 {
        return Err(failure!("user contains invalid characters: {name:?}")
            .hint("A name has 1 to 255 bytes, no colon, tab or line break, and no # at its start.")
            .parameter("name"));
    }
    let options = EditOptions::plain(false, params.attributes.clone());
    let file = TextFile::open(target, path, &options)?;
    if !file.exists() && params.state == State::Absent {
        target.warn(format!("{path} does not exist"));
        return Ok(fields! { msg: format!("{name} not present") });
    }
    if !file.exists() && !params.create {
        return Err(failure!("Destination {path} does not exist").parameter("path"));
    }
    let (mut lines, prefix) =
        (Vec::from_iter(lines_of(file.text()).into_iter().map(str::to_owned)), format!("{name}:"));
    // Entries that only a carriage return parts would be edited as one, and all but the first lost.
    let is_malformed = |line: &String| line.trim_end().contains('\r') || !(is_remark(line) || line.contains(':'));
    if let Some(index) = lines.iter().position(is_malformed) {
        return Err(failure!("malformed htpasswd file (error reading line {})", index + 1)
            .hint(format!("Each line of {path} must be NAME:HASH, or a comment, and end with a line feed.")));
    }
    let mut message = match params.state {
        State::Absent if lines.extract_if(.., |line| line.starts_with(&prefix)).count() > 0 => format!("Remove {name}"),
        State::Absent => format!("{name} not present"),
        State::Present if !set_password(&mut lines, &prefix, &params)? => format!("{name} already present"),
        State::Present if file.exists() => format!("Add/update {name}"),
        State::Present if target.check_mode() => format!("Create {path}"),
        State::Present => format!("Created {path} and added {name}"),
    };
    let saved = file.save(target, &join_lines(&lines), false)?;
    if saved.written.attributes_changed && (file.exists() || !target.check_mode()) {
        message = if saved.content_changed { saved.message(&message) } else { message + &saved.message("") };
    }
    Ok(fields! { msg: message })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn each_scheme_is_written_once_with_a_fresh_salt() {
        let host = crate::test_host();
        for (scheme, start) in [("apr_md5_crypt", "$apr1$"), ("md5_crypt", "$1$"), ("ldap_salted_sha1", "{SSHA}")] {
            for name in ["a", "b"] {
                let task = json!({"path": scheme, "name": name, "password": "hüsh", "hash_scheme": scheme});
                assert!(!host.converge("htpasswd", task).to_string().contains(start));
            }
            let text = host.read(scheme);
            let hashes: Vec<_> = text.lines().map(|line| &line[2..]).collect();
            assert!(hashes.iter().all(|hash| hash.starts_with(start)) && hashes[0] != hashes[1], "{text}");
        }
    }

    #[test]
    fn other_lines_stay_and_no_entry_of_a_removed_user_does() {
        let host = crate::test_host();
        host.write("f", "\u{feff}# note\r\na:1\r\n\r\nb:2:Bob\r\na:3\r\nab:4");
        host.converge("htpasswd", json!({"path": "f", "name": "a", "state": "absent"}));
        for name in ["b", "c"] {
            host.converge(
                "htpasswd",
                json!({"path": "f", "name": name, "password": "new", "hash_scheme": "plaintext"}),
            );
        }
        assert_eq!(host.read("f"), "\u{feff}# note\r\n\r\nb:new:Bob\r\nab:4\r\nc:new\r\n");
        assert_eq!(host.run("htpasswd", json!({"path": "f", "name": "b"}))["msg"], "b already present");
    }

    #[test]
    fn a_file_with_carriage_returns_for_line_ends_is_left_alone() {
        let host = crate::test_host();
        host.write("f", "a:1\rb:2\r");
        host.refuses("htpasswd", json!({"path": "f", "name": "a", "state": "absent"})).saying("error reading line 1");
    }

    #[test]
    fn what_cannot_be_stored_is_refused() {
        for (name, password, scheme, message) in [
            ("a\nb", Some("hush"), "bcrypt", "invalid characters"),
            ("#a", Some("hush"), "bcrypt", "invalid characters"),
            ("a", Some("hush\nb:hush"), "plaintext", "cannot store"),
            ("a", None, "bcrypt", "needs a password"),
            ("a", Some("hush"), "des_crypt", "does not support the hash_scheme 'des_crypt'"),
        ] {
            let task = json!({"path": "f", "name": name, "password": password, "hash_scheme": scheme});
            crate::test_host().refuses("htpasswd", task).saying(message);
        }
    }
}
