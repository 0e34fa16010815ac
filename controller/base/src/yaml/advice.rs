//! Turns the parser's complaints into what to do about them.

use super::events::YamlSyntaxError;
use crate::diagnostic::{Diagnostic, Origin, Source};

pub const QUOTE_TEMPLATES: &str = "Quote a value that starts with a template, as in key: \"{{ name }}\".";

pub const NO_BREAK_SPACE: char = '\u{a0}';
pub const REPLACE_NO_BREAK_SPACES: &str = "Replace the no-break spaces (U+00A0) here with ordinary ones.";

pub(super) fn refuse(problem: &str, origin: Origin) -> Diagnostic {
    Diagnostic::parse(format!("YAML parsing failed: {problem}")).at(origin)
}

pub fn explain(error: &YamlSyntaxError, text: &str, source: Source) -> Diagnostic {
    let (line_number, column) = error.position;
    let line = text.lines().nth(line_number - 1).unwrap_or_default();
    let value = line.split_once(": ").map_or(line.trim_start_matches([' ', '-']), |(_, value)| value).trim();
    let hint = if line.chars().take(column).any(|c| c == '\t') {
        "Indent with spaces: YAML does not allow tabs there."
    } else if text
        .lines()
        .take(line_number)
        .skip(line_number.saturating_sub(2))
        .any(|line| line.contains(NO_BREAK_SPACE))
    {
        REPLACE_NO_BREAK_SPACES
    } else if value.starts_with("{{") || value.starts_with("{%") {
        QUOTE_TEMPLATES
    } else if error.problem.contains("control characters") {
        "Remove the character, or write it as an escape inside double quotes."
    } else if error.problem.contains("escape") {
        "Inside double quotes a backslash starts an escape. Double it, or use single quotes."
    } else if error.problem.contains("mapping values") && value.contains(": ") {
        "Quote a value that holds a colon followed by a space."
    } else if value.starts_with(['"', '\'']) || error.context.as_deref().is_some_and(|text| text.contains("quoted")) {
        "A value that starts with a quote must end with the same one. Wrap the whole value in the other kind."
    } else if error.problem.contains("cannot start any token") {
        "Quote a value that starts with this character."
    } else {
        "Check the indentation, brackets and colons of this line and the one before it."
    };
    let problem = match &error.context {
        Some(context) => format!("{} {context}.", error.problem),
        None => format!("{}.", error.problem),
    };
    refuse(&problem, source.at(line_number, column)).hint(hint)
}
