//! A Python module and the `module_utils` that it imports, in parts that a host needs only once each.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use base::collections::{BUILTIN, Catalog, LEGACY, PluginType, split_name};
use base::diagnostic::{Context, Result};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use protocol::{PythonModule, join_blobs};

use super::{embedded, source};

const OLD_IMPORT_MARK: &str = "#<<INCLUDE_ANSIBLE_MODULE_COMMON>>";

pub struct Bundle {
    pub module: PythonModule,
    /// The launcher, the files that every module imports, and then each other file by itself.
    pub parts: Vec<Vec<u8>>,
    /// The top-level names that those other files import.
    pub imports: BTreeSet<String>,
}

/// Whether a module is written for `AnsibleModule`, and not a script that reads a file of arguments.
pub fn uses_module_utils(source: &str) -> bool {
    let is_ansibles = |import: &source::Import| {
        let is_below = import.path.first().is_some_and(|top| top == "ansible" || top == "ansible_collections");
        (is_below || import.level > 1) && import.path.iter().any(|part| part == "module_utils")
    };
    source.contains(OLD_IMPORT_MARK) || source::imports(source).iter().any(is_ansibles)
}

/// An import that cannot be found is left out: it may be optional, and the launcher reports it if it is not.
pub fn bundle(catalog: &Catalog, full_name: &str, source: &[u8]) -> Result<Bundle> {
    let entry_point = match split_name(full_name).unwrap_or((LEGACY, full_name)) {
        (LEGACY, name) => format!("ansible.legacy.{}", name.replace('.', "_")),
        (BUILTIN, name) => format!("ansible.modules.{name}"),
        (collection, name) => format!("ansible_collections.{collection}.plugins.modules.{name}"),
    };
    let core = catalog.collection(BUILTIN).map(|core| core.folder(PluginType::ModuleUtils));
    let mut bundler = Bundler {
        catalog,
        core,
        files: BTreeMap::new(),
        own_files: Vec::new(),
        imports: BTreeSet::new(),
        tried: HashSet::new(),
        wanted: Vec::new(),
    };
    bundler.want_essentials();
    let mut essentials = bundler.gather_wanted()?;
    essentials.extend(embedded::LAUNCHER_PARTS.iter().map(|(name, text)| (name.to_string(), text.as_bytes().into())));
    bundler.own_files.clear();
    bundler.imports.clear();
    let source = match str::from_utf8(source) {
        Ok(text) => text.replace(OLD_IMPORT_MARK, "from ansible.module_utils.basic import *").into(),
        Err(_) => source.to_vec(),
    };
    bundler.add(format!("{}.py", entry_point.replace('.', "/")), source);
    let others = bundler.gather_wanted()?;
    let mut parts = vec![embedded::LAUNCHER.into(), pack(&essentials)?];
    for file in &others {
        parts.push(pack([file])?);
    }
    Ok(Bundle {
        module: PythonModule { name: entry_point, own_files: bundler.own_files },
        parts,
        imports: bundler.imports,
    })
}

struct Bundler<'a> {
    catalog: &'a Catalog,
    core: Option<PathBuf>,
    files: BTreeMap<String, Vec<u8>>,
    /// Those of the project and its roles.
    own_files: Vec<String>,
    imports: BTreeSet<String>,
    tried: HashSet<String>,
    /// Python modules, with slashes for dots.
    wanted: Vec<String>,
}

