//! The journal of a playbook run, from which `--resume` carries it on.
//!
//! One file holds a run and every resumption of it, so a token stays the same, and an old one cannot lead to an old state.
//! This module knows the file and its records. `executor/resume` decides what is recorded and what is done with it.

mod encoding;
mod file;
mod history;
mod progress;
mod record;
mod rewinding;
mod signature;
mod token;
mod writer;

use std::sync::Arc;

use base::diagnostic::{Result, warn};
use base::value::Map;
use base::vault::Vault;
pub use file::Folder;
use file::JournalFile;
pub use history::{History, PlayHistory};
pub use progress::{Entry, FinishedItem, Progress, Unfinished};
pub use record::{
    HostRecord, Input, ItemRecord, ListRecord, Outcome, PlayName, Position, Record, RecordedInclusion, RecordedTask,
    SentRequest, TaskRecord,
};
pub use signature::{Kind, Signature, digest_of};
pub use token::Token;
pub use writer::Journal;

/// A journal for a new run. `None`, and a warning, if it cannot be written.
pub fn create(folder: &Folder, options: &Map) -> Option<Arc<Journal>> {
    let begin = |token| Journal::begin(JournalFile::create(folder, &token)?, token, options);
    Token::random().and_then(begin).map_err(|error| warn(writer::unwritable(error, &folder.path))).ok()
}

/// The journal of an earlier run. No other process can resume it while this is held.
pub struct Earlier {
    pub token: Token,
    /// What the latest run in it was begun with.
    pub options: Map,
    file: JournalFile,
    chunks: Vec<Vec<u8>>,
}

impl Earlier {
    pub fn open(folder: &Folder, token: Token) -> Result<Self> {
        let (file, chunks) = JournalFile::open(folder, &token)?;
        let options = history::options(&chunks).ok_or_else(|| file.damaged())?;
        Ok(Self { token, options, file, chunks })
    }

    pub fn take_history(&mut self, vault: &Vault) -> Result<History> {
        History::read(&std::mem::take(&mut self.chunks), vault).ok_or_else(|| self.file.damaged())
    }

    /// Goes on writing it. `None`, and a warning, if that is not possible.
    pub fn continue_with(self, options: &Map) -> Option<Arc<Journal>> {
        let folder = self.file.folder().to_owned();
        Journal::begin(self.file, self.token, options).map_err(|error| warn(writer::unwritable(error, &folder))).ok()
    }
}
