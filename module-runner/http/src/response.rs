//! An answer, and the ways to read its body.

use std::fs::File;
use std::io::{self, Read, Write};

use pycompat::url::unquote;
use sdk::prelude::*;

use super::cookies::Cookies;
use super::error::{ErrorKind, HttpError, HttpResult, describe};
use super::url::Url;
use super::wire::{Headers, header_parameter};

pub struct HttpResponse {
    /// 0 for a `file:` or `ftp:` URL.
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
    pub(super) fn of_file(target: &Target, url: Url) -> HttpResult<Self> {
        if !["", "localhost", "127.0.0.1"].contains(&url.host().to_lowercase().as_str()) {
            return Err(HttpError::new(ErrorKind::Unsent, "file not on local host").hint("Write file:///PATH."));
        }
        let path = unquote(url.path());
        let opened = File::open(target.system_path(&path)).and_then(|mut file| {
            // A folder opens too, and shows what it is when it is read.
            file.read(&mut []).and_then(|_| Ok((file.metadata()?, file)))
        });
        let (metadata, file) =
            opened.map_err(|error| HttpError::new(ErrorKind::Unsent, format!("{}: '{path}'", describe(&error))))?;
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
        self.file_name_or(self.url.path())
    }

    /// The same, with `%20` and the like decoded if the name comes from the URL.
    pub fn decoded_file_name(&self) -> String {
        self.file_name_or(&unquote(basename(self.url.path())))
    }

    fn file_name_or(&self, path: &str) -> String {
        let offered = |name| header_parameter(self.headers.get("content-disposition")?, ';', name);
        let in_utf8 = || Some(unquote(offered("filename*")?.splitn(3, '\'').nth(2)?));
        let offered = offered("filename").or_else(in_utf8);
        let mut names = offered.as_deref().into_iter().chain([path]).map(basename);
        names.find(|name| !matches!(*name, "" | "." | "..") && !name.contains('\0')).unwrap_or("index.html").into()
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

impl Read for HttpResponse {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.body.read(buffer).map_err(|error| io::Error::other(describe(&error)))
    }
}
