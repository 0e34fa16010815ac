//! Finds what a plugin has made of a secret.
//!
//! Python's strings lose their marks in any computation. So once a plugin has been given a secret, all that it says is
//! compared with all that it was told. A word that is new, and looks like a code or like a piece of the secret, is
//! remembered as a secret itself, and is then hidden wherever it turns up. Ordinary words stay readable.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use base::diagnostic::secrets::{self, WordMatch};
use base::value::Text;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use protocol::Json;

use super::values::KIND;

/// Anything shorter would be found in all kinds of text.
const SHORTEST: usize = 4;
/// A shorter number is taken for a count, a size or a year, and not for a one-time password.
const SHORTEST_NUMBER: usize = 6;
const LONGEST_WORD: usize = 16;
/// A file's time comes from a coarser clock.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

/// Which secrets a request's plugin may compute with.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Following {
    /// It only carries or supplies data, as a connection does.
    #[default]
    Nothing,
    /// It also logs in with secrets, and all that the host says passes through it.
    Arguments,
    Everything,
}

/// What one task's plugins have been told.
pub struct DerivedSecrets {
    start: SystemTime,
    has_secret: bool,
    /// In lower case, forwards and backwards.
    spellings: HashSet<String>,
    plain_words: HashSet<String>,
}

impl Default for DerivedSecrets {
    fn default() -> Self {
        Self { start: SystemTime::now(), has_secret: false, spellings: HashSet::new(), plain_words: HashSet::new() }
    }
}

impl DerivedSecrets {
    /// Notes a request's arguments or an answer. Secrets in it are passed over unless it `counts`.
    pub fn told(&mut self, json: &Json, counts: bool) {
        each_text(json, &mut |text| {
            let parts = if text.is_trusted() && !text.is_vaulted() { Vec::new() } else { text.secret_parts() };
            self.add_plain(text, &parts);
            for secret in parts.into_iter().filter(|_| counts).map(|part| text[part].to_lowercase()) {
                self.has_secret = true;
                self.spellings.insert(secret.chars().rev().collect());
                // The words of a whole file are names and prose too.
                if !text.trim().contains('\n') {
                    self.spellings.insert(secret);
                }
            }
        });
    }

    /// What is written in the plugin's file is no secret, and neither is its path.
    pub fn add_source(&mut self, file: &Path) {
        if self.has_secret && self.plain_words.insert(file.display().to_string()) {
            self.add_plain(&file.to_string_lossy(), &[]);
            self.add_plain(&String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()), &[]);
        }
    }

    fn add_plain(&mut self, text: &str, secret_parts: &[Range<usize>]) {
        for word in words(text).filter(|word| !overlaps(secret_parts, word)) {
            if !self.plain_words.contains(&text[word.clone()]) {
                self.plain_words.insert(text[word].to_owned());
            }
        }
    }

    pub fn examine(&self, json: &Json) {
        if self.has_secret {
            each_text(json, &mut |text| self.examine_text(text));
        }
    }

    /// A file that the plugin has written, and sends to a host.
    pub fn examine_file(&self, file: &Path) {
        let is_new = |found: std::fs::Metadata| {
            found.len() <= secrets::LARGEST as u64 && found.modified().is_ok_and(|it| it + CLOCK_SLACK >= self.start)
        };
        if self.has_secret && file.metadata().is_ok_and(is_new) {
            self.examine_text(&std::fs::read_to_string(file).unwrap_or_default());
        }
    }

    pub fn examine_text(&self, text: &str) {
        for found in self.derived_parts(text) {
            secrets::remember(found.as_bytes());
        }
    }

    /// Each reaches from the first new word to the last one between two spaces or quotes, since a code may hold signs.
    fn derived_parts<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let derived = |run: &'a str| {
            let known = secrets::find(run, WordMatch::Words);
            let is_new = |word: &Range<usize>| {
                !self.plain_words.contains(&run[word.clone()])
                    && !known.iter().any(|part| part.start <= word.start && word.end <= part.end)
            };
            let new: Vec<Range<usize>> = words(run).filter(is_new).collect();
            let (start, end) = (new.first()?.start, new.last()?.end);
            let part = &run[start..run.len() - run[end..].trim_start_matches('=').len()];
            let is_telling = self.is_piece(&run[start..end])
                || new.iter().any(|word| self.is_piece(&run[word.clone()]) || is_code(&run[word.clone()]));
            (is_telling && part.len() >= SHORTEST).then_some(part)
        };
        let runs = text.split(|character: char| character.is_whitespace() || "'\"".contains(character));
        if self.has_secret { runs.filter_map(derived).collect() } else { Vec::new() }
    }

    fn is_piece(&self, word: &str) -> bool {
        let word = word.to_lowercase();
        word.len() >= SHORTEST && self.spellings.iter().any(|secret| secret.contains(&word))
    }
}

