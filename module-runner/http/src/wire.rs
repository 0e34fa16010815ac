//! HTTP/1.1 messages on a connection.
//!
//! Results quote the server's reason phrase, and proxies and trust come from the task's own environment, neither of
//! which the ready-made clients allow.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::rc::Rc;
use std::time::Duration;

const HEAD_LIMIT: u64 = 1 << 20;

pub trait Socket: Read + Write {}

impl<T: Read + Write> Socket for T {}

pub type Stream = BufReader<Box<dyn Socket>>;

/// Connections that stay open between requests, one for each server.
#[derive(Clone, Default)]
pub struct Pool(Rc<RefCell<BTreeMap<String, Stream>>>);

impl Pool {
    pub(crate) fn take(&self, origin: &str) -> Option<Stream> {
        self.0.borrow_mut().remove(origin)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Headers(pub Vec<(String, String)>);

impl Headers {
    pub fn all<'h>(&'h self, name: &str) -> impl Iterator<Item = &'h str> {
        self.0.iter().filter(move |(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(known, _)| !known.eq_ignore_ascii_case(name));
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.remove(name);
        self.0.push((name.into(), value.into()));
    }

    pub fn set_default(&mut self, name: &str, value: impl Into<String>) {
        if self.get(name).is_none() {
            self.set(name, value);
        }
    }
}

/// The value of `name=value` or `name="value"` among the parts of a header.
pub fn header_parameter(header: &str, separator: char, name: &str) -> Option<String> {
    let (mut parts, mut part) = (Vec::new(), String::new());
    let (mut characters, mut is_quoted) = (header.chars().peekable(), false);
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted => part.push(characters.next_if(|next| "\\\"".contains(*next)).unwrap_or('\\')),
            _ if character == separator && !is_quoted => parts.push(std::mem::take(&mut part)),
            _ => part.push(character),
        }
    }
    let mut pairs = parts.iter().chain([&part]).filter_map(|part| part.split_once('='));
    pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value.trim().into())
}

/// Python reads and writes headers as Latin-1. Text that it would refuse stays UTF-8.
pub(crate) fn latin1_bytes(text: &str) -> Cow<'_, [u8]> {
    let bytes: Option<Vec<u8>> = text.chars().map(|character| character.try_into().ok()).collect();
    bytes.map_or_else(|| pycompat::bytes::encode(text), Cow::Owned)
}

fn latin1_text(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

pub struct Head {
    pub status: u16,
    pub reason: String,
    pub headers: Headers,
}

pub fn connect(addresses: &[SocketAddr], timeout: Duration) -> io::Result<TcpStream> {
    let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in addresses {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(address, timeout));
    }
    let stream = outcome?;
    stream.set_read_timeout(Some(timeout))?;
    stream.set_write_timeout(Some(timeout))?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

/// A request up to its body. An error does not quote the value, which is often a token.
pub(crate) fn head(method: &str, resource: &str, headers: &Headers) -> Result<Vec<u8>, String> {
    let mut head = format!("{method} {resource} HTTP/1.1\r\n").into_bytes();
    for (name, value) in &headers.0 {
        if name.contains([':', '\r', '\n']) || value.contains(['\r', '\n']) {
            return Err(format!("Invalid header value for {name:?}: it has a line break"));
        }
        // Python capitalises each word, and some servers know a name only in that form.
        let mut is_in_word = false;
        for byte in name.bytes() {
            head.push(if is_in_word { byte.to_ascii_lowercase() } else { byte.to_ascii_uppercase() });
            is_in_word = byte.is_ascii_alphabetic();
        }
        head.extend([b": ", &*latin1_bytes(value), b"\r\n"].concat());
    }
    head.extend(b"\r\n");
    Ok(head)
}

pub fn read_head(stream: &mut dyn BufRead) -> io::Result<Head> {
    let mut stream = stream.take(HEAD_LIMIT);
    loop {
        let mut head = Vec::new();
        while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
            if stream.read_until(b'\n', &mut head)? == 0 {
                return Err(invalid("Remote end closed connection without response"));
            }
            if !head.starts_with(b"HTTP/") {
                let line = latin1_text(&head[..head.len().min(200)]);
                return Err(invalid(format!("connection was closed before a valid response was received: {line}")));
            }
        }
        let mut slots = vec![httparse::EMPTY_HEADER; head.len() / 3];
        let mut response = httparse::Response::new(&mut slots);
        let mut parser = httparse::ParserConfig::default();
        parser.allow_obsolete_multiline_headers_in_responses(true).ignore_invalid_headers_in_responses(true);
        parser
            .parse_response(&mut response, &head)
            .map_err(|error| invalid(format!("the answer is not HTTP: {error}")))?;
        if !matches!(response.code, Some(100 | 102 | 103)) {
            let header = |header: &httparse::Header| (header.name.into(), latin1_text(header.value));
            let headers = Headers(response.headers.iter().map(header).collect());
            return Ok(Head {
                status: response.code.unwrap_or(0),
                reason: response.reason.unwrap_or_default().into(),
                headers,
            });
        }
    }
}

