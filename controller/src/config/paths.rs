//! Paths as people write them on the controller.

use std::path::{Component, Path, PathBuf};

/// `~` and `$NAME` expanded. A variable that is not set stays as it is written.
pub fn expand(text: &str) -> PathBuf {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push_str(before);
        let (name, tail) = match after.strip_prefix('{').and_then(|braced| braced.split_once('}')) {
            Some(parts) => parts,
            None => after.split_at(after.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(after.len())),
        };
        let value = Some(name).filter(|name| !name.is_empty()).and_then(|name| std::env::var(name).ok());
        expanded.push_str(value.as_deref().unwrap_or(&rest[before.len()..rest.len() - tail.len()]));
        rest = tail;
    }
    expanded.push_str(rest);
    expand_home(&expanded)
}

pub fn expand_home(text: &str) -> PathBuf {
    match (Path::new(text).strip_prefix("~"), std::env::home_dir()) {
        (Ok(below), Some(home)) if below.as_os_str().is_empty() => home,
        (Ok(below), Some(home)) => home.join(below),
        _ => text.into(),
    }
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
