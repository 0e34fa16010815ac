//! What Python has compiled from the files of modules, by each file's SHA-1.
//!
//! Compiling takes most of an interpreter's start, and a become user's runner seldom lasts. So it hands what is new to the
//! login user's runner, which gives that to the next runner of the same user.

use std::sync::{Arc, Mutex, PoisonError};

use sdk::kept::Kept;

static COMPILED: Kept = Kept::up_to(32 << 20);
/// The files that this runner's Pythons have compiled since it was last asked.
static NEW: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub fn get(sha1: &str) -> Option<Arc<[u8]>> {
    COMPILED.get(sha1)
}

pub(crate) fn add_new(sha1: &str, code: &[u8]) {
    COMPILED.add(sha1, &code.into());
    let mut new = NEW.lock().unwrap_or_else(PoisonError::into_inner);
    if !new.iter().any(|known| known == sha1) {
        new.push(sha1.into());
    }
}

/// Each as the payload of a `Bytecode` frame.
pub fn take_new() -> Vec<Vec<u8>> {
    let new = std::mem::take(&mut *NEW.lock().unwrap_or_else(PoisonError::into_inner));
    new.iter().filter_map(|sha1| Some([sha1.as_bytes(), &get(sha1)?].concat())).collect()
}

/// The SHA-1 and the code in such a payload.
pub fn parse(payload: &[u8]) -> Option<(&str, &[u8])> {
    let (sha1, code) = payload.split_at_checked(40)?;
    Some((str::from_utf8(sha1).ok()?, code))
}

/// Takes what the login user's runner has kept.
pub fn restore(payload: &[u8]) {
    if let Some((sha1, code)) = parse(payload) {
        COMPILED.add(sha1, &code.into());
    }
}
