//! The flags that say which hosts, variables and secrets there are.

use std::path::Path;
use std::sync::Arc;

use base::config::settings::base::*;
use base::config::settings::plugins::DEFAULT_MODULE_PATH;
use base::config::{Config, lines, paths, read_text};
use base::diagnostic::{Context, Diagnostic, Result, Source, verbosity, warn};
use base::value::key_value::{self, RAW_PARAMS};
use base::value::{Map, Text, Value};
use base::vault::{ASK, Vault};
use base::yaml;
use bridge::Plugins;
use clap::Args;
use engine::inventory::{ALL, LOCALHOST_NAMES, Name, split_pattern};
use engine::vars::{Inputs, Reading, Store, check_name};
use jinja::Environment;

use super::{Verbosity, bad_options};

#[derive(Args, Clone)]
pub struct ContentFlags {
    /// An inventory file, folder or script, or a list of hosts with commas
    #[arg(short, long, visible_alias = "inventory-file")]
    inventory: Vec<String>,
    /// Only the hosts that match this pattern, or that @FILE lists
    #[arg(short, long, value_name = "PATTERN")]
    pub limit: Option<String>,
    /// Variables that override all others: key=value, JSON, YAML or @FILE
    #[arg(short, long, value_name = "VARS")]
    extra_vars: Vec<String>,
    /// Forget every host's cached facts first, and have inventory plugins fill their caches anew
    #[arg(long)]
    flush_cache: bool,
    #[command(flatten)]
    vault: VaultFlags,
    #[command(flatten)]
    pub verbosity: Verbosity,
}

#[derive(Args)]
pub struct ModulePath {
    /// Folders with modules of your own, separated by colons
    #[arg(short = 'M', long, value_name = "PATH")]
    module_path: Vec<String>,
}

impl ModulePath {
    pub fn folders(&self) -> Vec<Value> {
        let given = self.module_path.iter().rev().flat_map(|path| path.split(':')).filter(|folder| !folder.is_empty());
        given.map(|folder| paths::from_here(folder).as_path().into()).collect()
    }

