//! The HTTP client behind `uri`, `get_url` and `unarchive`. It follows Python's urllib, and words errors as that does.

mod identity;
mod tls;
mod url;
pub mod wire;

use std::io::{self, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use identity::{Cookies, Credentials};
pub use identity::{basic, header_parameter};
pub use url::Url;
use wire::{Head, Headers, Stream};

use crate::prelude::*;
use crate::python::url::unquote;
use crate::python::{json, netrc};
use crate::system::Time;

const REDIRECT_LIMIT: usize = 10;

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
pub enum Body<'r> {
    Bytes(&'r [u8]),
    File(&'r str),
}

#[derive(Clone)]
pub struct Request<'r> {
    pub options: &'r HttpOptions,
    pub method: &'r str,
    pub headers: Headers,
    pub body: Option<Body<'r>>,
    pub timeout: Duration,
    pub credentials: Option<Credentials>,
    pub redirects: Redirects,
    pub ca_path: Option<&'r str>,
    pub unix_socket: Option<&'r str>,
}

pub struct Response {
    /// 0 for a `file:` URL.
    pub status: u16,
    pub reason: String,
    pub headers: Headers,
    /// Where the redirects ended.
    pub url: Url,
    pub cookies: Cookies,
    body: Box<dyn Read>,
}

impl<'r> Request<'r> {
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

    /// Asks past any cache when forced, and otherwise only for something newer than what is there.
    pub fn refresh(mut self, force: bool, present: Option<Time>) -> Self {
        match present.and_then(|time| chrono::DateTime::from_timestamp(time.seconds, 0)) {
            _ if force => self.headers.set_default("Cache-Control", "no-cache"),
            Some(time) => {
                self.headers.set_default("If-Modified-Since", time.format("%a, %d %b %Y %H:%M:%S GMT").to_string())
            }
            None => {}
        }
        self
    }

    /// Any status is an answer. The failure is for when there is none.
    pub fn send(mut self, target: &Target, url: &str) -> Result<Response> {
        let mut url = Url::parse(url).ok_or_else(|| failure!("unknown url type: '{url}'").parameter("url"))?;
        if url.scheme == "file" {
            return open_file(target, url);
        }
        let (home, mut cookies) = (url.authority.clone(), Cookies::default());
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
            authorization
                .iter()
                .filter(|_| url.authority == home)
                .for_each(|value| headers.set_default("Authorization", value));
            Some(cookies.line(Some(&url)))
                .into_iter()
                .filter(|line| !line.is_empty())
                .for_each(|line| headers.set_default("Cookie", line));
            let (Head { status, mut reason, headers }, body) = self.exchange(target, &url, headers)?;
            cookies.store(&url, &headers);

            if let (401, false, Some(credentials)) = (status, challenged || url.authority != home, &credentials)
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
                    self.turn(status);
                    authorization.take_if(|_| {
                        challenged
                            || self
                                .options
                                .unredirected_headers
                                .iter()
                                .any(|name| name.eq_ignore_ascii_case("authorization"))
                    });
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
            let gzipped =
                self.options.decompress && self.method != "HEAD" && headers.get("content-encoding") == Some("gzip");
            let body = if gzipped && !matches!(status, 204 | 304) {
                Box::new(flate2::read::MultiGzDecoder::new(body))
            } else {
                body
            };
            return Ok(Response { status, reason, headers, url, cookies, body });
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
    fn turn(&mut self, status: u16) {
        self.options.unredirected_headers.iter().for_each(|name| self.headers.remove(name));
        if status <= 303 {
            self.body = None;
            ["content-length", "content-type", "transfer-encoding"].iter().for_each(|name| self.headers.remove(name));
            if self.method == "POST" || (status != 301 && self.method != "HEAD") {
                self.method = "GET";
            }
        }
    }

    fn exchange(&self, target: &Target, url: &Url, mut headers: Headers) -> Result<(Head, Box<dyn Read>)> {
        if !matches!(url.scheme.as_str(), "http" | "https") {
            return Err(failure!("Request failed: <urlopen error unknown url type: {}>", url.scheme)
                .hint("errand speaks http, https and file."));
        }
        if url.to_string().contains(|character: char| character <= ' ') {
            return Err(failure!(
                "An unknown error occurred: URL can't contain control characters. '{}'",
                url.resource
            )
            .hint("Write a space as %20, or use the urlencode filter."));
        }
        let proxy = self.proxy(target, url);
        let tls = (url.scheme == "https").then(|| tls::configure(target, self.options, self.ca_path)).transpose()?;
        let mut resource = url.resource.clone();
        if let (Some(proxy), None) = (&proxy, &tls) {
            resource = url.to_string();
            proxy
                .credentials
                .iter()
                .for_each(|credentials| headers.set("Proxy-Authorization", identity::basic(credentials)));
        }
        let length = match self.body {
            Some(Body::Bytes(bytes)) => Some(bytes.len() as u64),
            Some(Body::File(path)) => {
                Some(target.try_stat(path, true).map_err(|error| Failure::io("read", path, &error))?.size)
            }
            None => matches!(self.method, "POST" | "PUT" | "PATCH").then_some(0),
        };
        length.into_iter().for_each(|length| headers.set("Content-Length", length.to_string()));
        self.body.iter().for_each(|_| headers.set_default("Content-Type", "application/x-www-form-urlencoded"));
        for (name, value) in [
            ("Host", url.authority.as_str()),
            ("User-Agent", &self.options.http_agent),
            ("Accept-Encoding", "identity"),
            ("Connection", "close"),
        ] {
            headers.set_default(name, value);
        }

        let sent = self.connect(target, url, proxy.as_ref(), tls).and_then(|mut stream| {
            wire::write_head(&mut stream, self.method, &resource, &headers)?;
            match self.body {
                Some(Body::Bytes(bytes)) => stream.write_all(bytes)?,
                Some(Body::File(path)) => target.try_read_into(path, &mut stream)?,
                None => {}
            }
            stream.flush().map(|()| BufReader::new(stream))
        });
        let mut stream = sent.map_err(|error| failure!("Request failed: <urlopen error {}>", describe(&error)))?;
        let head =
            wire::read_head(&mut stream).map_err(|error| failure!("Connection failure: {}", describe(&error)))?;
        let body = wire::body(stream, self.method, &head);
        Ok((head, body))
    }

    fn proxy(&self, target: &Target, url: &Url) -> Option<Url> {
        let setting = |name: &str| {
            target.env(name).or_else(|| target.env(&name.to_uppercase())).filter(|value| !value.is_empty())
        };
        let covers = |entry: &str| {
            let entry = entry.trim().trim_start_matches('.').to_lowercase();
            let is_under = |name: &str| format!(".{}", name.to_lowercase()).ends_with(&format!(".{entry}"));
            entry == "*" || is_under(url.host()) || is_under(&url.authority)
        };
        let direct = !self.options.use_proxy
            || self.unix_socket.is_some()
            || setting("no_proxy").is_some_and(|list| list.split(',').any(covers));
        let proxy = setting(&format!("{}_proxy", url.scheme)).filter(|_| !direct)?;
        Url::parse(proxy).or_else(|| Url::parse(&format!("http://{proxy}")))
    }

    fn connect(
        &self,
        target: &Target,
        url: &Url,
        proxy: Option<&Url>,
        tls: Option<std::sync::Arc<rustls::ClientConfig>>,
    ) -> io::Result<Box<dyn Stream>> {
        let port =
            |url: &Url| url.port().ok_or_else(|| io::Error::other(format!("nonnumeric port in '{}'", url.authority)));
        let mut stream: Box<dyn Stream> = match (self.unix_socket, proxy.unwrap_or(url)) {
            (Some(path), _) => {
                let stream = UnixStream::connect(target.system_path(path))?;
                stream.set_read_timeout(Some(self.timeout)).and(stream.set_write_timeout(Some(self.timeout)))?;
                Box::new(stream)
            }
            (None, next) => Box::new(wire::connect(next.host(), port(next)?, self.timeout)?),
        };
        let Some(tls) = tls else { return Ok(stream) };
        if let Some(proxy) = proxy {
            let authority = if url.authority.ends_with(&format!(":{}", port(url)?)) {
                url.authority.clone()
            } else {
                format!("{}:443", url.authority)
            };
            let mut headers = Headers(vec![("Host".into(), authority.clone())]);
            proxy
                .credentials
                .iter()
                .for_each(|credentials| headers.set("Proxy-Authorization", identity::basic(credentials)));
            wire::write_head(&mut stream, "CONNECT", &authority, &headers)?;
            let Head { status, reason, .. } = wire::read_head(&mut BufReader::new(&mut stream))?;
            if status != 200 {
                return Err(io::Error::other(format!("Tunnel connection failed: {status} {reason}")));
            }
        }
        let name = url.host().to_owned().try_into().map_err(io::Error::other)?;
        Ok(Box::new(rustls::StreamOwned::new(
            rustls::ClientConnection::new(tls, name).map_err(io::Error::other)?,
            stream,
        )))
    }
}

fn describe(error: &io::Error) -> String {
    let text = crate::describe_io_error(error);
    match (error.kind(), error.raw_os_error()) {
        (io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut, _) => "timed out".into(),
        (_, Some(number)) => format!("[Errno {number}] {text}"),
        _ if text.starts_with("invalid peer certificate") => format!("[SSL: CERTIFICATE_VERIFY_FAILED] {text}"),
        _ => text,
    }
}

fn open_file(target: &Target, url: Url) -> Result<Response> {
    let file = std::fs::File::open(target.system_path(&unquote(url.path())));
    let (metadata, file) = file
        .and_then(|file| Ok((file.metadata()?, file)))
        .map_err(|error| failure!("Request failed: <urlopen error {}>", describe(&error)))?;
    let headers = Headers(vec![("Content-Length".into(), metadata.len().to_string())]);
    Ok(Response { status: 0, reason: String::new(), headers, url, cookies: Cookies::default(), body: Box::new(file) })
}

impl Response {
    pub fn is_success(&self) -> bool {
        matches!(self.status, 0 | 200..300)
    }

    pub fn message(&self) -> String {
        match self.is_success() {
            true => format!("OK ({} bytes)", self.headers.get("content-length").unwrap_or("unknown")),
            false => format!("HTTP Error {}: {}", self.status, self.reason),
        }
    }

    /// The name to save it under in a folder. The server chooses it, so it is never a path.
    pub fn file_name(&self) -> String {
        let offered = self.headers.get("content-disposition").and_then(|header| header_parameter(header, "filename"));
        let names = offered.into_iter().chain([self.url.path()]).map(basename);
        names.into_iter().find(|name| !matches!(*name, "" | "." | "..")).unwrap_or("index.html").into()
    }

    pub fn read_with(&mut self, target: &Target, mut sink: impl FnMut(&[u8]) -> io::Result<()>) -> Result<()> {
        let mut buffer = vec![0; 64 << 10];
        loop {
            target.keep_going()?;
            match self.body.read(&mut buffer).map_err(|error| Failure::new(describe(&error)))? {
                0 => return Ok(()),
                length => sink(&buffer[..length]).context("Could not store the download")?,
            }
        }
    }

    /// Fails for a body too large to go into a result.
    pub fn read_all(&mut self, target: &Target) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        self.read_with(target, |chunk| match content.len() > protocol::MAX_PAYLOAD / 4 {
            true => Err(io::Error::other("it is too large to hold in memory")),
            false => content.write_all(chunk),
        })?;
        Ok(content)
    }
}
