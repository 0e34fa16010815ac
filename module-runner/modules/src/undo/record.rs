//! Reads one user's record of a run, and keeps the marks of how far it has been taken back.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use sdk::undo::differences;
use sdk::undo::format::{End, Line, Node, PathChange, Reading, Step, VERSION};
use sdk::undo::store::{self, open_private, snapshot_files};

/// Has a line for each mark: its letter, a step's id, and the path or state within that step.
const MARKS: &str = "marks";
/// The mark for the services' having been brought up to date, which holds until there is another mark.
const FINISHED: &str = "finished";

pub struct Record {
    pub folder: PathBuf,
    pub playbook: String,
    pub users: Vec<String>,
    /// In the order in which they began. One that has changed nothing is among them, so that indexes last.
    pub steps: Vec<RecordedStep>,
    pub marks: Marks,
    /// Holds the lock.
    _log: File,
}

pub struct RecordedStep {
    pub id: u64,
    /// Its paths are as the end has them.
    pub step: Step,
    /// The states after it. `None` if the run was cut off during the step.
    pub after: Option<Vec<Reading>>,
    pub is_void: bool,
    /// The file that has its paths' former contents.
    pub copies: PathBuf,
}

impl RecordedStep {
    pub fn is_irreversible(&self) -> bool {
        !self.is_void && !self.is_program() && self.step.paths.is_empty()
    }

    pub fn is_program(&self) -> bool {
        !self.step.trees.is_empty() || !self.step.states.is_empty()
    }

    /// The names under which its paths and states are marked.
    pub fn parts(&self) -> impl Iterator<Item = String> {
        (0..self.step.states.len()).map(state_part).chain(self.step.paths.iter().map(path_part))
    }

    pub fn content(&self, node: &Node) -> io::Result<io::Take<File>> {
        let (offset, length) = node.saved.ok_or_else(|| io::Error::other("the record has no copy of it"))?;
        let mut file = File::open(&self.copies)?;
        file.seek(io::SeekFrom::Start(offset))?;
        Ok(file.take(length))
    }

    pub fn bytes(&self, node: &Node) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.content(node)?.read_to_end(&mut bytes).map(|_| bytes)
    }

    fn end(&mut self, end: End) {
        (self.after, self.is_void) = (Some(end.readings), end.is_void);
        if end.is_void {
            self.step = Step { time: self.step.time, ..Step::default() };
        } else if !end.paths.is_empty() {
            self.step.paths = end.paths;
        }
    }
}

pub fn state_part(index: usize) -> String {
    index.to_string()
}

pub fn path_part(change: &PathChange) -> String {
    serde_json::Value::from(change.path.as_str()).to_string()
}

