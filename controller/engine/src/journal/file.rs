//! A journal on the disk: a first line with the format's version, and then sealed chunks that are only ever appended.
//!
//! A chunk is its length, the same inverted, a nonce, and its content under ChaCha20-Poly1305. Its offset is authenticated
//! with it, so none can be moved or left out. Only the last may be incomplete, as after a crash.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use base::config::Config;
use base::config::settings::base::JOURNAL_DAYS;
use base::config::settings::tools::ANSIBLE_HOME;
use base::diagnostic::{Context, Diagnostic, Result, warn};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use sha2::{Digest, Sha256};

use super::token::Token;

const FORMAT: &str = "errand journal ";
const VERSION: &str = "1";
const EXTENSION: &str = "journal";
const UNDONE: &str = "undone";
const LAST_RECORDED: &str = "last-recorded";
const LENGTHS: usize = 8;
/// What the buffer keeps for the next write, after a large one.
const KEPT_ROOM: usize = 1 << 20;

/// Where the journals are, and for how long.
pub struct Folder {
    pub path: PathBuf,
    pub lifetime: Duration,
}

pub struct JournalFile {
    file: File,
    pub path: PathBuf,
    key: LessSafeKey,
    length: u64,
    /// The latest one. It starts at random each time that the file is opened.
    nonce: u128,
    sealed: Vec<u8>,
}

impl Folder {
    pub fn of(config: &Config) -> Self {
        const DAY: u64 = 24 * 60 * 60;
        let days = config.integer(&JOURNAL_DAYS).unwrap_or_default().max(1).unsigned_abs();
        Self {
            path: Path::new(config.text(&ANSIBLE_HOME).unwrap_or_default()).join("errand/journals"),
            lifetime: Duration::from_secs(days.saturating_mul(DAY)),
        }
    }

    /// `errand undo` is about to take back the run with this id. It has no token, so it leaves a mark beside the journal.
    pub fn mark_undone(&self, run: &str) -> Result<()> {
        if self.path.read_dir().is_ok_and(|mut journals| journals.next().is_some()) {
            let path = self.mark_of(run);
            File::create(&path).context(|| format!("Unable to write {}", path.display()))?;
        }
        Ok(())
    }

    /// Notes the id of a run that hosts have recorded. Without the note, undo only asks for `--run` more often.
    pub fn note_recorded(&self, run: &str) {
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.path);
        _ = made.and_then(|()| std::fs::write(self.path.join(LAST_RECORDED), run));
    }

    pub fn last_recorded(&self) -> Option<String> {
        std::fs::read_to_string(self.path.join(LAST_RECORDED)).ok()
    }

    pub fn is_undone(&self, run: &str) -> bool {
        self.mark_of(run).exists()
    }

    /// The id comes from a host.
    fn mark_of(&self, run: &str) -> PathBuf {
        self.path.join(hex::encode(&Sha256::digest(run)[..12])).with_extension(UNDONE)
    }

    fn path_of(&self, token: &Token) -> PathBuf {
        self.path.join(hex::encode(&token.derive("name")[..12])).with_extension(EXTENSION)
    }

    /// Removes the journals that nothing has been added to for their lifetime, unless a run holds them.
    pub fn expire(&self) {
        let is_old = |entry: &std::fs::DirEntry| {
            let age = entry.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
            age.is_some_and(|age| age > self.lifetime)
        };
        for path in self.path.read_dir().into_iter().flatten().flatten().filter(is_old).map(|entry| entry.path()) {
            if path.extension().is_some_and(|it| it == EXTENSION || it == UNDONE)
                && File::open(&path).is_ok_and(|file| file.try_lock().is_ok())
            {
                _ = std::fs::remove_file(path);
            }
        }
    }
}

