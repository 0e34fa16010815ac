//! Finds the Python file that defines a filter, test or lookup.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::collections::{BUILTIN, Catalog, LEGACY, PluginListing, PluginType, split_name, without_legacy};
use base::config::{decode, exact_file};
use base::diagnostic::{Diagnostic, Result, warn};
use jinja::{PluginKind, native_name};
use parking_lot::Mutex;
use serde::Serialize;

use super::message::Request;
use super::source;
use super::worker::Caller;
use super::workers::{Work, Workers};

#[derive(Clone, Copy, Serialize)]
pub(super) struct PluginFile<'a> {
    /// `filter`, `test` or `lookup`.
    kind: &'a str,
    /// The plugin's full name.
    pub name: &'a str,
    pub file: &'a Path,
}

/// Asks for the names of the filters or tests that a file defines.
#[derive(Serialize)]
struct ListFunctions<'a>(PluginFile<'a>);

impl Request for ListFunctions<'_> {
    const FUNCTION: &'static str = "plugins.list_functions";
    type Reply = Vec<String>;
}

#[derive(Serialize)]
struct TryOnStandIn<'a>(PluginFile<'a>);

impl Request for TryOnStandIn<'_> {
    const FUNCTION: &'static str = "plugins.try_on_stand_in";
    type Reply = ();
}

/// Where a plugin is defined.
#[derive(Clone)]
pub(super) struct PluginDefinition {
    file: PathBuf,
    /// The plugin's full name.
    name: String,
}

impl PluginDefinition {
    pub(super) fn describe(&self, kind: PluginType) -> PluginFile<'_> {
        PluginFile { kind: kind.noun(), name: &self.name, file: &self.file }
    }
}

/// A cache by kind and name. An entry holds for as long as the local plugins are the same.
type Answers<T> = Mutex<HashMap<(PluginType, String), (Arc<PluginListing>, T)>>;

pub struct Plugins {
    catalog: Arc<Catalog>,
    workers: Arc<Workers>,
    definitions: Answers<Result<Option<PluginDefinition>>>,
    overridden: Answers<bool>,
}

impl Plugins {
    pub fn new(workers: Arc<Workers>) -> Self {
        Self {
            catalog: workers.catalog().clone(),
            workers,
            definitions: Mutex::default(),
            overridden: Mutex::default(),
        }
    }

    /// The file that defines a plugin.
    pub fn file(&self, kind: PluginKind, name: &str) -> Result<Option<PathBuf>> {
        Ok(self.definition(kind.into(), name)?.map(|definition| definition.file))
    }

