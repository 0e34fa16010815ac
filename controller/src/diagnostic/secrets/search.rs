//! Finds many secrets in a text at once, while more keep being added.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use indexmap::IndexSet;

/// A shorter secret counts only where it is a whole line or a line's value, or it would be found in every other word.
pub const SHORTEST: usize = 4;

/// What to do about a secret that is also an ordinary word, such as `admin` or `8080`.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// It is passed over.
    Distinct,
    /// It is found where it is a word of its own.
    Words,
    /// It is found inside other words too.
    Anywhere,
}

/// A text to search for, and the part of it that is secret.
type Pattern = (String, Range<usize>);

#[derive(Default)]
pub struct Known {
    hasher: RandomState,
    /// Hashes, since a whole file may be large.
    wholes: HashSet<u64>,
    patterns: IndexSet<Pattern>,
    searcher: Searcher,
}

#[derive(Clone, Default)]
pub struct Searcher {
    /// Each is at least twice as large as the next, so that a secret for each host does not rebuild them all.
    finders: Arc<Vec<Arc<Finder>>>,
    short: Arc<HashSet<String>>,
}

struct Finder {
    /// `None` if there is more than can be searched for.
    automaton: Option<AhoCorasick>,
    /// For each pattern, its secret part and whether it is an ordinary word.
    parts: Vec<(Range<usize>, bool)>,
}

impl Known {
    /// Whether it is new.
    pub fn add_whole(&mut self, plain: &[u8]) -> bool {
        self.wholes.insert(self.hasher.hash_one(plain))
    }

    pub fn has_whole(&self, plain: &[u8]) -> bool {
        self.wholes.contains(&self.hasher.hash_one(plain))
    }

    pub fn add(&mut self, part: Range<usize>, text: String) {
        let has_context = part.len() < text.len();
        if text.len() + usize::from(has_context) >= SHORTEST {
            self.patterns.insert((text, part));
        } else if !text.is_empty() && !self.searcher.short.contains(&text) {
            Arc::make_mut(&mut self.searcher.short).insert(text);
        }
    }

    pub fn searcher(&mut self) -> Searcher {
        let mut start: usize = self.searcher.finders.iter().map(|finder| finder.parts.len()).sum();
        if start < self.patterns.len() {
            let finders = Arc::make_mut(&mut self.searcher.finders);
            while let Some(small) = finders.pop_if(|finder| finder.parts.len() < 2 * (self.patterns.len() - start)) {
                start -= small.parts.len();
            }
            let patterns = &self.patterns[start..];
            // The kind that is quickest to build.
            let mut builder = AhoCorasick::builder();
            builder.kind(Some(AhoCorasickKind::NoncontiguousNFA));
            finders.push(Arc::new(Finder {
                automaton: builder.build(patterns.iter().map(|(text, _)| text)).ok(),
                parts: patterns.iter().map(|(text, part)| (part.clone(), is_ordinary_word(text, part))).collect(),
            }));
        }
        self.searcher.clone()
    }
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

impl Searcher {
    pub fn find(&self, text: &str, reach: Reach) -> Vec<Range<usize>> {
        let mut found = if reach == Reach::Distinct { Vec::new() } else { self.find_short(text) };
        for finder in self.finders.iter() {
            let Some(automaton) = &finder.automaton else {
                found.push(0..text.len());
                break;
            };
            for hit in automaton.find_overlapping_iter(text) {
                let (part, is_ordinary) = &finder.parts[hit.pattern().as_usize()];
                let part = hit.start() + part.start..hit.start() + part.end;
                if !is_ordinary || reach == Reach::Anywhere || (reach == Reach::Words && stands_alone(text, &part)) {
                    found.push(part);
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
            // One or two characters are the value of too many settings.
            let value = line.split_once(['=', ':']).map(|(_, value)| value.trim().trim_matches(['"', '\'']));
            let candidates = [Some(line.trim()), value.filter(|value| value.len() == SHORTEST - 1)];
            let secret = candidates.into_iter().flatten().find(|it| it.len() < SHORTEST && self.short.contains(*it))?;
            let start = secret.as_ptr().addr() - text.as_ptr().addr();
            Some(start..start + secret.len())
        };
        if self.short.is_empty() { Vec::new() } else { text.lines().filter_map(in_line).collect() }
    }
}
