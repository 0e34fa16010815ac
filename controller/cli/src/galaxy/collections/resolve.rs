//! Chooses one version of each collection, so that every range is met.
//!
//! The search backtracks: it takes the best candidate for the first open need and goes on with that one's dependencies.
//! On a conflict it returns only to a collection of which another version might help.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use base::diagnostic::{Context, Diagnostic, Result};
use indexmap::IndexMap;

use super::{Candidate, CandidateSource, CollectionInstaller, CollectionManifest, collections_in};
use crate::galaxy::api::GalaxyServer;
use crate::galaxy::requirements::{CollectionRequirement, CollectionSource};
use crate::galaxy::{StagingDir, lock};
use base::collections::versions::{self, VersionRange};

const MOST_ATTEMPTS: usize = 10_000;

#[derive(Clone)]
pub struct Need {
    name: String,
    range: VersionRange,
    server: Option<Rc<GalaxyServer>>,
    /// The only candidate, where the need names an archive, a folder or a repository.
    fixed: Option<Candidate>,
    /// The collection that depends on this one. `None` if the user asked for it.
    parent: Option<CollectionManifest>,
    /// The files or URLs that the user has named.
    signatures: Vec<String>,
}

/// Why the choices so far lead nowhere.
struct Conflict {
    /// The collections of which another version might help.
    suspects: HashSet<String>,
    error: Diagnostic,
}

type Chosen = IndexMap<String, Candidate>;
/// A version, and its server unless it is installed.
type AvailableVersion = (String, Option<Rc<GalaxyServer>>);

pub struct Resolver<'a> {
    installer: &'a CollectionInstaller<'a>,
    staging: &'a StagingDir,
    installed: HashMap<String, CollectionManifest>,
    versions: Cache<Vec<String>>,
    releases: Cache<Candidate>,
    fetched: Cache<Vec<Candidate>>,
    attempts: Cell<usize>,
}

/// Keeps what was fetched, so that backtracking asks no server twice.
struct Cache<T>(RefCell<HashMap<String, T>>);

impl<T: Clone> Cache<T> {
    fn new() -> Self {
        Self(RefCell::default())
    }

    fn get(&self, key: String, find: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(known) = self.0.borrow().get(&key) {
            return Ok(known.clone());
        }
        let found = find()?;
        self.0.borrow_mut().insert(key, found.clone());
        Ok(found)
    }
}

impl Need {
    fn is_met_by(&self, candidate: &Candidate) -> bool {
        self.range.accepts(&candidate.manifest.version)
    }

    fn line(&self) -> String {
        let reason = self.parent.as_ref().map_or("direct request".into(), |parent| format!("dependency of {parent}"));
        format!("\n* {}:{} ({reason})", self.name, self.range.text)
    }
}

impl Conflict {
    fn among(needs: &[&Need], hint: String) -> Self {
        let lines: String = needs.iter().map(|need| need.line()).collect();
        let message = format!(
            "Failed to resolve the requested dependencies map. Could not satisfy the following requirements:{lines}"
        );
        let suspects = needs.iter().filter_map(|need| Some(need.parent.as_ref()?.name.clone())).collect();
        Self { suspects, error: Diagnostic::new(message).hint(hint) }
    }
}

impl<'a> Resolver<'a> {
    pub fn new(installer: &'a CollectionInstaller, staging: &'a StagingDir) -> Self {
        let is_as_locked = |manifest: &CollectionManifest| {
            let sum = installer.with.pin(&manifest.name).ok().flatten().and_then(|pin| pin.sha256);
            sum.is_some_and(|sum| lock::is_installed(&installer.target(manifest), &sum))
        };
        let roots =
            if installer.with.lock.is_some() { std::slice::from_ref(&installer.root) } else { &installer.search_roots };
        let found = roots.iter().rev().flat_map(|root| collections_in(root, drop));
        let found = found.filter(|manifest| installer.with.lock.is_none() || is_as_locked(manifest));
        let installed = found.map(|manifest| (manifest.name.clone(), manifest)).collect();
        let (versions, releases, fetched) = (Cache::new(), Cache::new(), Cache::new());
        Self { installer, staging, installed, versions, releases, fetched, attempts: Cell::new(0) }
    }

    pub fn needs_of(&self, wanted: &[CollectionRequirement]) -> Result<Vec<Need>> {
        let mut needs = Vec::new();
        for CollectionRequirement { source, signatures, .. } in wanted {
            let own = self.needs([source].into_iter(), None)?;
            needs.extend(own.into_iter().map(|need| Need { signatures: signatures.clone(), ..need }));
        }
        Ok(needs)
    }

