//! Vars plugins: `host_group_vars`, which reads the folders `group_vars` and `host_vars`, and those in Python.
//!
//! For each task and host, Ansible asks every plugin about each folder three times: for `all`, for the host's other
//! groups, and for the host. errand puts each distinct question once, and those of all a task's hosts in one call. It
//! keeps the answers until the run has done something that could change them.

mod enabled;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use base::collections::{PluginListing, PluginType};
use base::config::paths;
use base::diagnostic::{Diagnostic, Result};
use base::value::Map;
use bridge::{Caller, Request, Wire, conceal_decrypted};
use enabled::VarsPlugin;
pub use enabled::{Stage, python_vars_plugins};
use indexmap::IndexSet;
use jinja::Environment;
use parking_lot::Mutex;
use serde::{Serialize, Serializer};

use super::mirror::Listing;
use super::plugin_worker::{PluginWorker, origin_in, with_origin};
use super::vars_folders::VarsFolders;
use super::{ALL, Inventory, Layer, Level, Name};

/// It reads nothing but the files in `group_vars` and `host_vars` that are named after a group or host. Most hosts have
/// none, and errand sees that far sooner than the plugin would.
const SOPS: &str = "community.sops.sops";
/// What others change goes unnoticed for no longer than this.
const MAX_AGE: Duration = Duration::from_secs(2);

pub struct VarsPlugins {
    inventory_dirs: Vec<PathBuf>,
    stage: Stage,
    environment: Arc<Environment>,
    worker: Arc<PluginWorker>,
    folders: VarsFolders,
    enabled: Mutex<Option<Enabled>>,
    answers: Mutex<Answers>,
    pub playbook_dir: Option<PathBuf>,
}

/// The plugins that run, after the project's plugins at the time when they were chosen, since a role may bring more.
type Enabled = (Arc<PluginListing>, Arc<[VarsPlugin]>);

#[derive(Default)]
struct Answers {
    /// One answer for each Python plugin.
    known: HashMap<Question, Vec<Map>>,
    /// The run's count of possible changes before the first answer.
    epoch: u64,
    first_received: Option<Instant>,
    worker_has_inventory: bool,
    /// Whether `add_host` or `group_by` has run since the first answer.
    has_inventory_changed: bool,
    /// It stays, so that it stops the run even if a template or `ignore_errors` has swallowed it.
    failure: Option<Diagnostic>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Question {
    folder: PathBuf,
    is_about_host: bool,
    #[serde(serialize_with = "as_strings")]
    names: Vec<Name>,
}

impl Question {
    fn new(level: Level, dir: &Path, names: &[Name]) -> Self {
        Self { folder: dir.into(), is_about_host: level == Level::HostVars, names: names.into() }
    }
}

fn as_strings<S: Serializer>(names: &[Name], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(names.iter().map(|name| &**name))
}

#[derive(Serialize)]
struct GetVars<'a> {
    plugin: &'a str,
    questions: Vec<&'a Question>,
    /// Only if it has changed.
    inventory: Option<Listing>,
    folder: Option<&'a Path>,
}

impl Request for GetVars<'_> {
    const FUNCTION: &'static str = "vars_plugins.get_vars";
    type Reply = Vec<Wire>;
}

impl VarsPlugins {
    pub(super) fn new(
        inventory_dirs: Vec<PathBuf>,
        stage: Stage,
        environment: &Arc<Environment>,
        worker: &Arc<PluginWorker>,
    ) -> Self {
        Self {
            inventory_dirs,
            stage,
            environment: environment.clone(),
            worker: worker.clone(),
            folders: VarsFolders::new(environment),
            enabled: Mutex::default(),
            answers: Mutex::default(),
            playbook_dir: None,
        }
    }

    pub fn inventory_dirs(&self) -> impl Iterator<Item = &Path> {
        self.inventory_dirs.iter().map(PathBuf::as_path)
    }

    fn local_plugins(&self) -> Arc<PluginListing> {
        self.environment.catalog.local_plugins(PluginType::Vars)
    }

