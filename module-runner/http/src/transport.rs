//! One request and its answer, over TCP or a Unix socket, with TLS and through a proxy where they apply.

use std::io::{self, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use sdk::prelude::*;

use super::wire::{self, Head, Headers, Socket};
use super::{HttpBody, HttpRequest, Url, identity, tls};

impl HttpRequest<'_> {
    pub(super) fn exchange(&self, target: &Target, url: &Url, mut headers: Headers) -> Result<(Head, Box<dyn Read>)> {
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
            if let Some(credentials) = &proxy.credentials {
                headers.set("Proxy-Authorization", identity::basic(credentials));
            }
        }
        let length = match self.body {
            Some(HttpBody::Bytes(bytes)) => Some(bytes.len() as u64),
            Some(HttpBody::File(path)) => {
                Some(target.try_stat(path, true).map_err(|error| Failure::io("read", path, &error))?.size)
            }
            None => matches!(self.method, "POST" | "PUT" | "PATCH").then_some(0),
        };
        if let Some(length) = length {
            headers.set("Content-Length", length.to_string());
        }
        if self.body.is_some() {
            headers.set_default("Content-Type", "application/x-www-form-urlencoded");
        }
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
                Some(HttpBody::Bytes(bytes)) => stream.write_all(bytes)?,
                Some(HttpBody::File(path)) => target.try_read_into(path, &mut stream)?,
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
        if direct {
            return None;
        }
        let proxy = setting(&format!("{}_proxy", url.scheme))?;
        Url::parse(proxy).or_else(|| Url::parse(&format!("http://{proxy}")))
    }

    fn connect(
        &self,
        target: &Target,
        url: &Url,
        proxy: Option<&Url>,
        tls: Option<std::sync::Arc<rustls::ClientConfig>>,
    ) -> io::Result<Box<dyn Socket>> {
        // What stands there may be the start of a password that has a slash, so it is not quoted.
        let port = |url: &Url| url.port().ok_or_else(|| io::Error::other("nonnumeric port"));
        let mut stream: Box<dyn Socket> = match (self.unix_socket, proxy.unwrap_or(url)) {
            (Some(path), _) => {
                let stream = UnixStream::connect(target.system_path(path))?;
                stream.set_read_timeout(Some(self.timeout)).and(stream.set_write_timeout(Some(self.timeout)))?;
                Box::new(stream)
            }
            (None, next) => Box::new(wire::connect(&target.addresses(next.host(), port(next)?)?, self.timeout)?),
        };
        let Some(tls) = tls else { return Ok(stream) };
        if let Some(proxy) = proxy {
            let authority = if url.authority.ends_with(&format!(":{}", port(url)?)) {
                url.authority.clone()
            } else {
                format!("{}:443", url.authority)
            };
            let mut headers = Headers(vec![("Host".into(), authority.clone())]);
            if let Some(credentials) = &proxy.credentials {
                headers.set("Proxy-Authorization", identity::basic(credentials));
            }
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

/// Words the error as Python does.
pub(super) fn describe(error: &io::Error) -> String {
    let text = sdk::describe_io_error(error);
    match (error.kind(), error.raw_os_error()) {
        (io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut, _) => "timed out".into(),
        (_, Some(number)) => format!("[Errno {number}] {text}"),
        _ if text.starts_with("invalid peer certificate") => format!("[SSL: CERTIFICATE_VERIFY_FAILED] {text}"),
        _ => text,
    }
}
