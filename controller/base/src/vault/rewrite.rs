//! Replaces several files, either all or none, and each in one step.
//!
//! Each new content is first written to a temporary folder beside its target. Only when all are written does `commit`
//! rename them into place, with signals held off meanwhile.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, XattrFlags};

use crate::diagnostic::{Context, Diagnostic, Result, warn};
use crate::scratch::{Scratch, uninterrupted};

const LONGEST_CHAIN_OF_LINKS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum RewriteMode {
    /// 0600.
    Private,
    /// 0600, and the old file's blocks are overwritten, since they hold what is now encrypted.
    Sealed,
    /// The mode of the old file, with its ACL.
    Kept,
}

/// Nothing changes before [`Rewrite::commit`].
#[derive(Default)]
pub struct Rewrite(Vec<StagedRewrite>);

struct StagedRewrite {
    folder: Scratch,
    target: PathBuf,
    /// The old file, and what to write over it once the new one is in its place.
    plain: Option<(File, Vec<u8>)>,
}

impl Rewrite {
    /// A link stays, and the file behind it is replaced. A device or a pipe is written to at once.
    pub fn stage(&mut self, path: &Path, content: &[u8], mode: RewriteMode) -> Result<()> {
        let old = path.metadata().ok();
        let staged = match &old {
            Some(old) if !old.is_file() => fs::write(path, content),
            _ => StagedRewrite::new(path, old.as_ref(), content, mode).map(|staged| self.0.push(staged)),
        };
        staged.context(|| format!("Unable to write '{}', so no file was changed", path.display()))
    }

    pub fn commit(self) -> Result<()> {
        uninterrupted(|| {
            let mut fault = Ok(());
            for (count, StagedRewrite { folder, target, plain }) in self.0.iter().enumerate() {
                fs::rename(folder.path().join("new"), target).context(|| match count {
                    0 => format!("Unable to replace '{}', so no file was changed", target.display()),
                    _ => format!("Unable to replace '{}'; only the files before it were changed", target.display()),
                })?;
                _ = target.parent().map(|parent| File::open(parent)?.sync_all());
                if let Some(Err(error)) = plain.as_ref().map(|(file, content)| overwrite(file, content)) {
                    let context =
                        format!("'{}' is encrypted, but its plain text may still be on the disk", target.display());
                    fault = Err(Diagnostic::from(error).context(context));
                }
            }
            fault
        })
    }
}

impl StagedRewrite {
    fn new(path: &Path, old: Option<&Metadata>, content: &[u8], mode: RewriteMode) -> io::Result<Self> {
        let mut target = std::path::absolute(path)?;
        for _ in 0..LONGEST_CHAIN_OF_LINKS {
            let Ok(next) = target.read_link() else { break };
            target = target.with_file_name("").join(next);
        }
        let folder = Scratch::within(target.parent().unwrap_or(&target))?;
        let mut file = File::create_new(folder.path().join("new"))?;
        file.write_all(content)?;
        if let Some(old) = old {
            rustix::fs::access(&target, Access::WRITE_OK)?;
            if fchown(&file, Some(old.uid()), Some(old.gid())).is_err() {
                _ = fchown(&file, None, Some(old.gid()));
                warn(Diagnostic::new(format!("'{}' could not keep its owner and group.", path.display())));
            }
            if old.nlink() > 1 && mode != RewriteMode::Sealed {
                warn(Diagnostic::new(format!(
                    "'{}' has other hard links, which keep the old content.",
                    path.display()
                )));
            }
            copy_attributes(&target, &file);
        }
        let bits = match old {
            Some(old) if mode == RewriteMode::Kept => old.mode(),
            _ => 0o600,
        };
        file.set_permissions(Permissions::from_mode(bits))?;
        file.sync_all()?;
        let plain = if mode == RewriteMode::Sealed && old.is_some() {
            Some((File::options().write(true).open(&target)?, content.to_vec()))
        } else {
            None
        };
        Ok(Self { plain, folder, target })
    }
}

/// A vault is longer than its text, so it covers every block. Any other hard link is left with the vault, and loses
/// nothing.
fn overwrite(mut file: &File, vault: &[u8]) -> io::Result<()> {
    file.write_all(vault)?;
    file.sync_all()
}

/// ACLs and security labels, as far as this user may set them.
fn copy_attributes(from: &Path, to: &File) {
    let (mut names, mut value) = (vec![0_u8; 1 << 16], vec![0_u8; 1 << 16]);
    let length = rustix::fs::listxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        if let Ok(length) = rustix::fs::getxattr(from, name, &mut value[..]) {
            _ = rustix::fs::fsetxattr(to, name, &value[..length], XattrFlags::empty());
        }
    }
}
