//! The job events that ansible-runner reads, and AWX through it.
//!
//! An event's data is a file. Its text stands on standard output between two marks, of which the first names that file.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use base::config::Config;
use base::config::settings::output::DISPLAY_ARGS_TO_STDOUT;
use base::diagnostic::Origin;
use base::value::{JsonStyle, Map, Value};
use base64::Engine;
use chrono::{DateTime, Utc};
use engine::executor::{Event, EventListener, HostResult, Progress, Status, TaskInfo};
use engine::playbook::TaskInstance;
use parking_lot::Mutex;

use super::diff::has_diff;
use super::dump::{masked, masked_map, masked_name, whole};
use super::recap::counts_by_kind;
use super::{Screen, files, new_uuid, resolved_action, shown_arguments, without_role};

pub struct JobEvents {
    screen: Arc<Screen>,
    config: Config,
    /// Prints each event's text.
    printer: Box<dyn EventListener + Send>,
    folder: PathBuf,
    /// What AWX knows the job by.
    job: Map,
    omits_data: bool,
    only_failures_have_data: bool,
    largest_result: usize,
    state: Mutex<JobEventState>,
}

#[derive(Default)]
struct JobEventState {
    /// The fields that every event repeats of its playbook, its play and its task.
    playbook: Map,
    play: Map,
    tasks: HashMap<TaskInstance, Map>,
    last_task: Map,
    starts: HashMap<String, DateTime<Utc>>,
}

fn variable(name: &str) -> Value {
    std::env::var(name).ok().into()
}

fn timestamp(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string()
}

fn text(text: &str) -> Value {
    masked(&text.into())
}

/// A host's environment often holds keys, and events are stored for many people to read.
fn without_environment(mut result: Map) -> Map {
    if let Some(Value::Map(facts)) = result.get_mut("ansible_facts") {
        facts.remove("ansible_env");
    }
    if let Some(items) = result.get("results").and_then(Value::as_list) {
        let without =
            |item: &Value| item.as_map().map_or_else(|| item.clone(), |item| without_environment(item.clone()).into());
        result.insert("results", items.iter().map(without).collect::<Value>());
    }
    result
}

fn joined(mut data: Map, more: &Map) -> Map {
    data.update(more);
    data
}

impl JobEvents {
    pub fn new(
        screen: Arc<Screen>,
        config: &Config,
        folder: PathBuf,
        printer: Box<dyn EventListener + Send>,
    ) -> Arc<Self> {
        let id = |name: &str| Some((name.to_lowercase(), variable(name).to_int().filter(|id| *id != 0)?));
        let events = Arc::new(Self {
            job: ["JOB_ID", "AD_HOC_COMMAND_ID", "PROJECT_UPDATE_ID"].into_iter().filter_map(id).collect(),
            omits_data: variable("RUNNER_OMIT_EVENTS").to_bool() == Some(true),
            only_failures_have_data: variable("RUNNER_ONLY_FAILED_EVENTS").to_bool() == Some(true),
            largest_result: variable("MAX_EVENT_RES").to_int().map_or(700_000, |size| size as usize),
            folder: folder.join("job_events"),
            config: config.clone(),
            state: Mutex::default(),
            screen,
            printer,
        });
        let weak = Arc::downgrade(&events);
        events.screen.frame_warnings(Box::new(move |name, print| match weak.upgrade() {
            Some(events) => events.warning(name, print),
            None => print(),
        }));
        events
    }

    /// Sends a warning as an event. One that comes during another event is part of that event's text.
    fn warning(&self, name: &str, print: &dyn Fn()) {
        match self.state.try_lock() {
            Some(state) => self.send(name, &new_uuid(), state.playbook.clone().with(name, true), print),
            None => print(),
        }
    }

