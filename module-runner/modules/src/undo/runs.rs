//! The runs that this user has records of.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use protocol::undo::{Listing, RunSummary, Survey};
use sdk::prelude::*;
use sdk::target::{os_path, path_text};
use sdk::undo::store;

use super::packages;
use super::record::Record;

const LONGEST_WAIT: Duration = Duration::from_secs(600);

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn folders() -> Vec<(String, PathBuf)> {
    let stores = store::places().into_iter().filter(|store| store::is_trusted(store));
    let folders = stores.flat_map(|store| entries(&store)).filter(|folder| store::is_trusted(folder));
    folders.filter_map(|folder| Some((path_text(folder.file_name()?), folder))).collect()
}

pub fn list(target: &Target) -> Listing {
    for place in store::places().iter().filter(|place| store::is_trusted(place)) {
        store::expire(place, usize::MAX);
        _ = fs::remove_dir(place);
    }
    let runs = folders().into_iter().map(|(id, folder)| summarize(id, &folder, target)).collect();
    let (uid, others) = (store::own_uid(), other_users(target));
    Listing { uid, user: target.user_by_id(uid).map_or_else(|| uid.to_string(), |user| user.name), runs, others }
}

fn summarize(id: String, folder: &Path, target: &Target) -> RunSummary {
    let bytes = entries(folder).filter_map(|file| Some(file.metadata().ok()?.len())).sum();
    let record = match Record::open(folder) {
        Ok(record) => record,
        Err(error) => return RunSummary { id, bytes, fault: Some(error.to_string()), ..RunSummary::default() },
    };
    let changes = || record.steps.iter().filter(|step| !step.is_void && !step.is_irreversible());
    // Undo may have removed a user that the run made.
    let exists =
        |name: &&String| name.trim_start_matches('#').parse::<u32>().is_ok() || target.user_by_name(name).is_some();
    RunSummary {
        id,
        playbook: record.playbook.clone(),
        changes: changes().count(),
        undone: changes().filter(|step| record.is_undone(step)).count(),
        irreversible: record.steps.iter().filter(|step| step.is_irreversible()).count(),
        bytes,
        is_rolled_back: folder.join(store::ROLLED_BACK).exists(),
        users: record.users.iter().filter(exists).cloned().collect(),
        fault: None,
    }
}

/// For root: those who own a store, each with its runs. Nothing in it is read.
pub fn other_users(target: &Target) -> Vec<(String, Vec<String>)> {
    if store::own_uid() != 0 {
        return Vec::new();
    }
    let accounts = target.peek("/etc/passwd").unwrap_or_default();
    let homes = accounts.lines().filter_map(|line| line.split(':').nth(5)).map(os_path);
    let in_homes = homes.chain(entries("/home".as_ref())).map(|home| home.join(store::IN_HOME));
    let shared =
        entries(parent(store::SHARED_PREFIX).as_ref()).filter(|it| path_text(it).starts_with(store::SHARED_PREFIX));
    let owner = |store: PathBuf| {
        let uid = fs::symlink_metadata(&store).ok().filter(|found| found.is_dir() && found.uid() != 0)?.uid();
        let runs = entries(&store).take(1000).filter_map(|run| run.file_name().map(path_text));
        Some((target.user_by_id(uid)?.name, runs.collect()))
    };
    in_homes.chain(shared).collect::<BTreeSet<_>>().into_iter().filter_map(owner).collect()
}

/// A host finishes the task that it is at when it loses its controller. An installation must not be taken back under way.
fn await_programs(folder: &Path) {
    let started = Instant::now();
    let snapshots =
        entries(folder).filter(|it| it.file_name().is_some_and(|it| path_text(it).starts_with(store::BEFORE)));
    for snapshot in snapshots.filter_map(|path| fs::File::open(path).ok()) {
        while snapshot.try_lock_shared().is_err() && started.elapsed() < LONGEST_WAIT {
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

pub fn close(run: &str) -> io::Result<()> {
    let Some(folder) = store::find(run) else { return Ok(()) };
    // A program that is under way gets to record how it has ended.
    await_programs(&folder);
    Record::open(&folder).map(|record| record.close("the guard has rolled the run back"))
}

pub fn survey(run: &str, since_round: u32) -> io::Result<Survey> {
    let Some(folder) = store::find(run) else { return Ok(Survey::default()) };
    if !folder.join(store::CLOSED).exists() {
        await_programs(&folder);
    }
    let (record, mut irreversible) = (Record::open(&folder)?, Vec::new());
    let first = record.steps.iter().take_while(|it| since_round != 0 && it.step.round != since_round).count();
    for recorded in &record.steps[first..] {
        let (time, task) = (recorded.step.time, &recorded.step.task);
        if recorded.is_irreversible() {
            irreversible.push((time, task.clone()));
        } else if let Some(loss) = packages::loss(recorded).or_else(|| super::mounts::loss(recorded)) {
            irreversible.push((time, format!("{task} ({loss})")));
        }
    }
    Ok(Survey { first, times: record.steps[first..].iter().map(|it| it.step.time).collect(), irreversible })
}

pub fn forget(run: Option<&str>, check: bool) -> io::Result<Vec<String>> {
    let mut forgotten = Vec::new();
    for (id, folder) in folders().into_iter().filter(|(id, _)| run.is_none_or(|run| run == id)) {
        if !check {
            store::remove(&folder)?;
        }
        forgotten.push(id);
    }
    Ok(forgotten)
}
