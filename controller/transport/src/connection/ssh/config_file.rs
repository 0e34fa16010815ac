//! Reads ssh_config files: `Host`, the plain criteria of `Match`, and `Include`.

use std::path::{Path, PathBuf};

use base::config::accounts::local_user;
use base::config::mishaps::byte_order_mark;
use base::diagnostic::Result;

use super::options::{Options, split_keyword, split_words};

const MAX_INCLUDE_DEPTH: u8 = 16;

/// Adds the entries of `path` that apply to the host. Relative includes start at `base`.
pub fn apply(options: &mut Options, path: &Path, base: &Path, depth: u8) -> Result<()> {
    let Ok(bytes) = std::fs::read(path) else { return Ok(()) };
    byte_order_mark(&bytes, path, "which ssh does not accept").map_or(Ok(()), Err)?;
    let mut applies = true;
    for (index, line) in String::from_utf8_lossy(&bytes).lines().enumerate() {
        let (name, rest) = split_keyword(line);
        let source = || format!("{}:{}", path.display(), index + 1);
        let words = || split_words(rest).unwrap_or_default();
        match name.to_ascii_lowercase().as_str() {
            comment if comment.is_empty() || comment.starts_with('#') => {}
            "host" => applies = matches_list(words().iter().map(String::as_str), &options.address),
            "match" => {
                let verdict = matches_criteria(options, &words());
                if verdict.is_none() {
                    options.unreadable.get_or_insert_with(|| format!("only ssh can judge the Match in {}", source()));
                }
                applies = verdict.unwrap_or(false);
            }
            _ if !applies => {}
            "include" if depth >= MAX_INCLUDE_DEPTH => {
                options.unreadable.get_or_insert_with(|| format!("the Include in {} goes in circles", source()));
                return Ok(());
            }
            "include" => {
                for pattern in words() {
                    // Whether these are expanded depends on the version of ssh.
                    if pattern.contains('%') || pattern.contains("${") {
                        options
                            .unreadable
                            .get_or_insert_with(|| format!("only ssh can follow the Include in {}", source()));
                    }
                    for file in expand_wildcards(&base.join(options.expand_home(&pattern))) {
                        if options.unreadable.is_none() || depth == 0 {
                            apply(options, &file, base, depth + 1)?;
                        }
                    }
                }
            }
            _ => options.add_line(line, &source()),
        }
    }
    Ok(())
}

/// `None` if that depends on a criterion that only ssh knows, such as `exec` or `final`.
fn matches_criteria(options: &Options, words: &[String]) -> Option<bool> {
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let criterion = word.trim_start_matches('!').to_ascii_lowercase();
        let subject = match criterion.as_str() {
            "all" => return Some(!word.starts_with('!')),
            "host" => options.current_host_name().to_lowercase(),
            "originalhost" => options.address.to_lowercase(),
            "user" => options.current_user(),
            "localuser" => local_user()?.name.clone(),
            _ => return None,
        };
        let patterns = words.next()?;
        // Capitals count in the names of users, but not in those of hosts.
        let patterns = if criterion.ends_with("host") { patterns.to_lowercase() } else { patterns.clone() };
        if matches_list(patterns.split(','), &subject) == word.starts_with('!') {
            return Some(false);
        }
    }
    Some(true)
}

/// Whether some pattern matches, and none of those that start with `!` does.
pub fn matches_list<'a>(patterns: impl IntoIterator<Item = &'a str>, text: &str) -> bool {
    let mut is_matched = false;
    for pattern in patterns {
        match pattern.strip_prefix('!') {
            Some(excluded) if matches(excluded, text) => return false,
            Some(_) => {}
            None => is_matched |= matches(pattern, text),
        }
    }
    is_matched
}

/// Only `*` and `?` are special: brackets are literal in `[host]:port`.
pub fn matches(pattern: &str, text: &str) -> bool {
    if pattern.contains(['*', '?']) {
        return pycompat::fnmatch::matches(text, &pattern.replace('[', "[[]"));
    }
    pattern == text
}

fn expand_wildcards(pattern: &Path) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for part in pattern {
        let wildcard = part.to_str().filter(|part| part.contains(['*', '?', '[']));
        let expand = |folder: &PathBuf| {
            let Some(wildcard) = wildcard else { return vec![folder.join(part)] };
            let names = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
            let fits = |name: &str| !name.starts_with('.') && pycompat::fnmatch::matches(name, wildcard);
            names.filter(|name| name.to_str().is_some_and(fits)).map(|name| folder.join(name)).collect()
        };
        found = found.iter().flat_map(expand).collect();
    }
    found.sort();
    found
}
