//! The HTTP client behind `uri`, `get_url`, `unarchive`, the `url` lookup and Galaxy.
//!
//! It follows Python's urllib, and words errors as that does.

mod cookies;
mod error;
mod ftp;
mod identity;
mod options;
mod proxy;
mod response;
mod tls;
mod transport;
mod trust;
mod url;
pub mod wire;

use std::io::{self, Read};
use std::time::Duration;

use cookies::Cookies;
pub use error::{ErrorKind, HttpError, HttpResult};
use identity::Credentials;
pub use identity::basic;
pub use options::{HttpOptions, Redirects};
use pycompat::{json, netrc};
pub use response::HttpResponse;
use sdk::prelude::*;
use sdk::system::Time;
pub use tls::private_key;
pub use url::Url;
pub use wire::header_parameter;
use wire::{Head, Headers, Pool};

/// So much of a redirect's body is read to keep its connection.
const DRAIN_LIMIT: u64 = 64 << 10;
const REDIRECT_LIMIT: usize = 10;
/// For a time in UTC.
pub const DATE_FORMAT: &str = "%a, %d %b %Y %H:%M:%S GMT";

#[derive(Clone, Copy)]
pub enum HttpBody<'r> {
    Bytes(&'r [u8]),
    File(&'r str),
}

#[derive(Clone)]
pub struct HttpRequest<'r> {
    pub options: &'r HttpOptions,
    pub method: &'r str,
    pub headers: Headers,
    pub body: Option<HttpBody<'r>>,
    pub timeout: Duration,
    pub credentials: Option<Credentials>,
    pub redirects: Redirects,
    pub ca_path: Option<&'r str>,
    pub unix_socket: Option<&'r str>,
    /// Without one, the connection is closed. Requests that share one must have the same options.
    pub pool: Option<&'r Pool>,
}

impl<'r> HttpRequest<'r> {
    pub fn get(options: &'r HttpOptions, timeout: i64, headers: Option<&JsonMap>) -> Self {
        let headers =
            Headers(headers.into_iter().flatten().map(|(name, value)| (name.clone(), json::to_str(value))).collect());
        let timeout = Duration::from_secs(timeout.clamp(1, i32::MAX.into()) as u64);
        Self {
            options,
            method: "GET",
            headers,
            body: None,
            timeout,
            credentials: None,
            redirects: Redirects::Urllib2,
            ca_path: None,
            unix_socket: None,
            pool: None,
        }
    }

    pub fn log_in(self, user: Option<&str>, password: Option<&str>) -> Self {
        let user = user.filter(|user| !user.is_empty());
        Self { credentials: user.map(|user| (user.into(), password.unwrap_or_default().into())), ..self }
    }

    /// When forced, bypasses any cache. Otherwise it asks only for something newer than the local file.
    pub fn refresh(mut self, force: bool, present: Option<Time>) -> Self {
        match present.and_then(|time| chrono::DateTime::from_timestamp(time.seconds, 0)) {
            _ if force => self.headers.set_default("Cache-Control", "no-cache"),
            Some(time) => self.headers.set_default("If-Modified-Since", time.format(DATE_FORMAT).to_string()),
            None => {}
        }
        self
    }

