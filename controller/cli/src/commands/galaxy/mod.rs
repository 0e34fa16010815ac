//! `errand galaxy`.

mod collections;
mod install;
mod list;

use std::path::PathBuf;

use base::config::settings::base::{COLLECTIONS_PATHS, DEFAULT_ROLES_PATH};
use base::config::{Config, Setting, paths};
use base::diagnostic::Result;
use base::value::{Map, Value};
use base::vault::Vault;
use clap::{Args, Subcommand};

use super::content::extra_vars;
use super::running::announce_config;
use super::{CommandContext, CommandStatus, Verbosity};
use crate::galaxy::skeleton::Skeleton;
use crate::galaxy::{Access, GalaxyServers, roles};
use crate::report::Tone;

#[derive(Args)]
pub struct GalaxyFlags {
    #[command(subcommand)]
    subject: GalaxyAction,
    /// The Galaxy server: a URL, or a name in server_list
    #[arg(short, long, global = true, help_heading = "Server")]
    server: Option<String>,
    /// The token for a server that is not in server_list
    #[arg(long, visible_alias = "api-key", global = true, help_heading = "Server")]
    token: Option<String>,
    /// The version of the API for collections, of which there is one
    #[arg(long, global = true, value_parser = ["3"], hide = true)]
    api_version: Option<String>,
    /// Accept any TLS certificate
    #[arg(short = 'c', long, global = true, help_heading = "Server")]
    ignore_certs: bool,
    /// Seconds to wait for a server [default: 60]
    #[arg(long, global = true, value_name = "SECONDS", help_heading = "Server")]
    timeout: Option<u64>,
    #[command(flatten)]
    verbosity: Verbosity,
}

#[derive(Subcommand)]
enum GalaxyAction {
    /// Install, list, create and remove roles
    #[command(subcommand)]
    Role(RoleAction),
    /// Install, list, create, build and verify collections
    #[command(subcommand)]
    Collection(CollectionAction),
    #[command(flatten)]
    Unsaid(RoleAction),
}

#[derive(Subcommand)]
enum RoleAction {
    /// Install roles; as `galaxy install -r`, also the file's collections
    Install(install::RoleFlags),
    /// Show the installed roles and their versions
    List {
        /// Only this role
        role: Option<String>,
        #[command(flatten)]
        folders: RolesPath,
    },
    /// Show what the metadata of installed roles says
    Info {
        /// Their names
        #[arg(required = true)]
        roles: Vec<String>,
        /// Ask no server, as is always so
        #[arg(long)]
        offline: bool,
        #[command(flatten)]
        folders: RolesPath,
    },
    /// Create the folders and files of a new role
    Init {
        /// The role's name
        role: String,
        /// A folder to copy, in which *.j2 are templates
        #[arg(long, value_name = "DIR")]
        role_skeleton: Option<String>,
        /// The only kind of role that errand creates
        #[arg(long = "type", value_parser = ["default"])]
        kind: Option<String>,
        /// Ask no server, as is always so
        #[arg(long)]
        offline: bool,
        #[command(flatten)]
        init: InitFlags,
    },
    /// Remove installed roles
    Remove {
        /// Their names
        #[arg(required = true)]
        roles: Vec<String>,
        #[command(flatten)]
        folders: RolesPath,
    },
}

#[derive(Subcommand)]
enum CollectionAction {
    /// Install collections, and those that they depend on
    Install(install::CollectionFlags),
    /// Pack a collection's folder as an archive
    Build(collections::BuildFlags),
    /// Fetch the archives of collections and their dependencies, to install them without a server
    Download(collections::DownloadFlags),
    /// Compare installed collections with their server's, and check their signatures
    Verify(collections::VerifyFlags),
    /// Show the installed collections and their versions
    List {
        /// Only this collection
        collection: Option<String>,
        /// Folders to look in before the configured ones
        #[arg(short = 'p', long, value_name = "PATH")]
        collections_path: Vec<String>,
        /// How to write them
        #[arg(long, default_value = "human", value_parser = ["human", "yaml", "json"])]
        format: String,
    },
    /// Create the folders and files of a new collection
    Init {
        /// NAMESPACE.NAME
        collection: String,
        /// A folder to copy, in which *.j2 are templates
        #[arg(long, value_name = "DIR")]
        collection_skeleton: Option<String>,
        #[command(flatten)]
        init: InitFlags,
    },
}

#[derive(Args)]
struct RolesPath {
    /// Folders for roles, before the configured ones
    #[arg(short = 'p', long, value_name = "PATH")]
    roles_path: Vec<String>,
}

