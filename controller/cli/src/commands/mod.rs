//! The command line: one file for each subcommand.

mod access;
mod adhoc;
mod bench;
mod config;
mod console;
mod content;
mod doc;
mod drift;
mod galaxy;
mod generate;
mod inventory;
mod links;
mod lint;
mod lint_inputs;
mod listing;
mod module_list;
mod pager;
mod parsing;
mod playbook;
mod pull;
mod recording;
mod reporting;
mod resuming;
mod running;
mod stopping;
mod test;
mod undo;
mod vault;
mod version;

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use base::config::Config;
use base::config::settings::base::DUPLICATE_YAML_DICT_KEY;
use base::config::settings::output::DEFAULT_VERBOSITY;
use base::diagnostic::{self, Diagnostic, DiagnosticKind, Result};
use base::yaml::{self, DuplicateKeys};
use clap::{ArgAction, Args, Parser, Subcommand};

use crate::report::{Screen, Tone};

/// The programs that errand stands in for, and the subcommand that each is.
const PROGRAMS: &[(&str, &str)] = &[
    ("ansible", "adhoc"),
    ("ansible-config", "config"),
    ("ansible-console", "console"),
    ("ansible-doc", "doc"),
    ("ansible-galaxy", "galaxy"),
    ("ansible-inventory", "inventory"),
    ("ansible-playbook", "playbook"),
    ("ansible-pull", "pull"),
    ("ansible-vault", "vault"),
];

/// Runs Ansible playbooks on hosts that have no Python.
#[derive(Parser)]
#[command(name = "errand", args_override_self = true, infer_long_args = true, arg_required_else_help = true)]
#[command(after_help = "Each command has --help, and --version, which also names the ansible.cfg in use.")]
struct Cli {
    #[command(subcommand)]
    command: CliCommand,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Run playbooks, as ansible-playbook does
    Playbook(playbook::PlaybookFlags),
    /// Run one module on some hosts, as ansible does
    Adhoc(adhoc::AdhocFlags),
    /// Run modules and commands at a prompt, as ansible-console does
    Console(console::ConsoleFlags),
    /// Take back a run that was made with --undoable
    Undo(undo::UndoFlags),
    /// Show hosts, groups and variables, as ansible-inventory does
    Inventory(inventory::InventoryFlags),
    /// Describe modules, as ansible-doc does
    Doc(doc::DocFlags),
    /// Encrypt and decrypt files and values, as ansible-vault does
    Vault(vault::VaultCommandFlags),
    /// Show settings, as ansible-config does
    Config(config::ConfigFlags),
    /// Install and list roles and collections, as ansible-galaxy does
    Galaxy(galaxy::GalaxyFlags),
    /// Check out a repository and run its playbook here, as ansible-pull does
    Pull(pull::PullFlags),
    /// Find mistakes in playbooks and roles, by ansible-lint's rules
    Lint(lint::LintFlags),
    /// Run a role or playbook twice in a container, and fail if the second run changes anything
    Test(test::TestFlags),
    /// Measure what connecting and a task cost on your hosts
    Bench(bench::BenchFlags),
    /// Make links that let errand answer to Ansible's program names
    Links(links::LinksFlags),
    /// Write man pages, shell completions and the list of modules
    Generate(generate::GenerateFlags),
}

#[derive(Args, Clone)]
struct Verbosity {
    /// Say more: -v shows results, -vv task paths, -vvv each step on the wire
    #[arg(short, long, action = ArgAction::Count, global = true)]
    verbose: u8,
    /// Show the version and the ansible.cfg in use
    #[arg(long)]
    version: bool,
}

/// What every subcommand starts from.
struct CommandContext {
    config: Config,
    screen: Arc<Screen>,
}

/// The process's exit status.
type CommandStatus = u8;

pub fn main() -> ExitCode {
    transport::connection::answer_prompt_if_asked();
    let thread = std::thread::Builder::new().stack_size(base::stack::size_for_loading()).spawn(run);
    match thread.map(|thread| thread.join()) {
        Ok(Ok(status)) => status.into(),
        Ok(Err(_)) => 250.into(),
        Err(error) => fail(&Screen::plain(), &Diagnostic::from(error).context("Unable to start")).into(),
    }
}