    fn pass_on(&self, state: &mut JobEventState, event: &Event) {
        let uuid = new_uuid();
        match self.translate(state, event, &uuid) {
            Some((name, data)) => self.send(name, &uuid, data, || self.printer.observe(event)),
            None => self.printer.observe(event),
        }
    }

    /// Its name and its data, for an event that ansible-runner knows.
    fn translate(&self, state: &mut JobEventState, event: &Event, uuid: &str) -> Option<(&'static str, Map)> {
        Some(match *event {
            Event::PlaybookStarted { name, .. } => {
                state.playbook = Map::new().with("playbook", name).with("playbook_uuid", uuid);
                ("playbook_on_start", state.playbook.clone())
            }
            Event::PlayStarted { name, pattern, .. } => {
                let play = state.playbook.clone().with("play", text(name)).with("play_uuid", uuid);
                state.play = play.with("play_pattern", text(pattern));
                state.tasks.clear();
                ("playbook_on_play_start", state.play.clone().with("name", text(name)).with("pattern", text(pattern)))
            }
            Event::NoHostsMatched => ("playbook_on_no_hosts_matched", state.play.clone()),
            Event::NoHostsRemaining => ("playbook_on_no_hosts_remaining", state.play.clone()),
            Event::TaskStarted(task) => {
                if task.in_lockstep || !state.tasks.contains_key(&task.instance()) {
                    state.tasks.insert(task.instance(), self.describe(task, &state.play, uuid));
                }
                state.last_task = state.of(task);
                let data = state.of(task).with("name", text(&task.title));
                ("playbook_on_task_start", data.with("is_conditional", task.is_handler()))
            }
            Event::HostStarted { task, host, .. } => {
                state.starts.insert(host.into(), Utc::now());
                ("runner_on_start", state.of(task).with("host", masked_name(host)))
            }
            Event::Result(report) | Event::Including(report) => self.result(state, report),
            Event::Item(report) | Event::ItemIncluding(report) => {
                let name = match report.status {
                    Status::Ok | Status::Changed => "runner_item_on_ok",
                    Status::Skipped => "runner_item_on_skipped",
                    Status::Failed | Status::Unreachable => "runner_item_on_failed",
                };
                (name, self.with_result(state, report))
            }
            Event::Progress(report, progress) => {
                let name = match progress {
                    Progress::Retrying { .. } => return Some(("runner_retry", self.with_result(state, report))),
                    Progress::JobRunning => "runner_on_async_poll",
                    Progress::JobEnded if report.status == Status::Failed => "runner_on_async_failed",
                    Progress::JobEnded => "runner_on_async_ok",
                };
                (name, self.with_result(state, report).with("jid", report.result.get("ansible_job_id").cloned()))
            }
            Event::Included { task, what, .. } => {
                ("playbook_on_include", state.of(task).with("included_file", text(what)))
            }
            Event::Notified { handler, host, .. } => {
                let data = joined(state.last_task.clone(), &state.play);
                ("playbook_on_notify", data.with("host", masked_name(host)).with("handler", text(handler)))
            }
            Event::Recap(stats) => {
                let totals = counts_by_kind(stats).with("artifact_data", masked_map(&stats.custom));
                ("playbook_on_stats", joined(state.playbook.clone(), &totals))
            }
            _ => return None,
        })
    }

    fn describe(&self, task: &TaskInfo, play: &Map, uuid: &str) -> Map {
        let written = task.source.written_action.as_str();
        let arguments =
            if self.config.flag(&DISPLAY_ARGS_TO_STDOUT) { shown_arguments(task, &self.config) } else { None };
        let role = task.source.inherited.role();
        let title = without_role(&task.title, &task.source);
        let mut data = play.clone().with("task", text(title)).with("task_uuid", uuid).with("task_action", written);
        if let Some(role) = role {
            data.insert("role", role.short_name());
        }
        data.with("resolved_action", resolved_action(&task.module, written))
            .with("task_args", text(&arguments.unwrap_or_default()))
            .with("task_path", task.origin().map(Origin::file_and_line))
    }

