//! The tokens of a JMESPath expression.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;

use crate::stdlib::json;

/// The longer come first.
const SYMBOLS: [&str; 24] = [
    "[]", "[?", "||", "&&", "==", "!=", "<=", ">=", "<", ">", "!", "|", "&", ".", "*", "@", ",", ":", "(", ")", "[",
    "]", "{", "}",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Name(String),
    QuotedName(String),
    Number(i64),
    Literal(Value),
    Symbol(&'static str),
    End,
}

/// What stands between `quote` and its next unescaped use, and the text after that.
fn quoted(text: &str, quote: char) -> Result<(&str, &str)> {
    let mut is_escaped = false;
    let closes = |character| {
        let closes = character == quote && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        closes
    };
    text[1..].split_once(closes).ok_or_else(|| Diagnostic::new(format!("Unclosed {quote} delimiter")))
}

pub fn tokens(mut rest: &str) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    loop {
        rest = rest.trim_start();
        let Some(first) = rest.chars().next() else { return Ok(tokens) };
        let run = |accepts: fn(char) -> bool| {
            rest.split_at(1 + rest[1..].find(|next| !accepts(next)).unwrap_or(rest.len() - 1))
        };
        let token;
        (token, rest) = match first {
            'a'..='z' | 'A'..='Z' | '_' => {
                let (name, after) = run(|next| next.is_ascii_alphanumeric() || next == '_');
                (Token::Name(name.into()), after)
            }
            '0'..='9' | '-' => {
                let (digits, after) = run(|next| next.is_ascii_digit());
                (
                    Token::Number(digits.parse().map_err(|_| Diagnostic::new(format!("Unknown token '{digits}'")))?),
                    after,
                )
            }
            '\'' => {
                quoted(rest, first).map(|(text, after)| (Token::Literal(text.replace("\\'", "'").into()), after))?
            }
            '"' => {
                let (text, after) = quoted(rest, first)?;
                (Token::QuotedName(json::loads(&format!("\"{text}\""))?.to_string()), after)
            }
            '`' => {
                // Text that is not JSON counts as a string, an old form that playbooks use widely.
                let (text, after) = quoted(rest, first).map(|(text, after)| (text.replace("\\`", "`"), after))?;
                (
                    Token::Literal(json::loads(&text).or_else(|_| json::loads(&format!("\"{}\"", text.trim_start())))?),
                    after,
                )
            }
            _ => {
                let found =
                    SYMBOLS.into_iter().find_map(|symbol| Some((Token::Symbol(symbol), rest.strip_prefix(symbol)?)));
                found.ok_or_else(|| Diagnostic::new(format!("Unknown token '{first}'")))?
            }
        };
        tokens.push(token);
    }
}
