//! `deb`: package files. They are checked against what is installed first, since dpkg would unpack one whose
//! dependencies are missing and leave it broken.

use sdk::prelude::*;

use super::run::{Apt, append};
use super::selection::foreign_architectures;
use crate::shared::debian::apt_tool::unattended;
use crate::shared::debian::status::{DpkgStatus, Stanza};
use crate::shared::debian::{policy, version};
use crate::shared::download;

/// One alternative in a field such as Depends.
struct Relation<'t> {
    name: &'t str,
    /// What follows a colon in the name.
    architecture: &'t str,
    operator: &'t str,
    version: &'t str,
}

impl<'t> Relation<'t> {
    fn parse(text: &'t str) -> Self {
        let (name, bound) = text.split_once('(').unwrap_or((text, ""));
        let (name, architecture) = name.trim().split_once(':').unwrap_or((name.trim(), ""));
        let bound = bound.trim().trim_end_matches(')');
        let version = bound.trim_start_matches(['<', '=', '>']);
        Self { name, architecture, operator: &bound[..bound.len() - version.len()], version: version.trim() }
    }

    fn accepts(&self, version: &str) -> bool {
        self.operator.is_empty() || (!version.is_empty() && version::satisfies(version, self.operator, self.version))
    }

    fn names(&self, package: Stanza) -> bool {
        let mut provided = entries(package, &["Provides"]).map(Relation::parse);
        (package.get("Package") == self.name && self.accepts(package.version()))
            || provided.any(|other| other.name == self.name && self.accepts(other.version))
    }
}

const DEPENDS: &[&str] = &["Pre-Depends", "Depends"];

fn entries<'t>(package: Stanza<'t>, fields: &'static [&str]) -> impl Iterator<Item = &'t str> {
    fields.iter().flat_map(move |field| package.get(field).split(',')).map(str::trim).filter(|entry| !entry.is_empty())
}

/// Packages that are, or will be, installed together.
struct PackageSet<'t> {
    native: &'t str,
    packages: Vec<Stanza<'t>>,
}

impl<'t> PackageSet<'t> {
    fn architecture(&self, package: Stanza<'t>) -> &'t str {
        Some(package.get("Architecture")).filter(|architecture| *architecture != "all").unwrap_or(self.native)
    }

    fn meets(&self, dependency: &str, of: Stanza<'t>) -> bool {
        dependency.split('|').map(Relation::parse).any(|relation| {
            self.packages.iter().any(|package| {
                relation.names(*package)
                    && match relation.architecture {
                        "any" => true,
                        "" => {
                            package.get("Multi-Arch") == "foreign"
                                || self.architecture(*package) == self.architecture(of)
                        }
                        wanted => self.architecture(*package) == wanted,
                    }
            })
        })
    }
}

pub fn install(apt: &mut Apt, status: &DpkgStatus, source: &str) -> Result {
    let params = apt.params;
    let paths = match source.contains("://") {
        true => vec![download::save(apt.target, source, true, None).map_err(|why| why.parameter("deb"))?],
        false => source.split(',').map(|path| apt.target.absolute(path)).collect(),
    };
    let controls = paths.iter().map(|path| control_of(apt.target, path)).collect::<Result<Vec<_>>>()?;
    let (mut files, mut new) = (Vec::new(), Vec::new());
    for (path, package) in paths.iter().zip(controls.iter().map(|control| Stanza(control))) {
        let present = status.find(&status.name_of(package)).filter(|present| present.is_unpacked());
        let order = present.map(|present| version::compare(package.version(), present.version()));
        if order.is_some_and(|order| order.is_lt()) && !params.force && !params.allow_downgrade {
            return Err(failure!("A later version is already installed").hint("`allow_downgrade: true` replaces it."));
        }
        let is_there = order.is_some_and(|order| order.is_eq()) && present.is_some_and(Stanza::is_installed);
        if !is_there && (present.is_some() || !params.only_upgrade) {
            files.push(path);
            new.push(package);
        }
    }
    if files.is_empty() {
        return Ok(fields! {  stdout: "", stderr: "", diff: "" });
    }

    let (before, after) = before_and_after(status, &new);
    if !params.force {
        check_architectures(apt.target, &after, &new)?;
        check_neighbours(&before, &after, &new)?;
    }
    let needed = missing_dependencies(apt, &after, &new)?;
    let mut result = apt.install(&needed)?;
    apt.mark(
        "auto",
        &needed.iter().filter(|name| status.installed_version(name).is_none()).cloned().collect::<Vec<_>>(),
    )?;

    let dpkg = unattended(apt.target, "dpkg")?.args(params.dpkg_flags()).arg_if(params.force, "--force-all");
    let command = dpkg.dry_run_args(["--simulate", "--log=/dev/null"]).args(["-i"]).args(files);
    let mut output = apt.run(&command.affects(crate::shared::affected::packages("dpkg")))?;
    if apt.target.check_mode() && !needed.is_empty() {
        // dpkg cannot know of the dependencies that were only simulated.
        output.rc = 0;
    }
    append(&mut result, apt.report(&output, &output.command_line())?);
    Ok(result)
}

fn control_of(target: &Target, path: &str) -> Result<String> {
    let output = target.query(&unattended(target, "dpkg-deb")?.args(["--field", path]))?;
    match output.succeeded() {
        true => Ok(output.stdout),
        false => Err(failure!("Unable to install package: {}", output.stderr.trim_end()).parameter("deb")),
    }
}

/// The host before and after `new` is installed.
fn before_and_after<'t>(status: &DpkgStatus<'t>, new: &[Stanza<'t>]) -> (PackageSet<'t>, PackageSet<'t>) {
    let replaced: Vec<_> = new.iter().map(|package| status.name_of(*package)).collect();
    let (mut before, mut after) = (Vec::new(), new.to_vec());
    for (name, package) in status.packages.iter().filter(|(_, package)| package.is_unpacked()) {
        before.push(*package);
        if !replaced.contains(name) {
            after.push(*package);
        }
    }
    (PackageSet { native: status.native, packages: before }, PackageSet { native: status.native, packages: after })
}

fn check_architectures(target: &Target, packages: &PackageSet, new: &[Stanza]) -> Result<()> {
    for architecture in new.iter().map(|package| package.get("Architecture")) {
        if !["all", packages.native].contains(&architecture)
            && !foreign_architectures(target).contains(&architecture.into())
        {
            bail!("Wrong architecture '{architecture}' -- Run dpkg --add-architecture to add it and update afterwards");
        }
    }
    Ok(())
}

fn check_neighbours<'t>(before: &PackageSet<'t>, after: &PackageSet<'t>, new: &[Stanza<'t>]) -> Result<()> {
    let lists = |package, fields, other| entries(package, fields).any(|entry| Relation::parse(entry).names(other));
    for &other in &after.packages[new.len()..] {
        let name = other.get("Package");
        for &package in new.iter().filter(|package| package.get("Package") != name) {
            let clashes = lists(package, &["Conflicts"], other) || lists(other, &["Conflicts"], package);
            if (clashes && !lists(package, &["Replaces"], other)) || lists(package, &["Breaks"], other) {
                bail!("Conflicts with the installed package '{name}'");
            }
        }
        let is_affected = |entry: &&str| new.iter().any(|package| entry.contains(package.get("Package")));
        let is_lost = |entry: &&str| before.meets(entry, other) && !after.meets(entry, other);
        if let Some(entry) = entries(other, DEPENDS).filter(is_affected).find(is_lost) {
            bail!("Breaks existing package '{name}' dependency {entry}");
        }
    }
    Ok(())
}

