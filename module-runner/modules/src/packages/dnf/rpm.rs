//! What rpm's database holds. Asking it takes milliseconds, where dnf would load every repository first.

use std::cmp::Ordering;
use std::fmt;

use pycompat::fnmatch;
use sdk::prelude::*;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RpmVersion {
    pub epoch: String,
    pub version: String,
    /// Empty if any release will do.
    pub release: String,
}

impl RpmVersion {
    pub fn parse(text: &str) -> Self {
        let (epoch, rest) = text.split_once(':').unwrap_or(("", text));
        let (version, release) = rest.split_once('-').unwrap_or((rest, ""));
        Self { epoch: epoch.into(), version: version.into(), release: release.into() }
    }

    /// A part that either one leaves out does not count.
    pub fn compare(&self, other: &Self) -> Ordering {
        let parts = [(&self.epoch, &other.epoch), (&self.version, &other.version), (&self.release, &other.release)];
        let given = parts.into_iter().filter(|(mine, theirs)| !mine.is_empty() && !theirs.is_empty());
        given.fold(Ordering::Equal, |order, (mine, theirs)| order.then_with(|| compare_part(mine, theirs)))
    }
}

/// Runs of digits compare as numbers, and beat runs of letters. `~` comes before the end, and `^` just after it.
fn compare_part(left: &str, right: &str) -> Ordering {
    fn segments(mut text: &str) -> Vec<(u8, usize, &str)> {
        let mut segments = Vec::new();
        while let Some(first) = text.chars().next() {
            let is_alike = |it: char| it.is_ascii_alphanumeric() && it.is_ascii_digit() == first.is_ascii_digit();
            let length =
                if first.is_ascii_alphanumeric() { text.find(|it| !is_alike(it)) } else { Some(first.len_utf8()) };
            let (run, rest) = text.split_at(length.unwrap_or(text.len()));
            let number = run.trim_start_matches('0');
            segments.extend(match first {
                '~' => Some((0, 0, "")),
                '^' => Some((2, 0, "")),
                'a'..='z' | 'A'..='Z' => Some((3, 0, run)),
                '0'..='9' => Some((4, number.len(), number)),
                _ => None,
            });
            text = rest;
        }
        segments.push((1, 0, ""));
        segments
    }
    segments(left).cmp(&segments(right))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub name: String,
    pub version: RpmVersion,
    pub arch: String,
}

impl Package {
    pub fn new(name: &str, version: &str, arch: &str) -> Self {
        let mut version = RpmVersion::parse(version);
        if version.epoch.is_empty() {
            version.epoch.push('0');
        }
        Self { name: name.into(), version, arch: arch.into() }
    }

    /// From a line that starts with the name, the version and the architecture.
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace();
        Some(Self::new(words.next()?, words.next()?, words.next()?))
    }

    /// Whether `pattern` fits any of the ways to write this package.
    pub fn is_named_by(&self, pattern: &str) -> bool {
        let Self { name, arch, version: RpmVersion { epoch, version, release } } = self;
        if !fnmatch::has_wildcards(pattern) && !pattern.contains(name) {
            return false;
        }
        let starts =
            [format!("{name}-{version}"), format!("{name}-{epoch}:{version}"), format!("{epoch}:{name}-{version}")];
        let mut forms =
            starts.into_iter().flat_map(|start| [format!("{start}-{release}"), start]).chain([name.clone()]);
        forms.any(|form| fnmatch::matches(&form, pattern) || fnmatch::matches(&format!("{form}.{arch}"), pattern))
    }

    /// Whether `spec` reads as an older version of this package.
    pub fn seems_newer_than(&self, spec: &str) -> bool {
        let wanted = spec.strip_prefix(&self.name).and_then(|rest| rest.strip_prefix('-'));
        let wanted = wanted.filter(|rest| rest.starts_with(|first: char| first.is_ascii_digit()));
        let wanted = wanted.map(|rest| rest.strip_suffix(&format!(".{}", self.arch)).unwrap_or(rest));
        wanted.is_some_and(|rest| self.version.compare(&RpmVersion::parse(rest)).is_gt())
    }

    /// Whether one would take the place of the other.
    pub fn shares_place_with(&self, other: &Self) -> bool {
        self.name == other.name && (self.arch == other.arch || self.arch == "noarch" || other.arch == "noarch")
    }
}