    fn enabled(&self) -> Result<Arc<[VarsPlugin]>> {
        let mut enabled = self.enabled.lock();
        if let Some((_, plugins)) = &*enabled {
            return Ok(plugins.clone());
        }
        let local = self.local_plugins();
        let plugins: Arc<[_]> = enabled::at(self.stage, &self.environment, &self.worker)?.into();
        *enabled = Some((local, plugins.clone()));
        Ok(plugins)
    }

    pub(super) fn has_any(&self) -> Result<bool> {
        Ok(!self.enabled()?.is_empty())
    }

    pub fn has_python_plugins(&self) -> Result<bool> {
        Ok(self.enabled()?.iter().any(|plugin| matches!(plugin, VarsPlugin::Python(_))))
    }

    fn has_new_plugins(&self) -> bool {
        self.enabled.lock().as_ref().is_some_and(|(then, _)| !Arc::ptr_eq(then, &self.local_plugins()))
    }

    /// Whether asking again could give other variables. `epoch` counts all that the run may have changed.
    pub fn is_stale(&self, epoch: u64) -> bool {
        let has_new_plugins = self.has_new_plugins();
        let answers = self.answers.lock();
        let has_changed = answers.epoch != epoch || answers.has_inventory_changed;
        has_new_plugins || answers.first_received.is_some_and(|then| has_changed || then.elapsed() > MAX_AGE)
    }

    pub fn has_answers(&self) -> bool {
        self.answers.lock().first_received.is_some()
    }

    /// Dates the answers that are to come, unless there are older ones.
    pub fn note_epoch(&self, epoch: u64) {
        let mut answers = self.answers.lock();
        if answers.first_received.is_none() {
            answers.epoch = epoch;
        }
    }

    pub fn forget_answers(&mut self) {
        if self.has_new_plugins() {
            self.enabled.get_mut().take();
        }
        let answers = self.answers.get_mut();
        (answers.known, answers.first_received, answers.has_inventory_changed) = (HashMap::new(), None, false);
    }

    pub fn note_inventory_changed(&mut self) {
        let answers = self.answers.get_mut();
        (answers.worker_has_inventory, answers.has_inventory_changed) = (false, true);
    }

    pub fn failure(&self) -> Option<Diagnostic> {
        self.answers.lock().failure.clone()
    }

    /// Gets, in one call to each Python plugin, all that the layers of `hosts` will need.
    pub fn prefetch(
        &self,
        inventory: &Inventory,
        hosts: &[&Name],
        playbook_dirs: &[&Path],
        interrupt: Option<&AtomicBool>,
    ) -> Result<()> {
        if !self.has_python_plugins()? {
            return Ok(());
        }
        let dirs: Vec<&Path> = self.inventory_dirs().chain(playbook_dirs.iter().copied()).collect();
        let mut questions = IndexSet::new();
        for host in hosts {
            let (groups, host) = (inventory.groups_of(host), std::slice::from_ref(*host));
            for (level, names) in
                [(Level::GroupVars, &[ALL.into()][..]), (Level::GroupVars, &groups), (Level::HostVars, host)]
            {
                questions.extend(dirs.iter().map(|dir| Question::new(level, dir, names)));
            }
        }
        self.ask(inventory, questions, interrupt)
    }

    /// Like [`VarsPlugins::prefetch`], for groups and hosts that are each asked about alone.
    pub(super) fn prefetch_each(
        &self,
        inventory: &Inventory,
        entities: &[(Level, Name)],
        dirs: &[&Path],
    ) -> Result<()> {
        let questions = entities.iter().flat_map(|(level, name)| {
            dirs.iter().map(move |dir| Question::new(*level, dir, std::slice::from_ref(name)))
        });
        if self.has_python_plugins()? { self.ask(inventory, questions, None) } else { Ok(()) }
    }

