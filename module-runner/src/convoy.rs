//! Several requests in one round trip: the items of a loop, and later tasks that are only to be observed.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use protocol::{CONVOY_KEY, Json, JsonMap, Request};
use sdk::system::{Change, Exit, FileWriter, Login, NoPeer, Open, Process, Stat};
use sdk::{Peer, System, execute};

/// After this much it stops, and the controller renders and sends the rest again.
const LOOP_TIME: Duration = Duration::from_secs(2);
const RESULT_BYTES: usize = 8 << 20;
/// Observing delays the result that the controller is waiting for.
const OBSERVING_TIME: Duration = Duration::from_millis(250);
const OBSERVED_FILE_SIZE: u64 = 8 << 20;
/// What is in these changes without being written to.
const VOLATILE: [&str; 3] = ["/proc", "/sys", "/dev"];
const ONLY_LOOK: [&str; 3] = ["file", "getent", "matchpathcon"];

/// Answers the members in order. Those that get no result have done nothing.
///
/// `report` gets the result of each that is carried out as soon as it ends, and says whether to go on. The answers to
/// those that are observed come together, in the convoy's own result.
pub(crate) fn run(
    members: &[Request],
    system: &dyn System,
    peer: &dyn Peer,
    report: &mut dyn FnMut(JsonMap) -> bool,
) -> JsonMap {
    let (mut observed, mut bytes, mut first_attachment) = (Vec::new(), 0, 0);
    let (started, mut applied_until, mut has_written) = (Instant::now(), Instant::now(), false);
    for request in members {
        if request.observe_only {
            let may_observe = !has_written && applied_until.elapsed() < OBSERVING_TIME;
            let Some(result) = may_observe.then(|| observe(request, system)).flatten() else { break };
            let result = Json::from(result);
            bytes += result.to_string().len();
            observed.push(result);
        } else {
            let result = execute(request, system, &Shifted { peer, first_attachment });
            has_written |= request.may_have_written(&result);
            if !report(result) {
                break;
            }
            applied_until = Instant::now();
        }
        first_attachment += request.attachments.len();
        if peer.cancelled() || !peer.can_receive() || bytes > RESULT_BYTES || started.elapsed() > LOOP_TIME {
            break;
        }
    }
    JsonMap::from_iter([(CONVOY_KEY.into(), observed.into())])
}

/// The request runs as it would for real, so its result is the real one. There is none if it tries to change anything.
fn observe(request: &Request, system: &dyn System) -> Option<JsonMap> {
    let observer = Observer { system, has_refused: AtomicBool::new(false) };
    let result = execute(request, &observer, &NoPeer);
    (!observer.has_refused.into_inner() && !result.contains_key("failed") && !request.may_have_written(&result))
        .then_some(result)
}

/// The convoy's attachments are those of its members, one after another.
struct Shifted<'a> {
    peer: &'a dyn Peer,
    first_attachment: usize,
}

impl Peer for Shifted<'_> {
    fn receive(&self, attachments: &[usize], sink: &mut dyn FnMut(usize, &[u8]) -> io::Result<()>) -> io::Result<()> {
        let shifted: Vec<usize> = attachments.iter().map(|index| index + self.first_attachment).collect();
        self.peer.receive(&shifted, &mut |index, chunk| sink(index - self.first_attachment, chunk))
    }

    fn send_data(&self, chunk: &[u8]) -> io::Result<()> {
        self.peer.send_data(chunk)
    }

    fn output(&self, stderr: bool, chunk: &[u8]) {
        self.peer.output(stderr, chunk);
    }

    fn cancelled(&self) -> bool {
        self.peer.cancelled()
    }
}

/// A host that cannot be changed. It remembers a refusal, since a module may take an error for an answer.
struct Observer<'a> {
    system: &'a dyn System,
    has_refused: AtomicBool,
}

