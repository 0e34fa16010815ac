//! `errand console`: ad hoc tasks, one a line, on an inventory that is read once.

use std::path::PathBuf;
use std::sync::Arc;

use base::config::settings::base::{DEFAULT_FORKS, TASK_TIMEOUT};
use base::config::settings::connection::{DEFAULT_BECOME, DEFAULT_BECOME_USER, DEFAULT_REMOTE_USER};
use base::diagnostic::{self, Diagnostic, Result};
use base::value::{Map, Value};
use clap::Args;
use engine::executor::prompt::{Command, Line, Prompt};
use engine::executor::{Interrupt, RunOptions};
use engine::inventory::{Name, split_pattern};
use engine::playbook::{Files, ModuleSearch};
use engine::vars::{Reading, Store};

use super::content::{ContentFlags, select_or_refuse};
use super::reporting::{ReportFlags, Reporting};
use super::running::{RunFlags, announce_config};
use super::{CommandContext, CommandStatus, adhoc, working_folder};
use crate::report::Choice;

const COMMANDS: &[Command] = &[
    Command { names: &["cd"], help: "Choose the hosts, by a pattern" },
    Command { names: &["list"], help: "List the chosen hosts, or with 'groups' all groups" },
    Command { names: &["shell"], help: "Run a command line, as '!LINE' does. 'MODULE ARGUMENTS' runs a module" },
    Command { names: &["become"], help: "Whether tasks run as another user: yes or no" },
    Command { names: &["become_user"], help: "That user" },
    Command { names: &["become_method"], help: "How to become that user" },
    Command { names: &["remote_user"], help: "The user to log in as" },
    Command { names: &["check"], help: "Whether tasks only report what they would change: yes or no" },
    Command { names: &["diff"], help: "Whether they show differences: yes or no" },
    Command { names: &["forks", "serial"], help: "How many hosts to work on at once" },
    Command { names: &["timeout"], help: "The seconds after which a task fails. 0 is never" },
    Command { names: &["verbosity"], help: "The number of -v" },
    Command { names: &["exit"], help: "Leave the console" },
];

#[derive(Args)]
pub struct ConsoleFlags {
    /// The hosts to start with
    #[arg(default_value = "all")]
    pattern: String,
    /// Fail a task after this long
    #[arg(long, value_name = "SECONDS")]
    task_timeout: Option<i64>,
    /// Ask before each task
    #[arg(long)]
    step: bool,
    /// Where group_vars, roles and relative paths are found [default: the working folder]
    #[arg(long, value_name = "DIR")]
    pub playbook_dir: Option<PathBuf>,
    #[command(flatten)]
    content: ContentFlags,
    #[command(flatten)]
    run: RunFlags,
}

struct Console<'a> {
    flags: &'a ConsoleFlags,
    store: Arc<Store>,
    dir: PathBuf,
    reporting: &'a Reporting<'a>,
    prompt: Prompt<'a>,
    pattern: String,
    hosts: Vec<Name>,
    /// For the play of each line.
    keywords: Map,
    check: bool,
    diff: bool,
    forks: usize,
}

pub fn run(flags: &ConsoleFlags, context: CommandContext) -> Result<CommandStatus> {
    ReportFlags::default().around(context, |mut context, reporting| {
        flags.content.verbosity.apply(&context.config);
        flags.run.apply(&mut context.config);
        announce_config(&context);
        let CommandContext { mut config, screen } = context;
        flags.run.access.read_passwords(&mut config)?;
        let named_dir = adhoc::playbook_dir(flags.playbook_dir.as_ref(), &config);
        let dir = named_dir.clone().map_or_else(working_folder, Ok)?;
        let reading = Reading { playbook_dirs: Vec::from_iter(named_dir), ..Reading::default() };
        let (run_vars, command_line) = (flags.run.run_vars(&config), flags.run.command_line(&config));
        let RunOptions { check, diff, .. } = flags.run.options(&config);
        let forks = config.integer(&DEFAULT_FORKS).unwrap_or(1).max(1) as usize;
        let keywords = Map::new().with("timeout", flags.task_timeout.or(config.integer(&TASK_TIMEOUT)));
        let store = flags.content.open(config, run_vars, command_line, false, reading)?;
        let (pattern, hosts) = (flags.pattern.clone(), select_or_refuse(&store, &flags.pattern)?);
        let prompt = Prompt { commands: COMMANDS, print: &|text| screen.ask(text), interrupt: &Interrupt::default() };
        let mut console =
            Console { flags, store, dir, reporting, prompt, pattern, hosts, keywords, check, diff, forks };
        if flags.run.list_hosts {
            return console.obey("list", "").map(|()| 0);
        }
        console.prompt.say("Welcome to the ansible console. Type help or ? to list commands.\n");
        while !screen.is_closed() {
            let outcome = match console.prompt.next(&console.label())? {
                Line::End | Line::Command("exit", _) => break,
                Line::Command(name, argument) => console.obey(name, &argument),
                Line::Other(line) => console.run_line(&line),
            };
            outcome.unwrap_or_else(|error| screen.error(&error, true));
        }
        console.prompt.say("\nAnsible-console was exited.");
        Ok(0)
    })
}

