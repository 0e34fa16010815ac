//! `errand test`: checks that a role or playbook is idempotent.
//!
//! It starts containers and runs up to four steps against them: prepare, converge, repeat and verify. The test fails if
//! a step fails, or if the repeat changes anything.

mod container;
mod run;
mod site;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base::config::settings::base::{CACHE_PLUGIN, DEFAULT_FORKS, INVENTORY_ENABLED};
use base::config::settings::connection::DEFAULT_TRANSPORT;
use base::config::settings::output::DIFF_ALWAYS;
use base::diagnostic::{Context, Diagnostic, Result};
use base::value::{Map, Value};
use clap::Args;
use container::{ContainerFlags, Member};
use engine::executor::{ContainerOverride, RunOptions, Verdict, run_plays};
use run::{RunSummary, TestInputs, TestRun};
use signal_hook::consts::{SIGINT, SIGTERM};
use site::Site;

use super::content::{ModulePath, VaultFlags, absolute_source, extra_vars};
use super::playbook::TagFlags;
use super::running::{announce_config, drive};
use super::{CommandContext, CommandStatus, Verbosity};
use crate::report::{Callbacks, Choice, Screen, Tone};

/// The container's name in the inventory.
const HOST: &str = "instance";
const TASK_FAILED: CommandStatus = 2;
const NOT_IDEMPOTENT: CommandStatus = 6;

#[derive(Args)]
pub struct TestFlags {
    /// A playbook, or a role's folder or name
    #[arg(value_name = "ROLE_OR_PLAYBOOK")]
    subject: String,
    /// A playbook to run first, once
    #[arg(long, value_name = "PLAYBOOK")]
    prepare: Option<String>,
    /// A playbook to run last, which checks the outcome
    #[arg(long, value_name = "PLAYBOOK")]
    verify: Option<String>,
    /// Start a container for each host of this inventory, on a network of their own
    #[arg(short, long, conflicts_with = "group")]
    inventory: Vec<String>,
    /// Give those containers a way out, as to a package mirror, and so to your real hosts too
    #[arg(long, requires = "inventory")]
    allow_network: bool,
    /// Put the container in these groups only [default: it takes every play]
    #[arg(short, long, value_name = "GROUPS", value_delimiter = ',')]
    group: Vec<String>,
    /// Run the tasks for localhost on this machine, and not in the container
    #[arg(long)]
    allow_localhost: bool,
    /// Variables that override all others: key=value, JSON, YAML or @FILE
    #[arg(short, long, value_name = "VARS")]
    extra_vars: Vec<String>,
    /// Show how files and settings differ
    #[arg(short = 'D', long)]
    diff: bool,
    #[command(flatten)]
    tags: TagFlags,
    #[command(flatten)]
    modules: ModulePath,
    #[command(flatten)]
    verbosity: Verbosity,
    #[command(flatten)]
    container: ContainerFlags,
    #[command(flatten)]
    vault: VaultFlags,
}

#[derive(Clone, Copy, PartialEq)]
enum TestStep {
    Prepare,
    Converge,
    Repeat,
    Verify,
}

impl TestStep {
    fn title(self) -> &'static str {
        match self {
            Self::Prepare => "prepare",
            Self::Converge => "converge",
            Self::Repeat => "converge again",
            Self::Verify => "verify",
        }
    }
}

pub fn run(flags: &TestFlags, context: CommandContext) -> Result<CommandStatus> {
    let screen = context.screen.clone();
    let has_inventory = !flags.inventory.is_empty();
    let mut site = Site::new(&flags.container, has_inventory)?;
    // Everything is loaded before a container starts, so that a mistake in any file shows at once.
    let test_runs = load(flags, context, &site)?;
    let members = match test_runs.first().filter(|_| has_inventory) {
        Some((_, test_run)) => test_run.members()?,
        None => vec![Member { host: HOST.into(), ..Member::default() }],
    };
    // `drive` answers signals during a run. This notes those that come between two.
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, interrupted.clone()).context(|| "Unable to watch for Ctrl-C")?;
    }
    if has_inventory {
        screen.say(Tone::Plain, &format!("Starting {} containers on the network {}", members.len(), site.name));
        site.make_network(flags.allow_network, flags.allow_localhost)?;
    } else {
        screen.say(Tone::Plain, &format!("Starting {} from {}", site.name, flags.container.image));
    }
    let started = site.start(&members, &interrupted);
    describe(&site, flags, &screen);
    started?;
    if has_inventory {
        test_runs.iter().for_each(|(_, test_run)| test_run.place_hosts(&site.places()));
    }
    let overriding = ContainerOverride {
        containers: Arc::new(site),
        only_host: (flags.group.is_empty() && !has_inventory).then(|| HOST.into()),
        allows_localhost: flags.allow_localhost,
    };
    for (step, test_run) in &test_runs {
        let status = perform(*step, test_run, &overriding, &interrupted, &screen)?;
        if status == TASK_FAILED && has_inventory && !flags.allow_network {
            screen.say(
                Tone::Plain,
                "The containers reach only each other. If a task has to download, give --allow-network.",
            );
        }
        if status != 0 {
            return Ok(status);
        }
    }
    let verified = if flags.verify.is_some() { ", and the verification succeeded" } else { "" };
    screen.say(Tone::Ok, &format!("Passed: the second run changed nothing{verified}."));
    Ok(0)
}

