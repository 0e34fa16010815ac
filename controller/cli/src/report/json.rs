//! The `json` callback and `--json`: a run as one document.

use std::sync::Arc;

use base::config::Config;
use base::config::settings::output::{JSON_INDENT, SHOW_CUSTOM_STATS};
use base::diagnostic::{Diagnostic, Origin};
use base::value::{JsonStyle, Map, Value};
use engine::executor::{Counts, Event, EventListener, HostResult, Stats, Status, TaskInfo};
use engine::playbook::TaskInstance;
use parking_lot::Mutex;

use super::Screen;
use super::dump::{masked, masked_map, masked_name, whole};

pub struct JsonReport {
    screen: Arc<Screen>,
    indent: String,
    with_custom_stats: bool,
    /// The callback prints after each playbook. `--json` waits for [`Self::finish`].
    waits: bool,
    state: Mutex<JsonState>,
}

#[derive(Default)]
struct JsonState {
    plays: Vec<(Heading, Vec<TaskEntry>)>,
    totals: Map,
    is_finished: bool,
}

struct TaskEntry {
    id: TaskInstance,
    /// Where hosts run freely, each has an entry of its own.
    only_host: Option<String>,
    heading: Heading,
    hosts: Map,
}

struct Heading {
    fields: Map,
    duration: Map,
}

fn now() -> String {
    chrono::Utc::now().format("%Y-%m-%dT%H:%M:%S%.6fZ").to_string()
}

impl Heading {
    fn new(name: &str, origin: Option<Origin>) -> Self {
        let fields = Map::new().with("name", masked(&name.into())).with("id", super::new_uuid());
        let path = origin.map(Origin::file_and_line).unwrap_or_default();
        Self { fields: fields.with("path", path), duration: Map::new().with("start", now()) }
    }

    fn to_map(&self) -> Map {
        self.fields.clone().with("duration", self.duration.clone())
    }
}

impl EventListener for JsonReport {
    fn observe(&self, event: &Event) {
        let mut state = self.state.lock();
        match *event {
            Event::PlayStarted { name, origin, .. } => state.plays.push((Heading::new(name, origin), Vec::new())),
            Event::TaskStarted(task) if task.in_lockstep => _ = state.begin(task, None),
            Event::HostStarted { task, host, .. } if !task.in_lockstep => _ = state.begin(task, Some(host)),
            Event::Result(report) | Event::Including(report) => _ = state.record(report),
            Event::Recap(stats) => {
                state.totals = self.totals(stats);
                if !self.waits {
                    self.print(&state, &Map::new());
                }
            }
            Event::CutShort(stats) => state.totals = self.totals(stats),
            Event::Abandoned { exit_code } if self.waits => {
                drop(state);
                self.finish(exit_code, None);
            }
            _ => {}
        }
    }
}

impl JsonState {
    fn begin(&mut self, task: &TaskInfo, only_host: Option<&str>) -> Option<()> {
        let (heading, only_host) = (Heading::new(&task.title, task.origin()), only_host.map(String::from));
        self.plays.last_mut()?.1.push(TaskEntry { id: task.instance(), only_host, heading, hosts: Map::new() });
        Some(())
    }

    fn record(&mut self, report: &HostResult) -> Option<()> {
        let fits = |task: &TaskEntry| {
            task.id == report.task.instance() && task.only_host.as_ref().is_none_or(|host| host == report.host)
        };
        if !self.plays.last()?.1.iter().rev().any(fits) {
            self.begin(report.task, Some(report.host));
        }
        let (play, tasks) = self.plays.last_mut()?;
        let task = tasks.iter_mut().rfind(|task| fits(task))?;
        let mut result = whole(report).with("action", report.task.source.written_action.as_str());
        let marks = [
            ("failed", report.status == Status::Failed),
            ("skipped", report.status == Status::Skipped),
            ("unreachable", report.status == Status::Unreachable),
            ("_ansible_verbose_always", report.always_shown && !report.is_summary),
            ("_ansible_no_log", report.result.contains("censored")),
        ];
        for (name, _) in marks.into_iter().filter(|(_, holds)| *holds) {
            result.insert(name, true);
        }
        task.hosts.insert(masked_name(report.host), result);
        for heading in [play, &mut task.heading] {
            heading.duration.insert("end", now());
        }
        Some(())
    }
}

impl JsonReport {
    pub fn new(screen: Arc<Screen>, config: &Config, waits: bool) -> Self {
        screen.expect_document();
        let indent = " ".repeat(config.integer(&JSON_INDENT).unwrap_or(4).clamp(0, 64) as usize);
        let with_custom_stats = waits || config.flag(&SHOW_CUSTOM_STATS);
        Self { screen, indent, with_custom_stats, waits, state: Mutex::default() }
    }

    /// Prints the document with how the run ended, once.
    pub fn finish(&self, exit_code: u8, error: Option<&Diagnostic>) {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.is_finished, true) {
            let error = masked(&Value::from(error.map(Diagnostic::to_string)).hidden());
            self.print(&state, &Map::new().with("exit_code", i64::from(exit_code)).with("error", error));
        }
    }

    fn totals(&self, stats: &Stats) -> Map {
        let summary = |counts: &Counts| {
            let Counts { ok, changed, unreachable, failed, skipped, rescued, ignored } = *counts;
            let names = ["ok", "changed", "unreachable", "failures", "skipped", "rescued", "ignored"];
            let numbers = [ok, changed, unreachable, failed, skipped, rescued, ignored].map(|count| count as i64);
            names.into_iter().zip(numbers).collect::<Map>()
        };
        let hosts: Map = stats.hosts.iter().map(|(host, counts)| (masked_name(host), summary(counts))).collect();
        let totals = Map::new().with("stats", hosts);
        if !self.with_custom_stats {
            return totals;
        }
        let by_host: Map = stats.custom_by_host.iter().map(|(host, data)| (&**host, data.clone())).collect();
        totals.with("custom_stats", masked_map(&by_host)).with("global_custom_stats", masked_map(&stats.custom))
    }

    fn print(&self, state: &JsonState, ending: &Map) {
        let task = |task: &TaskEntry| Map::new().with("task", task.heading.to_map()).with("hosts", task.hosts.clone());
        let plays = state.plays.iter().map(|(play, tasks)| {
            Map::new().with("play", play.to_map()).with("tasks", tasks.iter().map(task).collect::<Value>())
        });
        let mut document =
            Map::from_iter(["stats", "custom_stats", "global_custom_stats"].map(|name| (name, Map::new())));
        document.insert("plays", plays.collect::<Value>());
        document.update(&state.totals);
        document.update(ending);
        let layout = match self.indent.as_str() {
            "" => JsonStyle::LINE,
            indent => JsonStyle { indent: Some(indent), ..JsonStyle::BLOCK },
        };
        self.screen.document(&Value::Map(document).json_text(&JsonStyle { ensure_ascii: true, ..layout }));
    }
}
