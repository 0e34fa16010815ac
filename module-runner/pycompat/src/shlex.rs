//! Python's `shlex` in POSIX mode, without comments.

use std::borrow::Cow;

/// `shlex.split`. The error is Python's message.
pub fn split(text: &str) -> Result<Vec<String>, &'static str> {
    split_words(text, false)
}

/// `shlex.split(text, comments=True)`.
pub fn split_with_comments(text: &str) -> Result<Vec<String>, &'static str> {
    split_words(text, true)
}

fn split_words(text: &str, comments: bool) -> Result<Vec<String>, &'static str> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (None | Some('"'), '\\') => {
                let escaped = characters.next().ok_or("No escaped character")?;
                let word = word.get_or_insert_default();
                if quote.is_some() && !matches!(escaped, '"' | '\\') {
                    word.push('\\');
                }
                word.push(escaped);
            }
            (None, '\'' | '"') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            (None, ' ' | '\t' | '\r' | '\n') => words.extend(word.take()),
            (None, '#') if comments => {
                characters.find(|character| *character == '\n');
                words.extend(word.take());
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    if quote.is_some() {
        return Err("No closing quotation");
    }
    words.extend(word);
    Ok(words)
}

/// `shlex.quote`.
pub fn quote(word: &str) -> Cow<'_, str> {
    if !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_@%+=:,./-".contains(&byte)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r#"'"'"'"#)).into()
}

/// `shlex.join`.
pub fn join<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    words.into_iter().map(|word| quote(word.as_ref()).into_owned()).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_escapes_follow_posix() {
        assert_eq!(split(r#"a\ b "c\d\"" '\'x '' #e"#).unwrap(), ["a b", r#"c\d""#, r"\x", "", "#e"]);
        assert_eq!(split_with_comments("a#b\nc '#' # d").unwrap(), ["a", "c", "#"]);
        assert_eq!(split("'a"), Err("No closing quotation"));
        assert_eq!(split("a\\"), Err("No escaped character"));
    }

    #[test]
    fn joined_words_split_back() {
        let words = ["", "it's", "a b", "é", "$x\n", "plain-1.txt"];
        assert_eq!(split(&join(words)).unwrap(), words);
        assert_eq!(quote("plain-1.txt"), "plain-1.txt");
    }
}
