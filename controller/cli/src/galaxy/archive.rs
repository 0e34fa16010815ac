//! Unpacks untrusted tar archives.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use archives::{ArchiveFormat, ArchiveMember, ExceededLimit, MemberKind, UnpackBudget, UnpackLimits};
use base::diagnostic::{Context, Diagnostic, Result};
use sdk::Failure;
use sdk::target::os_path;

use super::StagingDir;

const MOST_MEMBERS: u64 = 200_000;
const DECODER_BYTES: u64 = 256 << 20;

pub fn too_large(limit: u64) -> Diagnostic {
    Diagnostic::new(format!("It takes more than {} MiB.", limit >> 20))
        .hint("If that is right, raise ERRAND_GALAXY_SIZE_LIMIT, or galaxy_size_limit in [errand].")
}

/// Unpacks into a new folder. The caller checks where links lead, since only it knows which part of the folder is
/// wanted.
pub fn unpack(archive: &Path, staging: &StagingDir, limit: u64) -> Result<PathBuf> {
    let (unreadable, mut start) = (|| format!("Unable to read '{}'", archive.display()), Vec::new());
    File::open(archive).and_then(|file| file.take(262).read_to_end(&mut start)).context(unreadable)?;
    let packing = ArchiveFormat::of(archive).context(unreadable)?;
    if packing == ArchiveFormat::Zip || (packing == ArchiveFormat::Plain && !start.ends_with(b"ustar")) {
        return Err(Diagnostic::new("It is not a tar archive, plain or packed by gzip, bzip2, xz or zstd."));
    }
    let mut unpacked = Unpacked { folder: staging.fresh_folder()?, links: Vec::new(), size: 0, limit };
    // The first reading writes nothing, which makes the refusal of a huge archive quick.
    read(archive, packing, limit, &mut |_, _| Ok(()))
        .and_then(|()| read(archive, packing, limit, &mut |member, content| unpacked.add(&member, content)))
        .and_then(|()| unpacked.finish())
        .context(|| "Unable to unpack the archive")
}

fn read(
    archive: &Path,
    packing: ArchiveFormat,
    limit: u64,
    visit: &mut dyn FnMut(ArchiveMember, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let budget = UnpackBudget::new(UnpackLimits { bytes: limit, members: MOST_MEMBERS, decoder_bytes: DECODER_BYTES });
    let mut own = None;
    let outcome = packing.read(archive, &budget, &mut |member, content| {
        visit(member, content).map_err(|error| Failure::new(own.insert(error).to_string()))
    });
    outcome.map_err(|failure| match budget.exceeded() {
        Some(ExceededLimit::Bytes) => too_large(limit),
        Some(exceeded) => Diagnostic::new(budget.describe(exceeded)),
        None => own.unwrap_or_else(|| Diagnostic::new(failure.message())),
    })
}

struct Unpacked {
    folder: PathBuf,
    links: Vec<(PathBuf, PathBuf)>,
    /// With the copies that hard links become.
    size: u64,
    limit: u64,
}

impl Unpacked {
    fn add(&mut self, member: &ArchiveMember, content: &mut dyn Read) -> Result<()> {
        let (folder, name) = (&self.folder, os_path(&member.name));
        let path = below(folder, &name)?;
        fs::create_dir_all(if member.kind == MemberKind::Directory { &path } else { path.parent().unwrap_or(folder) })?;
        let (length, mut content): (u64, Box<dyn Read>) = match &member.kind {
            MemberKind::Directory => return Ok(()),
            MemberKind::Symlink(link) => {
                self.links.push((os_path(link), path));
                return Ok(());
            }
            MemberKind::HardLink(link) if below(folder, &os_path(link))? == path => return Ok(()),
            MemberKind::HardLink(link) => {
                let file = File::open(below(folder, &os_path(link))?).context(|| format!("'{link}'"))?;
                (file.metadata()?.len(), Box::new(file))
            }
            MemberKind::File => (member.size, Box::new(content)),
            MemberKind::Special(..) => {
                return Err(Diagnostic::new(format!("'{}' is a device or a pipe.", name.display())));
            }
        };
        self.size = self.size.saturating_add(length);
        if self.size > self.limit {
            return Err(too_large(self.limit));
        }
        let mut file = File::create(&path).context(|| format!("'{}'", name.display()))?;
        if io::copy(&mut content, &mut file)? != length {
            return Err(Diagnostic::new(format!("'{}' is cut short.", name.display())));
        }
        Ok(file.set_permissions(Permissions::from_mode(member.mode.unwrap_or(0) & 0o755 | 0o600))?)
    }

    /// Links come last, when every folder is there, so nothing is ever written through one.
    fn finish(self) -> Result<PathBuf> {
        for (target, path) in &self.links {
            let name = path.strip_prefix(&self.folder).unwrap_or(path);
            symlink(target, path).context(|| format!("The link '{}'", name.display()))?;
        }
        Ok(self.folder)
    }
}

fn below(folder: &Path, name: &Path) -> Result<PathBuf> {
    match name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        true => Ok(folder.join(name)),
        false => Err(Diagnostic::new(format!("'{}' is outside the archive's folder.", name.display()))),
    }
}
