//! dpkg's record of packages, and the format that it shares with control files.

use std::ops::Range;

use sdk::prelude::*;

pub const STATUS_FILE: &str = "/var/lib/dpkg/status";
/// While dpkg works, and after it was cut off, the newest records are in numbered files here.
const JOURNAL: &str = "/var/lib/dpkg/updates";

/// One paragraph of `Field: value` lines.
#[derive(Clone, Copy)]
pub struct Stanza<'t>(pub &'t str);

pub fn stanzas(text: &str) -> impl Iterator<Item = Stanza<'_>> {
    ranges(text.as_bytes()).map(|range| Stanza(&text[range]))
}

/// For a large file, of which little is worth decoding.
pub fn raw_stanzas(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    ranges(bytes).map(|range| &bytes[range])
}

fn ranges(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let ends = memchr::memmem::find_iter(bytes, b"\n\n").chain([bytes.len()]);
    ends.scan(0, |start, end| Some(std::mem::replace(start, end + 2)..end))
}

impl<'t> Stanza<'t> {
    /// The value with its continuation lines.
    pub fn field(self, name: &str) -> Option<&'t str> {
        let mut rest = self.0;
        loop {
            if rest.as_bytes().get(name.len()) == Some(&b':')
                && rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name))
            {
                let value = &rest[name.len() + 1..];
                let end =
                    memchr::memchr_iter(b'\n', value.as_bytes()).find(|at| !value[at + 1..].starts_with([' ', '\t']));
                return Some(value[..end.unwrap_or(value.len())].trim());
            }
            rest = &rest[memchr::memchr(b'\n', rest.as_bytes())? + 1..];
        }
    }

    /// The same, where a missing field is empty.
    pub fn get(self, name: &str) -> &'t str {
        self.field(name).unwrap_or_default()
    }

    pub fn version(self) -> &'t str {
        self.get("Version")
    }

    fn state(self) -> &'t str {
        self.get("Status").rsplit(' ').next().unwrap_or_default()
    }

    /// Whether its installation ran to the end.
    pub fn is_installed(self) -> bool {
        self.state() == "installed"
    }

    /// Its programs are on the disk, even if its installation was cut short.
    pub fn is_unpacked(self) -> bool {
        self.has_files() && self.state() != "config-files"
    }

    pub fn has_files(self) -> bool {
        !matches!(self.state(), "not-installed" | "")
    }
}

pub struct DpkgStatus<'t> {
    pub native: &'t str,
    /// The packages under apt's names, which have the architecture only if that is a foreign one.
    pub packages: Vec<(String, Stanza<'t>)>,
}

pub fn read(target: &Target) -> Result<String> {
    let content = target.read(STATUS_FILE).map_err(|failure| failure.hint("This module needs a host with dpkg."))?;
    let text =
        String::from_utf8(content).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    let mut names = target.try_list(JOURNAL).unwrap_or_default();
    names.retain(|name| name.bytes().all(|byte| byte.is_ascii_digit()));
    names.sort_unstable();
    let journal: Vec<_> = names.iter().filter_map(|name| target.peek(&join(JOURNAL, name))).collect();
    Ok(if journal.is_empty() { text } else { with_updates(&text, &journal.join("\n\n")) })
}

fn with_updates(text: &str, journal: &str) -> String {
    let mut packages: Vec<_> = stanzas(text).map(|stanza| (stanza.get("Package"), stanza)).collect();
    for update in stanzas(journal) {
        let name = update.get("Package");
        let is_beside = |other: Stanza| {
            [other, update].map(|it| it.get("Multi-Arch")) == ["same"; 2]
                && other.get("Architecture") != update.get("Architecture")
        };
        packages.retain(|(known, other)| *known != name || is_beside(*other));
        packages.push((name, update));
    }
    packages.iter().flat_map(|(_, stanza)| [stanza.0, "\n\n"]).collect()
}

impl<'t> DpkgStatus<'t> {
    pub fn parse(text: &'t str) -> Self {
        let dpkg = stanzas(text).find(|stanza| stanza.get("Package") == "dpkg" && stanza.is_unpacked());
        let mut status = Self { native: dpkg.map_or("", |dpkg| dpkg.get("Architecture")), packages: Vec::new() };
        status.packages = stanzas(text).filter(|it| it.has_files()).map(|it| (status.name_of(it), it)).collect();
        status
    }

    pub fn name_of(&self, stanza: Stanza) -> String {
        self.canonical(&format!("{}:{}", stanza.get("Package"), stanza.get("Architecture"))).to_owned()
    }

    /// `name` without an architecture that goes without saying.
    pub fn canonical<'n>(&self, name: &'n str) -> &'n str {
        match name.split_once(':') {
            Some((plain, "" | "all" | "any" | "native")) => plain,
            Some((plain, architecture)) if architecture == self.native => plain,
            _ => name,
        }
    }

    pub fn find(&self, name: &str) -> Option<Stanza<'t>> {
        self.packages.iter().find(|(known, _)| known == name).map(|(_, stanza)| *stanza)
    }

    pub fn installed_version(&self, name: &str) -> Option<&'t str> {
        self.find(name).filter(|stanza| stanza.is_installed()).map(Stanza::version)
    }
}

/// The name without its architecture.
pub fn plain_name(name: &str) -> &str {
    name.split_once(':').map_or(name, |(plain, _)| plain)
}

/// Whether no tool can take it for an option, a pattern or a path.
pub fn is_package_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-._:".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_finished_installation_of_the_right_architecture_counts() {
        let entry = |name, state, architecture| {
            format!("Package: {name}\nStatus: install ok {state}\nArchitecture: {architecture}\nVersion: 1\n\n")
        };
        let text = entry("dpkg", "installed", "arm64")
            + &entry("half", "half-configured", "all")
            + &entry("gone", "config-files", "arm64")
            + &entry("other", "installed", "armhf");
        let status = DpkgStatus::parse(&text);
        let installed = ["dpkg", "half", "gone", "other", "other:armhf"].map(|name| status.installed_version(name));
        assert_eq!(installed, [Some("1"), None, None, None, Some("1")]);
        assert_eq!(["half", "gone"].map(|name| status.find(name).unwrap().is_unpacked()), [true, false]);
    }

    #[test]
    fn a_field_runs_over_its_indented_lines() {
        let stanza = Stanza("Description: é\n Version: 9\nDepends: a,\n b\nversion: 2");
        assert_eq!(["Depends", "Version", "Depend"].map(|name| stanza.get(name)), ["a,\n b", "2", ""]);
    }
}
