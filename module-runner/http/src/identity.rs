//! What a request says about who is asking: passwords, .netrc and cookies.

use base64::Engine;
use sdk::target::digest::Algorithm;

use super::url::Url;
use super::wire::Headers;

pub type Credentials = (String, String);

pub fn basic((user, password): &Credentials) -> String {
    format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(format!("{user}:{password}")))
}

/// The value of a `name=value` or `name="value"` part of a header.
pub fn header_parameter<'h>(header: &'h str, name: &str) -> Option<&'h str> {
    let lower = header.to_ascii_lowercase();
    let starts_a_word = |(start, _): &(usize, &str)| lower[..*start].ends_with([' ', ',', ';']);
    let (start, key) = lower.match_indices(&format!("{name}=")).find(starts_a_word)?;
    let value = &header[start + key.len()..];
    value
        .strip_prefix('"')
        .map_or_else(|| value.split([',', ';']).next().map(str::trim), |quoted| quoted.split('"').next())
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
    let part = |name| header_parameter(challenge, name);
    let (realm, nonce, name) = (part("realm")?, part("nonce")?, part("algorithm").unwrap_or("MD5"));
    let algorithms = [("MD5", Algorithm::Md5), ("SHA", Algorithm::Sha1), ("SHA-256", Algorithm::Sha256)];
    let (_, algorithm) = algorithms.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
    let hash = |parts: &[&str]| algorithm.of(parts.join(":").as_bytes());
    let (secret, request) = (hash(&[user, realm, password]), hash(&[method, uri]));
    let (response, counted) = match part("qop") {
        None => (hash(&[&secret, nonce, &request]), String::new()),
        Some(_) => (
            hash(&[&secret, nonce, "00000001", own_nonce, "auth", &request]),
            format!(", qop=auth, nc=00000001, cnonce=\"{own_nonce}\""),
        ),
    };
    let opaque = part("opaque").map(|opaque| format!(", opaque=\"{opaque}\"")).unwrap_or_default();
    Some(format!(
        "Digest username=\"{user}\", realm=\"{realm}\", nonce=\"{nonce}\", uri=\"{uri}\", response=\"{response}\", \
         algorithm={name}{opaque}{counted}"
    ))
}

/// The cookies that one task's redirects have set.
#[derive(Default)]
pub struct Cookies(Vec<Cookie>);

struct Cookie {
    host: String,
    path: String,
    name: String,
    value: String,
}

impl Cookies {
    pub fn store(&mut self, url: &Url, headers: &Headers) {
        for header in headers.all("set-cookie") {
            let Some((name, value)) = header.split(';').next().and_then(|pair| pair.split_once('=')) else { continue };
            let path = header_parameter(header, "path").unwrap_or_else(|| pycompat::path::dirname(url.path()));
            self.0.retain(|cookie| cookie.name != name.trim());
            self.0.push(Cookie {
                host: url.host().into(),
                path: path.into(),
                name: name.trim().into(),
                value: value.trim().into(),
            });
        }
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|cookie| (cookie.name.as_str(), cookie.value.as_str()))
    }

    /// As a `Cookie` header: those for `url`, or all of them.
    pub fn line(&self, url: Option<&Url>) -> String {
        let applies =
            |cookie: &&Cookie| url.is_none_or(|url| url.host() == cookie.host && url.path().starts_with(&cookie.path));
        self.0
            .iter()
            .filter(applies)
            .map(|cookie| format!("{}={}", cookie.name, cookie.value))
            .collect::<Vec<_>>()
            .join("; ")
    }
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
            ["response", "nonce", "opaque"].map(|name| header_parameter(&header, name).unwrap()),
            [&expected, "n1", "o"]
        );
    }
}
