//! The [`System`] of a recorded task: it notes each change to a path, and then makes it.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use protocol::undo::{Privacy, Recording};

use super::format::{End, Line, Node, PathChange, Step, Tree};
use super::node::{look, look_at_trees, real_place};
use super::store::{self, OpenRecord};
use super::{Affects, Begun, StepRecorder, affects, programs};
use crate::describe_io_error;
use crate::system::{Change, Exit, FileWriter, Login, Open, Peer, Process, Stat, System, Time};
use crate::target::digest::Algorithm;
use crate::target::path_text;

pub struct Recorder<'a> {
    system: &'a dyn System,
    recording: &'a Recording,
    /// Whether `--diff` would show what the module writes.
    shows_contents: bool,
    temporary: Mutex<Vec<PathBuf>>,
}

impl<'a> Recorder<'a> {
    pub fn new(system: &'a dyn System, recording: &'a Recording, shows_contents: bool) -> Self {
        Self { system, recording, shows_contents, temporary: Mutex::default() }
    }

    fn lock(&self) -> io::Result<OpenRecord> {
        if !self.system.is_native() {
            return Err(io::Error::other("that needs errand's runner, and this host is driven through its shell"));
        }
        OpenRecord::lock(&store::find_or_make(&self.recording.run)?, self.recording)
    }

    fn new_step(&self, shows_contents: bool) -> Step {
        let (now, least) = (Time::now(), if shows_contents { Privacy::Open } else { Privacy::NoContents });
        Step {
            time: now.seconds as u64 * 1_000_000 + u64::from(now.nanoseconds / 1000),
            task: self.recording.task.clone(),
            privacy: self.recording.privacy.max(least),
            round: self.recording.round,
            ..Step::default()
        }
    }

    fn begin_program(&self, affects: Option<Affects>, is_durable: bool) -> io::Result<Begun> {
        let begin = |mut record: OpenRecord| {
            record.is_durable &= is_durable;
            programs::begin(record, self.new_step(false), affects)
        };
        self.lock().and_then(begin).map_err(unrecorded)
    }

    fn end_program(&self, begun: Begun, claims_no_change: bool, is_durable: bool) -> io::Result<()> {
        // A job in the background may outlast its record, and a later play may have begun another in its place.
        let is_kept = begun.log.metadata()?.nlink() > 0;
        let Some(folder) = store::find(&self.recording.run).filter(|_| is_kept) else { return Ok(()) };
        let mut record = OpenRecord::lock(&folder, self.recording)?;
        record.is_durable &= is_durable;
        programs::end(record, begun, claims_no_change)
    }

    fn is_temporary(&self, path: &Path) -> bool {
        self.temporary.lock().unwrap_or_else(PoisonError::into_inner).iter().any(|own| path.starts_with(own))
    }

    /// Writes the step for the changes that `foresee` gives. Gives the record, still locked, and the step's end so far.
    fn begin_paths(
        &self,
        foresee: &dyn Fn(&mut OpenRecord) -> io::Result<Vec<PathChange>>,
    ) -> io::Result<(OpenRecord, End)> {
        let begin = || {
            let mut record = self.lock()?;
            record.require_open()?;
            let paths = foresee(&mut record)?;
            let shows_contents = self.shows_contents && paths.iter().all(|change| change.after.is_some());
            let first = Vec::from_iter(paths.first().cloned());
            record.note_change()?;
            let step = record.add(&Line::Step(Step { paths, ..self.new_step(shows_contents) }))?;
            Ok((record, End { step, paths: first, ..End::default() }))
        };
        begin().map_err(unrecorded)
    }

