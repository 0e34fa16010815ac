//! The changes that a module can ask for. Each is a value that it passes to [`Target::apply`], which carries it out, or
//! in check mode only predicts it, and logs its effect. A `&Command` is a step too.

use std::io;

use protocol::{Effect, EffectStatus};
use pycompat::path::{dirname, join};

use super::temporary::random_name;
pub use super::write::{Content, Write, Written};
use super::{FileAttributes, Step, Target, effect_of, os_path};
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
        // A file in a parent's place ends the search too. Making the folder below it then says what is wrong.
        let is_there = |level: &str| if level == self.0 { target.is_dir(level) } else { target.exists(level) };
        while (missing.is_empty() || !level.is_empty()) && !is_there(level) && missing.last() != Some(&level) {
            missing.push(level);
            level = dirname(level.trim_end_matches('/'));
        }
        if missing.is_empty() {
            return Ok(false);
        }
        if target.check_mode() {
            for level in missing.into_iter().rev() {
                target.record(EffectStatus::Predicted, |target| Effect::MadeFolder { path: target.absolute(level) });
            }
            return Ok(true);
        }
        target.check_attributes(self.1)?;
        let mut made = false;
        for level in missing.into_iter().rev() {
            match target.change(level, Change::MakeDirectory { mode: 0o777 }) {
                Ok(()) => {
                    target.set_attributes(level, self.1)?;
                    made = true;
                }
                // Another task was quicker, or the path has `..` in it.
                Err(_) if target.is_dir(level) => {}
                Err(error) => {
                    let reason = crate::numbered_io_error(&error);
                    return Err(failure!("There was an issue creating {level} as requested: {reason}: b'{level}'"));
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
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                let failure = Failure::io("remove", path, &error);
                let reason = crate::numbered_io_error(&error);
                Err(if stat.is_dir() {
                    failure.reworded(format!("rmtree failed: {reason}: '{path}'"))
                } else {
                    failure
                })
            }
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
            failure!("Error while {action}: {}: b'{}' -> b'{}'", crate::numbered_io_error(&error), self.to, self.path)
                .with(fields! { path: self.path })
        };
        let Some(present) = target.lstat(self.path)? else {
            return target.change(self.path, link).map_err(|error| failed("linking", error));
        };
        let replace = |target: &Target| {
            let (staged, path) = (target.sibling(self.path), target.system_path(self.path));
            target.change_temporary(&staged.path, link)?;
            if present.is_dir() {
                target.system.change(&path, Change::RemoveEmptyDirectory)?;
            }
            target.change_temporary(&staged.path, Change::Rename { to: &path })
        };
        let effect = |target: &Target| effect_of(link, target.absolute(self.path));
        target.perform(effect, replace).map(drop).map_err(|error| failed("replacing", error))
    }
}

/// Makes an empty file where there is none.
pub struct Create<'s>(pub &'s str);

impl Step for Create<'_> {
    type Done = ();

    fn apply_to(self, target: &mut Target) -> Result<()> {
        target.create(self.0, Open::Overwrite).map_err(|error| Failure::io("create", self.0, &error))
    }
}

impl Target<'_> {
    fn create(&mut self, path: &str, how: Open) -> io::Result<()> {
        let effect = |target: &Target| Effect::WroteFile { path: target.absolute(path) };
        self.perform(effect, |target| target.system.open(&target.system_path(path), how)?.finish(false)).map(drop)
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
            let reason = crate::numbered_io_error(&error);
            failure!("Error while updating modification or access time: {reason}: b'{}'", self.path)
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
                target.log.properties.record(name, before.as_float(), after.as_float());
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

/// Sets an extended attribute of the path itself. It always writes, so the module must compare the value first.
pub struct ExtendedAttribute<'s> {
    pub path: &'s str,
    pub name: &'s str,
    pub value: &'s [u8],
}

impl Step for ExtendedAttribute<'_> {
    type Done = ();

    fn apply_to(self, target: &mut Target) -> Result<()> {
        let change = Change::ExtendedAttribute { name: self.name.as_ref(), value: Some(self.value) };
        target
            .change(self.path, change)
            .map_err(|error| Failure::io(&format!("set {} of", self.name), self.path, &error))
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
        let made = if self.directory {
            target.change(&path, Change::MakeDirectory { mode: 0o700 })
        } else {
            target.create(&path, Open::Private)
        };
        made.map_err(|error| {
            Failure::io("create", &path, &error).reworded(format!("{}: '{path}'", crate::numbered_io_error(&error)))
        })?;
        Ok(path)
    }
}

/// A change that no other step covers, such as a request to an API. Gives `None` in check mode.
pub struct Custom<F>(pub F);

impl<T, F: FnOnce(&Target) -> Result<T>> Step for Custom<F> {
    type Done = Option<T>;

    fn apply_to(self, target: &mut Target) -> Result<Option<T>> {
        let effect = |target: &Target| Effect::Other { what: format!("a step of {}", target.request.module) };
        let begun = target.begin_recorded(target.affected.as_ref())?;
        let done = target.perform(effect, |target| self.0(target));
        target.end_recorded(begun, false);
        done
    }
}
