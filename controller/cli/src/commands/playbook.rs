//! `errand playbook`.

use std::path::{Path, PathBuf};

use base::config::settings::base::*;
use base::config::{Config, paths};
use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{Map, Value};
use clap::Args;
use engine::executor::{Event, EventListener, Run, RunOptions, Verdict, check_resumption, run_plays};
use engine::inventory::ALL;
use engine::playbook::{Files, Playbook, TagFilter};
use engine::vars::{Purpose, Reading};

use super::content::{ContentFlags, select_or_refuse};
use super::listing::PlaybookListing;
use super::recording::RecordFlags;
use super::reporting::{ReportFlags, Reporting};
use super::resuming::{Resuming, Selection};
use super::running::{RunFlags, announce_config};
use super::{CommandContext, CommandStatus, bad_options};
use crate::report::{Choice, Screen, Timings, Tone, Trace};

#[derive(Args)]
pub struct PlaybookFlags {
    /// The playbooks to run, in order
    #[arg(required = true)]
    playbooks: Vec<String>,
    #[command(flatten)]
    tags: TagFlags,
    /// Leave out everything before the first task whose name matches
    #[arg(long, value_name = "NAME")]
    start_at_task: Option<String>,
    /// Go on where the run stopped that printed this token. `-` reads it from standard input, and `env:NAME` from a variable
    #[arg(long, value_name = "TOKEN", conflicts_with_all = ["syntax_check", "list_tasks", "list_tags", "list_modules", "list_hosts"])]
    resume: Option<String>,
    /// Ask before each task
    #[arg(long)]
    step: bool,
    /// Run notified handlers on hosts that have failed, too
    #[arg(long)]
    force_handlers: bool,
    /// Show where a variable comes from, at each task where that changes
    #[arg(long, value_name = "NAME")]
    explain: Vec<String>,
    /// End with the slowest tasks, each split into templating, transport and module time
    #[arg(long)]
    timings: bool,
    /// Write a timeline of each host, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Load everything that can be loaded, and run nothing
    #[arg(long)]
    syntax_check: bool,
    /// List the tasks that would run, and run nothing
    #[arg(long)]
    list_tasks: bool,
    /// List the tags in use, and run nothing
    #[arg(long)]
    list_tags: bool,
    /// Say which of the modules and plugins in use are native, need Python or are missing, and run nothing
    #[arg(long)]
    list_modules: bool,
    #[command(flatten)]
    content: ContentFlags,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    report: ReportFlags,
    #[command(flatten)]
    record: RecordFlags,
}

#[derive(Args)]
pub struct TagFlags {
    /// Run only the tasks with one of these tags
    #[arg(short, long)]
    tags: Vec<String>,
    /// Leave out the tasks with one of these tags
    #[arg(long, value_name = "TAGS")]
    skip_tags: Vec<String>,
}

impl TagFlags {
    pub fn apply(&self, config: &mut Config) {
        for (setting, given) in [(&TAGS_RUN, &self.tags), (&TAGS_SKIP, &self.skip_tags)] {
            let all = config.list(setting).chain(given.iter().flat_map(|tags| tags.split(',')).map(str::trim));
            let all: Value = all.collect::<indexmap::IndexSet<_>>().into_iter().collect();
            config.set(setting, all);
        }
    }
}

impl PlaybookFlags {
    /// Those of the playbooks that are files, and not named as a collection's.
    pub fn folders(&self) -> Vec<PathBuf> {
        let files = self.playbooks.iter().map(|name| paths::absolute(&paths::expand_home(name)));
        files.filter(|file| file.exists()).filter_map(|file| file.parent().map(PathBuf::from)).collect()
    }

    /// The flags under the names that plugins know from `ansible.context.CLIARGS`.
    fn command_line(&self, config: &Config) -> Map {
        let tags = TagFilter::new(config);
        self.run
            .command_line(config)
            .with("args", Value::from_iter(&self.playbooks))
            .with("tags", Value::from_iter(tags.run))
            .with("skip_tags", Value::from_iter(tags.skip))
            .with("start_at_task", self.start_at_task.as_ref())
            .with("step", self.step)
            .with("force_handlers", config.flag(&DEFAULT_FORCE_HANDLERS))
            .with("syntax", self.syntax_check)
            .with("listtasks", self.list_tasks)
            .with("listtags", self.list_tags)
    }

    fn apply(&self, config: &mut Config) {
        self.content.verbosity.apply(config);
        self.run.apply(config);
        self.record.apply(config);
        self.tags.apply(config);
        if self.list_tags && config.list(&TAGS_RUN).next().is_none() {
            config.set(&TAGS_RUN, Value::from_iter(["all", "never"]));
        }
        if self.force_handlers {
            config.set(&DEFAULT_FORCE_HANDLERS, true);
        }
    }
}

pub fn run(flags: &PlaybookFlags, context: CommandContext) -> Result<CommandStatus> {
    flags.report.around(context, |context, reporting| run_reported(flags, context, reporting))
}

