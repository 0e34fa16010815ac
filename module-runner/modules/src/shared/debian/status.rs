//! dpkg's record of packages, and the format that it shares with control files.

use sdk::prelude::*;

pub const STATUS_FILE: &str = "/var/lib/dpkg/status";

/// One paragraph of `Field: value` lines.
#[derive(Clone, Copy)]
pub struct Stanza<'t>(pub &'t str);

pub fn stanzas(text: &str) -> impl Iterator<Item = Stanza<'_>> {
    text.split("\n\n").map(Stanza)
}

impl<'t> Stanza<'t> {
    /// The value with its continuation lines. A missing field is empty.
    pub fn get(self, name: &str) -> &'t str {
        let mut rest = self.0;
        loop {
            if rest.as_bytes().get(name.len()) == Some(&b':')
                && rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name))
            {
                let value = &rest[name.len() + 1..];
                let end = value.match_indices('\n').find(|(at, _)| !value[at + 1..].starts_with([' ', '\t']));
                return value[..end.map_or(value.len(), |(at, _)| at)].trim();
            }
            let Some((_, next)) = rest.split_once('\n') else { return "" };
            rest = next;
        }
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
    Ok(String::from_utf8(content).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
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
