//! Reads ssh_config files: `Host`, the plain criteria of `Match`, and `Include`.

use std::path::{Path, PathBuf};

use base::config::accounts::local_user;
use base::config::exact_file::byte_order_mark;
use base::diagnostic::Diagnostic;
use base::diagnostic::Result;

use super::options::{SshOptions, argument, split_keyword, split_words};
use super::route::SshRoute;

const MAX_INCLUDE_DEPTH: u8 = 16;

/// The options in force for a route: its arguments, then the user's configuration file, then the system's.
pub fn read_options(route: &SshRoute) -> Result<SshOptions> {
    read_from(&route.address, &route.arguments(), home(), "/etc/ssh/ssh_config".into())
}

pub(super) fn read_from(
    address: &str,
    arguments: &[String],
    home: PathBuf,
    system_file: PathBuf,
) -> Result<SshOptions> {
    let mut options = SshOptions { home, ..SshOptions::default() };
    let (user, address) = address.rsplit_once('@').map_or((None, address), |(user, host)| (Some(user), host));
    options.address = address.into();
    options.add_arguments(arguments);
    options.entries.extend(user.map(|user| argument("User", user)));
    let files = match options.config_file.as_deref() {
        Some("none") => Vec::new(),
        Some(named) if !options.expand_home(named).exists() => {
            return Err(Diagnostic::new(format!("The SSH configuration file {named} was not found."))
                .hint("Correct the -F option in the ssh arguments."));
        }
        Some(named) => vec![(options.expand_home(named), options.home.join(".ssh"))],
        None => {
            vec![(options.home.join(".ssh/config"), options.home.join(".ssh")), (system_file, "/etc/ssh".into())]
        }
    };
    for (file, base) in files {
        apply(&mut options, &file, &base, 0)?;
    }
    (options.host_name, options.user) = (options.current_host_name(), options.current_user());
    // OpenSSH expands these since version 10.
    if options.user.contains('%') || options.user.contains("${") {
        options.unreadable.get_or_insert_with(|| "only ssh can tell what the User stands for".into());
    }
    // The zone of an IPv6 address keeps its capitals.
    if !options.host_name.contains([':', '%']) {
        options.host_name.make_ascii_lowercase();
    }
    options.port = match options.value("Port").map(str::parse) {
        Some(Ok(port)) => port,
        Some(Err(_)) => {
            options.unreadable.get_or_insert_with(|| "the Port is not a number".into());
            22
        }
        None => 22,
    };
    for name in ["ConnectTimeout", "ServerAliveInterval", "ServerAliveCountMax"] {
        if options.is_on(name) && options.duration(name).is_none() {
            options.unreadable.get_or_insert_with(|| format!("the {name} is not a number"));
        }
    }
    Ok(options)
}

/// ssh goes by the passwd entry alone. A `HOME` with an .ssh folder of its own is clearly meant, though.
fn home() -> PathBuf {
    let from_environment = std::env::home_dir();
    let preferred = from_environment.clone().filter(|home| home.join(".ssh").is_dir());
    preferred.or(local_user().map(|user| user.home.clone())).or(from_environment).unwrap_or_default()
}

/// Adds the entries of `path` that apply to the host. Relative includes start at `base`.
fn apply(options: &mut SshOptions, path: &Path, base: &Path, depth: u8) -> Result<()> {
    let Ok(bytes) = std::fs::read(path) else { return Ok(()) };
    if let Some(complaint) = byte_order_mark(&bytes, path, "which ssh does not accept") {
        return Err(complaint);
    }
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
fn matches_criteria(options: &SshOptions, words: &[String]) -> Option<bool> {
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
