//! What `--diff` shows of a path that goes back.

use std::fs;
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use protocol::undo::Privacy;
use pycompat::bytes;
use sdk::prelude::*;
use sdk::target::digest::Algorithm;
use sdk::to_json;
use sdk::undo::format::Node;

use super::place::Place;
use super::record::RecordedStep;

/// Larger files get no diff of their contents.
const LARGEST_DIFF: u64 = 104_448;

/// What a turn has made of one path, over all its steps.
pub struct NetChange<'r> {
    /// As the turn found it.
    pub found: Option<Node>,
    pub found_content: Option<Vec<u8>>,
    /// The oldest step so far, and what that had found.
    pub step: &'r RecordedStep,
    pub wanted: Option<&'r Node>,
    /// Its place in the report.
    pub position: usize,
}

pub fn small_content(place: &Place, node: Option<&Node>) -> Option<Vec<u8>> {
    node.filter(|node| node.is_file() && node.content.is_some())?;
    let file =
        fs::File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&place.path).ok()?;
    let mut content = Vec::new();
    file.take(LARGEST_DIFF + 1).read_to_end(&mut content).ok().map(|_| content)
}

/// Contents are shown only of a file that anyone may read, and that no task has hidden.
pub fn diff(path: &str, net: &NetChange, privacy: Privacy) -> Option<Json> {
    if privacy == Privacy::NoNames {
        return None;
    }
    let is_open = |folder: &std::path::Path| fs::metadata(folder).is_ok_and(|found| found.mode() & 0o001 != 0);
    let is_within_reach = sdk::target::os_path(path).ancestors().skip(1).all(is_open);
    let (path, sides) = (bytes::displayable(path), [net.found.as_ref(), net.wanted]);
    let describe = |node: Option<&Node>| match node {
        None => fields! { path: path, state: "absent" },
        Some(node) => {
            let state = match node.content.as_deref() {
                Some(target) if node.is_link() => format!("link to {}", bytes::displayable(target)),
                _ => if node.is_dir() {
                    "directory"
                } else if node.is_link() {
                    "link"
                } else {
                    "file"
                }
                .into(),
            };
            fields! { path: path, state: state, mode: format!("{:04o}", node.mode & 0o7777), owner: node.uid, group: node.gid }
        }
    };
    let mut diffs = vec![fields! { before: describe(sides[0]), after: describe(sides[1]) }];
    let [found, wanted] = sides.map(|node| node.filter(|node| node.is_file()).and_then(|node| node.content.as_ref()));
    if found != wanted && sides.into_iter().flatten().all(|node| node.content.is_some()) {
        let old = net.wanted.filter(|node| node.saved.is_some_and(|(_, length)| length <= LARGEST_DIFF));
        let contents = [(found, net.found_content.clone()), (wanted, old.and_then(|node| net.step.bytes(node).ok()))];
        let texts = contents.map(|(hash, content)| match hash {
            None => Some(String::new()),
            Some(hash) => content
                .filter(|it| Algorithm::Sha256.of(it) == *hash && !it.contains(&0))
                .and_then(|it| String::from_utf8(it).ok()),
        });
        let is_public = privacy == Privacy::Open
            && is_within_reach
            && sides.into_iter().flatten().all(|node| node.mode & 0o004 != 0);
        diffs.push(match texts {
            _ if !is_public => fields! { prepared: format!("The contents of {path} differ, and may be secret.") },
            [Some(before), Some(after)] => {
                fields! { before_header: path, before: before, after_header: path, after: after }
            }
            _ => fields! { prepared: format!("The contents of {path} differ, and are large or no text.") },
        });
    }
    Some(to_json(&diffs))
}
