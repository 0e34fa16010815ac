//! Python's `re` on top of fancy-regex.

mod dialect;
mod template;

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use fancy_regex::{RegexBuilder, RegexInput};
pub use template::Template;

const CACHE_LIMIT: usize = 512;
/// fancy-regex counts every position it tries, so its default is too low for a search through a large file.
const BACKTRACK_LIMIT: usize = 1 << 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub ignore_case: bool,
    pub multiline: bool,
    pub dot_all: bool,
    pub verbose: bool,
    /// `\w`, `\d`, `\s` and `\b` know only ASCII, as in a pattern over bytes.
    pub ascii: bool,
}

/// A bad pattern or replacement, in Python's words where they are known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub String);

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<fancy_regex::Error> for Error {
    fn from(error: fancy_regex::Error) -> Self {
        Self(error.to_string())
    }
}

type Result<T> = std::result::Result<T, Error>;
type Variant = OnceLock<Result<fancy_regex::Regex>>;

#[derive(Debug)]
pub struct Regex {
    translated: String,
    names: Vec<(String, usize)>,
    groups: usize,
    plain: fancy_regex::Regex,
    whole: Variant,
    non_empty: Variant,
}

/// `re.compile`. Patterns are cached for the life of the process.
pub fn compile(pattern: &str, flags: Flags) -> Result<Arc<Regex>> {
    type Cache = HashMap<(String, Flags), Arc<Regex>>;
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
    let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);

    let key = (pattern.to_owned(), flags);
    if let Some(regex) = cache().get(&key) {
        return Ok(regex.clone());
    }
    let dialect::Translation { pattern: translated, names, groups } = dialect::translate(pattern, flags)?;
    let plain = builder(&translated).build()?;
    let regex = Arc::new(Regex { translated, names, groups, plain, whole: Variant::new(), non_empty: Variant::new() });
    let mut cache = cache();
    if cache.len() >= CACHE_LIMIT {
        cache.clear();
    }
    cache.insert(key, regex.clone());
    Ok(regex)
}

fn builder(pattern: &str) -> RegexBuilder {
    let mut builder = RegexBuilder::new(pattern);
    builder.backtrack_limit(BACKTRACK_LIMIT).delegate_size_limit(256 << 20);
    builder
}

/// `re.escape`.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// One match. Positions are byte offsets.
#[derive(Clone, Debug)]
pub struct Match<'t> {
    text: &'t str,
    whole: Range<usize>,
    groups: Vec<Option<Range<usize>>>,
}

impl<'t> Match<'t> {
    pub fn range(&self) -> Range<usize> {
        self.whole.clone()
    }

    pub fn as_str(&self) -> &'t str {
        &self.text[self.range()]
    }

    /// `None` for a group that took no part in the match, or that does not exist.
    pub fn group_range(&self, index: usize) -> Option<Range<usize>> {
        self.groups.get(index)?.clone()
    }

    pub fn group(&self, index: usize) -> Option<&'t str> {
        self.text.get(self.group_range(index)?)
    }

    /// Groups 1 and up.
    pub fn groups(&self) -> impl Iterator<Item = Option<&'t str>> {
        (1..self.groups.len()).map(|index| self.group(index))
    }
}

impl Regex {
    /// The number of capturing groups.
    pub fn groups(&self) -> usize {
        self.groups
    }

    /// The named groups and their numbers, in order.
    pub fn names(&self) -> &[(String, usize)] {
        &self.names
    }

    pub fn group_index(&self, name: &str) -> Option<usize> {
        self.names.iter().find(|(known, _)| known == name).map(|(_, index)| *index)
    }

    /// Whether `search` would find something.
    pub fn is_found(&self, text: &str) -> Result<bool> {
        Ok(self.plain.is_match(text)?)
    }

    pub fn search<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>> {
        find(&self.plain, RegexInput::new(text))
    }

    /// `re.match`.
    pub fn match_start<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>> {
        find(&self.plain, RegexInput::new(text).anchored(true))
    }

    pub fn fullmatch<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>> {
        let whole = self.whole.get_or_init(|| Ok(builder(&format!(r"\A(?:{})\z", self.translated)).build()?));
        find(whole.as_ref().map_err(Error::clone)?, RegexInput::new(text))
    }

