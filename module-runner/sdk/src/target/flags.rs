//! The file flags that `lsattr` shows and `chattr` sets.

use std::io;

use super::{Command, Target};
use crate::undo::Affects;
use crate::{Failure, Result};

/// Letter, bit and Ansible's name, in the order that `lsattr` prints them.
const FLAGS: [(char, u32, &str); 22] = [
    ('s', 0x1, "zero"),
    ('u', 0x2, "undelete"),
    ('S', 0x8, "synchronous"),
    ('D', 0x1_0000, "dirsync"),
    ('i', 0x10, "immutable"),
    ('a', 0x20, "append"),
    ('d', 0x40, "nodump"),
    ('A', 0x80, "noatime"),
    ('c', 0x4, "compressed"),
    ('E', 0x800, "encrypted"),
    ('j', 0x4000, "journaling"),
    ('I', 0x1000, "indexed"),
    ('t', 0x8000, "notail"),
    ('T', 0x2_0000, "blockroot"),
    ('e', 0x8_0000, "extents"),
    ('C', 0x80_0000, "nocow"),
    ('x', 0x200_0000, ""),
    ('F', 0x4000_0000, ""),
    ('N', 0x1000_0000, "inline"),
    ('P', 0x2000_0000, ""),
    ('V', 0x10_0000, ""),
    ('m', 0x400, ""),
];

/// They describe how the file is stored, so `=` leaves them as they are.
const KEPT_BY_THE_FILE_SYSTEM: &str = "EIeNV";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileFlags(u32);

impl FileFlags {
    fn parse(letters: &str) -> Option<Self> {
        let bit = |letter| FLAGS.iter().find(|flag| flag.0 == letter).map(|flag| flag.1);
        letters.chars().try_fold(0, |bits, letter| Some(bits | bit(letter)?)).map(Self)
    }

    fn set(self) -> impl Iterator<Item = &'static (char, u32, &'static str)> {
        FLAGS.iter().filter(move |flag| self.0 & flag.1 != 0)
    }

    pub fn letters(self) -> String {
        self.set().map(|flag| flag.0).collect()
    }

    pub fn names(self) -> Vec<&'static str> {
        self.set().map(|flag| flag.2).filter(|name| !name.is_empty()).collect()
    }

    /// The flags after `+letters`, `-letters` or `=letters`; without a sign, `=`.
    fn after(self, change: &str) -> Option<Self> {
        let named = Self::parse(change.strip_prefix(['+', '-', '=']).unwrap_or(change))?.0;
        Some(Self(match change.chars().next() {
            Some('+') => self.0 | named,
            Some('-') => self.0 & !named,
            _ => self.0 & Self::parse(KEPT_BY_THE_FILE_SYSTEM)?.0 | named,
        }))
    }
}

/// The bits of `sucSiadAjtDTC`, which a user may set and clear.
const SETTABLE: u32 = 0x83_c0ff;

/// Those of a file or folder on this machine.
pub fn settable_flags(path: &std::path::Path) -> u32 {
    native::get(path).map_or(0, |(flags, _)| flags.0 & SETTABLE)
}

pub fn set_settable_flags(path: &std::path::Path, flags: u32) -> io::Result<()> {
    native::set(path, FileFlags(native::get(path)?.0.0 & !SETTABLE | flags))
}

impl Target<'_> {
    /// A file's or folder's flags and generation number, as far as its file system has them.
    pub fn flags(&self, path: &str) -> Option<(FileFlags, Option<String>)> {
        // Opening a device or a pipe could have effects.
        self.try_stat(path, false).ok().filter(|stat| stat.is_file() || stat.is_dir())?;
        if self.is_native() {
            return native::get(&self.system_path(path)).ok();
        }
        let listing = self.output_of("lsattr", &["-vd", &self.absolute(path)])?;
        let mut words = listing.split_whitespace();
        let (version, letters) = (words.next()?, words.next()?);
        Some((FileFlags::parse(&letters.replace('-', ""))?, Some(version.into())))
    }

    pub(super) fn set_flags(&mut self, path: &str, change: &str) -> Result<bool> {
        let before = self.flags(path).unwrap_or_default().0;
        let after = before.after(change).ok_or_else(|| {
            Failure::new("chattr failed")
                .with(crate::fields! { path: path, details: format!("'{change}' is not a list of file flags") })
                .hint("Give letters as for chattr, such as `+i`.")
                .parameter("attributes")
        })?;
        if after == before {
            return Ok(false);
        }
        let signed = if change.starts_with(['+', '-', '=']) { change.to_owned() } else { format!("={change}") };
        if self.system.is_read_only() {
            // This call does not pass through the system, which refuses all other changes then.
            return Err(Failure::new("The flags differ."));
        } else if !self.is_native() {
            self.apply(&Command::new([self.require_program("chattr")?, signed.clone(), self.absolute(path)]))?
                .checked()?;
        } else {
            let effect = |target: &Self| protocol::Effect::SetAttributes { path: target.absolute(path) };
            let begun = self.begin_recorded(Some(&Affects::attributes(path, false)))?;
            let done = self.perform(effect, |target| native::set(&target.system_path(path), after));
            self.end_recorded(begun, false);
            done.map_err(|error| {
                Failure::new("chattr failed")
                    .with(crate::fields! { path: path, details: crate::describe_io_error(&error) })
            })?;
        }
        self.log.properties.record("attributes", before.letters(), signed);
        Ok(true)
    }
}

#[cfg(target_os = "linux")]
mod native {
    use std::fs::File;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;

    use super::{FileFlags, io};

    fn open(path: &Path) -> io::Result<File> {
        File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(path)
    }

    pub fn get(path: &Path) -> io::Result<(FileFlags, Option<String>)> {
        let (file, mut version) = (open(path)?, [0_u32; 2]);
        // SAFETY: the descriptor is open, and the call writes at most a long.
        let has_version = unsafe { libc::ioctl(file.as_raw_fd(), libc::FS_IOC_GETVERSION, version.as_mut_ptr()) } == 0;
        Ok((FileFlags(rustix::fs::ioctl_getflags(&file)?.bits()), has_version.then(|| version[0].to_string())))
    }

    pub fn set(path: &Path, flags: FileFlags) -> io::Result<()> {
        Ok(rustix::fs::ioctl_setflags(open(path)?, rustix::fs::IFlags::from_bits_retain(flags.0))?)
    }
}

#[cfg(not(target_os = "linux"))]
mod native {
    use std::path::Path;

    use super::{FileFlags, io};

    pub fn get(_: &Path) -> io::Result<(FileFlags, Option<String>)> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn set(_: &Path, _: FileFlags) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use super::FileFlags;

    #[test]
    fn a_change_is_relative_to_the_present_flags() {
        let after = |change| FileFlags::parse("Ae").unwrap().after(change).map(FileFlags::letters);
        assert_eq!(["+i", "-A", "d", "=A"].map(|change| after(change).unwrap()), ["iAe", "e", "de", "Ae"]);
        assert_eq!(after("+?"), None);
    }
}
