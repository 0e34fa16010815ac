//! Who signs the requests and where they go: from the task, the environment or Oracle's configuration file.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http_client::DATE_FORMAT;
use http_client::Url;
use http_client::wire::Headers;
use openssl::hash::MessageDigest;
use openssl::pkey::{Id, PKey, Private};
use openssl::sign::Signer;
use pycompat::config_parser::Dialect;
use sdk::prelude::*;
use sdk::system::Time;
use sha2::{Digest, Sha256};

use super::regions::endpoint_in;
use crate::shared::rest::below;

const API_VERSION: &str = "20160918";

params! {
    Login {
        /// Oracle's configuration file. By default `OCI_CONFIG_FILE`, or ~/.oci/config.
        config_file_location: Option<Path>,
        /// The profile in it. By default `OCI_CONFIG_PROFILE`, or DEFAULT.
        config_profile_name: Option<String>,
        /// The user's OCID. By default `OCI_USER_ID`, or the profile's `user`.
        api_user: Option<String>,
        /// The key's fingerprint. By default `OCI_USER_FINGERPRINT`, or the profile's `fingerprint`.
        api_user_fingerprint: Option<String>,
        /// A PEM file with the private RSA key. By default `OCI_USER_KEY_FILE`, or the profile's `key_file`.
        api_user_key_file: Option<String>,
        /// What that key is encrypted with. By default `OCI_USER_KEY_PASS_PHRASE`, or the profile's `pass_phrase`.
        api_user_key_pass_phrase: Option<Secret>,
        /// The tenancy's OCID. By default `OCI_TENANCY`, or the profile's `tenancy`.
        tenancy: Option<String>,
        /// A region, such as eu-frankfurt-1 or fra. By default `OCI_REGION`, or the profile's `region`.
        region: Option<String>,
        /// A PEM file with the authorities to trust. By default `OCI_ANSIBLE_CERT_BUNDLE`, or the host's.
        cert_bundle: Option<Path>,
        /// The service's URL, in place of the region's. Only errand has this.
        service_endpoint: Option<String>,
    }
    refuse {
        auth_type: String = "api_key" => "only an API key can sign requests.",
        auth_purpose: String => "only an API key can sign requests.",
        realm_specific_endpoint_template_enabled: bool = false => "`service_endpoint` names any other endpoint.",
    }
}

pub struct OciAccount {
    pub endpoint: Url,
    key_id: String,
    key: PKey<Private>,
}

pub fn variable(target: &Target, name: &str) -> Option<String> {
    target.env(name).filter(|value| !value.is_empty()).map(str::to_owned)
}

impl OciAccount {
    pub fn of(target: &Target, login: &Login) -> Result<Self> {
        if let Some(kind) = variable(target, "OCI_ANSIBLE_AUTH_TYPE").filter(|kind| kind != "api_key") {
            return Err(unsupported(&format!("OCI_ANSIBLE_AUTH_TYPE={kind}")));
        }
        let profile = profile(target, login)?;
        if profile.contains_key("security_token_file") {
            return Err(unsupported("a profile with security_token_file"));
        }
        let setting = |given: &Option<String>, option: &str, name: &str, key: &str| {
            let stored = || Some(profile.get(key)?.as_str()?.to_owned());
            given.clone().or_else(|| variable(target, name)).or_else(stored).ok_or_else(|| {
                failure!("{option} is not set.")
                    .hint(format!("Give it in the task, as {name}, or as `{key}` in a profile of ~/.oci/config."))
            })
        };
        let tenancy = setting(&login.tenancy, "tenancy", "OCI_TENANCY", "tenancy")?;
        let user = setting(&login.api_user, "api_user", "OCI_USER_ID", "user")?;
        let print =
            setting(&login.api_user_fingerprint, "api_user_fingerprint", "OCI_USER_FINGERPRINT", "fingerprint")?;
        let key_file = setting(&login.api_user_key_file, "api_user_key_file", "OCI_USER_KEY_FILE", "key_file")?;
        let endpoint = match &login.service_endpoint {
            Some(endpoint) => endpoint.clone(),
            None => endpoint_in(target, &setting(&login.region, "region", "OCI_REGION", "region")?)?,
        };
        let endpoint = Url::parse(endpoint.trim_end_matches('/'))
            .ok_or_else(|| failure!("service_endpoint must be a URL.").parameter("service_endpoint"))?;
        let phrase = login.api_user_key_pass_phrase.as_deref().map(str::to_owned);
        let phrase = setting(&phrase, "api_user_key_pass_phrase", "OCI_USER_KEY_PASS_PHRASE", "pass_phrase");
        let key = read_key(target, &target.expand_user(&key_file), &phrase.unwrap_or_default())?;
        Ok(Self { endpoint: below(&endpoint, API_VERSION), key_id: format!("{tenancy}/{user}/{print}"), key })
    }

