//! Reads inventory sources: files, folders, scripts, host lists and the files of plugins.

mod constructed;
mod generator;
mod ini;
mod plugin;
mod script;
mod toml;
mod tree;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::config::paths::list;
use base::config::settings::base::*;
use base::config::{Config, Provenance, decode, without_comment_line};
use base::diagnostic::Context;
use base::diagnostic::{Diagnostic, Origin, Result, Source, warn};
use base::value::{Map, Value};
use base::yaml;
use jinja::Environment;
use pycompat::regex;

use super::address::{MAX_HOSTS, expand, split_port};
use super::{Inventory, PluginWorker, Stage, UNGROUPED, VarsPlugins};

const MAX_FOLDER_DEPTH: usize = 32;

/// What to read, and what plugins may see besides.
pub struct Sources<'a> {
    /// Absolute paths and host lists.
    pub names: &'a [String],
    pub environment: &'a Arc<Environment>,
    pub extra_vars: &'a Map,
    pub cached_facts: &'a dyn Fn(&str) -> Map,
    pub worker: &'a Arc<PluginWorker>,
    /// Whether a plugin may answer from its cache.
    pub uses_cache: bool,
}

impl Sources<'_> {
    fn config(&self) -> &Config {
        &self.environment.config
    }

    pub fn vars_plugins(&self, stage: Stage) -> VarsPlugins {
        self.vars_plugins_beside(self.names, stage)
    }

    fn vars_plugins_beside(&self, names: &[String], stage: Stage) -> VarsPlugins {
        let folder = |path: &Path| if path.is_dir() { Some(path.to_owned()) } else { path.parent().map(PathBuf::from) };
        let mut folders = Vec::from_iter(names.iter().map(Path::new).filter(|path| path.exists()).filter_map(folder));
        folders.dedup();
        VarsPlugins::new(folders, stage, self.environment, self.worker)
    }

    /// The names of the Python plugins that reading them would need. None is run to find out.
    pub fn python_plugins(&self) -> Result<Vec<String>> {
        let mut names: Vec<String> = self.config().list(&INVENTORY_ENABLED).map(String::from).collect();
        names.retain(|name| !plugin::is_built_in(name, self));
        for source in self.names {
            for file in files_of(source, self.config(), 0)? {
                names.extend(plugin::native_reader(&file, self).1.filter(|name| !plugin::is_built_in(name, self)));
            }
        }
        Ok(names)
    }

    /// Only the user's own `false` counts, not the default.
    fn may_leave_out(&self) -> bool {
        let setting = &INVENTORY_ANY_UNPARSED_IS_FAILED;
        *self.config().provenance(setting) != Provenance::Default && !self.config().flag(setting)
    }

    fn is_enabled(&self, plugin: &str) -> bool {
        self.config().list(&INVENTORY_ENABLED).any(|name| name.trim_start_matches("ansible.builtin.") == plugin)
    }

    fn group_name(&self, written: &str, origin: Option<Origin>) -> String {
        group_name(written, origin, self.config())
    }
}

/// The name that a group gets under `force_valid_group_names`.
pub fn group_name(written: &str, origin: Option<Origin>, config: &Config) -> String {
    let (policy, safe) = (config.text(&TRANSFORM_INVALID_GROUP_CHARS), safe_group_name(written));
    if safe != written && matches!(policy, Some("never" | "always")) {
        let fate = if policy == Some("always") { "and automatically replaced" } else { "but not replaced" };
        let hint = "Use letters, digits and underscores, or set force_valid_group_names = ignore.";
        warn(
            Diagnostic::new(format!("Invalid characters were found in group names {fate}, use -vvvv to see details"))
                .at(origin)
                .note(format!("The name is '{written}'."), None)
                .hint(hint),
        );
    }
    if matches!(policy, Some("always" | "silently")) { safe } else { written.into() }
}

fn safe_group_name(name: &str) -> String {
    let is_safe = |index, c: char| c == '_' || (c.is_alphanumeric() && !(index == 0 && c.is_ascii_digit()));
    name.char_indices().map(|(index, c)| if is_safe(index, c) { c } else { '_' }).collect()
}

