//! `group_by`.

use super::prelude::*;
use crate::inventory::{ALL, group_name};
use crate::playbook::keywords;

module! {
    /// Put the host in a group named by its facts
    name: "group_by",
    params: Params,
    features: [Check, Local, Irreplaceable],
    returns: {},
    examples: "\n- group_by: {key: 'os_{{ ansible_facts.os_family }}'}\n",
}

params! {
    Params {
        /// The group, which is made if it is missing.
        key: String,
        /// That group's parents. By default that is `all`.
        parents: Option<Verbatim<Vec<String>>>,
    }
}

pub static ACTION: Action = Action::whole(&MODULE, ActionKind::Local(run));

fn run(task: &LocalTask) -> Result<Done, Halt> {
    if task.args.get("key").is_none_or(|key| key.is_none() || key.as_str() == Some("")) {
        return Ok(Map::new()
            .with("failed", true)
            .with("msg", "the 'key' param is required when using group_by")
            .into());
    }
    let Params { key, parents } = task.listed_params()?;
    let parents = parents.map_or_else(|| vec![ALL.into()], |given| keywords::items(task.value(&given)));

    let (origin, config) = (task.args.key_origin("key"), task.store.config());
    let group = group_name(&key, origin, config);
    let names: Vec<String> =
        parents.iter().map(|parent| group_name(&parent.to_string().replace(' ', "-"), origin, config)).collect();
    let host = task.host.to_owned();
    let changed = task.store.change_host(task.host, move |inventory| {
        let joined = inventory.join_group(&host, &group);
        names.iter().try_fold(joined, |changed, parent| Ok(inventory.add_child(parent, &group)? || changed))
    })?;
    // As in Ansible, the group itself has dashes for spaces only in the result.
    let (key, parents) =
        (key.replace(' ', "-"), Value::from_iter(parents.iter().map(|name| name.to_string().replace(' ', "-"))));
    Ok(Map::new().with("changed", changed).with("add_group", key).with("parent_groups", parents).into())
}
