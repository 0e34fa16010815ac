//! Parses a file once for as long as its bytes stay the same, so that all hosts share one value.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::diagnostic::{Result, warnings_raised};
use crate::value::Value;
use crate::vault::Vault;

/// What was on the disk, and what it means.
type Parsed = Option<(Vec<u8>, Value)>;

#[derive(Default)]
pub struct FileCache(Mutex<HashMap<OsString, Arc<Mutex<Parsed>>>>);

impl FileCache {
    /// Like [`super::load_file`]. The file is read each time: a task can change it and leave its size and times alone.
    /// `is_quiet` says that warnings are not being shown, so that a file with some is parsed again when they will be.
    pub fn load(&self, path: &Path, vault: &Vault, is_quiet: bool) -> Result<Value> {
        self.parse(path, Vault::read_unopened(path)?, vault, is_quiet)
    }

    /// The same, but an encrypted file counts as empty.
    pub fn load_unless_encrypted(&self, path: &Path, vault: &Vault) -> Result<Value> {
        let content = Vault::read_unopened(path)?;
        if Vault::is_encrypted(&content) { Ok(Value::None) } else { self.parse(path, content, vault, false) }
    }

    fn parse(&self, path: &Path, content: Vec<u8>, vault: &Vault, is_quiet: bool) -> Result<Value> {
        let slot = self.0.lock().entry(path.into()).or_default().clone();
        // Hosts that ask at the same time wait for the first.
        let mut parsed = slot.lock();
        if let Some((_, value)) = parsed.as_ref().filter(|(known, _)| *known == content) {
            return Ok(value.clone());
        }
        let warnings = warnings_raised();
        let value = super::load_content(path, &content, vault)?;
        if !is_quiet || warnings == warnings_raised() {
            *parsed = Some((content, value.clone()));
        }
        Ok(value)
    }
}
