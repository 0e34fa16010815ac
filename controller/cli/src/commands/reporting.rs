//! The flags that say how a run is reported, and a run with the reports that they choose.

use std::path::PathBuf;
use std::sync::Arc;

use base::config::settings::output::{MASK_SECRETS, STATUS_LINE};
use base::diagnostic::{Result, secrets};
use clap::Args;
use engine::executor::{EventListener, Run, RunOptions, Verdict};
use engine::vars::Store;

use super::drift::Drift;
use super::running::drive;
use super::{CommandContext, CommandStatus, bad_options, exit_status};
use crate::report::{Callbacks, Choice, Documents, JsonReport, Screen};

#[derive(Args, Default)]
#[command(next_help_heading = "Output")]
pub struct ReportFlags {
    /// Show each line of a command's output as it comes
    #[arg(long)]
    live: bool,
    /// Print the run as one JSON document, and all else on standard error
    #[arg(long)]
    json: bool,
    /// Write the run as one page, FILE.html, or as a summary for a pull request, FILE.md
    #[arg(long, value_name = "FILE")]
    report: Vec<PathBuf>,
    /// Exit with 6 if nothing failed and something changed, or would change, and with 5 if no host or task matched
    #[arg(long)]
    fail_on_change: bool,
    /// Hide what came from the vault in all output
    #[arg(long)]
    mask_secrets: bool,
    /// Show no status line on a terminal
    #[arg(long)]
    no_status_line: bool,
}

pub struct Reporting<'a> {
    flags: &'a ReportFlags,
    screen: Arc<Screen>,
    document: Option<JsonReport>,
    files: Option<Documents>,
}

impl ReportFlags {
    /// Surrounds a whole command, so that `--json` and `--report` have their documents however that ends.
    pub fn around(
        &self,
        mut context: CommandContext,
        command: impl FnOnce(CommandContext, &Reporting) -> Result<CommandStatus>,
    ) -> Result<CommandStatus> {
        if self.mask_secrets || context.config.flag(&MASK_SECRETS) {
            secrets::start_masking();
        }
        if self.no_status_line {
            context.config.set(&STATUS_LINE, false);
        }
        let screen = context.screen.clone();
        if self.json {
            screen.reserve_stdout();
        }
        let document = self.json.then(|| JsonReport::new(screen.clone(), &context.config, true));
        let mut reporting = Reporting { flags: self, screen: screen.clone(), document, files: None };
        let outcome = Documents::new(&self.report, screen, &context.config).and_then(|files| {
            reporting.files = files;
            command(context, &reporting)
        });
        let (status, error) = (outcome.as_ref().map_or_else(exit_status, |status| *status), outcome.as_ref().err());
        reporting.files.iter().for_each(|files| files.finish(status, error));
        reporting.document.iter().for_each(|document| document.finish(status, error));
        outcome
    }
}

impl Reporting<'_> {
    /// For a command that only lists or checks.
    pub fn refuse_without_run(&self) -> Result<()> {
        let ReportFlags { json, live, fail_on_change, .. } = *self.flags;
        let has_files = self.files.is_some();
        let flags = [(json, "--json"), (live, "--live"), (fail_on_change, "--fail-on-change"), (has_files, "--report")];
        let Some((_, flag)) = flags.iter().find(|(is_given, _)| *is_given) else { return Ok(()) };
        Err(bad_options(format!("{flag} reports a run, and with --syntax-check or a listing there is none.")))
    }

    pub fn run(
        &self,
        store: &Arc<Store>,
        choice: Choice,
        others: &[&dyn EventListener],
        options: RunOptions,
        work: impl FnOnce(&Run, &Callbacks) -> Result<Verdict>,
    ) -> Result<CommandStatus> {
        let choice = Choice { check: options.check, is_document: self.flags.json, ..choice };
        let (callbacks, drift) = (Callbacks::choose(&self.screen, store, choice), Drift::default());
        let mut reports: Vec<&dyn EventListener> = vec![&callbacks];
        reports.extend(others);
        reports.extend(self.document.iter().map(|document| document as &dyn EventListener));
        reports.extend(self.flags.fail_on_change.then_some(&drift as &dyn EventListener));
        if let Some(files) = &self.files {
            files.note_check_mode(options.check);
            reports.push(files);
        }
        let options = RunOptions { live: self.flags.live, timed: options.timed || self.files.is_some(), ..options };
        let status = drive(store, &self.screen, &reports, options, |run| work(run, &callbacks))?;
        if self.flags.fail_on_change { drift.conclude(status, store) } else { Ok(status) }
    }
}
