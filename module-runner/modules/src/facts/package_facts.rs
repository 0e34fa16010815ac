use std::collections::HashMap;

use sdk::prelude::*;

use crate::shared::debian::lists::Lists;
use crate::shared::debian::policy;
use crate::shared::debian::status::{self, DpkgStatus, Stanza, plain_name};
use crate::shared::holding;

module! {
    /// List the installed packages as the fact `packages`
    ///
    /// It needs none of the package managers' Python libraries. apk and portage are tested on samples of their output
    /// only. The BSDs' managers, `pkg` and `pkg_info`, are never found.
    name: "package_facts",
    params: Params,
    run: run,
    features: [Check, OnlyReads, LookAhead],
    returns: {
        /// `packages`: under each name, a list with `name`, `version` and `source` for each installed version, and
        /// what else its manager tells, such as `arch` and `release`.
        ansible_facts: dict,
    },
    examples: "
- package_facts:
- debug:
    msg: \"{{ ansible_facts.packages.openssl[0].version }}\"
",
}

choices! { Strategy { First = "first", All = "all" } }

params! {
    Params {
        /// The managers to ask, in order: `apk`, `apt`, `pacman`, `portage`, `rpm`, or `auto` for each of them.
        /// `dnf`, `dnf5`, `yum` and `zypper` mean `rpm`.
        manager: Vec<String> = ["auto"],
        /// Whether to stop at the first manager that has packages.
        strategy: Strategy = "first",
    }
}

/// In the order in which `auto` tries them.
const MANAGERS: [&str; 5] = ["apk", "apt", "pacman", "portage", "rpm"];
const FOR_THE_BSDS: [&str; 5] = ["pkg", "pkg5", "pkgng", "pkg_info", "openbsd_pkg"];

fn run(params: Params, target: &mut Target) -> Result {
    let given: Vec<_> = params.manager.iter().map(|name| name.to_lowercase()).collect();
    let unalias = |name| if matches!(name, "dnf" | "dnf5" | "yum" | "zypper") { "rpm" } else { name };
    let named: Vec<_> = given.iter().map(|name| unalias(name.as_str())).filter(|name| *name != "auto").collect();
    let unknown: Vec<_> =
        named.iter().copied().filter(|it| !MANAGERS.contains(it) && !FOR_THE_BSDS.contains(it)).collect();
    if !unknown.is_empty() {
        return Err(failure!("Unsupported package managers requested: {}", unknown.join(", ")).parameter("manager"));
    }
    let (mut packages, mut asked) = (JsonMap::new(), Vec::new());
    let automatic: &[_] = if named.len() < given.len() { &MANAGERS } else { &[] };
    for manager in named.iter().chain(automatic).copied() {
        if asked.contains(&manager) || (params.strategy == Strategy::First && !packages.is_empty()) {
            continue;
        }
        asked.push(manager);
        match list(target, manager) {
            Ok(found) => {
                for mut package in found {
                    package.insert("source".into(), manager.into());
                    let name = package.get("name").and_then(Json::as_str).unwrap_or_default().to_owned();
                    if let Json::Array(versions) = packages.entry(name).or_insert(Json::Array(Vec::new())) {
                        versions.push(package.into());
                    }
                }
            }
            // A manager that is installed and fails gets a warning, even if the task did not name it.
            Err(why) if named.contains(&manager) || why.has("rc") => {
                target.warn(format!(
                    "Requested package manager {manager} was not usable by this module: {}",
                    why.message()
                ));
            }
            Err(_) => {}
        }
    }
    if packages.is_empty() {
        bail!(
            "Could not detect a supported package manager from the following list: ['{}'], or the required Python \
             library is not installed. Check warnings for details.",
            asked.join("', '")
        );
    }
    Ok(holding("ansible_facts", holding("packages", packages)))
}

fn list(target: &Target, manager: &str) -> Result<Vec<JsonMap>> {
    let ask = |program: &str, arguments: &[&str]| -> Result<String> {
        let command = Command::new([target.require_program(program)?]).args(arguments).untranslated();
        Ok(target.query(&command)?.checked()?.stdout)
    };
    Ok(match manager {
        "apt" => from_dpkg(target)?,
        "apk" => ask("apk", &["info", "-v"])?.lines().map(from_apk).collect(),
        // pacman takes an empty list for a failure.
        "pacman" => match ask("pacman", &["-Qi"]) {
            Err(why) if why.message().is_empty() => Vec::new(),
            answer => answer?.split_terminator("\n\n").map(from_pacman).collect(),
        },
        "portage" => {
            let installed = ask("qlist", &["-Iv"])?;
            ask("qatom", &installed.lines().collect::<Vec<_>>())?.lines().map(from_portage).collect()
        }
        "rpm" => {
            let format = "%{NAME}\t%{VERSION}\t%{RELEASE}\t%{EPOCH}\t%{ARCH}\n";
            ask("rpm", &["-qa", "--queryformat", format])?.lines().map(from_rpm).collect()
        }
        _ => bail!("it is for the BSDs"),
    })
}

fn from_dpkg(target: &Target) -> Result<Vec<JsonMap>> {
    target.require_program("apt-cache")?;
    let text = status::read(target)?;
    let mut status = DpkgStatus::parse(&text);
    status.packages.retain(|(_, package)| package.is_unpacked());
    let origins = origins_from_lists(target, &status).map_or_else(|| origins_from_apt_cache(target, &status), Ok)?;
    let described = status.packages.iter().map(|(name, package)| {
        let (architecture, section) = (package.get("Architecture"), package.get("Section"));
        let origin = origins.get(name).map_or("", String::as_str);
        fields! { name: name, version: package.version(), arch: architecture, category: section, origin: origin }
    });
    Ok(described.collect())
}

