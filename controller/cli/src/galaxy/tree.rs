//! Folders as a whole: walking, copying and putting one in another's place.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use base::diagnostic::{Context, Diagnostic, Result, warn};
use base::scratch::uninterrupted;
use rustix::fs::{CWD, RenameFlags};
use sdk::target::digest::{Algorithm, Hasher};

use super::StagingDir;

const MOST_LINKS_IN_A_PATH: usize = 40;

/// What `keep` accepts below `root`, by its path from there, each folder before its content. Links are not followed.
pub fn walk(root: &Path, keep: &dyn Fn(&Path) -> bool) -> Result<Vec<(PathBuf, Metadata)>> {
    let (mut found, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = pending.pop() {
        let unreadable = || format!("Unable to read '{}'", root.join(&folder).display());
        for entry in root.join(&folder).read_dir().context(unreadable)? {
            let entry = entry.context(unreadable)?;
            let (path, metadata) = (folder.join(entry.file_name()), entry.metadata().context(unreadable)?);
            if keep(&path) {
                if metadata.is_dir() {
                    pending.push(path.clone());
                }
                found.push((path, metadata));
            }
        }
    }
    found.sort_by(|left, right| left.0.cmp(&right.0));
    Ok(found)
}

pub fn checksum(path: &Path) -> Result<String> {
    let mut hash = Hasher::new(Algorithm::Sha256);
    std::io::copy(&mut File::open(path)?, &mut hash)?;
    Ok(hash.finish())
}

/// Whether following `path` from `root` never leaves it. What the path ends at need not exist.
fn stays_within(root: &Path, path: &Path) -> bool {
    let (mut here, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
    loop {
        let mut components = rest.components();
        let (first, mut tail) = (components.next(), components.as_path().to_owned());
        match first {
            None => return true,
            Some(Component::CurDir) => {}
            Some(Component::ParentDir) if here.pop() => {}
            Some(Component::Normal(name)) => match root.join(&here).join(name).read_link() {
                Ok(_) if links == MOST_LINKS_IN_A_PATH => return false,
                Ok(target) => (tail, links) = (target.join(tail), links + 1),
                Err(_) => here.push(name),
            },
            Some(_) => return false,
        }
        rest = tail;
    }
}

pub fn refuse_links_that_leave(root: &Path) -> Result<()> {
    let entries = walk(root, &|_| true)?;
    match entries.iter().find(|(path, metadata)| metadata.is_symlink() && !stays_within(root, path)) {
        Some((path, _)) => Err(Diagnostic::new(format!("The link '{}' leads out of its folder.", path.display()))),
        None => Ok(()),
    }
}

/// 0755 or 0644, as in a repository.
pub fn plain_mode(mode: u32) -> Permissions {
    Permissions::from_mode(if mode & 0o100 == 0 { 0o644 } else { 0o755 })
}

/// With `follows`, a link to a file elsewhere becomes a copy of it. That is only for the user's own folders.
pub fn copy(from: &Path, staging: &StagingDir, follows: bool, keep: &dyn Fn(&Path) -> bool) -> Result<PathBuf> {
    let to = staging.fresh_folder()?;
    // The staging folder may be inside the folder that is copied.
    let is_wanted = |path: &Path| keep(path) && path.file_name() != to.parent().and_then(Path::file_name);
    for (path, metadata) in walk(from, &is_wanted)? {
        let (source, target) = (from.join(&path), to.join(&path));
        let copy_one = || -> io::Result<()> {
            if metadata.is_dir() {
                fs::create_dir(&target)
            } else if metadata.is_symlink() && (!follows || stays_within(from, &path)) {
                symlink(source.read_link()?, &target)
            } else if source.is_file() {
                fs::copy(&source, &target)?;
                fs::set_permissions(&target, plain_mode(source.metadata()?.permissions().mode()))
            } else {
                warn(Diagnostic::new(format!("Skipping '{}', which is neither a file nor within.", source.display())));
                Ok(())
            }
        };
        copy_one().context(|| format!("Unable to copy '{}'", source.display()))?;
    }
    Ok(to)
}

/// Replacing the folder that something is installed from would lose whatever is not installed, such as `.git`.
pub fn refuse_own_source(source: &Path, target: &Path) -> Result<()> {
    match (source.canonicalize(), target.canonicalize()) {
        (Ok(source), Ok(real)) if source.starts_with(&real) && !target.is_symlink() => {
            Err(Diagnostic::new(format!("'{}' would be installed over itself.", source.display())))
        }
        _ => Ok(()),
    }
}

/// Puts `ready` in place of `target`, wholly or not at all. The old content ends up in the staging folder.
pub fn place(ready: &Path, target: &Path, staging: &StagingDir) -> Result<()> {
    let aside = staging.fresh()?;
    let swap = || {
        if let Some(parent) = target.parent() {
            fs::create_dir_all(parent)?;
        }
        if target.symlink_metadata().is_err() {
            return fs::rename(ready, target);
        }
        // Not every file system can exchange two names.
        rustix::fs::renameat_with(CWD, ready, CWD, target, RenameFlags::EXCHANGE).or_else(|_| {
            fs::rename(target, &aside)?;
            fs::rename(ready, target).inspect_err(|_| _ = fs::rename(&aside, target))
        })
    };
    uninterrupted(swap).context(|| format!("Unable to put '{}' in place", target.display()))
}
