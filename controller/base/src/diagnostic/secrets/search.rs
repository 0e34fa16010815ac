//! Finds many secrets in a text at once, while more keep being added.
//!
//! A template may compute a new secret for each host, and searches in between. An Aho-Corasick automaton would have to
//! be built again each time, so secrets are kept in hash tables: their first bytes say which lengths are worth looking
//! up.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

/// A shorter secret counts only where it is a whole line or a line's value, or it would be found in every other word.
pub const SHORTEST: usize = 4;

/// What to do about a secret that is also an ordinary word, such as `admin` or `8080`.
#[derive(Clone, Copy, PartialEq)]
pub enum WordMatch {
    /// It is passed over.
    Distinct,
    /// It is found where it is a word of its own.
    Words,
    /// It is found inside other words too.
    Anywhere,
}

/// No text that is searched for is shorter.
type Start = [u8; SHORTEST - 1];

#[derive(Default)]
pub struct KnownSecrets {
    /// The complete secrets, kept as hashes since one may be a large file.
    wholes: HashSet<u64>,
    /// Each text to search for, with the parts of it that are secret.
    texts: HashMap<Box<str>, Vec<Range<usize>>>,
    lengths: HashMap<Start, Vec<usize>>,
    short: HashSet<String>,
}

impl KnownSecrets {
    /// Returns false if the secret was known already.
    pub fn add_whole(&mut self, plain: &[u8]) -> bool {
        self.wholes.insert(self.wholes.hasher().hash_one(plain))
    }

    pub fn has_whole(&self, plain: &[u8]) -> bool {
        self.wholes.contains(&self.wholes.hasher().hash_one(plain))
    }

    /// Returns false if it was known already.
    pub fn add(&mut self, part: Range<usize>, text: String) -> bool {
        let has_context = part.len() < text.len();
        match text.as_bytes().first_chunk() {
            Some(start) if has_context || text.len() >= SHORTEST => {
                add_once(self.lengths.entry(*start).or_default(), text.len());
                add_once(self.texts.entry(text.into()).or_default(), part)
            }
            _ => !text.is_empty() && self.short.insert(text),
        }
    }

    pub fn find(&self, text: &str, reach: WordMatch) -> Vec<Range<usize>> {
        let mut found = if reach == WordMatch::Distinct { Vec::new() } else { self.find_short(text) };
        for (at, start) in text.as_bytes().windows(size_of::<Start>()).enumerate() {
            let Some(lengths) = self.lengths.get(start) else { continue };
            for candidate in lengths.iter().filter_map(|length| text.get(at..at + length)) {
                for part in self.texts.get(candidate).into_iter().flatten() {
                    let is_ordinary = is_ordinary_word(candidate, part);
                    let part = at + part.start..at + part.end;
                    if !is_ordinary
                        || reach == WordMatch::Anywhere
                        || (reach == WordMatch::Words && stands_alone(text, &part))
                    {
                        found.push(part);
                    }
                }
            }
        }
        found.sort_by_key(|part| part.start);
        found.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
        found
    }

    fn find_short(&self, text: &str) -> Vec<Range<usize>> {
        let in_line = |line: &str| {
            // A value of one or two characters is too common in settings to be taken for a secret.
            let value = line.split_once(['=', ':']).map(|(_, value)| value.trim().trim_matches(['"', '\'']));
            let candidates = [Some(line.trim()), value.filter(|value| value.len() == SHORTEST - 1)];
            let secret =
                candidates.into_iter().flatten().find(|part| part.len() < SHORTEST && self.short.contains(*part))?;
            let start = secret.as_ptr().addr() - text.as_ptr().addr();
            Some(start..start + secret.len())
        };
        if self.short.is_empty() { Vec::new() } else { text.lines().filter_map(in_line).collect() }
    }
}

fn add_once<T: PartialEq>(items: &mut Vec<T>, item: T) -> bool {
    let is_new = !items.contains(&item);
    items.extend(is_new.then_some(item));
    is_new
}

fn is_ordinary_word(text: &str, part: &Range<usize>) -> bool {
    let is_short = text.len() < 8 && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let is_letters = text.len() <= 12 && text.bytes().all(|byte| byte.is_ascii_alphabetic());
    part.len() == text.len() && (is_short || is_letters) && !text.chars().skip(1).any(char::is_uppercase)
}

fn stands_alone(text: &str, part: &Range<usize>) -> bool {
    let (before, after) = (&text[..part.start], &text[part.end..]);
    let follows_escape = ["\\n", "\\t"].iter().any(|escape| before.ends_with(escape));
    (follows_escape || !before.ends_with(char::is_alphanumeric)) && !after.starts_with(char::is_alphanumeric)
}
