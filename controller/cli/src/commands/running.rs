//! What `playbook` and `adhoc` share: their flags, and the run itself.

use std::sync::Arc;

use base::config::Config;
use base::config::settings::base::DEFAULT_FORKS;
use base::config::settings::connection::{EXEC_MODE, LOCK};
use base::config::settings::output::DIFF_ALWAYS;
use base::diagnostic::{Diagnostic, Result, verbosity};
use base::scratch::INTERRUPTED;
use base::value::{Map, Value};
use clap::Args;
use engine::executor::{Event, EventListener, Interrupt, Run, RunOptions, Verdict};
use engine::inventory::Slice;
use engine::playbook::TagFilter;
use engine::vars::Store;
use transport::session::Sessions;

use super::access::AccessFlags;
use super::content::ModulePath;
use super::stopping::SignalWatcher;
use super::{CommandContext, CommandStatus};
use crate::report::Screen;

#[derive(Args)]
pub struct RunFlags {
    /// Change nothing, and report what would change
    #[arg(short = 'C', long)]
    check: bool,
    /// Show how files and settings differ
    #[arg(short = 'D', long)]
    diff: bool,
    /// How many hosts to change at once [default: 5]
    #[arg(short, long, value_parser = clap::value_parser!(i64).range(1..))]
    forks: Option<i64>,
    /// Only the Kth of N stable shares of the hosts
    #[arg(long, value_name = "K/N")]
    slice: Option<Slice>,
    /// Keep other runs with --lock off the hosts, and wait this long for one that is there [default: 0]
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, require_equals = true, default_missing_value = "0")]
    lock: Option<u32>,
    /// List the hosts that match, and run nothing
    #[arg(long)]
    pub list_hosts: bool,
    #[command(flatten)]
    modules: ModulePath,
    /// How modules run on a host [default: resident]
    #[arg(long, help_heading = "Connection", value_name = "MODE", value_parser = ["resident", "oneshot", "shell"])]
    exec_mode: Option<String>,
    #[command(flatten)]
    pub access: AccessFlags,
}

impl RunFlags {
    pub fn apply(&self, config: &mut Config) {
        self.modules.apply(config);
        self.access.apply(config);
        if let Some(forks) = self.forks {
            config.set(&DEFAULT_FORKS, forks);
        }
        if let Some(mode) = &self.exec_mode {
            config.set(&EXEC_MODE, mode);
        }
        if let Some(seconds) = self.lock {
            config.set(&LOCK, i64::from(seconds));
        }
        if self.diff {
            config.set(&DIFF_ALWAYS, true);
        }
    }

    pub fn slice(&self) -> Slice {
        self.slice.unwrap_or_default()
    }

    pub fn options(&self, config: &Config) -> RunOptions {
        RunOptions { check: self.check, slice: self.slice(), diff: config.flag(&DIFF_ALWAYS), ..RunOptions::default() }
    }

    /// Their share of `ansible.context.CLIARGS`.
    pub fn command_line(&self, config: &Config) -> Map {
        self.access
            .command_line(config)
            .with("check", self.check)
            .with("diff", config.flag(&DIFF_ALWAYS))
            .with("forks", config.value(&DEFAULT_FORKS).clone())
            .with("listhosts", self.list_hosts)
            .with("module_path", Some(self.modules.folders()).filter(|folders| !folders.is_empty()))
    }

    pub fn run_vars(&self, config: &Config) -> Map {
        let tags = TagFilter::new(config);
        Map::new()
            .with("ansible_check_mode", self.check)
            .with("ansible_diff_mode", config.flag(&DIFF_ALWAYS))
            .with("ansible_forks", config.value(&DEFAULT_FORKS).clone())
            .with("ansible_run_tags", Value::from_iter(tags.run))
            .with("ansible_skip_tags", Value::from_iter(tags.skip))
    }
}

pub fn announce_config(context: &CommandContext) {
    if verbosity() > 0 {
        announce(&context.config, &context.screen);
    }
}

pub fn announce(config: &Config, screen: &Screen) {
    if verbosity() >= 2 {
        screen.verbose(&super::version::text(config));
    }
    let using = config.file().map(|file| format!("Using {} as config file", file.display()));
    screen.verbose(using.as_deref().unwrap_or("No config file found; using defaults"));
}

/// Gives `work` a run, ends it on Ctrl-C, and closes every connection afterwards.
pub fn drive(
    store: &Arc<Store>,
    screen: &Screen,
    reports: &[&dyn EventListener],
    options: RunOptions,
    work: impl FnOnce(&Run) -> Result<Verdict>,
) -> Result<CommandStatus> {
    base::open_files::raise_limit();
    let interrupt = Interrupt::default();
    let sessions = Sessions::new(store.config(), interrupt.flag());
    let watch = SignalWatcher::new(reports, screen, &interrupt);
    let run = Run::new(store.clone(), &sessions, &watch, &interrupt, options);
    let verdict = watch.during(&run, || {
        let verdict = work(&run).inspect_err(|_| run.report_cut_short());
        run.discard_idle_records();
        sessions.close_all();
        let closed = store.close();
        run.emit(Event::RunEnded);
        verdict.and_then(|verdict| if verdict == Verdict::Interrupted { Ok(verdict) } else { closed.map(|()| verdict) })
    })?;
    let verdict = verdict?;
    if let Some(status) = watch.stop_status() {
        return Ok(status);
    }
    Ok(match verdict {
        Verdict::Ok => 0,
        Verdict::Failed => 2,
        Verdict::Unreachable => 4,
        Verdict::Interrupted if screen.is_closed() => {
            let report = Diagnostic::new("The run was stopped, because its standard output was closed.");
            screen.error(
                &report.hint("No further task was started. To cut the output short, write it to a file first."),
                true,
            );
            128 + libc::SIGPIPE as CommandStatus
        }
        Verdict::Interrupted => {
            screen.error(&Diagnostic::new("User interrupted execution"), true);
            INTERRUPTED
        }
    })
}
