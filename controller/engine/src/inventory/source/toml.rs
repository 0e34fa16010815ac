//! The TOML inventory format: a table for each group, whose `children` are a list of names.

use std::path::Path;

use base::config::decode;
use base::diagnostic::{Diagnostic, Result, Source};
use base::value::{Map, Value};

use super::{Sources, tree};
use crate::inventory::Inventory;

pub fn read(inventory: &mut Inventory, path: &Path, sources: &Sources) -> Result<()> {
    let (bytes, vaulted) = sources.environment.vault.read_variables(path)?;
    let text = decode(&bytes).checked(path)?;
    let groups = base::toml::parse(&text, Source::of_file(path, &text, vaulted), vaulted)?;
    if groups.is_empty() {
        return Err(Diagnostic::new("Parsed empty TOML file"));
    } else if groups.flag("plugin") {
        return Err(Diagnostic::new("Plugin configuration TOML file, not TOML inventory"));
    }
    let has_odd_children =
        |(_, group): &(&Value, &Value)| group.get("children").is_some_and(|it| it.as_list().is_none());
    if let Some((name, _)) = groups.iter().find(has_odd_children) {
        return Err(Diagnostic::new(format!("Invalid \"children\" entry for \"{name}\" group, requires a list.")));
    }
    let as_tree = |(name, group): (&Value, &Value)| {
        let mut group = group.clone();
        if let Value::Map(sections) = &mut group
            && let Some(Value::List(children)) = sections.get("children")
        {
            sections.insert("children", Map::from_iter(children.iter().map(|child| (child.clone(), Value::None))));
        }
        (name.clone(), group)
    };
    tree::read(inventory, &groups.iter().map(as_tree).collect(), sources)
}
