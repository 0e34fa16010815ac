//! INI files as Python's `configparser` reads them.

use std::fmt;

use indexmap::IndexMap;

use super::text::string_repr;

/// Every other section has this one's entries, unless it sets them itself.
pub const DEFAULT_SECTION: &str = "DEFAULT";
const INTERPOLATION_DEPTH: usize = 10;
const LONGEST_VALUE: usize = 256 << 20;

/// A key without a value has `None`.
pub type Section = IndexMap<String, Option<String>>;

#[derive(Clone, Copy, Default)]
pub struct Dialect {
    pub keeps_case: bool,
    pub allows_bare_keys: bool,
}

/// Each section with its own entries. `[DEFAULT]` is always there, and comes first.
pub struct Sections(pub IndexMap<String, Section>);

#[derive(Debug)]
pub struct SyntaxError {
    /// Counted from 1.
    pub line: usize,
    /// Worded to follow "the line".
    pub problem: &'static str,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Source contains parsing errors: line {} {}", self.line, self.problem)
    }
}

impl Sections {
    /// With the entries of `[DEFAULT]`, which come first.
    pub fn complete(&self, name: &str) -> Option<Section> {
        Some(self.0[0].clone().into_iter().chain(self.0.get(name)?.clone()).collect())
    }

    /// All but `[DEFAULT]`, each complete.
    pub fn ordinary(&self) -> impl Iterator<Item = (&str, Section)> {
        self.0.keys().skip(1).filter_map(|name| Some((name.as_str(), self.complete(name)?)))
    }
}

impl Dialect {
    pub fn key(self, name: &str) -> String {
        if self.keeps_case { name.into() } else { name.to_lowercase() }
    }

    pub fn parse<'t>(self, lines: impl Iterator<Item = &'t str>) -> Result<Sections, SyntaxError> {
        let mut sections = IndexMap::from([(DEFAULT_SECTION.to_owned(), Section::new())]);
        let (mut current, mut open_indent) = (None, None);
        for (number, line) in (1..).zip(lines).filter(|(_, line)| !line.trim_start().starts_with(['#', ';'])) {
            let refuse = |problem| SyntaxError { line: number, problem };
            let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
            let section = current.and_then(|index| sections.get_index_mut(index)).map(|(_, section)| section);
            if content.is_empty() || open_indent.is_some_and(|open| indent > open) {
                let value =
                    section.and_then(|section| section.last_mut()?.1.as_mut()).filter(|_| open_indent.is_some());
                value.into_iter().for_each(|value| value.extend(["\n", content]));
            } else if let Some((name, _)) = content.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
                if name != DEFAULT_SECTION && sections.insert(name.into(), Section::new()).is_some() {
                    return Err(refuse("repeats a section"));
                }
                (current, open_indent) = (sections.get_index_of(name), None);
            } else {
                let section = section.ok_or(refuse("comes before any section"))?;
                let (key, value) = content
                    .split_once(['=', ':'])
                    .map_or((content, None), |(key, value)| (key.trim(), Some(value.trim())));
                if key.is_empty() || value.is_none() && !self.allows_bare_keys {
                    return Err(refuse("is neither a section nor a setting"));
                }
                if section.insert(self.key(key), value.map(String::from)).is_some() {
                    return Err(refuse("repeats a setting"));
                }
                open_indent = Some(indent);
            }
        }
        for value in sections.values_mut().flat_map(Section::values_mut).flatten() {
            value.truncate(value.trim_end().len());
        }
        Ok(Sections(sections))
    }

    /// Replaces `%(key)s` and `%%`.
    pub fn interpolate(self, value: &str, section: &Section) -> Result<String, String> {
        self.interpolate_below(value, section, 0)
    }

    fn interpolate_below(self, mut rest: &str, section: &Section, depth: usize) -> Result<String, String> {
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once('%') {
            text.push_str(before);
            if let Some(after) = after.strip_prefix('%') {
                text.push('%');
                rest = after;
                continue;
            }
            let reference = after.strip_prefix('(').and_then(|inner| inner.split_once(")s"));
            let stray = || format!("'%' must be followed by '%' or '(', found: {}", string_repr(&rest[before.len()..]));
            let (key, after) = reference.ok_or_else(stray)?;
            let value = section.get(&self.key(key)).and_then(Option::as_deref).filter(|_| depth < INTERPOLATION_DEPTH);
            let value =
                value.ok_or_else(|| format!("Bad value substitution: '{key}' is missing or refers to itself"))?;
            text.push_str(&self.interpolate_below(value, section, depth + 1)?);
            if text.len() > LONGEST_VALUE {
                return Err(format!("'{key}' makes a value grow beyond the limit of {} MiB", LONGEST_VALUE >> 20));
            }
            rest = after;
        }
        Ok(text + rest)
    }
}
