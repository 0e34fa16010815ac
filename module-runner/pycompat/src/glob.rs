//! Python's `glob.glob`, over any file system.

use super::fnmatch::{has_wildcards, matches};
use super::path::join;

/// `list` gives the names in a folder, or none if it cannot be read. `exists` must not follow a final link.
pub fn glob(pattern: &str, list: &dyn Fn(&str) -> Vec<String>, exists: &dyn Fn(&str) -> bool) -> Vec<String> {
    if !has_wildcards(pattern) {
        return exists(pattern).then(|| pattern.to_owned()).into_iter().collect();
    }
    let (folder, name) = (super::path::dirname(pattern), super::path::basename(pattern));
    let folders = if has_wildcards(folder) { glob(folder, list, exists) } else { vec![folder.to_owned()] };
    let mut found = Vec::new();
    for folder in folders {
        if has_wildcards(name) {
            let entries = list(if folder.is_empty() { "." } else { &folder }).into_iter();
            let visible = entries.filter(|entry| name.starts_with('.') || !entry.starts_with('.'));
            found.extend(visible.filter(|entry| matches(entry, name)).map(|entry| join(&folder, &entry)));
        } else {
            found.extend(Some(join(&folder, name)).filter(|path| exists(path)));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::glob;

    #[test]
    fn wildcards_stay_within_one_level_and_skip_hidden_names() {
        let list = |folder: &str| match folder {
            "." => vec!["a".into(), ".b".into()],
            _ => vec!["x.log".into(), "y.txt".into()],
        };
        assert_eq!(glob("*/*.log", &list, &|_| true), ["a/x.log"]);
        assert_eq!(glob(".*/z", &list, &|path| path == ".b/z"), [".b/z"]);
        assert!(glob("*.log", &list, &|_| true).is_empty());
    }
}
