//! The texts that came out of the vault or were computed from one, and their removal from what is shown.
//!
//! A string in a template carries a mark that says it is secret, but a host's answer carries none. So each secret is
//! also remembered here, and output is searched for it. `hide` does that for what errand prints unasked. `mask` does it
//! for everything, but only under `--mask-secrets`.

mod forms;
mod search;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexSet;
use parking_lot::{Mutex, RwLock};
use search::KnownSecrets;
pub use search::WordMatch;

pub const MASK: &str = "********";
/// A larger text is not searched for, except under `--mask-secrets`. Its mark still hides it.
pub const LARGEST: usize = 256 << 10;

/// A secret, or a text with the part of it that is one.
pub type Listed = (Vec<u8>, Option<Range<usize>>);

type Decryptor = Box<dyn Fn() + Send + Sync>;

static IS_IN_USE: AtomicBool = AtomicBool::new(false);
static IS_MASKING: AtomicBool = AtomicBool::new(false);
static KNOWN: LazyLock<RwLock<KnownSecrets>> = LazyLock::new(RwLock::default);
static UNOPENED: Mutex<Vec<Decryptor>> = Mutex::new(Vec::new());
static LISTED: Mutex<Option<Vec<Listed>>> = Mutex::new(None);
static MASKED_NAMES: LazyLock<Mutex<IndexSet<String>>> = LazyLock::new(Mutex::default);

/// False until the run meets a vault. Until then, nothing has to be followed or searched.
pub fn in_use() -> bool {
    IS_IN_USE.load(Ordering::Relaxed)
}

pub fn start_masking() {
    IS_MASKING.store(true, Ordering::Relaxed);
}

pub fn is_masking() -> bool {
    IS_MASKING.load(Ordering::Relaxed)
}

fn learn(work: impl FnOnce(&mut KnownSecrets)) {
    IS_IN_USE.store(true, Ordering::Relaxed);
    work(&mut KNOWN.write());
}

/// Remembers a value or a file's content: whole, and line by line, as diffs and `stdout_lines` show it.
pub fn remember(plain: &[u8]) {
    learn(|known| {
        if known.add_whole(plain) && (plain.len() <= LARGEST || (is_masking() && !plain.contains(&0))) {
            list(|| (plain.into(), None));
            for form in forms::of(plain) {
                known.add(0..form.len(), form);
            }
        }
    });
}

/// Remembers that `part` of `context` is secret. This finds a secret that is too short or too common to search for.
pub fn remember_within(context: &str, part: Range<usize>) {
    learn(|known| {
        if known.add(part.clone(), context.into()) {
            list(|| (context.into(), Some(part)));
        }
    });
}

/// From now on, each new secret is also kept for [`take_listed`]. A resumed run does not compute again what the first one
/// made of a secret, and yet must hide that in the results which it takes over.
pub fn start_listing() {
    LISTED.lock().get_or_insert_default();
}

pub fn take_listed() -> Vec<Listed> {
    LISTED.lock().as_mut().map(std::mem::take).unwrap_or_default()
}

fn list(secret: impl FnOnce() -> Listed) {
    if let Some(listed) = &mut *LISTED.lock() {
        listed.push(secret());
    }
}

/// Announces a secret that is slow to decrypt and may never be needed. `open` runs before the first text is hidden.
pub fn expect(open: impl Fn() + Send + Sync + 'static) {
    IS_IN_USE.store(true, Ordering::Relaxed);
    UNOPENED.lock().push(Box::new(open));
}

/// Decrypts the announced secrets, since a host may print one that no task has used.
pub fn open_expected() {
    // The lock is held throughout, so that no other thread prints meanwhile.
    let mut unopened = UNOPENED.lock();
    if unopened.is_empty() {
        return;
    }
    let share = unopened.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from));
    std::thread::scope(|scope| {
        for openers in unopened.chunks(share) {
            let open_all = move || openers.iter().for_each(|open| open());
            std::thread::Builder::new().spawn_scoped(scope, open_all).map_or_else(|_| open_all(), drop);
        }
    });
    unopened.clear();
}

