//! An answer, and the ways to read its body.

use std::io::{self, Read, Write};

use pycompat::url::unquote;
use sdk::prelude::*;

use super::identity::Cookies;
use super::transport::describe;
use super::wire::Headers;
use super::{Url, header_parameter};

pub struct HttpResponse {
    /// 0 for a `file:` URL.
    pub status: u16,
    pub reason: String,
    pub headers: Headers,
    /// Where the redirects ended.
    pub url: Url,
    pub cookies: Cookies,
    pub(super) body: Box<dyn Read>,
}

impl HttpResponse {
    /// For a `file:` URL.
    pub(super) fn of_file(target: &Target, url: Url) -> Result<Self> {
        let file = std::fs::File::open(target.system_path(&unquote(url.path())));
        let (metadata, file) = file
            .and_then(|file| Ok((file.metadata()?, file)))
            .map_err(|error| failure!("Request failed: <urlopen error {}>", describe(&error)))?;
        let headers = Headers(vec![("Content-Length".into(), metadata.len().to_string())]);
        Ok(Self { status: 0, reason: String::new(), headers, url, cookies: Cookies::default(), body: Box::new(file) })
    }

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
