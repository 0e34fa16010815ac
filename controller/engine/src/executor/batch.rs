//! One pass of a play over some of its hosts, and what those hosts share during it.
//!
//! Without `serial` a play has one batch. Each batch starts afresh with the play's own variables and handlers, and
//! includes add to both as it goes.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};

use base::diagnostic::Result;
use base::value::Value;
use jinja::RenderControl;
use parking_lot::{Mutex, RwLock};

use super::handlers::Handlers;
use super::host::{BatchHost, Ending, FailureState};
use super::play_settings::PlaySettings;
use super::prefetch::Prefetch;
use super::resume::host_journal::HostJournal;
use super::run::Run;
use super::strategy::{Forks, Strategy, Turns, Workers};
use crate::inventory::{Name, name_value};
use crate::playbook::{Inherited, Play, PlayVars, Task};
use crate::vars::Scope;

pub struct Batch<'a> {
    pub run: &'a Run<'a>,
    pub play: &'a Play,
    pub settings: &'a PlaySettings,
    pub strategy: Strategy,
    pub hosts: Vec<BatchHost>,
    pub vars: RwLock<PlayVars>,
    pub handlers: RwLock<Handlers>,
    pub workers: Workers,
    pub turns: Turns,
    /// How many hosts are in each throttled task, when hosts run freely. Tasks go by their origin in the files, so that
    /// one limit holds however each host came to include the task.
    pub throttled: Mutex<HashMap<String, i64>>,
    pub sequel: Mutex<Sequel>,
    /// Whether `ansible_play_hosts` and the other lists of hosts are out of date.
    hosts_changed: AtomicBool,
    /// The hosts that those lists leave out. Most changes, such as a failure, leave it as it is.
    gone: Mutex<Option<HashSet<Name>>>,
}

/// What follows a batch.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sequel {
    #[default]
    NextBatch,
    NextPlay,
    Nothing,
}

impl<'a> Batch<'a> {
    pub fn new(
        run: &'a Run<'a>,
        play: &'a Play,
        settings: &'a PlaySettings,
        vars: PlayVars,
        names: &[Name],
    ) -> Result<Self> {
        let strategy = settings.strategy.clone()?;
        play.require_tags()?;
        let (resumption, play_name) = (run.resumption(), play.path.to_string().into());
        let held_back = resumption.held_back(&run.store, names)?;
        let new_host = |name: &Name| {
            let journal = HostJournal::new(resumption, &play_name, name, held_back.contains(name));
            BatchHost::new(name.clone(), Prefetch::new(strategy == Strategy::Linear), journal)
        };
        let hosts: Vec<BatchHost> = names.iter().map(new_host).collect();
        for host in &hosts {
            if run.unreachable.lock().contains(&host.name) {
                host.state().lose(None);
            }
            if run.failed.lock().contains(&host.name) || resumption.halted.lock().contains(&host.name) {
                host.state().ending = Ending::Ended;
            }
        }
        let forks = Forks::new(run.config(), run.options.forks);
        let workers = |count: usize| match strategy {
            Strategy::Linear => Workers::new(count.min(hosts.len())),
            Strategy::Free => Workers::new(1),
            Strategy::HostPinned => Workers::new(forks.configured.min(hosts.len())),
        };
        let batch = Self {
            workers: workers(forks.wanted).or_else(|_| workers(forks.configured))?,
            turns: Turns::new(&forks),
            vars: RwLock::new(vars),
            handlers: RwLock::default(),
            throttled: Mutex::default(),
            sequel: Mutex::default(),
            hosts_changed: AtomicBool::new(true),
            gone: Mutex::default(),
            run,
            play,
            settings,
            strategy,
            hosts,
        };
        batch.end_hosts_gone_from_inventory();
        batch.refresh_host_lists();
        Ok(batch)
    }

    pub fn in_lockstep(&self) -> bool {
        self.strategy == Strategy::Linear
    }

    /// Whether no other host has a task left to run in this batch.
    pub fn is_only_host(&self, host: &BatchHost) -> bool {
        let is_out = |other: &BatchHost| {
            let state = other.state();
            !state.is_reachable() || state.has_ended() || state.failure == FailureState::Final
        };
        self.hosts.iter().all(|other| std::ptr::eq(other, host) || (self.in_lockstep() && is_out(other)))
    }

    /// Whether the run has been interrupted. What these hosts have carried out ahead is still to be reported first.
    pub fn must_stop(&self, hosts: &[&BatchHost]) -> bool {
        let has_unreported = |host: &&BatchHost| {
            let mut prefetch = host.prefetch.lock();
            prefetch.wind_down();
            prefetch.has_unreported(self.run)
        };
        self.run.interrupt.is_raised() && !hosts.iter().any(has_unreported)
    }

    pub fn all_hosts(&self) -> Vec<&BatchHost> {
        self.hosts.iter().collect()
    }

    /// Whether the tags select it. A handler runs whatever they say.
    pub fn admits(&self, task: &Task) -> bool {
        task.inherited.in_handler || self.run.tags.admits(&task.inherited.tags)
    }

    pub fn end_for_all(&self) {
        for host in &self.hosts {
            host.state().ending = Ending::Ended;
        }
    }

    /// A host that `refresh_inventory` took out of the play runs no more tasks, least of all without its variables.
    pub fn end_hosts_gone_from_inventory(&self) {
        if !self.settings.is_refreshed.load(Ordering::Relaxed) {
            return;
        }
        let listed: HashSet<Name> = self.settings.listed_hosts.read().iter().cloned().collect();
        for host in self.hosts.iter().filter(|host| !listed.contains(&host.name)) {
            host.state().ending = Ending::Ended;
        }
        *self.gone.lock() = None;
        self.note_hosts_changed();
    }

    pub fn note_hosts_changed(&self) {
        self.hosts_changed.store(true, Ordering::Relaxed);
    }

    /// Brings `ansible_play_hosts` and the like up to date.
    pub fn refresh_host_lists(&self) {
        if !self.hosts_changed.swap(false, Ordering::Relaxed) {
            return;
        }
        let mut known = self.gone.lock();
        let mut gone: HashSet<Name> = self.run.lost_hosts().into_iter().collect();
        gone.extend(
            self.hosts.iter().filter(|host| host.state().ending != Ending::InPlay).map(|host| host.name.clone()),
        );
        if known.as_ref() == Some(&gone) {
            return;
        }
        let list = |hosts: &mut dyn Iterator<Item = &Name>| hosts.cloned().map(name_value).collect::<Value>();
        let in_batch = || self.hosts.iter().map(|host| &host.name);
        let batch = list(&mut in_batch().filter(|host| !gone.contains(*host)));
        let listed = self.settings.listed_hosts.read();
        let magic = &mut self.vars.write().magic;
        magic.insert("ansible_play_hosts_all", list(&mut listed.iter()));
        magic.insert("ansible_play_hosts", list(&mut listed.iter().filter(|host| !gone.contains(*host))));
        magic.insert("ansible_failed_hosts", list(&mut in_batch().filter(|host| gone.contains(*host))));
        for name in ["ansible_play_batch", "play_hosts", "ansible_current_hosts"] {
            magic.insert(name, batch.clone());
        }
        *known = Some(gone);
    }

    pub fn scope(&self, inherited: &Inherited, host: Option<&Name>) -> Result<Scope> {
        self.vars.read_recursive().scope(Some(inherited), host)
    }

    pub fn scope_under(&self, control: &RenderControl, inherited: &Inherited, host: Option<&Name>) -> Result<Scope> {
        self.vars.read_recursive().scope_under(control, Some(inherited), host)
    }
}
