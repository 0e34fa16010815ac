//! What apt knows of packages, from `apt-cache`.

use sdk::prelude::*;

use super::status::is_package_name;

/// One package in the answer of `apt-cache policy`.
#[derive(Debug, Default, PartialEq)]
pub struct Policy {
    pub name: String,
    pub candidate: Option<String>,
    /// Newest first, each with its priority. A virtual package has none.
    pub versions: Vec<(String, i32)>,
    /// The first index that has the installed version.
    pub installed_from: Option<String>,
}

/// The priority that apt gives to the versions of the default release.
const RELEASE_PRIORITY: i32 = 990;

impl Policy {
    /// The versions that a task may ask for by number, newest first. apt-get would install any, but a negative pin
    /// forbids a version, and as in Ansible, a higher pin on another version overrules the default release.
    pub fn allowed_versions(&self) -> impl Iterator<Item = &String> {
        let is_release_overruled = self.versions.iter().any(|(_, priority)| *priority > RELEASE_PRIORITY);
        let is_allowed = move |priority: i32| priority >= 0 && !(priority == RELEASE_PRIORITY && is_release_overruled);
        self.versions.iter().filter(move |(_, priority)| is_allowed(*priority)).map(|(version, _)| version)
    }
}

pub fn apt_cache(target: &Target, release: Option<&str>, arguments: &[&str]) -> Result<String> {
    // apt-cache must not read a name as a regular expression, and must leave its cache files alone in check mode.
    let command = Command::new([&target.require_program("apt-cache")?, "-o", "APT::Cmd::Pattern-Only=true"])
        .args(release.iter().flat_map(|release| ["-o".into(), format!("APT::Default-Release={release}")]))
        .dry_run_args(["-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache="]);
    Ok(target.query(&command.args(arguments).untranslated())?.checked()?.stdout)
}

/// Those of `names` that apt has heard of.
pub fn of(target: &Target, release: Option<&str>, names: &[&str]) -> Result<Vec<Policy>> {
    let names = names.iter().copied().filter(|name| is_package_name(name));
    let arguments: Vec<_> = ["policy", "--"].into_iter().chain(names).collect();
    if arguments.len() == 2 && release.is_none() {
        return Ok(Vec::new());
    }
    Ok(parse(&apt_cache(target, release, &arguments)?))
}

fn parse(answer: &str) -> Vec<Policy> {
    let (mut policies, mut is_installed) = (Vec::<Policy>::new(), false);
    for line in answer.lines() {
        if let Some(name) = line.strip_suffix(':').filter(|name| !name.contains(' ')) {
            policies.push(Policy { name: name.into(), ..Policy::default() });
        }
        let Some(policy) = policies.last_mut() else { continue };
        if let Some(candidate) = line.strip_prefix("  Candidate: ") {
            policy.candidate = (candidate != "(none)").then(|| candidate.into());
        } else if let Some(entry) = line.strip_prefix(" *** ").or(line.strip_prefix("     ")) {
            match entry.split_once(' ') {
                Some(("", _)) if is_installed && policy.installed_from.is_none() => {
                    policy.installed_from = entry.trim().split_once(' ').map(|(_, index)| index.into());
                }
                Some(("", _)) | None => {}
                Some((version, rest)) => {
                    let priority = rest.split(' ').next().and_then(|number| number.parse().ok());
                    policy.versions.push((version.into(), priority.unwrap_or_default()));
                    is_installed = line.starts_with(" *");
                }
            }
        }
    }
    policies
}

/// The packages that provide the virtual package `name`.
pub fn providers(target: &Target, name: &str) -> Result<Vec<String>> {
    let answer = apt_cache(target, None, &["showpkg", "--", name])?;
    let lines = answer.lines().skip_while(|line| !line.starts_with("Reverse Provides:")).skip(1);
    let mut names = Vec::new();
    for name in lines.filter_map(|line| line.split(' ').next()).map(str::to_owned) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_told_from_their_indexes() {
        let answer = "tea:i386:\n  Installed: 1\n  Candidate: 1:2\n  Version table:\n     1:2 1001\n       \
            1001 file:/a ./ Packages\n *** 1 500 (phased 10%)\n        500 file:/b ./ Packages\n        \
            100 /var/lib/dpkg/status\nbrew:\n  Installed: (none)\n  Candidate: (none)\n  Version table:\n";
        let tea = Policy {
            name: "tea:i386".into(),
            candidate: Some("1:2".into()),
            versions: vec![("1:2".into(), 1001), ("1".into(), 500)],
            installed_from: Some("file:/b ./ Packages".into()),
        };
        assert_eq!(parse(answer), [tea, Policy { name: "brew".into(), ..Policy::default() }]);
    }
}
