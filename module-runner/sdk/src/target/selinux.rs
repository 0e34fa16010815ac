//! SELinux contexts, read and written as the extended attribute that holds them.

use std::ffi::OsStr;
use std::io;

use super::{FileAttributes, Target};
use crate::system::Change;
use crate::{Failure, Result, fields};

const ATTRIBUTE: &str = "security.selinux";

/// User, role, type and level. The level may itself hold colons.
fn split(context: &str) -> Vec<String> {
    context.trim_end_matches(['\0', '\n']).splitn(4, ':').map(str::to_owned).collect()
}

/// `current` with the parts that the task names replaced; `_default` takes the policy's.
fn merge(current: &[String], wanted: [Option<&str>; 4], default: impl Fn() -> Option<Vec<String>>) -> Vec<String> {
    let part = |(index, (current, wanted)): (usize, (&String, Option<&str>))| match wanted {
        Some("_default") => {
            default().and_then(|default| default.get(index).cloned()).unwrap_or_else(|| current.clone())
        }
        wanted => wanted.unwrap_or(current).to_owned(),
    };
    current.iter().zip(wanted).enumerate().map(part).collect()
}

impl Target<'_> {
    /// `None` where SELinux is off.
    pub fn selinux_context(&self, path: &str) -> Option<Vec<String>> {
        if !self.login.selinux {
            return None;
        }
        let value = self.extended_attribute(path, ATTRIBUTE).ok()??;
        Some(split(&String::from_utf8_lossy(&value)))
    }

    /// What the policy gives to a new file at `path`.
    pub(super) fn default_context(&self, path: &str) -> Option<Vec<String>> {
        if !self.login.selinux {
            return None;
        }
        let answer = self.output_of("matchpathcon", &["-n", &self.absolute(path)])?;
        Some(split(&answer)).filter(|parts| parts.len() >= 3)
    }

    /// Sets the context of `path`, which is or will become `final_path`.
    pub(super) fn set_context(&mut self, path: &str, final_path: &str, attributes: &FileAttributes) -> Result<bool> {
        let wanted =
            [&attributes.seuser, &attributes.serole, &attributes.setype, &attributes.selevel].map(Option::as_deref);
        if wanted.iter().all(Option::is_none) {
            return Ok(false);
        }
        let Some(before) = self.selinux_context(path) else {
            return Ok(false);
        };
        let after = merge(&before, wanted, || self.default_context(final_path));
        let changed = after != before && self.write_context(path, final_path, &after)?;
        if changed {
            self.log.properties.record("secontext", before, after);
        }
        Ok(changed)
    }

    /// False on a file system that has one context for all its files, such as NFS or FAT.
    pub(super) fn write_context(&mut self, path: &str, final_path: &str, context: &[String]) -> Result<bool> {
        let value = context.join(":") + "\0";
        let change = Change::ExtendedAttribute { name: OsStr::new(ATTRIBUTE), value: Some(value.as_bytes()) };
        let written = if path == final_path { self.change(path, change) } else { self.change_temporary(path, change) };
        match written {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(false),
            Err(error) => Err(Failure::new(format!("invalid selinux context: {}", crate::describe_io_error(&error)))
                .with(fields! { new_context: context })),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{merge, split};

    #[test]
    fn only_the_named_parts_change() {
        let current = split("staff_u:object_r:tmp_t:s0:c1,c2\0");
        let merged = merge(&current, [Some("_default"), None, Some("etc_t"), None], || Some(split("system_u:r:t:s0")));
        assert_eq!(merged, ["system_u", "object_r", "etc_t", "s0:c1,c2"]);
    }
}
