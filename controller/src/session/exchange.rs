//! One request on a runner, from its first frame to its result.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::time::{Duration, Instant};

use protocol::{CHUNK_SIZE, Frame, JsonMap, Kind, MAX_PAYLOAD, MICROS_KEY};

use super::call::{Body, Call};
use super::pipe::misbehaved;
use super::runner::{Loss, Runner};
use crate::connection::meter::{self, Phase, Span};
use crate::connection::{Error, Result, Stop};
use crate::diagnostic::{Diagnostic, trace};

/// How long a cancelled request gets to stop its commands and answer.
const CANCEL_GRACE: Duration = Duration::from_secs(5);

/// The most values and lines in one result. Each costs the controller far more memory than it does bytes.
const MAX_VALUES: usize = 8_000_000;

pub struct Exchange<'a, 'call> {
    runner: &'a Runner,
    host: &'a str,
    call: &'a mut Call<'call>,
    id: u32,
    wanted: VecDeque<usize>,
    /// The body being sent, and how much of it is left.
    sending: Option<(usize, Box<dyn Read + Send>, u64)>,
    /// What the host may still ask for or send.
    wants_left: usize,
    data_left: u64,
    output_left: u64,
}

/// Why a request is given up.
enum Trouble {
    /// The runner is fine, and is told to stop.
    Ours(Error),
    Theirs(Loss),
}

impl<'a, 'call> Exchange<'a, 'call> {
    pub fn new(runner: &'a Runner, host: &'a str, call: &'a mut Call<'call>, fetch_limit: u64) -> Self {
        Self {
            runner,
            host,
            id: runner.register(),
            wanted: VecDeque::new(),
            sending: None,
            wants_left: 4 * call.bodies.len(),
            data_left: fetch_limit,
            output_left: MAX_PAYLOAD as u64,
            call,
        }
    }

    pub fn run(mut self, stop: &Stop) -> Result<JsonMap, Loss> {
        let asked = Instant::now();
        let outcome = self.send_request().map_err(Loss::from).and_then(|()| match self.converse(stop) {
            Ok(result) => Ok(without_module_time(result, asked)),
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
        });
        self.runner.unregister(self.id);
        outcome
    }

    /// The request and its inline bodies leave in one write.
    fn send_request(&mut self) -> Result<()> {
        let unsendable = |error| Error::Failed(Diagnostic::from(error).context("Could not send the task"));
        for attachment in self.call.request.attachments.iter_mut().filter(|attachment| attachment.inline) {
            attachment.inline = self.runner.is_new(&attachment.sha1);
        }
        let json = serde_json::to_vec(&self.call.request).map_err(|error| unsendable(error.into()))?;
        let mut frames = Vec::new();
        Frame::encode(&mut frames, Kind::Request, self.id, &json).map_err(unsendable)?;
        let attachments = self.call.request.attachments.iter().enumerate();
        self.wanted.extend(attachments.filter(|(_, attachment)| attachment.inline).map(|(index, _)| index));
        while self.encode_chunk(&mut frames)? {}
        trace(self.host, || format!("REQUEST {} {} ({} bytes)", self.id, self.call.request.module, frames.len()));
        self.runner.send(&frames);
        Ok(())
    }

    fn converse(&mut self, stop: &Stop) -> Result<JsonMap, Trouble> {
        loop {
            if (self.sending.is_some() || !self.wanted.is_empty()) && self.runner.backlog() < CHUNK_SIZE {
                let mut frames = Vec::new();
                while frames.len() < CHUNK_SIZE && self.encode_chunk(&mut frames).map_err(Trouble::Ours)? {}
                self.runner.send(&frames);
            }
            match self.runner.receive(self.id).map_err(Trouble::Theirs)? {
                Some(Frame { kind: Kind::Result, payload, .. }) => {
                    trace(self.host, || format!("RESULT {} ({} bytes)", self.id, payload.len()));
                    return parse_result(&payload).map_err(violation);
                }
                Some(frame) => self.accept(&frame)?,
                None => {}
            }
            stop.check().map_err(Trouble::Ours)?;
        }
    }

    fn accept(&mut self, frame: &Frame) -> Result<(), Trouble> {
        // An empty frame costs something too, or they could come for ever.
        let cost = frame.payload.len().max(if frame.kind == Kind::Data { 4096 } else { 64 }) as u64;
        match (frame.kind, &mut self.call.on_data, frame.payload.split_first()) {
            (Kind::Want, ..) => {
                let indexes: Vec<usize> = serde_json::from_slice(&frame.payload).unwrap_or_default();
                let is_offered = !indexes.is_empty() && indexes.iter().all(|index| *index < self.call.bodies.len());
                let left = self.wants_left.checked_sub(indexes.len()).filter(|_| is_offered);
                self.wants_left = left.ok_or_else(|| violation("a request for files that were not offered"))?;
                trace(self.host, || format!("SEND {} file(s) for request {}", indexes.len(), self.id));
                self.wanted.extend(indexes);
            }
            (Kind::Data, Some(sink), _) => {
                self.data_left =
                    self.data_left.checked_sub(cost).ok_or_else(|| Trouble::Theirs(over_fetch_limit().into()))?;
                sink(&frame.payload).map_err(|error| Trouble::Ours(Error::Failed(error.into())))?;
            }
            (Kind::Output, _, Some((descriptor, chunk))) if self.call.request.live_output => {
                let left = self.output_left.checked_sub(cost);
                self.output_left =
                    left.ok_or_else(|| violation(format!("over {} MiB of output", MAX_PAYLOAD >> 20)))?;
                if let Some(sink) = self.call.on_output {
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
            let (Some(body), Some(offer)) = (self.call.bodies.get(index), self.call.request.attachments.get(index))
            else {
                return Err(Error::Failed(Diagnostic::new("An attachment has no body.")));
            };
            self.sending = Some((index, body.open().map_err(|error| self.unreadable(index, error))?, offer.size));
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
        let name = match self.call.bodies.get(index) {
            Some(Body::File(path)) => path.display().to_string(),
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
        trace(self.host, || format!("CANCEL {}", self.id));
        let mut frame = Vec::new();
        _ = Frame::encode(&mut frame, Kind::Cancel, self.id, &[]);
        self.runner.send(&frame);
        let stop = Stop::after(CANCEL_GRACE);
        while stop.check().is_ok() {
            if matches!(self.runner.receive(self.id), Err(_) | Ok(Some(Frame { kind: Kind::Result, .. }))) {
                return;
            }
        }
        self.runner.abandon(Error::Failed(Diagnostic::new("The runner was stopped, as another task on it hung.")));
    }
}

/// The host's clock is not ours, so the module's time is put in the middle of the exchange, and held within it.
fn without_module_time(mut result: JsonMap, asked: Instant) -> JsonMap {
    let micros = result.shift_remove(MICROS_KEY).and_then(|micros| micros.as_u64()).unwrap_or(0);
    meter::note(|reading| {
        let whole = asked.elapsed();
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
        let (asked, claim) = (Instant::now(), JsonMap::from_iter([(MICROS_KEY.into(), u64::MAX.into())]));
        let (result, reading) = meter::measure(|| without_module_time(claim, asked));
        assert!(result.is_empty() && reading.time_in(Phase::Module) <= asked.elapsed());
    }

    #[test]
    fn punctuation_in_strings_is_not_counted() {
        assert_eq!(count_values(br#"{"a,[\"": "1\n2", "b": [1, 2]}"#), 5);
    }
}
