//! Chooses a run's reports by the names of Ansible's callbacks.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use base::config::Config;
use base::config::settings::output::*;
use base::diagnostic::{Diagnostic, Result, secrets, warn};
use engine::executor::{Event, EventListener};

use super::default::DefaultReport;
use super::dump::Layout;
use super::files::Tree;
use super::job_events::JobEvents;
use super::junit::Junit;
use super::minimal::MinimalReport;
use super::oneline::OnelineReport;
use super::profile::{ProfileTasks, TimerReport};
use super::status::StatusReport;
use super::{JsonReport, Screen, Tone};

const FOR_STDOUT: [&str; 5] = ["default", "minimal", "oneline", "json", "yaml"];
const BESIDE_STDOUT: [&str; 4] = ["junit", "profile_tasks", "timer", "tree"];

/// What the command line says of the reports.
#[derive(Default)]
pub struct Choice {
    pub is_ad_hoc: bool,
    pub one_line: bool,
    pub tree: Option<PathBuf>,
    pub check: bool,
    /// `--json` takes the place of the stdout callback.
    pub is_document: bool,
}

pub struct Callbacks {
    screen: Arc<Screen>,
    reports: Vec<Box<dyn EventListener>>,
}

fn short_name(name: &str) -> &str {
    let collections = ["ansible.builtin.", "ansible.legacy.", "ansible.posix.", "community.general."];
    collections.iter().find_map(|collection| name.strip_prefix(collection)).unwrap_or(name)
}

impl Callbacks {
    pub fn choose(screen: &Arc<Screen>, config: &Config, choice: &Choice) -> Result<Self> {
        let follows_settings = !choice.is_ad_hoc || config.flag(&DEFAULT_LOAD_CALLBACK_PLUGINS);
        let configured =
            config.text(&DEFAULT_STDOUT_CALLBACK).filter(|name| follows_settings && !matches!(*name, "" | "default"));
        // ansible-runner puts its own callback in front of the user's.
        let is_for_runner = configured == Some("awx_display");
        let original = std::env::var("ORIGINAL_STDOUT_CALLBACK").ok().filter(|name| name != "awx_display");
        let name = if is_for_runner { original.as_deref() } else { configured };
        let name = if choice.one_line {
            "oneline"
        } else {
            name.unwrap_or(if choice.is_ad_hoc { "minimal" } else { "default" })
        };
        let mut reports: Vec<Box<dyn EventListener>> = Vec::new();
        if config.flag(&STATUS_LINE) && screen.is_interactive() && !is_for_runner {
            reports.push(Box::new(StatusReport::start()));
        }
        if !choice.is_document {
            let printer = for_stdout(name, screen, config, choice.check);
            reports.push(match std::env::var_os("AWX_ISOLATED_DATA_DIR") {
                Some(folder) if is_for_runner => {
                    Box::new(JobEvents::new(screen.clone(), config, folder.into(), printer))
                }
                _ => printer,
            });
        }
        let mut tree = choice.tree.clone();
        let mut seen = std::collections::HashSet::new();
        for name in config.list(&CALLBACKS_ENABLED).filter(|name| follows_settings && seen.insert(short_name(name))) {
            match short_name(name) {
                "junit" => reports.push(Box::new(Junit::new(config))),
                "profile_tasks" => reports.push(Box::new(ProfileTasks::new(screen.clone(), config)?)),
                "timer" => reports.push(Box::new(TimerReport(screen.clone(), Instant::now()))),
                "tree" => tree = tree.or(config.text(&TREE_DIRECTORY).map(PathBuf::from)),
                // As in Ansible, only stdout_callback chooses among these.
                short if FOR_STDOUT.contains(&short) => {}
                _ => warn(
                    Diagnostic::new(format!("Skipping callback plugin '{name}', which errand does not have."))
                        .hint(format!("callbacks_enabled takes {}.", BESIDE_STDOUT.join(", "))),
                ),
            }
        }
        reports.extend(tree.map(|folder| Box::new(Tree(folder)) as Box<dyn EventListener>));
        Ok(Self { screen: screen.clone(), reports })
    }
}

fn for_stdout(name: &str, screen: &Arc<Screen>, config: &Config, check: bool) -> Box<dyn EventListener + Send> {
    let (short, screen) = (short_name(name), screen.clone());
    if !FOR_STDOUT.contains(&short) {
        let warning = Diagnostic::new(format!("errand has no stdout callback '{name}', and uses the default one."));
        warn(warning.hint(format!("stdout_callback takes {}.", FOR_STDOUT.join(", "))));
    }
    let layout = Layout::new(config, short == "yaml", screen.width());
    match short {
        "minimal" => Box::new(MinimalReport::new(screen, config, layout)),
        "oneline" => Box::new(OnelineReport(screen)),
        "json" => Box::new(JsonReport::new(screen, config, false)),
        _ => Box::new(DefaultReport::new(screen, config, layout, check)),
    }
}

impl EventListener for Callbacks {
    fn observe(&self, event: &Event) {
        for report in &self.reports {
            report.observe(event);
        }
        // These are the same under every callback.
        match *event {
            Event::Message(text) => self.screen.say(Tone::Plain, text),
            Event::Question(text) => self.screen.ask(text),
            Event::Answered(question) => self.screen.banner(question),
            Event::Output { host, is_stderr, line, .. } => {
                let lead = format!("[{host}] {} ", if is_stderr { '!' } else { '|' });
                let line = secrets::hide(line);
                let masked = protocol::passwords::masked(&line);
                self.screen.write_extra(&[(Tone::Debug, &lead), (Tone::Plain, masked.as_deref().unwrap_or(&line))]);
            }
            Event::Explained { host, explanation, .. } => {
                self.screen.write_extra(&[(Tone::Verbose, &format!("explain: [{host}] {explanation}"))]);
            }
            _ => {}
        }
    }
}
