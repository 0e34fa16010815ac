//! Rewrites the Jinja2 that minijinja refuses, or reads differently, into forms that it parses as meant.

use base::diagnostic::{Diagnostic, Result};

use super::Syntax;
use super::scan::{Class, Scanner, Tag, TagKind, Token};
use crate::limits;
use crate::stdlib::literal::unescape;

/// Goes before the names that minijinja will not assign to.
pub const ESCAPED_NAME: &str = "__jinja2_name_";
/// `{% print x %}` becomes an assignment to this name.
pub const PRINT: &str = "__jinja2_print";
/// `{% block x %}` becomes a `with` of this name, since minijinja refuses blocks in macros and forgets `scoped`.
pub const BLOCK: &str = "__jinja2_block";

const OPERATOR_WORDS: [&str; 8] = ["and", "or", "not", "in", "if", "elif", "else", "print"];

pub struct Adapted {
    pub text: String,
    /// For each edit, the offsets after it in the new text and in the original.
    shifts: Vec<(usize, usize)>,
}

impl Adapted {
    pub fn original_offset(&self, offset: usize) -> usize {
        let edits = self.shifts.partition_point(|(new, _)| *new <= offset);
        self.shifts[..edits].last().map_or(offset, |(new, original)| original + (offset - new))
    }
}

#[derive(Default)]
struct Edits {
    /// Start, end and replacement.
    edits: Vec<(usize, usize, String)>,
    open_blocks: Vec<String>,
    elif_tags: usize,
}

pub fn adapt_expression(source: &str) -> Result<Adapted> {
    let mut edits = Edits::default();
    edits.expression(&Scanner::new(source, &Syntax::default()).tokens(None)?.0, false)?;
    Ok(edits.apply(source))
}

pub fn adapt_template(source: &str, syntax: &Syntax, printed_strings_are_raw: bool) -> Result<Adapted> {
    let (mut edits, mut scanner) = (Edits::default(), Scanner::new(source, syntax));
    while let Some(tag) = scanner.next_tag()? {
        if tag.kind == TagKind::Print {
            edits.bracket_tuple(&tag.tokens);
            edits.expression(&tag.tokens, printed_strings_are_raw)?;
        } else if tag.kind == TagKind::LineComment {
            // minijinja would drop the end of the line with it.
            tag.tokens.iter().for_each(|comment| edits.replace(comment, ""));
        } else {
            edits.statement(&tag)?;
        }
    }
    Ok(edits.apply(source))
}

impl Edits {
    fn insert(&mut self, offset: usize, text: &str) {
        self.edits.push((offset, offset, text.into()));
    }

    fn replace(&mut self, token: &Token, text: impl Into<String>) {
        self.edits.push((token.start, token.end(), text.into()));
    }

    fn apply(mut self, source: &str) -> Adapted {
        self.edits.sort_by_key(|(start, end, _)| (*start, *end));
        let mut adapted = Adapted { text: String::with_capacity(source.len()), shifts: Vec::new() };
        let mut copied = 0;
        for (start, end, replacement) in self.edits {
            adapted.text.push_str(source.get(copied..start).unwrap_or_default());
            adapted.text.push_str(&replacement);
            copied = end.max(copied);
            adapted.shifts.push((adapted.text.len(), copied));
        }
        adapted.text.push_str(&source[copied..]);
        adapted
    }

    fn statement(&mut self, tag: &Tag) -> Result<()> {
        let Some((keyword, mut rest)) = tag.tokens.split_first() else { return Ok(()) };
        if let [before @ .., colon @ Token { text: ":", .. }] = rest {
            self.replace(colon, "");
            rest = before;
        }
        let outermost = |tokens: &[Token], words: &[&str]| {
            tokens.iter().position(|token| token.depth == 0 && words.contains(&token.text))
        };
        match keyword.text {
            // Jinja2 never trims the newline after this tag.
            "raw" => tag.plain_close.into_iter().for_each(|close| self.insert(close, "+")),
            "block" => return self.open_block(keyword, rest),
            "endblock" => return self.close_block(keyword, rest),
            "print" => self.replace(keyword, format!("set {PRINT} = ")),
            "if" => self.bracket_tuple(rest),
            "elif" if self.elif_tags >= limits::ELIF_TAGS => {
                return Err(Diagnostic::new(format!(
                    "There are more 'elif' tags than the limit of {}.",
                    limits::ELIF_TAGS
                )));
            }
            "elif" => {
                self.elif_tags += 1;
                self.bracket_tuple(rest);
            }
            "for" => {
                let items = &rest[outermost(rest, &["in"]).map_or(rest.len(), |index| index + 1)..];
                self.bracket_tuple(&items[..outermost(items, &["if", "recursive"]).unwrap_or(items.len())]);
            }
            _ => {}
        }
        for (previous, token) in tag.tokens.iter().zip(rest) {
            if matches!(token.text, "loop" | "self") && !matches!(previous.text, "." | "|" | "is") {
                self.replace(token, format!("{ESCAPED_NAME}{}", token.text));
            }
        }
        self.expression(rest, false)
    }

