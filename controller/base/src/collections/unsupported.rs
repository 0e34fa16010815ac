//! The kinds of plugin that errand cannot run, because they work on Ansible's own objects.

use std::path::Path;

use super::{Catalog, PluginType};
use crate::diagnostic::{Diagnostic, Result, warn};

impl Catalog {
    /// The callback plugins that Ansible would run without being asked by a task, each with its file.
    pub fn unasked_plugins(&self) -> Vec<(PluginType, String, String)> {
        let plugins = self.local_plugins(PluginType::Callback);
        let active = plugins.iter().filter(|(_, path)| runs_unasked(path));
        active.map(|(name, path)| (PluginType::Callback, name.clone(), path.display().to_string())).collect()
    }

    pub fn refuse_unasked_plugins(&self) -> Result<()> {
        for (kind, name, place) in self.unasked_plugins() {
            let report = Diagnostic::new(format!("The {} plugin '{name}' ({place}) is not supported.", kind.noun()));
            warn(report.hint("The run goes on without it."));
        }
        Ok(())
    }
}

fn runs_unasked(path: &Path) -> bool {
    let source: String = std::fs::read_to_string(path).unwrap_or_default().replace([' ', '\t'], "").replace('"', "'");
    let waits = ["_ENABLED=True", "_WHITELIST=True", "CALLBACK_TYPE='stdout'"].iter().any(|mark| source.contains(mark));
    !waits && source.contains("CallbackModule")
}
