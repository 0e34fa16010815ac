//! One request on a runner, from its first frame to its result.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use base::diagnostic::{Diagnostic, trace};
use protocol::{CHUNK_SIZE, Frame, JsonMap, Kind, MAX_PAYLOAD, MICROS_KEY, Unserved};

use super::call::{Body, Call};
use super::pipe::misbehaved;
use super::runner::{Loss, Runner};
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
    wanted: VecDeque<usize>,
    /// The body being sent, and how much of it is left.
    sending: Option<(usize, Box<dyn Read + Send>, u64)>,
    /// What the host may still ask for or send.
    wants_left: usize,
    parts_left: usize,
    data_left: u64,
    output_left: u64,
    /// How long its answers have been waited for.
    waited: Duration,
    is_winding_down: bool,
}

pub enum Answer {
    /// The result of a convoy's member. More answers follow.
    Part(JsonMap),
    Result(JsonMap),
    Unserved(Unserved),
}

/// Why a request is given up.
enum Trouble {
    /// The runner is fine, and is told to stop.
    Ours(Error),
    Theirs(Loss),
}

impl Exchange {
    /// Queues the request and its inline bodies, which leave in one write.
    pub fn begin(runner: Arc<Runner>, host: Arc<str>, call: &mut Call, fetch_limit: u64) -> Result<Self> {
        let sizes = call.request.attachments.iter().map(|attachment| attachment.size);
        let mut exchange = Self {
            id: runner.register(),
            bodies: call.bodies.iter().cloned().zip(sizes).collect(),
            wanted: VecDeque::new(),
            sending: None,
            wants_left: 4 * call.bodies.len(),
            parts_left: call.request.convoy.iter().filter(|member| !member.observe_only).count(),
            data_left: fetch_limit,
            output_left: MAX_PAYLOAD as u64,
            waited: Duration::ZERO,
            is_winding_down: false,
            runner,
            host,
        };
        exchange.send_request(call).inspect_err(|_| exchange.runner.unregister(exchange.id))?;
        Ok(exchange)
    }

    /// Waits for the next answer. `call` takes the file content and output that come before it.
    pub fn next(&mut self, call: &mut Call, stop: &Stop) -> Result<Answer, Loss> {
        let asked = Instant::now();
        let outcome = self.converse(call, stop);
        self.waited += asked.elapsed();
        let outcome = match outcome {
            Ok(part @ Answer::Part(_)) => return Ok(part),
            Ok(Answer::Result(result)) => Ok(Answer::Result(without_module_time(result, self.waited))),
            Ok(unserved) => Ok(unserved),
            // It changes nothing and the run is ending, so its answer is not worth a wait.
            Err(Trouble::Ours(Error::Interrupted)) => {
                self.order(Kind::Cancel);
                return Err(Error::Interrupted.into());
            }
            Err(Trouble::Ours(error)) => {
                self.cancel();
                Err(error.into())
            }
            Err(Trouble::Theirs(loss)) => {
                if let Loss::Other(error) = &loss {
                    self.runner.abandon(error.clone());
                }
                Err(loss)
            }
        };
        self.runner.unregister(self.id);
        outcome
    }

    /// Has the runner start no further member of the convoy.
    pub fn wind_down(&mut self) {
        if self.parts_left > 1 && !std::mem::replace(&mut self.is_winding_down, true) {
            self.order(Kind::WindDown);
        }
    }

    pub fn into_runner(self) -> Arc<Runner> {
        self.runner
    }

    fn order(&self, kind: Kind) {
        let mut frame = Vec::new();
        _ = Frame::encode(&mut frame, kind, self.id, &[]);
        self.runner.send(&frame);
    }

    fn send_request(&mut self, call: &mut Call) -> Result<()> {
        let unsendable = |error| Error::Failed(Diagnostic::from(error).context("Could not send the task"));
        for attachment in call.request.attachments.iter_mut().filter(|attachment| attachment.inline) {
            attachment.inline = self.runner.is_new(&attachment.sha1);
        }
        let json = serde_json::to_vec(&call.request).map_err(|error| unsendable(error.into()))?;
        let mut frames = Vec::new();
        Frame::encode(&mut frames, Kind::Request, self.id, &json).map_err(unsendable)?;
        let attachments = call.request.attachments.iter().enumerate();
        self.wanted.extend(attachments.filter(|(_, attachment)| attachment.inline).map(|(index, _)| index));
        while self.encode_chunk(&mut frames)? {}
        trace(&self.host, || format!("REQUEST {} {} ({} bytes)", self.id, call.request.module, frames.len()));
        self.runner.send(&frames);
        Ok(())
    }

