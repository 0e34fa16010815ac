//! What a collection says of itself: galaxy.yml in its source, and MANIFEST.json and FILES.json once it is built.

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use base::diagnostic::{Context, Diagnostic, DiagnosticKind, Result};
use base::value::{JsonStyle, Value};
use base::yaml::SideFile;

use protocol::Json;
use pycompat::fnmatch;
use serde_json::json;

use crate::galaxy::names::is_collection_name;
use crate::galaxy::{StagingDir, tree};
use base::collections::versions::{self, ANY};

pub const MANIFEST: &str = "MANIFEST.json";
pub const FILES: &str = "FILES.json";
pub const SOURCE: &str = "galaxy.yml";
const NEVER_BUILT: [&str; 7] = [MANIFEST, FILES, SOURCE, "galaxy.yaml", "*.pyc", "*.retry", "tests/output"];
const TOOLS_FOLDERS: [&str; 7] = [".bzr", ".git", ".hg", ".svn", ".tox", "CVS", "__pycache__"];

#[derive(Clone)]
pub struct CollectionManifest {
    pub name: String,
    pub version: String,
    /// Each a name or an address, and a range.
    pub dependencies: Vec<(String, String)>,
    pub requires_ansible: Option<String>,
}

impl Default for CollectionManifest {
    fn default() -> Self {
        Self { name: String::new(), version: ANY.into(), dependencies: Vec::new(), requires_ansible: None }
    }
}

impl fmt::Display for CollectionManifest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.name, self.version)
    }
}

pub fn is_collection(folder: &Path) -> bool {
    folder.join(MANIFEST).is_file() || folder.join(SOURCE).is_file()
}

fn load(path: &Path) -> Result<Json> {
    if path.extension().is_some_and(|extension| extension == "json") {
        let unreadable = |error| Diagnostic::new(format!("'{}' is not JSON: {error}", path.display()));
        return serde_json::from_str(&base::config::read_text(path)?).map_err(unreadable);
    }
    // YAML that is wrong is no fault of a playbook here, and so has the general exit code.
    Ok(SideFile::read(path).map_err(|error| error.with_kind(DiagnosticKind::General))?.data)
}

fn information(folder: &Path) -> Result<Json> {
    match folder.join(MANIFEST) {
        built if built.is_file() => Ok(load(&built)?["collection_info"].clone()),
        _ if is_collection(folder) => load(&folder.join(SOURCE)),
        _ => Err(Diagnostic::new(format!("'{}' has no {MANIFEST} and no {SOURCE}.", folder.display()))),
    }
}

fn text(value: &Json) -> Option<String> {
    Some(value).filter(|value| !value.is_null()).map(|value| Value::from(value.clone()).to_string())
}

impl CollectionManifest {
    /// `info` has the dependencies.
    pub fn new(name: String, version: String, info: &Json, requires_ansible: &Json) -> Self {
        let pairs = info["dependencies"].as_object().into_iter().flatten();
        let dependencies = pairs.map(|(name, range)| (name.clone(), text(range).unwrap_or(ANY.into()))).collect();
        Self { name, version, dependencies, requires_ansible: text(requires_ansible) }
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let info = information(folder)?;
        let name = ["namespace", "name"].map(|key| text(&info[key]).unwrap_or_default()).join(".");
        let version = text(&info["version"]).filter(|version| !version.is_empty()).unwrap_or(ANY.into());
        let runtime = load(&folder.join("meta/runtime.yml")).unwrap_or_default();
        Ok(Self::new(name, version, &info, &runtime["requires_ansible"]))
    }

    pub fn suits_core(&self) -> bool {
        self.requires_ansible.as_deref().is_none_or(versions::suits_core)
    }
}

/// Checks a built collection against its list of files, and removes what is not on the list.
pub fn verify(folder: &Path) -> Result<CollectionManifest> {
    tree::refuse_links_that_leave(folder)?;
    if let Some(name) = [MANIFEST, FILES].into_iter().find(|name| !folder.join(name).is_file()) {
        return Err(Diagnostic::new(format!("It has no {name}, so it is not a built collection."))
            .hint("Install the source of a collection from its folder or its repository."));
    }
    let manifest = CollectionManifest::read(folder)?;
    if !is_collection_name(&manifest.name) || (manifest.version != ANY && versions::parse(&manifest.version).is_none())
    {
        let error = Diagnostic::new(format!("'{manifest}' is not the name and version of a collection."));
        return Err(error.hint("They must be like acme.tools and 1.0.0."));
    }
    for (path, fault) in faults(folder)? {
        let name = path.display();
        match fault {
            Fault::Unlisted if folder.join(&path).symlink_metadata()?.is_dir() => {}
            Fault::Unlisted => fs::remove_file(folder.join(&path))?,
            Fault::Differs => {
                return Err(Diagnostic::new(format!("'{name}' does not have the checksum that is listed.")));
            }
            Fault::Missing => return Err(Diagnostic::new(format!("'{name}' is listed in {FILES}, but is not there."))),
        }
    }
    for (path, metadata) in tree::walk(folder, &|_| true)?.into_iter().filter(|(_, metadata)| metadata.is_file()) {
        fs::set_permissions(folder.join(path), tree::plain_mode(metadata.permissions().mode()))?;
    }
    Ok(manifest)
}