/// For each package, the origin of the first list that has the installed version.
type Origins = HashMap<String, String>;

fn origins_from_lists(target: &Target, status: &DpkgStatus) -> Option<Origins> {
    let (lists, mut origins) = (Lists::find(target)?, Origins::new());
    if !lists.has_origins() {
        return Some(origins);
    }
    let mut open: HashMap<&str, Stanza> = status.packages.iter().map(|(name, it)| (name.as_str(), *it)).collect();
    for offer in lists.offers(target, &open.keys().map(|name| plain_name(name).as_bytes()).collect())? {
        let (name, offered) = (status.name_of(offer.stanza()), offer.stanza());
        let Some(own) = open.get(&*name).filter(|own| own.version() == offered.version()) else { continue };
        // apt tells two builds of one version apart by these.
        let fields = ["Architecture", "Installed-Size", "Depends", "Pre-Depends", "Conflicts", "Breaks", "Replaces"];
        if fields.iter().any(|field| own.get(field) != offered.get(field)) {
            return None;
        }
        open.remove(&*name);
        origins.insert(name, offer.origin);
    }
    Some(origins)
}

fn origins_from_apt_cache(target: &Target, status: &DpkgStatus) -> Result<Origins> {
    // If the package lists are broken, the packages are still listed, without their origins.
    let overview =
        policy::apt_cache(target, None, &["policy"]).map_err(|why| target.warn(why.message())).unwrap_or_default();
    let origins = origins_of_indexes(&overview);
    let names = status.packages.iter().filter(|_| !origins.is_empty()).map(|(name, _)| name.as_str());
    let with_origin = |policy: policy::Policy| {
        let (_, origin) = origins.iter().find(|(index, _)| Some(*index) == policy.installed_from.as_deref())?;
        Some((policy.name, (*origin).to_owned()))
    };
    Ok(policy::of(target, None, &names.collect::<Vec<_>>())?.into_iter().filter_map(with_origin).collect())
}

/// In `apt-cache policy`, the line after an index's describes its release.
fn origins_of_indexes(overview: &str) -> Vec<(&str, &str)> {
    let pairs = overview.lines().zip(overview.lines().skip(1)).filter_map(|(index, release)| {
        let origin = release.trim().strip_prefix("release ")?.split(',').find_map(|field| field.strip_prefix("o="))?;
        Some((index.trim().split_once(' ')?.1, origin))
    });
    pairs.collect()
}

fn from_apk(line: &str) -> JsonMap {
    match line.rsplitn(3, '-').collect::<Vec<_>>()[..] {
        [release, version, name] => fields! { name: name, version: version, release: release },
        _ => fields! { name: line, version: "", release: "" },
    }
}

fn from_pacman(paragraph: &str) -> JsonMap {
    let field = |name: &str| {
        let mut lines = paragraph.lines().skip_while(|line| line.split(':').next().map(str::trim_end) != Some(name));
        let first = lines.next().and_then(|line| line.split_once(':')).map(|(_, value)| value);
        let all = first.into_iter().chain(lines.take_while(|line| line.starts_with(' ')));
        all.flat_map(str::split_whitespace).collect::<Vec<_>>()
    };
    let provides: Vec<_> = field("Provides").iter().filter_map(|entry| entry.split('=').next()).collect();
    let [name, version, architecture] = ["Name", "Version", "Architecture"].map(|name| field(name).concat());
    fields! { name: name, version: version, arch: architecture, provides: Some(&provides).filter(|it| **it != ["None"]) }
}

fn from_portage(line: &str) -> JsonMap {
    // The last key keeps Ansible's spelling, since playbooks read it.
    let keys = ["category", "name", "version", "ebuild_revision", "slot", "prefixes", "sufixes"];
    keys.into_iter().zip(line.split_whitespace()).map(|(key, value)| (key.into(), value.into())).collect()
}

fn from_rpm(line: &str) -> JsonMap {
    let mut values = line.split('\t').map(|value| Some(value).filter(|value| *value != "(none)"));
    let [name, version, release, epoch, architecture] = [(); 5].map(|()| values.next().flatten());
    fields! { name: name, version: version, release: release, epoch: epoch, arch: architecture }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_manager_has_its_fields() {
        assert_eq!(
            from_apk("ca-certificates-20240226-r0"),
            fields! { name: "ca-certificates", version: "20240226", release: "r0" }
        );
        assert_eq!(
            from_pacman(
                "Name            : tea\nVersion         : 1:2-1\nArchitecture    : any\nProvides        : a=1  b\n                  c\nDepends On      : None"
            ),
            fields! { name: "tea", version: "1:2-1", arch: "any", provides: ["a", "b", "c"] }
        );
        assert_eq!(
            from_portage("app-shells bash 5.2_p26 r6"),
            fields! { category: "app-shells", name: "bash", version: "5.2_p26", ebuild_revision: "r6" }
        );
        assert_eq!(
            from_rpm("gpg-pubkey\t8483c65d\t5ccc5b19\t(none)\t(none)"),
            fields! { name: "gpg-pubkey", version: "8483c65d", release: "5ccc5b19", epoch: (), arch: () }
        );
    }
}
