//! What lasts from the first play to the last: the options, the counts, and which hosts have been lost.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base::config::Config;
use parking_lot::Mutex;
use transport::session::{ForkPool, RunningTask, Sessions};

use super::container::ContainerOverride;
use super::event::{Event, EventListener};
use super::freshness::{Epoch, Pace};
use super::interrupt::Interrupt;
use super::locking::Locking;
use super::recording::RecordName;
use super::resume::state::Resumption;
use super::stats::Stats;
use super::strategy::Forks;
use crate::action::local::Console;
use crate::connection::ConnectionPlugins;
use crate::inventory::{Name, Slice};
use crate::journal::Record;
use crate::playbook::{Step, TagFilter};
use crate::vars::Store;

#[derive(Default)]
pub struct RunOptions {
    pub container: Option<ContainerOverride>,
    pub check: bool,
    pub diff: bool,
    pub start_at_task: Option<String>,
    /// The variables whose origin is reported as it changes.
    pub explain: Vec<String>,
    /// Whether each task is followed by [`Event::Timed`].
    pub timed: bool,
    /// Whether commands give [`Event::Output`].
    pub live: bool,
    /// Whether each task waits for a yes.
    pub step: bool,
    /// In place of the setting.
    pub forks: Option<usize>,
    pub slice: Slice,
    pub record: RecordName,
    pub resumption: Arc<Resumption>,
}

/// How a run stands after a play.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ok,
    Failed,
    Unreachable,
    Interrupted,
}

pub struct Run<'a> {
    pub(super) store: Arc<Store>,
    pub(super) sessions: &'a Sessions,
    pub(super) connection_plugins: ConnectionPlugins,
    pub(super) listener: &'a dyn EventListener,
    pub(super) interrupt: &'a Interrupt,
    pub(super) options: RunOptions,
    pub(super) locking: Option<Locking<'a>>,
    pub(super) tags: TagFilter,
    pub(super) stats: Mutex<Stats>,
    pub(super) forks: Arc<ForkPool>,
    /// The tasks that a host has been told to carry out in one go, and that have not been reported yet.
    pub(super) sent_ahead: Mutex<VecDeque<RunningTask>>,
    pub(super) epoch: Epoch,
    pub(super) pace: Pace,
    pub(super) failed: Mutex<HashSet<Name>>,
    pub(super) unreachable: Mutex<HashSet<Name>>,
    /// The hosts that the journal has as guarded in this batch.
    pub(super) guarded: Mutex<HashSet<Name>>,
    /// Whether the task of `--start-at-task` has been found.
    pub(super) started: AtomicBool,
    /// Whether `--step` still asks. The lock is held while a question is open.
    pub(super) stepping: Mutex<bool>,
}

impl<'a> Run<'a> {
    pub fn new(
        store: Arc<Store>,
        sessions: &'a Sessions,
        listener: &'a dyn EventListener,
        interrupt: &'a Interrupt,
        options: RunOptions,
    ) -> Self {
        Self {
            connection_plugins: ConnectionPlugins::new(&store.inputs.workers),
            locking: Locking::new(store.config(), sessions, interrupt),
            tags: TagFilter::new(store.config()),
            started: AtomicBool::new(options.start_at_task.is_none()),
            stepping: options.step.into(),
            stats: Mutex::default(),
            forks: ForkPool::new(Forks::new(store.config(), options.forks).configured),
            sent_ahead: Mutex::default(),
            epoch: Epoch::default(),
            pace: Pace::default(),
            failed: Mutex::default(),
            unreachable: Mutex::default(),
            guarded: Mutex::default(),
            store,
            sessions,
            listener,
            interrupt,
            options,
        }
    }

    pub(super) fn verdict(&self) -> Verdict {
        if self.interrupt.is_raised() {
            Verdict::Interrupted
        } else if !self.unreachable.lock().is_empty() {
            Verdict::Unreachable
        } else if !self.failed.lock().is_empty() {
            Verdict::Failed
        } else {
            Verdict::Ok
        }
    }

    /// Remembers the tags of loaded steps, so that a tag of `--tags` that matches nothing can be named.
    pub(super) fn note_tags(&self, steps: &[Step]) {
        if self.tags.named().next().is_some() {
            let seen = &mut self.stats.lock().coverage.tags;
            Step::for_each_task(steps, &mut |task| seen.extend(task.inherited.tags.iter().cloned()));
        }
    }

    /// Reports the counts so far. A second Ctrl-C leads here, so it waits only briefly for a host that is being counted.
    pub fn report_cut_short(&self) {
        if let Some(stats) = self.stats.try_lock_for(Duration::from_millis(100)) {
            self.emit(Event::CutShort(&stats));
        }
    }

    pub fn running_tasks(&self) -> Vec<RunningTask> {
        let running = self.forks.running();
        if running.is_empty() { Vec::from_iter(self.sent_ahead.lock().front().cloned()) } else { running }
    }

    /// Those that the host may have gone on to, after the one that is running.
    pub fn tasks_sent_ahead(&self) -> Vec<RunningTask> {
        let sent = self.sent_ahead.lock();
        sent.iter().skip_while(|task| task.title == sent[0].title).cloned().collect()
    }

    /// The hosts that have failed or could not be reached, by name.
    pub fn lost_hosts(&self) -> Vec<Name> {
        let mut hosts: Vec<Name> = self.failed.lock().union(&self.unreachable.lock()).cloned().collect();
        hosts.sort();
        hosts
    }

    /// Call it at the end. A run that has changed nothing must not become the one that undo takes back.
    pub fn discard_idle_records(&self) {
        let has_changed = self.stats.lock().hosts.values().any(|counts| counts.changed + counts.rescued > 0);
        if !has_changed && self.verdict() == Verdict::Ok {
            self.sessions.discard_idle_records(&self.options.record.id);
        } else if self.stats.lock().hosts.keys().any(|host| self.sessions.is_undoable(host)) {
            crate::journal::Folder::of(self.config()).note_recorded(&self.options.record.id);
        }
    }

    /// Call it before a guarded task, so that no resumed run passes over what a rollback has taken back.
    pub(super) fn note_guarded(&self, host: &str) {
        let mut guarded = self.guarded.lock();
        if guarded.insert(host.into()) {
            self.resumption().note(|| Record::Guarded(host.into()));
        }
    }

    pub fn has_started(&self) -> bool {
        self.started.load(Ordering::Relaxed)
    }

    /// Between the items and attempts of a task. Ansible asks the vars plugins whenever `hostvars` is read.
    pub(super) fn refresh_hostvars(&self) {
        self.store.forget_stale_answers(self.epoch.now());
    }

    pub fn resumption(&self) -> &Resumption {
        &self.options.resumption
    }

    pub(super) fn config(&self) -> &Config {
        self.store.config()
    }

    pub fn emit(&self, event: Event) {
        // The results of hosts that run freely wait while a question is open, or they would bury it.
        let _no_question = self.options.step.then(|| self.stepping.lock());
        self.listener.observe(&event);
    }
}

impl Console for Run<'_> {
    fn say(&self, text: &str) {
        self.emit(Event::Message(text));
    }

    fn sleep(&self, duration: Duration) -> bool {
        // A play that waits expects a host to change meanwhile, so no early answer may outlive the wait.
        if !duration.is_zero() {
            self.epoch.advance();
        }
        self.interrupt.sleep(duration)
    }
}
