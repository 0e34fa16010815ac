//! The cookies that one task's answers have set, which its redirects send back.

use std::cmp::Reverse;
use std::net::IpAddr;

use chrono::NaiveDateTime;
use sdk::system::Time;

use super::url::Url;
use super::wire::Headers;

/// In Python's order: those of one domain together, and within that those of one path.
#[derive(Default)]
pub struct Cookies(Vec<Cookie>);

struct Cookie {
    /// A leading dot takes in the names below it.
    domain: String,
    path: String,
    name: String,
    value: Option<String>,
    needs_tls: bool,
    expires: Option<i64>,
}

impl Cookie {
    /// `None` for one that is malformed, or that this server may not set.
    fn parse(header: &str, url: &Url) -> Option<Self> {
        let mut pairs = header.split(';').map(|pair| match pair.split_once('=') {
            Some((name, value)) => (name.trim(), Some(value.trim())),
            None => (pair.trim(), None),
        });
        let (name, value) = pairs.next().filter(|(name, _)| !name.is_empty())?;
        let attribute = |wanted: &str| {
            let (_, value) = pairs.clone().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
            Some(value.unwrap_or_default().trim_matches('"'))
        };
        let host = url.host().to_lowercase();
        let domain = match attribute("domain").map(|domain| domain.trim_start_matches('.')) {
            None | Some("") => host,
            Some(domain) => {
                let domain = format!(".{}", domain.to_lowercase());
                let is_parent = domain[1..].contains('.') && host.parse::<IpAddr>().is_err() && host.ends_with(&domain);
                (is_parent || host == domain[1..]).then_some(domain)?
            }
        };
        let folder = url.path().rsplit_once('/').map(|(folder, _)| folder).filter(|folder| !folder.is_empty());
        Some(Self {
            domain,
            path: attribute("path").filter(|path| !path.is_empty()).or(folder).unwrap_or("/").into(),
            name: name.into(),
            value: value.map(String::from),
            needs_tls: attribute("secure").is_some(),
            expires: match attribute("max-age") {
                Some(seconds) => Some(Time::now().seconds.saturating_add(seconds.parse().ok()?)),
                None => attribute("expires").and_then(timestamp),
            },
        })
    }

    fn has_ended(&self) -> bool {
        self.expires.is_some_and(|time| time <= Time::now().seconds)
    }

    fn is_for(&self, url: &Url) -> bool {
        let host = url.host().to_lowercase();
        let is_in_domain = self.domain.starts_with('.') && format!(".{host}").ends_with(&self.domain);
        let rest = url.path().strip_prefix(&self.path);
        (host == self.domain || is_in_domain)
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || self.path.ends_with('/'))
            && (url.scheme == "https" || !self.needs_tls)
            && !self.has_ended()
    }
}

/// Servers write `Fri, 01 Jan 2100 00:00:01 GMT`, also with dashes or with a year of two digits.
fn timestamp(date: &str) -> Option<i64> {
    let date = date.rsplit(',').next()?.trim().replace('-', " ");
    let parse = |format| NaiveDateTime::parse_and_remainder(&date, format).ok();
    let (time, _zone) = ["%d %b %y %H:%M:%S", "%d %b %Y %H:%M:%S"].into_iter().find_map(parse)?;
    Some(time.and_utc().timestamp())
}

impl Cookies {
    pub(crate) fn store(&mut self, url: &Url, headers: &Headers) {
        for cookie in headers.all("set-cookie").filter_map(|header| Cookie::parse(header, url)) {
            let shares_domain = |other: &Cookie| other.domain == cookie.domain;
            let shares_path = |other: &Cookie| shares_domain(other) && other.path == cookie.path;
            let all = &mut self.0;
            if let Some(index) = all.iter().position(|other| shares_path(other) && other.name == cookie.name) {
                all[index] = cookie;
            } else {
                let neighbour = all.iter().rposition(shares_path).or_else(|| all.iter().rposition(shares_domain));
                all.insert(neighbour.map_or(all.len(), |index| index + 1), cookie);
            }
            all.retain(|cookie| !cookie.has_ended());
        }
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.0.iter().map(|cookie| (cookie.name.as_str(), cookie.value.as_deref()))
    }

    /// The `Cookie` header for `url`, with the longest paths first.
    pub(crate) fn header_for(&self, url: &Url) -> Option<String> {
        let mut cookies = Vec::from_iter(self.0.iter().filter(|cookie| cookie.is_for(url)));
        cookies.sort_by_key(|cookie| Reverse(cookie.path.len()));
        let pair = |cookie: &&Cookie| match &cookie.value {
            Some(value) => format!("{}={value}", cookie.name),
            None => cookie.name.clone(),
        };
        (!cookies.is_empty()).then(|| Vec::from_iter(cookies.iter().map(pair)).join("; "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_goes_only_where_its_server_may_send_it() {
        let set = [
            "own=1",
            "wide=1; Domain=Corp.test",
            "tls=1; Domain=.corp.test; Secure",
            "all=1; Domain=test",
            "foreign=1; Domain=rp.test",
        ];
        let mut cookies = Cookies::default();
        let headers = Headers(set.map(|cookie| ("Set-Cookie".into(), cookie.into())).into());
        cookies.store(&Url::parse("https://login.corp.test/in").unwrap(), &headers);
        let sent = |url| cookies.header_for(&Url::parse(url).unwrap()).unwrap_or_default();
        assert_eq!(sent("https://LOGIN.corp.test/"), "own=1; wide=1; tls=1");
        assert_eq!(sent("http://corp.test/x"), "wide=1");
        assert_eq!([sent("https://evilcorp.test/"), sent("https://rp.test/")], ["", ""]);
    }
}
