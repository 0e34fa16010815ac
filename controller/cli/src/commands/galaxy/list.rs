//! `errand galaxy role list`, `role info` and `collection list`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base::config::paths;
use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{JsonStyle, Map, Value};
use base::yaml::{self, EmitOptions};

use crate::galaxy::collections::collections_in;
use crate::galaxy::names::{invalid_collection_name, is_collection_name};
use crate::galaxy::roles::{installed_version, is_role, roles_in};

fn warn_of_no_folder(flag: &str) {
    warn(Diagnostic::new(format!("None of the provided paths were usable. Please specify a valid path with {flag}.")));
}

/// Only for folders that flags name: most of the default ones exist nowhere.
pub fn warn_of_missing(given: &[String]) {
    for folder in given.iter().flat_map(|path| path.split(':')).map(paths::from_here).filter(|path| !path.exists()) {
        warn(Diagnostic::new(format!("- the configured path {} does not exist.", folder.display())));
    }
}

pub fn roles(only: Option<&str>, folders: &[PathBuf], say: &dyn Fn(&str)) {
    let show = |folder: &Path, roles: &[PathBuf]| {
        say(&format!("# {}", folder.display()));
        for role in roles {
            let version = installed_version(role).filter(|version| !version.is_empty());
            let name = role.strip_prefix(folder).unwrap_or(role).display();
            say(&format!("- {name}, {}", version.as_deref().unwrap_or("(unknown version)")));
        }
    };
    let folders: Vec<_> = folders.iter().filter(|folder| folder.is_dir()).collect();
    match only.map(|name| (name, folders.iter().find(|folder| is_role(&folder.join(name))))) {
        Some((name, Some(folder))) => show(folder, &[folder.join(name)]),
        Some((name, None)) => warn(Diagnostic::new(format!("- the role {name} was not found"))),
        None if folders.is_empty() => warn_of_no_folder("--roles-path"),
        None => folders.iter().for_each(|folder| show(folder, &roles_in(folder))),
    }
}

pub fn role_info(name: &str, folders: &[PathBuf], say: &dyn Fn(&str)) -> Result<()> {
    let Some(role) = folders.iter().map(|folder| folder.join(name)).find(|role| is_role(role)) else {
        say(&format!("- the role {name} was not found"));
        return Ok(());
    };
    let read = |names: &[&str]| {
        let file = names.iter().map(|name| role.join("meta").join(name)).find(|file| file.is_file());
        file.map_or(Ok(Value::None), |file| yaml::load_file(&file, &base::vault::Vault::default()))
    };
    let meta = read(&["main.yml", "main.yaml"])?;
    let description = meta.get("galaxy_info").and_then(|info| info.get("description")).map(Value::to_string);
    let mut all = meta.as_map().cloned().unwrap_or_default().with("path", role.as_path());
    if let installed @ Value::Map(_) = read(&[".galaxy_install_info"])? {
        all.insert("install_info", installed);
    }
    say(&format!("\nRole: {name}\n\tdescription: {}{}", description.unwrap_or_default(), outline(&all, "\t")));
    Ok(())
}

fn outline(entries: &Map, indent: &str) -> String {
    let mut entries = Vec::from_iter(entries.named().filter(|(name, _)| *name != "description"));
    entries.sort_by_key(|(name, _)| *name);
    let line = |(name, value): (&str, &Value)| match value {
        Value::Map(inner) if indent.len() == 1 => format!("\n\t{name}:{}", outline(inner, "\t\t")),
        _ => format!("\n{indent}{name}: {value}"),
    };
    entries.into_iter().map(line).collect()
}

pub fn collections(only: Option<&str>, roots: &[PathBuf], format: &str, say: &dyn Fn(&str)) -> Result<()> {
    if let Some(name) = only.filter(|name| !is_collection_name(name)) {
        return Err(invalid_collection_name(name));
    } else if roots.is_empty() {
        warn_of_no_folder("--collections-path");
    }
    let mut found = BTreeMap::<String, Vec<(String, String)>>::new();
    for root in roots {
        for manifest in collections_in(root, base::diagnostic::warn)
            .into_iter()
            .filter(|found| only.is_none_or(|name| name == found.name))
        {
            found.entry(root.display().to_string()).or_default().push((manifest.name, manifest.version));
        }
    }
    let entry = |(name, version): &(String, String)| (name.clone(), Map::new().with("version", version));
    let data = Value::Map(found.iter().map(|(root, rows)| (root, rows.iter().map(entry).collect::<Map>())).collect());
    match format {
        "json" => say(&data.json_text(&JsonStyle::LINE)),
        "yaml" => say(&yaml::emit(&data, &EmitOptions::default())?),
        _ => {
            let rows = || found.values().flatten();
            let left = rows().map(|(name, _)| name.len()).fold("Collection".len(), usize::max);
            let right = rows().map(|(_, version)| version.len()).fold("Version".len(), usize::max);
            for (root, rows) in &found {
                say(&format!(
                    "\n# {root}\n{:left$} {:right$}\n{:-<left$} {:-<right$}",
                    "Collection", "Version", "", ""
                ));
                for (name, version) in rows.iter() {
                    say(&format!("{name:left$} {version:right$}"));
                }
            }
        }
    }
    Ok(())
}
