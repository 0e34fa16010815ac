//! Paths on the controller: as people write them, in folders, and on the PATH.

use std::path::{Component, Path, PathBuf};

use pycompat::path::{expand_user, expand_vars};

use super::accounts::home_of;
use crate::diagnostic::{Context, Result};

/// `~`, `~user` and `$NAME` expanded. A user or a variable that does not exist stays as it is written.
pub fn expand(text: &str) -> PathBuf {
    expand_home(&expand_vars(text, |name| std::env::var(name).ok()))
}

pub fn expand_home(text: &str) -> PathBuf {
    expand_user(text, home_of).into()
}

/// Expanded, made absolute from `base`, and normalised.
pub fn resolve(text: &str, base: &Path) -> PathBuf {
    absolute(&base.join(expand(text)))
}

/// [`resolve`], from the working folder.
pub fn from_here(text: &str) -> PathBuf {
    absolute(&expand(text))
}

/// Absolute and without `.` or `..`. Links are not followed.
pub fn absolute(path: &Path) -> PathBuf {
    let is_name = |part: &[u8]| !matches!(part, b"" | b"." | b"..");
    if let Some(rest) = path.as_os_str().as_encoded_bytes().strip_prefix(b"/")
        && rest.split(|byte| *byte == b'/').all(is_name)
    {
        return path.into();
    }
    let mut normal = PathBuf::new();
    for component in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        match component {
            Component::ParentDir => _ = normal.pop(),
            Component::CurDir => {}
            other => normal.push(other),
        }
    }
    normal
}

/// Absolute, and with links resolved. Unlike `canonicalize`, this goes on through parts that do not exist.
pub fn real(path: &Path) -> PathBuf {
    const LINKS: usize = 40;
    let mut resolved = if path.is_absolute() { PathBuf::new() } else { absolute(Path::new(".")) };
    follow_links(&mut resolved, path, &mut { LINKS });
    resolved
}

fn follow_links(resolved: &mut PathBuf, path: &Path, links_left: &mut usize) {
    for component in path.components() {
        match component {
            Component::ParentDir => _ = resolved.pop(),
            Component::CurDir => {}
            part => {
                resolved.push(part);
                if *links_left > 0
                    && let Ok(target) = resolved.read_link()
                {
                    *links_left -= 1;
                    resolved.pop();
                    follow_links(resolved, &target, links_left);
                }
            }
        }
    }
}

/// The entries of a folder, in the order of their names.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.context(|| format!("Unable to list '{}'", folder.display()))?;
    entries.sort();
    Ok(entries)
}

/// [`list`], for a folder that need not be there.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    list(folder).unwrap_or_default()
}

/// The files of this name on the PATH, in its order.
pub fn programs_named(name: &str) -> Vec<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&folders).map(|folder| folder.join(name)).filter(|path| path.is_file()).collect()
}

pub fn is_installed(program: &str) -> bool {
    !programs_named(program).is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unset_variables_stay_and_dots_go() {
        assert_eq!(resolve("../${ERRAND_UNSET}/./$", Path::new("/a/b")), Path::new("/a/${ERRAND_UNSET}/$"));
    }
}