    fn converse(&mut self, call: &mut Call, stop: &Stop) -> Result<Answer, Trouble> {
        loop {
            if stop.is_interrupted() {
                self.wind_down();
            }
            if (self.sending.is_some() || !self.wanted.is_empty()) && self.runner.backlog() < CHUNK_SIZE {
                let mut frames = Vec::new();
                while frames.len() < CHUNK_SIZE && self.encode_chunk(&mut frames).map_err(Trouble::Ours)? {}
                self.runner.send(&frames);
            }
            match self.runner.receive(self.id).map_err(Trouble::Theirs)? {
                Some(Frame { kind: Kind::Result, payload, .. }) => {
                    trace(&self.host, || format!("RESULT {} ({} bytes)", self.id, payload.len()));
                    return parse_result(&payload).map(Answer::Result).map_err(violation);
                }
                Some(Frame { kind: Kind::Part, payload, .. }) if self.parts_left > 0 => {
                    self.parts_left -= 1;
                    return parse_result(&payload).map(Answer::Part).map_err(violation);
                }
                Some(Frame { kind: Kind::Unserved, payload, .. }) => {
                    let reason =
                        serde_json::from_slice(&payload).map_err(|_| violation("a refusal that makes no sense"));
                    return reason.map(Answer::Unserved);
                }
                Some(frame) => self.accept(&frame, call)?,
                None => {}
            }
            stop.check().map_err(Trouble::Ours)?;
        }
    }

    fn accept(&mut self, frame: &Frame, call: &mut Call) -> Result<(), Trouble> {
        // An empty frame costs something too, or they could come for ever.
        let cost = frame.payload.len().max(if frame.kind == Kind::Data { 4096 } else { 64 }) as u64;
        match (frame.kind, &mut call.on_data, frame.payload.split_first()) {
            (Kind::Want, ..) => {
                let indexes: Vec<usize> = serde_json::from_slice(&frame.payload).unwrap_or_default();
                let is_offered = !indexes.is_empty() && indexes.iter().all(|index| *index < self.bodies.len());
                let left = self.wants_left.checked_sub(indexes.len()).filter(|_| is_offered);
                self.wants_left = left.ok_or_else(|| violation("a request for files that were not offered"))?;
                trace(&self.host, || format!("SEND {} file(s) for request {}", indexes.len(), self.id));
                self.wanted.extend(indexes);
            }
            (Kind::Data, Some(sink), _) => {
                self.data_left =
                    self.data_left.checked_sub(cost).ok_or_else(|| Trouble::Theirs(over_fetch_limit().into()))?;
                sink(&frame.payload).map_err(|error| Trouble::Ours(Error::Failed(error.into())))?;
            }
            (Kind::Output, _, Some((descriptor, chunk))) if call.request.live_output => {
                let left = self.output_left.checked_sub(cost);
                self.output_left =
                    left.ok_or_else(|| violation(format!("over {} MiB of output", MAX_PAYLOAD >> 20)))?;
                if let Some(sink) = call.on_output {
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
                reader.read_exact(&mut chunk).and_then(|()| Frame::encode(frames, Kind::Data, self.id, &chunk));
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
        self.order(Kind::Cancel);
        let stop = Stop::after(CANCEL_GRACE);
        while stop.check().is_ok() {
            if matches!(
                self.runner.receive(self.id),
                Err(_) | Ok(Some(Frame { kind: Kind::Result | Kind::Unserved, .. }))
            ) {
                return;
            }
        }
        self.runner.abandon(Error::Failed(Diagnostic::new("The runner was stopped, as another task on it hung.")));
    }
}

/// The host's clock is not ours, so the module's time is put in the middle of the exchange, and held within it.
fn without_module_time(mut result: JsonMap, whole: Duration) -> JsonMap {
    let micros = result.shift_remove(MICROS_KEY).and_then(|micros| micros.as_u64()).unwrap_or(0);
    meter::note(|reading| {
        let asked = Instant::now() - whole;
        let length = Duration::from_micros(micros).min(whole);
        reading.spans.push(Span { phase: Phase::Module, start: asked + (whole - length) / 2, length });
    });
    result
}

fn violation(what: impl std::fmt::Display) -> Trouble {
    Trouble::Theirs(misbehaved(what).into())
}

pub fn over_fetch_limit() -> Error {
    let report = Diagnostic::new("The host sent more file content than one task may fetch.");
    Error::Failed(report.hint("If the file is that large, raise ERRAND_FETCH_LIMIT (in MiB)."))
}

fn parse_result(json: &[u8]) -> Result<JsonMap, String> {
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
        assert!(parse_result(br#"{"changed": true}"#).is_ok());
        let crowded = format!(r#"{{"a": [{}0]}}"#, "0,".repeat(MAX_VALUES));
        let deep = format!(r#"{{"a": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
        for bad in ["[]", "{", "\u{1b}[2J", &crowded, &deep] {
            assert!(parse_result(bad.as_bytes()).is_err());
        }
    }

    #[test]
    fn a_host_cannot_claim_more_time_than_has_passed() {
        let (waited, claim) = (Duration::from_millis(1), JsonMap::from_iter([(MICROS_KEY.into(), u64::MAX.into())]));
        let (result, reading) = meter::measure(|| without_module_time(claim, waited));
        assert!(result.is_empty() && reading.time_in(Phase::Module) <= waited);
    }

    #[test]
    fn punctuation_in_strings_is_not_counted() {
        assert_eq!(count_values(br#"{"a,[\"": "1\n2", "b": [1, 2]}"#), 5);
    }
}