/// Part of an inventory must not pass for the whole, so a source that cannot be read is an error beside others that can.
/// If none can, there are no hosts to act on, and as in Ansible that is only a warning. A Python plugin that fails
/// is always an error.
pub fn load(sources: &Sources) -> Result<Inventory> {
    let mut inventory = Inventory::default();
    let (mut any_read, mut left_out) = (false, Vec::new());
    for name in sources.names {
        let mut is_read = false;
        for file in files_of(name, sources.config(), 0)? {
            is_read |= read_source(&mut inventory, &file, sources, &mut left_out)?;
        }
        if !is_read && Path::new(name).is_dir() && sources.config().flag(&INVENTORY_ANY_UNPARSED_IS_FAILED) {
            return Err(Diagnostic::new(format!(
                "Unable to parse {name} as an inventory source: the folder holds none"
            )));
        }
        if !is_read && Path::new(name).is_dir() && name != "/etc/ansible/hosts" {
            warn(Diagnostic::new(format!("Unable to parse {name} as an inventory source")));
        }
        any_read |= is_read;
    }
    if let Some(error) = left_out.first()
        && any_read
        && !sources.may_leave_out()
    {
        let note = "To go on without it, set any_unparsed_is_failed = false in [inventory].";
        return Err(error.clone().with_kind(base::diagnostic::DiagnosticKind::General).note(note, None));
    }
    left_out.into_iter().for_each(warn);
    inventory.current_source = None;
    inventory.reconcile()?;
    warn_of_ambiguous_names(&inventory);
    let nothing = |message: &str| Diagnostic::new(message).hint("Name an inventory with -i.");
    if !any_read && sources.config().flag(&INVENTORY_UNPARSED_IS_FAILED) {
        return Err(nothing("No inventory was parsed, please check your configuration and options."));
    } else if !any_read && sources.config().flag(&INVENTORY_UNPARSED_WARNING) {
        warn(nothing("No inventory was parsed, only implicit localhost is available"));
    }
    Ok(inventory)
}

fn warn_of_ambiguous_names(inventory: &Inventory) {
    for name in inventory.group_names().filter(|name| inventory.host(name).is_some()) {
        warn(
            Diagnostic::new(format!("Found both group and host with same name: {name}")).hint("Rename one of the two."),
        );
    }
    let mut local = Vec::from_iter(super::LOCALHOST_NAMES.iter().filter_map(|name| inventory.hosts.get_full(*name)));
    local.sort_by_key(|(position, ..)| *position);
    for (_, name, _) in local.iter().skip(1) {
        let first = local[0].1;
        warn(Diagnostic::new(format!(
            "A duplicate localhost-like entry was found ({name}). First found localhost was {first}"
        )));
    }
}

/// The source itself, or the sources in a folder.
fn files_of(name: &str, config: &Config, depth: usize) -> Result<Vec<String>> {
    if !Path::new(name).is_dir() || depth >= MAX_FOLDER_DEPTH {
        return Ok(vec![name.into()]);
    }
    let mut files = Vec::new();
    for entry in list(Path::new(name))? {
        if !is_ignored(&entry.file_name().unwrap_or_default().to_string_lossy(), config)? {
            files.extend(files_of(&entry.to_string_lossy(), config, depth + 1)?);
        }
    }
    Ok(files)
}

fn read_source(
    inventory: &mut Inventory,
    name: &str,
    sources: &Sources,
    left_out: &mut Vec<Diagnostic>,
) -> Result<bool> {
    let path = Path::new(name);
    // A source counts whole or not at all: half of one could aim a play at the wrong hosts.
    let mut draft = Inventory { current_source: Some(name.into()), ..inventory.clone() };
    let outcome = plugin::read_in_order(&mut draft, name, sources, |draft| {
        if path.exists() {
            read_file(draft, path, sources)
        } else if name.contains(',') {
            read_host_list(draft, name, sources)
        } else {
            Err(Diagnostic::new("there is no such file")
                .hint("Check the path. A list of hosts needs a comma: -i host,"))
        }
    });
    if name == "/etc/ansible/hosts" && !path.exists() && outcome.as_ref().is_err_and(|error| !error.is_past_limit()) {
        return Ok(false);
    }
    draft.sources_read.push(name.into());
    match outcome.map_err(|error| error.context(format!("Unable to parse {name} as an inventory source"))) {
        Ok(()) => *inventory = draft,
        Err(error) if error.is_past_limit() || sources.config().flag(&INVENTORY_ANY_UNPARSED_IS_FAILED) => {
            let error = if error.is_past_limit() {
                error
            } else {
                error.context(format!("Completely failed to parse inventory source {name}"))
            };
            return Err(error.with_kind(base::diagnostic::DiagnosticKind::General));
        }
        Err(error) => {
            left_out.push(error);
            return Ok(false);
        }
    }
    Ok(true)
}

