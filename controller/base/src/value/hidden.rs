//! A value as it is shown when nobody asked for it: without what came from the vault.

use std::borrow::Cow;
use std::ops::Range;

use base64::Engine;

use super::{Map, Text, Value, hidden_diff};
use crate::diagnostic::secrets::{self, MASK, WordMatch};

/// A shorter number is not hidden, since it could be any count or exit code.
const SHORTEST_SECRET_NUMBER: usize = 3;

impl Text {
    /// Where it holds secrets. If it has the mark and none is found, all of it is secret.
    pub fn secret_parts(&self) -> Vec<Range<usize>> {
        let is_whole = self.is_vaulted() && (self.len() > secrets::LARGEST || secrets::is_secret(self));
        let mut parts = if is_whole { Vec::new() } else { secrets::find(self, WordMatch::Words) };
        if self.is_vaulted() && parts.is_empty() {
            parts.push(0..self.len());
        }
        parts
    }

    pub fn hidden(&self) -> Cow<'_, str> {
        if self.origin().is_some() && !self.is_vaulted() {
            // The text is written in an unencrypted file, so hiding it would protect nothing.
            return self.as_str().into();
        }
        secrets::open_expected();
        secrets::cover(self, &self.secret_parts())
    }
}

impl Value {
    /// Numbers and dates carry no mark, so they are known by their digits.
    pub fn is_secret_number(&self) -> bool {
        let is_secret = |digits: String| digits.len() >= SHORTEST_SECRET_NUMBER && secrets::is_secret(&digits);
        self.is_number_or_date() && is_secret(self.to_string())
    }

    /// Whether a report would hide any of it as vaulted, by its mark or by its text.
    pub fn reveals_secret(&self) -> bool {
        secrets::in_use() && (self.holds_secret() || self.hidden() != *self)
    }

    /// Without the passwords in URLs and in options such as `--password=`.
    pub fn without_passwords(&self) -> Self {
        match self {
            Self::Str(text) => protocol::passwords::masked(text).map_or_else(|| self.clone(), Self::from),
            Self::List(items) => items.iter().map(Self::without_passwords).collect(),
            Self::Tuple(items) => Self::Tuple(items.iter().map(Self::without_passwords).collect::<Vec<_>>().into()),
            Self::Map(map) => map.without_passwords().into(),
            _ => self.clone(),
        }
    }

    pub fn is_number_or_date(&self) -> bool {
        matches!(self, Self::Int(_) | Self::BigInt(_) | Self::Float(_) | Self::Date(_) | Self::DateTime(_))
    }

    pub fn hidden(&self) -> Self {
        match self {
            _ if !secrets::in_use() => self.clone(),
            Self::Str(text) => text.hidden().as_ref().into(),
            Self::Bytes(bytes) if holds_known_secret(bytes) => MASK.into(),
            Self::List(items) => hidden_items(items).into(),
            Self::Tuple(items) => Self::Tuple(hidden_items(items).into()),
            Self::Map(map) => map.hidden().into(),
            _ if self.is_secret_number() => MASK.into(),
            _ => self.clone(),
        }
    }

    /// For the rendered name of a task or a play, whose ordinary words stay unless a secret went into it.
    pub fn hidden_name(&self) -> String {
        match self.as_text().filter(|text| !text.is_vaulted()) {
            Some(text) => secrets::hide_distinct(text).into(),
            None => self.hidden().to_string(),
        }
    }
}

impl Map {
    pub fn without_passwords(&self) -> Self {
        self.iter().map(|(key, value)| (key.clone(), value.without_passwords())).collect()
    }

    pub fn hidden(&self) -> Self {
        if !secrets::in_use() {
            return self.clone();
        }
        let mut hidden = Map::new();
        for (key, value) in self {
            // A key from an encrypted file has the mark that its number lacks.
            let value = if key.holds_secret() && value.is_number_or_date() { MASK.into() } else { value.hidden() };
            hidden.insert(hidden_key(key, hidden.len()), value);
        }
        hidden_diff::hide_replaced(self, &mut hidden);
        if self.get("encoding").and_then(Value::as_str) == Some("base64") {
            let content = self.get("content").and_then(Value::as_str).unwrap_or_default();
            if base64::prelude::BASE64_STANDARD.decode(content).is_ok_and(|plain| holds_known_secret(&plain)) {
                hidden.insert("content", MASK);
            }
        }
        hidden
    }
}

/// A key is a name, unless it is a secret value that was put in a key's place. Its position keeps it apart from others.
fn hidden_key(key: &Value, position: usize) -> Value {
    match key.as_text() {
        Some(text) if text.is_vaulted() && (text.origin().is_none() || secrets::is_secret(text)) => {
            format!("{}{}", text.hidden(), position + 1).into()
        }
        Some(text) if text.origin().is_none() => match secrets::hide_distinct(text) {
            Cow::Owned(hidden) => format!("{hidden}{}", position + 1).into(),
            Cow::Borrowed(_) => key.clone(),
        },
        _ => key.clone(),
    }
}

fn holds_known_secret(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    secrets::hide(&text) != text
}

fn hidden_items(items: &[Value]) -> Vec<Value> {
    let mut shown: Vec<Value> = items.iter().map(Value::hidden).collect();
    if let Some(words) = items.iter().map(Value::as_str).collect::<Option<Vec<_>>>().filter(|words| words.len() > 1) {
        let parts = shown.iter_mut().zip(secrets::split_secrets(&words)).filter(|(_, is_part)| *is_part);
        for (word, _) in parts {
            *word = MASK.into();
        }
    }
    shown
}
