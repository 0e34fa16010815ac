//! The vault's file format, versions 1.1 and 1.2: AES-256-CTR with HMAC-SHA-256, keys by PBKDF2.

use aes::cipher::{KeyIvInit, StreamCipher};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::config::decode;
use crate::diagnostic::{Diagnostic, Result};

pub const MAGIC: &str = "$ANSIBLE_VAULT";
const ROUNDS: u32 = 10_000;
const BLOCK: usize = 16;
const LINE_WIDTH: usize = 80;

pub struct VaultEnvelope {
    /// The label of the password that it was written with.
    pub id: Option<String>,
    pub salt: Vec<u8>,
    mac: Vec<u8>,
    ciphertext: Vec<u8>,
}

/// The cipher's key, the HMAC's key, and the counter.
pub type Material = [u8; 80];

pub fn derive(password: &[u8], salt: &[u8]) -> Material {
    pbkdf2::pbkdf2_hmac_array::<Sha256, 80>(password, salt, ROUNDS)
}

struct Keys {
    cipher: ctr::Ctr128BE<aes::Aes256>,
    mac: Hmac<Sha256>,
}

impl Keys {
    fn new(material: &Material) -> Self {
        // HMAC pads a short key with zeros to its block size.
        let mut mac_key = [0; 64];
        mac_key[..32].copy_from_slice(&material[32..64]);
        Self {
            cipher: ctr::Ctr128BE::new(material[..32].into(), material[64..].into()),
            mac: KeyInit::new(&mac_key.into()),
        }
    }
}

impl VaultEnvelope {
    pub fn parse(text: &[u8]) -> Result<Self> {
        let damaged = |why: &str| Diagnostic::new(why).hint("Restore the encrypted text from an intact copy.");
        let text =
            decode(text).checked("".as_ref()).map_err(|_| damaged("Vault format error: the text is not ASCII."))?;
        let text = text.trim_start();
        let (header, body) = text.split_once(['\n', '\r']).unwrap_or((text, ""));
        let id = match header.split(';').map(str::trim).collect::<Vec<_>>()[..] {
            [MAGIC, "1.1" | "1.2", "AES256"] => None,
            [MAGIC, "1.1" | "1.2", "AES256", id, ..] => Some(id.to_owned()),
            [MAGIC, "1.1" | "1.2", cipher, ..] => {
                return Err(damaged(&format!("Cipher '{cipher}' could not be found.")));
            }
            [MAGIC, ..] => return Err(damaged("Vault envelope format error: only versions 1.1 and 1.2 can be read.")),
            _ => return Err(Diagnostic::new("Input is not vault encrypted data.")),
        };
        let unhex = |digits: &[u8]| {
            // The crate would pass over a prefix.
            let bytes = const_hex::decode(digits).ok().filter(|bytes| 2 * bytes.len() == digits.len());
            bytes.ok_or_else(|| {
                damaged(if digits.len() % 2 == 1 {
                    "Vault format unhexlify error: Odd-length string"
                } else {
                    "Vault format unhexlify error: Non-hexadecimal digit found"
                })
            })
        };
        let digits: String = body.lines().map(str::trim).collect();
        let body =
            unhex(digits.as_bytes()).or_else(|_| unhex(digits.split_whitespace().collect::<String>().as_bytes()))?;
        match body.splitn(3, |byte| *byte == b'\n').collect::<Vec<_>>()[..] {
            [salt, mac, rest] => Ok(Self { id, salt: unhex(salt)?, mac: unhex(mac)?, ciphertext: unhex(rest)? }),
            _ => Err(damaged("Vault vaulttext format error: the body is cut short.")),
        }
    }

    /// `None` if the password is wrong or the content was altered.
    pub fn open(&self, material: &Material) -> Option<Vec<u8>> {
        let mut keys = Keys::new(material);
        keys.mac.chain_update(&self.ciphertext).verify_slice(&self.mac).ok()?;
        let mut plain = self.ciphertext.clone();
        keys.cipher.apply_keystream(&mut plain);
        plain.truncate(plain.len().checked_sub(usize::from(*plain.last()?))?);
        Some(plain)
    }
}

/// With an `id` other than `default` the format is 1.2. The salt is random unless given.
pub fn encrypt(plain: &[u8], password: &[u8], id: Option<&str>, salt: Option<&[u8]>) -> Result<String> {
    if let Some(id) = id.filter(|id| !id.is_ascii() || id.contains(|c: char| c == ';' || c.is_control())) {
        return Err(Diagnostic::new(format!("A vault's header cannot hold the label {id:?}."))
            .hint("Choose a label of ASCII characters, without ';'."));
    }
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(|error| Diagnostic::new(format!("No random salt is to be had: {error}")))?;
    let salt = salt.unwrap_or(&random);
    let mut keys = Keys::new(&derive(password, salt));
    let padding = BLOCK - plain.len() % BLOCK;
    let mut ciphertext = [plain, &[padding as u8; BLOCK][..padding]].concat();
    keys.cipher.apply_keystream(&mut ciphertext);
    let mac = keys.mac.chain_update(&ciphertext).finalize().into_bytes();
    let body = const_hex::encode([salt, &mac, &ciphertext].map(const_hex::encode).join("\n"));
    let mut text = match id.filter(|id| !id.is_empty() && *id != "default") {
        Some(id) => format!("{MAGIC};1.2;AES256;{id}\n"),
        None => format!("{MAGIC};1.1;AES256\n"),
    };
    text.reserve(body.len() + body.len() / LINE_WIDTH + 1);
    for start in (0..body.len()).step_by(LINE_WIDTH) {
        text.push_str(&body[start..body.len().min(start + LINE_WIDTH)]);
        text.push('\n');
    }
    Ok(text)
}

pub fn label_of(envelope: &[u8]) -> Option<String> {
    VaultEnvelope::parse(envelope).ok()?.id
}

pub fn decrypt_with(envelope: &[u8], password: &[u8]) -> Result<Vec<u8>> {
    let envelope = VaultEnvelope::parse(envelope)?;
    envelope.open(&derive(password, &envelope.salt)).ok_or_else(super::no_password_fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_right_password_opens_an_intact_envelope() {
        let text = encrypt(b"sixteen bytes ok", b"jam", Some("live"), None).unwrap();
        assert!(text.starts_with("$ANSIBLE_VAULT;1.2;AES256;live\n"));
        assert_eq!(decrypt_with(text.replace('\n', "\r\n").as_bytes(), b"jam").unwrap(), b"sixteen bytes ok");
        assert!(decrypt_with(text.as_bytes(), b"ham").unwrap_err().to_string().contains("Decryption failed"));
        let error_without =
            |count: usize| decrypt_with(&text.as_bytes()[..text.len() - count], b"jam").unwrap_err().to_string();
        // Losing a whole byte of ciphertext leaves a well-formed body, which only the HMAC refuses.
        assert!(error_without(5).contains("Decryption failed"));
        assert!(error_without(2).contains("unhexlify error: Odd-length string"));
    }
}
