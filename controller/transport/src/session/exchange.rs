//! One request on a runner, from its first frame to its result.
//!
//! The controller sends the request with its small file bodies. Until it answers, the runner may ask for more bodies,
//! and may send output or a fetched file. A host is not trusted, so all that it sends counts against limits.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use base::diagnostic::{Diagnostic, trace};
use protocol::{Answer, CHUNK_SIZE, Frame, FrameKind, MAX_PAYLOAD, Pack, Reply, Request, Unserved};
use serde::de::DeserializeOwned;

use super::call::{Body, Outgoing, Sinks};
use super::pipe::protocol_error;
use super::runner::{Runner, RunnerLoss};
use crate::connection::meter::{self, Phase, Span};
use crate::connection::{Error, Result, Stop};

/// How long a cancelled request gets to stop its commands and answer.
const CANCEL_GRACE: Duration = Duration::from_secs(5);

/// The most values and lines in one result. Each costs the controller far more memory than it does bytes.
const MAX_VALUES: usize = 8_000_000;

pub struct Exchange {
    runner: Arc<Runner>,
    host: Arc<str>,
    id: u32,
    /// Each with the size that was announced.
    bodies: Vec<(Body, u64)>,
    /// The last of the bodies are these.
    packs: Vec<Pack>,
    wanted: VecDeque<usize>,
    /// The body being sent, and how much of it is left.
    sending: Option<(usize, Box<dyn Read + Send>, u64)>,
    /// What the host may still ask for or send.
    wants_left: usize,
    parts_left: usize,
    has_live_output: bool,
    data_left: u64,
    output_left: u64,
    /// How long the runner says that it worked on the latest answer.
    module_time: Option<Duration>,
    is_winding_down: bool,
}

pub enum Incoming {
    /// For an item of a batch. More answers follow.
    Part(Answer),
    Last(Answer),
    Unserved(Unserved),
}

/// Why a request is given up.
enum AbortReason {
    /// The cause is on the controller's side. The runner is fine, and is told to stop.
    Ours(Error),
    Theirs(RunnerLoss),
}

impl Exchange {
    /// Queues the request and its inline bodies, which leave in one write.
    pub fn begin(runner: Arc<Runner>, host: Arc<str>, call: &mut Outgoing, fetch_limit: u64) -> Result<Self> {
        let request = &call.envelope.request;
        let sizes = call.envelope.offered().map(|attachment| attachment.size);
        let mut exchange = Self {
            id: runner.register(),
            bodies: call.bodies.iter().cloned().zip(sizes).collect(),
            packs: call.envelope.packs.iter().map(|offer| offer.pack).collect(),
            wanted: VecDeque::new(),
            sending: None,
            wants_left: 4 * call.bodies.len(),
            parts_left: if let Request::Batch(batch) = request { batch.items.len() } else { 0 },
            has_live_output: request.modules().any(|module| module.live_output),
            data_left: fetch_limit,
            output_left: MAX_PAYLOAD as u64,
            module_time: None,
            is_winding_down: false,
            runner,
            host,
        };
        exchange.send_request(call).inspect_err(|_| exchange.runner.unregister(exchange.id))?;
        Ok(exchange)
    }

    /// Waits for the next answer. `sinks` take the file content and output that come before it.
    pub fn next(&mut self, sinks: &mut Sinks, stop: &Stop) -> Result<Incoming, RunnerLoss> {
        let asked = Instant::now();
        let outcome = self.await_answer(sinks, stop);
        note_module_time(self.module_time.take(), asked.elapsed());
        let outcome = match outcome {
            Ok(part @ Incoming::Part(_)) => return Ok(part),
            Ok(last) => Ok(last),
            // It changes nothing and the run is ending, so its answer is not worth a wait.
            Err(AbortReason::Ours(Error::Interrupted)) => {
                self.send_control(FrameKind::Cancel);
                return Err(Error::Interrupted.into());
            }
            Err(AbortReason::Ours(error)) => {
                self.cancel();
                Err(error.into())
            }
            Err(AbortReason::Theirs(loss)) => {
                if let RunnerLoss::Other(error) = &loss {
                    self.runner.abandon(error.clone());
                }
                Err(loss)
            }
        };
        self.runner.unregister(self.id);
        outcome
    }

    /// Has the runner start no further item of the batch.
    pub fn wind_down(&mut self) {
        if self.parts_left > 1 && !std::mem::replace(&mut self.is_winding_down, true) {
            self.send_control(FrameKind::WindDown);
        }
    }

    pub fn runner(&self) -> &Arc<Runner> {
        &self.runner
    }

    pub fn into_runner(self) -> Arc<Runner> {
        self.runner
    }

    fn send_control(&self, kind: FrameKind) {
        let mut frame = Vec::new();
        _ = Frame::encode(&mut frame, kind, self.id, &[]);
        self.runner.send(&frame);
    }

