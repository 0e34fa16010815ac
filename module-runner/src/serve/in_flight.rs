//! One request in flight: the controller as its module sees it.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Read};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use protocol::{Attachment, CHUNK_SIZE, Envelope, Frame, FrameKind, Receipt, Unserved};
use sdk::kept::Kept;
use sdk::target::digest::Algorithm;
use sdk::{Peer, only_reads};

use super::wire::FrameWriter;
use super::{lock, outcomes};

/// The chunks that may wait for a module. Beyond them, reading stops.
const QUEUED_CHUNKS: usize = 8;

/// The bodies received so far, since the controller sends each unasked only once. One that has been dropped is asked
/// for.
static SENT: Kept = Kept::up_to(16 << 20);
const LARGEST_KEPT: u64 = 4 << 20;

pub struct InFlight<'a> {
    pub id: u32,
    pub envelope: serde_json::Result<Envelope>,
    /// Taken off its modules, so that they go no further than this runner.
    pub receipts: Vec<Option<Receipt>>,
    attachments: Vec<Attachment>,
    inline_bodies: HashMap<usize, Arc<[u8]>>,
    /// `None` once a transfer was given up, since what is still on its way would pass for the next.
    chunks: Mutex<Option<Receiver<Vec<u8>>>>,
    pub signals: Arc<Signals>,
    output: &'a FrameWriter,
    /// How long it has waited for file bodies to come or go.
    link_micros: AtomicU64,
}

/// What a task has been told since it began.
#[derive(Default)]
pub struct Signals {
    /// Stop at once.
    pub cancel: AtomicBool,
    /// Start no further item of a batch.
    pub wind_down: AtomicBool,
    /// The controller is gone, so no more file content will come.
    pub is_orphan: AtomicBool,
}

/// The reading thread's hold on a task.
#[derive(Clone)]
pub struct Handle {
    chunks: SyncSender<Vec<u8>>,
    pub signals: Arc<Signals>,
    only_reads: bool,
}

impl Handle {
    pub fn accept(&self, frame: Frame) {
        match frame.kind {
            FrameKind::Data => _ = self.chunks.send(frame.payload),
            FrameKind::WindDown => self.signals.wind_down.store(true, Ordering::Relaxed),
            _ => self.signals.cancel.store(true, Ordering::Relaxed),
        }
    }

    /// Called when the controller is gone. A task that changes the host still goes on to its end, since half an upgrade
    /// is worse than a whole one or none.
    pub fn lose_controller(&self) {
        self.signals.is_orphan.store(true, Ordering::Relaxed);
        self.signals.wind_down.store(true, Ordering::Relaxed);
        self.signals.cancel.fetch_or(self.only_reads, Ordering::Relaxed);
    }
}

impl<'a> InFlight<'a> {
    /// Also reads the inline bodies, which follow the request's frame.
    pub fn read(frame: Frame, input: &mut impl Read, output: &'a FrameWriter) -> io::Result<(Self, Handle)> {
        let mut envelope: serde_json::Result<Envelope> = serde_json::from_slice(&frame.payload);
        let modules = envelope.iter_mut().flat_map(|envelope| envelope.request.modules_mut());
        let receipts = modules.map(|module| module.receipt.take()).collect();
        let attachments = Vec::from_iter(envelope.iter().flat_map(Envelope::offered));
        let mut inline_bodies = HashMap::new();
        for (index, attachment) in attachments.iter().enumerate() {
            if !attachment.inline {
                inline_bodies.extend(SENT.get(&attachment.sha1).map(|body| (index, body)));
                continue;
            }
            let mut body = Vec::new();
            while (body.len() as u64) < attachment.size {
                let data = Frame::read(input)?.filter(|data| data.kind == FrameKind::Data && data.id == frame.id);
                body.extend(data.ok_or(ErrorKind::UnexpectedEof)?.payload);
            }
            inline_bodies.insert(index, keep(attachment, body));
        }
        let (sender, receiver) = mpsc::sync_channel(QUEUED_CHUNKS);
        let signals = Arc::<Signals>::default();
        let handle = Handle {
            chunks: sender,
            signals: signals.clone(),
            only_reads: envelope.as_ref().is_ok_and(|envelope| only_reads(&envelope.request)),
        };
        Ok((
            Self {
                id: frame.id,
                envelope,
                receipts,
                attachments,
                inline_bodies,
                chunks: Mutex::new(Some(receiver)),
                signals,
                output,
                link_micros: 0.into(),
            },
            handle,
        ))
    }

    pub fn send(&self, kind: FrameKind, payload: &[u8]) -> io::Result<()> {
        self.output.send(kind, self.id, payload)
    }

