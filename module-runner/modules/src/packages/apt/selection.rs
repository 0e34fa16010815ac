//! From what a task asks for to the packages that apt must act on.

use pycompat::fnmatch::{has_wildcards, matches};
use sdk::prelude::*;

use super::{Params, State};
use crate::shared::debian::lists::{self, Lists};
use crate::shared::debian::policy::{self, Policy};
use crate::shared::debian::status::{DpkgStatus, plain_name};
use crate::shared::debian::version;

#[derive(Clone, Debug, PartialEq)]
pub struct AptSpec<'w> {
    name: String,
    /// Empty, `=` or `>=`.
    operator: &'w str,
    version: &'w str,
}

impl<'w> AptSpec<'w> {
    pub fn parse(text: &'w str) -> Result<Self> {
        let (name, operator, version) = match text.split_once('=') {
            Some((_, version)) if version.contains('=') => bail!("invalid package spec: {text}"),
            Some((name, version)) => name.strip_suffix('>').map_or((name, "=", version), |name| (name, ">=", version)),
            None => (text, "", ""),
        };
        Ok(Self { name: name.into(), operator: if version.is_empty() { "" } else { operator }, version })
    }

    fn accepts(&self, version: &str) -> bool {
        match self.operator {
            "" => true,
            "=" => matches(version, self.version),
            _ => version::satisfies(version, self.operator, self.version),
        }
    }

    /// Whether `installed` will do, whatever else is on offer.
    fn is_settled_by(&self, installed: Option<&str>, latest: bool) -> bool {
        let wants_newest = if self.operator == "=" { has_wildcards(self.version) } else { latest };
        !wants_newest && installed.is_some_and(|version| self.accepts(version))
    }

    fn best_of<'p>(&self, policy: &'p Policy) -> Option<&'p String> {
        match self.operator {
            "=" => policy.allowed_versions().find(|version| self.accepts(version)),
            _ => policy.candidate.as_ref().filter(|version| self.accepts(version)),
        }
    }

    fn text(&self) -> String {
        format!("{}{}{}", self.name, self.operator, self.version)
    }
}

/// A pattern without an architecture stands for native packages only.
fn is_match(name: &str, pattern: &str) -> bool {
    name.contains(':') == pattern.contains(':') && matches(name, pattern)
}

/// The packages known to apt that `pattern` stands for.
fn expand(target: &Target, pattern: &str) -> Result<Vec<String>> {
    let (known, mut suffixes) = (policy::apt_cache(target, None, &["pkgnames"])?, vec![String::new()]);
    if pattern.contains(':') {
        suffixes = foreign_architectures(target).iter().map(|architecture| format!(":{architecture}")).collect();
    }
    let all = known.lines().flat_map(|name| suffixes.iter().map(move |suffix| format!("{name}{suffix}")));
    let matching: Vec<_> = all.filter(|name| is_match(name, pattern)).collect();
    let policies = policy::of(target, None, &matching.iter().map(String::as_str).collect::<Vec<_>>())?;
    let real = policies.into_iter().filter(|policy| !policy.versions.is_empty() && is_match(&policy.name, pattern));
    let mut names: Vec<_> = real.map(|policy| policy.name).collect();
    names.sort();
    if names.is_empty() { Err(failure!("No package(s) matching '{pattern}' available")) } else { Ok(names) }
}

pub fn foreign_architectures(target: &Target) -> Vec<String> {
    target
        .output_of("dpkg", &["--print-foreign-architectures"])
        .unwrap_or_default()
        .lines()
        .map(str::to_owned)
        .collect()
}

pub fn to_remove(target: &Target, status: &DpkgStatus, specs: Vec<AptSpec>, purge: bool) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for spec in specs {
        let pattern = status.canonical(&spec.name);
        let known: Vec<_> = status.packages.iter().filter(|(name, _)| is_match(name, pattern)).collect();
        if known.is_empty() && has_wildcards(pattern) {
            // A pattern that apt does not know either is a mistake.
            expand(target, pattern)?;
        }
        let doomed = known.iter().filter(|(_, it)| (purge || it.is_unpacked()) && spec.accepts(it.version()));
        names.extend(doomed.map(|(name, _)| name.clone()));
    }
    Ok(names)
}

