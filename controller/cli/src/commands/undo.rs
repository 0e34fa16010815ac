//! `errand undo`.

use std::path::{Path, PathBuf};

use base::diagnostic::{Diagnostic, Result};
use base::value::Map;
use clap::Args;
use engine::executor::{Event, UndoMode, undo};
use engine::playbook::{Files, Play};
use engine::vars::Reading;

use super::adhoc::playbook_dir;
use super::content::{ContentFlags, select_or_refuse};
use super::reporting::{ReportFlags, Reporting};
use super::running::{RunFlags, announce_config};
use super::{CommandContext, CommandStatus, bad_options, working_folder};
use crate::report::Choice;

#[derive(Args)]
#[command(mut_arg("list_hosts", |flag| flag.hide(true)))]
pub struct UndoFlags {
    /// The hosts to take a run back on
    pattern: String,
    /// Show the recorded runs, and change nothing
    #[arg(long, conflicts_with_all = ["forget", "force"])]
    list: bool,
    /// The run to take back or forget [default: the last, or with --forget all]
    #[arg(long = "run", value_name = "ID")]
    run_id: Option<String>,
    /// Also overwrite what has changed since the run
    #[arg(long, conflicts_with = "forget")]
    force: bool,
    /// Remove the records, and take nothing back
    #[arg(long)]
    forget: bool,
    /// Where group_vars and host_vars are found, beside the inventory's [default: the working folder]
    #[arg(long, value_name = "DIR")]
    pub playbook_dir: Option<PathBuf>,
    #[command(flatten)]
    content: ContentFlags,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    report: ReportFlags,
}

pub fn run(flags: &UndoFlags, context: CommandContext) -> Result<CommandStatus> {
    flags.report.around(context, |context, reporting| run_reported(flags, context, reporting))
}

fn run_reported(flags: &UndoFlags, mut context: CommandContext, reporting: &Reporting) -> Result<CommandStatus> {
    if flags.run.list_hosts {
        return Err(bad_options("undo has no --list-hosts.").hint("`errand adhoc PATTERN --list-hosts` shows them."));
    }
    flags.content.verbosity.apply(&context.config);
    flags.run.apply(&mut context.config);
    announce_config(&context);
    let mut config = context.config;
    flags.run.access.read_passwords(&mut config)?;
    let dir = playbook_dir(flags.playbook_dir.as_ref(), &config).map_or_else(working_folder, Ok)?;
    let reading = Reading { playbook_dirs: vec![dir.clone()], ..Reading::default() };
    let (options, run_vars) = (flags.run.options(&config), flags.run.run_vars(&config));
    let command_line = flags.run.command_line(&config).with("args", &flags.pattern);
    let store = flags.content.open(config, run_vars, command_line, false, reading)?;
    if select_or_refuse(&store, &flags.pattern)?.is_empty() {
        return Err(Diagnostic::new("No hosts matched, so nothing was taken back.").hint("Name an inventory with -i."));
    }
    let play = Map::new().with("name", "Undo").with("hosts", &flags.pattern).with("strategy", "linear");
    let plays = &[Play::ad_hoc(&play, &dir, &Files::new(store.clone()))?];
    let mode = match (flags.list, flags.forget) {
        (true, _) => UndoMode::List,
        (_, true) => UndoMode::Forget,
        _ => UndoMode::TakeBack { force: flags.force },
    };
    reporting.run(&store, Choice::default(), &[], options, |run, callbacks| {
        callbacks.start()?;
        run.emit(Event::PlaybookStarted { name: "undo", path: Path::new("undo"), plays });
        undo(run, &plays[0], mode, flags.run_id.as_deref())
    })
}
