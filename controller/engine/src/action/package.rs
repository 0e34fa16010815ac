//! `package`: runs the module of the host's package manager.

use base::diagnostic::Result;
use base::value::{Map, Value};
use sdk::{module, params};

use super::{Action, ActionKind, HostTask, Prepared, back_end};

module! {
    /// Install or remove packages with the host's own package manager
    ///
    /// It runs the module that `use` names, or the variable `ansible_package_use`, or the fact `pkg_mgr`, which is
    /// gathered if it is missing. That module gets every other option, over its own `module_defaults`.
    name: "package",
    params: Params,
    features: [Check, AnyKey, Irreplaceable],
    returns: {},
    examples: "\n- package: {name: [rsync, tmux], state: present}\n",
}

params! {
    Params {
        /// The packages, as the host's package manager spells them.
        name: protocol::Json,
        /// `present`, `absent`, or any other state that the module knows.
        state: String,
    }
    include { choice: back_end::Choice }
}

pub static ACTION: Action = Action::whole(&MODULE, ActionKind::ForHost(prepare));

fn prepare(task: &HostTask) -> Result<Prepared> {
    let (args, mut chosen) = back_end::split_use(task)?;
    if chosen.is_none() {
        let preferred = task.target_templar.resolve("ansible_package_use")?;
        chosen = preferred.filter(|name| name.is_truthy() && *name != Value::Omit).map(|name| name.to_string());
    }
    match chosen {
        Some(name) => hand_over(task, Some(name), &args),
        None => back_end::with_fact(task, "pkg_mgr", move |task, manager| hand_over(task, manager, &args)),
    }
}

fn hand_over(task: &HostTask, chosen: Option<String>, args: &Map) -> Result<Prepared> {
    let failure = |message: String| {
        let hint = "Set 'use' to the module of the host's package manager, such as apt or dnf.";
        Ok(Prepared::Done(Map::new().with("failed", true).with("msg", message).with(protocol::HINT_KEY, hint)))
    };
    match chosen.as_deref() {
        None | Some("auto") => failure(
            "Could not detect which package manager to use. Try gathering facts or setting the \"use\" option.".into(),
        ),
        Some(name) => match back_end::resolve(task, name) {
            Ok(module) => back_end::prepare(task, &module, args),
            Err(_) => failure(format!("Could not find a matching action for the \"{name}\" package manager.")),
        },
    }
}
