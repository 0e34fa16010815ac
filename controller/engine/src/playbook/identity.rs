//! Names for the nodes of a playbook that stay the same from one run to the next.
//!
//! A [`NodePath`] says how one gets from the playbook to a play, role, block or task. It follows from the files alone,
//! whatever was loaded first and however often. A looped include brings in the same tasks several times, and a
//! [`TaskId`] tells those apart by the item that a host is at. The item is no part of the path, because hosts share one
//! loaded copy of an include even where its item is the first in one host's list and the third in another's.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

/// Cheap to clone, hash and compare. It prints as `site.yml[0] > plays[1] > roles[0] > web > tasks/main.yml > tasks[2]`.
/// The name of an included file or role may have been computed from a secret, so hide those before showing it.
#[derive(Clone, Default)]
pub struct NodePath(Option<Arc<PathNode>>);

struct PathNode {
    parent: NodePath,
    segment: Segment,
    /// Of the whole path.
    hash: u64,
}

#[derive(PartialEq, Hash)]
enum Segment {
    /// With its position on the command line, which may name one file twice.
    Playbook(Box<str>, usize),
    /// A position in a list such as `tasks` or `rescue`.
    Entry(&'static str, usize),
    Role(Arc<str>),
    File(Box<Path>),
}

impl NodePath {
    pub(super) fn playbook(file: &Path, position: usize) -> Self {
        Self::default().join(Segment::Playbook(file.file_name().unwrap_or_default().to_string_lossy().into(), position))
    }

    pub(super) fn entry(&self, list: &'static str, index: usize) -> Self {
        self.join(Segment::Entry(list, index))
    }

    pub(super) fn role(&self, name: &Arc<str>) -> Self {
        self.join(Segment::Role(name.clone()))
    }

    /// The file is named from `home`, its role's or playbook's folder, so that moving the project changes nothing.
    pub(super) fn file(&self, file: &Path, home: &Path) -> Self {
        self.join(Segment::File(file.strip_prefix(home).unwrap_or(file).into()))
    }

    fn join(&self, segment: Segment) -> Self {
        let hash = foldhash::fast::FixedState::default().hash_one((self, &segment));
        Self(Some(Arc::new(PathNode { parent: self.clone(), segment, hash })))
    }

    /// The name of the file that the command line gave.
    pub fn playbook_name(&self) -> &str {
        let names = self.links().filter_map(|link| match &link.segment {
            Segment::Playbook(name, _) => Some(&**name),
            _ => None,
        });
        names.last().unwrap_or_default()
    }

    /// Innermost first.
    fn links(&self) -> impl Iterator<Item = &PathNode> {
        std::iter::successors(self.0.as_deref(), |link| link.parent.0.as_deref())
    }
}

impl PartialEq for NodePath {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Some(own), Some(other)) if Arc::ptr_eq(own, other) => true,
            (Some(own), Some(other)) if own.hash != other.hash => false,
            _ => self.links().map(|link| &link.segment).eq(other.links().map(|link| &link.segment)),
        }
    }
}

impl Eq for NodePath {}

impl Hash for NodePath {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.as_ref().map_or(0, |link| link.hash));
    }
}

impl fmt::Display for NodePath {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let links: Vec<&PathNode> = self.links().collect();
        for (depth, link) in links.iter().rev().enumerate() {
            if depth > 0 {
                out.write_str(" > ")?;
            }
            match &link.segment {
                Segment::Playbook(name, position) => write!(out, "{name}[{position}]")?,
                Segment::Entry(list, index) => write!(out, "{list}[{index}]")?,
                Segment::Role(name) => out.write_str(name)?,
                Segment::File(file) => write!(out, "{}", file.display())?,
            }
        }
        Ok(())
    }
}

/// The index of the item that a host is at in each looped include around it, outermost first.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Iterations(Arc<[usize]>);

impl Iterations {
    pub fn indexes(&self) -> &[usize] {
        &self.0
    }

    pub fn enter(&self, index: usize) -> Self {
        Self(self.0.iter().copied().chain([index]).collect())
    }
}

/// A task as one host meets it. It prints as its path, and then `#2` for each looped include around it.
/// A handler has the same one each time that it runs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TaskId {
    pub path: NodePath,
    pub iterations: Iterations,
}

impl fmt::Display for TaskId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.path)?;
        self.iterations.0.iter().try_for_each(|index| write!(out, " #{index}"))
    }
}
