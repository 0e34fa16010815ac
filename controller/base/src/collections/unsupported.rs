//! The kinds of plugin that errand cannot run, because they work on Ansible's own objects.

use std::path::Path;

use super::{Catalog, PluginType};
use crate::config::settings::plugins::VARIABLE_PLUGINS_ENABLED;
use crate::diagnostic::{Diagnostic, Result, warn};

impl Catalog {
    /// The callback and vars plugins that Ansible would run without being asked by a task, each with its file.
    pub fn unasked_plugins(&self) -> Vec<(PluginType, String, String)> {
        let enabled =
            self.config.list(&VARIABLE_PLUGINS_ENABLED).map(|name| name.trim_start_matches("ansible.builtin."));
        let enabled: Vec<&str> = enabled.filter(|name| *name != "host_group_vars").collect();
        let mut found: Vec<_> = enabled
            .iter()
            .map(|name| (PluginType::Vars, (*name).to_owned(), "vars_plugins_enabled".to_owned()))
            .collect();
        for kind in [PluginType::Callback, PluginType::Vars] {
            let plugins = self.local_plugins(kind);
            let active = plugins.iter().filter(|(name, path)| !enabled.contains(&name.as_str()) && runs_unasked(path));
            found.extend(active.map(|(name, path)| (kind, name.clone(), path.display().to_string())));
        }
        found
    }

    /// A callback is only warned of. A vars plugin stops the run, which would do something else without its variables.
    pub fn refuse_unasked_plugins(&self) -> Result<()> {
        for (kind, name, place) in self.unasked_plugins() {
            let report = Diagnostic::new(format!("The {} plugin '{name}' ({place}) is not supported.", kind.noun()));
            if kind == PluginType::Vars {
                return Err(
                    report.hint("Move its variables to group_vars, host_vars or an inventory script, and remove it.")
                );
            }
            warn(report.hint("The run goes on without it."));
        }
        Ok(())
    }
}

fn runs_unasked(path: &Path) -> bool {
    let source: String = std::fs::read_to_string(path).unwrap_or_default().replace([' ', '\t'], "").replace('"', "'");
    let waits = ["_ENABLED=True", "_WHITELIST=True", "CALLBACK_TYPE='stdout'"].iter().any(|mark| source.contains(mark));
    !waits && ["CallbackModule", "VarsModule"].iter().any(|class| source.contains(class))
}
