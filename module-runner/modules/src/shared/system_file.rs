//! Small files under /etc that a module reads and replaces whole. Bytes that are not UTF-8 survive.

use pycompat::bytes;
use sdk::prelude::*;

/// A file that is not there reads as empty. One that cannot be read is a failure.
pub fn read(target: &Target, path: &str) -> Result<String> {
    Ok(bytes::decode(&target.read_if_exists(path)?.unwrap_or_default()).into_owned())
}

/// Replaces the file in one step, through a link if it is one, and shows no diff.
pub fn write(target: &mut Target, path: &str, text: &str) -> Result<()> {
    write_with_backup(target, path, text, false).map(drop)
}

/// Gives the backup's path, if one was made.
pub fn write_with_backup(target: &mut Target, path: &str, text: &str, backup: bool) -> Result<Option<String>> {
    let (path, content, attributes) = (target.through_link(path), bytes::encode(text), FileAttributes::default());
    Ok(target.apply(step::Write::bytes(&path, &content, &attributes).without_diff().backup(backup))?.backup)
}

/// Adds a line, after ending the last one if that was left open.
pub fn push_line(text: &mut String, line: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.extend([line, "\n"]);
}

fn assigned<'t>(line: &'t str, key: &str) -> Option<&'t str> {
    line.trim().strip_prefix(key)?.trim_start().strip_prefix('=')
}

/// The value of `key` in a file of shell assignments, without its quotes. The last one holds.
pub fn variable<'t>(text: &'t str, key: &str) -> Option<&'t str> {
    let value = text.lines().rev().find_map(|line| assigned(line, key))?;
    Some(value.split(" #").next().unwrap_or(value).trim().trim_matches(['"', '\'']))
}

/// The text with each assignment to `key` replaced, or with one added. `value` comes with its quotes.
pub fn with_variable(text: &str, key: &str, value: &str) -> String {
    let (wanted, mut edited) = (format!("{key}={value}"), String::new());
    for line in text.split_terminator('\n') {
        push_line(&mut edited, if assigned(line, key).is_some() { &wanted } else { line });
    }
    if variable(text, key).is_none() {
        push_line(&mut edited, &wanted);
    }
    edited
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_variable_is_read_and_replaced() {
        let text = "#ZONE=a\nZONES=b\nZONE=\"c\" # here\nUTC=yes";
        assert_eq!(variable(text, "ZONE"), Some("c"));
        assert_eq!(with_variable(text, "ZONE", "d"), "#ZONE=a\nZONES=b\nZONE=d\nUTC=yes\n");
        assert_eq!(with_variable("A=1", "B", "2"), "A=1\nB=2\n");
    }
}
