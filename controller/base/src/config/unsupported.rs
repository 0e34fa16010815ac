//! Warns of settings that errand lacks, so that none is passed over in silence.

use super::{Config, Provenance, ini, settings};
use crate::diagnostic::{Diagnostic, warn};

/// Sections that no playbook run reads, so their keys get no warning.
const FOREIGN_SECTIONS: [&str; 4] = ["galaxy", "netconf_connection", "paramiko_connection", "persistent_connection"];

/// Ansible no longer reads it, and a user cannot take it out of the file that Molecule generates.
const WRITTEN_BY_MOLECULE: &str = "ssh_connection.scp_if_ssh";

fn lacking(name: &str) -> Diagnostic {
    Diagnostic::new(format!("errand does not have the setting {name}, and runs without it."))
}

fn ini_names() -> impl Iterator<Item = &'static str> {
    settings::known().flat_map(|setting| setting.ini.iter().copied())
}

/// Other sections belong to plugins, or are read by the playbook itself.
fn is_ours(section: &str) -> bool {
    ini_names().any(|name| name.strip_prefix(section).is_some_and(|rest| rest.starts_with('.')))
}

impl ini::IniEntry {
    fn is_known(&self) -> bool {
        let (section, key) = self.section_and_key();
        ini_names().any(|name| name == self.name)
            || (section.starts_with("galaxy_server.") && super::SERVER_OPTIONS.contains(&key))
    }

    fn title(&self) -> String {
        let (section, key) = self.section_and_key();
        format!("'{key}' in [{section}]")
    }

    fn with_nearest_key(&self, error: Diagnostic) -> Diagnostic {
        let (section, key) = self.section_and_key();
        error.at(self.origin).suggest(key, ini_names().filter_map(|name| name.strip_prefix(section)?.strip_prefix('.')))
    }
}

impl Config {
    fn unknown_entries(&self) -> impl Iterator<Item = &ini::IniEntry> {
        self.entries.iter().filter(|entry| !entry.is_known() && entry.section_and_key().0 != ini::SHARED_SECTION)
    }

    /// An error for each key of the file that nothing reads. `is_declared` says whether a plugin reads a section's key.
    pub fn unknown_keys(&self, is_declared: impl Fn(&str, &str) -> bool) -> Vec<Diagnostic> {
        self.unknown_entries()
            .filter(|entry| !is_declared(entry.section_and_key().0, entry.section_and_key().1))
            .map(|entry| {
                let ((section, key), file) = (entry.section_and_key(), self.file().unwrap_or("".as_ref()).display());
                entry.with_nearest_key(Diagnostic::new(
                    match is_ours(section) || section.starts_with("galaxy_server.") {
                        true => format!("Found unknown key '{key}' in section '{section}' in '{file}'."),
                        false => format!("Found unknown section '{section}' in '{file}'."),
                    },
                ))
            })
            .collect()
    }

    /// Like [`Config::unknown_keys`], but only for the sections that Ansible itself reads.
    pub fn warn_of_unknown_keys(&self, is_declared: impl Fn(&str, &str) -> bool) {
        for entry in self.entries.iter().filter(|entry| entry.section_and_key().0 == ini::SHARED_SECTION) {
            let key = entry.section_and_key().1;
            let mut copies = self.entries.iter().filter(|other| other.section_and_key().1 == key);
            if !copies.any(|other| other.is_known() || is_declared(other.section_and_key().0, key)) {
                let message = format!("{} is a setting of no section that this file has.", entry.title());
                warn(Diagnostic::new(message).at(entry.origin).hint("Move it to its own section, such as [defaults]."));
            }
        }
        for entry in self.unknown_entries().filter(|entry| !entry.value.is_empty() && !entry.is_inherited) {
            let (section, key) = entry.section_and_key();
            let is_inert = || {
                settings::inert::ALL
                    .iter()
                    .flat_map(|setting| setting.ini)
                    .any(|name| name.ends_with(&format!(".{key}")))
            };
            if is_ours(section)
                && !FOREIGN_SECTIONS.contains(&section)
                && !is_inert()
                && !is_declared(section, key)
                && entry.name != WRITTEN_BY_MOLECULE
            {
                warn(entry.with_nearest_key(lacking(&entry.title())));
            }
        }
    }

    pub(super) fn warn_of_unsupported(&self) {
        for setting in settings::lacking().filter(|setting| *self.provenance(setting) != Provenance::Default) {
            let value = self.value(setting);
            let is_blank =
                value.is_none() || value.as_str() == Some("") || value.as_list().is_some_and(<[_]>::is_empty);
            let is_default = *value == self.default_of(setting) || value.as_str() == Some("ansible.builtin.default");
            match (self.provenance(setting), setting.ini.iter().rev().find_map(|name| self.entry(name))) {
                _ if is_blank || is_default => {}
                (Provenance::Environment(variable), _) => warn(lacking(variable)),
                (_, Some(entry)) => warn(lacking(&entry.title()).at(entry.origin)),
                _ => {}
            }
        }
    }
}
