//! The parts of `os.path` that only work on text. Unlike `std::path`, they keep a trailing slash.

pub fn basename(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn dirname(path: &str) -> &str {
    let head = &path[..path.len() - basename(path).len()];
    Some(head.trim_end_matches('/')).filter(|trimmed| !trimmed.is_empty()).unwrap_or(head)
}

/// The folder that holds `path`: `.` where `dirname` is empty.
pub fn parent(path: &str) -> &str {
    Some(dirname(path)).filter(|folder| !folder.is_empty()).unwrap_or(".")
}

pub fn join(base: &str, path: &str) -> String {
    match base {
        _ if path.starts_with('/') => path.into(),
        _ if base.is_empty() || base.ends_with('/') => format!("{base}{path}"),
        _ => format!("{base}/{path}"),
    }
}

pub fn splitext(path: &str) -> (&str, &str) {
    let name = basename(path).trim_start_matches('.');
    path.split_at(name.rfind('.').map_or(path.len(), |dot| path.len() - name.len() + dot))
}

pub fn normpath(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            ".." if !root.is_empty() => {}
            _ => parts.push(part),
        }
    }
    if parts.is_empty() && root.is_empty() { ".".into() } else { format!("{root}{}", parts.join("/")) }
}

/// Replaces `$NAME` and `${NAME}`. Those that are not set stay as they are.
pub fn expand_vars(text: &str, lookup: impl Fn(&str) -> Option<String>) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        let (name, length) = match after.strip_prefix('{').and_then(|braced| braced.split_once('}')) {
            Some((name, _)) => (name, name.len() + 2),
            None => {
                let length = after.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
                (&after[..length], length)
            }
        };
        expanded += before;
        expanded += &lookup(name).unwrap_or_else(|| format!("${}", &after[..length]));
        rest = &after[length..];
    }
    expanded + rest
}

/// Replaces a leading `~` or `~user`. `home_of` gets an empty name for the current user.
pub fn expand_user(path: &str, home_of: impl Fn(&str) -> Option<String>) -> String {
    let Some(tail) = path.strip_prefix('~') else { return path.into() };
    let (user, rest) = tail.split_at(tail.find('/').unwrap_or(tail.len()));
    match home_of(user).map(|home| format!("{}{rest}", home.trim_end_matches('/'))) {
        Some(expanded) if expanded.is_empty() => "/".into(),
        expanded => expanded.unwrap_or_else(|| path.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_split_as_in_python() {
        assert_eq!(["a/b/", "/a", "a", "//a"].map(dirname), ["a/b", "/", "", "//"]);
        assert_eq!(["a.tar.gz", ".rc", "a.b/c"].map(|path| splitext(path).1), [".gz", "", ""]);
        assert_eq!(["/../a//b/..", "../a/./..", ""].map(normpath), ["/a", "..", "."]);
    }

    #[test]
    fn only_what_is_known_is_expanded() {
        let known = |name: &str| (name == "A").then(|| "/x/".to_owned());
        assert_eq!(expand_vars("$A ${A}b $Ab ${A $", known), "/x/ /x/b $Ab ${A $");
        assert_eq!(["~A/b", "~B/b", "a~A"].map(|path| expand_user(path, known)), ["/x/b", "~B/b", "a~A"]);
    }
}
