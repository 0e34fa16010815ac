//! Reads the text files that people write, however their editor saved them.

use std::borrow::Cow;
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
pub fn decode_text(bytes: Vec<u8>, path: &Path) -> Result<String> {
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    if text.chars().take(2).any(|character| character == '\0') {
        return Err(refusal(path, "seems to be UTF-32, or UTF-16 without a byte order mark", 1));
    } else if is_damaged {
        let line = text.split('\n').take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        return Err(refusal(path, &format!("is not valid {}", encoding.name()), line));
    }
    Ok(text.into_owned())
}

/// For a file that may hold any bytes: its text, if it starts with a byte order mark and is what that says.
pub fn decode_marked(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (encoding, mark) = encoding_rs::Encoding::for_bom(bytes)?;
    encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]).filter(|text| !text.starts_with('\0'))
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
