//! One request and its answer, over TCP or a Unix socket, with TLS and through a proxy where they apply.

use std::io::{self, BufReader, Read, Write};
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;

use sdk::prelude::*;

use super::error::ErrorKind::{BadUrl, Invalid, Unanswered, Unsent};
use super::error::{HttpError, HttpResult, describe};
use super::wire::{self, Head, Headers, Socket, Stream};
use super::{HttpBody, HttpRequest, Url, ftp, identity, proxy, tls};

fn unsent(error: io::Error) -> HttpError {
    HttpError::io(Unsent, &error)
}

fn unknown_scheme(url: &Url, hint: &str) -> HttpError {
    HttpError::new(Unsent, format!("unknown url type: {}", url.scheme)).hint(hint)
}

fn port_of(url: &Url) -> HttpResult<u16> {
    // What stands there may be the start of a password that has a slash, so it is not quoted.
    url.port().ok_or_else(|| HttpError::new(BadUrl, "nonnumeric port"))
}

fn addresses_of(target: &Target, url: &Url) -> HttpResult<Vec<SocketAddr>> {
    target.addresses(url.host(), port_of(url)?).map_err(unsent)
}

impl HttpRequest<'_> {
    pub(super) fn exchange(&self, target: &Target, url: &Url, headers: Headers) -> HttpResult<(Head, Box<dyn Read>)> {
        if !matches!(url.scheme.as_str(), "http" | "https" | "ftp") {
            return Err(unknown_scheme(url, "errand speaks http, https, ftp and file."));
        }
        if url.host().trim_end_matches('.').is_empty() {
            return Err(HttpError::new(Unsent, "no host given"));
        }
        if let Some(found) = url.to_string().chars().find(|character| *character <= ' ').filter(|_| url.scheme != "ftp")
        {
            let [resource, found] = [url.resource.clone(), found.into()].map(|text| pycompat::json::repr(&text.into()));
            let reason = format!("URL can't contain control characters. {resource} (found at least {found})");
            return Err(HttpError::new(BadUrl, reason).hint("Write a space as %20, or use the urlencode filter."));
        }
        let proxy = proxy::for_url(target, url).filter(|_| self.options.use_proxy && self.unix_socket.is_none());
        if let Some(proxy) = proxy.as_ref().filter(|proxy| !matches!(proxy.scheme.as_str(), "http" | "https")) {
            return Err(unknown_scheme(proxy, "The proxy must be one for HTTP."));
        }
        if url.scheme == "ftp" && proxy.is_none() {
            let transfer = ftp::retrieve(&addresses_of(target, url)?, url, self.timeout).map_err(unsent)?;
            let headers =
                Headers(Vec::from_iter(transfer.size.map(|size| ("Content-Length".into(), size.to_string()))));
            return Ok((Head { status: 0, reason: String::new(), headers }, Box::new(transfer)));
        }

        let head = self.head(target, url, proxy.as_ref().filter(|_| url.scheme != "https"), headers)?;
        let origin = format!("{}://{}", url.scheme, url.authority);
        // The server may have closed a kept connection, so only what can be repeated goes over one.
        let kept = self.pool.filter(|_| self.method == "GET").and_then(|pool| pool.take(&origin));
        let (head, stream) = match kept.and_then(|stream| self.converse(target, stream, &head).ok()) {
            Some(answered) => answered,
            None => self.converse(target, BufReader::new(self.connect(target, url, proxy.as_ref())?), &head)?,
        };
        let body = wire::body(stream, self.method, &head, self.pool.map(|pool| (pool.clone(), origin)));
        Ok((head, body))
    }

    /// `relay` is a proxy that gets the request itself, and not a tunnel.
    fn head(&self, target: &Target, url: &Url, relay: Option<&Url>, mut headers: Headers) -> HttpResult<Vec<u8>> {
        if let Some(credentials) = relay.and_then(|proxy| proxy.credentials.as_ref()) {
            headers.set("Proxy-Authorization", identity::basic(credentials));
        }
        let length = match self.body {
            Some(HttpBody::Bytes(bytes)) => Some(bytes.len() as u64),
            Some(HttpBody::File(path)) => Some(target.try_stat(path, true).map_err(unsent)?.size),
            None => matches!(self.method, "POST" | "PUT" | "PATCH").then_some(0),
        };
        if let Some(length) = length {
            headers.set("Content-Length", length.to_string());
        }
        if self.body.is_some() {
            headers.set_default("Content-Type", "application/x-www-form-urlencoded");
        }
        headers.set_default("Accept-Encoding", "identity");
        headers.set_default("Host", &url.authority);
        headers.set_default("User-Agent", &self.options.http_agent);
        if self.pool.is_none() {
            headers.set("Connection", "close");
        }
        let resource = if relay.is_some() { url.to_string() } else { url.resource.clone() };
        wire::head(self.method, &resource, &headers).map_err(|reason| HttpError::new(Invalid, reason))
    }

    fn converse(&self, target: &Target, mut stream: Stream, head: &[u8]) -> HttpResult<(Head, Stream)> {
        let socket = stream.get_mut();
        let sent = socket.write_all(head).and_then(|()| match self.body {
            Some(HttpBody::Bytes(bytes)) => socket.write_all(bytes),
            Some(HttpBody::File(path)) => target.try_read_into(path, socket),
            None => Ok(()),
        });
        sent.map_err(unsent)?;
        let head = wire::read_head(&mut stream).map_err(|error| HttpError::io(Unanswered, &error))?;
        Ok((head, stream))
    }

    fn connect(&self, target: &Target, url: &Url, proxy: Option<&Url>) -> HttpResult<Box<dyn Socket>> {
        // As in Python, a tunnel is asked for in the clear, whatever the proxy's scheme.
        let encrypted = [Some(url), proxy].into_iter().flatten().find(|hop| hop.scheme == "https");
        let context = encrypted.map(|_| tls::configure(target, self.options, self.ca_path)).transpose()?;
        let mut socket: Box<dyn Socket> = match self.unix_socket {
            Some(path) => Box::new(self.connect_to_file(target, path).map_err(|error| {
                HttpError::new(Unsent, format!("Invalid Socket File ({path}): {}", describe(&error)))
            })?),
            None => {
                Box::new(wire::connect(&addresses_of(target, proxy.unwrap_or(url))?, self.timeout).map_err(unsent)?)
            }
        };
        if let Some(proxy) = proxy.filter(|_| url.scheme == "https") {
            open_tunnel(&mut socket, url, proxy)?;
        }
        match encrypted.zip(context) {
            Some((hop, context)) => tls::handshake(&context, hop.host(), socket),
            None => Ok(socket),
        }
    }

    fn connect_to_file(&self, target: &Target, path: &str) -> io::Result<UnixStream> {
        let stream = UnixStream::connect(target.system_path(path))?;
        stream.set_read_timeout(Some(self.timeout))?;
        stream.set_write_timeout(Some(self.timeout))?;
        Ok(stream)
    }
}

fn open_tunnel(socket: &mut Box<dyn Socket>, url: &Url, proxy: &Url) -> HttpResult<()> {
    let (host, port) = (url.host(), port_of(url)?);
    let authority = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
    let mut headers = Headers(vec![("Host".into(), authority.clone())]);
    if let Some(credentials) = &proxy.credentials {
        headers.set("Proxy-Authorization", identity::basic(credentials));
    }
    let head = wire::head("CONNECT", &authority, &headers).map_err(|reason| HttpError::new(Invalid, reason))?;
    socket.write_all(&head).map_err(unsent)?;
    match wire::read_head(&mut BufReader::new(socket)).map_err(unsent)? {
        Head { status: 200, .. } => Ok(()),
        Head { status, reason, .. } => {
            Err(HttpError::new(Unsent, format!("Tunnel connection failed: {status} {reason}")))
        }
    }
}