fn missing_dependencies<'t>(apt: &Apt, packages: &PackageSet<'t>, new: &[Stanza<'t>]) -> Result<Vec<String>> {
    let mut needed = Vec::new();
    let recommends: &[&str] = if apt.params.install_recommends == Some(true) { &["Recommends"] } else { &[] };
    for &package in new {
        let foreign = Some(packages.architecture(package)).filter(|architecture| *architecture != packages.native);
        for (fields, is_required) in [(DEPENDS, !apt.params.force), (recommends, false)] {
            for entry in entries(package, fields).filter(|entry| !packages.meets(entry, package)) {
                match first_on_offer(apt, entry, foreign)? {
                    None if is_required => bail!("Dependency is not satisfiable: {entry}\n"),
                    found => needed.extend(found),
                }
            }
        }
    }
    Ok(needed)
}

/// The first of the alternatives in `entry` that apt can install.
fn first_on_offer(apt: &Apt, entry: &str, foreign: Option<&str>) -> Result<Option<String>> {
    for relation in entry.split('|').map(Relation::parse) {
        let qualified = foreign.filter(|_| relation.architecture != "any").map(|it| format!("{}:{it}", relation.name));
        let names: Vec<_> = qualified.as_deref().into_iter().chain([relation.name]).collect();
        for policy in policy::of(apt.target, apt.params.release(), &names)? {
            if !names.contains(&policy.name.as_str()) {
                continue;
            } else if policy.candidate.is_some_and(|version| relation.accepts(&version)) {
                return Ok(Some(policy.name));
            } else if policy.versions.is_empty()
                && let Some(provider) = policy::providers(apt.target, &policy.name)?.into_iter().next()
            {
                return Ok(Some(provider));
            }
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    const INSTALLED: &str = "Package: dpkg\nStatus: install ok installed\nArchitecture: amd64\nVersion: 1.21\n\n\
        Package: tea\nStatus: install ok installed\nArchitecture: amd64\nVersion: 2\nProvides: drink, leaf (= 5)\n\n\
        Package: pot\nStatus: install ok installed\nArchitecture: all\nVersion: 1\nDepends: tea (<< 3)\nMulti-Arch: foreign\n";

    #[test]
    fn a_dependency_is_met_by_name_or_by_a_provider_of_its_architecture() {
        let (packages, _) = before_and_after(&DpkgStatus::parse(INSTALLED), &[]);
        for (dependency, architecture, met) in [
            ("tea (>=2)", "all", true),
            ("tea (>> 2) | cup", "all", false),
            ("cup | drink", "amd64", true),
            ("drink (>= 1)", "amd64", false),
            ("leaf (= 5)", "amd64", true),
            ("tea", "i386", false),
            ("tea:any", "i386", true),
            ("pot", "i386", true),
        ] {
            let control = format!("Architecture: {architecture}");
            let packages = PackageSet { native: packages.native, packages: packages.packages.clone() };
            assert_eq!(packages.meets(dependency, Stanza(&control)), met, "{dependency} {architecture}");
        }
    }

    #[test]
    fn a_file_may_not_break_what_is_installed() {
        for (control, fits) in [
            ("Package: tea\nArchitecture: amd64\nVersion: 2.5\nConflicts: drink", true),
            ("Package: tea\nArchitecture: amd64\nVersion: 3", false),
            ("Package: coffee\nArchitecture: all\nVersion: 1\nConflicts: drink", false),
            ("Package: kettle\nArchitecture: all\nVersion: 1\nConflicts: pot\nReplaces: pot", true),
        ] {
            let (before, after) = before_and_after(&DpkgStatus::parse(INSTALLED), &[Stanza(control)]);
            assert_eq!(check_neighbours(&before, &after, &[Stanza(control)]).is_ok(), fits, "{control}");
        }
    }
}
