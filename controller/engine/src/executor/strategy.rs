//! The strategies, and the threads that they run hosts on.
//!
//! `linear` spreads each task over [`Workers`], and `host_pinned` each whole play. `free` gives every host a thread, and
//! [`Turns`] lets only some of them work at once.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use base::config::settings::base::DEFAULT_FORKS;
use base::config::{Config, Provenance};
use base::diagnostic::{Diagnostic, Result};
use parking_lot::Mutex;

use crate::playbook::short_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Every host finishes a task before any starts the next.
    Linear,
    /// Hosts take turns, a task at a time.
    Free,
    /// A host keeps its turn until the end of the play.
    HostPinned,
}

impl Strategy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Linear => "linear",
            Self::Free => "free",
            Self::HostPinned => "host_pinned",
        }
    }

    /// The warning about a keyword that needs all hosts to be at the same task.
    pub fn lacks(self, keyword: &str) -> Diagnostic {
        Diagnostic::new(format!(
            "Using {keyword} with the {} strategy is not supported, as tasks are executed independently on each host",
            self.name()
        ))
        .hint("Use the linear strategy.")
    }
    pub fn parse(name: &str) -> Result<Self> {
        // Mitogen's strategies differ from these only in how a module gets to its host.
        let short = short_name(name).trim_start_matches("serverscom.mitogen.");
        match short.strip_prefix("mitogen_").unwrap_or(short) {
            "linear" | "debug" | "mitogen" => Ok(Self::Linear),
            "free" => Ok(Self::Free),
            "host_pinned" => Ok(Self::HostPinned),
            _ => Err(Diagnostic::new(format!("Invalid play strategy specified: {name}"))
                .hint("Use linear, free, host_pinned or debug. errand does not run strategy plugins.")),
        }
    }
}

/// How many hosts are worked on at once.
pub struct Forks {
    /// With the setting unset, more hosts than it says may log in and be read.
    pub wanted: usize,
    /// What the setting says. No more hosts than this are changed at once.
    pub configured: usize,
}

impl Forks {
    const WHEN_UNSET: usize = 64;
    /// Connections get half of these. A task needs the rest while it closes one of them and starts a program.
    const OPEN_FILES_EACH: usize = 32;

    pub fn new(config: &Config, chosen: Option<usize>) -> Self {
        let configured = chosen.unwrap_or(config.integer(&DEFAULT_FORKS).unwrap_or(1).max(1) as usize);
        let affordable = (base::open_files::limit() / Self::OPEN_FILES_EACH).clamp(1, Self::WHEN_UNSET);
        let affordable = affordable.min(base::stack::affordable_threads().max(configured));
        let is_unset = chosen.is_none() && *config.provenance(&DEFAULT_FORKS) == Provenance::Default;
        Self { wanted: if is_unset { affordable } else { configured }, configured }
    }
}

/// Threads that outlive a task, since starting them would cost more than a converged task does.
pub struct Workers {
    pool: Option<rayon_core::ThreadPool>,
}

fn no_thread(error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("Unable to start a thread: {error}")).hint("Lower --forks.")
}

impl Workers {
    pub fn new(count: usize) -> Result<Self> {
        let build =
            || rayon_core::ThreadPoolBuilder::new().num_threads(count - 1).stack_size(base::stack::size()).build();
        Ok(Self { pool: (count > 1).then(build).transpose().map_err(no_thread)? })
    }

    /// Starts `work` on the items in their order, at most `limit` at once. After an error no more are started.
    pub fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        limit: usize,
        work: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let pool = match &self.pool {
            Some(pool) if items.len().min(limit) > 1 => pool,
            _ => return items.iter().map(work).collect(),
        };
        let (next, stopped, results) = (AtomicUsize::new(0), AtomicBool::new(false), Mutex::new(Vec::new()));
        let serve = || {
            while !stopped.load(Ordering::Relaxed) {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(result) = items.get(index).map(&work) else { break };
                stopped.fetch_or(result.is_err(), Ordering::Relaxed);
                results.lock().push((index, result));
            }
        };
        pool.in_place_scope(|scope| {
            (1..items.len().min(limit).min(pool.current_num_threads() + 1)).for_each(|_| scope.spawn(|_| serve()));
            serve();
        });
        let mut results = results.into_inner();
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

/// Lets a number of threads work at once, in the order in which they asked.
pub struct Turns(Mutex<Queue>);

struct Queue {
    free_turns: usize,
    /// Each thread is woken by itself: waking all for one turn would cost the square of their number.
    waiting: VecDeque<SyncSender<()>>,
    /// `None` if the user has chosen the number of turns, and so may count on their order.
    last_pass: Option<Instant>,
}

impl Turns {
    /// Waking another thread costs more than a task that stays on the controller, so it is done only so often.
    const BETWEEN_PASSES: Duration = Duration::from_millis(1);

    pub fn new(forks: &Forks) -> Self {
        let last_pass = (forks.wanted > forks.configured).then(Instant::now);
        Self(Mutex::new(Queue { free_turns: forks.wanted, waiting: VecDeque::new(), last_pass }))
    }

    /// Gives each item a thread, which starts when it has a turn.
    pub fn run_all<T: Sync>(&self, items: &[T], work: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
        let turns: Vec<_> = items.iter().map(|_| self.ask()).collect();
        std::thread::scope(|scope| {
            let start = |(turn, item): (Receiver<()>, _)| {
                let work = &work;
                let serve = move || {
                    _ = turn.recv();
                    let outcome = work(item);
                    self.release();
                    outcome
                };
                let thread = std::thread::Builder::new().stack_size(base::stack::size()).spawn_scoped(scope, serve);
                thread.inspect_err(|_| self.release()).map_err(no_thread)
            };
            let threads: Vec<_> = turns.into_iter().zip(items).map(start).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    /// Goes to the back of the queue.
    pub fn pass(&self) {
        if let Some(last_pass) = &mut self.0.lock().last_pass {
            if last_pass.elapsed() < Self::BETWEEN_PASSES {
                return;
            }
            *last_pass = Instant::now();
        }
        let turn = self.ask();
        self.release();
        _ = turn.recv();
    }

    fn ask(&self) -> Receiver<()> {
        let ((sender, turn), mut queue) = (sync_channel(1), self.0.lock());
        match queue.free_turns.checked_sub(1) {
            // Dropping the sender ends the wait.
            Some(fewer) => queue.free_turns = fewer,
            None => queue.waiting.push_back(sender),
        }
        turn
    }

    fn release(&self) {
        let mut queue = self.0.lock();
        let next = queue.waiting.pop_front();
        queue.free_turns += usize::from(next.is_none());
        drop(queue);
        drop(next);
    }
}
