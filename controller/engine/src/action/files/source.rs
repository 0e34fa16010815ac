//! A file on the controller that a task sends to its host.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use base::diagnostic::{Context, Diagnostic, Result};
use base::vault::Vault;
use transport::session::{Body, Call};

use crate::action::HostTask;

/// A larger file is not read ahead of its task's turn, since it is read again then.
const MAX_EARLY_SIZE: u64 = 256 << 10;

pub struct SourceFile {
    pub body: Body,
    /// The file that it was made from.
    pub path: Option<PathBuf>,
    pub mode: u32,
    /// Whether it came out of the vault.
    pub secret: bool,
}

impl SourceFile {
    /// Only an encrypted file is read into memory.
    pub fn open(task: &HostTask, path: &Path, decrypts: bool) -> Result<Self> {
        let unreadable = || format!("Unable to read '{}'", path.display());
        let metadata = path.metadata().context(unreadable)?;
        // Copying /dev/null is a common way to make an empty file. Other devices, and pipes, may never end.
        if path == Path::new("/dev/null") {
            return Ok(Self { body: Body::Bytes(Vec::new().into()), path: None, mode: 0o666, secret: false });
        }
        if !metadata.is_file() {
            return Err(Diagnostic::new(format!("'{}' is not a regular file.", path.display())));
        }
        if task.is_early && metadata.len() > MAX_EARLY_SIZE {
            return Err(Diagnostic::new("It is too large to be read twice."));
        }
        let mut start = Vec::new();
        File::open(path)
            .and_then(|file| file.take(Vault::START_BYTES as u64).read_to_end(&mut start))
            .context(unreadable)?;
        let secret = decrypts && Vault::is_encrypted(&start);
        let body = match secret {
            true => Body::Bytes(task.templar.environment().vault.read_file(path)?.0.into()),
            false => Body::File(path.into()),
        };
        Ok(Self { body, path: Some(path.into()), mode: metadata.mode() & 0o7777, secret })
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        match &self.body {
            Body::Bytes(bytes) => Ok(bytes.to_vec()),
            Body::File(path) => std::fs::read(path).context(|| format!("Unable to read '{}'", path.display())),
        }
    }

    pub fn attach_to(&self, call: &mut Call) -> Result<usize> {
        call.holds_secret |= self.secret;
        call.attach(self.body.clone()).context(|| "Unable to read the source".to_owned())
    }
}
