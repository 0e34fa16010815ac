//! Tells which templates give the same in a resumed run as in the first, unless the user has edited something.

use std::path::PathBuf;

use base::value::Value;
use jinja::RenderControl;

use super::items::LoopItems;
use crate::executor::batch::Batch;
use crate::playbook::Task;
use crate::vars::Scope;

/// A template that reads one of these may give another value in a resumed run, with no edit at all.
pub const UNSTEADY: [&str; 17] = [
    "ansible_check_mode",
    "ansible_current_hosts",
    "ansible_diff_mode",
    "ansible_failed_hosts",
    "ansible_forks",
    "ansible_inventory_sources",
    "ansible_play_batch",
    "ansible_play_hosts",
    "ansible_play_hosts_all",
    "ansible_play_role_names",
    "ansible_role_names",
    "ansible_verbosity",
    "groups",
    "hostvars",
    "play_hosts",
    "role_names",
    "vars",
];
const LOOKUPS: [&str; 3] = ["lookup", "query", "q"];
/// The kinds of `with_` that only arrange their terms.
const PLAIN_LOOPS: [&str; 9] =
    ["dict", "flattened", "indexed_items", "items", "list", "nested", "sequence", "subelements", "together"];

/// Whether `written`, and the task's loop, use only variables that the user or the replay has set.
pub fn is_steady(batch: &Batch, task: &Task, scope: &Scope, written: &Value, may_look_up: bool) -> bool {
    let has_cache = batch.run.store.has_lasting_facts();
    let is_unsteady = |word: &str| {
        UNSTEADY.contains(&word)
            || (!may_look_up && LOOKUPS.contains(&word))
            || (has_cache && !may_look_up && word.starts_with("ansible_"))
    };
    let lookup = task.repetition.as_ref().and_then(|it| it.lookup.as_deref());
    (may_look_up || lookup.is_none_or(|name| PLAIN_LOOPS.contains(&name))) && !scope.may_use(written, &is_unsteady)
}

/// What `work` gives, and the paths that it has read. `None` if it needs the clock, chance, a plugin or a command.
pub fn without_effects<T>(work: impl FnOnce(&RenderControl) -> T) -> Option<(T, Vec<PathBuf>)> {
    let (outcome, paths) = jinja::rehearse(|| RenderControl::default().ahead(work));
    Some((outcome?, paths))
}

/// The task's items as they are now. `None` unless only an edit can have changed them.
pub fn steady_items(batch: &Batch, task: &Task, scope: &Scope) -> Option<LoopItems> {
    let repetition = task.repetition.as_ref().filter(|it| is_steady(batch, task, scope, &it.terms, false))?;
    let read = |control: &RenderControl| LoopItems::read(repetition, &scope.clone().with_control(control).templar());
    without_effects(read).filter(|(_, paths)| paths.is_empty())?.0.ok()
}
