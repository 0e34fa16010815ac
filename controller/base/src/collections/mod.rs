//! Where modules and plugins that are not built in are found: beside playbooks, in roles, and in collections.
//!
//! A `Catalog` gathers these folders as playbooks and roles are loaded, and answers lookups by name. Collections that
//! are installed as Python packages are looked for last, because finding them means starting Python.

mod collection;
mod installation;
mod kind;
mod known;
mod listing;
mod moved;
mod own_copy;
mod rejected;
mod routing;
mod search;
pub mod versions;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use collection::Collection;
use indexmap::IndexSet;
pub use installation::{Installation, likely_pythons};
pub use kind::PluginType;
pub use known::{is_known, known_names};
pub use listing::PluginListing;
use parking_lot::RwLock;
pub use routing::with_removal;

use crate::config::settings::base::COLLECTIONS_PATHS;
use crate::config::settings::plugins::COLLECTIONS_SCAN_SYS_PATH;
use crate::config::{Config, paths};

pub const BUILTIN: &str = "ansible.builtin";
/// Stands for the plugins that are in no collection.
pub const LEGACY: &str = "ansible.legacy";

/// As in Ansible, a playbook's or a role's plugins are there for all that is loaded after it.
#[derive(Default)]
pub struct Catalog {
    config: Config,
    known: RwLock<CatalogState>,
    installation: OnceLock<Option<Installation>>,
    rejected: OnceLock<crate::diagnostic::Result<Vec<String>>>,
}

#[derive(Clone, Default)]
struct CatalogState {
    /// The folders of playbooks and roles, which may hold plugins of any kind.
    homes: IndexSet<PathBuf>,
    local_folders: IndexSet<(PluginType, PathBuf)>,
    listings: HashMap<PluginType, Arc<PluginListing>>,
    collection_roots: IndexSet<PathBuf>,
    has_project_collections: bool,
    collections: HashMap<String, Arc<Collection>>,
    /// Keeps the revision growing when folders are taken back.
    taken_back: usize,
}

/// `namespace.collection.name` as its collection and its name, which may have more dots.
pub fn split_name(full_name: &str) -> Option<(&str, &str)> {
    let (index, _) = full_name.match_indices('.').nth(1)?;
    let is_plain = !full_name.contains('/') && !full_name.split('.').any(str::is_empty);
    is_plain.then(|| (&full_name[..index], &full_name[index + 1..]))
}

/// A name without `ansible.legacy`, which says no more than the short name does.
pub fn without_legacy(name: &str) -> &str {
    name.strip_prefix("ansible.legacy.").unwrap_or(name)
}

impl Catalog {
    pub fn new(config: &Config) -> Self {
        Self { config: config.clone(), ..Self::default() }
    }

    pub fn add_playbook_folder(&self, folder: &Path) {
        self.add_collections_beside(folder);
        self.add_role_folder(folder);
    }

    pub fn add_collections_beside(&self, folder: &Path) {
        let (mut known, root) = (self.known.write(), paths::absolute(&folder.join("collections")));
        known.has_project_collections |= root.join("ansible_collections").is_dir();
        known.collection_roots.insert(root);
    }

    pub fn add_role_folder(&self, folder: &Path) {
        self.known.write().homes.insert(paths::absolute(folder));
        let candidates = PluginType::ALL.map(|kind| (kind, folder.join(kind.local_folder())));
        for (kind, path) in candidates.into_iter().filter(|(_, path)| path.is_dir()) {
            let mut known = self.known.write();
            if known.local_folders.insert((kind, path)) {
                known.listings.remove(&kind);
            }
        }
    }

    /// Grows whenever a folder is added.
    pub fn revision(&self) -> usize {
        let known = self.known.read();
        known.homes.len() + known.collection_roots.len() + known.local_folders.len() + known.taken_back
    }

    /// Takes back the folders that `work` adds. Nothing else may use the catalog meanwhile.
    pub fn tentatively(&self, work: impl FnOnce()) {
        let (before, first) = (self.known.read().clone(), self.revision());
        work();
        let added = self.revision() - first;
        if added > 0 {
            *self.known.write() = CatalogState { taken_back: before.taken_back + added + 1, ..before };
        }
    }

    /// The folders of the playbooks and roles that have been loaded.
    pub fn homes(&self) -> Vec<PathBuf> {
        self.known.read().homes.iter().cloned().collect()
    }

