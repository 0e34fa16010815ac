//! `errand doc --type role`: the entry points and options that roles declare in their `argument_specs`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base::collections::Catalog;
use base::config::paths::children;
use base::diagnostic::{Result, warn};
use base::value::{JsonStyle, Map, Value};
use base::vault::Vault;

use super::page;
use crate::galaxy::collections::collections_in;

pub struct DocumentedRole {
    path: PathBuf,
    collection: Option<String>,
}

/// By name. Of two roles with one name, the first counts, as in a run.
pub fn find(folders: &[PathBuf], catalog: &Catalog) -> BTreeMap<String, DocumentedRole> {
    let mut places = Vec::from_iter(folders.iter().map(|folder| (folder.clone(), None)));
    for root in catalog.collection_roots() {
        for manifest in collections_in(&root, drop) {
            places.push((root.join(manifest.name.replace('.', "/")).join("roles"), Some(manifest.name)));
        }
    }
    let mut roles = BTreeMap::new();
    for (folder, collection) in places {
        for path in children(&folder).into_iter().filter(|path| spec_file(path).is_some()) {
            let prefix = collection.as_ref().map(|name| format!("{name}.")).unwrap_or_default();
            let name = prefix + &path.file_name().unwrap_or_default().to_string_lossy();
            roles.entry(name).or_insert(DocumentedRole { path, collection: collection.clone() });
        }
    }
    roles
}

fn spec_file(role: &Path) -> Option<PathBuf> {
    let names = ["argument_specs.yml", "argument_specs.yaml", "main.yml", "main.yaml"];
    names.into_iter().map(|name| role.join("meta").join(name)).find(|path| path.is_file())
}

impl DocumentedRole {
    /// In the shape of `--json`, with all entry points or with `only` one.
    pub fn data(&self, only: Option<&str>) -> Result<Map> {
        let mut entry_points = self.entry_points()?;
        entry_points.retain(|entry_point, _| only.is_none_or(|only| entry_point.as_str() == Some(only)));
        let entry = Map::new().with("collection", self.collection.as_deref()).with("path", self.path.as_path());
        Ok(entry.with("entry_points", entry_points))
    }
    fn entry_points(&self) -> Result<Map> {
        let Some(file) = spec_file(&self.path) else { return Ok(Map::new()) };
        let content = base::yaml::load_file(&file, &Vault::default())?;
        Ok(content.get("argument_specs").and_then(Value::as_map).cloned().unwrap_or_default())
    }
}

/// A role that cannot be read does not keep the others from being listed.
pub fn list(roles: &BTreeMap<String, DocumentedRole>, as_json: bool) -> String {
    let (mut listed, mut text) = (Map::new(), String::new());
    for (name, role) in roles {
        let entry_points = role.entry_points().map_err(warn).unwrap_or_default();
        let summary = |spec: &Value| spec.get("short_description").cloned().unwrap_or_else(|| "".into());
        let summaries: Map = entry_points.iter().map(|(name, spec)| (name.clone(), summary(spec))).collect();
        let width = summaries.named().map(|(name, _)| name.len()).max().unwrap_or(0);
        text += &if summaries.is_empty() { format!("{name}\n") } else { format!("{name}:\n  specs:\n") };
        text.extend(summaries.named().map(|(name, summary)| format!("    {name:width$}: {summary}\n")));
        let mut entry = Map::new().with("description", super::UNDOCUMENTED).with("entry_points", summaries);
        if let Some(collection) = &role.collection {
            entry.insert("collection", collection);
        }
        listed.insert(name, entry);
    }
    if as_json { Value::from(listed).json_text(&JsonStyle::BLOCK) } else { text }
}

pub fn describe(roles: &BTreeMap<String, DocumentedRole>, only: Option<&str>, as_json: bool) -> Result<String> {
    let (mut described, mut text) = (Map::new(), String::new());
    for (name, role) in roles {
        let data = role.data(only)?;
        let entry_points = data.get("entry_points").and_then(Value::as_map).cloned().unwrap_or_default();
        if entry_points.is_empty() && (only.is_some() || !as_json) {
            continue;
        }
        text += &format!("> ROLE: *{name}* ({})\n", role.path.display());
        text.extend(entry_points.named().map(|(name, spec)| page::entry_point(name, spec)));
        described.insert(name, data);
    }
    Ok(if as_json { Value::from(described).json_text(&JsonStyle::BLOCK) } else { text })
}
