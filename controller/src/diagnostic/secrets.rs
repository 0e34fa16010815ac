//! `--mask-secrets`: the texts that came out of the vault, and their removal from what is shown.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use aho_corasick::AhoCorasick;
use base64::Engine;
use indexmap::IndexSet;
use parking_lot::Mutex;

pub const MASK: &str = "********";
/// A shorter secret is masked only where it is a whole value, or it would be found in every other word.
const SHORTEST_PART: usize = 4;

/// Larger files are searched for line by line, and not at all if they are not text.
const LARGEST_WHOLE: usize = 64 << 10;

/// A phrase up to this long is also known by each two of its words, since it may be folded or split anywhere.
const LONGEST_PHRASE: usize = 1024;

#[derive(Default)]
struct Known {
    texts: HashSet<String>,
    masked_names: IndexSet<String>,
    /// Built when it is first needed after a change.
    finder: Option<Arc<AhoCorasick>>,
}

static KNOWN: OnceLock<Mutex<Known>> = OnceLock::new();

pub fn start_masking() {
    KNOWN.get_or_init(Mutex::default);
}

pub fn is_masking() -> bool {
    KNOWN.get().is_some()
}

/// Remembers a value or a file's content: whole, and line by line, as diffs and `stdout_lines` show it.
pub fn remember(plain: &[u8]) {
    let Some(known) = KNOWN.get() else { return };
    let is_small = plain.len() <= LARGEST_WHOLE;
    if !is_small && plain.contains(&0) {
        return;
    }
    let text = String::from_utf8_lossy(plain);
    let says_something =
        |part: &&str| part.len() >= SHORTEST_PART && part.contains(char::is_alphanumeric) && !part.ends_with(':');
    let lines = text.lines().flat_map(|line| literal_parts(line).chain([line])).map(str::trim).filter(says_something);
    let encoded = is_small.then(|| base64::engine::general_purpose::STANDARD.encode(plain));
    let is_phrase = plain.len() <= LONGEST_PHRASE && !text.trim().contains('\n');
    let words: Vec<&str> = text.split_whitespace().take_while(|_| is_phrase).collect();
    let pairs: Vec<String> = words.windows(2).map(|pair| pair.join(" ")).collect();
    let forms = lines
        .chain(is_small.then(|| text.trim()))
        .chain(pairs.iter().map(String::as_str).filter(says_something))
        .flat_map(written_forms)
        .chain(encoded)
        .filter(|form| !form.is_empty());
    let mut known = known.lock();
    let count = known.texts.len();
    known.texts.extend(forms);
    if known.texts.len() > count {
        known.finder = None;
    }
}

/// What a template's line keeps when it is rendered.
fn literal_parts(line: &str) -> impl Iterator<Item = &str> {
    let pieces = line.split("}}").flat_map(|piece| piece.split("%}"));
    pieces.filter_map(|piece| piece.split("{{").next()?.split("{%").next())
}

/// As it stands inside JSON, Python, YAML and shell quotes.
fn written_forms(text: &str) -> Vec<String> {
    let in_json = |text: &str| {
        let quoted = serde_json::Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let json = in_json(text);
    let escaped = |unit: u16| if unit < 128 { char::from(unit as u8).into() } else { format!("\\u{unit:04x}") };
    let ascii: String = json.encode_utf16().map(escaped).collect();
    let python = json.replace("\\\"", "\"");
    let mut forms = vec![python.replace('\'', "\\'"), python, in_json(&json), ascii, json, text.into()];
    forms.extend(["''", "'\"'\"'", "'\\''"].map(|quote| text.replace('\'', quote)));
    forms
}

/// For a whole value, which is also masked if it is a very short secret.
pub fn mask_value(text: &str) -> Cow<'_, str> {
    match KNOWN.get().is_some_and(|known| known.lock().texts.contains(text)) {
        true => MASK.into(),
        false => mask(text),
    }
}

/// For a key or a host's name. Those that are masked get a number, so that none takes another's place.
pub fn mask_name(name: &str) -> Cow<'_, str> {
    match (mask_value(name), KNOWN.get()) {
        (Cow::Borrowed(same), _) if same == name => name.into(),
        (masked, Some(known)) => format!("{masked}{}", known.lock().masked_names.insert_full(name.into()).0 + 1).into(),
        (masked, None) => masked,
    }
}

/// Whether a secret runs from one word into the next, as in a command line that was split.
pub fn joins(left: &str, right: &str) -> bool {
    let is_word = |text: &str| text.len() <= LONGEST_PHRASE && !text.contains(char::is_whitespace);
    is_word(left) && is_word(right) && !mask(&format!("{left} {right}")).contains(' ')
}

pub fn mask(text: &str) -> Cow<'_, str> {
    let Some(mut known) = KNOWN.get().map(Mutex::lock) else { return text.into() };
    if known.finder.is_none() {
        let parts = known.texts.iter().filter(|text| text.len() >= SHORTEST_PART);
        // The kind that is quickest to build, since a run keeps finding more secrets.
        let kind = Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA);
        known.finder = AhoCorasick::builder().kind(kind).build(parts).ok().map(Arc::new);
    }
    // With more secrets than can be searched for, nothing is safe to show.
    let Some(finder) = known.finder.clone() else { return MASK.into() };
    drop(known);
    let mut found: Vec<Range<usize>> = finder.find_overlapping_iter(text).map(|found| found.range()).collect();
    found.sort_by_key(|range| range.start);
    let (mut masked, mut end) = (String::new(), 0);
    for range in found {
        if range.start >= end {
            masked.extend([&text[end..range.start], MASK]);
        }
        end = end.max(range.end);
    }
    if end == 0 { text.into() } else { (masked + &text[end..]).into() }
}
