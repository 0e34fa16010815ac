//! `collection build` and `collection download`, which both end with archives in a folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use base::diagnostic::{Context, Diagnostic, Result};
use base::yaml::SideFile;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use super::manifest::{self, FILES, MANIFEST, SOURCE};
use super::resolve::Resolver;
use super::{CollectionInstaller, CollectionManifest};
use crate::galaxy::requirements::CollectionRequirement;
use crate::galaxy::{StagingDir, tree};
use base::collections::versions::ANY;

fn archive_name(manifest: &CollectionManifest) -> String {
    format!("{}-{}.tar.gz", manifest.name.replace('.', "-"), manifest.version)
}

/// The same files always give the same bytes: no time or owner goes in.
fn pack(folder: &Path, staging: &StagingDir) -> Result<PathBuf> {
    let file = staging.fresh()?;
    let mut archive = tar::Builder::new(GzEncoder::new(File::create(&file)?, Compression::best()));
    archive.mode(tar::HeaderMode::Deterministic);
    archive.follow_symlinks(false);
    archive.sparse(false);
    let others = tree::walk(folder, &|path| path != MANIFEST && path != FILES)?.into_iter().map(|(path, _)| path);
    for name in [MANIFEST, FILES].map(PathBuf::from).into_iter().chain(others) {
        archive.append_path_with_name(folder.join(&name), &name)?;
    }
    archive.into_inner()?.finish()?;
    Ok(file)
}

pub fn build(source: &Path, output: &Path, force: bool, say: &dyn Fn(&str)) -> Result<()> {
    if !source.join(SOURCE).is_file() {
        return Err(Diagnostic::new(format!(
            "The collection {SOURCE} path '{}' does not exist.",
            source.join(SOURCE).display()
        )));
    }
    let staging = StagingDir::within(output);
    let folder = manifest::build(source, true, &staging)?;
    let manifest = manifest::verify(&folder)?;
    let target = output.join(archive_name(&manifest));
    if manifest.version == ANY {
        return Err(Diagnostic::new(format!("The {SOURCE} in '{}' needs a version.", source.display())));
    } else if target.exists() && !force {
        return Err(Diagnostic::new(format!(
            "The file '{}' already exists. You can use --force to re-create the collection artifact.",
            target.display()
        )));
    }
    fs::rename(pack(&folder, &staging)?, &target).context(|| format!("Unable to write '{}'", target.display()))?;
    say(&format!("Created collection for {} at {}", manifest.name, target.display()));
    Ok(())
}

impl CollectionInstaller<'_> {
    /// Fills `root` with archives, and a requirements.yml that installs them without a server.
    pub fn download(&self, wanted: &[CollectionRequirement]) -> Result<()> {
        let (say, staging, list) = (self.with.say, StagingDir::within(&self.root), self.root.join("requirements.yml"));
        if list.exists() && !is_list_of_archives(&list) {
            let error = Diagnostic::new(format!("'{}' is not from an earlier download.", list.display()));
            return Err(error.hint("It would be replaced. Name another folder with -p."));
        }
        say("Process download dependency map");
        let resolver = Resolver::new(self, &staging);
        let chosen = resolver.resolve(resolver.needs_of(wanted)?)?;
        say(&format!("Starting collection download process to '{}'", self.root.display()));
        let mut entries = Vec::new();
        for (candidate, signatures) in &chosen {
            let (manifest, ready) = (&candidate.manifest, staging.fresh()?);
            say(&format!("Downloading collection '{manifest}' to '{}'", self.root.display()));
            let fetched =
                self.prepare(candidate, signatures, &staging).context(|| format!("Failed to download {manifest}"))?;
            let Some(fetched) = fetched else { continue };
            fs::copy(fetched.archive.map_or_else(|| pack(&fetched.folder, &staging), Ok)?, &ready)?;
            fs::rename(ready, self.root.join(archive_name(manifest)))?;
            say(&format!("Collection '{manifest}' was downloaded successfully"));
            entries.push(json!({"name": archive_name(manifest), "version": manifest.version}));
        }
        say(&format!("Writing requirements.yml file of downloaded collections to '{}'", list.display()));
        SideFile::write(&list, &json!({"collections": entries}))
    }
}

fn is_list_of_archives(path: &Path) -> bool {
    let is_archive = |entry: &protocol::Json| {
        entry["name"].as_str().is_some_and(|name| name.ends_with(".tar.gz") && !name.contains('/'))
    };
    SideFile::read(path).is_ok_and(|file| {
        file.data.get("roles").is_none()
            && file.data["collections"].as_array().is_some_and(|all| all.iter().all(is_archive))
    })
}
