//! The texts that errors can point into.

use std::fmt;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;

use parking_lot::RwLock;

struct Entry {
    name: Arc<str>,
    text: Option<Arc<str>>,
}

/// Append-only, so that every string can carry its origin in twelve bytes.
static SOURCES: RwLock<Vec<Entry>> = RwLock::new(Vec::new());

/// A file, or a named piece of input such as `<CLI option '-e'>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Source(NonZeroU32);

impl Source {
    /// Pass no `text` for what came out of the vault: it must not appear in an excerpt.
    pub fn register(name: &str, text: Option<Arc<str>>) -> Self {
        let mut sources = SOURCES.write();
        let number = NonZeroU32::MIN.saturating_add(sources.len() as u32);
        sources.push(Entry { name: name.into(), text });
        Self(number)
    }

    pub fn file(path: &Path, text: Option<Arc<str>>) -> Self {
        Self::register(&path.to_string_lossy(), text)
    }

    pub fn name(self) -> Arc<str> {
        SOURCES.read()[self.0.get() as usize - 1].name.clone()
    }

    pub fn text(self) -> Option<Arc<str>> {
        SOURCES.read()[self.0.get() as usize - 1].text.clone()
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
        [self.line, self.column].into_iter().take_while(|n| *n > 0).try_for_each(|n| write!(formatter, ":{n}"))
    }
}
