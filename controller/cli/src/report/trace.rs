//! `--trace`: a timeline with a track for each host, as the JSON array of Chrome's trace events.
//!
//! Events are written as tasks end. The format needs no closing bracket, so a run that is killed leaves a usable file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use base::diagnostic::{Context, Diagnostic, Result};
use engine::executor::{Event, EventListener, Phase, TaskInfo, Timing};
use parking_lot::Mutex;
use protocol::Json;
use serde_json::json;

pub struct Trace {
    path: PathBuf,
    start: Instant,
    state: Mutex<TraceState>,
}

struct TraceState {
    /// The first failure takes the file's place. It does not stop the run.
    file: io::Result<File>,
    tracks: HashMap<String, usize>,
}

fn unwritable(path: &Path) -> String {
    format!("Could not write the trace to {}", path.display())
}

impl Trace {
    /// A file that is there already must be an earlier trace, since `--trace site.yml other.yml` is easily typed.
    pub fn create(path: &Path) -> Result<Self> {
        let opening = format!("[{}", json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "errand"}}));
        let is_other = || {
            let mut start = vec![0; opening.len()];
            File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_err() || start != opening.as_bytes()
        };
        if path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0) && is_other() {
            let error = Diagnostic::new("the file exists, and is not a trace of errand's");
            return Err(error.context(unwritable(path)).hint("Name another file after --trace, or remove this one."));
        }
        let file = File::create(path).and_then(|mut file| file.write_all(opening.as_bytes()).map(|()| file));
        let state = TraceState { file: Ok(file.context(|| unwritable(path))?), tracks: HashMap::new() };
        Ok(Self { path: path.into(), start: Instant::now(), state: state.into() })
    }

    pub fn finish(self) -> Result<()> {
        let closed = self.state.into_inner().file.and_then(|mut file| file.write_all(b"\n]\n"));
        closed.context(|| unwritable(&self.path))
    }

    /// Both ends are rounded the same way, so that what was nested stays so.
    fn slice(&self, track: usize, name: &str, category: &str, start: Instant, length: Duration) -> Json {
        let [from, to] = [start, start + length].map(|time| time.duration_since(self.start).as_micros() as u64);
        json!({"ph": "X", "name": name, "cat": category, "pid": 1, "tid": track, "ts": from, "dur": to - from})
    }

    fn slices(&self, track: usize, task: &TaskInfo, timing: &Timing) -> Vec<Json> {
        let reading = &timing.reading;
        let mut whole = self.slice(track, &timing.written_title, "task", timing.start, timing.length);
        whole["args"] = json!({
            "path": task.origin().map(|origin| origin.file_and_line()),
            "mode": reading.mode,
            "bytes_sent": reading.sent,
            "bytes_received": reading.received,
            "round_trips": reading.round_trips,
        });
        for (name, part) in timing.split().parts() {
            whole["args"][format!("{name}_us")] = (part.as_micros() as u64).into();
        }
        // Viewers nest slices that start together in the order in which they come.
        let mut spans: Vec<_> = reading.spans.iter().rev().collect();
        spans.sort_by_key(|span| span.start);
        let phases = spans.iter().map(|span| self.slice(track, name_of(span.phase), "phase", span.start, span.length));
        [whole].into_iter().chain(phases).collect()
    }
}

fn name_of(phase: Phase) -> &'static str {
    match phase {
        Phase::Call => "request",
        Phase::Launch => "start a shell",
        Phase::Login => "log in",
        Phase::Upload => "upload",
        Phase::Module => "module",
        Phase::Queue => "queue",
        Phase::Wait => "wait",
    }
}

impl EventListener for Trace {
    fn observe(&self, event: &Event) {
        let Event::Timed { task, host, timing } = event else { return };
        let mut state = self.state.lock();
        let unused = state.tracks.len() + 1;
        let track = *state.tracks.entry((*host).into()).or_insert(unused);
        let label = (track == unused)
            .then(|| json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": {"name": host}}));
        let text: String =
            label.iter().chain(&self.slices(track, task, timing)).map(|item| format!(",\n{item}")).collect();
        if let Ok(Err(error)) = state.file.as_mut().map(|file| file.write_all(text.as_bytes())) {
            state.file = Err(error);
        }
    }
}
