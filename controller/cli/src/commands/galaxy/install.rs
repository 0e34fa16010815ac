//! `errand galaxy install`, for roles and for collections.

use std::path::{Path, PathBuf};

use base::config::settings::base::COLLECTIONS_PATHS;
use base::config::settings::tools::*;
use base::config::{Config, paths};
use base::diagnostic::{Diagnostic, Result, warn};
use clap::Args;

use super::collections::{SignatureFlags, lock_of, wanted};
use super::{RolesPath, collection_roots};
use crate::commands::bad_options;
use crate::galaxy::collections::CollectionInstaller;
use crate::galaxy::lock::{Lock, Section};
use crate::galaxy::requirements::{CollectionRequirement, Requirements, RoleRequirement};
use crate::galaxy::roles::RoleInstaller;
use crate::galaxy::{GalaxyServers, Installer};

const NOTHING: &str = "Skipping install, no requirements found";
const ROOT: &str = "ansible_collections";

#[derive(Args)]
struct CommonFlags {
    /// A requirements.yml that says what to install
    #[arg(short, long = "requirements-file", visible_alias = "role-file", value_name = "FILE")]
    requirements: Option<String>,
    /// Install again what is asked for, although it is there
    #[arg(short, long)]
    force: bool,
    /// The same, and for its dependencies too
    #[arg(long)]
    force_with_deps: bool,
    /// Leave out dependencies
    #[arg(short, long, conflicts_with = "force_with_deps")]
    no_deps: bool,
    /// Go on after one fails
    #[arg(short, long)]
    ignore_errors: bool,
    /// Choose versions anew, and write them with their checksums beside the requirements file. Later installs follow that
    #[arg(long, requires = "requirements", conflicts_with = "ignore_errors")]
    lock: bool,
}

#[derive(Args)]
pub struct RoleFlags {
    /// Each SOURCE[,VERSION[,NAME]], where the source is OWNER.NAME, git+URL, an archive or a folder
    roles: Vec<String>,
    #[command(flatten)]
    common: CommonFlags,
    #[command(flatten)]
    folders: RolesPath,
    /// Keep the .git of a role from a repository
    #[arg(short = 'g', long)]
    keep_scm_meta: bool,
}

#[derive(Args)]
pub struct CollectionFlags {
    /// Each NAMESPACE.NAME[:RANGE], git+URL[#FOLDER][,VERSION], an archive or a folder
    collections: Vec<String>,
    #[command(flatten)]
    common: CommonFlags,
    #[command(flatten)]
    choice: ChoiceFlags,
}

#[derive(Args, Default)]
struct ChoiceFlags {
    /// The folder to install in [default: the first of collections_path]
    #[arg(short = 'p', long, value_name = "DIR")]
    collections_path: Option<String>,
    /// Take the newest versions that fit, also of what is installed
    #[arg(short = 'U', long)]
    upgrade: bool,
    /// Take pre-releases too
    #[arg(long)]
    pre: bool,
    /// Ask no Galaxy server
    #[arg(long)]
    offline: bool,
    /// Check no signatures
    #[arg(long)]
    disable_gpg_verify: bool,
    /// Use no stored answers of servers, as is always so
    #[arg(long, visible_alias = "clear-response-cache")]
    no_cache: bool,
    #[command(flatten)]
    signatures: SignatureFlags,
}

impl CommonFlags {
    fn installer<'a>(&self, config: &'a Config, servers: &'a GalaxyServers, say: &'a dyn Fn(&str)) -> Installer<'a> {
        let &Self { force, force_with_deps: force_dependencies, no_deps: no_dependencies, ignore_errors, .. } = self;
        Installer {
            config,
            servers,
            say,
            force: force || force_dependencies,
            force_dependencies,
            no_dependencies,
            ignore_errors,
            lock: None,
        }
    }
}

/// The first that is given, or else the first configured one that can be written.
pub fn roles_folder(folders: &RolesPath, config: &Config) -> Result<PathBuf> {
    let can_write = |folder: &&PathBuf| {
        let nearest = folder.ancestors().find(|folder| folder.exists());
        nearest.is_some_and(|folder| rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok())
    };
    let all = folders.all(config);
    let found = match all.iter().find(can_write) {
        Some(writable) if folders.roles_path.is_empty() => Some(writable),
        _ => all.first(),
    };
    found.cloned().ok_or_else(|| bad_options("roles_path is empty.").hint("Name a folder with --roles-path."))
}

