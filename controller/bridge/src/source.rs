//! Reads imports and string constants out of Python source, without a Python.

use std::collections::BTreeSet;

#[derive(Debug, PartialEq)]
enum PythonToken<'a> {
    Word(&'a str),
    Text { body: &'a str, is_raw: bool },
    Sign(char),
}

/// A module's path, and how many dots stood before it.
#[derive(Debug, PartialEq)]
pub struct Import {
    pub level: usize,
    pub path: Vec<String>,
}

impl Import {
    /// `None` for a relative import.
    pub fn top_level(&self) -> Option<&str> {
        self.path.first().filter(|_| self.level == 0).map(String::as_str)
    }
}

/// The top-level names that a file imports.
pub fn imported_names(source: &[u8]) -> BTreeSet<String> {
    imports(&String::from_utf8_lossy(source)).iter().filter_map(Import::top_level).map(String::from).collect()
}

/// The tokens of each simple statement. A colon outside brackets ends one too, so that `try: import x` gives two.
fn statements(source: &str) -> Vec<Vec<PythonToken<'_>>> {
    let (mut all, mut current, mut depth, mut rest) = (Vec::new(), Vec::new(), 0_usize, source);
    while let Some(first) = rest.chars().next() {
        let word_length = rest.find(|next: char| !next.is_alphanumeric() && next != '_').unwrap_or(rest.len());
        let (word, after) = rest.split_at(word_length);
        if word.len() <= 2 && word.chars().all(|letter| "rRbBuUfF".contains(letter)) && after.starts_with(['"', '\'']) {
            let (body, tail) = string_literal(after);
            current.push(PythonToken::Text { body, is_raw: word.contains(['r', 'R']) });
            rest = tail;
            continue;
        } else if !word.is_empty() {
            current.push(PythonToken::Word(word));
            rest = after;
            continue;
        }
        rest = &rest[first.len_utf8()..];
        match first {
            '#' => rest = rest.trim_start_matches(|next| next != '\n'),
            '\\' => rest = rest.trim_start_matches('\r').strip_prefix('\n').unwrap_or(rest),
            '\n' | ';' | ':' if depth == 0 => all.push(std::mem::take(&mut current)),
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ if first.is_whitespace() || first == '\u{feff}' => {}
            _ => current.push(PythonToken::Sign(first)),
        }
    }
    all.push(current);
    all
}

/// The text between the quotes that `source` starts with, and what follows them.
fn string_literal(source: &str) -> (&str, &str) {
    let quote = ["\"\"\"", "'''"].into_iter().find(|quote| source.starts_with(quote)).unwrap_or(&source[..1]);
    let inside = &source[quote.len()..];
    let mut characters = inside.char_indices();
    while let Some((index, character)) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '\n' if quote.len() == 1 => return inside.split_at(index),
            _ if inside[index..].starts_with(quote) => return (&inside[..index], &inside[index + quote.len()..]),
            _ => {}
        }
    }
    (inside, "")
}

/// `from a import b` counts as an import of `a.b`, which may turn out to be no module. So does
/// `import_module("a.b")`.
pub fn imports(source: &str) -> Vec<Import> {
    let path = |tokens: &[PythonToken]| -> Vec<String> {
        let named = tokens.iter().take_while(|token| **token != PythonToken::Word("as"));
        named
            .filter_map(|token| if let PythonToken::Word(word) = token { Some((*word).to_owned()) } else { None })
            .collect()
    };
    let mut found = Vec::new();
    for tokens in statements(source) {
        for pair in tokens.windows(2) {
            if let [PythonToken::Word("import_module" | "__import__"), PythonToken::Text { body, .. }] = pair
                && !body.starts_with('.')
            {
                found.push(Import { level: 0, path: body.split('.').map(String::from).collect() });
            }
        }
        let Some(keyword) = tokens.iter().position(|token| *token == PythonToken::Word("import")) else { continue };
        let from = match &tokens[..keyword] {
            [] => &[][..],
            [PythonToken::Word("from"), from @ ..] => from,
            _ => continue,
        };
        let level = from.iter().take_while(|token| **token == PythonToken::Sign('.')).count();
        let names =
            tokens[keyword + 1..].split(|token| *token == PythonToken::Sign(',')).filter(|name| !name.is_empty());
        found.extend(names.map(|name| Import { level, path: [path(from), path(name)].concat() }));
    }
    found
}

