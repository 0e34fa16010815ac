//! Ansible shows many settings as the options of a plugin. This says whose each one is.

use std::sync::LazyLock;

use base::collections::PluginType;
use base::config::{Setting, settings};
use base::diagnostic::{Diagnostic, Result, warn};
use bridge::Plugins;
use clap::Args;
use transport::connection;

use super::python_plugins::PluginGroup;

const TYPES: [&str; 14] = [
    "all",
    "base",
    "become",
    "cache",
    "callback",
    "cliconf",
    "connection",
    "errand",
    "httpapi",
    "inventory",
    "lookup",
    "netconf",
    "shell",
    "vars",
];

/// A type, a plugin, and what the names of its settings start with. The rest of a name is the option's.
const OTHER_PLUGINS: &[(&str, &str, &str)] = &[
    ("become", "doas", "DOAS_"),
    ("become", "su", "SU_"),
    ("become", "sudo", "SUDO_"),
    ("cache", "jsonfile", "JSONFILE_"),
    ("callback", "default", "CALLBACK_"),
    ("callback", "junit", "JUNIT_"),
    ("callback", "profile_tasks", "PROFILE_TASKS_"),
    ("callback", "tree", "TREE_"),
    ("errand", "errand", "ERRAND_"),
    ("inventory", "constructed", "CONSTRUCTED_"),
    ("inventory", "generator", "GENERATOR_"),
    ("inventory", "script", "SCRIPT_"),
    ("inventory", "yaml", "YAML_INVENTORY_"),
    ("lookup", "url", "URL_LOOKUP_"),
    ("shell", "sh", "SH_"),
    ("vars", "host_group_vars", "HOST_GROUP_VARS_"),
];

/// `OTHER_PLUGINS`, and each connection that has settings under its own name.
static PLUGINS: LazyLock<Vec<(&str, &str, String)>> = LazyLock::new(|| {
    let connections =
        connection::PLUGINS.iter().map(|plugin| ("connection", plugin.name, plugin.name.to_uppercase() + "_"));
    let has_settings = |prefix: &str| settings::known().any(|setting| setting.name.starts_with(prefix));
    let mut plugins = Vec::from_iter(connections.filter(|(.., prefix)| has_settings(prefix)));
    plugins.extend(OTHER_PLUGINS.iter().map(|(kind, name, prefix)| (*kind, *name, prefix.to_string())));
    plugins.sort();
    plugins
});

/// The options that the start of a name does not give: the setting, the plugin and the option.
const RENAMED: &[(&str, &str, &str)] = &[
    ("ASYNC_DIR", "sh", "async_dir"),
    ("BECOME_PASSWORD", "sudo", "become_pass"),
    ("CHECK_MODE_MARKERS", "default", "check_mode_markers"),
    ("CONNECTION_PASSWORD", "ssh", "password"),
    ("DISPLAY_FAILED_STDERR", "default", "display_failed_stderr"),
    ("DISPLAY_INCLUDED_HOSTS", "default", "display_included_hosts"),
    ("DISPLAY_OK_HOSTS", "default", "display_ok_hosts"),
    ("INVENTORY_USE_EXTRA_VARS", "constructed", "use_extra_vars"),
    ("REMOTE_TMP", "sh", "remote_tmp"),
    ("SHELL_TYPE", "sh", "type"),
    ("SHOW_PER_HOST_START", "default", "show_per_host_start"),
    ("SHOW_TASK_PATH_ON_FAILURE", "default", "show_task_path_on_failure"),
    ("SSH_ARGS", "ssh", "ssh_args"),
    ("SSH_COMMON_ARGS", "ssh", "ssh_common_args"),
    ("SSH_EXECUTABLE", "ssh", "ssh_executable"),
    ("SSH_EXTRA_ARGS", "ssh", "ssh_extra_args"),
    ("SSH_RETRIES", "ssh", "reconnection_retries"),
    ("SSH_TRANSFER_METHOD", "ssh", "ssh_transfer_method"),
    ("SYSTEM_TMPDIRS", "sh", "system_tmpdirs"),
];

/// Base settings that a plugin reads too, where none of its own is set.
const SHARED: &[(&str, &str, &str)] = &[
    ("ANSIBLE_PIPELINING", "ssh", "pipelining"),
    ("CACHE_PLUGIN_CONNECTION", "jsonfile", "_uri"),
    ("CACHE_PLUGIN_PREFIX", "jsonfile", "_prefix"),
    ("CACHE_PLUGIN_TIMEOUT", "jsonfile", "_timeout"),
    ("DEFAULT_PRIVATE_KEY_FILE", "ssh", "private_key_file"),
    ("DEFAULT_REMOTE_PORT", "ssh", "port"),
    ("DEFAULT_REMOTE_USER", "ssh", "remote_user"),
    ("DEFAULT_TIMEOUT", "ssh", "timeout"),
    ("DISPLAY_SKIPPED_HOSTS", "default", "display_skipped_hosts"),
    ("HOST_KEY_CHECKING", "ssh", "host_key_checking"),
    ("SHOW_CUSTOM_STATS", "default", "show_custom_stats"),
];

