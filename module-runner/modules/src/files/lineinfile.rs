use std::borrow::Cow;
use std::ops::Range;

use pycompat::codec::BYTE_ORDER_MARK;
use pycompat::regex::{self, Flags};
use sdk::prelude::*;

use crate::shared::text_file::{EditOptions, TextFile, join_lines, placed_lines};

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
    features: [Check, Diff, OverShell, LookAhead, EditsOnePath, Recodes],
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
    refuse_empty_search(&params)?;
    let file = TextFile::open(target, &params.path, &params.edit)?;
    // A task that names the byte order mark means to match it, so the mark stays in the text.
    let mut texts = [&params.line, &params.regexp, &params.search_string].into_iter().flatten();
    let names_mark = texts.any(|text| text.contains(BYTE_ORDER_MARK) || text.to_lowercase().contains("\\ufeff"));
    let file = if names_mark { file } else { file.past_mark() };
    let (edited, message, mut result) = match (params.state, &params.line) {
        (State::Present, _) if params.backrefs && params.regexp.is_none() => {
            bail!("regexp is required with backrefs=true")
        }
        (State::Present, None) => bail!("line is required with state=present"),
        (State::Present, Some(line)) => {
            if !params.create {
                file.require("Destination").map_err(|failure| failure.hint("`create: true` makes the file."))?;
            }
            let (edited, message) = ensure(file.text(), line, &params)?;
            (edited, message.to_owned(), JsonMap::new())
        }
        (State::Absent, None) if params.regexp.is_none() && params.search_string.is_none() => {
            bail!("one of line, search_string, or regexp is required with state=absent")
        }
        (State::Absent, _) if !file.exists() => return Ok(fields! { msg: "file not present" }),
        (State::Absent, _) => {
            let (edited, found) = remove(file.text(), &params)?;
            (edited.into(), format!("{found} line(s) removed"), fields! { found: found })
        }
    };
    let saved = file.save(target, &edited, false)?;
    let backup = saved.written.backup.as_deref().unwrap_or_default();
    result.extend(fields! { msg: saved.message(&message), backup: backup, diff: saved.diffs(&params.path) });
    Ok(result)
}

/// An empty search usually comes from an empty variable. It would replace the file's last line, or with `absent` remove
/// every line.
fn refuse_empty_search(params: &Params) -> Result<()> {
    let searches = [("regexp", &params.regexp), ("search_string", &params.search_string)];
    searches.into_iter().find(|(_, search)| search.as_deref() == Some("")).map_or(Ok(()), |(name, _)| {
        Err(failure!("{name} is an empty string, which will match every line in the file.")
            .hint("Leave it out, as `default(omit)` does. To match every line, use `regexp: '^'`.")
            .parameter(name))
    })
}

fn compile(pattern: &str, option: &str) -> Result<std::sync::Arc<regex::Regex>> {
    regex::compile(pattern, Flags::default()).map_err(|error| Failure::from(error).parameter(option))
}

/// Tells whether `regexp` or `search_string` finds a line. `None` if the task has neither.
fn searcher(params: &Params) -> Result<Option<impl Fn(&str) -> Result<bool>>> {
    let regex = params.regexp.as_deref().map(|pattern| compile(pattern, "regexp")).transpose()?;
    Ok((regex.is_some() || params.search_string.is_some()).then_some(move |line: &str| match &regex {
        Some(regex) => regex.is_found(line).map_err(|error| Failure::from(error).parameter("regexp")),
        None => Ok(params.search_string.as_ref().is_some_and(|text| line.contains(text))),
    }))
}

/// The line that the search settles on.
fn search(text: &str, params: &Params) -> Result<Option<Range<usize>>> {
    let Some(finds) = searcher(params)? else { return Ok(None) };
    let mut found =
        placed_lines(text).filter_map(|(place, line)| finds(line).map(|finds| finds.then_some(place)).transpose());
    if params.firstmatch { found.next() } else { found.next_back() }.transpose()
}

fn is_line(candidate: &str, line: &str) -> bool {
    candidate.trim_end_matches(['\r', '\n']) == line
}

/// Where the line belongs when no search found it: over itself, or in the empty range by its anchor.
fn locate(text: &str, line: &str, params: &Params) -> Result<Range<usize>> {
    let (anchor, goes_after) = match (params.insertafter.as_deref(), params.insertbefore.as_deref()) {
        (Some("BOF" | "EOF" | ""), _) | (_, Some("BOF" | "")) | (None, None) => (None, false),
        (Some(pattern), _) => (Some(compile(pattern, "insertafter")?), true),
        (_, Some(pattern)) => (Some(compile(pattern, "insertbefore")?), false),
    };
    let at_top = [&params.insertafter, &params.insertbefore].iter().any(|place| place.as_deref() == Some("BOF"));
    let (mut present, mut position) = (None, if at_top { 0 } else { text.len() });
    for (place, candidate) in placed_lines(text) {
        if is_line(candidate, line) {
            present = Some(place);
        } else if anchor.as_ref().map_or(Ok(false), |anchor| anchor.is_found(candidate))? {
            position = if goes_after { place.end } else { place.start };
            // As in Ansible, the search ends here, so only a copy right below the anchor counts as present.
            if params.firstmatch {
                let next = text[position..].split_inclusive('\n').next().filter(|next| is_line(next, line));
                present = present.or(next.map(|next| position..position + next.len()));
                break;
            }
        }
    }
    Ok(present.unwrap_or(position..position))
}

