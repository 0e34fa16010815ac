//! Text for a POSIX shell on a host.

use std::fmt::Write;

use sdk::target::random_name;

/// A word that no output holds by chance.
pub fn new_marker() -> String {
    format!("errand-{}", random_name(16))
}

/// A quoted argument from which `printf %b` prints `bytes`. It is printable ASCII on one line.
pub fn escaped(bytes: &[u8]) -> String {
    let mut word = String::from("'");
    for byte in bytes {
        match byte {
            b'\n' => word.push_str("\\n"),
            b' '..=b'~' if !b"'\\".contains(byte) => word.push(char::from(*byte)),
            _ => _ = write!(word, "\\0{byte:03o}"),
        }
    }
    word + "'"
}

/// The format from which `printf` prints `bytes`, for a shell to `read`. It is a quarter shorter than [`escaped`].
pub fn printf_format(bytes: &[u8]) -> String {
    let mut format = String::new();
    for (index, byte) in bytes.iter().enumerate() {
        _ = match byte {
            b'!'..=b'~' if !b"%\\-".contains(byte) => format.write_char(char::from(*byte)),
            _ if bytes.get(index + 1).is_some_and(u8::is_ascii_digit) => write!(format, "\\{byte:03o}"),
            _ => write!(format, "\\{byte:o}"),
        };
    }
    format
}

/// `script` as the one line that a shell can `read` and `eval` without consuming what follows it.
pub fn one_line(script: &[u8]) -> String {
    if script.iter().all(|byte| (b' '..=b'~').contains(byte)) {
        return format!("{}\n", String::from_utf8_lossy(script));
    }
    format!("eval \"$(printf %b {})\"\n", escaped(script))
}

pub fn without_comments(script: &str) -> String {
    script.split_inclusive('\n').filter(|line| !line.trim_start().starts_with('#')).collect()
}

/// A word in which the shell expands a leading `~` or `~user`, and `$NAME`, and nothing else.
pub(super) fn expanding(path: &str) -> String {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (first, _) = path.split_once('/').unwrap_or((path, ""));
    let is_home = first.strip_prefix('~').is_some_and(|user| user.chars().all(|c| is_name(c) || c == '-' || c == '.'));
    let (home, mut rest) = path.split_at(if is_home { path.len().min(first.len() + 1) } else { 0 });
    let mut word = home.to_owned();
    let literal =
        |text: &str| if text.is_empty() { String::new() } else { format!("'{}'", text.replace('\'', "'\\''")) };
    while let Some((before, after)) = rest.split_once('$') {
        word += &literal(before);
        let braced = after.strip_prefix('{').and_then(|inner| inner.split_once('}'));
        let (name, tail) = braced.unwrap_or_else(|| after.split_at(after.find(|c| !is_name(c)).unwrap_or(after.len())));
        if name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_name) {
            _ = write!(word, "\"${{{name}}}\"");
            rest = tail;
        } else {
            word += "'$'";
            rest = after;
        }
    }
    word + &literal(rest)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn run(script: &str) -> Vec<u8> {
        Command::new("/bin/sh").args(["-c", script]).env("HOME", "/h m").env("WHO", "a b").output().unwrap().stdout
    }

    #[test]
    fn only_the_home_and_variables_are_expanded() {
        for (path, expected) in [
            ("~/.tmp", "/h m/.tmp"),
            ("~", "/h m"),
            ("/t/$WHO/${WHO}x", "/t/a b/a bx"),
            ("/t/$(echo no)/`echo no`/${WHO:-x}/it's *", "/t/$(echo no)/`echo no`/${WHO:-x}/it's *"),
            ("~$(echo no)", "~$(echo no)"),
        ] {
            assert_eq!(run(&format!("printf %s {}", expanding(path))), expected.as_bytes());
        }
    }

    #[test]
    fn any_bytes_survive_a_script() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..200).step_by(5) {
            let bytes: Vec<u8> = (0..length).map(|_| random.u8(..)).collect();
            let line = one_line(format!("true\nprintf %b {}", escaped(&bytes)).as_bytes());
            assert_eq!(line.lines().count(), 1);
            assert_eq!(run(&line), bytes);
            assert_eq!(run(&format!("printf {}", pycompat::shlex::quote(&printf_format(&bytes)))), bytes);
        }
    }
}