    pub fn needs<'s>(
        &self,
        sources: impl Iterator<Item = &'s CollectionSource>,
        parent: Option<&CollectionManifest>,
    ) -> Result<Vec<Need>> {
        let mut needs = Vec::new();
        for source in sources {
            let parent = parent.cloned();
            if let CollectionSource::Galaxy { name, range, server } = source {
                let server = server.as_ref().map(|name| self.installer.with.servers.named(name, None)).transpose()?;
                // A folder of the user's own may have another version by now.
                let locked =
                    self.installer.with.pin(name)?.filter(|pin| pin.sha256.is_some()).and_then(|pin| pin.version);
                let range = locked.map_or(Ok(range.clone()), |version| VersionRange::parse(&version))?;
                needs.push(Need { name: name.clone(), range, server, fixed: None, parent, signatures: Vec::new() });
                continue;
            }
            for candidate in self.fetched.get(format!("{source:?}"), || self.installer.fetch(source, self.staging))? {
                let (name, range) =
                    (candidate.manifest.name.clone(), VersionRange::parse(&candidate.manifest.version)?);
                if let CollectionSource::Archive(_, wanted) | CollectionSource::Folder(_, wanted) = source
                    && !wanted.accepts(&candidate.manifest.version)
                {
                    let hint = format!("Its source holds {}. Change or remove 'version'.", candidate.manifest);
                    let need =
                        Need { name, range: wanted.clone(), server: None, fixed: None, parent, signatures: Vec::new() };
                    return Err(Conflict::among(&[&need], hint).error);
                }
                needs.push(Need {
                    name,
                    range,
                    server: None,
                    fixed: Some(candidate),
                    parent: parent.clone(),
                    signatures: Vec::new(),
                });
            }
        }
        Ok(needs)
    }

    pub fn are_installed(&self, needs: &[Need]) -> bool {
        needs.iter().all(|need| self.installed.get(&need.name).is_some_and(|found| need.range.accepts(&found.version)))
    }

    /// Each with the signatures that the user has named for it.
    pub fn resolve(&self, needs: Vec<Need>) -> Result<Vec<(Candidate, Vec<String>)>> {
        let mut chosen = Chosen::new();
        if let Some(conflict) = self.choose(&needs, &mut chosen)? {
            return Err(conflict.error);
        }
        let signatures = |name: &str| {
            needs.iter().filter(|need| need.name == name).flat_map(|need| need.signatures.clone()).collect()
        };
        Ok(chosen.into_iter().map(|(name, candidate)| (candidate, signatures(&name))).collect())
    }

    /// Chooses for the first open need, and then for the rest. It goes back only to a choice that a conflict suspects.
    fn choose(&self, needs: &[Need], chosen: &mut Chosen) -> Result<Option<Conflict>> {
        let all_for = |name: &str| needs.iter().filter(|need| need.name == name).collect::<Vec<_>>();
        if let Some(unmet) =
            needs.iter().find(|need| chosen.get(&need.name).is_some_and(|choice| !need.is_met_by(choice)))
        {
            let mut conflict = Conflict::among(&all_for(&unmet.name), "Widen one of these ranges.".into());
            conflict.suspects.insert(unmet.name.clone());
            return Ok(Some(conflict));
        }
        let Some(name) = needs.iter().map(|need| &need.name).find(|name| !chosen.contains_key(*name)) else {
            return Ok(None);
        };
        let own = all_for(name);
        let hint = "No version that is to be had fits. Beside a stable release, pre-releases need --pre or their exact version.";
        let (mut conflict, mut has_cause) = (Conflict::among(&own, hint.into()), false);
        for candidate in self.candidates(name, &own) {
            let candidate = candidate?;
            if self.attempts.replace(self.attempts.get() + 1) == MOST_ATTEMPTS {
                return Err(conflict.error.context(format!("Gave up after {MOST_ATTEMPTS} attempts")));
            } else if !own.iter().all(|need| need.is_met_by(&candidate)) {
                continue;
            } else if !matches!(candidate.place, CandidateSource::Installed)
                && !self.installer.accepts_core(&candidate.manifest)
            {
                let range = candidate.manifest.requires_ansible.as_deref().unwrap_or_default();
                conflict.error =
                    conflict.error.note(format!("{} needs ansible-core {range}.", candidate.manifest), None);
                continue;
            }
            let more = [needs, &self.dependencies(&candidate.manifest)?].concat();
            chosen.insert(name.clone(), candidate);
            let Some(later) = self.choose(&more, chosen)? else { return Ok(None) };
            chosen.pop();
            if !later.suspects.contains(name) {
                return Ok(Some(later));
            }
            conflict.suspects.extend(later.suspects.into_iter().filter(|suspect| suspect != name));
            if !std::mem::replace(&mut has_cause, true) {
                conflict.error = later.error;
            }
        }
        Ok(Some(conflict))
    }

    fn dependencies(&self, manifest: &CollectionManifest) -> Result<Vec<Need>> {
        let pairs = if self.installer.with.no_dependencies { &[] } else { &manifest.dependencies[..] };
        let sources = pairs
            .iter()
            .map(|(name, range)| CollectionSource::new(name, Some(range), None, None))
            .collect::<Result<Vec<_>>>();
        sources
            .and_then(|sources| self.needs(sources.iter(), Some(manifest)))
            .context(|| format!("A dependency of {manifest}"))
    }

    /// Best first. No server is asked while what is installed will do.
    fn candidates<'s>(&'s self, name: &'s str, needs: &'s [&Need]) -> Box<dyn Iterator<Item = Result<Candidate>> + 's> {
        if let Some(fixed) = needs.iter().find_map(|need| need.fixed.clone()) {
            return Box::new([Ok(fixed)].into_iter());
        }
        let with = self.installer.with;
        let is_forced = with.force_dependencies || (with.force && needs.iter().any(|need| need.parent.is_none()));
        let installed = if is_forced { None } else { self.installed.get(name) };
        let candidate = move |(version, server): AvailableVersion| match server {
            Some(server) => self.release(name, &version, server),
            None => {
                Ok(Candidate { manifest: installed.cloned().unwrap_or_default(), place: CandidateSource::Installed })
            }
        };
        let at_hand = installed.map(|found| (found.version.clone(), None));
        let (first, among_others) = if self.installer.upgrades { (None, at_hand) } else { (at_hand, None) };
        let others =
            std::iter::once_with(move || self.offers(name, needs, among_others)).flat_map(|offers| match offers {
                Ok(offers) => offers.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error)],
            });
        Box::new(first.map(Ok).into_iter().chain(others).map(move |offer| offer.and_then(candidate)))
    }

    /// Newest first. Of two with one version, the installed one or that of the earlier server counts.
    fn offers(
        &self,
        name: &str,
        needs: &[&Need],
        installed: Option<AvailableVersion>,
    ) -> Result<Vec<AvailableVersion>> {
        let named = needs.iter().find_map(|need| need.server.as_ref()).map(std::slice::from_ref);
        let takes_prereleases = self.installer.takes_prereleases || needs.iter().any(|need| need.range.is_exact());
        let mut published = Vec::new();
        let servers: &[_] =
            if self.installer.is_offline { &[] } else { named.unwrap_or(&self.installer.with.servers.chosen) };
        for server in servers {
            let all =
                self.versions.get(format!("{name} {}", server.client.url), || server.collection_versions(name))?;
            published.extend(all.into_iter().map(|version| (version, Some(server.clone()))));
        }
        published.retain(|(version, _)| versions::parse(version).is_some());
        let is_stable =
            |(version, _): &AvailableVersion| versions::parse(version).is_some_and(|parsed| parsed.pre.is_empty());
        if !takes_prereleases && published.iter().any(is_stable) {
            published.retain(is_stable);
        }
        published.retain(|(version, _)| needs.iter().all(|need| need.range.accepts(version)));
        let mut offers = Vec::from_iter(installed.into_iter().chain(published));
        offers.sort_by_cached_key(|(version, _)| Reverse(versions::parse(version)));
        offers.dedup_by(|later, first| later.0 == first.0);
        Ok(offers)
    }

    fn release(&self, name: &str, version: &str, server: Rc<GalaxyServer>) -> Result<Candidate> {
        self.releases.get(format!("{name} {version} {}", server.client.url), || {
            let release = server.collection_release(name, version)?;
            let manifest = CollectionManifest::new(
                name.into(),
                version.into(),
                &release["metadata"],
                &release["requires_ansible"],
            );
            Ok(Candidate { manifest, place: CandidateSource::Server { server, release: release.into() } })
        })
    }
}
