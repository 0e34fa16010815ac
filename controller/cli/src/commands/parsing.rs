//! Where Ansible's reading of a command line differs from clap's.

use std::ffi::{OsStr, OsString};
use std::io::Write;

use base::diagnostic::{deprecate, deprecation};
use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, Command, CommandFactory, Parser};

use super::Cli;

/// Ends the process after `--help` or a usage error. `alias` is the program of Ansible's that errand was called as, with its subcommand.
pub fn parse(mut arguments: Vec<OsString>, alias: Option<&(&str, &str)>) -> Cli {
    let holds_secrets = ["vault", "encrypt_string"].iter().all(|word| arguments.iter().any(|given| given == word));
    if arguments.iter().any(|word| may_be_dashed_value(&word.to_string_lossy())) {
        let mut command = Cli::command();
        command.build();
        arguments = with_values_marked(&command, arguments);
    }
    Cli::try_parse_from(arguments).unwrap_or_else(|error| {
        let error = if holds_secrets { without_values(error) } else { error };
        let Some((program, subcommand)) = alias else { error.exit() };
        let text = under_alias(&error, program, subcommand);
        _ = if error.use_stderr() {
            std::io::stderr().write_all(text.as_bytes())
        } else {
            std::io::stdout().write_all(text.as_bytes())
        };
        std::process::exit(error.exit_code())
    })
}

/// clap does not say which spelling of a flag was used.
pub fn warn_of_deprecated_flags(arguments: &[OsString]) {
    let mut words = arguments.iter().map(|word| word.to_string_lossy()).take_while(|word| word != "--");
    if words.any(|word| word.split('=').next() == Some("--inventory-file")) {
        deprecate(
            deprecation("The '--inventory-file' argument is deprecated.", "2.23")
                .hint("Use -i or --inventory instead."),
        );
    }
}

/// With the lines that scripts look for in what Python's argparse prints.
fn under_alias(error: &clap::Error, program: &str, subcommand: &str) -> String {
    let text = error.to_string().replace(&format!("Usage: errand {subcommand}"), &format!("usage: {program}"));
    let about = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let complaint = match error.kind() {
        ErrorKind::UnknownArgument if !about.is_empty() => format!("unrecognized arguments: {about}"),
        ErrorKind::MissingRequiredArgument => {
            format!(
                "the following arguments are required: {}",
                about.replace(['<', '>', '.'], "").to_lowercase().replace("playbooks", "playbook")
            )
        }
        ErrorKind::MissingSubcommand | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            "the following arguments are required: action".into()
        }
        ErrorKind::ArgumentConflict => {
            let flag = |text: &str| text.split(' ').next().unwrap_or_default().to_owned();
            let other = error.get(ContextKind::PriorArg).map(ToString::to_string).unwrap_or_default();
            format!("argument {}: not allowed with argument {}", flag(&other), flag(&about))
        }
        ErrorKind::ValueValidation if about.starts_with("--forks") => {
            "The number of processes (--forks) must be >= 1".into()
        }
        _ => return text,
    };
    format!("{text}{program}: error: {complaint}\n")
}

fn without_values(error: clap::Error) -> clap::Error {
    let lacks_value = error.get(ContextKind::InvalidValue).is_some_and(|value| value.to_string().is_empty());
    if !error.use_stderr() || lacks_value || error.kind() == ErrorKind::ArgumentConflict {
        return error;
    }
    let message = format!(
        "{}. It is not shown, since it may be a secret.\n\n  tip: put '--' before a value that starts with '-'\n\n\
         For more information, try '--help'.\n",
        error.kind()
    );
    clap::Error::raw(error.kind(), message)
}

/// A negative number, or text with a space.
fn may_be_dashed_value(word: &str) -> bool {
    let is_number = |rest: &str| {
        let digits = rest.replacen('.', "", 1);
        rest.ends_with(|last: char| last.is_ascii_digit()) && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    word.strip_prefix('-').is_some_and(|rest| rest.contains(' ') || is_number(rest))
}

fn short(command: &Command, letter: char) -> Option<&Arg> {
    command.get_arguments().find(|flag| flag.get_short() == Some(letter))
}

/// The flag with this name, or else one whose name starts so.
fn long<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    let find = |fits: &dyn Fn(&str) -> bool| {
        let names = |flag: &'a Arg| flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default());
        command.get_arguments().find(|flag| names(flag).any(fits))
    };
    find(&|known| known == name).or_else(|| find(&|known| known.starts_with(name)))
}

fn is_value(command: &Command, word: &OsStr) -> bool {
    let word = word.to_string_lossy();
    let flag = match word.strip_prefix("--") {
        Some(rest) => long(command, rest.split_once('=').map_or(rest, |(name, _)| name)),
        None => word.chars().nth(1).and_then(|letter| short(command, letter)),
    };
    !word.starts_with('-') || word == "-" || (flag.is_none() && may_be_dashed_value(&word))
}

/// The flag in `word` that takes the next word as its value.
fn awaiting<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    let takes_value = |flag: &&Arg| flag.get_action().takes_values();
    if let Some(name) = word.strip_prefix("--") {
        return long(command, name).filter(takes_value);
    }
    let mut letters = word.chars().skip(1);
    let flag = letters.find_map(|letter| short(command, letter).filter(takes_value))?;
    letters.next().is_none().then_some(flag)
}

/// Joins each flag to its value with `=`, and moves the other values behind `--`.
fn with_values_marked(mut command: &Command, arguments: Vec<OsString>) -> Vec<OsString> {
    let mut words = arguments.into_iter().peekable();
    let (mut marked, mut values) = (Vec::from_iter(words.next()), Vec::new());
    while let Some(word) = words.next() {
        if word == "--" {
            values.extend(words.by_ref());
        } else if let Some(subcommand) = command.find_subcommand(&word)
            && values.is_empty()
        {
            command = subcommand;
            marked.push(word);
        } else if is_value(command, &word) {
            values.push(word);
        } else {
            let flag = awaiting(command, &word.to_string_lossy());
            if flag.and_then(Arg::get_num_args).is_some_and(|count| count.max_values() > 1) {
                marked.push(word);
                marked.extend(std::iter::from_fn(|| words.next_if(|next| is_value(command, next))));
                continue;
            }
            let value = flag
                .and_then(|flag| words.next_if(|next| flag.is_allow_hyphen_values_set() || is_value(command, next)));
            marked.push(Vec::from_iter([word].into_iter().chain(value)).join(OsStr::new("=")));
        }
    }
    if !values.is_empty() {
        marked.push("--".into());
    }
    [marked, values].concat()
}
