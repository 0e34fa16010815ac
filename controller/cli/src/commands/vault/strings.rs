//! `errand vault encrypt_string`.

use std::ffi::OsString;
use std::io::BufRead;
use std::path::PathBuf;

use base::config::Config;
use base::diagnostic::{Diagnostic, Result, warn};
use base::vault::{self, Rewrite, RewriteMode};
use clap::Args;

use super::files::{self, STANDARD_STREAM};
use super::keys::EncryptFlags;
use crate::commands::{bad_options, pager};

#[derive(Args)]
pub struct StringFlags {
    /// The values [default: standard input, as for -]
    strings: Vec<OsString>,
    /// The variable's name, once for each value
    #[arg(short, long)]
    name: Vec<String>,
    /// The name for the value on standard input
    #[arg(long, value_name = "NAME")]
    stdin_name: Option<String>,
    /// Ask for a name and a value
    #[arg(short, long)]
    prompt: bool,
    /// Show that value as it is typed
    #[arg(long)]
    show_input: bool,
    /// Write to this file
    #[arg(long, value_name = "FILE", value_parser = super::expanded_path())]
    output: Option<PathBuf>,
    #[command(flatten)]
    keys: EncryptFlags,
}

pub fn encrypt(flags: &StringFlags, config: &Config) -> Result<()> {
    let (dashes, given): (Vec<_>, Vec<_>) = flags.strings.iter().partition(|string| *string == STANDARD_STREAM);
    let reads_input = !dashes.is_empty() || flags.stdin_name.is_some() || (given.is_empty() && !flags.prompt);
    if reads_input && flags.prompt {
        return Err(bad_options("The --prompt option is not supported if also reading input from stdin"));
    }
    if !flags.name.is_empty() && flags.name.len() != given.len() {
        let hint = "Each --name goes with one value among the arguments. --stdin-name names standard input.";
        warn(Diagnostic::new("The number of --name options does not match the number of values.").hint(hint));
    }
    let encryptor = flags.keys.encryptor(config)?;
    let mut values: Vec<(Option<String>, Vec<u8>, &str)> = Vec::new();
    if flags.prompt {
        let name = Some(ask_openly("Variable name (enter for no name): ")?).filter(|name| !name.is_empty());
        let value = match flags.show_input {
            true => ask_openly("String to encrypt:")?,
            false => vault::ask("String to encrypt (hidden):")?,
        };
        values.push((name, value.into(), "the prompt"));
    }
    if reads_input {
        values.push((flags.stdin_name.clone(), files::read(STANDARD_STREAM.as_ref())?, "stdin"));
    }
    for (index, value) in given.iter().enumerate() {
        values.push((flags.name.get(index).cloned(), value.as_encoded_bytes().into(), "the command line args"));
    }
    let mut text = String::new();
    for (name, value, source) in values {
        if value.is_empty() {
            return Err(bad_options(format!("The plaintext provided from {source} was empty, not encrypting")));
        }
        text += &vault::as_yaml(name.as_deref(), &encryptor.encrypt(&value)?);
    }
    let mut rewrite = Rewrite::default();
    let output = flags.output.as_deref().unwrap_or(STANDARD_STREAM.as_ref());
    files::write(&mut rewrite, output, text.as_bytes(), RewriteMode::Private)?;
    rewrite.commit()
}

fn ask_openly(prompt: &str) -> Result<String> {
    pager::print(prompt.as_bytes())?;
    Ok(std::io::stdin().lock().lines().next().transpose()?.unwrap_or_default())
}
