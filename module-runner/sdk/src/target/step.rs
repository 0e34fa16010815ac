//! The changes that a module can ask for. A `&Command` is one too.

use std::io;

use pycompat::path::{dirname, join};

use super::temporary::random_name;
pub use super::write::{Content, Write, Written};
use super::{FileAttributes, Step, Target, os_path};
use crate::system::{Change, Open, Time};
use crate::{Failure, Result, failure, fields};

/// Sets those attributes of the path itself that differ. Gives whether any did.
pub struct Attributes<'s>(pub &'s str, pub &'s FileAttributes);

impl Step for Attributes<'_> {
    type Done = bool;

    fn apply_to(self, target: &mut Target) -> Result<bool> {
        target.set_attributes(self.0, self.1)
    }
}

/// Makes a folder and its missing parents, giving the attributes to each that it makes. Gives whether it made any.
pub struct Directories<'s>(pub &'s str, pub &'s FileAttributes);

impl Step for Directories<'_> {
    type Done = bool;

    fn apply_to(self, target: &mut Target) -> Result<bool> {
        let (mut missing, mut level) = (Vec::new(), self.0);
        while (missing.is_empty() || !level.is_empty()) && !target.is_dir(level) && missing.last() != Some(&level) {
            missing.push(level);
            level = dirname(level.trim_end_matches('/'));
        }
        if missing.is_empty() || target.check_mode() {
            target.changed |= !missing.is_empty();
            return Ok(!missing.is_empty());
        }
        target.check_attributes(self.1)?;
        let mut made = false;
        for level in missing.into_iter().rev() {
            match target.change(level, Change::MakeDirectory { mode: 0o777 }) {
                Ok(()) => made |= target.set_attributes(level, self.1).map(|_| true)?,
                // Another task was quicker, or the path has `..` in it.
                Err(_) if target.is_dir(level) => {}
                Err(error) => {
                    let reason = crate::describe_io_error(&error);
                    return Err(failure!("There was an issue creating {level} as requested: {reason}"));
                }
            }
        }
        Ok(made)
    }
}

/// Removes a file, a link or a whole tree, if it is there. Gives whether it was.
pub struct Remove<'s>(pub &'s str);

impl Step for Remove<'_> {
    type Done = bool;

    fn apply_to(self, target: &mut Target) -> Result<bool> {
        // With a trailing slash, a link to a folder would stand for the folder.
        let path = Some(self.0.trim_end_matches('/')).filter(|path| !path.is_empty()).unwrap_or(self.0);
        let Some(stat) = target.lstat(self.0)?.and(target.lstat(path)?) else { return Ok(false) };
        if stat.is_link() && path != self.0 {
            return Err(failure!("Could not remove '{}': it is a symbolic link", self.0)
                .hint("Leave out the trailing slash to remove the link."));
        }
        if target.stat("/")?.is_some_and(|root| root.is_same_file(&stat)) {
            return Err(failure!("Refusing to remove '{}', which is the root directory.", self.0)
                .hint("A variable in the path is probably empty."));
        }
        match target.change(path, if stat.is_dir() { Change::RemoveTree } else { Change::RemoveFile }) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Failure::io("remove", path, &error)),
            removed => Ok(removed.is_ok()),
        }
    }
}

/// Renames within one file system.
pub struct Rename<'s> {
    pub from: &'s str,
    pub to: &'s str,
}

impl Step for Rename<'_> {
    type Done = ();

    fn apply_to(self, target: &mut Target) -> Result<()> {
        let renamed = target.change(self.from, Change::Rename { to: &target.system_path(self.to) });
        renamed.map_err(|error| Failure::io(&format!("move '{}' to", self.from), self.to, &error))
    }
}

/// Makes `path` a link, in one step replacing whatever is there, short of a folder that is not empty.
pub struct Link<'s> {
    pub path: &'s str,
    pub to: &'s str,
    pub hard: bool,
}

