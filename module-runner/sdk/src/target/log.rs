//! What the steps of one task have done: the effects, and the differences that `--diff` shows.
//!
//! The task's `changed` and `diff` come from here and nowhere else. The effects also go to the controller. The
//! differences hold file contents, so they leave only as part of the result.

use protocol::{EffectLog, EffectStatus, Json, JsonMap};

use crate::{Result, fields};

/// The properties of a path that steps have changed, for a diff.
#[derive(Clone, Debug, Default)]
pub struct PropertyDiff {
    pub before: JsonMap,
    pub after: JsonMap,
}

impl PropertyDiff {
    pub fn record(&mut self, name: &str, before: impl Into<Json>, after: impl Into<Json>) {
        self.before.insert(name.into(), before.into());
        self.after.insert(name.into(), after.into());
    }

    /// The diff that Ansible shows for a path's state and attributes.
    pub fn into_diff(mut self, path: &str) -> JsonMap {
        self.record("path", path, path);
        fields! { before: self.before, after: self.after }
    }
}

#[derive(Default)]
pub(super) struct StepLog {
    pub effects: EffectLog,
    pub content_diffs: Vec<JsonMap>,
    pub properties: PropertyDiff,
    /// Set during [`super::Target::without_reporting`].
    pub is_unreported: bool,
}

impl StepLog {
    /// The status under which a step is logged, if it is logged at all.
    pub fn reported(&self, status: EffectStatus) -> Option<EffectStatus> {
        match status {
            EffectStatus::Changed if self.is_unreported => Some(EffectStatus::Unchanged),
            EffectStatus::Predicted if self.is_unreported => None,
            status => Some(status),
        }
    }

    /// Gives a result the `changed` and `diff` that the module has not set itself. As in Ansible, most failures have
    /// neither.
    pub fn complete(&mut self, returned: Result) -> JsonMap {
        let mut result = match returned {
            Ok(mut result) => {
                result.entry("changed").or_insert(self.effects.changed().into());
                result
            }
            Err(failure) if failure.reports_changed() => {
                return failure.with(fields! { changed: self.effects.changed() }).into_result();
            }
            Err(failure) => return failure.into_result(),
        };
        if !self.content_diffs.is_empty() {
            result.entry("diff").or_insert(std::mem::take(&mut self.content_diffs).into());
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use protocol::{Effect, EffectLog, EffectStatus};
    use serde_json::json;

    use crate::prelude::*;
    use crate::system::{Native, NoPeer};
    use crate::testing::Host;

    fn run(host: &Host, module: impl FnOnce(&mut Target) -> Result) -> (JsonMap, EffectLog) {
        let request = host.request("test", json!({}));
        let mut target = Target::new(&request, &Native, &NoPeer).unwrap();
        let returned = module(&mut target);
        target.finish(returned, &["hunter2".into()])
    }

    fn done<T>(_: T) -> JsonMap {
        JsonMap::new()
    }

    fn statuses(log: &EffectLog) -> Vec<EffectStatus> {
        log.listed().iter().map(|(_, status)| *status).collect()
    }

    #[test]
    fn file_steps_log_what_lasts_and_check_mode_predicts_the_same() {
        let host = Host::new();
        host.write("old", "").write("link", "");
        let module = |target: &mut Target| {
            target.apply(step::Directories("a/b", &FileAttributes::default()))?;
            target.apply(step::Write::bytes("new", b"content", &FileAttributes::of_mode(0o600)))?;
            target.apply(step::Link { path: "link", to: "new", hard: false })?;
            target.apply(step::Attributes("old", &FileAttributes::of_mode(0o700)))?;
            target.apply(step::Remove("old"))?;
            target.apply(step::Remove("never-there")).map(done)
        };
        let path = |name| host.path(name).to_str().unwrap().to_owned();
        let expected = [
            Effect::MadeFolder { path: path("a") },
            Effect::MadeFolder { path: path("a/b") },
            Effect::WroteFile { path: path("new") },
            Effect::Linked { path: path("link"), to: "new".into() },
            Effect::SetAttributes { path: path("old") },
            Effect::Removed { path: path("old") },
        ];
        for (host, status) in [(host.checking(), EffectStatus::Predicted), (host.clone(), EffectStatus::Changed)] {
            let (result, log) = run(&host, module);
            assert_eq!(log.listed(), expected.clone().map(|effect| (effect, status)));
            assert_eq!((&result["changed"], &result["diff"][0]["after"]), (&json!(true), &json!("content")));
        }
    }

    #[test]
    fn a_step_that_fails_has_touched_host() {
        let (result, log) = run(&Host::new(), |target| {
            target.apply(step::Custom(|_: &Target| Err::<(), _>(failure!("half-way")))).map(done)
        });
        assert_eq!((result, statuses(&log)), (fields! { failed: true, msg: "half-way" }, vec![EffectStatus::Failed]));
    }

    #[test]
    fn a_failure_has_changed_only_if_it_asks_for_it() {
        let (result, log) = run(&Host::new(), |target| {
            target.apply(&Command::new(["true"]))?;
            Err(failure!("afterwards").with_changed())
        });
        assert_eq!(result, fields! { failed: true, msg: "afterwards", changed: true });
        assert!(log.has_touched_host());
    }

    #[test]
    fn a_program_that_changes_nothing_is_still_logged() {
        let command = Command::new(["echo", "hunter2"]).reversed_by(&Command::new(["undo", "hunter2"]));
        let (result, log) = run(&Host::new(), |target| target.apply(command.changed_if(&|_, _| Ok(false))).map(done));
        let words = |program: &str| vec![program.to_owned(), "********".to_owned()];
        assert_eq!(result["changed"], false);
        assert_eq!(
            log.listed(),
            [(Effect::Ran { argv: words("echo"), reverse: Some(words("undo")) }, EffectStatus::Unchanged)]
        );
    }

    #[test]
    fn check_mode_judges_a_dry_run_and_without_one_assumes_a_change() {
        let host = Host::new().checking();
        let predict = |command: Command| {
            let says_new = |output: &crate::target::Output, _: &Target| Ok(output.stdout.contains("new"));
            statuses(&run(&host, |target| target.apply(command.changed_if(&says_new)).map(done)).1)
        };
        assert_eq!(predict(Command::new(["echo"]).dry_run_args(["new"]).args(["file"])), [EffectStatus::Predicted]);
        assert_eq!(predict(Command::new(["echo"]).dry_run_args(["old"]).args(["file"])), []);
        assert_eq!(predict(Command::new(["touch", "file"])), [EffectStatus::Predicted]);
        assert_eq!(host.snapshot(), []);
    }

    #[test]
    fn an_unreported_step_is_logged_but_is_no_change() {
        let host = Host::new();
        let module = |target: &mut Target| target.without_reporting(|target| target.apply(step::Create("f"))).map(done);
        for (host, expected) in [(host.checking(), vec![]), (host.clone(), vec![EffectStatus::Unchanged])] {
            let (result, log) = run(&host, module);
            assert_eq!(host.path("f").exists(), !expected.is_empty());
            assert_eq!((result, statuses(&log)), (fields! { changed: false }, expected));
        }
    }

    #[test]
    fn a_module_that_returns_changed_itself_is_believed() {
        let (result, log) = run(&Host::new(), |_| Ok(fields! { changed: true }));
        assert_eq!((result, statuses(&log)), (fields! { changed: true }, vec![EffectStatus::Changed]));
        let (result, log) =
            run(&Host::new(), |target| target.apply(step::Create("f")).map(|()| fields! { changed: false }));
        assert_eq!((result, log.has_touched_host()), (fields! { changed: false }, true));
    }
}
