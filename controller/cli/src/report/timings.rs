//! `--timings`: the slowest tasks of a run.

use std::cmp::Reverse;

use engine::executor::{Event, EventListener, Split};
use engine::playbook::TaskInstance;
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::figures::duration;
use super::{Screen, Tone};

const SHOWN: usize = 10;

#[derive(Default)]
pub struct Timings(Mutex<SlowestTasks>);

#[derive(Default)]
struct SlowestTasks {
    /// By task id: its slowest run, and what to call that.
    slowest: IndexMap<TaskInstance, (Split, String)>,
    sum: Split,
    runs: usize,
}

impl EventListener for Timings {
    fn observe(&self, event: &Event) {
        let Event::Timed { task, host, timing } = event else { return };
        let (split, mut tally) = (timing.split(), self.0.lock());
        tally.sum.add(split);
        tally.runs += 1;
        if tally.slowest.get(&task.instance()).is_none_or(|(known, _)| known.total() < split.total()) {
            let place = task.origin().map(|origin| format!(" {}", origin.file_and_line())).unwrap_or_default();
            tally
                .slowest
                .insert(task.instance(), (split, format!("{} [{host}]{place}", task.title.trim().replace('\n', " "))));
        }
    }
}

impl Timings {
    pub fn print(&self, screen: &Screen) {
        let tally = self.0.lock();
        if tally.runs == 0 {
            return;
        }
        let mut slowest: Vec<_> = tally.slowest.values().collect();
        slowest.sort_by_key(|(split, _)| Reverse(split.total()));
        let print = |total: &str, parts: [String; 4], label: &str| {
            let parts = parts.map(|part| format!("{part:>12}")).concat();
            screen.write_extra(&[(Tone::Plain, &format!("{total:>10}{parts}  {label}"))]);
        };
        let print_split = |split: &Split, label: &str| {
            print(&duration(split.total()), split.parts().map(|(_, part)| duration(part)), label);
        };
        screen.write_extra(&[(Tone::Plain, &screen.banner_text("SLOWEST TASKS"))]);
        print("total", tally.sum.parts().map(|(name, _)| name.into()), "task [its slowest host]");
        for (split, label) in slowest.iter().take(SHOWN) {
            print_split(split, label);
        }
        print_split(&tally.sum, &format!("sum over all tasks and hosts ({})", tally.runs));
    }
}
