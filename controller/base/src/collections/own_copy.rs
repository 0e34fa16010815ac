//! Tells a project's own copy of a public collection from one that was only installed beside the playbook.
//!
//! errand's native modules and filters stand for the published ones. A copy that may have been patched has to run
//! itself.

use std::collections::HashMap;

use protocol::Json;
use sha2::{Digest, Sha256};

use super::{Catalog, Collection, PluginType, split_name};

impl Catalog {
    pub fn has_project_collections(&self) -> bool {
        self.known.read().has_project_collections
    }

    /// Whether the plugin's collection lies beside a playbook, and the plugin's code may differ from what was
    /// published.
    pub fn is_own_copy(&self, kind: PluginType, full_name: &str) -> bool {
        let Some((collection_name, name)) = split_name(full_name) else { return false };
        if !self.has_project_collections() {
            return false;
        }
        let Some(collection) = self.configured_collection(collection_name) else { return false };
        if !self.known.read().collection_roots.iter().any(|root| collection.path.starts_with(root)) {
            return false;
        }
        // A filter's file may have any name, so for other kinds than modules the whole folder is compared.
        let own =
            format!("plugins/{}/{}", kind.folder_in_collection(), if kind == PluginType::Module { name } else { "" });
        let shared = ["plugins/module_utils/", "plugins/plugin_utils/"];
        [own.as_str()].into_iter().chain(shared).any(|start| !collection.is_as_published(start))
    }
}

impl Collection {
    /// Whether the files whose paths begin with `start` are those that Galaxy delivered.
    fn is_as_published(&self, start: &str) -> bool {
        let Some(checksums) = self.published.get_or_init(|| self.published_checksums()) else { return false };
        let is_intact = |(name, checksum): (&String, &String)| {
            std::fs::read(self.path.join(name))
                .is_ok_and(|content| const_hex::encode(Sha256::digest(content)) == *checksum)
        };
        let check = || checksums.iter().filter(|(name, _)| name.starts_with(start)).all(is_intact);
        *self.intact.lock().entry(start.into()).or_insert_with(check)
    }

    /// The checksums that Galaxy published. A fork that was built locally has checksums too, but no record of a server,
    /// and gives `None`.
    fn published_checksums(&self) -> Option<HashMap<String, String>> {
        let read = |name: &str| serde_json::from_slice::<Json>(&std::fs::read(self.path.join(name)).ok()?).ok();
        let version = read("MANIFEST.json")?["collection_info"]["version"].as_str()?.to_owned();
        let record = self.path.parent()?.with_file_name(format!("{}-{version}.info", self.name)).join("GALAXY.yml");
        let listing = read("FILES.json")?;
        if !record.is_file() {
            return None;
        }
        let entry = |file: &Json| Some((file["name"].as_str()?.into(), file["chksum_sha256"].as_str()?.into()));
        Some(listing["files"].as_array()?.iter().filter_map(entry).collect())
    }
}
