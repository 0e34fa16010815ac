use std::ops::Range;

use pycompat::regex::{self, Flags};
use sdk::prelude::*;

use crate::shared::text_file::{EditOptions, TextFile};

module! {
    /// Replace every match of a pattern in a file
    ///
    /// To be idempotent, the pattern must not match its own replacement.
    name: "replace",
    params: Params,
    run: run,
    features: [Check, Diff, OverShell, LookAhead, EditsOnePath, Recodes],
    returns: {
        /// What was done.
        msg: str,
        /// The path of the backup, if one was made.
        backup_file: str,
    },
    examples: r"
- name: Move to the new mirror
  replace:
    path: /etc/apt/sources.list
    regexp: '//old\.example\.com/'
    replace: //new.example.com/
",
}

params! {
    Params {
        /// The file. A link is followed.
        path["dest", "destfile", "name"]: Path,
        /// A Python regular expression. `^` and `$` match at each line, and `.` does not match a newline.
        regexp: String,
        /// What to put in its place. It may refer to groups, as `\1` or `\g<name>`.
        replace: String = "",
        /// Work only on what follows the first match of this pattern, in which `.` matches a newline too.
        after: Option<String>,
        /// Work only on what comes before a match of this pattern, in which `.` matches a newline too.
        before: Option<String>,
    }
    include { edit: EditOptions }
}

fn run(params: Params, target: &mut Target) -> Result {
    let mut file = TextFile::open(target, &params.path, &params.edit).map_err(|failure| {
        let message = failure.message().replacen("Could not read", "Unable to read the contents of", 1);
        failure.reworded(message)
    })?;
    if params.regexp.contains(r"\r") || params.regexp.contains('\r') {
        file = file.verbatim();
    }
    file.require("Path")?;
    let text = file.text();
    let mut range = 0..text.len();
    if let Some(pattern) = section_pattern(&params) {
        let Some(section) = find_section(&pattern, text)? else {
            let msg = format!("Pattern for before/after params did not match the given file: {pattern}");
            return Ok(fields! { rc: 0, msg: msg });
        };
        range = section;
    }
    let regex = regex::compile(&params.regexp, Flags { multiline: true, ..Flags::default() })
        .map_err(|error| Failure::from(error).parameter("regexp"))?;
    let (mut edited, count) = regex
        .subn(&params.replace, &text[range.clone()], 0)
        .map_err(|error| failure!("Unable to process replace due to error: {error}").parameter("replace"))?;
    edited.insert_str(0, &text[..range.start]);
    edited.push_str(&text[range.end..]);

    let saved = file.save(target, &edited, false)?;
    let mut result = fields! { rc: 0, msg: saved.message(&format!("{count} replacements made")) };
    if saved.content_changed && target.diff_mode() {
        result.extend(fields! { diff: saved.content_diff(&params.path) });
    }
    result.extend(saved.written.backup_field());
    Ok(result)
}

fn section_pattern(params: &Params) -> Option<String> {
    match [&params.after, &params.before].map(|pattern| pattern.as_deref().unwrap_or_default()) {
        ["", ""] => None,
        [after, before] if after.is_empty() || before.is_empty() => Some(format!("{after}(?P<subsection>.*){before}")),
        [after, before] => Some(format!("{after}(?P<subsection>.*?){before}")),
    }
}

fn find_section(pattern: &str, text: &str) -> Result<Option<Range<usize>>> {
    let regex = regex::compile(pattern, Flags { dot_all: true, ..Flags::default() })?;
    // What starts with `.*` matches at the start or nowhere, and a search would try every other place too.
    let found = if pattern.starts_with("(?P<subsection>") { regex.match_start(text) } else { regex.search(text) };
    Ok(found?.and_then(|found| found.group_range(regex.group_index("subsection")?)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_the_section_changes_and_line_endings_stay() {
        let host = crate::test_host();
        host.write("f", "k=1\r\n[a]\r\nk=2\r\nk=3\r\n[b]\r\nk=4\n");
        let args = json!({"path": "f", "regexp": r"^k=(\d)$", "replace": r"j=\1", "after": r"\[a\]", "before": r"\["});
        assert_eq!(host.converge("replace", args)["msg"], "2 replacements made");
        assert_eq!(host.read("f"), "k=1\r\n[a]\r\nj=2\r\nj=3\r\n[b]\r\nk=4\n");
    }
}
