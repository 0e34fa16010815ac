//! Keeps the text of an encrypted file out of the messages that are about it.
//!
//! A file that does not parse has no values that could be remembered as secrets, and any message may quote it. So a
//! message loses whatever it shares with the file.

use std::borrow::Cow;
use std::ops::Range;

use super::{Origin, secrets};

/// What stands between each pair of quotes in `message`.
pub fn quoted_parts(message: &str) -> Vec<Range<usize>> {
    let (mut parts, mut open) = (Vec::new(), None);
    for (index, quote) in message.char_indices().filter(|(_, character)| "'\"`".contains(*character)) {
        match open {
            None if !message[..index].ends_with(char::is_alphanumeric) => open = Some((index + 1, quote)),
            Some((start, opener)) if quote == opener && !message[index + 1..].starts_with(char::is_alphanumeric) => {
                parts.push(start..index);
                open = None;
            }
            _ => {}
        }
    }
    parts
}

/// `message` without quotations from the encrypted files among `places`, and without the words of those lines.
pub(super) fn without_encrypted_text(message: &str, places: impl Iterator<Item = Origin>) -> Cow<'_, str> {
    let mut message = Cow::Borrowed(message);
    for (place, text) in places.filter_map(|place| Some((place, place.source.encrypted_text()?))) {
        let mut quoted = quoted_parts(&message);
        quoted.retain(|part| text.contains(&message[part.clone()]));
        let covered = secrets::cover(&message, &quoted);
        let line = (place.line as usize).checked_sub(1).and_then(|index| text.lines().nth(index)).unwrap_or_default();
        let words: Vec<&str> = words_of(line).filter(|word| word.len() >= 3).collect();
        let shown = |chunk: &str| match chunk.trim_end() {
            path if path.contains(&*place.source.name()) => chunk.to_owned(),
            secret if words_of(secret).any(|word| words.contains(&word)) => chunk.replacen(secret, secrets::MASK, 1),
            _ => chunk.to_owned(),
        };
        message = covered.split_inclusive(char::is_whitespace).map(shown).collect::<String>().into();
    }
    message
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
}

#[cfg(test)]
mod tests {
    use crate::diagnostic::{Diagnostic, Source};

    #[test]
    fn a_message_loses_what_it_shares_with_an_encrypted_file() {
        let source = Source::of_file("sealed.yml".as_ref(), "first: &Tulip6 x\nword: *Tulip7\n", true);
        let error = Diagnostic::new("It can't be 'Tulip6' or 'other', got: *Tulip7").at(source.at(2, 7));
        assert_eq!(
            error.hint("Define &Tulip7 above.").render(),
            "It can't be '********' or 'other', got: ********\nOrigin: sealed.yml:2:7\n\nHint: Define ******** above."
        );
    }
}
