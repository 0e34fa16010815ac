//! One HTTP/1.1 exchange on a connection that is then closed.
//!
//! Results quote the server's reason phrase, and proxies and trust come from the task's own environment, neither of
//! which the ready-made clients allow.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

const HEAD_LIMIT: u64 = 1 << 20;

pub trait Socket: Read + Write {}

impl<T: Read + Write> Socket for T {}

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

pub fn write_head(stream: &mut dyn Write, method: &str, resource: &str, headers: &Headers) -> io::Result<()> {
    let mut head = format!("{method} {resource} HTTP/1.1\r\n");
    for (name, value) in &headers.0 {
        if name.contains([':', '\r', '\n']) || value.contains(['\r', '\n']) {
            return Err(invalid(format!("Invalid header value for {name:?}: it has a line break")));
        }
        head += &format!("{name}: {value}\r\n");
    }
    stream.write_all((head + "\r\n").as_bytes())
}

pub fn read_head(stream: &mut dyn BufRead) -> io::Result<Head> {
    let mut stream = stream.take(HEAD_LIMIT);
    loop {
        let mut head = Vec::new();
        while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
            if stream.read_until(b'\n', &mut head)? == 0 {
                return Err(invalid("Remote end closed connection without response"));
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
            let header =
                |header: &httparse::Header| (header.name.into(), String::from_utf8_lossy(header.value).into_owned());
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
pub fn body(stream: BufReader<Box<dyn Socket>>, method: &str, head: &Head) -> Box<dyn Read> {
    let chunked = head.headers.get("transfer-encoding").is_some_and(|coding| coding.eq_ignore_ascii_case("chunked"));
    match head.headers.get("content-length").and_then(|length| length.trim().parse().ok()) {
        _ if method == "HEAD" || matches!(head.status, 204 | 304) => Box::new(io::empty()),
        _ if chunked => Box::new(Framed { stream, left: 0, more_chunks: true }),
        Some(left) => Box::new(Framed { stream, left, more_chunks: false }),
        None => Box::new(UntilClosed(stream)),
    }
}

struct Framed<R> {
    stream: R,
    left: u64,
    more_chunks: bool,
}

impl<R: BufRead> Framed<R> {
    fn next_chunk_size(&mut self) -> io::Result<u64> {
        let (mut line, mut limited) = (String::new(), self.stream.by_ref().take(4096));
        while line.trim().is_empty() && limited.read_line(&mut line)? > 0 {}
        let digits = line.split(';').next().unwrap_or_default().trim();
        match u64::from_str_radix(digits, 16) {
            Ok(size) if line.ends_with('\n') => Ok(size),
            _ => Err(invalid("Incomplete read, the next chunk is missing")),
        }
    }
}

impl<R: BufRead> Read for Framed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 && self.more_chunks {
            self.left = self.next_chunk_size()?;
            self.more_chunks = self.left > 0;
        }
        let length = self.stream.by_ref().take(self.left).read(buffer)?;
        if length == 0 && self.left > 0 && !buffer.is_empty() {
            return Err(invalid(format!("Incomplete read, failed to read remaining {} bytes", self.left)));
        }
        self.left -= length as u64;
        Ok(length)
    }
}

/// Takes an abrupt close for the end of the body, since many servers close a TLS connection without saying so.
struct UntilClosed<R>(R);

impl<R: Read> Read for UntilClosed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(buffer)
            .or_else(|error| if error.kind() == io::ErrorKind::UnexpectedEof { Ok(0) } else { Err(error) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(answer: &str) -> io::Result<String> {
        let mut stream = BufReader::new(Box::new(io::Cursor::new(answer.as_bytes().to_vec())) as Box<dyn Socket>);
        let head = read_head(&mut stream)?;
        io::read_to_string(body(stream, "GET", &head))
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
        let mut sent = Vec::new();
        let error = write_head(&mut sent, "GET", "/", &Headers(vec![("A".into(), "b\r\nC: d".into())])).unwrap_err();
        assert!(error.to_string().contains("it has a line break") && sent.is_empty(), "{error}");
    }
}