#[derive(Args)]
pub struct SettingSelection {
    /// The base settings, the options of one type of plugin, errand's own, or all
    #[arg(short = 't', long = "type", default_value = "base", value_parser = TYPES)]
    kind: String,
    /// Only these plugins of that type
    plugins: Vec<String>,
}

pub struct SettingGroup {
    /// The type and the name. The base settings have none.
    pub plugin: Option<(&'static str, &'static str)>,
    /// In the order of their names. Where two have one name, the first that is set counts.
    pub settings: Vec<(String, &'static Setting)>,
}

/// The plugin and the option, unless it is a base setting.
fn owner(setting: &Setting) -> Option<(&'static str, String)> {
    // errand's own settings are listed apart, so that the base settings stay the ones that scripts know.
    if let Some(key) = setting.ini.iter().find_map(|name| name.strip_prefix("errand.")) {
        return Some(("errand", key.into()));
    }
    let renamed = RENAMED.iter().find(|(name, ..)| *name == setting.name);
    let by_prefix = || {
        let option = |(_, plugin, prefix): &(_, _, String)| {
            Some((*plugin, setting.name.strip_prefix(prefix.as_str())?.to_lowercase()))
        };
        if setting.name.starts_with("SSH_AGENT") { None } else { PLUGINS.iter().find_map(option) }
    };
    renamed.map(|(_, plugin, option)| (*plugin, (*option).into())).or_else(by_prefix)
}

fn group(plugin: Option<(&'static str, &'static str)>) -> SettingGroup {
    let wanted = plugin.map(|(_, name)| name);
    let own = settings::known().filter_map(|setting| match owner(setting) {
        Some((plugin, option)) => (Some(plugin) == wanted).then_some((option, setting)),
        None => wanted.is_none().then(|| (setting.name.into(), setting)),
    });
    let shared = SHARED.iter().filter(|(_, plugin, _)| Some(*plugin) == wanted).filter_map(|(name, _, option)| {
        Some(((*option).into(), settings::known().find(|setting| setting.name == *name)?))
    });
    let mut settings: Vec<(String, _)> = own.chain(shared).collect();
    settings.sort_by(|left, right| left.0.cmp(&right.0));
    SettingGroup { plugin, settings }
}

pub struct Selected {
    pub native: Vec<SettingGroup>,
    pub python: Vec<PluginGroup>,
    /// Whether all types were asked for.
    pub is_all: bool,
}

impl SettingSelection {
    pub fn groups(&self, python: &Plugins) -> Result<Selected> {
        let is_all = self.kind == "all";
        let of_type = PLUGINS.iter().filter(|(kind, ..)| *kind == self.kind || is_all);
        let native: Vec<_> = of_type.map(|(kind, name, _)| (*kind, *name)).collect();
        let kinds = PluginType::CONFIGURABLE.into_iter().filter(|kind| kind.noun() == self.kind || is_all);
        let base = matches!(self.kind.as_str(), "base" | "all").then(|| group(None));
        let mut selected = Selected { native: base.into_iter().collect(), python: Vec::new(), is_all };
        if self.plugins.is_empty() {
            selected.native.extend(native.iter().map(|plugin| group(Some(*plugin))));
            for kind in kinds.clone() {
                let names = native.iter().filter(|(other, _)| *other == kind.noun()).map(|(_, name)| *name);
                selected.python.extend(PluginGroup::all(python, kind, &Vec::from_iter(names)));
            }
        }
        for name in &self.plugins {
            let is_own = kinds.clone().any(|kind| python.catalog().local_plugins(kind).contains_key(name));
            let found = native.iter().find(|(_, known)| !is_own && is_native_name(name, known));
            if let Some(plugin) = found {
                selected.native.push(group(Some(*plugin)));
                continue;
            }
            let found = kinds.clone().find_map(|kind| PluginGroup::named(python, kind, name).transpose());
            if found.is_none() {
                let warning = Diagnostic::new(format!("Skipping {name} as we could not find matching plugin"));
                warn(warning.suggest(name, native.iter().map(|(_, name)| name)).hint("Give its type with -t."));
            }
            selected.python.extend(found.transpose()?);
        }
        Ok(selected)
    }
}

/// A private collection may have a plugin with the short name of one that errand has.
fn is_native_name(name: &str, known: &str) -> bool {
    match base::collections::split_name(name) {
        Some((collection, short)) => {
            short == known && (collection.starts_with("ansible.") || base::collections::is_known(collection))
        }
        None => name == known,
    }
}
