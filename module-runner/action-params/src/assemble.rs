//! The parameters of `assemble`.

use pycompat::{bytes, regex};
use sdk::prelude::*;

params! {
    Params {
        /// The folder of fragments.
        src: Path,
        /// The file to write.
        dest: Path,
        /// A line to put between fragments. It may have escapes such as `\n`.
        delimiter: Option<String>,
        /// Whether `src` is on the host, and not on the controller.
        remote_src: bool = true,
        /// Take only the fragments whose names match this Python regular expression.
        regexp: Option<String>,
        /// Leave out the fragments whose names start with a dot.
        ignore_hidden: bool = false,
        /// Before replacing the file, keep the old one beside it, with the time in its name.
        backup: bool = false,
        /// A command that must accept the new file before it is put in place. `%s` stands for its path.
        validate: Option<String>,
        /// Whether fragments on the controller that are encrypted with the vault are decrypted.
        decrypt: bool = true,
    }
    include { attributes: FileAttributes }
}

impl Params {
    /// The names that count, in their order.
    pub fn select(&self, mut names: Vec<String>) -> Result<Vec<String>> {
        let pattern = self.regexp.as_deref().unwrap_or_default();
        let regex = regex::compile(pattern, regex::Flags::default())
            .map_err(|error| failure!("Invalid Regexp ({error}) in \"{pattern}\"").parameter("regexp"))?;
        names.retain(|name| !(self.ignore_hidden && name.starts_with('.')));
        names.sort_unstable();
        let chosen = |name: String| regex.is_found(&name).map(|is_found| is_found.then_some(name)).transpose();
        names.into_iter().filter_map(chosen).map(|name| Ok(name?)).collect()
    }

    pub fn join(&self, fragments: &[Vec<u8>]) -> Vec<u8> {
        let delimiter = self.delimiter.as_deref().filter(|delimiter| !delimiter.is_empty());
        let mut separator = delimiter.map(unescape).unwrap_or_default();
        separator.extend(separator.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
        let mut joined = Vec::new();
        for (index, fragment) in fragments.iter().enumerate() {
            joined.extend(fragment);
            if index + 1 < fragments.len() {
                joined.extend((!fragment.ends_with(b"\n")).then_some(b'\n').iter().chain(&separator));
            }
        }
        joined
    }
}

/// Python's escapes for bytes. One that it does not know stays as it is.
fn unescape(text: &str) -> Vec<u8> {
    let (text, mut plain) = (bytes::encode(text), Vec::new());
    let mut rest = &text[..];
    let number = |digits: &[u8], radix| u8::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
    while let [first, after @ ..] = rest {
        let octal = &after[..after.iter().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count()];
        let escape = match after {
            _ if *first != b'\\' => None,
            [b'x', high, low, ..] => number(&[*high, *low], 16).zip(Some(3)),
            [b'0'..=b'7', ..] => number(octal, 8).zip(Some(octal.len())),
            [letter, ..] => {
                let place = b"\\'\"abfnrtv".iter().position(|known| known == letter);
                place.map(|place| (b"\\'\"\x07\x08\x0c\n\r\t\x0b"[place], 1))
            }
            [] => None,
        };
        let (byte, length) = escape.unwrap_or((*first, 0));
        plain.push(byte);
        rest = &after[length..];
    }
    plain
}
