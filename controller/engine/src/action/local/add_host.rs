//! `add_host`.

use super::prelude::*;
use crate::inventory::{ALL, flatten, group_name, split_port};
use crate::playbook::keywords;
use crate::vars::concealed;

module! {
    /// Add a host to the inventory for the rest of the run
    ///
    /// Any other argument becomes a variable of the host.
    name: "add_host",
    params: Params,
    features: [Check, Local, AnyKey, RunsOnce, Irreplaceable],
    returns: {},
    examples: "\n- add_host: {name: web9, groups: web, ansible_host: 192.0.2.9}\n",
}

params! {
    Params {
        /// Its name, which may end in a port.
        name: Option<Verbatim>,
        /// Its name if there is no `name`.
        hostname: Option<Verbatim>,
        /// Its name if there is neither. It also becomes a variable.
        host: Option<Verbatim>,
        /// The groups to put it in, which beat those in `groups`.
        groupname: Option<Verbatim<Vec<String>>>,
        /// The groups to put it in.
        groups: Option<Verbatim<Vec<String>>>,
        /// The groups if there are neither. It also becomes a variable.
        group: Option<Verbatim<Vec<String>>>,
    }
}

pub static ACTION: Action = Action::whole(&MODULE, ActionKind::Local(run));

fn run(task: &LocalTask) -> Result<Done, Halt> {
    // These are no aliases: with several given, the first counts, and `host` or `group` may be meant as a variable.
    let params: Params = task.known_params()?;
    let written = match params.name.or(params.hostname).or(params.host).map(|given| task.value(&given)) {
        Some(Value::List(_) | Value::Map(_)) => return Err(task.fail("name", "The name of a host must be text.")),
        Some(name) if name.is_truthy() => name.to_string(),
        Some(Value::Str(_)) => return Err(task.fail("name", "Invalid empty host name provided:")),
        _ => return Err(task.refuse("name", "name, host or hostname needs to be provided")),
    };
    let (name, port) = split_port(&written);
    let groups = params.groupname.or(params.groups).or(params.group);
    let groups: Vec<String> = match groups.map_or(&Value::None, |given| task.value(&given)) {
        Value::Str(text) => text.split(',').map(String::from).collect(),
        list @ (Value::List(_) | Value::None) => keywords::items(list).iter().map(Value::to_string).collect(),
        _ => return Err(task.refuse("groups", "Groups must be specified as a list.")),
    };
    let groups: indexmap::IndexSet<&str> =
        groups.iter().map(|group| group.trim()).filter(|group| !group.is_empty()).collect();
    let mut vars = task.args.clone();
    vars.retain(|key, _| !matches!(key.as_str(), Some("name" | "hostname" | "groupname" | "groups")));
    if let Some(port) = port {
        vars.insert("ansible_ssh_port", port);
    }
    let environment = task.templar.environment().clone();
    let names: Vec<String> = groups.iter().map(|group| group_name(group, None, &environment.config)).collect();
    let (host, host_vars) = (name.to_owned(), if task.conceals { concealed(&vars) } else { vars.clone() });
    let changed = task.store.change_host(name, move |inventory| {
        let mut changed = inventory.host(&host).is_none() && inventory.add_host(&host, ALL);
        let before = flatten(inventory.host(&host).into_iter().flat_map(|host| &host.vars), &environment.config);
        if flatten([&before, &host_vars], &environment.config) != before {
            inventory.set_host_vars(&host, &host_vars);
            changed = true;
        }
        for group in names.iter() {
            changed |= inventory.add_host(&host, group);
        }
        Ok(changed)
    })?;
    let added = Map::new().with("host_name", name).with("groups", groups.into_iter().collect::<Value>());
    Ok(Map::new().with("changed", changed).with("add_host", added.with("host_vars", vars)).into())
}
