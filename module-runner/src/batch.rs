//! Goes through the items of a batch: which are carried out, which only observed, and when to stop.

use std::path::Path;
use std::time::{Duration, Instant};

use protocol::{Answer, BatchItem, BatchRequest, UsualOutcome};

/// A link can die without the host's noticing. These bound how much then starts without the controller.
const BATCH_TIME: Duration = Duration::from_secs(1);
/// After an item that takes this long, a round trip costs little by comparison.
const SLOW_ITEM: Duration = Duration::from_millis(250);

/// Runs items and sends their answers.
pub(crate) trait Worker {
    /// `None` if the batch must end, before this item or after it.
    fn answer(&mut self, item: &BatchItem, carries_out: bool) -> Option<Answer>;
}

pub(crate) fn run(batch: &BatchRequest, worker: &mut dyn Worker) {
    let is_shared = batch.sure_if_shared < batch.sure && batch.controller_files.iter().any(|it| Path::new(it).exists());
    let mut sure = if is_shared { batch.sure_if_shared } else { batch.sure };
    let (started, mut end, mut has_touched_host) = (Instant::now(), batch.items.len(), false);
    for (index, item) in batch.items.iter().enumerate() {
        let (item_started, carries_out) = (Instant::now(), index < sure);
        if index >= end || (!carries_out && has_touched_host && !batch.observes_after_effects) {
            return;
        }
        match worker.answer(item, carries_out) {
            Some(Answer::Response(response)) => {
                has_touched_host |= response.has_touched_host();
                for wrong in item.assumptions.iter().filter(|it| !it.that.holds_for(&response.result)) {
                    sure = sure.min(wrong.needed_from);
                    // After a failure the play goes another way altogether.
                    if wrong.that == UsualOutcome::Succeeds {
                        end = end.min(wrong.needed_from);
                    }
                }
                // Any later task may have been rendered with the facts that these replace.
                if response.result.contains_key("ansible_facts") {
                    sure = sure.min(index + 1);
                }
            }
            Some(Answer::Observed(result)) if result.is_some() || item.is_conditional => {}
            _ => return,
        }
        if started.elapsed() > BATCH_TIME || item_started.elapsed() > SLOW_ITEM {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use protocol::{Assumption, Json};
    use sdk::system::{Native, NoPeer};
    use sdk::testing::Host;
    use serde_json::json;

    use super::*;
    use crate::read_only::observe;

    /// Notes what became of each item.
    struct Log(Vec<&'static str>);

    impl Worker for Log {
        fn answer(&mut self, item: &BatchItem, carries_out: bool) -> Option<Answer> {
            let answer = match carries_out {
                true => Answer::Response(sdk::execute(&item.module, &Native, &NoPeer)),
                false => Answer::Observed(observe(&item.module, &Native)),
            };
            self.0.push(match answer {
                Answer::Response(_) => "ran",
                Answer::Observed(Some(_)) => "observed",
                _ => "refused",
            });
            Some(answer)
        }
    }

    fn host() -> Host {
        sdk::registry::install(modules::all());
        Host::new()
    }

    fn batch(host: &Host, sure: usize, items: &[(&str, Json)]) -> BatchRequest {
        let item = |(name, args): &(&str, Json)| BatchItem {
            module: host.request(name, args.clone()),
            ..BatchItem::default()
        };
        BatchRequest { items: items.iter().map(item).collect(), sure, ..BatchRequest::default() }
    }

    fn fates(batch: &BatchRequest) -> Vec<&'static str> {
        let mut log = Log(Vec::new());
        run(batch, &mut log);
        log.0
    }

    fn folder(name: &str) -> (&'static str, Json) {
        ("file", json!({"path": name, "state": "directory"}))
    }

    #[test]
    fn observing_ends_at_the_first_item_that_would_change_something() {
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
            ("command", json!({"cmd": "rm a"})),
            ("command", json!({"cmd": "rm a", "creates": "b"})),
            ("tempfile", json!({"path": "."})),
        ] {
            let mut batch = batch(&host, 0, &[same(), (module, args), same()]);
            assert_eq!(fates(&batch), ["observed", "refused"]);
            batch.items[1].is_conditional = true;
            assert_eq!(fates(&batch), ["observed", "refused", "observed"]);
            assert_eq!(host.snapshot(), before);
        }
    }

    #[test]
    fn after_a_write_items_are_observed_only_if_that_is_of_use() {
        let host = host();
        assert_eq!(fates(&batch(&host, 1, &[folder("d"), folder("d")])), ["ran"]);
        assert_eq!(fates(&batch(&host, 1, &[folder("d"), folder("d")])), ["ran", "observed"]);
        let alone = BatchRequest { observes_after_effects: true, ..batch(&host, 1, &[folder("e"), folder("e")]) };
        assert_eq!(fates(&alone), ["ran", "observed"]);
    }

    #[test]
    fn nothing_is_carried_out_that_rests_on_a_wrong_assumption() {
        let host = host();
        let after = |first: (&str, Json), that| {
            let mut batch = batch(&host, 3, &[first, folder("."), folder(".")]);
            batch.items[0].assumptions.push(Assumption { that, needed_from: 2 });
            batch.observes_after_effects = true;
            fates(&batch)[1..].to_vec()
        };
        assert_eq!(after(("command", json!({"cmd": "true"})), UsualOutcome::Succeeds), ["ran", "ran"]);
        assert_eq!(after(("command", json!({"cmd": "false"})), UsualOutcome::Succeeds), ["ran"]);
        assert_eq!(after(folder("new"), UsualOutcome::ChangesNothing), ["ran", "observed"]);
        assert_eq!(after(("stat", json!({"path": "missing"})), UsualOutcome::Exists), ["ran", "observed"]);
        assert_eq!(after(("getent", json!({"database": "passwd"})), UsualOutcome::Succeeds), ["observed", "observed"]);
    }

    #[test]
    fn a_host_that_has_the_controllers_files_carries_out_less() {
        let host = host();
        let controller_files = vec![host.path("site.yml").display().to_string()];
        let batch =
            BatchRequest { sure_if_shared: 1, controller_files, ..batch(&host, 2, &[folder("."), folder(".")]) };
        assert_eq!(fates(&batch), ["ran", "ran"]);
        host.write("site.yml", "");
        assert_eq!(fates(&batch), ["ran", "observed"]);
    }
}
