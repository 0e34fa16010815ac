//! `uri`: attaches the controller's files that make up the request's body.

use action_params::uri::Params;
use transport::session::Call;

use super::{Source, locate, parse};
use crate::action::{Outcome, Task};

pub fn run(task: &Task) -> Outcome {
    let Ok(params) = parse::<Params>(task) else { return task.call(task.module, &task.args) };
    let option = if params.src.is_some() { "src" } else { "body" };
    let mut call = Call::new(task.request("uri", task.args.to_json()?));
    for name in params.controller_files() {
        Source::open(task, &locate(task, "files", option, name)?)?.attach_to(&mut call)?;
    }
    task.send(call)
}
