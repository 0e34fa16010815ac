//! The runners and packs that this controller can upload: those in the user's runners folder, then those that came with it.
//!
//! A release has them embedded. A debug build reads them from beside its executable, where `make build` puts them, so
//! that it can be built without them.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use base::diagnostic::{Context, Diagnostic, Result};
use dense::Effort;
use parking_lot::Mutex;
use protocol::Pack;
use sha2::{Digest, Sha256};

pub struct EmbeddedProgram {
    /// As in the runners folder, such as `errand-runner-x86_64`.
    pub name: &'static str,
    /// Empty for a pack.
    pub plain: &'static [u8],
    /// For a pack, the dictionary is the embedded runner.
    pub packed: &'static [u8],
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
    embedded: Option<&'static EmbeddedProgram>,
    /// A debug build's own programs are too large to be packed in each run.
    stays_plain: bool,
    /// For a pack: the runner that unpacks it.
    runner: Option<Arc<Binary>>,
    plain: OnceLock<Arc<[u8]>>,
    packed: OnceLock<Option<Arc<[u8]>>>,
    hash: OnceLock<String>,
}

impl Binary {
    fn from_plain(bytes: Vec<u8>) -> Self {
        Self { size: bytes.len(), plain: OnceLock::from(Arc::from(bytes)), ..Self::default() }
    }

