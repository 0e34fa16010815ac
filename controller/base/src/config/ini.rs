//! ansible.cfg: Python's INI syntax, with a place for each entry and with comments after a `;`.

use std::path::Path;

use pycompat::config_parser::{Dialect, Fault, Line};

use super::text_file::{decode, lines, without_comment_line};
use crate::diagnostic::{Context, Diagnostic, DiagnosticKind, Origin, Result, Source};

#[derive(Clone, Debug)]
pub struct IniEntry {
    /// `section.key`
    pub name: String,
    pub value: String,
    pub origin: Origin,
    /// It is a copy of a key in `[DEFAULT]`.
    pub is_inherited: bool,
}

/// Every other section of the file has this one's keys, unless it sets them itself.
pub const SHARED_SECTION: &str = "DEFAULT";

pub fn read(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).context(|| format!("Unable to read '{}'", path.display()))?;
    decode(&bytes).checked_without_comments(path, |line| without_inline_comment(without_comment_line(line)))
}

pub fn parse(text: &str, path: &Path) -> Result<Vec<IniEntry>> {
    let source = Source::file(path, Some(text.into()));
    let refuse = |message: String, origin| Diagnostic::new(message).with_kind(DiagnosticKind::Options).at(origin);
    let found = Dialect::default().scan(lines(text).map(without_inline_comment)).map_err(|error| {
        let (message, hint) = match error.fault {
            Fault::BeforeSection => {
                ("File contains no section headers before this setting.", "Put [defaults] above it.")
            }
            _ => ("This line is neither a section nor a setting.", "Write 'key = value'."),
        };
        refuse(message.into(), source.at(error.line, error.column)).hint(hint)
    })?;
    let (mut entries, mut sections) = (Vec::<IniEntry>::new(), Vec::new());
    for line in found {
        let (key, value, origin) = match line {
            Line::Section { name, .. } => {
                sections.push(name);
                continue;
            }
            Line::Entry { key, value, line, column } => (key, value.unwrap_or_default(), source.at(line, column)),
        };
        let section = sections.last().copied().unwrap_or_default();
        let name = format!("{section}.{}", key.to_lowercase());
        if let Some(first) = entries.iter().find(|entry| entry.name == name) {
            let error = refuse(format!("'{key}' is set twice in [{section}]."), origin);
            return Err(error.note("First set at", first.origin).hint("Remove one of the two."));
        }
        entries.push(IniEntry { name, value: value.trim_start().into(), origin, is_inherited: false });
    }
    inherit(&mut entries, &sections);
    Ok(entries)
}

fn inherit(entries: &mut Vec<IniEntry>, sections: &[&str]) {
    let shared = Vec::from_iter(entries.iter().filter(|entry| entry.section_and_key().0 == SHARED_SECTION).cloned());
    for section in sections {
        for entry in &shared {
            let name = format!("{section}.{}", entry.section_and_key().1);
            if entries.iter().all(|own| own.name != name) {
                entries.push(IniEntry { name, is_inherited: true, ..entry.clone() });
            }
        }
    }
}

impl IniEntry {
    pub fn section_and_key(&self) -> (&str, &str) {
        self.name.rsplit_once('.').unwrap_or_default()
    }
}

/// After a value, only a `;` behind a space starts a comment.
fn without_inline_comment(line: &str) -> &str {
    if line.trim_start().starts_with(';') {
        return line;
    }
    let start = line.match_indices(';').find(|(index, _)| line[..*index].ends_with(char::is_whitespace));
    &line[..start.map_or(line.len(), |(index, _)| index)]
}

/// A warning if the unquoted value of `name` seems to end in a comment. It does not show the value, which may be
/// secret.
pub fn comment_in_value(name: &str, value: &str, origin: Origin) -> Option<Diagnostic> {
    let (_, mark) = value.match_indices(['#', ';']).find(|(index, _)| value[..*index].ends_with([' ', '\t']))?;
    let message =
        format!("The '{mark}' at {} starts no comment: it is part of the value of {name}.", origin.file_and_line());
    Some(Diagnostic::new(message).hint("Give a comment a line of its own. To keep the text, put the value in quotes."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_continuations() {
        let entries = parse("[defaults]\r# note\nA = x;y ; note\nb:\n  one\n  two\r", Path::new("a.cfg")).unwrap();
        let pairs: Vec<_> = entries.iter().map(|entry| (&*entry.name, &*entry.value)).collect();
        assert_eq!(pairs, [("defaults.a", "x;y"), ("defaults.b", "one\ntwo")]);
    }
}
