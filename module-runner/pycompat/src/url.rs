//! The quoting of Python's `urllib.parse`.

use percent_encoding::{percent_decode_str, percent_encode_byte};

/// Escapes all but letters, digits, `_.-~` and `safe`.
pub fn quote(text: &str, safe: &[u8]) -> String {
    let mut quoted = String::new();
    for byte in text.bytes() {
        match byte.is_ascii_alphanumeric() || b"_.-~".contains(&byte) || safe.contains(&byte) {
            true => quoted.push(byte.into()),
            false => quoted.push_str(percent_encode_byte(byte)),
        }
    }
    quoted
}

/// For a query or a form, where `+` stands for a space.
pub fn quote_plus(text: &str) -> String {
    quote(text, b" ").replace(' ', "+")
}

pub fn unquote(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
