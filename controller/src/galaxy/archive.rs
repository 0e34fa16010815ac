//! Unpacks tar archives that nobody has vouched for.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use tar::EntryType;

use super::Workbench;
use crate::diagnostic::{Context, Diagnostic, Result};

const MOST_ENTRIES: usize = 200_000;

pub fn too_large(limit: u64) -> Diagnostic {
    Diagnostic::new(format!("It takes more than {} MiB.", limit >> 20))
        .hint("If that is right, raise ERRAND_GALAXY_SIZE_LIMIT, or galaxy_size_limit in [errand].")
}

/// Into a new folder. Where its links lead is for the caller to check, who knows which part of it is wanted.
pub fn unpack(archive: &Path, bench: &Workbench, limit: u64) -> Result<PathBuf> {
    let mut file = BufReader::new(File::open(archive).context(|| format!("Unable to read '{}'", archive.display()))?);
    let stream: Box<dyn Read> = match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Box::new(lzma_rust2::XzReader::new(file, true)),
        start if start.get(257..262) == Some(b"ustar") => Box::new(file),
        _ => return Err(Diagnostic::new("It is not a tar archive, plain or packed by gzip, bzip2 or xz.")),
    };
    let (folder, mut stream) = (bench.fresh_folder()?, stream.take(limit));
    // The checksum of a compressed stream comes at its very end.
    let unpacked = extract(&mut stream, &folder, limit).and_then(|()| Ok(io::copy(&mut stream, &mut io::sink())?));
    let unpacked = if stream.limit() == 0 { Err(too_large(limit)) } else { unpacked };
    unpacked.map(|_| folder).context(|| "Unable to unpack the archive")
}

fn extract(stream: &mut dyn Read, folder: &Path, limit: u64) -> Result<()> {
    let (mut links, mut size) = (Vec::new(), 0_u64);
    for (count, entry) in tar::Archive::new(stream).entries()?.enumerate() {
        let mut entry = entry?;
        if count == MOST_ENTRIES {
            return Err(Diagnostic::new(format!("It has more than {MOST_ENTRIES} entries.")));
        }
        let (kind, name) = (entry.header().entry_type(), entry.path()?.into_owned());
        if kind == EntryType::XGlobalHeader {
            continue;
        }
        let (path, link) = (below(folder, &name)?, entry.link_name()?.unwrap_or_default().into_owned());
        fs::create_dir_all(if kind.is_dir() { &path } else { path.parent().unwrap_or(folder) })?;
        let permissions = Permissions::from_mode(entry.header().mode()? & 0o755 | 0o600);
        let (length, mut content): (u64, Box<dyn Read>) = match kind {
            EntryType::Directory => continue,
            EntryType::Symlink => {
                links.push((link, path));
                continue;
            }
            EntryType::Link if below(folder, &link)? == path => continue,
            EntryType::Link => {
                let file = File::open(below(folder, &link)?).context(|| format!("'{}'", link.display()))?;
                (file.metadata()?.len(), Box::new(file))
            }
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => (entry.size(), Box::new(&mut entry)),
            _ => return Err(Diagnostic::new(format!("'{}' is a device or a pipe.", name.display()))),
        };
        size = size.saturating_add(length);
        if size > limit {
            return Err(too_large(limit));
        }
        let mut file = File::create(&path).context(|| format!("'{}'", name.display()))?;
        if io::copy(&mut content, &mut file)? != length {
            return Err(Diagnostic::new(format!("'{}' is cut short.", name.display())));
        }
        file.set_permissions(permissions)?;
    }
    // Links come last, when every folder is there, so nothing is ever written through one.
    links.into_iter().try_for_each(|(target, path)| {
        symlink(target, &path)
            .context(|| format!("The link '{}'", path.strip_prefix(folder).unwrap_or(&path).display()))
    })
}

fn below(folder: &Path, name: &Path) -> Result<PathBuf> {
    match name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        true => Ok(folder.join(name)),
        false => Err(Diagnostic::new(format!("'{}' is outside the archive's folder.", name.display()))),
    }
}
