//! The flags that say how a run is reported, and a run with the reports that they choose.

use std::sync::Arc;

use base::config::settings::output::{MASK_SECRETS, STATUS_LINE};
use base::diagnostic::{Result, secrets};
use clap::Args;
use engine::executor::{EventListener, Run, RunOptions, Verdict};
use engine::vars::Store;

use super::drift::Drift;
use super::running::drive;
use super::{CommandContext, CommandStatus, bad_options, exit_status};
use crate::report::{Callbacks, Choice, JsonReport, Screen};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct ReportFlags {
    /// Show each line of a command's output as it comes
    #[arg(long)]
    live: bool,
    /// Print the run as one JSON document, and all else on standard error
    #[arg(long)]
    json: bool,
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
}

impl ReportFlags {
    /// Surrounds a whole command, so that `--json` has its document however that ends.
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
        let reporting = Reporting { flags: self, screen, document };
        let outcome = command(context, &reporting);
        if let Some(document) = &reporting.document {
            document.finish(outcome.as_ref().map_or_else(exit_status, |status| *status), outcome.as_ref().err());
        }
        outcome
    }
}

impl Reporting<'_> {
    /// For a command that only lists or checks.
    pub fn refuse_without_run(&self) -> Result<()> {
        let ReportFlags { json, live, fail_on_change, .. } = *self.flags;
        let flags = [(json, "--json"), (live, "--live"), (fail_on_change, "--fail-on-change")];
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
        let options = RunOptions { live: self.flags.live, ..options };
        let status = drive(store, &self.screen, &reports, options, |run| work(run, &callbacks))?;
        if self.flags.fail_on_change { drift.conclude(status, store) } else { Ok(status) }
    }
}
