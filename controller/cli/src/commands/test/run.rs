//! One run of a test. Each starts without the facts and variables of the one before, as a new command would.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base::config::settings::base::DEFAULT_ROLES_PATH;
use base::config::{Config, paths};
use base::diagnostic::{Diagnostic, Result, verbosity};
use base::value::{Map, Value};
use base::vault::Vault;
use bridge::Plugins;
use engine::executor::{Event, EventListener, Status};
use engine::inventory::{ALL, LOCALHOST_NAMES, Name, UNGROUPED, split_pattern};
use engine::playbook::{Files, Play, Playbook, TagFilter, keywords};
use engine::vars::{Inputs, Scope, Store, VarUpdate};
use indexmap::IndexSet;
use jinja::Environment;
use parking_lot::Mutex;

use super::HOST;
use super::container::Member;
use crate::commands::working_folder;

/// The variable with the name of a host's container.
pub const CONTAINER: &str = "errand_test_container";

/// What the command line gives to every run of the test.
pub struct TestInputs {
    pub sources: Vec<String>,
    pub vault: Vault,
    pub extra_vars: Vec<Map>,
    pub run_vars: Map,
}

pub struct TestRun {
    pub store: Arc<Store>,
    pub plays: Vec<Play>,
}

impl TestRun {
    pub fn of_playbook(name: &str, config: Config, inputs: &TestInputs) -> Result<Self> {
        let store = open(config, inputs)?;
        Ok(Self { plays: Playbook::load(name, 0, &Files::new(store.clone()))?.plays, store })
    }

    /// A role by its folder or its name, or else a playbook.
    pub fn of_subject(name: &str, mut config: Config, inputs: &TestInputs) -> Result<Self> {
        let (path, here) = (paths::absolute(Path::new(name)), working_folder()?);
        let has_ending = path.extension().is_some_and(|ending| ending == "yml" || ending == "yaml");
        if !path.is_dir() && (path.exists() || has_ending) {
            return Self::of_playbook(name, config, inputs);
        }
        let mut role = Value::from(name);
        if let Some((parent, short)) = path.parent().zip(path.file_name())
            && path.is_dir()
        {
            // By its short name, unless that means another role here.
            let namesake = here.join("roles").join(short);
            role = if namesake.exists() && namesake != path { path.as_path() } else { Path::new(short) }.into();
            let folders: Value = [parent].into_iter().chain(config.paths(&DEFAULT_ROLES_PATH)).collect();
            config.set(&DEFAULT_ROLES_PATH, folders);
        }
        let store = open(config, inputs)?;
        let entry = Map::new().with("name", name).with("hosts", ALL).with("roles", vec![role]);
        Ok(Self { plays: vec![Play::ad_hoc(&entry, &here, &Files::new(store.clone()))?], store })
    }

    /// The groups that its plays are for, as far as can be told before they run.
    pub fn groups(&self) -> Vec<String> {
        let render =
            |play: &Play| play.vars.scope(None, None).ok()?.into_templar().render(play.keywords.hosts.written()?).ok();
        let patterns = self.plays.iter().filter_map(render).flat_map(|hosts| keywords::items(&hosts));
        let terms = patterns.flat_map(|pattern| split_pattern(&pattern.to_string()));
        let name = |term: String| term.trim_start_matches('&').split('[').next().unwrap_or_default().to_owned();
        let is_group = |name: &String| {
            !name.is_empty() && !name.contains(['!', '~', '*', '?']) && !LOCALHOST_NAMES.contains(&name.as_str())
        };
        terms.map(name).filter(is_group).collect()
    }

    /// The hosts of its inventory.
    pub fn members(&self) -> Result<Vec<Member>> {
        let hosts = Vec::from_iter(self.store.inventory().host_names().cloned());
        if hosts.is_empty() {
            return Err(
                Diagnostic::new("The inventory has no hosts.").hint("'errand inventory --graph' shows what it has.")
            );
        }
        self.plays.iter().take(1).for_each(|play| self.store.set_playbook_dir(&play.vars.dir));
        let member = |host: &Name| {
            let templar = Scope::of_host(&self.store, host)?.into_templar();
            // An address may need a fact, or a lookup that only the real run can make.
            let address = templar.resolve("ansible_host").ok().flatten().map(|it| it.to_string());
            Ok(Member {
                host: host.to_string(),
                image: templar.resolve("errand_test_image")?.map(|it| it.to_string()),
                address,
            })
        };
        hosts.iter().map(member).collect()
    }

    /// These beat whatever the inventory and the files beside it say.
    pub fn place_hosts(&self, places: &[[String; 3]]) {
        for [host, container, address] in places {
            let vars =
                Map::new().with("ansible_host", address).with("ansible_ssh_host", address).with(CONTAINER, container);
            self.store.update_vars(&host.as_str().into(), &VarUpdate::Set(vars));
        }
    }

    pub fn join(&self, groups: &[String]) -> Result<()> {
        for group in groups.iter().filter(|group| ![HOST, UNGROUPED].contains(&group.as_str())) {
            let group = Name::from(group.as_str());
            self.store.change_host(HOST, move |inventory| Ok(inventory.add_host(HOST, &group)))?;
        }
        Ok(())
    }
}

fn open(config: Config, inputs: &TestInputs) -> Result<Arc<Store>> {
    let tags = TagFilter::new(&config);
    let run_vars = (inputs.run_vars.clone())
        .with("ansible_verbosity", i32::from(verbosity()))
        .with("ansible_run_tags", Value::from_iter(tags.run))
        .with("ansible_skip_tags", Value::from_iter(tags.skip));
    let environment = Environment::new(config, inputs.vault.clone());
    let workers = Plugins::install(&environment);
    let (sources, extra_vars) = (inputs.sources.clone(), inputs.extra_vars.clone());
    Store::open(Inputs {
        environment,
        workers,
        sources,
        limit: None,
        extra_vars,
        run_vars,
        explaining: false,
        reading: Default::default(),
    })
}

/// Notes what a run did.
#[derive(Default)]
pub struct RunSummary {
    /// Each task that changed something, with its place.
    pub changed: Mutex<IndexSet<String>>,
    pub had_a_host: AtomicBool,
    pub ran_a_task: AtomicBool,
}

impl EventListener for RunSummary {
    fn observe(&self, event: &Event) {
        self.had_a_host.fetch_or(matches!(event, Event::HostsDue { .. }), Ordering::Relaxed);
        let Event::Result(result) = event else { return };
        let task = result.task;
        let only_prepares = task.declares(sdk::Feature::OnlyPrepares);
        self.ran_a_task.fetch_or(result.status != Status::Skipped && !only_prepares, Ordering::Relaxed);
        if result.has_changed() {
            let place = task.origin().map(|origin| format!(" ({})", origin.file_and_line())).unwrap_or_default();
            self.changed.lock().insert(format!("{}{place}", task.title));
        }
    }
}
