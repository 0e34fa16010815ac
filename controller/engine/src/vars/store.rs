//! The inventory, the command line's variables, and the variables that tasks have given each host so far.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use base::collections::{PluginType, likely_pythons};
use base::config::Config;
use base::config::Provenance;
use base::config::settings::base::HOST_PATTERN_MISMATCH;
use base::config::settings::base::INJECT_FACTS_AS_VARS;
use base::diagnostic::{Diagnostic, Result, warn};
use base::diagnostic::{Origin, deprecate, deprecation};
use base::value::{Map, Value};
use bridge::Workers;
use foldhash::fast::RandomState;
use jinja::Environment;
use parking_lot::{MappedRwLockReadGuard, Mutex, RwLock, RwLockReadGuard};

use super::fact_cache::{self, FactCache};
use super::files::VarsFiles;
use super::runtime::{RuntimeVars, VarUpdate};
use crate::inventory::{
    self, Inventory, Layer, Level, Name, PluginWorker, Sources, Stage, VarsPlugins, python_vars_plugins,
};
use base::collections::versions::ANSIBLE_VERSION;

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
    pub reading: Reading,
}

/// How the inventory is read.
#[derive(Default)]
pub struct Reading {
    pub purpose: Purpose,
    /// Whether inventory plugins pass their caches over, and cached facts are forgotten.
    pub flushes_caches: bool,
    /// The folders of the playbooks, whose plugins and collections an inventory may need.
    pub playbook_dirs: Vec<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Purpose {
    #[default]
    Run,
    /// `errand inventory`, for which vars plugins have a stage of their own.
    ShowVariables,
    /// No variable of a host is needed, so no vars plugin runs.
    ListHosts,
    /// No plugin runs, since the question is which ones are needed.
    ListPlugins,
}

type InventoryChange = Box<dyn Fn(&mut Inventory) -> Result<bool> + Send>;

pub struct Store {
    pub inputs: Inputs,
    pub files: VarsFiles,
    view: RwLock<InventoryView>,
    changes: Mutex<Vec<InventoryChange>>,
    runtime_vars: RwLock<HashMap<Name, RuntimeVars, RandomState>>,
    fact_cache: FactCache,
    worker: Arc<PluginWorker>,
    python: Option<PathBuf>,
    /// Whether the notice about facts as variables is still to be given.
    warns_of_injection: AtomicBool,
    /// The inventory's layers that have been searched for reserved names, by their first key's place.
    searched_layers: Mutex<std::collections::HashSet<Origin>>,
}

/// The inventory as seen from one playbook folder, with what has been derived from it.
struct InventoryView {
    inventory: Inventory,
    /// They know the playbook's folder.
    vars_plugins: VarsPlugins,
    run_vars: Map,
    groups: OnceLock<Value>,
    layers: Mutex<HashMap<Name, Arc<[Layer]>, RandomState>>,
}

impl Store {
    pub fn open(mut inputs: Inputs) -> Result<Arc<Self>> {
        inputs.reading.playbook_dirs.iter().for_each(|dir| inputs.environment.catalog.add_playbook_folder(dir));
        let fact_cache = match inputs.reading.purpose {
            Purpose::ListPlugins => FactCache::Memory,
            _ => FactCache::open(&inputs.environment, &inputs.workers)?,
        };
        let python = likely_pythons(&inputs.environment.config).next();
        let [major, minor, revision] = ANSIBLE_VERSION;
        let full = super::ansible_version();
        let version = Map::new().with("string", &full).with("full", &full).with("major", major).with("minor", minor);
        inputs.run_vars.insert("ansible_version", version.with("revision", revision));
        inputs.run_vars.insert("ansible_config_file", inputs.environment.config.file());
        inputs.run_vars.insert("ansible_inventory_sources", inputs.sources.iter().collect::<Value>());
        if let Some(python) = &python {
            inputs.run_vars.insert("ansible_playbook_python", python.as_path());
        }
        let worker = PluginWorker::new(&inputs.workers);
        let view = RwLock::new(read_view(&inputs, &fact_cache, &worker, !inputs.reading.flushes_caches)?);
        let is_default = *inputs.environment.config.provenance(&INJECT_FACTS_AS_VARS) == Provenance::Default;
        let store = Self {
            warns_of_injection: is_default.into(),
            searched_layers: Mutex::default(),
            inputs,
            files: VarsFiles::default(),
            view,
            changes: Mutex::default(),
            runtime_vars: RwLock::default(),
            fact_cache,
            worker,
            python,
        };
        if store.inputs.reading.flushes_caches {
            let hosts: Vec<Name> = store.inventory().host_names().cloned().chain(["localhost".into()]).collect();
            hosts.iter().for_each(|host| store.forget_facts(host));
        }
        store.check_plugins()?;
        Ok(Arc::new(store))
    }

