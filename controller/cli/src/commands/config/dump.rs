//! `errand config dump`.

use base::config::settings::connection::SECRETS;
use base::config::settings::tools::GALAXY_SERVER_LIST;
use base::config::{Config, Provenance, SERVER_OPTIONS, Setting, SettingKind};
use base::value::{Map, Value};
use indexmap::IndexMap;

use super::owner::SettingGroup;

const DEFAULT: &str = "default";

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

type Named<'a> = IndexMap<&'a str, Vec<SettingRow>>;

#[derive(Default)]
pub struct Dump<'a> {
    base: Option<(Vec<SettingRow>, Named<'a>)>,
    /// By their type.
    plugins: IndexMap<&'a str, Named<'a>>,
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

    fn line(&self) -> String {
        format!("{}({}) = {}\n", self.name, self.origin, self.value)
    }

    fn data(&self) -> Map {
        Map::new().with("name", &self.name).with("origin", &self.origin).with("value", self.value.clone())
    }
}

impl<'a> Dump<'a> {
    pub fn new(config: &'a Config, groups: &[SettingGroup], only_changed: bool) -> Self {
        let shown = |mut rows: Vec<SettingRow>| {
            rows.sort_by_key(|row| (row.name.clone(), row.origin == DEFAULT, row.value.is_none()));
            rows.dedup_by(|later, first| later.name == first.name);
            rows.retain(|row| !only_changed || row.origin != DEFAULT);
            rows
        };
        let mut dump = Self::default();
        for SettingGroup { plugin, settings } in groups {
            let rows = settings.iter().map(|(name, setting)| SettingRow::of(name, setting, plugin.is_none(), config));
            let Some((kind, name)) = plugin else {
                let file =
                    SettingRow { name: "CONFIG_FILE".into(), origin: String::new(), value: config.file().into() };
                let options =
                    |server| SERVER_OPTIONS.map(|option| SettingRow::of_server(server, option, config)).into();
                let servers = config.list(&GALAXY_SERVER_LIST).map(|server| (server, shown(options(server))));
                dump.base = Some((shown(rows.chain([file]).collect()), servers.collect()));
                continue;
            };
            let rows = shown(rows.collect());
            if !rows.is_empty() {
                dump.plugins.entry(kind).or_default().insert(name, rows);
            }
        }
        dump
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
            let servers: Map = servers.iter().map(|(name, rows)| (*name, list(rows))).collect();
            items.push(Map::new().with("GALAXY_SERVERS", servers));
        }
        for (kind, plugins) in &self.plugins {
            let plugins = plugins.iter().map(|(name, rows)| Map::new().with(*name, list(rows)));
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
