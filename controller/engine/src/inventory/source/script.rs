//! Executable inventories, which print JSON.

use std::path::Path;
use std::process::Stdio;

use base::config::exact_file::{file_start, unrunnable_script};
use base::diagnostic::deprecate;
use base::diagnostic::{Context, Diagnostic, Result, Source, warn};
use base::open_files;
use base::value::{Map, Value};
use base::yaml;
use protocol::Json;

use super::Sources;
use crate::inventory::Inventory;

const UNDECODABLE: &str = "Unable to get JSON decoder for inventory script result";

pub fn looks_like_a_program(path: &Path) -> bool {
    let start = file_start(path);
    base::config::decode(&start).text.starts_with("#!") || start.starts_with(b"\x7fELF")
}

pub fn run(path: &Path, arguments: &[&str]) -> Result<Json> {
    answer(path, arguments).map_err(|error| match unrunnable_script(&file_start(path), path) {
        Some(complaint) if looks_like_a_program(path) => complaint.note(error.to_string(), None),
        _ => error,
    })
}

fn answer(path: &Path, arguments: &[&str]) -> Result<Json> {
    let output = open_files::command(path).args(arguments).stdin(Stdio::inherit()).output();
    let output = output.context(|| "the inventory script could not be started")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        return Err(Diagnostic::new(match output.status.code() {
            Some(code) => format!("Inventory script returned non-zero exit code {code}. {}", complaint.trim()),
            None => format!("Inventory script was ended by {}. {}", output.status, complaint.trim()),
        }));
    }
    if !complaint.trim().is_empty() {
        warn(Diagnostic::new(format!("{} says: {}", path.display(), complaint.trim())));
    }
    if output.stdout.trim_ascii().is_empty() && arguments != ["--list"] {
        return Ok(Json::Null);
    }
    pycompat::json::loads(&pycompat::bytes::decode(&output.stdout)).map_err(|error| {
        Diagnostic::new(format!(
            "{}: Value could not be parsed as JSON: {error}",
            if arguments == ["--list"] { UNDECODABLE } else { "Inventory script result for a host" }
        ))
        .hint(format!("Run it yourself with {}.", arguments.join(" ")))
    })
}

pub fn read(inventory: &mut Inventory, path: &Path, listing: Json, sources: &Sources) -> Result<()> {
    let source = Source::file(path, None);
    let adopt = |json| yaml::adopt_json(json, source, &sources.environment.vault);
    let listing = match adopt(listing) {
        Value::Map(listing) => listing,
        other => {
            return Err(Diagnostic::new(format!("{UNDECODABLE}: Value is '{}' instead of 'dict'.", other.type_name())));
        }
    };
    if let Some(profile) = listing.get("_meta").and_then(|meta| meta.get("profile")?.as_str())
        && !profile.starts_with("inventory_")
    {
        return Err(Diagnostic::new(format!("{UNDECODABLE}: Non-inventory profile '{profile}' is not allowed.")));
    }
    let phase_out = |message: &str| {
        let end = "This feature will be removed from inventory plugin 'script' in ansible-core version 2.23.";
        deprecate(Diagnostic::new(format!("{message} {end}")).at(source.at(0, 0)));
    };
    let mut hosts = indexmap::IndexSet::new();
    for (name, group) in listing.named().filter(|(name, _)| *name != "_meta") {
        let name = sources.group_name(name, None);
        inventory.add_group(&name);
        let group = match group {
            Value::Map(group) if ["hosts", "vars", "children"].iter().any(|key| group.contains(key)) => group.clone(),
            Value::Map(vars) => {
                phase_out(&format!(
                    "Treating malformed group '{name}' as the sole host of that group. Variables provided in this manner cannot be templated."
                ));
                Map::new().with("hosts", Value::from_iter([&name])).with("vars", Value::from(vars.clone()).inert())
            }
            hosts => {
                phase_out(&format!("Group '{name}' was converted to 'dict' from '{}'.", hosts.type_name()));
                Map::new().with("hosts", hosts.clone())
            }
        };
        for host in names(group.get("hosts"), &format!("{name}.hosts"))? {
            inventory.add_host(&host, &name);
            hosts.insert(host);
        }
        let vars = mapping(group.get("vars").unwrap_or(&Value::None), &format!("{name}.vars"))?;
        inventory.set_group_vars(&name, &vars)?;
        for child in names(group.get("children"), &format!("{name}.children"))? {
            inventory.add_child(&name, &sources.group_name(&child, None))?;
        }
    }
    let known = listing.get("_meta").and_then(|meta| meta.get("hostvars"));
    let known = known.map(|known| mapping(known, "_meta.hostvars")).transpose()?;
    if known.is_none() && !hosts.is_empty() {
        phase_out(
            "Inventory scripts should always provide 'meta.hostvars'. Host variables will be collected by running the inventory script with the '--host' option for each host.",
        );
    }
    for host in hosts {
        let vars = match &known {
            Some(known) => known.get(&host).cloned().unwrap_or_default(),
            None => adopt(run(path, &["--host", &host])?),
        };
        inventory.set_host_vars(&host, &mapping(&vars, &format!("_meta.hostvars.{host}"))?);
    }
    Ok(())
}

fn mapping(value: &Value, what: &str) -> Result<Map> {
    match value {
        Value::Map(map) => Ok(map.clone()),
        Value::None => Ok(Map::new()),
        other => Err(wrong_type(what, other, "dict")),
    }
}

fn wrong_type(what: &str, found: &Value, wanted: &str) -> Diagnostic {
    Diagnostic::new(format!("Value contains '{what}' which is '{}' instead of '{wanted}'.", found.type_name()))
}

fn names(list: Option<&Value>, what: &str) -> Result<Vec<String>> {
    let Some(list) = list else { return Ok(Vec::new()) };
    let name = |item: &Value| item.as_str().filter(|name| !name.is_empty()).map(String::from);
    let names: Option<_> = list.as_list().ok_or_else(|| wrong_type(what, list, "list"))?.iter().map(name).collect();
    names.ok_or_else(|| Diagnostic::new(format!("'{what}' must be a list of names.")))
}
