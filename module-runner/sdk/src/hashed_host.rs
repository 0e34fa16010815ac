//! Host names as known_hosts hides them: `|1|SALT|DIGEST`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};

pub const SALT_BYTES: usize = 20;

pub fn hash(name: &str, salt: &[u8]) -> String {
    // HMAC takes a key of any length.
    let digest = Hmac::<sha1::Sha1>::new_from_slice(salt).map(|mac| mac.chain_update(name).finalize().into_bytes());
    let digest = digest.map(|digest| BASE64_STANDARD.encode(digest)).unwrap_or_default();
    format!("|1|{}|{digest}", BASE64_STANDARD.encode(salt))
}

pub fn stands_for(hashed: &str, name: &str) -> bool {
    let salt = hashed.split('|').nth(2).and_then(|salt| BASE64_STANDARD.decode(salt).ok());
    salt.is_some_and(|salt| hash(name, &salt) == hashed)
}
