//! Which keys a registered result cannot have, going by what its module declares.

use base::diagnostic::Diagnostic;
use pycompat::spelling::slip_of;

use crate::playbook::Task;

/// Every result may have these, also that of a loop.
const COMMON_KEYS: [&str; 7] = ["changed", "failed", "skipped", "msg", "results", "ansible_facts", "warnings"];

#[derive(Clone, Copy, PartialEq)]
pub struct ResultShape {
    module: &'static str,
    is_looped: bool,
}

impl ResultShape {
    /// `None` unless the task registers the plain result of a native module.
    pub fn of(task: &Task) -> Option<Self> {
        let is_plain = task.entry.get("register").is_some_and(|name| name.as_str().is_some());
        let module = sdk::find(task.module()?).filter(|_| is_plain && !task.entry.contains("async"))?;
        Some(Self { module: module.name, is_looped: task.repetition.is_some() })
    }

    pub fn ignoring_loop(self) -> Self {
        Self { is_looped: false, ..self }
    }

    /// A module may return more than it declares, so only a slip of a declared key counts as wrong.
    pub fn fault(self, variable: &str, key: &str) -> Option<Diagnostic> {
        let declared = || sdk::find(self.module).into_iter().flat_map(|module| module.returns).map(|it| it.name);
        let missing = Diagnostic::new(format!("'{variable}.{key}' is undefined."));
        if COMMON_KEYS.contains(&key) {
            return None;
        }
        if declared().any(|name| name == key) {
            let hint = format!("Its task has a loop, so each item's '{key}' is in the list {variable}.results.");
            return self.is_looped.then(|| missing.hint(hint));
        }
        slip_of(key, declared().chain(COMMON_KEYS)).map(|meant| missing.suggest(key, [meant]))
    }
}
