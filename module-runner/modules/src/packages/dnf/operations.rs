//! Decides what to ask of dnf, from what is installed.

use pycompat::fnmatch;
use sdk::prelude::*;

use super::client::{DnfClient, DnfOperation};
use super::rpm::{Database, Package};
use super::{Options, State};
use crate::shared::download;

pub struct Decision<'d> {
    options: &'d Options,
    client: &'d DnfClient<'d>,
    database: &'d Database,
    install: Vec<String>,
    upgrade: Vec<String>,
    /// Remarks for the task's `results`.
    pub notes: Vec<String>,
}

fn is_file(spec: &str) -> bool {
    spec.contains("://") || spec.ends_with(".rpm")
}

/// Only dnf can match a pattern against files and capabilities.
fn needs_dnf(spec: &str) -> bool {
    spec.starts_with('(') || (spec.contains(['/', '(']) && fnmatch::has_wildcards(spec))
}

/// Each group gets an operation of its own, since dnf fails for one that is not installed.
fn operations(verb: &'static str, specs: Vec<String>) -> impl Iterator<Item = DnfOperation> {
    let (groups, packages): (Vec<_>, _) = specs.into_iter().partition(|spec| spec.starts_with('@'));
    let lists = [packages].into_iter().chain(groups.into_iter().map(|group| vec![group]));
    lists.filter(|specs| !specs.is_empty()).map(move |specs| DnfOperation { verb, specs, is_filtered: true })
}

impl<'d> Decision<'d> {
    pub fn new(options: &'d Options, client: &'d DnfClient, database: &'d Database) -> Self {
        Self { options, client, database, install: Vec::new(), upgrade: Vec::new(), notes: Vec::new() }
    }

    pub fn operations(&mut self, specs: &[&str], state: State, target: &Target) -> Result<Vec<DnfOperation>> {
        if matches!(state, State::Absent | State::Removed) {
            return self.removals(specs, target);
        }
        let wants_latest = state == State::Latest;
        if wants_latest && specs == ["*"] {
            return Ok(vec![DnfOperation { verb: "upgrade", specs: Vec::new(), is_filtered: true }]);
        }
        for (index, spec) in specs.iter().enumerate() {
            if let Some(group) = spec.strip_prefix('@') {
                if !self.has_module(group, target) {
                    self.note_for_dnf4(format!(
                        "{} {group} installed.",
                        if group.contains([':', '/']) { "Module" } else { "Group" }
                    ));
                }
                for id in self.client.group_ids(spec, target)? {
                    if !wants_latest || !self.options.update_only {
                        self.install.push(id.clone());
                    }
                    if wants_latest {
                        self.upgrade.push(id);
                    }
                }
            } else if is_file(spec) {
                self.consider_file(spec, index, target)?;
            } else {
                self.consider_package(spec, wants_latest, target)?;
            }
        }
        let (install, upgrade) = (std::mem::take(&mut self.install), std::mem::take(&mut self.upgrade));
        // As in Ansible, the filters leave groups and files alone.
        let has_filter = self.options.security || self.options.bugfix;
        let is_filtered = |spec: &String| has_filter && !spec.starts_with('@') && !is_file(spec);
        let (filtered, plain): (Vec<_>, _) = install.into_iter().partition(is_filtered);
        let installs = [(filtered, true), (plain, false)].into_iter().filter(|(specs, _)| !specs.is_empty());
        let installs = installs.map(|(specs, is_filtered)| DnfOperation { verb: "install", specs, is_filtered });
        Ok(installs.chain(operations("upgrade", upgrade)).collect())
    }

    /// Ansible's dnf5 module makes fewer remarks.
    fn note_for_dnf4(&mut self, note: String) {
        self.notes.extend((!self.client.is_dnf5).then_some(note));
    }

    /// Whether `NAME[:STREAM][/PROFILE]` is a module stream that dnf 4 has enabled.
    fn has_module(&self, spec: &str, target: &Target) -> bool {
        let without_profile = spec.split('/').next().unwrap_or_default();
        let (name, stream) = without_profile.split_once(':').unwrap_or((without_profile, ""));
        let path = join(&self.options.root(target), &format!("etc/dnf/modules.d/{name}.module"));
        let state = target.peek(&path).filter(|_| !self.client.is_dnf5).unwrap_or_default();
        let says = |wanted: &str| state.lines().any(|line| line.replace(' ', "") == wanted);
        says("state=enabled") && (stream.is_empty() || says(&format!("stream={stream}")))
    }

    /// The installed packages that provide `spec`, where dnf5 would go by names alone and find nothing to do.
    fn providers_for_dnf5(&self, spec: &str, target: &Target) -> Result<Option<Vec<Package>>> {
        if !self.client.is_dnf5 || self.database.installed.iter().any(|package| package.is_named_by(spec)) {
            return Ok(None);
        }
        if !needs_dnf(spec) && !self.database.provides(spec, target)? {
            return Ok(Some(Vec::new()));
        }
        let found = self.client.search(&["--installed", &format!("--whatprovides={spec}")], target)?;
        Ok(Some(found.into_iter().map(|(package, _)| package).collect()))
    }

