//! Which distribution this is, under Ansible's names.

use sdk::prelude::*;

use super::platform::Uname;
use super::{Probe, assignment};

/// The `ID` in os-release (with `*`, its start), Ansible's name for it, and its family.
const KNOWN: &[(&str, &str, &str)] = &[
    ("debian", "Debian", "Debian"),
    ("raspbian", "Debian", "Debian"),
    ("ubuntu", "Ubuntu", "Debian"),
    ("linuxmint", "Linux Mint", "Debian"),
    ("pop", "Pop!_OS", "Debian"),
    ("kali", "Kali", "Debian"),
    ("parrot", "Parrot", "Debian"),
    ("devuan", "Devuan", "Debian"),
    ("neon", "KDE neon", "Debian"),
    ("deepin", "Deepin", "Debian"),
    ("uos", "Uos", "Debian"),
    ("osmc", "OSMC", "Debian"),
    ("cumulus-linux", "Cumulus Linux", "Debian"),
    ("rhel", "RedHat", "RedHat"),
    ("centos", "CentOS", "RedHat"),
    ("rocky", "Rocky", "RedHat"),
    ("almalinux", "AlmaLinux", "RedHat"),
    ("fedora", "Fedora", "RedHat"),
    ("ol", "OracleLinux", "RedHat"),
    ("amzn", "Amazon", "RedHat"),
    ("cloudlinux", "CloudLinux", "RedHat"),
    ("scientific", "Scientific", "RedHat"),
    ("eurolinux", "EuroLinux", "RedHat"),
    ("openeuler", "openEuler", "RedHat"),
    ("euleros", "EulerOS", "RedHat"),
    ("tencentos", "TencentOS", "RedHat"),
    ("virtuozzo", "Virtuozzo", "RedHat"),
    ("miraclelinux", "MIRACLE", "RedHat"),
    ("alinux", "Alibaba", "RedHat"),
    ("sles_sap", "SLES_SAP", "Suse"),
    ("sles*", "SLES", "Suse"),
    ("sled", "SLED", "Suse"),
    ("sl-micro", "SL-Micro", "Suse"),
    ("opensuse-leap", "openSUSE Leap", "Suse"),
    ("opensuse-tumbleweed", "openSUSE Tumbleweed", "Suse"),
    ("opensuse-microos", "openSUSE MicroOS", "Suse"),
    ("opensuse*", "openSUSE", "Suse"),
    ("arch", "Archlinux", "Archlinux"),
    ("archarm", "Archlinux", "Archlinux"),
    ("manjaro*", "Archlinux", "Archlinux"),
    ("endeavouros", "Archlinux", "Archlinux"),
    ("alpine", "Alpine", "Alpine"),
    ("gentoo", "Gentoo", "Gentoo"),
    ("slackware", "Slackware", "Slackware"),
    ("altlinux", "Altlinux", "Altlinux"),
    ("flatcar", "Flatcar", "Flatcar"),
    ("openwrt", "OpenWrt", "OpenWrt"),
    ("nixos", "NixOS", "NixOS"),
];

#[derive(Debug, Default)]
pub struct Distribution {
    pub name: String,
    pub family: String,
    version: String,
    pub major: String,
    minor: Option<String>,
    release: String,
    /// The file that Ansible would go by, and its name for that file's format.
    file: Option<(&'static str, &'static str)>,
}

fn known(id: &str) -> Option<&'static (&'static str, &'static str, &'static str)> {
    KNOWN.iter().find(|(pattern, ..)| pycompat::fnmatch::matches(&id.to_lowercase(), pattern))
}

fn in_parentheses(text: &str) -> Option<&str> {
    Some(text.split_once('(')?.1.split_once(')')?.0)
}

/// The first word that starts with a digit.
fn version_in(text: &str) -> Option<&str> {
    text.split_whitespace().find(|word| word.starts_with(|character: char| character.is_ascii_digit()))
}

pub fn identify(read: &dyn Fn(&str) -> Option<String>, uname: &Uname) -> Distribution {
    if uname.system != "Linux" {
        let (name, release) = (uname.system.clone(), uname.release.clone());
        return Distribution {
            family: name.clone(),
            name,
            release,
            version: uname.version.clone(),
            ..Distribution::default()
        };
    }
    let os_release = read("/etc/os-release").or_else(|| read("/usr/lib/os-release")).unwrap_or_default();
    let field = |key| assignment(&os_release, key).filter(|value| !value.is_empty());
    let id = field("ID").unwrap_or_default();
    let relative = field("ID_LIKE").unwrap_or_default().split_whitespace().find_map(known);
    let name = known(id).map(|entry| entry.1).or(field("NAME")).unwrap_or("OtherLinux");
    let family = known(id).or(relative).map_or(name, |entry| entry.2);
    let codename = field("VERSION_CODENAME").or(field("UBUNTU_CODENAME")).or(field("VERSION").and_then(in_parentheses));
    let mut found = Distribution {
        name: name.into(),
        family: family.into(),
        version: field("VERSION_ID").unwrap_or("NA").into(),
        release: codename.unwrap_or(if os_release.is_empty() { "NA" } else { "" }).into(),
        file: (!os_release.is_empty()).then_some(("/etc/os-release", "NA")),
        ..Distribution::default()
    };
    found.refine(read, &os_release);
    found.major = found.version.split('.').next().unwrap_or_default().into();
    found
}