    pub(super) fn workers(&self) -> &Workers {
        &self.workers
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The filters or tests in a file, which has to be run for that. `name` is the file's own full name.
    pub(super) fn functions_of(&self, kind: PluginType, name: &str, file: &Path) -> Result<Vec<String>> {
        self.functions_in(kind, &PluginDefinition { file: file.into(), name: name.into() })
    }

    fn functions_in(&self, kind: PluginType, definition: &PluginDefinition) -> Result<Vec<String>> {
        let caller = Caller { plugin: Some(&definition.file), ..Caller::default() };
        self.workers.overdue().map_or(Ok(()), Err)?;
        self.workers.for_task(Work::Template, |worker, deadline| {
            worker.call(&ListFunctions(definition.describe(kind)), Caller { deadline, ..caller })
        })
    }

    /// Fails if the plugin is in Python, and cannot be loaded because ansible-core is missing.
    pub fn check_needs(&self, kind: PluginKind, name: &str) -> Result<()> {
        let kind = PluginType::from(kind);
        let load = |found: PluginDefinition| {
            let caller = Caller { plugin: Some(&found.file), is_quiet: true, ..Caller::default() };
            self.workers.fork()?.call(&TryOnStandIn(found.describe(kind)), caller)
        };
        if self.workers.require_core("").is_ok() {
            self.workers.start_early();
            return Ok(());
        }
        let outcome = self.definition(kind, name).and_then(|found| found.map_or(Ok(()), load));
        self.workers.end_task();
        match outcome {
            Err(error) if self.workers.is_for_lack_of_core(&error) => {
                Err(error.context(format!("The {} plugin '{name}' cannot be loaded", kind.noun())))
            }
            _ => Ok(()),
        }
    }

    fn remembered<T: Clone>(&self, answers: &Answers<T>, kind: PluginType, name: &str, find: impl FnOnce() -> T) -> T {
        let (key, listing) = ((kind, name.to_owned()), self.catalog.local_plugins(kind));
        if let Some((_, answer)) = answers.lock().get(&key).filter(|(then, _)| Arc::ptr_eq(then, &listing)) {
            return answer.clone();
        }
        let answer = find();
        // The answer is kept for all tasks, so one task's time limit must not decide it.
        if self.workers.overdue().is_none() {
            answers.lock().insert(key, (listing, answer.clone()));
        }
        answer
    }

    pub(super) fn definition(&self, kind: PluginType, name: &str) -> Result<Option<PluginDefinition>> {
        self.remembered(&self.definitions, kind, name, || {
            let short = without_legacy(name);
            if !short.contains('.')
                && let Some(definition) = self.search(kind, LEGACY, short, &self.catalog.local_plugins(kind))?
            {
                return Ok(Some(definition));
            }
            let full_name = if short.contains('.') { short.into() } else { format!("{BUILTIN}.{short}") };
            let full_name = self.catalog.follow(kind, &full_name, |_| false)?;
            let Some((collection, short)) = split_name(&full_name).filter(|(it, _)| *it != BUILTIN) else {
                return Ok(None);
            };
            let Some(found) = self.catalog.collection(collection) else {
                return Err(not_installed(kind, &full_name, collection));
            };
            let mut files = found.plugins(kind);
            files.extend(found.file(kind, short).map(|file| (short.to_owned(), file)));
            self.search(kind, collection, short, &files)
        })
    }

    /// Whether a project's own plugin takes the place of a native one. Python is started only
    /// if a local file has the name in it.
    pub(super) fn has_own(&self, kind: PluginKind, name: &str) -> bool {
        let (plugin_kind, kind, short) = (kind, PluginType::from(kind), without_legacy(name));
        let local = self.catalog.local_plugins(kind);
        if (local.is_empty() || short.contains('.')) && !self.catalog.has_project_collections() {
            return false;
        }
        self.remembered(&self.overridden, kind, short, || {
            if native_name(plugin_kind, short).is_some_and(|full_name| self.catalog.is_own_copy(kind, &full_name))
                && !matches!(self.definition(kind, short), Ok(None))
            {
                return true;
            }
            let mut likely = (*local).clone();
            likely.retain(|_, file| !short.contains('.') && (kind == PluginType::Lookup || mentions(file, short)));
            let found = self.search(kind, LEGACY, short, &likely);
            if self.workers.overdue().is_some() {
                return true;
            }
            let warn_of_fallback =
                |error: &Diagnostic| warn(error.clone().context(format!("Using errand's own '{short}'")));
            found.inspect_err(warn_of_fallback).is_ok_and(|definition| definition.is_some())
        })
    }

    /// A lookup is named after its file. A file of filters or tests has to be run to tell what it defines.
    fn search(
        &self,
        kind: PluginType,
        collection: &str,
        short: &str,
        files: &PluginListing,
    ) -> Result<Option<PluginDefinition>> {
        let definition = |file: &Path| PluginDefinition { file: file.into(), name: format!("{collection}.{short}") };
        if kind == PluginType::Lookup {
            return Ok(files.get(short).map(|file| definition(file)));
        }
        let own_name = short.rsplit('.').next().unwrap_or(short);
        let (likely, others): (Vec<_>, Vec<_>) = files.values().partition(|file| mentions(file, own_name));
        // It may be in a file that only ansible-core can load.
        let mut unread = None;
        for (file, is_likely) in likely.iter().map(|file| (file, true)).chain(others.iter().map(|file| (file, false))) {
            let candidate = definition(file);
            match self.functions_in(kind, &candidate) {
                Ok(names) if names.iter().any(|name| name == own_name) => {
                    return Ok(Some(candidate));
                }
                Ok(_) => {}
                Err(error) if is_likely || self.workers.overdue().is_some() => {
                    let start = exact_file::file_start(file);
                    let complaint = exact_file::byte_order_mark(&start, file, "which Python cannot read");
                    let error = match complaint {
                        Some(complaint) if exact_file::is_utf16(&start) => complaint,
                        _ => error,
                    };
                    return Err(error.context(format!("Could not load {}", file.display())));
                }
                Err(error) if collection == LEGACY => {
                    warn(error.context(format!("Skipping the plugin {}", file.display())))
                }
                Err(error) if self.workers.is_for_lack_of_core(&error) => _ = unread.get_or_insert(error),
                Err(_) => {}
            }
        }
        unread.map_or(Ok(None), Err)
    }
}

fn mentions(file: &Path, name: &str) -> bool {
    let content = std::fs::read(file).unwrap_or_default();
    source::may_define(&decode(&content).text, name)
}

fn not_installed(kind: PluginType, name: &str, collection: &str) -> Diagnostic {
    Diagnostic::new(format!(
        "The {} '{name}' is not built into errand, and {collection} is not installed.",
        kind.noun()
    ))
    .hint(format!("Install it: ansible-galaxy collection install {collection}"))
}
