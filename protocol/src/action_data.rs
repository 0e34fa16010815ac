//! What the controller's half of a task tells the module, beside the arguments. A playbook cannot set any of it.

use serde::{Deserialize, Serialize};

use crate::Secret;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum ActionData {
    #[default]
    None,
    Copy(CopyManifest),
    Fetch(Want),
    /// For `find`: the controller spells out the facts of each file, so a row of values is enough.
    FileRows,
    Script(ScriptData),
    Rsync(Rsync),
    /// The most that an archive may unpack to, in MiB.
    UnpackLimit(u64),
    /// For `pip` and `setup`: the command line of the Python that the user has named for the host.
    Python(String),
    /// Where the files of async jobs are.
    JobFolder(String),
    /// For `setup`: the path of a lent Python.
    LentPython(String),
}

/// How `synchronize` starts rsync.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rsync {
    /// From `ansible_rsync_path`.
    pub program: Option<String>,
    /// The command that reaches the other end. Empty if both paths are on this one.
    pub remote_shell: Vec<String>,
    /// For that command's prompt.
    pub password: Option<Secret>,
    /// Whether a path must be kept from the shell at the other end.
    pub protects_args: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CopyManifest {
    /// Whether the source is a folder, which makes `dest` one.
    pub is_tree: bool,
    pub entries: Vec<CopyEntry>,
    /// The size from which a file is too large for a diff.
    pub diff_limit: u64,
}

/// Names are relative to `dest`. Inline content has an empty one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CopyEntry {
    File {
        name: String,
        attachment: usize,
        mode: u32,
    },
    /// A folder with no file below it. The others are made as their files need them.
    Directory {
        name: String,
    },
    Link {
        name: String,
        to: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Want {
    /// Only the expanded path and the checksum.
    Nothing,
    /// The content too, unless it has this SHA-1.
    Unless(Option<String>),
}

/// The script's body is the request's only attachment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScriptData {
    pub name: String,
    /// As written, for the host's shell to read.
    pub arguments: String,
}