fn is_ignored(name: &str, config: &Config) -> Result<bool> {
    for pattern in config.list(&INVENTORY_IGNORE_PATTERNS) {
        let found = regex::compile(pattern, regex::Flags::default()).and_then(|expression| expression.is_found(name));
        if found.map_err(|error| Diagnostic::new(format!("Invalid inventory ignore pattern '{pattern}': {error}")))? {
            return Ok(true);
        }
    }
    Ok(name.starts_with('.')
        || ["group_vars", "host_vars", "vars_plugins"].contains(&name)
        || config.list(&INVENTORY_IGNORE_EXTS).any(|ending| name.ends_with(ending)))
}

fn disabled(plugin: &str) -> Diagnostic {
    Diagnostic::new(format!("the inventory plugin '{plugin}' is not enabled"))
        .hint("Add it to enable_plugins in [inventory].")
}

fn read_host_list(inventory: &mut Inventory, list: &str, sources: &Sources) -> Result<()> {
    let with_ranges = list.contains('[') && sources.is_enabled("advanced_host_list");
    if !sources.is_enabled("host_list") && !sources.is_enabled("advanced_host_list") {
        return Err(disabled("host_list"));
    }
    for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
        let (name, port) = split_port(entry);
        if with_ranges {
            add_hosts(inventory, entry, UNGROUPED, &Map::new())?;
        } else if inventory.host(name).is_none() {
            inventory.add_host(name, UNGROUPED);
            inventory.set_host_vars(name, &port_vars(port));
        }
    }
    by_plugin(if with_ranges { "advanced_host_list" } else { "host_list" }, list.as_ref(), Ok(()))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0)
}

/// With its dot.
fn extension_of(path: &Path) -> String {
    path.extension().map(|extension| format!(".{}", extension.to_string_lossy())).unwrap_or_default()
}

fn read_file(inventory: &mut Inventory, path: &Path, sources: &Sources) -> Result<()> {
    let mut script_error = None;
    if is_executable(path) && sources.is_enabled("script") {
        match script::run(path, &["--list"]) {
            Ok(listing) => return by_plugin("script", path, script::read(inventory, path, listing, sources)),
            // A script that fails must not be read as an INI file, but a data file with a stray executable bit must.
            Err(error) if script::looks_like_a_program(path) => return Err(failed_with("script")(error)),
            Err(error) => script_error = Some(error),
        }
    }
    read_data_file(inventory, path, sources).map_err(|error| match script_error {
        Some(script_error) => error.note(format!("It is executable, but: {script_error}"), None),
        None => error,
    })
}