    /// Adds what the plugins find in `dirs` for the groups or the host `names`. `level` says which of the two they are.
    pub fn add_layers(
        &self,
        inventory: &Inventory,
        layers: &mut Vec<Layer>,
        level: Level,
        dirs: &[&Path],
        names: &[Name],
    ) -> Result<()> {
        let (plugins, has_python_plugins) = (self.enabled()?, self.has_python_plugins()?);
        let plugin_level = if level == Level::HostVars { Level::PluginForHost } else { Level::PluginForGroups };
        for dir in dirs {
            let mut answers = Vec::new().into_iter();
            if has_python_plugins {
                let question = Question::new(level, dir, names);
                self.ask(inventory, [question.clone()], None)?;
                answers = self.answers.lock().known[&question].clone().into_iter();
            }
            for plugin in plugins.iter() {
                match plugin {
                    VarsPlugin::Folders => self.folders.add_layers(layers, level, dir, names)?,
                    VarsPlugin::Python(plugin) => {
                        let vars = answers.next().filter(|vars| !vars.is_empty());
                        layers.extend(vars.map(|vars| Layer::of(plugin_level, &plugin.name.as_str().into(), &vars)));
                    }
                }
            }
        }
        Ok(())
    }

    fn ask(
        &self,
        inventory: &Inventory,
        questions: impl IntoIterator<Item = Question>,
        interrupt: Option<&AtomicBool>,
    ) -> Result<()> {
        let plugins = self.enabled()?;
        let mut answers = self.answers.lock();
        let open: Vec<Question> = questions.into_iter().filter(|it| !answers.known.contains_key(it)).collect();
        if let Some(failure) = &answers.failure {
            return Err(failure.clone());
        } else if open.is_empty() {
            return Ok(());
        }
        // A task that comes before may yet write what the plugin reads.
        jinja::refuse_if_ahead()?;
        let mut received = vec![Vec::new(); open.len()];
        for plugin in plugins.iter() {
            let VarsPlugin::Python(plugin) = plugin else { continue };
            let mut has_files = has_files_for();
            let is_asked: Vec<bool> = open.iter().map(|it| plugin.full_name != SOPS || has_files(it)).collect();
            let questions =
                Vec::from_iter(open.iter().zip(&is_asked).filter_map(|(it, is_asked)| is_asked.then_some(it)));
            let mut reply = Vec::new().into_iter();
            if !questions.is_empty() {
                let has_inventory = std::mem::replace(&mut answers.worker_has_inventory, true);
                let inventory = (!has_inventory).then(|| inventory.listing(&self.environment.config));
                let request =
                    GetVars { plugin: &plugin.name, questions, inventory, folder: self.playbook_dir.as_deref() };
                let outcome = self.worker.call(plugin, &request, Caller { interrupt, ..Caller::default() });
                reply = outcome
                    .map_err(|error| answers.failure.insert(enabled::failed(plugin, error)).clone())?
                    .into_iter();
            }
            let origin = origin_in(&plugin.file);
            for (received, is_asked) in received.iter_mut().zip(is_asked) {
                let vars = if is_asked { reply.next() } else { None };
                let adopt = |Wire(vars)| with_origin(&conceal_decrypted(&plugin.full_name, vars), origin);
                received.push(vars.map(adopt).unwrap_or_default());
            }
        }
        answers.known.extend(open.into_iter().zip(received));
        answers.first_received.get_or_insert_with(Instant::now);
        Ok(())
    }
}

/// Says whether a question's folder has anything that is named after one of its groups or hosts.
fn has_files_for() -> impl FnMut(&Question) -> bool {
    let mut folders: HashMap<PathBuf, Option<BTreeSet<String>>> = HashMap::new();
    move |question| {
        let folder = question.folder.join(if question.is_about_host { "host_vars" } else { "group_vars" });
        let entries = folders.entry(folder).or_insert_with_key(|folder| {
            let paths = if folder.exists() { paths::list(folder).ok()? } else { Vec::new() };
            Some(paths.iter().filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned())).collect())
        });
        let Some(entries) = entries else { return true };
        let is_there = |name: &Name| entries.range(name.to_string()..).next().is_some_and(|it| it.starts_with(&**name));
        question.names.iter().any(|name| name.contains('/') || is_there(name))
    }
}
