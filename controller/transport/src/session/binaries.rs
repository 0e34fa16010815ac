//! The runners that this controller can upload: those in the user's runners folder, then those that came with it.
//!
//! A release has them embedded. A debug build reads them from beside its executable, where `make build` puts them, so
//! that it can be built without them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use base::diagnostic::{Context, Diagnostic, Result};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

/// Each runner's architecture, and its gzipped executable.
pub type Embedded = &'static [(&'static str, &'static [u8])];

static EMBEDDED: OnceLock<Embedded> = OnceLock::new();

/// For `main`, which is the only part that holds them.
pub fn embed_runners(runners: Embedded) {
    EMBEDDED.get_or_init(|| runners);
}

/// One executable in both forms, each made when it is first needed.
pub struct Binary {
    size: usize,
    plain: OnceLock<Vec<u8>>,
    packed: OnceLock<Cow<'static, [u8]>>,
    hash: OnceLock<String>,
}

impl Binary {
    fn from_plain(bytes: Vec<u8>) -> Self {
        Self { size: bytes.len(), plain: bytes.into(), packed: OnceLock::new(), hash: OnceLock::new() }
    }

    fn from_packed(bytes: Cow<'static, [u8]>) -> Self {
        // A gzip file ends with the size of its content.
        let size = bytes.last_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize);
        Self { size, plain: OnceLock::new(), packed: bytes.into(), hash: OnceLock::new() }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn plain(&self) -> &[u8] {
        self.plain.get_or_init(|| read_all(GzDecoder::new(self.packed())))
    }

    pub fn sha256(&self) -> &str {
        self.hash.get_or_init(|| hex::encode(Sha256::digest(self.plain())))
    }

    pub fn packed(&self) -> &[u8] {
        self.packed.get_or_init(|| read_all(GzEncoder::new(self.plain(), Compression::default())).into())
    }
}

/// Reading from memory cannot fail, and the host checks the size of what arrives.
fn read_all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    _ = reader.read_to_end(&mut bytes);
    bytes
}

pub struct Binaries {
    folder: Option<PathBuf>,
    loaded: Mutex<HashMap<String, Arc<Binary>>>,
}

impl Binaries {
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, loaded: Mutex::default() }
    }

    /// The runner for a host that answers `uname -sm` with these words.
    pub fn find(&self, system: &str, machine: &str) -> Result<Option<Arc<Binary>>> {
        if system != "Linux" {
            return Ok(None);
        }
        let Some(architecture) = architecture(machine) else { return Ok(None) };
        let mut loaded = self.loaded.lock();
        if !loaded.contains_key(architecture)
            && let Some(binary) = self.load(architecture)?
        {
            loaded.insert(architecture.into(), binary.into());
        }
        Ok(loaded.get(architecture).cloned())
    }

    fn load(&self, architecture: &str) -> Result<Option<Binary>> {
        let name = format!("errand-runner-{architecture}");
        if let Some(folder) = &self.folder
            && let Some(bytes) = read_if_exists(&folder.join(&name))?
        {
            return Ok(Some(Binary::from_plain(bytes)));
        }
        let embedded = EMBEDDED.get().copied().unwrap_or_default();
        if embedded.is_empty() && cfg!(debug_assertions) {
            return beside_executable(&name, architecture);
        }
        let found = embedded.iter().find(|(name, _)| *name == architecture);
        Ok(found.map(|(_, packed)| Binary::from_packed(Cow::Borrowed(packed))))
    }
}

/// `make build` leaves a static runner there. A plain `cargo build` leaves one that needs this machine's C library on
/// the host. The newer one serves.
fn beside_executable(name: &str, architecture: &str) -> Result<Option<Binary>> {
    let own = std::env::current_exe()?;
    let (packed, plain) = (own.with_file_name(format!("{name}.gz")), own.with_file_name(launch::PROGRAM));
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let is_own_architecture = architecture == std::env::consts::ARCH;
    if is_own_architecture && cfg!(target_os = "linux") && modified(&plain) > modified(&packed) {
        return Ok(read_if_exists(&plain)?.map(Binary::from_plain));
    }
    match read_if_exists(&packed)? {
        Some(bytes) => Ok(Some(Binary::from_packed(bytes.into()))),
        None if is_own_architecture => {
            Err(Diagnostic::new(format!("This debug build has no runner: {} does not exist.", packed.display()))
                .hint("Run `make build`, or build with --release, which embeds the runner."))
        }
        None => Ok(None),
    }
}

fn read_if_exists(path: &Path) -> Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).context(|| format!("Could not read the runner {}", path.display())),
    }
}

/// Rust's name for the architecture. The host chooses `machine`, and it goes into a path.
fn architecture(machine: &str) -> Option<&str> {
    match machine {
        "amd64" => Some("x86_64"),
        "arm64" => Some("aarch64"),
        "armv7l" | "armv8l" => Some("armv7"),
        "i386" | "i486" | "i586" => Some("i686"),
        "ppc64le" => Some("powerpc64le"),
        _ => {
            Some(machine).filter(|name| name.len() < 32 && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runners_folder_beats_what_is_embedded_and_cannot_be_left() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("errand-runner-x86_64"), "prebuilt").unwrap();
        std::fs::create_dir(folder.path().join("errand-runner-")).unwrap();
        let binaries = Binaries::new(Some(folder.path().into()));
        let binary = binaries.find("Linux", "amd64").unwrap().unwrap();
        assert_eq!(read_all(GzDecoder::new(binary.packed())), b"prebuilt");
        assert!(binaries.find("FreeBSD", "amd64").unwrap().is_none());
        assert!(binaries.find("Linux", "/../errand-runner-x86_64").unwrap().is_none());
    }
}
