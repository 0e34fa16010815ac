//! Follows the vault mark through what a template computes.
//!
//! Each filter, method, operator and lookup is watched. If a secret went in, what is new in its result gets the mark and
//! is remembered, so that it is also recognised when a host says it back. Text that was only copied from plain
//! arguments stays readable: of a mapping that `to_nice_yaml` writes out, only the lines with secrets are hidden.

use std::ops::Range;
use std::sync::Arc;

use base::diagnostic::secrets::{self, WordMatch};
use base::diagnostic::{Diagnostic, Result, quoted_parts};
use base::value::{Text, Value};
use foldhash::{HashMap, HashSet};

use super::call::FunctionCall;
use super::data::{self, lazy::Lazy, mutable::Mutable, objects::Markup};
use super::tracking::Reads;

/// Arguments beyond this are not read, which only hides more of the result.
const MOST_PARTS_READ: usize = 200_000;
/// How far from a short secret its line is remembered.
const CONTEXT_BYTES: usize = 40;

/// Made just before an operation runs, to learn afterwards whether a secret went into it.
pub struct SecretWatch {
    before: Reads,
    arguments: Vec<Value>,
}

impl SecretWatch {
    pub fn over<'a>(arguments: impl IntoIterator<Item = &'a Value>) -> Self {
        let arguments = if secrets::in_use() { arguments.into_iter().cloned().collect() } else { Vec::new() };
        Self { before: Reads::now(), arguments }
    }

    pub(crate) fn over_call(input: &Value, call: &FunctionCall) -> Self {
        Self::over([input].into_iter().chain(&call.positional).chain(call.named.iter().map(|(_, value)| value)))
    }

    /// For an operation whose lists and mappings hold only parts of its arguments, which keep their marks.
    pub fn follow_except_containers(self, result: Result<Value>) -> Result<Value> {
        match result {
            Ok(Value::List(_) | Value::Tuple(_) | Value::Map(_)) => result,
            _ => self.follow(result),
        }
    }

    /// The operation's result, with its marks.
    pub fn follow(self, result: Result<Value>) -> Result<Value> {
        if !secrets::in_use()
            || result.as_ref().is_ok_and(holds_no_new_text)
            || !(Reads::now().has_secret_since(self.before) || self.arguments.iter().any(is_secret))
        {
            return result;
        }
        let mut given = Given::default();
        let mut pending = self.arguments;
        for _ in 0..MOST_PARTS_READ {
            let Some(argument) = pending.pop() else { break };
            given.add(&argument, &mut pending);
        }
        match &result {
            Err(error) => given.hide_quotations(error),
            Ok(Value::Undefined(error)) => given.hide_quotations(error),
            Ok(value) => return Ok(given.marked(value)),
        }
        result
    }
}

/// Whether a result cannot reveal more than its arguments did: a yes or a no, or a value that was only passed on.
fn holds_no_new_text(value: &Value) -> bool {
    match data::as_text(value) {
        Some(text) => text.is_vaulted() || text.origin().is_some() || text.trim().is_empty(),
        None => matches!(value, Value::None | Value::Bool(_) | Value::Omit | Value::Object(_)),
    }
}

/// A host's answer has no mark, but may hold a secret all the same.
fn is_secret(value: &Value) -> bool {
    let holds_one = |text: &str| !secrets::find(text, WordMatch::Words).is_empty();
    match (data::as_text(value), value) {
        (Some(text), _) => text.is_vaulted() || (text.origin().is_none() && !text.is_trusted() && holds_one(text)),
        (None, Value::Bytes(bytes)) => holds_one(&String::from_utf8_lossy(bytes)),
        (None, Value::List(_) | Value::Tuple(_) | Value::Map(_)) => value.summary().holds_secret_value(),
        _ => value.is_secret_number(),
    }
}

