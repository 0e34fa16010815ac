//! Finds a plugin of the kinds that are named after their files.

use std::path::PathBuf;

use super::{BUILTIN, Catalog, LEGACY, PluginType, split_name, without_legacy};
use crate::diagnostic::Result;

impl Catalog {
    /// The full name and the file of the plugin that `name` means. A short name is the project's own, or else
    /// ansible-core's. Redirects are followed in silence.
    pub fn find(&self, kind: PluginType, name: &str) -> Result<Option<(String, PathBuf)>> {
        let name = without_legacy(name);
        if let Some(file) = self.local_plugins(kind).get(name) {
            return Ok(Some((format!("{LEGACY}.{name}"), file.clone())));
        }
        let full_name = if split_name(name).is_some() { name.into() } else { format!("{BUILTIN}.{name}") };
        let full_name = self.follow_and_report(kind, &full_name, |_| false, drop)?;
        Ok(self.file(kind, &full_name).map(|file| (full_name, file)))
    }
}
