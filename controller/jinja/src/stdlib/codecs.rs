//! Python's `encode` and `decode`, with their `errors` argument.

use base::diagnostic::{Diagnostic, Result};
use pycompat::bytes;
use pycompat::codec::Codec;

use super::literal::unescape;

/// Templates use it to give meaning to the backslashes in a text.
fn is_unicode_escape(encoding: &str) -> bool {
    matches!(encoding, "unicode_escape" | "unicode-escape")
}

fn codec(name: &str) -> Result<Codec> {
    Codec::named(name).map_err(|message| Diagnostic::new(message).hint("Use a name such as utf-8, latin-1 or cp1252."))
}

/// Bytes that were not valid when the text was decoded come back as they were.
pub fn encode(text: &str, encoding: &str, errors: &str) -> Result<Vec<u8>> {
    if is_unicode_escape(encoding) {
        let escape = |character| match character {
            '\\' | '\n' | '\r' | '\t' => character.escape_default().to_string(),
            ' '..='~' => character.into(),
            _ => backslashed(character),
        };
        return Ok(text.chars().map(escape).collect::<String>().into());
    }
    let codec = codec(encoding)?;
    // For the sake of files, a codec also writes the bytes that its code page leaves out. Python does not.
    let is_assigned =
        |encoded: &Vec<u8>| !matches!(codec, Codec::Legacy(_)) || codec.decode_with(encoded, &|_| None).is_ok();
    let strictly = |text: &str| codec.encode(text).ok().filter(is_assigned);
    if let Some(encoded) = strictly(text) {
        return Ok(encoded);
    }
    let mut encoded = Vec::with_capacity(text.len());
    for (position, character) in text.chars().enumerate() {
        let escaped = bytes::escaped_byte(character).map(|byte| vec![byte]);
        match (escaped.or_else(|| strictly(character.encode_utf8(&mut [0; 4]))), errors) {
            (Some(known), _) => encoded.extend(known),
            (None, "ignore") => {}
            (None, "replace") => encoded.push(b'?'),
            (None, "xmlcharrefreplace") => encoded.extend(format!("&#{};", u32::from(character)).bytes()),
            (None, "backslashreplace") => encoded.extend(backslashed(character).bytes()),
            (None, _) => {
                let shown = backslashed(character);
                return Err(Diagnostic::new(format!(
                    "'{encoding}' codec can't encode character '{shown}' in position {position}{}",
                    reason(encoding)
                )));
            }
        }
    }
    Ok(encoded)
}

fn reason(encoding: &str) -> &'static str {
    match encoding.to_lowercase().replace(['-', '_'], "").as_str() {
        "ascii" | "usascii" => ": ordinal not in range(128)",
        "latin1" | "iso88591" => ": ordinal not in range(256)",
        _ => "",
    }
}

pub fn backslashed(character: char) -> String {
    match u32::from(character) {
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ ..0x10000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

pub fn decode(encoded: &[u8], encoding: &str, errors: &str) -> Result<String> {
    let substitute = |bad: &[u8]| match errors {
        "ignore" => Some(String::new()),
        "replace" => Some('\u{fffd}'.into()),
        "surrogateescape" => Some(bad.iter().map(|byte| bytes::escape(*byte)).collect()),
        "backslashreplace" => Some(bad.iter().map(|byte| backslashed(char::from(*byte))).collect()),
        _ => None,
    };
    if is_unicode_escape(encoding) {
        return unescape(&encoded.iter().copied().map(char::from).collect::<String>()).map_err(Diagnostic::new);
    }
    let refuse = |byte| Diagnostic::new(format!("'{encoding}' codec can't decode byte {byte:#04x}"));
    codec(encoding)?.decode_with(encoded, &substitute).map_err(refuse)
}
