//! A become user's runner, as the login user's runner sees it. The frames are those that a controller would send.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use protocol::{Frame, FrameKind, Request, Unserved};
use sdk::Peer;
use sdk::system::is_readable;

use super::bytecode::UsersBytecode;
use super::program::BecomeProgram;
use crate::serve::in_flight::InFlight;
use crate::serve::packs::WithPacks;

/// How soon a cancellation from the controller is passed on.
const TICK: Duration = Duration::from_millis(10);

pub struct BecomeRunner {
    pub(super) program: BecomeProgram,
    pub(super) frames_in: File,
    pub(super) frames_out: File,
    pub is_root: bool,
    pub(super) started: Instant,
    pub(super) bytecode: UsersBytecode,
}

impl BecomeRunner {
    pub fn age(&self) -> Duration {
        self.started.elapsed()
    }

    /// An idle runner says nothing, so whatever can be read is its end.
    pub fn has_left(&self) -> bool {
        is_readable([&self.frames_in], Duration::ZERO)
    }

    /// The `Reply` as JSON. `files` has the request's attachments.
    pub fn serve(
        &mut self,
        request: Request,
        packs: &WithPacks,
        files: &dyn Peer,
        task: &InFlight,
        timeout: Duration,
    ) -> Result<Vec<u8>, Unserved> {
        self.relay_frames(request, packs, files, task, timeout).map_err(|error| match error.kind() {
            io::ErrorKind::TimedOut => Unserved::BecomeRunnerSilent,
            _ => Unserved::BecomeRunnerEnded {
                status: self.program.await_exit().unwrap_or(255),
                output: self.program.unread_output(),
            },
        })
    }

    fn relay_frames(
        &mut self,
        request: Request,
        packs: &WithPacks,
        files: &dyn Peer,
        task: &InFlight,
        timeout: Duration,
    ) -> io::Result<Vec<u8>> {
        let mut envelope = packs.envelope_to_hand_on(request);
        foreign::share_loan(&mut envelope.request, task);
        for code in self.bytecode.unsent(&envelope.request) {
            self.send(FrameKind::Bytecode, task.id, &code)?;
        }
        self.send(FrameKind::Request, task.id, &serde_json::to_vec(&envelope)?)?;
        let signals = &task.signals;
        let mut unsent: Vec<(&AtomicBool, FrameKind)> =
            vec![(&signals.cancel, FrameKind::Cancel), (&signals.is_orphan, FrameKind::Quit)];
        let mut last_heard = Instant::now();
        loop {
            for (_, kind) in unsent.extract_if(.., |(is_given, _)| is_given.load(Ordering::Relaxed)) {
                self.send(kind, task.id, &[])?;
            }
            if !is_readable([&self.frames_in], TICK) {
                if last_heard.elapsed() > timeout {
                    return Err(io::ErrorKind::TimedOut.into());
                }
                continue;
            }
            let frame = Frame::read(&mut self.frames_in)?.ok_or(io::ErrorKind::UnexpectedEof)?;
            let passed_on = match frame.kind {
                FrameKind::Result => return Ok(frame.payload),
                FrameKind::Ready | FrameKind::Heartbeat => Ok(()),
                FrameKind::Bytecode => {
                    self.bytecode.keep(&frame.payload);
                    Ok(())
                }
                FrameKind::Want => {
                    let wanted: Vec<usize> = serde_json::from_slice(&frame.payload)?;
                    let mut send = |chunk: &[u8]| self.send(FrameKind::Data, task.id, chunk);
                    packs.hand_on(&envelope, &wanted, files, &mut send)
                }
                kind => task.send(kind, &frame.payload),
            };
            // The controller is gone, or has given the transfer up. The module must not wait for it.
            if passed_on.is_err() && !task.cancelled() {
                signals.is_orphan.store(true, Ordering::Relaxed);
            }
            last_heard = Instant::now();
        }
    }

    fn send(&mut self, kind: FrameKind, id: u32, payload: &[u8]) -> io::Result<()> {
        let mut frame = Vec::with_capacity(payload.len() + 16);
        Frame::encode(&mut frame, kind, id, payload)?;
        self.frames_out.write_all(&frame)
    }

    /// Returns once its processes are gone, unless they hang.
    pub fn end(mut self) {
        if self.send(FrameKind::Quit, 0, &[]).is_ok() {
            self.program.await_exit();
        }
        drop((self.frames_in, self.frames_out));
        self.program.end();
    }
}
