//! The YAML inventory format: a tree of groups.

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{Map, Value};

use super::{Sources, add_hosts};
use crate::inventory::Inventory;

const SECTIONS: [&str; 3] = ["hosts", "vars", "children"];

/// Tells a file without an extension from an INI file that happens to read as a mapping.
pub fn looks_like_groups(data: &Map) -> bool {
    data.values().any(|group| matches!(group, Value::Map(_) | Value::None))
}

pub fn read(inventory: &mut Inventory, groups: &Map, sources: &Sources) -> Result<()> {
    groups.iter().try_for_each(|(name, group)| read_group(inventory, name, group, sources).map(drop))
}

/// The group's name, unless it was left out.
fn read_group(inventory: &mut Inventory, key: &Value, group: &Value, sources: &Sources) -> Result<Option<String>> {
    if !matches!(group, Value::Map(_) | Value::None) {
        let message = format!("Skipping '{key}' as this is not a valid group definition");
        warn(Diagnostic::new(message).at(key.origin()).hint("A group is a mapping of hosts, vars and children."));
        return Ok(None);
    }
    let name = sources.group_name(&name_of(key, "Group name")?, key.origin());
    inventory.add_group(&name);
    for (section, content) in group.as_map().into_iter().flatten() {
        let Some(title) = section.as_str().filter(|title| SECTIONS.contains(title)) else {
            let message = match content {
                Value::Map(_) | Value::None => format!(
                    "Skipping unexpected key ({section}) in group ({name}), only \"vars\", \"children\" and \"hosts\" are valid"
                ),
                other => format!(
                    "Skipping key ({section}) in group ({name}) as it is not a mapping, it is a {}",
                    other.class()
                ),
            };
            let warning = Diagnostic::new(message).at(section.origin()).suggest(&section.to_string(), SECTIONS);
            warn(warning.hint("Only hosts, vars and children are valid here."));
            continue;
        };
        let entries = match content {
            Value::Map(entries) => entries.clone(),
            Value::Str(_) => Map::new().with(content.clone(), Value::None),
            Value::None => continue,
            other => {
                let message = format!(
                    "Invalid \"{title}\" entry for \"{name}\" group, requires a dictionary, found \"{}\" instead.",
                    other.class()
                );
                return Err(Diagnostic::new(message)
                    .at(section.origin())
                    .hint("Write a mapping: 'name:', without a dash."));
            }
        };
        if title == "vars" {
            inventory.set_group_vars(&name, &entries)?;
            continue;
        }
        for (key, value) in &entries {
            if title == "hosts" {
                read_host(inventory, key, value, &name).map_err(|error| error.at(key.origin().or(section.origin())))?;
            } else if let Some(child) = read_group(inventory, key, value, sources)? {
                inventory.add_child(&name, &child).map_err(|error| error.at(key.origin()))?;
            }
        }
    }
    Ok(Some(name))
}

fn read_host(inventory: &mut Inventory, key: &Value, vars: &Value, group: &str) -> Result<()> {
    match vars {
        Value::Map(vars) => add_hosts(inventory, &name_of(key, "Host pattern")?, group, vars),
        _ if !vars.is_truthy() => add_hosts(inventory, &name_of(key, "Host pattern")?, group, &Map::new()),
        _ => Err(Diagnostic::new(format!(
            "Invalid data from file, expected dictionary and got a {} for host '{key}'.",
            vars.type_name()
        ))),
    }
}

fn name_of(key: &Value, kind: &str) -> Result<String> {
    let refusal = || {
        Diagnostic::new(format!("{kind} {} must be a string. Enclose integers/floats in quotation marks.", key.repr()))
    };
    key.as_str().filter(|name| !name.is_empty()).map(String::from).ok_or_else(refusal)
}
