//! `package`: runs the module of the host's package manager.

use base::value::{Map, Value};

use super::{Outcome, Task, back_end};

pub fn run(task: &Task) -> Outcome {
    let (args, mut chosen) = back_end::split_use(task);
    if chosen.is_none() {
        let preferred = task.target_templar.resolve("ansible_package_use")?;
        chosen = preferred.filter(|name| name.is_truthy() && *name != Value::Omit).map(|name| name.to_string());
    }
    if chosen.is_none() {
        chosen = back_end::fact(task, "pkg_mgr")?;
    }
    let failure = |message: String| {
        let hint = "Set 'use' to the module of the host's package manager, such as apt or dnf.";
        Ok(Map::new().with("failed", true).with("msg", message).with(protocol::HINT_KEY, hint))
    };
    match chosen.as_deref() {
        None | Some("auto") => failure(
            "Could not detect which package manager to use. Try gathering facts or setting the \"use\" option.".into(),
        ),
        Some(name) => match back_end::resolve(task, name) {
            Ok(module) => back_end::call(task, &module, &args),
            Err(_) => failure(format!("Could not find a matching action for the \"{name}\" package manager.")),
        },
    }
}