    fn send_request(&mut self, call: &mut Outgoing) -> Result<()> {
        let unsendable = |error| Error::Failed(Diagnostic::from(error).context("Could not send the task"));
        for attachment in call.envelope.request.attachments_mut().filter(|attachment| attachment.inline) {
            attachment.inline = self.runner.is_new(&attachment.sha1);
        }
        for offer in call.envelope.packs.iter_mut().filter(|offer| offer.inline) {
            offer.inline = self.runner.is_new(offer.pack.name());
            if offer.inline {
                trace(&self.host, || format!("PACK {} ({} bytes, unasked)", offer.pack.name(), offer.sent_size()));
            }
        }
        let json = serde_json::to_vec(&call.envelope).map_err(|error| unsendable(error.into()))?;
        let mut frames = Vec::new();
        Frame::encode(&mut frames, FrameKind::Request, self.id, &json).map_err(unsendable)?;
        let attachments = call.envelope.offered().enumerate();
        self.wanted.extend(attachments.filter(|(_, attachment)| attachment.inline).map(|(index, _)| index));
        while self.encode_chunk(&mut frames)? {}
        trace(&self.host, || format!("REQUEST {} {} ({} bytes)", self.id, call.name(), frames.len()));
        self.runner.send(&frames);
        Ok(())
    }

    fn await_answer(&mut self, sinks: &mut Sinks, stop: &Stop) -> Result<Incoming, AbortReason> {
        loop {
            if stop.is_interrupted() {
                self.wind_down();
            }
            if (self.sending.is_some() || !self.wanted.is_empty()) && self.runner.backlog() < CHUNK_SIZE {
                let mut frames = Vec::new();
                while frames.len() < CHUNK_SIZE && self.encode_chunk(&mut frames).map_err(AbortReason::Ours)? {}
                self.runner.send(&frames);
            }
            match self.runner.receive(self.id).map_err(AbortReason::Theirs)? {
                Some(Frame { kind: FrameKind::Result, payload, .. }) => {
                    trace(&self.host, || format!("RESULT {} ({} bytes)", self.id, payload.len()));
                    return self.read_reply(&payload).map(Incoming::Last);
                }
                Some(Frame { kind: FrameKind::Part, payload, .. }) if self.parts_left > 0 => {
                    self.parts_left -= 1;
                    return self.read_reply(&payload).map(Incoming::Part);
                }
                Some(Frame { kind: FrameKind::Unserved, payload, .. }) => {
                    let reason =
                        serde_json::from_slice(&payload).map_err(|_| violation("a refusal that makes no sense"));
                    return reason.map(Incoming::Unserved);
                }
                Some(frame) => self.accept(&frame, sinks)?,
                None => {}
            }
            stop.check().map_err(AbortReason::Ours)?;
        }
    }

    fn read_reply(&mut self, json: &[u8]) -> Result<Answer, AbortReason> {
        let reply: Reply = parse_result(json).map_err(violation)?;
        self.module_time = (reply.answer != Answer::EndOfBatch).then(|| Duration::from_micros(reply.micros));
        Ok(reply.answer)
    }

    fn accept(&mut self, frame: &Frame, sinks: &mut Sinks) -> Result<(), AbortReason> {
        // An empty frame costs something too, or they could come for ever.
        let cost = frame.payload.len().max(if frame.kind == FrameKind::Data { 4096 } else { 64 }) as u64;
        match (frame.kind, &mut sinks.data, frame.payload.split_first()) {
            (FrameKind::Want, ..) => {
                let indexes: Vec<usize> = serde_json::from_slice(&frame.payload).unwrap_or_default();
                let is_offered = !indexes.is_empty() && indexes.iter().all(|index| *index < self.bodies.len());
                let left = if is_offered { self.wants_left.checked_sub(indexes.len()) } else { None };
                self.wants_left = left.ok_or_else(|| violation("a request for files that were not offered"))?;
                let pack = (indexes[0] + self.packs.len()).checked_sub(self.bodies.len());
                // So it is not sent along with a later request.
                _ = pack.map(|pack| self.runner.is_new(self.packs[pack].name()));
                trace(&self.host, || match pack {
                    Some(pack) => format!("PACK {} ({} bytes)", self.packs[pack].name(), self.bodies[indexes[0]].1),
                    None => format!("SEND {} file(s) for request {}", indexes.len(), self.id),
                });
                self.wanted.extend(indexes);
            }
            (FrameKind::Data, Some(sink), _) => {
                self.data_left =
                    self.data_left.checked_sub(cost).ok_or_else(|| AbortReason::Theirs(over_fetch_limit().into()))?;
                sink(&frame.payload).map_err(|error| AbortReason::Ours(Error::Failed(error.into())))?;
            }
            (FrameKind::Output, _, Some((descriptor, chunk))) if self.has_live_output => {
                let left = self.output_left.checked_sub(cost);
                self.output_left =
                    left.ok_or_else(|| violation(format!("over {} MiB of output", MAX_PAYLOAD >> 20)))?;
                if let Some(sink) = sinks.output {
                    sink(*descriptor == 2, chunk);
                }
            }
            (kind, ..) => return Err(violation(format!("an unexpected {kind:?} frame"))),
        }
        Ok(())
    }