/// Whether this very text was remembered.
pub fn is_secret(text: &str) -> bool {
    in_use() && KNOWN.read().has_whole(text.as_bytes())
}

/// Where `text` holds secrets, in order and without overlaps.
pub fn find(text: &str, reach: WordMatch) -> Vec<Range<usize>> {
    if !in_use() {
        return Vec::new();
    }
    KNOWN.read().find(text, reach)
}

/// `text` with a mask in place of each of `parts`. Line breaks and indentation stay, so that a diff keeps its shape.
pub fn cover<'a>(text: &'a str, parts: &[Range<usize>]) -> Cow<'a, str> {
    if parts.is_empty() {
        return text.into();
    }
    let (mut covered, mut end) = (String::new(), 0);
    for part in parts {
        covered.push_str(&text[end..part.start]);
        for line in text[part.clone()].split_inclusive('\n') {
            match line.trim() {
                "" => covered.push_str(line),
                secret => covered.push_str(&line.replacen(secret, MASK, 1)),
            }
        }
        end = part.end;
    }
    (covered + &text[end..]).into()
}

fn without(text: &str, reach: WordMatch) -> Cow<'_, str> {
    if !in_use() {
        return text.into();
    }
    open_expected();
    cover(text, &find(text, reach))
}

/// For a message, or for what a host has said.
pub fn hide(text: &str) -> Cow<'_, str> {
    without(text, WordMatch::Words)
}

/// For a name or a path, in which an ordinary word stays even if the vault holds it too.
pub fn hide_distinct(text: &str) -> Cow<'_, str> {
    cover(text, &find(text, WordMatch::Distinct))
}

/// Changes nothing without `--mask-secrets`.
pub fn mask(text: &str) -> Cow<'_, str> {
    if is_masking() { without(text, WordMatch::Anywhere) } else { text.into() }
}

/// For a whole value, which is also masked if it is a very short secret.
pub fn mask_value(text: &str) -> Cow<'_, str> {
    match mask(text) {
        _ if is_masking() && !text.is_empty() && is_secret(text) => MASK.into(),
        masked => masked,
    }
}

/// For a key or a host's name. Those that are masked get a number, so that none takes another's place.
pub fn mask_name(name: &str) -> Cow<'_, str> {
    match mask_value(name) {
        masked if masked == name => name.into(),
        masked => format!("{masked}{}", MASKED_NAMES.lock().insert_full(name.into()).0 + 1).into(),
    }
}

/// Which of `words` are part of a secret that has several, as in a command line that was split.
pub fn split_secrets(words: &[&str]) -> Vec<bool> {
    let line = words.join(" ");
    let mut found = find(&line, WordMatch::Distinct).into_iter().peekable();
    let mut start = 0;
    let is_part = |word: &&str| {
        let word = start..start + word.len();
        start = word.end + 1;
        while found
            .next_if(|part| part.end <= word.start || (word.start <= part.start && part.end <= word.end))
            .is_some()
        {}
        found.peek().is_some_and(|part| part.start < word.end)
    };
    words.iter().map(is_part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_word_is_hidden_only_as_a_word_and_not_in_names() {
        remember(b"quokka");
        remember(b"Wombat-77");
        assert_eq!(hide("quokka, quokkas and xWombat-77x"), "********, quokkas and x********x");
        assert_eq!(hide_distinct("quokka/Wombat-77"), "quokka/********");
    }

    #[test]
    fn a_short_secret_is_found_alone_on_a_line_or_in_its_context() {
        remember(b"q7");
        remember_within("-pq7", 2..4);
        assert_eq!(hide("q7\nmysql -pq7 q7"), "********\nmysql -p******** q7");
    }

    #[test]
    fn a_phrase_is_found_across_the_words_of_a_command() {
        remember(b"my  big numbat");
        assert_eq!(split_secrets(&["echo", "--as=my", "big", "numbat", "now"]), [false, true, true, true, false]);
    }
}
