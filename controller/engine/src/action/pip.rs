//! `pip`: tells the module which Python the inventory names for the host.

use base::diagnostic::Result;
use protocol::ActionData;

use super::{Action, HostTask, Prepared};

pub static ACTION: Action = Action::half_of("pip", prepare);

fn prepare(task: &HostTask) -> Result<Prepared> {
    let mut call = task.call(task.module, &task.args)?;
    let python = task.target_templar.resolve("ansible_python_interpreter")?;
    // `auto` and its variants, such as `auto_silent`, name no Python but ask for a search.
    if let Some(python) = python.as_ref().and_then(|python| python.as_str()).filter(|line| !line.starts_with("auto")) {
        call.request.action_data = ActionData::Python(python.into());
    }
    Ok(call.into())
}
