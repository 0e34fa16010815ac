//! Records a program's work, by looking at what it affects before and after.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};

use pycompat::bytes;

use super::format::{End, Line, Node, PathChange, Reading, State, StateKind, Step, Tree, are_alike};
use super::node::{Copies, look, look_at_trees, real_place};
use super::store::{LOG, OpenRecord, open_private, own_uid, snapshot_files};
use super::{Affects, Begun};
use crate::System;
use crate::system::{Native, NoPeer, Process};
use crate::target::digest::{Algorithm, Hasher};
use crate::target::{os_path, path_text};

/// The new content of a changed file is kept too up to this size, so that single lines can be taken back.
const LARGEST_MERGED: u64 = 4 << 20;

pub fn read_state(state: &State) -> io::Result<Reading> {
    if state.probe.is_empty() {
        return Ok(Reading::default());
    }
    let exit = Native.run(&Process { is_query: true, ..plain_process(&state.probe) }, &NoPeer)?;
    Ok(Reading(exit.code, bytes::decode_owned(exit.stdout)))
}

/// Without the task's environment, which may hold secrets and so is not in the record.
pub fn plain_process<'a>(argv: &[String]) -> Process<'a> {
    let runtime = format!("/run/user/{}", own_uid());
    let path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
    let environment = [("LC_ALL", "C"), ("PATH", path), ("XDG_RUNTIME_DIR", &runtime)];
    Process {
        argv: argv.iter().map(|word| os_path(word).into()).collect(),
        cwd: "/".into(),
        environment: environment.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect(),
        ..Process::default()
    }
}

fn read_all(states: &[State]) -> io::Result<Vec<Reading>> {
    states.iter().map(read_state).collect()
}

pub(super) fn begin(mut record: OpenRecord, mut step: Step, mut affects: Option<Affects>) -> io::Result<Begun> {
    record.require_open()?;
    if let Some(Affects { trees, states }) = &mut affects {
        trees.iter_mut().for_each(|tree| tree.path = path_text(real_place(&os_path(&tree.path))));
        step.readings = read_all(states)?;
        (step.trees, step.states) = (trees.clone(), states.clone());
    }
    let [list, copies] = snapshot_files(&record.folder, step.time);
    let (time, readings, mut before) = (step.time, step.readings.clone(), Vec::new());
    let (log, mut snapshot) = (File::open(record.folder.join(LOG))?, None);
    let write = || {
        if !step.trees.is_empty() {
            let mut copies = Copies { file: open_private(&copies)?, room: record.copies.room };
            before = look_at_trees(&step.trees, Some(&mut copies))?;
            let mut list = open_private(&list)?;
            list.write_all(&serde_json::to_vec(&before)?)?;
            for file in [&copies.file, &list, &File::open(&record.folder)?] {
                record.sync(file)?;
            }
            list.lock()?;
            snapshot = Some(list);
        }
        record.add(&Line::Step(step))
    };
    let id = write().inspect_err(|_| [&list, &copies].iter().for_each(|path| _ = fs::remove_file(path)))?;
    Ok(Begun { id, time, affects, before, readings, log, _snapshot: snapshot, access: None })
}

pub(super) fn end(mut record: OpenRecord, begun: Begun, claims_no_change: bool) -> io::Result<()> {
    // It was taken back meanwhile, as a step without an end.
    if record.require_open().is_err() {
        return Ok(());
    }
    let mut end = End { step: begun.id, is_void: claims_no_change, ..End::default() };
    let files = snapshot_files(&record.folder, begun.time);
    if let Some(Affects { trees, states }) = &begun.affects {
        end.readings = read_all(states)?;
        end.paths = differences(&begun.before, trees)?;
        // There was room for the whole snapshot, and what has happened must be noted.
        record.copies.room = u64::MAX;
        for change in &mut end.paths {
            keep_copies(change, &files[1], &mut record.copies)?;
        }
        let is_service = states.iter().any(|state| state.kind == StateKind::Service);
        end.is_void = end.paths.is_empty() && end.readings == begun.readings && !is_service;
        if !end.is_void {
            record.note_change()?;
        }
    }
    record.add(&Line::End(end))?;
    files.iter().for_each(|path| _ = fs::remove_file(path));
    Ok(())
}

/// Moves the old content from the snapshot to the record.
fn keep_copies(change: &mut PathChange, snapshot: &std::path::Path, copies: &mut Copies) -> io::Result<()> {
    let Some(Node { saved: Some(saved), .. }) = &mut change.before else { return Ok(()) };
    let mut file = File::open(snapshot)?;
    file.seek(io::SeekFrom::Start(saved.0))?;
    *saved = copies.add(&mut file.take(saved.1), &mut Hasher::new(Algorithm::Sha256))?;
    if change.after.is_some() && saved.1 <= LARGEST_MERGED {
        change.after = look(&os_path(&change.path), true, Some(copies))?;
    }
    Ok(())
}

/// In an order in which they could have happened: what went, from the inside out, and then what came or changed.
pub fn differences(before: &[(String, Node)], trees: &[Tree]) -> io::Result<Vec<PathChange>> {
    let after = look_at_trees(trees, None)?;
    let [old, new] =
        [before, &after].map(|nodes| nodes.iter().map(|(path, node)| (path.as_str(), node)).collect::<HashMap<_, _>>());
    let mut changes = Vec::new();
    for (path, _) in before.iter().rev().filter(|(path, _)| !new.contains_key(&**path)).chain(&after) {
        let (before, after) = (old.get(&**path).copied(), new.get(&**path).copied());
        if !are_alike(before, after) {
            changes.push(PathChange { path: path.clone(), before: before.cloned(), after: after.cloned() });
        }
    }
    Ok(changes)
}