impl Record {
    /// Waits for whoever is adding to it or taking it back.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let (mut log, mut text) = (open_private(&folder.join(store::LOG))?, Vec::new());
        log.lock()?;
        log.read_to_end(&mut text)?;
        let (marks, folder) = (Marks::read(folder), folder.to_owned());
        let mut record =
            Self { folder, playbook: String::new(), users: Vec::new(), steps: Vec::new(), marks, _log: log };
        let (mut offset, mut by_id) = (0, HashMap::new());
        for line in text.split(|byte| *byte == b'\n') {
            match record.parse(line)? {
                Some(Line::Run { playbook, version: VERSION }) => record.playbook = playbook,
                Some(Line::Run { version, .. }) => {
                    return Err(record.fault(&format!("has format {version}, which needs a newer errand")));
                }
                Some(Line::User(name)) => record.users.push(name),
                Some(Line::Step(step)) => {
                    by_id.insert(offset, record.steps.len());
                    let copies = record.folder.join(store::COPIES);
                    record.steps.push(RecordedStep { id: offset, step, after: None, is_void: false, copies });
                }
                Some(Line::End(end)) => by_id.get(&end.step).into_iter().zip([end]).for_each(|(index, end)| {
                    record.steps[*index].end(end);
                }),
                None => {}
            }
            offset += line.len() as u64 + 1;
        }
        Ok(record)
    }

    /// A line that was cut short, by a full disk or a crash, was never acted on.
    fn parse(&self, line: &[u8]) -> io::Result<Option<Line>> {
        let written = line.split(|byte| *byte == 0).next().unwrap_or_default();
        match serde_json::from_slice(written) {
            Ok(line) => Ok(Some(line)),
            Err(error) if error.is_eof() => Ok(None),
            Err(_) => Err(self.fault("is damaged")),
        }
    }

    fn fault(&self, what: &str) -> io::Error {
        io::Error::other(format!("The record in {} {what}.", self.folder.display()))
    }

    /// Finds out what the programs that have no end may have changed: all that differs from their snapshot.
    pub fn complete_cut_steps(&mut self, steps: std::ops::Range<usize>) -> io::Result<()> {
        for cut in self.steps[steps].iter_mut().filter(|it| it.after.is_none() && !it.step.trees.is_empty()) {
            let [list, copies] = snapshot_files(&self.folder, cut.step.time);
            if !self.marks.is_done(cut.id, "") {
                let before: Vec<(String, Node)> = serde_json::from_slice(&fs::read(list)?)?;
                (cut.step.paths, cut.copies) = (differences(&before, &cut.step.trees)?, copies);
            }
        }
        Ok(())
    }

    pub fn is_undone(&self, step: &RecordedStep) -> bool {
        let is_cut_program = step.after.is_none() && !step.step.trees.is_empty();
        if is_cut_program {
            return self.marks.is_done(step.id, "");
        }
        step.parts().all(|part| self.marks.is_done(step.id, &part))
    }

    /// From now on, no task can add to it.
    pub fn close(&self, reason: &str) {
        let path = self.folder.join(store::CLOSED);
        // A full disk must not keep a run from being taken back.
        if !path.exists() {
            _ = open_private(&path).and_then(|mut file| file.write_all(reason.as_bytes()));
        }
    }

    /// Once all has been taken back, the old contents are of no more use.
    pub fn drop_copies_if_undone(&self) {
        if self.steps.iter().all(|step| self.is_undone(step)) {
            _ = fs::remove_file(self.folder.join(store::COPIES));
            let snapshots = self.steps.iter().filter(|it| it.after.is_none());
            snapshots.flat_map(|it| snapshot_files(&self.folder, it.step.time)).for_each(|it| _ = fs::remove_file(it));
        }
    }
}

pub struct Marks {
    path: PathBuf,
    lines: std::cell::RefCell<HashSet<String>>,
    pub is_finished: bool,
}

impl Marks {
    fn read(folder: &Path) -> Self {
        let path = folder.join(MARKS);
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned();
        // A whole line ends with a full stop.
        let lines = || text.lines().filter_map(|line| line.strip_suffix('.'));
        let is_finished = lines().next_back() == Some(FINISHED);
        Self { path, is_finished, lines: lines().map(str::to_owned).collect::<HashSet<_>>().into() }
    }

    fn add(&self, line: String) {
        _ = open_private(&self.path).and_then(|mut file| file.write_all(format!("\n{line}.").as_bytes()));
        self.lines.borrow_mut().insert(line);
    }

    /// It was found as the run left it, and may be half-way back by now.
    pub fn begin(&self, step: u64, part: &str) {
        self.add(format!("b {step} {part}"));
    }

    pub fn is_begun(&self, step: u64, part: &str) -> bool {
        self.lines.borrow().contains(&format!("b {step} {part}"))
    }

    pub fn done(&self, step: u64, part: &str) {
        self.add(format!("d {step} {part}"));
    }

    pub fn is_done(&self, step: u64, part: &str) -> bool {
        self.lines.borrow().contains(&format!("d {step} {part}"))
    }

    pub fn finish(&self) {
        self.add(FINISHED.into());
    }
}
