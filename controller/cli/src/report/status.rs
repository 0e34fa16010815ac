//! What the status line says.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use base::diagnostic::secrets::mask;
use base::diagnostic::status_line;
use engine::executor::{Event, EventListener};
use indexmap::IndexMap;
use parking_lot::Mutex;
use rustix::termios::{self, LocalModes};

const TICK: Duration = Duration::from_millis(100);
/// How long a task runs before the line appears. Quicker tasks would only make it flicker.
const SHOW_AFTER: Duration = Duration::from_millis(300);

pub struct StatusReport(Arc<Mutex<HostProgress>>);

#[derive(Default)]
struct HostProgress {
    /// In lockstep the hosts of the current task, and otherwise those of the play.
    total: usize,
    done: usize,
    /// Each host that is at work and since when, the longest first.
    waiting: IndexMap<String, Instant>,
}

impl StatusReport {
    pub fn start() -> Self {
        let progress = Arc::<Mutex<HostProgress>>::default();
        let watched = Arc::downgrade(&progress);
        // A run can do without its status line.
        _ = std::thread::Builder::new().spawn(move || keep_drawing(&watched));
        Self(progress)
    }
}

impl Drop for StatusReport {
    fn drop(&mut self) {
        self.0.lock().waiting.clear();
        status_line::hold();
    }
}

impl EventListener for StatusReport {
    fn observe(&self, event: &Event) {
        let mut progress = self.0.lock();
        match *event {
            Event::HostsDue { count } => (progress.total, progress.done) = (count, 0),
            // No status line for such a task: it prints its own message, and may be reading from the terminal.
            Event::HostStarted { task, .. } if task.declares(sdk::Feature::Waits) => {}
            Event::HostStarted { host, .. } => _ = progress.waiting.insert(host.into(), Instant::now()),
            Event::Result(report) | Event::Including(report) => {
                progress.waiting.shift_remove(report.host);
                progress.done += usize::from(report.task.in_lockstep);
                status_line::hold();
            }
            Event::HostFinished => progress.done += 1,
            Event::Recap(_) | Event::Abandoned { .. } => {
                progress.waiting.clear();
                status_line::hold();
            }
            _ => {}
        }
    }
}

fn keep_drawing(watched: &Weak<Mutex<HostProgress>>) {
    while let Some(progress) = watched.upgrade() {
        let progress = progress.lock();
        if let Some(text) = free_width().and_then(|width| progress.describe(width)) {
            status_line::show(&text);
        }
        drop(progress);
        std::thread::sleep(TICK);
    }
}

/// `None` while the run is in the background, or some program reads a password.
fn free_width() -> Option<usize> {
    let terminal = std::io::stderr();
    let is_ours = termios::tcgetpgrp(&terminal).ok()? == rustix::process::getpgrp();
    let echoes = termios::tcgetattr(&terminal).ok()?.local_modes.contains(LocalModes::ECHO);
    let columns = usize::from(termios::tcgetwinsize(&terminal).ok()?.ws_col);
    (is_ours && echoes).then_some(if columns == 0 { 79 } else { columns - 1 })
}

impl HostProgress {
    fn describe(&self, width: usize) -> Option<String> {
        self.waiting.values().next().filter(|since| since.elapsed() >= SHOW_AFTER)?;
        let mut text = format!("{}/{} done{}", self.done, self.total, if width < 60 { ":" } else { ", waiting for" });
        for (index, (host, since)) in self.waiting.iter().enumerate() {
            let entry = match since.elapsed().as_secs() {
                seconds @ ..60 => format!(" {} {seconds}s", mask(host)),
                seconds => format!(" {} {}m{:02}s", mask(host), seconds / 60, seconds % 60),
            };
            let rest = format!(" +{}", self.waiting.len() - index);
            let reserved = if index + 1 == self.waiting.len() { 0 } else { rest.len() };
            if index > 0 && text.len() + 1 + entry.len() + reserved > width {
                text += &rest;
                break;
            }
            text.extend([if index > 0 { "," } else { "" }, &entry]);
        }
        Some(text.chars().filter(|character| !character.is_control()).take(width).collect())
    }
}
