//! Installs, finds and removes roles.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use base::config::paths::children;
use base::diagnostic::{Context, Diagnostic, Result, warn};
use base::yaml::SideFile;

use super::lock::{self, Pin};
use super::names::ROLE_RECORD as RECORD;
use super::requirements::{RoleRequirement, is_plain_name, list_of};
use super::{Installer, StagingDir, archive, git, is_web_address, load_yaml, local_path, shown, tree};

fn meta_file(role: &Path, name: &str) -> Option<PathBuf> {
    ["yml", "yaml"].into_iter().map(|ending| role.join(format!("meta/{name}.{ending}"))).find(|path| path.is_file())
}

pub fn is_role(folder: &Path) -> bool {
    meta_file(folder, "main").is_some()
}

pub fn roles_in(folder: &Path) -> Vec<PathBuf> {
    children(folder).into_iter().filter(|path| is_role(path)).collect()
}

/// `None` unless it was installed, and empty if that was without a version.
pub fn installed_version(role: &Path) -> Option<String> {
    let record = SideFile::read(&role.join(RECORD)).ok()?.data;
    Some(record.get("version").filter(|version| !version.is_null()).map(pycompat::json::to_str).unwrap_or_default())
}

/// False if there is no such role.
pub fn remove(name: &str, folder: &Path) -> Result<bool> {
    let role = folder.join(name);
    if !is_plain_name(name) || !is_role(&role) {
        return Ok(false);
    }
    let staging = StagingDir::within(folder);
    std::fs::rename(&role, staging.fresh()?).context(|| format!("Failed to remove role {name}"))?;
    Ok(true)
}

impl fmt::Display for RoleRequirement {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)?;
        match &self.version {
            Some(version) => write!(formatter, " ({version})"),
            None => Ok(()),
        }
    }
}

impl RoleRequirement {
    fn wants(&self, version: &str) -> bool {
        self.version.as_deref().unwrap_or_default() == version
    }

    fn wanted(&self) -> &str {
        self.version.as_deref().unwrap_or("unspecified")
    }
}

pub struct RoleInstaller<'a> {
    pub with: &'a Installer<'a>,
    pub folder: PathBuf,
    /// Whether a role from git keeps its `.git`.
    pub keeps_repository: bool,
}