    fn foresee(&self, record: &mut OpenRecord, path: &Path, change: Change) -> io::Result<Vec<PathChange>> {
        let path = match change {
            Change::Mode(_) | Change::Times { .. } | Change::Touch => followed(path),
            _ => real_place(path),
        };
        let new = |mode, content| Some(Node { mode, content: Some(content), ..Node::default() });
        let after = match change {
            Change::MakeDirectory { .. } => new(0o040000, "0".into()),
            Change::Symlink { to } => new(0o120000, path_text(to)),
            Change::HardLink { to } => look(to, true, None)?,
            Change::RemoveFile | Change::RemoveEmptyDirectory => None,
            Change::RemoveTree if record.folder.starts_with(&path) => {
                return Err(io::Error::other("the record itself is in that folder"));
            }
            Change::RemoveTree => {
                let tree = Tree { path: path_text(&path), has_contents: true, is_recursive: true };
                let nodes = look_at_trees(&[tree], Some(&mut record.copies))?.into_iter().rev();
                return Ok(nodes.map(|(path, node)| PathChange { path, before: Some(node), after: None }).collect());
            }
            Change::Rename { to } => {
                let moved = look(&path, true, None)?;
                if moved.as_ref().is_some_and(Node::is_dir) {
                    return Err(io::Error::other("a folder cannot be renamed in a recorded run"));
                }
                return Ok(vec![replacement(record, &real_place(to), moved)?]);
            }
            Change::Mode(_)
            | Change::Owner { .. }
            | Change::Times { .. }
            | Change::Touch
            | Change::ExtendedAttribute { .. } => {
                let before = look(&path, false, None)?;
                return Ok(vec![PathChange { path: path_text(&path), after: before.clone(), before }]);
            }
        };
        Ok(vec![replacement(record, &path, after)?])
    }
}

fn followed(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.read_link(), path.parent()) {
        (Ok(target), Some(folder)) => real_place(&folder.join(target)),
        _ => real_place(path),
    })
}

fn replacement(record: &mut OpenRecord, path: &Path, after: Option<Node>) -> io::Result<PathChange> {
    Ok(PathChange { path: path_text(path), before: look(path, true, Some(&mut record.copies))?, after })
}

/// Its kind must not pass for a reason that a module would go on after.
fn unrecorded(error: io::Error) -> io::Error {
    io::Error::other(format!("The change was not made, since it could not be recorded: {}", describe_io_error(&error)))
}

/// Notes what the path has become. Its content is as it was foreseen, unless `has_new_content`.
fn end_path(record: &mut OpenRecord, mut end: End, has_new_content: bool) -> io::Result<()> {
    for change in &mut end.paths {
        let foreseen = change.after.take().and_then(|node| node.content);
        change.after = look(&crate::target::os_path(&change.path), has_new_content, None)?;
        if let Some(node) = &mut change.after {
            node.content = node.content.take().or(foreseen);
        }
    }
    // A guard takes a step back without its end too.
    record.is_durable = false;
    record.add(&Line::End(end)).map(drop)
}

impl StepRecorder for Recorder<'_> {
    fn begin(&self, affects: Option<Affects>) -> io::Result<Begun> {
        if affects.is_some() {
            return self.begin_program(affects, true);
        }
        // Any command comes this way, so it does not wait for the disk.
        let mut begun = self.begin_program(None, false)?;
        if self.recording.round > 0 && store::own_uid() == 0 {
            // A command may run for ever, and a rollback must not wait for it.
            begun.access =
                Some(Begun { _snapshot: None, ..self.begin_program(Some(affects::access()), false)? }.into());
        }
        Ok(begun)
    }

    fn end(&self, mut begun: Begun, claims_no_change: bool) -> io::Result<()> {
        let access = begun.access.take().map_or(Ok(()), |access| self.end_program(*access, false, false));
        let is_durable = begun.affects.is_some();
        self.end_program(begun, claims_no_change, is_durable).and(access)
    }

    fn note_irreversible(&self) -> io::Result<()> {
        self.begin_program(None, false).map(drop)
    }

    fn note_user(&self, name: &str) -> io::Result<()> {
        self.lock()?.add(&Line::User(name.into())).map(drop)
    }
}

