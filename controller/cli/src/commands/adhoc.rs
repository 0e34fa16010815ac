//! `errand adhoc`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::config::Config;
use base::config::paths;
use base::config::settings::base::*;
use base::diagnostic::{Diagnostic, Result, Source, warn};
use base::diagnostic::{deprecate, deprecation};
use base::value::{Map, Text, Value};
use base::yaml;
use clap::Args;
use engine::executor::RunOptions;
use engine::executor::{Event, run_plays};
use engine::playbook::{Files, Play};
use engine::vars::{Purpose, Reading, Store};

use super::content::{ContentFlags, select_or_refuse};
use super::recording::RecordFlags;
use super::reporting::{ReportFlags, Reporting};
use super::running::{RunFlags, announce_config};
use super::{CommandContext, CommandStatus, bad_options, working_folder};
use crate::report::{Choice, Tone};

#[derive(Args)]
pub struct AdhocFlags {
    /// The hosts to run on
    pattern: String,
    /// The module to run [default: command]
    #[arg(short, long, value_name = "MODULE")]
    module_name: Option<String>,
    /// Its arguments: key=value pairs, JSON, or a command line
    #[arg(short, long, allow_hyphen_values = true)]
    args: Option<String>,
    /// Run in the background, for at most this long
    #[arg(short = 'B', long, value_name = "SECONDS")]
    background: Option<i64>,
    /// How often to ask after a background job; 0 leaves it running [default: 15]
    #[arg(short = 'P', long, value_name = "SECONDS")]
    poll: Option<i64>,
    /// Put each host's result on one line
    #[arg(short, long, conflicts_with = "json")]
    one_line: bool,
    /// Also write each host's result to a file of its name in this folder
    #[arg(short, long, value_name = "DIR")]
    tree: Option<PathBuf>,
    /// Fail the task after this long
    #[arg(long, value_name = "SECONDS")]
    task_timeout: Option<i64>,
    /// Where group_vars, roles and relative paths are found [default: the working folder]
    #[arg(long, value_name = "DIR")]
    pub playbook_dir: Option<PathBuf>,
    #[command(flatten)]
    content: ContentFlags,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    report: ReportFlags,
    #[command(flatten)]
    record: RecordFlags,
}

/// The folder that a command without a playbook is given in its place.
pub fn playbook_dir(flag: Option<&PathBuf>, config: &Config) -> Option<PathBuf> {
    flag.map(|dir| paths::absolute(dir)).or_else(|| config.text(&PLAYBOOK_DIR).map(PathBuf::from))
}

pub fn run(flags: &AdhocFlags, context: CommandContext) -> Result<CommandStatus> {
    flags.report.around(context, |context, reporting| run_reported(flags, context, reporting))
}

fn run_reported(flags: &AdhocFlags, mut context: CommandContext, reporting: &Reporting) -> Result<CommandStatus> {
    flags.content.verbosity.apply(&context.config);
    flags.run.apply(&mut context.config);
    flags.record.apply(&mut context.config);
    announce_config(&context);
    let CommandContext { mut config, screen } = context;
    if !flags.run.list_hosts {
        flags.run.access.read_passwords(&mut config)?;
    }
    for (flag, _) in
        [("-o", flags.one_line), ("-t", flags.tree.is_some())].into_iter().filter(|(_, is_given)| *is_given)
    {
        deprecate(deprecation(format_args!("The '{flag}' argument is deprecated."), "2.23"));
    }
    let named_dir = playbook_dir(flags.playbook_dir.as_ref(), &config);
    let dir = named_dir.clone().map_or_else(working_folder, Ok)?;
    let purpose = if flags.run.list_hosts { Purpose::ListHosts } else { Purpose::Run };
    let reading = Reading { purpose, playbook_dirs: Vec::from_iter(named_dir), ..Reading::default() };
    let (options, run_vars) = (flags.run.options(&config), flags.run.run_vars(&config));
    let command_line = command_line(flags, &config);
    let store = flags.content.open(config, run_vars, command_line, false, reading)?;
    let hosts = select_or_refuse(&store, &flags.pattern).or_else(|error| match flags.content.limit {
        Some(_) => Err(error),
        None => {
            warn(Diagnostic::new("No hosts matched, nothing to do"));
            Ok(Vec::new())
        }
    })?;
    if flags.run.list_hosts {
        reporting.refuse_without_run()?;
        let hosts = options.slice.of(hosts, &store.inventory());
        let names: String = hosts.iter().map(|host| format!("\n    {host}")).collect();
        screen.say(Tone::Plain, &format!("  hosts ({}):{names}", hosts.len()));
        return Ok(0);
    }
    let play = Map::new().with("name", "Ansible Ad-Hoc").with("hosts", &flags.pattern).with("gather_facts", false);
    store.inputs.environment.catalog.add_playbook_folder(&dir);
    let play = play.with("tasks", Value::from_iter([task(flags, &store)?]));
    let choice = Choice { is_ad_hoc: true, one_line: flags.one_line, tree: flags.tree.clone(), ..Choice::default() };
    run_play(&play, &dir, &store, reporting, choice, options)
}

