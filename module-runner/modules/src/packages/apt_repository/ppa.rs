//! Ubuntu's personal package archives.

use sdk::prelude::*;

use crate::shared::debian::keyrings::{self, Keyring};
use crate::shared::debian::openpgp::Key;
use crate::shared::{download, system_file};

pub struct Services<'s> {
    api: &'s str,
    keyserver: &'s str,
}

pub const LAUNCHPAD: Services =
    Services { api: "https://api.launchpad.net/1.0", keyserver: "hkp://keyserver.ubuntu.com:80" };

pub struct Archive<'r> {
    owner: &'r str,
    name: &'r str,
    pub codename: String,
}

impl<'r> Archive<'r> {
    /// `None` if `repo` is no `ppa:`.
    pub fn parse(repo: &'r str, codename: Option<&str>, target: &Target) -> Result<Option<Self>> {
        let Some(path) = repo.trim().strip_prefix("ppa:") else { return Ok(None) };
        let (owner, name) = path.split_once('/').unwrap_or((path, "ppa"));
        let release = target.peek("/etc/os-release").unwrap_or_default();
        let codename = codename.or(system_file::variable(&release, "VERSION_CODENAME")).unwrap_or_default();
        let is_word =
            |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c));
        if ![owner, name, codename].into_iter().all(is_word) {
            return Err(failure!("Invalid repository string: {repo}, for the release '{codename}'")
                .hint("Write it as `ppa:OWNER/NAME`, and name an Ubuntu release with `codename`."));
        }
        Ok(Some(Self { owner, name, codename: codename.into() }))
    }

    pub fn source(&self) -> String {
        format!("deb https://ppa.launchpadcontent.net/{}/{}/ubuntu {} main", self.owner, self.name, self.codename)
    }

    /// Adds the archive's key to those that apt trusts.
    pub fn trust(&self, target: &mut Target, services: &Services, validate_certs: bool) -> Result<()> {
        let keys = self.missing_keys(target, services, &Keyring::all(target, None)?, validate_certs)?;
        let Some(first) = keys.first() else { return Ok(()) };
        let mut keyring = Keyring::open(target, &Keyring::default_path(target, &first.primary().id))?;
        keyring.add(&keys);
        keyring.save(target)
    }

    fn missing_keys(
        &self,
        target: &Target,
        services: &Services,
        known: &[Keyring],
        validate_certs: bool,
    ) -> Result<Vec<Key>> {
        let failed = |why: &str| failure!("failed to fetch PPA information, error was: {why}").parameter("repo");
        let url = format!("{}/~{}/+archive/{}", services.api, self.owner, self.name);
        let answer = download::read(target, &url, validate_certs).map_err(|why| failed(why.message()))?;
        let archive: Json = serde_json::from_slice(&answer).unwrap_or_default();
        let fingerprint = archive["signing_key_fingerprint"].as_str().unwrap_or_default().to_uppercase();
        // The key comes over plain HTTP, so nothing less than a whole fingerprint can vouch for it.
        if fingerprint.len() < 40 || hex::decode(&fingerprint).is_err() {
            return Err(failed("the archive has no signing key"));
        }
        if keyrings::usable(known).iter().any(|identity| identity.is_named(&fingerprint)) {
            return Ok(Vec::new());
        }
        keyrings::receive(target, services.keyserver, &fingerprint, validate_certs)
    }
}

#[cfg(test)]
mod tests {
    use sdk::system::{Native, NoPeer};

    use super::*;
    use crate::shared::debian::openpgp::samples::*;
    use crate::shared::test_server::serve;

    #[test]
    fn an_archive_has_a_line_and_the_key_that_launchpad_names() {
        let site = serve(|request| match request.split(' ').nth(1).unwrap() {
            "/~team/+archive/ppa" => {
                format!("200 OK\r\n\r\n{{\"signing_key_fingerprint\": \"{LASTING_FINGERPRINT}\"}}")
            }
            "/~team/+archive/new" => "200 OK\r\n\r\n{\"signing_key_fingerprint\": null}".into(),
            _ => format!("200 OK\r\n\r\n{RENEWED}{LASTING}"),
        });
        // Downloads go through a module.
        sdk::registry::install(crate::all());
        let (services, request) = (Services { api: &site, keyserver: &site }, Default::default());
        let target = Target::new(&request, &Native, &NoPeer).unwrap();
        let archive = |repo| Archive::parse(repo, Some("noble"), &target).map(Option::unwrap);

        let team = archive("ppa:team").unwrap();
        assert_eq!(team.source(), "deb https://ppa.launchpadcontent.net/team/ppa/ubuntu noble main");
        let keys = team.missing_keys(&target, &services, &[], true).unwrap();
        assert_eq!(keys.iter().map(|key| key.primary().fingerprint).collect::<Vec<_>>(), [LASTING_FINGERPRINT]);
        assert!(
            team.missing_keys(&target, &services, &[Keyring { path: String::new(), keys }], true).unwrap().is_empty()
        );
        assert!(
            archive("ppa:team/new")
                .unwrap()
                .missing_keys(&target, &services, &[], true)
                .err()
                .unwrap()
                .message()
                .contains("has no signing key")
        );
        assert!(archive("ppa:team/a b").err().unwrap().message().starts_with("Invalid repository string"));
    }
}
