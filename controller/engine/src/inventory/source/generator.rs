//! The `generator` plugin: a host for each combination of some layers, in groups that templates name.

use std::sync::Arc;

use base::config::settings::base::INVENTORY_USE_EXTRA_VARS;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use jinja::Templar;

use super::{MAX_HOSTS, Sources};
use crate::inventory::{ALL, Inventory};

pub fn read(inventory: &mut Inventory, options: &Map, sources: &Sources) -> Result<()> {
    let (hosts, layers) = (mapping(options, "hosts")?, mapping(options, "layers")?);
    let list = |(name, values): (&Value, &Value)| {
        let refusal = || Diagnostic::new(format!("The layer '{name}' must be a list.")).at(name.origin());
        Ok((name.clone(), values.as_list().ok_or_else(refusal)?.to_vec()))
    };
    let layers: Vec<(Value, Vec<Value>)> = layers.iter().map(list).collect::<Result<_>>()?;
    let count = layers.iter().fold(1, |count: usize, (_, values)| count.saturating_mul(values.len()));
    if count > MAX_HOSTS {
        return Err(Diagnostic::new(format!("The layers give more than {MAX_HOSTS} hosts.")).past_limit());
    }
    let by_default = sources.config().flag(&INVENTORY_USE_EXTRA_VARS);
    let uses_extra_vars = options.get("use_extra_vars").and_then(Value::to_bool).unwrap_or(by_default);
    for mut index in 0..count {
        let mut vars = if uses_extra_vars { sources.extra_vars.clone() } else { Map::new() };
        // The last layer changes fastest.
        for (name, values) in layers.iter().rev() {
            vars.insert(name.clone(), values[index % values.len()].clone());
            index /= values.len();
        }
        let templar = Templar::new(sources.environment.clone(), Arc::new(vars));
        let host = name_of(hosts, &templar)?;
        inventory.add_host(&host, ALL);
        for group in add_parents(inventory, hosts, &templar, sources)? {
            inventory.add_host(&host, &group);
        }
    }
    Ok(())
}

fn mapping<'a>(options: &'a Map, name: &str) -> Result<&'a Map> {
    let refusal = || Diagnostic::new(format!("'{name}' must be a mapping")).at(options.key_origin(name));
    options.get(name).and_then(Value::as_map).ok_or_else(refusal)
}

fn name_of(entry: &Map, templar: &Templar) -> Result<String> {
    let refusal = || Diagnostic::new("A host or a parent has no name.").at(entry.keys().find_map(Value::origin));
    Some(templar.render(entry.get("name").ok_or_else(refusal)?)?.to_string())
        .filter(|name| !name.is_empty())
        .ok_or_else(refusal)
}

/// Makes the groups under the entry's `parents`, and gives their names.
fn add_parents(inventory: &mut Inventory, entry: &Map, templar: &Templar, sources: &Sources) -> Result<Vec<String>> {
    let refusal = || Diagnostic::new("'parents' must be a list of mappings").at(entry.key_origin("parents"));
    let mut names = Vec::new();
    for parent in entry.get("parents").map_or(Some(&[][..]), Value::as_list).ok_or_else(refusal)? {
        let parent = parent.as_map().ok_or_else(refusal)?;
        let name = sources.group_name(&name_of(parent, templar)?, parent.key_origin("name"));
        inventory.add_group(&name);
        if parent.contains("vars") {
            let vars = templar.render(&mapping(parent, "vars")?.clone().into())?;
            inventory.set_group_vars(&name, &vars.as_map().cloned().unwrap_or_default())?;
        }
        for above in add_parents(inventory, parent, templar, sources)? {
            inventory.add_child(&above, &name)?;
        }
        names.push(name);
    }
    Ok(names)
}
