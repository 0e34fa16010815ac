//! The `first_found` lookup.

use base::config::paths;
use base::diagnostic::{Diagnostic, Result, deprecate};
use base::value::Value;
use pycompat::path;

use super::options::LookupOptions;
use super::{Lookup, reading};
use crate::call::FunctionCall;
use crate::{data, limits};

pub(super) const LOOKUPS: &[Lookup] = &[reading("first_found", search)];

/// `with_first_found` passes over the names that use an undefined variable.
pub fn without_undefined(value: &Value, depth: usize) -> Result<Option<Value>> {
    limits::check_nesting(depth)?;
    if data::is_undefined(value) || matches!(value, Value::Omit) {
        return Ok(None);
    }
    let inner = |part: &Value| without_undefined(part, depth + 1).transpose();
    Ok(Some(match data::shallow(value)? {
        Value::List(items) | Value::Tuple(items) => items.iter().filter_map(inner).collect::<Result<_>>()?,
        Value::Map(map) => Value::Map(
            map.iter()
                .filter_map(|(key, part)| Some(inner(part)?.map(|part| (key.clone(), part))))
                .collect::<Result<_>>()?,
        ),
        other => other,
    }))
}

fn split(names: Vec<String>, what: &str, separators: &[char]) -> Vec<String> {
    if names.iter().any(|name| name.contains(separators)) {
        deprecate(Diagnostic::new(format!(
            "Automatic splitting of {what} on '{}' is deprecated. This feature will be removed from lookup plugin \
             'first_found' in ansible-core version 2.23.",
            String::from_iter(separators)
        )));
    }
    names.iter().flat_map(|name| name.split(separators)).map(String::from).collect()
}

/// A mapping's options take the place of all earlier ones, and stay in force for the names after it.
fn add_candidates(term: &Value, options: &mut LookupOptions, candidates: &mut Vec<String>) -> Result<()> {
    let files = match term {
        Value::Str(name) => vec![name.to_string()],
        Value::List(terms) | Value::Tuple(terms) => {
            return terms.iter().try_for_each(|term| add_candidates(term, options, candidates));
        }
        Value::Map(settings) => {
            options.clear();
            for (name, value) in settings {
                // Ansible passes over a key that is no option.
                options
                    .set(&name.to_string(), value.clone())
                    .unwrap_or_else(|error| base::diagnostic::warn(error.at(name.origin())));
            }
            options.list("files")
        }
        other => {
            return Err(Diagnostic::new(format!(
                "Invalid term supplied. A string, dict or list is required, not '{}').",
                other.type_name()
            )));
        }
    };
    let (files, folders) =
        (split(files, "files", &[',', ';']), split(options.list("paths"), "the \"paths\" option", &[',', ':', ';']));
    if folders.is_empty() {
        candidates.extend_from_slice(&files);
    }
    candidates.extend(folders.iter().flat_map(|folder| files.iter().map(|file| path::join(folder, file))));
    Ok(())
}

pub fn search(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let (mut options, mut candidates) = (LookupOptions::take(call, &["files", "paths", "skip"])?, Vec::new());
    let terms = if call.positional.is_empty() {
        options.list("files").into_iter().collect()
    } else {
        call.take_positional().into()
    };
    add_candidates(&data::settle(&terms)?, &mut options, &mut candidates)?;
    for name in &candidates {
        if let Some(found) = call.context.search_path().try_find_file(call.context.task_folder(), name)? {
            return Ok(vec![paths::absolute(&found).as_path().into()]);
        }
    }
    if options.flag_or("skip", false)? {
        return Ok(Vec::new());
    }
    Err(Diagnostic::new("No file was found when using first_found.")
        .note(format!("Looked for: {}", candidates.join(", ")), None)
        .hint("Pass skip=true if it is fine that none exists."))
}
