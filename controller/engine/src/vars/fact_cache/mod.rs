//! Where facts are kept from one run to the next, as `fact_caching` says.

mod json_file;
mod plugin;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use base::collections::PluginType;
use base::config::settings::base::CACHE_PLUGIN;
use base::diagnostic::{Diagnostic, Result};
use base::value::Map;
use bridge::Workers;
use jinja::Environment;
use json_file::JsonFiles;
use plugin::CachePlugin;

use crate::inventory::Name;

pub enum FactCache {
    Memory,
    JsonFiles(JsonFiles),
    Plugin(CachePlugin),
}

/// The name of the cache plugin, if it is one in Python.
pub fn python_plugin(environment: &Environment) -> Option<&str> {
    let name = environment.config.text(&CACHE_PLUGIN).unwrap_or_default();
    let is_built_in = matches!(name.trim_start_matches("ansible.builtin."), "" | "memory" | "jsonfile");
    (!is_built_in || environment.catalog.local_plugins(PluginType::Cache).contains_key(name)).then_some(name)
}

impl FactCache {
    pub fn open(environment: &Environment, workers: &Arc<Workers>) -> Result<Self> {
        Ok(match (python_plugin(environment), environment.config.text(&CACHE_PLUGIN)) {
            (Some(name), _) => Self::Plugin(CachePlugin::open(name, &environment.catalog, workers)?),
            (None, Some(name)) if name.ends_with("jsonfile") => Self::JsonFiles(JsonFiles::open(environment)?),
            _ => Self::Memory,
        })
    }

    /// No fact in it is a template.
    pub fn read(&self, host: &str) -> Map {
        match self {
            Self::Memory => Map::new(),
            Self::JsonFiles(files) => files.read(host),
            Self::Plugin(plugin) => plugin.read(&[host]).pop().unwrap_or_default(),
        }
    }

    /// The facts of several hosts, if asking for them together is quicker than asking for each.
    pub fn read_together(&self, hosts: impl Iterator<Item = Name>) -> Vec<(Name, Map)> {
        let Self::Plugin(plugin) = self else { return Vec::new() };
        let hosts: Vec<Name> = hosts.collect();
        let facts = plugin.read(&Vec::from_iter(hosts.iter().map(|host| &**host)));
        hosts.into_iter().zip(facts).collect()
    }

    pub fn write(&self, host: &str, facts: &Map) {
        match self {
            Self::Memory => {}
            Self::JsonFiles(files) => files.write(host, facts),
            Self::Plugin(plugin) => plugin.write(host, facts),
        }
    }

    pub fn remove(&self, host: &str) {
        match self {
            Self::Memory => {}
            Self::JsonFiles(files) => files.remove(host),
            Self::Plugin(plugin) => plugin.remove(host),
        }
    }

    pub fn close(&self) {
        if let Self::Plugin(plugin) = self {
            plugin.close();
        }
    }

    pub fn has_failed_to_read(&self) -> bool {
        matches!(self, Self::Plugin(plugin) if plugin.has_failed_to_read.load(Ordering::Relaxed))
    }

    /// What a plugin has failed with. The run must then stop, since it may lack facts or lose them.
    pub fn failure(&self) -> Option<Diagnostic> {
        if let Self::Plugin(plugin) = self { plugin.failure.get().cloned() } else { None }
    }
}
