//! Sorts the timings of the play by host and by what they measure.

use std::time::Duration;

use engine::executor::{Event, EventListener, HostResult, Phase, Status, Timing};
use engine::inventory::Name;
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::plan::{FIRST_CONTACT, MODES, ROUND_TRIP, WARM_UP};

#[derive(Default)]
pub struct HostMeasurements {
    pub connect: Option<Duration>,
    /// How long the runner's upload took, and its size in bytes.
    pub upload: Option<(Duration, u64)>,
    pub round_trip: Samples,
    /// In the order of [`MODES`].
    pub modes: [Samples; 3],
    /// What ended the measuring of this host.
    pub error: Option<String>,
    pub is_unreachable: bool,
    pub has_failed: bool,
    /// A task's timing follows its result, and counts only if that was a success.
    has_succeeded: bool,
}

#[derive(Default)]
pub struct Samples {
    pub times: Vec<Duration>,
    pub bytes: u64,
    pub round_trips: u64,
    /// Why there are no figures.
    pub obstacle: Option<String>,
}

pub struct Recorder(Mutex<IndexMap<Name, HostMeasurements>>);

impl Recorder {
    pub fn new(hosts: &[Name]) -> Self {
        Self(Mutex::new(hosts.iter().map(|host| (host.clone(), HostMeasurements::default())).collect()))
    }

    pub fn into_measurements(self) -> IndexMap<Name, HostMeasurements> {
        self.0.into_inner()
    }
}

impl EventListener for Recorder {
    fn observe(&self, event: &Event) {
        match event {
            Event::Result(result) => self.0.lock().entry(result.host.into()).or_default().note_result(result),
            Event::Timed { task, host, timing } => {
                self.0.lock().entry((*host).into()).or_default().note_timing(&task.title, timing);
            }
            _ => {}
        }
    }
}

fn mode_of(title: &str) -> Option<usize> {
    let name = if title == ROUND_TRIP { MODES[0] } else { title.trim_start_matches(WARM_UP) };
    MODES.iter().position(|mode| *mode == name)
}

impl HostMeasurements {
    fn note_result(&mut self, result: &HostResult) {
        self.has_succeeded = matches!(result.status, Status::Ok | Status::Changed);
        if self.has_succeeded {
            return;
        }
        let message = result.result.get("msg").map(ToString::to_string);
        let message = message.or_else(|| result.error.as_ref().map(ToString::to_string));
        let message = Some(message.unwrap_or_else(|| "The task failed, and no_log hides why.".into()));
        self.is_unreachable = result.status == Status::Unreachable;
        self.has_failed |= !self.is_unreachable;
        match mode_of(&result.task.title) {
            Some(mode) if !self.is_unreachable => self.modes[mode].obstacle = message,
            _ => self.error = message,
        }
    }

    fn note_timing(&mut self, title: &str, timing: &Timing) {
        if !std::mem::take(&mut self.has_succeeded) {
            return;
        }
        let reading = &timing.reading;
        if title == FIRST_CONTACT {
            let first = |phase| reading.spans.iter().find(|span| span.phase == phase).map(|span| span.length);
            self.connect = first(Phase::Launch);
            self.upload = first(Phase::Upload).map(|_| (reading.time_in(Phase::Upload), reading.sent));
        }
        let Some(mode) = mode_of(title) else { return };
        let (samples, time) = match title {
            ROUND_TRIP => (&mut self.round_trip, timing.split().transport),
            _ => (&mut self.modes[mode], timing.length),
        };
        if let Some(other) = reading.mode.filter(|used| *used != MODES[mode]) {
            samples.obstacle = Some(format!("this host is served in {other} mode"));
        } else if !title.starts_with(WARM_UP) {
            samples.times.push(time);
            samples.bytes += reading.sent + reading.received;
            samples.round_trips += reading.round_trips;
        }
    }
}
