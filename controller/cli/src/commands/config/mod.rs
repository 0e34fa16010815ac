//! `errand config`.

mod declared;
mod describe;
mod dump;
mod owner;
mod python_plugins;

use base::config::{Config, paths, read_settings_file, settings};
use base::diagnostic::{Diagnostic, Result};
use base::value::{JsonStyle, Value};
use base::yaml::{self, EmitOptions};
use clap::{Args, Subcommand};
pub use declared::warn_of_unknown_keys;
use owner::SettingSelection;

use super::running::announce_config;
use super::{CommandContext, CommandStatus, Verbosity, bad_options, pager};
use crate::report::Tone;

#[derive(Args)]
pub struct ConfigFlags {
    #[command(subcommand)]
    action: ConfigAction,
    /// Read this file in place of the ansible.cfg in use
    #[arg(short, long, global = true, value_name = "FILE")]
    config: Option<String>,
    #[command(flatten)]
    verbosity: Verbosity,
}

#[derive(Subcommand)]
enum ConfigAction {
    /// Describe each setting
    List {
        /// How to write them
        #[arg(short, long, default_value = "yaml", value_parser = ["yaml", "json"])]
        format: String,
        #[command(flatten)]
        selection: SettingSelection,
    },
    /// Show each setting's value, and where it comes from
    Dump {
        /// Leave out the settings that nothing sets
        #[arg(long, visible_alias = "changed-only")]
        only_changed: bool,
        /// How to write them
        #[arg(short, long, default_value = "display", value_parser = ["display", "yaml", "json"])]
        format: String,
        #[command(flatten)]
        selection: SettingSelection,
    },
    /// Show the ansible.cfg in use
    View {
        /// Has no effect here, as in Ansible
        #[arg(short = 't', long = "type", hide = true)]
        kind: Option<String>,
    },
    /// Print a file with errand's settings and their defaults, to start from
    Init {
        /// Comment every setting out
        #[arg(long)]
        disabled: bool,
        /// As ansible.cfg, as shell variables or as host variables
        #[arg(short, long, default_value = "ini", value_parser = ["ini", "env", "vars"])]
        format: String,
        #[command(flatten)]
        selection: SettingSelection,
    },
    /// Fail if ansible.cfg, or the environment, has a setting that nothing reads
    Validate {
        /// Which of the two to check
        #[arg(short, long, default_value = "ini", value_parser = ["ini", "env"])]
        format: String,
        /// The options of plugins count as known with either
        #[arg(short = 't', long = "type", value_parser = ["base", "all"])]
        kind: Option<String>,
    },
}

pub fn run(flags: &ConfigFlags, mut context: CommandContext) -> Result<CommandStatus> {
    if let Some(path) = flags.config.as_ref().map(|file| paths::from_here(file)) {
        if !path.is_file() {
            let path = path.display();
            return Err(bad_options(format!("The provided configuration file is missing or not accessible: {path}")));
        }

        context.config = Config::load_from(Some(path))?;
        warn_of_unknown_keys(&context.config, &[]);
    }
    let config = &context.config;
    flags.verbosity.apply(config);
    announce_config(&context);
    let plugins = super::doc::installed_plugins_for(config, None);
    let text = match &flags.action {
        ConfigAction::List { format, selection } => serialize(&describe::list(&selection.groups(&plugins)?), format)?,
        ConfigAction::Dump { only_changed, format, selection } => {
            let dump = dump::Dump::new(config, &selection.groups(&plugins)?, *only_changed)?;
            if format == "display" { dump.text() } else { serialize(&dump.data(), format)? }
        }
        ConfigAction::View { .. } => read_settings_file(config.file().ok_or_else(|| {
            Diagnostic::new("Invalid or no config file was supplied").hint("Name one with -c or in ANSIBLE_CONFIG.")
        })?)?
        .replace("\r\n", "\n"),
        ConfigAction::Init { disabled, format, selection } => {
            describe::starter(&selection.groups(&plugins)?, format, *disabled)
        }
        ConfigAction::Validate { format, .. } => {
            let errors = if format == "ini" { declared::unknown_keys(config) } else { unknown_variables(config) };
            for error in errors.iter() {
                context.screen.error(error, true);
            }
            if errors.is_empty() {
                context.screen.say(Tone::Plain, "All configurations seem valid!");
            }
            return Ok(CommandStatus::from(!errors.is_empty()));
        }
    };
    pager::page(text.as_bytes(), config)?;
    Ok(0)
}

fn serialize(data: &Value, format: &str) -> Result<String> {
    match format {
        "json" => Ok(data.json_text(&JsonStyle::BLOCK)),
        _ => yaml::emit(data, &EmitOptions::default()),
    }
}

fn unknown_variables(config: &Config) -> Vec<Diagnostic> {
    let known: Vec<String> = settings::known()
        .flat_map(|setting| setting.env.iter().map(|name| (*name).to_owned()))
        .chain(config.server_variables())
        .chain(["ANSIBLE_CONFIG".into()])
        .collect();
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let unknown = names.filter(|name| name.starts_with("ANSIBLE_") && !known.contains(name));
    let unknown = declared::undeclared_variables(config, unknown.collect()).into_iter();
    let refuse =
        |name: String| Diagnostic::new(format!("Found unknown environment variable '{name}'.")).suggest(&name, &known);
    unknown.map(refuse).collect()
}
