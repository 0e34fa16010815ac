//! Text that can hold any bytes, as with Python's `surrogateescape`.
//!
//! A Rust string has no room for lone surrogates, so a byte that is not UTF-8 borrows a code point from the end of
//! the last private-use plane. File names and file contents survive being handled as strings that way.

use std::borrow::Cow;

const ESCAPE_BASE: u32 = 0x10_ff00;
/// The first byte of every escape in UTF-8, and of little else.
const ESCAPE_LEAD: u8 = 0xf4;

pub fn escape(byte: u8) -> char {
    char::from_u32(ESCAPE_BASE + u32::from(byte)).unwrap_or(char::REPLACEMENT_CHARACTER)
}

pub fn escaped_byte(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(ESCAPE_BASE)?).ok().filter(|byte| !byte.is_ascii())
}

pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    if !bytes.contains(&ESCAPE_LEAD)
        && let Ok(text) = str::from_utf8(bytes)
    {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match escaped_byte(character) {
                Some(_) => text.extend(character.encode_utf8(&mut [0; 4]).bytes().map(escape)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().copied().map(escape));
    }
    text.into()
}

/// Text that is UTF-8 stays where it is.
pub fn decode_owned(bytes: Vec<u8>) -> String {
    match String::from_utf8(bytes) {
        Ok(text) if !text.as_bytes().contains(&ESCAPE_LEAD) => text,
        Ok(text) => decode(text.as_bytes()).into_owned(),
        Err(error) => decode(error.as_bytes()).into_owned(),
    }
}

pub fn encode(text: &str) -> Cow<'_, [u8]> {
    if !text.as_bytes().contains(&ESCAPE_LEAD) {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match escaped_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes.into()
}

/// For showing to people: escaped bytes become U+FFFD.
pub fn displayable(text: &str) -> String {
    String::from_utf8_lossy(&encode(text)).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = [b'a', 0xc3, 0xa9, 0xf4, 0x8f, 0xbf, 0xbe, 0xff];
        for _ in 0..5000 {
            let bytes: Vec<u8> = (0..random.usize(..9)).map(|_| alphabet[random.usize(..8)]).collect();
            assert_eq!(encode(&decode(&bytes)), bytes);
        }
        assert_eq!(encode(&decode("\u{10ffff}".as_bytes())), "\u{10ffff}".as_bytes());
    }
}
