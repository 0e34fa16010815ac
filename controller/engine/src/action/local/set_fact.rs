//! `set_fact`.

use super::prelude::*;
use crate::vars::{VarUpdate, check_name};

module! {
    /// Set variables of the host
    ///
    /// Each argument but `cacheable` is a variable and its value.
    name: "set_fact",
    params: Params,
    features: [Check, Local, LookAhead, AnyKey, Irreplaceable],
    returns: {},
    examples: "\n- set_fact: {workers: '{{ ansible_facts.processor_vcpus * 2 }}'}\n",
}

params! {
    Params {
        /// Also store them as facts.
        cacheable: bool = false,
    }
}

pub static ACTION: Action = Action::whole(&MODULE, ActionKind::Local(run));

fn run(task: &LocalTask) -> Result<Done, Halt> {
    let mut facts = task.args.clone();
    facts.remove("cacheable");
    if facts.is_empty() {
        return Err(task.refuse("", "No key/value pairs provided, at least one is required for this action to succeed"));
    }
    for name in facts.keys() {
        check_name(name)?;
        crate::playbook::keywords::warn_if_reserved(name);
    }
    let mut var_updates = Vec::new();
    if task.known_params::<Params>()?.cacheable {
        var_updates.push(VarUpdate::Facts(facts.clone()));
    }
    var_updates.push(VarUpdate::Set(facts.clone()));
    Ok(Done { var_updates, ..Map::new().with("ansible_facts", facts).into() })
}
