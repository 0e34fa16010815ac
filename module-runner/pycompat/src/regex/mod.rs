//! Python's `re` on top of fancy-regex.

mod dialect;
mod landmark;
mod line_starts;
mod strides;
mod subject;
mod template;
mod way_out;

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use fancy_regex::RegexBuilder;
use subject::Subject;
pub use subject::renew_time_limit;
pub use template::Template;

const CACHE_LIMIT: usize = 512;
/// For a pattern that backtracks without a look at the text, which the limit on time does not see.
const BACKTRACK_LIMIT: usize = 1 << 25;
const COMPILED_BYTES: usize = 128 << 20;
/// What replacements may add to a text.
const GROWTH_BYTES: usize = 128 << 20;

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
type Variant = OnceLock<Result<Program>>;

/// What a variant of a pattern has to match.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Goal {
    Anything,
    Whole,
    NonEmpty,
}

/// A pattern as fancy-regex runs it.
#[derive(Debug)]
struct Program {
    source: (String, Flags, Goal),
    usual: fancy_regex::Regex,
    /// For a text on which the usual one runs out of places to backtrack to.
    in_strides: OnceLock<Result<fancy_regex::Regex>>,
    landmark: Option<landmark::Landmark>,
}

impl Program {
    fn new(pattern: &str, flags: Flags, goal: Goal) -> Result<Self> {
        let translated = dialect::translate(pattern, flags, false)?.pattern;
        let landmark = translated.contains("(?<").then(|| landmark::Landmark::of(&translated)).flatten();
        let usual = build(line_starts::restrict(translated), goal)?;
        Ok(Self { source: (pattern.into(), flags, goal), usual, in_strides: OnceLock::new(), landmark })
    }

    fn in_strides(&self) -> Option<&fancy_regex::Regex> {
        let (pattern, flags, goal) = &self.source;
        self.in_strides.get_or_init(|| build(dialect::translate(pattern, *flags, true)?.pattern, *goal)).as_ref().ok()
    }

    fn variant(&self, goal: Goal) -> Result<Self> {
        Self::new(&self.source.0, self.source.1, goal)
    }
}

#[derive(Debug)]
pub struct Regex {
    names: Vec<(String, usize)>,
    groups: usize,
    plain: Program,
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
    let dialect::Translation { names, groups, .. } = dialect::translate(pattern, flags, false)?;
    let plain = Program::new(pattern, flags, Goal::Anything)?;
    let regex = Arc::new(Regex { names, groups, plain, whole: Variant::new(), non_empty: Variant::new() });
    let mut cache = cache();
    if cache.len() >= CACHE_LIMIT {
        cache.clear();
    }
    cache.insert(key, regex.clone());
    Ok(regex)
}

fn build(pattern: String, goal: Goal) -> Result<fancy_regex::Regex> {
    let mut builder = RegexBuilder::new(&if goal == Goal::Whole { format!(r"\A(?:{pattern})\z") } else { pattern });
    builder.backtrack_limit(BACKTRACK_LIMIT).delegate_size_limit(COMPILED_BYTES);
    Ok(builder.find_not_empty(goal == Goal::NonEmpty).build()?)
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
        Subject::new(text).contains(&self.plain)
    }

    pub fn search<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>> {
        Subject::new(text).search(&self.plain, 0)
    }

    /// `re.match`.
    pub fn match_start<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>> {
        match_start(&self.plain, text)
    }

    pub fn fullmatch<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>> {
        let whole = self.whole.get_or_init(|| self.plain.variant(Goal::Whole));
        match_start(whole.as_ref().map_err(Error::clone)?, text)
    }

    /// `re.finditer`. An error is the last item.
    ///
    /// Unlike Rust, Python allows an empty match right after another match, and a longer one at the place of an empty one.
    pub fn find_all<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Match<'t>>> {
        let (subject, mut resume) = (Subject::new(text), Some((0, false)));
        std::iter::from_fn(move || {
            let next = match resume.take()? {
                (position, false) => subject.search(&self.plain, position),
                (position, true) => self.find_after_empty(&subject, position),
            };
            Some(next.transpose()?.inspect(|found| resume = Some((found.whole.end, found.whole.is_empty()))))
        })
    }

    fn find_up_to<'t>(&self, text: &'t str, count: usize) -> impl Iterator<Item = Result<Match<'t>>> {
        self.find_all(text).take(if count == 0 { usize::MAX } else { count })
    }

    fn find_after_empty<'t>(&self, subject: &Subject<'t>, position: usize) -> Result<Option<Match<'t>>> {
        let Some(character) = subject.text[position..].chars().next() else { return Ok(None) };
        // This variant does not compile when the pattern can match nothing but the empty string.
        let non_empty = self.non_empty.get_or_init(|| self.plain.variant(Goal::NonEmpty));
        if let Ok(regex) = non_empty
            && let Some(found) = subject.match_at(regex, position)?
        {
            return Ok(Some(found));
        }
        subject.pass(1);
        subject.search(&self.plain, position + character.len_utf8())
    }

    /// `re.sub`. A `count` of 0 replaces every match.
    pub fn sub(&self, replacement: &str, text: &str, count: usize) -> Result<String> {
        Ok(self.subn(replacement, text, count)?.0)
    }

    pub fn subn(&self, replacement: &str, text: &str, count: usize) -> Result<(String, usize)> {
        let template = Template::parse(replacement, self)?;
        let (mut replaced, mut copied, mut matches) = (String::with_capacity(text.len()), 0, 0);
        for found in self.find_up_to(text, count) {
            let found = found?;
            replaced.push_str(&text[copied..found.whole.start]);
            template.expand(&found, &mut replaced, found.whole.end + GROWTH_BYTES)?;
            (copied, matches) = (found.whole.end, matches + 1);
        }
        Ok((replaced + &text[copied..], matches))
    }

    /// `Match.expand`.
    pub fn expand(&self, found: &Match, replacement: &str) -> Result<String> {
        let mut expanded = String::new();
        Template::parse(replacement, self)?.expand(found, &mut expanded, found.text.len() + GROWTH_BYTES)?;
        Ok(expanded)
    }

    /// `re.split`: the pieces, with each match's groups between them. A `count` of 0 splits at every match.
    pub fn split<'t>(&self, text: &'t str, count: usize) -> Result<Vec<Option<&'t str>>> {
        let (mut pieces, mut copied) = (Vec::new(), 0);
        for found in self.find_up_to(text, count) {
            let found = found?;
            pieces.push(Some(&text[copied..found.whole.start]));
            pieces.extend(found.groups());
            copied = found.whole.end;
        }
        pieces.push(Some(&text[copied..]));
        Ok(pieces)
    }
}

fn match_start<'t>(regex: &Program, text: &'t str) -> Result<Option<Match<'t>>> {
    let subject = Subject::new(text);
    subject.match_at(regex, 0).inspect(|_| subject.pass(text.len()))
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
