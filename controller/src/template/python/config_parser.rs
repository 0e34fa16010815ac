//! INI files as Python's `configparser` reads them.

use indexmap::IndexMap;

use crate::config::lines;
use crate::diagnostic::{Diagnostic, Result};
use crate::template::limits;

pub const DEFAULT_SECTION: &str = "DEFAULT";
const INTERPOLATION_DEPTH: usize = 10;

/// A key without a value has `None`.
pub type Section = IndexMap<String, Option<String>>;

#[derive(Clone, Copy, Default)]
pub struct Dialect {
    pub keeps_case: bool,
    pub allows_bare_keys: bool,
}

impl Dialect {
    pub fn key(self, name: &str) -> String {
        if self.keeps_case { name.into() } else { name.to_lowercase() }
    }

    /// Each section includes the entries of `[DEFAULT]`, which come first.
    pub fn parse(self, text: &str) -> Result<IndexMap<String, Section>> {
        let mut sections = IndexMap::from([(DEFAULT_SECTION.to_owned(), Section::new())]);
        let (mut current, mut open_indent) = (None, None);
        for (index, line) in lines(text).enumerate().filter(|(_, line)| !line.trim_start().starts_with(['#', ';'])) {
            let refuse = |problem: &str| {
                Diagnostic::new(format!("Source contains parsing errors: line {}: {problem}", index + 1))
            };
            let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
            let section = current.and_then(|index| sections.get_index_mut(index)).map(|(_, section)| section);
            if content.is_empty() || open_indent.is_some_and(|open| indent > open) {
                let value =
                    section.and_then(|section| section.last_mut()?.1.as_mut()).filter(|_| open_indent.is_some());
                value.into_iter().for_each(|value| value.extend(["\n", content]));
            } else if let Some((name, _)) = content.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
                if name != DEFAULT_SECTION && sections.insert(name.into(), Section::new()).is_some() {
                    return Err(refuse(&format!("section '{name}' already exists")));
                }
                (current, open_indent) = (sections.get_index_of(name), None);
            } else {
                let section = section.ok_or_else(|| refuse("File contains no section headers."))?;
                let (key, value) = content
                    .split_once(['=', ':'])
                    .map_or((content, None), |(key, value)| (key.trim(), Some(value.trim())));
                if key.is_empty() || value.is_none() && !self.allows_bare_keys {
                    return Err(refuse("expected 'key = value'"));
                }
                if section.insert(self.key(key), value.map(String::from)).is_some() {
                    return Err(refuse(&format!("option '{key}' already exists")));
                }
                open_indent = Some(indent);
            }
        }
        sections
            .values_mut()
            .flat_map(Section::values_mut)
            .flatten()
            .for_each(|value| value.truncate(value.trim_end().len()));
        let defaults = sections[0].clone();
        Ok(sections.into_iter().map(|(name, own)| (name, defaults.clone().into_iter().chain(own).collect())).collect())
    }

    /// Replaces `%(key)s` and `%%`.
    pub fn interpolate(self, mut rest: &str, section: &Section, depth: usize) -> Result<String> {
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once('%') {
            text.push_str(before);
            if let Some(after) = after.strip_prefix('%') {
                text.push('%');
                rest = after;
                continue;
            }
            let reference = after.strip_prefix('(').and_then(|inner| inner.split_once(")s"));
            let (key, after) = reference.ok_or_else(|| Diagnostic::new("'%' must be followed by '%' or '('"))?;
            let value = section.get(&self.key(key)).and_then(Option::as_deref).filter(|_| depth < INTERPOLATION_DEPTH);
            let value = value.ok_or_else(|| {
                Diagnostic::new(format!("Bad value substitution: '{key}' is missing or refers to itself"))
            })?;
            text.push_str(&self.interpolate(value, section, depth + 1)?);
            limits::check_text(text.len())?;
            rest = after;
        }
        Ok(text + rest)
    }
}
