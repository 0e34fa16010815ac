//! `errand vault`.

mod files;
mod keys;
mod strings;

use std::io::IsTerminal;
use std::path::PathBuf;

use base::config::paths;
use base::diagnostic::Result;
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, Subcommand};
use keys::{EncryptFlags, NewPasswordFlags};

use super::content::VaultFlags;
use super::running::announce_config;
use super::{CommandContext, CommandStatus, Verbosity, bad_options};

#[derive(Args)]
pub struct VaultCommandFlags {
    #[command(subcommand)]
    action: VaultAction,
    #[command(flatten)]
    verbosity: Verbosity,
}

#[derive(Subcommand)]
enum VaultAction {
    /// Write a new encrypted file in your editor
    Create {
        /// The file to create
        file: PathBuf,
        /// Start the editor even without a terminal
        #[arg(long)]
        skip_tty_check: bool,
        #[command(flatten)]
        keys: EncryptFlags,
    },
    /// Change encrypted files in your editor
    Edit {
        /// The files to edit, one after the other
        files: Vec<PathBuf>,
        #[command(flatten)]
        keys: EncryptFlags,
    },
    /// Show encrypted files, or the !vault values in plain ones
    View {
        /// The files to show; - is standard input
        files: Vec<PathBuf>,
        #[command(flatten)]
        keys: VaultFlags,
    },
    /// Encrypt files
    Encrypt {
        #[command(flatten)]
        streams: Streams,
        #[command(flatten)]
        keys: EncryptFlags,
    },
    /// Decrypt files
    Decrypt {
        #[command(flatten)]
        streams: Streams,
        #[command(flatten)]
        keys: VaultFlags,
    },
    /// Encrypt files again, with another password
    Rekey {
        /// The files to change: all of them, or after an error none
        files: Vec<PathBuf>,
        #[command(flatten)]
        new: NewPasswordFlags,
        #[command(flatten)]
        keys: EncryptFlags,
    },
    /// Encrypt values, to paste into YAML
    #[command(name = "encrypt_string")]
    EncryptString(strings::StringFlags),
}

#[derive(Args)]
struct Streams {
    /// The files to change: all of them, or after an error none [default: standard input, as for -]
    files: Vec<PathBuf>,
    /// Write here, and leave the input as it is; - is standard output
    #[arg(long, value_name = "FILE", value_parser = expanded_path())]
    output: Option<PathBuf>,
}

/// No shell expands the `~` of `--output=~/file`.
fn expanded_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(|path| path.to_str().map(paths::expand).unwrap_or(path))
}

pub fn run(flags: &VaultCommandFlags, context: CommandContext) -> Result<CommandStatus> {
    let config = &context.config;
    flags.verbosity.apply(config);
    announce_config(&context);
    match &flags.action {
        VaultAction::Encrypt { streams, .. } | VaultAction::Decrypt { streams, .. }
            if streams.output.is_some() && streams.files.len() > 1 =>
        {
            return Err(bad_options("At most one input file may be used with the --output option"));
        }
        VaultAction::Create { skip_tty_check: false, .. } if !std::io::stdout().is_terminal() => {
            let hint = "Add --skip-tty-check if your editor needs no terminal.";
            return Err(bad_options("not a tty, editor cannot be opened").hint(hint));
        }
        VaultAction::Create { file, keys, .. } => files::create(file, &keys.encryptor(config)?, config)?,
        VaultAction::Edit { files, keys } => {
            let vault = keys::unlock(&keys.passwords, config)?;
            for file in files.iter() {
                files::edit(file, &vault, keys.encrypt_vault_id.as_deref(), config)?;
            }
        }
        VaultAction::View { files, keys } => {
            let vault = keys::unlock(keys, config)?;
            for file in files.iter() {
                files::view(file, &vault, config)?;
            }
        }
        VaultAction::Encrypt { streams, keys } => {
            files::encrypt(streams, &keys.encryptor(config)?)?;
            note_on_terminal("Encryption successful");
        }
        VaultAction::Decrypt { streams, keys } => {
            files::decrypt(streams, &keys::unlock(keys, config)?)?;
            note_on_terminal("Decryption successful");
        }
        VaultAction::Rekey { files, new, keys } => {
            let vault = keys::unlock(&keys.passwords, config)?;
            files::rekey(files, &vault, &new.encryptor(keys, config)?)?;
            eprintln!("Rekey successful");
        }
        VaultAction::EncryptString(flags) => {
            strings::encrypt(flags, config)?;
            note_on_terminal("Encryption successful");
        }
    }
    Ok(0)
}

fn note_on_terminal(message: &str) {
    if std::io::stdout().is_terminal() {
        eprintln!("{message}");
    }
}