    pub fn config(&self) -> &Config {
        &self.inputs.environment.config
    }

    /// Once for a run, and in no task's result: most tasks of most plays read such a fact.
    pub(super) fn warn_of_injected_fact(&self, name: &str) {
        if !self.warns_of_injection.load(Ordering::Relaxed) || jinja::is_rendering_quietly() {
            return;
        }
        self.warns_of_injection.store(false, Ordering::Relaxed);
        let message = "INJECT_FACTS_AS_VARS default to `True` is deprecated, top-level facts will not be auto injected after the change.";
        let hint =
            format!("Write ansible_facts['{}'], or set inject_facts_as_vars.", name.trim_start_matches("ansible_"));
        jinja::collect_notices(|| deprecate(deprecation(message, "2.24").hint(hint)));
    }

    /// Groups give many hosts the same layers, so each is searched once.
    fn warn_of_reserved_names(&self, layers: &[Layer]) {
        if self.inputs.reading.purpose != Purpose::Run || jinja::is_rendering_quietly() {
            return;
        }
        let is_new = |first: &Value| first.origin().is_some_and(|origin| self.searched_layers.lock().insert(origin));
        let unsearched = layers.iter().filter(|layer| layer.vars.keys().next().is_some_and(is_new));
        jinja::collect_notices(|| {
            unsearched.flat_map(|layer| layer.vars.keys()).for_each(crate::names::warn_if_reserved)
        });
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
        view.vars_plugins.note_inventory_changed();
        view.layers.get_mut().clear();
        if changed.is_ok() {
            self.changes.lock().push(Box::new(change));
        }
        changed
    }

    /// Reads the sources again, and repeats on them what `add_host` and `group_by` have changed.
    pub fn reread_inventory(&self) -> Result<()> {
        let mut fresh = read_view(&self.inputs, &self.fact_cache, &self.worker, false)?;
        self.changes.lock().iter().try_for_each(|change| change(&mut fresh.inventory).map(drop))?;
        fresh.inventory.reconcile()?;
        let playbook_dir = std::mem::replace(&mut *self.view.write(), fresh).vars_plugins.playbook_dir;
        if let Some(dir) = playbook_dir {
            self.set_playbook_dir(&dir);
        }
        Ok(())
    }

    pub fn set_playbook_dir(&self, dir: &Path) {
        let mut view = self.view.write();
        if view.vars_plugins.playbook_dir.as_deref() != Some(dir) {
            view.vars_plugins.playbook_dir = Some(dir.into());
            view.run_vars.insert("playbook_dir", dir);
            view.layers.get_mut().clear();
        }
    }

    /// Has the vars plugins asked again from now on, if the run may have changed what they read.
    pub fn forget_stale_answers(&self, epoch: u64) {
        if self.view.read_recursive().vars_plugins.is_stale(epoch) {
            let mut view = self.view.write();
            view.vars_plugins.forget_answers();
            view.layers.get_mut().clear();
        }
        self.view.read_recursive().vars_plugins.note_epoch(epoch);
    }