fn describe(site: &Site, flags: &TestFlags, screen: &Screen) {
    let (engine, name, has_inventory) = (site.engine, &site.name, !flags.inventory.is_empty());
    for [host, container, address] in site.places().iter().filter(|_| has_inventory) {
        screen.say(Tone::Plain, &format!("  {host}: {container} at {address}"));
    }
    let removal = match has_inventory {
        true => format!("{engine} rm -f $({engine} ps -aqf network={name}); {engine} network rm {name}"),
        false => format!("{engine} rm -f {name}"),
    };
    if let Some([_, first, _]) = site.places().first().filter(|_| flags.container.keep) {
        screen.say(Tone::Plain, &format!("It is kept. Enter it: {engine} exec -it {first} sh\nRemove it: {removal}"));
    }
}

fn load(flags: &TestFlags, mut context: CommandContext, site: &Site) -> Result<Vec<(TestStep, TestRun)>> {
    flags.verbosity.apply(&context.config);
    announce_config(&context);
    let config = &mut context.config;
    flags.modules.apply(config);
    config.set(&DEFAULT_TRANSPORT, site.engine);
    let mut sources = Vec::from_iter(flags.inventory.iter().map(|source| absolute_source(source)));
    let mut run_vars = Map::new();
    if sources.is_empty() {
        config.set(&INVENTORY_ENABLED, Value::from_iter(["host_list"]));
        sources.push(format!("{HOST},"));
        run_vars.insert(run::CONTAINER, &site.name);
    }
    // The facts of one test must not reach the next, nor the cache of real hosts.
    config.set(&CACHE_PLUGIN, "memory");
    config.set(&DIFF_ALWAYS, flags.diff || config.flag(&DIFF_ALWAYS));
    let vault = flags.vault.open(config)?;
    let inputs = TestInputs {
        extra_vars: flags.extra_vars.iter().map(|text| extra_vars(text, &vault)).collect::<Result<_>>()?,
        sources,
        run_vars: run_vars
            .with("ansible_check_mode", false)
            .with("ansible_diff_mode", config.flag(&DIFF_ALWAYS))
            .with("ansible_forks", config.value(&DEFAULT_FORKS).clone()),
        vault,
    };
    let mut tagged = config.clone();
    flags.tags.apply(&mut tagged);
    let subject = || TestRun::of_subject(&flags.subject, tagged.clone(), &inputs);
    let playbook =
        |name: &Option<String>| name.as_ref().map(|name| TestRun::of_playbook(name, config.clone(), &inputs));
    let test_runs = [
        (TestStep::Prepare, playbook(&flags.prepare).transpose()?),
        (TestStep::Converge, Some(subject()?)),
        (TestStep::Repeat, Some(subject()?)),
        (TestStep::Verify, playbook(&flags.verify).transpose()?),
    ];
    let test_runs: Vec<_> = test_runs.into_iter().filter_map(|(step, test_run)| Some((step, test_run?))).collect();
    let groups = match &flags.group[..] {
        _ if !flags.inventory.is_empty() => Vec::new(),
        [] => test_runs.iter().flat_map(|(_, test_run)| test_run.groups()).collect(),
        named => named.to_vec(),
    };
    for (_, test_run) in test_runs.iter() {
        test_run.join(&groups)?;
    }
    Ok(test_runs)
}

fn perform(
    step: TestStep,
    test_run: &TestRun,
    overriding: &ContainerOverride,
    interrupted: &AtomicBool,
    screen: &Arc<Screen>,
) -> Result<CommandStatus> {
    let config = test_run.store.config();
    let (report, summary) = (Callbacks::choose(screen, &test_run.store, Choice::default()), RunSummary::default());
    let options =
        RunOptions { container: Some(overriding.clone()), diff: config.flag(&DIFF_ALWAYS), ..RunOptions::default() };
    let status = drive(&test_run.store, screen, &[&report, &summary], options, |run| {
        if interrupted.load(Ordering::Relaxed) {
            return Ok(Verdict::Interrupted);
        }
        screen.banner(&format!("TEST [{}]", step.title()));
        report.start()?;
        run_plays(run, &test_run.plays)
    })?;
    drop(report);
    let changed = summary.changed.into_inner();
    if status != 0 {
        screen.say(Tone::Error, &format!("Failed: the test ended at '{}'.", step.title()));
    } else if step == TestStep::Repeat && !changed.is_empty() {
        let tasks: String = changed.iter().map(|task| format!("\n  - {task}")).collect();
        screen.say(Tone::Error, &format!("Failed: {} task(s) changed in the second run:{tasks}", changed.len()));
        return Ok(NOT_IDEMPOTENT);
    } else if step == TestStep::Prepare && !summary.had_a_host.into_inner() {
        return Err(Diagnostic::new("No play of --prepare is for the container, so nothing was prepared.")
            .hint("Check --group, and the 'hosts' of its plays."));
    } else if matches!(step, TestStep::Converge | TestStep::Verify) && !summary.ran_a_task.into_inner() {
        return Err(Diagnostic::new(format!("No task ran at '{}', so nothing was tested.", step.title()))
            .hint("Check --tags and --group, the tasks' conditions, and that a role has tasks/main.yml."));
    }
    Ok(status)
}