impl RoleFlags {
    /// With `takes_both`, the command did not say `role`.
    pub fn run(&self, takes_both: bool, config: &Config, servers: &GalaxyServers, say: &dyn Fn(&str)) -> Result<()> {
        match &self.common.requirements {
            None if self.roles.is_empty() => {
                return Err(bad_options("- you must specify a user/role name or a roles file"));
            }
            Some(file) if ![".yml", ".yaml"].iter().any(|ending| file.to_lowercase().ends_with(ending)) => {
                return Err(Diagnostic::new(
                    "Invalid role requirements file, it must end with a .yml or .yaml extension",
                ));
            }
            _ => {}
        }
        let Requirements { mut roles, mut collections, .. } =
            Requirements::unless_named(self.common.requirements.as_ref(), &self.roles)?.unwrap_or_default();
        roles.extend(self.roles.iter().map(|line| RoleRequirement::parse(line)).collect::<Result<Vec<_>>>()?);
        if takes_both && !collections.is_empty() && !self.folders.roles_path.is_empty() {
            let warning = Diagnostic::new("With -p, the collections in the requirements file are not installed.");
            warn(warning.hint("'errand galaxy collection install -r' installs them."));
        }
        let takes_collections = takes_both && self.folders.roles_path.is_empty();
        collections.retain(|_| takes_collections);
        let (file, with) = (self.common.requirements.as_ref(), self.common.installer(config, servers, say));
        let lines = roles.iter().map(RoleRequirement::line).collect();
        let lock =
            file.map_or(Ok(None), |file| Lock::open(&paths::from_here(file), Section::Roles, lines, self.common.lock))?;
        let other_lock = lock_of(file.filter(|_| takes_collections), &collections, self.common.lock)?;
        if !roles.is_empty() {
            let (with, folder) = (&Installer { lock: lock.as_ref(), ..with }, roles_folder(&self.folders, config)?);
            RoleInstaller { with, folder, keeps_repository: self.keep_scm_meta }.install(&roles)?;
        }
        match (roles.is_empty(), collections.is_empty()) {
            (true, true) => say(NOTHING),
            (_, false) => {
                ChoiceFlags::default().install(&collections, &Installer { lock: other_lock.as_ref(), ..with })?
            }
            _ => {}
        }
        lock.iter().chain(&other_lock).try_for_each(|lock| lock.save(say))
    }
}

impl CollectionFlags {
    pub fn run(&self, config: &Config, servers: &GalaxyServers, say: &dyn Fn(&str)) -> Result<()> {
        let file = self.common.requirements.as_ref();
        let wanted = wanted(&self.collections, file, &self.choice.signatures.signature)?;
        let lock = lock_of(file, &wanted, self.common.lock)?;
        if lock.is_some() && self.choice.upgrade && !self.common.lock {
            return Err(Diagnostic::new("--upgrade cannot go past the lock file.").hint("Add --lock to write it anew."));
        } else if wanted.is_empty() {
            say(NOTHING);
        } else {
            self.choice
                .install(&wanted, &Installer { lock: lock.as_ref(), ..self.common.installer(config, servers, say) })?;
        }
        lock.map_or(Ok(()), |lock| lock.save(say))
    }
}

impl ChoiceFlags {
    fn install(&self, wanted: &[CollectionRequirement], with: &Installer) -> Result<()> {
        let config = with.config;
        let signatures =
            self.signatures.policy(config, self.disable_gpg_verify || config.flag(&GALAXY_DISABLE_GPG_VERIFY))?;
        wanted.iter().try_for_each(|collection| signatures.require_keyring(&collection.signatures))?;
        let root_of = |folder: &Path| if folder.ends_with(ROOT) { folder.to_owned() } else { folder.join(ROOT) };
        let given = self.collections_path.as_ref().map(|folder| paths::from_here(folder));
        let folder = given.as_deref().or(config.paths(&COLLECTIONS_PATHS).next());
        let root =
            root_of(folder.ok_or_else(|| bad_options("collections_path is empty.").hint("Name a folder with -p."))?);
        if config.flag(&GALAXY_COLLECTIONS_PATH_WARNING)
            && config.paths(&COLLECTIONS_PATHS).all(|other| root_of(other) != root)
        {
            let warning = Diagnostic::new(format!(
                "The specified collections path '{}' is not part of the configured Ansible collections paths.",
                root.parent().unwrap_or(&root).display()
            ));
            warn(warning.hint("A run finds it only in a 'collections' folder beside the playbook."));
        }
        let search_roots = collection_roots(self.collections_path.as_slice(), config);
        let (upgrades, takes_prereleases, is_offline) = (self.upgrade, self.pre, self.offline);
        CollectionInstaller { with, root, search_roots, upgrades, takes_prereleases, is_offline, signatures }
            .install(wanted)
    }
}
