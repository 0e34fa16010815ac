//! Users and groups. Their files go back whole where they are as the step left them, and otherwise line by line, so that
//! accounts which came later stay.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::time::Duration;

use pycompat::bytes;
use sdk::undo::format::PathChange;
use sdk::undo::store;

use super::record::RecordedStep;
use super::turn::{Attempt, CHANGED, CUT_OFF, Obstacle, Turn};
use crate::shared::affected::{ACCOUNT_FILES, ACCOUNTS_LOCK};

pub fn is_account_file(step: &RecordedStep, change: &PathChange) -> bool {
    step.is_program() && ACCOUNT_FILES.contains(&change.path.as_str())
}

/// The lock that useradd and passwd take, if they have ever been used here.
pub fn lock() -> Option<File> {
    let file = File::options().write(true).open(ACCOUNTS_LOCK).ok()?;
    rustix::fs::fcntl_lock(&file, rustix::fs::FlockOperation::LockExclusive).ok().map(|()| file)
}

/// The file before and after the step.
fn texts(step: &RecordedStep, change: &PathChange) -> io::Result<[String; 2]> {
    let [before, after] =
        [&change.before, &change.after].map(|node| step.bytes(node.as_ref().ok_or(io::ErrorKind::NotFound)?));
    Ok([bytes::decode_owned(before?), bytes::decode_owned(after?)])
}

fn name_of(line: &str) -> &str {
    line.split(':').next().unwrap_or_default()
}

fn lines_of<'t>(text: &'t str, name: &str) -> Vec<&'t str> {
    text.lines().filter(|line| name_of(line) == name).collect()
}

/// The accounts whose lines differ.
fn differing<'t>(before: &'t str, after: &'t str) -> BTreeSet<&'t str> {
    let [old, new] = [before, after].map(|text| BTreeSet::from_iter(text.lines()));
    old.symmetric_difference(&new).map(|line| name_of(line)).collect()
}

pub fn subject(step: &RecordedStep) -> String {
    let files = step.step.paths.iter().filter(|change| is_account_file(step, change));
    let texts = Vec::from_iter(files.filter_map(|change| texts(step, change).ok()));
    let names = BTreeSet::from_iter(texts.iter().flat_map(|[before, after]| differing(before, after)));
    format!("the accounts {}", Vec::from_iter(names).join(", ")).trim_end().into()
}

/// The file as it is now, without the step's changes.
pub fn merged(step: &RecordedStep, change: &PathChange, insists: bool) -> Attempt<String> {
    let [before, after] = texts(step, change).map_err(|_| if step.after.is_some() { CHANGED } else { CUT_OFF })?;
    merge(&before, &after, &bytes::decode(&fs::read(&change.path)?), insists, change.path.contains("/g"))
}

fn merge(before: &str, after: &str, present: &str, insists: bool, has_members: bool) -> Attempt<String> {
    let mut lines = Vec::from_iter(present.lines().map(str::to_owned));
    for name in differing(before, after) {
        let [old, new, now] = [before, after, present].map(|text| lines_of(text, name));
        let by_fields = match (&old[..], &new[..], &now[..]) {
            ([old], [new], [now]) => merge_fields(old, new, now, has_members),
            _ => None,
        };
        let wanted = match by_fields {
            _ if now == old => continue,
            Some(line) => vec![line],
            _ if now == new || insists => old.iter().map(|line| (*line).to_owned()).collect(),
            _ => return Err(CHANGED.into()),
        };
        let at = lines.iter().position(|line| name_of(line) == name).unwrap_or(lines.len());
        lines.retain(|line| name_of(line) != name);
        lines.splice(at..at, wanted);
    }
    Ok(lines.iter().flat_map(|line| [line, "\n"]).collect())
}

/// `None` if a field that the step changed has changed again. A group's members count one by one.
fn merge_fields(old: &str, new: &str, now: &str, has_members: bool) -> Option<String> {
    let [old, new, now] = [old, new, now].map(|line| Vec::from_iter(line.split(':')));
    let field = |(index, now): (usize, &&str)| match (*old.get(index)?, *new.get(index)?) {
        (old, new) if old == new || old == *now => Some((*now).to_owned()),
        (old, new) if new == *now => Some(old.to_owned()),
        (old, new) if has_members && index == 3 => {
            let [old, new, mut now] =
                [old, new, now].map(|it| Vec::from_iter(it.split(',').filter(|it| !it.is_empty())));
            now.retain(|member| old.contains(member) || !new.contains(member));
            let gone = Vec::from_iter(old.iter().filter(|member| !new.contains(member) && !now.contains(member)));
            now.extend(gone);
            Some(now.join(","))
        }
        _ => None,
    };
    Some(now.iter().enumerate().map(field).collect::<Option<Vec<_>>>()?.join(":"))
}

