//! The `!vault` values that a render has decrypted, so that `to_yaml` and its like can write them encrypted again.

use base::value::Text;
use foldhash::HashMap;

use super::RENDER;

/// Each envelope, by the address of its plain text. The text is kept so that the address is not used again.
pub(super) type Ciphertexts = HashMap<usize, (Text, String)>;

pub fn remember_ciphertext(plain: &Text, envelope: &str) {
    RENDER.with_borrow_mut(|render| {
        if render.depth > 0 {
            render.ciphertexts.insert(plain.as_ptr().addr(), (plain.clone(), envelope.into()));
        }
    });
}

/// The envelope of the `!vault` value that this very string is.
pub fn ciphertext(plain: &Text) -> Option<String> {
    RENDER.with_borrow(|render| render.ciphertexts.get(&plain.as_ptr().addr()).map(|(_, envelope)| envelope.clone()))
}
