//! Which plugins of a kind are installed, and in which file each is documented.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base::collections::{BUILTIN, Catalog, LEGACY, PluginType, split_name, without_legacy};
use base::config::paths::children;
use base::diagnostic::{Result, warn};

use crate::plugins::Plugins;
use crate::source;

const DEPTH: usize = 4;

/// By their full names: the project's own, ansible-core's, and those of each collection that `is_wanted`.
pub fn installed_plugins(
    plugins: &Plugins,
    kind: PluginType,
    is_wanted: impl Fn(&str) -> bool,
) -> BTreeMap<String, PathBuf> {
    let mut collections = vec![LEGACY.to_owned(), BUILTIN.into()];
    for namespace in plugins.catalog().collection_roots().iter().flat_map(|root| children(root)) {
        let names = children(&namespace).into_iter().filter(|folder| folder.join("plugins").is_dir());
        collections.extend(names.map(|folder| format!("{}.{}", file_name(&namespace), file_name(&folder))));
    }
    collections.iter().filter(|name| is_wanted(name)).flat_map(|name| plugins_of(plugins, kind, name)).collect()
}

/// The full name of the plugin that `name` means, and its file. A filter or test may share that with others, and then
/// has a YAML file of its own name.
pub fn documented_file(plugins: &Plugins, kind: PluginType, name: &str) -> Result<Option<(String, PathBuf)>> {
    let (catalog, name) = (plugins.catalog(), without_legacy(name));
    if !has_functions(kind) {
        return catalog.find(kind, name);
    }
    let within = |full_name: String| {
        let file = plugins_of(plugins, kind, split_name(&full_name)?.0).remove(&full_name)?;
        Some((full_name, file))
    };
    let full_name = if split_name(name).is_some() { name.into() } else { format!("{BUILTIN}.{name}") };
    let own = if name.contains('.') { None } else { within(format!("{LEGACY}.{name}")) };
    Ok(if own.is_some() { own } else { within(catalog.follow(kind, &full_name, |_| false)?) })
}

fn has_functions(kind: PluginType) -> bool {
    matches!(kind, PluginType::Filter | PluginType::Test)
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn folders_of(catalog: &Catalog, kind: PluginType, collection: &str) -> Vec<PathBuf> {
    match collection {
        LEGACY => catalog.local_folders(kind),
        _ => catalog.collection(collection).map(|found| found.folder(kind)).into_iter().collect(),
    }
}

fn plugins_of(plugins: &Plugins, kind: PluginType, collection: &str) -> BTreeMap<String, PathBuf> {
    let mut files = Vec::new();
    for folder in folders_of(plugins.catalog(), kind, collection) {
        add_files(&mut files, &folder, collection, DEPTH);
    }
    let mut found = BTreeMap::new();
    let (sidecars, code): (Vec<_>, Vec<_>) = files.into_iter().partition(|(_, file)| !file_name(file).ends_with(".py"));
    if has_functions(kind) {
        found.extend(sidecars.iter().rev().cloned());
    }
    for (name, file) in code {
        let text = String::from_utf8_lossy(&std::fs::read(&file).unwrap_or_default()).into_owned();
        if !has_functions(kind) || source::constant(&text, "DOCUMENTATION").is_some() {
            // ansible-core keeps a base class among its cache plugins.
            if name != "ansible.builtin.base" {
                found.entry(name).or_insert(file);
            }
        } else if collection == LEGACY || sidecars.is_empty() {
            // Only running the file tells what it defines.
            let prefix = name.rsplit_once('.').map_or(collection, |(prefix, _)| prefix);
            let functions = plugins.functions_of(kind, &name, &file);
            let skip =
                |error: base::diagnostic::Diagnostic| warn(error.context(format!("Skipping {}", file.display())));
            for function in functions.map_err(skip).unwrap_or_default() {
                found.entry(format!("{prefix}.{function}")).or_insert_with(|| file.clone());
            }
        }
    }
    found
}

/// In a collection, a folder's name is part of a plugin's.
fn add_files(files: &mut Vec<(String, PathBuf)>, folder: &Path, prefix: &str, depth: usize) {
    for path in children(folder) {
        let (name, ending) = file_name(&path).rsplit_once('.').unwrap_or((file_name(&path), ""));
        if name.is_empty() || name.starts_with(['.', '_']) {
            continue;
        } else if path.is_dir() && depth > 0 {
            let below = if prefix == LEGACY { prefix.into() } else { format!("{prefix}.{name}") };
            add_files(files, &path, &below, depth - 1);
        } else if matches!(ending, "py" | "yml" | "yaml") {
            files.push((format!("{prefix}.{name}"), path.clone()));
        }
    }
}
