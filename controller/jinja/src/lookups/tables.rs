//! Lookups that find a value in a CSV or INI file.

use std::borrow::Cow;
use std::path::Path;

use base::config::lines;
use base::config::{decode, without_comment_line};
use base::diagnostic::{Diagnostic, DiagnosticKind, Result, warn};
use base::value::Value;
use pycompat::config_parser::{Dialect, Fault, Line, SyntaxError};
use pycompat::regex::Flags;

use super::files;
use super::options::{LookupOptions, text_terms};
use super::{Lookup, reading};
use crate::call::FunctionCall;
use crate::filters::regex::{compile, describe};
use crate::stdlib::codecs;

pub(super) const LOOKUPS: &[Lookup] = &[reading("csvfile", csvfile), reading("ini", ini)];

const INI_OPTIONS: &[&str] = &[
    "type",
    "file",
    "section",
    "re",
    "encoding",
    "default",
    "case_sensitive",
    "allow_no_value",
    "allow_none",
    "interpolation",
];

/// `without_comment` gives the part of a line that has to be text.
fn read(call: &FunctionCall, options: &LookupOptions, name: &str, without_comment: fn(&str) -> &str) -> Result<String> {
    let content = files::read(call.context, name)?;
    match options.text("encoding").filter(|encoding| !encoding.eq_ignore_ascii_case("utf-8")) {
        Some(encoding) => codecs::decode(&content, &encoding, "strict"),
        None => decode(&content)
            .checked_without_comments(Path::new(name), without_comment)
            .map_err(|error| error.with_kind(DiagnosticKind::General)),
    }
}

fn csvfile(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let mut options =
        LookupOptions::take(call, &["col", "keycol", "default", "delimiter", "file", "encoding"])?.of("csvfile");
    let mut found = Vec::new();
    if call.positional.is_empty() {
        return Err(Diagnostic::new("Search key is required but was not found"));
    }
    for term in text_terms(call)? {
        // A term's options stay in force for those after it.
        let key;
        (key, options) = options.with_term(&term)?;
        if key.is_empty() {
            return Err(Diagnostic::new("Search key is required but was not found"));
        }
        let file = options.text_or("file", "ansible.csv");
        let text = read(call, &options, &file, |line| line)?;
        match find_cell(&file, &text, &key, &options)?.or_else(|| options.get("default").cloned()) {
            Some(Value::List(several)) => found.extend_from_slice(&several),
            other => found.extend(other),
        }
    }
    Ok(found)
}

fn find_cell(file: &str, text: &str, key: &str, options: &LookupOptions) -> Result<Option<Value>> {
    // The reader takes only a byte, so ASCII's unit separator stands in for any other character.
    const STAND_IN: &str = "\x1f";
    let written = options.text_or("delimiter", "TAB");
    let (delimiter, text) = match written.as_bytes() {
        b"TAB" => (b'\t', Cow::from(text)),
        [byte] => (*byte, text.into()),
        _ if written.chars().count() == 1 => (STAND_IN.as_bytes()[0], text.replace(&written, STAND_IN).into()),
        _ => return Err(Diagnostic::new("\"delimiter\" must be a 1-character string").hint("Write a tab as TAB.")),
    };
    let restored = |cell: &str| if written.is_ascii() { cell.into() } else { cell.replace(STAND_IN, &written) };
    let (key_column, column) = (options.integer("keycol")?.unwrap_or(0), options.integer("col")?.unwrap_or(1));
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut near_miss = None;
    for row in reader.records() {
        let row = row.map_err(|error| Diagnostic::new(error.to_string()))?;
        let cell = |column: i64| {
            let index = usize::try_from(if column < 0 { column + row.len() as i64 } else { column }).ok();
            index.and_then(|index| row.get(index)).ok_or_else(|| {
                Diagnostic::new("list index out of range").hint(format!("A row has no column {column}."))
            })
        };
        if restored(cell(key_column)?) == key {
            return Ok(Some(restored(cell(column)?).into()));
        }
        let first_field = cell(key_column)?.split([',', ';', '\t']).next().filter(|_| row.len() == 1);
        if first_field.unwrap_or(cell(key_column)?).trim() == key {
            near_miss = near_miss.or(row.position().map(csv::Position::line));
        }
    }
    if let Some(line) = near_miss {
        let message =
            format!("csvfile passes over {file}:{line}, whose key has spaces or another delimiter beside it.");
        warn(Diagnostic::new(message).hint("Remove the spaces, or set 'delimiter', which is a tab by default."));
    }
    Ok(None)
}

