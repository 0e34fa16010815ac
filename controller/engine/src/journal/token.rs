//! The secret that names a journal and opens it. It is printed, and never stored.

use std::fmt;
use std::str::FromStr;

use base::diagnostic::{Diagnostic, Result};
use sha2::{Digest, Sha256};

#[derive(Clone, Copy)]
pub struct Token([u8; 16]);

impl Token {
    pub fn random() -> Result<Self> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| Diagnostic::new(error.to_string()))?;
        Ok(Self(secret))
    }

    /// A value for one purpose, which tells nothing about the token or about those for other purposes.
    pub fn derive(&self, purpose: &str) -> [u8; 32] {
        Sha256::new().chain_update(self.0).chain_update(purpose).finalize().into()
    }
}

impl fmt::Display for Token {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&hex::encode(self.0))
    }
}

impl FromStr for Token {
    type Err = Diagnostic;

    /// The error does not quote the text, which may be a token with one mistake in it.
    fn from_str(text: &str) -> Result<Self> {
        let mut secret = [0; 16];
        hex::decode_to_slice(text.trim(), &mut secret).map_err(|_| {
            Diagnostic::new("That is not a token for resuming.")
                .hint("A run that stops early prints one on standard error: 32 hexadecimal digits.")
        })?;
        Ok(Self(secret))
    }
}
