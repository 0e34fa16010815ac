//! The inventory, the command line's variables, and the variables that tasks have given each host so far.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use base::collections::python_on_path;
use base::config::Config;
use base::config::settings::base::HOST_PATTERN_MISMATCH;
use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{Map, Value};
use bridge::Workers;
use foldhash::fast::RandomState;
use jinja::Environment;
use parking_lot::{MappedRwLockReadGuard, Mutex, RwLock, RwLockReadGuard};

use super::ANSIBLE_VERSION;
use super::fact_cache::FactCache;
use super::runtime::{RuntimeVars, VarUpdate};
use crate::inventory::{self, Inventory, Layer, Level, Name, Sources, VarsFolders};

/// What the command line says.
pub struct Inputs {
    pub environment: Arc<Environment>,
    /// They run the plugins that are written in Python.
    pub workers: Arc<Workers>,
    /// Absolute paths and host lists.
    pub sources: Vec<String>,
    /// The terms of `--limit`.
    pub limit: Option<Vec<String>>,
    /// One for each `-e`.
    pub extra_vars: Vec<Map>,
    /// Magic variables that describe the run, such as `ansible_check_mode`.
    pub run_vars: Map,
    /// Whether layers stay apart, so that each can be shown.
    pub explaining: bool,
}

type InventoryChange = Box<dyn Fn(&mut Inventory) -> Result<bool> + Send>;

pub struct Store {
    pub inputs: Inputs,
    view: RwLock<InventoryView>,
    changes: Mutex<Vec<InventoryChange>>,
    runtime_vars: RwLock<HashMap<Name, RuntimeVars, RandomState>>,
    fact_cache: Option<FactCache>,
    python: Option<PathBuf>,
}

/// The inventory as seen from one playbook folder, with what has been derived from it.
struct InventoryView {
    inventory: Inventory,
    folders: VarsFolders,
    playbook_dir: Option<PathBuf>,
    run_vars: Map,
    groups: OnceLock<Value>,
    layers: Mutex<HashMap<Name, Arc<[Layer]>, RandomState>>,
}

impl Store {
    pub fn open(mut inputs: Inputs) -> Result<Arc<Self>> {
        let fact_cache = FactCache::open(&inputs.environment)?;
        let python = python_on_path();
        let [major, minor, revision] = ANSIBLE_VERSION;
        let full = super::ansible_version();
        let version = Map::new().with("string", &full).with("full", &full).with("major", major).with("minor", minor);
        inputs.run_vars.insert("ansible_version", version.with("revision", revision));
        inputs.run_vars.insert("ansible_config_file", inputs.environment.config.file());
        inputs.run_vars.insert("ansible_inventory_sources", inputs.sources.iter().collect::<Value>());
        if let Some(python) = &python {
            inputs.run_vars.insert("ansible_playbook_python", python.as_path());
        }
        let view = RwLock::new(read_view(&inputs, fact_cache.as_ref())?);
        Ok(Arc::new(Self {
            inputs,
            view,
            changes: Mutex::default(),
            runtime_vars: RwLock::default(),
            fact_cache,
            python,
        }))
    }

    pub fn config(&self) -> &Config {
        &self.inputs.environment.config
    }