impl JournalFile {
    pub fn create(folder: &Folder, token: &Token) -> Result<Self> {
        let path = folder.path_of(token);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder.path)?;
        let file = OpenOptions::new().append(true).create_new(true).mode(0o600).open(&path)?;
        // Some network file systems have no locks.
        _ = file.try_lock();
        Self::new(file, path, token)
    }

    /// Also gives the content of each chunk. No other run can open the file until this one is dropped.
    pub fn open(folder: &Folder, token: &Token) -> Result<(Self, Vec<Vec<u8>>)> {
        let path = folder.path_of(token);
        let missing = || {
            Diagnostic::new(format!("There is no journal for this token in {}.", folder.path.display())).hint(
                "The run has been completed since, or its journal has expired, or it was another user's or another machine's.",
            )
        };
        // If it can only be read, the first write says so.
        let mut file = match OpenOptions::new().read(true).append(true).open(&path).or_else(|_| File::open(&path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(missing()),
            opened => opened.context(|| format!("Unable to open the journal {}", path.display()))?,
        };
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            let error = Diagnostic::new("The run that this token belongs to is going on in another process.");
            return Err(error.hint("Wait for that to end, or stop it."));
        }
        // The run that held it until now may have completed.
        if !path.exists() {
            return Err(missing());
        }
        let mut content = Vec::new();
        file.read_to_end(&mut content).context(|| format!("Unable to read the journal {}", path.display()))?;
        let mut this = Self::new(file, path, token)?;
        let chunks = this.unseal(&mut content)?;
        if this.length < content.len() as u64 {
            let torn = Diagnostic::new("The journal's last record is incomplete, and is left out.");
            warn(torn.hint("The tasks that had ended just before the run did may run again."));
            _ = this.file.set_len(this.length);
        }
        Ok((this, chunks))
    }

    fn new(file: File, path: PathBuf, token: &Token) -> Result<Self> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, &token.derive("key"));
        let key = LessSafeKey::new(key.map_err(|error| Diagnostic::new(error.to_string()))?);
        let nonce = Token::random()?.derive("nonce")[..NONCE_LEN].iter().fold(0, |sum, byte| sum << 8 | *byte as u128);
        Ok(Self { file, path, key, length: 0, nonce, sealed: Vec::new() })
    }

    pub fn damaged(&self) -> Diagnostic {
        Diagnostic::new(format!("The journal {} is damaged.", self.path.display()))
            .hint("It cannot tell what has run. Run the playbook from its start.")
    }

    /// Sets `length` to the end of the last whole chunk.
    fn unseal(&mut self, content: &mut [u8]) -> Result<Vec<Vec<u8>>> {
        let line = content.iter().position(|byte| *byte == b'\n').map(|end| &content[..end]).unwrap_or_default();
        let version = line.strip_prefix(FORMAT.as_bytes()).ok_or_else(|| self.damaged())?;
        if version != VERSION.as_bytes() {
            let message =
                format!("The journal has format {}, and this errand reads {VERSION}.", version.escape_ascii());
            return Err(Diagnostic::new(message).hint("Resume with the release that began the run, or a later one."));
        }
        let (mut offset, mut chunks) = (line.len() + 1, Vec::new());
        while let Some((lengths, rest)) = content[offset..].split_first_chunk_mut::<LENGTHS>() {
            let (length, check) = (u64::from_le_bytes(*lengths) as u32, (u64::from_le_bytes(*lengths) >> 32) as u32);
            if check != !length {
                // A machine that loses its power may leave zeros in place of what it had not written.
                if length == 0 && rest.iter().all(|byte| *byte == 0) {
                    break;
                }
                return Err(self.damaged());
            }
            let Some(chunk) = rest.get_mut(..length as usize) else { break };
            let plain = chunk.split_first_chunk_mut().and_then(|(nonce, sealed)| {
                self.key.open_in_place(Nonce::assume_unique_for_key(*nonce), place(offset as u64), sealed).ok()
            });
            chunks.push(plain.ok_or_else(|| self.damaged())?.to_vec());
            offset += LENGTHS + length as usize;
        }
        self.length = offset as u64;
        Ok(chunks)
    }

    /// Adds the pieces as one chunk. That is one system call, so a process that is killed leaves the whole chunk or a torn end.
    pub fn append(&mut self, pieces: &[&[u8]]) -> io::Result<()> {
        let (sealed, size) = (&mut self.sealed, pieces.iter().map(|piece| piece.len()).sum::<usize>());
        if self.length == 0 {
            writeln!(sealed, "{FORMAT}{VERSION}")?;
        }
        let offset = self.length + sealed.len() as u64;
        let length = NONCE_LEN + size + CHACHA20_POLY1305.tag_len();
        let length = u32::try_from(length).map_err(|_| ErrorKind::FileTooLarge)?;
        sealed.try_reserve_exact(LENGTHS + length as usize)?;
        self.nonce += 1;
        let nonce: [u8; NONCE_LEN] = std::array::from_fn(|index| self.nonce.to_le_bytes()[index]);
        for part in [&length.to_le_bytes()[..], &(!length).to_le_bytes(), &nonce].iter().chain(pieces) {
            sealed.extend_from_slice(part);
        }
        let start = sealed.len() - size;
        let nonce = Nonce::assume_unique_for_key(nonce);
        let tag = self.key.seal_in_place_separate_tag(nonce, place(offset), &mut sealed[start..]);
        sealed.extend_from_slice(tag.map_err(|_| ErrorKind::FileTooLarge)?.as_ref());
        self.file.write_all(sealed)?;
        self.length += sealed.len() as u64;
        sealed.clear();
        sealed.shrink_to(KEPT_ROOM);
        Ok(())
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    /// Where the folder does not let it go, it is emptied, which makes it as useless.
    pub fn remove(self) {
        if std::fs::remove_file(&self.path).is_err() {
            _ = self.file.set_len(0);
        }
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

fn place(offset: u64) -> Aad<[u8; 8]> {
    Aad::from(offset.to_le_bytes())
}
