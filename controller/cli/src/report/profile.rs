//! The `profile_tasks` and `timer` callbacks.

use std::fmt::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base::config::Config;
use base::config::settings::output::*;
use base::diagnostic::{Diagnostic, DiagnosticKind, Result, verbosity};
use engine::executor::{Event, EventListener, TaskInfo};
use engine::playbook::TaskInstance;
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::{Screen, Tone};

pub struct ProfileTasks {
    screen: Arc<Screen>,
    config: Config,
    date_format: String,
    limit: usize,
    start: Instant,
    state: Mutex<ProfileState>,
}

struct ProfileState {
    /// A task lasts until the next one starts.
    tasks: IndexMap<TaskInstance, (TaskInfo, Duration)>,
    current: Option<TaskInstance>,
    last_mark: Instant,
}

impl ProfileTasks {
    pub fn new(screen: Arc<Screen>, config: &Config) -> Result<Self> {
        let refusal = |message: String| Diagnostic::new(message).with_kind(DiagnosticKind::Options);
        let date_format = match config.text(&PROFILE_TASKS_DATETIME_FORMAT).unwrap_or_default() {
            "iso8601" => "%Y-%m-%dT%H:%M:%S%.6f".into(),
            format => format.replace("%f", "%6f"),
        };
        write!(String::new(), "{}", chrono::Local::now().format(&date_format)).map_err(|_| {
            refusal(format!("The datetime_format of profile_tasks, '{date_format}', is no strftime format."))
        })?;
        let limit = match config.text(&PROFILE_TASKS_OUTPUT_LIMIT).unwrap_or_default() {
            "all" => usize::MAX,
            text => text.parse().map_err(|_| {
                refusal(format!("The task_output_limit of profile_tasks must be a number or 'all', not '{text}'."))
            })?,
        };
        let start = Instant::now();
        let state = ProfileState { tasks: IndexMap::new(), current: None, last_mark: start }.into();
        Ok(Self { screen, config: config.clone(), date_format, limit, start, state })
    }

    /// Ends the current task, and gives the line that says so.
    fn mark(&self, state: &mut ProfileState) -> String {
        let length = std::mem::replace(&mut state.last_mark, Instant::now()).elapsed();
        if let Some((_, total)) = state.current.take().and_then(|id| state.tasks.get_mut(&id)) {
            *total += length;
        }
        let date = chrono::Local::now().format(&self.date_format);
        let line = format!("{date} ({})       {} ", clock(length), clock(self.start.elapsed()));
        format!("{line}{} ", "*".repeat(self.screen.width().saturating_sub(line.chars().count()).max(3)))
    }

    fn summarize(&self, state: &mut ProfileState) {
        let width = self.screen.width();
        self.screen.banner("TASKS RECAP");
        self.screen.say(Tone::Plain, &format!("{}\n{} ", self.mark(state), "=".repeat(width)));
        let mut tasks: Vec<_> = state.tasks.values().collect();
        match self.config.text(&PROFILE_TASKS_SORT_ORDER) {
            Some("descending") => tasks.sort_by_key(|(_, length)| std::cmp::Reverse(*length)),
            Some("ascending") => tasks.sort_by_key(|(_, length)| *length),
            _ => {}
        }
        for (task, length) in tasks.into_iter().take(self.limit) {
            let (title, time) = (format!("{} ", task.title), format!(" {:.2}s", length.as_secs_f64()));
            self.screen.say(Tone::Plain, &format!("{title:-<0$}{time:->9}", width - 9));
            if let Some(origin) = task.origin()
                && verbosity() >= 2
            {
                self.screen.say(Tone::Plain, &format!("{:-<width$}", origin.file_and_line() + " "));
            }
        }
    }
}

fn clock(length: Duration) -> String {
    let seconds = length.as_secs();
    format!("{}:{:02}:{:02}.{:03}", seconds / 3600, seconds / 60 % 60, seconds % 60, length.subsec_millis())
}

impl EventListener for ProfileTasks {
    fn observe(&self, event: &Event) {
        match *event {
            Event::TaskStarted(task) => {
                let mut state = self.state.lock();
                let line = self.mark(&mut state);
                if !self.config.flag(&PROFILE_TASKS_SUMMARY_ONLY) {
                    self.screen.say(Tone::Plain, &line);
                }
                state.current = Some(task.instance());
                state.tasks.entry(task.instance()).or_insert_with(|| (task.clone(), Duration::ZERO));
            }
            Event::Recap(_) => self.summarize(&mut self.state.lock()),
            _ => {}
        }
    }
}

pub struct TimerReport(pub Arc<Screen>, pub Instant);

impl EventListener for TimerReport {
    fn observe(&self, event: &Event) {
        if let Event::Recap(_) = event {
            let all = self.1.elapsed().as_secs();
            let (days, hours, minutes, seconds) = (all / 86400, all / 3600 % 24, all / 60 % 60, all % 60);
            self.0.banner("PLAYBOOK RECAP");
            let line =
                format!("Playbook run took {days} days, {hours} hours, {minutes} minutes, {seconds} seconds\n\r");
            self.0.say(Tone::Plain, &line);
        }
    }
}
