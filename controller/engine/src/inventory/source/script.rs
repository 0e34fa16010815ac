//! Executable inventories, which print JSON.

use std::path::Path;
use std::process::Stdio;

use base::config::exact_file::{file_start, unrunnable_script};
use base::diagnostic::{Context, Diagnostic, Result, Source, warn};
use base::open_files;
use base::value::{Map, Value};
use base::yaml;
use protocol::Json;

use super::Sources;
use crate::inventory::Inventory;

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
    serde_json::from_slice(&output.stdout).map_err(|error| {
        Diagnostic::new(format!("The inventory script's result could not be parsed as JSON: {error}"))
            .hint(format!("Run it yourself with {}.", arguments.join(" ")))
    })
}

pub fn read(inventory: &mut Inventory, path: &Path, listing: Json, sources: &Sources) -> Result<()> {
    let source = Source::file(path, None);
    let adopt = |json| yaml::adopt_json(json, source, &sources.environment.vault);
    let listing = mapping(&adopt(listing), "the script's output")?;
    let mut hosts = indexmap::IndexSet::new();
    for (name, group) in listing.named().filter(|(name, _)| *name != "_meta") {
        let name = sources.group_name(name, None);
        inventory.add_group(&name);
        let group = match group {
            Value::Map(group) if ["hosts", "vars", "children"].iter().any(|key| group.contains(key)) => group.clone(),
            Value::Map(vars) => Map::new().with("hosts", Value::from_iter([&name])).with("vars", vars.clone()),
            hosts => Map::new().with("hosts", hosts.clone()),
        };
        for host in names(group.get("hosts"), &name)? {
            inventory.add_host(&host, &name);
            hosts.insert(host);
        }
        let vars = mapping(group.get("vars").unwrap_or(&Value::None), &format!("the vars of group '{name}'"))?;
        inventory.set_group_vars(&name, &vars)?;
        for child in names(group.get("children"), &name)? {
            inventory.add_child(&name, &sources.group_name(&child, None))?;
        }
    }
    let known = listing.get("_meta").and_then(|meta| meta.get("hostvars"));
    let known = known.map(|known| mapping(known, "_meta.hostvars")).transpose()?;
    for host in hosts {
        let vars = match &known {
            Some(known) => known.get(&host).cloned().unwrap_or_default(),
            None => adopt(run(path, &["--host", &host])?),
        };
        inventory.set_host_vars(&host, &mapping(&vars, &format!("the variables of host '{host}'"))?);
    }
    Ok(())
}

fn mapping(value: &Value, what: &str) -> Result<Map> {
    match value {
        Value::Map(map) => Ok(map.clone()),
        Value::None => Ok(Map::new()),
        other => Err(Diagnostic::new(format!("{what} must be a JSON object, not a {}", other.type_name()))),
    }
}

fn names(list: Option<&Value>, group: &str) -> Result<Vec<String>> {
    let name = |item: &Value| item.as_str().filter(|name| !name.is_empty()).map(String::from);
    let names = list.map_or(Some(&[][..]), Value::as_list).and_then(|items| items.iter().map(name).collect());
    names.ok_or_else(|| Diagnostic::new(format!("the hosts and children of group '{group}' must be lists of names")))
}
