//! The addresses of a host name. A static program knows only /etc/hosts and DNS, so on a host with other name services,
//! such as myhostname, resolve or mdns, `getent` is asked.

use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

use super::{Command, Target};

impl Target<'_> {
    /// In the order in which to try them. There is at least one.
    pub fn addresses(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        // getent would leave out ::1 on a host whose only IPv6 address that is.
        let is_plain = host.parse::<IpAddr>().is_ok() || host == "localhost";
        let needs_getent = !is_plain && names_other_services(&self.peek("/etc/nsswitch.conf").unwrap_or_default());
        let getent = if needs_getent { self.find_program("getent") } else { None };
        let answer = getent.and_then(|getent| self.query(&Command::new([&getent, "ahosts", "--", host])).ok());
        let found: Vec<_> = match answer {
            Some(answer) if answer.rc == NOT_FOUND => Vec::new(),
            Some(answer) if answer.succeeded() => {
                let rows = answer.stdout.lines().filter_map(|line| Some(line.split_once(" STREAM")?.0.trim()));
                // This only parses: a link-local address comes with its interface, which IpAddr cannot hold.
                rows.filter_map(|address| (address, port).to_socket_addrs().ok()).flatten().collect()
            }
            _ => (host, port).to_socket_addrs()?.collect(),
        };
        if found.is_empty() { Err(io::Error::other("[Errno -2] Name or service not known")) } else { Ok(found) }
    }
}

const NOT_FOUND: i32 = 2;

fn names_other_services(nsswitch: &str) -> bool {
    let settings = nsswitch.lines().filter_map(|line| line.split('#').next()?.trim_start().strip_prefix("hosts:"));
    settings.flat_map(str::split_whitespace).any(|service| !matches!(service, "files" | "dns"))
}
