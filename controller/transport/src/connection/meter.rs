//! Notes what a piece of work spends on a host: time by phase, bytes and round trips.
//!
//! A meter belongs to the thread that does the work. Where none is running, a note costs one look at a thread-local.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// All that it takes to get one answer from a host. The phases below, except `Wait`, lie within it.
    Call,
    /// Getting a shell on the host, with the login and the become method.
    Launch,
    Login,
    Upload,
    Module,
    /// Waiting for a fork, while other hosts have them all.
    Queue,
    /// A pause that the author asked for.
    Wait,
}

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub phase: Phase,
    pub start: Instant,
    pub length: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// In the order in which they ended.
    pub spans: Vec<Span>,
    /// Bytes to and from commands on the host, without the framing of SSH.
    pub sent: u64,
    pub received: u64,
    pub round_trips: u64,
    /// The execution mode that served the last call.
    pub mode: Option<&'static str>,
}

impl Reading {
    pub fn time_in(&self, phase: Phase) -> Duration {
        self.spans.iter().filter(|span| span.phase == phase).map(|span| span.length).sum()
    }
}

#[derive(Clone)]
pub struct Meter(Option<Arc<Mutex<Reading>>>);

// A thread-local, because the notes come from every layer between a task and a socket, and only `--timings` and its kin
// ever read them.
thread_local!(static RUNNING: RefCell<Meter> = const { RefCell::new(Meter(None)) });

impl Meter {
    pub fn of_this_thread() -> Self {
        RUNNING.with_borrow(Self::clone)
    }

    /// Makes `work` count towards this meter, on whichever thread.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        let outer = RUNNING.replace(self);
        let outcome = work();
        RUNNING.set(outer);
        outcome
    }
}

pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Reading) {
    let reading = Arc::<Mutex<Reading>>::default();
    let outcome = Meter(Some(reading.clone())).run(work);
    (outcome, std::mem::take(&mut *reading.lock()))
}

/// Calls `change` only if a meter is running.
pub fn note<T>(change: impl FnOnce(&mut Reading) -> T) -> Option<T> {
    RUNNING.with_borrow(|meter| meter.0.as_ref().map(|reading| change(&mut reading.lock())))
}

/// Notes the time that `work` takes. It absorbs spans of the same phase within it, so that none counts twice.
pub fn span<T>(phase: Phase, work: impl FnOnce() -> T) -> T {
    let Some((first, start)) = note(|reading| (reading.spans.len(), Instant::now())) else { return work() };
    let outcome = work();
    note(|reading| {
        let inner = reading.spans.split_off(first);
        reading.spans.extend(inner.into_iter().filter(|span| span.phase != phase));
        reading.spans.push(Span { phase, start, length: start.elapsed() });
    });
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_spans_of_one_phase_count_once_and_other_threads_can_join() {
        let ((), reading) = measure(|| {
            span(Phase::Module, || span(Phase::Launch, || span(Phase::Module, || ())));
            let meter = Meter::of_this_thread();
            std::thread::spawn(|| meter.run(|| note(|reading| reading.sent += 3))).join().unwrap();
        });
        assert_eq!(reading.spans.iter().map(|span| span.phase).collect::<Vec<_>>(), [Phase::Launch, Phase::Module]);
        assert_eq!(reading.sent, 3);
        assert!(note(|_| ()).is_none());
    }
}