fn run() -> CommandStatus {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let program = version::program();
    if let Some((_, subcommand)) = PROGRAMS.iter().find(|(name, _)| *name == program) {
        arguments.splice(..1, ["errand".into(), subcommand.into()]);
    }
    let context = Config::load().and_then(|mut config| {
        // Lint's rules say what is wrong with content.
        if arguments.get(1).is_some_and(|command| command == "lint") {
            config.set(&base::config::settings::output::DEPRECATION_WARNINGS, false);
        }
        Ok(CommandContext { screen: Screen::open(&config)?, config })
    });
    let context = match context {
        Ok(context) => context,
        Err(error) => return fail(&Screen::plain(), &error),
    };
    if arguments.iter().skip(1).take_while(|argument| *argument != "--").any(|argument| argument == "--version") {
        context.screen.say(Tone::Plain, &version::text(&context.config));
        return 0;
    }
    let screen = context.screen.clone();
    yaml::set_duplicate_key_policy(match context.config.text(&DUPLICATE_YAML_DICT_KEY) {
        Some("error") => DuplicateKeys::Refuse,
        Some("ignore") => DuplicateKeys::Ignore,
        _ => DuplicateKeys::Warn,
    });
    context.config.warn_of_deprecated();
    parsing::warn_of_deprecated_flags(&arguments);
    let command = parsing::parse(arguments, PROGRAMS.iter().find(|(name, _)| *name == program)).command;
    let playbook_folders = match &command {
        CliCommand::Playbook(flags) => flags.folders(),
        CliCommand::Adhoc(flags) => Vec::from_iter(flags.playbook_dir.clone()),
        CliCommand::Console(flags) => Vec::from_iter(flags.playbook_dir.clone()),
        CliCommand::Undo(flags) => Vec::from_iter(flags.playbook_dir.clone()),
        CliCommand::Inventory(flags) => Vec::from_iter(flags.playbook_dir.clone()),
        _ => Vec::new(),
    };
    config::warn_of_unknown_keys(&context.config, &playbook_folders);
    let outcome = match command {
        CliCommand::Playbook(flags) => playbook::run(&flags, context),
        CliCommand::Adhoc(flags) => adhoc::run(&flags, context),
        CliCommand::Console(flags) => console::run(&flags, context),
        CliCommand::Undo(flags) => undo::run(&flags, context),
        CliCommand::Inventory(flags) => inventory::run(&flags, context),
        CliCommand::Doc(flags) => doc::run(&flags, context),
        CliCommand::Vault(flags) => vault::run(&flags, context),
        CliCommand::Config(flags) => config::run(&flags, context),
        CliCommand::Galaxy(flags) => galaxy::run(&flags, context),
        CliCommand::Pull(flags) => pull::run(&flags, context),
        CliCommand::Lint(flags) => lint::run(&flags, context),
        CliCommand::Test(flags) => test::run(&flags, context),
        CliCommand::Generate(flags) => generate::run(&flags, context),
        CliCommand::Bench(flags) => bench::run(&flags, context),
        CliCommand::Links(flags) => links::run(&flags, &context),
    };
    let status = outcome.unwrap_or_else(|error| fail(&screen, &error));
    screen.write_fault().map_or(status, |fault| status.max(fail(&screen, fault)))
}

fn fail(screen: &Screen, error: &Diagnostic) -> CommandStatus {
    screen.error(error, true);
    exit_status(error)
}

fn exit_status(error: &Diagnostic) -> CommandStatus {
    match error.kind() {
        DiagnosticKind::General | DiagnosticKind::Undefined => 1,
        DiagnosticKind::Parse => 4,
        DiagnosticKind::Options => 5,
    }
}

impl Verbosity {
    fn apply(&self, config: &Config) {
        let configured = config.integer(&DEFAULT_VERBOSITY).unwrap_or(0).clamp(0, 6) as u8;
        diagnostic::set_verbosity(configured.saturating_add(self.verbose));
    }
}

fn bad_options(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(message).with_kind(DiagnosticKind::Options)
}

fn working_folder() -> Result<std::path::PathBuf> {
    std::env::current_dir().map_err(|error| Diagnostic::from(error).context("The working folder cannot be read"))
}
