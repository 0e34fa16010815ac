//! Runs plays: which task goes to which host when. It prints nothing, and tells an listener instead.

mod arguments;
mod attempts;
mod background;
mod batch;
mod container;
mod coverage;
mod event;
mod execution;
mod failures;
mod flow;
mod freshness;
mod gathering;
mod handlers;
mod includes;
mod interrupt;
mod job;
mod live;
mod look_ahead;
mod loops;
mod member;
mod meta;
mod play;
mod prompts;
mod rehearsal;
mod results;
mod stats;
mod stepping;
mod strategy;
mod target;
#[cfg(test)]
mod tests;
mod timing;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base::config::Config;
use base::diagnostic::Result;
pub use container::ContainerOverride;
pub use coverage::Coverage;
pub use event::{Event, EventListener, HostResult, Progress, Status, TaskInfo};
pub use interrupt::Interrupt;
use parking_lot::Mutex;
pub use stats::{Counts, Stats};
pub use timing::{Phase, Split, Timing};
use transport::session::{ForkPool, RunningTask, Sessions};

use crate::action::local::Console;
use crate::inventory::{Name, Slice};
use crate::playbook::{Play, TagFilter};
use crate::vars::Store;

#[derive(Default)]
pub struct Options {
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
    pub slice: Slice,
}

/// How a run stands after a play.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ok,
    Failed,
    Unreachable,
    Interrupted,
}

/// What lasts from the first play to the last.
pub struct Run<'a> {
    store: Arc<Store>,
    sessions: &'a Sessions,
    listener: &'a dyn EventListener,
    interrupt: &'a Interrupt,
    options: Options,
    tags: TagFilter,
    stats: Mutex<Stats>,
    forks: Arc<ForkPool>,
    epoch: freshness::Epoch,
    pace: freshness::Pace,
    failed: Mutex<HashSet<Name>>,
    unreachable: Mutex<HashSet<Name>>,
    /// Whether the task of `--start-at-task` has been found.
    started: AtomicBool,
    /// Whether `--step` still asks. It is held while it does.
    stepping: Mutex<bool>,
}

impl<'a> Run<'a> {
    pub fn new(
        store: Arc<Store>,
        sessions: &'a Sessions,
        listener: &'a dyn EventListener,
        interrupt: &'a Interrupt,
        options: Options,
    ) -> Self {
        Self {
            tags: TagFilter::new(store.config()),
            started: AtomicBool::new(options.start_at_task.is_none()),
            stepping: options.step.into(),
            stats: Mutex::default(),
            forks: ForkPool::new(strategy::Forks::new(store.config()).configured),
            epoch: freshness::Epoch::default(),
            pace: freshness::Pace::default(),
            failed: Mutex::default(),
            unreachable: Mutex::default(),
            store,
            sessions,
            listener,
            interrupt,
            options,
        }
    }

    /// Runs `plays` in order, until one loses all of a batch's hosts. Then it reports the recap.
    pub fn plays(&self, plays: &[Play]) -> Result<Verdict> {
        for play in plays {
            if self.interrupt.is_raised() || self.play(play)?.is_break() {
                break;
            }
        }
        self.emit(Event::Recap(&self.stats.lock()));
        Ok(match () {
            () if self.interrupt.is_raised() => Verdict::Interrupted,
            () if !self.unreachable.lock().is_empty() => Verdict::Unreachable,
            () if !self.failed.lock().is_empty() => Verdict::Failed,
            () => Verdict::Ok,
        })
    }

    /// It waits only briefly for a host that is being counted, since a second Ctrl-C leads here.
    pub fn report_cut_short(&self) {
        if let Some(stats) = self.stats.try_lock_for(Duration::from_millis(100)) {
            self.emit(Event::CutShort(&stats));
        }
    }

    pub fn running_tasks(&self) -> Vec<RunningTask> {
        self.forks.running()
    }

    /// The hosts that have failed or could not be reached, by name.
    pub fn lost_hosts(&self) -> Vec<Name> {
        let mut hosts: Vec<Name> = self.failed.lock().union(&self.unreachable.lock()).cloned().collect();
        hosts.sort();
        hosts
    }

    pub fn has_started(&self) -> bool {
        self.started.load(Ordering::Relaxed)
    }

    fn config(&self) -> &Config {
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
        // Whoever waits, waits for something to change.
        if !duration.is_zero() {
            self.epoch.advance();
        }
        self.interrupt.sleep(duration)
    }
}

/// Templates recurse deeply. The pages of a stack cost nothing until they are used.
pub const STACK_SIZE: usize = 256 << 20;
