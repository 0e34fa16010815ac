//! The packs that this process has, in memory. Nothing gets in without having the hash that was offered.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use protocol::PackOffer;
use sdk::Peer;
use sdk::kept::Kept;
use sdk::system::own_files::write_whole;
use sdk::target::digest::Algorithm;

use crate::serve::lock;

static EXECUTABLES: Kept = Kept::up_to(usize::MAX);
/// The hashes of those that some request is asking for. Another that needs one waits, so that it travels once.
static ON_THEIR_WAY: Mutex<Vec<String>> = Mutex::new(Vec::new());

static RUNNER: OnceLock<File> = OnceLock::new();

/// Takes this runner's own executable, whose name may be gone by the time that a pack is unpacked with it.
pub fn remember_runner(file: &File) {
    _ = file.try_clone().map(|file| RUNNER.set(file));
}

fn read_runner() -> io::Result<Vec<u8>> {
    let file = RUNNER.get().ok_or_else(|| io::Error::other("the runner cannot read its own file"))?;
    let mut bytes = vec![0; file.metadata()?.len() as usize];
    file.read_exact_at(&mut bytes, 0).map(|()| bytes)
}

/// The pack's executable. If it is neither here nor cached, `peer` is asked for its attachment `index`.
pub fn obtain(offer: &PackOffer, index: usize, peer: &dyn Peer) -> io::Result<Arc<[u8]>> {
    loop {
        let mut on_their_way = lock(&ON_THEIR_WAY);
        if let Some(executable) = EXECUTABLES.get(&offer.sha256) {
            return Ok(executable);
        } else if !on_their_way.contains(&offer.sha256) {
            on_their_way.push(offer.sha256.clone());
            break;
        } else if peer.cancelled() {
            return Err(io::Error::other("the task was cancelled"));
        }
        drop(on_their_way);
        std::thread::sleep(Duration::from_millis(1));
    }
    let obtained = fetch(offer, index, peer);
    lock(&ON_THEIR_WAY).retain(|hash| *hash != offer.sha256);
    obtained
}

/// Keeps the bytes if they are the pack that was offered.
pub fn admit(offer: &PackOffer, executable: Vec<u8>) -> io::Result<Arc<[u8]>> {
    if Algorithm::Sha256.of(&executable) != offer.sha256 {
        let message = "it does not have the hash that the controller gave, so it was not run";
        return Err(io::Error::new(io::ErrorKind::InvalidData, message));
    }
    let executable = executable.into();
    EXECUTABLES.add(&offer.sha256, &executable);
    Ok(executable)
}

fn fetch(offer: &PackOffer, index: usize, peer: &dyn Peer) -> io::Result<Arc<[u8]>> {
    let cached = cache_file(offer);
    if let Some(executable) = cached.as_ref().and_then(|path| admit(offer, fs::read(path).ok()?).ok()) {
        return Ok(executable);
    }
    let mut bytes = Vec::with_capacity(offer.sent_size() as usize);
    peer.receive(&[index], &mut |_, chunk| bytes.write_all(chunk))?;
    if offer.packed_size.is_some() {
        // The hash tells of any damage.
        bytes = dense::unpack(&bytes, &read_runner()?, offer.size as usize).unwrap_or_default();
    }
    let executable = admit(offer, bytes)?;
    if let Some(path) = cached {
        // A full home costs the next run an upload, and no more.
        _ = write_whole(&path, &executable);
    }
    Ok(executable)
}

/// The bootstrap has checked the folders. Whatever is there that is not this user's own file is left alone.
fn cache_file(offer: &PackOffer) -> Option<PathBuf> {
    let home = std::env::var_os("HOME").filter(|_| offer.is_cached)?;
    let path = Path::new(&home).join(format!(".cache/errand/pack-{}", offer.sha256));
    let is_own = |found: fs::Metadata| {
        found.is_file() && found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o022 == 0
    };
    fs::symlink_metadata(&path).map_or(true, is_own).then_some(path)
}

#[cfg(test)]
mod tests {
    use protocol::Pack;
    use sdk::system::NoPeer;

    use super::*;

    #[test]
    fn only_the_bytes_that_were_offered_are_kept() {
        let sha256 = Algorithm::Sha256.of(b"right");
        let offer = PackOffer { pack: Pack::Http, sha256, size: 5, packed_size: None, is_cached: false, inline: false };
        assert!(admit(&offer, b"wrong".into()).unwrap_err().to_string().contains("was not run"));
        assert!(obtain(&offer, 0, &NoPeer).is_err());
        admit(&offer, b"right".into()).unwrap();
        assert_eq!(*obtain(&offer, 0, &NoPeer).unwrap(), *b"right");
    }
}
