//! Python's literals, as `ast.literal_eval` reads them.

use base::value::{Map, Value};

use super::numbers;
use crate::{data, limits};

/// `None` for anything but a literal. A set becomes a list.
pub fn literal_eval(text: &str) -> Option<Value> {
    let mut reader = Reader { rest: text, depth: 0 };
    let (mut items, has_comma) = reader.items("")?;
    if has_comma { Some(data::tuple(items)) } else { items.pop() }
}

/// The meaning of the backslashes in a string literal.
pub fn unescape(content: &str) -> Result<String, String> {
    let (mut text, mut rest) = (String::new(), content);
    while let Some((before, after)) = rest.split_once('\\') {
        text.push_str(before);
        let letter = after.chars().next().ok_or("\\ at end of string")?;
        rest = &after[letter.len_utf8()..];
        let (digits, radix) = match letter {
            'x' | 'u' | 'U' => {
                let width =
                    [('x', 2), ('u', 4), ('U', 8)].iter().find(|(name, _)| *name == letter).map_or(0, |pair| pair.1);
                let digits = rest.get(..width).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
                let digits = digits.ok_or_else(|| format!("truncated \\{letter}{} escape", "X".repeat(width)))?;
                rest = &rest[width..];
                (digits, 16)
            }
            '0'..='7' => {
                let width = after.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
                rest = &after[width..];
                (&after[..width], 8)
            }
            'N' => return Err("\\N{name} escapes are not supported: write the character, or \\u and its number".into()),
            '\n' => continue,
            _ => {
                match "\\'\"abfnrtv".find(letter) {
                    Some(index) => text.push(char::from(b"\\'\"\x07\x08\x0c\n\r\t\x0b"[index])),
                    None => text.extend(['\\', letter]),
                }
                continue;
            }
        };
        text.push(u32::from_str_radix(digits, radix).ok().and_then(char::from_u32).ok_or("illegal Unicode character")?);
    }
    Ok(text + rest)
}

struct Reader<'a> {
    rest: &'a str,
    depth: usize,
}

impl Reader<'_> {
    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').map_or("", |(_, after)| after.trim_start());
        }
    }

    /// An empty `token` stands for the end of the text.
    fn eat(&mut self, token: &str) -> bool {
        self.skip_blanks();
        let after = self.rest.strip_prefix(token).filter(|after| !token.is_empty() || after.is_empty());
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    /// Values up to `close`, and whether there was a comma.
    fn items(&mut self, close: &str) -> Option<(Vec<Value>, bool)> {
        let (mut items, mut has_comma) = (Vec::new(), false);
        while !self.eat(close) {
            items.push(self.value()?);
            if !self.eat(",") {
                return self.eat(close).then_some((items, has_comma));
            }
            has_comma = true;
        }
        Some((items, has_comma))
    }

    fn value(&mut self) -> Option<Value> {
        self.depth += 1;
        // Python stops at 200 too.
        let value = (self.depth <= limits::NESTING / 5).then(|| self.unguarded_value()).flatten();
        self.depth -= 1;
        value
    }

    fn unguarded_value(&mut self) -> Option<Value> {
        if self.eat("[") {
            return Some(self.items("]")?.0.into());
        }
        if self.eat("(") {
            let (mut items, has_comma) = self.items(")")?;
            return if has_comma || items.is_empty() { Some(data::tuple(items)) } else { items.pop() };
        }
        if self.eat("{") {
            return self.braces();
        }
        if let Some(mut text) = self.string() {
            while let Some(more) = self.string() {
                text.push_str(&more);
            }
            return Some(text.into());
        }
        self.word()
    }

    fn braces(&mut self) -> Option<Value> {
        let mut map = Map::new();
        while !self.eat("}") {
            let key = self.value().filter(|key| !matches!(key, Value::List(_) | Value::Map(_)))?;
            if !self.eat(":") {
                let others = if self.eat(",") { self.items("}")?.0 } else { self.eat("}").then(Vec::new)? };
                let members: Map = [key].into_iter().chain(others).map(|member| (member, Value::None)).collect();
                return map.is_empty().then(|| members.keys().cloned().collect());
            }
            map.insert(key, self.value()?);
            if !self.eat(",") {
                return self.eat("}").then_some(map.into());
            }
        }
        Some(map.into())
    }

    fn string(&mut self) -> Option<String> {
        self.skip_blanks();
        let quoted = self.rest.trim_start_matches(['r', 'R', 'u', 'U', 'b', 'B']);
        let prefix = self.rest[..self.rest.len() - quoted.len()].to_lowercase();
        let quote = ["'''", "\"\"\"", "'", "\""].into_iter().find(|quote| quoted.starts_with(quote))?;
        if !matches!(&*prefix, "" | "r" | "u" | "b" | "br" | "rb") {
            return None;
        }
        let body = &quoted[quote.len()..];
        let mut characters = body.char_indices();
        let end = loop {
            match characters.next()? {
                (_, '\\') => _ = characters.next(),
                (_, '\n') if quote.len() == 1 => return None,
                (index, _) if body[index..].starts_with(quote) => break index,
                _ => {}
            }
        };
        let text = if prefix.contains('r') { body[..end].into() } else { unescape(&body[..end]).ok()? };
        self.rest = &body[end + quote.len()..];
        Some(text)
    }

    fn word(&mut self) -> Option<Value> {
        let sign = if self.eat("-") {
            "-"
        } else if self.eat("+") {
            "+"
        } else {
            ""
        };
        self.skip_blanks();
        let end =
            self.rest.find(|c: char| !c.is_ascii_alphanumeric() && !"_.+-".contains(c)).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        match (sign, word) {
            ("", "True") => Some(true.into()),
            ("", "False") => Some(false.into()),
            ("", "None") => Some(Value::None),
            _ if !word.starts_with(|c: char| c.is_ascii_digit() || c == '.') => None,
            _ => {
                let number = format!("{sign}{word}");
                match numbers::parse_int(&number, 0) {
                    None if word.contains(['.', 'e', 'E']) => numbers::parse_float(&number).map(Value::Float),
                    whole => whole,
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::literal_eval;

    #[test]
    fn literals_are_read_and_everything_else_is_refused() {
        let read = |text| literal_eval(text).map(|value| value.repr());
        let nested = read(r#"{'a': [1, -2.5e1, None], "b" 'c': (0x10,), 1_0: r'\n' '\n'}"#);
        assert_eq!(nested.unwrap(), r"{'a': [1, -25.0, None], 'bc': (16,), 10: '\\n\n'}");
        assert_eq!(read("1, 2").unwrap(), "(1, 2)");
        for text in ["", "010", "true", "1.2.3", "a,b", "[1", "'a", "1 2", "1-2", "{1: 2, 3}", "inf"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
