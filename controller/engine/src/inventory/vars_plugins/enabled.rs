//! Which vars plugins run, in what order and at which stage.

use std::path::Path;

use base::collections::{Catalog, PluginType, split_name, without_legacy};
use base::config::settings::plugins::{HOST_GROUP_VARS_STAGE, RUN_VARS_PLUGINS, VARIABLE_PLUGINS_ENABLED};
use base::config::{Config, decode};
use base::diagnostic::{Diagnostic, Result, warn};
use bridge::{Caller, Request};
use jinja::Environment;
use serde::{Deserialize, Serialize};

use crate::inventory::plugin_worker::{PluginWorker, PythonPlugin, not_found};

/// When variables are asked for, in the words of a plugin's `stage` option.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Once, when the inventory has been read.
    Inventory,
    Task,
    /// For `errand inventory` and `constructed`.
    All,
}

impl Stage {
    fn has(self, own_stage: Option<&str>, config: &Config) -> bool {
        match (own_stage.filter(|stage| !stage.is_empty()), self) {
            (Some("all"), _) | (Some("inventory"), Self::Inventory) | (Some("task"), Self::Task) => true,
            (Some(_), _) => false,
            (None, Self::All) => true,
            (None, _) => (config.text(&RUN_VARS_PLUGINS) == Some("start")) == (self == Self::Inventory),
        }
    }
}

pub enum VarsPlugin {
    /// `host_group_vars`, which is native.
    Folders,
    Python(PythonPlugin),
}

#[derive(Serialize)]
struct Describe<'a> {
    plugin: &'a str,
}

impl Request for Describe<'_> {
    const FUNCTION: &'static str = "vars_plugins.describe";
    type Reply = Description;
}

#[derive(Deserialize)]
struct Description {
    stage: Option<String>,
    requires_enabled: bool,
}

/// The names of those that may run, from the weakest to the strongest, each with whether a setting enables it. A
/// project's own run unasked, and before the enabled ones.
fn candidates<'a>(catalog: &Catalog, config: &'a Config) -> Vec<(String, bool)> {
    let local = catalog.local_plugins(PluginType::Vars);
    let unasked = local.iter().filter(|(_, file)| may_run_unasked(file)).map(|(name, _)| (name.clone(), false));
    let enabled = config.list(&VARIABLE_PLUGINS_ENABLED).map(|name: &'a str| (without_legacy(name).to_owned(), true));
    unasked.chain(enabled).collect()
}

/// Goes by the text, so that a plugin that nothing enables costs no Python.
fn may_run_unasked(file: &Path) -> bool {
    let source = decode(&std::fs::read(file).unwrap_or_default()).text.replace([' ', '\t'], "");
    source.contains("VarsModule") && !source.lines().any(|line| line.starts_with("REQUIRES_ENABLED=True"))
}

fn is_native(name: &str, catalog: &Catalog) -> bool {
    name.trim_start_matches("ansible.builtin.") == "host_group_vars"
        && !catalog.local_plugins(PluginType::Vars).contains_key(name)
}

/// The names of the Python plugins that a run would load.
pub fn python_vars_plugins(catalog: &Catalog, config: &Config) -> Vec<String> {
    candidates(catalog, config).into_iter().map(|(name, _)| name).filter(|name| !is_native(name, catalog)).collect()
}

pub fn at(stage: Stage, environment: &Environment, worker: &PluginWorker) -> Result<Vec<VarsPlugin>> {
    let (catalog, config) = (&environment.catalog, &environment.config);
    let (mut plugins, mut seen) = (Vec::new(), Vec::new());
    for (name, is_enabled) in candidates(catalog, config) {
        if seen.contains(&name) {
            continue;
        }
        let (plugin, own_stage) = if is_native(&name, catalog) {
            (VarsPlugin::Folders, config.text(&HOST_GROUP_VARS_STAGE).map(String::from))
        } else {
            let Some(plugin) = find(&name, stage, catalog, worker)? else { continue };
            let described = worker.call(&plugin, &Describe { plugin: &name }, Caller::default());
            let Description { stage, requires_enabled } = described.map_err(|error| failed(&plugin, error))?;
            if requires_enabled && !is_enabled {
                continue;
            }
            (VarsPlugin::Python(plugin), stage)
        };
        seen.push(name);
        if stage.has(own_stage.as_deref(), config) {
            plugins.push(plugin);
        }
    }
    Ok(plugins)
}

/// Ansible passes over an enabled plugin that is missing, and the play then runs without its variables. That stays so
/// only for a short name, which a role may yet bring, or which belongs to another playbook.
fn find(name: &str, stage: Stage, catalog: &Catalog, worker: &PluginWorker) -> Result<Option<PythonPlugin>> {
    let missing = || not_found(catalog, PluginType::Vars, name).note("vars_plugins_enabled names it.", None);
    if split_name(name).is_some() {
        return worker.find(catalog, PluginType::Vars, name)?.ok_or_else(missing).map(Some);
    } else if catalog.find(PluginType::Vars, name)?.is_some() {
        return worker.find(catalog, PluginType::Vars, name);
    } else if stage != Stage::Inventory {
        warn(missing());
    }
    Ok(None)
}

pub fn failed(plugin: &PythonPlugin, error: Diagnostic) -> Diagnostic {
    error
        .context(format!("The vars plugin '{}' failed", plugin.name))
        .with_kind(base::diagnostic::DiagnosticKind::General)
}