    pub fn apply(&self, config: &mut Config) {
        let mut folders = self.folders();
        if !folders.is_empty() {
            folders.extend(config.list(&DEFAULT_MODULE_PATH).map(Value::from));
            config.set(&DEFAULT_MODULE_PATH, folders);
        }
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Vault")]
pub struct VaultFlags {
    /// A vault password: [LABEL@]FILE, [LABEL@]SCRIPT or [LABEL@]prompt
    #[arg(long, value_name = "ID")]
    pub vault_id: Vec<String>,
    /// A file or script that gives a vault password
    #[arg(long, visible_alias = "vault-pass-file", value_name = "FILE")]
    pub vault_password_file: Vec<String>,
    /// Ask for the vault password
    #[arg(short = 'J', long, visible_alias = "ask-vault-pass", conflicts_with = "vault_password_file")]
    pub ask_vault_password: bool,
}

impl VaultFlags {
    /// Each `[LABEL@]SOURCE` of the flags and the settings.
    pub fn identities(&self, config: &Config) -> Vec<String> {
        let files =
            self.vault_password_file.iter().map(String::as_str).chain(config.text(&DEFAULT_VAULT_PASSWORD_FILE));
        let asked = (self.ask_vault_password || config.flag(&DEFAULT_ASK_VAULT_PASS)).then_some(ASK);
        let named = config.list(&DEFAULT_VAULT_IDENTITY_LIST).map(String::from).chain(self.vault_id.iter().cloned());
        let label = config.text(&base::config::settings::base::DEFAULT_VAULT_IDENTITY).unwrap_or_default();
        named.chain(files.chain(asked).map(|source| format!("{label}@{source}"))).collect()
    }

    pub fn open(&self, config: &Config) -> Result<Vault> {
        Vault::load(&self.identities(config), config)
    }
}

impl ContentFlags {
    /// `run_vars` are the magic variables that only the subcommand knows, and `command_line` its share of the flags that
    /// plugins find in `ansible.context.CLIARGS`.
    pub fn open(
        &self,
        config: Config,
        mut run_vars: Map,
        command_line: Map,
        explaining: bool,
        reading: Reading,
    ) -> Result<Arc<Store>> {
        let vault = self.vault.open(&config)?;
        let sources: Vec<String> = match &self.inventory[..] {
            [] => config.list(&DEFAULT_HOST_LIST).map(String::from).collect(),
            named => named.iter().map(|source| absolute_source(source)).collect(),
        };
        run_vars.insert("ansible_verbosity", i32::from(verbosity()));
        if let Some(limit) = self.limit.as_ref() {
            run_vars.insert("ansible_limit", limit);
        }
        let command_line = command_line
            .with("inventory", Value::from_iter(&sources))
            .with("subset", self.limit.as_ref())
            .with("extra_vars", Value::from_iter(&self.extra_vars))
            .with("flush_cache", self.flush_cache)
            .with("vault_ids", Value::from_iter(&self.vault.vault_id))
            .with("vault_password_files", Value::from_iter(&self.vault.vault_password_file))
            .with("ask_vault_pass", self.vault.ask_vault_password || config.flag(&DEFAULT_ASK_VAULT_PASS))
            .with("verbosity", i32::from(verbosity()))
            .with("version", Value::None);
        let environment = Environment::new(config, vault);
        let workers = Plugins::install(&environment);
        workers.set_command_line(command_line.without_passwords());
        Store::open(Inputs {
            extra_vars: self
                .extra_vars
                .iter()
                .map(|text| extra_vars(text, &environment.vault))
                .collect::<Result<_>>()?,
            limit: self.limit.as_deref().filter(|limit| !limit.is_empty()).map(limit_terms).transpose()?,
            environment,
            workers,
            sources,
            run_vars,
            explaining,
            reading: Reading { flushes_caches: self.flush_cache, ..reading },
        })
    }
}

/// A value of `-i`, as a list of hosts or an absolute path.
pub fn absolute_source(source: &str) -> String {
    match source.contains(',') && !Path::new(source).exists() {
        true => source.into(),
        false => paths::from_here(source).to_string_lossy().into_owned(),
    }
}

/// The hosts of `pattern`. It is an error if an inventory that has hosts is left with none.
pub fn select_or_refuse(store: &Store, pattern: &str) -> Result<Vec<Name>> {
    let is_empty = store.inventory().members(ALL).is_empty();
    if is_empty && store.config().flag(&LOCALHOST_WARNING) && !LOCALHOST_NAMES.contains(&pattern) {
        warn(Diagnostic::new(
            "provided hosts list is empty, only localhost is available. Note that the implicit localhost does not match 'all'",
        ));
    }
    let hosts = store.select(&split_pattern(pattern))?;
    if hosts.is_empty() && LOCALHOST_NAMES.contains(&pattern) {
        return Ok(vec![pattern.into()]);
    } else if hosts.is_empty() && !is_empty {
        return Err(Diagnostic::new(
            "Specified inventory, host pattern and/or --limit leaves us with no hosts to target.",
        )
        .hint("'errand inventory --graph' shows the hosts and groups."));
    }
    Ok(hosts)
}

pub fn limit_terms(limit: &str) -> Result<Vec<String>> {
    let mut terms = Vec::new();
    // One file alone may have spaces or colons in its path.
    let is_one_file = limit.strip_prefix('@').is_some_and(|file| Path::new(file).is_file());
    for term in if is_one_file { vec![limit.into()] } else { split_pattern(limit) } {
        let Some(file) = term.strip_prefix('@') else {
            terms.push(term);
            continue;
        };
        if Path::new(file).is_dir() {
            return Err(Diagnostic::new(format!("Limit starting with \"@\" must be a file, not a directory: {file}")));
        }
        let text = read_text(Path::new(file)).context(|| format!("Unable to find limit file {file}"))?;
        let listed: Vec<String> =
            lines(&text).map(without_comment).filter(|line| !line.is_empty()).map(String::from).collect();
        terms.extend(if listed.is_empty() { vec![term] } else { listed });
    }
    // No terms at all would select every host, so a limit or a file that names none stands for itself.
    Ok(if terms.is_empty() { vec![limit.into()] } else { terms })
}

/// Drops a trailing comment. Were it part of the pattern, `!db1 # not today` would exclude nothing.
fn without_comment(line: &str) -> &str {
    let start = line.match_indices('#').find(|(index, _)| *index == 0 || line[..*index].ends_with([' ', '\t']));
    line[..start.map_or(line.len(), |(index, _)| index)].trim()
}

pub fn extra_vars(text: &str, vault: &Vault) -> Result<Map> {
    const NAME: &str = "<CLI option '-e'>";
    let no_mapping = |what: &str| {
        bad_options(format!("Invalid extra vars data supplied. {what} could not be made into a dictionary"))
    };
    let vars = match text.chars().next() {
        None => Map::new(),
        Some('@') if !paths::from_here(&text[1..]).exists() => {
            let message = format!(
                "Unable to retrieve file contents. Could not find or access '{}' on the Ansible Controller.",
                paths::from_here(&text[1..]).display()
            );
            return Err(Diagnostic::new(message).hint("Check the path after '-e @'."));
        }
        Some('@') => match yaml::load_file(&paths::from_here(&text[1..]), vault)? {
            Value::Map(vars) => vars,
            Value::None => Map::new(),
            other => {
                return Err(no_mapping(&format!("'@{}'", paths::from_here(&text[1..]).display())).at(other.origin()));
            }
        },
        Some('/' | '.') => return Err(bad_options(format!("Please prepend extra_vars filename '{text}' with '@'"))),
        Some('{' | '[') => match yaml::load_text(text, NAME, vault)? {
            Value::Map(vars) => vars,
            _ => return Err(no_mapping("The list")),
        },
        // The text is left out of reports, since it often holds a password.
        Some(_) => key_value::parse(&Text::authored(text, Some(Source::register(NAME, None).at(0, 0))), false)?,
    };
    if vars.contains(RAW_PARAMS) {
        let error = bad_options("Part of a -e value is not key=value, and would be lost.");
        return Err(
            error.hint("Quote a value with spaces twice, as in -e 'name=\"two words\"'. A file needs @ before it.")
        );
    }
    for name in vars.keys() {
        if let Err(warning) = check_name(name) {
            warn(warning);
        }
        engine::playbook::keywords::warn_if_reserved(name);
    }
    Ok(vars)
}