impl Bundler<'_> {
    /// ansible-core imports the profiles of its JSON by computed names.
    fn want_essentials(&mut self) {
        const PROFILES: &str = "_internal/_json/_profiles";
        self.wanted.push("ansible/module_utils/basic".into());
        let files = self.core.iter().filter_map(|core| core.join(PROFILES).read_dir().ok()).flatten().flatten();
        let names = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".py")?.to_owned()));
        self.wanted.extend(
            names.filter(|name| name != "__init__").map(|name| format!("ansible/module_utils/{PROFILES}/{name}")),
        );
    }

    /// The files that have come since it was last called.
    fn gather_wanted(&mut self) -> Result<BTreeMap<String, Vec<u8>>> {
        while let Some(path) = self.wanted.pop() {
            self.gather(&path)?;
        }
        Ok(std::mem::take(&mut self.files))
    }

    fn add(&mut self, file: String, content: Vec<u8>) {
        let package: Vec<&str> = file.split('/').collect();
        for import in source::imports(&String::from_utf8_lossy(&content)) {
            self.imports.extend(import.top_level().map(String::from));
            let kept = if import.level == 0 { 0 } else { package.len().saturating_sub(import.level) };
            let parts: Vec<&str> =
                package[..kept].iter().copied().chain(import.path.iter().map(String::as_str)).collect();
            self.wanted.push(parts.join("/"));
        }
        self.files.insert(file, content);
    }

    fn gather(&mut self, path: &str) -> Result<()> {
        if !self.tried.insert(path.into()) {
            return Ok(());
        }
        self.wanted.extend(path.rsplit_once('/').map(|(parent, _)| parent.to_owned()));
        let (folders, below, collection) = match path.splitn(6, '/').collect::<Vec<_>>()[..] {
            ["ansible", "module_utils", _, ..] => {
                let folders = self.catalog.local_folders(PluginType::ModuleUtils).into_iter().chain(self.core.clone());
                (folders.collect(), &path["ansible/module_utils/".len()..], self.catalog.collection(BUILTIN))
            }
            ["ansible_collections", namespace, name, "plugins", "module_utils", below] => {
                let collection = self.catalog.collection(&format!("{namespace}.{name}"));
                (
                    Vec::from_iter(collection.iter().map(|found| found.folder(PluginType::ModuleUtils))),
                    below,
                    collection,
                )
            }
            ["ansible_collections", namespace, name, "plugins", "module_utils"] => {
                let collection = self.catalog.collection(&format!("{namespace}.{name}"));
                (Vec::from_iter(collection.iter().map(|found| found.path.join("plugins"))), "module_utils", None)
            }
            _ => return Ok(()),
        };
        for (folder, ending) in folders.iter().flat_map(|folder| [(folder, "/__init__.py"), (folder, ".py")]) {
            let file = folder.join(format!("{below}{ending}"));
            if file.is_file() {
                if path.starts_with("ansible/") && self.core.as_ref() != Some(folder) {
                    self.own_files.push(format!("{path}{ending}"));
                }
                self.add(format!("{path}{ending}"), read(&file)?);
                return Ok(());
            }
        }
        let own =
            embedded::STAND_IN.iter().find(|(name, _)| self.core.is_none() && name.strip_suffix(".py") == Some(path));
        if let Some((name, content)) = own {
            self.add((*name).into(), content.as_bytes().into());
        } else if let Some(collection) = collection
            && !self.is_inside_a_file(path, &folders, below)
        {
            let route = collection.route(PluginType::ModuleUtils, &below.replace('/', "."))?;
            if let Some(target) = route.and_then(|route| route.get("redirect")?.as_str()) {
                self.add(format!("{path}/__init__.py"), redirection(target).into());
            }
        }
        Ok(())
    }

    /// Whether the path is only a name that a module or package defines, which is not worth reading a routing table
    /// for.
    fn is_inside_a_file(&self, path: &str, folders: &[PathBuf], below: &str) -> bool {
        let top = below.split('/').next().unwrap_or(below);
        path.starts_with("ansible/")
            && folders.iter().any(|folder| folder.join(top).is_dir() || folder.join(format!("{top}.py")).is_file())
    }
}

fn redirection(target: &str) -> String {
    let target = match split_name(target) {
        Some((collection, name)) if !target.starts_with("ansible_collections.") => {
            format!("ansible_collections.{collection}.plugins.module_utils.{name}")
        }
        _ => target.into(),
    };
    format!("import sys\nimport {target} as moved\nsys.modules[__name__] = moved\n")
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).context(|| format!("Could not read {}", path.display()))
}

/// Each file's path and then its content.
fn pack<'a>(files: impl IntoIterator<Item = (&'a String, &'a Vec<u8>)>) -> std::io::Result<Vec<u8>> {
    let mut packer = ZlibEncoder::new(Vec::new(), Compression::default());
    packer.write_all(&join_blobs(files.into_iter().flat_map(|(path, content)| [path.as_bytes(), content])))?;
    packer.finish()
}

#[cfg(test)]
mod tests {
    use super::uses_module_utils;

    #[test]
    fn only_an_import_of_module_utils_makes_a_new_style_module() {
        assert!(uses_module_utils("from ansible.module_utils.basic import *"));
        assert!(uses_module_utils("from ..module_utils import api"));
        assert!(!uses_module_utils("# no ansible.module_utils here\nimport json"));
    }
}
