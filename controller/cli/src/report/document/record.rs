//! What a report keeps of a run: a row for each task, with a cell for each host, and texts that hosts share kept once.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use base::diagnostic::{Origin, secrets};
use base::value::{JsonStyle, Value};
use engine::executor::{Counts, Event, HostResult, Split, Stats, Status, TaskInfo};
use engine::playbook::TaskInstance;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::report::screen::escape_controls;
use crate::report::{Screen, diff, dump};

const LONGEST_TEXT: usize = 64 << 10;
/// Of all texts together. Failures may take as much again.
const MOST_TEXT: usize = 24 << 20;

/// An index into [`Record::texts`]. 0 is the empty text.
pub type TextId = usize;
/// A host, and its own text.
pub type Member = (usize, TextId);

/// The letters are those of the page's script.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Mark {
    #[default]
    Absent = b' ',
    /// The run ended before it had a result.
    Unfinished = b'?',
    Ok = b'o',
    Changed = b'c',
    Skipped = b's',
    /// Check mode could not judge it.
    Unchecked = b'n',
    Failed = b'f',
    Unreachable = b'u',
    Rescued = b'r',
    Ignored = b'i',
}

#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub mark: Mark,
    /// Since the run began.
    pub start: Duration,
    pub length: Duration,
    pub transport: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum NoteKind {
    Failure,
    Change,
    Message,
}

/// What one result has to say beyond its status.
pub struct Note {
    kind: NoteKind,
    heading: String,
    body: String,
}

/// Hosts share a change if their diffs are the same, and a failure if their messages are.
#[derive(PartialEq, Eq, Hash)]
pub struct Topic {
    pub kind: NoteKind,
    pub heading: TextId,
    shared_body: TextId,
}

#[derive(Default)]
pub struct Row {
    pub play: String,
    pub title: String,
    pub origin: Option<Origin>,
    /// By host. It may be shorter than the list of hosts.
    pub cells: Vec<Cell>,
    pub notes: IndexMap<Topic, Vec<Member>>,
    pub split: Split,
    pub round_trips: u64,
    pub bytes: u64,
}

/// The rows of one task in the files, and how many of them each host has had. So the batches of `serial`, and hosts that run
/// freely, share a row.
#[derive(Default)]
struct Place {
    rows: Vec<usize>,
    visits: HashMap<usize, usize>,
}

pub struct Record {
    pub playbooks: Vec<String>,
    pub is_check: bool,
    pub began: chrono::DateTime<chrono::Local>,
    pub length: Duration,
    pub hosts: IndexSet<String>,
    pub rows: Vec<Row>,
    pub texts: IndexSet<String>,
    pub counts: BTreeMap<String, Counts>,
    /// The hosts that have not failed themselves, and yet did not get to the end of their play.
    pub stopped: IndexSet<usize>,
    start: Instant,
    play: String,
    text_size: usize,
    /// By the path and origin of a task.
    places: HashMap<(String, Option<Origin>), Place>,
    /// The task that each host is at, and its row.
    current: HashMap<usize, (TaskInstance, usize)>,
}

/// Masked, cut to size, and with nothing in it that could steer a terminal.
pub fn fit(text: &str) -> String {
    let text = secrets::mask(text).replace(|character| pycompat::bytes::escaped_byte(character).is_some(), "?");
    let kept = &text[..text.floor_char_boundary(LONGEST_TEXT)];
    match text.len() - kept.len() {
        0 => escape_controls(kept).into(),
        cut => format!("{}\n[{cut} more bytes are left out]", escape_controls(kept)),
    }
}

impl Note {
    pub fn of(report: &HostResult, diff_context: usize, screen: &Screen) -> Option<Self> {
        let item = report.label.as_ref().map(|label| format!("item={label}"));
        // Unlike a terminal, a file is handed on. So even `debug` shows no secret here.
        let shown = || Value::Map(dump::shown_part(report).hidden()).json_text(&JsonStyle::BLOCK);
        let (kind, heading, body) = match report.status {
            // Its items have said all.
            _ if report.is_summary && report.result.contains("results") => return None,
            Status::Failed | Status::Unreachable => {
                let result = dump::safe_result(report);
                let message = result.get("msg").or(result.get("censored")).map(Value::to_string);
                let message = message.filter(|it| !it.is_empty()).or_else(|| Some(report.error.as_ref()?.to_string()));
                let heading = Vec::from_iter(item.into_iter().chain(message)).join(": ");
                let error = report.error.as_ref().map(|error| error.render_without_source() + "\n\n");
                (NoteKind::Failure, secrets::hide(&heading).into(), error.unwrap_or_default() + &shown())
            }
            Status::Changed => {
                (NoteKind::Change, item.unwrap_or_default(), diff::as_text(screen, report, diff_context))
            }
            Status::Ok if report.always_shown => (NoteKind::Message, item.unwrap_or_default(), shown()),
            _ => return None,
        };
        Some(Self { kind, heading: fit(&heading), body: fit(&body) })
    }
}

impl Record {
    pub fn new() -> Self {
        Self {
            playbooks: Vec::new(),
            is_check: false,
            began: chrono::Local::now(),
            length: Duration::ZERO,
            hosts: IndexSet::new(),
            rows: Vec::new(),
            texts: IndexSet::from([String::new()]),
            counts: BTreeMap::new(),
            stopped: IndexSet::new(),
            start: Instant::now(),
            play: String::new(),
            text_size: 0,
            places: HashMap::new(),
            current: HashMap::new(),
        }
    }

