//! Connecting with ssh2: the socket, the algorithms, the host key, then the login.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use pycompat::describe_io_error;
use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno, FdFlags};
use rustix::net::{AddressFamily, SocketType, sockopt};
use ssh2::{ErrorCode, MethodType, Session};

use super::attempt::{Attempt, LoginFailure, failure};
use super::config_file::{matches, matches_list};
use super::known_hosts::{KnownHosts, SshKey};
use super::link::SshLink;
use super::options::SshOptions;
use super::{authentication, host_key, keep_alive};
use crate::connection::wait::poll;
use crate::connection::{Error, TICK, Timeout};

/// libssh2's codes for a failure to agree on algorithms, and for one to use them.
const KEY_EXCHANGE_ERRORS: [ErrorCode; 2] = [ErrorCode::Session(-5), ErrorCode::Session(-8)];

pub fn connect(attempt: &Attempt) -> Result<Arc<SshLink>, LoginFailure> {
    let options = attempt.options;
    let timeout = options.duration("ConnectTimeout").filter(|time| !time.is_zero()).unwrap_or(attempt.route.timeout);
    let known = KnownHosts::read(options);
    let session = Session::new().map_err(|error| LoginFailure::lasting(failure(error.message())))?;
    choose_algorithms(&session, options, &known)?;

    let mut link = SshLink::new(session, open_socket(attempt, timeout)?, timeout, attempt.keep_alive, attempt.stop);
    let mut session = link.session.clone();
    let server = format!("{} port {}", options.host_name, options.port);
    let exchanged = link.drive(&mut link.lock(), attempt.stop, || session.handshake());
    match exchanged {
        Ok(Ok(())) => {}
        Err(Error::Unreachable(_)) => {
            let report = failure(format!("Connection to {server} timed out during the handshake"));
            return Err(LoginFailure::Transient(report.hint("Check that it is an SSH server, or raise the timeout.")));
        }
        Err(error) => return Err(error.into()),
        // A server that finds no common algorithm may hang up before we have seen that too. A busy one does not greet.
        Ok(Err(error))
            if KEY_EXCHANGE_ERRORS.contains(&error.code())
                || session.banner().is_some_and(|banner| banner.starts_with("SSH-")) =>
        {
            let report = failure(format!("Unable to negotiate with {server}: {}", error.message()));
            return Err(LoginFailure::Unsupported("ssh2 could not agree on algorithms with the server".into(), report));
        }
        Ok(Err(_)) => {
            let hint = "sshd does that when it is busy, and for some minutes after failed logins from this address.";
            return Err(LoginFailure::Busy(failure(format!("Connection closed by {server}")).hint(hint)));
        }
    }
    let key = SshKey(session.host_key().map(|(bytes, _)| bytes.to_vec()).unwrap_or_default());
    let trust = host_key::verify(attempt, &known, &key)?;
    // From here on the server may wait for DNS or PAM.
    link.step_timeout = timeout.max(attempt.keep_alive.limit);
    link.environment = environment(options);
    authentication::log_in(&link, attempt, trust)?;
    let link = Arc::new(link);
    keep_alive::adopt(&link);
    Ok(link)
}

fn open_socket(attempt: &Attempt, timeout: Duration) -> Result<TcpStream, LoginFailure> {
    let (host, port) = (attempt.options.host_name.as_str(), attempt.options.port);
    let unresolved = |why: &str| {
        let report = failure(format!("ssh: Could not resolve hostname {host}: {why}"));
        LoginFailure::Transient(report.hint("Check the name, or set ansible_host to the address."))
    };
    let addresses = base::config::accounts::addresses(host, port).map_err(|error| {
        let why = error.to_string();
        unresolved(why.trim_start_matches("failed to lookup address information: ").trim_start_matches("[Errno -2] "))
    })?;
    let family = attempt.options.value("AddressFamily");
    let mut refusal = unresolved("No address of the right family");
    for address in
        addresses.into_iter().filter(|address| family != Some(if address.is_ipv4() { "inet6" } else { "inet" }))
    {
        let mut timeout = Timeout::new(timeout);
        let mut connecting = begin_connecting(address);
        while let Ok(socket) = &connecting {
            attempt.stop.check()?;
            if poll(&[PollFd::new(socket, PollFlags::OUT)], TICK).iter().any(|events| !events.is_empty()) {
                connecting = connecting.and_then(|socket| socket.take_error()?.map_or(Ok(socket), Err));
                break;
            }
            if timeout.has_run_out() {
                connecting = Err(Errno::TIMEDOUT.into());
            }
        }
        match connecting {
            Ok(socket) => return Ok(socket),
            Err(error) => {
                let report = failure(format!("ssh: connect to host {host} port {port}: {}", describe_io_error(&error)));
                refusal = LoginFailure::Transient(
                    report.hint("Check that the host is up, and ansible_host and ansible_port."),
                );
            }
        }
    }
    Err(refusal)
}

