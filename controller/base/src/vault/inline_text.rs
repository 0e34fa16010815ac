//! `!vault` values as they stand in a file's text.

use std::sync::LazyLock;

use fancy_regex::Regex;

use super::Vault;
use crate::diagnostic::{Diagnostic, Result, Source};

const INDENT: &str = "          ";

/// A block, a quoted string, or the object that JSON has for one.
static INLINE: LazyLock<Regex> = LazyLock::new(|| {
    let block = r"[|>][-+0-9]*[ \t]*(?:#.*)?\s+(\$ANSIBLE_VAULT;[^\r\n]*(?:[ \t]*\r?\n[ \t]+[0-9a-fA-F]+[ \t]*\r?$)+)";
    let quoted = r#"("\$ANSIBLE_VAULT;[^"]*")"#;
    let pattern =
        format!(r#"(?m)!vault(?:-encrypted)?\s+(?:{block}|{quoted})|\{{\s*"__ansible_vault"\s*:\s*{quoted}\s*\}}"#);
    Regex::new(&pattern).expect("the pattern is valid")
});

/// What `encrypt_string` prints.
pub fn as_yaml(name: Option<&str>, envelope: &str) -> String {
    let key = name.map(|name| format!("{name}: ")).unwrap_or_default();
    envelope.lines().fold(format!("{key}!vault |\n"), |text, line| format!("{text}{INDENT}{line}\n"))
}

pub struct Revealed {
    /// The text, with a quoted string for each value that could be decrypted.
    pub text: String,
    pub count: usize,
    /// For the values that stay as they are.
    pub errors: Vec<Diagnostic>,
}

impl Vault {
    pub fn reveal_inline(&self, text: &str, source: Source) -> Revealed {
        let mut revealed = Revealed { text: String::new(), count: 0, errors: Vec::new() };
        let mut copied = 0;
        for found in INLINE.captures_iter(text).flatten() {
            let (Some(whole), Some(written)) = (found.get(0), found.iter().skip(1).flatten().next()) else { continue };
            match self.quoted_plain_text(written.as_str()) {
                Ok(plain) => {
                    revealed.text.extend([&text[copied..whole.start()], &plain]);
                    copied = whole.start() + whole.as_str().trim_end().len();
                    revealed.count += 1;
                }
                Err(error) => revealed.errors.push(error.at(source.at(text[..whole.start()].split('\n').count(), 0))),
            }
        }
        revealed.text.push_str(&text[copied..]);
        revealed
    }

    fn quoted_plain_text(&self, written: &str) -> Result<String> {
        let envelope = serde_json::from_str(written).unwrap_or_else(|_| written.to_owned());
        let plain = String::from_utf8(self.open(envelope.as_bytes())?.0);
        Ok(protocol::Json::from(plain.map_err(|_| Diagnostic::new("The vaulted value is not UTF-8 text."))?)
            .to_string())
    }
}
