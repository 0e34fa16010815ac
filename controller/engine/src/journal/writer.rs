//! Takes a run's records, and writes them out.
//!
//! A record is only noted at first, as bytes in memory. All that have been noted go to the disk together before a request leaves
//! that could change a host, after a change, and otherwise a few times a second. So tasks that stay on the controller cost next
//! to nothing, and a controller that is killed loses only results that it is harmless to get again.

use std::mem::take;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use base::diagnostic::{Diagnostic, Result, secrets, warn};
use base::value::Map;
use parking_lot::Mutex;

use super::encoding::{Encoder, Stored};
use super::file::JournalFile;
use super::history::{OPTIONS, RECORDS};
use super::record::Record;
use super::signature::Signature;
use super::token::Token;

const INTERVAL: Duration = Duration::from_millis(250);
/// A task's digest is made recursively, and its values may be nested deeply.
const STACK_SIZE: usize = 64 << 20;

pub struct Journal {
    pub token: Token,
    /// Tells this run from the earlier ones in the journal.
    pub run_number: u32,
    /// `None` once nothing more is written.
    noted: Mutex<Option<Encoder>>,
    /// `None` once it is gone. Whoever holds it is the only one that takes from `noted`, which keeps the chunks in order.
    file: Mutex<Option<JournalFile>>,
}

impl Journal {
    /// Adds a run with these options to the file. If that fails, the file is removed.
    pub(super) fn begin(mut file: JournalFile, token: Token, options: &Map) -> Result<Arc<Self>> {
        let mut encoder = Encoder::default();
        ((OPTIONS, now()), options.clone()).put(&mut encoder);
        if let Err(error) = file.append(&[&encoder.bytes]) {
            file.remove();
            return Err(error.into());
        }
        let (noted, file) = (Some(Encoder::default()).into(), Some(file).into());
        let journal = Arc::new(Self { token, run_number: fastrand::u32(..), noted, file });
        let (weak, stack_size) = (Arc::downgrade(&journal), STACK_SIZE.min(base::stack::size()));
        // Without this thread, the records still go out whenever they have to.
        _ = std::thread::Builder::new().stack_size(stack_size).spawn(move || write_regularly(&weak));
        Ok(journal)
    }

    /// These reach the disk together.
    pub fn note(&self, records: impl IntoIterator<Item = Record>) {
        if let Some(encoder) = &mut *self.noted.lock() {
            records.into_iter().for_each(|record| record.put(encoder));
        }
    }

    /// Returns when all that has been noted would outlive this process.
    pub fn write(&self) {
        let mut slot = self.file.lock();
        let Some(file) = &mut *slot else { return };
        if let Err(error) = self.write_to(file) {
            let warning = unwritable(error.into(), file.folder());
            // Resuming from a journal with a gap would run finished tasks again.
            slot.take().into_iter().for_each(JournalFile::remove);
            *self.noted.lock() = None;
            drop(slot);
            warn(warning);
        }
    }

    fn write_to(&self, file: &mut JournalFile) -> std::io::Result<()> {
        let (records, new_tasks) = match &mut *self.noted.lock() {
            Some(noted) if noted.is_out_of_memory => return Err(std::io::ErrorKind::OutOfMemory.into()),
            Some(noted) if !noted.bytes.is_empty() => (take(&mut noted.bytes), take(&mut noted.new_tasks)),
            _ => return Ok(()),
        };
        // What goes before the records and between them, and where each such piece ends.
        let (mut inserted, mut ends) = (Encoder::default(), Vec::new());
        (RECORDS, now()).put(&mut inserted);
        for (text, part) in secrets::take_listed() {
            Record::Secret(text, part.map(|part| (part.start, part.end))).put(&mut inserted);
        }
        for (place, task) in new_tasks {
            ends.push((inserted.bytes.len(), place));
            Signature::of(&task).put(&mut inserted);
        }
        ends.push((inserted.bytes.len(), records.len()));
        if inserted.is_out_of_memory {
            return Err(std::io::ErrorKind::OutOfMemory.into());
        }
        let (mut pieces, mut start) = (Vec::new(), (0, 0));
        for end in ends {
            pieces.extend([&inserted.bytes[start.0..end.0], &records[start.1..end.1]]);
            start = end;
        }
        file.append(&pieces)
    }

    /// For a run that ends early. Says whether it can be resumed.
    pub fn keep(&self) -> bool {
        self.write();
        self.file.lock().as_ref().map(|file| _ = file.sync()).is_some()
    }

    pub fn remove(&self) {
        if let Some(file) = self.file.lock().take() {
            file.remove();
        }
    }
}

fn write_regularly(journal: &Weak<Journal>) {
    loop {
        std::thread::sleep(INTERVAL);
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
