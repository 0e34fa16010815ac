//! `fail`.

use super::prelude::*;

module! {
    /// Fail with a message
    name: "fail",
    params: Params,
    features: [Check, Local, LookAhead, Irreplaceable],
    returns: {},
    examples: "\n- fail: {msg: This role needs Debian.}\n  when: ansible_facts.os_family != 'Debian'\n",
}

params! {
    Params {
        /// The message. By default it is "Failed as requested from task".
        msg: Option<Verbatim>,
    }
}

pub static ACTION: Action = Action::whole(&MODULE, ActionKind::Local(run));

fn run(task: &LocalTask) -> Result<Done, Halt> {
    let params: Params = task.listed_params()?;
    let message = params.msg.map_or_else(|| "Failed as requested from task".into(), |given| task.value(&given).clone());
    let is_blank = message.is_none() || message.as_str() == Some("");
    let message = if is_blank { "Task failed: Action failed: Unknown error.".into() } else { message };
    Ok(Map::new().with("failed", true).with("msg", message).into())
}
