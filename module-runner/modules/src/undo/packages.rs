//! Removes the packages that a step installed, and no other: one that another package needs by now stays.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;

use protocol::undo::Force;
use sdk::prelude::*;
use sdk::target::path_text;
use sdk::undo::format::{Reading, StateKind, Tree};
use sdk::undo::node::walk;
use sdk::undo::read_state;

use super::paths::Paths;
use super::record::{RecordedStep, state_part};
use super::turn::{Attempt, CUT_OFF, Obstacle, Turn, output};

/// What dpkg says of a package that was removed, and not purged.
const LEFTOVER: &str = "config-files";
/// Under this name, a preview keeps the packages that it takes to be gone.
const PRETENDED: &str = "removed packages";

/// Each name with its state and versions.
fn parse(reading: &Reading) -> BTreeMap<&str, BTreeSet<&str>> {
    let mut packages: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (name, rest) in reading.1.lines().filter_map(|line| line.split_once(' ')) {
        if !rest.starts_with("not-installed") && !name.starts_with("gpg-pubkey.") {
            packages.entry(name).or_default().insert(rest);
        }
    }
    packages
}

fn is_leftover(states: &BTreeSet<&str>) -> bool {
    states.iter().all(|state| state.starts_with(LEFTOVER))
}

fn version<'s>(states: &BTreeSet<&'s str>) -> Vec<&'s str> {
    states.iter().filter_map(|state| state.rsplit(' ').next()).collect()
}

/// What cannot be brought back.
pub fn loss(step: &RecordedStep) -> Option<&'static str> {
    step.step.states.first().filter(|state| state.kind == StateKind::Packages)?;
    let (before, after) = (parse(step.step.readings.first()?), parse(step.after.as_ref()?.first()?));
    let is_kept = |(name, old): (&&str, &BTreeSet<&str>)| {
        is_leftover(old) || after.get(name).is_some_and(|new| !is_leftover(new) && version(new) == version(old))
    };
    (!before.iter().all(is_kept)).then_some("it has upgraded or removed packages")
}

/// Also gives the packages' names, for the report.
pub fn remove(turn: &mut Turn, paths: &Paths, step: &RecordedStep, approved: &[bool]) -> (String, Attempt<bool>) {
    let present = match read_state(&step.step.states[0]) {
        Ok(present) => present,
        Err(error) => return ("packages".into(), Err(error.into())),
    };
    let after = step.after.as_ref().and_then(|after| after.first()).unwrap_or(&present);
    let (before, after, present) = (parse(&step.step.readings[0]), parse(after), parse(&present));
    let is_due = |name: &&str| match (before.get(name), present.get(name)) {
        (None, now) => now.is_some(),
        (Some(old), now) => is_leftover(old) && now.is_some_and(|now| !is_leftover(now)),
    };
    let names = Vec::from_iter(after.keys().copied().filter(is_due));
    let mut attempt = || {
        if names.is_empty() {
            return Ok(false);
        }
        let is_begun = turn.record.marks.is_begun(step.id, &state_part(0));
        if !turn.insists(step) && !is_begun {
            if step.after.is_none() {
                return Err(CUT_OFF.into());
            }
            if let Some(path) = paths.first_endangered(turn, step, approved).or_else(|| newer_data(turn, step, &names))
            {
                return Err(Obstacle(format!("that could delete {path}, which has changed since the run")));
            }
        }
        let (kept, purged): (Vec<&str>, Vec<&str>) = names.iter().partition(|name| before.contains_key(**name));
        run_removal(turn, step, &kept, &purged)
    };
    (format!("the package{} {}", if names.len() == 1 { "" } else { "s" }, names.join(", ")), attempt())
}