    /// The `Reply` for its module at `index`: from `run`, or from an earlier run if its receipt asks for that.
    pub fn with_receipt(
        &self,
        index: usize,
        module: &str,
        run: impl FnOnce() -> Result<Vec<u8>, Unserved>,
    ) -> Result<Vec<u8>, Unserved> {
        let was_cut_off = || self.cancelled() || !self.can_receive();
        outcomes::answer(self.receipts.get(index).and_then(Option::as_ref), module, was_cut_off, run)
    }

    /// What `work` gives, and how many microseconds it took without its waits for the link.
    pub fn timed<T>(&self, work: impl FnOnce() -> T) -> (T, u64) {
        let (started, outcome) = (Instant::now(), work());
        (outcome, (started.elapsed().as_micros() as u64).saturating_sub(self.link_micros.swap(0, Ordering::Relaxed)))
    }

    fn attachment(&self, index: usize) -> io::Result<&Attachment> {
        Ok(self.attachments.get(index).ok_or(ErrorKind::InvalidInput)?)
    }

    fn on_link<T>(&self, transfer: impl FnOnce() -> T) -> T {
        let (started, outcome) = (Instant::now(), transfer());
        self.link_micros.fetch_add(started.elapsed().as_micros() as u64, Ordering::Relaxed);
        outcome
    }

    fn next_chunk(&self, chunks: &Receiver<Vec<u8>>) -> io::Result<Vec<u8>> {
        while !self.cancelled() {
            match chunks.recv_timeout(Duration::from_millis(20)) {
                Ok(chunk) => return Ok(chunk),
                Err(RecvTimeoutError::Timeout) if !self.signals.is_orphan.load(Ordering::Relaxed) => {}
                Err(_) => break,
            }
        }
        Err(cancelled())
    }
}

/// Remembers a body, unless it is not what was announced: its source may have changed while it was read.
fn keep(attachment: &Attachment, body: Vec<u8>) -> Arc<[u8]> {
    let body = Arc::<[u8]>::from(body);
    if Algorithm::Sha1.of(&body) == attachment.sha1 {
        SENT.add(&attachment.sha1, &body);
    }
    body
}

/// Not `Interrupted`, which `write_all` would retry for ever.
fn cancelled() -> io::Error {
    io::Error::other("the task was cancelled")
}

impl Peer for InFlight<'_> {
    fn receive(&self, attachments: &[usize], sink: &mut dyn FnMut(usize, &[u8]) -> io::Result<()>) -> io::Result<()> {
        let wanted: Vec<_> = attachments.iter().filter(|index| !self.inline_bodies.contains_key(index)).collect();
        if wanted.is_empty() {
            return attachments.iter().try_for_each(|index| sink(*index, &self.inline_bodies[index]));
        }
        let mut slot = lock(&self.chunks);
        let chunks = slot.take().ok_or_else(|| io::Error::other("an earlier transfer failed"))?;
        self.output.send(FrameKind::Want, self.id, &serde_json::to_vec(&wanted)?)?;
        for &index in attachments {
            if let Some(body) = self.inline_bodies.get(&index) {
                sink(index, body)?;
                continue;
            }
            let attachment = self.attachment(index)?;
            let is_kept = attachment.size <= LARGEST_KEPT && !attachment.sha1.is_empty();
            let (mut left, mut whole) = (attachment.size, is_kept.then(Vec::new));
            while left > 0 {
                let chunk = self.on_link(|| self.next_chunk(&chunks))?;
                left = left.checked_sub(chunk.len() as u64).ok_or(ErrorKind::InvalidData)?;
                sink(index, &chunk)?;
                if let Some(whole) = &mut whole {
                    whole.extend_from_slice(&chunk);
                }
            }
            if let Some(whole) = whole {
                keep(attachment, whole);
            }
        }
        *slot = Some(chunks);
        Ok(())
    }

    fn can_receive(&self) -> bool {
        lock(&self.chunks).is_some()
    }

    fn send_data(&self, bytes: &[u8]) -> io::Result<()> {
        if self.cancelled() {
            return Err(cancelled());
        }
        self.on_link(|| {
            bytes.chunks(CHUNK_SIZE).try_for_each(|chunk| self.output.send(FrameKind::Data, self.id, chunk))
        })
    }

    fn output(&self, stderr: bool, chunk: &[u8]) {
        if self.envelope.as_ref().is_ok_and(|envelope| envelope.request.modules().any(|module| module.live_output)) {
            _ = self.output.send(FrameKind::Output, self.id, &[&[1 + u8::from(stderr)], chunk].concat());
        }
    }

    fn cancelled(&self) -> bool {
        self.signals.cancel.load(Ordering::Relaxed)
    }
}