pub fn run_play(
    entry: &Map,
    dir: &Path,
    store: &Arc<Store>,
    reporting: &Reporting,
    choice: Choice,
    options: RunOptions,
) -> Result<CommandStatus> {
    let play = Play::ad_hoc(entry, dir, &Files::new(store.clone()))?;
    reporting.run(store, choice, &[], options, |run, callbacks| {
        const NAME: &str = "__adhoc_playbook__";
        let plays = &[play];
        callbacks.start()?;
        run.emit(Event::PlaybookStarted { name: NAME, path: Path::new(NAME), plays });
        run_plays(run, plays)
    })
}

/// The flags under the names that plugins know from `ansible.context.CLIARGS`.
fn command_line(flags: &AdhocFlags, config: &Config) -> Map {
    let module = flags.module_name.as_deref().or(config.text(&DEFAULT_MODULE_NAME));
    let args = flags.args.as_deref().or(config.text(&DEFAULT_MODULE_ARGS)).filter(|_| !config.flag(&DEFAULT_NO_LOG));
    flags
        .run
        .command_line(config)
        .with("args", &flags.pattern)
        .with("basedir", playbook_dir(flags.playbook_dir.as_ref(), config).as_deref())
        .with("module_name", module)
        .with("module_args", args)
        .with("seconds", flags.background.unwrap_or(0))
        .with("poll_interval", flags.poll.or(config.integer(&DEFAULT_POLL_INTERVAL)))
        .with("task_timeout", flags.task_timeout.or(config.integer(&TASK_TIMEOUT)))
        .with("one_line", flags.one_line)
        .with("tree", flags.tree.as_deref())
}

fn task(flags: &AdhocFlags, store: &Store) -> Result<Map> {
    let config = store.config();
    let module = flags.module_name.as_deref().or(config.text(&DEFAULT_MODULE_NAME)).unwrap_or_default();
    let args = flags.args.as_deref().or(config.text(&DEFAULT_MODULE_ARGS)).unwrap_or_default();
    if args.is_empty() && engine::playbook::declares(module, sdk::Feature::FreeForm) {
        let is_playbook = flags.pattern.ends_with(".yml") || flags.pattern.ends_with(".yaml");
        let guess = if is_playbook { " (did you mean to run ansible-playbook?)" } else { "" };
        let hint = if is_playbook {
            "A playbook is run by 'errand playbook'."
        } else {
            "Give it a command with -a, or name another module with -m."
        };
        return Err(bad_options(format!("No argument passed to {module} module{guess}")).hint(hint));
    }
    let mut task = module_call(module, args, store)?;
    let is_include = matches!(engine::playbook::short_name(module), "include_role" | "include_tasks");
    let (background, poll) = if is_include { (None, None) } else { (flags.background, flags.poll) };
    for (keyword, value) in [("async", background), ("poll", poll), ("timeout", flags.task_timeout)] {
        if let Some(seconds) = value {
            task.insert(keyword, seconds);
        }
    }
    Ok(task)
}

/// A task that has only its module and arguments.
pub fn module_call(module: &str, args: &str, store: &Store) -> Result<Map> {
    const NAME: &str = "<CLI option '-a'>";
    if engine::playbook::short_name(module) == "import_playbook" {
        return Err(bad_options(format!("'{module}' is not a valid action for ad-hoc commands")));
    }
    let search = engine::playbook::ModuleSearch::new(&store.inputs.environment.catalog);
    if search.resolve(&module.into()).is_err_and(|error| error.kind() == base::diagnostic::DiagnosticKind::Parse) {
        // As in Ansible, each host fails. A name that is a template is looked for only then.
        let vars = Map::new().with("module_name", module);
        return Ok(Map::new().with("action", Text::authored("{{ module_name }}", None)).with("vars", vars));
    }
    let args = match serde_json::from_str(args) {
        Ok(json @ protocol::Json::Object(_)) => {
            yaml::adopt_json(json, Source::register(NAME, None), &store.inputs.environment.vault)
        }
        _ => Text::authored(args, Some(Source::register(NAME, None).at(0, 0))).into(),
    };
    Ok(Map::new().with(module, args))
}
