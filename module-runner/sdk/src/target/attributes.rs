//! Owner, group, mode, SELinux context and flags: the options that every module with a file to write shares.

use protocol::{Effect, EffectStatus};

use super::Target;
use super::mode::{self, Mode};
use crate::system::{Change, Stat};
use crate::{Failure, Result, failure, fields, params};

params! {
    #[derive(Clone, Debug, Default)]
    FileAttributes {
        /// The permissions, in quoted octal (`"0644"`) or as for chmod (`u=rw,g=r,o=r`). Without it, a new file's
        /// follow the umask and an existing file keeps its own.
        mode: Option<Mode>,
        /// The user who owns it, by name or number.
        owner: Option<String>,
        /// The group that owns it, by name or number.
        group: Option<String>,
        /// The user in its SELinux context. `_default` takes the policy's.
        seuser: Option<String>,
        /// The role in its SELinux context. `_default` takes the policy's.
        serole: Option<String>,
        /// The level in its SELinux context. `_default` takes the policy's.
        selevel: Option<String>,
        /// The type in its SELinux context. `_default` takes the policy's.
        setype: Option<String>,
        /// Its flags, as for chattr: `+i` adds one, `-i` removes one, and letters alone set exactly those.
        attributes["attr"]: Option<String>,
        /// Write in place when the file cannot be replaced in one step, as with a bind mount. A reader may then see
        /// it half written.
        unsafe_writes: bool = false,
    }
}

impl FileAttributes {
    /// Nothing but a mode.
    pub fn of_mode(mode: impl Into<Mode>) -> Self {
        Self { mode: Some(mode.into()), ..Self::default() }
    }

    pub fn with_mode(&self, mode: Option<Mode>) -> Self {
        Self { mode, ..self.clone() }
    }

    /// With the SELinux context that the policy has for the path.
    pub fn with_default_context(self) -> Self {
        let [seuser, serole, setype, selevel] = [(); 4].map(|()| Some("_default".to_owned()));
        Self { seuser, serole, setype, selevel, ..self }
    }

    /// Only the owner and the group.
    pub fn ownership(&self) -> Self {
        Self { owner: self.owner.clone(), group: self.group.clone(), ..Self::default() }
    }
}

/// The owner, group and permissions that a file is to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct OwnerAndMode {
    pub uid: u32,
    pub gid: u32,
    pub permissions: u32,
}

impl OwnerAndMode {
    pub fn of(stat: &Stat) -> Self {
        Self { uid: stat.uid, gid: stat.gid, permissions: stat.permissions() }
    }
}

/// Ansible gives the reason only for chmod, so for the others it is in the hint.
pub(super) fn refusal(tool: &str, path: &str, error: &std::io::Error) -> Failure {
    match tool {
        "chmod" => failure!("chmod failed: {}", crate::numbered_io_error(error)),
        _ => failure!("{tool} failed").hint(format!("{path}: {}.", crate::describe_io_error(error))),
    }
}

impl Target<'_> {
    fn wanted_id(&self, name: Option<&str>, option: &str) -> Result<Option<u32>> {
        let Some(name) = name else { return Ok(None) };
        let (tool, noun) = if option == "owner" { ("chown", "user") } else { ("chgrp", "group") };
        let look_up = || match noun {
            "user" => self.user_by_name(name).map(|user| user.uid),
            _ => self.group_by_name(name).map(|group| group.gid),
        };
        name.trim().parse().ok().or_else(look_up).map(Some).ok_or_else(|| {
            failure!("{tool} failed: failed to look up {noun} {name}")
                .hint(format!("Create the {noun} first, or give its number."))
                .parameter(option)
        })
    }

    /// Fails for an unknown owner or a malformed mode, so that nothing is created with the wrong ones.
    pub fn check_attributes(&self, attributes: &FileAttributes) -> Result<()> {
        self.wanted_id(attributes.owner.as_deref(), "owner")?;
        self.wanted_id(attributes.group.as_deref(), "group")?;
        attributes.mode.iter().try_for_each(|mode| mode.resolve(0, false, 0).map(drop))
    }

    /// Works out what a file like `stat` is to become, and records the differences.
    pub(super) fn resolve_attributes(&mut self, stat: &Stat, attributes: &FileAttributes) -> Result<OwnerAndMode> {
        let uid = self.wanted_id(attributes.owner.as_deref(), "owner")?.unwrap_or(stat.uid);
        let gid = self.wanted_id(attributes.group.as_deref(), "group")?.unwrap_or(stat.gid);
        let mut current = stat.permissions();
        if (uid, gid) != (stat.uid, stat.gid) && !stat.is_dir() {
            // The kernel drops these when a file changes hands.
            current &= if current & 0o010 == 0 { !0o4000 } else { !0o6000 };
        }
        let resolve = |mode: &Mode| mode.resolve(current, stat.is_dir(), self.login.umask);
        let permissions = attributes.mode.as_ref().map_or(Ok(current), resolve)?;
        for (name, before, after) in [("owner", stat.uid, uid), ("group", stat.gid, gid)] {
            if before != after {
                self.log.properties.record(name, before, after);
            }
        }
        if permissions != current {
            self.log.properties.record("mode", mode::format(current), mode::format(permissions));
        }
        // A link has no permissions of its own.
        Ok(OwnerAndMode { uid, gid, permissions: if stat.is_link() { current } else { permissions } })
    }

    pub(super) fn set_attributes(&mut self, path: &str, attributes: &FileAttributes) -> Result<bool> {
        let Some(stat) = self.lstat(path)? else {
            if !self.check_mode() {
                return Err(failure!("{path} has disappeared."));
            }
            // An earlier step would have created it.
            self.record(EffectStatus::Predicted, |target| Effect::SetAttributes { path: target.absolute(path) });
            return Ok(true);
        };
        let at_path = |failure: Failure| failure.with(fields! { path: path });
        let wanted = self.resolve_attributes(&stat, attributes).map_err(at_path)?;
        // An immutable file allows no other change, so flags are taken off first and put on last.
        let flags = attributes.attributes.as_deref().filter(|_| !stat.is_link());
        let mut changed = false;
        if let Some(removal) = flags.filter(|flags| flags.starts_with('-')) {
            changed |= self.set_flags(path, removal)?;
        }
        changed |= self.set_context(path, path, attributes).map_err(at_path)?;
        let failed = |tool: &str, error| at_path(refusal(tool, path, &error));
        let (uid, gid) =
            ((wanted.uid != stat.uid).then_some(wanted.uid), (wanted.gid != stat.gid).then_some(wanted.gid));
        if uid.or(gid).is_some() {
            let tool = if uid.is_some() { "chown" } else { "chgrp" };
            self.change(path, Change::Owner { uid, gid }).map_err(|error| failed(tool, error))?;
        }
        if wanted != OwnerAndMode::of(&stat) && attributes.mode.is_some() && !stat.is_link() {
            self.change(path, Change::Mode(wanted.permissions)).map_err(|error| failed("chmod", error))?;
        }
        if let Some(flags) = flags {
            changed |= self.set_flags(path, flags)?;
        }
        Ok(changed || wanted != OwnerAndMode::of(&stat))
    }
}
