//! Encodings with a byte for each character. Browsers lack those of DOS and mainframes, and read some others, such as
//! ISO 8859-9, as a code page of Windows.

mod pages;

use std::collections::HashMap;

use pages::PAGES;

use super::{Substitute, Tables};
use crate::bytes;

const UNASSIGNED: char = char::REPLACEMENT_CHARACTER;

#[derive(Debug)]
pub(super) struct CodePage {
    /// Separated by spaces.
    names: &'static str,
    /// One for each byte, or for each from 128 on if the others are ASCII.
    characters: &'static str,
}

impl CodePage {
    pub(super) const fn new(names: &'static str, characters: &'static str) -> Self {
        Self { names, characters }
    }

    pub(super) fn named(plain_name: &str) -> Option<&'static Self> {
        PAGES.iter().find(|page| page.names.split(' ').any(|name| name == plain_name))
    }

    fn by_byte(&self) -> Vec<char> {
        let ascii = (0..128).map(char::from).take(256 - self.characters.chars().count());
        ascii.chain(self.characters.chars()).collect()
    }
}

impl Tables for CodePage {
    fn decode_all(&'static self, content: &[u8]) -> Option<String> {
        let escape = |bad: &[u8]| if bad.is_ascii() { Err(bad[0]) } else { Ok(bytes::escape(bad[0]).into()) };
        self.decode_with(content, &escape).ok()
    }

    fn decode_with(&'static self, content: &[u8], invalid: Substitute) -> Result<String, u8> {
        let (characters, mut text) = (self.by_byte(), String::with_capacity(content.len()));
        for byte in content {
            match characters[usize::from(*byte)] {
                UNASSIGNED => text += &invalid(&[*byte])?,
                character => text.push(character),
            }
        }
        Ok(text)
    }

    fn encode_all(&'static self, text: &str) -> Result<Vec<u8>, char> {
        let mut known: HashMap<char, u8> = self.by_byte().into_iter().zip(0..=u8::MAX).collect();
        known.remove(&UNASSIGNED);
        text.chars().map(|it| known.get(&it).copied().or(bytes::escaped_byte(it)).ok_or(it)).collect()
    }
}