    /// Gets from the plugins what a task on `hosts` will need. `epoch` counts all that the run may have changed.
    pub fn prepare_for(&self, hosts: &[&Name], epoch: u64, interrupt: Option<&AtomicBool>) -> Result<()> {
        self.forget_stale_answers(epoch);
        let view = self.view.read_recursive();
        view.vars_plugins.prefetch(
            &view.inventory,
            hosts,
            view.vars_plugins.playbook_dir.as_deref().as_slice(),
            interrupt,
        )?;
        drop(view);
        let unread = hosts.iter().filter(|host| !self.runtime_vars.read().contains_key(**host));
        for (host, facts) in self.fact_cache.read_together(unread.map(|host| (*host).clone())) {
            self.runtime_vars.write().entry(host).or_insert_with(|| RuntimeVars::with_facts(facts));
        }
        self.check_plugins()
    }

    /// Whether a vars plugin has a say, which is asked again after each change.
    pub fn has_plugin_vars(&self) -> bool {
        self.view.read_recursive().vars_plugins.has_answers()
    }

    /// Fails once a vars plugin or the cache plugin has, wherever that was. No host may go on with part of its variables.
    pub fn check_plugins(&self) -> Result<()> {
        self.fact_cache.failure().or_else(|| self.view.read_recursive().vars_plugins.failure()).map_or(Ok(()), Err)
    }

    pub(super) fn check_fact_cache(&self) -> Result<()> {
        self.fact_cache.failure().map_or(Ok(()), Err)
    }

    /// Lets a cache plugin write what it has held back.
    pub fn close(&self) -> Result<()> {
        self.fact_cache.close();
        self.check_plugins()
    }

