//! The output of `ansible-playbook`.

use std::sync::Arc;

use base::config::Config;
use base::config::settings::output::*;
use base::diagnostic::{secrets, verbosity};
use base::value::Value;
use engine::executor::{Event, EventListener, HostResult, Progress, Status, TaskInfo};
use engine::playbook::TaskInstance;
use parking_lot::Mutex;

use super::diff::{has_diff, print_diff};
use super::dump::{Layout, shown_part};
use super::recap::print_recap;
use super::{Screen, Tone, shown_arguments};

pub struct DefaultReport {
    screen: Arc<Screen>,
    config: Config,
    layout: Layout,
    check: bool,
    /// The task whose banner was printed last. Holding the lock keeps one event's lines together.
    last_banner: Mutex<Option<TaskInstance>>,
}

impl EventListener for DefaultReport {
    fn observe(&self, event: &Event) {
        Printer {
            screen: &self.screen,
            config: &self.config,
            layout: &self.layout,
            check: self.check,
            last_banner: &mut self.last_banner.lock(),
        }
        .print(event);
    }
}

impl DefaultReport {
    /// `check` is whether the whole run is in check mode.
    pub fn new(screen: Arc<Screen>, config: &Config, layout: Layout, check: bool) -> Self {
        Self { screen, config: config.clone(), layout, check, last_banner: Mutex::default() }
    }
}

struct Printer<'a> {
    screen: &'a Screen,
    config: &'a Config,
    layout: &'a Layout,
    check: bool,
    last_banner: &'a mut Option<TaskInstance>,
}

fn host_label(report: &HostResult) -> String {
    match report.delegate.map(|delegate| delegate.split_once('(').ok_or(delegate)) {
        None => report.host.into(),
        Some(Ok((name, address))) => format!("{} -> {name}({}", report.host, secrets::hide(address)),
        Some(Err(name)) => format!("{} -> {name}", report.host),
    }
}

