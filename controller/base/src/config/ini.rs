//! The syntax of ansible.cfg.

use std::path::Path;

use super::{decode_commented, lines, without_comment_line};
use crate::diagnostic::{Context, Diagnostic, Kind, Origin, Result, Source};

#[derive(Clone, Debug)]
pub struct Entry {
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
    decode_commented(bytes, path, without_comment)
}

pub fn parse(text: &str, path: &Path) -> Result<Vec<Entry>> {
    let source = Source::file(path, Some(text.into()));
    let mut entries: Vec<Entry> = Vec::new();
    let mut sections = Vec::new();
    let mut open_entry_indent = None;
    for (index, full_line) in lines(text).enumerate() {
        let indent = full_line.len() - full_line.trim_start().len();
        let origin = source.at(index + 1, indent + 1);
        let refuse = |message: String| Diagnostic::new(message).with_kind(Kind::Options).at(origin);
        let line = without_comment(full_line).trim();
        if line.is_empty() {
            continue;
        }
        if let Some(last) = entries.last_mut().filter(|_| open_entry_indent.is_some_and(|open| indent > open)) {
            last.value = format!("{}\n{line}", last.value).trim_start().into();
        } else if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
            sections.push(name);
            open_entry_indent = None;
        } else if let Some((key, value)) = line.split_once(['=', ':']) {
            let section = sections
                .last()
                .ok_or_else(|| refuse("A setting comes before any section.".into()).hint("Put [defaults] above it."))?;
            let name = format!("{section}.{}", key.trim().to_lowercase());
            if let Some(first) = entries.iter().find(|entry| entry.name == name) {
                let error = refuse(format!("'{}' is set twice in [{section}].", key.trim()));
                return Err(error.note("First set at", first.origin).hint("Remove one of the two."));
            }
            entries.push(Entry { name, value: value.trim().into(), origin, is_inherited: false });
            open_entry_indent = Some(indent);
        } else {
            return Err(refuse("This line is neither a section nor a setting.".into()).hint("Write 'key = value'."));
        }
    }
    inherit(&mut entries, &sections);
    Ok(entries)
}

fn inherit(entries: &mut Vec<Entry>, sections: &[&str]) {
    let shared = Vec::from_iter(entries.iter().filter(|entry| entry.section_and_key().0 == SHARED_SECTION).cloned());
    for section in sections {
        for entry in &shared {
            let name = format!("{section}.{}", entry.section_and_key().1);
            if entries.iter().all(|own| own.name != name) {
                entries.push(Entry { name, is_inherited: true, ..entry.clone() });
            }
        }
    }
}

impl Entry {
    pub fn section_and_key(&self) -> (&str, &str) {
        self.name.rsplit_once('.').unwrap_or_default()
    }
}

/// `#` and `;` start a comment line. After a value only a `;` behind a space does.
fn without_comment(line: &str) -> &str {
    let line = without_comment_line(line);
    let start = line.match_indices(';').find(|(index, _)| line[..*index].ends_with(char::is_whitespace));
    &line[..start.map_or(line.len(), |(index, _)| index)]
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
