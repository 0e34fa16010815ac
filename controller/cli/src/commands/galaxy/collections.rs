//! `errand galaxy collection build`, `download` and `verify`, and the flags for signatures.

use base::config::settings::tools::*;
use base::config::{Config, paths};
use base::diagnostic::{Diagnostic, Result, warn};
use clap::Args;

use super::collection_roots;
use crate::commands::CommandStatus;
use crate::galaxy::collections::{self, CollectionInstaller, FAULTS, SignaturePolicy};
use crate::galaxy::lock::{Lock, Section};
use crate::galaxy::requirements::{CollectionRequirement, Requirements};
use crate::galaxy::{GalaxyServers, Installer};

#[derive(Args)]
pub struct BuildFlags {
    /// The folders that have a galaxy.yml
    #[arg(default_value = ".")]
    collections: Vec<String>,
    /// The folder for the archives
    #[arg(long, default_value = ".", value_name = "DIR")]
    output_path: String,
    /// Replace an archive that is there
    #[arg(short, long)]
    force: bool,
}

#[derive(Args)]
pub struct DownloadFlags {
    /// Each as for `install`
    collections: Vec<String>,
    /// A requirements.yml that says what to download
    #[arg(short, long = "requirements-file", value_name = "FILE")]
    requirements: Option<String>,
    /// The folder for the archives, and a requirements.yml that lists them
    #[arg(short = 'p', long, default_value = "collections", value_name = "DIR")]
    download_path: String,
    /// Leave out dependencies
    #[arg(short, long)]
    no_deps: bool,
    /// Take pre-releases too
    #[arg(long)]
    pre: bool,
    /// Use no stored answers of servers, as is always so
    #[arg(long, visible_alias = "clear-response-cache")]
    no_cache: bool,
}

#[derive(Args)]
pub struct VerifyFlags {
    /// Each NAMESPACE.NAME[:RANGE]
    collections: Vec<String>,
    /// A requirements.yml that says what to verify
    #[arg(short, long = "requirements-file", value_name = "FILE")]
    requirements: Option<String>,
    /// Folders to look in before the configured ones
    #[arg(short = 'p', long, value_name = "PATH")]
    collections_path: Vec<String>,
    /// Go on after one cannot be verified
    #[arg(short, long)]
    ignore_errors: bool,
    /// Compare only with the collection's own list of files
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    signatures: SignatureFlags,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Signatures")]
pub struct SignatureFlags {
    /// The gpg keyring with the keys that may sign
    #[arg(long, value_name = "FILE")]
    keyring: Option<String>,
    /// A file or URL with one more signature of the collection's MANIFEST.json
    #[arg(long, value_name = "SOURCE", conflicts_with = "requirements")]
    pub signature: Vec<String>,
    /// How many must be valid: a number or all. With + before it, an unsigned collection is refused [default: 1]
    #[arg(long, value_name = "COUNT", allow_hyphen_values = true)]
    required_valid_signature_count: Option<String>,
    /// A fault that gpg finds, and that a count of all passes over
    #[arg(long, value_name = "CODE", value_parser = FAULTS, hide_possible_values = true)]
    ignore_signature_status_code: Vec<String>,
    /// Several of those
    #[arg(long, value_name = "CODE", value_parser = FAULTS, num_args = 1..)]
    ignore_signature_status_codes: Vec<String>,
}

impl SignatureFlags {
    pub fn policy(&self, config: &Config, is_disabled: bool) -> Result<SignaturePolicy> {
        let given = self.ignore_signature_status_code.iter().chain(&self.ignore_signature_status_codes).cloned();
        let count = self.required_valid_signature_count.as_deref();
        SignaturePolicy {
            is_disabled,
            keyring: self.keyring.as_deref().or(config.text(&GALAXY_GPG_KEYRING)).map(paths::from_here),
            ignored_faults: given
                .chain(config.list(&GALAXY_IGNORE_INVALID_SIGNATURE_STATUS_CODES).map(String::from))
                .collect(),
            ..SignaturePolicy::default()
        }
        .with_count(count.or(config.text(&GALAXY_REQUIRED_VALID_SIGNATURE_COUNT)).unwrap_or("1"))
    }
}

/// The collections of the command line, or else of a file. `signatures` are for those of the command line.
pub fn wanted(names: &[String], file: Option<&String>, signatures: &[String]) -> Result<Vec<CollectionRequirement>> {
    let named = |name: &String| {
        Ok(CollectionRequirement { signatures: signatures.into(), ..CollectionRequirement::parse(name)? })
    };
    match Requirements::unless_named(file, names)? {
        None if names.is_empty() => Err(Diagnostic::new("You must specify a collection name or a requirements file.")),
        None => names.iter().map(named).collect(),
        Some(file) if file.is_list => {
            let error = Diagnostic::new("A requirements file that is a list holds only roles.");
            Err(error.hint("List collections under 'collections:'."))
        }
        Some(file) => Ok(file.collections),
    }
}

pub fn lock_of(file: Option<&String>, wanted: &[CollectionRequirement], is_new: bool) -> Result<Option<Lock>> {
    let Some(file) = file else { return Ok(None) };
    Lock::open(&paths::from_here(file), Section::Collections, wanted.iter().map(|it| it.line.clone()).collect(), is_new)
}

impl BuildFlags {
    pub fn run(&self, say: &dyn Fn(&str)) -> Result<()> {
        let output = paths::from_here(&self.output_path);
        self.collections
            .iter()
            .try_for_each(|source| collections::build(&paths::from_here(source), &output, self.force, say))
    }
}

impl DownloadFlags {
    pub fn run(&self, config: &Config, servers: &GalaxyServers, say: &dyn Fn(&str)) -> Result<()> {
        let wanted = wanted(&self.collections, self.requirements.as_ref(), &[])?;
        let lock = lock_of(self.requirements.as_ref(), &wanted, false)?;
        let with = &Installer {
            no_dependencies: self.no_deps,
            lock: lock.as_ref(),
            ..Installer::fetching(config, servers, say)
        };
        let signatures = SignatureFlags::default().policy(config, config.flag(&GALAXY_DISABLE_GPG_VERIFY))?;
        let installer = CollectionInstaller::new(with, paths::from_here(&self.download_path), signatures);
        CollectionInstaller { takes_prereleases: self.pre, ..installer }.download(&wanted)
    }
}

impl VerifyFlags {
    pub fn run(&self, config: &Config, servers: &GalaxyServers, say: &dyn Fn(&str)) -> Result<CommandStatus> {
        let wanted = wanted(&self.collections, self.requirements.as_ref(), &self.signatures.signature)?;
        let lock = lock_of(self.requirements.as_ref(), &wanted, false)?;
        let with =
            &Installer { no_dependencies: true, lock: lock.as_ref(), ..Installer::fetching(config, servers, say) };
        let verifier = CollectionInstaller {
            search_roots: collection_roots(&self.collections_path, config),
            is_offline: self.offline,
            ..CollectionInstaller::new(with, std::env::temp_dir(), self.signatures.policy(config, false)?)
        };
        let mut are_whole = true;
        for collection in &wanted {
            are_whole &= verifier.verify(collection).or_else(|error| match self.ignore_errors {
                true => {
                    warn(error);
                    Ok(false)
                }
                false => Err(error),
            })?;
        }
        Ok((!are_whole).into())
    }
}
