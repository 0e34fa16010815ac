//! `unarchive`: offers the controller's archive, which the host asks for only if its guards let the task run.

use action_params::unarchive::{Params, SIZE_LIMIT_KEY};
use base::config::settings::module::UNARCHIVE_SIZE_LIMIT;
use transport::connection::HostSettings;
use transport::session::Call;

use super::{Source, locate, parse, refuse, text_of};
use crate::action::{Outcome, Task};

pub fn run(task: &Task) -> Outcome {
    if text_of(task, "src").is_none() || text_of(task, "dest").is_none() {
        return refuse("src", "src (or content) and dest are required");
    }
    let Ok(params) = parse::<Params>(task) else { return task.call(task.module, &task.args) };
    let mut call = Call::new(task.request("unarchive", task.args.to_json()?));
    let settings = HostSettings { variable: &|name| task.variable(name), config: &task.templar.environment().config };
    call.request.internal.insert(SIZE_LIMIT_KEY.into(), settings.get(&UNARCHIVE_SIZE_LIMIT)?.count()?.into());
    if params.is_on_host() {
        return task.send(call);
    }
    match locate(task, "files", "src", &params.src).and_then(|path| Source::open(task, &path)) {
        Ok(source) => {
            source.attach_to(&mut call)?;
            task.send(call)
        }

        Err(error) if params.creates.is_some() => super::unless_skipped(task, call, error),
        Err(error) => Err(error.into()),
    }
}
