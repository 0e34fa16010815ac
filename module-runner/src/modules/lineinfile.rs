use super::shared::text_file::{EditOptions, TextFile, join_lines, lines_of};
use crate::prelude::*;
use crate::python::regex::{self, Flags};

module! {
    /// Make sure that one line is in a file, or is not
    ///
    /// The last line that matches `regexp` or `search_string` is replaced. If none does, and `line` is not in the file
    /// yet, it is added. All other lines keep their bytes.
    ///
    /// `replace` changes every match, and `blockinfile` manages several lines together.
    name: "lineinfile",
    params: Params,
    run: run,
    features: [Check, Diff, OverShell],
    returns: {
        /// What was done.
        msg: str,
        /// The path of the backup, or nothing.
        backup: str,
        /// How many lines were removed, with `state: absent`.
        found: int,
    },
    examples: "
- name: Turn off password logins
  lineinfile:
    path: /etc/ssh/sshd_config
    regexp: '^#?PasswordAuthentication '
    line: PasswordAuthentication no
    validate: sshd -t -f %s
",
}

choices! { State { Absent = "absent", Present = "present" } }

params! {
    Params {
        /// The file. A link is followed.
        path["dest", "destfile", "name"]: Path,
        /// Whether the line is to be there. `absent` removes every line that matches.
        state: State = "present",
        /// A Python regular expression that finds the line to replace or remove. It should match `line` too.
        regexp["regex"]: Option<String>,
        /// Plain text that finds the line to replace or remove.
        search_string: Option<String>,
        /// The line. It is required with `state: present`.
        line["value"]: Option<String>,
        /// Add a missing line after the last line that matches this pattern. With `EOF`, or no match, it goes last.
        insertafter: Option<String>,
        /// Add a missing line before the last line that matches this pattern. With `BOF` it goes first.
        insertbefore: Option<String>,
        /// Let `line` refer to the groups of `regexp`, as `\1` or `\g<name>`. With no match, nothing is added.
        backrefs: bool = false,
        /// Create the file, and its folders, if it is missing.
        create: bool = false,
        /// Go by the first match, not the last.
        firstmatch: bool = false,
    }
    include { edit: EditOptions }
    rules [
        Rule::MutuallyExclusive(&["insertbefore", "insertafter"]),
        Rule::MutuallyExclusive(&["regexp", "search_string"]),
        Rule::MutuallyExclusive(&["backrefs", "search_string"]),
    ]
}

fn run(params: Params, target: &mut Target) -> Result {
    warn_about_empty_search(&params, target);
    let file = TextFile::open(target, &params.path, &params.edit)?;
    let (edited, message, mut result) = match (params.state, &params.line) {
        (State::Present, _) if params.backrefs && params.regexp.is_none() => {
            bail!("regexp is required with backrefs=true")
        }
        (State::Present, None) => bail!("line is required with state=present"),
        (State::Present, Some(line)) => {
            if !params.create {
                file.require("Destination").map_err(|failure| failure.hint("`create: true` makes the file."))?;
            }
            let (edited, message) = ensure(&file.text, line, &params)?;
            (edited, message.to_owned(), JsonMap::new())
        }
        (State::Absent, None) if params.regexp.is_none() && params.search_string.is_none() => {
            bail!("one of line, search_string, or regexp is required with state=absent")
        }
        (State::Absent, _) if !file.exists() => return Ok(fields! { msg: "file not present" }),
        (State::Absent, _) => {
            let (edited, found) = remove(&file.text, &params)?;
            (edited, format!("{found} line(s) removed"), fields! { found: found })
        }
    };
    let saved = file.save(target, &edited, false)?;
    let backup = saved.written.backup.as_deref().unwrap_or_default();
    result.extend(fields! { msg: saved.message(&message), backup: backup, diff: saved.diffs(&params.path) });
    Ok(result)
}

fn warn_about_empty_search(params: &Params, target: &Target) {
    let consequence = "is an empty string, which will match every line in the file. This may have unintended \
                       consequences, such as replacing the last line in the file rather than appending.";
    if params.regexp.as_deref() == Some("") {
        target.warn(format!(
            "The regular expression {consequence} If this is desired, use '^' to match every line in the file and \
             avoid this warning."
        ));
    } else if params.search_string.as_deref() == Some("") {
        target.warn(format!("The search string {consequence}"));
    }
}

fn compile(pattern: &str, option: &str) -> Result<std::sync::Arc<regex::Regex>> {
    regex::compile(pattern, Flags::default()).map_err(|error| Failure::from(error).parameter(option))
}

/// The lines that `regexp` or `search_string` finds, or `None` if the task has neither.
fn search(lines: &[&str], params: &Params) -> Result<Option<Vec<usize>>> {
    let regex = params.regexp.as_deref().map(|pattern| compile(pattern, "regexp")).transpose()?;
    let mut found = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let matches = match (&regex, &params.search_string) {
            (Some(regex), _) => regex.is_found(line)?,
            (None, Some(text)) => line.contains(text),
            (None, None) => return Ok(None),
        };
        found.extend(matches.then_some(index));
    }
    Ok(Some(found))
}

fn is_line(candidate: &str, line: &str) -> bool {
    candidate.trim_end_matches(['\r', '\n']) == line
}

enum Place {
    Replace(usize),
    Insert(usize),
}

