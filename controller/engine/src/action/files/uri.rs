//! `uri`: attaches the controller's files that make up the request's body.

use action_params::uri::Params;
use base::diagnostic::Result;
use base::value::Map;

use super::{SourceFile, locate, valid_params};
use crate::action::{Action, HostTask, Prepared};

pub static ACTION: Action = Action::half_of("uri", prepare);

fn prepare(task: &HostTask) -> Result<Prepared> {
    if task.check {
        let message = "This action (uri) does not support check mode.";
        return Ok(Prepared::Done(Map::new().with("skipped", true).with("msg", message)));
    }
    let mut call = task.call(task.module, &task.args)?;
    let Some(params) = valid_params::<Params>(task) else { return Ok(call.into()) };
    let option = if params.src.is_some() { "src" } else { "body" };
    for name in params.controller_files() {
        SourceFile::open(task, &locate(task, "files", option, name)?, true)?.attach_to(&mut call)?;
    }
    Ok(call.into())
}
