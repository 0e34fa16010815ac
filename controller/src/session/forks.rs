//! Keeps to `forks` for the tasks that change hosts, and knows which those are.
//!
//! More hosts than that may log in, receive their runner and be read. A task takes a fork just before its first
//! request that could change something, and keeps it to its end, through all of its loop items and retries.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Condvar, Mutex};

use crate::connection::meter::{self, Phase};
use crate::connection::{Result, Stop, TICK};

#[derive(Debug)]
pub struct ForkPool {
    size: usize,
    /// The claims that have a fork, each with the host that it took it for.
    taken: Mutex<Vec<(Arc<Claim>, Arc<str>)>>,
    freed: Condvar,
}

impl ForkPool {
    pub fn new(size: usize) -> Arc<Self> {
        Arc::new(Self { size, taken: Mutex::default(), freed: Condvar::new() })
    }

    /// Gives `work` a claim for the task of this title, and frees its fork afterwards.
    pub fn with_claim<T>(self: &Arc<Self>, title: &str, work: impl FnOnce(&Arc<Claim>) -> T) -> T {
        let claim = Arc::new(Claim { pool: self.clone(), title: title.into(), has_fork: AtomicBool::new(false) });
        let outcome = work(&claim);
        if claim.has_fork() {
            self.taken.lock().retain(|(other, _)| !Arc::ptr_eq(other, &claim));
            self.freed.notify_one();
        }
        outcome
    }

    /// The title and the host of each task that has begun to change something, and has not ended.
    pub fn running(&self) -> Vec<(String, Arc<str>)> {
        self.taken.lock().iter().map(|(claim, host)| (claim.title.clone(), host.clone())).collect()
    }
}

/// One task's right to a fork, for one host.
pub struct Claim {
    pool: Arc<ForkPool>,
    title: String,
    has_fork: AtomicBool,
}

impl Claim {
    pub fn has_fork(&self) -> bool {
        self.has_fork.load(Ordering::Relaxed)
    }

    pub fn would_wait(&self) -> bool {
        !self.has_fork() && self.pool.taken.lock().len() >= self.pool.size
    }

    pub(super) fn take_fork(self: &Arc<Self>, host: &Arc<str>, stop: &Stop) -> Result<()> {
        if self.has_fork() {
            return Ok(());
        }
        let mut taken = self.pool.taken.lock();
        loop {
            stop.check()?;
            if taken.len() < self.pool.size {
                break;
            }
            meter::span(Phase::Queue, || self.pool.freed.wait_for(&mut taken, TICK));
        }
        taken.push((self.clone(), host.clone()));
        self.has_fork.store(true, Ordering::Relaxed);
        Ok(())
    }
}

/// Without its pool, which leads back to it.
impl std::fmt::Debug for Claim {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_tuple("Claim").field(&self.title).finish()
    }
}
