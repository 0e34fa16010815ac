//! Variable files, and the `group_vars` and `host_vars` folders that hold them.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::config::paths::list;
use base::diagnostic::{Diagnostic, Result, Source};
use base::value::{Map, Value};
use base::vault::Vault;
use base::yaml;
use parking_lot::Mutex;

use super::{Layer, Level, Name};

/// Far more than real trees have, and it ends a loop of links.
const MAX_FOLDER_DEPTH: usize = 32;

/// Reads each file once, when it is first needed.
pub struct VarsFolders {
    extensions: Vec<String>,
    vault: Vault,
    folders: Mutex<HashMap<PathBuf, Folder>>,
}

/// Listed once, which spares a large inventory several `stat` calls for each host.
struct Folder {
    entries: HashSet<OsString>,
    loaded: HashMap<Name, Arc<[Map]>>,
}

impl VarsFolders {
    pub fn new(extensions: Vec<String>, vault: Vault) -> Self {
        Self { extensions, vault, folders: Mutex::default() }
    }

    /// Adds what `dir` holds for the groups or hosts `names`. `level` says which of the two they are.
    pub fn add_layers(&self, layers: &mut Vec<Layer>, level: Level, dir: &Path, names: &[Name]) -> Result<()> {
        let mut folders = self.folders.lock();
        let path = dir.join(if level == Level::GroupVars { "group_vars" } else { "host_vars" });
        if !folders.contains_key(&path) {
            let entries = if path.is_dir() { list(&path)? } else { Vec::new() };
            let entries = entries.iter().filter_map(|entry| Some(entry.file_name()?.to_owned())).collect();
            folders.insert(path.clone(), Folder { entries, loaded: HashMap::new() });
        }
        let Some(folder) = folders.get_mut(&path).filter(|folder| !folder.entries.is_empty()) else { return Ok(()) };
        for name in names {
            if !folder.loaded.contains_key(name) {
                // The first spelling counts, unless it is a folder without any file of variables.
                let mut files = Vec::new();
                for extension in std::iter::once("").chain(self.extensions.iter().map(String::as_str)) {
                    let entry = OsString::from(format!("{name}{extension}"));
                    if files.is_empty() && folder.entries.contains(&entry) {
                        files = vars_files_at(&path.join(entry), &self.extensions)?;
                    }
                }
                let maps = files.iter().map(|file| load_vars_file(file, &self.vault)).collect::<Result<_>>()?;
                folder.loaded.insert(name.clone(), maps);
            }
            layers.extend(folder.loaded[name].iter().map(|vars| Layer::of(level, name, vars)));
        }
        Ok(())
    }
}

/// `path` itself, or the files below it that have no extension or one of `extensions`.
pub fn vars_files_at(path: &Path, extensions: &[impl AsRef<str>]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut pending = vec![(path.to_owned(), 0)];
    while let Some((path, depth)) = pending.pop() {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let extension = name.rfind('.').map(|dot| &name[dot..]);
        if depth > 0 && (name.starts_with('.') || name.ends_with('~')) {
            continue;
        }
        if path.is_dir() {
            if depth > MAX_FOLDER_DEPTH {
                return Err(Diagnostic::new(format!("'{}' is nested too deep.", path.display()))
                    .hint("Look for a loop of links."));
            }
            if depth == 0 || extension.is_none() {
                pending.extend(list(&path)?.into_iter().rev().map(|entry| (entry, depth + 1)));
            }
        } else if (depth == 0 || extension.is_none_or(|found| extensions.iter().any(|valid| valid.as_ref() == found)))
            && path.exists()
        {
            files.push(path);
        }
    }
    Ok(files)
}

pub fn load_vars_file(path: &Path, vault: &Vault) -> Result<Map> {
    match yaml::load_file(path, vault)? {
        Value::Map(vars) => Ok(vars),
        Value::None => Ok(Map::new()),
        other => {
            let message =
                format!("{} must be stored as a dictionary/hash, not as a {}.", path.display(), other.type_name());
            let origin = other.origin().unwrap_or_else(|| Source::file(path, None).at(0, 0));
            Err(Diagnostic::parse(message).at(origin).hint("Write each variable as 'name: value'."))
        }
    }
}
