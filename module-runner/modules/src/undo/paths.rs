//! Decides for each path of a step whether it may go back, and reports it.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{self, Cursor, Read};
use std::path::Path;

use protocol::undo::Force;
use pycompat::bytes;
use sdk::prelude::*;
use sdk::target::digest::Algorithm;
use sdk::target::{os_path, path_text};
use sdk::to_json;
use sdk::undo::format::{Node, PathChange, are_alike};
use sdk::undo::node::look;
use sdk::undo::store;

use super::diff::{NetChange, diff, small_content};
use super::hard_links::HardLinks;
use super::place::{Held, Place};
use super::record::{Record, RecordedStep, path_part};
use super::turn::{Attempt, CHANGED, CUT_OFF, Obstacle, Turn};
use super::{accounts, files, mounts};

pub struct Paths<'r> {
    /// All steps of the record that changed each path.
    history: HashMap<&'r str, Vec<(&'r RecordedStep, &'r PathChange)>>,
    hard_links: HardLinks<'r>,
    /// What this turn has changed or would.
    changed: BTreeMap<&'r str, NetChange<'r>>,
}

/// Backups and caches that tools write anew each time, and that are of no account once they have.
fn is_by_product(step: &RecordedStep, path: &str) -> bool {
    let is_backup = parent(path) == "/etc" && path.ends_with('-');
    step.is_program() && (is_backup || path.ends_with(".cache") || path.ends_with(".old"))
}

/// Older steps are to leave it too, unless it is a file in which they have lines of their own.
pub fn leave(turn: &mut Turn, step: &RecordedStep, change: &PathChange) {
    if !accounts::is_account_file(step, change) && !is_by_product(step, &change.path) {
        turn.leave(&change.path);
    }
}

impl<'r> Paths<'r> {
    pub fn new(record: &'r Record) -> Self {
        let mut history = HashMap::<_, Vec<_>>::new();
        for (step, change) in record.steps.iter().flat_map(|step| step.step.paths.iter().map(move |it| (step, it))) {
            history.entry(change.path.as_str()).or_default().push((step, change));
        }
        Self { history, hard_links: HardLinks::new(record), changed: BTreeMap::new() }
    }

    fn present(turn: &Turn, change: &PathChange, place: Option<&Place>) -> io::Result<Option<Node>> {
        let has_contents = [&change.before, &change.after].into_iter().flatten().any(|node| node.content.is_some());
        let real = || place.map_or(Ok(None), |place| look(&place.path, has_contents, None));
        let Some(pretended) = turn.pretended(&change.path) else {
            return if mounts::is_out_of_sight(turn, &change.path) { Ok(change.after.clone()) } else { real() };
        };
        let mut node: Option<Node> = serde_json::from_value(pretended.clone())?;
        if let Some(node) = node.as_mut().filter(|node| node.content.is_none()) {
            // It may be readable only once its owner is back.
            node.content = real().ok().flatten().and_then(|real| real.content);
        }
        Ok(node)
    }

    fn is_as_left(turn: &Turn, step: &RecordedStep, change: &PathChange, present: Option<&Node>) -> bool {
        let has_content_of = |other: &Option<Node>| {
            present.zip(other.as_ref()).map_or(present.is_none() && other.is_none(), |(now, it)| now.has_content_of(it))
        };
        if turn.record.marks.is_begun(step.id, &path_part(change)) {
            // A package's removal rewrites caches, and a file that is written in place may be half-way.
            let is_in_place = is_written_in_place(change) && step.step.states.is_empty();
            return present.is_none()
                || has_content_of(&change.before)
                || has_content_of(&change.after)
                || is_in_place
                || is_by_product(step, &change.path);
        }
        // Another name may be one of a file that its maker must not get.
        let has_new_names = present.zip(change.after.as_ref()).is_some_and(|(now, after)| {
            after.content.is_none() && !now.is_dir() && now.links > after.links && now.inode != after.inode
        });
        match step.after {
            _ if has_new_names => false,
            Some(_) => are_alike(present, change.after.as_ref()),
            None => !step.is_program() && has_content_of(&change.after),
        }
    }