    fn with_result(&self, state: &JobEventState, report: &HostResult) -> Map {
        let mut result = without_environment(whole(report));
        if report.always_shown && !report.is_summary {
            result.insert("_ansible_verbose_always", true);
        }
        if let Some(label) = report.label.as_ref() {
            result.insert("_ansible_item_label", text(label));
        }
        let fits = Value::Map(result.clone()).json_text(&JsonStyle::LINE).len() <= self.largest_result;
        state.of(report.task).with("host", masked_name(report.host)).with("res", if fits { result } else { Map::new() })
    }

    fn result(&self, state: &JobEventState, report: &HostResult) -> (&'static str, Map) {
        let end = Utc::now();
        let start = state.starts.get(report.host).copied().unwrap_or(end);
        let mut data = self
            .with_result(state, report)
            .with("remote_addr", masked_name(report.host))
            .with("start", timestamp(start))
            .with("end", timestamp(end))
            .with("duration", (end - start).as_seconds_f64())
            .with("event_loop", report.task.source.repetition.as_ref().and_then(|it| it.lookup.as_ref()));
        match report.status {
            Status::Ok | Status::Changed => ("runner_on_ok", data),
            Status::Failed => ("runner_on_failed", data.with("ignore_errors", report.ignored)),
            Status::Unreachable => ("runner_on_unreachable", data),
            Status::Skipped => {
                data.remove("res");
                ("runner_on_skipped", data)
            }
        }
    }

    fn send(&self, name: &str, uuid: &str, data: Map, print: impl FnOnce()) {
        let parents = ["task_uuid", "play_uuid", "playbook_uuid"].into_iter().filter_map(|key| data.get(key));
        let mut record = self.job.clone().with("event", name).with("uuid", uuid);
        parents
            .into_iter()
            .find(|parent| parent.as_str() != Some(uuid))
            .map(|parent| record.insert("parent_uuid", parent.clone()));
        let has_data = !self.omits_data && (!self.only_failures_have_data || name.ends_with("_failed"));
        let record = record
            .with("pid", i64::from(std::process::id()))
            .with("created", timestamp(Utc::now()))
            .with("event_data", if has_data { data.with("uuid", uuid) } else { Map::new() });
        let record = Value::Map(record).json_text(&JsonStyle { ensure_ascii: true, ..JsonStyle::LINE });
        files::save(&self.folder, &format!("{uuid}-partial.json"), &record);
        self.mark(&format!("{{\"uuid\": \"{uuid}\"}}"));
        print();
        self.mark("{}");
    }

    /// Writes `content` in base64, between escape sequences that make a terminal erase it at once.
    fn mark(&self, content: &str) {
        let encoded = base64::engine::general_purpose::STANDARD.encode(content);
        self.screen.put(false, &format!("\x1b[K{encoded}\x1b[{}D\x1b[K", encoded.len()));
    }
}

impl JobEventState {
    fn of(&self, task: &TaskInfo) -> Map {
        self.tasks.get(&task.instance()).unwrap_or(&self.play).clone()
    }
}

impl EventListener for JobEvents {
    fn observe(&self, event: &Event) {
        let mut state = self.state.lock();
        match *event {
            Event::Result(report) | Event::Item(report) if has_diff(report) && !report.is_summary => {
                let data = state.of(report.task).with("host", masked_name(report.host));
                let data = data.with("diff", report.result.get("diff").map(|diff| masked(&diff.hidden())));
                self.send("runner_on_file_diff", &new_uuid(), data, || self.printer.observe(&Event::Diff(report)));
                let rest = &HostResult { diff: false, ..report.clone() };
                self.pass_on(
                    &mut state,
                    &if let Event::Item(_) = event { Event::Item(rest) } else { Event::Result(rest) },
                );
            }
            _ => self.pass_on(&mut state, event),
        }
    }
}
