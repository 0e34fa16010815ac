//! One line of an authorized_keys file.

use std::fmt;

#[derive(Clone, Debug)]
pub struct Key {
    pub options: Vec<String>,
    pub kind: String,
    pub blob: String,
    pub comment: String,
}

const KINDS: [&str; 11] = [
    "ssh-ed25519",
    "ssh-rsa",
    "ssh-dss",
    "ssh-xmss",
    "rsa-sha2-256",
    "rsa-sha2-512",
    "ecdsa-sha2-nistp256",
    "ecdsa-sha2-nistp384",
    "ecdsa-sha2-nistp521",
    "ssh-mldsa44-ed25519",
    "webauthn-sk-ecdsa-sha2-nistp256",
];

fn is_kind(word: &str) -> bool {
    let plain = word.trim_end_matches("@openssh.com").trim_end_matches("-cert-v01");
    KINDS.contains(&plain.strip_prefix("sk-").unwrap_or(plain))
}

/// The pieces between separators that are outside double quotes.
fn split_unquoted(text: &str, is_separator: fn(char) -> bool) -> Vec<&str> {
    let (mut quoted, mut escaped) = (false, false);
    let ends_piece = |character| {
        quoted ^= character == '"' && !escaped;
        escaped = character == '\\';
        !quoted && is_separator(character)
    };
    text.split(ends_piece).filter(|piece| !piece.is_empty()).collect()
}

/// `None` if a quote is left open or the line is broken, either of which would swallow the key that follows.
pub fn parse_options(text: &str) -> Option<Vec<String>> {
    let is_whole = !text.contains(['\n', '\r']) && text.replace("\\\"", "").matches('"').count().is_multiple_of(2);
    is_whole.then(|| split_unquoted(text, |it| it == ',').iter().map(|option| option.trim().into()).collect())
}

impl Key {
    pub fn parse(line: &str) -> Option<Self> {
        let words = split_unquoted(line, |character| character.is_ascii_whitespace());
        let start = words.iter().take(2).position(|word| is_kind(word)).filter(|_| !words[0].starts_with('#'))?;
        let comment: Vec<_> = words.iter().skip(start + 2).flat_map(|words| words.split_ascii_whitespace()).collect();
        Some(Self {
            options: parse_options(&words[..start].concat())?,
            kind: words[start].into(),
            blob: (*words.get(start + 1)?).into(),
            comment: comment.join(" "),
        })
    }

    /// The order of the options means nothing.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let within = |some: &Self, all: &Self| some.options.iter().all(|option| all.options.contains(option));
        (&self.kind, &self.comment) == (&other.kind, &other.comment) && within(self, other) && within(other, self)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let gap = if self.options.is_empty() { "" } else { " " };
        write!(formatter, "{}{gap}{} {} {}", self.options.join(","), self.kind, self.blob, self.comment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_hide_separators_and_key_types() {
        let line = r#"command="echo \"a, ssh-rsa b\"",no-pty sk-ssh-ed25519@openssh.com AAAA it's "mine"#;
        let key = Key::parse(line).unwrap();
        assert_eq!(key.options, [r#"command="echo \"a, ssh-rsa b\"""#, "no-pty"]);
        assert_eq!((key.blob.as_str(), key.to_string().as_str()), ("AAAA", line));
        for junk in ["", "ssh-rsa", "# ssh-rsa AAAA", "hello there", "from=\"a ssh-rsa AAAA"] {
            assert!(Key::parse(junk).is_none(), "{junk}");
        }
    }
}