/// The value of the first `NAME = "..."`.
pub fn constant(source: &str, name: &str) -> Option<String> {
    statements(source).into_iter().find_map(|tokens| {
        let [PythonToken::Word(word), PythonToken::Sign('='), parts @ ..] = &tokens[..] else { return None };
        let text = |part: &PythonToken| match part {
            PythonToken::Text { body, is_raw: true } => Some((*body).to_owned()),
            PythonToken::Text { body, .. } => Some(unescape(body)),
            _ => None,
        };
        let value: Option<String> = (*word == name && !parts.is_empty()).then(|| parts.iter().map(text).collect())?;
        value.map(|value| value.replace("\r\n", "\n"))
    })
}

/// Whether a file of filters or tests may have one of this name: it is a string there, a function, or a word in a
/// statement that builds a mapping, as in `dict(name=...)`.
pub fn may_define(source: &str, name: &str) -> bool {
    let is_table =
        |tokens: &[PythonToken]| ["dict", "update"].iter().any(|word| tokens.contains(&PythonToken::Word(word)));
    let is_import = |tokens: &[PythonToken]| tokens.contains(&PythonToken::Word("import"));
    statements(source).iter().any(|tokens| {
        let is_quoted = tokens.iter().any(|token| matches!(token, PythonToken::Text { body, .. } if *body == name));
        let is_keyword = tokens.windows(2).any(|pair| pair == [PythonToken::Word(name), PythonToken::Sign('=')]);
        is_quoted
            || tokens.starts_with(&[PythonToken::Word("def"), PythonToken::Word(name)])
            || (is_keyword && is_table(tokens))
            || (is_import(tokens) && tokens.contains(&PythonToken::Word(name)))
    })
}

fn unescape(body: &str) -> String {
    let (mut text, mut characters) = (String::new(), body.chars());
    while let Some(character) = characters.next() {
        let escaped = if character == '\\' { characters.next() } else { None };
        match escaped {
            None => text.push(character),
            Some('\n') => {}
            Some('n') => text.push('\n'),
            Some('t') => text.push('\t'),
            Some(same @ ('\\' | '"' | '\'')) => text.push(same),
            Some(other) => text.extend(['\\', other]),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_found_wherever_they_stand_but_not_in_text() {
        let source = "'''\nimport no\n'''\nimport a.b as c, d # import no\ntry: from ..e import (f,\n g as h,\n)\n\
                      x = \"it's\"; from . \\\n import *\r\ndef f():\r\n    from i import j\r\n";
        let found: Vec<_> =
            imports(source).iter().map(|import| ".".repeat(import.level) + &import.path.join(".")).collect();
        assert_eq!(found, ["a.b", "d", "..e.f", "..e.g", ".", "i.j"]);
    }

    #[test]
    fn a_name_counts_where_it_could_be_defined() {
        for source in
            ["return {'upper': f}", "return dict(\n a=f, upper=g)", "def upper(x): pass", "from m import upper"]
        {
            assert!(may_define(source, "upper"), "{source}");
        }
        assert!(!may_define("def f(x, upper=True): return x.upper() # 'upper'", "upper"));
    }

    #[test]
    fn constants_follow_the_rules_for_their_quotes() {
        let source = "A = r'''a\\n'''\nclass F:\n    B = (\"b\\n\"\n 'é\\'')\nC = A + 'x'\nD = 'open";
        let values = ["A", "B", "C", "D"].map(|name| constant(source, name));
        assert_eq!(values, [Some("a\\n".into()), Some("b\né'".into()), None, Some("open".into())]);
    }
}
