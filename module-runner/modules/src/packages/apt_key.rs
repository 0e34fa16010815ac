use sdk::prelude::*;

use crate::shared::debian::keyrings::{self, Keyring};
use crate::shared::debian::openpgp::{self, Key};
use crate::shared::download;

module! {
    /// Add or remove a key that apt trusts
    ///
    /// It reads and writes the keyrings itself, so the host needs neither apt-key nor gpg. A key that has expired
    /// counts as missing, which lets a renewed copy in. A key added here is trusted for every source;
    /// `deb822_repository` ties one to a single source.
    name: "apt_key",
    params: Params,
    run: run,
    pack: Packages,
    features: [Check, Downloads, LookAhead],
    returns: {
        /// The ids of the keys and subkeys that were there.
        before: list,
        /// The same after a change.
        after: list,
        /// The `id` option, or else the id of the first key given.
        id: str,
        /// That in upper case, without `0x`.
        key_id: str,
        /// Its last 16 digits.
        fp: str,
        /// Its last 8 digits.
        short_id: str,
    },
    examples: "
- name: Trust the vendor's key
  apt_key:
    url: https://packages.example.com/key.asc
    keyring: /etc/apt/trusted.gpg.d/vendor.gpg
",
}

choices! { State { Absent = "absent", Present = "present" } }

params! {
    Params {
        /// The key's fingerprint, or its last 16 or 8 digits. With it, nothing is fetched if the key is there.
        id: Option<String>,
        /// Where to download the key.
        url: Option<String>,
        /// The key itself, armored.
        data: Option<String>,
        /// A file on the host that holds the key.
        file: Option<Path>,
        /// A keyserver to ask for `id`.
        keyserver: Option<String>,
        /// The only keyring to look at and to change. Without it, a new key goes to /etc/apt/trusted.gpg, or on a
        /// host without apt-key to a file of its own in /etc/apt/trusted.gpg.d.
        keyring: Option<Path>,
        /// Whether the key is to be trusted.
        state: State = "present",
        /// Whether the server's certificate must be trusted and must bear its name.
        validate_certs: bool = true,
    }
    rules [Rule::MutuallyExclusive(&["data", "file", "keyserver", "url"])]
}

fn run(params: Params, target: &mut Target) -> Result {
    let (mut given, mut id) = (None, params.id.clone().filter(|id| !id.is_empty()));
    if id.is_none() {
        if params.keyserver.is_some() {
            return Err(failure!("Missing key_id, required with keyserver.").parameter("keyserver"));
        }
        given = read_keys(&params, "", target)?;
        id = given.iter().flatten().next().map(|key| key.primary().id);
    }
    let key_id = id.as_deref().unwrap_or_default().to_uppercase();
    let key_id = key_id.strip_prefix("0X").unwrap_or(&key_id);
    if !matches!(key_id.len(), 8 | 16..) || !key_id.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        let hint = "Give the key's fingerprint as `id`, in quotes and without spaces.";
        return Err(failure!("Invalid key_id").parameter("id").hint(hint).with(fields! { id: id }));
    }
    let tail = |id: &str, digits: usize| id[id.len().saturating_sub(digits)..].to_owned();
    let listed = |keyrings: &[Keyring]| -> Vec<String> {
        keyrings::usable(keyrings).iter().map(|identity| tail(&identity.id, key_id.len())).collect()
    };
    let only = params.keyring.as_deref();
    let present = Keyring::all(target, only)?;
    let mut result =
        fields! { id: id, key_id: key_id, fp: tail(key_id, 16), short_id: tail(key_id, 8), before: listed(&present) };
    match params.state {
        State::Absent => remove(present, key_id, target),
        State::Present if is_usable(&present, key_id) => Ok(()),
        State::Present => add(&params, given, key_id, target),
    }
    .map_err(|failure| failure.with(result.clone()))?;
    if target.changed() && !target.check_mode() {
        result.extend(fields! { after: listed(&Keyring::all(target, only)?) });
    }
    Ok(result)
}

fn is_usable(keyrings: &[Keyring], id: &str) -> bool {
    keyrings::usable(keyrings).iter().any(|identity| identity.is_named(id))
}