impl Printer<'_> {
    /// ` => ` and the result, where it is wanted. Facts are too long for that.
    fn details(&self, report: &HostResult) -> String {
        let is_facts = report.task.declares(sdk::Feature::GathersFacts) && report.status == Status::Ok;
        if (report.always_shown || verbosity() > 0) && !is_facts {
            format!(" => {}", self.layout.dump(report, false))
        } else {
            String::new()
        }
    }

    fn print(&mut self, event: &Event) {
        match *event {
            Event::PlaybookStarted { name, path, plays } => {
                if verbosity() >= 2 {
                    self.screen
                        .banner(&format!("PLAYBOOK: {}", path.file_name().unwrap_or_default().to_string_lossy()));
                }
                if !self.check_marker(self.check).is_empty() {
                    self.screen.banner("DRY RUN");
                }
                if verbosity() >= 2 {
                    self.screen.verbose(&format!("{} plays in {name}", plays.len()));
                }
            }
            Event::PlayStarted { name, check, .. } => {
                *self.last_banner = None;
                self.screen.banner(&format!("PLAY [{}]{}", name.trim(), self.check_marker(check)));
            }
            Event::NoHostsMatched => self.screen.say(Tone::Skip, "skipping: no hosts matched"),
            Event::NoHostsRemaining => self.screen.banner("NO MORE HOSTS LEFT"),
            Event::TaskStarted(task) if task.in_lockstep => {
                *self.last_banner = None;
                if self.config.flag(&DISPLAY_SKIPPED_HOSTS) && self.config.flag(&DISPLAY_OK_HOSTS) {
                    self.banner(task);
                }
            }
            Event::HostStarted { task, host, .. } if self.config.flag(&SHOW_PER_HOST_START) => {
                self.screen.say(Tone::Ok, &format!(" [started {}: {} on {host}]", task.kind(), task.title));
            }
            Event::Notified { handler, host, .. } if verbosity() >= 2 => {
                self.screen.say(Tone::Verbose, &format!("NOTIFIED HANDLER {handler} for {host}"));
            }
            Event::Output { task, .. } | Event::Explained { task, .. } => self.banner(task),
            Event::Item(report) | Event::Result(report) => self.result(report),
            Event::Diff(report) => self.diff(report),
            Event::Progress(report, progress) => self.progress(report, progress),
            Event::Included { task, what, hosts, label, .. } if self.config.flag(&DISPLAY_INCLUDED_HOSTS) => {
                self.banner(task);
                let item = label.map(|label| format!(" => (item={label})")).unwrap_or_default();
                self.screen.say(Tone::Included, &format!("included: {what} for {}{item}", hosts.join(", ")));
            }

            Event::Recap(stats) => {
                print_recap(self.screen, stats, self.config.flag(&SHOW_CUSTOM_STATS), self.layout);
                if !self.check_marker(self.check).is_empty() {
                    self.screen.banner("DRY RUN");
                }
            }
            _ => {}
        }
    }

    fn check_marker(&self, check: bool) -> &'static str {
        if check && self.config.flag(&CHECK_MODE_MARKERS) { " [CHECK MODE]" } else { "" }
    }

    /// Prints the task's banner, unless it is the last one printed.
    fn banner(&mut self, task: &TaskInfo) {
        if self.last_banner.replace(task.instance()) != Some(task.instance()) {
            let kind = if task.is_handler() { "RUNNING HANDLER" } else { "TASK" };
            let arguments = self.config.flag(&DISPLAY_ARGS_TO_STDOUT).then(|| shown_arguments(task, self.config));
            let arguments = arguments.flatten().map(|arguments| format!(" {arguments}")).unwrap_or_default();
            self.screen.banner(&format!("{kind} [{}{arguments}]{}", task.title.trim(), self.check_marker(task.check)));
            if verbosity() >= 2 {
                self.task_path(task);
            }
        }
    }

    fn task_path(&self, task: &TaskInfo) {
        if let Some(origin) = task.origin() {
            self.screen.say(Tone::Debug, &format!("task path: {}", origin.file_and_line()));
        }
    }

    fn result(&mut self, report: &HostResult) {
        let item = report.label.as_ref().map(|label| format!(" => (item={label})")).unwrap_or_default();
        let (word, tone, is_shown) = match report.status {
            Status::Failed | Status::Unreachable => return self.failure(report),
            Status::Skipped if self.config.flag(&DISPLAY_SKIPPED_HOSTS) => {
                self.banner(report.task);
                let space = if item.is_empty() { "" } else { " " };
                let details = self.details(report);
                return self.screen.say(Tone::Skip, &format!("skipping: [{}]{item}{space}{details}", report.host));
            }
            Status::Skipped => return,
            Status::Changed => ("changed", Tone::Changed, true),
            Status::Ok => ("ok", Tone::Ok, self.config.flag(&DISPLAY_OK_HOSTS)),
        };
        if is_shown && !report.is_summary {
            self.banner(report.task);
            if has_diff(report) {
                self.diff(report);
            }
            self.screen.say(tone, &format!("{word}: [{}]{item}{}", host_label(report), self.details(report)));
        }
    }

    fn diff(&mut self, report: &HostResult) {
        self.banner(report.task);
        print_diff(self.screen, report, self.config);
    }

    fn failure(&mut self, report: &HostResult) {
        let (host, to_stderr) = (host_label(report), self.config.flag(&DISPLAY_FAILED_STDERR));
        self.banner(report.task);
        if let Some(error) = &report.error {
            self.screen.error(error, to_stderr);
        }
        let line = match (&report.label, report.status) {
            (Some(label), _) => Some((Tone::Error, format!("failed: [{host}] (item={label})"))),
            (None, Status::Unreachable) => Some((Tone::Unreachable, format!("fatal: [{host}]: UNREACHABLE!"))),
            (None, _) if report.is_summary && shown_part(report).contains("results") => None,
            (None, _) => Some((Tone::Error, format!("fatal: [{host}]: FAILED!"))),
        };
        if let Some((tone, line)) = line {
            if verbosity() < 2 && report.label.is_none() && self.config.flag(&SHOW_TASK_PATH_ON_FAILURE) {
                self.task_path(report.task);
            }
            self.screen.write(to_stderr, &[(tone, &format!("{line} => {}", self.layout.dump(report, false)))]);
        }
        if report.ignored && report.label.is_none() {
            self.screen.say(Tone::Skip, "...ignoring");
        }
    }

    fn progress(&self, report: &HostResult, progress: Progress) {
        let field = |name| report.result.get(name).unwrap_or(&Value::None);
        let job = format!("on {}: jid={}", report.host, field("ansible_job_id"));
        let line = match progress {
            Progress::Retrying { left } => {
                let result = if verbosity() > 2 || report.always_shown {
                    format!("Result was: {}", self.layout.lay_out(super::dump::abridged(report), report.always_shown))
                } else {
                    String::new()
                };
                format!(
                    "FAILED - RETRYING: [{}]: {} ({left} retries left).{result}",
                    host_label(report),
                    report.task.title
                )
            }
            Progress::JobRunning => {
                format!("ASYNC POLL {job} started={} finished={}", field("started"), field("finished"))
            }
            Progress::JobEnded if report.status == Status::Failed => format!("ASYNC FAILED {job}"),
            Progress::JobEnded => format!("ASYNC OK {job}"),
        };
        self.screen.say(Tone::Debug, &line);
    }
}
