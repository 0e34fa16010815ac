//! Where a user's records lie, and adding to one.
//!
//! Each run has a folder in the user's store. Only that user can write there, and only that user acts on what is there.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use protocol::undo::Recording;

pub use super::format::IN_HOME;
use super::format::{Line, VERSION};
use super::node::Copies;
use crate::System;
use crate::system::own_files::keeps_others_out;
use crate::system::{Change, Native};

/// Followed by the uid, it is the store of a user without a home that is fit for one.
pub const SHARED_PREFIX: &str = "/var/tmp/errand-undo-";
/// A service's home tends to be its data, or even what it serves.
const FIRST_PERSON: u32 = 1000;

pub const LOG: &str = "log";
pub const COPIES: &str = "copies";
/// Starts the names of [snapshots](snapshot_files). One is locked while its program has to be waited for.
pub const BEFORE: &str = "before";
/// It exists once the record holds something to take back.
const CHANGED: &str = "changed";
/// It exists once the run has begun to be taken back, and says why.
pub const CLOSED: &str = "closed";
/// It exists while a guard may need the record.
pub const GUARD: &str = "guard";
/// It exists once a guard has begun to take the run back, and then has the outcome.
pub const ROLLED_BACK: &str = "rolled-back";

const EARLIER_RUNS: usize = 10;
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

pub fn own_uid() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Where this user's store may be. A run may have opened the home to others since, which is then to be taken back too.
pub fn places() -> Vec<PathBuf> {
    let home = if own_uid() == 0 { Some("/root".into()) } else { std::env::var_os("HOME") };
    let mut places = places_to_make();
    let in_home = home.and_then(|home| fs::canonicalize(home).ok()).map(|home| home.join(IN_HOME));
    places.extend(in_home.filter(|store| !places.contains(store)));
    places
}

/// Best first.
fn places_to_make() -> Vec<PathBuf> {
    let (uid, mut places) = (own_uid(), Vec::new());
    for home in [std::env::var_os("HOME").unwrap_or_default(), "/root".into()] {
        if let Ok(home) = fs::canonicalize(home)
            && (uid == 0 || uid >= FIRST_PERSON)
            && fs::metadata(&home).is_ok_and(|found| found.uid() == uid && found.mode() & 0o022 == 0)
            && keeps_others_out(&home)
        {
            places.push(home.join(IN_HOME));
            break;
        }
    }
    places.push(format!("{SHARED_PREFIX}{uid}").into());
    places
}

/// Whether it is a folder that nobody else can have written to.
pub fn is_trusted(folder: &Path) -> bool {
    fs::symlink_metadata(folder).is_ok_and(|it| it.is_dir() && it.uid() == own_uid() && it.mode() & 0o022 == 0)
}

/// The folder of a run that this user has a record of.
pub fn find(run: &str) -> Option<PathBuf> {
    places().into_iter().filter(|store| is_trusted(store)).map(|store| store.join(run)).find(|it| is_trusted(it))
}

fn make_private(folder: &Path) -> io::Result<()> {
    let made = DirBuilder::new().mode(0o700).create(folder);
    if is_trusted(folder) { Native.change(folder, Change::Mode(0o700)) } else { made }
}

pub fn find_or_make(run: &str) -> io::Result<PathBuf> {
    if let Some(folder) = find(run) {
        return Ok(folder);
    }
    let mut made = Err(io::ErrorKind::NotFound.into());
    for store in places_to_make() {
        made = make_private(&store).and_then(|()| {
            expire(&store, EARLIER_RUNS);
            make_private(&store.join(run)).map(|()| store.join(run))
        });
        if made.is_ok() {
            break;
        }
    }
    made
}

/// Removes the records that are too old, and all but the newest `kept`.
pub fn expire(store: &Path, kept: usize) {
    let runs = Native.list(store).unwrap_or_default();
    for run in &runs {
        let folder = store.join(run);
        let written = fs::metadata(folder.join(LOG)).and_then(|log| log.modified());
        let is_surplus = runs.iter().filter(|other| *other > run).count() >= kept && !folder.join(GUARD).exists();
        if is_surplus || written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LIFETIME)) {
            _ = fs::remove_dir_all(folder);
        }
    }
}

/// Also removes the store, if that was its last record.
pub fn remove(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder)?;
    _ = folder.parent().map(fs::remove_dir);
    Ok(())
}

/// Removes the run's record if it holds nothing to take back. Gives whether there is none now.
pub fn discard(run: &str) -> bool {
    find(run).is_none_or(|folder| !folder.join(CHANGED).exists() && remove(&folder).is_ok())
}

pub fn open_private(path: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(path)
}

/// A record that is open for adding. Others who want it wait until this is dropped.
pub struct OpenRecord {
    pub folder: PathBuf,
    pub copies: Copies,
    log: File,
    /// The copies' room when it was opened, which tells whether any have been added.
    first_room: u64,
    /// Whether it must be on the disk before each change, so that a guard finds it after a loss of power.
    pub(super) is_durable: bool,
}

impl OpenRecord {
    pub fn lock(folder: &Path, recording: &Recording) -> io::Result<Self> {
        let log = open_private(&folder.join(LOG))?;
        log.lock()?;
        let (file, length) = (open_private(&folder.join(COPIES))?, log.metadata()?.len());
        let copies = Copies { room: recording.limit.saturating_sub(file.metadata()?.len() + length), file };
        let mut record =
            Self { folder: folder.into(), first_room: copies.room, copies, log, is_durable: recording.round > 0 };
        if length == 0 {
            record.add(&Line::Run { version: VERSION, playbook: recording.playbook.clone() })?;
            for folder in folder.ancestors().take(3) {
                record.sync(&File::open(folder)?)?;
            }
        }
        Ok(record)
    }

    pub fn require_open(&self) -> io::Result<()> {
        fs::read_to_string(self.folder.join(CLOSED)).map_or(Ok(()), |reason| Err(io::Error::other(reason)))
    }

    pub fn note_change(&self) -> io::Result<()> {
        open_private(&self.folder.join(CHANGED)).map(drop)
    }

    pub fn sync(&self, file: &File) -> io::Result<()> {
        if self.is_durable { file.sync_all() } else { Ok(()) }
    }

    /// Gives the line's offset.
    pub fn add(&mut self, line: &Line) -> io::Result<u64> {
        // The break comes first, so that a line which was cut short cannot spoil the next.
        let bytes = [b"\n", &serde_json::to_vec(line)?[..]].concat();
        // What has happened is noted whatever the limit.
        if matches!(line, Line::Step(_)) {
            self.copies.require_room(bytes.len() as u64)?;
        }
        let offset = self.log.metadata()?.len() + 1;
        if self.copies.room != self.first_room {
            self.sync(&self.copies.file)?;
        }
        self.log.write_all(&bytes)?;
        self.sync(&self.log).map(|()| offset)
    }
}

/// The list of what a program's trees held before it ran, and the copies of their files.
pub fn snapshot_files(folder: &Path, time: u64) -> [PathBuf; 2] {
    [BEFORE, COPIES].map(|kind| folder.join(format!("{kind}-{time}")))
}
