//! What an editor or a habit leaves in a file, where errand cannot read past it or must keep Ansible's reading.

use std::io::Read;
use std::path::Path;

use crate::diagnostic::{Diagnostic, Origin, Source};

pub fn is_utf16(bytes: &[u8]) -> bool {
    matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) && bytes.contains(&0)
}

/// `effect` goes on from "... starts with a byte order mark, ".
pub fn byte_order_mark(start: &[u8], path: &Path, effect: &str) -> Option<Diagnostic> {
    let cause = match start {
        [0xef, 0xbb, 0xbf, ..] => "starts with a byte order mark",
        _ if is_utf16(start) => "is saved as UTF-16",
        _ => return None,
    };
    Some(at_first_line(path, &format!("{cause}, {effect}"), "Save it as UTF-8, without the mark."))
}

/// Why the system cannot follow a script's `#!` line, if that is down to how it was saved.
pub fn script_mishap(start: &[u8], path: &Path) -> Option<Diagnostic> {
    let first_line = start.split(|byte| *byte == b'\n').next()?;
    if first_line.starts_with(b"#!") && first_line.contains(&b'\r') {
        let cause = "has Windows line ends (CRLF), and the CR counts as part of a line";
        return Some(at_first_line(path, cause, "Save it with LF line ends."));
    }
    byte_order_mark(start, path, "which hides its #! line")
}

/// Enough of a file for the checks above, or nothing if it cannot be read.
pub fn file_start(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    _ = std::fs::File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
    start
}

/// A warning if the unquoted value of `name` seems to end in a comment. It does not show the value, which may be secret.
pub fn comment_in_value(name: &str, value: &str, origin: Origin) -> Option<Diagnostic> {
    let (_, mark) = value.match_indices(['#', ';']).find(|(index, _)| value[..*index].ends_with([' ', '\t']))?;
    let message =
        format!("The '{mark}' at {} starts no comment: it is part of the value of {name}.", origin.file_and_line());
    Some(Diagnostic::new(message).hint("Give a comment a line of its own. To keep the text, put the value in quotes."))
}

fn at_first_line(path: &Path, cause: &str, hint: &str) -> Diagnostic {
    Diagnostic::new(format!("'{}' {cause}.", path.display())).at(Source::file(path, None).at(1, 0)).hint(hint)
}
