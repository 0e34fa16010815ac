//! Turns the parser's complaints into what to do about them.

use super::events::{LineAndColumn, YamlSyntaxError};
use crate::diagnostic::{Diagnostic, Origin, Source};

pub const QUOTE_TEMPLATES: &str = "Quote a value that starts with a template, as in key: \"{{ name }}\".";

pub const UNQUOTED_TEMPLATE: &str = "This may be an issue with missing quotes around a template block.";
const TABS: &str = "Indent with spaces: YAML does not allow tabs there.";
const COLONS: &str = "Quote a value that holds a colon followed by a space.";
const QUOTES: &str =
    "A value that starts with a quote must end with the same one. Wrap the whole value in the other kind.";
pub const NO_BREAK_SPACE: char = '\u{a0}';
pub const REPLACE_NO_BREAK_SPACES: &str = "Replace the no-break spaces (U+00A0) here with ordinary ones.";

pub(super) fn refuse(problem: &str, origin: Origin) -> Diagnostic {
    Diagnostic::parse(format!("YAML parsing failed: {problem}")).at(origin)
}

/// PyYAML's report, for text that is data and has no file to point into.
pub fn complaint(context: Option<(&str, LineAndColumn)>, problem: &str, position: LineAndColumn) -> Diagnostic {
    let place = |(line, column)| format!("\n  in \"<unicode string>\", line {line}, column {column}");
    let context = context
        .map(|(context, start)| format!("{context}{}\n", if start == position { String::new() } else { place(start) }));
    Diagnostic::parse(format!("{}{problem}{}", context.unwrap_or_default(), place(position)))
}

pub fn explain(error: &YamlSyntaxError, text: &str, source: Source) -> Diagnostic {
    let (line_number, column) = error.position;
    let line = text.lines().nth(line_number - 1).unwrap_or_default();
    let value = line.split_once(": ").map_or(line.trim_start_matches([' ', '-']), |(_, value)| value).trim();
    let hint = if line.chars().take(column).any(|c| c == '\t') {
        TABS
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
        COLONS
    } else if value.starts_with(['"', '\'']) || error.context.as_deref().is_some_and(|text| text.contains("quoted")) {
        QUOTES
    } else if error.problem.contains("cannot start any token") {
        "Quote a value that starts with this character."
    } else {
        "Check the indentation, brackets and colons of this line and the one before it."
    };
    let problem = match &error.context {
        Some(context) => format!("{context} {}.", error.problem),
        None => format!("{}.", error.problem),
    };
    let (first, rest) = problem.split_at_checked(1).unwrap_or(("", &problem));
    let problem = first.to_uppercase() + rest;
    let is_wrapped = ['"', '\''].into_iter().any(|quote| value.starts_with(quote) && value.ends_with(quote));
    let is_unclosed = error.problem.contains("end of stream");
    let origin = source.at(line_number, column);
    // Ansible names the usual slips in place of the parser's complaint.
    let slip = match hint {
        TABS => "Tabs are usually invalid in YAML.",
        QUOTE_TEMPLATES => UNQUOTED_TEMPLATE,
        COLONS => "Colons in unquoted values must be followed by a non-space character.",
        QUOTES if !is_unclosed && is_wrapped => {
            "Values starting with a quote must end with the same quote, and not contain that quote."
        }
        QUOTES if !is_unclosed => "Values starting with a quote must end with the same quote.",
        _ => return refuse(&problem, origin).hint(hint),
    };
    refuse(slip, origin).note(format!("The parser says: {problem}"), None).hint(hint)
}
