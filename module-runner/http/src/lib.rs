//! The HTTP client behind `uri`, `get_url`, `unarchive` and the `url` lookup.
//!
//! It follows Python's urllib, and words errors as that does.

mod identity;
mod response;
mod tls;
mod transport;
mod url;
pub mod wire;

use std::time::Duration;

use identity::{Cookies, Credentials};
pub use identity::{basic, header_parameter};
use pycompat::{json, netrc};
pub use response::HttpResponse;
use sdk::prelude::*;
use sdk::system::Time;
pub use url::Url;
use wire::{Head, Headers};

const REDIRECT_LIMIT: usize = 10;
/// For a time in UTC.
pub const DATE_FORMAT: &str = "%a, %d %b %Y %H:%M:%S GMT";

params! {
    HttpOptions {
        /// The `User-Agent` header.
        http_agent: String = "ansible-httpget",
        /// Whether the `http_proxy`, `https_proxy` and `no_proxy` variables of the environment count.
        use_proxy: bool = true,
        /// Whether the server's certificate must be trusted and must bear its name.
        validate_certs: bool = true,
        /// Send the password with the first request, instead of waiting to be asked for it.
        force_basic_auth: bool = false,
        /// A PEM file with the certificate to present. It may hold the key too.
        client_cert: Option<Path>,
        /// A PEM file with the key of `client_cert`.
        client_key: Option<Path>,
        /// The TLS 1.2 cipher suites to offer, by their OpenSSL names.
        ciphers: Option<Vec<String>>,
        /// Whether a body that the server gzipped for the transfer is unpacked.
        decompress: bool = true,
        /// Headers that are not sent again after a redirect.
        unredirected_headers: Vec<String> = [],
        /// Whether a password is looked for in ~/.netrc.
        use_netrc: bool = true,
    }
    refuse { use_gssapi: bool = false => "it needs the host's Kerberos libraries, which a static program cannot load." }
}

choices! {
    Redirects { All = "all", No = "no", None = "none", Safe = "safe", Urllib2 = "urllib2", Yes = "yes" }
}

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
    pub fn send(mut self, target: &Target, url: &str) -> Result<HttpResponse> {
        let mut url = Url::parse(url).ok_or_else(|| failure!("unknown url type: '{url}'").parameter("url"))?;
        if url.scheme == "file" {
            return HttpResponse::of_file(target, url);
        }
        let (home, mut cookies) = (url.clone(), Cookies::default());
        let credentials = self.credentials.take().or(url.credentials.take());
        let from_netrc =
            || netrc::login(&target.peek(&target.expand_user(target.env("NETRC").unwrap_or("~/.netrc")))?, url.host());
        let mut authorization = match &credentials {
            Some(credentials) => self.options.force_basic_auth.then(|| identity::basic(credentials)),
            None => self.options.use_netrc.then(from_netrc).flatten().as_ref().map(identity::basic),
        };
        let (mut redirects, mut challenged) = (0, false);
        loop {
            target.keep_going()?;
            let mut headers = self.headers.clone();
            // The password is for the host that the task named, wherever that redirects to.
            let is_home = url.may_get_password_of(&home);
            if !is_home {
                headers.remove("Authorization");
                headers.remove("Cookie");
            } else if let Some(value) = &authorization {
                headers.set_default("Authorization", value);
            }
            let cookie_line = cookies.line(Some(&url));
            if !cookie_line.is_empty() {
                headers.set_default("Cookie", cookie_line);
            }
            let (Head { status, mut reason, headers }, body) = self.exchange(target, &url, headers)?;
            cookies.store(&url, &headers);

            if let (401, false, Some(credentials)) = (status, challenged || !is_home, &credentials)
                && let Some(answer) = identity::answer(&headers, credentials, self.method, &url)
            {
                (authorization, challenged) = (Some(answer), true);
                continue;
            }
            match headers
                .get("location")
                .and_then(|location| url.join(location))
                .filter(|next| self.follows(status, next))
            {
                Some(next) if redirects < REDIRECT_LIMIT => {
                    self.redirect(status);
                    let unredirected = &self.options.unredirected_headers;
                    if challenged || unredirected.iter().any(|name| name.eq_ignore_ascii_case("authorization")) {
                        authorization = None;
                    }
                    (url, redirects, challenged) = (next, redirects + 1, false);
                    continue;
                }
                Some(_) => {
                    reason = format!(
                        "The HTTP server returned a redirect error that would lead to an infinite loop.\nThe last 30x error message was:\n{reason}"
                    )
                }
                None => {}
            }
            let gzipped = self.options.decompress
                && self.method != "HEAD"
                && headers.get("content-encoding").is_some_and(|name| name.eq_ignore_ascii_case("gzip"));
            let body = if gzipped && !matches!(status, 204 | 304) {
                Box::new(flate2::read::MultiGzDecoder::new(body))
            } else {
                body
            };
            return Ok(HttpResponse { status, reason, headers, url, cookies, body });
        }
    }

    fn follows(&self, status: u16, next: &Url) -> bool {
        let is_safe = matches!(self.method, "GET" | "HEAD");
        let allowed = match self.redirects {
            Redirects::All | Redirects::Yes => true,
            Redirects::No | Redirects::None => false,
            Redirects::Safe => is_safe,
            Redirects::Urllib2 => is_safe || (self.method == "POST" && status <= 303),
        };
        allowed && matches!(status, 301 | 302 | 303 | 307 | 308) && matches!(next.scheme.as_str(), "http" | "https")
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