#[derive(Args)]
struct InitFlags {
    /// The folder to create it in
    #[arg(long, default_value = ".", value_name = "DIR")]
    init_path: String,
    /// Replace a folder of that name, with all that is in it
    #[arg(short, long)]
    force: bool,
    /// Variables for the templates: key=value, JSON, YAML or @FILE
    #[arg(short, long, value_name = "VARS")]
    extra_vars: Vec<String>,
}

/// The folders that flags give, the last first, and then those of a setting.
fn search_path(given: &[String], setting: &Setting, config: &Config) -> Vec<PathBuf> {
    let given = given.iter().rev().flat_map(|path| path.split(':')).filter(|folder| !folder.is_empty());
    let all = given.map(paths::from_here).chain(config.paths(setting).map(PathBuf::from));
    all.collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

/// The `ansible_collections` folders that are there, as a run would search them after those `given`.
fn collection_roots(given: &[String], config: &Config) -> Vec<PathBuf> {
    let mut config = config.clone();
    let folders = search_path(given, &COLLECTIONS_PATHS, &config);
    config.set(&COLLECTIONS_PATHS, folders.iter().map(PathBuf::as_path).collect::<Value>());
    let roots = base::collections::Catalog::new(&config).collection_roots();
    roots.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

impl RolesPath {
    fn all(&self, config: &Config) -> Vec<PathBuf> {
        search_path(&self.roles_path, &DEFAULT_ROLES_PATH, config)
    }
}

impl InitFlags {
    fn create(&self, own: Option<&String>, config: &Config, create: impl Fn(Skeleton) -> Result<()>) -> Result<()> {
        let mut vars = Map::new();
        for text in &self.extra_vars {
            vars.update(&extra_vars(text, &Vault::default())?);
        }
        let (parent, own) = (paths::expand(&self.init_path), own.map(|folder| paths::expand(folder)));
        create(Skeleton { config, parent: &parent, own: own.as_deref(), extra_vars: vars, force: self.force })
    }
}

impl GalaxyFlags {
    fn servers(&self, config: &Config) -> Result<GalaxyServers> {
        let (token, timeout) = (self.token.clone(), self.timeout);
        let given = Access { token, timeout, ignores_certificates: self.ignore_certs, ..Access::default() };
        GalaxyServers::new(config, self.server.as_deref(), &given)
    }
}

pub fn run(flags: &GalaxyFlags, context: CommandContext) -> Result<CommandStatus> {
    let (config, say) = (&context.config, &|text: &str| context.screen.say(Tone::Plain, text));
    flags.verbosity.apply(config);
    announce_config(&context);
    match &flags.subject {
        GalaxyAction::Role(action) | GalaxyAction::Unsaid(action) => match action {
            RoleAction::Install(install) => {
                install.run(matches!(flags.subject, GalaxyAction::Unsaid(_)), config, &flags.servers(config)?, say)?;
            }
            RoleAction::Info { roles, folders, .. } => {
                roles.iter().try_for_each(|role| list::role_info(role, &folders.all(config), say))?;
            }
            RoleAction::List { role, folders } => {
                list::warn_of_missing(&folders.roles_path);
                list::roles(role.as_deref(), &folders.all(config), say);
            }
            RoleAction::Init { role, role_skeleton, init, .. } => {
                init.create(role_skeleton.as_ref(), config, |skeleton| skeleton.create_role(role))?;
                say(&format!("- Role {role} was created successfully"));
            }
            RoleAction::Remove { roles: names, folders } => {
                let folder = install::roles_folder(folders, config)?;
                for name in names {
                    say(&match roles::remove(name, &folder)? {
                        true => format!("- successfully removed {name}"),
                        false => format!("- {name} is not installed, skipping."),
                    });
                }
            }
        },
        GalaxyAction::Collection(action) => match action {
            CollectionAction::Install(install) => install.run(config, &flags.servers(config)?, say)?,
            CollectionAction::Build(build) => build.run(say)?,
            CollectionAction::Download(download) => download.run(config, &flags.servers(config)?, say)?,
            CollectionAction::Verify(verify) => return verify.run(config, &flags.servers(config)?, say),
            CollectionAction::List { collection, collections_path, format } => {
                list::warn_of_missing(collections_path);
                list::collections(collection.as_deref(), &collection_roots(collections_path, config), format, say)?;
            }
            CollectionAction::Init { collection, collection_skeleton, init } => {
                init.create(collection_skeleton.as_ref(), config, |skeleton| skeleton.create_collection(collection))?;
                say(&format!("- Collection {collection} was created successfully"));
            }
        },
    }
    Ok(0)
}