impl Distribution {
    /// Each family keeps its precise version somewhere else.
    fn refine(&mut self, read: &dyn Fn(&str) -> Option<String>, os_release: &str) {
        let second_part = |version: &str| version.split('.').nth(1).map(str::to_owned);
        match (self.family.as_str(), self.name.as_str()) {
            (_, "Debian") => {
                self.file = Some(("/etc/os-release", "Debian"));
                let stated = read("/etc/debian_version").unwrap_or_default();
                // Testing and unstable have only a name, such as `forky/sid`.
                let name = Some(stated.trim()).filter(|name| !name.is_empty() && self.version == "NA");
                if let Some(precise) = version_in(&stated).or(name) {
                    (self.minor, self.version) = (second_part(precise), precise.into());
                }
            }
            (_, "Kylin") => self.family = "Kylin".into(),
            (_, "Kylin Linux Advanced Server") => self.family = "RedHat".into(),
            (_, "EulerOS") => self.release = "NA".into(),
            // One of its editions is made from Red Hat's system.
            (_, "Uos") if read("/etc/redhat-release").is_some() => {
                (self.name, self.family) = ("UOS".into(), "UOS".into());
                self.file = Some(("/etc/redhat-release", "RedHat"));
            }
            ("Debian", _) => self.file = Some(("/etc/os-release", "Debian")),
            (_, "Amazon") => {
                self.file = Some(("/etc/os-release", "Amazon"));
                self.minor = Some(second_part(&self.version).unwrap_or_else(|| "NA".into()));
                self.release = "NA".into();
            }
            ("RedHat", name) => {
                self.file = Some(match name {
                    "OracleLinux" => ("/etc/oracle-release", "OracleLinux"),
                    "CentOS" if os_release.contains("CentOS Stream") => ("/etc/centos-release", "CentOS"),
                    _ => ("/etc/redhat-release", "RedHat"),
                });
                let banner = read("/etc/redhat-release").unwrap_or_default();
                if os_release.contains("CentOS Stream") {
                    self.release = "Stream".into();
                } else if let (Some(precise), "CentOS") = (version_in(&banner), name) {
                    self.version = precise.split('.').take(2).collect::<Vec<_>>().join(".");
                } else if name == "OracleLinux" {
                    self.release = "NA".into();
                } else if name == "Fedora" {
                    self.release.clear();
                }
            }
            ("Suse", _) => {
                self.file = Some(("/etc/os-release", "SUSE"));
                let service_pack = second_part(&self.version);
                self.release = service_pack
                    .clone()
                    .unwrap_or_else(|| if self.name.starts_with("SLE") { "0" } else { "NA" }.into());
                if assignment(os_release, "VARIANT_ID") == Some("sles-sap") {
                    self.name = "SLES_SAP".into();
                }
                self.minor = service_pack.filter(|_| !self.name.starts_with("SLE"));
            }
            ("Archlinux", _) => {
                self.file = Some(("/etc/arch-release", "Archlinux"));
                self.release = "NA".into();
            }
            ("Alpine", _) => {
                self.file = Some(("/etc/alpine-release", "Alpine"));
                self.release = "NA".into();
                self.version = read("/etc/alpine-release").map_or(self.version.clone(), |text| text.trim().into());
            }
            _ => {}
        }
    }
}

pub fn collect(probe: &Probe) -> JsonMap {
    let found = probe.distribution();
    let mut facts = fields! {
        distribution: found.name,
        distribution_release: found.release,
        distribution_version: found.version,
        distribution_major_version: found.major,
        os_family: found.family,
    };
    facts.extend(found.minor.clone().map(|minor| ("distribution_minor_version".to_owned(), minor.into())));
    if let Some((path, variety)) = found.file {
        facts.extend(fields! { distribution_file_path: path, distribution_file_variety: variety, distribution_file_parsed: true });
    }
    facts
}

