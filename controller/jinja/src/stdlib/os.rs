//! The controller's users and files, as Python's `os` and `glob` see them.

use base::diagnostic::Diagnostic;
use std::path::Path;

use base::config::accounts::home_of;
pub use base::config::accounts::{group_name, user_name};
use pycompat::{glob, path};

pub fn expand_user(text: &str) -> String {
    path::expand_user(text, home_of)
}

pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(Some(name).filter(|name| !name.is_empty() && !name.contains(['=', '\0']))?)?;
    Some(pycompat::bytes::decode(value.as_encoded_bytes()).into_owned())
}

/// The regular files that match, in the order of their folder.
pub fn glob_files(pattern: &str) -> Vec<String> {
    let list = |folder: &str| {
        let entries = std::fs::read_dir(if folder.is_empty() { "." } else { folder }).into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
    };
    let mut found = glob::glob(pattern, &list, &|path| Path::new(path).symlink_metadata().is_ok());
    found.retain(|path| Path::new(path).is_file());
    found
}

/// Python's `OSError`.
pub fn error_about(error: &std::io::Error, path: &str) -> Diagnostic {
    Diagnostic::new(format!("{}: '{path}'", pycompat::numbered_io_error(error)))
}