/// Where an installed collection differs from its list of files, but for what Python has compiled there.
pub fn modified_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let counts =
        |(path, fault): &(PathBuf, Fault)| *fault != Fault::Unlisted || path.iter().all(|it| it != "__pycache__");
    Ok(faults(folder)?.into_iter().filter(counts).map(|(path, _)| path).collect())
}

#[derive(PartialEq)]
enum Fault {
    Differs,
    Missing,
    Unlisted,
}

fn faults(folder: &Path) -> Result<Vec<(PathBuf, Fault)>> {
    let (top, list) = (load(&folder.join(MANIFEST))?, load(&folder.join(FILES))?);
    let entries = list["files"].as_array().into_iter().flatten();
    let mut listed: BTreeMap<&Path, &Json> =
        entries.filter_map(|entry| Some((entry["name"].as_str()?.as_ref(), entry))).collect();
    // Only through this checksum does a signature of the manifest cover the files.
    listed.insert(FILES.as_ref(), &top["file_manifest_file"]);
    let mut faults = Vec::new();
    for (path, metadata) in tree::walk(folder, &|path| path != MANIFEST)? {
        let whole = folder.join(&path);
        match listed.remove(path.as_path()).map(|entry| entry["chksum_sha256"].as_str()) {
            None => faults.push((path, Fault::Unlisted)),
            Some(None) if metadata.is_file() && path != Path::new(FILES) => faults.push((path, Fault::Differs)),
            Some(Some(sum)) if !whole.is_file() || tree::checksum(&whole)? != sum => {
                faults.push((path, Fault::Differs))
            }
            _ => {}
        }
    }
    let missing = listed.into_iter().filter(|(_, entry)| entry["ftype"] == "file");
    faults.extend(missing.map(|(path, _)| (path.into(), Fault::Missing)));
    Ok(faults)
}

/// A built copy of a collection's folder. Only the user's own may have links that lead elsewhere.
pub fn build(source: &Path, is_own: bool, staging: &StagingDir) -> Result<PathBuf> {
    let (info, unusable) =
        (information(source)?, || format!("Unable to build the collection in '{}'", source.display()));
    if let Some(key) =
        ["namespace", "name", "version", "readme", "authors"].into_iter().find(|key| info.get(key).is_none())
    {
        return Err(Diagnostic::new(format!("Its {SOURCE} lacks '{key}'."))).context(unusable);
    } else if info.get("manifest").is_some() {
        let error = Diagnostic::new("errand does not support 'manifest'.");
        return Err(error.hint("Use 'build_ignore', or install a built archive.")).context(unusable);
    }
    let list = |key: &str| match &info[key] {
        Json::Null => Vec::new(),
        value => value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]),
    };
    let manifest = CollectionManifest::read(source)?;
    let mut patterns: Vec<String> = list("build_ignore").iter().filter_map(text).collect();
    patterns.extend(
        NEVER_BUILT.map(String::from).into_iter().chain([format!("{}-*.tar.gz", manifest.name.replace('.', "-"))]),
    );
    // The folder that earlier archives have gone to.
    let output = staging.parent.strip_prefix(source).ok().filter(|output| *output != "");
    let folder = tree::copy(source, staging, is_own, &|path| {
        let is_earlier_archive = path.parent() == output && path.to_string_lossy().ends_with(".tar.gz");
        !(is_earlier_archive
            || TOOLS_FOLDERS.iter().any(|name| path.ends_with(name))
            || patterns.iter().any(|pattern| fnmatch::matches(&path.to_string_lossy(), pattern)))
    })?;
    tree::refuse_links_that_leave(&folder)?;

    let entry = |name: &Path| -> Result<Json> {
        let sum = folder.join(name).is_file().then(|| tree::checksum(&folder.join(name))).transpose()?;
        let (kind, method) = if sum.is_some() { ("file", Some("sha256")) } else { ("dir", None) };
        Ok(
            json!({"name": name.to_string_lossy(), "ftype": kind, "chksum_type": method, "chksum_sha256": sum, "format": 1}),
        )
    };
    let write = |name: &str, content: Json| {
        fs::write(
            folder.join(name),
            Value::from(content).json_text(&JsonStyle { indent: Some(" "), sort_keys: false, ..JsonStyle::BLOCK }),
        )
    };
    let mut paths: Vec<PathBuf> = tree::walk(&folder, &|_| true)?.into_iter().map(|(path, _)| path).collect();
    paths.sort_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
    paths.insert(0, ".".into());
    write(FILES, json!({"files": paths.iter().map(|path| entry(path)).collect::<Result<Vec<_>>>()?, "format": 1}))?;
    let about = json!({
        "namespace": info["namespace"], "name": info["name"], "version": manifest.version, "authors": list("authors"),
        "readme": info["readme"], "tags": list("tags"), "description": info["description"], "license": list("license"),
        "license_file": text(&info["license_file"]).filter(|name| !name.is_empty()),
        "dependencies": info["dependencies"].as_object().cloned().unwrap_or_default(),
        "repository": info["repository"], "documentation": info["documentation"], "homepage": info["homepage"],
        "issues": info["issues"],
    });
    write(MANIFEST, json!({"collection_info": about, "file_manifest_file": entry(FILES.as_ref())?, "format": 1}))?;
    Ok(folder)
}
