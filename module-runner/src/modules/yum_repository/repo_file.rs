//! A .repo file, read and written as Python's configparser does, which is also how dnf reads it.

const DEFAULTS: &str = "DEFAULT";

pub type Settings = Vec<(String, String)>;

#[derive(Default)]
pub struct RepoFile {
    sections: Vec<(String, Settings)>,
}

impl RepoFile {
    /// The error is the number of the line at fault, and what is wrong with it.
    pub fn parse(text: &str) -> Result<Self, (usize, &'static str)> {
        let mut sections: Vec<(String, Settings)> = Vec::new();
        let mut key_indent = None;
        for (number, line) in (1..).zip(text.lines()) {
            let (indent, line) = (line.len() - line.trim_start().len(), line.trim());
            if line.starts_with(['#', ';']) {
                continue;
            }
            let continues = line.is_empty() || key_indent.is_some_and(|key_indent| indent > key_indent);
            if continues {
                if let Some((_, value)) = sections.last_mut().and_then(|(_, settings)| settings.last_mut()) {
                    value.extend(["\n", line]);
                }
            } else if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
                if sections.iter().any(|(earlier, _)| earlier == name) {
                    return Err((number, "repeats a section"));
                }
                sections.push((name.into(), Vec::new()));
                key_indent = None;
            } else {
                let (_, settings) = sections.last_mut().ok_or((number, "comes before any section"))?;
                let (key, value) = line.split_once(['=', ':']).ok_or((number, "is neither a section nor a setting"))?;
                let key = key.trim_end().to_lowercase();
                if settings.iter().any(|(earlier, _)| *earlier == key) {
                    return Err((number, "repeats a setting"));
                }
                settings.push((key, value.trim_start().into()));
                key_indent = Some(indent);
            }
        }
        for (_, value) in sections.iter_mut().flat_map(|(_, settings)| settings) {
            value.truncate(value.trim_end().len());
        }
        if let Some(place) = sections.iter().position(|(name, _)| name == DEFAULTS) {
            sections[..=place].rotate_right(1);
        }
        sections.retain(|(name, settings)| name != DEFAULTS || !settings.is_empty());
        Ok(Self { sections })
    }

    pub fn is_valid_name(name: &str) -> bool {
        !name.is_empty() && name != DEFAULTS && !name.contains(['\n', '\r'])
    }

    pub fn remove(&mut self, name: &str) {
        self.sections.retain(|(section, _)| section != name);
    }

    pub fn push(&mut self, name: &str, settings: Settings) {
        self.sections.push((name.into(), settings));
    }

    pub fn has_repositories(&self) -> bool {
        self.sections.iter().any(|(name, _)| name != DEFAULTS)
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for (name, settings) in &self.sections {
            text += &format!("[{name}]\n");
            settings.iter().for_each(|(key, value)| text += &format!("{key} = {}\n", value.replace('\n', "\n\t")));
            text.push('\n');
        }
        text
    }

    /// What the file means: everything in order, with the defaults folded in. It is compared, and shown as the diff.
    pub fn meaning(&self) -> String {
        let defaults = self.sections.iter().filter(|(name, _)| name == DEFAULTS).flat_map(|(_, settings)| settings);
        let mut blocks = Vec::new();
        for (name, settings) in self.sections.iter().filter(|(name, _)| name != DEFAULTS) {
            let inherited = defaults.clone().filter(|(key, _)| settings.iter().all(|(own, _)| own != key));
            let mut lines: Vec<_> =
                settings.iter().chain(inherited).map(|(key, value)| format!("{key} = {value}\n")).collect();
            lines.sort();
            // The NUL makes `a` sort before `a-b`.
            blocks.push(format!("[{name}\0]\n{}\n", lines.concat()));
        }
        blocks.sort();
        blocks.concat().replace("\0]", "]")
    }
}