impl fmt::Display for Package {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, arch, version: RpmVersion { epoch, version, release } } = self;
        let epoch = if epoch == "0" { String::new() } else { format!("{epoch}:") };
        write!(formatter, "{name}-{epoch}{version}-{release}.{arch}")
    }
}

const FORMAT: &str = "--queryformat=%{NAME} %|EPOCH?{%{EPOCH}}:{0}|:%{VERSION}-%{RELEASE} %{ARCH}\\n";

pub struct Database {
    rpm: Command,
    pub installed: Vec<Package>,
}

impl Database {
    pub fn read(root: &str, target: &Target) -> Result<Self> {
        let rpm = Command::new([&target.require_program("rpm")?, "--query"]).untranslated();
        let rpm = rpm.args((root != "/").then(|| format!("--root={root}")));
        // rpm is not asked where there is no database, since it would create one.
        let is_new = target.try_list(root).ok().is_none_or(|names| names.is_empty());
        let listed = if is_new { None } else { Some(target.query(&rpm.clone().args(["--all", FORMAT]))?.checked()?) };
        Ok(Self { installed: listed.iter().flat_map(|it| it.stdout.lines()).filter_map(Package::parse).collect(), rpm })
    }

    pub fn describe_file(path: &str, target: &Target) -> Result<Package> {
        let query =
            Command::new([&target.require_program("rpm")?, "--query", "--nosignature", FORMAT, "--package", path]);
        let output = target.query(&query.untranslated())?;
        let package = Package::parse(&output.stdout).filter(|_| output.succeeded());
        package.ok_or_else(|| failure!("Could not open: {path}").hint(output.stderr.trim()).parameter("name"))
    }

    /// Whether something installed provides this file or capability, as in `perl >= 5.30`.
    pub fn provides(&self, spec: &str, target: &Target) -> Result<bool> {
        if self.installed.is_empty() {
            return Ok(false);
        }
        let is_operator = |character| matches!(character, '<' | '=' | '>');
        let (capability, condition) = spec.split_at(spec.find(is_operator).unwrap_or(spec.len()));
        let (capability, bound) = (capability.trim(), condition.trim_start_matches(is_operator));
        let format = "--queryformat=[%{PROVIDENAME} %{PROVIDEVERSION}\\n]";
        let providers = target.query(&self.rpm.clone().args([format, "--whatprovides", capability]))?;
        let fits = |version: &str| {
            let order = RpmVersion::parse(version).compare(&RpmVersion::parse(bound.trim()));
            version.is_empty() || condition.contains(['<', '=', '>'][(order as i8 + 1) as usize])
        };
        let mut provided = providers.stdout.lines().filter_map(|line| line.strip_prefix(capability)?.strip_prefix(' '));
        Ok(providers.succeeded() && (condition.is_empty() || provided.any(fits)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_in_rpms_order() {
        let rising = ["1.0~rc1", "1.0", "1.0^git1", "1.0a", "1.0.1", "1.2", "1.10", "1.99999999999999999999999", "2"];
        for pair in rising.windows(2) {
            assert!(compare_part(pair[0], pair[1]).is_lt(), "{pair:?}");
        }
        assert!(compare_part("1.01", "1_1").is_eq());
        assert!(RpmVersion::parse("1:1.0-1").compare(&RpmVersion::parse("0:2.0")).is_gt());
    }

    #[test]
    fn a_package_answers_to_its_own_forms_only() {
        let package = Package::new("bind-utils", "32:9.16-3.el9", "x86_64");
        for form in ["bind-utils", "bind-utils.x86_64", "bind-utils-9.16", "bind-utils-32:9.16-3.el9.x86_64", "bind-*"]
        {
            assert!(package.is_named_by(form), "{form}");
        }
        for form in ["bind", "bind-utils.i686", "bind-utils-9.1", "bind-utils-9.16-4.el9"] {
            assert!(!package.is_named_by(form), "{form}");
        }
        assert!(package.seems_newer_than("bind-utils-9.9") && !package.seems_newer_than("bind-utils-9.20"));
    }
}