    pub fn observe(&mut self, event: &Event) {
        match *event {
            Event::PlaybookStarted { name, .. } => self.playbooks.push(fit(name)),
            Event::PlayStarted { name, hosts, batch, .. } => {
                self.play = fit(name.trim());
                // Until its batch begins, a host counts as one that was not reached.
                if batch.first() == hosts.first() {
                    self.stopped = hosts.iter().map(|host| self.host(host)).collect();
                }
                for host in batch {
                    let host = self.host(host);
                    self.stopped.swap_remove(&host);
                }
            }
            Event::HostStarted { task, id, host } => {
                let (host, rows) = (self.host(host), self.rows.len());
                let row = self.begin(task, host);
                // The items and attempts of a block, and the items of an include.
                for index in id.iterations.indexes().iter().filter(|_| row == rows) {
                    self.rows[row].title += &format!(" #{}", index + 1);
                }
            }
            Event::Including(report) => self.add_result(report, false, None),
            Event::Timed { task, host, timing } => {
                let ((row, host), split) = (self.place_of(task, host), timing.split());
                let row = &mut self.rows[row];
                let start = timing.start.saturating_duration_since(self.start);
                row.cells[host] = Cell { start, length: timing.length, transport: split.transport, ..row.cells[host] };
                row.split.add(split);
                row.round_trips += timing.reading.round_trips;
                row.bytes += timing.reading.sent + timing.reading.received;
            }
            Event::Recap(stats) | Event::CutShort(stats) => self.take_stats(stats),
            _ => {}
        }
    }

    pub fn add_result(&mut self, report: &HostResult, is_item: bool, note: Option<Note>) {
        let (row, host) = self.place_of(report.task, report.host);
        if !is_item {
            self.rows[row].cells[host].mark = match report.status {
                Status::Failed | Status::Unreachable if report.ignored => Mark::Ignored,
                Status::Failed if report.is_rescued => Mark::Rescued,
                Status::Failed => Mark::Failed,
                Status::Unreachable => Mark::Unreachable,
                Status::Changed => Mark::Changed,
                Status::Skipped => Mark::Skipped,
                Status::Ok => Mark::Ok,
            };
        }
        let Some(Note { kind, heading, body }) = note else { return };
        let (heading, body) = (self.keep(heading, kind), self.keep(body, kind));
        let topic = Topic { kind, heading, shared_body: if kind == NoteKind::Failure { 0 } else { body } };
        self.rows[row].notes.entry(topic).or_default().push((host, body));
    }

    pub fn end(&mut self) {
        self.length = self.start.elapsed();
    }

    /// As a report shows it.
    pub fn host_name(&self, host: usize) -> String {
        escape_controls(&secrets::mask_name(&self.hosts[host])).into()
    }

    fn host(&mut self, name: &str) -> usize {
        self.hosts.get_index_of(name).unwrap_or_else(|| self.hosts.insert_full(name.into()).0)
    }

    fn keep(&mut self, text: String, kind: NoteKind) -> TextId {
        if let Some(known) = self.texts.get_index_of(&text) {
            return known;
        }
        if self.text_size > MOST_TEXT * if kind == NoteKind::Failure { 2 } else { 1 } {
            return self.texts.insert_full("[Left out: the report has reached its size limit]".into()).0;
        }
        self.text_size += text.len();
        self.texts.insert_full(text).0
    }

    /// The row and the host. A `meta` task has a result without having started.
    fn place_of(&mut self, task: &TaskInfo, host: &str) -> (usize, usize) {
        let host = self.host(host);
        match self.current.get(&host) {
            Some((current, row)) if *current == task.instance() => (*row, host),
            _ => (self.begin(task, host), host),
        }
    }

    fn begin(&mut self, task: &TaskInfo, host: usize) -> usize {
        let Place { rows, visits } = self.places.entry((task.source.path.to_string(), task.origin())).or_default();
        let visit = visits.entry(host).or_default();
        if *visit == rows.len() {
            rows.push(self.rows.len());
            let title = fit(&format!("{}{}", if task.is_handler() { "Handler: " } else { "" }, task.title.trim()));
            self.rows.push(Row { play: self.play.clone(), title, origin: task.origin(), ..Row::default() });
        }
        let row = rows[*visit];
        *visit += 1;
        let cells = &mut self.rows[row].cells;
        cells.resize(cells.len().max(self.hosts.len()), Cell::default());
        cells[host] = Cell { mark: Mark::Unfinished, start: self.start.elapsed(), ..Cell::default() };
        self.current.insert(host, (task.instance(), row));
        row
    }

    fn take_stats(&mut self, stats: &Stats) {
        self.counts = stats.hosts.iter().map(|(host, counts)| (host.to_string(), *counts)).collect();
        let has_failed =
            |host: &str| stats.hosts.get(host).is_some_and(|counts| counts.failed + counts.unreachable > 0);
        self.stopped.extend(
            stats.lost.iter().filter(|host| !has_failed(host)).filter_map(|host| self.hosts.get_index_of(&**host)),
        );
        for ((origin, title), hosts) in &stats.coverage.unjudged {
            let title = fit(title.trim());
            for row in self.rows.iter_mut().filter(|row| row.origin == *origin && row.title.contains(&title)) {
                for host in hosts.iter().filter_map(|host| self.hosts.get_index_of(&**host)) {
                    if let Some(cell) = row.cells.get_mut(host).filter(|cell| cell.mark == Mark::Skipped) {
                        cell.mark = Mark::Unchecked;
                    }
                }
            }
        }
    }
}

impl Row {
    pub fn hosts_marked(&self, marks: &[Mark]) -> Vec<usize> {
        (0..self.cells.len()).filter(|host| marks.contains(&self.cells[*host].mark)).collect()
    }

    pub fn place(&self) -> String {
        self.origin.map(|origin| fit(&secrets::hide(&origin.file_and_line()))).unwrap_or_default()
    }
}
