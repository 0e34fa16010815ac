//! Several modules in one round trip: the items of a loop, and then later tasks that are tried ahead of their turn.
//!
//! The runner may stop at any point. What gets no answer has done nothing, and the controller sends it again.

use std::io;
use std::time::{Duration, Instant};

use protocol::{BatchRequest, JsonMap, ModuleRequest, Pack, Response};
use sdk::system::NoPeer;
use sdk::{Peer, System, execute};

use crate::read_only::ReadOnly;

/// After this long the runner stops, and the controller renders the remaining items anew.
const BATCH_TIME: Duration = Duration::from_secs(2);
/// The limits on trying later tasks, which delays the end of the task that the controller is waiting for.
const AHEAD_TIME: Duration = Duration::from_millis(250);
const AHEAD_BYTES: usize = 8 << 20;

/// `report` gets the response to each item as soon as it ends, and says whether to go on. Returns the results of the
/// tasks that were sent ahead.
pub(crate) fn run(
    batch: &BatchRequest,
    system: &dyn System,
    peer: &dyn Peer,
    report: &mut dyn FnMut(Response) -> bool,
) -> Vec<JsonMap> {
    let started = Instant::now();
    let must_stop = || peer.cancelled() || !peer.can_receive() || started.elapsed() > BATCH_TIME;
    let (mut first_attachment, mut has_touched_host) = (0, false);
    for item in &batch.items {
        let response = execute(item, system, &Shifted { peer, first_attachment });
        has_touched_host |= response.has_touched_host();
        if !report(response) || must_stop() {
            return Vec::new();
        }
        first_attachment += item.attachments.len();
    }
    // Nothing is tried ahead once the host has been touched, since the controller would drop those results.
    if has_touched_host {
        return Vec::new();
    }
    let (items_ended, mut results, mut bytes) = (Instant::now(), Vec::new(), 0);
    for request in &batch.ahead {
        let Some(result) = try_ahead(request, system) else { break };
        bytes += serde_json::to_vec(&result).map_or(0, |json| json.len());
        results.push(result);
        if must_stop() || bytes > AHEAD_BYTES || items_ended.elapsed() > AHEAD_TIME {
            break;
        }
    }
    results
}

/// The module runs as it would for real, so its result is the real one. There is none if it tries to change anything.
fn try_ahead(request: &ModuleRequest, system: &dyn System) -> Option<JsonMap> {
    let host = ReadOnly::new(system);
    let response = execute(request, &host, &NoPeer);
    let holds = !host.has_refused() && !response.has_touched_host() && !response.result.contains_key("failed");
    holds.then_some(response.result)
}

/// Gives an item its own attachments, which the controller numbers through the whole batch.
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

    fn run_in_pack(&self, pack: Pack, request: &ModuleRequest, peer: &dyn Peer) -> Option<Response> {
        self.peer.run_in_pack(pack, request, peer)
    }
}

#[cfg(test)]
mod tests {
    use protocol::Json;
    use sdk::system::Native;
    use sdk::testing::Host;
    use serde_json::json;

    use super::*;

    fn host() -> Host {
        sdk::registry::install(modules::all());
        Host::new()
    }

    /// Whether each module that was answered has changed something.
    fn changes(host: &Host, items: &[(&str, Json)], ahead: &[(&str, Json)]) -> Vec<bool> {
        let requests =
            |list: &[(&str, Json)]| list.iter().map(|(name, args)| host.request(name, args.clone())).collect();
        let mut results = Vec::new();
        let early =
            run(&BatchRequest { items: requests(items), ahead: requests(ahead) }, &Native, &NoPeer, &mut |it| {
                results.push(it.result);
                true
            });
        results.iter().chain(&early).map(|result| result["changed"] == true).collect()
    }

    #[test]
    fn looking_ahead_ends_before_the_first_request_that_would_change_something() {
        let host = host();
        let before = host.write("a", "line\n").snapshot();
        let same = || ("lineinfile", json!({"path": "a", "line": "line"}));
        for (module, args) in [
            ("lineinfile", json!({"path": "a", "line": "other", "backup": true})),
            ("file", json!({"path": "a", "mode": "0601"})),
            ("file", json!({"path": "a", "state": "touch"})),
            ("file", json!({"path": "a", "state": "absent"})),
            ("file", json!({"path": "a", "attributes": "+d"})),
            ("file", json!({"path": "missing"})),
            ("stat", json!({"path": "/proc/uptime"})),
        ] {
            assert_eq!(changes(&host, &[], &[same(), (module, args), same()]), [false]);
            assert_eq!(host.snapshot(), before);
        }
    }

    #[test]
    fn items_are_applied_in_order_and_nothing_is_tried_ahead_after_a_write() {
        let host = host();
        let folder = || ("file", json!({"path": "d", "state": "directory"}));
        assert_eq!(changes(&host, &[folder(), folder()], &[folder()]), [true, false]);
        assert_eq!(changes(&host, &[folder()], &[folder()]), [false, false]);
    }
}
