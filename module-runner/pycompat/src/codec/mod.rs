//! Text encodings, by Python's names for them.

mod legacy;

use std::borrow::Cow;

pub use legacy::Legacy;

use super::bytes;

pub const BYTE_ORDER_MARK: char = '\u{feff}';
const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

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
    Legacy(Legacy),
}

fn plain_name(name: &str) -> String {
    name.to_lowercase().replace(['-', '_', ' '], "")
}

impl Codec {
    pub fn named(name: &str) -> Result<Self, String> {
        let codec = Self::without_tables(name).or_else(|| Legacy::named(name).map(Self::Legacy));
        codec.ok_or_else(|| format!("unknown encoding: {name}"))
    }

    /// Any but a legacy one. A program that does not call [`Self::named`] is spared their tables.
    pub fn without_tables(name: &str) -> Option<Self> {
        let plain = plain_name(name);
        let wide = |width, order: &str| match order {
            "" => Some(Self::Wide { width, big_endian: None }),
            "le" | "be" => Some(Self::Wide { width, big_endian: Some(order == "be") }),
            _ => None,
        };
        match plain.as_str() {
            "utf8" | "u8" | "utf" => Some(Self::Utf8),
            "utf8sig" => Some(Self::Utf8WithMark),
            "ascii" | "usascii" => Some(Self::Ascii),
            "latin1" | "latin" | "l1" | "iso88591" | "8859" => Some(Self::Latin1),
            _ if plain.starts_with("utf16") => wide(2, &plain[5..]),
            _ if plain.starts_with("utf32") => wide(4, &plain[5..]),
            _ => None,
        }
    }

    /// `None` if the bytes are not text in this encoding.
    pub fn decode(self, content: &[u8]) -> Option<String> {
        match self {
            Self::Utf8 | Self::Ascii => Some(bytes::decode(content).into_owned()),
            Self::Utf8WithMark => Self::Utf8.decode(content.strip_prefix(UTF8_MARK).unwrap_or(content)),
            // A file may hold the bytes that a Windows code page leaves out, and they must survive an edit.
            Self::Legacy(legacy) => legacy.0.decode_all(content),
            _ => self.decode_with(content, &|_| None).ok(),
        }
    }

    /// `substitute` gives the text for invalid bytes. Where it gives none, the first of them is the error.
    pub fn decode_with(self, content: &[u8], substitute: &dyn Fn(&[u8]) -> Option<String>) -> Result<String, u8> {
        let mut text = String::with_capacity(content.len());
        let invalid = |bad: &[u8]| bad.first().map_or(Ok(String::new()), |first| substitute(bad).ok_or(*first));
        match self {
            Self::Utf8WithMark => {
                return Self::Utf8.decode_with(content.strip_prefix(UTF8_MARK).unwrap_or(content), substitute);
            }
            Self::Utf8 => {
                for chunk in content.utf8_chunks() {
                    text.extend([chunk.valid(), &invalid(chunk.invalid())?]);
                }
            }
            Self::Legacy(legacy) => return legacy.0.decode_with(content, &invalid),
            Self::Ascii | Self::Latin1 => {
                for byte in content {
                    if byte.is_ascii() || self == Self::Latin1 {
                        text.push(char::from(*byte));
                    } else {
                        text += &invalid(&[*byte])?;
                    }
                }
            }
            Self::Wide { width, big_endian } => {
                let is_big = big_endian.unwrap_or(content.get(width - 2..width) == Some(b"\xfe\xff"));
                let shift = |unit, byte: &u8| unit << 8 | u32::from(*byte);
                let unit =
                    |bytes: &[u8]| if is_big { bytes.iter().fold(0, shift) } else { bytes.iter().rev().fold(0, shift) };
                let mut units = content.chunks_exact(width).peekable();
                units.next_if(|first| big_endian.is_none() && unit(first) == u32::from(BYTE_ORDER_MARK));
                while let Some(first) = units.next() {
                    let mut code = unit(first);
                    if width == 2
                        && (0xd800..0xdc00).contains(&code)
                        && let Some(second) = units.next_if(|next| (0xdc00..0xe000).contains(&unit(next)))
                    {
                        code = 0x10000 + ((code - 0xd800) << 10) + (unit(second) - 0xdc00);
                    }
                    match char::from_u32(code) {
                        Some(character) => text.push(character),
                        None => text += &invalid(first)?,
                    }
                }
                text += &invalid(content.chunks_exact(width).remainder())?;
            }
        }
        Ok(text)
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
            Self::Legacy(legacy) => legacy.0.encode_all(text),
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
            ("IBM437", b"\x82"),
            ("cp037", b"\x51"),
            ("hp-roman8", b"\xc5"),
            ("1252", b"\xe9"),
            ("utf-16", b"\xff\xfe\xe9\0"),
            ("utf_16_be", b"\0\xe9"),
            ("utf-32-le", b"\xe9\0\0\0"),
        ] {
            let codec = Codec::named(name).unwrap();
            assert_eq!(codec.encode("é").unwrap(), expected, "{name}");
            assert_eq!(codec.decode(expected).unwrap(), "é", "{name}");
        }
        assert_eq!(Codec::Latin1.encode("a€"), Err('€'));
        assert_eq!(Codec::named("iso-8859-9").unwrap().encode("a€"), Err('€'));
        let with_gaps = Codec::named("cp857").unwrap();
        assert_eq!(with_gaps.encode(&with_gaps.decode(b"\x80\xd5").unwrap()).unwrap(), b"\x80\xd5");
        assert_eq!(Codec::named("utf-16").unwrap().decode(b"\xfe\xff\0a").unwrap(), "a");
        assert_eq!(Codec::named("klingon").err().as_deref(), Some("unknown encoding: klingon"));
    }

    #[test]
    fn invalid_bytes_are_handed_over_in_every_kind_of_encoding() {
        for (name, content, expected, first_invalid) in [
            ("utf-8", &b"a\xffb"[..], "a[ff]b", 0xff),
            ("ascii", b"a\xe9", "a[e9]", 0xe9),
            ("cp1252", b"\x80\x81", "€[81]", 0x81),
            ("cp857", b"\x80\xd5", "Ç[d5]", 0xd5),
            ("shift_jis", b"\x82\xa0\xffa\x82", "あ[ff]a[82]", 0xff),
            ("utf-16-be", b"\xd8\x3d\xde\x00\xd8\x3d\x00ab", "😀[d8, 3d]a[62]", 0xd8),
        ] {
            let codec = Codec::named(name).unwrap();
            assert_eq!(codec.decode_with(content, &|bad| Some(format!("{bad:02x?}"))).unwrap(), expected, "{name}");
            assert_eq!(codec.decode_with(content, &|_| None), Err(first_invalid), "{name}");
        }
    }
}
