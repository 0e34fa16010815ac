//! One layer: how it is put together from files, and how it is kept on the controller until one of those changes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::diagnostic::{Context, Result};
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

/// Higher ones take many times as long, and save a few hundredths.
const ZSTD_LEVEL: i32 = 10;

pub struct PackedLayer {
    pub name: String,
    pub facts: Facts,
    pub body: Arc<[u8]>,
}

/// What has to be known of a layer without unpacking it.
#[derive(Default, Serialize, Deserialize)]
pub struct Facts {
    pub sha1: String,
    pub unpacked_size: u64,
    /// The top-level names of the packages that have to go along.
    pub needs: BTreeSet<String>,
    pub loader: Option<String>,
    pub libc_version: Option<(u32, u32)>,
    /// Those of the files and folders that it was made from.
    sources: Stamps,
}

/// Files, each with its inode and the time of its last change.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Stamps(BTreeMap<PathBuf, Option<(u64, i64, i64)>>);

impl Stamps {
    pub fn of<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        let stamp = |path: &Path| path.metadata().ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec()));
        Self(paths.into_iter().map(|path| (path.into(), stamp(path))).collect())
    }

    pub fn is_current(&self) -> bool {
        Self::of(self.0.keys().map(PathBuf::as_path)) == *self
    }

    pub fn digest(&self) -> String {
        hex::encode(Sha1::digest(format!("{:?}", self.0)))
    }
}

/// A layer in the making.
#[derive(Default)]
pub struct Draft {
    /// By its path on the host: the content, and whether it is a program.
    files: BTreeMap<PathBuf, (Vec<u8>, bool)>,
    pub facts: Facts,
}

impl Draft {
    /// Reads a file that the layer then depends on.
    pub fn read(&mut self, path: &Path) -> Result<Vec<u8>> {
        self.depend_on(path);
        fs::read(path).context(|| format!("Could not read {}", path.display()))
    }

    pub fn depend_on(&mut self, path: &Path) {
        self.facts.sources.0.extend(Stamps::of([path]).0);
    }

    pub fn add(&mut self, path: PathBuf, content: Vec<u8>, is_program: bool) {
        self.files.insert(path, (content, is_program));
    }

    pub fn has(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    /// The same files give the same bytes, so a host's cache outlasts the controller's.
    fn finish(mut self) -> std::io::Result<(Facts, Vec<u8>)> {
        let mut archive = tar::Builder::new(zstd::Encoder::new(Vec::new(), ZSTD_LEVEL)?);
        for (path, (content, is_program)) in &self.files {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(if *is_program { 0o755 } else { 0o644 });
            archive.append_data(&mut header, path, &content[..])?;
            self.facts.unpacked_size += (content.len() as u64).next_multiple_of(4096);
        }
        let body = archive.into_inner()?.finish()?;
        self.facts.sha1 = hex::encode(Sha1::digest(&body));
        Ok((self.facts, body))
    }
}

/// A folder with one file for each layer: its facts as a line of JSON, and then its body.
pub struct Cache(pub PathBuf);

impl Cache {
    /// `origin` tells layers of one name apart.
    pub fn layer(
        &self,
        name: &str,
        origin: &str,
        make: impl FnOnce(&mut Draft) -> Result<()>,
    ) -> Result<Arc<PackedLayer>> {
        // Another errand may make another layer of the same files.
        let errand = std::env::current_exe()?;
        let file = self.0.join(format!("{name}-{}", hex::encode(Sha1::digest(format!("{errand:?} {origin}")))));
        let (facts, body) = match read(&file) {
            Some(kept) => kept,
            None => {
                let mut draft = Draft::default();
                draft.depend_on(&errand);
                make(&mut draft)?;
                let (facts, body) = draft.finish()?;
                // A cache that cannot be written only costs the next run the same work.
                _ = self.write(&file, &facts, &body);
                (facts, body)
            }
        };
        Ok(PackedLayer { name: name.into(), facts, body: body.into() }.into())
    }

    fn write(&self, file: &Path, facts: &Facts, body: &[u8]) -> std::io::Result<()> {
        fs::create_dir_all(&self.0)?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
        draft.write_all(&[&serde_json::to_vec(facts)?, &b"\n"[..], body].concat())?;
        Ok(draft.persist(file).map(drop)?)
    }
}

fn read(file: &Path) -> Option<(Facts, Vec<u8>)> {
    let mut content = fs::read(file).ok()?;
    let body = content.split_off(memchr::memchr(b'\n', &content)? + 1);
    let facts: Facts = serde_json::from_slice(&content).ok()?;
    (facts.sources.is_current() && hex::encode(Sha1::digest(&body)) == facts.sha1).then_some((facts, body))
}
