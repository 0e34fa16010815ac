//! `ftp:` URLs: one file, or the listing of a folder, in passive mode.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use pycompat::url::unquote;

use super::url::Url;
use super::wire;

const REPLY_LIMIT: u64 = 1 << 20;

struct Control(BufReader<TcpStream>);

impl Control {
    /// The last line of the next reply, which must start with one of `digits`.
    fn reply(&mut self, digits: &[char]) -> io::Result<String> {
        let mut stream = self.0.by_ref().take(REPLY_LIMIT);
        loop {
            let mut line = Vec::new();
            if stream.read_until(b'\n', &mut line)? == 0 {
                return Err(io::Error::other("The FTP server closed the connection"));
            }
            if line.len() > 3 && line[..3].iter().all(u8::is_ascii_digit) && line[3] != b'-' {
                let line = String::from_utf8_lossy(&line).trim_end().to_owned();
                return if line.starts_with(digits) { Ok(line) } else { Err(io::Error::other(line)) };
            }
        }
    }

    fn ask(&mut self, command: &str, digits: &[char]) -> io::Result<String> {
        if command.contains(['\r', '\n']) {
            return Err(io::Error::other("an illegal newline character should not be contained"));
        }
        self.0.get_mut().write_all(format!("{command}\r\n").as_bytes())?;
        self.reply(digits)
    }

    /// The address in the reply is passed over: behind NAT it is wrong, and it could be anybody's.
    fn open_data(&mut self, timeout: Duration) -> io::Result<TcpStream> {
        let mut address = self.0.get_ref().peer_addr()?;
        let reply = self.ask(if address.is_ipv4() { "PASV" } else { "EPSV" }, &['2'])?;
        let numbers = reply.split(|letter: char| !letter.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        address.set_port(match numbers.skip(1).collect::<Vec<u16>>()[..] {
            [_, _, _, _, high @ ..256, low @ ..256, ..] if address.is_ipv4() => high * 256 + low,
            [port, ..] if address.is_ipv6() => port,
            _ => return Err(io::Error::other(reply)),
        });
        wire::connect(&[address], timeout)
    }
}

pub struct Transfer {
    data: TcpStream,
    /// Until it has said whether the file came whole.
    control: Option<Control>,
    pub size: Option<u64>,
}

pub fn retrieve(addresses: &[SocketAddr], url: &Url, timeout: Duration) -> io::Result<Transfer> {
    let mut control = Control(BufReader::new(wire::connect(addresses, timeout)?));
    control.reply(&['2'])?;
    let (user, password) = url.credentials.clone().unwrap_or(("anonymous".into(), "anonymous@".into()));
    if control.ask(&format!("USER {user}"), &['2', '3'])?.starts_with('3') {
        control.ask(&format!("PASS {password}"), &['2'])?;
    }
    let (path, kind) = url.resource.split_once(";type=").unwrap_or((&url.resource, "i"));
    let path = unquote(path.strip_prefix('/').unwrap_or(path));
    let (folder, name) = path.rsplit_once('/').unwrap_or((".", &path));
    control.ask(&format!("CWD {}", if folder.is_empty() { "/" } else { folder }), &['2'])?;
    let lists = name.is_empty() || kind.eq_ignore_ascii_case("d");
    control.ask(if lists || kind.eq_ignore_ascii_case("a") { "TYPE A" } else { "TYPE I" }, &['2'])?;
    let data = control.open_data(timeout)?;
    let opening = control.ask(format!("{} {name}", if lists { "LIST" } else { "RETR" }).trim_end(), &['1'])?;
    let size = opening.rsplit_once('(').and_then(|(_, size)| size.split_once(" bytes")?.0.parse().ok());
    Ok(Transfer { data, control: Some(control), size })
}

impl Read for Transfer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.data.read(buffer)?;
        if let Some(mut control) = self.control.take_if(|_| length == 0 && !buffer.is_empty()) {
            // Some servers answer only once this side has closed too.
            _ = self.data.shutdown(std::net::Shutdown::Both);
            control.reply(&['2'])?;
        }
        Ok(length)
    }
}
