//! Python's text encodings.

use module_runner::python::bytes;

use crate::diagnostic::{Diagnostic, Result};

/// What Windows-1252 has where Latin-1 has control characters.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

#[derive(Clone, Copy, PartialEq)]
enum Codec {
    Utf8 {
        marked: bool,
    },
    Ascii,
    Latin1,
    Windows1252,
    /// UTF-16 or UTF-32. Without a byte order it has a mark.
    Wide {
        unit: usize,
        big_endian: Option<bool>,
    },
}

fn codec(name: &str) -> Result<Codec> {
    let plain = name.to_lowercase().replace(['-', '_', ' '], "");
    let wide = |unit, order| Codec::Wide { unit, big_endian: order };
    Ok(match plain.as_str() {
        "utf8" | "u8" | "utf" => Codec::Utf8 { marked: false },
        "utf8sig" => Codec::Utf8 { marked: true },
        "ascii" | "usascii" => Codec::Ascii,
        "latin1" | "latin" | "l1" | "iso88591" | "8859" => Codec::Latin1,
        "cp1252" | "windows1252" => Codec::Windows1252,
        "utf16" => wide(2, None),
        "utf16le" => wide(2, Some(false)),
        "utf16be" => wide(2, Some(true)),
        "utf32" => wide(4, None),
        "utf32le" => wide(4, Some(false)),
        "utf32be" => wide(4, Some(true)),
        _ => {
            return Err(Diagnostic::new(format!("unknown encoding: {name}"))
                .hint("errand knows utf-8, utf-16, utf-32, ascii, latin-1 and cp1252."));
        }
    })
}

impl Codec {
    fn character(self, byte: u8) -> Option<char> {
        match (self, byte) {
            (_, ..0x80) | (Self::Latin1, _) | (Self::Windows1252, 0xa0..) => Some(byte.into()),
            (Self::Windows1252, _) => WINDOWS_1252.chars().nth(usize::from(byte) - 0x80).filter(|c| !c.is_control()),
            _ => None,
        }
    }
}

/// Bytes that were not valid when the text was decoded come back as they were.
pub fn encode(text: &str, encoding: &str, errors: &str) -> Result<Vec<u8>> {
    let codec = codec(encoding)?;
    let mut encoded = Vec::with_capacity(text.len());
    match codec {
        Codec::Utf8 { marked } => {
            encoded.extend(if marked { "\u{feff}".as_bytes() } else { b"" });
            encoded.extend_from_slice(&bytes::encode(text));
        }
        Codec::Wide { unit, big_endian } => {
            let characters = big_endian.is_none().then_some('\u{feff}').into_iter().chain(text.chars());
            let text: String = characters.collect();
            let units: Vec<u32> = if unit == 2 {
                text.encode_utf16().map(u32::from).collect()
            } else {
                text.chars().map(u32::from).collect()
            };
            for number in units {
                let (little, big) = (number.to_le_bytes(), number.to_be_bytes());
                encoded.extend(if big_endian == Some(true) { &big[4 - unit..] } else { &little[..unit] });
            }
        }
        _ => {
            for (position, character) in text.chars().enumerate() {
                let direct = u8::try_from(character)
                    .ok()
                    .into_iter()
                    .chain(0x80..0xa0)
                    .find(|byte| codec.character(*byte) == Some(character));
                let code = u32::from(character);
                match (direct.or_else(|| bytes::escaped_byte(character)), errors) {
                    (Some(byte), _) => encoded.push(byte),
                    (None, "ignore") => {}
                    (None, "replace") => encoded.push(b'?'),
                    (None, "xmlcharrefreplace") => encoded.extend(format!("&#{code};").bytes()),
                    (None, "backslashreplace") => encoded.extend(backslashed(character).bytes()),
                    (None, _) => {
                        let shown = backslashed(character);
                        return Err(Diagnostic::new(format!(
                            "'{encoding}' codec can't encode character '{shown}' in position {position}"
                        )));
                    }
                }
            }
        }
    }
    Ok(encoded)
}

pub fn backslashed(character: char) -> String {
    match u32::from(character) {
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ ..0x10000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

pub fn decode(encoded: &[u8], encoding: &str, errors: &str) -> Result<String> {
    let mut text = String::with_capacity(encoded.len());
    let invalid = |text: &mut String, bad: &[u8]| {
        match (errors, bad.first()) {
            (_, None) | ("ignore", _) => {}
            ("replace", _) => text.push('\u{fffd}'),
            ("surrogateescape", _) => text.extend(bad.iter().map(|byte| bytes::escape(*byte))),
            ("backslashreplace", _) => text.extend(bad.iter().map(|byte| backslashed(char::from(*byte)))),
            (_, Some(byte)) => {
                return Err(Diagnostic::new(format!("'{encoding}' codec can't decode byte {byte:#04x}")));
            }
        }
        Ok(())
    };
    match codec(encoding)? {
        Codec::Utf8 { marked } => {
            for chunk in encoded.strip_prefix("\u{feff}".as_bytes()).filter(|_| marked).unwrap_or(encoded).utf8_chunks()
            {
                text.push_str(chunk.valid());
                invalid(&mut text, chunk.invalid())?;
            }
        }
        Codec::Wide { unit, big_endian } => {
            let is_big = big_endian.unwrap_or(encoded.get(unit - 2..unit) == Some(b"\xfe\xff"));
            let append = |number: u32, byte: &u8| number << 8 | u32::from(*byte);
            let number =
                |bytes: &[u8]| if is_big { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) };
            let mut units = encoded.chunks_exact(unit).map(number).peekable();
            units.next_if(|first| *first == 0xfeff && big_endian.is_none());
            let characters: Vec<Option<char>> = match unit {
                2 => char::decode_utf16(units.map(|unit| unit as u16)).map(Result::ok).collect(),
                _ => units.map(char::from_u32).collect(),
            };
            for character in characters {
                character.map_or_else(|| invalid(&mut text, b"\xd8"), |_| Ok(()))?;
                text.extend(character);
            }
            invalid(&mut text, encoded.chunks_exact(unit).remainder())?;
        }
        narrow => {
            for byte in encoded {
                match narrow.character(*byte) {
                    Some(character) => text.push(character),
                    None => invalid(&mut text, &[*byte])?,
                }
            }
        }
    }
    Ok(text)
}
