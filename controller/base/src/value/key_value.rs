//! The `key=value` shorthand of task arguments, `-a` and `-e`.

use super::{Map, Text, Value};
use crate::diagnostic::{Diagnostic, Result};

/// The key of whatever is not `key=value`.
pub const RAW_PARAMS: &str = "_raw_params";

/// The only keys that are taken out of a command line.
const COMMAND_OPTIONS: [&str; 8] =
    ["creates", "removes", "chdir", "executable", "warn", "stdin", "stdin_add_newline", "strip_empty_ends"];

const JINJA_BLOCKS: [(&str, &str); 3] = [("{{", "}}"), ("{%", "%}"), ("{#", "#}")];

/// Splits at spaces and line ends outside quotes and Jinja blocks. Each word keeps its quotes and any whitespace
/// after it beyond one space, so that joining words gives a script back with its layout.
pub fn split_args(text: &str) -> Result<Vec<String>> {
    let mut words: Vec<String> = Vec::new();
    let mut rest = text;
    let mut continued = false;
    while !rest.is_empty() {
        let start = rest.trim_start_matches([' ', '\n']);
        let mut gap = rest[..rest.len() - start.len()].to_owned();
        if !start.is_empty() && gap.ends_with(' ') {
            gap.pop();
        }
        if let Some(line_end) = gap.find('\n')
            && continued
        {
            gap.remove(line_end);
            continued = false;
        }
        match words.last_mut() {
            Some(last) => last.push_str(&gap),
            None => words.extend(Some(gap).filter(|gap| !gap.is_empty())),
        }
        let (word, tail) = start.split_at(word_length(start).ok_or_else(|| unbalanced(text))?);
        match word {
            "\\" => continued = true,
            "" => {}
            _ => words.push(word.into()),
        }
        rest = tail;
    }
    Ok(words)
}

fn unbalanced(text: &str) -> Diagnostic {
    Diagnostic::parse(format!("failed at splitting arguments, either an unbalanced jinja2 block or quotes: {text}"))
        .hint("Close the quote or block, or give the arguments as a mapping (cmd: for a command), which is not split.")
}

/// `None` if a quote or a block stays open.
fn word_length(text: &str) -> Option<usize> {
    let mut quote = None;
    let mut depths = [0usize; JINJA_BLOCKS.len()];
    let mut length = 0;
    for piece in text.split([' ', '\n']) {
        let mut previous = None;
        for character in piece.chars() {
            if matches!(character, '"' | '\'') && previous != Some('\\') {
                quote = if quote == Some(character) { None } else { quote.or(Some(character)) };
            }
            previous = Some(character);
        }
        for (depth, (open, close)) in depths.iter_mut().zip(JINJA_BLOCKS) {
            *depth = (*depth + piece.matches(open).count()).saturating_sub(piece.matches(close).count());
        }
        length += piece.len();
        if quote.is_none() && depths == [0; JINJA_BLOCKS.len()] {
            return Some(length);
        }
        length += 1;
    }
    None
}

/// Values stay text, under the marks of `text`. With `free_form`, it is a command line with a few options in it.
pub fn parse(text: &Text, free_form: bool) -> Result<Map> {
    let mut arguments = Map::new();
    let mut raw: Option<String> = None;
    for word in split_args(text).map_err(|error| error.at(text.origin()))? {
        let decoded = decode_escapes(&word);
        let separator = decoded.match_indices('=').find(|(index, _)| *index > 0 && !decoded[..*index].ends_with('\\'));
        let kept = match separator.map(|(index, _)| (&decoded[..index], &decoded[index + 1..])) {
            Some((key, value)) if !free_form || COMMAND_OPTIONS.contains(&key) => {
                arguments.insert(text.derive(key.trim()), text.derive(unquote(value.trim())));
                continue;
            }
            None if decoded.contains('=') => decoded.replace("\\=", "="),
            _ => word,
        };
        let raw = raw.get_or_insert_default();
        if !raw.is_empty() && !raw.ends_with('\n') {
            raw.push(' ');
        }
        raw.push_str(&kept);
    }
    if let Some(raw) = raw {
        arguments.insert(text.derive(RAW_PARAMS), Value::Str(text.derive(&raw)));
    }
    Ok(arguments)
}

pub fn unquote(text: &str) -> &str {
    let inner = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    inner.filter(|inner| !inner.ends_with('\\')).unwrap_or(text)
}

/// Python's escapes, short of octal and named ones. Any other backslash stays.
fn decode_escapes(word: &str) -> String {
    let mut decoded = String::new();
    let mut rest = word;
    while let Some((before, after)) = rest.split_once('\\') {
        let code = |digits: usize| {
            let hex = after.get(1..=digits).filter(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
            Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, digits + 1))
        };
        let escape = match after.chars().next() {
            Some('x') => code(2),
            Some('u') => code(4),
            Some('U') => code(8),
            letter => (r#"\'"abfnrtv"#.chars().zip("\\'\"\x07\x08\x0c\n\r\t\x0b".chars()))
                .find_map(|(name, meaning)| (Some(name) == letter).then_some((meaning, 1))),
        };
        let (character, length) = escape.unwrap_or(('\\', 0));
        decoded.push_str(before);
        decoded.push(character);
        rest = &after[length..];
    }
    decoded + rest
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parsed(text: &str, free_form: bool) -> String {
        Value::Map(parse(&text.into(), free_form).unwrap()).repr()
    }

    #[test]
    fn quotes_and_blocks_hold_words_together() {
        assert_eq!(
            parsed(r#"a="x\ty" b={{ c | d(' ') }} e"#, false),
            r#"{'a': 'x\ty', 'b': "{{ c | d(' ') }}", '_raw_params': 'e'}"#
        );
        assert!(parse(&"echo it's".into(), true).unwrap_err().to_string().contains("quote"));
    }

    #[test]
    fn a_command_keeps_all_but_its_options() {
        assert_eq!(parsed("x=1 run chdir=/ \\\n  now", true), "{'chdir': '/', '_raw_params': 'x=1 run now'}");
    }

    proptest! {

        #[test]
        fn quoted_pairs_come_back(pairs in prop::collection::btree_map("[a-z_]{1,6}", "[a-zé =:'\n]{0,10}", 0..5)) {
            let text: Vec<_> = pairs.iter().map(|(key, value)| format!("{key}=\"{value}\"")).collect();
            prop_assert_eq!(parse(&text.join(" ").into(), false).unwrap(), pairs.iter().collect::<Map>());
        }

        #[test]
        fn a_script_keeps_its_layout(script in "[a-z]+(( {1,3}|\n{1,2}( {2,4})?)([a-z]{1,5}|'[a-z \n]*'|X=1)){0,8}\n?") {
            let arguments = parse(&script.as_str().into(), true).unwrap();
            prop_assert_eq!(arguments.get(RAW_PARAMS).unwrap().as_str(), Some(script.as_str()));
        }

        #[test]
        fn no_word_is_invented(text in "[a=\\\\'\"{}%#xé \n]{0,20}") {
            for word in split_args(&text).unwrap_or_default() {
                prop_assert!(text.contains(word.trim_end()));
            }
        }
    }
}
