//! Finds the tags of a template, and cuts each into coarse tokens. Whatever is malformed is left for the parser.

use base::diagnostic::{Diagnostic, Result};

use super::Syntax;
use crate::limits;

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Word,
    Number,
    String,
    Symbol,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub start: usize,
    /// The brackets that are open around it.
    pub depth: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum TagKind {
    Print,
    Statement,
    LineStatement,
    Comment,
    LineComment,
}

pub struct Tag<'a> {
    pub kind: TagKind,
    pub tokens: Vec<Token<'a>>,
    /// Where the closing delimiter starts, unless a `-` or `+` comes before it.
    pub plain_close: Option<usize>,
}

pub struct Scanner<'a> {
    source: &'a str,
    syntax: &'a Syntax,
    position: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(source: &'a str, syntax: &'a Syntax) -> Self {
        Self { source, syntax, position: 0 }
    }

    fn rest(&self) -> &'a str {
        self.source.get(self.position..).unwrap_or_default()
    }

    fn skip_past(&mut self, marker: &str) {
        self.position =
            self.rest().find(marker).map_or(self.source.len(), |index| self.position + index + marker.len());
    }

    /// The next expression, statement or line comment.
    pub fn next_tag(&mut self) -> Result<Option<Tag<'a>>> {
        while let Some(kind) = self.find_opening() {
            let close: &str = match kind {
                TagKind::Print => &self.syntax.variable[1],
                TagKind::Statement => &self.syntax.block[1],
                TagKind::Comment => &self.syntax.comment[1],
                TagKind::LineStatement | TagKind::LineComment => "\n",
            };
            if kind == TagKind::LineComment {
                let prefix = self.syntax.line_comment_prefix.as_ref().map_or(0, String::len);
                let start = self.source[..self.position - prefix].trim_end_matches([' ', '\t']).len();
                self.position += self.rest().find(close).unwrap_or(self.rest().len());
                let comment = Token { class: Class::String, text: &self.source[start..self.position], start, depth: 0 };
                return Ok(Some(Tag { kind, tokens: vec![comment], plain_close: None }));
            }
            if kind == TagKind::Comment {
                self.skip_past(close);
                continue;
            }
            self.position += usize::from(self.rest().starts_with(['-', '+']));
            let (tokens, plain_close) = self.tokens(Some(close))?;
            if matches!(tokens[..], [Token { text: "raw", .. }]) && kind == TagKind::Statement {
                self.skip_raw();
            }
            return Ok(Some(Tag { kind, tokens, plain_close }));
        }
        Ok(None)
    }

    fn find_opening(&mut self) -> Option<TagKind> {
        let syntax = self.syntax;
        let openings = [
            (Some(&*syntax.variable[0]), TagKind::Print),
            (Some(&*syntax.block[0]), TagKind::Statement),
            (Some(&*syntax.comment[0]), TagKind::Comment),
            (syntax.line_statement_prefix.as_deref(), TagKind::LineStatement),
            (syntax.line_comment_prefix.as_deref(), TagKind::LineComment),
        ];
        let openings: Vec<_> = openings.into_iter().filter_map(|(marker, kind)| Some((marker?, kind))).collect();
        let first_characters: Vec<char> = openings.iter().filter_map(|(marker, _)| marker.chars().next()).collect();
        for (index, _) in self.rest().match_indices(&first_characters[..]) {
            let (before, here) = self.source.split_at(self.position + index);
            let starts_line = || before.trim_end_matches([' ', '\t']).chars().next_back().is_none_or(|c| c == '\n');
            let found = openings
                .iter()
                .filter(|(marker, kind)| here.starts_with(marker) && (*kind != TagKind::LineStatement || starts_line()))
                .max_by_key(|(marker, _)| marker.len());
            if let Some((marker, kind)) = found {
                self.position += index + marker.len();
                return Some(*kind);
            }
        }
        None
    }

    fn skip_raw(&mut self) {
        let [open, close] = &self.syntax.block;
        while !self.rest().is_empty() {
            self.skip_past(open);
            let after = self.rest().trim_start_matches(['-', '+']).trim_start().strip_prefix("endraw");
            if after.is_some_and(|after| after.trim_start().trim_start_matches(['-', '+']).starts_with(&**close)) {
                return self.skip_past(close);
            }
        }
    }

    /// The tokens up to `close`, or to the end of the text.
    pub fn tokens(&mut self, close: Option<&str>) -> Result<(Vec<Token<'a>>, Option<usize>)> {
        let (mut tokens, mut depth) = (Vec::<Token>::new(), 0_usize);
        while let Some(first) = self.rest().chars().next() {
            let (rest, start) = (self.rest(), self.position);
            if let Some(close) = close
                && depth == 0
            {
                let unmarked = rest.strip_prefix(['-', '+']).filter(|after| after.starts_with(close));
                if unmarked.is_some() || rest.starts_with(close) {
                    self.skip_past(close);
                    return Ok((tokens, unmarked.is_none().then_some(start)));
                }
            }
            let word = || rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
            let (class, length) = match first {
                '\'' | '"' => {
                    string_length(rest, first).map_or((Class::Symbol, rest.len()), |length| (Class::String, length))
                }
                '0'..='9' => (Class::Number, number_length(rest, word())),
                _ if first.is_alphanumeric() || first == '_' => (Class::Word, word()),
                _ => (Class::Symbol, first.len_utf8()),
            };
            self.position += length;
            if first.is_ascii_whitespace() {
                continue;
            }
            depth = depth.saturating_sub(usize::from(matches!(first, ')' | ']' | '}')));
            tokens.push(Token { class, text: &rest[..length], start, depth });
            depth += usize::from(matches!(first, '(' | '[' | '{'));
            if tokens.len() > limits::TOKENS_PER_TAG {
                let limit = limits::TOKENS_PER_TAG;
                return Err(Diagnostic::new(format!("An expression is longer than the limit of {limit} tokens.")));
            }
        }
        Ok((tokens, None))
    }
}

/// The sign of an exponent belongs to its number.
fn number_length(text: &str, word: usize) -> usize {
    let has_exponent = text[..word].ends_with(['e', 'E']) && !text.starts_with("0x");
    match text[word..].strip_prefix(['+', '-']) {
        Some(digits) if has_exponent => word + 1 + digits.find(|c: char| !c.is_ascii_digit()).unwrap_or(digits.len()),
        _ => word,
    }
}

fn string_length(text: &str, quote: char) -> Option<usize> {
    let mut characters = text.char_indices().skip(1);
    while let Some((index, character)) = characters.next() {
        if character == quote {
            return Some(index + 1);
        }
        if character == '\\' {
            characters.next();
        }
    }
    None
}