fn run_reported(flags: &PlaybookFlags, mut context: CommandContext, reporting: &Reporting) -> Result<CommandStatus> {
    flags.apply(&mut context.config);
    announce_config(&context);
    let CommandContext { mut config, screen } = context;
    let listing = PlaybookListing {
        hosts: flags.run.list_hosts,
        tasks: flags.list_tasks,
        tags: flags.list_tags,
        slice: flags.run.slice(),
    };
    let only_looks = flags.syntax_check || listing.hosts || listing.tasks || listing.tags;
    let timed = flags.timings || flags.trace.is_some();
    if !only_looks && !flags.list_modules {
        flags.run.access.read_passwords(&mut config)?;
    } else if timed {
        return Err(bad_options(
            "--timings and --trace measure a run, and with --syntax-check or a listing there is none.",
        ));
    } else {
        reporting.refuse_without_run()?;
    }
    let given = Selection {
        limit: flags.content.limit.clone(),
        slice: flags.run.slice().text(),
        start_at_task: flags.start_at_task.clone(),
    };
    let resuming = Resuming::open(flags.resume.as_deref(), given, &mut config)?;
    let Selection { limit, slice, start_at_task } = resuming.selection.clone();
    let mut content = flags.content.clone();
    content.limit = limit;
    let options = RunOptions {
        start_at_task: start_at_task.clone(),
        slice: slice.map_or(Ok(Default::default()), |slice| slice.parse()).map_err(bad_options)?,
        explain: flags.explain.clone(),
        step: flags.step,
        timed,
        record: resuming.record_name(flags.playbooks.join(" ")),
        ..flags.run.options(&config)
    };
    let run_vars = flags.run.run_vars(&config);
    let command_line = flags.command_line(&config);
    let purpose = match () {
        () if only_looks => Purpose::ListHosts,
        () if flags.list_modules => Purpose::ListPlugins,
        () => Purpose::Run,
    };
    let reading = Reading { purpose, playbook_dirs: flags.folders(), ..Reading::default() };
    let store = content.open(config, run_vars, command_line, !flags.explain.is_empty(), reading)?;
    let files = Files::new(store.clone());
    let first =
        flags.playbooks.iter().map(|name| Playbook::locate(name, Path::new(""), &files)).collect::<Result<Vec<_>>>()?;
    if let Some(dir) = first.first().and_then(|path| path.parent()) {
        store.set_playbook_dir(dir);
    }
    if flags.list_modules {
        screen.say(Tone::Plain, &super::module_list::render(&flags.playbooks, &store)?);
        if !only_looks {
            return Ok(0);
        }
    }
    select_or_refuse(&store, ALL)?;
    let load = |(position, name): (usize, &String)| Playbook::load(name, position, &files);
    if only_looks {
        let playbooks = flags.playbooks.iter().enumerate().map(load).collect::<Result<Vec<_>>>()?;
        for playbook in playbooks.iter() {
            if base::diagnostic::verbosity() > 1 {
                screen.say(Tone::Plain, &format!("{} plays in {}", playbook.plays.len(), playbook.name));
            }
            listing.print(playbook, &store, &screen)?;
        }
        return Ok(0);
    }
    let (timings, trace) =
        (flags.timings.then(Timings::default), flags.trace.as_deref().map(Trace::create).transpose()?);
    let check = |options| check_resumption(&store, options, flags.playbooks.iter().enumerate().map(load));
    let journaled = resuming.begin(&store, &screen, &options, check)?;
    let (options, mut has_succeeded) = (RunOptions { resumption: journaled.resumption.clone(), ..options }, false);
    let mut reports: Vec<&dyn EventListener> = Vec::new();
    reports.extend(timings.iter().map(|timings| timings as &dyn EventListener));
    reports.extend(trace.iter().map(|trace| trace as &dyn EventListener));
    reports.push(&journaled);
    let status = reporting.run(&store, Choice::default(), &reports, options, |run, callbacks| {
        for (position, name) in flags.playbooks.iter().enumerate() {
            // Each is loaded only at its turn, since an earlier playbook may write what this one loads.
            let playbook = Playbook::load(name, position, &files)?;
            callbacks.start()?;
            run.emit(Event::PlaybookStarted { name: &playbook.name, path: &playbook.path, plays: &playbook.plays });
            let verdict = run_plays(run, &playbook.plays)?;
            if verdict != Verdict::Ok {
                write_retry_file(&playbook, run, store.config(), &screen);
                return Ok(verdict);
            }
        }
        if let Some(name) = &start_at_task
            && !run.has_started()
        {
            let error = Diagnostic::new(format!(
                "No matching task \"{name}\" found. Note: --start-at-task can only follow static includes."
            ));
            screen.error(&error.hint("--list-tasks shows the tasks that it sees."), true);
        }
        has_succeeded = true;
        Ok(Verdict::Ok)
    });
    if let Some(timings) = &timings {
        timings.print(&screen);
    }
    // A trace that could not be written does not change the exit code, which is about the hosts.
    if let Some(Err(error)) = trace.map(Trace::finish) {
        warn(error);
    }
    // The way to go on comes last, after the error that has ended the run.
    if let Err(error) = &status {
        screen.error(error, true);
    }
    journaled.end(has_succeeded);
    status
}

fn write_retry_file(playbook: &Playbook, run: &Run, config: &Config, screen: &Screen) {
    let hosts: String = run.lost_hosts().iter().map(|host| format!("{host}\n")).collect();
    if !config.flag(&RETRY_FILES_ENABLED) || hosts.is_empty() {
        return;
    }
    let beside = playbook.path.with_extension("retry");
    let path = config
        .text(&RETRY_FILES_SAVE_PATH)
        .map_or(beside.clone(), |dir| Path::new(dir).join(beside.file_name().unwrap_or_default()));
    match path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(&path, hosts)) {
        Ok(()) => screen.say(Tone::Plain, &format!("\tto retry, use: --limit @{}\n", path.display())),
        Err(error) => {
            warn(Diagnostic::from(error).context(format!("Could not create retry file '{}'", path.display())))
        }
    }
}