/// `kept` are those whose configuration was there before.
fn run_removal(turn: &mut Turn, step: &RecordedStep, kept: &[&str], purged: &[&str]) -> Attempt<bool> {
    let manager = step.step.states[0].name.as_str();
    let (remove, dry_run): (&[&str], _) = match manager {
        "dpkg" => (&["dpkg", "--remove"], "--dry-run"),
        "rpm" => (&["rpm", "--erase"], "--test"),
        "pacman" => (&["pacman", "--remove", "--noconfirm"], "--print"),
        _ => (&["apk", "del"], "--simulate"),
    };
    let mut gone = turn.pretended(PRETENDED).and_then(Json::as_array).cloned().unwrap_or_default();
    let all = [kept, purged].concat();
    let tried = Vec::from_iter(gone.iter().filter_map(Json::as_str).chain(all.iter().copied()));
    let log = (manager == "dpkg").then_some("--log=/dev/null");
    match output(&[remove, &[dry_run], log.as_slice(), &["--"], &tried].concat(), "") {
        // The new versions need them, and the task has been named for that.
        Err(_) if loss(step).is_some() => return Ok(false),
        tried => tried?,
    };
    if turn.order.check {
        gone.extend(all.iter().map(|name| Json::from(*name)));
        turn.pretend(PRETENDED, gone.into(), false);
        return Ok(true);
    }
    turn.record.marks.begin(step.id, &state_part(0));
    turn.run(&[remove, &["--"], &all].concat(), "")?;
    if manager == "dpkg" && !purged.is_empty() {
        turn.run(&[&["dpkg", "--purge", "--"], purged].concat(), "")?;
    }
    Ok(true)
}

/// A purge may delete a package's data, such as a database. The record has no copy of that to compare with, so here
/// alone the time of a file's last change counts, and only in order to keep it.
fn newer_data(turn: &Turn, step: &RecordedStep, names: &[&str]) -> Option<String> {
    if step.step.states[0].name != "dpkg" {
        return None;
    }
    let time = |name| std::fs::metadata(turn.record.folder.join(name)).ok().map(|it| (it.mtime(), it.mtime_nsec()));
    // Stopping a service makes it write, so what came after the undo began does not count.
    let (ended, undo_began) = (time(sdk::undo::store::LOG)?, time(sdk::undo::store::CLOSED));
    let undo_began = undo_began.filter(|_| turn.order.force != Force::Never || is_recent(undo_began));
    let scripts = names.iter().filter_map(|name| std::fs::read(format!("/var/lib/dpkg/info/{name}.postrm")).ok());
    let scripts = scripts.map(|script| String::from_utf8_lossy(&script).into_owned()).collect::<String>();
    let words = scripts.split(|character: char| character.is_whitespace() || "\"'=;$*`()".contains(character));
    let is_data = |word: &&str| {
        ["/var/lib/", "/var/spool/", "/var/www/", "/srv/", "/opt/"]
            .iter()
            .any(|it| word.len() > it.len() && word.starts_with(it))
    };
    let is_bookkeeping =
        |word: &&str| ["dpkg", "systemd", "ucf"].iter().any(|it| word.starts_with(&format!("/var/lib/{it}")));
    let folders = BTreeSet::from_iter(words.filter(is_data).filter(|word| !is_bookkeeping(word)));
    let trees = folders.into_iter().map(|path| Tree { path: path.into(), has_contents: false, is_recursive: true });
    let is_newer = |path: &std::path::PathBuf| {
        let changed = path.symlink_metadata().ok().filter(|it| it.is_file()).map(|it| (it.ctime(), it.ctime_nsec()));
        changed.is_some_and(|changed| changed > ended && undo_began.is_none_or(|began| changed < began))
    };
    trees.filter_map(|tree| walk(&tree).ok()).flat_map(|(paths, _)| paths).find(is_newer).map(path_text)
}

/// Whether an undo that began then is this one, and not an earlier attempt.
fn is_recent(began: Option<(i64, i64)>) -> bool {
    began.is_some_and(|(seconds, _)| sdk::system::Time::now().seconds - seconds < 600)
}
