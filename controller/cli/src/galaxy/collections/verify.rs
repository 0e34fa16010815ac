//! `collection verify`: whether an installed collection is still what was published.

use std::path::Path;

use base::diagnostic::{Diagnostic, Result};
use base::yaml::SideFile;

use super::manifest::{self, MANIFEST};
use super::resolve::Resolver;
use super::{CollectionInstaller, CollectionManifest, signatures};
use crate::galaxy::requirements::{CollectionRequirement, CollectionSource};
use crate::galaxy::{StagingDir, lock, tree};
use base::collections::versions::VersionRange;

impl CollectionInstaller<'_> {
    /// Which collections a file or a repository has brought is not noted, so this looks at all that are locked.
    fn is_as_locked(&self, lock: &lock::Lock, source: &str) -> bool {
        let is_whole = |(name, sum): &(String, String)| {
            let mut places = self.search_roots.iter().map(|root| root.join(name.replace('.', "/")));
            places.find(|place| place.is_dir()).is_some_and(|place| lock::is_installed(&place, sum))
        };
        let modified = Vec::from_iter(lock.checksums().into_iter().filter(|it| !is_whole(it)).map(|(name, _)| name));
        (self.with.say)(&match modified.is_empty() {
            true => format!("Successfully verified {source} against the lock file."),
            false => format!("These are not as the lock file has them: {}", modified.join(", ")),
        });
        modified.is_empty()
    }

    /// False if it has been modified. An error if that cannot be told, or a signature is wrong.
    pub fn verify(&self, wanted: &CollectionRequirement) -> Result<bool> {
        let CollectionSource::Galaxy { name, range, server } = &wanted.source else {
            let refusal = || {
                Diagnostic::new(format!(
                    "'{}' is no name, and without a lock file only names can be verified.",
                    wanted.line
                ))
            };
            return self.with.lock.ok_or_else(refusal).map(|lock| self.is_as_locked(lock, &wanted.line));
        };
        let place = |root: &Path| root.join(name.replace('.', "/"));
        let root = self.search_roots.iter().find(|root| place(root).is_dir()).ok_or_else(|| {
            Diagnostic::new(format!("Collection {name} is not installed in any of the collection paths."))
        })?;
        let (say, folder, staging) = (self.with.say, place(root), StagingDir::within(&self.root));
        if !folder.join(MANIFEST).is_file() {
            return Err(Diagnostic::new(format!("Collection {name} has no {MANIFEST}, so it was not built.")));
        }
        let (found, sum) = (CollectionManifest::read(&folder)?, tree::checksum(&folder.join(MANIFEST))?);
        say(&format!("Verifying '{found}'.\nInstalled collection found at '{}'", folder.display()));
        if found.name != *name || !range.accepts(&found.version) {
            say(&format!("{found} is installed, but {name}:{} was asked for.", range.text));
            return Ok(false);
        }
        let mut modified = manifest::modified_files(&folder)?;
        if self.is_offline {
            let origin = SideFile::read(&root.join(format!("{name}-{}.info/GALAXY.yml", found.version)));
            let published = origin.map(|file| signatures::of_release(&file.data)).unwrap_or_default();
            self.signatures.check((&found, &folder), &wanted.signatures, &published, self.with, &staging)?;
        } else {
            let range = VersionRange::parse(&found.version)?;
            let source = CollectionSource::Galaxy { name: name.clone(), range, server: server.clone() };
            let resolver = Resolver::new(self, &staging);
            for (candidate, _) in resolver.resolve(resolver.needs([&source].into_iter(), None)?)? {
                let remote = self.prepare(&candidate, &wanted.signatures, &staging)?;
                if remote.map(|it| tree::checksum(&it.folder.join(MANIFEST))).transpose()?.as_ref() != Some(&sum) {
                    modified.insert(0, MANIFEST.into());
                }
            }
        }
        say(&format!("{MANIFEST} hash: {sum}"));
        if !modified.is_empty() {
            let names: String = modified.iter().map(|path| format!("\n    {}", path.display())).collect();
            say(&format!("Collection {name} contains modified content in the following files:{names}"));
            return Ok(false);
        }
        if self.with.pin(name)?.and_then(|pin| pin.sha256).is_some_and(|sum| !lock::is_installed(&folder, &sum)) {
            say(&format!("Collection {name} is not the one in the lock file."));
            return Ok(false);
        }
        let standard =
            if self.is_offline { "are internally consistent with its manifest" } else { "match the remote collection" };
        say(&format!("Successfully verified that checksums for '{found}' {standard}."));
        Ok(true)
    }
}