/// The names and ids that the step added to /etc/passwd or /etc/group.
fn added(step: &RecordedStep, file: &str) -> Vec<(String, u32)> {
    let change = step.step.paths.iter().find(|change| change.path == file && step.is_program());
    let Some([before, after]) = change.and_then(|change| texts(step, change).ok()) else { return Vec::new() };
    let id = |line: &str| line.split(':').nth(2)?.parse::<u32>().ok();
    let is_new = |line: &&str| !before.lines().any(|old| name_of(old) == name_of(line) || id(old) == id(line));
    after.lines().filter(is_new).filter_map(|line| Some((name_of(line).into(), id(line)?))).collect()
}

fn has_processes(uid: u32) -> bool {
    let statuses = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut statuses = statuses.filter_map(|entry| fs::read_to_string(entry.path().join("status")).ok());
    statuses.any(|status| status.contains(&format!("\nUid:\t{uid}\t")) && !status.contains("\nState:\tZ"))
}

/// The files go back together or not at all. `endangered` is a file that would stay in a folder which the step made.
pub fn check(turn: &mut Turn, step: &RecordedStep, approved: &[bool], endangered: Option<String>) -> Attempt<bool> {
    let files = || step.step.paths.iter().zip(approved).filter(|(change, _)| is_account_file(step, change));
    if turn.insists(step) {
        return Ok(false);
    }
    let mut texts = Vec::new();
    for (change, _) in files().filter(|(_, is_approved)| !**is_approved) {
        texts.push((change.path.as_str(), merged(step, change, false)?));
    }
    // The next user to be made would get the uid, and with it what is left of the home.
    if let Some(path) = endangered.filter(|_| !added(step, "/etc/passwd").is_empty()) {
        return Err(Obstacle(format!("{path} is new or has changed since the run")));
    }
    // A preview cannot tell what will have gone by then.
    if turn.order.check {
        return Ok(false);
    }
    let column = |file: &str| {
        let lines = texts.iter().filter(|it| it.0 == file).flat_map(|it| it.1.lines());
        Vec::from_iter(lines.filter_map(|line| line.split(':').nth(3)).flat_map(|field| field.split(',')))
    };
    for (name, gid) in added(step, "/etc/group") {
        let users = fs::read_to_string("/etc/passwd").unwrap_or_default();
        let own = added(step, "/etc/passwd");
        let mut others = users.lines().filter(|line| own.iter().all(|it| it.0 != name_of(line)));
        if let Some(user) = others.find(|line| line.split(':').nth(3) == Some(&gid.to_string())) {
            return Err(Obstacle(format!("{name} is the group of {} now", name_of(user))));
        }
    }
    for (name, uid) in added(step, "/etc/passwd") {
        if column("/etc/group").contains(&name.as_str()) {
            return Err(Obstacle(format!("{name} has joined a group since the run")));
        }
        // Those of a service that was just stopped may take a moment.
        let is_busy = |attempt: u32| {
            std::thread::sleep(Duration::from_millis(10) * attempt);
            has_processes(uid)
        };
        if (0..20).all(is_busy) {
            return Err(Obstacle(format!("{name} has processes that are running")));
        }
    }
    Ok(false)
}

/// For a step whose /etc/passwd is back. The next user to get a uid must not get the records of the last.
pub fn forget_removed_users(turn: &mut Turn, step: &RecordedStep) {
    for (_, uid) in added(step, "/etc/passwd").into_iter().filter(|_| !turn.order.check) {
        _ = fs::remove_dir_all(format!("{}{uid}", store::SHARED_PREFIX));
        turn.progress.removed_users.push(uid);
    }
}

#[cfg(test)]
mod tests {
    use super::merge;

    #[test]
    fn later_accounts_and_members_stay() {
        let back = |before, after, present| merge(before, after, present, false, true).ok();
        assert_eq!(back("a:x:1:\n", "a:x:1:\nb:x:2:\n", "a:x:1:\nb:x:2:\nc:x:3:\n").unwrap(), "a:x:1:\nc:x:3:\n");
        assert_eq!(back("a:x:1:p\n", "a:x:1:q\n", "a:x:1:q,r\n").unwrap(), "a:x:1:r,p\n");
        assert_eq!(back("a:x:1:\nb:x:2:\n", "a:x:1:\n", "a:x:1:\nc:x:3:\n").unwrap(), "a:x:1:\nc:x:3:\nb:x:2:\n");
        assert_eq!(back("", "b:x:2:\n", "b:x:2:c\n"), None);
        assert_eq!(back("a:x:1:\n", "a:x:2:\n", "a:x:3:\n"), None);
    }
}
