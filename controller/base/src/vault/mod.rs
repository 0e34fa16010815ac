//! Encrypted files and values.
//!
//! A `Vault` holds the run's passwords. Whole files are decrypted as they are read, and inline `!vault` values only
//! when they are used. The plain text is registered as a secret, so that output can hide it.

mod editor;
mod envelope;
mod inline_text;
mod password;
mod rewrite;

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, OnceLock};

pub use editor::Editor;
use envelope::{Material, VaultEnvelope};
pub use envelope::{decrypt_with, encrypt, label_of};
pub use inline_text::as_yaml;
use parking_lot::Mutex;
pub use password::{ASK, Password, PasswordPurpose, ask, is_script, read_password_file};
pub use rewrite::{Rewrite, RewriteMode};

use crate::config::Config;
use crate::config::settings::base::{DEFAULT_VAULT_ID_MATCH, DEFAULT_VAULT_IDENTITY};
use crate::diagnostic::{Context, Diagnostic, Origin, Result, secrets};
use crate::value::{Text, Value, VaultedValue};

/// Envelopes up to this size are decrypted once.
const REMEMBERED_SIZE: usize = 1 << 20;

/// The passwords of this run.
#[derive(Clone, Debug, Default)]
pub struct Vault(Arc<VaultState>);

#[derive(Default)]
struct VaultState {
    passwords: Vec<Password>,
    match_ids: bool,
    opened: Mutex<HashMap<Vec<u8>, Vec<u8>>>,
    /// By password and salt. With `vault_encrypt_salt`, all envelopes have the same.
    derived: Mutex<HashMap<[Vec<u8>; 2], Material>>,
    /// The `!vault` values that were met. A file may be read again for each host.
    inline: Mutex<HashSet<String>>,
}

impl std::fmt::Debug for VaultState {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.passwords.fmt(formatter)
    }
}

impl Vault {
    /// How much of a file's start is looked at to tell whether it is a vault.
    pub const START_BYTES: usize = 4096;

    /// With `match_ids`, an envelope is tried only with the passwords that bear its label.
    pub fn new(passwords: Vec<Password>, match_ids: bool) -> Self {
        Self(Arc::new(VaultState { passwords, match_ids, ..VaultState::default() }))
    }

    /// Opens a vault with the password of each `[LABEL@]SOURCE`.
    pub fn load(identities: &[String], config: &Config) -> Result<Self> {
        let passwords = Password::load_all(identities, config.text(&DEFAULT_VAULT_IDENTITY).unwrap_or_default())?;
        Ok(Self::new(passwords, config.flag(&DEFAULT_VAULT_ID_MATCH)))
    }

    /// Blank space may stand before the header, as after pasting, and PowerShell's `>` writes UTF-16.
    pub fn is_encrypted(content: &[u8]) -> bool {
        let start = crate::config::decode(&content[..content.len().min(Self::START_BYTES)]).text;
        start.trim_start().starts_with(envelope::MAGIC)
    }

    /// The plain text, which is hidden in output from now on.
    pub fn decrypt(&self, text: &[u8]) -> Result<Vec<u8>> {
        self.open_once(text).inspect(|plain| secrets::remember(plain))
    }

    fn open_once(&self, text: &[u8]) -> Result<Vec<u8>> {
        if let Some(plain) = self.0.opened.lock().get(text) {
            return Ok(plain.clone());
        }
        let (plain, _) = self.open(text)?;
        if text.len() <= REMEMBERED_SIZE {
            self.0.opened.lock().insert(text.to_vec(), plain.clone());
        }
        Ok(plain)
    }

    /// The plain text, and the password that fits.
    pub fn open(&self, text: &[u8]) -> Result<(Vec<u8>, &Password)> {
        let envelope = VaultEnvelope::parse(text)?;
        if self.0.passwords.is_empty() {
            return Err(Diagnostic::parse("Attempting to decrypt but no vault secrets found.")
                .hint("Give the password with --vault-password-file, --vault-id or --ask-vault-pass."));
        }
        let id = envelope.id.as_deref().unwrap_or("default");
        let (mut candidates, others): (Vec<_>, Vec<_>) =
            self.0.passwords.iter().partition(|password| password.id == id);
        if !self.0.match_ids {
            candidates.extend(others);
        }
        candidates
            .into_iter()
            .find_map(|password| Some((envelope.open(&self.derive_once(password, &envelope.salt))?, password)))
            .ok_or_else(|| {
                let encoding_notes = self.0.passwords.iter().filter_map(Password::encoding_note);
                encoding_notes.fold(no_password_fits(), |error, encoding_note| error.note(encoding_note, None))
            })
    }