    fn open_block(&mut self, keyword: &Token, rest: &[Token]) -> Result<()> {
        let words: Vec<&str> = rest.iter().map(|token| token.text).collect();
        let (Some(last), [name, modifiers @ ..]) = (rest.last(), &words[..]) else { return Ok(()) };
        if rest[0].class != Class::Word || !matches!(modifiers, [] | ["scoped" | "required"] | ["scoped", "required"]) {
            return Ok(());
        }
        self.open_blocks.push((*name).into());
        self.edits.push((keyword.start, last.end(), format!("with {BLOCK} = '{}'", words.join(" "))));
        Ok(())
    }

    fn close_block(&mut self, keyword: &Token, rest: &[Token]) -> Result<()> {
        let Some(name) = self.open_blocks.pop() else { return Ok(()) };
        self.replace(keyword, "endwith");
        if let Some(repeated) = rest.first().filter(|token| token.text == name) {
            self.replace(repeated, "");
        }
        Ok(())
    }

    /// `1, 2` becomes `(1, 2)`.
    fn bracket_tuple(&mut self, tokens: &[Token]) {
        if let (Some(first), Some(last)) = (tokens.first(), tokens.last())
            && tokens.iter().any(|token| token.depth == first.depth && token.text == ",")
        {
            self.insert(first.start, "(");
            self.insert(last.end(), ")");
        }
    }

    fn expression(&mut self, tokens: &[Token], strings_are_raw: bool) -> Result<()> {
        for (index, token) in tokens.iter().enumerate() {
            let before = &tokens[..index];
            match (token.class, token.text) {
                (Class::String, literal) if literal.contains('\\') => {
                    let content = &literal[1..literal.len() - 1];
                    let meant =
                        if strings_are_raw { content.into() } else { unescape(content).map_err(Diagnostic::new)? };
                    self.replace(token, format!("\"{}\"", meant.replace('\\', "\\\\").replace('"', "\\\"")));
                }
                (Class::Number, digits)
                    if digits.len() > 38 && is_whole_literal(token, before, tokens.get(index + 1)) =>
                {
                    self.replace(token, format!("('{digits}' | int)"));
                }
                // Jinja2 takes a sign after a test for arithmetic, not for the test's argument.
                (Class::Symbol, "+" | "-") if ends_with_test_name(before) => self.insert(token.start, "()"),
                (Class::Symbol, "+") if expects_operand(before) => self.replace(token, " - -"),
                // Several subscripts are one tuple.
                (Class::Symbol, "[") if !expects_operand(before) && !ends_with_test_name(before) => {
                    let inside = tokens[index + 1..].iter().take_while(|inner| inner.depth > token.depth).count();
                    self.bracket_tuple(&tokens[index + 1..][..inside]);
                }
                (Class::Symbol, space) if space.trim().is_empty() => self.replace(token, " "),
                _ => {}
            }
        }
        Ok(())
    }
}

fn is_whole_literal(token: &Token, before: &[Token], next: Option<&Token>) -> bool {
    token.text.bytes().all(|byte| byte.is_ascii_digit())
        && before.last().into_iter().chain(next).all(|near| near.text != ".")
}

fn expects_operand(before: &[Token]) -> bool {
    match before {
        [] => true,
        [.., Token { text: ".", .. }, Token { class: Class::Word, .. }] => false,
        [.., Token { class: Class::Word, text, .. }] => OPERATOR_WORDS.contains(text),
        [.., Token { class: Class::Symbol, text, .. }] => !matches!(*text, ")" | "]" | "}"),
        _ => false,
    }
}

fn ends_with_test_name(mut before: &[Token]) -> bool {
    while let [rest @ .., Token { text: ".", .. }, Token { class: Class::Word, .. }] = before {
        before = rest;
    }
    matches!(
        before,
        [.., Token { text: "is", .. }, Token { class: Class::Word, .. }]
            | [.., Token { text: "is", .. }, Token { text: "not", .. }, Token { class: Class::Word, .. }]
    )
}
