//! A journal as it is read back: what the runs in it have done, play by play and host by host.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use base::diagnostic::secrets;
use base::value::Map;
use base::vault::Vault;
use indexmap::IndexMap;

use super::encoding::{Decoder, Stored};
use super::progress::Progress;
use super::record::{PlayName, Record};
use crate::inventory::Name;

/// A chunk begins with one of these and with the time. The first kind opens a run, and holds its options.
pub(super) const OPTIONS: u8 = 2;
pub(super) const RECORDS: u8 = 1;
/// Opens a run whose records lack the added fields.
const OLDER_OPTIONS: u8 = 0;

#[derive(Default)]
pub struct History {
    pub plays: IndexMap<PlayName, PlayHistory>,
    /// The paths of the tasks that have failed on any host, which the user is expected to edit.
    pub failed_tasks: HashSet<String>,
    /// The paths at which tasks stood, by their digest.
    pub tasks: HashMap<u64, HashSet<String>>,
    /// A host for each guard that was not confirmed.
    pub unconfirmed: Vec<Name>,
    /// The hosts that have recorded anything for `errand undo`.
    pub undoable: HashSet<Name>,
    /// When each run began and last wrote, in microseconds since 1970.
    runs: Vec<Range<u64>>,
}

#[derive(Default)]
pub struct PlayHistory {
    pub answers: Map,
    pub batches: Vec<Vec<Name>>,
    pub hosts: IndexMap<Name, Progress>,
}

/// Those of the latest run.
pub(super) fn options(chunks: &[Vec<u8>]) -> Option<Map> {
    let chunk = chunks.iter().rfind(|chunk| matches!(chunk.first(), Some(&(OPTIONS | OLDER_OPTIONS))))?;
    <((u8, u64), Map)>::take(&mut Decoder::new(chunk, None)).map(|(_, options)| options)
}

/// In microseconds since 1970. `None` for anything but a file.
fn time_of_change(path: &Path) -> Option<u64> {
    let time = path.metadata().ok().filter(|it| it.is_file())?.modified().ok()?;
    Some(time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_micros() as u64)
}

impl History {
    /// The secrets of the earlier runs are hidden from here on.
    pub(super) fn read(chunks: &[Vec<u8>], vault: &Vault) -> Option<Self> {
        let (mut history, mut input) = (Self::default(), Decoder::new(&[], Some(vault)));
        for chunk in chunks {
            input.bytes = chunk;
            let (kind, time) = <(u8, u64)>::take(&mut input)?;
            if matches!(kind, OPTIONS | OLDER_OPTIONS) {
                history.all_hosts().for_each(|(_, progress)| progress.end_run());
                history.runs.push(time..time);
                input = Decoder::new(&[], Some(vault));
                input.has_added_fields = kind == OPTIONS;
            }
            history.runs.last_mut()?.end = time;
            while !input.bytes.is_empty() {
                history.add(Record::take(&mut input)?);
            }
        }
        history.all_hosts().for_each(|(_, progress)| progress.end_run());
        Some(history)
    }

    /// Whether the file was last changed while one of the runs went on, and so perhaps by that run.
    pub fn was_written_meanwhile(&self, path: &Path) -> bool {
        /// A file's time lags behind the clock by up to this much.
        const LAG: u64 = 10_000;
        let is_during = |time: u64| self.runs.iter().any(|run| run.start < time && time + LAG < run.end);
        time_of_change(path).is_some_and(is_during)
    }

    /// Whether the file has been changed since the first run began.
    pub fn was_written_since(&self, path: &Path) -> bool {
        time_of_change(path).zip(self.runs.first()).is_some_and(|(time, run)| run.start < time)
    }

    fn all_hosts(&mut self) -> impl Iterator<Item = (&Name, &mut Progress)> {
        self.plays.values_mut().flat_map(|play| &mut play.hosts)
    }

    fn progress(&mut self, play: PlayName, host: Name) -> &mut Progress {
        self.plays.entry(play).or_default().hosts.entry(host).or_default()
    }

    fn add(&mut self, record: Record) {
        match record {
            Record::Secret(text, None) => secrets::remember(&text),
            Record::Secret(text, Some((start, end))) => {
                secrets::remember_within(&String::from_utf8_lossy(&text), start..end)
            }
            Record::Play(play, answers) => self.plays.entry(play).or_default().answers.update(&answers),
            Record::Batch(play, hosts) => {
                let batches = &mut self.plays.entry(play).or_default().batches;
                match batches.iter_mut().find(|batch| hosts.first().is_some_and(|host| batch.contains(host))) {
                    Some(same) => *same = hosts,
                    None => batches.push(hosts),
                }
            }
            Record::Task(play, record) => {
                let (task, outcome) = (record.task.signature(), Arc::new(record.outcome));
                self.tasks.entry(task.digest).or_default().insert(task.path.clone());
                if outcome.went_wrong() {
                    self.failed_tasks.insert(task.path.clone());
                }
                let by = record.hosts.first().filter(|_| record.is_shared).map(|first| first.host.clone());
                for position in record.hosts {
                    self.progress(play.clone(), position.host.clone()).add_task(&task, position, &outcome, by.clone());
                }
            }
            Record::Cleared(host) => {
                self.plays.values_mut().filter_map(|play| play.hosts.get_mut(&host)).for_each(Progress::clear_stop)
            }
            Record::Guarded(host) => self.unconfirmed.push(host),
            Record::Undoable(host) => _ = self.undoable.insert(host),
            Record::Confirmed(host) => {
                if let Some(place) = self.unconfirmed.iter().rposition(|other| *other == host) {
                    self.unconfirmed.swap_remove(place);
                }
            }
            Record::Host((play, host), record) => self.progress(play, host).add(record),
        }
    }
}