    /// `re.finditer`.
    pub fn find_all<'t>(&self, text: &'t str) -> Result<Vec<Match<'t>>> {
        self.find_up_to(text, 0)
    }

    /// Unlike Rust, Python allows an empty match right after another match, and a longer one at the place of an empty one.
    fn find_up_to<'t>(&self, text: &'t str, count: usize) -> Result<Vec<Match<'t>>> {
        let mut matches = Vec::new();
        let mut next = self.search(text)?;
        while let Some(found) = next {
            let range = found.range();
            matches.push(found);
            next = match range.is_empty() {
                _ if matches.len() == count => None,
                false => find(&self.plain, RegexInput::new(text).from_pos(range.end))?,
                true => self.find_after_empty(text, range.end)?,
            };
        }
        Ok(matches)
    }

    fn find_after_empty<'t>(&self, text: &'t str, position: usize) -> Result<Option<Match<'t>>> {
        let Some(character) = text[position..].chars().next() else { return Ok(None) };
        // This variant does not compile when the pattern can match nothing but the empty string.
        let non_empty = self.non_empty.get_or_init(|| Ok(builder(&self.translated).find_not_empty(true).build()?));
        if let Ok(regex) = non_empty
            && let Some(found) = find(regex, RegexInput::new(text).from_pos(position).anchored(true))?
        {
            return Ok(Some(found));
        }
        find(&self.plain, RegexInput::new(text).from_pos(position + character.len_utf8()))
    }

    /// `re.sub`. A `count` of 0 replaces every match.
    pub fn sub(&self, replacement: &str, text: &str, count: usize) -> Result<String> {
        Ok(self.subn(replacement, text, count)?.0)
    }

    pub fn subn(&self, replacement: &str, text: &str, count: usize) -> Result<(String, usize)> {
        let template = Template::parse(replacement, self)?;
        let matches = self.find_up_to(text, count)?;
        let (mut replaced, mut copied) = (String::with_capacity(text.len()), 0);
        for found in &matches {
            replaced.push_str(&text[copied..found.whole.start]);
            template.expand(found, &mut replaced);
            copied = found.whole.end;
        }
        Ok((replaced + &text[copied..], matches.len()))
    }

    /// `Match.expand`.
    pub fn expand(&self, found: &Match, replacement: &str) -> Result<String> {
        let mut expanded = String::new();
        Template::parse(replacement, self)?.expand(found, &mut expanded);
        Ok(expanded)
    }

    /// `re.split`: the pieces, with each match's groups between them. A `count` of 0 splits at every match.
    pub fn split<'t>(&self, text: &'t str, count: usize) -> Result<Vec<Option<&'t str>>> {
        let (mut pieces, mut copied) = (Vec::new(), 0);
        for found in self.find_up_to(text, count)? {
            pieces.push(Some(&text[copied..found.whole.start]));
            pieces.extend(found.groups());
            copied = found.whole.end;
        }
        pieces.push(Some(&text[copied..]));
        Ok(pieces)
    }
}

fn find<'t>(regex: &fancy_regex::Regex, input: RegexInput<'t, str>) -> Result<Option<Match<'t>>> {
    let text = input.haystack();
    Ok(regex.captures_input(input)?.and_then(|captures| {
        let groups = captures.iter().map(|group| group.map(|group| group.range())).collect();
        Some(Match { text, whole: captures.get(0)?.range(), groups })
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sub(pattern: &str, replacement: &str, text: &str) -> String {
        compile(pattern, Flags::default()).unwrap().sub(replacement, text, 0).unwrap()
    }

    #[test]
    fn empty_matches_follow_python() {
        assert_eq!(sub("(.*)", r"<\1>", "ab"), "<ab><>");
        assert_eq!(sub("x*", "-", "éxd"), "-é--d-");
        assert_eq!(sub("|a", "-", "a"), "---");
        assert_eq!(sub(r"\b", "|", "a b"), "|a| |b|");
        assert_eq!(sub("", "-", "ab"), "-a-b-");
    }

    #[test]
    fn the_dialect_is_pythons() {
        for (pattern, text, expected) in [
            ("a$", "a\na\n", "a\n_\n"),
            ("(?m)a$", "a\na\n", "_\n_\n"),
            (r"a\Z", "a\n", "a\n"),
            (r"\<a\>", "<a> a", "_ a"),
            ("[[a&&]+", "b[a&", "b_"),
            ("[]a-]+", "b]-a", "b_"),
            ("[[:alpha:]]", "a] b", "_ b"),
            (r"\101\0", "A\0", "_"),
            (r"(?a)\w+\b", "aé", "_é"),
            (r"(?a)[\W]", "aé", "a_"),
            ("a{,2}b{x}", "aab{x}", "_"),
            ("(?x) a \\  [ ] # note\n b", "a  b", "_"),
            (r"(?P<q>.)(?P=q)(.)\2", "aabb", "_"),
            ("(?i:a)a(?#note)", "Aa AA", "_ AA"),
            (r"(?<!a)b(?=c)", "abc bc", "abc _c"),
            ("(a)?(?(1)b|c)", "ab c", "_ _"),
            ("a()b(?:)*", "ab", "_"),
        ] {
            assert_eq!(sub(pattern, "_", text), expected, "{pattern}");
        }
    }

    #[test]
    fn replacements_know_groups_and_escapes() {
        assert_eq!(sub("(?P<x>a)(b)?", r"\g<x>\g<1>0\2\n\.\101$1", "a"), "aa0\n\\.A$1");
        let regex = compile("(a)", Flags::default()).unwrap();
        assert_eq!(regex.sub(r"\2", "", 0).unwrap_err().0, "invalid group reference 2 at position 1");
        assert_eq!(regex.sub(r"\d", "", 0).unwrap_err().0, r"bad escape \d at position 0");
    }

    #[test]
    fn matching_can_be_anchored() {
        let regex = compile("a|ab", Flags::default()).unwrap();
        assert!(regex.match_start("ba").unwrap().is_none());
        assert_eq!(regex.fullmatch("ab").unwrap().unwrap().as_str(), "ab");
        assert_eq!(regex.split("1a2a3", 1).unwrap(), [Some("1"), Some("2a3")]);
    }

    #[test]
    fn bad_patterns_are_explained() {
        for (pattern, message) in [
            ("(a", "missing ), unterminated subpattern at position 0"),
            ("a)", "unbalanced parenthesis at position 1"),
            ("[a", "unterminated character set at position 0"),
            ("*a", "nothing to repeat at position 0"),
            ("a**", "multiple repeat at position 2"),
            (r"\h", r"bad escape \h at position 0"),
            ("a(?i)", "global flags not at the start of the expression at position 1"),
        ] {
            assert_eq!(compile(pattern, Flags::default()).unwrap_err().0, message);
        }
    }
}
