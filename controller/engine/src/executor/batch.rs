//! One pass of a play over some of its hosts.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};

use base::config::settings::base::DEFAULT_GATHERING;
use base::diagnostic::{Diagnostic, Result, warn};
use base::value::Value;
use jinja::RenderControl;
use parking_lot::{Mutex, RwLock};
use pycompat::fnmatch;

use super::Run;
use super::flow::Recovery;
use super::handlers::Handlers;
use super::member::{BatchHost, Cursor, hosts_where};
use super::play::PlaySettings;
use super::rehearsal::Sequences;
use super::strategy::{Forks, Strategy, Turns, Workers};
use crate::inventory::{Name, name_value};
use crate::playbook::{Inherited, Play, PlayVars, Step, Task};
use crate::vars::Scope;

pub struct Batch<'a> {
    pub run: &'a Run<'a>,
    pub play: &'a Play,
    pub plan: &'a PlaySettings,
    pub strategy: Strategy,
    pub members: Vec<BatchHost>,
    pub vars: RwLock<PlayVars>,
    pub handlers: RwLock<Handlers>,
    pub sequences: Sequences,
    pub workers: Workers,
    pub turns: Turns,
    /// How many hosts are in each throttled task, when hosts run freely. Tasks go by their place in the files, since
    /// each host then loads an include for itself.
    pub throttled: Mutex<HashMap<String, i64>>,
    pub ending: Mutex<Ending>,
    /// Whether `ansible_play_hosts` and its kin are out of date.
    hosts_changed: AtomicBool,
}

#[derive(Clone, Copy, Default)]
pub struct Ending {
    /// The play's other batches are left out.
    pub ends_play: bool,
    /// So are all later plays.
    pub stops_run: bool,
}

impl<'a> Batch<'a> {
    pub fn new(
        run: &'a Run<'a>,
        play: &'a Play,
        plan: &'a PlaySettings,
        vars: PlayVars,
        hosts: &[Name],
    ) -> Result<Self> {
        let strategy = plan.strategy.clone()?;
        play.require_tags()?;
        let members: Vec<BatchHost> = hosts.iter().cloned().map(BatchHost::new).collect();
        for member in &members {
            let mut state = member.state();
            state.unreachable = run.unreachable.lock().contains(&member.name);
            state.ended = run.failed.lock().contains(&member.name);
            state.removed = state.unreachable || state.ended;
        }
        let forks = Forks::new(run.config());
        let workers = |count: usize| match strategy {
            Strategy::Linear => Workers::new(count.min(members.len())),
            Strategy::Free => Workers::new(1),
            Strategy::HostPinned => Workers::new(forks.configured.min(members.len())),
        };
        let batch = Self {
            workers: workers(forks.wanted).or_else(|_| workers(forks.configured))?,
            turns: Turns::new(forks.wanted),
            vars: RwLock::new(vars),
            handlers: RwLock::default(),
            sequences: Sequences::default(),
            throttled: Mutex::default(),
            ending: Mutex::default(),
            hosts_changed: AtomicBool::new(true),
            run,
            play,
            plan,
            strategy,
            members,
        };
        batch.drop_unlisted_hosts();
        batch.refresh_host_lists();
        batch.add_handlers(&play.handlers)?;
        Ok(batch)
    }

    pub fn run(&self) -> Result<Ending> {
        let everyone = self.everyone();
        if !self.run.has_started() && !self.find_start() {
            return Ok(Ending::default());
        }
        let alone = |member: &&BatchHost| {
            let outcome = self.run_whole_play(&[member]).inspect_err(|_| self.end_for_all());
            self.run.emit(super::Event::HostFinished);
            outcome
        };
        match self.strategy {
            Strategy::Linear => self.run_whole_play(&everyone)?,
            Strategy::Free => self.turns.run_all(&everyone, alone)?,
            Strategy::HostPinned => _ = self.workers.map(&everyone, usize::MAX, alone)?,
        }
        self.resume_cleared_hosts()?;
        if self.run.interrupt.is_raised() {
            self.warn_of_pending_handlers();
        }
        self.run
            .failed
            .lock()
            .extend(hosts_where(&everyone, |state| state.failing).iter().map(|host| host.name.clone()));
        Ok(*self.ending.lock())
    }

    pub fn everyone(&self) -> Vec<&BatchHost> {
        self.members.iter().collect()
    }

    pub fn end_for_all(&self) {
        self.members.iter().for_each(|member| member.state().ended = true);
    }

    /// A host that `refresh_inventory` took out of the play runs no more tasks, least of all without its variables.
    pub fn drop_unlisted_hosts(&self) {
        if !self.plan.is_refreshed.load(Ordering::Relaxed) {
            return;
        }
        let listed: HashSet<Name> = self.plan.listed_hosts.read().iter().cloned().collect();
        for member in self.members.iter().filter(|member| !listed.contains(&member.name)) {
            let mut state = member.state();
            (state.ended, state.removed) = (true, true);
        }
        self.note_hosts_changed();
    }

