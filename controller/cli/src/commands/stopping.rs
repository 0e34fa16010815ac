//! Stops a run on a signal, when a report asks for that, or once nobody reads its output.
//!
//! The first signal starts nothing new, and waits for the tasks that are changing hosts. The second leaves at once,
//! and those tasks go on without the controller. Any write may block for ever, so the thread that takes the signals
//! prints nothing itself.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;
use std::thread::Scope;
use std::time::{Duration, Instant};

use base::diagnostic::{Context, Diagnostic, Result};
use base::scratch::{INTERRUPTED, ignores_hangups};
use engine::executor::{Event, EventListener, Interrupt, Run};
use indexmap::IndexMap;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};
use transport::session::RunningTask;

use crate::report::Screen;

const TICK: Duration = Duration::from_millis(20);
/// Tasks that end sooner than this after a signal need no mention.
const BEFORE_NAMING: Duration = Duration::from_millis(200);
/// After a signal, how long the controller itself may hold the run up, as with output that nobody reads.
const STALL_TIMEOUT: Duration = Duration::from_secs(3);
/// How long the final message may take to print before the process exits without it.
const LAST_MESSAGE_TIMEOUT: Duration = Duration::from_millis(500);

/// Passes the run's events on to its reports, and counts them to notice when output is blocked.
pub struct SignalWatcher<'a> {
    reports: &'a [&'a dyn EventListener],
    screen: &'a Screen,
    interrupt: &'a Interrupt,
    events_begun: AtomicU64,
    events_ended: AtomicU64,
}

impl EventListener for SignalWatcher<'_> {
    fn observe(&self, event: &Event) {
        self.events_begun.fetch_add(1, Ordering::Relaxed);
        for report in self.reports {
            report.observe(event);
        }
        self.events_ended.fetch_add(1, Ordering::Relaxed);
        // Closed output stops the run, except at the recap, when there is nothing left to stop.
        let is_unread = self.screen.is_closed() && !matches!(event, Event::Recap(_) | Event::RunEnded);
        if is_unread || self.stop_status().is_some() {
            self.interrupt.raise();
        }
    }

    fn wants_details(&self) -> bool {
        self.reports.iter().any(|report| report.wants_details())
    }

    fn stop_status(&self) -> Option<u8> {
        self.reports.iter().find_map(|report| report.stop_status())
    }
}

impl<'a> SignalWatcher<'a> {
    pub fn new(reports: &'a [&'a dyn EventListener], screen: &'a Screen, interrupt: &'a Interrupt) -> Self {
        Self { reports, screen, interrupt, events_begun: 0.into(), events_ended: 0.into() }
    }

    /// Answers signals while `work` runs.
    pub fn during<T>(&self, run: &Run, work: impl FnOnce() -> T) -> Result<T> {
        let watched = [SIGINT, SIGTERM].into_iter().chain((!ignores_hangups()).then_some(SIGHUP));
        let mut signals = Signals::new(watched).context(|| "Unable to watch for Ctrl-C")?;
        let end = CloseOnDrop(signals.handle());
        Ok(std::thread::scope(|scope| {
            let _end = end;
            scope.spawn(move || {
                if signals.forever().next().is_some() {
                    self.wind_down(run, &mut signals, scope);
                }
            });
            work()
        }))
    }

    fn wind_down<'scope>(&'scope self, run: &'scope Run, signals: &mut Signals, scope: &'scope Scope<'scope, '_>) {
        self.interrupt.raise();
        self.screen.hurry();
        let (signalled, mut has_named) = (Instant::now(), false);
        let (mut last_progress, mut last_count) = (signalled, 0);
        while !signals.is_closed() {
            std::thread::sleep(TICK);
            let count = self.events_ended.load(Ordering::Relaxed);
            let is_reporting = self.events_begun.load(Ordering::Relaxed) > count;
            let running =
                describe(run.running_tasks(), "Interrupted. Nothing new will start. Waiting for these tasks to end:");
            if std::mem::replace(&mut last_count, count) != count || (running.is_some() && !is_reporting) {
                last_progress = Instant::now();
            }
            if signals.pending().next().is_some() || last_progress.elapsed() > STALL_TIMEOUT {
                self.leave(run, scope);
            }
            if let Some(running) = running
                && !has_named
                && signalled.elapsed() > BEFORE_NAMING
            {
                has_named = true;
                scope.spawn(|| self.screen.warning(&running.hint("Press Ctrl-C again to leave them running.")));
            }
        }
    }

    fn leave<'scope>(&'scope self, run: &'scope Run, scope: &'scope Scope<'scope, '_>) -> ! {
        // Standard output and standard error can each be blocked without the other.
        let (first, all_done) = mpsc::channel::<()>();
        let second = first.clone();
        scope.spawn(move || {
            let running = describe(
                run.running_tasks(),
                "User interrupted execution. These tasks go on to their end, unreported:",
            );
            self.screen.error(&running.unwrap_or_else(|| Diagnostic::new("User interrupted execution")), true);
            if let Some(later) = describe(run.tasks_sent_ahead(), "These later tasks had been sent, and may have run:")
            {
                self.screen.warning(&later);
            }
            drop(first);
        });
        scope.spawn(move || {
            run.report_cut_short();
            self.observe(&Event::Abandoned { exit_code: INTERRUPTED });
            drop(second);
        });
        _ = all_done.recv_timeout(LAST_MESSAGE_TIMEOUT);
        // SAFETY: it only ends the process. Unlike `exit`, it tears down no library that other threads are using.
        unsafe { libc::_exit(INTERRUPTED.into()) }
    }
}

/// `None` if there is no task.
fn describe(tasks: Vec<RunningTask>, heading: &str) -> Option<Diagnostic> {
    let mut hosts_by_task: IndexMap<_, Vec<String>> = IndexMap::new();
    for task in tasks {
        hosts_by_task.entry(task.title).or_default().push(task.host.to_string());
    }
    hosts_by_task.values_mut().for_each(Vec::dedup);
    let lines: String =
        hosts_by_task.iter().map(|(title, hosts)| format!("\n  [{title}] on {}", hosts.join(", "))).collect();
    (!lines.is_empty()).then(|| Diagnostic::new(format!("{heading}{lines}")))
}

struct CloseOnDrop(Handle);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
    }
}
