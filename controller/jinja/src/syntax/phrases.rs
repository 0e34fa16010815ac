//! Jinja's words for the syntax errors that minijinja finds. Playbooks test for them.

use super::Syntax;
use super::scan::{Class, Scanner, Tag, TagKind, Token};

const END_OF_PRINT: &str = "end of print statement";
const END_OF_STATEMENT: &str = "end of statement block";
const END_OF_TEMPLATE: &str = "end of template";
const BLOCKS: [&str; 9] = ["if", "for", "set", "macro", "call", "filter", "with", "block", "autoescape"];

/// `offset` is where in `source` the parser has stopped. An expression has no `syntax`.
pub fn as_jinja_says(complaint: &str, source: &str, offset: usize, syntax: Option<&Syntax>) -> String {
    let mut scanner = Scanner::new(source, syntax.unwrap_or(Syntax::usual()));
    let tags: Vec<Tag> = match syntax {
        Some(_) => std::iter::from_fn(|| scanner.next_tag().ok().flatten()).collect(),
        None => {
            let tokens = scanner.tokens(None).map(|(tokens, _)| tokens).unwrap_or_default();
            vec![Tag { kind: TagKind::Print, tokens, plain_close: None }]
        }
    };
    let starts_by = |tag: &&Tag| tag.tokens.first().is_none_or(|first| first.start <= offset);
    let reached: Vec<&Tag> = tags.iter().take_while(starts_by).collect();
    let (last, earlier) = reached.split_last().map_or((None, &[][..]), |(last, earlier)| (Some(*last), earlier));
    let tokens = last.map_or(&[][..], |tag| &tag.tokens);
    if let Some(tag) = complaint.strip_prefix("unknown statement ") {
        return format!("Encountered unknown tag '{tag}'.{}", unclosed(earlier).unwrap_or_default());
    }
    let is_at_end = complaint.contains("end of input");
    if let Some(fault) = lexical_fault(tokens, source, if is_at_end { source.len() } else { offset }) {
        return fault;
    }
    if is_at_end
        && complaint.ends_with("expected end of block")
        && let Some(unclosed) = unclosed(&reached)
    {
        return format!("Unexpected end of template.{unclosed}");
    }
    grammar_fault(complaint, tokens, offset).unwrap_or_else(|| complaint.replace('`', "'"))
}

/// The innermost block that these tags leave open.
fn unclosed(tags: &[&Tag]) -> Option<String> {
    let mut open: Vec<(&str, bool)> = Vec::new();
    for tag in tags.iter().filter(|tag| matches!(tag.kind, TagKind::Statement | TagKind::LineStatement)) {
        match tag.tokens.first().map_or("", |keyword| keyword.text) {
            "set" if tag.tokens.iter().any(|token| token.depth == 0 && token.text == "=") => {}
            "else" => open.last_mut().into_iter().for_each(|(_, has_else)| *has_else = true),
            keyword if BLOCKS.contains(&keyword) => open.push((keyword, false)),
            keyword if keyword.starts_with("end") => _ = open.pop(),
            _ => {}
        }
    }
    let (block, has_else) = open.pop()?;
    let wanted = match (block, has_else) {
        ("if", false) => "'elif' or 'else' or 'endif'".into(),
        ("for", false) => "'endfor' or 'else'".into(),
        _ => format!("'end{block}'"),
    };
    Some(format!(
        " Jinja was looking for the following tags: {wanted}. The innermost block that needs to be closed is '{block}'."
    ))
}

/// A character that is no part of the language, or a bracket that closes the wrong one, up to `offset`.
fn lexical_fault(tokens: &[Token], source: &str, offset: usize) -> Option<String> {
    let mut closers = Vec::new();
    for token in tokens.iter().filter(|token| token.class == Class::Symbol) {
        let symbol = token.text.chars().next()?;
        let is_stray = !"+-*/%~[](){}=<>.:|,;".contains(symbol) && !source[token.start..].starts_with("!=");
        // The parser may point at the token before the one that its lexer has refused.
        if token.start > offset && !is_stray {
            break;
        }
        match symbol {
            '(' => closers.push(')'),
            '[' => closers.push(']'),
            '{' => closers.push('}'),
            ')' | ']' | '}' => match closers.pop() {
                None => return Some(format!("unexpected '{symbol}'")),
                Some(wanted) if wanted != symbol => return Some(format!("unexpected '{symbol}', expected '{wanted}'")),
                Some(_) => {}
            },
            _ if is_stray && !symbol.is_whitespace() => {
                let (shown, at) =
                    (pycompat::text::string_repr(&symbol.to_string()), source[..token.start].chars().count());
                return Some(format!("unexpected char {shown} at {at}"));
            }
            _ => {}
        }
    }
    None
}

fn grammar_fault(complaint: &str, tokens: &[Token], offset: usize) -> Option<String> {
    let (found, expected) = complaint.split_once(", expected ").unwrap_or((complaint, ""));
    let token = tokens.iter().find(|token| token.end() > offset);
    let got = match found {
        "unexpected end of comment" => return Some("Missing end of comment tag".into()),
        "unexpected end of raw block" => return Some("Missing end of raw directive".into()),
        "non-keyword arg after keyword arg" => return Some("invalid syntax for function call expression".into()),
        _ if found.starts_with("unexpected input after") => return Some("chunk after expression".into()),
        _ if matches!(expected, "keyword" | "statement") => return Some("tag name expected".into()),
        "unexpected end of input" => END_OF_TEMPLATE,
        "unexpected end of variable block" => END_OF_PRINT,
        "unexpected end of block" => END_OF_STATEMENT,
        "unexpected identifier" => token?.text,
        _ => found.strip_prefix("unexpected ")?.trim_matches('`'),
    };
    let wanted = match expected {
        "" | "expression" if tokens.len() <= usize::from(got == END_OF_STATEMENT) && got != END_OF_TEMPLATE => {
            return Some(format!("Expected an expression, got '{got}'"));
        }
        "" | "expression" => return Some(format!("unexpected '{got}'")),
        "identifier or integer" => return Some("expected name or number".into()),
        "identifier" => "name",
        "end of variable block" => END_OF_PRINT,
        "end of block" => END_OF_STATEMENT,
        other => other.trim_matches('`'),
    };
    Some(match got {
        END_OF_TEMPLATE => format!("unexpected end of template, expected '{wanted}'."),
        _ => format!("expected token '{wanted}', got '{got}'"),
    })
}
