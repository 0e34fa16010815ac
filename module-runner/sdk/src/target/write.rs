//! The one way to give a file new content, so that a reader sees the old file or the new one and never a part.
//!
//! The content is first written to a private file in the same folder ("staged"). That file gets its final owner and
//! mode, and is shown to the validator. Then the old file is backed up if the task asks, and one rename puts the new
//! one in place. A failure before the rename leaves the host as it was.

use std::io::{self, Write as _};

use protocol::{Effect, EffectStatus};
use pycompat::path::{basename, parent};
use pycompat::shlex;

use super::attributes::OwnerAndMode;
use super::temporary::Temporary;
use super::{Command, FileAttributes, Output, Staged, Step, Target};
use crate::system::{Change, FileKind, Open, Stat};
use crate::{Context, Failure, Result, failure, fields};

pub enum Content<'c, 'a> {
    Bytes(&'c [u8]),
    /// Another file on the host.
    File(&'c str),
    /// From [`Target::stage`].
    Staged(Staged<'a>),
}

/// Replaces `path` itself, even if it is a link. It always writes, so the module must compare the content first.
/// What `attributes` leaves open, an existing file keeps.
pub struct Write<'c, 'a> {
    path: &'c str,
    content: Content<'c, 'a>,
    attributes: &'c FileAttributes,
    backup: bool,
    validate: Option<&'c str>,
    model: Option<&'c str>,
    diff: bool,
}

#[derive(Debug, Default)]
pub struct Written {
    pub backup: Option<String>,
    /// What the validator said.
    pub validation: Option<Output>,
    /// Whether `attributes` asked for anything that the file would not have had anyway.
    pub attributes_changed: bool,
}

impl Written {
    /// `backup_file`, if a backup was made.
    pub fn backup_field(&self) -> protocol::JsonMap {
        self.backup.as_ref().map(|path| fields! { backup_file: path }).unwrap_or_default()
    }
}

impl<'c, 'a> Write<'c, 'a> {
    pub fn new(path: &'c str, content: Content<'c, 'a>, attributes: &'c FileAttributes) -> Self {
        Self { path, content, attributes, backup: false, validate: None, model: None, diff: true }
    }

    pub fn bytes(path: &'c str, content: &'c [u8], attributes: &'c FileAttributes) -> Self {
        Self::new(path, Content::Bytes(content), attributes)
    }

    pub fn backup(self, backup: bool) -> Self {
        Self { backup, ..self }
    }

    /// A command line that must accept the new file, whose path replaces `%s`.
    pub fn validate(self, validate: Option<&'c str>) -> Self {
        Self { validate: validate.filter(|line| !line.is_empty()), ..self }
    }

    /// For a module that shows no diff, or lays out its own.
    pub fn without_diff(self) -> Self {
        Self { diff: false, ..self }
    }

    /// Takes this file's times. In place of an existing file, it also takes its permissions, and inherits no owner.
    pub fn modelled_on(self, model: &'c str) -> Self {
        Self { model: Some(model), ..self }
    }
}

impl Step for Write<'_, '_> {
    type Done = Written;

    fn apply_to(self, target: &mut Target) -> Result<Written> {
        let Self { path, content, attributes, backup, validate, model, diff } = self;
        let present = target.lstat(path)?;
        if present.is_some_and(|stat| stat.is_dir()) {
            return Err(failure!("Could not replace '{path}': it is a directory"));
        }
        let is_device =
            present.is_some_and(|stat| matches!(stat.kind(), FileKind::CharacterDevice | FileKind::BlockDevice));
        if is_device && !attributes.unsafe_writes {
            return Err(
                failure!("Could not replace '{path}': it is a device").hint("`unsafe_writes: true` writes to it.")
            );
        }
        let replaced = present.filter(|stat| !stat.is_link());
        if let (Content::Bytes(after), true) = (&content, diff && target.diff_mode()) {
            let before = if target.is_file(path) { target.read(path)? } else { Vec::new() };
            let (before, after) = (String::from_utf8_lossy(&before), String::from_utf8_lossy(after));
            target
                .log
                .content_diffs
                .push(fields! { before_header: path, before: before, after_header: path, after: after });
        }
        let effect = |target: &Target| Effect::WroteFile { path: target.absolute(path) };
        if target.check_mode() {
            target.record(EffectStatus::Predicted, effect);
            let attributes_changed = replaced.is_some() && target.set_attributes(path, attributes)?;
            return Ok(Written { attributes_changed, ..Written::default() });
        }

        let failed = |error| Failure::io("write", path, &error);
        let copy_of = |source: &str| -> Result<Staged> {
            let mut staged = target.stage(path, attributes.unsafe_writes)?;
            target.try_read_into(source, &mut staged).context(format!("Could not copy '{source}' to '{path}'"))?;
            Ok(staged)
        };
        let staged = match content {
            Content::Staged(staged) if target.absolute(staged.folder()) == target.absolute(parent(path)) => staged,
            Content::Staged(elsewhere) => copy_of(&elsewhere.finish(false).map_err(failed)?.path)?,
            Content::File(source) => copy_of(source)?,
            Content::Bytes(bytes) => {
                let mut staged = target.stage(path, attributes.unsafe_writes)?;
                staged.write_all(bytes).map(|()| staged).map_err(failed)?
            }
        };
        // Waiting for the disk is slow, and needed only where a crash could lose the old content.
        let mut temporary = staged.finish(replaced.is_some()).map_err(failed)?;
        let mut attributes_changed =
            target.set_staged_attributes(&temporary.path, path, replaced, model, attributes)?;
        let validation = validate.map(|line| target.validate(line, &temporary.path)).transpose()?;
        target.keep_going()?;
        let mut backup = if backup && target.is_file(path) { Some(target.back_up(path)?) } else { None };

        if let Some(removal) = attributes.attributes.as_deref().filter(|flags| flags.starts_with('-')) {
            attributes_changed |= replaced.is_some() && target.set_flags(path, removal)?;
        }
        let renamed = if is_device {
            Err(io::ErrorKind::ResourceBusy.into())
        } else {
            target.change_temporary(&temporary.path, Change::Rename { to: &target.system_path(path) })
        };
        if let Some(backup) = &mut backup
            && (renamed.is_ok() || attributes.unsafe_writes)
        {
            backup.keep();
            target.record(EffectStatus::Changed, |target| Effect::WroteFile { path: target.absolute(&backup.path) });
        }
        if renamed.is_err() && !attributes.unsafe_writes {
            // Through a shell, an error does not prove that the rename did not happen.
            target.record(EffectStatus::Failed, effect);
        }
        match renamed {
            Ok(()) => {
                temporary.keep();
                target.record(EffectStatus::Changed, effect);
            }
            Err(_) if attributes.unsafe_writes => {
                target.perform(effect, |target| target.overwrite(&temporary.path, path)).map_err(failed)?;
                attributes_changed = target.set_attributes(path, attributes)?;
            }
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
                return Err(Failure::io("replace", path, &error)
                    .hint("The file is probably a bind mount. `unsafe_writes: true` writes it in place."));
            }
            Err(error) => return Err(Failure::io("replace", path, &error)),
        }
        if let Some(flags) = &attributes.attributes {
            attributes_changed |= target.set_flags(path, flags)?;
        }
        Ok(Written { backup: backup.map(|backup| backup.path.clone()), validation, attributes_changed })
    }
}

impl<'a> Target<'a> {
    /// Gives the staged file its final attributes, so that it is never seen at `path` with others.
    fn set_staged_attributes(
        &mut self,
        staged: &str,
        path: &str,
        replaced: Option<Stat>,
        model: Option<&str>,
        attributes: &FileAttributes,
    ) -> Result<bool> {
        let failed = |error| Failure::io("set the attributes of", path, &error);
        let fresh = self.try_stat(staged, false).map_err(failed)?;
        let model = model.map(|model| self.try_stat(model, true)).transpose().map_err(failed)?;
        let inherited = match (model, replaced) {
            (Some(model), Some(_)) => Stat { mode: model.mode, ..fresh },
            (None, Some(replaced)) => replaced,
            (_, None) => Stat { mode: 0o666 & !self.login.umask, ..fresh },
        };
        let wanted = self.resolve_attributes(&inherited, attributes)?;
        let (uid, gid) =
            ((wanted.uid != fresh.uid).then_some(wanted.uid), (wanted.gid != fresh.gid).then_some(wanted.gid));
        for (uid, gid, asked_for, tool) in
            [(None, gid, attributes.group.is_some(), "chgrp"), (uid, None, attributes.owner.is_some(), "chown")]
        {
            // Only root can keep the owner of a file that it replaces, and Ansible does not insist.
            if uid.or(gid).is_some()
                && let Err(error) = self.change_temporary(staged, Change::Owner { uid, gid })
                && (asked_for || error.kind() != io::ErrorKind::PermissionDenied)
            {
                return Err(super::attributes::refusal(tool, path, &error));
            }
        }
        if replaced.is_some() {
            self.copy_extended_attributes(path, staged);
        } else if let Some(context) = self.default_context(path) {
            self.write_context(staged, path, &context)?;
        }
        self.change_temporary(staged, Change::Mode(wanted.permissions)).or_else(|error| {
            // FAT and some network file systems have one mode for all files.
            let optional = matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported);
            if optional && attributes.mode.is_none() { Ok(()) } else { Err(failed(error)) }
        })?;
        if let Some(Stat { accessed, modified, .. }) = model {
            self.change_temporary(staged, Change::Times { accessed, modified }).map_err(failed)?;
        }
        Ok(self.set_context(staged, path, attributes)? || wanted != OwnerAndMode::of(&inherited))
    }

    /// Carries over ACLs, the SELinux context and the like, as far as the user is allowed to.
    fn copy_extended_attributes(&self, from: &str, to: &str) {
        for (name, value) in self.system.extended_attributes(&self.system_path(from)).unwrap_or_default() {
            // These hold a signature or hash of the old content, which the new one would not match.
            if name != "security.ima" && name != "security.evm" {
                _ = self.change_temporary(to, Change::ExtendedAttribute { name: &name, value: Some(&value) });
            }
        }
    }

    fn validate(&self, line: &str, staged: &str) -> Result<Output> {
        if !line.contains("%s") {
            return Err(failure!("validate must contain %s: {line}").parameter("validate"));
        }
        // Validators paste `%s` into shell snippets unquoted, so the path must be harmless there.
        let path = if shlex::quote(staged) == staged {
            staged.to_owned()
        } else {
            let mode = self.try_stat(staged, false).map_or(0o600, |stat| stat.permissions());
            self.scratch_file(basename(staged), mode, |copy| {
                self.try_read_into(staged, copy).context("Could not copy the file for validation")
            })?
        };
        let line: Vec<_> = line.split("%%").map(|part| part.replace("%s", &path)).collect();
        let words = shlex::split(&line.join("%")).map_err(|reason| Failure::new(reason).parameter("validate"))?;
        let output = self.query(&Command::new(words.iter().map(|word| self.expand(word))))?;
        if output.succeeded() {
            return Ok(output);
        }
        Err(failure!("failed to validate: rc:{} error:{}", output.rc, output.stderr)
            .with(fields! { exit_status: output.rc, stdout: output.stdout, stderr: output.stderr })
            .hint("The file was left as it was.")
            .parameter("validate"))
    }

    /// Copies `path` to `PATH.PID.DATE@TIME~`. The copy goes again unless it is kept.
    fn back_up(&self, path: &str) -> Result<Temporary<'a>> {
        let stamp = chrono::Local::now().format("%Y-%m-%d@%H:%M:%S");
        // One runner serves many tasks, so its pid and the second alone would let one backup replace another.
        let mut names = (self.login.pid..).map(|number| format!("{path}.{number}.{stamp}~"));
        let name = names.find(|name| self.try_stat(name, false).is_err()).unwrap_or_default();
        let copy = || -> io::Result<()> {
            let (original, mut staged) = (self.try_stat(path, true)?, self.stage_beside(path)?);
            self.try_read_into(path, &mut staged)?;
            let staged = staged.finish(true)?;
            _ = self.change_temporary(&staged.path, Change::Owner { uid: Some(original.uid), gid: Some(original.gid) });
            self.copy_extended_attributes(&self.through_link(path), &staged.path);
            self.change_temporary(&staged.path, Change::Mode(original.permissions()))?;
            self.change_temporary(
                &staged.path,
                Change::Times { accessed: original.accessed, modified: original.modified },
            )?;
            self.change_temporary(&staged.path, Change::Rename { to: &self.system_path(&name) })
        };
        copy().context(format!("Could not make backup of {path} to {name}"))?;
        Ok(self.temporary(name, Change::RemoveFile))
    }

    fn overwrite(&self, source: &str, path: &str) -> io::Result<()> {
        let mut writer = self.system.open(&self.system_path(path), Open::Overwrite)?;
        self.try_read_into(source, &mut writer)?;
        writer.finish(true)
    }
}