    /// The folders beside which collections are looked for.
    pub fn playbook_folders(&self) -> Vec<PathBuf> {
        self.known.read().collection_roots.iter().filter_map(|root| root.parent()).map(PathBuf::from).collect()
    }

    /// The folders with plugins that are in no collection, best first.
    pub fn local_folders(&self, kind: PluginType) -> Vec<PathBuf> {
        let known = self.known.read();
        let added = known.local_folders.iter().filter(|(other, _)| *other == kind).map(|(_, path)| path.as_path());
        let configured = kind.search_path().into_iter().flat_map(|setting| self.config.paths(setting));
        added.chain(configured.filter(|path| path.is_dir())).map(PathBuf::from).collect()
    }

    pub fn local_plugins(&self, kind: PluginType) -> Arc<PluginListing> {
        if let Some(listing) = self.known.read().listings.get(&kind) {
            return listing.clone();
        }
        let listing = Arc::new(listing::of(kind, &self.local_folders(kind)));
        self.known.write().listings.insert(kind, listing.clone());
        listing
    }

    /// The controller's Python. Finding it starts a process, so ask only when it is needed.
    pub fn installation(&self) -> Option<&Installation> {
        self.installation.get_or_init(|| Installation::find(&self.config)).as_ref()
    }

    /// The `ansible_collections` folders that are known without starting Python.
    pub fn configured_roots(&self) -> Vec<PathBuf> {
        let beside = self.known.read().collection_roots.clone();
        beside.into_iter().chain(self.config.paths(&COLLECTIONS_PATHS).map(PathBuf::from)).map(below_root).collect()
    }

    fn python_roots(&self) -> Vec<PathBuf> {
        let installation = if self.config.flag(&COLLECTIONS_SCAN_SYS_PATH) { self.installation() } else { None };
        installation.iter().flat_map(|found| found.import_path.iter().cloned()).map(below_root).collect()
    }

    /// Every `ansible_collections` folder, best first.
    pub fn collection_roots(&self) -> Vec<PathBuf> {
        self.configured_roots().into_iter().chain(self.python_roots()).filter(|root| root.is_dir()).collect()
    }

    /// Looks only in the configured paths, which costs no process.
    pub fn configured_collection(&self, name: &str) -> Option<Arc<Collection>> {
        let cached = self.known.read().collections.get(name).cloned();
        cached.or_else(|| self.remember(Collection::find(name, &self.configured_roots())?))
    }

    /// `ansible.builtin` is the ansible-core installation, if there is one.
    pub fn collection(&self, name: &str) -> Option<Arc<Collection>> {
        self.configured_collection(name).or_else(|| {
            self.remember(match name {
                LEGACY => return None,
                BUILTIN => Collection::core(self.installation()?.core.as_ref()?),
                _ => Collection::find(name, &self.python_roots())?,
            })
        })
    }

    fn remember(&self, collection: Collection) -> Option<Arc<Collection>> {
        Some(self.known.write().collections.entry(collection.name.clone()).or_insert(collection.into()).clone())
    }

    /// The collection that a playbook is part of. Its short names are looked for there first.
    pub fn collection_with_playbook(&self, playbook: &Path) -> Option<String> {
        let parts: Vec<_> = playbook.iter().filter_map(|part| part.to_str()).collect();
        let named = parts.windows(3).rfind(|parts| parts[0] == "ansible_collections")?;
        let collection = self.collection(&named[1..].join("."))?;
        playbook.starts_with(&collection.path).then(|| collection.name.clone())
    }

    /// The file of the plugin with this full name. Redirects are not followed.
    pub fn file(&self, kind: PluginType, full_name: &str) -> Option<PathBuf> {
        match split_name(full_name)? {
            (LEGACY, name) => self.local_plugins(kind).get(name).cloned(),
            (collection, name) => self.collection(collection)?.file(kind, name),
        }
    }
}

fn below_root(root: PathBuf) -> PathBuf {
    if root.ends_with("ansible_collections") { root } else { root.join("ansible_collections") }
}

#[cfg(test)]
mod tests {
    use super::split_name;

    #[test]
    fn a_full_name_cannot_leave_its_collection() {
        assert_eq!(split_name("acme.tools.disk.wipe"), Some(("acme.tools", "disk.wipe")));
        for name in ["wipe", "acme.wipe", "acme.tools...wipe", "acme.tools./etc/wipe", "site.d/web.yml"] {
            assert_eq!(split_name(name), None, "{name}");
        }
    }
}
