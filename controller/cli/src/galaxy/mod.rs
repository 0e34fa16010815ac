//! Installs roles and collections from git, archives, folders and Galaxy servers.
//!
//! Everything is fetched, unpacked and checked in a staging folder on the target's file system, and then renamed into
//! place. So a failure leaves no half-installed role or collection.

mod api;
mod archive;
pub mod collections;
mod git;
mod http;
pub mod lock;
pub mod names;
pub mod requirements;
pub mod roles;
pub mod skeleton;
mod tree;

use std::cell::{Cell, OnceCell};
use std::path::{Path, PathBuf};

pub use api::GalaxyServers;
use base::config::Config;
use base::config::settings::tools::GALAXY_SIZE_LIMIT;
use base::diagnostic::{Context, DiagnosticKind, Result};
use base::scratch::Scratch;
use base::value::Value;
use base::vault::Vault;
pub use http::Access;
use lock::{Lock, Pin};

/// What installing roles and collections have in common.
#[derive(Clone, Copy)]
pub struct Installer<'a> {
    pub config: &'a Config,
    pub servers: &'a GalaxyServers,
    pub force: bool,
    pub force_dependencies: bool,
    pub no_dependencies: bool,
    pub ignore_errors: bool,
    pub lock: Option<&'a Lock>,
    /// Prints a line of progress.
    pub say: &'a dyn Fn(&str),
}

impl<'a> Installer<'a> {
    /// One that fetches everything, whatever is installed.
    pub fn fetching(config: &'a Config, servers: &'a GalaxyServers, say: &'a dyn Fn(&str)) -> Self {
        let (force, force_dependencies, no_dependencies, ignore_errors) = (true, true, false, false);
        Self { config, servers, force, force_dependencies, no_dependencies, ignore_errors, lock: None, say }
    }

    /// `None` unless a lock file is followed.
    fn pin(&self, name: &str) -> Result<Option<Pin>> {
        self.lock.map_or(Ok(None), |lock| lock.pin(name))
    }

    /// A new working tree, at the commit that is locked if one is.
    fn check_out(&self, url: &str, version: Option<&str>, staging: &StagingDir) -> Result<PathBuf> {
        let locked = self.lock.map_or(Ok(None), |lock| lock.commit(url, version))?;
        let folder = git::check_out(url, locked.as_deref().or(version), self.servers.verify_certificates(), staging)?;
        if let Some(lock) = self.lock {
            lock.note_commit(url, version, git::commit(&folder)?);
        }
        Ok(folder)
    }

    /// In bytes.
    fn size_limit(&self) -> u64 {
        self.config.integer(&GALAXY_SIZE_LIMIT).unwrap_or(0).clamp(0, 1 << 30).unsigned_abs() << 20
    }

    /// A file, or one with what a URL gives.
    fn obtain(&self, source: &str, staging: &StagingDir) -> Result<PathBuf> {
        if let Some(path) = local_path(source) {
            path.metadata().context(|| format!("Unable to read '{}'", path.display()))?;
            return Ok(path);
        }
        let file = staging.fresh()?;
        self.servers.download(source, &file, self.size_limit())?;
        Ok(file)
    }
}

fn once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}

/// YAML that is wrong is no fault of a playbook here, and so has the general exit code.
fn load_yaml(path: &Path) -> Result<Value> {
    base::yaml::load_file(path, &Vault::default()).map_err(|error| error.with_kind(DiagnosticKind::General))
}

fn is_web_address(source: &str) -> bool {
    source.starts_with("http://") || source.starts_with("https://")
}

fn local_path(source: &str) -> Option<PathBuf> {
    match source.strip_prefix("file://") {
        Some(path) => Some(pycompat::url::unquote(path).into()),
        None => (!source.contains("://")).then(|| base::config::paths::expand(source)),
    }
}

/// An address without the password or token in it.
fn shown(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://").filter(|(scheme, _)| scheme.contains("http")) else {
        return address.into();
    };
    let credentials = rest.split('/').next().and_then(|authority| authority.rfind('@'));
    credentials.map_or_else(|| address.into(), |end| format!("{scheme}://********{}", &rest[end..]))
}

/// A temporary folder in which things are prepared, on the file system that they are bound for. It is made when first
/// needed.
struct StagingDir {
    parent: PathBuf,
    folder: OnceCell<Scratch>,
    count: Cell<usize>,
}

impl StagingDir {
    fn within(parent: &Path) -> Self {
        Self { parent: parent.into(), folder: OnceCell::new(), count: Cell::new(0) }
    }

    /// A path at which there is nothing yet.
    fn fresh(&self) -> Result<PathBuf> {
        let folder = once(&self.folder, || {
            let made = std::fs::create_dir_all(&self.parent).and_then(|()| Scratch::within(&self.parent));
            made.context(|| format!("Unable to write in '{}'", self.parent.display()))
        })?;
        Ok(folder.path().join(self.count.replace(self.count.get() + 1).to_string()))
    }

    fn fresh_folder(&self) -> Result<PathBuf> {
        let path = self.fresh()?;
        std::fs::create_dir(&path)?;
        Ok(path)
    }
}
