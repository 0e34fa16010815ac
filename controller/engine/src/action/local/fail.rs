//! `fail`.

use base::diagnostic::Diagnostic;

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
    // Ansible has other words for an unknown option here than elsewhere.
    let is_option = |key: &Value| MODULE.spec.own_options.iter().any(|option| key.as_str() == Some(option.name));
    if let Some(key) = task.args.keys().find(|key| !is_option(key)) {
        let error = Diagnostic::new(format!("Invalid options for {}: {key}", task.invoked_as)).at(key.origin());
        return Err(Halt::Refused(error.hint("Its only option is 'msg'.")));
    }
    let params: Params = task.params()?;
    let message = params.msg.map_or_else(|| "Failed as requested from task".into(), |given| task.value(&given).clone());
    Ok(Map::new().with("failed", true).with("msg", message).into())
}