    /// Appends the next piece of the wanted bodies, and says whether there may be more.
    fn encode_chunk(&mut self, frames: &mut Vec<u8>) -> Result<bool> {
        if self.sending.is_none() {
            let Some(index) = self.wanted.pop_front() else { return Ok(false) };
            let (body, size) = self.bodies.get(index).ok_or_else(|| Diagnostic::new("An attachment has no body."))?;
            self.sending = Some((index, body.open().map_err(|error| self.unreadable(index, error))?, *size));
        }
        if let Some((index, mut reader, left)) = self.sending.take().filter(|(.., left)| *left > 0) {
            let mut chunk = vec![0; left.min(CHUNK_SIZE as u64) as usize];
            let encoded =
                reader.read_exact(&mut chunk).and_then(|()| Frame::encode(frames, FrameKind::Data, self.id, &chunk));
            encoded.map_err(|error| self.unreadable(index, error))?;
            self.sending = Some((index, reader, left - chunk.len() as u64)).filter(|(.., left)| *left > 0);
        }
        Ok(true)
    }

    fn unreadable(&self, index: usize, error: io::Error) -> Error {
        let name = match self.bodies.get(index) {
            Some((Body::File(path), _)) => path.display().to_string(),
            _ => "the content".into(),
        };
        let cause = match error.kind() {
            io::ErrorKind::UnexpectedEof => Diagnostic::new("it shrank while it was being sent"),
            _ => error.into(),
        };
        Error::Failed(cause.context(format!("Could not read {name}")))
    }

    /// Returns once the request's commands have stopped. A runner that does not say so is dropped, which stops them.
    fn cancel(&self) {
        trace(&self.host, || format!("CANCEL {}", self.id));
        self.send_control(FrameKind::Cancel);
        let stop = Stop::after(CANCEL_GRACE);
        while stop.check().is_ok() {
            if matches!(
                self.runner.receive(self.id),
                Err(_) | Ok(Some(Frame { kind: FrameKind::Result | FrameKind::Unserved, .. }))
            ) {
                return;
            }
        }
        self.runner.abandon(Error::Failed(Diagnostic::new("The runner was stopped, as another task on it hung.")));
    }
}

/// The host's clock is not ours, so the module's time is put in the middle of the exchange, and held within it.
fn note_module_time(claimed: Option<Duration>, whole: Duration) {
    let Some(claimed) = claimed else { return };
    meter::note(|reading| {
        let asked = Instant::now() - whole;
        let length = claimed.min(whole);
        reading.spans.push(Span { phase: Phase::Module, start: asked + (whole - length) / 2, length });
    });
}

fn violation(what: impl std::fmt::Display) -> AbortReason {
    AbortReason::Theirs(protocol_error(what).into())
}

pub fn over_fetch_limit() -> Error {
    let report = Diagnostic::new("The host sent more file content than one task may fetch.");
    Error::Failed(report.hint("If the file is that large, raise ERRAND_FETCH_LIMIT (in MiB)."))
}

pub fn parse_result<T: DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    if json.len() > MAX_VALUES && count_values(json) > MAX_VALUES {
        return Err(format!("a result of over {MAX_VALUES} values and lines"));
    }
    serde_json::from_slice(json).map_err(|error| format!("a result that is not a JSON object ({:?})", error.classify()))
}

/// Counts without allocating. Line breaks count, as `stdout_lines` makes a value of each.
fn count_values(json: &[u8]) -> usize {
    let (mut count, mut in_string, mut bytes) = (0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => count += usize::from(!matches!(bytes.next(), Some(b'"' | b'\\' | b't'))),
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_must_be_an_object_of_bounded_size_and_depth() {
        let parse = |result: &str| parse_result::<protocol::Response>(format!(r#"{{"result": {result}}}"#).as_bytes());
        assert_eq!(parse(r#"{"changed": true}"#).unwrap().result["changed"], true);
        let crowded = format!(r#"{{"a": [{}0]}}"#, "0,".repeat(MAX_VALUES));
        assert!(parse(&crowded).unwrap_err().contains("values and lines"));
        let deep = format!(r#"{{"a": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
        for bad in ["[]", "{", "\u{1b}[2J", &deep] {
            assert!(parse(bad).unwrap_err().contains("not a JSON object"));
        }
    }

    #[test]
    fn a_host_cannot_claim_more_time_than_has_passed() {
        let waited = Duration::from_millis(1);
        let ((), reading) = meter::measure(|| note_module_time(Some(Duration::MAX), waited));
        assert_eq!(reading.time_in(Phase::Module), waited);
    }

    #[test]
    fn punctuation_in_strings_is_not_counted() {
        assert_eq!(count_values(br#"{"a,[\"": "1\n2", "b": [1, 2]}"#), 5);
    }
}