impl Console<'_> {
    /// As in a shell, it ends in `#` if tasks run as root through become.
    fn label(&self) -> String {
        let setting = |keyword, setting| self.keywords.get(keyword).unwrap_or(self.store.config().value(setting));
        let local_user = || base::config::accounts::local_user().map(|user| user.name.clone()).unwrap_or_default();
        let user = setting("remote_user", &DEFAULT_REMOTE_USER).as_str().map_or_else(local_user, String::from);
        let is_root = setting("become_user", &DEFAULT_BECOME_USER).as_str().is_none_or(|user| user == "root");
        let mark = if is_root && setting("become", &DEFAULT_BECOME).is_truthy() { '#' } else { '$' };
        format!("{user}@{} ({})[f:{}]{mark} ", self.pattern, self.hosts.len(), self.forks)
    }

    fn obey(&mut self, command: &'static str, argument: &str) -> Result<()> {
        let usage = |what: &str| Diagnostic::new(format!("Usage: {command} <{what}>"));
        // A slip must not turn check mode off.
        let flag = || Value::from(argument).to_bool().ok_or_else(|| usage("yes|no"));
        let number =
            |least| argument.parse::<u16>().ok().filter(|number| *number >= least).ok_or_else(|| usage("number"));
        match command {
            "cd" => self.choose(if argument.is_empty() {
                "*"
            } else if matches!(argument, "/" | "*") {
                "all"
            } else {
                argument
            })?,
            "list" if argument == "groups" => {
                std::collections::BTreeSet::from_iter(self.store.inventory().group_names())
                    .iter()
                    .for_each(|name| self.prompt.say(name))
            }
            "list" => self.hosts.iter().for_each(|name| self.prompt.say(name)),
            "shell" => self.run_module("shell", argument)?,
            "become" => _ = self.keywords.insert(command, flag()?),
            "check" | "diff" => {
                *(if command == "check" { &mut self.check } else { &mut self.diff }) = flag()?;
                self.prompt.say(&format!("{command} mode changed to {}", Value::from(flag()?)));
            }
            "forks" => self.forks = number(1)?.into(),
            "timeout" => _ = self.keywords.insert(command, i64::from(number(0)?)),
            "verbosity" => {
                diagnostic::set_verbosity(number(0)?.min(6) as u8);
                self.prompt.say(&format!("verbosity level set to {}", diagnostic::verbosity()));
            }
            _ if argument.is_empty() => return Err(usage("name")),
            _ => _ = self.keywords.insert(command, argument),
        }
        Ok(())
    }

    fn choose(&mut self, pattern: &str) -> Result<()> {
        match self.store.select(&split_pattern(pattern))? {
            hosts if hosts.is_empty() => self.prompt.say("no host matched"),
            hosts => (self.pattern, self.hosts) = (pattern.into(), hosts),
        }
        Ok(())
    }

    /// A line that starts with no module's name is for the shell.
    fn run_line(&self, line: &str) -> Result<()> {
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let files = Files::new(self.store.clone());
        files.catalog().add_playbook_folder(&self.dir);
        match line.strip_prefix('!') {
            None if ModuleSearch::new(files.catalog()).resolve(&word.into()).is_ok() => self.run_module(word, rest),
            command => self.run_module("shell", command.unwrap_or(line)),
        }
    }

    fn run_module(&self, module: &str, args: &str) -> Result<()> {
        let tasks = Value::from_iter([adhoc::module_call(module, args.trim(), &self.store)?]);
        let play = self.keywords.clone().with("name", "Ansible Shell").with("hosts", &self.pattern);
        let options = RunOptions {
            check: self.check,
            diff: self.diff,
            forks: Some(self.forks),
            step: self.flags.step,
            ..self.flags.run.options(self.store.config())
        };
        let (play, choice) =
            (play.with("gather_facts", false).with("tasks", tasks), Choice { is_ad_hoc: true, ..Choice::default() });
        self.store.set_run_var("ansible_check_mode", self.check.into());
        self.store.set_run_var("ansible_diff_mode", self.diff.into());
        adhoc::run_play(&play, &self.dir, &self.store, self.reporting, choice, options).map(drop)
    }
}
