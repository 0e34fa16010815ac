//! `pip`: tells the module which Python the user has named for the host.

use base::diagnostic::Result;
use protocol::ActionData;

use super::{Action, HostTask, Prepared, foreign};

pub static ACTION: Action = Action::half_of("pip", prepare);

fn prepare(task: &HostTask) -> Result<Prepared> {
    let mut call = task.call(task.module, &task.args)?;
    call.request.action_data = foreign::named_interpreter(task)?.map(ActionData::Python).unwrap_or_default();
    Ok(call.into())
}
