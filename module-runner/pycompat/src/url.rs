//! Python's `urllib.parse`: URLs in their parts, and quoting. The `url` crate would normalise what it takes apart.

use percent_encoding::{percent_decode_str, percent_encode_byte};

use crate::path;

/// Escapes all but letters, digits, `_.-~` and `safe`.
pub fn quote(text: &str, safe: &[u8]) -> String {
    let mut quoted = String::new();
    for byte in text.bytes() {
        match byte.is_ascii_alphanumeric() || b"_.-~".contains(&byte) || safe.contains(&byte) {
            true => quoted.push(byte.into()),
            false => quoted.push_str(percent_encode_byte(byte)),
        }
    }
    quoted
}

/// For a query or a form, where `+` stands for a space.
pub fn quote_plus(text: &str) -> String {
    quote(text, b" ").replace(' ', "+")
}

pub fn unquote(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

pub struct UrlParts<'a> {
    pub scheme: String,
    pub netloc: &'a str,
    pub path: &'a str,
    pub query: &'a str,
    pub fragment: &'a str,
}

impl<'a> UrlParts<'a> {
    pub fn split(text: &'a str) -> Result<Self, String> {
        let parts = Self::split_unchecked(text);
        if parts.netloc.contains('[') != parts.netloc.contains(']') {
            return Err("Invalid IPv6 URL".to_owned());
        }
        Ok(parts)
    }

    /// Also takes what Python refuses: a bracket without its partner.
    pub fn split_unchecked(text: &'a str) -> Self {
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
        let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        Self { scheme: scheme.to_lowercase(), netloc, path, query, fragment }
    }

    /// Where a link or a `Location` header leads from here.
    pub fn join(&self, location: &str) -> Result<String, String> {
        let (Self { scheme, netloc, .. }, to) = (self, UrlParts::split(location)?);
        if !to.scheme.is_empty() {
            return Ok(location.into());
        } else if location.starts_with("//") {
            return Ok(format!("{scheme}:{location}"));
        }
        let (path, rest) = location.split_at(location.find(['?', '#']).unwrap_or(location.len()));
        let path = match path {
            "" => self.path.into(),
            _ if path.starts_with('/') => path.into(),
            _ => {
                let folder = self.path.rsplit_once('/').map_or("", |(folder, _)| folder);
                let resolved = path::normpath(&format!("{folder}/{path}"));
                if path.ends_with('/') { path::join(&resolved, "") } else { resolved }
            }
        };
        Ok(format!("{scheme}://{netloc}{path}{rest}"))
    }

    /// The user's name and password.
    pub fn credentials(&self) -> (Option<&'a str>, Option<&'a str>) {
        let Some((both, _)) = self.netloc.rsplit_once('@') else { return (None, None) };
        both.split_once(':').map_or((Some(both), None), |(name, password)| (Some(name), Some(password)))
    }

    /// As they are written, but for the brackets around an IPv6 address.
    pub fn host_and_port(&self) -> (&'a str, &'a str) {
        let place = self.netloc.rsplit('@').next().unwrap_or_default();
        match place.split_once('[').and_then(|(_, inner)| inner.split_once(']')) {
            Some((host, rest)) => (host, rest.split_once(':').map_or("", |(_, port)| port)),
            None => place.split_once(':').unwrap_or((place, "")),
        }
    }

    pub fn hostname(&self) -> Option<String> {
        Some(self.host_and_port().0.to_lowercase()).filter(|host| !host.is_empty())
    }

    pub fn port(&self) -> Result<Option<u16>, String> {
        match self.host_and_port().1 {
            "" => Ok(None),
            port if port.bytes().all(|byte| byte.is_ascii_digit()) => {
                port.parse().map(Some).map_err(|_| "Port out of range 0-65535".to_owned())
            }
            port => Err(format!("Port could not be cast to integer value as '{port}'")),
        }
    }
}