    /// A name means the package of that name if there is one: curl-minimal provides `curl`, but is not it.
    fn is_installed(&self, spec: &str, target: &Target) -> Result<bool> {
        if self.database.installed.iter().any(|package| package.is_named_by(spec)) {
            return Ok(true);
        }
        let could_be_a_name = !spec.contains(['/', '(', '<', '=', '>']);
        Ok(self.database.provides(spec, target)?
            && (!could_be_a_name || self.client.search(&[spec], target)?.is_empty()))
    }

    fn removals(&mut self, specs: &[&str], target: &Target) -> Result<Vec<DnfOperation>> {
        let (mut present, mut resets) = (Vec::new(), Vec::new());
        for spec in specs {
            if let Some(module) = spec.strip_prefix('@').filter(|module| self.has_module(module, target)) {
                self.notes.push(format!("Module {module} removed."));
                let name = module.split([':', '/']).next().unwrap_or_default();
                resets.push(DnfOperation {
                    verb: "module",
                    specs: vec!["reset".into(), name.into()],
                    is_filtered: false,
                });
            }
            if is_file(spec) {
                return Err(failure!("Cannot remove paths -- please specify package name.").parameter("name"));
            }
            let found = if spec.starts_with('@') {
                self.client.group_ids(spec, target)?
            } else if let Some(providers) = self.providers_for_dnf5(spec, target)? {
                providers.iter().map(Package::to_string).collect()
            } else {
                Vec::from_iter((needs_dnf(spec) || self.is_installed(spec, target)?).then(|| (*spec).to_owned()))
            };
            if found.is_empty() {
                self.note_for_dnf4(format!("No match for argument: {spec}"));
            }
            present.extend(found);
        }
        let autoremove =
            self.options.autoremove.then(|| DnfOperation { verb: "autoremove", specs: Vec::new(), is_filtered: false });
        Ok(operations("remove", present).chain(resets).chain(autoremove).collect())
    }

    fn consider_package(&mut self, spec: &str, wants_latest: bool, target: &Target) -> Result<()> {
        let installed = &self.database.installed;
        let has_name = |package: &Package| installed.iter().any(|it| it.name == package.name);
        let offered = || Ok::<_, Failure>(self.client.search(&[spec], target)?.into_iter().map(|(package, _)| package));
        let only_updates = self.options.update_only;
        if self.is_installed(spec, target)? {
            if fnmatch::has_wildcards(spec) && !only_updates && !offered()?.all(|package| has_name(&package)) {
                self.install.push(spec.into());
            }
            if wants_latest {
                let names = |found: Vec<Package>| found.into_iter().map(|package| package.name).collect();
                self.upgrade
                    .extend(self.providers_for_dnf5(spec, target)?.map_or_else(|| vec![spec.to_owned()], names));
            }
            return Ok(());
        }
        // `python3-3to2` only looks like a version of python3, and the repositories can tell.
        let newer = installed.iter().find(|package| package.seems_newer_than(spec) && !fnmatch::has_wildcards(spec));
        // A version that no repository has is left to dnf, which fails.
        let is_older = |newer: &Package| {
            let names = Vec::from_iter(offered()?.map(|package| package.name));
            Ok::<_, Failure>(!names.is_empty() && names.iter().all(|name| *name == newer.name))
        };
        match newer {
            Some(newer) if !self.options.allow_downgrade && is_older(newer)? => {}
            _ if only_updates && (self.client.is_dnf5 || !offered()?.any(|package| has_name(&package))) => {
                self.notes.push(format!("Packages providing {spec} not installed due to update_only specified"));
            }
            None if only_updates => self.upgrade.push(spec.into()),
            _ => self.install.push(spec.into()),
        }
        Ok(())
    }

    fn consider_file(&mut self, spec: &str, index: usize, target: &Target) -> Result<()> {
        let path = match spec.contains("://") {
            true => download::save(target, spec, self.options.validate_certs, Some(&format!("{index}.rpm")))
                .map_err(|why| why.parameter("name"))?,
            false => target.absolute(spec),
        };
        let package = Database::describe_file(&path, target)?;
        let same_name = self.database.installed.iter().filter(|it| it.shares_place_with(&package));
        let orderings: Vec<_> = same_name.map(|installed| installed.version.compare(&package.version)).collect();
        let is_settled =
            orderings.iter().any(|ordering| ordering.is_eq() || (ordering.is_gt() && !self.options.allow_downgrade));
        self.note_for_dnf4(format!("Installed {spec}"));
        if !(is_settled || (orderings.is_empty() && self.options.update_only)) {
            self.install.push(path);
        }
        Ok(())
    }
}