/// For the result of a template that is itself from the vault.
pub fn wholly_secret(value: &Value) -> Value {
    let mark = |text: &Text| match text.origin() {
        Some(_) => text.clone(),
        None => {
            secrets::remember(text.as_bytes());
            text.clone().with_vault_mark(true)
        }
    };
    value.map_text(&mark)
}

/// What the arguments of an operation held.
#[derive(Default)]
struct Given {
    /// Each string, and whether it had the mark.
    texts: HashMap<Arc<str>, bool>,
    /// Keys, numbers and the like, as text.
    others: HashSet<String>,
    plain_words: std::cell::OnceCell<HashSet<String>>,
}

impl Given {
    fn add(&mut self, value: &Value, pending: &mut Vec<Value>) {
        if let Some(text) = data::as_text(value) {
            *self.texts.entry(text.shared()).or_default() |= text.is_vaulted();
        } else if let Some(lazy) = data::downcast::<Lazy>(value) {
            pending.extend(lazy.parts_so_far());
        } else if let Some(mutable) = data::downcast::<Mutable>(value) {
            pending.push(mutable.snapshot());
        } else if let Some(items) = value.as_list() {
            pending.extend_from_slice(items);
        } else if let Some(map) = value.as_map() {
            self.others.extend(map.keys().map(Value::to_string));
            pending.extend(map.values().cloned());
        } else if !matches!(value, Value::Object(_) | Value::Bytes(_) | Value::Vaulted(_) | Value::Undefined(_)) {
            self.others.insert(value.to_string());
        }
    }

    /// The words of the arguments that are no secret, and those with which formats write `True` and `None`.
    fn plain_words(&self) -> &HashSet<String> {
        self.plain_words.get_or_init(|| {
            let texts = self.texts.iter().map(|(text, is_marked)| Text::from(text.clone()).with_vault_mark(*is_marked));
            let mut words = HashSet::from_iter(["true", "false", "null"].map(String::from));
            for text in texts.chain(self.others.iter().map(|other| other.as_str().into())) {
                words.extend(words_outside(&text, &text.secret_parts()).map(|word| text[word].to_owned()));
            }
            words
        })
    }

    fn marked(&self, value: &Value) -> Value {
        let all = |items: &[Value]| items.iter().map(|item| self.marked(item)).collect();
        match value {
            _ if holds_no_new_text(value) => value.clone(),
            Value::Str(text) => self.marked_text(text).into(),
            Value::List(items) => Value::List(all(items)),
            Value::Tuple(items) => Value::Tuple(all(items)),
            Value::Map(map) => Value::Map(map.iter().map(|(key, item)| (key.clone(), self.marked(item))).collect()),
            Value::Bytes(bytes) => {
                secrets::remember(bytes);
                value.clone()
            }
            _ if value.is_number_or_date() => {
                // A small one is a length or a position.
                let digits = value.to_string();
                if digits.len() > 3 && !self.others.contains(&digits) {
                    secrets::remember(digits.as_bytes());
                }
                value.clone()
            }
            _ => match data::downcast::<Markup>(value) {
                Some(markup) => Markup::value(self.marked_text(&markup.0)),
                None => value.clone(),
            },
        }
    }

    fn marked_text(&self, text: &Text) -> Text {
        let is_secret = self.texts.get(text.as_str()).copied().unwrap_or_else(|| self.remember_what_is_new(text));
        text.clone().with_vault_mark(is_secret)
    }

    /// Whether `text` holds anything secret.
    fn remember_what_is_new(&self, text: &str) -> bool {
        if text.len() > secrets::LARGEST || secrets::is_secret(text) {
            return true;
        }
        let known = secrets::find(text, WordMatch::Words);
        let mut new =
            words_outside(text, &known).filter(|word| !self.plain_words().contains(&text[word.clone()])).peekable();
        if !text.trim().contains('\n') {
            let is_new = new.peek().is_some() || (known.is_empty() && !text.contains(char::is_alphanumeric));
            if is_new {
                secrets::remember(text.as_bytes());
            }
            return is_new || !known.is_empty();
        }
        let mut end = 0;
        for word in new {
            if word.start >= end {
                let line = widen(text, &word, |character| character == '\n');
                end = line.end;
                remember_within(text, line, widen(text, &word, char::is_whitespace).start..end);
            }
        }
        end > 0 || !known.is_empty()
    }

