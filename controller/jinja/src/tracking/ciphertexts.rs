//! The `!vault` values that have been decrypted, so that `to_yaml` and its like can write them encrypted again.
//!
//! A string that is only passed on keeps its address, also through `set_fact`. So this outlives a render.

use std::collections::BTreeMap;

use base::value::{Text, Value};
use parking_lot::RwLock;

/// Each envelope, by the address of its plain text. The text is kept so that the address is not used again.
static CIPHERTEXTS: RwLock<BTreeMap<usize, (Text, String)>> = RwLock::new(BTreeMap::new());

pub fn remember_ciphertext(plain: &Text, envelope: &str) {
    CIPHERTEXTS.write().entry(plain.as_ptr().addr()).or_insert_with(|| (plain.clone(), envelope.into()));
}

/// The envelope of the `!vault` value that this very string is.
pub fn ciphertext(plain: &Text) -> Option<String> {
    CIPHERTEXTS.read().get(&plain.as_ptr().addr()).map(|(_, envelope)| envelope.clone())
}

/// The same for any value, also one that the run has no password for.
pub fn ciphertext_of(value: &Value) -> Option<String> {
    match value {
        Value::Undefined(error) => error.ciphertext().map(String::from),
        _ => ciphertext(value.as_text()?),
    }
}