fn read_keys(params: &Params, id: &str, target: &Target) -> Result<Option<Vec<Key>>> {
    let (source, content) = if let Some(server) = &params.keyserver {
        return keyrings::receive(target, server, id, params.validate_certs).map(Some);
    } else if let Some(url) = &params.url {
        let failed = |why: Failure| failure!("Failed to download key at {url}: {}", why.message()).parameter("url");
        (url.as_str(), download::read(target, url, params.validate_certs).map_err(failed)?)
    } else if let Some(file) = &params.file {
        let unreadable = |cause: Failure| failure!("Unable to extract key from '{file}'").hint(cause.message());
        (&**file, target.read(file).map_err(unreadable)?)
    } else if let Some(data) = &params.data {
        ("inline data", data.clone().into_bytes())
    } else {
        return Ok(None);
    };
    let keys = openpgp::parse(&content).filter(|keys| !keys.is_empty());
    keys.map(Some).ok_or_else(|| {
        failure!("Unable to extract key from '{source}'").hint("It must be an OpenPGP public key, armored or binary.")
    })
}

fn add(params: &Params, given: Option<Vec<Key>>, id: &str, target: &mut Target) -> Result<()> {
    if target.check_mode() && given.is_none() {
        // Set by hand: the key is not read in check mode, since an earlier task may not have put its file in place.
        target.report_change("a key to add");
        return Ok(());
    }
    let Some(keys) = given.map_or_else(|| read_keys(params, id, target), |keys| Ok(Some(keys)))? else {
        return Err(failure!("No key to add.").hint("Give one of url, data, file and keyserver."));
    };
    let path = params.keyring.as_ref().map_or_else(|| Keyring::default_path(target, id), Path::to_string);
    let mut keyring = [Keyring::open(target, &path)?];
    keyring[0].add(&keys);
    if !is_usable(&keyring, id) {
        let ids: Vec<_> = keys.iter().map(|key| key.primary().fingerprint).collect();
        return Err(failure!("failed to add the key: {id} has expired, or is not among those given")
            .hint(format!("The keys given are: {}.", ids.join(", "))));
    }
    keyring[0].save(target)
}

fn remove(keyrings: Vec<Keyring>, id: &str, target: &mut Target) -> Result<()> {
    let mut all = keyrings.iter().flat_map(|keyring| &keyring.keys);
    if let Some(owner) = all.find(|key| key.identities().iter().skip(1).any(|subkey| subkey.is_named(id))) {
        return Err(failure!("The key was not removed: {id} is a subkey.")
            .hint(format!("Give the id of its primary key, {}.", owner.primary().fingerprint)));
    }
    for mut keyring in keyrings {
        let count = keyring.keys.len();
        keyring.keys.retain(|key| !key.primary().is_named(id));
        if keyring.keys.len() < count {
            keyring.save(target)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::openpgp::samples::*;
    use crate::shared::test_server::serve;

    #[test]
    fn keys_come_and_go_one_by_one() {
        for keyring in ["ring.gpg", "ring.asc"] {
            let host = crate::test_host();
            host.converge("apt_key", json!({"data": LASTING, "keyring": keyring}));
            let alone = host.snapshot();
            let added = host.converge("apt_key", json!({"data": RENEWED, "keyring": keyring}));
            assert_eq!(added["after"], json!([&LASTING_FINGERPRINT[24..], LASTING_SUBKEY, added["id"]]));
            host.converge("apt_key", json!({"id": added["short_id"], "keyring": keyring, "state": "absent"}));
            assert_eq!(host.snapshot(), alone);
            host.refuses("apt_key", json!({"id": LASTING_SUBKEY, "keyring": keyring, "state": "absent"}))
                .saying("is a subkey");
        }
    }

    #[test]
    fn an_expired_key_is_renewed() {
        let host = crate::test_host();
        host.write("ring.asc", EXPIRED)
            .refuses("apt_key", json!({"data": EXPIRED, "keyring": "ring.asc"}))
            .saying("has expired");
        host.converge("apt_key", json!({"data": RENEWED, "keyring": "ring.asc"}));
    }

    #[test]
    fn only_the_key_that_was_asked_for_is_trusted() {
        let (host, site) = (crate::test_host(), serve(|_| format!("200 OK\r\n\r\n{RENEWED}{LASTING}")));
        let forged = format!("00000000{}", &LASTING_FINGERPRINT[8..]);
        host.refuses("apt_key", json!({"id": forged, "url": site, "keyring": "ring.gpg"}))
            .saying(&format!("{forged} has expired, or is not among those given"));
        let server = site.replace("http", "hkp");
        let added =
            host.converge("apt_key", json!({"id": LASTING_FINGERPRINT, "keyserver": server, "keyring": "ring.gpg"}));
        assert_eq!(added["after"], json!([&LASTING_FINGERPRINT[24..], LASTING_SUBKEY]));
    }

    #[test]
    fn a_file_that_is_no_keyring_is_left_alone() {
        crate::test_host()
            .write("ring.gpg", "notes")
            .refuses("apt_key", json!({"data": LASTING, "keyring": "ring.gpg"}))
            .saying("is not a keyring");
    }
}
