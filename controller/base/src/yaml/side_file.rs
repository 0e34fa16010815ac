//! The small YAML files beside a project's content: lint settings, collection metadata and records of what is
//! installed.
//!
//! They hold no templates, vault values or YAML 1.1 spellings, so `serde_yaml` serves.

use std::path::Path;

use indexmap::IndexMap;
use protocol::Json;
use serde_yaml::Value as Yaml;

use super::advice::{NO_BREAK_SPACE, REPLACE_NO_BREAK_SPACES};
use crate::config::read_text;
use crate::diagnostic::{Context, Diagnostic, Origin, Result, Source, warn};
use crate::vault::Vault;

pub struct SideFile {
    /// An object, or null for an empty file.
    pub data: Json,
    source: Source,
    text: String,
}

impl SideFile {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        let source = Source::file(path, Some(text.as_str().into()));
        // errand's own parser says what to do about a mistake, where serde_yaml only names it.
        let explain = |error: serde_yaml::Error| {
            let origin = error.location().map(|place| source.at(place.line(), place.column()));
            let own = super::load_file(path, &Vault::default()).err();
            own.unwrap_or_else(|| Diagnostic::parse(format!("YAML parsing failed: {error}")).at(origin))
        };
        // Unlike serde_yaml's own mapping, this takes a key twice, as Ansible does.
        let Some(entries) = serde_yaml::from_str::<Option<IndexMap<String, Yaml>>>(&text).map_err(explain)? else {
            return Ok(Self { data: Json::Null, source, text });
        };
        let mut file = Self { data: Json::Null, source, text };
        for key in entries.keys() {
            if key.starts_with(NO_BREAK_SPACE) {
                let error = Diagnostic::parse("A key starts with a no-break space.").at(file.origin_of(key));
                return Err(error.hint(REPLACE_NO_BREAK_SPACES));
            } else if let Some(again) = file.origins_of(key).nth(1) {
                warn(Diagnostic::new(format!("Found duplicate mapping key '{key}'. The last one counts.")).at(again));
            }
        }
        let mut whole = Yaml::Mapping(entries.into_iter().map(|(key, value)| (key.into(), value)).collect());
        whole.apply_merge().map_err(explain)?;
        drop_tags(&mut whole);
        file.data = serde_yaml::from_value(whole).map_err(explain)?;
        Ok(file)
    }

    /// Where a key at the top level is written, or else the start of the file.
    pub fn origin_of(&self, key: &str) -> Origin {
        self.origins_of(key).next().unwrap_or_else(|| self.source.at(1, 1))
    }

    fn origins_of(&self, key: &str) -> impl Iterator<Item = Origin> {
        let is_its_line = move |line: &str| {
            line.split_once(':').is_some_and(|(name, _)| name.trim_end().trim_matches(['"', '\'']) == key)
        };
        (1..)
            .zip(self.text.lines())
            .filter(move |(_, line)| is_its_line(line))
            .map(|(number, _)| self.source.at(number, 1))
    }

    pub fn write(path: &Path, data: &Json) -> Result<()> {
        let text = serde_yaml::to_string(data).map_err(std::io::Error::other);
        text.and_then(|text| std::fs::write(path, text)).context(|| format!("Unable to write '{}'", path.display()))
    }
}

/// A tag such as `!unsafe` means nothing where nothing is rendered.
fn drop_tags(value: &mut Yaml) {
    if let Yaml::Tagged(tagged) = value {
        *value = std::mem::take(&mut tagged.value);
    }
    match value {
        Yaml::Sequence(items) => items.iter_mut().for_each(drop_tags),
        Yaml::Mapping(entries) => entries.values_mut().for_each(drop_tags),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Result<Json> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        SideFile::read(file.path()).map(|file| file.data)
    }

    #[test]
    fn merges_tags_and_repeated_keys_read_as_in_ansible() {
        let data = read("<<: {ignore: [secret]}\nnote: !unsafe a\nname: one\nname: two\n").unwrap();
        assert_eq!(data, json!({"ignore": ["secret"], "note": "a", "name": "two"}));
        assert_eq!(read("# nothing\n").unwrap(), Json::Null);
    }

    #[test]
    fn a_mistake_has_its_line_and_its_remedy() {
        for (text, remedy) in [("a: 1\n\u{a0}\u{a0}b: 2\n", "no-break spaces"), ("a:\n\tb: 2\n", "tabs")] {
            let error = read(text).unwrap_err();
            assert_eq!(error.origin().unwrap().line, 2);
            assert!(error.advice().unwrap().contains(remedy), "{error}");
        }
    }
}