    /// Returns the response whatever its status. It fails only if there is none.
    pub fn send(mut self, target: &Target, url: &str) -> HttpResult<HttpResponse> {
        let unknown = || HttpError::new(ErrorKind::Invalid, format!("unknown url type: '{url}'"));
        let mut url = Url::parse(url).ok_or_else(unknown)?;
        if url.scheme == "file" {
            return HttpResponse::of_file(target, url);
        }
        let (home, mut cookies) = (url.in_ascii()?, Cookies::default());
        let credentials = self.credentials.take().or(url.credentials.clone());
        let from_netrc =
            || netrc::login(&target.peek(&target.expand_user(target.env("NETRC").unwrap_or("~/.netrc")))?, url.host());
        let mut authorization = match &credentials {
            Some(credentials) => self.options.force_basic_auth.then(|| identity::basic(credentials)),
            None => self.options.use_netrc.then(from_netrc).flatten().as_ref().map(identity::basic),
        };
        let (mut redirects, mut challenged) = (0, false);
        loop {
            target.keep_going().map_err(|stop| HttpError::new(ErrorKind::Invalid, stop.message()))?;
            let (mut headers, on_wire) = (self.headers.clone(), url.in_ascii()?);
            // The password is for the host that the task named, wherever that redirects to.
            let is_home = on_wire.may_get_password_of(&home);
            if !is_home {
                headers.remove("Authorization");
                headers.remove("Cookie");
            } else if let Some(value) = &authorization {
                headers.set("Authorization", value);
            }
            if let Some(line) = cookies.header_for(&on_wire) {
                headers.set_default("Cookie", line);
            }
            let (mut head, mut body) = self.exchange(target, &on_wire, headers)?;
            cookies.store(&on_wire, &head.headers);

            if let (401, true, Some(credentials)) = (head.status, is_home, &credentials)
                && let Some(answer) = identity::answer(&head.headers, credentials, self.method, &on_wire)
            {
                // A wrong password is tried only once, so that it does not lock the account.
                if !challenged {
                    (authorization, challenged) = (Some(answer), true);
                    continue;
                }
                if answer.starts_with("Digest") {
                    head.reason = "digest auth failed".into();
                }
            }
            if let Some(next) = self.redirection(&url, &mut head, redirects) {
                if self.pool.is_some() {
                    _ = io::copy(&mut body.take(DRAIN_LIMIT), &mut io::sink());
                }
                self.redirect(head.status);
                let unredirected = &self.options.unredirected_headers;
                if challenged || unredirected.iter().any(|name| name.eq_ignore_ascii_case("authorization")) {
                    authorization = None;
                }
                (url, redirects, challenged) = (next, redirects + 1, false);
                continue;
            }
            let Head { status, reason, headers } = head;
            let gzipped = headers.get("content-encoding").is_some_and(|name| name.eq_ignore_ascii_case("gzip"));
            if gzipped && self.options.decompress && self.method != "HEAD" && !matches!(status, 204 | 304) {
                body = Box::new(flate2::read::MultiGzDecoder::new(body));
            }
            url.credentials = None;
            return Ok(HttpResponse { status, reason, headers, url, cookies, body });
        }
    }

    /// Where to ask next. Where a redirect is refused, the answer's reason says why.
    fn redirection(&self, url: &Url, head: &mut Head, redirects: usize) -> Option<Url> {
        let is_safe = matches!(self.method, "GET" | "HEAD");
        let allowed = match self.redirects {
            Redirects::All | Redirects::Yes => true,
            Redirects::No | Redirects::None => false,
            Redirects::Safe => is_safe,
            Redirects::Urllib2 => is_safe || (self.method == "POST" && head.status <= 303),
        };
        let next = url.join(head.headers.get("location").or(head.headers.get("uri"))?)?;
        if !allowed || !matches!(head.status, 301 | 302 | 303 | 307 | 308) {
            return None;
        }
        if !matches!(next.scheme.as_str(), "http" | "https" | "ftp") {
            head.reason += &format!(" - Redirection to url '{next}' is not allowed");
            return None;
        }
        if redirects >= REDIRECT_LIMIT {
            let circle = "The HTTP server returned a redirect error that would lead to an infinite loop.";
            head.reason = format!("{circle}\nThe last 30x error message was:\n{}", head.reason);
            return None;
        }
        Some(next)
    }

    /// Becomes the request that follows a redirect.
    fn redirect(&mut self, status: u16) {
        for name in &self.options.unredirected_headers {
            self.headers.remove(name);
        }
        if status <= 303 {
            self.body = None;
            for name in ["content-length", "content-type", "transfer-encoding"] {
                self.headers.remove(name);
            }
            if self.method == "POST" || (status != 301 && self.method != "HEAD") {
                self.method = "GET";
            }
        }
    }
}
