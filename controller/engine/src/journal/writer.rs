//! Takes a run's records, and writes them out.
//!
//! A record is only noted at first. All that have been noted go to the disk together before a request leaves that could
//! change a host, after a change, and otherwise a few times a second. So tasks that stay on the controller cost next to
//! nothing, and a controller that is killed loses only results that it is harmless to get again.

use std::sync::{Arc, OnceLock, Weak};
use std::thread::Thread;
use std::time::{Duration, SystemTime};

use base::diagnostic::{Diagnostic, Result, secrets, warn};
use base::value::Map;
use parking_lot::Mutex;

use super::encoding::{Encoder, Stored};
use super::file::{JournalFile, KEPT_ROOM};
use super::history::{OPTIONS, RECORDS};
use super::record::Record;
use super::token::Token;

const INTERVAL: Duration = Duration::from_millis(100);
/// So many records are written before that, as their memory is quicker to use again than new memory is to get.
const MANY: usize = 200;
/// Values are written recursively, and may be nested deeply.
const STACK_SIZE: usize = 64 << 20;

pub struct Journal {
    pub token: Token,
    /// Tells this run from the earlier ones in the journal.
    pub run_number: u32,
    noted: Mutex<Vec<Record>>,
    /// `None` once the file is gone.
    output: Mutex<Option<Output>>,
    writer: OnceLock<Thread>,
}

struct Output {
    file: JournalFile,
    encoder: Encoder,
    /// Takes turns with `noted`, so that neither has to grow again.
    spare: Vec<Record>,
}

impl Journal {
    /// Adds a run with these options to the file. If that fails, the file is removed.
    pub(super) fn begin(mut file: JournalFile, token: Token, options: &Map) -> Result<Arc<Self>> {
        let mut encoder = Encoder::default();
        ((OPTIONS, now()), options.clone()).put(&mut encoder);
        if let Err(error) = file.append(&encoder.bytes) {
            file.remove();
            return Err(error.into());
        }
        let output = Mutex::new(Some(Output { file, encoder: Encoder::default(), spare: Vec::new() }));
        let (run_number, writer) = (fastrand::u32(..), OnceLock::new());
        let journal = Arc::new(Self { token, run_number, noted: Mutex::default(), output, writer });
        let weak = Arc::downgrade(&journal);
        // Without this thread, the records still go out whenever they have to.
        if let Ok(writer) = std::thread::Builder::new()
            .stack_size(STACK_SIZE.min(base::stack::size()))
            .spawn(move || write_regularly(&weak))
        {
            _ = journal.writer.set(writer.thread().clone());
        }
        Ok(journal)
    }

    /// These reach the disk together.
    pub fn note(&self, records: impl IntoIterator<Item = Record>) {
        let mut noted = self.noted.lock();
        noted.extend(records);
        if noted.len() >= MANY {
            self.writer.get().into_iter().for_each(Thread::unpark);
        }
    }

    /// Returns when all that has been noted would outlive this process.
    pub fn write(&self) {
        let mut slot = self.output.lock();
        let Some(Output { file, encoder, spare }) = &mut *slot else { return self.noted.lock().clear() };
        std::mem::swap(spare, &mut self.noted.lock());
        if spare.is_empty() {
            return;
        }
        (RECORDS, now()).put(encoder);
        for (text, part) in secrets::take_listed() {
            Record::Secret(text, part.map(|part| (part.start, part.end))).put(encoder);
        }
        spare.drain(..).for_each(|record| record.put(encoder));
        let written = match encoder.is_out_of_memory {
            true => Err(std::io::ErrorKind::OutOfMemory.into()),
            false => file.append(&encoder.bytes),
        };
        encoder.bytes.clear();
        encoder.bytes.shrink_to(KEPT_ROOM);
        if let Err(error) = written {
            let warning = unwritable(error.into(), file.folder());
            // Resuming from a journal with a gap would run finished tasks again.
            slot.take().into_iter().for_each(|output| output.file.remove());
            drop(slot);
            warn(warning);
        }
    }

    /// For a run that ends early. Says whether it can be resumed.
    pub fn keep(&self) -> bool {
        self.write();
        self.output.lock().as_ref().map(|output| _ = output.file.sync()).is_some()
    }

    pub fn remove(&self) {
        if let Some(output) = self.output.lock().take() {
            output.file.remove();
        }
    }
}

fn write_regularly(journal: &Weak<Journal>) {
    loop {
        std::thread::park_timeout(INTERVAL);
        let Some(journal) = journal.upgrade() else { return };
        journal.write();
    }
}

pub(super) fn unwritable(error: Diagnostic, folder: &std::path::Path) -> Diagnostic {
    error
        .context(format!("This run cannot be resumed, since its journal in {} cannot be written", folder.display()))
        .hint("Set ANSIBLE_HOME to a folder with room, or ERRAND_JOURNAL=false to keep none.")
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros() as u64)
}
