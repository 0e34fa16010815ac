//! Finds and installs collections.

mod manifest;
mod packing;
mod resolve;
mod signatures;
mod verify;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use base::config::paths::children;
use base::config::settings::tools::COLLECTIONS_ON_ANSIBLE_VERSION_MISMATCH;
use base::diagnostic::{Context, Diagnostic, Result, warn};
use base::yaml::SideFile;
pub use manifest::{CollectionManifest, is_collection};
pub use packing::build;
use protocol::Json;
use resolve::Resolver;
pub use signatures::{FAULTS, SignaturePolicy};

use super::api::GalaxyServer;
use super::lock::{self, Pin};
use super::requirements::{CollectionRequirement, CollectionSource, is_plain_name};
use super::{Installer, StagingDir, archive, shown, tree};
use crate::galaxy::names::is_collection_name;

/// The collections in an `ansible_collections` folder, under the names that their places give them.
/// `report` hears of each manifest that cannot be read.
pub fn collections_in(root: &Path, report: fn(Diagnostic)) -> Vec<CollectionManifest> {
    let read = |folder: PathBuf| {
        let name = folder.strip_prefix(root).ok()?.to_str()?.replace('/', ".");
        (is_collection_name(&name) && folder.is_dir() && !name.ends_with("__pycache__")).then_some(())?;
        let manifest = CollectionManifest::read(&folder).map_err(report).unwrap_or_default();
        Some(CollectionManifest { name, ..manifest })
    };
    children(root).iter().flat_map(|namespace| children(namespace)).filter_map(read).collect()
}

/// One version of a collection, and where it is to be had.
#[derive(Clone)]
struct Candidate {
    manifest: CollectionManifest,
    place: CandidateSource,
}

#[derive(Clone)]
enum CandidateSource {
    Installed,
    Ready(Fetched),
    Server { server: Rc<GalaxyServer>, release: Rc<Json> },
}

/// A collection in the staging folder.
#[derive(Clone, Default)]
struct Fetched {
    folder: PathBuf,
    /// What it was unpacked from, or else built from.
    archive: Option<PathBuf>,
    source: Option<PathBuf>,
    /// Whether that is a folder of the user's.
    is_own: bool,
}

pub struct CollectionInstaller<'a> {
    pub with: &'a Installer<'a>,
    /// The `ansible_collections` folder to install in.
    pub root: PathBuf,
    /// Where a collection counts as installed, best first.
    pub search_roots: Vec<PathBuf>,
    pub upgrades: bool,
    pub takes_prereleases: bool,
    pub is_offline: bool,
    pub signatures: SignaturePolicy,
}

impl<'a> CollectionInstaller<'a> {
    pub fn new(with: &'a Installer<'a>, root: PathBuf, signatures: SignaturePolicy) -> Self {
        Self {
            with,
            root,
            search_roots: Vec::new(),
            upgrades: false,
            takes_prereleases: false,
            is_offline: false,
            signatures,
        }
    }

    /// Nothing is put in place before everything has been fetched and checked.
    pub fn install(&self, wanted: &[CollectionRequirement]) -> Result<()> {
        let (say, staging) = (self.with.say, StagingDir::within(&self.root));
        say("Starting galaxy collection install process");
        let resolver = Resolver::new(self, &staging);
        let needs = resolver.needs_of(wanted)?;
        let from_git = wanted.iter().any(|collection| matches!(collection.source, CollectionSource::Git { .. }));
        let looks_anew = self.with.force || self.upgrades || from_git || self.with.lock.is_some();
        if !looks_anew && resolver.are_installed(&needs) {
            say(
                "Nothing to do. All requested collections are already installed. If you want to reinstall them, consider using `--force`.",
            );
            return Ok(());
        }
        say("Process install dependency map");
        let chosen = resolver.resolve(needs)?;
        say("Starting collection install process");
        let mut prepared = Vec::new();
        for (candidate, signatures) in chosen {
            let manifest = &candidate.manifest;
            let fetched = self.prepare(&candidate, &signatures, &staging);
            let folder = fetched.and_then(|it| it.map_or(Ok(None), |it| self.replacement(manifest, it)));
            match folder.context(|| format!("Failed to install collection {manifest}")) {
                Ok(folder) => prepared.push((candidate, folder)),
                Err(error) if self.with.ignore_errors => warn(error),
                Err(error) => return Err(error.note("No collection was installed.", None)),
            }
        }
        for (candidate, folder) in prepared {
            match folder {
                Some(folder) => self.put_in_place(&candidate, &folder, &staging)?,
                None => say(&format!("'{}' is already installed, skipping.", candidate.manifest)),
            }
        }
        Ok(())
    }

