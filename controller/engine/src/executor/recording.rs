//! What a run tells its hosts to record, so that it can be taken back.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result};
use base::value::Map;
use protocol::undo::{Privacy, Recording};
use transport::session::{Endpoint, Sessions};

/// What a run's records go by.
#[derive(Clone)]
pub struct RecordName {
    /// The time in UTC, to the millisecond, and a few random digits.
    pub id: String,
    pub playbook: String,
}

impl Default for RecordName {
    fn default() -> Self {
        let id = format!("{}{:03x}", chrono::Utc::now().format("%Y%m%d-%H%M%S-%3f"), fastrand::u16(..0x1000));
        Self { id, playbook: "ad hoc".into() }
    }
}

/// What decides how much of a task's changes may be shown later.
pub struct RecordedTask<'a> {
    pub title: &'a str,
    pub args: &'a Map,
    pub no_log: bool,
    pub forbids_diff: bool,
}

/// Makes the endpoint record the task, if its host is to.
pub fn apply(endpoint: &mut Endpoint, name: &RecordName, task: RecordedTask) -> Result<()> {
    let Some(limit) = endpoint.record_limit else { return Ok(()) };
    if endpoint.needs_core() {
        let error = Diagnostic::new("Changes cannot be recorded on a host where errand's runner cannot run.");
        return Err(error.hint(Sessions::WITHOUT_RECORD));
    }
    let is_content = |name: &str| ["content", "line", "block", "value", "replace", "password", "key"].contains(&name);
    let has_secret_name = task.args.named().any(|(name, value)| !is_content(name) && value.reveals_secret());
    let privacy = match (task.no_log || has_secret_name, task.forbids_diff) {
        (true, _) => Privacy::NoNames,
        (false, true) => Privacy::NoContents,
        (false, false) => Privacy::Open,
    };
    // The title is shown by a later run, which may mask secrets where this one does not.
    let title = base::diagnostic::secrets::hide(task.title).into_owned();
    let (run, playbook) = (name.id.clone(), name.playbook.clone());
    endpoint.recording = Some(Arc::new(Recording { run, playbook, task: title, privacy, limit, round: 0 }));
    Ok(())
}
