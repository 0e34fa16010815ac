use sdk::prelude::*;

use crate::shared::debian::openpgp::{self, Identity, Key};
use crate::shared::download;

module! {
    /// Add or remove a key that rpm trusts
    ///
    /// It reads keys itself, so the host needs no gpg. Every key in a file is added or removed.
    name: "rpm_key",
    params: Params,
    run: run,
    pack: Packages,
    features: [Check, OverShell, Downloads, LookAhead],
    returns: {},
    examples: "
- name: Trust our own packages
  rpm_key:
    key: https://packages.example.com/key.asc
    fingerprint: EE71 9298 7D42 3462 2D7D 609A 9DE1 D1EE 7870 A115
",
}

choices! { State { Absent = "absent", Present = "present" } }

params! {
    Params {
        /// The key's URL, or its path on the host. An id or a fingerprint will do for a key that rpm has.
        key: String,
        /// Whether rpm is to have it.
        state: State = "present",
        /// Import nothing unless a key or subkey in the file has one of these fingerprints.
        fingerprint: Option<Vec<String>>,
        /// Whether an https server's certificate must be trusted.
        validate_certs: bool = true,
    }
}

fn normalized(name: &str) -> String {
    name.to_uppercase().trim().trim_start_matches("0X").replace(' ', "")
}

/// The keys that rpm has, each with the name of the package that stands for it.
fn trusted(rpm: &Command, target: &Target) -> Result<Vec<(String, Identity)>> {
    let format = "--queryformat=\\n#gpg-pubkey-%{VERSION}-%{RELEASE}\\n%{DESCRIPTION}\\n";
    let listed = target.query(&rpm.clone().args(["--query", "--all", format, "gpg-pubkey"]))?.checked()?;
    let mut keys = Vec::new();
    for (package, armor) in listed.stdout.split("\n#").filter_map(|entry| entry.split_once('\n')) {
        let parsed = openpgp::parse(armor.as_bytes()).unwrap_or_default();
        keys.extend(parsed.first().map(|key| (package.to_owned(), key.primary())));
    }
    Ok(keys)
}

fn read_keys(params: &Params, target: &Target) -> Result<Vec<Key>> {
    let content = if params.key.contains("://") {
        let fetched = download::read(target, &params.key, params.validate_certs);
        fetched.map_err(|why| failure!("failed to fetch key at {} , error was: {}", params.key, why.message()))?
    } else if target.is_file(&params.key) {
        target.read(&params.key)?
    } else {
        bail!("Not a valid key {}", params.key);
    };
    openpgp::parse(&content).filter(|keys| !keys.is_empty()).ok_or_else(|| failure!("Not a public key: {}", params.key))
}

fn run(params: Params, target: &mut Target) -> Result {
    let (rpm, id) = (Command::new([target.require_program("rpm")?]).untranslated(), normalized(&params.key));
    let is_id = matches!(id.len(), 8 | 16 | 40 | 64) && id.bytes().all(|digit| digit.is_ascii_hexdigit());
    let keys =
        if is_id { Vec::new() } else { read_keys(&params, target).map_err(|failure| failure.parameter("key"))? };
    let names = if is_id { vec![id] } else { keys.iter().map(|key| key.primary().fingerprint).collect() };
    let before = trusted(&rpm, target)?;
    let lacks = |trusted: &[(String, Identity)], name: &String| !trusted.iter().any(|(_, key)| key.is_named(name));

    if params.state == State::Absent {
        for (package, _) in before.iter().filter(|(_, key)| names.iter().any(|name| key.is_named(name))) {
            target.apply(&rpm.clone().args(["--erase", "--allmatches", package]))?.checked()?;
        }
    } else if names.iter().any(|name| lacks(&before, name)) {
        if is_id {
            return Err(failure!("When importing a key, a valid file must be given").parameter("key"));
        }
        let found: Vec<_> = keys.iter().flat_map(Key::identities).map(|identity| identity.fingerprint).collect();
        let expected: Vec<_> =
            params.fingerprint.iter().flatten().map(|it| normalized(it)).filter(|it| !it.is_empty()).collect();
        if !expected.is_empty() && !expected.iter().any(|fingerprint| found.contains(fingerprint)) {
            let (expected, found) = (expected.join(", "), found.join(", "));
            return Err(failure!(
                "The specified fingerprint, '{expected}', does not match any key fingerprints in '{found}'"
            )
            .parameter("fingerprint"));
        }
        // rpm gets the very keys that were checked, one to a block, as its older versions need.
        let missing = keys.chunks(1).zip(&names).filter(|(_, name)| lacks(&before, name));
        let armor: Vec<u8> = missing.flat_map(|(key, _)| openpgp::serialize(key, true)).collect();
        let path =
            target.scratch_file("key.asc", 0o600, |file| file.write_all(&armor).context("Could not write the key"))?;
        target.apply(&rpm.args(["--import", &path]))?.checked()?;
    }
    Ok(JsonMap::new())
}
