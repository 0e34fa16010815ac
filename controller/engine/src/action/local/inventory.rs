//! `add_host` and `group_by`.

use base::value::{Map, Value};

use super::{Done, Halt, LocalTask};
use crate::inventory::{ALL, flatten, group_name, split_port};
use crate::playbook::keywords;

const NAME_OPTIONS: [&str; 3] = ["name", "hostname", "host"];
const GROUP_OPTIONS: [&str; 3] = ["groupname", "groups", "group"];

pub fn add_host(task: &LocalTask) -> Result<Done, Halt> {
    let first_of = |options: [&str; 3]| options.into_iter().find_map(|option| task.args.get(option));
    let written = first_of(NAME_OPTIONS).filter(|name| name.is_truthy()).map(Value::to_string);
    let written = written.ok_or_else(|| task.refuse("name", "name, host or hostname needs to be provided"))?;
    let (name, port) = split_port(&written);
    let groups: Vec<String> = match first_of(GROUP_OPTIONS).unwrap_or(&Value::None) {
        Value::Str(text) => text.split(',').map(String::from).collect(),
        list @ (Value::List(_) | Value::None) => keywords::items(list).iter().map(Value::to_string).collect(),
        _ => return Err(task.refuse("groups", "Groups must be specified as a list.")),
    };
    let groups: indexmap::IndexSet<&str> =
        groups.iter().map(|group| group.trim()).filter(|group| !group.is_empty()).collect();
    let mut vars = task.args.clone();
    vars.retain(|key, _| !matches!(key.as_str(), Some("name" | "hostname" | "groupname" | "groups")));
    port.map(|port| vars.insert("ansible_port", port));
    let environment = task.templar.environment().clone();
    let names: Vec<String> = groups.iter().map(|group| group_name(group, None, &environment.config)).collect();
    let (host, host_vars) = (name.to_owned(), vars.clone());
    let changed = task.store.change_host(name, move |inventory| {
        let mut changed = inventory.host(&host).is_none() && inventory.add_host(&host, ALL);
        let before = flatten(inventory.host(&host).into_iter().flat_map(|host| &host.vars), &environment.config);
        if flatten([&before, &host_vars], &environment.config) != before {
            inventory.set_host_vars(&host, &host_vars);
            changed = true;
        }
        names.iter().for_each(|group| changed |= inventory.add_host(&host, group));
        Ok(changed)
    })?;
    let added = Map::new().with("host_name", name).with("groups", groups.into_iter().collect::<Value>());
    Ok(Map::new().with("changed", changed).with("add_host", added.with("host_vars", vars)).into())
}

pub fn group_by(task: &LocalTask) -> Result<Done, Halt> {
    task.expect_only(&["key", "parents"])?;
    let key: String = task
        .option("key")?
        .filter(|key: &String| !key.is_empty())
        .ok_or_else(|| task.refuse("key", "the 'key' param is required when using group_by"))?;
    let parents = task.args.get("parents").map_or_else(|| vec![ALL.into()], keywords::items);
    let (origin, config) = (task.args.key_origin("key"), task.store.config());
    let group = group_name(&key, origin, config);
    let names: Vec<String> = parents.iter().map(|parent| group_name(&parent.to_string(), origin, config)).collect();
    let host = task.host.to_owned();
    let changed = task.store.change_host(task.host, move |inventory| {
        let joined = inventory.join_group(&host, &group);
        names.iter().try_fold(joined, |changed, parent| Ok(inventory.add_child(parent, &group)? || changed))
    })?;
    Ok(Map::new().with("changed", changed).with("add_group", key).with("parent_groups", parents).into())
}
