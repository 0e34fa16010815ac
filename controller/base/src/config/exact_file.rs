//! Files whose bytes count as they are: passwords, templates, and those that another program reads, such as scripts and
//! keys.
//!
//! A byte order mark or a CR in one is invisible to its author, so the messages here name it.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::text_file::decode;
use crate::diagnostic::{Diagnostic, Source};

/// Whether it is text that means nothing as bytes. Random bytes may start like the mark, but such text also has zeros.
pub fn is_utf16(bytes: &[u8]) -> bool {
    Encoding::for_bom(bytes).is_some_and(|(encoding, _)| encoding != UTF_8) && bytes.contains(&0)
}

/// The bytes of a file that may hold anything: as they are, or as UTF-8 if a mark says what text they are.
pub fn without_mark<'a>(bytes: &'a [u8], path: &Path) -> Cow<'a, [u8]> {
    match Encoding::for_bom(bytes).map(|_| decode(bytes).checked(path)) {
        Some(Ok(text)) => text.into_bytes().into(),
        _ => bytes.into(),
    }
}

/// A complaint, if the file starts with a mark. `effect` goes on from "... starts with a byte order mark, ".
pub fn byte_order_mark(start: &[u8], path: &Path, effect: &str) -> Option<Diagnostic> {
    let cause = match Encoding::for_bom(start)? {
        (encoding, _) if encoding == UTF_8 => "starts with a byte order mark",
        _ if is_utf16(start) => "is saved as UTF-16",
        _ => return None,
    };
    Some(at_first_line(path, &format!("{cause}, {effect}"), "Save it as UTF-8, without the mark."))
}

/// Why the system cannot follow a script's `#!` line, if that is down to how it was saved.
pub fn unrunnable_script(start: &[u8], path: &Path) -> Option<Diagnostic> {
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

fn at_first_line(path: &Path, cause: &str, hint: &str) -> Diagnostic {
    Diagnostic::new(format!("'{}' {cause}.", path.display())).at(Source::file(path, None).at(1, 0)).hint(hint)
}
