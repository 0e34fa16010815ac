//! Action plugins in Python: which task has one, and what that may ask of its host.

mod host;

use std::path::PathBuf;

use base::collections::{BUILTIN, Catalog, LEGACY, PluginType, split_name, without_legacy};
pub use host::{Definition, HostAccess, HostQuestion};
use sdk::Feature;

use super::actions;
use crate::playbook::{declares, short_name};

/// Ansible's action for every module that has none of its own.
const NORMAL: &str = "normal";
pub const ORDINARY_ACTION: &str = "ansible.builtin.normal";

/// The full name of the Python action that runs a task. `module` is a native one's short name, or another's full name.
pub fn find(catalog: &Catalog, module: &str) -> Option<String> {
    if split_name(module).is_some_and(|(collection, _)| collection != BUILTIN)
        && let Some(plugin) = catalog.action_plugin_of(module)
    {
        return Some(plugin);
    }
    if is_powershell(catalog, module) {
        return Some(ORDINARY_ACTION.into());
    }
    let (own_actions, own_modules) =
        (catalog.local_plugins(PluginType::Action), catalog.local_plugins(PluginType::Module));
    if own_actions.is_empty() && own_modules.is_empty() {
        return None;
    }
    let short = without_legacy(module);
    let Some(native) = actions().find(|action| action.module == short) else {
        return own_actions.contains_key(NORMAL).then(|| format!("{LEGACY}.{NORMAL}"));
    };
    // Ansible's own actions call one another, and their modules, by names that a project can take over.
    let is_replaced = |name: &str| declares(name, Feature::ReplaceableInAnsible) && own_modules.contains_key(name);
    let is_taken_over =
        is_replaced(short) || native.relies_on.is_some_and(|it| own_actions.contains_key(it) || is_replaced(it));
    is_taken_over.then(|| format!("{BUILTIN}.{short}"))
}

/// Whether the module is written in PowerShell, which only ansible-core can pack. A Python file beside such a module
/// usually holds just its documentation.
pub fn is_powershell(catalog: &Catalog, module: &str) -> bool {
    let Some(file) = catalog.file(PluginType::Module, module) else { return false };
    let script = file.with_extension("ps1");
    let has_code = || std::fs::read(&file).is_ok_and(|text| bridge::uses_module_utils(&String::from_utf8_lossy(&text)));
    file == script || script.is_file() && file.extension().is_some_and(|ending| ending == "py") && !has_code()
}

/// Its file, unless it is one of ansible-core's.
pub fn file(catalog: &Catalog, plugin: &str) -> Option<PathBuf> {
    split_name(plugin)
        .filter(|(collection, _)| *collection != BUILTIN)
        .and_then(|_| catalog.file(PluginType::Action, plugin))
}

/// How a message begins that is about the plugin.
pub fn subject(plugin: &str) -> String {
    match split_name(plugin) {
        _ if plugin == ORDINARY_ACTION => "A module in PowerShell".into(),
        Some((BUILTIN, _)) => format!(
            "'{}' runs as Ansible's own action, for the project replaces a part of it. That",
            short_name(plugin)
        ),
        _ => format!("The action plugin '{}'", without_legacy(plugin)),
    }
}