/// The body that follows `head`. One that is cut short ends in an error, never in a quiet end of file.
/// A connection whose body has been read goes back to the pool, under the name that is given with that.
pub(crate) fn body(stream: Stream, method: &str, head: &Head, pool: Option<(Pool, String)>) -> Box<dyn Read> {
    let says = |name, word: &str| head.headers.get(name).is_some_and(|value| value.eq_ignore_ascii_case(word));
    let (left, more_chunks) = match head.headers.get("content-length").and_then(|length| length.trim().parse().ok()) {
        _ if method == "HEAD" || matches!(head.status, 204 | 304) => (0, false),
        _ if says("transfer-encoding", "chunked") => (0, true),
        Some(left) => (left, false),
        None => return Box::new(stream),
    };
    let pool = pool.filter(|_| !says("connection", "close"));
    Box::new(Framed { stream: Some(stream), done: 0, left, more_chunks, pool })
}

struct Framed {
    /// `None` once the body has ended.
    stream: Option<Stream>,
    done: u64,
    /// Of the body, or of the current chunk.
    left: u64,
    more_chunks: bool,
    pool: Option<(Pool, String)>,
}

fn next_chunk_size(stream: &mut Stream) -> io::Result<Option<u64>> {
    let (mut line, mut limited) = (String::new(), stream.take(4096));
    while line.trim().is_empty() && limited.read_line(&mut line)? > 0 {}
    let digits = line.split(';').next().unwrap_or_default().trim();
    Ok(u64::from_str_radix(digits, 16).ok().filter(|_| line.ends_with('\n')))
}

impl Read for Framed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(stream) = &mut self.stream else { return Ok(0) };
        let incomplete = |rest: &str| invalid(format!("IncompleteRead({} bytes read{rest})", self.done));
        if self.left == 0 && self.more_chunks {
            self.left = next_chunk_size(stream)?.ok_or_else(|| incomplete(""))?;
            self.more_chunks = self.left > 0;
            // The body ends with an empty line. A connection with anything else on it is not used again.
            if !self.more_chunks && self.pool.is_some() {
                let mut end = [0; 2];
                self.pool.take_if(|_| stream.read_exact(&mut end).is_err() || end != *b"\r\n");
            }
        }
        let length = stream.take(self.left).read(buffer)?;
        if length == 0 && self.left > 0 && !buffer.is_empty() {
            return Err(incomplete(&format!(", {} more expected", self.left)));
        }
        (self.done, self.left) = (self.done + length as u64, self.left - length as u64);
        if let Some(stream) = self.stream.take_if(|_| self.left == 0 && !self.more_chunks)
            && let Some((pool, origin)) = self.pool.take()
        {
            pool.0.borrow_mut().insert(origin, stream);
        }
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(answer: &str) -> io::Result<String> {
        let mut stream = BufReader::new(Box::new(io::Cursor::new(answer.as_bytes().to_vec())) as Box<dyn Socket>);
        let head = read_head(&mut stream)?;
        io::read_to_string(body(stream, "GET", &head, None))
    }

    #[test]
    fn a_body_is_whole_or_an_error() {
        let chunked = "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n1\r\nc\r\n0\r\n";
        for answer in [chunked, "HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nabc"] {
            assert_eq!(read(answer).unwrap(), "abc");
            assert!((0..answer.len()).all(|length| read(&answer[..length]).is_err()));
        }
    }

    #[test]
    fn a_header_cannot_smuggle_another() {
        let error = head("GET", "/", &Headers(vec![("A".into(), "b\r\nC: d".into())])).unwrap_err();
        assert_eq!(error, "Invalid header value for \"A\": it has a line break");
    }
}
