//! Lists a source folder for `copy`.

use std::fs;
use std::path::{Path, PathBuf};

use base::diagnostic::{Context, Result};
use protocol::CopyEntry;
use pycompat::path::join;
use sdk::target::path_text;

#[derive(Debug)]
pub enum Item {
    File {
        name: String,
        path: PathBuf,
    },
    /// A link, or a folder with no file below it.
    Other(CopyEntry),
}

/// Names start with `prefix`. With `follow`, a link stays a link only if it dangles or leads back up the tree.
pub fn walk(root: &Path, prefix: &str, follow: bool) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    visit(root, prefix, follow, &mut Vec::new(), &mut items)?;
    Ok(items)
}

/// Returns whether there is a file below `folder`.
fn visit(
    folder: &Path,
    prefix: &str,
    follow: bool,
    ancestors: &mut Vec<PathBuf>,
    items: &mut Vec<Item>,
) -> Result<bool> {
    let unreadable = || format!("Unable to read '{}'", folder.display());
    let mut entries =
        fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>).context(unreadable)?;
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    ancestors.push(folder.canonicalize().context(unreadable)?);
    let mut has_files = false;
    for entry in entries {
        let (name, path) = (join(prefix, &path_text(entry.file_name())), entry.path());
        let kind = entry.file_type().context(unreadable)?;
        let leads_somewhere_new =
            || path.canonicalize().is_ok_and(|real| !ancestors.iter().any(|above| above.starts_with(&real)));
        if kind.is_symlink() && !(follow && leads_somewhere_new()) {
            items.push(Item::Other(CopyEntry::Link { name, to: path_text(path.read_link().context(unreadable)?) }));
        } else if kind.is_file() || !path.is_dir() {
            items.push(Item::File { name, path });
            has_files = true;
        } else if visit(&path, &name, follow, ancestors, items)? {
            has_files = true;
        } else {
            items.push(Item::Other(CopyEntry::Directory { name }));
        }
    }
    ancestors.pop();
    Ok(has_files)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_unless_they_dangle_or_loop() {
        let root = tempfile::tempdir().unwrap();
        let at = |name| root.path().join(name);
        fs::create_dir(at("empty")).unwrap();
        fs::write(at("file"), "").unwrap();
        for (to, name) in [("file", "good"), ("none", "lost"), (".", "up")] {
            symlink(to, at(name)).unwrap();
        }
        let describe = |item| match item {
            Item::File { name, .. } => name,
            Item::Other(CopyEntry::Link { name, to }) => format!("{name}->{to}"),
            Item::Other(CopyEntry::Directory { name } | CopyEntry::File { name, .. }) => name + "/",
        };
        let names: Vec<_> = walk(root.path(), "t", true).unwrap().into_iter().map(describe).collect();
        assert_eq!(names, ["t/empty/", "t/file", "t/good", "t/lost->none", "t/up->."]);
    }
}
