//! The runners and packs that this controller can upload: those in the user's runners folder, then those that came with it.
//!
//! A release has them embedded. A debug build reads them from beside its executable, where `make build` puts them, so
//! that it can be built without them.

use std::collections::HashMap;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use base::diagnostic::{Context, Diagnostic, Result};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use launch::delta;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

pub struct EmbeddedProgram {
    /// As in the runners folder, such as `errand-runner-x86_64`.
    pub name: &'static str,
    /// A runner is gzipped, and a pack is a [`delta`] against the embedded runner.
    pub compressed: &'static [u8],
    pub size: usize,
    /// Known beforehand, since a pack is offered far more often than it is sent.
    pub sha256: &'static str,
}

type Embedded = &'static [EmbeddedProgram];

static EMBEDDED: OnceLock<Embedded> = OnceLock::new();

/// For `main`, which is the only part that holds them.
pub fn embed_runners(runners: Embedded) {
    EMBEDDED.get_or_init(|| runners);
}

/// One executable in the forms that it can travel in, each made when it is first needed.
#[derive(Default)]
pub struct Binary {
    pub architecture: String,
    size: usize,
    plain: OnceLock<Arc<[u8]>>,
    gzipped: OnceLock<Arc<[u8]>>,
    hash: OnceLock<String>,
    /// For an embedded pack: its [`delta`], and the runner that this goes with.
    delta: Option<(Arc<[u8]>, Arc<Binary>)>,
}

impl Binary {
    fn from_plain(bytes: Vec<u8>) -> Self {
        Self { size: bytes.len(), plain: OnceLock::from(Arc::from(bytes)), ..Self::default() }
    }

    fn from_gzipped(bytes: &[u8]) -> Self {
        // A gzip file ends with the size of its content.
        let size = bytes.last_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize);
        Self { size, gzipped: OnceLock::from(Arc::from(bytes)), ..Self::default() }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn plain(&self) -> &Arc<[u8]> {
        self.plain.get_or_init(|| match &self.delta {
            Some((bytes, runner)) => read_all(delta::decode(runner.plain(), bytes, self.size as u64)).into(),
            None => read_all(GzDecoder::new(&self.gzipped()[..])).into(),
        })
    }

    pub fn delta_against(&self, runner: &Binary) -> Option<&Arc<[u8]>> {
        self.delta.as_ref().filter(|(_, own)| own.sha256() == runner.sha256()).map(|(bytes, _)| bytes)
    }

    pub fn sha256(&self) -> &str {
        self.hash.get_or_init(|| hex::encode(Sha256::digest(self.plain())))
    }

    pub fn gzipped(&self) -> &Arc<[u8]> {
        self.gzipped.get_or_init(|| read_all(GzEncoder::new(&self.plain()[..], Compression::default())).into())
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
    /// By the names of their files.
    loaded: Mutex<HashMap<String, Arc<Binary>>>,
}

impl Binaries {
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, loaded: Mutex::default() }
    }

    /// The runner for a host that answers `uname -sm` with these words.
    pub fn find(&self, system: &str, machine: &str) -> Result<Option<Arc<Binary>>> {
        match architecture(machine) {
            Some(architecture) if system == "Linux" => self.program(launch::PROGRAM, architecture),
            _ => Ok(None),
        }
    }

    /// The runner or a pack.
    pub fn program(&self, program: &str, architecture: &str) -> Result<Option<Arc<Binary>>> {
        let name = format!("{program}-{architecture}");
        let mut loaded = self.loaded.lock();
        if !loaded.contains_key(&name)
            && let Some(binary) = self.load(&name, program, architecture)?
        {
            loaded.insert(name.clone(), Binary { architecture: architecture.into(), ..binary }.into());
        }
        Ok(loaded.get(&name).cloned())
    }

    fn load(&self, name: &str, program: &str, architecture: &str) -> Result<Option<Binary>> {
        if let Some(folder) = &self.folder
            && let Some(bytes) = read_if_exists(&folder.join(name))?
        {
            return Ok(Some(Binary::from_plain(bytes)));
        }
        let embedded = EMBEDDED.get().copied().unwrap_or_default();
        if embedded.is_empty() && cfg!(debug_assertions) {
            return beside_executable(name, program, architecture);
        }
        Ok(among(embedded, program, architecture))
    }
}

fn among(embedded: Embedded, program: &str, architecture: &str) -> Option<Binary> {
    let found = embedded.iter().find(|it| it.name == format!("{program}-{architecture}"))?;
    let binary = if program == launch::PROGRAM {
        Binary::from_gzipped(found.compressed)
    } else {
        let runner = among(embedded, launch::PROGRAM, architecture)?;
        Binary { size: found.size, delta: Some((found.compressed.into(), runner.into())), ..Binary::default() }
    };
    Some(Binary { hash: found.sha256.to_owned().into(), ..binary })
}

/// `make build` leaves a static program there. A plain `cargo build` leaves one that needs this machine's C library on
/// the host. The newer one serves.
fn beside_executable(name: &str, program: &str, architecture: &str) -> Result<Option<Binary>> {
    let own = std::env::current_exe()?;
    let (gzipped, plain) = (own.with_file_name(format!("{name}.gz")), own.with_file_name(program));
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let is_own_architecture = architecture == std::env::consts::ARCH;
    if is_own_architecture && cfg!(target_os = "linux") && modified(&plain) > modified(&gzipped) {
        return Ok(read_if_exists(&plain)?.map(Binary::from_plain));
    }
    match read_if_exists(&gzipped)? {
        Some(bytes) => Ok(Some(Binary::from_gzipped(&bytes))),
        None if is_own_architecture => {
            Err(Diagnostic::new(format!("This debug build has no runner: {} does not exist.", gzipped.display()))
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
    fn an_embedded_pack_goes_as_a_delta_only_to_the_runner_that_it_was_made_with() {
        let (runner, other) = (Binary::from_plain(b"a runner".into()), Binary::from_plain(b"another".into()));
        let embed = |name, compressed: Vec<u8>, plain: &Binary| EmbeddedProgram {
            name,
            compressed: compressed.leak(),
            size: plain.size(),
            sha256: plain.sha256().to_owned().leak(),
        };
        let plain = Binary::from_plain(b"a runner's pack".into());
        let embedded = vec![
            embed("errand-runner-vax", runner.gzipped().to_vec(), &runner),
            embed("errand-pack-http-vax", delta::encode(runner.plain(), plain.plain()).unwrap(), &plain),
        ];
        let pack = among(embedded.leak(), "errand-pack-http", "vax").unwrap();
        assert!(pack.delta_against(&runner).is_some() && pack.delta_against(&other).is_none());
        assert_eq!(read_all(GzDecoder::new(&pack.gzipped()[..])), b"a runner's pack");
    }

    #[test]
    fn the_runners_folder_beats_what_is_embedded_and_cannot_be_left() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("errand-runner-x86_64"), "prebuilt").unwrap();
        std::fs::create_dir(folder.path().join("errand-runner-")).unwrap();
        let binaries = Binaries::new(Some(folder.path().into()));
        let binary = binaries.find("Linux", "amd64").unwrap().unwrap();
        assert_eq!(read_all(GzDecoder::new(&binary.gzipped()[..])), b"prebuilt");
        assert!(binaries.find("FreeBSD", "amd64").unwrap().is_none());
        assert!(binaries.find("Linux", "/../errand-runner-x86_64").unwrap().is_none());
    }
}