    /// For each path of the step, whether it is as the step left it or found it.
    pub fn approve(&self, turn: &Turn, step: &RecordedStep) -> Vec<bool> {
        let approve = |change: &PathChange| -> io::Result<bool> {
            let present = Self::present(turn, change, Place::find(&os_path(&change.path))?.as_ref())?;
            let is_back = are_alike(present.as_ref(), change.before.as_ref());
            let is_approved =
                !turn.is_left(&change.path) && (is_back || Self::is_as_left(turn, step, change, present.as_ref()));
            if is_approved && !turn.order.check {
                turn.record.marks.begin(step.id, &path_part(change));
            }
            Ok(is_approved)
        };
        step.step.paths.iter().map(|change| approve(change).unwrap_or(false)).collect()
    }

    /// A file that has changed since, or is new, among those that the step made.
    pub fn first_endangered(&self, turn: &Turn, step: &RecordedStep, approved: &[bool]) -> Option<String> {
        let made = step.step.paths.iter().zip(approved).filter(|(change, _)| change.before.is_none());
        made.filter(|(change, _)| !is_by_product(step, &change.path)).find_map(|(change, is_approved)| {
            let is_own =
                |path: &String| self.history.get(&**path).is_some_and(|all| all.iter().any(|it| it.0.id == step.id));
            let stranger = || children(turn, &change.path).into_iter().find(|child| !is_own(child));
            if *is_approved { stranger() } else { Some(change.path.clone()) }
        })
    }

    /// Gives whether all of the step's paths are back.
    pub fn take_back(&mut self, turn: &mut Turn, step: &'r RecordedStep, approved: &[bool]) -> bool {
        let has_accounts = step.step.paths.iter().any(|change| accounts::is_account_file(step, change));
        let _lock = (has_accounts && !turn.order.check).then(accounts::lock);
        let mut is_clear = true;
        for (index, change) in step.step.paths.iter().enumerate().rev() {
            let part = path_part(change);
            if turn.record.marks.is_done(step.id, &part) {
                continue;
            }
            let outcome = match turn.is_left(&change.path) {
                true => Err(Obstacle(String::new())),
                false => self.restore(turn, step, change, approved.get(index) == Some(&true)),
            };
            match outcome {
                Err(obstacle) if !is_by_product(step, &change.path) => {
                    let is_named = obstacle.0.is_empty() || turn.is_left(parent(&change.path));
                    if !is_named {
                        let verb = if change.before.is_some() { "restore" } else { "remove" };
                        turn.report(step, verb, &change.path, Some(obstacle));
                    }
                    leave(turn, step, change);
                    is_clear = false;
                }
                _ => {
                    if change.path == "/etc/passwd" {
                        accounts::forget_removed_users(turn, step);
                    }
                    turn.done(step, &part);
                }
            }
        }
        is_clear
    }

