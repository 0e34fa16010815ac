//! A .repo file, read and written as Python's configparser does, which is also how dnf reads it.

use pycompat::config_parser::{DEFAULT_SECTION, Dialect, Section, Sections, SyntaxError};

pub type Settings = Vec<(String, String)>;

pub struct RepoFile {
    sections: Sections,
}

impl RepoFile {
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        Dialect::default().parse(text.lines()).map(|sections| Self { sections })
    }

    pub fn is_valid_name(name: &str) -> bool {
        !name.is_empty() && name != DEFAULT_SECTION && !name.contains(['\n', '\r'])
    }

    pub fn remove(&mut self, name: &str) {
        self.sections.0.shift_remove(name);
    }

    pub fn push(&mut self, name: &str, settings: Settings) {
        self.sections.0.insert(name.into(), settings.into_iter().map(|(key, value)| (key, Some(value))).collect());
    }

    pub fn has_repositories(&self) -> bool {
        self.sections.ordinary().next().is_some()
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for (name, section) in
            self.sections.0.iter().filter(|(name, section)| *name != DEFAULT_SECTION || !section.is_empty())
        {
            text += &format!("[{name}]\n");
            settings(section).for_each(|(key, value)| text += &format!("{key} = {}\n", value.replace('\n', "\n\t")));
            text.push('\n');
        }
        text
    }

    /// What the file means: everything in order, with the defaults folded in. It is compared, and shown as the diff.
    pub fn meaning(&self) -> String {
        let mut sections: Vec<_> = self.sections.ordinary().collect();
        sections.sort_by_key(|(name, _)| *name);
        let block = |(name, section): &(&str, Section)| {
            let mut lines: Vec<_> = settings(section).map(|(key, value)| format!("{key} = {value}\n")).collect();
            lines.sort();
            format!("[{name}]\n{}\n", lines.concat())
        };
        sections.iter().map(block).collect()
    }
}

fn settings(section: &Section) -> impl Iterator<Item = (&String, &str)> {
    section.iter().map(|(key, value)| (key, value.as_deref().unwrap_or_default()))
}