    fn target(&self, manifest: &CollectionManifest) -> PathBuf {
        self.root.join(manifest.name.replace('.', "/"))
    }

    fn accepts_core(&self, manifest: &CollectionManifest) -> bool {
        self.with.config.text(&COLLECTIONS_ON_ANSIBLE_VERSION_MISMATCH) == Some("ignore") || manifest.suits_core()
    }

    /// The collections at a source that is not a server.
    fn fetch(&self, source: &CollectionSource, staging: &StagingDir) -> Result<Vec<Candidate>> {
        let ready =
            |it: Fetched| Ok(Candidate { manifest: manifest::verify(&it.folder)?, place: CandidateSource::Ready(it) });
        let (folder, is_own) = match source {
            CollectionSource::Galaxy { .. } => return Ok(Vec::new()),
            CollectionSource::Archive(source, _) => {
                let candidate = self.with.obtain(source, staging).and_then(|file| ready(self.unpack(file, staging)?));
                return Ok(vec![candidate.context(|| format!("Unable to install {}", shown(source)))?]);
            }
            CollectionSource::Folder(folder, _) => (folder.clone(), true),
            CollectionSource::Git { url, folder, version } => {
                let checkout = self.with.check_out(url, version.as_deref(), staging)?;
                let within = checkout.join(folder).canonicalize().ok();
                let within = within.filter(|within| checkout.canonicalize().is_ok_and(|top| within.starts_with(top)));
                let missing = || Diagnostic::new(format!("{} has no folder '{folder}'.", shown(url)));
                if !folder.is_empty() && !is_plain_name(folder) {
                    return Err(missing());
                }
                (within.ok_or_else(missing)?, false)
            }
        };
        let mut folders = if is_collection(&folder) { vec![folder.clone()] } else { children(&folder) };
        folders.retain(|folder| is_collection(folder) && (is_own || !folder.is_symlink()));
        if folders.is_empty() {
            let place =
                if let CollectionSource::Git { url, .. } = source { shown(url) } else { folder.display().to_string() };
            return Err(Diagnostic::new(format!("There is no collection in {place}."))
                .hint("A collection has a galaxy.yml or a MANIFEST.json, at the top or one folder down."));
        }
        let built = |source: PathBuf| {
            ready(Fetched {
                folder: manifest::build(&source, is_own, staging)?,
                archive: None,
                source: Some(source),
                is_own,
            })
        };
        folders.into_iter().map(built).collect()
    }

    fn unpack(&self, file: PathBuf, staging: &StagingDir) -> Result<Fetched> {
        let folder = archive::unpack(&file, staging, self.with.size_limit())?;
        Ok(Fetched { folder, archive: Some(file), ..Fetched::default() })
    }

    /// Gets a collection unless it is installed, and holds it to its signatures and to the lock.
    fn prepare(&self, candidate: &Candidate, signatures: &[String], staging: &StagingDir) -> Result<Option<Fetched>> {
        let manifest = &candidate.manifest;
        let (fetched, published) = match &candidate.place {
            CandidateSource::Installed => return Ok(None),
            CandidateSource::Ready(fetched) => (fetched.clone(), None),
            CandidateSource::Server { server, release } => {
                (self.download_release(manifest, server, release, staging)?, Some(signatures::of_release(release)))
            }
        };
        // As in Ansible, a file or a repository needs no signature unless one is named for it.
        if published.is_some() || !signatures.is_empty() {
            let published = published.unwrap_or_default();
            self.signatures.check((manifest, &fetched.folder), signatures, &published, self.with, staging)?;
        }
        if let Some(lock) = self.with.lock {
            let sha256 = (!fetched.is_own).then(|| lock::checksum(&fetched.folder)).transpose()?;
            lock.admit(&manifest.name, Pin { version: Some(manifest.version.clone()), sha256 })?;
        }
        Ok(Some(fetched))
    }

