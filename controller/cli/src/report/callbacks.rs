//! Chooses a run's reports by the names of Ansible's callbacks.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use base::config::Config;
use base::config::settings::output::*;
use base::diagnostic::{Result, deprecate, deprecation, secrets};
use engine::executor::{Event, EventListener};
use engine::vars::Store;
use parking_lot::Mutex;

use super::default::DefaultReport;
use super::dump::Layout;
use super::files::Tree;
use super::job_events::JobEvents;
use super::junit::Junit;
use super::minimal::MinimalReport;
use super::oneline::OnelineReport;
use super::profile::{ProfileTasks, TimerReport};
use super::python::{self, CallbackPlugin, Found, native_name};
use super::status::StatusReport;
use super::{JsonReport, Screen, Tone};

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
    store: Arc<Store>,
    choice: Choice,
    is_for_runner: bool,
    stdout: Option<Arc<StdoutReport>>,
    /// `stdout`, inside ansible-runner's job events where those are asked for.
    printer: Option<Box<dyn EventListener + Send>>,
    /// Known once the first playbook is loaded, since its roles may bring callbacks.
    others: OnceLock<OtherReports>,
}

#[derive(Default)]
struct OtherReports {
    status: Option<StatusReport>,
    beside: Vec<Box<dyn EventListener + Send>>,
    /// With a plugin among the reports, one event passes all of them before the next begins.
    turn: Option<Mutex<()>>,
}

/// The report on standard output. If that is a plugin and the plugin is lost, errand's own takes over.
struct StdoutReport {
    name: String,
    native: Box<dyn EventListener + Send>,
    plugin: OnceLock<CallbackPlugin>,
}

impl EventListener for StdoutReport {
    fn observe(&self, event: &Event) {
        self.plugin.get().into_iter().for_each(|plugin| plugin.observe(event));
        if self.plugin.get().is_none_or(CallbackPlugin::is_lost) {
            self.native.observe(event);
        }
    }

    fn stop_status(&self) -> Option<u8> {
        self.plugin.get()?.stop_status()
    }
}

impl Choice {
    fn follows_settings(&self, config: &Config) -> bool {
        !self.is_ad_hoc || config.flag(&DEFAULT_LOAD_CALLBACK_PLUGINS)
    }
}

impl Callbacks {
    pub fn choose(screen: &Arc<Screen>, store: &Arc<Store>, choice: Choice) -> Self {
        let config = store.config();
        let configured = config.text(&DEFAULT_STDOUT_CALLBACK);
        let configured = configured.filter(|name| choice.follows_settings(config) && !matches!(*name, "" | "default"));
        // ansible-runner puts its own callback in front of the user's.
        let is_for_runner = configured == Some("awx_display");
        let original = std::env::var("ORIGINAL_STDOUT_CALLBACK").ok().filter(|name| name != "awx_display");
        let name = if is_for_runner { original.as_deref() } else { configured };
        let by_default = if choice.is_ad_hoc { "minimal" } else { "default" };
        let name = if choice.one_line { "oneline" } else { name.unwrap_or(by_default) };
        let stdout = (!choice.is_document).then(|| {
            let native = for_stdout(native_name(name).unwrap_or(by_default), screen, config, choice.check);
            Arc::new(StdoutReport { name: name.into(), native, plugin: OnceLock::new() })
        });
        let printer = stdout.clone().map(|stdout| match std::env::var_os("AWX_ISOLATED_DATA_DIR") {
            Some(folder) if is_for_runner => {
                Box::new(JobEvents::new(screen.clone(), config, folder.into(), Box::new(stdout)))
            }
            _ => Box::new(stdout) as Box<dyn EventListener + Send>,
        });
        let (screen, store) = (screen.clone(), store.clone());
        Self { screen, store, choice, is_for_runner, stdout, printer, others: OnceLock::new() }
    }

