//! Keeps what the first pass has decompressed, so that the second need not do that again.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

/// A file without a name, on the file system that the members are bound for. It is an aid that may be given up at any time.
pub struct Spool {
    file: Option<File>,
    length: u64,
    limit: u64,
}

impl Spool {
    pub const NONE: Self = Self { file: None, length: 0, limit: 0 };

    /// It takes no more than a quarter of the free room.
    pub fn in_folder(folder: &Path) -> Self {
        let free = rustix::fs::statvfs(folder).map_or(0, |mount| mount.f_bavail.saturating_mul(mount.f_frsize));
        Self { file: open_nameless(folder), length: 0, limit: free / 4 }
    }

    /// The place of what `fill` has written, unless the spool has been given up.
    pub fn keep(&mut self, fill: impl FnOnce(&mut Self) -> io::Result<u64>) -> io::Result<Option<Range<u64>>> {
        let start = self.length;
        fill(self)?;
        Ok(self.file.as_ref().map(|_| start..self.length))
    }

    pub fn give_up(&mut self) {
        self.file = None;
    }

    pub fn is_whole(&self) -> bool {
        self.file.is_some()
    }

    pub fn read(&self, place: Range<u64>) -> io::Result<impl Read> {
        let mut file = self.file.as_ref().ok_or(io::ErrorKind::NotFound)?;
        file.seek(SeekFrom::Start(place.start))?;
        Ok(file.take(place.end - place.start))
    }
}

/// Never fails, since the content must be read through in any case.
impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.length += bytes.len() as u64;
        self.file.take_if(|file| self.length > self.limit || file.write_all(bytes).is_err());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(target_os = "linux")]
fn open_nameless(folder: &Path) -> Option<File> {
    use std::os::unix::fs::OpenOptionsExt;
    File::options().read(true).write(true).mode(0o600).custom_flags(libc::O_TMPFILE | libc::O_EXCL).open(folder).ok()
}

#[cfg(not(target_os = "linux"))]
fn open_nameless(_: &Path) -> Option<File> {
    None
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn it_gives_back_what_fits_and_is_given_up_beyond_that() {
        let mut spool = Spool { limit: 8, ..Spool::in_folder(&std::env::temp_dir()) };
        let mut keep = |text: &str| spool.keep(|spool| io::copy(&mut text.as_bytes(), spool)).unwrap();
        let [_, second] = [keep("tea"), keep("pot")];
        assert_eq!(io::read_to_string(spool.read(second.unwrap()).unwrap()).unwrap(), "pot");
        assert_eq!(spool.keep(|spool| io::copy(&mut &b"cup"[..], spool)).unwrap(), None);
        assert!(!spool.is_whole());
    }
}
