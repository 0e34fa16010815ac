//! Checksums.

use std::io::{self, Write};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use sha2::digest::DynDigest;

crate::choices! {
    Algorithm { Md5 = "md5", Sha1 = "sha1", Sha224 = "sha224", Sha256 = "sha256", Sha384 = "sha384", Sha512 = "sha512" }
}

pub struct Hasher(Box<dyn DynDigest + Send>);

impl Hasher {
    pub fn new(algorithm: Algorithm) -> Self {
        Self(match algorithm {
            Algorithm::Md5 => Box::<md5::Md5>::default(),
            Algorithm::Sha1 => Box::<sha1::Sha1>::default(),
            Algorithm::Sha224 => Box::<sha2::Sha224>::default(),
            Algorithm::Sha256 => Box::<sha2::Sha256>::default(),
            Algorithm::Sha384 => Box::<sha2::Sha384>::default(),
            Algorithm::Sha512 => Box::<sha2::Sha512>::default(),
        })
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// In lower-case hex.
    pub fn finish(self) -> String {
        hex::encode(self.0.finalize())
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A [`Hasher`] that moves to a thread of its own once the content turns out to be large. MD5 is slower than a disk or a
/// local network, and would otherwise add its time to theirs.
pub struct ParallelHasher {
    hasher: Arc<Mutex<Hasher>>,
    length: usize,
    worker: Option<(SyncSender<Vec<u8>>, JoinHandle<()>)>,
}

impl ParallelHasher {
    const LARGE: usize = 1 << 20;

    pub fn new(algorithm: Algorithm) -> Self {
        Self { hasher: Arc::new(Hasher::new(algorithm).into()), length: 0, worker: None }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        let add =
            |hasher: &Mutex<Hasher>, bytes: &[u8]| hasher.lock().unwrap_or_else(PoisonError::into_inner).update(bytes);
        self.length = self.length.saturating_add(bytes.len());
        if self.length > Self::LARGE && self.worker.is_none() {
            let ((sender, chunks), hasher) = (mpsc::sync_channel::<Vec<u8>>(4), self.hasher.clone());
            let thread =
                std::thread::Builder::new().spawn(move || chunks.iter().for_each(|chunk| add(&hasher, &chunk)));
            self.worker = thread.ok().map(|thread| (sender, thread));
        }
        match &self.worker {
            Some((sender, _)) => _ = sender.send(bytes.into()),
            None => add(&self.hasher, bytes),
        }
    }

    /// In lower-case hex.
    pub fn finish(self) -> String {
        if let Some((sender, thread)) = self.worker {
            drop(sender);
            _ = thread.join();
        }
        hex::encode(self.hasher.lock().unwrap_or_else(PoisonError::into_inner).0.finalize_reset())
    }
}

/// The two checksums that results have, from one reading.
pub struct Sha1AndMd5(Hasher, ParallelHasher);

impl Default for Sha1AndMd5 {
    fn default() -> Self {
        Self(Hasher::new(Algorithm::Sha1), ParallelHasher::new(Algorithm::Md5))
    }
}

impl Sha1AndMd5 {
    pub fn finish(self) -> [String; 2] {
        [self.0.finish(), self.1.finish()]
    }
}

impl Write for Sha1AndMd5 {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.update(bytes);
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Algorithm {
    pub fn of(self, bytes: &[u8]) -> String {
        let mut hasher = Hasher::new(self);
        hasher.update(bytes);
        hasher.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_move_to_a_thread_changes_no_checksum() {
        let content = Vec::from_iter((0..ParallelHasher::LARGE + 200_000).map(|index| (index % 251) as u8));
        let mut both = Sha1AndMd5::default();
        content.chunks(30_000).for_each(|chunk| both.write_all(chunk).unwrap());
        assert_eq!(both.finish(), [Algorithm::Sha1, Algorithm::Md5].map(|algorithm| algorithm.of(&content)));
    }
}