    fn restore(
        &mut self,
        turn: &mut Turn,
        step: &'r RecordedStep,
        change: &'r PathChange,
        is_approved: bool,
    ) -> Attempt {
        let place = Place::find(&os_path(&change.path))?;
        let present = Self::present(turn, change, place.as_ref())?;
        let (present, mut wanted) = (present.as_ref(), change.before.clone());
        let only_attributes = wanted.as_ref().is_some_and(|node| node.content.is_none());
        let times = [present, change.after.as_ref(), wanted.as_ref()].map(|node| node.map(|node| node.modified));
        let sets_time = only_attributes && times[1] != times[2] && times[0] == times[1];
        let is_other_file = !only_attributes && is_relinked(change, present);
        if are_alike(present, wanted.as_ref()) && !sets_time && !is_other_file {
            return Ok(());
        }
        let is_as_left = Self::is_as_left(turn, step, change, present);
        let mut merged = None;
        if accounts::is_account_file(step, change) && !is_as_left && step.after.is_some() {
            let text = bytes::encode(&accounts::merged(step, change, turn.insists(step))?).into_owned();
            wanted = present.map(|now| Node { content: Some(Algorithm::Sha256.of(&text)), ..now.clone() });
            merged = Some(text);
            if are_alike(present, wanted.as_ref()) {
                return Ok(());
            }
        } else if !is_approved && !is_as_left && !turn.insists(step) {
            return Err(if step.after.is_some() { CHANGED } else { CUT_OFF }.into());
        }
        if only_attributes && present.map(Node::kind) != wanted.as_ref().map(Node::kind) {
            // There is no content to bring back, and an older step may still have it.
            return if turn.insists(step) { Ok(()) } else { Err(CHANGED.into()) };
        }
        let is_exposed = only_attributes && would_reveal(change, present) && !turn.insists(step);
        if is_exposed && !self.accounts_for_content(step, change, place.as_ref()) {
            return Err(CHANGED.into());
        }
        let loses_folder = present.is_some_and(Node::is_dir) && !wanted.as_ref().is_some_and(Node::is_dir);
        if loses_folder && turn.order.force != Force::Always && !children(turn, &change.path).is_empty() {
            return Err("it holds something that the run did not put there, or that has changed".into());
        }
        let has_folder = place.is_some()
            || mounts::is_out_of_sight(turn, &change.path)
            || turn.pretended(parent(&change.path)).is_some_and(|it| !it.is_null());
        if !has_folder {
            return Err("its folder is gone, or has become a link".into());
        }
        let is_new = !self.changed.contains_key(&*change.path);
        let found_content =
            place.as_ref().filter(|_| is_new && turn.order.diff).and_then(|it| small_content(it, present));
        match place.filter(|_| !turn.order.check) {
            None => {
                let is_private = wanted.as_ref().is_some_and(|node| node.uid == 0 && node.mode & 0o004 == 0);
                let content =
                    wanted.as_ref().and_then(|it| it.content.clone()).or(present.and_then(|it| it.content.clone()));
                turn.pretend(&change.path, to_json(&wanted.map(|node| Node { content, ..node })), is_private);
            }
            Some(place) => {
                turn.record.marks.begin(step.id, &path_part(change));
                if loses_folder {
                    empty_folder(&place, &change.path, turn.order.force)?;
                }
                let content = || -> io::Result<Box<dyn Read>> {
                    Ok(match (&merged, &change.before) {
                        (None, Some(before)) => Box::new(step.content(before)?),
                        (merged, _) => Box::new(Cursor::new(merged.clone().unwrap_or_default())),
                    })
                };
                self.write(&place, change, present, wanted.as_ref(), &content, sets_time)?;
            }
        }
        let position = turn.progress.items.len();
        let first = || NetChange { found: present.cloned(), found_content, step, wanted: None, position };
        let net = self.changed.entry(&change.path).or_insert_with(first);
        // An older change of attributes says nothing of the content.
        if !only_attributes || net.wanted.is_none() {
            (net.step, net.wanted) = (step, change.before.as_ref());
        }
        Ok(())
    }

    /// Whether another step explains what the file holds: a newer one, or an older one that left just that.
    fn accounts_for_content(&self, step: &RecordedStep, change: &PathChange, place: Option<&Place>) -> bool {
        let history = &self.history[&*change.path];
        let known = history.iter().rev().find_map(|it| it.1.after.as_ref()?.content.as_ref());
        let present = || look(&place?.path, true, None).ok()??.content;
        history.last().is_some_and(|newest| newest.0.id != step.id) || (known.is_some() && known == present().as_ref())
    }

    fn write(
        &mut self,
        place: &Place,
        change: &PathChange,
        present: Option<&Node>,
        wanted: Option<&Node>,
        content: files::Content,
        sets_time: bool,
    ) -> io::Result<()> {
        let Some(wanted) = wanted else { return present.map_or(Ok(()), |present| files::remove(place, present)) };
        let same_file = present.filter(|now| now.is_file() && wanted.is_file());
        match (present, same_file) {
            (Some(now), _) if wanted.content.is_none() || (now.is_dir() && wanted.is_dir()) => {
                files::adjust(place, now, wanted, sets_time)
            }
            (_, Some(now)) if is_written_in_place(change) && now.inode == wanted.inode && now.links > 1 => {
                files::overwrite(place, now, wanted, content)
            }
            _ => {
                let twin = self.hard_links.twin(&change.path, wanted);
                match (files::replace(place, present, wanted, content, twin.as_ref()), same_file) {
                    // It is a bind mount, or its folder is not the user's.
                    (Err(_), Some(now)) if is_written_in_place(change) => files::overwrite(place, now, wanted, content),
                    (Err(error), _) if error.raw_os_error() == Some(libc::EPERM) && store::own_uid() != 0 => {
                        files::replace(place, present, &as_own(wanted), content, None)?;
                        Err(io::Error::other(
                            "its content is back, but only root can give it its former owner and group",
                        ))
                    }
                    (replaced, _) => replaced,
                }
            }
        }
    }

