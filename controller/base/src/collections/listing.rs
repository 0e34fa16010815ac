//! The plugins in a list of folders.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::PluginType;
use crate::config::paths::children;

/// Files by the name of their plugin.
pub type PluginListing = IndexMap<String, PathBuf>;

/// The endings of files that are not modules: documentation and backups.
const NO_MODULES: [&str; 12] = ["pyc", "pyo", "swp", "bak", "rpm", "md", "txt", "rst", "yaml", "yml", "ini", "orig"];
const DEPTH: usize = 2;

/// Where a name repeats, the earlier folder wins.
pub fn of(kind: PluginType, folders: &[PathBuf]) -> PluginListing {
    let mut listing = PluginListing::new();
    for folder in folders.iter() {
        add(&mut listing, kind, folder, DEPTH);
    }
    listing
}

/// Among files of one name, Python comes first and PowerShell last.
fn rank(path: &Path) -> u8 {
    match path.extension().and_then(|ending| ending.to_str()) {
        Some("py") => 0,
        Some("ps1") => 2,
        _ => 1,
    }
}

pub(super) fn add(listing: &mut PluginListing, kind: PluginType, folder: &Path, depth: usize) {
    let mut paths = children(folder);
    paths.sort_by_cached_key(|path| (path.is_dir(), rank(path)));
    for path in paths {
        let Some(file_name) = path.file_name().and_then(|name| name.to_str()) else { continue };
        let (name, ending) = file_name.rsplit_once('.').unwrap_or((file_name, ""));
        if file_name.starts_with('.') || file_name.starts_with("__") || file_name.ends_with('~') {
            continue;
        } else if path.is_dir() && depth > 0 {
            add(listing, kind, &path, depth - 1);
        } else if path.is_file() && (ending == "py" || (kind == PluginType::Module && !NO_MODULES.contains(&ending))) {
            // An underscore marks a module as deprecated, and is not part of its name.
            let name = if kind == PluginType::Module && depth == DEPTH {
                name.strip_prefix('_').unwrap_or(name)
            } else {
                name
            };
            listing.entry(name.into()).or_insert(path);
        }
    }
}
