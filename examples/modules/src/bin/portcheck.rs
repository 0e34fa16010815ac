//! A module that uses the standard library for what `Target` does not offer.

use std::net::{TcpStream, ToSocketAddrs};
use std::process::ExitCode;
use std::time::Duration;

use module_runner::prelude::*;

module! {
    /// Tell whether a TCP port accepts connections
    name: "portcheck",
    params: Params,
    run: run,
    features: [Check],
    returns: {
        /// Whether it does.
        open: bool,
    },
    examples: "\n- portcheck: {port: 22, expect: open}\n",
}

choices! {
    State { Closed = "closed", Open = "open" }
}

params! {
    Params {
        /// A name or an address, as seen from the host.
        host: String = "127.0.0.1",
        /// The port.
        port: i64,
        /// The seconds to wait for each of its addresses.
        timeout: f64 = 3,
        /// Fail unless the port is in this state.
        expect: Option<State>,
    }
}

fn main() -> ExitCode {
    module_runner::standalone::main(&MODULE)
}

fn run(params: Params, _: &mut Target) -> Result {
    let port = u16::try_from(params.port).ok().filter(|port| *port > 0);
    let port = port.ok_or_else(|| failure!("port must be from 1 to 65535.").parameter("port"))?;
    let timeout = Duration::try_from_secs_f64(params.timeout).ok().filter(|timeout| !timeout.is_zero());
    let timeout = timeout.ok_or_else(|| failure!("timeout must be more than 0.").parameter("timeout"))?;
    let host = params.host.as_str();
    let mut addresses = (host, port).to_socket_addrs().context(format!("Could not look up {host}"))?;
    let is_open = addresses.any(|address| TcpStream::connect_timeout(&address, timeout).is_ok());
    judge(&format!("{host}:{port}"), is_open, params.expect)
}

fn judge(place: &str, is_open: bool, expected: Option<State>) -> Result {
    let (found, result) = (if is_open { State::Open } else { State::Closed }, fields! { open: is_open });
    match expected {
        Some(expected) if expected != found => Err(failure!("{place} is {found}, not {expected}.").with(result)),
        _ => Ok(result),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unmet_expectation_fails() {
        assert_eq!(judge("db:1", false, None).unwrap(), fields! { open: false });
        assert_eq!(judge("db:1", true, Some(State::Open)).unwrap(), fields! { open: true });
        assert_eq!(judge("db:1", true, Some(State::Closed)).unwrap_err().message(), "db:1 is open, not closed.");
    }
}
