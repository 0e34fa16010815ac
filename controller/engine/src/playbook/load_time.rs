//! Rendering while a playbook is loaded, with the variables that are known before any host is.
//!
//! That is enough for tags, and for the names of imports and roles.

use base::diagnostic::{Diagnostic, DiagnosticKind, Result, warn};
use base::value::Value;

use super::inherited::Inherited;
use super::keywords;
use super::variables::PlayVars;

/// An undefined variable is an error of the whole playbook.
pub(super) fn render(value: &Value, play: &PlayVars, inherited: &Inherited) -> Result<Value> {
    try_render(value, play, inherited).map_err(|error| match error.kind() {
        DiagnosticKind::Undefined => error
            .with_kind(DiagnosticKind::Parse)
            .hint("Use include_tasks or include_role, which are read when they run."),
        _ => error,
    })
}

fn try_render(value: &Value, play: &PlayVars, inherited: &Inherited) -> Result<Value> {
    let is_plain = |value: &Value| value.as_text().is_some_and(|text| !text.is_template());
    if is_plain(value) || value.as_list().is_some_and(|items| items.iter().all(is_plain)) {
        return Ok(value.clone());
    }
    play.scope(Some(inherited), None)?.into_templar().render(value).map_err(|error| match error.kind() {
        DiagnosticKind::Undefined => {
            error.note("This is read before the play starts, so it cannot use inventory variables or facts.", None)
        }
        _ => error,
    })
}

/// Adds the tags that the innermost holder in `inherited` has of its own.
pub(super) fn add_own_tags(play: &PlayVars, inherited: &mut Inherited) -> Result<()> {
    match inherited.keywords.tags.written().cloned() {
        Some(tags) => add_tags(&tags, play, inherited),
        None => Ok(()),
    }
}

pub(super) fn add_tags(tags: &Value, play: &PlayVars, inherited: &mut Inherited) -> Result<()> {
    let written = match tags.as_text() {
        Some(text) if !text.is_template() => text.split(',').map(|tag| Value::from(tag.trim())).collect(),
        _ => tags.clone(),
    };
    let rendered = match try_render(&written, play, inherited).map_err(|error| error.at(tags.origin())) {
        Err(error) if error.kind() == DiagnosticKind::Undefined => {
            let error = error.hint("Define it in the play's vars, or with -e.");
            if !inherited.in_handler {
                warn(error.clone().context("These tags will stop their play or fail their include"));
            }
            inherited.undefined_tags.get_or_insert(error);
            return Ok(());
        }
        other => other?,
    };
    let mut reserved = Vec::new();
    for tag in keywords::items(&rendered).iter().flat_map(keywords::items) {
        if !matches!(tag, Value::Str(_) | Value::Int(_)) {
            return Err(Diagnostic::new(format!("tags must be specified as a list of text, not {}.", tag.repr()))
                .at(tags.origin()));
        }
        if matches!(tag.as_str(), Some("all" | "tagged" | "untagged")) {
            reserved.push(tag.clone());
        }
        inherited.tags.push(tag.to_string());
    }
    if !reserved.is_empty() {
        let message = format!(
            "Found reserved tagnames in tags: {}, we do not recommend doing this as it might give unexpected results",
            Value::from(reserved)
        );
        warn(Diagnostic::new(message).at(tags.origin()));
    }
    Ok(())
}
