//! One installed collection: its files and its `meta/runtime.yml`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::Mutex;

use super::versions::{ansible_version, suits_core};
use super::{BUILTIN, PluginListing, PluginType, listing};
use crate::config::Config;
use crate::config::settings::tools::COLLECTIONS_ON_ANSIBLE_VERSION_MISMATCH;
use crate::diagnostic::{Diagnostic, Result, warn};
use crate::value::Value;
use crate::vault::Vault;
use crate::yaml;

#[derive(Default)]
pub struct Collection {
    pub name: String,
    pub path: PathBuf,
    runtime: OnceLock<Result<Value>>,
    version_check: OnceLock<Result<Option<Diagnostic>>>,
    /// The checksum of each file, if it came from a Galaxy server.
    pub(super) published: OnceLock<Option<HashMap<String, String>>>,
    /// By the start of their paths, whether files still have those checksums.
    pub(super) intact: Mutex<HashMap<String, bool>>,
}

impl Collection {
    pub(super) fn find(name: &str, roots: &[PathBuf]) -> Option<Self> {
        if name.contains('/') {
            return None;
        }
        let (namespace, collection) = name.split_once('.')?;
        let path = roots.iter().map(|root| root.join(namespace).join(collection)).find(|path| path.is_dir())?;
        Some(Self { name: name.into(), path, ..Self::default() })
    }

    /// `package` is the `ansible` folder of an ansible-core installation.
    pub(super) fn core(package: &Path) -> Self {
        Self { name: BUILTIN.into(), path: package.into(), ..Self::default() }
    }

    pub fn folder(&self, kind: PluginType) -> PathBuf {
        let is_at_top = self.name == BUILTIN && matches!(kind, PluginType::Module | PluginType::ModuleUtils);
        self.path.join(if is_at_top { "" } else { "plugins" }).join(kind.folder_in_collection())
    }

    /// Dots in `name` stand for folders.
    pub fn file(&self, kind: PluginType, name: &str) -> Option<PathBuf> {
        let path = self.folder(kind).join(name.replace('.', "/"));
        Some(path.with_extension("py")).filter(|python| python.is_file()).or_else(|| {
            let mut beside = PluginListing::new();
            listing::add(&mut beside, kind, path.parent()?, 0);
            beside.swap_remove(path.file_name()?.to_str()?)
        })
    }

    /// The plugins at the top of a kind's folder.
    pub fn plugins(&self, kind: PluginType) -> PluginListing {
        let mut found = PluginListing::new();
        listing::add(&mut found, kind, &self.folder(kind), 0);
        found
    }

    pub(super) fn runtime(&self) -> Result<&Value> {
        let read = || {
            let name = if self.name == BUILTIN { "config/ansible_builtin_runtime.yml" } else { "meta/runtime.yml" };
            let path = self.path.join(name);
            if path.is_file() { yaml::load_file(&path, &Vault::default()) } else { Ok(Value::None) }
        };
        self.runtime.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    /// Compares its `requires_ansible` with the release that errand stands for.
    pub fn check_version(&self, config: &Config) -> Result<()> {
        // The first caller may be one whose warnings are not shown.
        self.version_check.get_or_init(|| self.compare_version(config)).clone()?.into_iter().for_each(warn);
        Ok(())
    }

    /// Gives the warning, if there is one.
    fn compare_version(&self, config: &Config) -> Result<Option<Diagnostic>> {
        let Some(demand) = self.runtime()?.get("requires_ansible").filter(|demand| demand.is_truthy()) else {
            return Ok(None);
        };
        let (name, text) = (&self.name, demand.to_string());
        let has_number =
            |part: &str| part.trim_start_matches([' ', '<', '>', '=', '!', '~']).starts_with(char::is_numeric);
        if !text.split(',').all(has_number) {
            let message = format!(
                "Error parsing collection metadata requires_ansible value from collection {name}: Invalid specifier: '{text}'"
            );
            return Ok(Some(Diagnostic::new(message).at(demand.origin())));
        }
        let mismatch =
            Diagnostic::new(format!("Collection {name} does not support Ansible version {}", ansible_version()));
        match config.text(&COLLECTIONS_ON_ANSIBLE_VERSION_MISMATCH) {
            _ if suits_core(&text) => Ok(None),
            Some("error") => Err(mismatch.at(demand.origin())),
            Some("ignore") => Ok(None),
            _ => Ok(Some(mismatch.at(demand.origin()))),
        }
    }

    /// What the routing table says about a plugin.
    pub fn route(&self, kind: PluginType, name: &str) -> Result<Option<&Value>> {
        Ok(self.runtime()?.get("plugin_routing").and_then(|kinds| kinds.get(kind.folder_in_collection())?.get(name)))
    }

    /// Whether it has the plugin, or knows where that went.
    pub fn knows(&self, kind: PluginType, name: &str) -> Result<bool> {
        Ok(self.file(kind, name).is_some() || self.route(kind, name)?.is_some())
    }
}
