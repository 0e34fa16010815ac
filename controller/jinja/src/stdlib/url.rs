//! URLs in their parts, as Python's `urllib.parse` sees them.

use base::diagnostic::{Diagnostic, Result};

pub struct Url<'a> {
    pub scheme: String,
    pub netloc: &'a str,
    pub path: &'a str,
    pub query: &'a str,
    pub fragment: &'a str,
}

impl<'a> Url<'a> {
    pub fn split(text: &'a str) -> Result<Self> {
        let text = text.trim_start_matches(|character| character <= ' ');
        let is_scheme = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        let (scheme, rest) = text.split_once(':').filter(|(name, _)| is_scheme(name)).unwrap_or(("", text));
        let (netloc, rest) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len())),
            None => ("", rest),
        };
        if netloc.contains('[') != netloc.contains(']') {
            return Err(Diagnostic::new("Invalid IPv6 URL"));
        }
        let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        Ok(Self { scheme: scheme.to_lowercase(), netloc, path, query, fragment })
    }

    /// Where a link or a `Location` header leads from here.
    pub fn join(&self, location: &str) -> Result<String> {
        let Self { scheme, netloc, path, .. } = self;
        Ok(match location {
            _ if !Url::split(location)?.scheme.is_empty() => location.into(),
            _ if location.starts_with("//") => format!("{scheme}:{location}"),
            _ if location.starts_with('/') => format!("{scheme}://{netloc}{location}"),
            _ if location.starts_with('?') => format!("{scheme}://{netloc}{path}{location}"),
            _ => format!("{scheme}://{netloc}{}/{location}", path.rsplit_once('/').map_or("", |(folder, _)| folder)),
        })
    }

    /// The user's name and password.
    pub fn credentials(&self) -> (Option<&'a str>, Option<&'a str>) {
        let Some((both, _)) = self.netloc.rsplit_once('@') else { return (None, None) };
        both.split_once(':').map_or((Some(both), None), |(name, password)| (Some(name), Some(password)))
    }

    fn host_and_port(&self) -> (&'a str, &'a str) {
        let place = self.netloc.rsplit('@').next().unwrap_or_default();
        match place.split_once('[').and_then(|(_, inner)| inner.split_once(']')) {
            Some((host, rest)) => (host, rest.split_once(':').map_or("", |(_, port)| port)),
            None => place.split_once(':').unwrap_or((place, "")),
        }
    }

    pub fn hostname(&self) -> Option<String> {
        Some(self.host_and_port().0.to_lowercase()).filter(|host| !host.is_empty())
    }

    pub fn port(&self) -> Result<Option<u16>> {
        match self.host_and_port().1 {
            "" => Ok(None),
            port if port.bytes().all(|byte| byte.is_ascii_digit()) => {
                port.parse().map(Some).map_err(|_| Diagnostic::new("Port out of range 0-65535"))
            }
            port => Err(Diagnostic::new(format!("Port could not be cast to integer value as '{port}'"))),
        }
    }
}
