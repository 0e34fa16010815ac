//! A module that is a program of its own, and how it is to be started.

use serde::{Deserialize, Serialize};

use crate::TempFolders;

/// What marks the place of the arguments in a program's text.
pub const INLINE_MARK: &str = "<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>";

/// How a program gets its arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Convention {
    JsonFile,
    PairsFile,
    /// In place of [`INLINE_MARK`] in its text.
    Inline,
    /// It is written for `AnsibleModule`. Its files are the launcher, the `module_utils` that every module imports, and
    /// then the others, one each.
    Python(PythonModule),
    /// It has no files: the native module of its name runs, and is told of the Python in its `ActionData`.
    Native,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PythonModule {
    /// The dotted name to run.
    pub name: String,
    /// The `module_utils` of the project and its roles. Each task imports those afresh.
    pub own_files: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub convention: Convention,
    /// The words before the program's path. A binary has none.
    pub interpreter: Vec<String>,
    /// The variable that replaces the interpreter.
    pub variable: String,
    /// If there are any, the first that the host has goes before those words.
    pub pythons: Vec<String>,
    /// How many of the request's attachments are the module's. The layers of a lent Python follow them.
    pub files: usize,
    /// What happens if the host has none of `pythons` that fits, or if there are none to look for.
    pub loan: Loan,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Loan {
    None,
    /// The runner answers with [`Response::wants_python`](crate::Response::wants_python), having done nothing.
    OnRequest,
    Offered(Box<LentPython>),
}

/// A Python for a host that has none. Its layers are tar files in zstd, which unpack into one folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LentPython {
    /// The interpreter's comes first.
    pub layers: Vec<Layer>,
    /// The dynamic loader's path on a host of the interpreter's own kind. A static interpreter has none.
    pub loader: Option<String>,
    /// That of the glibc in the layer [`Self::LIBC`].
    pub libc_version: Option<(u32, u32)>,
    /// The words that install a library for it on the controller.
    pub installer: String,
    /// What the module imports and the controller lacks.
    pub missing: Vec<String>,
    /// What it imports and is never lent.
    pub withheld: Vec<String>,
    pub temp_folders: TempFolders,
    /// A folder on the host where layers are kept, under [`Layer::file_name`].
    pub store: Option<String>,
    /// Set by the login user's runner for a become user's: where it has unpacked the layers.
    pub unpacked: Option<UnpackedPython>,
}

impl LentPython {
    /// The name of the layer with the loader and the C library, and its folder.
    pub const LIBC: &str = "libc";
    /// Where the other shared libraries are.
    pub const LIBRARIES: &str = "lib";
    pub const INTERPRETER: &str = "bin/interpreter";
    /// The script that starts the interpreter, which the runner writes.
    pub const STARTER: &str = "bin/python3";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub name: String,
    pub unpacked_size: u64,
}

impl Layer {
    pub fn file_name(sha1: &str) -> String {
        format!("python-{sha1}")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnpackedPython {
    pub folder: String,
    /// The words that start it.
    pub command: Vec<String>,
}

/// A list of byte strings as the launcher of Python modules reads it: the total length, and each after its own.
pub fn join_blobs<'a>(blobs: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut joined = vec![0; 4];
    for blob in blobs {
        joined.extend((blob.len() as u32).to_be_bytes());
        joined.extend(blob);
    }
    let length = joined.len() as u32 - 4;
    joined[..4].copy_from_slice(&length.to_be_bytes());
    joined
}

/// Takes what follows the total length.
pub fn split_blobs(mut joined: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = joined.split_first_chunk()?;
        let blob;
        (blob, joined) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        Some(blob)
    })
}