    /// Starts the plugins and the reports beside standard output, the first time that it is called.
    pub fn start(&self) -> Result<()> {
        if self.others.get().is_some() {
            return Ok(());
        }
        let (screen, store, config) = (&self.screen, &self.store, self.store.config());
        let workers = &store.inputs.workers;
        let chosen = if self.choice.follows_settings(config) { python::beside(workers, config)? } else { Vec::new() };
        let mut has_plugin = false;
        if let Some(stdout) = &self.stdout
            && let Found::Plugin(file) = python::for_stdout(workers, &stdout.name)?
            && let Some(plugin) = CallbackPlugin::start(file, true, screen, store)?
        {
            has_plugin = stdout.plugin.set(plugin).is_ok();
        }
        let (mut others, mut tree) = (OtherReports::default(), self.choice.tree.clone());
        for found in chosen {
            match found {
                Found::Native("junit") => others.beside.push(Box::new(Junit::new(config))),
                Found::Native("profile_tasks") => {
                    others.beside.push(Box::new(ProfileTasks::new(screen.clone(), config)?))
                }
                Found::Native("timer") => others.beside.push(Box::new(TimerReport(screen.clone(), Instant::now()))),
                Found::Native("tree") => tree = tree.or(config.text(&TREE_DIRECTORY).map(PathBuf::from)),
                // As in Ansible, only stdout_callback chooses among the rest.
                Found::Native(_) => {}
                Found::Plugin(file) => {
                    if let Some(plugin) = CallbackPlugin::start(file, false, screen, store)? {
                        has_plugin = true;
                        others.beside.push(Box::new(plugin));
                    }
                }
            }
        }
        let is_oneline = self.stdout.as_ref().is_some_and(|stdout| native_name(&stdout.name) == Some("oneline"));
        for (name, _) in [("oneline", is_oneline), ("tree", tree.is_some())].iter().filter(|(_, is_used)| *is_used) {
            let advice =
                format!("Use another callback plugin, or vendor and/or move the {name} callback to a collection.");
            deprecate(deprecation(format!("{name} has been deprecated. {advice}"), "2.23"));
        }
        others.beside.extend(tree.map(|folder| Box::new(Tree(folder)) as Box<dyn EventListener + Send>));
        // A plugin writes to the terminal itself, and would write into the status line.
        let shows_status = config.flag(&STATUS_LINE) && screen.is_interactive() && !self.is_for_runner && !has_plugin;
        others.status = shows_status.then(StatusReport::start);
        others.turn = has_plugin.then(Mutex::default);
        _ = self.others.set(others);
        Ok(())
    }
}

fn for_stdout(name: &str, screen: &Arc<Screen>, config: &Config, check: bool) -> Box<dyn EventListener + Send> {
    let (layout, screen) = (Layout::new(config, name == "yaml", screen.width()), screen.clone());
    match name {
        "minimal" => Box::new(MinimalReport::new(screen, config, layout)),
        "oneline" => Box::new(OnelineReport(screen)),
        "json" => Box::new(JsonReport::new(screen, config, false)),
        _ => Box::new(DefaultReport::new(screen, config, layout, check)),
    }
}

impl EventListener for Callbacks {
    fn wants_details(&self) -> bool {
        self.others.get().is_some_and(|others| others.turn.is_some())
    }

    fn stop_status(&self) -> Option<u8> {
        let beside = self.others.get().filter(|others| others.turn.is_some())?.beside.iter();
        self.stdout.iter().map(|it| it.stop_status()).chain(beside.map(|it| it.stop_status())).flatten().next()
    }

    fn observe(&self, event: &Event) {
        let others = self.others.get();
        // These two come while another event may be stuck in a plugin.
        let is_last_word = matches!(event, Event::CutShort(_) | Event::Abandoned { .. });
        let _turn = others.and_then(|others| others.turn.as_ref()).filter(|_| !is_last_word).map(Mutex::lock);
        others.iter().flat_map(|others| &others.status).for_each(|status| status.observe(event));
        for report in self.printer.iter().chain(others.iter().flat_map(|others| &others.beside)) {
            report.observe(event);
        }
        // These are the same under every callback.
        match *event {
            Event::Message(text) => self.screen.say(Tone::Plain, text),
            Event::Verbose(text) if base::diagnostic::verbosity() >= 2 => self.screen.verbose(text),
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