    fn from_embedded(program: &'static EmbeddedProgram) -> Self {
        Self { size: program.size, embedded: Some(program), hash: program.sha256.to_owned().into(), ..Self::default() }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn sha256(&self) -> &str {
        self.hash.get_or_init(|| hex::encode(Sha256::digest(self.plain())))
    }

    /// For a runner. An embedded pack has no such form.
    pub fn plain(&self) -> &[u8] {
        self.embedded.map(|it| it.plain).or(self.plain.get().map(Arc::as_ref)).unwrap_or_default()
    }

    /// For a runner: the program that unpacks it, and the bytes for that to read.
    pub fn with_unpacker(&self) -> Option<(&[u8], &[u8])> {
        let unpacker = dense::unpacker_in(self.plain())?;
        Some((unpacker, self.embedded.map(|it| it.packed).or_else(|| Some(self.packed()?))?))
    }

    /// For a pack: the bytes to send, and whether they are packed.
    pub fn body(&self, is_far: bool) -> (Arc<[u8]>, bool) {
        match (is_far || self.embedded.is_some()).then(|| self.packed()).flatten() {
            Some(packed) => (packed.clone(), true),
            None => (self.plain.get().cloned().unwrap_or_default(), false),
        }
    }

    fn packed(&self) -> Option<&Arc<[u8]>> {
        let known = self.runner.as_ref().map_or(&[][..], |runner| runner.plain());
        let pack = || match self.embedded {
            Some(program) => Some(program.packed.into()),
            None if self.stays_plain => None,
            None => dense::pack(self.plain(), known, Effort::Quick).ok().map(Arc::from),
        };
        self.packed.get_or_init(pack).as_ref()
    }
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
    pub fn runner(&self, system: &str, machine: &str) -> Result<Option<Arc<Binary>>> {
        match architecture(machine) {
            Some(architecture) if system == "Linux" => self.program(launch::PROGRAM, architecture, None),
            _ => Ok(None),
        }
    }

    pub fn pack(&self, pack: Pack, runner: &Arc<Binary>) -> Result<Option<Arc<Binary>>> {
        self.program(&pack.program(), &runner.architecture, Some(runner))
    }

    fn program(&self, program: &str, architecture: &str, runner: Option<&Arc<Binary>>) -> Result<Option<Arc<Binary>>> {
        let name = format!("{program}-{architecture}");
        let mut loaded = self.loaded.lock();
        if !loaded.contains_key(&name)
            && let Some(binary) = self.load(program, architecture, runner.map(Arc::as_ref))?
        {
            let binary = Binary { architecture: architecture.into(), runner: runner.cloned(), ..binary };
            loaded.insert(name.clone(), binary.into());
        }
        Ok(loaded.get(&name).cloned())
    }

    fn load(&self, program: &str, architecture: &str, runner: Option<&Binary>) -> Result<Option<Binary>> {
        if let Some(folder) = &self.folder
            && let Some(bytes) = read_if_exists(&folder.join(format!("{program}-{architecture}")))?
        {
            return Ok(Some(Binary::from_plain(bytes)));
        }
        let embedded = EMBEDDED.get().copied().unwrap_or_default();
        if embedded.is_empty() && cfg!(debug_assertions) {
            let bytes = beside_executable(program, architecture)?;
            return Ok(bytes.map(|bytes| Binary { stays_plain: true, ..Binary::from_plain(bytes) }));
        }
        Ok(among(embedded, program, architecture, runner))
    }
}

/// `runner` is the one in use, if the program is a pack.
fn among(embedded: Embedded, program: &str, architecture: &str, runner: Option<&Binary>) -> Option<Binary> {
    let find = |program| embedded.iter().find(|it| it.name == format!("{program}-{architecture}"));
    let found = find(program)?;
    if runner.is_none_or(|runner| runner.embedded.is_some()) {
        return Some(Binary::from_embedded(found));
    }
    // A runner from the user's folder is not the dictionary that it was packed with.
    dense::unpack(found.packed, find(launch::PROGRAM)?.plain, found.size).map(Binary::from_plain)
}

/// `make build` leaves a static program there. A plain `cargo build` leaves one that needs this machine's C library on
/// the host. The newer one serves.
fn beside_executable(program: &str, architecture: &str) -> Result<Option<Vec<u8>>> {
    let own = std::env::current_exe()?;
    let (by_make, by_cargo) = (own.with_file_name(format!("{program}-{architecture}")), own.with_file_name(program));
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let is_own_architecture = architecture == std::env::consts::ARCH;
    if is_own_architecture && cfg!(target_os = "linux") && modified(&by_cargo) > modified(&by_make) {
        return read_if_exists(&by_cargo);
    }
    match read_if_exists(&by_make)? {
        None if is_own_architecture => {
            Err(Diagnostic::new(format!("This debug build has no runner: {} does not exist.", by_make.display()))
                .hint("Run `make build`, or build with --release, which embeds the runner."))
        }
        found => Ok(found),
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
    fn an_embedded_pack_suits_the_runner_that_is_in_use() {
        let (own, other, pack) = (b"a runner, for any host", b"another", b"a runner, for any host's pack");
        let embed = |name, plain: &'static [u8], known: &[u8]| {
            let packed = dense::pack(plain, known, Effort::Best).unwrap().leak();
            EmbeddedProgram { name, plain, packed, size: plain.len(), sha256: "" }
        };
        let embedded = &*vec![embed("errand-runner-vax", own, b""), embed("errand-pack-http-vax", pack, own)].leak();
        for runner in [Binary::from_embedded(&embedded[0]), Binary::from_plain(other.into())].map(Arc::new) {
            let found = among(embedded, "errand-pack-http", "vax", Some(&runner)).unwrap();
            let (packed, _) = Binary { runner: Some(runner.clone()), ..found }.body(true);
            assert_eq!(dense::unpack(&packed, runner.plain(), pack.len()).unwrap(), pack);
        }
    }

    #[test]
    fn the_runners_folder_beats_what_is_embedded_and_cannot_be_left() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("errand-runner-x86_64"), "prebuilt").unwrap();
        std::fs::create_dir(folder.path().join("errand-runner-")).unwrap();
        let binaries = Binaries::new(Some(folder.path().into()));
        let binary = binaries.runner("Linux", "amd64").unwrap().unwrap();
        assert_eq!(binary.plain(), b"prebuilt");
        assert!(binaries.runner("FreeBSD", "amd64").unwrap().is_none());
        assert!(binaries.runner("Linux", "/../errand-runner-x86_64").unwrap().is_none());
    }
}
