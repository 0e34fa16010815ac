use std::io::{ErrorKind, Read};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use http_client::wire::connect;
use pycompat::bytes;
use pycompat::regex::{self, Flags, Regex};
use sdk::prelude::*;

module! {
    /// Wait for a port, a file or some text
    ///
    /// With neither `port` nor `path`, it waits for `timeout` seconds. Check mode skips it.
    name: "wait_for",
    params: Params,
    run: run,
    pack: Extras,
    features: [OnlyReads],
    returns: {
        /// The seconds that it waited.
        elapsed: int,
        /// The groups of `search_regex`.
        match_groups: list,
        /// Its named groups.
        match_groupdict: dict,
    },
    examples: "
- name: Wait until the database listens
  wait_for:
    port: 5432
    timeout: 60
",
}

choices! {
    State { Absent = "absent", Drained = "drained", Present = "present", Started = "started", Stopped = "stopped" }
}

params! {
    Params {
        /// The name or address whose port is tried.
        host: String = "127.0.0.1",
        /// The TCP port.
        port: Option<i64>,
        /// The file.
        path: Option<Path>,
        /// `started` or `present` waits for an open port or a file, `stopped` or `absent` for the opposite, and
        /// `drained` until the port has no connections.
        state: State = "started",
        /// A Python regular expression that must appear in the file, or in what the port sends.
        search_regex: Option<String>,
        /// The seconds after which it fails.
        timeout: i64 = 300,
        /// The seconds to wait before the first try.
        delay: i64 = 0,
        /// The seconds between tries.
        sleep: i64 = 1,
        /// The seconds that one try may take to connect.
        connect_timeout: i64 = 5,
        /// The TCP states that count as a connection, for `drained`.
        active_connection_states: Vec<String> = ["ESTABLISHED", "FIN_WAIT1", "FIN_WAIT2", "SYN_RECV", "SYN_SENT", "TIME_WAIT"],
        /// Hosts whose connections do not count, for `drained`.
        exclude_hosts: Option<Vec<String>>,
        /// The message to fail with, in place of the usual one.
        msg: Option<String>,
    }
}

/// In the order of the kernel's numbers for them, from 1.
const TCP_STATES: [&str; 6] = ["ESTABLISHED", "SYN_SENT", "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2", "TIME_WAIT"];
const GREETING_LIMIT: usize = 16 << 20;

fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.clamp(0, i32::MAX.into()) as u64)
}

fn run(params: Params, target: &mut Target) -> Result {
    let started = Instant::now();
    let outcome = wait(&params, target, started + seconds(params.timeout));
    let elapsed = fields! { elapsed: started.elapsed().as_secs() };
    let mut result = fields! {
        state: params.state.to_string(),
        port: params.port,
        search_regex: params.search_regex,
        match_groups: Json::Array(Vec::new()),
        match_groupdict: JsonMap::new(),
        path: params.path,
    };
    result.extend(outcome.map_err(|failure| failure.with(elapsed.clone()))?.into_iter().chain(elapsed));
    Ok(result)
}

fn wait(params: &Params, target: &Target, deadline: Instant) -> Result {
    let (path, state, host) = (params.path.as_deref().filter(|path| !path.is_empty()), params.state, &params.host);
    let port = params.port.filter(|port| *port != 0).map(u16::try_from).transpose().context("port must be 0-65535")?;
    if port.is_some() && path.is_some() {
        bail!("port and path parameter can not both be passed to wait_for");
    } else if path.is_some() && matches!(state, State::Stopped | State::Drained) {
        bail!("state={state} should only be used for checking a port in the wait_for module");
    } else if params.exclude_hosts.is_some() && state != State::Drained {
        bail!("exclude_hosts should only be with state=drained");
    } else if let Some(unknown) =
        params.active_connection_states.iter().find(|name| !TCP_STATES.contains(&name.as_str()))
    {
        bail!("unknown active_connection_state ({unknown}) defined");
    }
    let flags = Flags { multiline: true, ..Flags::default() };
    let pattern = params.search_regex.as_deref().filter(|pattern| !pattern.is_empty());
    let regex =
        pattern.map(|pattern| regex::compile(pattern, flags)).transpose().context("Invalid regular expression")?;
    let searched = pattern.map(|pattern| format!("search string {pattern} in "));

    target.sleep(seconds(params.delay))?;
    let poll = |goal: String, attempt: &dyn Fn() -> Result<Option<JsonMap>>| loop {
        match (attempt()?, deadline.checked_duration_since(Instant::now())) {
            (Some(found), _) => return Ok(found),
            (None, None) => {
                return Err(Failure::new(params.msg.clone().unwrap_or(format!("Timeout when waiting for {goal}"))));
            }
            (None, Some(left)) => target.sleep(seconds(params.sleep).max(Duration::from_millis(10)).min(left))?,
        }
    };
    let once = |met: bool| Ok(met.then(JsonMap::new));
    let connect_timeout = seconds(params.connect_timeout).min(seconds(params.timeout)).max(Duration::from_secs(1));
    let reach = |port| connect(&target.addresses(host, port)?, connect_timeout);
    match (path, port, state) {
        (None, None, _) => target.sleep(seconds(params.timeout)).map(|()| JsonMap::new()),
        (Some(path), _, State::Absent) => poll(format!("{path} to be absent."), &|| once(target.stat(path)?.is_none())),
        (Some(path), ..) => poll(format!("{}{path}", searched.as_deref().unwrap_or("file ")), &|| match (
            target.try_stat(path, true),
            &regex,
        ) {
            (Err(error), _) if error.kind() != ErrorKind::NotFound => {
                bail!("Failed to stat {path}, {}", sdk::describe_io_error(&error))
            }
            (Ok(_), Some(regex)) => target.try_read(path).map_or(Ok(None), |content| search(regex, &content)),
            (found, _) => once(found.is_ok()),
        }),
        (_, Some(port), State::Absent | State::Stopped) => {
            poll(format!("{host}:{port} to stop."), &|| once(reach(port).is_err()))
        }
        (_, Some(port), State::Drained) => {
            poll(format!("{host}:{port} to drain"), &|| once(!has_connections(params, port, target)?))
        }
        (_, Some(port), _) => {
            poll(format!("{}{host}:{port}", searched.unwrap_or_default()), &|| match (reach(port), &regex) {
                (Ok(stream), Some(regex)) => listen(stream, regex, deadline, target),
                (connected, _) => once(connected.is_ok()),
            })
        }
    }
}

