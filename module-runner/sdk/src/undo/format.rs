//! A record as it is stored. Hosts keep records across releases, so a change here needs a new [`VERSION`].
//!
//! The log has one [`Line`] of JSON after another. A step's id is the offset of its line. Old file contents lie one after
//! another in a second file.

use protocol::undo::Privacy;
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;
/// The folder in a user's home that holds the records.
pub const IN_HOME: &str = ".errand-undo";

#[derive(Debug, Serialize, Deserialize)]
pub enum Line {
    /// The first line.
    Run { version: u32, playbook: String },
    /// The run has become this user, who may have a record too.
    User(String),
    /// Written before a change.
    Step(Step),
    /// Written after it, unless the runner was killed.
    End(End),
}

/// With no paths, trees or states, it stands for a change that cannot be reversed.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Step {
    /// In microseconds since 1970.
    pub time: u64,
    pub task: String,
    pub privacy: Privacy,
    /// Each with what it is expected to become. They are taken back last first.
    pub paths: Vec<PathChange>,
    /// What a program may change. Until it has ended, their former state is in files beside the log.
    pub trees: Vec<Tree>,
    pub states: Vec<State>,
    /// One for each state.
    pub readings: Vec<Reading>,
    /// The round of the guard that it was made under, or 0.
    #[serde(default)]
    pub round: u32,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct End {
    pub step: u64,
    /// Nothing has changed after all.
    pub is_void: bool,
    /// If there are any, they replace the step's own.
    pub paths: Vec<PathChange>,
    pub readings: Vec<Reading>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PathChange {
    /// Absolute, and with no link above its last part.
    pub path: String,
    pub before: Option<Node>,
    pub after: Option<Node>,
}

/// What is at a path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Node {
    /// The kind and the permissions.
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    /// Extended attributes, sorted, with their values in hex.
    pub attributes: Vec<(String, String)>,
    /// As for chattr.
    pub flags: u32,
    pub modified: (i64, u32),
    pub links: u64,
    /// With its device first.
    pub inode: (u64, u64),
    /// A file's SHA-256, a link's target or a device's number. `None` where only the attributes matter.
    pub content: Option<String>,
    /// The offset and the length of the copy of a file.
    pub saved: Option<(u64, u64)>,
}

impl Node {
    pub fn kind(&self) -> u32 {
        self.mode & 0o170000
    }

    pub fn is_file(&self) -> bool {
        self.kind() == 0o100000
    }

    pub fn is_dir(&self) -> bool {
        self.kind() == 0o040000
    }

    pub fn is_link(&self) -> bool {
        self.kind() == 0o120000
    }

    pub fn has_content_of(&self, other: &Self) -> bool {
        self.kind() == other.kind()
            && (self.content == other.content || self.content.is_none() || other.content.is_none())
    }

    /// Times play no part.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.mode, self.uid, self.gid, self.flags) == (other.mode, other.uid, other.gid, other.flags)
            && self.attributes == other.attributes
            && self.has_content_of(other)
    }
}

pub fn are_alike(one: Option<&Node>, other: Option<&Node>) -> bool {
    one.zip(other).map_or(one.is_none() && other.is_none(), |(one, other)| one.is_like(other))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tree {
    pub path: String,
    pub has_contents: bool,
    pub is_recursive: bool,
}

/// Something other than a file, which a program shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    pub kind: StateKind,
    pub name: String,
    /// The command that shows it.
    pub probe: Vec<String>,
    pub reverse: Vec<String>,
    pub input: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StateKind {
    /// `reverse` sets it back, and gets `input`.
    Setting,
    /// It has no probe. `reverse` is to run once the step's files are back.
    Reload,
    /// `input` is the verb that it was given, and `reverse` the command with a place for another.
    Service,
    /// The probe lists names and versions. `name` is the package manager, and `reverse` its program.
    Packages,
    /// The step's files hold users and groups.
    Accounts,
    /// `name` is the key.
    Sysctl,
    /// `name` is the table.
    Iptables,
    /// `name` is the mount point.
    Mount,
}

/// A probe's exit code and output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading(pub i32, pub String);
