//! `errand config dump`.

use base::config::settings::connection::SECRETS;
use base::config::settings::tools::GALAXY_SERVER_LIST;
use base::config::{Config, Provenance, SERVER_OPTIONS, Setting, SettingKind};
use base::diagnostic::{Context, Result};
use base::value::{Map, Value};
use bridge::PluginOption;
use indexmap::IndexMap;

use super::owner::{Selected, SettingGroup};

const DEFAULT: &str = "default";
const REQUIRED: &str = "REQUIRED";

/// Plugins do not say which of their options are secret, so their names have to.
const SECRET_ENDINGS: [&str; 11] = [
    "pass",
    "passphrase",
    "passwd",
    "password",
    "secret",
    "secret_id",
    "token",
    "apikey",
    "_key",
    "credentials",
    "webhook_url",
];

/// Ansible shows these defaults for base settings that its plugins take as unset.
const NOMINAL_DEFAULTS: [(&str, &str); 3] = [
    ("CACHE_PLUGIN_PREFIX", "ansible_facts"),
    ("DEFAULT_BECOME_FLAGS", ""),
    ("DEFAULT_MANAGED_STR", "Ansible managed"),
];

struct SettingRow {
    name: String,
    origin: String,
    value: Value,
}

type Named = IndexMap<String, Vec<SettingRow>>;

#[derive(Default)]
pub struct Dump {
    base: Option<(Vec<SettingRow>, Named)>,
    /// By their type.
    plugins: IndexMap<&'static str, Named>,
}

impl SettingRow {
    fn new(name: &str, (value, provenance): (Value, Provenance), is_secret: bool, config: &Config) -> Self {
        let origin = match provenance {
            Provenance::Default | Provenance::CommandLine => DEFAULT.into(),
            Provenance::File => Value::from(config.file()).to_string(),
            Provenance::Environment(variable) => format!("env: {variable}"),
        };
        Self { name: name.into(), origin, value: if is_secret && !value.is_none() { "<hidden>".into() } else { value } }
    }

    fn of(name: &str, setting: &Setting, is_base: bool, config: &Config) -> Self {
        // ssh has names of its own for some base settings.
        let is_for_ssh = |name: &str| name.starts_with("ssh_connection.") || name.starts_with("ANSIBLE_SSH_");
        let counts = |name: &str| !is_base || setting.name.starts_with("SSH_") || !is_for_ssh(name);
        let nominal = NOMINAL_DEFAULTS.iter().find(|(base_name, _)| *base_name == name);
        let unset =
            || match (nominal.map_or_else(|| config.default_of(setting), |(_, text)| (*text).into()), setting.kind) {
                (Value::None, SettingKind::Flag) => (false.into(), Provenance::Default),
                (default, _) => (default, Provenance::Default),
            };
        let is_secret = SECRETS.iter().any(|secret| secret.name == setting.name);
        Self::new(name, config.read_leniently(setting, counts).unwrap_or_else(unset), is_secret, config)
    }

    fn of_server(server: &str, option: &str, config: &Config) -> Self {
        let is_secret = matches!(option, "password" | "token" | "client_secret");
        let Some((text, variable)) = config.server_option(server, option) else {
            return Self::new(option, (Value::None, Provenance::Default), is_secret, config);
        };
        let row = Self::new(option, (text.into(), Provenance::File), is_secret, config);
        Self { origin: variable.map_or(row.origin, |variable| format!("env: {variable}")), ..row }
    }

    fn of_plugin(option: &PluginOption, config: &Config) -> Result<Self> {
        let (value, origin) = option.value(config, &|_| Ok(None))?.unwrap_or((Value::None, REQUIRED.into()));
        let is_secret = SECRET_ENDINGS.iter().any(|ending| option.name.to_lowercase().ends_with(ending))
            || ["no_log", "secret"].iter().any(|mark| option.definition.flag(mark));
        let is_hidden = is_secret && origin != DEFAULT && value.as_str().is_some();
        Ok(Self {
            name: option.name.clone(),
            origin,
            value: if is_hidden { "<hidden>".into() } else { value.without_passwords() },
        })
    }

