//! A request over a connection plugin, which runs whole commands: one command for each request. [`launch::parcel`] has
//! the format.
//!
//! The runner cannot ask for a file's body halfway, so all bodies go with the request. Before large ones do, the task is
//! tried on a view of the host that refuses changes, and often that is all it needs.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::time::Instant;

use base::diagnostic::{Diagnostic, trace};
use launch::parcel::{FLAG, Key, Parcel, REQUEST_ID};
use launch::script::new_marker;
use launch::{last_line, unread_output};
use protocol::{Answer, CHUNK_SIZE, Envelope, Frame, FrameKind, Refusal, Reply, Request, Response, Unserved};
use pycompat::shlex::quote;

use super::Sessions;
use super::call::{Body, Outgoing, Sinks};
use super::dispatch::{MAX_ATTEMPTS, explain_unserved};
use super::endpoint::Endpoint;
use super::exchange::{over_fetch_limit, parse_result};
use super::launch::Launcher;
use super::pipe::protocol_error;
use super::placement::{HostShell, Placement, RUNNER_GONE};
use super::runner::{ended_unexpectedly, other_version};
use crate::connection::meter::{self, Phase};
use crate::connection::{Error, Judgement, PythonConnection, Result};

/// Bodies travel in the parcel while they total no more than this, and the rest as a file.
const INLINE_LIMIT: u64 = 1 << 20;

/// One task's visit to its host.
struct Visit<'a> {
    sessions: &'a Sessions,
    endpoint: &'a Endpoint,
    launcher: &'a Launcher<'a>,
    shell: HostShell<'a>,
    takes_input: bool,
}

impl Sessions {
    pub(super) fn send_parcel(
        &self,
        plugin: &dyn PythonConnection,
        endpoint: &Endpoint,
        launcher: &Launcher,
        call: &mut Outgoing,
    ) -> Result<Response> {
        let shell = HostShell {
            login: plugin.login(endpoint.is_quiet),
            executable: &endpoint.startup.shell,
            stop: launcher.stop,
        };
        let mut visit = Visit { sessions: self, endpoint, launcher, shell, takes_input: plugin.takes_input() };
        meter::note(|reading| reading.mode = Some("plugin"));
        call.envelope.relay = self.relay(endpoint, launcher);
        let mut room = INLINE_LIMIT;
        let own_files = call.bodies.len() - call.envelope.request.layer_count();
        for attachment in call.envelope.request.attachments_mut().take(own_files) {
            attachment.inline = attachment.size <= room;
            room -= if attachment.inline { attachment.size } else { 0 };
        }
        if let Some(mut trial) = trial_of(&call.envelope) {
            if let Answer::Observed(Some(result)) = visit.request(&mut trial, &[], &mut Sinks::default())? {
                return Ok(result.into());
            }
            call.envelope.relay = trial.relay;
        }
        trace(endpoint.host(), || format!("REQUEST {} through the connection plugin", call.name()));
        match visit.request(&mut call.envelope, &call.bodies, &mut call.sinks)? {
            Answer::Response(response) => Ok(response),
            _ => Err(protocol_error("an answer that does not fit the request")),
        }
    }
}

/// The request as one that is only tried, without its bodies, if those are large and its module allows that.
fn trial_of(envelope: &Envelope) -> Option<Envelope> {
    let Request::Module(module) = &envelope.request else { return None };
    let is_large = module.attachments.iter().any(|attachment| !attachment.inline);
    (is_large && sdk::may_be_observed(module)).then(|| {
        let mut request = Request::Observe(module.clone());
        request.attachments_mut().for_each(|attachment| attachment.inline = false);
        Envelope { relay: envelope.relay.clone(), ..request.into() }
    })
}