fn ensure<'t>(text: &'t str, line: &str, params: &Params) -> Result<(Cow<'t, str>, &'static str)> {
    let found = search(text, params)?;
    let mut wanted = line.to_owned();
    if let (Some(place), Some(pattern), true) = (found.clone(), &params.regexp, params.backrefs) {
        let regex = compile(pattern, "regexp")?;
        if let Some(groups) = regex.search(&text[place])? {
            wanted = regex.expand(&groups, line).map_err(|error| Failure::from(error).parameter("line"))?;
        }
    }
    let place = found.map_or_else(|| locate(text, line, params), Ok)?;
    if !wanted.ends_with('\n') || place.is_empty() {
        wanted.push('\n');
    }
    if text[place.clone()] == wanted || (place.is_empty() && params.backrefs) {
        return Ok((text.into(), ""));
    }
    let edited = join_lines(&[&text[..place.start], &wanted, &text[place.end..]]);
    Ok((edited.into(), if place.is_empty() { "line added" } else { "line replaced" }))
}

fn remove(text: &str, params: &Params) -> Result<(String, usize)> {
    let finds = searcher(params)?;
    let (mut kept, mut found) = (String::with_capacity(text.len()), 0);
    for line in text.split_inclusive('\n') {
        let is_equal = || params.line.as_ref().is_some_and(|wanted| is_line(line, wanted));
        if finds.as_ref().map_or_else(|| Ok(is_equal()), |finds| finds(line))? {
            found += 1;
        } else {
            kept.push_str(line);
        }
    }
    Ok((kept, found))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_byte_order_mark_is_no_part_of_the_first_line() {
        let host = crate::test_host();
        host.write("f", "\u{feff}a=1\r\n").converge("lineinfile", json!({"path": "f", "regexp": "^a=", "line": "a=2"}));
        host.converge("lineinfile", json!({"path": "f", "line": "top", "insertbefore": "BOF"}));
        assert_eq!(host.read("f"), "\u{feff}top\r\na=2\r\n");
        host.converge("lineinfile", json!({"path": "f", "regexp": "^\u{feff}top", "line": "top"}));
        assert_eq!(host.read("f"), "top\r\na=2\r\n");
    }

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
            let host = crate::test_host();
            args["path"] = "f".into();
            host.write("f", "a=1\nb=2\na=3").converge("lineinfile", args);
            assert_eq!(host.read("f"), expected);
        }
    }

    #[test]
    fn other_lines_keep_their_bytes() {
        let host = crate::test_host();
        host.write("f", b"\xff=1\r\nb=2\r\nc\n")
            .converge("lineinfile", json!({"path": "f", "regexp": r"^b=\d$", "line": "b=3"}));
        assert_eq!(std::fs::read(host.path("f")).unwrap(), b"\xff=1\r\nb=3\r\nc\n");
    }

    #[test]
    fn a_failure_leaves_the_file_and_nothing_else() {
        let host = crate::test_host();
        host.write("odd folder/f", "a\n");
        for (mut args, message) in [
            (json!({"validate": "sh -c 'grep -q c %s'"}), "failed to validate: rc:1"),
            (json!({"owner": "no-such-user"}), "failed to look up user"),
            (json!({"mode": "x"}), "mode must be in octal or symbolic form"),
        ] {
            (args["path"], args["line"], args["backup"]) = ("odd folder/f".into(), "b".into(), true.into());
            host.refuses("lineinfile", args).saying(message);
        }
        host.converge("lineinfile", json!({"path": "odd folder/f", "line": "b", "validate": "sh -c 'grep -q b %s'"}));
    }

    #[test]
    fn backups_made_in_one_second_are_all_kept() {
        let host = crate::test_host();
        host.write("f", "");
        let backups =
            ["a", "b", "c"].map(|line| host.run("lineinfile", json!({"path": "f", "line": line, "backup": true})));
        assert_eq!(backups.map(|result| host.read(result["backup"].as_str().unwrap())), ["", "a\n", "a\nb\n"]);
    }

    #[test]
    fn an_empty_search_costs_no_line() {
        let host = crate::test_host();
        host.write("f", "a\n")
            .refuses("lineinfile", json!({"path": "f", "regexp": "", "line": "b"}))
            .saying("is an empty string");
        host.refuses("lineinfile", json!({"path": "f", "search_string": "", "state": "absent"}))
            .saying("is an empty string");
    }
}
