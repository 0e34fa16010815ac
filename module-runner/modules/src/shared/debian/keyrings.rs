//! The keyrings that apt trusts, and keyservers.

use sdk::prelude::*;
use sdk::system::Time;

use super::openpgp::{self, Identity, Key};
use crate::shared::download;

const MAIN: &str = "/etc/apt/trusted.gpg";
const FOLDER: &str = "/etc/apt/trusted.gpg.d";

pub struct Keyring {
    pub path: String,
    pub keys: Vec<Key>,
}

impl Keyring {
    /// Reads a keyring. One that does not exist is empty.
    pub fn open(target: &Target, path: &str) -> Result<Self> {
        let keys = openpgp::parse(&target.read_if_exists(path)?.unwrap_or_default()).ok_or_else(|| {
            failure!("Unable to list public keys: {path} is not a keyring that apt can read.")
                .hint("It must hold exported public keys. gpg's own keybox format will not do.")
        })?;
        Ok(Self { path: path.into(), keys })
    }

    /// `only`, or else all that apt trusts. Like apt, it passes over one that is no keyring.
    pub fn all(target: &Target, only: Option<&str>) -> Result<Vec<Self>> {
        if let Some(path) = only {
            return Ok(vec![Self::open(target, path)?]);
        }
        let mut paths = target.glob(&format!("{FOLDER}/*"));
        paths.retain(|path| path.ends_with(".gpg") || path.ends_with(".asc"));
        paths.sort();
        paths.insert(0, MAIN.into());
        let opened = paths.iter().map(|path| Self::open(target, path));
        Ok(opened.filter_map(|keyring| keyring.map_err(|failure| target.warn(failure.message())).ok()).collect())
    }

    /// Where a key goes by default. The versions of apt that have no apt-key do not read its keyring either.
    pub fn default_path(target: &Target, id: &str) -> String {
        target.find_program("apt-key").map_or_else(|| format!("{FOLDER}/{id}.gpg"), |_| MAIN.into())
    }

    pub fn add(&mut self, keys: &[Key]) {
        for key in keys {
            let fingerprint = key.primary().fingerprint;
            match self.keys.iter_mut().find(|known| known.primary().fingerprint == fingerprint) {
                Some(known) => known.merge(key),
                None => self.keys.push(key.clone()),
            }
        }
    }

    /// Writes the keyring, or removes its file if it has no keys.
    pub fn save(&self, target: &mut Target) -> Result<()> {
        if self.keys.is_empty() {
            return target.apply(step::Remove(&self.path)).map(drop);
        }
        // apt reads keys as an unprivileged user, so the file must be readable by all.
        let attributes =
            if target.exists(&self.path) { FileAttributes::default() } else { FileAttributes::of_mode(0o644) };
        let (path, content) =
            (target.through_link(&self.path), openpgp::serialize(&self.keys, self.path.ends_with(".asc")));
        target.apply(step::Write::bytes(&path, &content, &attributes).without_diff()).map(drop)
    }
}

/// The keys and subkeys that have not expired, each once.
pub fn usable(keyrings: &[Keyring]) -> Vec<Identity> {
    let (mut usable, now) = (Vec::<Identity>::new(), Time::now().seconds);
    for identity in keyrings.iter().flat_map(|keyring| &keyring.keys).flat_map(Key::identities) {
        if identity.expires.is_none_or(|end| end > now) && usable.iter().all(|known| known.id != identity.id) {
            usable.push(identity);
        }
    }
    usable
}

/// Asks a keyserver for the key that `id` names, and drops any other that it sends.
pub fn receive(target: &Target, server: &str, id: &str, validate_certs: bool) -> Result<Vec<Key>> {
    let failed = |why: &str| failure!("Error fetching key {id} from keyserver {server}: {why}");
    let answer =
        download::read(target, &lookup_url(server, id), validate_certs).map_err(|why| failed(why.message()))?;
    let mut keys = openpgp::parse(&answer).unwrap_or_default();
    keys.retain(|key| key.identities().iter().any(|identity| identity.is_named(id)));
    if keys.is_empty() { Err(failed("its answer does not hold that key")) } else { Ok(keys) }
}

fn lookup_url(server: &str, id: &str) -> String {
    let (scheme, host) = server.trim_end_matches('/').split_once("://").unwrap_or(("hkp", server));
    let (scheme, port) = match scheme {
        "hkp" if host.rsplit(']').next().is_some_and(|end| end.contains(':')) => ("http", ""),
        "hkp" => ("http", ":11371"),
        "hkps" => ("https", ""),
        other => (other, ""),
    };
    format!("{scheme}://{host}{port}/pks/lookup?op=get&options=mr&search=0x{id}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_keyserver_is_a_web_server() {
        for (server, site) in [
            ("keys.example", "http://keys.example:11371/"),
            ("hkp://keys.example:80", "http://keys.example:80/"),
            ("hkps://keys.example/", "https://keys.example/"),
        ] {
            assert_eq!(super::lookup_url(server, "AB"), format!("{site}pks/lookup?op=get&options=mr&search=0xAB"));
        }
    }
}
