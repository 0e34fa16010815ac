//! What `playbook` and `adhoc` share: their flags, and the run itself.

use std::sync::Arc;

use clap::Args;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::access::AccessFlags;
use super::content::ModulePath;
use super::{Setup, Status};
use crate::config::Config;
use crate::config::settings::base::DEFAULT_FORKS;
use crate::config::settings::connection::EXEC_MODE;
use crate::config::settings::output::DIFF_ALWAYS;
use crate::diagnostic::{Context, Diagnostic, Result, verbosity};
use crate::engine::{Event, Interrupt, Observer, Options, Run, Verdict};
use crate::inventory::Slice;
use crate::playbook::TagFilter;
use crate::report::Screen;
use crate::scratch::INTERRUPTED;
use crate::session::Sessions;
use crate::value::{Map, Value};
use crate::vars::Store;

#[derive(Args)]
pub struct RunFlags {
    /// Change nothing, and report what would change
    #[arg(short = 'C', long)]
    check: bool,
    /// Show how files and settings differ
    #[arg(short = 'D', long)]
    diff: bool,
    /// How many hosts to work on at once [default: up to 64]
    #[arg(short, long, value_parser = clap::value_parser!(i64).range(1..))]
    forks: Option<i64>,
    /// Only the Kth of N stable shares of the hosts
    #[arg(long, value_name = "K/N")]
    slice: Option<Slice>,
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
        self.forks.inspect(|forks| config.set(&DEFAULT_FORKS, *forks));
        self.exec_mode.as_ref().inspect(|mode| config.set(&EXEC_MODE, *mode));
        if self.diff {
            config.set(&DIFF_ALWAYS, true);
        }
    }

    pub fn slice(&self) -> Slice {
        self.slice.unwrap_or_default()
    }

    pub fn options(&self, config: &Config) -> Options {
        Options { check: self.check, slice: self.slice(), diff: config.flag(&DIFF_ALWAYS), ..Options::default() }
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

pub fn announce_config(setup: &Setup) {
    if verbosity() > 0 {
        let using = setup.config.file().map(|file| format!("Using {} as config file", file.display()));
        setup.screen.verbose(using.as_deref().unwrap_or("No config file found; using defaults"));
    }
}

/// Stops the run once nobody reads its output.
struct Watchful<'a> {
    reports: &'a [&'a dyn Observer],
    screen: &'a Screen,
    interrupt: &'a Interrupt,
}

impl Observer for Watchful<'_> {
    fn observe(&self, event: &Event) {
        self.reports.iter().for_each(|report| report.observe(event));
        if self.screen.is_closed() {
            self.interrupt.raise();
        }
    }
}

/// Gives `work` a run, ends it on Ctrl-C, and closes every connection afterwards.
pub fn drive(
    store: &Arc<Store>,
    screen: &Screen,
    reports: &[&dyn Observer],
    options: Options,
    work: impl FnOnce(&Run) -> Result<Verdict>,
) -> Result<Status> {
    crate::open_files::raise_limit();
    let (sessions, interrupt) = (Sessions::new(store.config()), Interrupt::default());
    let watched = [SIGINT, SIGTERM].into_iter().chain((!crate::scratch::ignores_hangups()).then_some(SIGHUP));
    let mut signals = signal_hook::iterator::Signals::new(watched).context(|| "Unable to watch for Ctrl-C")?;
    let watch = CloseOnDrop(signals.handle());
    let observer = Watchful { reports, screen, interrupt: &interrupt };
    let run = Run::new(store.clone(), &sessions, &observer, &interrupt, options);
    let verdict = std::thread::scope(|scope| {
        let _watch = watch;
        scope.spawn(|| {
            for _ in signals.forever() {
                // A second Ctrl-C waits for nothing. The runners clean up when their streams close.
                if interrupt.is_raised() {
                    run.report_cut_short();
                    observer.observe(&Event::Abandoned { exit_code: INTERRUPTED });
                    std::process::exit(INTERRUPTED.into());
                }
                interrupt.raise();
                sessions.interrupt();
            }
        });
        let verdict = work(&run).inspect_err(|_| run.report_cut_short());
        sessions.close_all();
        verdict
    });
    Ok(match verdict? {
        Verdict::Ok => 0,
        Verdict::Failed => 2,
        Verdict::Unreachable => 4,
        Verdict::Interrupted if screen.is_closed() => 128 + libc::SIGPIPE as Status,
        Verdict::Interrupted => {
            screen.error(&Diagnostic::new("User interrupted execution"), true);
            INTERRUPTED
        }
    })
}

struct CloseOnDrop(signal_hook::iterator::Handle);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
    }
}
