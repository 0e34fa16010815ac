//! What inventory plugins and vars plugins have in common: how one is found, its process, and its variables.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use base::collections::{Catalog, PluginType, split_name};
use base::diagnostic::{Diagnostic, Origin, Result};
use base::value::{Map, Value};
use bridge::{Caller, Request, Worker, Workers};

/// One process for the whole run, as under Ansible, so that what a plugin has cached in its module lasts. It starts
/// with the first call.
pub struct PluginWorker {
    // It is dropped first, since the last owner of the others waits for every worker to end.
    worker: OnceLock<Result<Worker>>,
    workers: Arc<Workers>,
}

impl PluginWorker {
    pub fn new(workers: &Arc<Workers>) -> Arc<Self> {
        Arc::new(Self { workers: workers.clone(), worker: OnceLock::new() })
    }

    /// The plugin that a setting or a source names. `None` if there is none, also in ansible-core.
    pub fn find(&self, catalog: &Catalog, kind: PluginType, name: &str) -> Result<Option<PythonPlugin>> {
        let found = catalog.find(kind, name)?;
        if found.is_some() || split_name(name).is_none_or(|(collection, _)| collection == base::collections::BUILTIN) {
            self.workers.require_core(&format!("The {} plugin '{name}'", kind.noun()))?;
        }
        Ok(found.map(|(full_name, file)| PythonPlugin { name: name.into(), full_name, file }))
    }

    pub fn call<R: Request>(&self, plugin: &PythonPlugin, request: &R, caller: Caller) -> Result<R::Reply> {
        let worker = self.worker.get_or_init(|| self.workers.fork()).as_ref().map_err(Clone::clone)?;
        worker.call(request, Caller { plugin: Some(&plugin.file), ..caller })
    }
}

#[derive(Clone)]
pub struct PythonPlugin {
    /// As the user wrote it.
    pub name: String,
    pub full_name: String,
    pub file: PathBuf,
}

pub fn not_found(catalog: &Catalog, kind: PluginType, name: &str) -> Diagnostic {
    let error = Diagnostic::new(format!("The {} plugin '{name}' was not found.", kind.noun()));
    match split_name(name) {
        Some((collection, _)) if catalog.collection(collection).is_none() => {
            error.hint(format!("Install its collection: ansible-galaxy collection install {collection}"))
        }
        _ => error
            .suggest(name, catalog.local_plugins(kind).keys())
            .hint(format!("Give its full name, or put it in the folder {}_plugins beside the playbook.", kind.noun())),
    }
}

/// Gives the names in `vars` a place, at every depth, as those from a file have. The values get none: text with a place
/// is taken to be readable there, and is not searched for secrets.
pub fn with_origin(vars: &Value, origin: Origin) -> Map {
    fn placed(value: &Value, origin: Origin) -> Value {
        match value {
            Value::Map(_) => with_origin(value, origin).into(),
            Value::List(items) => items.iter().map(|item| placed(item, origin)).collect(),
            other => other.clone(),
        }
    }
    // A name that was computed from a secret must not pass for one that is written down.
    let name = |key: &Value| match key.as_text() {
        Some(text) if !text.is_vaulted() && key.reveals_secret() => key.clone(),
        _ => key.map_text(&|text| text.clone().with_origin(Some(origin))),
    };
    vars.as_map().into_iter().flatten().map(|(key, value)| (name(key), placed(value, origin))).collect()
}

pub fn origin_in(file: &Path) -> Origin {
    base::diagnostic::Source::file(file, None).at(0, 0)
}
