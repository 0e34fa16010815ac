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

/// A line that is no comment, with the lines that continue it. Lines and columns are counted from 1.
pub enum Line<'t> {
    Section { name: &'t str, line: usize },
    Entry { key: &'t str, value: Option<String>, line: usize, column: usize },
}

#[derive(Debug)]
pub struct SyntaxError {
    pub line: usize,
    pub column: usize,
    pub fault: Fault,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    BeforeSection,
    Unreadable,
    RepeatedSection,
    RepeatedEntry,
}

impl Fault {
    /// Worded to follow "the line".
    pub fn describe(self) -> &'static str {
        match self {
            Self::BeforeSection => "comes before any section",
            Self::Unreadable => "is neither a section nor a setting",
            Self::RepeatedSection => "repeats a section",
            Self::RepeatedEntry => "repeats a setting",
        }
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Source contains parsing errors: line {} {}", self.line, self.fault.describe())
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

    /// The sections and entries as they are written. Each entry comes after a section.
    pub fn scan<'t>(self, lines: impl Iterator<Item = &'t str>) -> Result<Vec<Line<'t>>, SyntaxError> {
        let mut found = Vec::new();
        for (line, text) in (1..).zip(lines).filter(|(_, text)| !text.trim_start().starts_with(['#', ';'])) {
            let (content, column) = (text.trim(), 1 + text.len() - text.trim_start().len());
            let refuse = |fault| Err(SyntaxError { line, column, fault });
            if let Some(Line::Entry { value, column: open, .. }) = found.last_mut()
                && (content.is_empty() || column > *open)
            {
                if let Some(value) = value {
                    value.extend(["\n", content]);
                }
            } else if let Some((name, _)) = content.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
                found.push(Line::Section { name, line });
            } else if !content.is_empty() {
                let (key, value) = match content.split_once(['=', ':']) {
                    _ if found.is_empty() => return refuse(Fault::BeforeSection),
                    Some((key, value)) if !key.trim().is_empty() => (key.trim(), Some(value.trim().to_owned())),
                    None if self.allows_bare_keys => (content, None),
                    _ => return refuse(Fault::Unreadable),
                };
                found.push(Line::Entry { key, value, line, column });
            }
        }
        for line in &mut found {
            if let Line::Entry { value: Some(value), .. } = line {
                value.truncate(value.trim_end().len());
            }
        }
        Ok(found)
    }

    pub fn parse<'t>(self, lines: impl Iterator<Item = &'t str>) -> Result<Sections, SyntaxError> {
        let (mut sections, mut current) = (IndexMap::from([(DEFAULT_SECTION.to_owned(), Section::new())]), 0);
        for found in self.scan(lines)? {
            match found {
                Line::Section { name: DEFAULT_SECTION, .. } => current = 0,
                Line::Section { name, line } => match sections.insert_full(name.into(), Section::new()) {
                    (index, None) => current = index,
                    _ => return Err(SyntaxError { line, column: 1, fault: Fault::RepeatedSection }),
                },
                Line::Entry { key, value, line, column } => {
                    if sections[current].insert(self.key(key), value).is_some() {
                        return Err(SyntaxError { line, column, fault: Fault::RepeatedEntry });
                    }
                }
            }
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
