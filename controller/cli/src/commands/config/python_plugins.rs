//! The Python plugins whose options `errand config` shows.

use base::collections::{BUILTIN, LEGACY, PluginType, split_name};
use base::diagnostic::{Result, warn};
use bridge::{PluginOption, Plugins, installed_plugins, plugin_options};

pub struct PluginGroup {
    pub kind: &'static str,
    /// As `ansible-config` shows it.
    pub name: String,
    pub options: Vec<PluginOption>,
}

impl PluginGroup {
    fn new(kind: PluginType, full_name: &str, options: Vec<PluginOption>) -> Self {
        let name = match split_name(full_name) {
            Some((BUILTIN | LEGACY, name)) => name.into(),
            Some((collection, name)) => format!("ansible_collections.{collection}.plugins.{}.{name}", kind.noun()),
            None => full_name.into(),
        };
        Self { kind: kind.noun(), name, options }
    }

    pub fn named(plugins: &Plugins, kind: PluginType, name: &str) -> Result<Option<Self>> {
        let Some((full_name, file)) = plugins.catalog().find(kind, name)? else { return Ok(None) };
        Ok(Some(Self::new(kind, &full_name, plugin_options(plugins, kind, &full_name, &file)?)))
    }

    /// The project's own, and those of ansible-core that are not `native`. A collection's are shown only by name.
    pub fn all(plugins: &Plugins, kind: PluginType, native: &[&str]) -> Vec<Self> {
        let mut installed = installed_plugins(plugins, kind, |collection| [BUILTIN, LEGACY].contains(&collection));
        installed.retain(|name, _| !name.strip_prefix("ansible.builtin.").is_some_and(|name| native.contains(&name)));
        let read = |(name, file): (String, std::path::PathBuf)| {
            Some(Self::new(kind, &name, plugin_options(plugins, kind, &name, &file).map_err(warn).ok()?))
        };
        installed.into_iter().filter_map(read).filter(|group| !group.options.is_empty()).collect()
    }
}