/// Where the line belongs when no search found it: over itself, or by its anchor.
fn locate(lines: &[&str], line: &str, params: &Params) -> Result<Place> {
    let (anchor, offset) = match (params.insertafter.as_deref(), params.insertbefore.as_deref()) {
        (Some("BOF" | "EOF" | ""), _) | (_, Some("BOF" | "")) | (None, None) => (None, 0),
        (Some(pattern), _) => (Some(compile(pattern, "insertafter")?), 1),
        (_, Some(pattern)) => (Some(compile(pattern, "insertbefore")?), 0),
    };
    let at_top = [&params.insertafter, &params.insertbefore].iter().any(|place| place.as_deref() == Some("BOF"));
    let (mut present, mut position) = (None, if at_top { 0 } else { lines.len() });
    for (index, candidate) in lines.iter().enumerate() {
        if is_line(candidate, line) {
            present = Some(index);
        } else if anchor.as_ref().map_or(Ok(false), |anchor| anchor.is_found(candidate))? {
            position = index + offset;
            // As in Ansible, the search ends here, so only a copy right below the anchor counts as present.
            if params.firstmatch {
                present = present.or(lines.get(position).filter(|next| is_line(next, line)).map(|_| position));
                break;
            }
        }
    }
    Ok(present.map_or(Place::Insert(position), Place::Replace))
}

fn ensure(text: &str, line: &str, params: &Params) -> Result<(String, &'static str)> {
    let mut lines = lines_of(text);
    let found = search(&lines, params)?.unwrap_or_default();
    let found = if params.firstmatch { found.first() } else { found.last() };
    let mut wanted = line.to_owned();
    if let (Some(&index), Some(pattern), true) = (found, &params.regexp, params.backrefs) {
        let regex = compile(pattern, "regexp")?;
        if let Some(groups) = regex.search(lines[index])? {
            wanted = regex.expand(&groups, line).map_err(|error| Failure::from(error).parameter("line"))?;
        }
    }
    let place = found.map_or_else(|| locate(&lines, line, params), |index| Ok(Place::Replace(*index)))?;
    if !wanted.ends_with('\n') || matches!(place, Place::Insert(_)) {
        wanted.push('\n');
    }
    let message = match place {
        Place::Replace(index) => {
            lines[index] = &wanted;
            "line replaced"
        }
        Place::Insert(_) if params.backrefs => "",
        Place::Insert(index) => {
            lines.insert(index, &wanted);
            "line added"
        }
    };
    Ok((join_lines(&lines), message))
}

fn remove(text: &str, params: &Params) -> Result<(String, usize)> {
    let mut lines = lines_of(text);
    let equal =
        || (0..lines.len()).filter(|index| params.line.as_ref().is_some_and(|line| is_line(lines[*index], line)));
    let found = search(&lines, params)?.unwrap_or_else(|| equal().collect());
    found.iter().for_each(|index| lines[*index] = "");
    Ok((lines.concat(), found.len()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::Host;

    #[test]
    fn each_edit_converges() {
        for (mut args, expected) in [
            (json!({"line": "a=9", "regexp": "^a="}), "a=1\nb=2\na=9\n"),
            (json!({"line": "a=9", "regexp": "^a=", "firstmatch": true}), "a=9\nb=2\na=3"),
            (json!({"line": "x", "insertafter": "^a"}), "a=1\nb=2\na=3\nx\n"),
            (json!({"line": "x", "insertafter": "^a", "firstmatch": true}), "a=1\nx\nb=2\na=3"),
            (json!({"line": "x", "insertbefore": "BOF"}), "x\na=1\nb=2\na=3"),
            (json!({"line": r"\1:\2", "regexp": "^(b)=(.)$", "backrefs": true}), "a=1\nb:2\na=3"),
            (json!({"search_string": "a=", "state": "absent"}), "b=2\n"),
        ] {
            let host = Host::new();
            args["path"] = "f".into();
            host.write("f", "a=1\nb=2\na=3").converge("lineinfile", args);
            assert_eq!(host.read("f"), expected);
        }
    }

    #[test]
    fn other_lines_keep_their_bytes() {
        let host = Host::new();
        host.write("f", b"\xff=1\r\nb=2\r\nc\n")
            .converge("lineinfile", json!({"path": "f", "regexp": r"^b=\d$", "line": "b=3"}));
        assert_eq!(std::fs::read(host.path("f")).unwrap(), b"\xff=1\r\nb=3\r\nc\n");
    }

    #[test]
    fn a_failure_leaves_the_file_and_nothing_else() {
        let host = Host::new();
        host.write("odd folder/f", "a\n");
        for mut args in
            [json!({"validate": "sh -c 'grep -q c %s'"}), json!({"owner": "no-such-user"}), json!({"mode": "x"})]
        {
            (args["path"], args["line"], args["backup"]) = ("odd folder/f".into(), "b".into(), true.into());
            host.refuses("lineinfile", args);
        }
        host.converge("lineinfile", json!({"path": "odd folder/f", "line": "b", "validate": "sh -c 'grep -q b %s'"}));
    }

    #[test]
    fn backups_made_in_one_second_are_all_kept() {
        let host = Host::new();
        host.write("f", "");
        let backups =
            ["a", "b", "c"].map(|line| host.run("lineinfile", json!({"path": "f", "line": line, "backup": true})));
        assert_eq!(backups.map(|result| host.read(result["backup"].as_str().unwrap())), ["", "a\n", "a\nb\n"]);
    }
}