    fn line(&self) -> String {
        format!("{}({}) = {}\n", self.name, self.origin, self.value)
    }

    fn data(&self) -> Map {
        Map::new().with("name", &self.name).with("origin", &self.origin).with("value", self.value.clone())
    }
}

impl Dump {
    pub fn new(config: &Config, selected: &Selected, only_changed: bool) -> Result<Self> {
        let shown = |mut rows: Vec<SettingRow>| {
            rows.sort_by_key(|row| (row.name.clone(), row.origin == DEFAULT, row.value.is_none()));
            rows.dedup_by(|later, first| later.name == first.name);
            rows.retain(|row| !only_changed || ![DEFAULT, REQUIRED].contains(&row.origin.as_str()));
            rows
        };
        let mut dump = Self::default();
        for SettingGroup { plugin, settings } in &selected.native {
            let rows = settings.iter().map(|(name, setting)| SettingRow::of(name, setting, plugin.is_none(), config));
            let Some((kind, name)) = plugin else {
                let file =
                    SettingRow { name: "CONFIG_FILE".into(), origin: String::new(), value: config.file().into() };
                let options =
                    |server| SERVER_OPTIONS.map(|option| SettingRow::of_server(server, option, config)).into();
                let servers = config.list(&GALAXY_SERVER_LIST).map(|server| (server.into(), shown(options(server))));
                dump.base = Some((shown(rows.chain([file]).collect()), servers.collect()));
                continue;
            };
            let rows = shown(rows.collect());
            if !rows.is_empty() {
                dump.plugins.entry(kind).or_default().insert(name.to_string(), rows);
            }
        }
        for group in &selected.python {
            let rows = group.options.iter().map(|option| SettingRow::of_plugin(option, config)).collect::<Result<_>>();
            let rows =
                shown(rows.context(|| format!("The {} plugin '{}' has a wrong setting", group.kind, group.name))?);
            if !rows.is_empty() {
                dump.plugins.entry(group.kind).or_default().insert(group.name.clone(), rows);
            }
        }
        dump.plugins.sort_keys();
        dump.plugins.values_mut().for_each(Named::sort_keys);
        Ok(dump)
    }

    pub fn text(&self) -> String {
        let lines = |rows: &[SettingRow]| rows.iter().map(SettingRow::line).collect::<String>();
        let mut text = String::new();
        if let Some((rows, servers)) = &self.base {
            text += &format!("{}\nGALAXY_SERVERS:\n", lines(rows));
            for (name, rows) in servers {
                text += &format!("\n\n{name}\n{}\n{}", "=".repeat(name.len()), lines(rows));
            }
        }
        for (kind, plugins) in &self.plugins {
            if self.base.is_some() {
                text += &format!("\n{}:\n{}\n", kind.to_uppercase(), "=".repeat(kind.len()));
            }
            for (name, rows) in plugins {
                text += &format!("\n{name}:\n{}\n{}", "_".repeat(name.len()), lines(rows));
            }
        }
        text
    }

    pub fn data(&self) -> Value {
        let list = |rows: &[SettingRow]| rows.iter().map(SettingRow::data).collect::<Value>();
        let mut items = Vec::new();
        if let Some((rows, servers)) = &self.base {
            items.extend(rows.iter().map(SettingRow::data));
            let servers: Map = servers.iter().map(|(name, rows)| (name, list(rows))).collect();
            items.push(Map::new().with("GALAXY_SERVERS", servers));
        }
        for (kind, plugins) in &self.plugins {
            let plugins = plugins.iter().map(|(name, rows)| Map::new().with(name, list(rows)));
            match self.base {
                Some(_) => {
                    items.push(Map::new().with(format!("{}_PLUGINS", kind.to_uppercase()), Value::from_iter(plugins)))
                }
                None => items.extend(plugins),
            }
        }
        items.into_iter().collect()
    }
}