    /// The inventory, vars and cache plugins in Python that a run would need, each by its name.
    pub fn python_plugins(&self) -> Result<Vec<(PluginType, String)>> {
        let environment = &self.inputs.environment;
        let inventory =
            with_sources(&self.inputs, &self.fact_cache, &self.worker, true, |sources| sources.python_plugins())?;
        let vars = python_vars_plugins(&environment.catalog, self.config());
        let cache = fact_cache::python_plugin(environment).map(String::from).into_iter().collect();
        let all = [(PluginType::Inventory, inventory), (PluginType::Vars, vars), (PluginType::Cache, cache)];
        Ok(all.into_iter().flat_map(|(kind, names)| names.into_iter().map(move |name| (kind, name))).collect())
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

    /// For the console, whose modes change between its runs.
    pub fn set_run_var(&self, name: &str, value: Value) {
        self.view.write().run_vars.insert(name, value);
    }

    pub(super) fn run_vars(&self) -> Map {
        self.view.read_recursive().run_vars.clone()
    }

    /// What the vars plugins give one group or host.
    pub fn plugin_layers(&self, level: Level, name: &Name) -> Result<Vec<Layer>> {
        let (view, mut layers) = (self.view.read_recursive(), Vec::new());
        let plugins = &view.vars_plugins;
        let dirs: Vec<&Path> = plugins.inventory_dirs().chain(plugins.playbook_dir.as_deref()).collect();
        plugins.add_layers(&view.inventory, &mut layers, level, &dirs, std::slice::from_ref(name))?;
        Ok(layers)
    }

    /// A host's inventory variables. `dirs` stand in for the playbook's folder.
    pub fn inventory_layers(&self, host: &Name, dirs: Option<&[&Path]>) -> Result<Arc<[Layer]>> {
        let view = self.view.read_recursive();
        let compute = |dirs: &[&Path]| -> Result<Arc<[Layer]>> {
            view.vars_plugins.prefetch(&view.inventory, &[host], dirs, None)?;
            // Files beside both the inventory and the playbook would be shown as overriding themselves.
            let mut layers = view.inventory.layers(host, Some(&view.vars_plugins), dirs, self.config())?;
            self.warn_of_reserved_names(&layers);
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
        let layers = compute(view.vars_plugins.playbook_dir.as_deref().as_slice())?;
        view.layers.lock().insert(host.clone(), layers.clone());
        Ok(layers)
    }

    pub fn runtime_vars(&self, host: &Name) -> RuntimeVars {
        if let Some(runtime) = self.runtime_vars.read().get(host) {
            return runtime.clone();
        }
        self.runtime_vars.write().entry(host.clone()).or_insert_with(|| self.initial_vars(host)).clone()
    }

    fn initial_vars(&self, host: &str) -> RuntimeVars {
        RuntimeVars::with_facts(self.fact_cache.read(host))
    }

    pub fn update_vars(&self, host: &Name, update: &VarUpdate) {
        let mut runtime_vars = self.runtime_vars.write();
        let runtime = runtime_vars.entry(host.clone()).or_insert_with(|| self.initial_vars(host));
        runtime.update_vars(update, self.config());
        // Facts that were added to those that could not be read would take their place in the cache.
        if matches!(update, VarUpdate::Facts(_)) && !self.fact_cache.has_failed_to_read() {
            self.fact_cache.write(host, &runtime.facts);
        }
    }

    /// For what a resumed run takes over from an earlier one. The fact cache may know better by now, and is left alone.
    pub fn restore_vars(&self, host: &Name, change: impl FnOnce(&mut RuntimeVars)) {
        change(self.runtime_vars.write().entry(host.clone()).or_insert_with(|| self.initial_vars(host)));
    }

    /// Forgets the variables and hosts that tasks have added.
    pub fn start_over(&self) -> Result<()> {
        self.runtime_vars.write().clear();
        let changes = std::mem::take(&mut *self.changes.lock());
        if changes.is_empty() { Ok(()) } else { self.reread_inventory() }
    }

    /// Whether facts outlive the run.
    pub fn has_lasting_facts(&self) -> bool {
        !matches!(self.fact_cache, FactCache::Memory)
    }

    pub fn facts(&self, host: &Name) -> Map {
        self.runtime_vars(host).facts
    }

    pub fn has_fact(&self, host: &Name, name: &str) -> bool {
        self.facts(host).flag(name)
    }

    pub fn forget_facts(&self, host: &Name) {
        self.runtime_vars.write().entry(host.clone()).or_default().forget_facts();
        self.fact_cache.remove(host);
    }
}

fn drop_repeats(layers: &mut Vec<Layer>) {
    let identity =
        |layer: &Layer| layer.vars.keys().find_map(Value::origin).map(|origin| (origin, layer.owner.clone()));
    let mut seen = std::collections::HashSet::new();
    layers.reverse();
    let is_file = |layer: &Layer| matches!(layer.level, Level::GroupVars | Level::HostVars);
    layers.retain(|layer| !is_file(layer) || identity(layer).is_none_or(|identity| seen.insert(identity)));
    layers.reverse();
}

fn with_sources<T>(
    inputs: &Inputs,
    fact_cache: &FactCache,
    worker: &Arc<PluginWorker>,
    uses_cache: bool,
    work: impl FnOnce(&Sources) -> T,
) -> T {
    work(&Sources {
        names: &inputs.sources,
        environment: &inputs.environment,
        extra_vars: &inventory::flatten(&inputs.extra_vars, &inputs.environment.config),
        cached_facts: &|host| fact_cache.read(host),
        worker,
        uses_cache,
    })
}

fn read_view(
    inputs: &Inputs,
    fact_cache: &FactCache,
    worker: &Arc<PluginWorker>,
    uses_cache: bool,
) -> Result<InventoryView> {
    with_sources(inputs, fact_cache, worker, uses_cache, |sources| {
        let purpose = inputs.reading.purpose;
        let is_left_unread = purpose == Purpose::ListPlugins && !sources.python_plugins()?.is_empty();
        let mut inventory = if is_left_unread { Inventory::default() } else { inventory::load(sources)? };
        if matches!(purpose, Purpose::Run | Purpose::ShowVariables) {
            inventory.add_early_vars(&sources.vars_plugins(Stage::Inventory))?;
        }
        Ok(InventoryView {
            inventory,
            vars_plugins: sources.vars_plugins(if purpose == Purpose::ShowVariables {
                Stage::All
            } else {
                Stage::Task
            }),
            run_vars: inputs.run_vars.clone(),
            groups: OnceLock::new(),
            layers: Mutex::default(),
        })
    })
}
