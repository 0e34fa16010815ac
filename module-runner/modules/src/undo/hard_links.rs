//! Finds the other names of a file that had several, so that it goes back as the same file.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};

use sdk::target::os_path;
use sdk::undo::format::Node;
use sdk::undo::node::look;

use super::place::{Held, Place};
use super::record::Record;

/// How many names are looked through for those that the run did not touch.
const LONGEST_SEARCH: usize = 50_000;

pub struct HardLinks<'r> {
    /// The paths in the record that were names of each inode.
    names: HashMap<(u64, u64), Vec<&'r str>>,
    /// What has been seen while searching, and the folders that it was seen in.
    searched: (HashMap<u64, PathBuf>, HashSet<PathBuf>),
}

impl<'r> HardLinks<'r> {
    pub fn new(record: &'r Record) -> Self {
        let mut names = HashMap::<_, Vec<_>>::new();
        for change in record.steps.iter().flat_map(|step| &step.step.paths) {
            for node in [&change.before, &change.after].into_iter().flatten().filter(|node| node.is_file()) {
                names.entry(node.inode).or_default().push(change.path.as_str());
            }
        }
        Self { names, searched: Default::default() }
    }

    /// Another name of the file that `wanted` was, if that file is as it was then.
    pub fn twin(&mut self, path: &str, wanted: &Node) -> Option<Held> {
        if wanted.links < 2 || !wanted.is_file() {
            return None;
        }
        let hold = |other: &Path| {
            let place = Place::find(other).ok().filter(|_| other != os_path(path))??;
            let (held, node) = (Held::at(&place.path).ok()?, look(&place.path, true, None).ok()??);
            let is_held = rustix::fs::fstat(&held.descriptor).is_ok_and(|stat| stat.st_ino == node.inode.1);
            (is_held && node.is_like(wanted) && node.modified == wanted.modified).then_some(held)
        };
        let recorded = self.names.get(&wanted.inode).into_iter().flatten().find_map(|other| hold(&os_path(other)));
        recorded.or_else(|| hold(&self.search(path, wanted.inode.1)?))
    }

    /// Looks for an inode in the folders around `path`, the nearest first.
    fn search(&mut self, path: &str, inode: u64) -> Option<PathBuf> {
        let ((seen, folders), path) = (&mut self.searched, os_path(path));
        for top in path.ancestors().skip(1).filter(|top| top.parent().is_some()) {
            let mut due = VecDeque::from([top.to_owned()]);
            while let Some(folder) = due.pop_front().filter(|_| seen.len() < LONGEST_SEARCH) {
                for entry in folders
                    .insert(folder.clone())
                    .then(|| fs::read_dir(folder))
                    .into_iter()
                    .flatten()
                    .flatten()
                    .flatten()
                {
                    if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                        due.push_back(entry.path());
                    }
                    seen.insert(entry.ino(), entry.path());
                }
            }
            if let Some(found) = seen.get(&inode) {
                return Some(found.clone());
            }
        }
        None
    }
}
