//! URLs, taken apart without being normalised: the path goes out as the author wrote it.

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use pycompat::url::{UrlParts, unquote};

use super::error::{ErrorKind, HttpError, HttpResult};
use super::wire::latin1_bytes;

const NOT_IN_A_PATH: &AsciiSet = &CONTROLS.add(b' ');
const LONGEST_LABEL: usize = 63;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url {
    pub scheme: String,
    pub credentials: Option<(String, String)>,
    /// The host and the port, as written.
    pub authority: String,
    /// The path and the query.
    pub resource: String,
}

impl Url {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().split('#').next()?;
        // A password may hold a lone bracket, which must not be taken for half of an IPv6 address.
        let parts = UrlParts::split_unchecked(text);
        let after_scheme = text.get(parts.scheme.len()..)?.strip_prefix(':')?;
        let resource = match after_scheme.strip_prefix("//") {
            Some(rest) => rest.strip_prefix(parts.netloc)?,
            None if parts.scheme == "file" && after_scheme.starts_with('/') => after_scheme,
            None => return None,
        };
        let (user, password) = parts.credentials();
        Some(Self {
            credentials: user.map(|user| (unquote(user), unquote(password.unwrap_or_default()))),
            authority: parts.netloc.rsplit('@').next()?.into(),
            resource: if resource.starts_with('/') { resource.into() } else { format!("/{resource}") },
            scheme: parts.scheme,
        })
    }

    fn parts(&self) -> UrlParts<'_> {
        UrlParts { scheme: self.scheme.clone(), netloc: &self.authority, path: self.path(), query: "", fragment: "" }
    }

    pub fn host(&self) -> &str {
        self.parts().host_and_port().0
    }

    pub fn port(&self) -> Option<u16> {
        Some(self.parts().port().ok()?.unwrap_or(self.default_port()))
    }

    fn default_port(&self) -> u16 {
        match self.scheme.as_str() {
            "https" => 443,
            "ftp" => 21,
            _ => 80,
        }
    }

    /// Whether the scheme, the host and the port are the same, however they are written.
    pub fn has_origin_of(&self, other: &Self) -> bool {
        self.scheme == other.scheme && self.host().eq_ignore_ascii_case(other.host()) && self.port() == other.port()
    }

    /// Whether a password that is meant for `home` may go here: to the same server, and not in clear if that has TLS.
    pub fn may_get_password_of(&self, home: &Self) -> bool {
        let has_default_port = |url: &Self| url.port() == Some(url.default_port());
        let is_upgrade = (home.scheme.as_str(), self.scheme.as_str()) == ("http", "https")
            && self.host().eq_ignore_ascii_case(home.host())
            && (self.port() == home.port() || (has_default_port(self) && has_default_port(home)));
        self.has_origin_of(home) || is_upgrade
    }

    /// As it is sent: an international name in Punycode, and other such letters escaped. The name follows IDNA 2003, as
    /// Python's does; the idna crate has the later rules, by which a name with ß is another host.
    pub(crate) fn in_ascii(&self) -> HttpResult<Self> {
        let mut url = self.clone();
        if !self.resource.is_ascii() {
            let bytes = pycompat::bytes::encode(&self.resource);
            url.resource = percent_encode(&bytes, &AsciiSet::EMPTY).to_string();
        }
        let name = unquote(self.host());
        if !name.is_ascii() && !name.contains(':') {
            let encode = |label: &str| match stringprep::nameprep(label).ok()? {
                label if label.is_ascii() => Some(label.into_owned()),
                label if label.chars().count() < LONGEST_LABEL => {
                    Some(format!("xn--{}", punycode::encode(&label).ok()?))
                }
                _ => None,
            };
            let labels: Option<Vec<_>> = name.split(['.', '。', '．', '｡']).map(encode).collect();
            let is_plain =
                |host: &String| host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
            let host = labels.map(|labels| labels.join(".")).filter(is_plain).ok_or_else(|| {
                HttpError::new(
                    ErrorKind::Invalid,
                    format!("encoding with 'idna' codec failed: '{name}' is no host name"),
                )
            })?;
            url.authority = self.authority.replacen(self.host(), &host, 1);
        }
        Ok(url)
    }

    pub fn path(&self) -> &str {
        self.resource.split('?').next().unwrap_or_default()
    }

    /// Where a `Location` header leads.
    pub fn join(&self, location: &str) -> Option<Self> {
        let location = percent_encode(&latin1_bytes(location), NOT_IN_A_PATH).to_string();
        Self::parse(&self.parts().join(&location).ok()?)
    }
}

/// Without the credentials.
impl std::fmt::Display for Url {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}://{}{}", self.scheme, self.authority, self.resource)
    }
}

#[cfg(test)]
mod tests {
    use super::Url;

    #[test]
    fn a_url_has_its_parts() {
        let url = Url::parse("HTTPS://me:p%40ss@[::1]:8443?q=a/b#top").unwrap();
        assert_eq!((url.host(), url.port(), url.resource.as_str()), ("::1", Some(8443), "/?q=a/b"));
        assert_eq!(url.credentials, Some(("me".into(), "p@ss".into())));
        assert_eq!(Url::parse("http://[::1]/").unwrap().port(), Some(80));
        let proxy = Url::parse("http://u:p[w@proxy:3128").unwrap();
        assert_eq!((proxy.host(), proxy.credentials.clone()), ("proxy", Some(("u".into(), "p[w".into()))));
        assert_eq!(Url::parse("file:/etc/motd").unwrap().path(), "/etc/motd");
        assert_eq!(Url::parse("proxy:3128"), None);
    }

    #[test]
    fn a_location_may_be_relative() {
        let base = Url::parse("http://a/b/c?x").unwrap();
        let joined =
            ["../d/", "e f?to=http://z", "//g/", "?y"].map(|location| base.join(location).unwrap().to_string());
        assert_eq!(joined, ["http://a/d/", "http://a/b/e%20f?to=http://z", "http://g/", "http://a/b/c?y"]);
    }

    #[test]
    fn an_international_name_is_encoded_as_python_does() {
        let on_wire = |url| Url::parse(url).unwrap().in_ascii().map(|url| url.to_string());
        assert_eq!(on_wire("http://Bücher.straße。test:81/é").unwrap(), "http://xn--bcher-kva.strasse.test:81/%C3%A9");
        assert_eq!(on_wire("http://%D0%BF%D1%80%D0%B8%D0%BC%D0%B5%D1%80/").unwrap(), "http://xn--e1afmkfd/");
        assert!(on_wire("http://good.test／é.test/").unwrap_err().reason.contains("is no host name"));
    }

    #[test]
    fn a_password_stays_with_its_server_and_with_tls() {
        let may = |home, next| Url::parse(next).unwrap().may_get_password_of(&Url::parse(home).unwrap());
        assert!(may("http://a/x", "https://a/y") && may("https://a/x", "https://a/y"));
        assert!(may("https://a/", "https://A:443/") && may("http://a:80/", "https://a/"));
        assert!(
            !may("https://a/x", "http://a/x")
                && !may("https://a/x", "https://b/x")
                && !may("http://a/", "http://a:81/")
        );
    }
}