    /// Sets every host to start at the task of `--start-at-task`, if this play has it.
    fn find_start(&self) -> bool {
        let wanted = self.run.options.start_at_task.as_deref().unwrap_or_default();
        let is_start = |task: &Task| {
            let names = [task.name.as_deref().unwrap_or_default(), &task.written_title()];
            self.admits(task) && names.iter().any(|name| *name == wanted || fnmatch::matches(name, wanted))
        };
        let Some(start) = self.play.sections.iter().find_map(|steps| Step::find(steps, &is_start)) else {
            return false;
        };
        self.members.iter().for_each(|member| member.state().cursor = Some(Cursor::At(start.path.clone())));
        self.run.started.store(true, Ordering::Relaxed);
        true
    }

    pub fn admits(&self, task: &Task) -> bool {
        task.inherited.in_handler || self.run.tags.admits(&task.inherited.tags)
    }

    fn run_whole_play(&self, hosts: &[&BatchHost]) -> Result<()> {
        if self.strategy != Strategy::Linear && self.plan.max_fail_percentage.is_some() {
            let warning = Diagnostic::new("max_fail_percentage has no effect unless the strategy is linear.");
            warn(warning.at(self.play.keywords.max_fail_percentage.origin()));
        }
        let gathering = self.run.config().text(&DEFAULT_GATHERING);
        let gathers = |host: &&BatchHost| match (gathering, self.plan.gather_facts) {
            (_, Some(false)) | (Some("explicit"), None) => false,
            (Some("smart"), _) => !self.run.store.has_fact(&host.name, "module_setup"),
            _ => true,
        };
        let gatherers: Vec<&BatchHost> = hosts.iter().copied().filter(gathers).collect();
        let cursors: Vec<_> = gatherers.iter().map(|host| host.state().cursor.take()).collect();
        self.run_steps(&self.play.fact_gathering, &gatherers, Recovery::default())?;
        gatherers.iter().zip(cursors).for_each(|(host, cursor)| host.state().cursor = cursor);
        self.run_sections(hosts)
    }

    fn run_sections(&self, hosts: &[&BatchHost]) -> Result<()> {
        let forced = self.plan.force_handlers;
        let flushes = self.run.tags.admits(&[&self.play.inherited.tags[..], &["always".into()]].concat());
        for steps in &self.play.sections {
            let entered: Vec<&BatchHost> = hosts.iter().copied().filter(|host| host.is_active()).collect();
            self.run_steps(steps, &entered, Recovery { has_always: forced, ..Recovery::default() })?;
            let flush = || {
                self.flush_handlers(
                    &hosts_where(&entered, |state| flushes && state.cursor.is_none()),
                    Recovery::default(),
                )
            };
            if forced { self.run_always(&entered, Recovery::default(), flush)? } else { flush()? }
        }
        Ok(())
    }

    /// A host that `clear_host_errors` made reachable goes on where it was lost, once the others are done.
    fn resume_cleared_hosts(&self) -> Result<()> {
        let cleared = hosts_where(&self.everyone(), |state| std::mem::take(&mut state.resumes) && !state.ended);
        for host in &cleared {
            let (unfinished, lost_at) = {
                let mut state = host.state();
                state.unreachable = false;
                (std::mem::take(&mut state.unfinished), state.lost_at.take())
            };
            for (loaded, iterations, cursor) in unfinished {
                host.state().cursor = cursor;
                host.state().iterations = iterations;
                self.run_steps(&loaded.steps, &[host], Recovery::default())?;
            }
            let mut state = host.state();
            state.iterations = Default::default();
            state.cursor = lost_at.filter(|cursor| !Step::contains(&self.play.fact_gathering, cursor.path()));
            let is_in_play =
                |cursor: &Cursor| self.play.sections.iter().any(|steps| Step::contains(steps, cursor.path()));
            state.ended = state.cursor.as_ref().is_some_and(|cursor| !is_in_play(cursor));
        }
        self.run_sections(&cleared)
    }

    pub fn note_hosts_changed(&self) {
        self.hosts_changed.store(true, Ordering::Relaxed);
    }

    pub fn refresh_host_lists(&self) {
        if !self.hosts_changed.swap(false, Ordering::Relaxed) {
            return;
        }
        let mut gone: HashSet<Name> = self.run.lost_hosts().into_iter().collect();
        gone.extend(hosts_where(&self.everyone(), |state| state.removed).iter().map(|host| host.name.clone()));
        let list = |hosts: &mut dyn Iterator<Item = &Name>| hosts.cloned().map(name_value).collect::<Value>();
        let in_batch = || self.members.iter().map(|member| &member.name);
        let batch = list(&mut in_batch().filter(|host| !gone.contains(*host)));
        let listed = self.plan.listed_hosts.read();
        let magic = &mut self.vars.write().magic;
        magic.insert("ansible_play_hosts_all", list(&mut listed.iter()));
        magic.insert("ansible_play_hosts", list(&mut listed.iter().filter(|host| !gone.contains(*host))));
        magic.insert("ansible_failed_hosts", list(&mut in_batch().filter(|host| gone.contains(*host))));
        for name in ["ansible_play_batch", "play_hosts", "ansible_current_hosts"] {
            magic.insert(name, batch.clone());
        }
    }

    pub fn scope(&self, inherited: &Inherited, host: Option<&Name>) -> Result<Scope> {
        self.vars.read_recursive().scope(Some(inherited), host)
    }

    pub fn scope_under(&self, control: &RenderControl, inherited: &Inherited, host: Option<&Name>) -> Result<Scope> {
        self.vars.read_recursive().scope_under(control, Some(inherited), host)
    }
}
