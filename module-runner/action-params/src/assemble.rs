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
        let mut separator = bytes::encode(&delimiter.map(unescape).unwrap_or_default()).into_owned();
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

fn unescape(text: &str) -> String {
    let one_level = |part: &str| part.replace("\\n", "\n").replace("\\t", "\t").replace("\\r", "\r");
    text.split("\\\\").map(one_level).collect::<Vec<_>>().join("\\")
}