impl Observer<'_> {
    fn refuse<T>(&self) -> io::Result<T> {
        self.has_refused.store(true, Ordering::Relaxed);
        Err(io::ErrorKind::Unsupported.into())
    }

    fn admit(&self, path: &Path) -> io::Result<&dyn System> {
        let is_volatile = |path: &Path| VOLATILE.iter().any(|folder| path.starts_with(folder));
        let real = path.ancestors().take(2).find_map(|path| path.canonicalize().ok());
        if is_volatile(path) || real.as_deref().is_some_and(is_volatile) { self.refuse() } else { Ok(self.system) }
    }
}

impl System for Observer<'_> {
    fn is_native(&self) -> bool {
        self.system.is_native()
    }

    fn login(&self) -> io::Result<&Login> {
        self.system.login()
    }

    fn stat(&self, path: &Path, follow: bool) -> io::Result<Stat> {
        self.admit(path)?.stat(path, follow)
    }

    fn access(&self, path: &Path) -> io::Result<[bool; 3]> {
        self.admit(path)?.access(path)
    }

    /// Reading a pipe would take its content away.
    fn read(&self, path: &Path, sink: &mut dyn Write) -> io::Result<()> {
        let stat = self.stat(path, true)?;
        if stat.is_file() && stat.size <= OBSERVED_FILE_SIZE { self.system.read(path, sink) } else { self.refuse() }
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        self.admit(path)?.read_link(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        self.admit(path)?.list(path)
    }

    fn open(&self, _: &Path, _: Open) -> io::Result<Box<dyn FileWriter + '_>> {
        self.refuse()
    }

    fn change(&self, _: &Path, _: Change) -> io::Result<()> {
        self.refuse()
    }

    fn run(&self, process: &Process, peer: &dyn Peer) -> io::Result<Exit> {
        let program = process.argv.first().and_then(|program| Path::new(program).file_name()?.to_str());
        if program.is_some_and(|name| ONLY_LOOK.contains(&name)) {
            self.system.run(process, peer)
        } else {
            self.refuse()
        }
    }

    fn extended_attributes(&self, path: &Path) -> io::Result<Vec<(OsString, Vec<u8>)>> {
        self.admit(path)?.extended_attributes(path)
    }
}

#[cfg(test)]
mod tests {
    use sdk::system::Native;
    use sdk::testing::Host;
    use serde_json::json;

    use super::*;

    fn host() -> Host {
        sdk::registry::install(modules::all());
        Host::new()
    }

    /// Each member is a module, its arguments, and whether it is only observed.
    fn changes(host: &Host, members: &[(&str, Json, bool)]) -> Vec<bool> {
        let request = |(module, args, observe_only): &(&str, Json, bool)| Request {
            observe_only: *observe_only,
            ..host.request(module, args.clone())
        };
        let mut results = Vec::new();
        let last = run(&members.iter().map(request).collect::<Vec<_>>(), &Native, &NoPeer, &mut |result| {
            results.push(Json::from(result));
            true
        });
        results.iter().chain(last[CONVOY_KEY].as_array().unwrap()).map(|result| result["changed"] == true).collect()
    }

    #[test]
    fn observing_ends_before_the_first_request_that_would_change_something() {
        let host = host();
        let before = host.write("a", "line\n").snapshot();
        let same = || ("lineinfile", json!({"path": "a", "line": "line"}), true);
        for (module, args) in [
            ("lineinfile", json!({"path": "a", "line": "other", "backup": true})),
            ("file", json!({"path": "a", "mode": "0601"})),
            ("file", json!({"path": "a", "state": "touch"})),
            ("file", json!({"path": "a", "state": "absent"})),
            ("file", json!({"path": "a", "attributes": "+d"})),
            ("file", json!({"path": "missing"})),
            ("stat", json!({"path": "/proc/uptime"})),
        ] {
            assert_eq!(changes(&host, &[same(), (module, args, true), same()]), [false]);
            assert_eq!(host.snapshot(), before);
        }
    }

    #[test]
    fn items_are_applied_in_order_and_nothing_is_observed_after_a_write() {
        let host = host();
        let folder = |observe_only| ("file", json!({"path": "d", "state": "directory"}), observe_only);
        assert_eq!(changes(&host, &[folder(false), folder(false), folder(true)]), [true, false]);
        assert_eq!(changes(&host, &[folder(false), folder(true)]), [false, false]);
    }
}
