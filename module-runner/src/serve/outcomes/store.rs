//! The files that hold outcomes: one for each runner and inventory host, in a folder that exists only while they do.
//!
//! A file is a nonce, its content under AES-CTR, and an HMAC of both. The runner has those two anyway. The keys and the
//! file's name come from the receipt's key, which is never stored.

use std::fs::{DirBuilder, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::Duration;

use aes::cipher::{KeyIvInit, StreamCipher};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const FOLDER: &str = ".errand-outcomes";
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// It goes into the keys, so a file in another format is not found.
const FORMAT: &str = "outcomes 1";

#[derive(Serialize, Deserialize)]
pub struct Kept {
    pub number: u64,
    pub step: u32,
    pub module: String,
    /// A `Reply` as JSON. Empty if the request has begun, and its outcome is not known.
    pub reply: String,
}

fn derive(key: &str, purpose: &str) -> [u8; 16] {
    let digest = Sha256::digest([FORMAT, purpose, key].join(" "));
    std::array::from_fn(|index| digest[index])
}

fn prefix(key: &str) -> String {
    format!("{:032x}.", u128::from_le_bytes(derive(key, "name")))
}

fn folder() -> Option<PathBuf> {
    Some(PathBuf::from(std::env::var_os("HOME").filter(|home| !home.is_empty())?).join(FOLDER))
}

fn apply_cipher(key: &str, nonce: &[u8; 16], bytes: &mut [u8]) {
    ctr::Ctr128BE::<aes::Aes128>::new(&derive(key, "cipher").into(), nonce.into()).apply_keystream(bytes);
}

fn mac(key: &str, bytes: &[u8]) -> Option<Hmac<Sha256>> {
    Some(Hmac::new_from_slice(&derive(key, "mac")).ok()?.chain_update(bytes))
}

/// The files for this key. Expired ones, whoever's they are, are removed on the way.
fn files(key: &str) -> Vec<PathBuf> {
    let Some(folder) = folder() else { return Vec::new() };
    let Ok(entries) = folder.read_dir() else { return Vec::new() };
    let mut own = Vec::new();
    for entry in entries.flatten() {
        let age = entry.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > LIFETIME) {
            _ = std::fs::remove_file(entry.path()).and_then(|()| std::fs::remove_dir(&folder));
        } else if entry.file_name().to_string_lossy().starts_with(&prefix(key)) {
            own.push(entry.path());
        }
    }
    own
}

/// `None` if no runner has left any, or one that it has left cannot be read.
pub fn read(key: &str) -> Option<Vec<Kept>> {
    let open = |path: PathBuf| -> Option<Vec<Kept>> {
        let mut content = std::fs::read(path).ok()?;
        let (signed, tag) = content.split_last_chunk_mut::<32>()?;
        mac(key, signed)?.verify_slice(tag).ok()?;
        let (nonce, body) = signed.split_first_chunk_mut()?;
        apply_cipher(key, nonce, body);
        serde_json::from_slice(body).ok()
    };
    let mut all: Vec<Kept> =
        files(key).into_iter().map(open).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
    // A request that was cut off once may have been finished by the next runner.
    all.sort_by_key(|kept| kept.reply.is_empty());
    (!all.is_empty()).then_some(all)
}

pub fn write(key: &str, kept: &[Kept]) -> io::Result<()> {
    let mut nonce = [0; 16];
    std::fs::File::open("/dev/urandom")?.read_exact(&mut nonce)?;
    let mut body = serde_json::to_vec(kept)?;
    apply_cipher(key, &nonce, &mut body);
    let mut content = [&nonce[..], &body].concat();
    content.extend(mac(key, &content).ok_or(io::ErrorKind::InvalidInput)?.finalize().into_bytes());
    let folder = folder().ok_or(io::ErrorKind::NotFound)?;
    _ = DirBuilder::new().mode(0o700).create(&folder);
    let path = folder.join(format!("{}{:x}", prefix(key), fastrand::u32(..)));
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(&content).and_then(|()| file.sync_data())
}

pub fn remove(key: &str) {
    for path in files(key) {
        _ = std::fs::remove_file(&path).map(|()| path.parent().map(std::fs::remove_dir));
    }
}
