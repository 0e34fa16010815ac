//! What reports are told of a task, which is the same for all its hosts.

use std::sync::Arc;

use base::diagnostic::secrets;
use base::value::{Text, Value};
use jinja::Templar;

use crate::executor::batch::Batch;
use crate::executor::event::TaskInfo;
use crate::playbook::{Task, short_name};

pub fn describe(batch: &Batch, task: &Arc<Task>, templar: &Templar) -> TaskInfo {
    let render = |name: &Text| templar.render_for_display(&name.clone().into()).ok();
    let name = task.name.as_ref().map(|name| match render(name) {
        Some(Value::Omit) => String::new(),
        Some(rendered) if name.is_template() => rendered.hidden_name(),
        _ => name.to_string(),
    });
    let module = match task.module() {
        Some(module) => module.into(),
        None => short_name(&render(&task.written_action).unwrap_or_default().to_string()).into(),
    };
    TaskInfo {
        source: task.clone(),
        title: task.title(name.as_deref().map(secrets::mask).as_deref()),
        module,
        check: task.keywords.check_mode.literal().copied().unwrap_or(batch.run.options.check),
        in_lockstep: batch.in_lockstep(),
        play_vars: batch.run.listener.wants_details().then(|| batch.vars.read_recursive().clone().into()),
    }
}