    pub fn inventory(&self) -> MappedRwLockReadGuard<'_, Inventory> {
        RwLockReadGuard::map(self.view.read_recursive(), |view| &view.inventory)
    }

    /// Changes what the inventory says about `host`, as `add_host` and `group_by` do. Whether anything changed.
    pub fn change_host(
        &self,
        host: &str,
        change: impl Fn(&mut Inventory) -> Result<bool> + Send + 'static,
    ) -> Result<bool> {
        let mut view = self.view.write();
        let changed = change(&mut view.inventory);
        view.inventory.reconcile_host(host)?;
        view.groups.take();
        view.layers.get_mut().clear();
        if changed.is_ok() {
            self.changes.lock().push(Box::new(change));
        }
        changed
    }

    /// Reads the sources again, and repeats on them what `add_host` and `group_by` have changed.
    pub fn reread_inventory(&self) -> Result<()> {
        let mut fresh = read_view(&self.inputs, self.fact_cache.as_ref())?;
        self.changes.lock().iter().try_for_each(|change| change(&mut fresh.inventory).map(drop))?;
        fresh.inventory.reconcile()?;
        let playbook_dir = std::mem::replace(&mut *self.view.write(), fresh).playbook_dir;
        if let Some(dir) = playbook_dir {
            self.set_playbook_dir(&dir);
        }
        Ok(())
    }

    pub fn set_playbook_dir(&self, dir: &Path) {
        let mut view = self.view.write();
        if view.playbook_dir.as_deref() != Some(dir) {
            view.playbook_dir = Some(dir.into());
            view.run_vars.insert("playbook_dir", dir);
            view.layers.get_mut().clear();
        }
    }

    /// The hosts that `terms` select within `--limit`.
    pub fn select(&self, terms: &[String]) -> Result<Vec<Name>> {
        let mut hosts = self.select_unlimited(terms)?;
        if let Some(limit) = &self.inputs.limit {
            let allowed = self.select_unlimited(limit)?;
            hosts.retain(|host| allowed.contains(host));
        }
        Ok(hosts.into_iter().collect())
    }

    pub fn select_unlimited(&self, terms: &[String]) -> Result<inventory::Names> {
        let inventory = self.inventory();
        let selection = inventory.select(terms)?;
        for term in &selection.unmatched {
            let mismatch = Diagnostic::new(format!("Could not match supplied host pattern, ignoring: {term}"))
                .suggest(term, inventory.group_names().chain(inventory.host_names()));
            match self.config().text(&HOST_PATTERN_MISMATCH) {
                Some("error") => return Err(mismatch),
                Some("warning") => warn(mismatch),
                _ => {}
            }
        }
        Ok(selection.hosts)
    }

    pub(super) fn groups(&self) -> Value {
        let view = self.view.read_recursive();
        view.groups.get_or_init(|| view.inventory.groups_value()).clone()
    }

    pub(super) fn run_vars(&self) -> Map {
        self.view.read_recursive().run_vars.clone()
    }

    /// The `group_vars` or `host_vars` of one group or host.
    pub fn folder_layers(&self, level: Level, name: &Name) -> Result<Vec<Layer>> {
        let (view, mut layers) = (self.view.read_recursive(), Vec::new());
        let dirs: Vec<&Path> = view.folders.inventory_dirs().chain(view.playbook_dir.as_deref()).collect();
        view.folders.add_layers(&mut layers, level, &dirs, std::slice::from_ref(name))?;
        Ok(layers)
    }

    /// A host's inventory variables. `dirs` stand in for the playbook's folder.
    pub fn inventory_layers(&self, host: &Name, dirs: Option<&[&Path]>) -> Result<Arc<[Layer]>> {
        let view = self.view.read_recursive();
        let compute = |dirs: &[&Path]| -> Result<Arc<[Layer]>> {
            // Files beside both the inventory and the playbook would be shown as overriding themselves.
            let mut layers = view.inventory.layers(host, &view.folders, dirs, self.config())?;
            if self.inputs.explaining {
                drop_repeats(&mut layers);
            }
            if view.inventory.is_implicit_localhost(host)
                && let Some(python) = self.python.as_deref()
            {
                let position = layers.iter().position(|layer| layer.level == Level::Magic).unwrap_or(0);
                layers.insert(
                    position,
                    Layer::new(Level::InventoryHost, Map::new().with("ansible_python_interpreter", python)),
                );
            }
            Ok(layers.into())
        };
        if let Some(dirs) = dirs {
            return compute(dirs);
        }
        if let Some(layers) = view.layers.lock().get(host) {
            return Ok(layers.clone());
        }
        let layers = compute(view.playbook_dir.as_deref().as_slice())?;
        view.layers.lock().insert(host.clone(), layers.clone());
        Ok(layers)
    }

    pub(super) fn runtime_vars(&self, host: &Name) -> RuntimeVars {
        if let Some(runtime) = self.runtime_vars.read().get(host) {
            return runtime.clone();
        }
        self.runtime_vars.write().entry(host.clone()).or_insert_with(|| self.initial_vars(host)).clone()
    }

    fn initial_vars(&self, host: &str) -> RuntimeVars {
        RuntimeVars::with_facts(self.fact_cache.as_ref().map(|cache| cache.read(host)).unwrap_or_default())
    }

    pub fn update_vars(&self, host: &Name, update: &VarUpdate) {
        let mut runtime_vars = self.runtime_vars.write();
        let runtime = runtime_vars.entry(host.clone()).or_insert_with(|| self.initial_vars(host));
        runtime.update_vars(update, self.config());
        if let (Some(cache), VarUpdate::Facts(_)) = (&self.fact_cache, update) {
            cache.write(host, &runtime.facts);
        }
    }

    pub fn facts(&self, host: &Name) -> Map {
        self.runtime_vars(host).facts
    }

    pub fn has_fact(&self, host: &Name, name: &str) -> bool {
        self.facts(host).flag(name)
    }

    pub fn forget_facts(&self, host: &Name) {
        self.runtime_vars.write().entry(host.clone()).or_default().forget_facts();
        if let Some(cache) = &self.fact_cache {
            cache.remove(host);
        }
    }
}

fn drop_repeats(layers: &mut Vec<Layer>) {
    let identity =
        |layer: &Layer| layer.vars.keys().find_map(Value::origin).map(|origin| (origin, layer.owner.clone()));
    let mut seen = std::collections::HashSet::new();
    layers.reverse();
    layers.retain(|layer| identity(layer).is_none_or(|identity| seen.insert(identity)));
    layers.reverse();
}

fn read_view(inputs: &Inputs, fact_cache: Option<&FactCache>) -> Result<InventoryView> {
    let sources = Sources {
        names: &inputs.sources,
        environment: &inputs.environment,
        workers: &inputs.workers,
        extra_vars: &inventory::flatten(&inputs.extra_vars, &inputs.environment.config),
        cached_facts: &|host| fact_cache.map(|cache| cache.read(host)).unwrap_or_default(),
    };
    Ok(InventoryView {
        inventory: inventory::load(&sources)?,
        folders: sources.vars_folders(),
        playbook_dir: None,
        run_vars: inputs.run_vars.clone(),
        groups: OnceLock::new(),
        layers: Mutex::default(),
    })
}
