//! Finds and installs collections.

mod manifest;
mod resolve;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use base::config::paths::children;
use base::config::settings::tools::COLLECTIONS_ON_ANSIBLE_VERSION_MISMATCH;
use base::diagnostic::{Context, Diagnostic, Result, warn};
use base::yaml::SideFile;
pub use manifest::{Manifest, is_collection};
use protocol::Json;
use resolve::Resolver;

use super::api::Server;
use super::requirements::{Collection, Source, is_plain_name};
use super::{Installer, Workbench, archive, git, shown, tree};
use crate::galaxy::names::is_collection_name;

/// The collections in an `ansible_collections` folder, under the names that their places give them.
/// `report` hears of each manifest that cannot be read.
pub fn collections_in(root: &Path, report: fn(Diagnostic)) -> Vec<Manifest> {
    let read = |folder: PathBuf| {
        let name = folder.strip_prefix(root).ok()?.to_str()?.replace('/', ".");
        (is_collection_name(&name) && folder.is_dir() && !name.ends_with("__pycache__")).then_some(())?;
        let manifest = Manifest::read(&folder).map_err(report).unwrap_or_default();
        Some(Manifest { name, ..manifest })
    };
    children(root).iter().flat_map(|namespace| children(namespace)).filter_map(read).collect()
}

/// One version of a collection, and where it is to be had.
#[derive(Clone)]
struct Candidate {
    manifest: Manifest,
    place: Place,
}

#[derive(Clone)]
enum Place {
    Installed,
    /// On the workbench. `source` is the folder that it was built from.
    Ready {
        folder: PathBuf,
        source: Option<PathBuf>,
    },
    Server {
        server: Rc<Server>,
        release: Rc<Json>,
    },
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
}

