//! Variable files, and the `group_vars` and `host_vars` folders that hold them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::config::paths::list;
use base::config::settings::base::YAML_FILENAME_EXTENSIONS;
use base::diagnostic::{Diagnostic, Result, Source};
use base::value::{Map, Value};
use foldhash::{HashMap, HashSet};
use jinja::Environment;
use parking_lot::Mutex;

use super::{Layer, Level, Name};

/// Far more than real trees have, and it ends a loop of links.
const MAX_FOLDER_DEPTH: usize = 32;

/// Reads each file once, when it is first needed.
pub struct VarsFolders {
    extensions: Vec<String>,
    environment: Arc<Environment>,
    opens_encrypted: bool,
    folders: Mutex<HashMap<OsString, Arc<Folder>>>,
}

/// Listed once, which spares a large inventory several `stat` calls for each host.
struct Folder {
    entries: HashSet<OsString>,
    loaded: Mutex<HashMap<Name, Arc<[Map]>>>,
}

impl VarsFolders {
    pub fn new(environment: &Arc<Environment>) -> Self {
        let extensions = environment.config.list(&YAML_FILENAME_EXTENSIONS).map(String::from).collect();
        Self { extensions, environment: environment.clone(), opens_encrypted: true, folders: Mutex::default() }
    }

    pub fn without_encrypted(self) -> Self {
        Self { opens_encrypted: false, ..self }
    }

    /// Adds what `dir` holds for the groups or hosts `names`. `level` says which of the two they are.
    pub fn add_layers(&self, layers: &mut Vec<Layer>, level: Level, dir: &Path, names: &[Name]) -> Result<()> {
        let path = dir.join(if level == Level::GroupVars { "group_vars" } else { "host_vars" });
        let folder = self.folder(&path)?;
        for name in names.iter().filter(|_| !folder.entries.is_empty()) {
            // No lock is held while a file is read, so that hosts decrypt theirs side by side.
            let known = folder.loaded.lock().get(name).cloned();
            let maps = match known {
                Some(maps) => maps,
                None => {
                    let maps = self.load(&path, &folder, name)?;
                    folder.loaded.lock().entry(name.clone()).or_insert(maps).clone()
                }
            };
            layers.extend(maps.iter().map(|vars| Layer::of(level, name, vars)));
        }
        Ok(())
    }

    fn folder(&self, path: &Path) -> Result<Arc<Folder>> {
        let mut folders = self.folders.lock();
        if let Some(folder) = folders.get(path.as_os_str()) {
            return Ok(folder.clone());
        }
        let entries = if path.is_dir() { list(path)? } else { Vec::new() };
        if entries.is_empty() && path.is_file() {
            let name = path.file_name().unwrap_or_default().display();
            base::diagnostic::warn(Diagnostic::new(format!(
                "Found {name} that is not a directory, skipping: {}",
                path.display()
            )));
        }
        let entries = entries.iter().filter_map(|entry| Some(entry.file_name()?.to_owned())).collect();
        Ok(folders.entry(path.into()).or_insert(Arc::new(Folder { entries, loaded: Mutex::default() })).clone())
    }

    fn load(&self, path: &Path, folder: &Folder, name: &str) -> Result<Arc<[Map]>> {
        // The first spelling counts, unless it is a folder without any file of variables.
        let mut files = Vec::new();
        for extension in std::iter::once("").chain(self.extensions.iter().map(String::as_str)) {
            let entry = OsString::from(format!("{name}{extension}"));
            if files.is_empty() && folder.entries.contains(&entry) {
                files = vars_files_at(&path.join(entry), &self.extensions)?;
            }
        }
        let load = |file: &Path| match self.opens_encrypted {
            true => self.environment.load_yaml(file),
            false => self.environment.yaml_files.load_unless_encrypted(file, &self.environment.vault),
        };
        let read = |file: &PathBuf| {
            vars_in(file, load(file)?).map_err(|error| error.context(format!("Could not process '{}'", file.display())))
        };
        files.iter().map(read).collect()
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

/// The variables in what was loaded from `path`.
pub fn vars_in(path: &Path, loaded: Value) -> Result<Map> {
    match loaded {
        Value::Map(vars) => Ok(vars),
        Value::None => Ok(Map::new()),
        other => {
            let message = format!("'{}' must be stored as a dictionary/hash", path.display());
            let origin = other.origin().unwrap_or_else(|| Source::file(path, None).at(0, 0));
            Err(Diagnostic::parse(message).at(origin).hint("Write each variable as 'name: value'."))
        }
    }
}
