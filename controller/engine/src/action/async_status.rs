//! `async_status`: tells the module where the host keeps its jobs.

use base::diagnostic::Result;
use protocol::ActionData;

use super::{Action, HostTask, Prepared};

pub static ACTION: Action = Action::half_of("async_status", prepare);

fn prepare(task: &HostTask) -> Result<Prepared> {
    let mut call = task.call(task.module, &task.args)?;
    call.request.action_data = ActionData::JobFolder(task.job_folder()?);
    Ok(call.into())
}
