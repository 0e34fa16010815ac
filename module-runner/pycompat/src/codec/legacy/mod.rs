//! The encodings from before Unicode. Their tables would be a tenth of the runner's upload.

mod single_byte;

use encoding_rs::{DecoderResult, Encoding};
use single_byte::CodePage;

/// It is a trait object so that only [`Legacy::named`] makes the linker keep the tables.
#[derive(Clone, Copy, Debug)]
pub struct Legacy(pub(super) &'static dyn Tables);

impl Legacy {
    pub(super) fn named(name: &str) -> Option<Self> {
        let (plain, label) = (super::plain_name(name), |it: &str| Encoding::for_label_no_replacement(it.as_bytes()));
        if let Some(page) = CodePage::named(&plain) {
            return Some(Self(page));
        }
        let encoding = match plain.as_str() {
            "cp932" => label("shift_jis"),
            "cp936" => label("gbk"),
            "cp949" => label("euc-kr"),
            _ if plain.trim_start_matches("windows").starts_with("125") => {
                label(&format!("cp{}", plain.trim_start_matches("windows")))
            }
            _ => label(&name.replace('_', "-")).or_else(|| label(&plain)),
        };
        Some(Self(encoding?))
    }
}

impl PartialEq for Legacy {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::addr_eq(self.0, other.0)
    }
}

impl Eq for Legacy {}

/// The text for invalid bytes, or the first of them as an error.
pub(super) type Substitute<'a> = &'a dyn Fn(&[u8]) -> Result<String, u8>;

pub(super) trait Tables: std::fmt::Debug + Sync {
    fn decode_all(&'static self, content: &[u8]) -> Option<String>;
    fn decode_with(&'static self, content: &[u8], invalid: Substitute) -> Result<String, u8>;
    fn encode_all(&'static self, text: &str) -> Result<Vec<u8>, char>;
}

impl Tables for Encoding {
    fn decode_all(&'static self, content: &[u8]) -> Option<String> {
        Some(self.decode_without_bom_handling_and_without_replacement(content)?.into())
    }

    fn decode_with(&'static self, content: &[u8], invalid: Substitute) -> Result<String, u8> {
        let mut text = String::with_capacity(content.len());
        if self.is_single_byte() {
            for byte in content {
                match character(self, *byte) {
                    Some(character) => text.push(character),
                    None => text += &invalid(&[*byte])?,
                }
            }
            return Ok(text);
        }
        let (mut decoder, mut done) = (self.new_decoder_without_bom_handling(), 0);
        loop {
            text.reserve(4096);
            let (outcome, read) = decoder.decode_to_string_without_replacement(&content[done..], &mut text, true);
            done += read;
            match outcome {
                DecoderResult::InputEmpty => return Ok(text),
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(length, after) => {
                    let end = done.saturating_sub(after.into());
                    text += &invalid(&content[end.saturating_sub(length.into())..end])?;
                }
            }
        }
    }

    fn encode_all(&'static self, text: &str) -> Result<Vec<u8>, char> {
        match self.encode(text) {
            (encoded, _, false) => Ok(encoded.into()),
            _ => Err(text.chars().find(|character| self.encode(&character.to_string()).2).unwrap_or_default()),
        }
    }
}

/// In an encoding with a byte for each character.
fn character(encoding: &'static Encoding, byte: u8) -> Option<char> {
    if byte.is_ascii() {
        return Some(byte.into());
    }
    let character = encoding.decode_without_bom_handling_and_without_replacement(&[byte])?.chars().next()?;
    // Browsers fill the gaps of Windows' code pages with control characters. Python does not.
    (!character.is_control() || !encoding.name().starts_with("windows")).then_some(character)
}
