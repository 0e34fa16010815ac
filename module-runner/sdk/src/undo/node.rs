//! Looks at what is at a path, and keeps a copy of it.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::format::{IN_HOME, Node, Tree};
use crate::System;
use crate::system::Native;
use crate::target::digest::{Algorithm, Hasher};
use crate::target::flags::settable_flags;
use crate::target::{os_path, path_text};

/// A file that copies are added to.
pub struct Copies {
    pub file: File,
    /// How many more bytes may be added.
    pub room: u64,
}

impl Copies {
    pub fn require_room(&self, bytes: u64) -> io::Result<()> {
        let reason = "the run's record would be larger than errand_undo_limit allows, which is in MiB";
        if bytes > self.room { Err(io::Error::other(reason)) } else { Ok(()) }
    }

    /// Gives the offset and the length of the copy. One that fails takes no room.
    pub fn add(&mut self, source: &mut dyn Read, hasher: &mut Hasher) -> io::Result<(u64, u64)> {
        let start = self.file.seek(io::SeekFrom::End(0))?;
        let length = for_chunks(source, &mut |chunk| {
            self.require_room(chunk.len() as u64)?;
            self.room -= chunk.len() as u64;
            hasher.update(chunk);
            self.file.write_all(chunk)
        });
        Ok((start, length.inspect_err(|_| _ = self.file.set_len(start))?))
    }
}

fn for_chunks(source: &mut dyn Read, take: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<u64> {
    let (mut buffer, mut total) = (vec![0; 64 << 10], 0);
    loop {
        match source.read(&mut buffer)? {
            0 => return Ok(total),
            length => take(&buffer[..length]).map(|()| total += length as u64)?,
        }
    }
}

/// Follows no link at the end of the path. `copies` gets a file's content.
pub fn look(path: &Path, has_contents: bool, copies: Option<&mut Copies>) -> io::Result<Option<Node>> {
    let found = match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        found => found?,
    };
    let mut node = Node {
        mode: found.mode(),
        uid: found.uid(),
        gid: found.gid(),
        modified: (found.mtime(), found.mtime_nsec() as u32),
        links: found.nlink(),
        inode: (found.dev(), found.ino()),
        ..Node::default()
    };
    for (name, value) in Native.extended_attributes(path)? {
        let attribute = (path_text(name), hex::encode(value));
        node.attributes.insert(node.attributes.partition_point(|other| other.0 < attribute.0), attribute);
    }
    if node.is_file() || node.is_dir() {
        node.flags = settable_flags(path);
    }
    if !has_contents {
        return Ok(Some(node));
    }
    node.content = Some(if node.is_file() {
        let mut file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
        let mut hasher = Hasher::new(Algorithm::Sha256);
        match copies {
            Some(copies) => {
                copies.require_room(found.size())?;
                node.saved = Some(copies.add(&mut file, &mut hasher)?);
            }
            None => _ = for_chunks(&mut file, &mut |chunk| hasher.write_all(chunk))?,
        }
        hasher.finish()
    } else if node.is_link() {
        path_text(fs::read_link(path)?)
    } else {
        found.rdev().to_string()
    });
    Ok(Some(node))
}

/// The paths that exist in the tree, each folder before what it holds, and the size of its files.
pub fn walk(tree: &Tree) -> io::Result<(Vec<PathBuf>, u64)> {
    let (mut paths, mut due, mut size) = (Vec::new(), vec![os_path(&tree.path)], 0);
    while let Some(path) = due.pop() {
        let Ok(found) = fs::symlink_metadata(&path) else { continue };
        size += if found.is_file() && tree.has_contents { found.size() } else { 0 };
        if found.is_dir() && tree.is_recursive {
            for name in Native.list(&path)? {
                if name != IN_HOME {
                    due.push(path.join(name));
                }
            }
        }
        paths.push(path);
    }
    Ok((paths, size))
}

/// All that is in the trees, in the order of [`walk`].
pub fn look_at_trees(trees: &[Tree], mut copies: Option<&mut Copies>) -> io::Result<Vec<(String, Node)>> {
    let mut nodes = Vec::new();
    for tree in trees {
        let (paths, size) = walk(tree)?;
        if let Some(copies) = &copies {
            copies.require_room(size)?;
        }
        for path in paths {
            if let Some(node) = look(&path, tree.has_contents, copies.as_deref_mut())? {
                nodes.push((path_text(path), node));
            }
        }
    }
    Ok(nodes)
}

/// The path without links above its last part, which need not exist.
pub fn real_place(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => parent.canonicalize().unwrap_or_else(|_| real_place(parent)).join(name),
        _ => path.canonicalize().unwrap_or_else(|_| path.into()),
    }
}