fn search(regex: &Regex, content: &[u8]) -> Result<Option<JsonMap>> {
    Ok(regex.search(&bytes::decode(content))?.map(|found| {
        let named: JsonMap =
            regex.names().iter().map(|(name, index)| (name.clone(), found.group(*index).into())).collect();
        fields! { match_groups: found.groups().collect::<Vec<_>>(), match_groupdict: named }
    }))
}

fn listen(
    mut stream: std::net::TcpStream,
    regex: &Regex,
    deadline: Instant,
    target: &Target,
) -> Result<Option<JsonMap>> {
    let (mut heard, mut buffer) = (Vec::new(), [0; 4096]);
    stream.set_read_timeout(Some(Duration::from_millis(100))).context("Could not listen")?;
    while Instant::now() < deadline && heard.len() < GREETING_LIMIT {
        target.keep_going()?;
        match stream.read(&mut buffer) {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => continue,
            Ok(0) | Err(_) => break,
            Ok(length) => heard.extend(&buffer[..length]),
        }
        if let found @ Some(_) = search(regex, &heard)? {
            return Ok(found);
        }
    }
    Ok(None)
}

/// An address and a port as /proc/net/tcp prints them: hex, with each 32 bits in the machine's byte order.
fn parse_endpoint(text: &str) -> Option<(IpAddr, u16)> {
    let (address, port) = text.split_once(':')?;
    let word =
        |index: usize| u32::from_str_radix(address.get(index * 8..index * 8 + 8)?, 16).ok().map(u32::to_ne_bytes);
    let octets = (0..address.len() / 8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let address =
        <[u8; 4]>::try_from(&octets[..]).map(IpAddr::from).or(<[u8; 16]>::try_from(&octets[..]).map(IpAddr::from));
    Some((address.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

fn has_connections(params: &Params, port: u16, target: &Target) -> Result<bool> {
    let resolve = |hosts: &[String]| -> Result<Vec<IpAddr>> {
        let addresses = |host: &String| target.addresses(host, 0).context(format!("Could not resolve {host}"));
        Ok(hosts
            .iter()
            .map(addresses)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .map(|address| address.ip())
            .collect())
    };
    let (own, excluded) =
        (resolve(std::slice::from_ref(&params.host))?, resolve(params.exclude_hosts.as_deref().unwrap_or_default())?);
    let counts = |line: &str| {
        let [_, local, remote, state, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let state = TCP_STATES.get(usize::from_str_radix(state, 16).ok()?.checked_sub(1)?)?;
        let ((address, local_port), (peer, _)) = (parse_endpoint(local)?, parse_endpoint(remote)?);
        let is_ours = local_port == port && own.iter().any(|own| own.is_unspecified() || *own == address);
        Some(
            is_ours
                && !excluded.contains(&peer)
                && params.active_connection_states.iter().any(|active| active == state),
        )
    };
    let table = String::from_utf8_lossy(&target.read("/proc/net/tcp")?).into_owned()
        + &target.peek("/proc/net/tcp6").unwrap_or_default();
    Ok(table.lines().any(|line| counts(line) == Some(true)))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::net::{TcpListener, TcpStream};

    use serde_json::json;

    #[test]
    fn a_port_is_drained_only_without_connections() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let args = json!({"port": listener.local_addr().unwrap().port(), "state": "drained", "timeout": 0});
        assert_eq!(crate::test_host().run("wait_for", args.clone())["state"], "drained");
        let _client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        crate::test_host().refuses("wait_for", args).saying("to drain");
    }

    #[test]
    fn a_greeting_is_searched() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || listener.accept().unwrap().0.write_all(b"SSH-2.0-x\r\n"));
        let result = crate::test_host().run("wait_for", json!({"port": port, "search_regex": r"SSH-(?P<major>\d)"}));
        assert_eq!(result["match_groupdict"], json!({"major": "2"}));
    }
}