/// The installed packages of which no list has a higher version. For the others, apt has to weigh its pins.
fn surely_newest(target: &Target, status: &DpkgStatus, specs: &[AptSpec]) -> Vec<String> {
    let installed = specs.iter().filter_map(|spec| Some((&spec.name, status.installed_version(&spec.name)?)));
    let names = installed.clone().map(|(name, _)| plain_name(name).as_bytes()).collect();
    let lists = Lists::find(target).filter(|it| !it.is_slower_than_apt_cache(target) && !lists::may_downgrade(target));
    let Some(offers) = lists.and_then(|lists| lists.offers(target, &names)) else { return Vec::new() };
    let is_newest = |(name, own): &(&String, &str)| {
        let mut same = offers.iter().map(|offer| offer.stanza()).filter(|it| it.get("Package") == plain_name(name));
        same.all(|offer| version::compare(offer.version(), own).is_le())
    };
    installed.filter(is_newest).map(|(name, _)| name.clone()).collect()
}

#[derive(Default)]
pub struct InstallSelection {
    /// The arguments for `apt-get install`.
    pub arguments: Vec<String>,
    /// Every package that the task asks for, installed already or not.
    pub wanted: Vec<String>,
}

/// `context` goes into the failure for a version that is not on offer.
pub fn to_install(
    target: &Target,
    status: &DpkgStatus,
    given: Vec<AptSpec>,
    params: &Params,
    context: &JsonMap,
) -> Result<InstallSelection> {
    let (mut selection, mut specs) = (InstallSelection::default(), Vec::new());
    for spec in given {
        let name = status.canonical(&spec.name);
        let names = if has_wildcards(name) { expand(target, name)? } else { vec![name.into()] };
        specs.extend(names.into_iter().map(|name| AptSpec { name, ..spec }));
    }
    if params.state == State::BuildDep {
        return Ok(InstallSelection { arguments: specs.iter().map(AptSpec::text).collect(), ..selection });
    }
    let (latest, release) = (params.state == State::Latest, params.release());
    let newest = if latest && release.is_none() { surely_newest(target, status, &specs) } else { Vec::new() };
    let is_settled = |spec: &AptSpec| {
        spec.is_settled_by(status.installed_version(&spec.name), latest && !newest.contains(&spec.name))
    };
    let open: Vec<_> = specs.iter().filter(|spec| !is_settled(spec)).map(|spec| spec.name.as_str()).collect();
    let mut policies = policy::of(target, release, &open)?;

    for mut spec in specs {
        let known = policies.iter().find(|policy| policy.name == spec.name);
        if !is_settled(&spec) && known.is_none_or(|policy| policy.versions.is_empty()) {
            match &known.map_or(Ok(Vec::new()), |_| policy::providers(target, &spec.name))?[..] {
                [] => {
                    return Err(failure!("No package matching '{}' is available", spec.name).hint(
                        "Check its spelling. If the package lists are old or missing, set `update_cache: true`.",
                    ));
                }
                [only] => {
                    spec.name = status.canonical(only).into();
                    policies.extend(policy::of(target, release, &[&spec.name])?);
                }
                // apt-get lists them in its complaint.
                _ => {}
            }
        }
        if params.only_upgrade && !status.find(&spec.name).is_some_and(|package| package.is_unpacked()) {
            continue;
        }
        if !is_settled(&spec) {
            match policies.iter().find(|policy| policy.name == spec.name).and_then(|policy| spec.best_of(policy)) {
                Some(best) if status.installed_version(&spec.name) == Some(best) => {}
                // A pin may leave only older versions of a series, and `present` is no reason to go back to one.
                Some(best)
                    if !latest
                        && status
                            .installed_version(&spec.name)
                            .is_some_and(|own| spec.accepts(own) && version::compare(best, own).is_lt()) => {}
                Some(best) => selection.arguments.push(format!("{}={best}", spec.name)),
                None if spec.is_settled_by(status.installed_version(&spec.name), false) => {}
                None if spec.operator.is_empty() => selection.arguments.push(spec.name.clone()),
                None => {
                    return Err(failure!("no available installation candidate for {}", spec.text())
                        .hint(format!("`apt-cache policy {}` lists the versions on offer.", spec.name))
                        .with(context.clone()));
                }
            }
        }
        selection.wanted.push(spec.name);
    }
    Ok(selection)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dpkg_alone_settles_all_but_a_wish_for_the_newest() {
        for (text, latest, settled) in [
            ("tea", false, true),
            ("tea", true, false),
            ("tea=1.10", true, true),
            ("tea=1.1", false, false),
            ("tea=1.*", false, false),
            ("tea>=1.9", false, true),
            ("tea>=1.9", true, false),
            ("tea>=1:0", false, false),
        ] {
            let spec = AptSpec::parse(text).unwrap();
            assert_eq!(spec.is_settled_by(Some("1.10"), latest), settled, "{text} {latest}");
            assert!(!spec.is_settled_by(None, latest));
        }
    }
}
