//! `errand bench`: what reaching the user's own hosts costs, and what a task costs in each execution mode.
//!
//! It runs a generated play (`plan.rs`), records each task's timing (`measurements.rs`), and prints the figures
//! (`summary.rs`).

mod measurements;
mod plan;
mod summary;

use base::config::settings::base::DEFAULT_FORKS;
use base::diagnostic::{Diagnostic, Result};
use base::value::Map;
use clap::Args;
use engine::executor::{RunOptions, run_plays};
use engine::playbook::{Files, Play};
use measurements::Recorder;

use super::access::AccessFlags;
use super::content::{ContentFlags, select_or_refuse};
use super::running::drive;
use super::{CommandContext, CommandStatus, working_folder};
use crate::report::Tone;

#[derive(Args)]
pub struct BenchFlags {
    /// The hosts to measure
    pattern: String,
    /// How many tasks to time in each mode
    #[arg(long, default_value_t = 20, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    samples: u16,
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
    /// How many hosts to measure at once
    #[arg(short, long, default_value_t = 5, value_parser = clap::value_parser!(i64).range(1..))]
    forks: i64,
    #[command(flatten)]
    content: ContentFlags,
    #[command(flatten)]
    access: AccessFlags,
}

pub fn run(flags: &BenchFlags, context: CommandContext) -> Result<CommandStatus> {
    let CommandContext { mut config, screen } = context;
    flags.content.verbosity.apply(&config);
    flags.access.apply(&mut config);
    flags.access.read_passwords(&mut config)?;
    config.set(&DEFAULT_FORKS, flags.forks);
    // These beat every other variable. The cache would stay on the host, and look-ahead would merge the samples.
    let run_vars = Map::new().with("errand_runner_cache", false).with("errand_look_ahead", false);
    let store = flags.content.open(config, run_vars, Map::new(), false, Default::default())?;
    let hosts = select_or_refuse(&store, &flags.pattern)?;
    if hosts.is_empty() {
        return Err(Diagnostic::new("There are no hosts to measure.").hint("Name an inventory with -i."));
    }
    let dir = super::adhoc::playbook_dir(None, store.config()).map_or_else(working_folder, Ok)?;
    let play = plan::play(&flags.pattern, flags.samples.into())?;
    let play = Play::ad_hoc(&play, &dir, &Files::new(store.clone()))?;
    let recorder = Recorder::new(&hosts);
    let options = RunOptions { check: true, timed: true, ..RunOptions::default() };
    let status = drive(&store, &screen, &[&recorder], options, |run| run_plays(run, &[play]))?;
    let measurements = recorder.into_measurements();
    screen.say(Tone::Plain, &if flags.json { summary::json(&measurements) } else { summary::table(&measurements) });
    Ok(if status == 0 && measurements.values().any(|host| host.has_failed) { 2 } else { status })
}
