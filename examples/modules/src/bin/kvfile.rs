//! A module that edits a file.

use std::process::ExitCode;

use module_runner::prelude::*;

module! {
    /// Set or remove a key in a file of `key=value` lines
    name: "kvfile",
    params: Params,
    run: run,
    features: [Check, Diff],
    returns: {
        /// The copy of the old file, if one was made.
        backup_file: str,
    },
    examples: "\n- kvfile: {path: /etc/default/app, key: PORT, value: '8080'}\n",
}

choices! {
    State { Absent = "absent", Present = "present" }
}

params! {
    Params {
        /// The file. It is made if it is missing.
        path["dest"]: Path,
        /// Letters, digits, `_`, `.` and `-`, starting with a letter or `_`.
        key: String,
        /// One line of text.
        value: Option<String>,
        /// Whether the key is to be there.
        state: State = "present",
        /// Before a change, keep the old file beside it.
        backup: bool = false,
        /// A command that must accept the new file before it is put in place. `%s` stands for its path.
        validate: Option<String>,
    }
    include { attributes: FileAttributes }
    rules [Rule::RequiredIf("state", "present", &["value"])]
}

fn main() -> ExitCode {
    module_runner::standalone::main(&MODULE)
}

fn run(params: Params, target: &mut Target) -> Result {
    let value = match (params.state, params.value.as_deref()) {
        (State::Absent, _) => None,
        (State::Present, None) => return Err(failure!("value must not be null.").parameter("value")),
        (State::Present, value) => value,
    };
    let path = target.through_link(&params.path);
    let old = target.read_if_exists(&path)?;
    let new = edit(old.as_deref().unwrap_or_default(), &params.key, value)?;
    if new != old.as_deref().unwrap_or_default() {
        let write = step::Write::bytes(&path, &new, &params.attributes);
        return Ok(target.apply(write.backup(params.backup).validate(params.validate.as_deref()))?.backup_field());
    }
    if old.is_some() {
        target.apply(step::Attributes(&path, &params.attributes))?;
    }
    Ok(fields! {})
}

/// The content with one line for `key`, or with none if there is no value. All other lines keep their bytes.
fn edit(content: &[u8], key: &str, value: Option<&str>) -> Result<Vec<u8>> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_.-".contains(letter);
    if !key.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') || !key.chars().all(is_allowed) {
        return Err(failure!("{key:?} is not a valid key.")
            .hint("Use letters, digits, `_`, `.` and `-`, and start with a letter or `_`.")
            .parameter("key"));
    }
    if value.is_some_and(|value| value.contains(['\n', '\r'])) {
        return Err(failure!("The value of {key} has a line break.").parameter("value"));
    }

    let (mut edited, mut pending) = (Vec::new(), value.map(|value| format!("{key}={value}")));
    for line in content.split_inclusive(|byte| *byte == b'\n') {
        let rest = line.trim_ascii_start().strip_prefix(key.as_bytes());
        if !rest.is_some_and(|rest| rest.trim_ascii_start().starts_with(b"=")) {
            edited.extend(line);
        } else if let Some(setting) = pending.take() {
            let ending = ["\r\n", "\n"].into_iter().find(|ending| line.ends_with(ending.as_bytes()));
            edited.extend((setting + ending.unwrap_or_default()).bytes());
        }
    }
    if let Some(setting) = pending {
        edited.extend(edited.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
        edited.extend((setting + "\n").bytes());
    }
    Ok(edited)
}

#[cfg(test)]
mod tests {
    use module_runner::testing::Host;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_keys_lines_change() {
        assert_eq!(edit(b"#a=0\n a = 1\r\nab=\xff\na=3\n", "a", Some("2")).unwrap(), b"#a=0\na=2\r\nab=\xff\n");
        assert_eq!(edit(b"a=1", "b", Some("")).unwrap(), b"a=1\nb=\n");
        assert_eq!(edit(b"a=1\nb=2\na=3", "a", None).unwrap(), b"b=2\n");
    }

    #[test]
    fn nothing_can_smuggle_in_a_second_setting() {
        assert!(["", "a=b", "a b", "#a", "a\nb"].iter().all(|key| edit(b"", key, Some("1")).is_err()));
        assert!(edit(b"", "a", Some("1\nb=2")).is_err());
    }

    #[test]
    fn it_converges_and_a_rejected_file_is_not_installed() {
        let host = Host::with(&MODULE);
        host.converge("kvfile", json!({"path": "app.conf", "key": "port", "value": 80}));
        host.refuses("kvfile", json!({"path": "app.conf", "key": "port", "value": "x", "validate": "grep -q 80 %s"}))
            .saying("failed to validate");
        assert_eq!(host.read("app.conf"), "port=80\n");
        host.converge("kvfile", json!({"path": "app.conf", "key": "port", "state": "absent"}));
    }
}