impl RoleInstaller<'_> {
    pub fn install(&self, wanted: &[RoleRequirement]) -> Result<()> {
        let say = self.with.say;
        say("Starting galaxy role install process");
        let (mut queue, mut next) = (wanted.to_vec(), 0);
        while let Some(role) = queue.get(next).cloned() {
            next += 1;
            match installed_version(&self.folder.join(&role.name)) {
                _ if self.with.lock.is_some() => {}
                Some(old) if self.with.force => {
                    say(&format!("- changing role {} from {old} to {}", role.name, role.wanted()))
                }
                Some(old) if role.wants(&old) => {
                    say(&format!("- {role} is already installed, skipping."));
                    continue;
                }
                Some(old) => {
                    let (name, new) = (&role.name, role.wanted());
                    warn(Diagnostic::new(format!(
                        "- {name} ({old}) is already installed - use --force to change version to {new}"
                    )));
                    continue;
                }
                None => {}
            }
            match self.install_one(&role).context(|| format!("{} was NOT installed successfully", role.name)) {
                Ok(dependencies) => self.enqueue(dependencies, &role, &mut queue),
                Err(error) if self.with.ignore_errors => warn(error),
                Err(error) if self.with.lock.is_some() => return Err(error),
                Err(error) => {
                    return Err(error.hint("With --ignore-errors, the other roles are installed all the same."));
                }
            }
        }
        Ok(())
    }

    fn enqueue(&self, dependencies: Vec<RoleRequirement>, parent: &RoleRequirement, queue: &mut Vec<RoleRequirement>) {
        let (say, mut queued) = (self.with.say, queue.iter().map(|role| role.name.clone()).collect::<HashSet<_>>());
        for role in dependencies {
            let (name, is_new) = (&role.name, queued.insert(role.name.clone()));
            match installed_version(&self.folder.join(name)) {
                _ if self.with.lock.is_some() => queue.extend(is_new.then_some(role)),
                None if is_new => {
                    say(&format!("- adding dependency: {role}"));
                    queue.push(role);
                }
                None => say(&format!("- dependency {name} already pending installation.")),
                Some(old) if self.with.force_dependencies && is_new => {
                    if !role.wants(&old) {
                        say(&format!("- changing dependent role {name} from {old} to {}", role.wanted()));
                    }
                    queue.push(role);
                }
                Some(old) if role.wants(&old) => say(&format!("- dependency {name} is already installed, skipping.")),
                Some(old) => warn(Diagnostic::new(format!(
                    "- dependency {role} from role {} differs from already installed version ({old}), skipping",
                    parent.name
                ))),
            }
        }
    }

    /// Gives the roles that it depends on.
    fn install_one(&self, role: &RoleRequirement) -> Result<Vec<RoleRequirement>> {
        let (target, staging) = (self.folder.join(&role.name), StagingDir::within(&self.folder));
        if !is_plain_name(&role.name) {
            return Err(Diagnostic::new("Its name leads out of the roles' folder.").hint("Give it a plain 'name'."));
        } else if target.exists() && !is_role(&target) {
            let error = Diagnostic::new(format!("{} is there, and holds no role.", target.display()));
            return Err(error.hint("Remove it yourself, if the role is to go there."));
        } else if target.exists() && !self.with.force && installed_version(&target).is_none() {
            let error = Diagnostic::new(format!("{} has a role that was not installed there.", target.display()));
            return Err(error.hint("--force replaces it."));
        }
        let pin = self.with.pin(&role.name)?.unwrap_or_default();
        if !self.with.force && pin.sha256.as_ref().is_some_and(|sum| lock::is_installed(&target, sum)) {
            (self.with.say)(&format!("- {role} is already installed, skipping."));
            return if self.with.no_dependencies { Ok(Vec::new()) } else { dependencies(&target) };
        }
        let (fetched, version) = self.fetch(role, pin.version.as_deref(), &target, &staging)?;
        let mut folders = vec![fetched.clone()];
        folders.extend(
            tree::walk(&fetched, &|_| true)?
                .into_iter()
                .filter(|(_, metadata)| metadata.is_dir())
                .map(|(path, _)| fetched.join(path)),
        );
        let root =
            folders.into_iter().filter(|folder| is_role(folder)).min_by_key(|folder| folder.components().count());
        let root = root.ok_or_else(|| Diagnostic::new("this role does not appear to have a meta/main.yml file."))?;
        tree::refuse_links_that_leave(&root)?;
        let dependencies = dependencies(&root)?;
        let mut record = serde_json::json!({
            "install_date": chrono::Utc::now().format("%a %b %e %T %Y").to_string(),
            "version": version.clone().unwrap_or_default(),
        });
        if let Some(lock) = self.with.lock {
            let (sum, is_own) = (lock::checksum(&root)?, role.scm.is_none() && own_folder(&role.source).is_some());
            lock.admit(&role.name, Pin { version: version.clone(), sha256: (!is_own).then(|| sum.clone()) })?;
            record["sha256"] = sum.as_str().into();
            if target.exists() && !self.with.force {
                let earlier = SideFile::read(&target.join(RECORD)).map(|file| file.data).unwrap_or_default();
                let is_unedited = earlier["sha256"].as_str().is_some_and(|sum| lock::is_installed(&target, sum));
                if lock::is_installed(&target, &sum) {
                    SideFile::write(&target.join(RECORD), &record)?;
                    (self.with.say)(&format!("- {role} is already installed, skipping."));
                    return Ok(if self.with.no_dependencies { Vec::new() } else { dependencies });
                // A repository may have branches of the user's.
                } else if !is_unedited || target.join(".git").exists() {
                    return Err(lock::edited(&target));
                }
            }
        }
        _ = std::fs::remove_file(root.join(RECORD));
        SideFile::write(&root.join(RECORD), &record)?;
        (self.with.say)(&format!("- extracting {} to {}", role.name, target.display()));
        tree::place(&root, &target, &staging)?;
        (self.with.say)(&format!("- {} was installed successfully", RoleRequirement { version, ..role.clone() }));
        Ok(if self.with.no_dependencies { Vec::new() } else { dependencies })
    }

    /// A folder with the role somewhere in it, and its version. `locked` is the version to take from Galaxy.
    fn fetch(
        &self,
        role: &RoleRequirement,
        locked: Option<&str>,
        target: &Path,
        staging: &StagingDir,
    ) -> Result<(PathBuf, Option<String>)> {
        let (with, source) = (self.with, &role.source);
        let path = own_folder(source).or(local_path(source).filter(|path| path.is_file()));
        let folder = match (role.scm.as_deref(), path) {
            (Some("git"), path) => {
                if let Some(path) = &path {
                    tree::refuse_own_source(path, target)?;
                }
                let checkout = with.check_out(source, role.version.as_deref(), staging)?;
                match self.keeps_repository {
                    true => checkout,
                    false => archive::unpack(&git::export(&checkout, staging)?, staging, with.size_limit())?,
                }
            }
            (Some(other), _) => {
                return Err(Diagnostic::new(format!("errand installs roles from git, not from {other}.")));
            }
            (None, Some(path)) if path.is_dir() => {
                tree::refuse_own_source(&path, target)?;
                tree::copy(&path, staging, true, &|path| self.keeps_repository || path != ".git")?
            }
            (None, Some(path)) => archive::unpack(&path, staging, with.size_limit())?,
            (None, None) if is_web_address(source) => {
                (with.say)(&format!("- downloading role from {}", shown(source)));
                let unpacked =
                    with.obtain(source, staging).and_then(|file| archive::unpack(&file, staging, with.size_limit()));
                unpacked.map_err(|error| error.hint("A repository needs 'git+' before its URL."))?
            }
            (None, None) => {
                let (owner, name) =
                    source.rsplit_once('.').filter(|_| !source.contains(['/', ':'])).ok_or_else(|| {
                        Diagnostic::new(format!(
                            "'{}' is no archive, and no folder with a meta/main.yml.",
                            shown(source)
                        ))
                        .hint("A role on Galaxy is OWNER.NAME, and a repository is git+URL.")
                    })?;
                let server = with.servers.for_roles()?;
                (with.say)(&format!("- downloading role '{name}', owned by {owner}"));
                let ((version, url), file) =
                    (server.role(owner, name, locked.or(role.version.as_deref()))?, staging.fresh()?);
                (with.say)(&format!("- downloading role from {}", shown(&url)));
                server.client.download(&url, &file, with.size_limit())?;
                return Ok((archive::unpack(&file, staging, with.size_limit())?, Some(version)));
            }
        };
        Ok((folder, role.version.clone()))
    }
}

fn own_folder(source: &str) -> Option<PathBuf> {
    local_path(source).filter(|path| is_role(path) && source.contains('/'))
}

/// The dependencies that can be fetched. A bare name is a role of the user's own.
fn dependencies(role: &Path) -> Result<Vec<RoleRequirement>> {
    let load = |name| meta_file(role, name).map(|path| load_yaml(&path)).transpose();
    let (main, more) = (load("main")?.unwrap_or_default(), load("requirements")?.unwrap_or_default());
    let more = if more.as_map().is_some() { more.get("roles") } else { Some(&more) };
    let entries = list_of(main.get("dependencies"), "dependencies")?.iter().chain(list_of(more, "requirements")?);
    let mut roles = entries.map(RoleRequirement::from_entry).collect::<Result<Vec<_>>>()?;
    // A name with two dots is a role in a collection.
    let is_in_collection = |role: &RoleRequirement| {
        role.source.matches('.').count() == 2 && !role.source.contains(['/', ':']) && !Path::new(&role.source).is_file()
    };
    roles.retain(|role| role.scm.is_some() || (role.source.contains('.') && !is_in_collection(role)));
    Ok(roles)
}
