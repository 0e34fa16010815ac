//! Python's `json.loads`. Unlike serde_json it keeps integers of any size and takes `NaN` and `Infinity`.

use base::diagnostic::{Diagnostic, Result};
use base::value::Text;
use base::value::{Map, Value};
use std::collections::HashSet;
use std::sync::Arc;

use super::numbers;
use crate::{limits, tracking};

pub fn loads(text: &str) -> Result<Value> {
    let mut reader = Reader { text, rest: text, keys: HashSet::new() };
    let value = reader.value(0)?;
    reader.skip_blanks();
    if reader.rest.is_empty() { Ok(value) } else { Err(reader.fail("Extra data")) }
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    /// The records of a large document have the same few keys, which they share.
    keys: HashSet<Arc<str>>,
}

impl Reader<'_> {
    fn fail(&self, message: &str) -> Diagnostic {
        let before = &self.text[..self.text.len() - self.rest.len()];
        let (line, column) = (before.split('\n').count(), before.chars().rev().take_while(|c| *c != '\n').count() + 1);
        Diagnostic::new(format!("{message}: line {line} column {column} (char {})", before.chars().count()))
    }

    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_blanks();
        self.rest.strip_prefix(token).map(|after| self.rest = after).is_some()
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        limits::check_nesting(depth)?;
        tracking::check_memory()?;
        if self.eat("[") {
            let mut items = Vec::new();
            self.members("]", |this| this.value(depth + 1).map(|item| items.push(item)))?;
            items.shrink_to_fit();
            return Ok(items.into());
        }
        if self.eat("{") {
            let mut entries = Vec::new();
            self.members("}", |this| {
                this.skip_blanks();
                let key =
                    this.string()?.ok_or_else(|| this.fail("Expecting property name enclosed in double quotes"))?;
                if !this.eat(":") {
                    return Err(this.fail("Expecting ':' delimiter"));
                }
                let key = this.shared_key(key);
                this.value(depth + 1).map(|item| entries.push((key, item)))
            })?;
            // Collected at once, a mapping has no room to spare.
            return Ok(Map::from_iter(entries).into());
        }
        if let Some(value) = self.string()?.map(Value::from).or_else(|| self.number()) {
            return Ok(value);
        }
        let words = [
            ("null", Value::None),
            ("true", true.into()),
            ("false", false.into()),
            ("NaN", f64::NAN.into()),
            ("Infinity", f64::INFINITY.into()),
            ("-Infinity", f64::NEG_INFINITY.into()),
        ];
        words
            .into_iter()
            .find(|(word, _)| self.eat(word))
            .map(|(_, value)| value)
            .ok_or_else(|| self.fail("Expecting value"))
    }

    fn shared_key(&mut self, key: String) -> Text {
        const MOST_KEYS: usize = 10_000;
        if let Some(known) = self.keys.get(key.as_str()) {
            return known.clone().into();
        }
        let key = Arc::<str>::from(key);
        if self.keys.len() < MOST_KEYS {
            self.keys.insert(key.clone());
        }
        key.into()
    }

    fn members(&mut self, close: &str, mut member: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.eat(close) {
            return Ok(());
        }
        loop {
            member(self)?;
            if self.eat(close) {
                return Ok(());
            }
            if !self.eat(",") {
                return Err(self.fail("Expecting ',' delimiter"));
            }
        }
    }

    fn string(&mut self) -> Result<Option<String>> {
        if !self.rest.starts_with('"') {
            return Ok(None);
        }
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        match strings.next().transpose() {
            Ok(text) => {
                self.rest = &self.rest[strings.byte_offset()..];
                Ok(text)
            }
            Err(_) => Err(self.fault_in_string()),
        }
    }

    fn fault_in_string(&mut self) -> Diagnostic {
        let string = self.rest;
        let mut characters = string.char_indices().skip(1);
        while let Some((index, character)) = characters.next() {
            let is_hex = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_hexdigit());
            let (message, index) = match (character, (character == '\\').then(|| characters.next()).flatten()) {
                ('"', _) => return self.fail("Unpaired surrogate in the string starting at"),
                (..' ', _) => ("Invalid control character at", index),
                (_, Some((at, 'u'))) if !string.get(at + 1..at + 5).is_some_and(is_hex) => {
                    ("Invalid \\uXXXX escape", at)
                }
                (_, Some((_, letter))) if !"\"\\/bfnrtu".contains(letter) => ("Invalid \\escape", index),
                _ => continue,
            };
            self.rest = &string[index..];
            return self.fail(message);
        }
        self.fail("Unterminated string starting at")
    }

    fn number(&mut self) -> Option<Value> {
        fn digits(text: &str) -> Option<&str> {
            Some(text.trim_start_matches(|c: char| c.is_ascii_digit())).filter(|after| after.len() < text.len())
        }
        let unsigned = self.rest.strip_prefix('-').unwrap_or(self.rest);
        let after_whole = unsigned.strip_prefix('0').or_else(|| digits(unsigned))?;
        let after_fraction = after_whole.strip_prefix('.').and_then(digits).unwrap_or(after_whole);
        let exponent =
            after_fraction.strip_prefix(['e', 'E']).map(|signed| signed.strip_prefix(['+', '-']).unwrap_or(signed));
        let after = exponent.and_then(digits).unwrap_or(after_fraction);
        let literal = &self.rest[..self.rest.len() - after.len()];
        let number = match after.len() == after_whole.len() {
            true => literal.parse().ok().map(Value::Int).or_else(|| numbers::parse_int(literal, 10)),
            false => literal.parse().ok().map(Value::Float),
        };
        number.inspect(|_| self.rest = after)
    }
}