/// Reads `key name=value ...`, where the key and the values may hold spaces.
fn read_ini_term(shared: &LookupOptions, term: &str) -> Result<(String, LookupOptions)> {
    let mut phrases: Vec<(Option<&str>, String)> = Vec::new();
    for word in term.split_whitespace() {
        match (word.split_once('=').filter(|(name, _)| INI_OPTIONS.contains(name)), phrases.last_mut()) {
            (Some((name, value)), _) => phrases.push((Some(name), value.into())),
            (None, Some((_, phrase))) => phrase.extend([" ", word]),
            (None, None) => phrases.push((None, word.into())),
        }
    }
    let (mut key, mut options) = (term.is_empty().then(String::new), shared.clone());
    for (name, phrase) in phrases {
        match name.or_else(|| Some(phrase.split_once('=')?.0)) {
            Some(name) if INI_OPTIONS.contains(&name) && phrase.contains('=') && name != "default" => {
                let error =
                    format!("Could not use '{name}={phrase}' from '{term}': too many values to unpack (expected 2)");
                return Err(Diagnostic::new(error).hint(format!("The options are {}.", INI_OPTIONS.join(", "))));
            }
            Some(name) => options.set(name, phrase.as_str().into())?,
            None => key = Some(phrase),
        }
    }
    Ok((
        key.ok_or_else(|| {
            Diagnostic::new(format!(
                "No key to look up was provided as first term within string inline options: {term}"
            ))
        })?,
        options,
    ))
}

/// In the words of Python's `configparser`, without the line's text, which may hold a password.
fn ini_error(error: &SyntaxError, file: &str, text: &str, dialect: Dialect) -> Diagnostic {
    let (number, mut section, mut key) = (error.line, "", String::new());
    for found in dialect.scan(lines(text).take(number)).unwrap_or_default() {
        match found {
            Line::Section { name, .. } => section = name,
            Line::Entry { key: name, .. } => key = dialect.key(name),
        }
    }
    let place = format!("While reading from '<???>' [line {number:2}]");
    let message = match error.fault {
        Fault::RepeatedEntry => {
            format!("Duplicate option in '{file}': {place}: option '{key}' in section '{section}' already exists")
        }
        Fault::RepeatedSection => format!("{place}: section '{section}' already exists"),
        Fault::Unreadable => format!("Source contains parsing errors: '<???>'\n\t[line {number:2}]"),
        Fault::BeforeSection => format!("File contains no section headers.\nfile: '<???>', line: {number}"),
    };
    Diagnostic::new(message).hint(format!("Line {number} of '{file}' {}.", error.fault.describe()))
}

fn ini(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let (mut options, mut found) = (LookupOptions::take(call, INI_OPTIONS)?.of("ini"), Vec::new());
    for term in text_terms(call)? {
        let key;
        (key, options) = read_ini_term(&options, &term)?;
        let (file, mut name) = (options.text_or("file", "ansible.ini"), options.text_or("section", "global"));
        if call.context.search_path().try_find_file("files", &file)?.is_none() {
            warn(files::unable_to_find(call.context, &file));
            return Err(Diagnostic::new("Invalid filename None.").hint(format!("There is no file '{file}'.")));
        }
        let mut text = read(call, &options, &file, without_comment_line)?;
        if options.choice("type", &["ini", "properties"])? == "properties" {
            name = "java_properties".into();
            text.insert_str(0, "[java_properties]\n");
        }
        let allows_bare_keys = options.flag_or("allow_no_value", options.flag_or("allow_none", false)?)?;
        let dialect = Dialect { keeps_case: options.flag_or("case_sensitive", false)?, allows_bare_keys };
        let sections = dialect.parse(lines(&text)).map_err(|error| ini_error(&error, &file, &text, dialect))?;
        let section =
            &sections.complete(&name).ok_or_else(|| Diagnostic::new(format!("No section '{name}' in '{file}'.")))?;
        let mut values = Vec::new();
        if options.flag_or("re", false)? {
            let pattern = compile(&key, Flags::default())?;
            for (name, value) in section {
                if pattern.match_start(name).map_err(describe)?.is_some() {
                    values.push(value);
                }
            }
        } else if let Some(value) = section.get(&dialect.key(&key)) {
            values.push(value);
        } else {
            found.push(options.get("default").cloned().unwrap_or_else(|| "".into()));
        }
        for value in values.into_iter().flatten() {
            found.push(
                if options.flag_or("interpolation", true)? {
                    dialect.interpolate(value, section).map_err(Diagnostic::new)?
                } else {
                    value.clone()
                }
                .into(),
            );
        }
    }
    Ok(found)
}
