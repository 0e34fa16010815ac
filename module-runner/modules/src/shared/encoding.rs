//! The `encoding` of a file.
//!
//! For a legacy one the `recode` helper does the work, in the rare pack. A module that uses this declares `Recodes`.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pycompat::codec::Codec;
use sdk::prelude::*;

#[derive(Clone, Copy)]
pub struct Encoding<'a> {
    name: &'a str,
    codec: Option<Codec>,
}

impl<'a> Encoding<'a> {
    pub fn named(target: &Target, name: &'a str) -> Result<Self> {
        let encoding = Self { name, codec: Codec::without_tables(name) };
        // This fails for an unknown name.
        encoding.decode(target, Vec::new())?;
        Ok(encoding)
    }

    /// `None` if the bytes are not text in this encoding.
    pub fn decode(self, target: &Target, content: Vec<u8>) -> Result<Option<String>> {
        if let Some(codec) = self.codec {
            return Ok(codec.decode_owned(content));
        }
        let args = fields! { encoding: self.name, content: BASE64_STANDARD.encode(content) };
        Ok(target.call_helper("recode", args)?.get("text").and_then(Json::as_str).map(str::to_owned))
    }

    pub fn encode<'t>(self, target: &Target, text: &'t str) -> Result<Cow<'t, [u8]>> {
        let lacks = |character: &str| {
            failure!("'{}' codec can't encode character '{character}'", self.name).parameter("encoding")
        };
        if let Some(codec) = self.codec {
            return codec.encode_borrowed(text).map_err(|character| lacks(&character.to_string()));
        }
        let answer = target.call_helper("recode", fields! { encoding: self.name, text: text })?;
        let field = |name| answer.get(name).and_then(Json::as_str);
        let content = field("content").ok_or_else(|| lacks(field("lacking").unwrap_or_default()))?;
        Ok(BASE64_STANDARD.decode(content).context("Could not read the encoded text")?.into())
    }
}