fn read_data_file(inventory: &mut Inventory, path: &Path, sources: &Sources) -> Result<()> {
    let vault = &sources.environment.vault;
    let extension = extension_of(path);
    let is_yaml = sources.config().list(&YAML_FILENAME_EXTENSIONS).any(|valid| valid == extension);
    if extension == ".toml" {
        return match sources.is_enabled("toml") {
            true => by_plugin("toml", path, toml::read(inventory, path, sources)),
            false => Err(disabled("toml")),
        };
    }
    let mut yaml_error = None;
    if is_yaml || extension.is_empty() || extension == ".config" {
        match yaml::load_file(path, vault) {
            Ok(Value::Map(data)) if data.contains("plugin") => {
                return read_plugin_file(inventory, path, &data, sources);
            }
            Ok(Value::Map(data)) if sources.is_enabled("yaml") && (is_yaml || tree::looks_like_groups(&data)) => {
                return by_plugin("yaml", path, tree::read(inventory, &data, sources));
            }
            Ok(Value::List(items)) if is_yaml && items.len() != 1 => {
                return Err(Diagnostic::new(
                    "YAML inventory has invalid structure, it should be a dictionary, got a list",
                )
                .hint("A YAML inventory is a mapping of groups."));
            }
            Err(error) if error.is_past_limit() => return Err(error),
            Err(error) if is_yaml => yaml_error = Some(error),
            _ => {}
        }
    }
    if !sources.is_enabled("ini") {
        return Err(yaml_error.unwrap_or_else(|| disabled("ini")));
    }
    let (bytes, vaulted) = vault.read_variables(path)?;
    let text = decode(&bytes).checked_without_comments(path, without_comment_line)?;
    if text.starts_with("#!") && !sources.is_enabled("script") {
        return Err(disabled("script"));
    }
    let source = Source::of_file(path, &text, vaulted);
    let is_for_plugin = text.lines().any(|line| line.starts_with("plugin:"));
    ini::read(inventory, &text, source, vaulted, sources).map_err(|error| {
        let error = yaml_error
            .map_or_else(|| failed_with("ini")(error.context("Failed to parse inventory")), failed_with("yaml"));
        if is_for_plugin { plugin::stop(error) } else { error }
    })?;
    by_plugin("ini", path, Ok(()))
}

fn read_plugin_file(inventory: &mut Inventory, path: &Path, data: &Map, sources: &Sources) -> Result<()> {
    let name = data.get("plugin").and_then(Value::as_str).unwrap_or_default();
    let short = name.trim_start_matches("ansible.builtin.");
    let read = match short {
        "constructed" if plugin::is_built_in(name, sources) => constructed::read,
        "generator" if plugin::is_built_in(name, sources) => generator::read,
        _ => return plugin::read_named(inventory, &path.to_string_lossy(), data, sources),
    };
    if !sources.is_enabled("auto") && !sources.is_enabled(short) {
        return Err(disabled(short));
    }
    let outcome = read(inventory, data, sources).context(|| format!("Failed to parse '{}'", path.display()));
    by_plugin(if sources.is_enabled("auto") { "auto" } else { short }, path, outcome)
}

/// Says at `-vvv` which plugin has read a source, or adds that plugin's name to its error.
fn by_plugin(plugin: &str, path: &Path, outcome: Result<()>) -> Result<()> {
    outcome.map_err(failed_with(plugin))?;
    base::diagnostic::verbose(3, || format!("Parsed {} inventory source with {plugin} plugin", path.display()));
    Ok(())
}

fn failed_with(plugin: &str) -> impl Fn(Diagnostic) -> Diagnostic {
    move |error| error.context(format!("Failed to parse inventory with '{plugin}' plugin"))
}

fn port_vars(port: Option<i64>) -> Map {
    port.map(|port| ("ansible_port", port)).into_iter().collect()
}

/// Adds the hosts that `pattern` stands for, with its port and `vars`.
fn add_hosts(inventory: &mut Inventory, pattern: &str, group: &str, vars: &Map) -> Result<()> {
    let (pattern, port) = split_port(pattern);
    let names = expand(pattern)?;
    inventory.names_from_ranges += if names.len() > 1 { names.len() } else { 0 };
    if inventory.names_from_ranges > MAX_HOSTS {
        let error =
            Diagnostic::new(format!("With '{pattern}' the inventory's ranges give more than {MAX_HOSTS} hosts."));
        return Err(error.past_limit().hint("Check their bounds. A host counts for each range that has it."));
    }
    for name in names {
        let is_new = inventory.host(&name).is_none();
        if is_new && inventory.hosts.len() >= MAX_HOSTS {
            let error = Diagnostic::new(format!("With '{pattern}' the inventory has more than {MAX_HOSTS} hosts."));
            return Err(error.past_limit().hint("Check the bounds of its ranges."));
        }
        inventory.add_host(&name, group);
        inventory.set_host_vars(&name, &port_vars(if is_new { port } else { None }));
        inventory.set_host_vars(&name, vars);
    }
    Ok(())
}