    /// The folder to put in place, unless a lock finds the same there already.
    fn replacement(&self, manifest: &CollectionManifest, fetched: Fetched) -> Result<Option<PathBuf>> {
        let target = self.target(manifest);
        if let Some(source) = &fetched.source {
            tree::refuse_own_source(source, &target)?;
        }
        if self.with.lock.is_some() && !self.with.force && target.exists() {
            if lock::is_installed(&target, &lock::checksum(&fetched.folder)?) {
                return Ok(None);
            } else if !manifest::modified_files(&target).is_ok_and(|files| files.is_empty()) {
                return Err(lock::edited(&target));
            }
        }
        Ok(Some(fetched.folder))
    }

    fn download_release(
        &self,
        manifest: &CollectionManifest,
        server: &GalaxyServer,
        release: &Json,
        staging: &StagingDir,
    ) -> Result<Fetched> {
        let url = release["download_url"].as_str().ok_or_else(|| Diagnostic::new("The server names no download."))?;
        let (url, file) = (server.absolute(url)?, staging.fresh()?);
        (self.with.say)(&format!("Downloading {} to {}", shown(&url), file.display()));
        server.client.download(&url, &file, self.with.size_limit())?;
        if release["artifact"]["sha256"].as_str().is_some_and(|sum| tree::checksum(&file).ok().as_deref() != Some(sum))
        {
            return Err(Diagnostic::new("The download does not have the checksum that the server states."));
        }
        let fetched = self.unpack(file, staging)?;
        match manifest::verify(&fetched.folder)? {
            found if found.name == manifest.name && found.version == manifest.version => Ok(fetched),
            found => Err(Diagnostic::new(format!("The download holds {found}."))),
        }
    }

    fn put_in_place(
        &self,
        Candidate { manifest, place }: &Candidate,
        folder: &Path,
        staging: &StagingDir,
    ) -> Result<()> {
        let (say, target) = (self.with.say, self.target(manifest));
        say(&format!("Installing '{manifest}' to '{}'", target.display()));
        tree::place(folder, &target, staging)?;
        for stale in children(&self.root) {
            let name = stale.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with(&format!("{}-", manifest.name)) && name.ends_with(".info") {
                std::fs::remove_dir_all(&stale).context(|| format!("Unable to remove '{}'", stale.display()))?;
            }
        }
        match place {
            CandidateSource::Server { server, release } => self.record_origin(manifest, server, release, staging)?,
            CandidateSource::Ready(Fetched { source: Some(_), .. }) => {
                say(&format!("Created collection for {manifest} at {}", target.display()))
            }
            _ => {}
        }
        say(&format!("{manifest} was installed successfully"));
        Ok(())
    }

    /// `ansible-galaxy collection verify` reads this.
    fn record_origin(
        &self,
        manifest: &CollectionManifest,
        server: &GalaxyServer,
        release: &Json,
        staging: &StagingDir,
    ) -> Result<()> {
        let (namespace, name) = manifest.name.split_once('.').unwrap_or_default();
        let link = |key: &str| shown(release[key].as_str().unwrap_or_default());
        let record = serde_json::json!({
            "download_url": link("download_url"),
            "format_version": "1.0.0",
            "name": name,
            "namespace": namespace,
            "server": server.api_url(),
            "signatures": release["signatures"].as_array().cloned().unwrap_or_default(),
            "version": manifest.version,
            "version_url": link("href"),
        });
        let folder = staging.fresh_folder()?;
        SideFile::write(&folder.join("GALAXY.yml"), &record)?;
        tree::place(&folder, &self.root.join(format!("{}-{}.info", manifest.name, manifest.version)), staging)
    }
}
