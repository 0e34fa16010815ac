use crate::prelude::*;
use crate::python::{bytes, regex};
use crate::target::digest::Algorithm;

module! {
    /// Join the files in a folder into one file
    ///
    /// The fragments go in the order of their names. One that lacks a final newline gets one, unless it is the last.
    name: "assemble",
    params: Params,
    run: run,
    features: [Check, Diff, OverShell],
    returns: {
        /// The file.
        dest: str,
        /// The content's SHA-1.
        checksum: str,
        /// The path of the backup, if one was made.
        backup_file: str,
    },
    examples: "
- name: Build the configuration from its parts
  assemble:
    src: /etc/haproxy/conf.d
    dest: /etc/haproxy/haproxy.cfg
    validate: haproxy -c -f %s
",
}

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

fn run(params: Params, target: &mut Target) -> Result {
    let (src, dest) = (&*params.src, &*params.dest);
    match target.stat(src)? {
        None => return Err(failure!("Source ({src}) does not exist").parameter("src")),
        Some(stat) if !stat.is_dir() => return Err(failure!("Source ({src}) is not a directory").parameter("src")),
        Some(_) => {}
    }
    let paths = params.select(target.list(src)?)?.into_iter().map(|name| join(src, &name));
    let fragments: Vec<_> =
        paths.filter(|path| target.is_file(path)).map(|path| target.read(&path)).collect::<Result<_>>()?;
    let content = params.join(&fragments);

    let (checksum, md5sum) = (Algorithm::Sha1.of(&content), Algorithm::Md5.of(&content));
    let mut result = fields! { src: src, dest: dest, checksum: checksum, md5sum: md5sum, msg: "OK" };
    if target.is_file(dest) && target.read(dest)? == content {
        target.apply(step::Attributes(dest, &params.attributes))?;
        return Ok(result);
    }
    let write = step::Write::bytes(dest, &content, &params.attributes).backup(params.backup);
    let written = target.apply(write.validate(params.validate.as_deref()).without_diff())?;
    result.extend(written.backup_field());
    if let Some(said) = written.validation {
        result.extend(fields! { validation: fields! { rc: said.rc, stdout: said.stdout, stderr: said.stderr } });
    }
    Ok(result)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::Host;

    #[test]
    fn fragments_are_chosen_ordered_and_separated() {
        let host = Host::new();
        host.write("d/10", "a").write("d/2", "b\n").write("d/3", "c").write("d/.4", "hidden").write("d/x", "other");
        host.converge(
            "assemble",
            json!({"src": "d", "dest": "f", "regexp": r"\d", "ignore_hidden": true, "delimiter": r"#\t"}),
        );
        assert_eq!(host.read("f"), "a\n#\t\nb\n#\t\nc");
    }
}
