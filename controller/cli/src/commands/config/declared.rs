//! Tells the settings that Python plugins read from those that nothing does.
//!
//! A plugin may put its keys into any section of ansible.cfg. Its files are searched only when there is a key that errand
//! does not know, and as text, since a large collection has hundreds.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use base::collections::{Catalog, PluginType};
use base::config::Config;
use base::config::paths::{self, children};
use base::config::settings::base::{CACHE_PLUGIN, DEFAULT_ROLES_PATH, INVENTORY_ENABLED};
use base::config::settings::output::{CALLBACKS_ENABLED, DEFAULT_STDOUT_CALLBACK};
use base::config::settings::plugins::VARIABLE_PLUGINS_ENABLED;
use base::diagnostic::Diagnostic;

/// What ansible-core gives each inventory plugin that has a cache.
const INVENTORY_CACHE_KEYS: [&str; 5] = ["cache", "cache_connection", "cache_plugin", "cache_prefix", "cache_timeout"];

/// Warns of the keys that nothing reads. `playbook_folders` may hold plugins.
pub fn warn_of_unknown_keys(config: &Config, playbook_folders: &[PathBuf]) {
    // Looking among Python's packages starts a process, which is worth it only if the settings name a plugin from there.
    let naming =
        [&CACHE_PLUGIN, &CALLBACKS_ENABLED, &DEFAULT_STDOUT_CALLBACK, &INVENTORY_ENABLED, &VARIABLE_PLUGINS_ENABLED];
    let names_a_collection = || naming.iter().any(|setting| config.value(setting).to_string().contains('.'));
    let texts = LazyCell::new(|| plugin_texts(config, playbook_folders, names_a_collection()));
    config.warn_of_unknown_keys(|section, key| {
        is_inventory_cache_key(section, key) || declares_key(&texts, section, key)
    });
}

pub fn unknown_keys(config: &Config) -> Vec<Diagnostic> {
    let texts = LazyCell::new(|| plugin_texts(config, &[], true));
    config.unknown_keys(|section, key| is_inventory_cache_key(section, key) || declares_key(&texts, section, key))
}

/// Those of the environment variables `names` that no plugin reads.
pub fn undeclared_variables(config: &Config, mut names: Vec<String>) -> Vec<String> {
    let texts = LazyCell::new(|| plugin_texts(config, &[], true));
    names.retain(|name| !texts.iter().any(|text| has_entry(text, "name", name)));
    names
}

fn is_inventory_cache_key(section: &str, key: &str) -> bool {
    section == "inventory" && INVENTORY_CACHE_KEYS.contains(&key)
}

fn declares_key(texts: &[String], section: &str, key: &str) -> bool {
    texts.iter().any(|text| has_entry(text, "key", key) && has_entry(text, "section", section))
}

/// Whether `text` has `field: value` in it.
fn has_entry(text: &str, field: &str, value: &str) -> bool {
    text.match_indices(value).any(|(start, _)| {
        let before = text[..start].trim_end_matches([' ', '"', '\'']).strip_suffix(':');
        let goes_on = text[start + value.len()..].starts_with(|next: char| next.is_alphanumeric() || next == '_');
        !goes_on && before.is_some_and(|before| before.trim_end_matches(['"', '\'']).ends_with(field))
    })
}

fn plugin_texts(config: &Config, playbook_folders: &[PathBuf], includes_python: bool) -> Vec<String> {
    let catalog = Catalog::new(config);
    let usual = [paths::from_here(".")].into_iter().chain(config.file().and_then(Path::parent).map(PathBuf::from));
    let mut role_paths: Vec<PathBuf> = config.paths(&DEFAULT_ROLES_PATH).map(PathBuf::from).collect();
    for folder in usual.chain(playbook_folders.iter().cloned()) {
        catalog.add_playbook_folder(&folder);
        role_paths.push(folder.join("roles"));
    }
    role_paths.iter().flat_map(|path| children(path)).for_each(|role| catalog.add_role_folder(&role));
    let roots = if includes_python { catalog.collection_roots() } else { catalog.configured_roots() };
    let mut homes: Vec<PathBuf> = roots.iter().flat_map(|root| children(root)).flat_map(|it| children(&it)).collect();
    homes.extend(includes_python.then(|| catalog.installation()?.core.clone()).flatten());
    let mut folders = Vec::new();
    for kind in PluginType::CONFIGURABLE.into_iter().chain([PluginType::DocFragments]) {
        folders.extend(catalog.local_folders(kind));
        folders.extend(homes.iter().map(|home| home.join("plugins").join(kind.folder_in_collection())));
    }
    let files = folders.iter().flat_map(|folder| children(folder));
    files.filter_map(|file| Some(String::from_utf8_lossy(&std::fs::read(file).ok()?).into_owned())).collect()
}
