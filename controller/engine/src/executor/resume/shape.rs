//! Whether a task is still the one that the journal has at its place. A result must never go to another.
//!
//! A finished task must keep its place, its name and its module. One without a name has only its text to be known by, so
//! that must stay too. A task that has failed anywhere may be rewritten freely, as long as it does not just move.

use base::diagnostic::{Diagnostic, secrets};

use crate::executor::upcoming::Upcoming;
use crate::journal::{History, Signature};
use crate::playbook::{Step, Task};

/// These only give the controller variables or hosts, so a resumed run can take up an edit to them.
const DEFINITIONS: [&str; 4] = ["set_fact", "include_vars", "add_host", "group_by"];

#[derive(Clone, Copy, PartialEq)]
pub enum Likeness {
    Same,
    Edited,
    Other,
}

pub fn is_definition(task: &Task) -> bool {
    task.module().is_some_and(|module| DEFINITIONS.contains(&module))
}

/// `now` is the signature of `task`, which `upcoming` follows.
pub fn compare(history: &History, then: &Signature, now: &Signature, task: &Task, upcoming: &Upcoming) -> Likeness {
    if !then.has_place_of(now) {
        return Likeness::Other;
    }
    if then.digest == now.digest {
        return Likeness::Same;
    }
    let is_known_elsewhere = history.tasks.get(&now.digest).is_some_and(|paths| !paths.contains(&now.path));
    let may_be_edited = now.is_named || task.is_include() || is_definition(task);
    let is_alike = then.title == now.title && then.action == now.action && may_be_edited;
    let is_fix = history.failed_tasks.contains(&then.path) && !has_moved(then, now, upcoming);
    match (is_alike && !has_moved(then, now, upcoming) || is_fix) && !(is_known_elsewhere && then.title == now.title) {
        true => Likeness::Edited,
        false => Likeness::Other,
    }
}

/// Whether the recorded task now stands further down, since something has been put before it.
pub fn has_moved(then: &Signature, now: &Signature, upcoming: &Upcoming) -> bool {
    let Upcoming::Steps(later, _) = upcoming else { return false };
    let is_it = |task: &Task| {
        let other = Signature::of(task);
        other.digest == then.digest || (then.is_named && other.title == then.title && now.title != then.title)
    };
    then.digest != now.digest && Step::find(later, &is_it).is_some()
}

/// For a host that has run `then` where it now meets `task`, or the end of the play.
pub fn changed(host: &str, then: &Signature, task: Option<&Task>) -> Diagnostic {
    let ran = format!("{host} has run {}", describe(then));
    let problem = match task {
        None => format!("{ran}, which the play no longer comes to."),
        Some(task) if task.path.to_string() != then.path => {
            format!("{ran}, but now comes to [{}] first.", task.written_title())
        }
        Some(task) if task.written_title() == then.title => format!("{ran}, but that is no longer the same task."),
        Some(task) => format!("{ran}, but its place is now that of [{}].", task.written_title()),
    };
    refusal(problem).at(task.and_then(|task| task.origin))
}

pub fn refusal(problem: String) -> Diagnostic {
    Diagnostic::new(format!("Cannot resume, as the part that has run has changed: {problem}"))
        .hint("Put that part back as it was, with the same tags and variables, or run the playbook from its start.")
}

/// Its path may hold a file's name that was computed from a secret.
pub fn describe(task: &Signature) -> String {
    format!("[{}] ({})", task.title, secrets::hide_distinct(&task.path))
}
