//! `unarchive`: offers the controller's archive, which the host asks for only if its guards let the task run.

use action_params::unarchive::Params;
use base::config::settings::module::UNARCHIVE_SIZE_LIMIT;
use base::diagnostic::Result;
use protocol::ActionData;
use transport::connection::HostSettings;

use super::{SourceFile, locate, refuse, valid_params};
use crate::action::{Action, HostTask, Prepared};

pub static ACTION: Action = Action::half_of("unarchive", prepare);

fn prepare(task: &HostTask) -> Result<Prepared> {
    if !task.is_given("src") || !task.is_given("dest") {
        return refuse("src", "src (or content) and dest are required");
    }
    let mut call = task.call(task.module, &task.args)?;
    let Some(params) = valid_params::<Params>(task) else { return Ok(call.into()) };
    let settings = HostSettings { variable: &|name| task.variable(name), config: &task.templar.environment().config };
    call.request.action_data = ActionData::UnpackLimit(settings.get(&UNARCHIVE_SIZE_LIMIT)?.count()?.into());
    if params.is_on_host() {
        return Ok(call.into());
    }
    match locate(task, "files", "src", &params.src).and_then(|path| SourceFile::open(task, &path, params.decrypt)) {
        Ok(source) => {
            source.attach_to(&mut call)?;
            Ok(call.into())
        }
        Err(error) if params.creates.is_some() => Ok(super::unless_skipped(call, error)),
        Err(error) => Err(error),
    }
}
