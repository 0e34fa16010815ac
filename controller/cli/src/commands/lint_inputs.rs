//! The inventory and the variables against which `errand lint` judges a playbook.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use base::config::settings::base::{
    DEFAULT_ASK_VAULT_PASS, DEFAULT_HOST_LIST, DEFAULT_VAULT_IDENTITY_LIST, DEFAULT_VAULT_PASSWORD_FILE,
};
use base::config::{Config, paths};
use base::diagnostic::{Diagnostic, Result};
use base::value::Map;
use base::vault::Vault;
use bridge::Plugins;
use clap::Args;
use engine::executor::forecast::Given;
use engine::vars::{Inputs, Purpose, Reading, Store};
use jinja::Environment;

use super::content::{VaultFlags, absolute_source, extra_vars};
use super::working_folder;
use crate::lint::RunInputs;

#[derive(Args)]
pub struct InputFlags {
    /// Find the variables that a host of this inventory lacks
    #[arg(short, long)]
    inventory: Vec<String>,
    /// Variables that a run would be given: key=value, JSON, YAML or @FILE
    #[arg(short, long, value_name = "VARS")]
    extra_vars: Vec<String>,
    #[command(flatten)]
    vault: VaultFlags,
}

impl InputFlags {
    /// Unasked, it runs no inventory script or plugin, and asks for no password.
    pub fn open(&self, config: Config) -> Result<RunInputs> {
        let is_named = !self.inventory.is_empty();
        let has_password = !self.vault.vault_id.is_empty() || !self.vault.vault_password_file.is_empty();
        let opens_vault = is_named || has_password || self.vault.ask_vault_password || only_reads_password(&config);
        let vault = if opens_vault { self.vault.open(&config)? } else { Vault::default() };
        let extra_vars = self.extra_vars.iter().map(|text| extra_vars(text, &vault)).collect::<Result<Vec<_>>>()?;
        let configured = Vec::from_iter(config.list(&DEFAULT_HOST_LIST).map(String::from));
        let environment = Environment::new(config, vault);
        let workers = Plugins::install(&environment);
        let playbook_dirs = vec![working_folder()?];
        let open = |sources, purpose| {
            Store::open(Inputs {
                environment: environment.clone(),
                workers: workers.clone(),
                sources,
                limit: None,
                extra_vars: extra_vars.clone(),
                run_vars: Map::new(),
                explaining: false,
                reading: Reading { purpose, flushes_caches: false, playbook_dirs: playbook_dirs.clone() },
            })
        };
        let has_hosts = |store: &Store| store.inventory().host_names().next().is_some();
        if is_named {
            let store = open(self.inventory.iter().map(|source| absolute_source(source)).collect(), Purpose::Run)?;
            if !has_hosts(&store) {
                let error = Diagnostic::new(format!("The inventory {} has no hosts.", self.inventory.join(", ")));
                return Err(error.hint("Check the path after -i. A file of known findings goes after --ignore-file."));
            }
            return Ok(RunInputs { store, given: Given::All });
        }
        let quietly = |sources| jinja::rehearse(|| open(sources, Purpose::ListPlugins)).0;
        let is_whole = |store: &Store| has_hosts(store) && store.python_plugins().is_ok_and(|it| it.is_empty());
        if configured.iter().all(|source| is_only_read(Path::new(source)))
            && let Some(store) = quietly(configured).ok().filter(|store| is_whole(store))
        {
            return Ok(RunInputs { store, given: Given::Inventory });
        }
        Ok(RunInputs { store: quietly(Vec::new())?, given: Given::Nothing })
    }
}

/// Whether the settings name one password, in a file that is there and is no script.
fn only_reads_password(config: &Config) -> bool {
    let is_plain =
        |file: &str| Path::new(file).metadata().is_ok_and(|it| it.len() > 0 && it.permissions().mode() & 0o111 == 0);
    let has_others = config.flag(&DEFAULT_ASK_VAULT_PASS) || config.list(&DEFAULT_VAULT_IDENTITY_LIST).next().is_some();
    !has_others && config.text(&DEFAULT_VAULT_PASSWORD_FILE).is_some_and(is_plain)
}

/// Whether an inventory has neither a script nor a plugin's settings in it.
fn is_only_read(source: &Path) -> bool {
    let Ok(status) = source.metadata() else { return false };
    if status.is_dir() {
        let is_source = |child: &&std::path::PathBuf| !child.ends_with("group_vars") && !child.ends_with("host_vars");
        return paths::children(source)
            .iter()
            .filter(is_source)
            .all(|child| !child.is_symlink() && is_only_read(child));
    }
    let names_no_plugin = || std::fs::read_to_string(source).is_ok_and(|text| !text.contains("plugin"));
    status.is_file() && status.permissions().mode() & 0o111 == 0 && names_no_plugin()
}
