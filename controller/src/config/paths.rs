//! Paths as people write them on the controller.

use std::path::{Component, Path, PathBuf};

use module_runner::python::path::{expand_user, expand_vars};

use super::accounts::home_of;

/// `~`, `~user` and `$NAME` expanded. A user or a variable that does not exist stays as it is written.
pub fn expand(text: &str) -> PathBuf {
    expand_home(&expand_vars(text, |name| std::env::var(name).ok()))
}

pub fn expand_home(text: &str) -> PathBuf {
    expand_user(text, home_of).into()
}

/// Expanded, made absolute from `base`, and normalised.
pub fn resolve(text: &str, base: &Path) -> PathBuf {
    absolute(&base.join(expand(text)))
}

/// Absolute and without `.` or `..`. Links are not followed.
pub fn absolute(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        match component {
            Component::ParentDir => _ = normal.pop(),
            Component::CurDir => {}
            other => normal.push(other),
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unset_variables_stay_and_dots_go() {
        assert_eq!(resolve("../${ERRAND_UNSET}/./$", Path::new("/a/b")), Path::new("/a/${ERRAND_UNSET}/$"));
    }
}
