//! How much of what was asked for a run has looked at. Only then does "no change" say something about the hosts.

use std::collections::{BTreeSet, HashSet};

use base::diagnostic::Origin;
use base::value::Map;
use indexmap::IndexMap;

use crate::inventory::Name;

#[derive(Clone, Debug, Default)]
pub struct Coverage {
    pub has_play_with_hosts: bool,
    pub has_play_without_hosts: bool,
    /// The terms of all plays' `hosts`.
    pub host_terms: BTreeSet<String>,
    /// Whether a host came to a task that was selected for more than its `always` tag.
    pub has_selected_task: bool,
    /// The tags of all tasks that were loaded, if `--tags` names any.
    pub tags: HashSet<String>,
    /// The origin and title of each task that check mode skipped, with its hosts.
    pub unjudged: IndexMap<(Option<Origin>, String), BTreeSet<Name>>,
}

impl Coverage {
    /// Takes the result of a module that skipped itself in check mode.
    pub(super) fn note_skip(&mut self, task: (Option<Origin>, String), host: &Name, args: &Map, result: &Map) {
        let blames_check_mode =
            result.get("msg").is_some_and(|it| it.to_string().to_lowercase().contains("check mode"));
        // With `creates` or `removes`, skipping is a verdict: a real run would skip it too.
        if blames_check_mode || !(args.flag("creates") || args.flag("removes")) {
            self.unjudged.entry(task).or_default().insert(host.clone());
        }
    }
}