impl CollectionInstaller<'_> {
    /// Nothing is put in place before everything has been fetched and checked.
    pub fn install(&self, wanted: &[Collection]) -> Result<()> {
        let (say, bench) = (self.with.say, Workbench::within(&self.root));
        say("Starting galaxy collection install process");
        let resolver = Resolver::new(self, &bench);
        let needs = resolver.needs(wanted.iter().map(|collection| &collection.source), None)?;
        let from_git = wanted.iter().any(|collection| matches!(collection.source, Source::Git { .. }));
        if !self.with.force && !self.upgrades && !from_git && resolver.are_installed(&needs) {
            say(
                "Nothing to do. All requested collections are already installed. If you want to reinstall them, consider using `--force`.",
            );
            return Ok(());
        }
        say("Process install dependency map");
        let chosen = resolver.resolve(needs)?;
        say("Starting collection install process");
        let mut prepared = Vec::new();
        for candidate in chosen {
            match self
                .prepare(&candidate, &bench)
                .context(|| format!("Failed to install collection {}", candidate.manifest))
            {
                Ok(folder) => prepared.push((candidate, folder)),
                Err(error) if self.with.ignore_errors => warn(error),
                Err(error) => return Err(error.note("No collection was installed.", None)),
            }
        }
        for (candidate, folder) in prepared {
            match folder {
                Some(folder) => self.put_in_place(&candidate, &folder, &bench)?,
                None => say(&format!("'{}' is already installed, skipping.", candidate.manifest)),
            }
        }
        Ok(())
    }

    fn target(&self, manifest: &Manifest) -> PathBuf {
        self.root.join(manifest.name.replace('.', "/"))
    }

    fn accepts_core(&self, manifest: &Manifest) -> bool {
        self.with.config.text(&COLLECTIONS_ON_ANSIBLE_VERSION_MISMATCH) == Some("ignore") || manifest.suits_core()
    }

    /// The collections at a source that is not a server.
    fn fetch(&self, source: &Source, bench: &Workbench) -> Result<Vec<Candidate>> {
        let ready = |folder: PathBuf, source| {
            Ok(Candidate { manifest: manifest::verify(&folder)?, place: Place::Ready { folder, source } })
        };
        let (folder, is_own) = match source {
            Source::Galaxy { .. } => return Ok(Vec::new()),
            Source::Archive(source, _) => {
                let candidate = self.with.unpack(source, bench).and_then(|folder| ready(folder, None));
                return Ok(vec![candidate.context(|| format!("Unable to install {}", shown(source)))?]);
            }
            Source::Folder(folder, _) => (folder.clone(), true),
            Source::Git { url, folder, version } => {
                let checkout = git::check_out(url, version.as_deref(), self.with.servers.verify_certificates(), bench)?;
                let within = checkout.join(folder).canonicalize().ok();
                let within = within.filter(|within| checkout.canonicalize().is_ok_and(|top| within.starts_with(top)));
                let missing = || Diagnostic::new(format!("{} has no folder '{folder}'.", shown(url)));
                (within.filter(|_| folder.is_empty() || is_plain_name(folder)).ok_or_else(missing)?, false)
            }
        };
        let mut folders = if is_collection(&folder) { vec![folder.clone()] } else { children(&folder) };
        folders.retain(|folder| is_collection(folder) && (is_own || !folder.is_symlink()));
        if folders.is_empty() {
            let place = if let Source::Git { url, .. } = source { shown(url) } else { folder.display().to_string() };
            return Err(Diagnostic::new(format!("There is no collection in {place}."))
                .hint("A collection has a galaxy.yml or a MANIFEST.json, at the top or one folder down."));
        }
        folders.into_iter().map(|folder| ready(manifest::build(&folder, is_own, bench)?, Some(folder))).collect()
    }

    /// The folder to put in place, unless it is installed.
    fn prepare(&self, Candidate { manifest, place }: &Candidate, bench: &Workbench) -> Result<Option<PathBuf>> {
        let (server, release) = match place {
            Place::Installed => return Ok(None),
            Place::Ready { folder, source } => {
                source.iter().try_for_each(|source| tree::refuse_own_source(source, &self.target(manifest)))?;
                return Ok(Some(folder.clone()));
            }
            Place::Server { server, release } => (server, release),
        };
        let url = release["download_url"].as_str().ok_or_else(|| Diagnostic::new("The server names no download."))?;
        let (url, file) = (server.absolute(url)?, bench.fresh()?);
        (self.with.say)(&format!("Downloading {} to {}", shown(&url), file.display()));
        server.client.download(&url, &file, self.with.size_limit())?;
        if release["artifact"]["sha256"]
            .as_str()
            .is_some_and(|sum| manifest::checksum(&file).ok().as_deref() != Some(sum))
        {
            return Err(Diagnostic::new("The download does not have the checksum that the server states."));
        }
        let folder = archive::unpack(&file, bench, self.with.size_limit())?;
        match manifest::verify(&folder)? {
            found if found.name == manifest.name && found.version == manifest.version => Ok(Some(folder)),
            found => Err(Diagnostic::new(format!("The download holds {found}."))),
        }
    }

    fn put_in_place(&self, Candidate { manifest, place }: &Candidate, folder: &Path, bench: &Workbench) -> Result<()> {
        let (say, target) = (self.with.say, self.target(manifest));
        say(&format!("Installing '{manifest}' to '{}'", target.display()));
        tree::place(folder, &target, bench)?;
        for stale in children(&self.root) {
            let name = stale.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with(&format!("{}-", manifest.name)) && name.ends_with(".info") {
                std::fs::remove_dir_all(&stale).context(|| format!("Unable to remove '{}'", stale.display()))?;
            }
        }
        match place {
            Place::Server { server, release } => self.record_origin(manifest, server, release, bench)?,
            Place::Ready { source: Some(_), .. } => {
                say(&format!("Created collection for {manifest} at {}", target.display()))
            }
            _ => {}
        }
        say(&format!("{manifest} was installed successfully"));
        Ok(())
    }

    /// `ansible-galaxy collection verify` reads this.
    fn record_origin(&self, manifest: &Manifest, server: &Server, release: &Json, bench: &Workbench) -> Result<()> {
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
        let folder = bench.fresh_folder()?;
        SideFile::write(&folder.join("GALAXY.yml"), &record)?;
        tree::place(&folder, &self.root.join(format!("{}-{}.info", manifest.name, manifest.version)), bench)
    }
}
