//! Reads the YAML files of a run, each once for as long as it stays the same.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::collections::Catalog;
use base::diagnostic::{Diagnostic, Origin, Result, Source};
use base::value::{Map, Value};
use foldhash::{HashMap, HashSet};
use jinja::RenderControl;
use parking_lot::Mutex;

use crate::vars::Store;

pub struct Files {
    pub store: Arc<Store>,
    /// Whether content is loaded only to see what it uses, so that an unknown module or lookup is no error.
    pub(super) allows_missing: bool,
    loaded: Mutex<HashSet<OsString>>,
    /// For what is rendered while content is loaded.
    pub(super) control: RenderControl,
    /// If present, an entry that cannot be loaded is left out, and its error kept here.
    forgiven: Option<Mutex<Vec<Diagnostic>>>,
    /// The arguments that have been checked at each place, and whether the task had `module_defaults`.
    pub(super) checked: Mutex<HashMap<Origin, (Map, bool)>>,
}

impl Files {
    pub fn new(store: Arc<Store>) -> Arc<Self> {
        Arc::new(Self::strict(store))
    }

    pub fn allowing_missing(store: Arc<Store>) -> Arc<Self> {
        Arc::new(Self { allows_missing: true, ..Self::strict(store) })
    }

    /// Loads as much as it can, so that one mistake does not hide the others.
    pub fn forgiving(store: Arc<Store>, control: &RenderControl) -> Arc<Self> {
        let (control, forgiven) = (control.clone(), Some(Mutex::default()));
        Arc::new(Self { allows_missing: true, control, forgiven, ..Self::strict(store) })
    }

    fn strict(store: Arc<Store>) -> Self {
        let (loaded, control, checked) = Default::default();
        Self { store, allows_missing: false, loaded, control, forgiven: None, checked }
    }

    /// `None` for an entry that is left out.
    pub fn forgive<T>(&self, loaded: Result<T>) -> Result<Option<T>> {
        match (loaded, &self.forgiven) {
            (Err(error), Some(forgiven)) if !error.is_past_limit() => {
                forgiven.lock().push(error);
                Ok(None)
            }
            (loaded, _) => loaded.map(Some),
        }
    }

    pub fn take_forgiven(&self) -> Vec<Diagnostic> {
        self.forgiven.as_ref().map(|forgiven| std::mem::take(&mut *forgiven.lock())).unwrap_or_default()
    }

    pub fn load(&self, path: &Path) -> Result<Value> {
        let value = self.store.inputs.environment.load_yaml(path).map_err(|other| {
            let Err(error) = path.metadata() else { return other };
            let message = format!(
                "Unable to retrieve file contents. Could not find or access '{}' on the Ansible Controller",
                path.display()
            );
            let number = error.raw_os_error().unwrap_or_default();
            not_found(format!("{message}: [Errno {number}] {}: '{}'", Diagnostic::from(error), path.display()), path)
        })?;
        self.loaded.lock().insert(path.into());
        Ok(value)
    }

    pub fn load_mapping(&self, path: &Path) -> Result<Map> {
        match self.load(path)? {
            Value::Map(map) => Ok(map),
            other if !other.is_truthy() => Ok(Map::new()),
            other => Err(Diagnostic::parse(format!(
                "{} must contain a dictionary, not a {}.",
                path.display(),
                other.type_name()
            ))
            .at(other.origin().unwrap_or_else(|| Source::file(path, None).at(0, 0)))
            .hint("Write each entry as 'name: value'.")),
        }
    }

    /// As `vars_files` reads it: a mapping, or a list of them.
    pub fn load_mappings(&self, path: &Path) -> Result<Map> {
        match self.load(path)? {
            Value::List(parts) if parts.iter().all(|part| part.as_map().is_some()) => {
                Ok(crate::inventory::flatten(parts.iter().filter_map(Value::as_map), self.store.config()))
            }
            _ => self.load_mapping(path),
        }
    }

    /// Those that have been read so far, by name.
    pub fn paths(&self) -> Vec<PathBuf> {
        let mut paths: Vec<PathBuf> = self.loaded.lock().iter().map(PathBuf::from).collect();
        paths.sort();
        paths
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.store.inputs.environment.catalog
    }
}

/// An error about a missing file, with the nearest name in its folder.
pub(super) fn not_found(message: String, path: &Path) -> Diagnostic {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Diagnostic::new(message).suggest(&name, names_in(path.parent().unwrap_or(path))).hint("Check the path.")
}

pub(super) fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name().to_string_lossy().into_owned())
}
