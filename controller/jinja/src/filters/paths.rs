//! Filters on file names.

use std::path::Path;

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use pycompat::path;

use super::string_or;
use crate::call::FunctionCall;
use crate::plugins::{Function, on_data};
use crate::stdlib::os;
use crate::{data, tracking};

pub const FILTERS: &[Function] = &[
    on_data("basename", |input, _| Ok(path::basename(path_input(&input)?).into())),
    on_data("dirname", |input, _| Ok(path::dirname(path_input(&input)?).into())),
    on_data("normpath", normpath),
    on_data("splitext", |input, _| Ok(pair(path::splitext(path_input(&input)?)))),
    on_data("expanduser", |input, _| Ok(os::expand_user(path_input(&input)?).into())),
    on_data("expandvars", |input, _| Ok(path::expand_vars(path_input(&input)?, os::variable).into())),
    on_data("path_join", path_join),
    on_data("commonpath", commonpath),
    on_data("relpath", relpath),
    on_data("realpath", realpath),
    on_data("fileglob", |input, _| {
        tracking::note_impure();
        Ok(os::glob_files(path_input(&input)?).into_iter().collect())
    }),
    on_data("win_splitdrive", |input, _| Ok(pair(split_drive(path_input(&input)?)))),
    on_data("win_basename", |input, _| Ok(split_windows(path_input(&input)?).1.into())),
    on_data("win_dirname", |input, _| Ok(split_windows(path_input(&input)?).0.into())),
];

fn path_input(input: &Value) -> Result<&str> {
    string_or(input, "expected str, bytes or os.PathLike object, not {}")
}

const WINDOWS_SEPARATORS: [char; 2] = ['\\', '/'];

fn pair((first, second): (&str, &str)) -> Value {
    data::tuple([first.into(), second.into()])
}

fn normpath(input: Value, _: &mut FunctionCall) -> Result<Value> {
    let text = path_input(&input)?;
    // POSIX lets exactly two leading slashes mean something of their own.
    let has_two = text.starts_with("//") && !text.starts_with("///");
    Ok([&text[..usize::from(has_two)], &path::normpath(&text[usize::from(has_two)..])].concat().into())
}

fn several<'a>(input: &'a Value, expectation: &str, when_empty: &str) -> Result<(&'a str, Vec<&'a str>)> {
    let paths =
        input.as_list().ok_or_else(|| Diagnostic::new(format!("{expectation}, got {} instead.", input.class())))?;
    let (first, rest) = paths.split_first().ok_or_else(|| Diagnostic::new(when_empty))?;
    Ok((path_input(first)?, rest.iter().map(path_input).collect::<Result<_>>()?))
}

fn path_join(input: Value, _: &mut FunctionCall) -> Result<Value> {
    if input.as_str().is_some() {
        return Ok(input);
    }
    let (first, rest) =
        several(&input, "|path_join expects string or sequence", "join() missing 1 required positional argument: 'a'")?;
    Ok(rest.into_iter().fold(first.to_owned(), |base, next| path::join(&base, next)).into())
}

fn components(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !matches!(*part, "" | ".")).collect()
}

fn shared_length(left: &[&str], right: &[&str]) -> usize {
    left.iter().zip(right).take_while(|(left, right)| left == right).count()
}

fn commonpath(input: Value, _: &mut FunctionCall) -> Result<Value> {
    let (first, rest) = several(&input, "|commonpath expects sequence", "commonpath() arg is an empty sequence")?;
    let mut common = components(first);
    for other in rest {
        if other.starts_with('/') != first.starts_with('/') {
            return Err(Diagnostic::new("Can't mix absolute and relative paths"));
        }
        common.truncate(shared_length(&common, &components(other)));
    }
    Ok([if first.starts_with('/') { "/" } else { "" }, &common.join("/")].concat().into())
}

fn anchored(text: &str) -> Result<String> {
    Ok(if text.starts_with('/') { text.into() } else { path::join(&std::env::current_dir()?.to_string_lossy(), text) })
}

fn relpath(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [start] = call.bind(["start?"])?;
    let target = Some(path_input(&input)?)
        .filter(|text| !text.is_empty())
        .ok_or_else(|| Diagnostic::new("no path specified"))?;
    let (target, start) = (path::normpath(&anchored(target)?), path::normpath(&anchored(start.str_or(".")?)?));
    let (target, start) = (components(&target), components(&start));
    let shared = shared_length(&target, &start);
    let steps = [&vec![".."; start.len() - shared][..], &target[shared..]].concat();
    Ok(if steps.is_empty() { ".".into() } else { steps.join("/").into() })
}

fn realpath(input: Value, call: &mut FunctionCall) -> Result<Value> {
    tracking::note_impure();
    if call.keyword("strict").flag() {
        std::fs::metadata(path_input(&input)?).map_err(|error| os::error_about(&error, &input.to_string()))?;
    }
    Ok(base::config::paths::real(Path::new(&anchored(path_input(&input)?)?)).as_path().into())
}

/// `C:` or `\\host\share`, and the rest.
fn split_drive(text: &str) -> (&str, &str) {
    let Some(rest) = text.strip_prefix(WINDOWS_SEPARATORS).and_then(|rest| rest.strip_prefix(WINDOWS_SEPARATORS))
    else {
        let colon =
            text.char_indices().nth(1).filter(|(_, second)| *second == ':' && !text.starts_with(WINDOWS_SEPARATORS));
        return text.split_at(colon.map_or(0, |(index, _)| index + 1));
    };
    let parts = if rest.replace('/', "\\").to_uppercase().starts_with(r"?\UNC\") { 4 } else { 2 };
    text.split_at(rest.match_indices(WINDOWS_SEPARATORS).nth(parts - 1).map_or(text.len(), |(index, _)| index + 2))
}

fn split_windows(text: &str) -> (&str, &str) {
    let (drive, rest) = split_drive(text);
    let root = drive.len() + usize::from(rest.starts_with(WINDOWS_SEPARATORS));
    let name = rest.rsplit(WINDOWS_SEPARATORS).next().unwrap_or_default();
    let folder = text[root..text.len() - name.len()].trim_end_matches(WINDOWS_SEPARATORS);
    (&text[..root + folder.len()], name)
}
