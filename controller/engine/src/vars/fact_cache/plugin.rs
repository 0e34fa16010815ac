//! A cache plugin that is written in Python. Each change is written before the run goes on, so none is lost at its end.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use base::collections::{Catalog, PluginType};
use base::diagnostic::{Diagnostic, DiagnosticKind, Result};
use base::value::{Map, Value};
use bridge::{Caller, Request, Wire, Workers};
use serde::Serialize;

use crate::inventory::{PluginWorker, PythonPlugin, not_found};

pub struct CachePlugin {
    plugin: PythonPlugin,
    worker: Arc<PluginWorker>,
    /// The first one.
    pub failure: OnceLock<Diagnostic>,
    pub has_failed_to_read: AtomicBool,
}

#[derive(Serialize)]
struct Open<'a> {
    plugin: &'a str,
}

impl Request for Open<'_> {
    const FUNCTION: &'static str = "fact_cache.open_cache";
    type Reply = ();
}

#[derive(Serialize)]
struct Read<'a> {
    hosts: &'a [&'a str],
}

impl Request for Read<'_> {
    const FUNCTION: &'static str = "fact_cache.read";
    type Reply = Vec<Wire>;
}

#[derive(Serialize)]
struct Write<'a> {
    host: &'a str,
    facts: Wire,
    holds_secret: bool,
}

impl Request for Write<'_> {
    const FUNCTION: &'static str = "fact_cache.write";
    type Reply = ();
}

#[derive(Serialize)]
struct Remove<'a> {
    host: &'a str,
}

impl Request for Remove<'_> {
    const FUNCTION: &'static str = "fact_cache.remove";
    type Reply = ();
}

#[derive(Serialize)]
struct Close {}

impl Request for Close {
    const FUNCTION: &'static str = "fact_cache.close";
    type Reply = ();
}

impl CachePlugin {
    pub fn open(name: &str, catalog: &Catalog, workers: &Arc<Workers>) -> Result<Self> {
        let worker = PluginWorker::new(workers);
        let plugin = worker.find(catalog, PluginType::Cache, name)?.ok_or_else(|| {
            let error = not_found(catalog, PluginType::Cache, name).note("fact_caching names it.", None);
            error.with_kind(DiagnosticKind::Options)
        })?;
        let cache = Self { plugin, worker, failure: OnceLock::new(), has_failed_to_read: false.into() };
        cache.call(&Open { plugin: name });
        cache.failure.get().cloned().map_or(Ok(cache), Err)
    }

    fn call<R: Request>(&self, request: &R) -> Option<R::Reply> {
        let failed = |error: Diagnostic| {
            let error = error.context(format!("The cache plugin '{}' failed", self.plugin.name));
            _ = self.failure.set(error.with_kind(DiagnosticKind::General));
        };
        self.worker.call(&self.plugin, request, Caller::default()).map_err(failed).ok()
    }

    pub fn read(&self, hosts: &[&str]) -> Vec<Map> {
        let found = if hosts.is_empty() { Some(Vec::new()) } else { self.call(&Read { hosts }) };
        self.has_failed_to_read.fetch_or(found.is_none(), Ordering::Relaxed);
        found.into_iter().flatten().map(|Wire(facts)| facts.inert().as_map().cloned().unwrap_or_default()).collect()
    }

    pub fn write(&self, host: &str, facts: &Map) {
        let facts = Value::Map(facts.clone());
        // ansible-core would store the marks, and trust would make a fact a template for whoever reads it next.
        let bare = facts.map_text(&|text| text.shared().into());
        self.call(&Write { host, facts: Wire(bare), holds_secret: facts.holds_secret() });
    }

    pub fn remove(&self, host: &str) {
        self.call(&Remove { host });
    }

    pub fn close(&self) {
        self.call(&Close {});
    }
}
