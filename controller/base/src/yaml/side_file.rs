//! The small YAML files beside a project's content: lint settings, collection metadata and records of what is
//! installed.
//!
//! They hold no templates, vault values or YAML 1.1 spellings, so `serde_yaml` serves.

use std::path::Path;

use protocol::Json;

use crate::config::read_text;
use crate::diagnostic::{Context, Diagnostic, Origin, Result, Source};

pub struct SideFile {
    /// Null for an empty file.
    pub data: Json,
    source: Source,
    text: String,
}

impl SideFile {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        let source = Source::file(path, Some(text.as_str().into()));
        let data = serde_yaml::from_str(&text).map_err(|error| {
            let origin = error.location().map(|place| source.at(place.line(), place.column()));
            Diagnostic::parse(format!("YAML parsing failed: {error}")).at(origin)
        })?;
        Ok(Self { data, source, text })
    }

    /// Where a key at the top level is written, or else the start of the file.
    pub fn origin_of(&self, key: &str) -> Origin {
        let is_its_line =
            |line: &str| line.split_once(':').is_some_and(|(name, _)| name.trim_end().trim_matches(['"', '\'']) == key);
        self.source.at(self.text.lines().position(is_its_line).unwrap_or(0) + 1, 1)
    }

    pub fn write(path: &Path, data: &Json) -> Result<()> {
        let text = serde_yaml::to_string(data).map_err(std::io::Error::other);
        text.and_then(|text| std::fs::write(path, text)).context(|| format!("Unable to write '{}'", path.display()))
    }
}
