//! Keeps to `forks` for the tasks that change hosts, and knows which those are.
//!
//! Tasks queue in the order in which Ansible would start them, and leave the queue when they end. One may change its
//! host once fewer than `forks` are ahead of it. Until then it may log in, receive its runner and read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Condvar, Mutex};

use crate::connection::meter::{self, Phase};
use crate::connection::{Result, Stop, TICK};

#[derive(Debug)]
pub struct ForkPool {
    size: usize,
    queue: Mutex<Queue>,
    moved: Condvar,
}

#[derive(Debug, Default)]
struct Queue {
    next_number: u64,
    /// The tasks by their place in the queue. `None` until the task has a fork.
    tasks: BTreeMap<u64, Option<RunningTask>>,
}

/// A task that has begun to change something, and has not ended.
#[derive(Clone, Debug)]
pub struct RunningTask {
    pub title: Arc<str>,
    pub host: Arc<str>,
}

impl ForkPool {
    pub fn new(size: usize) -> Arc<Self> {
        Arc::new(Self { size, queue: Mutex::default(), moved: Condvar::new() })
    }

    /// Queues a task for one host. It must be released, or the tasks behind it wait for ever.
    pub fn claim(self: &Arc<Self>, title: &Arc<str>) -> Arc<Claim> {
        let mut queue = self.queue.lock();
        let number = queue.next_number;
        queue.next_number += 1;
        queue.tasks.insert(number, None);
        Arc::new(Claim { pool: self.clone(), number, title: title.clone(), has_fork: AtomicBool::new(false) })
    }

    pub fn running(&self) -> Vec<RunningTask> {
        self.queue.lock().tasks.values().flatten().cloned().collect()
    }
}

/// One task's place in the queue, for one host.
#[derive(Debug)]
pub struct Claim {
    pool: Arc<ForkPool>,
    number: u64,
    title: Arc<str>,
    has_fork: AtomicBool,
}

impl Claim {
    pub fn title(&self) -> Arc<str> {
        self.title.clone()
    }

    pub fn has_fork(&self) -> bool {
        self.has_fork.load(Ordering::Relaxed)
    }

    pub fn would_wait(&self) -> bool {
        !self.has_fork() && self.is_too_far_back(&self.pool.queue.lock())
    }

    pub fn release(&self) {
        if self.pool.queue.lock().tasks.remove(&self.number).is_some() {
            self.pool.moved.notify_all();
        }
    }

    fn is_too_far_back(&self, queue: &Queue) -> bool {
        queue.tasks.len() > self.pool.size && queue.tasks.range(..self.number).nth(self.pool.size - 1).is_some()
    }

    pub(super) fn take_fork(&self, host: &Arc<str>, stop: &Stop) -> Result<()> {
        if self.has_fork() {
            return Ok(());
        }
        let mut queue = self.pool.queue.lock();
        stop.check()?;
        while self.is_too_far_back(&queue) {
            meter::span(Phase::Queue, || self.pool.moved.wait_for(&mut queue, TICK));
            stop.check()?;
        }
        queue.tasks.insert(self.number, Some(RunningTask { title: self.title.clone(), host: host.clone() }));
        self.has_fork.store(true, Ordering::Relaxed);
        Ok(())
    }
}
