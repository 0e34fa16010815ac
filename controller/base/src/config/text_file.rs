//! The text of the files that people write.

use std::borrow::Cow;
use std::path::Path;

use crate::diagnostic::{Context, Diagnostic, Result, Source};

/// A file's bytes as text. Invalid bytes have become U+FFFD.
pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    is_damaged: bool,
}

/// The one place where such a file's bytes become text: UTF-8, or what a byte order mark says. The mark is dropped.
pub fn decode(bytes: &[u8]) -> Decoded<'_> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    Decoded { text, is_damaged }
}

impl Decoded<'_> {
    /// The text, or an error at the first line that is not text.
    pub fn checked(self, path: &Path) -> Result<String> {
        self.checked_without_comments(path, |line| line)
    }

    /// Like `checked`, but invalid bytes in comments are accepted.
    pub fn checked_without_comments(self, path: &Path, without_comment: fn(&str) -> &str) -> Result<String> {
        if !self.is_damaged && !self.text.contains('\0') {
            return Ok(self.text.into_owned());
        }
        let is_bad = |letter| letter == '\0' || (self.is_damaged && letter == char::REPLACEMENT_CHARACTER);
        let Some(index) = lines(&self.text).position(|line| without_comment(line).contains(is_bad)) else {
            return Ok(self.text.into_owned());
        };
        Err(not_text(path, index + 1))
    }
}

pub fn not_text(path: &Path, line: usize) -> Diagnostic {
    Diagnostic::parse(format!("'{}' is not valid UTF-8 text.", path.display()))
        .at(Source::file(path, None).at(line, 0))
        .hint("Save the file as UTF-8. UTF-16 is read only with a byte order mark.")
}

pub fn read_text(path: &Path) -> Result<String> {
    decode(&std::fs::read(path).context(|| format!("Unable to read '{}'", path.display()))?).checked(path)
}

/// A line ends at LF, CRLF or a lone CR. Joining files leaves byte order marks at the start of lines.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r')).map(|line| line.trim_start_matches('\u{feff}'))
}

/// Nothing is left of a line that starts with `#` or `;`.
pub fn without_comment_line(line: &str) -> &str {
    if line.trim_start().starts_with(['#', ';']) { "" } else { line }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_are_understood_and_other_encodings_are_refused_with_their_line() {
        let read = |bytes: &[u8]| decode(bytes).checked(Path::new("f"));
        assert_eq!(read(b"\xef\xbb\xbfa").unwrap(), "a");
        assert_eq!(read(b"\xff\xfea\0\xe9\0").unwrap(), "aé");
        assert_eq!(read("\u{fffd}".as_bytes()).unwrap(), "\u{fffd}");
        for (bytes, line) in [(&b"a\ncaf\xe9"[..], 2), (b"a\0b\0", 1), (b"\xff\xfe\0\0a\0\0\0", 1)] {
            assert_eq!(read(bytes).unwrap_err().origin().unwrap().line, line);
        }
    }
}
