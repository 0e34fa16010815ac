//! Reads the text files that people write, however their editor saved them.

use std::path::Path;

use crate::diagnostic::{Context, Diagnostic, Result, Source};

pub fn read_text(path: &Path) -> Result<String> {
    decode_text(std::fs::read(path).context(|| format!("Unable to read '{}'", path.display()))?, path)
}

/// A line ends at LF, CRLF or a lone CR. Joining files leaves byte order marks at the start of lines.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r')).map(|line| line.trim_start_matches('\u{feff}'))
}

/// Nothing is left of a line that starts with `#` or `;`.
pub fn without_comment_line(line: &str) -> &str {
    if line.trim_start().starts_with(['#', ';']) { "" } else { line }
}

fn refusal(path: &Path, reason: &str, line: usize) -> Diagnostic {
    Diagnostic::parse(format!("'{}' {reason}.", path.display()))
        .at(Source::file(path, None).at(line, 0))
        .hint("Save the file as UTF-8.")
}

/// Like `decode_text`, but a comment may be in any encoding.
pub fn decode_commented(bytes: Vec<u8>, path: &Path, without_comment: fn(&str) -> &str) -> Result<String> {
    if bytes.contains(&0) {
        return decode_text(bytes, path);
    }
    decode_text(bytes.clone(), path).or_else(|_| {
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let damaged = lines(&text).position(|line| without_comment(line).contains(char::REPLACEMENT_CHARACTER));
        damaged.map_or(Ok(text), |index| Err(refusal(path, "is not valid UTF-8", index + 1)))
    })
}

/// UTF-8, or UTF-16 behind a byte order mark. The mark is dropped.
pub fn decode_text(mut bytes: Vec<u8>, path: &Path) -> Result<String> {
    let refuse = |reason, line| refusal(path, reason, line);
    let unit = match bytes[..] {
        [0xff, 0xfe, 0, 0, ..] | [0, _, ..] | [_, 0, ..] => {
            return Err(refuse("seems to be UTF-32, or UTF-16 without a byte order mark", 1));
        }
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => {
            if bytes.starts_with(b"\xef\xbb\xbf") {
                bytes.drain(..3);
            }
            return String::from_utf8(bytes).map_err(|error| {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                refuse("is not valid UTF-8", valid.split(|byte| *byte == b'\n').count())
            });
        }
    };
    let (pairs, odd_byte) = bytes[2..].as_chunks::<2>();
    let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).ok();
    text.filter(|_| odd_byte.is_empty()).ok_or_else(|| refuse("starts as UTF-16 but is not valid UTF-16", 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_are_understood_and_other_encodings_are_refused_with_their_line() {
        let decode = |bytes: &[u8]| decode_text(bytes.to_vec(), Path::new("f"));
        assert_eq!(decode(b"\xef\xbb\xbfa").unwrap(), "a");
        assert_eq!(decode(b"\xff\xfea\0\xe9\0").unwrap(), "aé");
        assert_eq!(decode(b"a\ncaf\xe9").unwrap_err().origin().unwrap().line, 2);
    }
}