    /// Oracle's profile of the HTTP Signatures draft.
    pub fn sign(&self, headers: &mut Headers, method: &str, url: &Url, body: Option<&[u8]>) -> Result<()> {
        let now = chrono::DateTime::from_timestamp(Time::now().seconds, 0).unwrap_or_default();
        let mut signed = vec![
            ("date", now.format(DATE_FORMAT).to_string()),
            ("(request-target)", format!("{} {}", method.to_ascii_lowercase(), url.resource)),
            ("host", url.authority.clone()),
        ];
        if let Some(body) = body {
            signed.push(("content-length", body.len().to_string()));
            signed.push(("content-type", "application/json".into()));
            signed.push(("x-content-sha256", BASE64_STANDARD.encode(Sha256::digest(body))));
        }
        let (mut names, mut lines) = (Vec::new(), Vec::new());
        for (name, value) in signed {
            names.push(name);
            lines.push(format!("{name}: {value}"));
            if !name.starts_with('(') {
                headers.set(name, value);
            }
        }
        let signature = Signer::new(MessageDigest::sha256(), &self.key)
            .and_then(|mut signer| signer.sign_oneshot_to_vec(lines.join("\n").as_bytes()))
            .context("Could not sign the request")?;
        let (names, key_id, signature) = (names.join(" "), &self.key_id, BASE64_STANDARD.encode(signature));
        let parts = format!(r#"algorithm="rsa-sha256",headers="{names}",keyId="{key_id}",signature="{signature}""#);
        headers.set("authorization", format!(r#"Signature {parts},version="1""#));
        Ok(())
    }
}

fn unsupported(what: &str) -> Failure {
    failure!("errand does not support {what}: only an API key can sign requests.")
        .hint("Use an API key, or install the oracle.oci collection.")
}

fn read_key(target: &Target, path: &str, phrase: &str) -> Result<PKey<Private>> {
    let pem = target.read(path)?;
    let key = http_client::private_key(&pem, phrase).ok().filter(|key| key.id() == Id::RSA);
    key.ok_or_else(|| match String::from_utf8_lossy(&pem).contains("ENCRYPTED") {
        true => failure!("The pass phrase of {path} is missing or wrong.").parameter("api_user_key_pass_phrase"),
        false => failure!("{path} holds no private RSA key in PEM form."),
    })
}

/// Empty if there is no file and the task names neither a file nor a profile.
fn profile(target: &Target, login: &Login) -> Result<JsonMap> {
    let file = login.config_file_location.as_deref().map(str::to_owned).or_else(|| variable(target, "OCI_CONFIG_FILE"));
    let name = login.config_profile_name.clone().or_else(|| variable(target, "OCI_CONFIG_PROFILE"));
    let path = target.expand_user(file.as_deref().unwrap_or("~/.oci/config"));
    if file.is_none() && name.is_none() && target.stat(&path)?.is_none() {
        return Ok(JsonMap::new());
    }
    let name = name.as_deref().unwrap_or("DEFAULT");
    profile_in(&String::from_utf8_lossy(&target.read(&path)?), name, &path)
}

fn profile_in(text: &str, name: &str, path: &str) -> Result<JsonMap> {
    let sections = Dialect::default().parse(text.lines());
    let sections = sections.map_err(|error| failure!("Line {} of {path} {}.", error.line, error.fault.describe()))?;
    let missing = || failure!("{path} has no profile '{name}'.").parameter("config_profile_name");
    Ok(sections.complete(name).ok_or_else(missing)?.into_iter().map(|(key, value)| (key, value.into())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_inherits_from_the_default_one() {
        let text = "[work]\nUser = b\n# region=x\n[DEFAULT]\nuser=a\nfingerprint=1:2\n[other]\nregion=y\n";
        assert_eq!(profile_in(text, "work", "config").unwrap(), fields! { user: "b", fingerprint: "1:2" });
        assert_eq!(profile_in(text, "play", "config").unwrap_err().message(), "config has no profile 'play'.");
    }
}
