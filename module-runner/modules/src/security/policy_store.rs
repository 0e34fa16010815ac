//! The SELinux policy that a host is set up with.
//!
//! semanage is a Python program that takes seconds to start. So what is wanted is looked up in the policy's files
//! wherever they hold it, and semanage is needed only for a change.

use sdk::prelude::*;
use sdk::target::Output;

use crate::shared::system_file;

pub const CONFIG: &str = "/etc/selinux/config";
/// The kernel has this only while SELinux is on. It holds 1 for enforcing.
pub const ENFORCE: &str = "/sys/fs/selinux/enforce";

pub struct PolicyStore {
    name: String,
}

impl PolicyStore {
    /// Fails where SELinux is off, unless the task allows that.
    pub fn open(target: &Target, ignore_selinux_state: bool) -> Result<Self> {
        if !ignore_selinux_state && !target.exists(ENFORCE) {
            return Err(failure!("SELinux is disabled on this host.")
                .hint("To set up the policy for a later boot, set `ignore_selinux_state: true`."));
        }
        Ok(Self { name: configured_policy(target)? })
    }

    /// A path in the policy as it is installed.
    pub fn installed(&self, path: &str) -> String {
        format!("/etc/selinux/{}/{path}", self.name)
    }

    /// One of the files in which semanage keeps the host's own records, such as `ports.local`.
    pub fn local_records(&self, target: &Target, file: &str) -> Result<String> {
        let settings = system_file::read(target, "/etc/selinux/semanage.conf")?;
        let root = system_file::variable(&settings, "store-root").unwrap_or("/var/lib/selinux");
        // The other two are where RHEL 7 and older systems have it.
        let folders =
            [format!("{root}/{}/active", self.name), self.installed("active"), self.installed("modules/active")];
        for folder in &folders {
            if target.stat(folder)?.is_some() {
                return system_file::read(target, &join(folder, file));
            }
        }
        Err(failure!("SELinux policy is not managed or store cannot be accessed: there is no {}.", folders[0]))
    }
}

pub fn configured_policy(target: &Target) -> Result<String> {
    Ok(system_file::variable(&system_file::read(target, CONFIG)?, "SELINUXTYPE").unwrap_or("targeted").into())
}

/// The words of each line that is no comment.
pub fn records(text: &str) -> impl DoubleEndedIterator<Item = Vec<&str>> {
    text.lines().filter(|line| !line.trim_start().starts_with('#')).map(|line| line.split_whitespace().collect())
}

/// `semanage SUBJECT`.
pub fn semanage(target: &Target, subject: &str) -> Result<Command> {
    let program = target.require_program("semanage").map_err(|missing| {
        let message = format!("{}. Install the package policycoreutils-python-utils.", missing.message());
        Failure::new(message)
    })?;
    Ok(Command::new([&program, subject]).untranslated())
}

/// semanage prints the exception that Ansible's modules give as their message.
pub fn checked(output: Output) -> Result<Output> {
    if output.succeeded() { Ok(output) } else { Err(output.failure(&output.stderr)) }
}