impl System for Recorder<'_> {
    fn recorder(&self) -> Option<&dyn StepRecorder> {
        Some(self)
    }

    fn change(&self, path: &Path, change: Change) -> io::Result<()> {
        let is_temporary = self.is_temporary(path);
        let moves_to = if let Change::Rename { to } = change { Some(to) } else { None };
        if is_temporary && moves_to.is_none_or(|to| self.is_temporary(to)) {
            return self.system.change(path, change);
        }
        let leaves_source = moves_to.is_some() && !is_temporary;
        let (mut record, mut end) = self.begin_paths(&|record| {
            let mut paths = self.foresee(record, path, change)?;
            if leaves_source {
                paths.push(replacement(record, &real_place(path), None)?);
            }
            Ok(paths)
        })?;
        let done = self.system.change(path, change);
        let is_tree = matches!(change, Change::RemoveTree);
        // Part of a tree may be gone after a failure.
        end.is_void = done.is_err() && !is_tree;
        if is_tree || leaves_source || end.is_void {
            end.paths.clear();
        }
        // A step without its end can still be taken back.
        _ = end_path(&mut record, end, false);
        done
    }

    fn open(&self, path: &Path, how: Open) -> io::Result<Box<dyn FileWriter + '_>> {
        if self.is_temporary(path) {
            return self.system.open(path, how);
        }
        let empty = Node { mode: 0o100000, content: Some(Algorithm::Sha256.of(b"")), ..Node::default() };
        let (mut record, end) =
            self.begin_paths(&|record| Ok(vec![replacement(record, &followed(path), Some(empty.clone()))?]))?;
        match self.system.open(path, how) {
            Ok(file) => Ok(Box::new(RecordedWriter { file, record, end })),
            Err(error) => {
                _ = record.add(&Line::End(End { step: end.step, is_void: true, ..End::default() }));
                Err(error)
            }
        }
    }

    fn note_temporary(&self, path: &Path, removal: Option<Change>) {
        let mut temporary = self.temporary.lock().unwrap_or_else(PoisonError::into_inner);
        temporary.retain(|other| other != path);
        temporary.extend(removal.map(|_| path.into()));
        self.system.note_temporary(path, removal);
    }

    /// A task on a whole home must not open the records to others, or copy them.
    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        let mut names = self.system.list(path)?;
        names.retain(|name| name != store::IN_HOME);
        Ok(names)
    }

    fn is_native(&self) -> bool {
        self.system.is_native()
    }

    fn machine(&self) -> Option<&str> {
        self.system.machine()
    }

    fn login(&self) -> io::Result<&Login> {
        self.system.login()
    }

    fn stat(&self, path: &Path, follow: bool) -> io::Result<Stat> {
        self.system.stat(path, follow)
    }

    fn access(&self, path: &Path) -> io::Result<[bool; 3]> {
        self.system.access(path)
    }

    fn read(&self, path: &Path, sink: &mut dyn Write) -> io::Result<()> {
        self.system.read(path, sink)
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        self.system.read_link(path)
    }

    fn run(&self, process: &Process, peer: &dyn Peer) -> io::Result<Exit> {
        self.system.run(process, peer)
    }

    fn first_program(&self, paths: &[PathBuf]) -> Option<usize> {
        self.system.first_program(paths)
    }

    fn digest(&self, path: &Path, algorithm: Algorithm) -> io::Result<String> {
        self.system.digest(path, algorithm)
    }

    fn extended_attributes(&self, path: &Path) -> io::Result<Vec<(OsString, Vec<u8>)>> {
        self.system.extended_attributes(path)
    }
}

/// A file that is written in place.
struct RecordedWriter<'a> {
    file: Box<dyn FileWriter + 'a>,
    record: OpenRecord,
    end: End,
}

impl Write for RecordedWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl FileWriter for RecordedWriter<'_> {
    fn finish(mut self: Box<Self>, durable: bool) -> io::Result<()> {
        let done = self.file.finish(durable);
        _ = end_path(&mut self.record, self.end, true);
        done
    }
}