impl Step for Link<'_> {
    type Done = ();

    fn apply_to(self, target: &mut Target) -> Result<()> {
        let to = if self.hard { target.system_path(self.to) } else { os_path(self.to) };
        let link = if self.hard { Change::HardLink { to: &to } } else { Change::Symlink { to: &to } };
        let failed = |action: &str, error| {
            failure!("Error while {action}: {}: '{}' -> '{}'", crate::describe_io_error(&error), self.to, self.path)
                .with(fields! { path: self.path })
        };
        let Some(present) = target.lstat(self.path)? else {
            return target.change(self.path, link).map_err(|error| failed("linking", error));
        };
        let temporary = (!target.check_mode()).then(|| target.sibling(self.path));
        let staged = temporary.as_ref().map_or(self.path, |temporary| &temporary.path);
        let mut replace = || {
            target.change(staged, link)?;
            if present.is_dir() {
                target.change(self.path, Change::RemoveEmptyDirectory)?;
            }
            target.change(staged, Change::Rename { to: &target.system_path(self.path) })
        };
        replace().map_err(|error| failed("replacing", error))
    }
}

/// Makes an empty file where there is none.
pub struct Create<'s>(pub &'s str);

impl Step for Create<'_> {
    type Done = ();

    fn apply_to(self, target: &mut Target) -> Result<()> {
        if !target.check_mode() {
            let created = target.system.open(&target.system_path(self.0), Open::Overwrite);
            created.and_then(|file| file.finish(false)).map_err(|error| Failure::io("create", self.0, &error))?;
        }
        target.changed = true;
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Preserve,
    Now,
    At(Time),
}

/// Sets a file's times, following a link. Gives whether they differed.
pub struct Times<'s> {
    pub path: &'s str,
    pub accessed: When,
    pub modified: When,
}

impl Step for Times<'_> {
    type Done = bool;

    fn apply_to(self, target: &mut Target) -> Result<bool> {
        if (self.accessed, self.modified) == (When::Preserve, When::Preserve) {
            return Ok(false);
        }
        let failed = |error| {
            failure!("Error while updating modification or access time: {}", crate::describe_io_error(&error))
                .with(fields! { path: self.path })
        };
        let (stat, now) = (target.try_stat(self.path, true).map_err(failed)?, Time::now());
        let mut resolve = |name, when, before: Time| {
            let after = match when {
                When::Preserve => before,
                When::Now => now,
                When::At(time) => time,
            };
            if after != before {
                target.properties.record(name, before.as_float(), after.as_float());
            }
            after
        };
        let accessed = resolve("atime", self.accessed, stat.accessed);
        let modified = resolve("mtime", self.modified, stat.modified);
        let change = match (self.accessed, self.modified) {
            (When::Now, When::Now) => Change::Touch,
            _ if (accessed, modified) == (stat.accessed, stat.modified) => return Ok(false),
            _ => Change::Times { accessed, modified },
        };
        target.change(self.path, change).map(|()| true).map_err(failed)
    }
}

/// Makes a private, empty file or folder with a name that nothing has yet. Gives its path.
pub struct Unique<'s> {
    pub folder: &'s str,
    pub prefix: &'s str,
    pub suffix: &'s str,
    pub directory: bool,
}

impl Step for Unique<'_> {
    type Done = String;

    fn apply_to(self, target: &mut Target) -> Result<String> {
        let path = target.absolute(&join(self.folder, &format!("{}{}{}", self.prefix, random_name(8), self.suffix)));
        let made = if self.directory || target.check_mode() {
            target.change(&path, Change::MakeDirectory { mode: 0o700 })
        } else {
            target.system.open(&target.system_path(&path), Open::Private).and_then(|file| file.finish(false))
        };
        made.map_err(|error| Failure::io("create", &path, &error))?;
        target.changed = true;
        Ok(path)
    }
}

/// A change that no other step covers, such as a request to an API. Gives `None` in check mode.
pub struct Custom<F>(pub F);

impl<T, F: FnOnce(&Target) -> Result<T>> Step for Custom<F> {
    type Done = Option<T>;

    fn apply_to(self, target: &mut Target) -> Result<Option<T>> {
        let done = (!target.check_mode()).then(|| self.0(target)).transpose()?;
        target.changed = true;
        Ok(done)
    }
}
