//! The flags of `errand pull` that are meant for the playbook.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use base::config::paths;
use base::config::paths::from_here;
use base::diagnostic::{Diagnostic, warn};
use base::vault::Vault;
use clap::Args;

use crate::commands::access::{BecomePasswordFlags, SshFlags, assignment};

#[derive(Args)]
#[command(next_help_heading = "For the playbook")]
#[command(mut_arg("private_key", |key| key.help("The SSH key for the repository, and for plays that reach other hosts")))]
pub struct PassedOn {
    /// An inventory in the checkout or here, or a list of hosts with commas
    #[arg(short, long, visible_alias = "inventory-file")]
    inventory: Vec<String>,
    /// Only the hosts that match this pattern [default: this machine's names]
    #[arg(short, long, value_name = "PATTERN")]
    limit: Option<String>,
    /// Variables that override all others: key=value, JSON, YAML or @FILE
    #[arg(short, long, value_name = "VARS")]
    extra_vars: Vec<String>,
    /// Run only the tasks with one of these tags
    #[arg(short, long)]
    tags: Vec<String>,
    /// Leave out the tasks with one of these tags
    #[arg(long, value_name = "TAGS")]
    skip_tags: Vec<String>,
    /// Go on where the run stopped that printed this token, as `errand playbook --resume` does
    #[arg(long, value_name = "TOKEN")]
    pub resume: Option<String>,
    /// Update the checkout, but only report what the playbook would change
    #[arg(long)]
    check: bool,
    /// Show how files and settings differ
    #[arg(long)]
    diff: bool,
    /// Forget every host's cached facts first
    #[arg(long)]
    flush_cache: bool,
    /// List the hosts that match, and run nothing
    #[arg(long)]
    list_hosts: bool,
    /// Folders with modules of your own, separated by colons
    #[arg(short = 'M', long, value_name = "PATH")]
    module_path: Vec<String>,
    #[command(flatten)]
    become_password: BecomePasswordFlags,
    /// Always local: any other gets a warning
    #[arg(short, long)]
    connection: Option<String>,
    #[command(flatten)]
    ssh: SshFlags,
}

impl PassedOn {
    pub fn git_key(&self) -> Option<PathBuf> {
        self.ssh.private_key.as_deref().map(from_here)
    }

    /// For the checkout, which has no vault password and none of the repository's files.
    pub fn for_checkout(&self) -> Vec<String> {
        let is_there = |source: &&String| source.contains(',') || from_here(source).exists();
        let mut arguments: Vec<_> =
            self.inventory.iter().filter(is_there).map(|source| format!("--inventory={source}")).collect();
        if arguments.is_empty() {
            arguments.push("--inventory=localhost,".into());
        }
        let is_readable = |file: &str| std::fs::read(from_here(file)).is_ok_and(|text| !Vault::is_encrypted(&text));
        let vars = self.extra_vars.iter().filter(|vars| vars.strip_prefix('@').is_none_or(is_readable));
        arguments.extend(vars.map(|vars| format!("--extra-vars={vars}")));
        arguments
    }

    /// For a process that starts in `checkout`.
    pub fn for_playbook(&self, checkout: &Path, this_host: &str) -> Vec<OsString> {
        if let Some(connection) = self.connection.as_ref().filter(|connection| *connection != "local") {
            warn(Diagnostic::new(format!(
                "A pull runs its playbook with the local connection, not with {connection}."
            )));
        }
        let mut arguments = [self.ssh.arguments(), self.become_password.arguments()].concat();
        let mut pass = |flag: &str, value: OsString| arguments.push(assignment(flag, value));
        for source in &self.inventory {
            match [paths::resolve(source, checkout), from_here(source)].into_iter().find(|path| path.exists()) {
                Some(path) => pass("--inventory", path.into()),
                // Leaving a missing one out would let another inventory take its place.
                None => pass("--inventory", source.into()),
            }
        }
        pass("--limit", self.limit.as_deref().unwrap_or(this_host).into());
        if let Some(token) = &self.resume {
            pass("--resume", token.into());
        }
        for vars in &self.extra_vars {
            // A file that is not here may be in the checkout.
            let file = vars.strip_prefix('@').map(from_here).filter(|file| file.exists());
            pass(
                "--extra-vars",
                file.map_or_else(|| vars.into(), |file| [OsString::new(), file.into()].join("@".as_ref())),
            );
        }
        for (flag, values) in
            [("--tags", &self.tags[..]), ("--skip-tags", &self.skip_tags), ("--module-path", &self.module_path)]
        {
            for value in values.iter() {
                pass(flag, value.into());
            }
        }

        let switches = [
            ("--check", self.check),
            ("--diff", self.diff),
            ("--flush-cache", self.flush_cache),
            ("--list-hosts", self.list_hosts),
        ];
        arguments.extend(switches.into_iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| flag.into()));
        arguments
    }
}
