//! The lock file beside requirements.yml: what was installed from it, so that later installs get the same bytes.
//!
//! A checksum is of the files as they are installed, since servers pack the same files differently over time.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use base::diagnostic::{Context, Diagnostic, DiagnosticKind, Result};
use base::yaml::SideFile;
use protocol::Json;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{StagingDir, names, shown, tree};

const FORMAT: u32 = 1;
const UPDATE: &str = "If that is meant, 'errand galaxy install -r FILE --lock' writes the lock file anew.";

#[derive(Clone, Copy)]
pub enum Section {
    Roles,
    Collections,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LockFile {
    format: u32,
    roles: Pins,
    collections: Pins,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Pins {
    /// What the requirements file said.
    requested: Vec<String>,
    /// By repository and the version that was asked of it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    commits: BTreeMap<String, String>,
    installed: BTreeMap<String, Pin>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pin {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// `None` for a folder of the user's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
}

/// One section of the file, which is either followed or being made.
pub struct Lock {
    path: PathBuf,
    section: Section,
    pins: RefCell<Pins>,
    is_new: bool,
}

impl LockFile {
    fn read(path: &Path) -> Result<Self> {
        let data = SideFile::read(path).map_err(|error| error.with_kind(DiagnosticKind::General))?.data;
        if data["format"] != FORMAT {
            return Err(Diagnostic::new(format!("It is not of format {FORMAT}, which this errand knows.")));
        }
        serde_json::from_value(data).map_err(|error| Diagnostic::new(error.to_string()))
    }

    fn section(&mut self, section: Section) -> &mut Pins {
        match section {
            Section::Roles => &mut self.roles,
            Section::Collections => &mut self.collections,
        }
    }
}

impl Lock {
    /// `None` if there is no lock file, and none is to be made.
    pub fn open(
        requirements: &Path,
        section: Section,
        mut requested: Vec<String>,
        is_new: bool,
    ) -> Result<Option<Self>> {
        let path = requirements.with_extension("lock");
        requested.sort();
        let pins = match () {
            () if is_new => Pins { requested, ..Pins::default() },
            () if !path.exists() => return Ok(None),
            () => {
                let file = LockFile::read(&path).context(|| format!("Unable to follow {}", path.display()));
                let pins = std::mem::take(file.map_err(|error| error.hint(UPDATE))?.section(section));
                let only_in = |one: &[String], other: &[String]| one.iter().find(|it| !other.contains(it)).cloned();
                if let Some(line) = only_in(&requested, &pins.requested).or(only_in(&pins.requested, &requested)) {
                    let (requirements, path) = (requirements.display(), path.display());
                    return Err(Diagnostic::new(format!("{requirements} and {path} differ in '{line}'.")).hint(UPDATE));
                }
                pins
            }
        };
        Ok(Some(Self { path, section, pins: pins.into(), is_new }))
    }

    /// `None` while the lock is being made.
    pub fn pin(&self, name: &str) -> Result<Option<Pin>> {
        let pin = || self.pins.borrow().installed.get(name).cloned().ok_or_else(|| self.lacks(name));
        (!self.is_new).then(pin).transpose()
    }

    /// By name.
    pub fn checksums(&self) -> Vec<(String, String)> {
        self.pins
            .borrow()
            .installed
            .iter()
            .filter_map(|(name, pin)| Some((name.clone(), pin.sha256.clone()?)))
            .collect()
    }

    pub fn commit(&self, url: &str, version: Option<&str>) -> Result<Option<String>> {
        let key = commit_key(url, version);
        let commit = self.pins.borrow().commits.get(&key).cloned();
        if commit.is_none() && !self.is_new { Err(self.lacks(&key)) } else { Ok(commit) }
    }

    pub fn note_commit(&self, url: &str, version: Option<&str>, commit: String) {
        self.pins.borrow_mut().commits.insert(commit_key(url, version), commit);
    }

    /// Enters what has been fetched, or refuses it if the file says otherwise.
    pub fn admit(&self, name: &str, found: Pin) -> Result<()> {
        match self.pin(name)? {
            None => _ = self.pins.borrow_mut().installed.insert(name.into(), found),
            Some(pin) if pin.sha256 == found.sha256 => {}
            Some(Pin { sha256, .. }) => {
                let [found, locked] = [found.sha256, sha256].map(|sum| sum.unwrap_or("none".into()));
                let error = format!("Its checksum is {found}, but {} has {locked}.", self.path.display());
                return Err(Diagnostic::new(error)
                    .note("Its source has changed since it was locked.", None)
                    .hint(UPDATE));
            }
        }
        Ok(())
    }

    /// Writes a lock that has been made. The file's other section stays as it is.
    pub fn save(&self, say: &dyn Fn(&str)) -> Result<()> {
        if !self.is_new {
            return Ok(());
        }
        let mut file = LockFile { format: FORMAT, ..LockFile::read(&self.path).unwrap_or_default() };
        *file.section(self.section) = self.pins.take();
        let staging = StagingDir::within(&self.path.with_file_name(""));
        let ready = staging.fresh()?;
        SideFile::write(&ready, &serde_json::to_value(file).unwrap_or(Json::Null))?;
        std::fs::rename(ready, &self.path).context(|| format!("Unable to write '{}'", self.path.display()))?;
        let section = if matches!(self.section, Section::Roles) { "roles" } else { "collections" };
        say(&format!("Locked the {section} in {}", self.path.display()));
        Ok(())
    }

    fn lacks(&self, name: &str) -> Diagnostic {
        Diagnostic::new(format!("{name} is not in {}.", self.path.display())).hint(UPDATE)
    }
}

fn commit_key(url: &str, version: Option<&str>) -> String {
    format!("{},{}", shown(url), version.unwrap_or("HEAD"))
}

/// Of the names, contents and execute bits of a folder's files, and where its links lead.
pub fn checksum(folder: &Path) -> Result<String> {
    checksum_of(folder, &|_| true)
}

/// Whether an installed folder has this checksum, but for what Python has compiled there.
pub fn is_installed(folder: &Path, sum: &str) -> bool {
    let without_compiled = || checksum_of(folder, &|path| !path.ends_with("__pycache__"));
    checksum(folder).is_ok_and(|found| found == sum) || without_compiled().is_ok_and(|found| found == sum)
}

pub fn edited(target: &Path) -> Diagnostic {
    Diagnostic::new(format!("{} differs from what is locked, and may have been edited there.", target.display()))
        .note("--force replaces it.", None)
}

fn checksum_of(folder: &Path, keep: &dyn Fn(&Path) -> bool) -> Result<String> {
    let mut hash = Sha256::new();
    for (path, metadata) in tree::walk(folder, &|path| path != ".git" && path != names::ROLE_RECORD && keep(path))? {
        let whole = folder.join(&path);
        let (kind, content) = match () {
            () if metadata.is_dir() => continue,
            () if metadata.is_symlink() => (b'l', whole.read_link()?.as_os_str().as_bytes().to_vec()),
            () if metadata.permissions().mode() & 0o100 != 0 => (b'x', tree::checksum(&whole)?.into_bytes()),
            () => (b'f', tree::checksum(&whole)?.into_bytes()),
        };
        hash.update([&[kind], path.as_os_str().as_bytes(), b"\0", &content, b"\0"].concat());
    }
    Ok(hex::encode(hash.finalize()))
}
