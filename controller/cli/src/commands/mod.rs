//! The command line: one file for each subcommand.

mod access;
mod adhoc;
mod bench;
mod config;
mod content;
mod doc;
mod drift;
mod galaxy;
mod generate;
mod inventory;
mod links;
mod lint;
mod listing;
mod module_list;
mod pager;
mod parsing;
mod playbook;
mod pull;
mod reporting;
mod running;
mod stopping;
mod test;
mod vault;
mod version;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use base::config::Config;
use base::config::settings::base::DUPLICATE_YAML_DICT_KEY;
use base::config::settings::output::DEFAULT_VERBOSITY;
use base::diagnostic::{self, Diagnostic, Kind, Result};
use base::yaml::{self, DuplicateKeys};
use clap::{ArgAction, Args, Parser, Subcommand};
use engine::executor::STACK_SIZE;

use crate::report::Screen;

/// The programs that errand stands in for, and the subcommand that each is.
const PROGRAMS: &[(&str, &str)] = &[
    ("ansible", "adhoc"),
    ("ansible-config", "config"),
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
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run playbooks, as ansible-playbook does
    Playbook(playbook::Flags),
    /// Run one module on some hosts, as ansible does
    Adhoc(adhoc::Flags),
    /// Show hosts, groups and variables, as ansible-inventory does
    Inventory(inventory::Flags),
    /// Describe modules, as ansible-doc does
    Doc(doc::Flags),
    /// Encrypt and decrypt files and values, as ansible-vault does
    Vault(vault::Flags),
    /// Show settings, as ansible-config does
    Config(config::Flags),
    /// Install and list roles and collections, as ansible-galaxy does
    Galaxy(galaxy::Flags),
    /// Check out a repository and run its playbook here, as ansible-pull does
    Pull(pull::Flags),
    /// Find mistakes in playbooks and roles, by ansible-lint's rules
    Lint(lint::Flags),
    /// Run a role or playbook twice in a container, and fail if the second run changes anything
    Test(test::Flags),
    /// Measure what connecting and a task cost on your hosts
    Bench(bench::Flags),
    /// Make links that let errand answer to Ansible's program names
    Links(links::Flags),
    /// Write man pages, shell completions and the list of modules
    Generate(generate::Flags),
}

#[derive(Args)]
struct Verbosity {
    /// Say more: -v shows results, -vv task paths, -vvv each step on the wire
    #[arg(short, long, action = ArgAction::Count, global = true)]
    verbose: u8,
    /// Show the version and the ansible.cfg in use
    #[arg(long)]
    version: bool,
}

/// What every subcommand starts from.
struct Setup {
    config: Config,
    screen: Arc<Screen>,
}

/// The process's exit status.
type Status = u8;

pub fn main() -> ExitCode {
    transport::connection::answer_prompt_if_asked();
    let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(run);
    match thread.map(|thread| thread.join()) {
        Ok(Ok(status)) => status.into(),
        Ok(Err(_)) => 250.into(),
        Err(error) => fail(&Screen::plain(), &Diagnostic::from(error).context("Unable to start")).into(),
    }
}

fn run() -> Status {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let program =
        arguments.first().and_then(|path| Path::new(path).file_name()?.to_str()).unwrap_or("errand").to_owned();
    if let Some((_, subcommand)) = PROGRAMS.iter().find(|(name, _)| *name == program) {
        arguments.splice(..1, ["errand".into(), subcommand.into()]);
    }
    let setup = Config::load().and_then(|config| Ok(Setup { screen: Screen::open(&config)?, config }));
    let setup = match setup {
        Ok(setup) => setup,
        Err(error) => return fail(&Screen::plain(), &error),
    };
    if arguments.iter().skip(1).take_while(|argument| *argument != "--").any(|argument| argument == "--version") {
        version::print(&program, &setup);
        return 0;
    }
    let screen = setup.screen.clone();
    yaml::set_duplicate_key_policy(match setup.config.text(&DUPLICATE_YAML_DICT_KEY) {
        Some("error") => DuplicateKeys::Refuse,
        Some("ignore") => DuplicateKeys::Ignore,
        _ => DuplicateKeys::Warn,
    });
    let outcome = match parsing::parse(arguments).command {
        Command::Playbook(flags) => playbook::run(&flags, setup),
        Command::Adhoc(flags) => adhoc::run(&flags, setup),
        Command::Inventory(flags) => inventory::run(&flags, setup),
        Command::Doc(flags) => doc::run(&flags, setup),
        Command::Vault(flags) => vault::run(&flags, setup),
        Command::Config(flags) => config::run(&flags, setup),
        Command::Galaxy(flags) => galaxy::run(&flags, setup),
        Command::Pull(flags) => pull::run(&flags, setup),
        Command::Lint(flags) => lint::run(&flags, setup),
        Command::Test(flags) => test::run(&flags, setup),
        Command::Generate(flags) => generate::run(&flags, setup),
        Command::Bench(flags) => bench::run(&flags, setup),
        Command::Links(flags) => links::run(&flags, &setup),
    };
    let status = outcome.unwrap_or_else(|error| fail(&screen, &error));
    screen.write_fault().map_or(status, |fault| status.max(fail(&screen, fault)))
}

fn fail(screen: &Screen, error: &Diagnostic) -> Status {
    screen.error(error, true);
    exit_status(error)
}

fn exit_status(error: &Diagnostic) -> Status {
    match error.kind() {
        Kind::General | Kind::Undefined => 1,
        Kind::Parse => 4,
        Kind::Options => 5,
    }
}

impl Verbosity {
    fn apply(&self, config: &Config) {
        let configured = config.integer(&DEFAULT_VERBOSITY).unwrap_or(0).clamp(0, 6) as u8;
        diagnostic::set_verbosity(configured.saturating_add(self.verbose));
    }
}

fn bad_options(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(message).with_kind(Kind::Options)
}

fn working_folder() -> Result<std::path::PathBuf> {
    std::env::current_dir().map_err(|error| Diagnostic::from(error).context("The working folder cannot be read"))
}