    /// An error may quote any piece of a secret, in any case.
    fn hide_quotations(&self, error: &Diagnostic) {
        let message = error.cause();
        let secret_texts = self.texts.iter().filter(|(_, is_marked)| **is_marked).map(|(text, _)| text.to_lowercase());
        let secret_texts: Vec<String> = secret_texts.collect();
        for part in quoted_parts(message).into_iter().filter(|part| !part.is_empty()) {
            let quotation = message[part.clone()].to_lowercase();
            if secret_texts.iter().any(|secret| secret.contains(&quotation)) {
                remember_within(message, widen(message, &part, |character| character == '\n'), part);
            }
        }
    }
}

/// The runs of letters and digits in `text` that are in none of `parts`.
fn words_outside<'a>(text: &'a str, parts: &'a [Range<usize>]) -> impl Iterator<Item = Range<usize>> + 'a {
    let starts = [0].into_iter().chain(parts.iter().map(|part| part.end));
    let gaps = starts.zip(parts.iter().map(|part| part.start).chain([text.len()]));
    let words = gaps.flat_map(|(start, end)| text[start..end].split(|character: char| !character.is_alphanumeric()));
    words.filter(|word| !word.is_empty()).map(|word| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        start..start + word.len()
    })
}

/// `part`, extended on both sides up to a character that `ends` it.
fn widen(text: &str, part: &Range<usize>, ends: fn(char) -> bool) -> Range<usize> {
    let start = text[..part.start].trim_end_matches(|character| !ends(character)).len();
    start..text[part.end..].find(ends).map_or(text.len(), |length| part.end + length)
}

/// Both ranges count from the start of `text`.
fn remember_within(text: &str, context: Range<usize>, part: Range<usize>) {
    let start = (context.end - text[context.clone()].trim_start().len()).min(part.start);
    let end = (context.start + text[context].trim_end().len()).max(part.start);
    if part.start < end {
        secrets::remember_within(&text[start..end], part.start - start..part.end.min(end) - start);
    }
}

/// Text that is joined from parts. It gets the mark if any part has it.
#[derive(Default)]
pub struct Joined {
    text: String,
    is_secret: bool,
    /// The secret parts that a search would miss, being short or ordinary words.
    short_secrets: Vec<Range<usize>>,
}

impl Joined {
    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// `text` is how `value` is written.
    pub fn push(&mut self, value: &Value, text: &Text) {
        self.text.push_str(text);
        let is_secret = text.is_vaulted() || (secrets::in_use() && value.is_secret_number());
        if !is_secret || text.trim().is_empty() {
            return;
        }
        self.is_secret = true;
        if text.len() > secrets::LARGEST || !secrets::find(text, WordMatch::Distinct).is_empty() {
            return;
        }
        if text.trim().contains('\n') {
            secrets::remember(text.as_bytes());
        } else {
            self.short_secrets.push(self.text.len() - text.trim_start().len()..self.text.trim_end().len());
        }
    }

    pub fn finish(self) -> Text {
        let text = self.text.as_str();
        for part in &self.short_secrets {
            let start = text.floor_char_boundary(part.start.saturating_sub(CONTEXT_BYTES));
            let near = &text[start..text.ceil_char_boundary(part.end + CONTEXT_BYTES)];
            let part = part.start - start..part.end - start;
            // A command comes back split into words, so the word is remembered as well as the line.
            let word = widen(near, &part, char::is_whitespace);
            if word.len() > part.len() {
                remember_within(near, word, part.clone());
            }
            remember_within(near, widen(near, &part, |character| character == '\n'), part);
        }
        Text::from(self.text).with_vault_mark(self.is_secret)
    }
}
