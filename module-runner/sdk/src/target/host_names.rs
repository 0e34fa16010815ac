//! The addresses of a host name.

use std::io;
use std::net::SocketAddr;

use super::{Command, Target};

impl Target<'_> {
    /// In the order in which to try them. There is at least one.
    pub fn addresses(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        let getent = |arguments: &[&str]| {
            let answer = self.query(&Command::new([self.find_program("getent")?]).args(arguments)).ok()?;
            Some((answer.rc, answer.stdout))
        };
        pycompat::name_services::addresses(host, port, || self.peek("/etc/nsswitch.conf"), getent)
    }
}