impl Visit<'_> {
    /// A request is sent again only if the host has said that it did nothing.
    fn request(&mut self, envelope: &mut Envelope, bodies: &[Body], sinks: &mut Sinks) -> Result<Answer> {
        let mut lost = None;
        for _ in 0..MAX_ATTEMPTS {
            let Sessions { placements, binaries, .. } = self.sessions;
            let placement = placements.get(self.endpoint, &mut self.shell, binaries, lost.take().as_ref())?;
            match placement.put_packs(&mut self.shell, &envelope.request, binaries)? {
                Some(offers) if placement.put_layers(&mut self.shell, &envelope.request, bodies)? => {
                    envelope.packs = offers
                }
                _ => {
                    lost = Some(placement);
                    continue;
                }
            }
            let parcel = Parcel {
                name: new_marker(),
                key: (!self.takes_input).then(new_key).transpose()?,
                time_limit: self.shell.stop.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())),
                fetch_limit: self.sessions.fetch_limit,
            };
            let Some(frames) = meter::span(Phase::Module, || self.deliver(&placement, &parcel, envelope, bodies))?
            else {
                trace(self.endpoint.host(), || "LOST the runner's file".into());
                lost = Some(placement);
                continue;
            };
            match self.read_answer(&placement, &parcel, &frames, sinks)? {
                Ok(answer) => return Ok(answer),
                Err(Unserved::BecomeRefused(Refusal::Unjudged { output })) => self.learn(envelope, &output)?,
                Err(reason) => return Err(explain_unserved(reason, self.launcher)),
            }
        }
        Err(Diagnostic::new("The host kept turning the request down.").into())
    }

    /// Tells the next attempt whether the line at which the become program waited is a prompt.
    fn learn(&self, envelope: &mut Envelope, output: &str) -> Result<()> {
        let is_prompt = self.launcher.judge(output)? == Judgement::Prompt;
        if let Some(escalation) = envelope.relay.as_mut().map(|relay| &mut relay.escalation)
            && let Some(command) = &mut escalation.command
        {
            if is_prompt { &mut escalation.prompts } else { &mut command.other_lines }.push(last_line(output).into());
        }
        Ok(())
    }

    /// The frames of the answer, or `None` if the runner is no longer there.
    fn deliver(
        &mut self,
        placement: &Placement,
        parcel: &Parcel,
        envelope: &Envelope,
        bodies: &[Body],
    ) -> Result<Option<Vec<u8>>> {
        let unreadable = |error| Diagnostic::from(error).context("Could not read a file for the host");
        let line = parcel.pack(frames_of(envelope, bodies).map_err(unreadable)?);
        let is_there = placement.presence_check(&envelope.packs);
        if let Err(error) = self.put_files(placement, parcel, &line, envelope, bodies) {
            let is_gone = matches!(error, Error::Failed(_) | Error::Unreachable(_))
                && self.shell.run(&is_there, None).is_ok_and(|output| output.rc == RUNNER_GONE);
            return if is_gone { Ok(None) } else { Err(error) };
        }
        let script = format!("{is_there}; exec {} {FLAG} {}", placement.runner(), parcel.arguments());
        let output = self.shell.run(&script, self.takes_input.then_some(line.as_bytes()))?;
        match parcel.find_answer(&output.stdout) {
            Some(frames) => Ok(Some(frames)),
            None if output.rc == RUNNER_GONE => Ok(None),
            None => {
                // That fails the task, unless the host itself is gone.
                self.shell.ask::<1>(&parcel.name, &format!("echo; echo {}", parcel.name))?;
                Err(ended_unexpectedly(output.rc, &unread_output(b"", &output.stderr)).into())
            }
        }
    }

    fn put_files(
        &mut self,
        placement: &Placement,
        parcel: &Parcel,
        line: &str,
        envelope: &Envelope,
        bodies: &[Body],
    ) -> Result<()> {
        let path = |name: &str| format!("{}/{name}", placement.folder);
        let bodies = &bodies[..bodies.len().saturating_sub(envelope.request.layer_count())];
        let large: Vec<_> = bodies.iter().zip(envelope.request.attachments()).filter(|(_, it)| !it.inline).collect();
        match large[..] {
            [] => {}
            [(Body::File(source), _)] => {
                self.shell.login.put(source, &path(&parcel.bodies_file()), &self.shell.stop)?
            }
            _ => self.shell.put(&path(&parcel.bodies_file()), |file| {
                large.iter().try_for_each(|(body, attachment)| copy_exactly(body, attachment.size, file))
            })?,
        }
        if self.takes_input {
            Ok(())
        } else {
            self.shell.put(&path(&parcel.name), |file| file.write_all(line.as_bytes()))
        }
    }

    fn read_answer(
        &mut self,
        placement: &Placement,
        parcel: &Parcel,
        mut frames: &[u8],
        sinks: &mut Sinks,
    ) -> Result<Result<Answer, Unserved>> {
        let mut room = self.sessions.fetch_limit;
        let mut take = |sinks: &mut Sinks, chunk: &[u8]| {
            room = room.checked_sub(chunk.len() as u64).ok_or_else(over_fetch_limit)?;
            let sink = sinks.data.as_mut().ok_or_else(|| protocol_error("an unexpected Data frame"))?;
            sink(chunk).map_err(|error| Error::Failed(error.into()))
        };
        loop {
            let frame = Frame::read(&mut frames).map_err(protocol_error)?;
            let Frame { kind, id, payload } = frame.ok_or_else(|| protocol_error("an answer without a result"))?;
            match (kind, payload.split_first()) {
                (FrameKind::Ready, _) if id == protocol::VERSION => {}
                (FrameKind::Ready, _) => return Err(other_version()),
                (FrameKind::Output, Some((descriptor, chunk))) => {
                    sinks.output.iter().for_each(|sink| sink(*descriptor == 2, chunk))
                }
                (FrameKind::Data, None) if sinks.data.is_some() => {
                    self.fetch(&format!("{}/{}", placement.folder, parcel.fetched_file()), &mut |chunk| {
                        take(sinks, chunk)
                    })?;
                }
                (FrameKind::Data, _) => take(sinks, &payload)?,
                (FrameKind::Result, _) => {
                    // The runner cancels the request at the deadline, and that result is not the task's.
                    let reply: Reply = parse_result(&payload).map_err(protocol_error)?;
                    let is_failure = matches!(&reply.answer, Answer::Response(it) if it.result.contains_key("failed"));
                    if is_failure {
                        self.shell.stop.check()?;
                    }
                    return Ok(Ok(reply.answer));
                }
                (FrameKind::Unserved, _) => return parse_result(&payload).map(Err).map_err(protocol_error),
                _ => return Err(protocol_error(format!("an unexpected {kind:?} frame"))),
            }
        }
    }

    /// Passes on the content of a file that the runner has left, and removes it.
    fn fetch(&mut self, path: &str, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let unstored = |error| Error::Failed(Diagnostic::from(error).context("Could not store the host's file"));
        let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir().map_err(unstored)?;
        let copy = folder.path().join("fetched");
        let fetched = self.shell.login.fetch(path, &copy, &self.shell.stop);
        fetched.and(self.shell.run(&format!("rm -f {}", quote(path)), None))?;
        let (mut file, mut chunk) = (File::open(copy).map_err(unstored)?, vec![0; CHUNK_SIZE]);
        while let length @ 1.. = file.read(&mut chunk).map_err(unstored)? {
            sink(&chunk[..length])?;
        }
        Ok(())
    }
}

fn new_key() -> Result<Key> {
    let mut key = Key::default();
    getrandom::fill(&mut key).map_err(|error| Diagnostic::new(format!("Could not make a key: {error}")))?;
    Ok(key)
}

/// The request, and its inline bodies.
fn frames_of(envelope: &Envelope, bodies: &[Body]) -> io::Result<Vec<u8>> {
    let mut frames = Vec::new();
    Frame::encode(&mut frames, FrameKind::Request, REQUEST_ID, &serde_json::to_vec(envelope)?)?;
    for (body, attachment) in bodies.iter().zip(envelope.request.attachments()).filter(|(_, it)| it.inline) {
        let mut bytes = Vec::new();
        copy_exactly(body, attachment.size, &mut bytes)?;
        for chunk in bytes.chunks(CHUNK_SIZE) {
            Frame::encode(&mut frames, FrameKind::Data, REQUEST_ID, chunk)?;
        }
    }
    Ok(frames)
}

fn copy_exactly(body: &Body, size: u64, sink: &mut impl Write) -> io::Result<()> {
    let copied = io::copy(&mut body.open()?.take(size), sink)?;
    if copied < size { Err(io::Error::other("it shrank while it was being sent")) } else { Ok(()) }
}
