//! Keeps the integers of a JSON answer exact, however long they are.

/// The text with each that has more than 64 bits as a string, and those strings.
pub fn quote(text: &str) -> (String, Vec<String>) {
    let (mut quoted, mut found, mut rest) = (String::new(), Vec::new(), text);
    while let Some(start) = rest.find(|letter: char| matches!(letter, '"' | '-' | '0'..='9')) {
        quoted += &rest[..start];
        let (token, after) = rest[start..].split_at(token_length(&rest[start..]));
        let is_integer = token.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        if is_integer && token.len() > 1 && token.parse::<i64>().is_err() && token.parse::<u64>().is_err() {
            found.push(format!(" {token}"));
            quoted.extend(["\" ", token, "\""]);
        } else {
            quoted += token;
        }
        rest = after;
    }
    (quoted + rest, found)
}

/// Of the string or the number that the text starts with.
fn token_length(text: &str) -> usize {
    let mut is_escaped = true;
    let ends_string = |byte: u8| {
        let is_end = !is_escaped && byte == b'"';
        is_escaped = !is_escaped && byte == b'\\';
        is_end
    };
    match text.starts_with('"') {
        true => text.bytes().position(ends_string).map(|index| index + 1),
        false => text.find(|letter: char| !letter.is_ascii_digit() && !"+-.eE".contains(letter)),
    }
    .unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_long_integers_outside_strings_are_quoted() {
        let fill = |text: &str| text.replace('N', "90071992547409931234567");
        let (quoted, found) = super::quote(&fill(r#"{"a\"N": [-N, N.5, 18446744073709551615, "\\", "N"]}"#));
        assert_eq!(quoted, fill(r#"{"a\"N": [" -N", N.5, 18446744073709551615, "\\", "N"]}"#));
        assert_eq!(found, [fill(" -N")]);
    }
}