    /// Adds a line for each path that has changed, but for those within a folder that came or went.
    pub fn report(self, turn: &mut Turn) {
        let comes_or_goes = |net: &NetChange| net.found.is_none() != net.wanted.is_none();
        let is_told = |(path, net): &(&&str, &NetChange)| {
            !self.changed.get(parent(path)).is_some_and(comes_or_goes) && (net.found.is_some() || net.wanted.is_some())
        };
        let mut told = Vec::from_iter(self.changed.iter().filter(is_told));
        told.sort_by_key(|(_, net)| net.position);
        let mut others = std::mem::take(&mut turn.progress.items).into_iter().enumerate().peekable();
        for (path, net) in told {
            while let Some((_, item)) = others.next_if(|(position, _)| *position < net.position) {
                turn.progress.items.push(item);
            }
            let strictest =
                self.history[*path].iter().map(|it| it.0).max_by_key(|it| it.step.privacy).unwrap_or(net.step);
            turn.report(strictest, if net.wanted.is_some() { "restore" } else { "remove" }, path, None);
            if let Some(item) = turn.progress.items.last_mut().filter(|_| turn.order.diff) {
                item.diff = diff(path, net, strictest.step.privacy);
            }
        }
        turn.progress.items.extend(others.map(|(_, item)| item));
    }
}

/// Whether the old mode or owner would let others read what has been written since. Contents of such a step are not recorded.
fn would_reveal(change: &PathChange, present: Option<&Node>) -> bool {
    let (Some(before), Some(after), Some(now)) = (&change.before, &change.after, present) else { return false };
    let has_other_readers = before.mode & !now.mode & 0o044 != 0
        || before.uid != now.uid
        || (before.gid != now.gid && before.mode & 0o040 != 0);
    now.is_file() && now.modified != after.modified && now.mode & 0o004 == 0 && has_other_readers
}

/// For a user who has removed or replaced a file of another's. The new group gets no more than everybody had.
fn as_own(node: &Node) -> Node {
    let mode = node.mode & !0o6070 | (node.mode >> 3 & node.mode & 0o7) << 3;
    Node { mode, uid: store::own_uid(), gid: rustix::process::getegid().as_raw(), ..node.clone() }
}

fn is_written_in_place(change: &PathChange) -> bool {
    let both = change.before.as_ref().zip(change.after.as_ref());
    both.is_some_and(|(before, after)| before.is_file() && before.content.is_some() && before.inode == after.inode)
}

/// Whether the step has put a like file there, but one with other names than it had.
fn is_relinked(change: &PathChange, present: Option<&Node>) -> bool {
    let (Some(before), Some(after), Some(now)) = (&change.before, &change.after, present) else { return false };
    now.is_file() && now.inode == after.inode && after.inode != before.inode && (before.links > 1 || now.links > 1)
}

/// What a folder holds, or in a preview would by now. The records of a user whose home goes do not count.
fn children(turn: &Turn, folder: &str) -> Vec<String> {
    if mounts::is_out_of_sight(turn, folder) {
        return Vec::new();
    }
    let entries = os_path(folder).symlink_metadata().is_ok_and(|it| it.is_dir()).then(|| fs::read_dir(os_path(folder)));
    let names = entries.into_iter().flatten().flatten().flatten().map(|entry| entry.file_name());
    let paths = names.filter(|name| name != store::IN_HOME).map(|name| join(folder, &path_text(name)));
    paths.filter(|path| !turn.pretended(path).is_some_and(Json::is_null)).collect()
}

fn empty_folder(place: &Place, path: &str, force: Force) -> io::Result<()> {
    let table = bytes::decode_owned(fs::read("/proc/self/mountinfo").unwrap_or_default());
    if force == Force::Always && mounts::parse(&table).any(|(_, mount)| Path::new(&mount.point).starts_with(path)) {
        return Err(io::Error::other("something is mounted there"));
    }
    let folder = Held::at(&place.path)?;
    if !rustix::fs::fstat(&folder.descriptor).is_ok_and(|stat| stat.st_mode & 0o170000 == 0o040000) {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    for entry in fs::read_dir(&folder.path)? {
        let entry = entry?;
        if force == Force::Always || entry.file_name() == store::IN_HOME {
            if entry.file_type()?.is_dir() { fs::remove_dir_all(entry.path()) } else { fs::remove_file(entry.path()) }?;
        }
    }
    Ok(())
}