/// Debian's newer lsb_release is a script that takes a dozen processes to reword os-release, which is done here instead.
fn lsb_release(probe: &Probe) -> Option<String> {
    let program = probe.text(&probe.target.find_program("lsb_release")?);
    let is_rewording = program.starts_with("#!/bin/sh") && program.contains("LSB_OS_RELEASE");
    let os_release = probe.text("/etc/os-release");
    let is_plain = !os_release.is_empty() && !os_release.contains(['$', '`', '\\']);
    if !is_rewording || !is_plain || probe.target.env("LSB_OS_RELEASE").is_some() {
        return probe.output("lsb_release", &["-a"]);
    }
    let field = |key| assignment(&os_release, key).filter(|value| !value.is_empty());
    let id = field("ID").map(|id| match field("NAME") {
        Some(name) if name.eq_ignore_ascii_case(id) => name.to_owned(),
        _ => id.chars().take(1).flat_map(char::to_uppercase).chain(id.chars().skip(1)).collect(),
    });
    let [id, description, release, codename] =
        [id.as_deref(), field("PRETTY_NAME"), field("VERSION_ID"), field("VERSION_CODENAME")]
            .map(|it| it.unwrap_or("n/a"));
    Some(format!("Distributor ID:\t{id}\nDescription:\t{description}\nRelease:\t{release}\nCodename:\t{codename}\n"))
}

pub fn lsb(probe: &Probe) -> JsonMap {
    let mut facts = JsonMap::new();
    let (answer, file) = (lsb_release(probe).unwrap_or_default(), probe.text("/etc/lsb-release"));
    for (name, label) in
        [("id", "Distributor ID:"), ("release", "Release:"), ("description", "Description:"), ("codename", "Codename:")]
    {
        let told = answer.lines().find_map(|line| line.strip_prefix(label)).map(|value| value.trim().trim_matches('"'));
        let value = told.or_else(|| assignment(&file, &format!("DISTRIB_{}", name.to_uppercase())));
        facts.extend(value.map(|value| (name.to_owned(), value.into())));
    }
    if let Some(major) = facts.get("release").and_then(Json::as_str).and_then(|release| release.split('.').next()) {
        facts.extend(fields! { major_release: major });
    }
    fields! { lsb: facts }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_family_is_named_as_ansible_names_it() {
        let uname = Uname { system: "Linux".into(), ..Uname::default() };
        for (os_release, other_file, expected) in [
            ("ID=debian|VERSION_ID=\"12\"|VERSION_CODENAME=bookworm", "12.11\n", "Debian/Debian/12.11/12/bookworm"),
            ("ID=debian|VERSION_CODENAME=forky", "forky/sid\n", "Debian/Debian/forky/sid/forky/sid/forky"),
            ("ID=ubuntu|VERSION_ID=24.04|VERSION_CODENAME=noble", "trixie/sid", "Ubuntu/Debian/24.04/24/noble"),
            ("ID=\"rhel\"|VERSION=\"9.4 (Plow)\"|VERSION_ID=\"9.4\"", "", "RedHat/RedHat/9.4/9/Plow"),
            ("ID=rocky|VERSION=\"9.3 (Blue Onyx)\"|VERSION_ID=9.3", "", "Rocky/RedHat/9.3/9/Blue Onyx"),
            ("ID=almalinux|VERSION=\"8.9 (Oncilla)\"|VERSION_ID=8.9", "", "AlmaLinux/RedHat/8.9/8/Oncilla"),
            ("ID=centos|VERSION=\"7 (Core)\"|VERSION_ID=7", "CentOS release 7.9.2009", "CentOS/RedHat/7.9/7/Core"),
            ("NAME=\"CentOS Stream\"|ID=centos|VERSION_ID=9", "", "CentOS/RedHat/9/9/Stream"),
            ("ID=fedora|VERSION=\"41 (Server)\"|VERSION_ID=41", "", "Fedora/RedHat/41/41/"),
            ("ID=amzn|VERSION_ID=2023", "", "Amazon/RedHat/2023/2023/NA"),
            ("ID=sles|VERSION_ID=15.6", "", "SLES/Suse/15.6/15/6"),
            ("ID=opensuse-leap|VERSION_ID=15.5", "", "openSUSE Leap/Suse/15.5/15/5"),
            ("ID=arch", "", "Archlinux/Archlinux/NA/NA/NA"),
            ("ID=alpine|VERSION_ID=3.20.0", "3.20.3\n", "Alpine/Alpine/3.20.3/3/NA"),
            ("NAME=Harbour|ID=harbour|ID_LIKE=\"ubuntu debian\"|VERSION_ID=1", "", "Harbour/Debian/1/1/"),
            ("", "", "OtherLinux/OtherLinux/NA/NA/NA"),
        ] {
            let read = |path: &str| {
                Some(if path.ends_with("/os-release") { os_release.replace('|', "\n") } else { other_file.into() })
            };
            let Distribution { name, family, version, major, release, .. } = identify(&read, &uname);
            assert_eq!([name, family, version, major, release].join("/"), expected);
        }
    }
}