    fn derive_once(&self, password: &Password, salt: &[u8]) -> Material {
        let key = [password.bytes.to_vec(), salt.to_vec()];
        let known = self.0.derived.lock().get(&key).copied();
        known.unwrap_or_else(|| {
            let material = envelope::derive(&password.bytes, salt);
            self.0.derived.lock().insert(key, material);
            material
        })
    }

    /// A file's plain content, and whether it was encrypted.
    pub fn read_file(&self, path: &Path) -> Result<(Vec<u8>, bool)> {
        let (plain, was_encrypted) = self.read_variables(path)?;
        if was_encrypted {
            secrets::remember(&plain);
        }
        Ok((plain, was_encrypted))
    }

    /// Like [`Self::read_file`], for a file whose values are the secrets, and not lines such as `enabled: true`.
    pub fn read_variables(&self, path: &Path) -> Result<(Vec<u8>, bool)> {
        let content = Self::read_unopened(path)?;
        Ok(self.open_file(path, &content)?.map_or((content, false), |plain| (plain, true)))
    }

    pub(crate) fn read_unopened(path: &Path) -> Result<Vec<u8>> {
        read_bounded(path).context(|| format!("Unable to read '{}'", path.display()))
    }

    /// `None` if the file's `content` is not encrypted.
    pub(crate) fn open_file(&self, path: &Path, content: &[u8]) -> Result<Option<Vec<u8>>> {
        let open = || self.open_once(content).context(|| format!("Unable to decrypt '{}'", path.display()));
        Self::is_encrypted(content).then(open).transpose()
    }

    /// A `!vault` value.
    pub fn inline(&self, ciphertext: &str, origin: Option<Origin>) -> Value {
        let inline = Inline { vault: self.clone(), ciphertext: ciphertext.into(), origin, plain: OnceLock::new() };
        if !self.0.passwords.is_empty() && self.0.inline.lock().insert(ciphertext.into()) {
            let (vault, ciphertext) = (self.clone(), ciphertext.to_owned());
            secrets::expect(move || _ = vault.decrypt(ciphertext.as_bytes()));
        }
        Value::Vaulted(Arc::new(inline))
    }
}

fn no_password_fits() -> Diagnostic {
    Diagnostic::new("Decryption failed (no vault secrets were found that could decrypt).")
        .hint("Check the password, and its id if vault_id_match is on.")
}

#[derive(Debug)]
struct Inline {
    vault: Vault,
    ciphertext: String,
    origin: Option<Origin>,
    plain: OnceLock<Result<Text>>,
}

impl VaultedValue for Inline {
    fn ciphertext(&self) -> &str {
        &self.ciphertext
    }

    fn reveal(&self) -> Result<Text> {
        let decrypt = || {
            let plain = self.vault.decrypt(self.ciphertext.as_bytes()).map_err(|error| {
                error
                    .with_kind(crate::diagnostic::DiagnosticKind::General)
                    .at(self.origin)
                    .about_ciphertext(&self.ciphertext)
                    .context("Attempt to use undecryptable variable")
            })?;
            let text = String::from_utf8(plain).map_err(|_| {
                let hint = "Keep binary secrets in an encrypted file, or encode them in base64.";
                Diagnostic::new("The vaulted value is not UTF-8 text.").at(self.origin).hint(hint)
            })?;
            Ok(Text::from(text).with_origin(self.origin).with_vault_mark(true))
        };
        self.plain.get_or_init(decrypt).clone()
    }
}

/// Reads a whole file. A device or a pipe may never end, so those are read only up to a limit.
fn read_bounded(path: &Path) -> std::io::Result<Vec<u8>> {
    const STREAM_BYTES: u64 = 128 << 20;
    let (mut file, mut content) = (std::fs::File::open(path)?, Vec::new());
    if file.metadata()?.is_file() {
        file.read_to_end(&mut content)?;
    } else if file.take(STREAM_BYTES + 1).read_to_end(&mut content)? as u64 > STREAM_BYTES {
        return Err(std::io::Error::other(format!("it goes on beyond the limit of {} MiB", STREAM_BYTES >> 20)));
    }
    Ok(content)
}
