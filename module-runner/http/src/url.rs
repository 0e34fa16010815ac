//! URLs, taken apart without being normalised: the path goes out as the author wrote it.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use pycompat::path::normpath;
use pycompat::url::unquote;

const NOT_IN_A_PATH: &AsciiSet = &CONTROLS.add(b' ');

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
        let (scheme, rest) = text.trim().split('#').next()?.split_once("://")?;
        let (authority, resource) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (login, authority) =
            authority.rsplit_once('@').map_or((None, authority), |(login, host)| (Some(login), host));
        let credentials = login.map(|login| login.split_once(':').unwrap_or((login, "")));
        scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()).then(|| Self {
            scheme: scheme.to_lowercase(),
            credentials: credentials.map(|(user, password)| (unquote(user), unquote(password))),
            authority: authority.into(),
            resource: if resource.starts_with('/') { resource.into() } else { format!("/{resource}") },
        })
    }

    fn split_authority(&self) -> (&str, &str) {
        self.authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((&self.authority, ""))
    }

    pub fn host(&self) -> &str {
        self.split_authority().0.trim_matches(['[', ']'])
    }

    pub fn port(&self) -> Option<u16> {
        match self.split_authority().1 {
            "" => Some(if self.scheme == "https" { 443 } else { 80 }),
            port => port.parse().ok(),
        }
    }

    pub fn path(&self) -> &str {
        self.resource.split('?').next().unwrap_or_default()
    }

    /// Where a `Location` header leads.
    pub fn join(&self, location: &str) -> Option<Self> {
        let location = utf8_percent_encode(location, NOT_IN_A_PATH).to_string();
        if let Some(rest) = location.strip_prefix("//") {
            return Self::parse(&format!("{}://{rest}", self.scheme));
        }
        Self::parse(&location).or_else(|| {
            let location = location.split('#').next()?;
            let (path, query) = location.split_at(location.find('?').unwrap_or(location.len()));
            let path = match path {
                "" => self.path().into(),
                _ if path.starts_with('/') => path.into(),
                _ => {
                    let resolved = normpath(&format!("{}/{path}", self.path().rsplit_once('/')?.0));
                    if path.ends_with('/') { pycompat::path::join(&resolved, "") } else { resolved }
                }
            };
            Some(Self { resource: path + query, ..self.clone() })
        })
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
    }

    #[test]
    fn a_location_may_be_relative() {
        let base = Url::parse("http://a/b/c?x").unwrap();
        let joined =
            ["../d/", "e f?to=http://z", "//g/", "?y"].map(|location| base.join(location).unwrap().to_string());
        assert_eq!(joined, ["http://a/d/", "http://a/b/e%20f?to=http://z", "http://g/", "http://a/b/c?y"]);
    }
}