fn begin_connecting(address: SocketAddr) -> io::Result<TcpStream> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    #[cfg(target_os = "linux")]
    let socket = rustix::net::socket_with(family, SocketType::STREAM, rustix::net::SocketFlags::CLOEXEC, None)?;
    #[cfg(not(target_os = "linux"))]
    let socket = rustix::net::socket(family, SocketType::STREAM, None)?;
    rustix::io::fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    rustix::io::ioctl_fionbio(&socket, true)?;
    // Without this, a request that leaves in two packets stalls for 40 ms.
    sockopt::set_tcp_nodelay(&socket, true)?;
    sockopt::set_socket_keepalive(&socket, true)?;
    match rustix::net::connect(&socket, &address) {
        Ok(()) | Err(Errno::INPROGRESS) => Ok(socket.into()),
        Err(error) => Err(error.into()),
    }
}

fn choose_algorithms(session: &Session, options: &SshOptions, known: &KnownHosts) -> Result<(), LoginFailure> {
    use MethodType::*;
    let lists: [(&str, &[MethodType]); 4] = [
        ("KexAlgorithms", &[Kex]),
        ("HostKeyAlgorithms", &[HostKey]),
        ("Ciphers", &[CryptCs, CryptSc]),
        ("MACs", &[MacCs, MacSc]),
    ];
    for (name, methods) in lists {
        for method in methods {
            let mut chosen = select(session.supported_algs(*method).unwrap_or_default(), options.value(name));
            if name == "HostKeyAlgorithms" {
                // A server shows only one of its keys, and it has to be one that is on record.
                chosen.retain(|algorithm| !algorithm.contains("-cert-"));
                chosen.sort_by_key(|algorithm| (!known.has_key_for(algorithm), *algorithm != "ssh-ed25519"));
            }
            if name == "Ciphers" && options.value(name).is_none_or(|list| list.starts_with(['+', '-'])) {
                // libssh2's own ChaCha20 is plain C, while OpenSSL has the processor do AES.
                chosen.sort_by_key(|cipher| !cipher.contains("-gcm@"));
            }
            if chosen.is_empty() || session.method_pref(*method, &chosen.join(",")).is_err() {
                let reason = format!("ssh2 has none of the {name} that are allowed");
                return Err(LoginFailure::Unsupported(reason.clone(), failure(reason)));
            }
        }
    }
    Ok(())
}

/// Applies one of ssh's algorithm lists: `a,b`, `+a`, `-a` or `^a`.
fn select(mut supported: Vec<&'static str>, list: Option<&str>) -> Vec<&'static str> {
    // libssh2 lists its extensions as key exchanges, and adds them by itself.
    supported.retain(|name| !name.starts_with("ext-info-") && !name.starts_with("kex-strict-"));
    let list = list.unwrap_or("+");
    let patterns = || list.trim_start_matches(['+', '-', '^']).split(',');
    let rank = |name: &str| patterns().position(|pattern| matches(pattern, name));
    // Those that OpenSSH no longer offers unless it is told to.
    let is_weak = |name: &str| {
        matches_list(["*-cbc*", "arcfour*", "*md5*", "*ripemd*", "*-96", "diffie-*-sha1", "ssh-rsa", "ssh-dss"], name)
    };
    match list.chars().next() {
        Some('-') => supported.retain(|name| rank(name).is_none() && !is_weak(name)),
        Some('+' | '^') => supported.retain(|name| rank(name).is_some() || !is_weak(name)),
        _ => supported.retain(|name| rank(name).is_some()),
    }
    if !list.starts_with(['+', '-']) {
        supported.sort_by_key(|name| rank(name).unwrap_or(usize::MAX));
    }
    supported
}

fn environment(options: &SshOptions) -> Vec<(String, String)> {
    let mut patterns: Vec<&str> = Vec::new();
    for word in options.all("SendEnv").flat_map(|entry| &entry.words) {
        match word.strip_prefix('-') {
            Some(removed) => patterns.retain(|pattern| !matches(removed, pattern)),
            None => patterns.push(word),
        }
    }
    let own =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let set = options.all("SetEnv").take(1).flat_map(|entry| &entry.words).filter_map(|word| word.split_once('='));
    own.filter(|(name, _)| matches_list(patterns.iter().copied(), name))
        .chain(set.map(|(name, value)| (name.into(), value.into())))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::select;

    #[test]
    fn algorithm_lists_replace_add_remove_and_reorder() {
        let apply = |list| select(vec!["a-ctr", "b-ctr", "a-cbc", "ext-info-c"], list).join(",");
        assert_eq!(apply(None), "a-ctr,b-ctr");
        assert_eq!(apply(Some("b-ctr,unknown,a-cbc")), "b-ctr,a-cbc");
        assert_eq!(apply(Some("+a-cbc")), "a-ctr,b-ctr,a-cbc");
        assert_eq!(apply(Some("-a-*")), "b-ctr");
        assert_eq!(apply(Some("^b-*")), "b-ctr,a-ctr");
    }
}