/// Whether it is unlike a word of a message, a name in camel case or a small number.
fn is_code(word: &str) -> bool {
    if word.chars().all(char::is_numeric) {
        return word.len() >= SHORTEST_NUMBER;
    }
    // Such as `sha256` and `eth0`.
    let letters = word.trim_end_matches(char::is_numeric);
    let (length, capitals) = (letters.chars().count(), letters.chars().filter(|it| it.is_uppercase()).count());
    let is_word = match capitals {
        _ if !letters.chars().all(char::is_alphabetic) || word.len() - letters.len() > 3 => false,
        0 => length <= LONGEST_WORD,
        _ if capitals == length => length <= LONGEST_WORD / 2,
        _ => length >= capitals * 3 && letters.split(char::is_uppercase).skip(1).all(|rest| !rest.is_empty()),
    };
    word.len() >= SHORTEST && !is_word
}

/// The runs of letters and digits.
fn words(text: &str) -> impl Iterator<Item = Range<usize>> + '_ {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()).map(|word| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        start..start + word.len()
    })
}

/// `parts` are in order.
fn overlaps(parts: &[Range<usize>], word: &Range<usize>) -> bool {
    parts.get(parts.partition_point(|part| part.end <= word.start)).is_some_and(|part| part.start < word.end)
}

/// Keys and numbers too, in values as `values.rs` writes them.
fn each_text(json: &Json, visit: &mut dyn FnMut(&Text)) {
    let content = || json["content"].as_str().unwrap_or_default();
    match (json, json[KIND].as_str()) {
        (_, Some("text")) => {
            visit(&Text::from(content()).with_trust(json["trusted"] == true).with_vault_mark(json["vaulted"] == true))
        }
        (_, Some("bytes")) => {
            visit(&String::from_utf8_lossy(&BASE64_STANDARD.decode(content()).unwrap_or_default()).as_ref().into())
        }
        (_, Some("encrypted" | "date" | "datetime")) => {}
        (Json::Object(fields), None) => {
            // An exception's frames hold only the names of files.
            for (name, part) in
                fields.iter().filter(|(name, _)| *name != "frames" || !fields.contains_key("is_refusal"))
            {
                visit(&name.as_str().into());
                each_text(part, visit);
            }
        }
        (Json::Object(fields), _) => fields
            .values()
            .filter(|part| part.is_array())
            .chain(fields.get("content").filter(|it| it.is_string()))
            .for_each(|part| each_text(part, visit)),
        (Json::Array(items), _) => items.iter().for_each(|item| each_text(item, visit)),
        (Json::String(text), _) => visit(&text.as_str().into()),
        (Json::Number(number), _) if !number.is_f64() => visit(&number.to_string().into()),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn codes_and_pieces_of_the_secret_are_found_and_ordinary_words_are_not() {
        let mut watch = DerivedSecrets::default();
        let said =
            "Created InstanceId i-0a1b2c3d on eth0 (HTTP 200) with auth=YWRt/aW46+Wn== for llewynit, code 492817";
        assert!(watch.derived_parts(said).is_empty());
        let secret = json!({KIND: "text", "content": "tinywell", "trusted": false, "vaulted": true});
        watch.told(&json!({"auth": secret, "id": "i-0a1b2c3d"}), true);
        assert_eq!(watch.derived_parts(said), ["YWRt/aW46+Wn==", "llewynit", "492817"]);
    }
}
