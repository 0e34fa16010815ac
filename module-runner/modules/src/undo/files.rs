//! Makes a path what it was. A new file, link or device gets its name only once it is whole.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, XattrFlags};
use sdk::system::janitor;
use sdk::target::digest::{Algorithm, Hasher};
use sdk::target::flags::set_settable_flags;
use sdk::target::os_path;
use sdk::undo::format::Node;
use sdk::undo::node::look;

use super::place::{Held, Place};

/// With these flags, nothing else about a file can be changed.
const LOCKING_FLAGS: u32 = 0x30;

/// Opens a file's former content.
pub type Content<'c> = &'c dyn Fn() -> io::Result<Box<dyn Read>>;

fn swapped() -> io::Error {
    io::Error::other("something else has just taken its place")
}

pub fn remove(place: &Place, present: &Node) -> io::Result<()> {
    unlock(place, present);
    if present.is_dir() { fs::remove_dir(&place.path) } else { fs::remove_file(&place.path) }
}

fn unlock(place: &Place, present: &Node) {
    if present.flags & LOCKING_FLAGS != 0 {
        _ = set_settable_flags(&place.path, present.flags & !LOCKING_FLAGS);
    }
}

/// Gives what is there the attributes of `wanted`.
pub fn adjust(place: &Place, present: &Node, wanted: &Node, sets_time: bool) -> io::Result<()> {
    unlock(place, present);
    set_attributes(&place.path, &Held::at(&place.path)?, present.inode, wanted, sets_time)?;
    set_flags(place, present.flags, wanted)
}

fn set_flags(place: &Place, present: u32, wanted: &Node) -> io::Result<()> {
    if present | wanted.flags == 0 { Ok(()) } else { set_settable_flags(&place.path, wanted.flags) }
}

fn set_attributes(path: &Path, held: &Held, inode: (u64, u64), wanted: &Node, sets_time: bool) -> io::Result<()> {
    let found = File::from(held.descriptor.try_clone()?).metadata()?;
    if (found.dev(), found.ino()) != inode || found.mode() & 0o170000 != wanted.kind() {
        return Err(swapped());
    }
    // The path of a held link would be followed.
    let (own, follows) =
        if wanted.is_link() { (path, AtFlags::SYMLINK_NOFOLLOW) } else { (&*held.path, AtFlags::empty()) };
    if (found.uid(), found.gid()) != (wanted.uid, wanted.gid) {
        let chown = if wanted.is_link() { std::os::unix::fs::lchown } else { std::os::unix::fs::chown };
        chown(own, Some(wanted.uid), Some(wanted.gid))?;
    }
    if !wanted.is_link() {
        // A change of owner has removed capabilities, so they are read only now.
        let present = look(path, false, None)?.ok_or_else(swapped)?;
        for (name, _) in present.attributes.iter().filter(|it| wanted.attributes.iter().all(|other| other.0 != it.0)) {
            // SELinux gives every file a context.
            if name != "security.selinux" {
                rustix::fs::removexattr(own, OsString::from(os_path(name)))?;
            }
        }
        for (name, value) in wanted.attributes.iter().filter(|it| !present.attributes.contains(it)) {
            let value = hex::decode(value).map_err(io::Error::other)?;
            rustix::fs::setxattr(own, OsString::from(os_path(name)), &value, XattrFlags::empty())?;
        }
        if fs::metadata(own)?.mode() != wanted.mode {
            fs::set_permissions(own, Permissions::from_mode(wanted.mode & 0o7777))?;
        }
    }
    if sets_time {
        let last_modification = Timespec { tv_sec: wanted.modified.0, tv_nsec: wanted.modified.1.into() };
        let last_access = Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_OMIT };
        // Only the owner may, and it is not worth failing for.
        _ = rustix::fs::utimensat(CWD, own, &Timestamps { last_access, last_modification }, follows);
    }
    Ok(())
}

