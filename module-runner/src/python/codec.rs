//! Text encodings, by Python's names for them.

use std::borrow::Cow;

use encoding_rs::Encoding;

use super::bytes;

const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// Bytes that are not UTF-8 pass through unharmed.
    Utf8,
    Utf8WithMark,
    Ascii,
    Latin1,
    /// UTF-16 or UTF-32. Without a byte order it reads either, and writes little-endian after a mark.
    Wide {
        width: usize,
        big_endian: Option<bool>,
    },
    Legacy(&'static Encoding),
}

impl Codec {
    pub fn named(name: &str) -> Result<Self, String> {
        let plain = name.to_lowercase().replace(['-', '_', ' '], "");
        let wide = |width, order: &str| match order {
            "" => Some(Self::Wide { width, big_endian: None }),
            "le" | "be" => Some(Self::Wide { width, big_endian: Some(order == "be") }),
            _ => None,
        };
        let label = |label: &str| Encoding::for_label_no_replacement(label.as_bytes()).map(Self::Legacy);
        match plain.as_str() {
            "utf8" | "u8" | "utf" => Some(Self::Utf8),
            "utf8sig" => Some(Self::Utf8WithMark),
            "ascii" | "usascii" => Some(Self::Ascii),
            "latin1" | "latin" | "l1" | "iso88591" => Some(Self::Latin1),
            "latin9" => label("iso-8859-15"),
            "cp932" => label("shift_jis"),
            "cp936" => label("gbk"),
            "cp949" => label("euc-kr"),
            "macroman" => label("macintosh"),
            _ if plain.starts_with("utf16") => wide(2, &plain[5..]),
            _ if plain.starts_with("utf32") => wide(4, &plain[5..]),
            _ => label(&name.replace('_', "-")).or_else(|| label(&plain)),
        }
        .ok_or_else(|| format!("unknown encoding: {name}"))
    }

    /// `None` if the bytes are not text in this encoding.
    pub fn decode(self, content: &[u8]) -> Option<String> {
        match self {
            Self::Utf8 | Self::Ascii => Some(bytes::decode(content).into_owned()),
            Self::Utf8WithMark => Self::Utf8.decode(content.strip_prefix(b"\xef\xbb\xbf").unwrap_or(content)),
            Self::Latin1 => Some(content.iter().copied().map(char::from).collect()),
            Self::Legacy(encoding) => {
                Some(encoding.decode_without_bom_handling_and_without_replacement(content)?.into())
            }
            Self::Wide { width, big_endian } => {
                let is_big = big_endian.unwrap_or(content.get(width - 2..width) == Some(b"\xfe\xff"));
                let shift = |unit, byte: &u8| unit << 8 | u32::from(*byte);
                let unit =
                    |bytes: &[u8]| if is_big { bytes.iter().fold(0, shift) } else { bytes.iter().rev().fold(0, shift) };
                let units = content.len().is_multiple_of(width).then(|| content.chunks(width).map(unit))?;
                let text: String = match width {
                    2 => char::decode_utf16(units.map(|unit| unit as u16)).map(Result::ok).collect::<Option<_>>()?,
                    _ => units.map(char::from_u32).collect::<Option<_>>()?,
                };
                Some(text.strip_prefix(BYTE_ORDER_MARK).filter(|_| big_endian.is_none()).unwrap_or(&text).into())
            }
        }
    }

    /// Spares the copy of a whole file, where the encoding allows it.
    pub fn decode_owned(self, content: Vec<u8>) -> Option<String> {
        if self == Self::Utf8 { Some(bytes::decode_owned(content)) } else { self.decode(&content) }
    }

    /// Likewise.
    pub fn encode_borrowed(self, text: &str) -> Result<Cow<'_, [u8]>, char> {
        if self == Self::Utf8 { Ok(bytes::encode(text)) } else { self.encode(text).map(Cow::Owned) }
    }

    /// The error is the first character that the encoding lacks.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, char> {
        match self {
            Self::Utf8 => Ok(bytes::encode(text).into_owned()),
            Self::Utf8WithMark => Self::Utf8.encode(&format!("{BYTE_ORDER_MARK}{text}")),
            Self::Ascii | Self::Latin1 => {
                let byte = |character: char| {
                    u8::try_from(character).ok().filter(|byte| byte.is_ascii() || self == Self::Latin1)
                };
                text.chars()
                    .map(|character| byte(character).or(bytes::escaped_byte(character)).ok_or(character))
                    .collect()
            }
            Self::Legacy(encoding) => match encoding.encode(text) {
                (encoded, _, false) => Ok(encoded.into()),
                _ => Err(text.chars().find(|character| encoding.encode(&character.to_string()).2).unwrap_or_default()),
            },
            Self::Wide { width, big_endian } => {
                let text = if big_endian.is_none() { &format!("{BYTE_ORDER_MARK}{text}") } else { text };
                let units: Vec<u32> = if width == 2 {
                    text.encode_utf16().map(u32::from).collect()
                } else {
                    text.chars().map(u32::from).collect()
                };
                let place = |index| if big_endian == Some(true) { width - 1 - index } else { index };
                Ok(units
                    .iter()
                    .flat_map(|unit| (0..width).map(move |index| unit.to_le_bytes()[place(index)]))
                    .collect())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Codec;

    #[test]
    fn text_is_encoded_as_python_would() {
        for (name, expected) in [
            ("UTF-8", &b"\xc3\xa9"[..]),
            ("utf-8-sig", b"\xef\xbb\xbf\xc3\xa9"),
            ("latin-1", b"\xe9"),
            ("cp1252", b"\xe9"),
            ("iso8859_15", b"\xe9"),
            ("utf-16", b"\xff\xfe\xe9\0"),
            ("utf_16_be", b"\0\xe9"),
            ("utf-32-le", b"\xe9\0\0\0"),
        ] {
            let codec = Codec::named(name).unwrap();
            assert_eq!(codec.encode("é").unwrap(), expected, "{name}");
            assert_eq!(codec.decode(expected).unwrap(), "é", "{name}");
        }
        assert_eq!(Codec::Latin1.encode("a€"), Err('€'));
        assert_eq!(Codec::named("utf-16").unwrap().decode(b"\xfe\xff\0a").unwrap(), "a");
        assert!(Codec::named("klingon").is_err());
    }
}
