//! Answers to a server that asks for a password.

use base64::Engine;
use sdk::target::digest::Algorithm;

use super::url::Url;
use super::wire::{Headers, header_parameter};

pub type Credentials = (String, String);

pub fn basic((user, password): &Credentials) -> String {
    format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(format!("{user}:{password}")))
}

/// The `Authorization` that meets one of a 401's challenges.
pub fn answer(challenges: &Headers, credentials: &Credentials, method: &str, url: &Url) -> Option<String> {
    let offered =
        |scheme| challenges.all("www-authenticate").find(|challenge| challenge.to_lowercase().contains(scheme));
    let nonce = format!("{:016x}", fastrand::u64(..));
    let digest = offered("digest ").and_then(|challenge| digest(challenge, credentials, method, &url.resource, &nonce));
    if digest.is_none() && offered("basic").is_some() { Some(basic(credentials)) } else { digest }
}

fn digest(challenge: &str, (user, password): &Credentials, method: &str, uri: &str, own_nonce: &str) -> Option<String> {
    let parameters = &challenge[challenge.to_ascii_lowercase().find("digest ")? + "digest ".len()..];
    let part = |name| header_parameter(parameters, ',', name);
    let (realm, nonce, name) = (part("realm")?, part("nonce")?, part("algorithm").unwrap_or("MD5".into()));
    let algorithms = [("MD5", Algorithm::Md5), ("SHA", Algorithm::Sha1), ("SHA-256", Algorithm::Sha256)];
    let (_, algorithm) =
        algorithms.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim_end_matches("-sess")))?;
    let hash = |parts: &[&str]| algorithm.of(parts.join(":").as_bytes());
    let (mut secret, request) = (hash(&[user, &realm, password]), hash(&[method, uri]));
    if name.ends_with("-sess") {
        secret = hash(&[&secret, &nonce, own_nonce]);
    }
    let (response, counted) = match part("qop") {
        None => (hash(&[&secret, &nonce, &request]), String::new()),
        Some(offered) if offered.split(',').all(|kind| kind.trim() != "auth") => return None,
        Some(_) => (
            hash(&[&secret, &nonce, "00000001", own_nonce, "auth", &request]),
            format!(", qop=auth, nc=00000001, cnonce=\"{own_nonce}\""),
        ),
    };
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    let opaque = part("opaque").map(|opaque| format!(", opaque={}", quoted(&opaque))).unwrap_or_default();
    let [user, realm, nonce, uri] = [user, &realm, &nonce, uri].map(quoted);
    Some(format!(
        "Digest username={user}, realm={realm}, nonce={nonce}, uri={uri}, response=\"{response}\"{opaque}, \
         algorithm={name}{counted}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_challenge_is_answered() {
        let challenge = r#"Digest realm="club, north", qop="auth,auth-int", nonce="n1", opaque=o"#;
        let header = digest(challenge, &("ann".into(), "pw".into()), "GET", "/x", "c1").unwrap();
        let md5 = |text: &str| Algorithm::Md5.of(text.as_bytes());
        let expected = md5(&format!("{}:n1:00000001:c1:auth:{}", md5("ann:club, north:pw"), md5("GET:/x")));
        assert_eq!(
            ["response", "nonce", "opaque"].map(|name| header_parameter(&header, ',', name).unwrap()),
            [&expected, "n1", "o"]
        );
    }
}
