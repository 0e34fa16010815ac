//! The texts that errors can point into.
//!
//! Each file is registered once in a process-wide table. An `Origin` is then only an index with a line and a column,
//! which is small enough for every string to carry.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

struct SourceEntry {
    name: Arc<str>,
    text: Option<Arc<str>>,
    is_encrypted: bool,
}

/// Append-only, so that every string can carry its origin in twelve bytes.
static SOURCES: RwLock<Vec<SourceEntry>> = RwLock::new(Vec::new());
/// The latest entry under each name. `include_vars` reads one file again for every host, and each would keep a copy.
static LATEST: Mutex<BTreeMap<Arc<str>, Source>> = Mutex::new(BTreeMap::new());

/// A file, or a named piece of input such as `<CLI option '-e'>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Source(NonZeroU32);

impl Source {
    /// Without `text`, errors show no excerpt.
    pub fn register(name: &str, text: Option<Arc<str>>) -> Self {
        Self::add(name, text, false)
    }

    /// The text of a file that was encrypted is kept only to take it out of messages.
    pub fn of_file(path: &Path, text: &str, is_encrypted: bool) -> Self {
        Self::add(&path.to_string_lossy(), Some(text.into()), is_encrypted)
    }

    fn add(name: &str, text: Option<Arc<str>>, is_encrypted: bool) -> Self {
        let mut latest = LATEST.lock();
        if let Some(known) = latest
            .get(name)
            .filter(|known| known.text_if(is_encrypted) == text && known.text_if(!is_encrypted).is_none())
        {
            return *known;
        }
        let (mut sources, name) = (SOURCES.write(), Arc::<str>::from(name));
        let source = Self(NonZeroU32::MIN.saturating_add(sources.len() as u32));
        latest.insert(name.clone(), source);
        sources.push(SourceEntry { name, text, is_encrypted });
        source
    }

    pub fn file(path: &Path, text: Option<Arc<str>>) -> Self {
        Self::register(&path.to_string_lossy(), text)
    }

    pub fn name(self) -> Arc<str> {
        SOURCES.read()[self.0.get() as usize - 1].name.clone()
    }

    pub fn text(self) -> Option<Arc<str>> {
        self.text_if(false)
    }

    pub(super) fn encrypted_text(self) -> Option<Arc<str>> {
        self.text_if(true)
    }

    fn text_if(self, is_encrypted: bool) -> Option<Arc<str>> {
        let entry = &SOURCES.read()[self.0.get() as usize - 1];
        if entry.is_encrypted == is_encrypted { entry.text.clone() } else { None }
    }

    /// Lines and columns count from 1, in characters. 0 means unknown.
    pub fn at(self, line: usize, column: usize) -> Origin {
        Origin { source: self, line: line as u32, column: column as u32 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub source: Source,
    pub line: u32,
    pub column: u32,
}

impl Origin {
    /// `file:line`, as task paths and explanations show it.
    pub fn file_and_line(self) -> String {
        Self { column: 0, ..self }.to_string()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.source.name())?;
        for number in [self.line, self.column].into_iter().take_while(|number| *number > 0) {
            write!(formatter, ":{number}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Source;

    #[test]
    fn a_file_that_is_read_again_is_kept_once_unless_it_has_changed() {
        let [first, again, changed] = ["a", "a", "b"].map(|text| Source::register("reread.yml", Some(text.into())));
        assert_eq!(first, again);
        assert_eq!([first, changed].map(|source| source.text().unwrap()), ["a".into(), "b".into()]);
    }
}
