//! Filters, tests and lookups that are written in Python.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::collections::{BUILTIN, Catalog, LEGACY, PluginListing, PluginType, split_name, without_legacy};
use base::config::{decode, exact_file};
use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{Map, Value};
use jinja::{ExternalPlugins, PluginKind, RenderContext, native_name};
use parking_lot::{Mutex, ReentrantMutex};

use super::message::{PluginFile, ToWorker};
use super::source;
use super::values::WireValue;
use super::worker::Worker;

/// Where a plugin is defined.
#[derive(Clone)]
struct PluginDefinition {
    file: PathBuf,
    /// The plugin's full name.
    name: String,
}

/// A cache by kind and name. An entry holds for as long as the local plugins are the same.
type Answers<T> = Mutex<HashMap<(PluginType, String), (Arc<PluginListing>, T)>>;

pub struct Plugins {
    catalog: Arc<Catalog>,
    /// Started on first need. A plugin may read a variable that calls another, on the same thread.
    worker: ReentrantMutex<OnceCell<Result<Worker>>>,
    definitions: Answers<Result<Option<PluginDefinition>>>,
    overridden: Answers<bool>,
}

impl Plugins {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self { catalog, worker: ReentrantMutex::default(), definitions: Mutex::default(), overridden: Mutex::default() }
    }

    /// The file that defines a plugin.
    pub fn file(&self, kind: PluginKind, name: &str) -> Result<Option<PathBuf>> {
        Ok(self.definition(kind.into(), name)?.map(|definition| definition.file))
    }

    fn request(&self, request: &ToWorker, context: Option<&dyn RenderContext>) -> Result<Value> {
        let worker = self.worker.lock();
        let worker = worker.get_or_init(|| Worker::start(&self.catalog)).as_ref().map_err(Clone::clone)?;
        worker.request(request, context)
    }

    fn describe<'a>(&self, kind: PluginType, definition: &'a PluginDefinition) -> PluginFile<'a> {
        let module_utils = self.catalog.local_folders(PluginType::ModuleUtils);
        PluginFile { kind: kind.noun(), name: &definition.name, file: &definition.file, module_utils }
    }

    fn remembered<T: Clone>(&self, answers: &Answers<T>, kind: PluginType, name: &str, find: impl FnOnce() -> T) -> T {
        let (key, listing) = ((kind, name.to_owned()), self.catalog.local_plugins(kind));
        if let Some((_, answer)) = answers.lock().get(&key).filter(|(then, _)| Arc::ptr_eq(then, &listing)) {
            return answer.clone();
        }
        let answer = find();
        answers.lock().insert(key, (listing, answer.clone()));
        answer
    }

    fn definition(&self, kind: PluginType, name: &str) -> Result<Option<PluginDefinition>> {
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
        for (file, is_likely) in likely.iter().map(|file| (file, true)).chain(others.iter().map(|file| (file, false))) {
            let candidate = definition(file);
            match self.request(&ToWorker::List { plugin: self.describe(kind, &candidate) }, None) {
                Ok(names) if names.as_list().is_some_and(|names| names.contains(&own_name.into())) => {
                    return Ok(Some(candidate));
                }
                Ok(_) => {}
                Err(error) if is_likely => {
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
                Err(_) => {}
            }
        }
        Ok(None)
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

impl ExternalPlugins for Plugins {
    fn provides(&self, kind: PluginKind, name: &str) -> bool {
        matches!(self.definition(kind.into(), name), Ok(Some(_)))
    }

    fn obstacle(&self, kind: PluginKind, name: &str) -> Option<Diagnostic> {
        self.definition(kind.into(), name).err()
    }

    /// Python is started only if a local file has the name in it.
    fn overrides(&self, kind: PluginKind, name: &str) -> bool {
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
            let warn_of_fallback =
                |error: &Diagnostic| warn(error.clone().context(format!("Using errand's own '{short}'")));
            found.inspect_err(warn_of_fallback).is_ok_and(|definition| definition.is_some())
        })
    }

    fn call(
        &self,
        kind: PluginKind,
        name: &str,
        positional: &[Value],
        named: &Map,
        context: &dyn RenderContext,
    ) -> Result<Value> {
        let kind = PluginType::from(kind);
        let definition = self
            .definition(kind, name)?
            .ok_or_else(|| Diagnostic::new(format!("No {} named '{name}'.", kind.noun())))?;
        let (positional, named) = (WireValue::of(&positional.to_vec().into())?, WireValue::of(&named.clone().into())?);
        self.request(&ToWorker::Call { plugin: self.describe(kind, &definition), positional, named }, Some(context))
    }
}
