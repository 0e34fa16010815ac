//! What a module says that a program may change.

use std::fs::File;
use std::io;
use std::path::Path;

use super::format::{Node, Reading, State, StateKind, Tree};

/// Stands for the verb in the command that controls a service.
pub const VERB: &str = "{verb}";

/// All that a program may change, so that a recorded run can take it back. By default, that is nothing.
#[derive(Clone, Debug, Default)]
pub struct Affects {
    pub(crate) trees: Vec<Tree>,
    pub(crate) states: Vec<State>,
}

impl Affects {
    /// These files and folders, with all that is in them. They need not exist.
    pub fn paths(paths: &[&str]) -> Self {
        Self::default().and_paths(paths)
    }

    pub fn and_paths(mut self, paths: &[&str]) -> Self {
        for path in paths {
            self.trees.push(Tree { path: (*path).into(), has_contents: true, is_recursive: true });
        }
        self
    }

    /// The owner, the mode, the flags and the extended attributes.
    pub fn attributes(path: &str, is_recursive: bool) -> Self {
        Self::default().and_attributes(path, is_recursive)
    }

    pub fn and_attributes(mut self, path: &str, is_recursive: bool) -> Self {
        self.trees.push(Tree { path: path.into(), has_contents: false, is_recursive });
        self
    }

    /// [`StateKind`] says what the other arguments mean.
    pub fn and_state(mut self, kind: StateKind, name: &str, probe: &[String], reverse: &[String], input: &str) -> Self {
        let (probe, reverse) = (probe.into(), reverse.into());
        self.states.push(State { kind, name: name.into(), probe, reverse, input: input.into() });
        self
    }

    pub fn and_iptables(self, program: &str, table: &str) -> Self {
        let list = [program, "-w", "-t", table, "-S"].map(String::from);
        self.and_state(StateKind::Iptables, table, &list, &[format!("{program}-restore")], "")
    }

    /// Something that `probe` shows and `reverse` sets back. `name` is for the report.
    pub fn setting(name: &str, probe: &[String], reverse: &[String]) -> Self {
        Self::default().and_state(StateKind::Setting, name, probe, reverse, "")
    }
}

/// What decides who gets in. A guard takes it back even if a program that says nothing has changed it.
pub(super) fn access() -> Affects {
    let files = Affects::paths(&["/etc/ssh", "/etc/sudoers", "/etc/sudoers.d", "/etc/doas.conf", "/etc/pam.d"]);
    let is_installed = |program: &&str| ["/usr/sbin", "/sbin"].iter().any(|it| Path::new(it).join(program).exists());
    ["iptables", "ip6tables"].into_iter().filter(is_installed).fold(files, |all, it| all.and_iptables(it, "filter"))
}

/// A step whose program is under way.
pub struct Begun {
    pub(super) id: u64,
    pub(super) time: u64,
    /// `None` if it cannot be reversed.
    pub(super) affects: Option<Affects>,
    pub(super) before: Vec<(String, Node)>,
    pub(super) readings: Vec<Reading>,
    /// The record's log. It has no name any more if the record has been removed meanwhile.
    pub(super) log: File,
    /// Holds the snapshot's lock.
    pub(super) _snapshot: Option<File>,
    /// Under a guard, a step that cannot be reversed has a second one for [`access`].
    pub(super) access: Option<Box<Begun>>,
}

/// Takes note of what a [`System`](crate::System) cannot see.
pub trait StepRecorder {
    /// Call it before a program runs. Without `affects`, it cannot be reversed. Paths must be absolute.
    fn begin(&self, affects: Option<Affects>) -> io::Result<Begun>;
    /// Call it after the program. Its claim is believed only if there is no other way to tell.
    fn end(&self, begun: Begun, claims_no_change: bool) -> io::Result<()>;
    /// Notes that the task changes the host in a way that no runner sees.
    fn note_irreversible(&self) -> io::Result<()>;
    /// Notes that the run becomes this user.
    fn note_user(&self, name: &str) -> io::Result<()>;
}
