//! The lines that a task or play is written on, and the `# noqa` comments among them.

use std::ops::Range;

use base::diagnostic::Origin;
use base::value::{Map, Value};

pub struct EntryLines<'a> {
    lines: &'a [&'a str],
    /// Counted from 0.
    range: Range<usize>,
    /// The indentation of the entry's keys.
    indent: usize,
    /// Its first line, without a column.
    pub start: Option<Origin>,
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('#')
}

impl<'a> EntryLines<'a> {
    pub fn of(entry: &Map, lines: &'a [&'a str]) -> Self {
        // Keys that were merged in stand further up, so only the last one is sure to be the entry's own.
        let last = entry.keys().filter_map(Value::origin).max_by_key(|origin| origin.line);
        let Some(last) = last.filter(|origin| (1..=lines.len()).contains(&(origin.line as usize))) else {
            return Self { lines, range: 0..0, indent: 0, start: last };
        };
        let (known, indent) = (last.line as usize - 1, last.column.saturating_sub(1) as usize);
        let is_outside = |index: &usize| {
            let line = lines[*index];
            indent_of(line) < indent && !line.trim().is_empty() && !is_comment(line)
        };
        let first = (0..=known).rev().find(is_outside).unwrap_or(known);
        let end = (known + 1..lines.len()).find(is_outside).unwrap_or(lines.len());
        let first_key = if lines[first].trim() == "-" { first + 1 } else { first };
        Self { lines, range: first..end, indent, start: Some(last.source.at(first_key + 1, 0)) }
    }

    /// The rules that comments in or just above a task name.
    pub fn skipped_in(&self, task: &Map) -> Vec<&'a str> {
        let is_own = |line: &&str| !is_comment(line) || indent_of(line) >= self.indent;
        let comments: Vec<&str> =
            self.lines[self.range.clone()].iter().copied().filter(is_own).filter_map(noqa).collect();
        // What looks like a comment may be a line of a script.
        let is_real = |comment: &&str| {
            let in_values: usize = task.values().map(|value| occurrences(value, comment)).sum();
            comments.iter().filter(|other| other.contains(comment)).count() > in_values
        };
        comments.iter().copied().filter(is_real).chain(self.comments_above()).flat_map(rule_names).collect()
    }

    /// The rules that are skipped for a play or a block itself, whose other lines belong to its tasks.
    pub fn skipped_at(&self, origin: Option<Origin>) -> Vec<&'a str> {
        let own = [self.start, origin].into_iter().flatten();
        let lines = own.filter_map(|origin| self.lines.get((origin.line as usize).checked_sub(1)?).copied());
        lines.filter_map(noqa).chain(self.comments_above()).flat_map(rule_names).collect()
    }

    fn comments_above(&self) -> impl Iterator<Item = &'a str> {
        let above = self.lines[..self.range.start].iter().rev().copied();
        above.take_while(|line| is_comment(line) && indent_of(line) < self.indent).filter_map(noqa)
    }
}

/// The rules that a comment on the line of `origin` names.
pub fn skipped_on_line<'a>(lines: &[&'a str], origin: Option<Origin>) -> Vec<&'a str> {
    let line = origin.and_then(|origin| lines.get((origin.line as usize).checked_sub(1)?));
    line.copied().and_then(noqa).into_iter().flat_map(rule_names).collect()
}

/// From `noqa` to the end of the line.
fn noqa(line: &str) -> Option<&str> {
    line.match_indices('#').map(|(index, _)| line[index + 1..].trim()).find(|rest| rest.starts_with("noqa"))
}

fn rule_names(comment: &str) -> impl Iterator<Item = &str> {
    comment.split([' ', '\t', ':', ',']).skip(1).take_while(|word| !word.starts_with('#'))
}

fn occurrences(value: &Value, text: &str) -> usize {
    match value {
        Value::Str(content) => content.matches(text).count(),
        Value::List(items) => items.iter().map(|item| occurrences(item, text)).sum(),
        Value::Map(entries) => entries.values().map(|item| occurrences(item, text)).sum(),
        _ => 0,
    }
}