/// Writes the content, and checks it against the record's hash.
fn fill(file: &mut dyn Write, wanted: &Node, content: Content) -> io::Result<()> {
    let (mut source, mut hasher, mut buffer) = (content()?, Hasher::new(Algorithm::Sha256), vec![0; 64 << 10]);
    while let length @ 1.. = source.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
        file.write_all(&buffer[..length])?;
    }
    if Some(hasher.finish()) == wanted.content { Ok(()) } else { Err(io::Error::other("the record's copy is damaged")) }
}

/// For a file that cannot be replaced, or whose other names must get the content too.
pub fn overwrite(place: &Place, present: &Node, wanted: &Node, content: Content) -> io::Result<()> {
    fill(&mut io::sink(), wanted, content)?;
    unlock(place, present);
    let mut file = File::options().write(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&place.path)?;
    if file.metadata()?.ino() != present.inode.1 {
        return Err(swapped());
    }
    file.set_len(0)?;
    fill(&mut file, wanted, content)?;
    adjust(place, present, wanted, true)
}

/// Puts `wanted` in place of what is there. With `twin`, it becomes another name of that file.
pub fn replace(
    place: &Place,
    present: Option<&Node>,
    wanted: &Node,
    content: Content,
    twin: Option<&Held>,
) -> io::Result<()> {
    // An undo that is repeated finds what a crash left of this.
    let name = format!(
        ".errand_undo{:.12}",
        Algorithm::Sha1.of(place.path.file_name().unwrap_or_default().as_encoded_bytes())
    );
    let draft = place.beside(&name);
    let discard = || _ = fs::remove_file(&draft).or_else(|_| fs::remove_dir(&draft));
    let watched = draft.parent().and_then(|folder| folder.canonicalize().ok()).unwrap_or_default().join(&name);
    discard();
    janitor::watch_path(&watched, false);
    let put = || {
        let is_linked =
            twin.is_some_and(|twin| rustix::fs::linkat(CWD, &twin.path, CWD, &draft, AtFlags::SYMLINK_FOLLOW).is_ok());
        if !is_linked {
            make(&draft, wanted, content, present.is_some())?;
        }
        if let Some(present) = present {
            unlock(place, present);
            if present.is_dir() || wanted.is_dir() {
                remove(place, present)?;
            }
        }
        fs::rename(&draft, &place.path)?;
        set_flags(place, 0, wanted)
    };
    let done = put().inspect_err(|_| discard());
    janitor::settle_path(&watched);
    done
}

fn make(draft: &Path, wanted: &Node, content: Content, is_durable: bool) -> io::Result<()> {
    let text = wanted.content.as_deref().unwrap_or_default();
    let held = if wanted.is_file() {
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(draft)?;
        fill(&mut file, wanted, content)?;
        if is_durable {
            file.sync_data()?;
        }
        Held::new(file.into(), draft)
    } else {
        if wanted.is_dir() {
            DirBuilder::new().mode(0o700).create(draft)?;
        } else if wanted.is_link() {
            std::os::unix::fs::symlink(os_path(text), draft)?;
        } else {
            make_special(draft, wanted.mode, text.parse().unwrap_or_default())?;
        }
        Held::at(draft)?
    };
    let made = File::from(held.descriptor.try_clone()?).metadata()?;
    if made.nlink() > 1 && !made.is_dir() {
        return Err(swapped());
    }
    set_attributes(draft, &held, (made.dev(), made.ino()), wanted, true)
}

#[cfg(target_os = "linux")]
fn make_special(path: &Path, mode: u32, device: u64) -> io::Result<()> {
    use rustix::fs::{FileType, Mode, mknodat};
    Ok(mknodat(CWD, path, FileType::from_raw_mode(mode), Mode::empty(), device)?)
}

#[cfg(not(target_os = "linux"))]
fn make_special(_: &Path, _: u32, _: u64) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
